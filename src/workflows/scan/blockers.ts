// What would block the upgrade path of one catalog app.
import type { App } from '../../api/app.ts';
import type { Check } from '../../api/check.ts';
import type { Package } from '../../api/package.ts';
import type { ScanProblem } from '../../api/scan.ts';
import { satisfies } from '../../api/version.ts';
import { matchesRule, resolveVersionRules } from '../../api/version-rules.ts';
import { canonicalJson } from '../../lib/json.ts';
import { evaluateCheck, type PlanContext, selectChecks } from '../../planner/index.ts';
import { checkKubernetesVersion } from '../../upgrade/index.ts';
import type { Component } from './components.ts';
import type { Finding } from './types.ts';

export interface BlockerContext {
  readonly planContext: PlanContext;
  readonly kubernetes: string;
  readonly findings: readonly Finding[];
  readonly crds: readonly Component[];
  /** Shared between apps, so that each check lists its objects once. */
  readonly checkResults: Map<string, ReturnType<typeof evaluateCheck>>;
}

export interface AppPath {
  readonly finding: Finding;
  readonly pkg: Package;
  readonly installed: string;
  readonly path: readonly string[];
}

async function runChecks(context: BlockerContext, { finding, pkg, installed, path }: AppPath): Promise<ScanProblem[]> {
  // Checks read no other field of an app.
  const app = { name: finding.name, namespace: finding.namespace } as App;
  const firstSteps = new Map<string, { check: Check; version: string }>();
  for (const version of path) {
    for (const check of selectChecks({ app, pkg }, installed, version, 'before'))
      firstSteps.getOrInsert(canonicalJson(check), { check, version });
  }
  const problems = firstSteps.entries().map(async ([key, { check, version }]): Promise<ScanProblem[]> => {
    const result = await context.checkResults.getOrInsertComputed(key, () =>
      evaluateCheck(context.planContext, app, check),
    );
    if (result.state === 'passed') return [];
    const hasFailed = result.state === 'failed';
    const outcome = hasFailed ? 'fails' : 'cannot be evaluated';
    const message = `Check "${check.name}", before ${version}, ${outcome}: ${result.cause}.`;
    const fix = hasFailed ? (check.message?.trim() ?? 'Correct the objects first.') : 'Verify it before you upgrade.';
    return [{ code: 'Check', message, fix, warning: hasFailed ? undefined : true }];
  });
  return (await Promise.all(problems)).flat();
}

/** Later steps usually repeat a requirement, so only the first that is unmet is reported. */
function checkRequirements({ kubernetes, findings }: BlockerContext, { pkg, path }: AppPath): ScanProblem[] {
  const cluster = path.flatMap((version) => checkKubernetesVersion(pkg, version, kubernetes));
  const apps = path.flatMap((version) =>
    Object.entries(resolveVersionRules(pkg, version).requires.apps).flatMap(([name, range]): ScanProblem[] => {
      const other = findings.find((finding) => (finding.entry?.name ?? finding.name) === name);
      const running = other?.version ?? other?.appVersion;
      if (running !== undefined && satisfies(running, range)) return [];
      const message = `${pkg.name} ${version} requires ${name} ${range}, and ${running ?? 'no version of it'} was found.`;
      return [{ code: 'Requirement', message, fix: `Install or upgrade ${name} first.` }];
    }),
  );
  return [cluster.find(({ warning }) => !warning) ?? [], apps[0] ?? []].flat();
}

function checkAvoided({ pkg, installed }: AppPath): ScanProblem[] {
  return pkg.versions
    .filter(({ avoid, range }) => avoid && matchesRule(pkg, installed, range))
    .map(({ avoid = '', url }) => ({
      code: 'Avoided',
      message: `The installed version is one to avoid: ${avoid.trim()}`,
      fix: `Upgrade it soon.${url ? ` See ${url}` : ''}`,
      warning: true,
    }));
}

/** The releases are not downloaded, so whether one drops a stored version is unknown, and this is a warning. */
function checkStoredVersions({ crds }: BlockerContext, { finding, path }: AppPath): ScanProblem[] {
  const getGroup = (crdName: string): string => crdName.slice(crdName.indexOf('.') + 1);
  const groups = finding.entry?.detect.crds.map(getGroup) ?? [];
  const isOwn = ({ name, release }: Component): boolean =>
    release?.name === finding.name && release.namespace === finding.namespace
      ? true
      : groups.some((group) => `.${getGroup(name)}`.endsWith(`.${group}`));
  const stale = path.length > 0 ? crds.filter((crd) => crd.oldStoredVersions.length > 0 && isOwn(crd)) : [];
  return [...Map.groupBy(stale, ({ oldStoredVersions }) => oldStoredVersions.join(' or '))].map(([versions, list]) => ({
    code: 'StoredVersion',
    message: `Objects of ${list.map(({ name }) => name).join(', ')} may still be stored as ${versions}. The API server rejects a release that drops that version.`,
    fix: 'Rewrite the objects and update status.storedVersions first. Rungs does so for the apps that it manages.',
    warning: true,
  }));
}

export async function findBlockers(context: BlockerContext, appPath: AppPath): Promise<ScanProblem[]> {
  return [
    ...(await runChecks(context, appPath)),
    ...checkRequirements(context, appPath),
    ...checkAvoided(appPath),
    ...checkStoredVersions(context, appPath),
  ];
}
