import type { CatalogEntry } from '../../api/catalog.ts';
import { FatalError } from '../../api/problem.ts';
import type { ScanReport } from '../../api/scan.ts';
import { getCoreVersion, parseVersion } from '../../api/version.ts';
import type { ClusterReader } from '../../installation/index.ts';
import { formatSuggestion } from '../../lib/suggest.ts';
import type { PlanContext } from '../../planner/index.ts';
import { listRemovedApis } from '../../upgrade/index.ts';
import { ClusterAccess } from './access.ts';
import { listLiveReferences, summarizeApiUsage } from './api-usage.ts';
import { assessApp } from './assess.ts';
import { listComponents } from './components.ts';
import { listHelmReleases } from './helm-releases.ts';
import { listManagedApps } from './managed-apps.ts';
import { mergeFindings } from './merge.ts';
import { orderUpgrades } from './upgrade-order.ts';
import { createVersionResolver } from './versions.ts';

const MAX_MINOR_COUNT = 30;

export interface ScanRequest {
  readonly catalog: readonly CatalogEntry[];
  /** Contact no source. */
  readonly offline?: boolean;
  /** The Kubernetes version to upgrade to. */
  readonly kubeVersion?: string;
  /** The names of apps to leave out of the order. */
  readonly ignoredApps?: readonly string[];
  /** Default: all. */
  readonly namespaces?: readonly string[];
}

function parseTargetMinor(kubeVersion: string, current: number): number {
  const minor = parseVersion(kubeVersion)?.minor ?? 0;
  if (minor >= current && minor <= current + MAX_MINOR_COUNT) return minor;
  throw new FatalError(
    `--kube-version is 1.${minor}, and the cluster runs 1.${current}. Give a minor from 1.${current} to 1.${current + MAX_MINOR_COUNT}.`,
  );
}

/** Sends only GET requests. */
export async function scanCluster(
  planContext: PlanContext & { readonly cluster: ClusterReader },
  { catalog, offline, kubeVersion, namespaces, ignoredApps = [] }: ScanRequest,
): Promise<ScanReport> {
  const { objects, systemNamespace } = planContext.cluster;
  const kubernetes = getCoreVersion(await objects.discovery.getServerVersion());
  const current = parseVersion(kubernetes)?.minor ?? 0;
  const target = kubeVersion === undefined ? undefined : parseTargetMinor(kubeVersion, current);
  const removedApis = target === undefined ? [] : listRemovedApis(target);
  const likely = new Set(['default', systemNamespace, ...catalog.map(({ install }) => install.namespace)]);
  const access = new ClusterAccess(objects, { only: namespaces, likely: [...likely].sort() });

  const [releases, managed, components, liveReferences] = await Promise.all([
    listHelmReleases(access, removedApis),
    listManagedApps(access),
    listComponents(access),
    listLiveReferences(access, removedApis, current),
  ]);
  const evidence = [...managed, ...releases];
  const findings = mergeFindings(
    catalog,
    evidence.flatMap((one) => one.findings),
    components,
  );
  const names = findings.map(({ name }) => name);
  const unknownName = ignoredApps.find((name) => !names.includes(name));
  if (unknownName !== undefined) {
    const hint = formatSuggestion(unknownName, names, 'Give a name that `rungs scan` lists.');
    throw new FatalError(`--ignore names ${unknownName}, and no such app was found. ${hint}`);
  }
  const resolveVersions = createVersionResolver(offline ? undefined : planContext.sources);
  const versioned = await Promise.all(
    findings.map(async (finding) => ({ finding, versions: await resolveVersions(finding) })),
  );
  const context = { planContext, kubernetes, findings, crds: components.crds, checkResults: new Map() };
  const apps = await Promise.all(versioned.map(({ finding, versions }) => assessApp(context, finding, versions)));
  const report = { kubernetes, namespaces, apps, unreadable: access.listUnreadable() };
  if (target === undefined) return report;
  const references = [...evidence.flatMap((one) => one.references), ...liveReferences];
  return {
    ...report,
    ...orderUpgrades(versioned, current, target, ignoredApps),
    removedApis: summarizeApiUsage(removedApis, references),
  };
}
