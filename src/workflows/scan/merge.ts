// Turns all evidence into one finding for each app, with the manager that has the last word over it.
import type { CatalogEntry } from '../../api/catalog.ts';
import type { Manager, ScanProblem } from '../../api/scan.ts';
import type { Component, Components } from './components.ts';
import { createWorkloadMatcher, findChartEntry, hasMinor, type Match, matchCrd } from './identify.ts';
import { type Finding, formatReleaseKey } from './types.ts';

/** Flux drives Helm, and a release's Secrets remain after Argo CD or Rungs has taken it over. */
const MANAGER_PRECEDENCE: readonly Manager[] = ['rungs', 'flux', 'argocd', 'helm'];

const NO_WORKLOAD: ScanProblem = {
  code: 'Unreadable',
  message: 'Its CRDs exist, and its workloads are not among those that were read.',
  fix: 'Scan all namespaces, as an account that may list Deployments, StatefulSets and DaemonSets.',
  warning: true,
};

const OTHER_CLUSTER: ScanProblem = {
  code: 'Unreadable',
  message: 'It is deployed to another cluster.',
  fix: 'Scan that cluster with --context.',
  warning: true,
};

interface OwnedFinding {
  finding: Finding;
  readonly components: Component[];
}

/** A destination can be this cluster under another address. Its workloads then name their manager. */
function resolveDestination(finding: Finding, localOwnerIds: ReadonlySet<string>): Finding {
  const { name, namespace, manager, managedBy, isRemote, ownerIds = [] } = finding;
  if (!isRemote || ownerIds.some((id) => localOwnerIds.has(id))) return finding;
  return { name, namespace, manager, managedBy, problems: [OTHER_CLUSTER] };
}

/** Only under Flux does a release's record describe what runs. */
function mergeRelease(findings: Finding[]): Finding {
  const getRank = ({ manager }: Finding): number => MANAGER_PRECEDENCE.indexOf(manager);
  const [first] = findings.sort((left, right) => getRank(left) - getRank(right)) as [Finding];
  const release = first.manager === 'flux' ? findings.find(({ manager }) => manager === 'helm') : undefined;
  const merged = {
    ...first,
    ownerIds: findings.flatMap(({ ownerIds = [] }) => ownerIds),
    objectKeys: findings.flatMap(({ objectKeys = [] }) => objectKeys),
  };
  if (release === undefined) return merged;
  const { chart = first.chart, version = first.version, chartOrigin, appVersion, attempted } = release;
  const problems = [...first.problems, ...release.problems];
  return { ...merged, chart, version, chartOrigin, appVersion, attempted, problems };
}

function getReleaseKey({ release }: Component): string | undefined {
  return release && formatReleaseKey(release.namespace, release.name);
}

/** A workload's annotations name a release whose record is unreadable or gone. */
function assignComponents(findings: readonly Finding[], { workloads, crds }: Components): OwnedFinding[] {
  const owners = findings.map((finding): OwnedFinding => ({ finding, components: [] }));
  const index = new Map<string | undefined, OwnedFinding>();
  for (const owner of owners) {
    const { releaseKey, ownerIds = [], objectKeys = [] } = owner.finding;
    for (const key of [releaseKey ?? [], ownerIds, objectKeys].flat()) index.getOrInsert(key, owner);
  }

  for (const component of [...workloads, ...crds]) {
    const { key, ownerIds, release, manager, namespace, hasController } = component;
    const releaseKey = getReleaseKey(component);
    let owner = [key, ...ownerIds, releaseKey].map((candidate) => index.get(candidate)).find(Boolean);
    if (owner === undefined && release && namespace !== '' && !hasController) {
      owner = { finding: { ...release, manager, releaseKey, problems: [] }, components: [] };
      owners.push(owner);
      index.set(releaseKey, owner);
    }
    // The object that drives the release is unreadable, and the workload's own metadata names its tool.
    if (owner?.finding.manager === 'helm' && namespace !== '' && MANAGER_PRECEDENCE.includes(manager))
      owner.finding = { ...owner.finding, manager };
    owner?.components.push(component);
  }
  return owners;
}

/** Completes the chart and its version from the labels of the workloads, and looks the app up in the catalog. */
function identifyOwner(catalog: readonly CatalogEntry[], { finding, components }: OwnedFinding): Finding {
  const labelled = components.flatMap(({ chart, namespace }) => (namespace && chart) || []);
  const ownChart = labelled.find(({ name }) =>
    finding.chart ? name === finding.chart : finding.releaseKey && finding.name.includes(name),
  );
  const isOneChart = finding.releaseKey && !finding.chart && new Set(labelled.map(({ name }) => name)).size === 1;
  const label = ownChart ?? (isOneChart ? labelled[0] : undefined);
  // An Installation's version is its package's, which need not be the chart in it.
  const chart = finding.chart ?? ((finding.version ?? label?.version) === label?.version ? label?.name : undefined);
  const isRepackaged = components.some(({ image }) => image?.includes('bitnami'));
  const chartOrigin = finding.chartOrigin ?? (isRepackaged ? 'bitnami' : undefined);
  const completed = { ...finding, chart, chartOrigin, version: finding.version ?? label?.version };
  const byPackage = catalog.find((entry) => entry.name === finding.packageName && hasMinor(entry, finding.version));
  return { ...completed, entry: findChartEntry(catalog, completed) ?? (isRepackaged ? undefined : byPackage) };
}

function describeSoftware({ entry, appVersion }: Match, component: Component, owner?: Finding): Finding {
  const { chart, image = '' } = component;
  const isUpstream = findChartEntry([entry], { chart: chart?.name, version: chart?.version, chartOrigin: image });
  return {
    name: entry.name,
    namespace: component.namespace,
    manager: owner?.manager ?? component.manager,
    managedBy: owner?.managedBy,
    partOf: owner?.name,
    chart: isUpstream ? chart?.name : undefined,
    version: isUpstream ? chart?.version : undefined,
    appVersion,
    entry,
    problems: [],
  };
}

/** Whether the unknown app `owner` is only a wrapper of `software`, such as an umbrella chart or a directory. */
function isWrapper(owner: Finding, { name, version, appVersion }: Finding): boolean {
  const hasSameVersion = owner.version !== undefined && [version, appVersion].includes(owner.version);
  return owner.entry === undefined && (owner.name.includes(name) || owner.chart === name || hasSameVersion);
}

export function mergeFindings(
  catalog: readonly CatalogEntry[],
  findings: readonly Finding[],
  components: Components,
): Finding[] {
  const localOwnerIds = new Set(components.workloads.flatMap(({ ownerIds }) => ownerIds));
  const resolved = findings.map((finding) => resolveDestination(finding, localOwnerIds));
  const releases = [...Map.groupBy(resolved, (finding) => finding.releaseKey ?? finding).values()].map(mergeRelease);
  const owners = assignComponents(releases, components);
  const apps = owners.map((owner) => identifyOwner(catalog, owner));
  const ownerIndexes = new Map(
    owners.flatMap((owner, index) => owner.components.map((component) => [component, index] as const)),
  );
  const matchWorkload = createWorkloadMatcher(catalog);

  const addSoftware = (match: Match, component: Component): void => {
    const index = ownerIndexes.get(component) ?? -1;
    const owner = apps[index];
    const isSameApp = (app: Finding): boolean =>
      app.entry === match.entry &&
      (app === owner || app.namespace === component.namespace || component.hasController || !component.namespace);
    if (apps.some(isSameApp)) return;
    const software = describeSoftware(match, component, owner);
    if (owner === undefined || !isWrapper(owner, software)) apps.push(software);
    else apps[index] = { ...software, name: owner.name, partOf: undefined, problems: owner.problems };
  };

  // An operator's own workload identifies it before those that it created do.
  const workloads = components.workloads.toSorted((a, b) => Number(a.hasController) - Number(b.hasController));
  for (const workload of workloads) {
    const match = matchWorkload(workload);
    if (match) addSoftware(match, workload);
  }
  for (const crd of components.crds) {
    const match = matchCrd(catalog, crd);
    if (match === undefined || apps.some(({ entry }) => entry === match.entry)) continue;
    // Once every workload has been read, CRDs without one are left over from an uninstall.
    if (match.entry.detect.version === 'crd') addSoftware(match, crd);
    else if (!components.hasAllWorkloads) {
      const manager = crd.manager === 'none' ? 'unknown' : crd.manager;
      const namespace = crd.release?.namespace ?? '';
      apps.push({ ...describeSoftware(match, crd), namespace, manager, problems: [NO_WORKLOAD] });
    }
  }
  return apps.sort((a, b) => a.name.localeCompare(b.name, 'en') || a.namespace.localeCompare(b.namespace, 'en'));
}
