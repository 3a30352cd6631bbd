// The apps that Flux, Argo CD and Rungs manage. No condition's message is read, because one can quote a value.
import { formatObjectKey, getApiGroup } from '../../api/object.ts';
import { ValidationError } from '../../api/problem.ts';
import type { Manager, ScanProblem } from '../../api/scan.ts';
import { isExactVersion, normalizeVersion } from '../../api/version.ts';
import { decodeInstallation, getEntryKey, isDeployed, isDesired } from '../../installation/index.ts';
import type { LiveObject } from '../../kube/index.ts';
import { getNestedField, getNestedList } from '../../lib/json.ts';
import {
  ARGO_API_VERSION,
  applicationSpec,
  getSyncedRevision,
  isInClusterDestination,
  listApplicationSources,
  listManagedResources,
} from '../gitops/argocd-objects.ts';
import {
  FLUX_GROUPS,
  getDeployedChartVersion,
  getHelmReleaseName,
  helmReleaseSpec,
  kustomizationSpec,
} from '../gitops/flux-objects.ts';
import { formatObjectId, getObjectId, parseSpec } from '../gitops/parse-object.ts';
import type { ClusterAccess } from './access.ts';
import { type Evidence, type Finding, formatReleaseKey } from './types.ts';

/** Only these fields are validated, so that an older API version of the others is no obstacle. */
const helmReleaseFields = helmReleaseSpec.pick({
  releaseName: true,
  targetNamespace: true,
  storageNamespace: true,
  kubeConfig: true,
});
const kustomizationFields = kustomizationSpec.pick({ targetNamespace: true, kubeConfig: true });

function reportFailure({ kind, metadata }: LiveObject, hasFailed: boolean): ScanProblem[] {
  const fix = `\`kubectl describe ${kind} ${metadata.name} -n ${metadata.namespace}\` gives the cause.`;
  return hasFailed ? [{ code: 'Unfinished', message: `The last reconcile of its ${kind} failed.`, fix }] : [];
}

function reportFluxFailure(object: LiveObject): ScanProblem[] {
  const ready = getNestedList(object, 'status', 'conditions').find((one) => getNestedField(one, 'type') === 'Ready');
  return reportFailure(object, getNestedField(ready, 'status') === 'False');
}

function createFinding(object: LiveObject, manager: Manager, problems: ScanProblem[] = []): Finding {
  const { name, namespace = '' } = object.metadata;
  const managedBy = getObjectId(object);
  return { name, namespace, manager, managedBy, ownerIds: [managedBy], problems };
}

function readExactVersion(value: unknown): string | undefined {
  return typeof value === 'string' && isExactVersion(value) ? normalizeVersion(value) : undefined;
}

function describeHelmRelease(object: LiveObject): Evidence {
  const spec = parseSpec(helmReleaseFields, object);
  const base = { ...createFinding(object, 'flux', reportFluxFailure(object)), isRemote: spec.kubeConfig !== undefined };
  const chartSpec = getNestedField(object, 'spec', 'chart', 'spec');
  const { targetNamespace: namespace = base.namespace, storageNamespace = base.namespace } = spec;
  const [snapshot] = getNestedList(object, 'status', 'history');
  const chart = getNestedField(snapshot, 'chartName') ?? getNestedField(chartSpec, 'chart');
  const finding = {
    ...base,
    namespace,
    releaseKey: formatReleaseKey(storageNamespace, getHelmReleaseName(object, spec)),
    chart: typeof chart === 'string' ? chart : undefined,
    version: readExactVersion(
      getDeployedChartVersion(object) ?? getNestedField(object, 'status', 'lastAppliedRevision'),
    ),
    requestedVersion: readExactVersion(getNestedField(chartSpec, 'version')),
  };
  return { findings: [finding], references: [] };
}

function describeKustomization(object: LiveObject): Evidence {
  const { kubeConfig, targetNamespace } = parseSpec(kustomizationFields, object);
  const base = { ...createFinding(object, 'flux', reportFluxFailure(object)), isRemote: kubeConfig !== undefined };
  // An inventory entry's `id` is `namespace_name_group_kind`, in which a colon of the name is written as `__`.
  const references = getNestedList(kubeConfig ? {} : object, 'status', 'inventory', 'entries').map((entry) => {
    const [namespace = '', name = '', group, kind = ''] = String(getNestedField(entry, 'id'))
      .replace(/(?<=[^_])__(?=.+_.*_)/g, ':')
      .split('_');
    return {
      apiVersion: `${group}/${getNestedField(entry, 'v')}`,
      kind,
      namespace,
      name,
      foundIn: getObjectId(object),
    };
  });
  return { findings: [{ ...base, namespace: targetNamespace ?? base.namespace }], references };
}

/** An Application with several charts is one app for each. */
function describeApplication(object: LiveObject): Evidence {
  const spec = parseSpec(applicationSpec, object);
  const isRemote = !isInClusterDestination(spec);
  const phase = getNestedField(object, 'status', 'operationState', 'phase');
  const resources = isRemote ? [] : listManagedResources(object);
  const { name, namespace: ownNamespace } = object.metadata;
  const namespace = spec.destination.namespace || 'default';
  const base: Finding = {
    ...createFinding(object, 'argocd', reportFailure(object, phase === 'Failed' || phase === 'Error')),
    isRemote,
    namespace,
    ownerIds: [name, `${ownNamespace}_${name}`].map((instance) => formatObjectId('Application', '', instance)),
    objectKeys: resources.map(formatObjectKey),
  };
  const sources = listApplicationSources(spec).map((source) => ({
    ...source,
    chart: source.chart ?? /^oci:\/\/.*\/([^/]+)$/.exec(source.repoURL)?.[1],
  }));
  const hasSeveralCharts = sources.filter(({ chart }) => chart).length > 1;
  const charts = sources.flatMap(({ chart: location, helm, targetRevision }, index): Finding[] => {
    const chart = location?.split('/').at(-1);
    if (!chart) return [];
    const appName = hasSeveralCharts ? `${name}-${chart}` : name;
    const releaseKey = formatReleaseKey(namespace, helm.releaseName || appName);
    const version = readExactVersion(getSyncedRevision(object, index));
    return [{ ...base, name: appName, releaseKey, chart, version, requestedVersion: readExactVersion(targetRevision) }];
  });
  // A directory that is not a chart replaces no Helm release, even one with the Application's name.
  const isChartDirectory = getNestedField(object, 'status', 'sourceType') === 'Helm';
  const releaseKey = isChartDirectory ? formatReleaseKey(namespace, sources[0]?.helm.releaseName || name) : undefined;
  return {
    findings: charts.length > 0 ? charts : [{ ...base, releaseKey }],
    references: resources.map((resource) => ({ ...resource, foundIn: getObjectId(object) })),
  };
}

function describeInstallation(object: LiveObject): Evidence {
  const record = decodeInstallation(object as never);
  const base = createFinding(object, 'rungs');
  if (record.stored?.decodeError) {
    const message = 'Its Installation cannot be decoded.';
    const problem: ScanProblem = { code: 'Unreadable', message, fix: 'Scan with the Rungs version that wrote it.' };
    return { findings: [{ ...base, problems: [problem] }], references: [] };
  }
  if (!isDeployed(record)) return { findings: [], references: [] };
  const { name, namespace = base.namespace, releaseName = name, installed, attempt } = record;
  const inventory = record.inventory.filter(isDesired);
  const { version, appVersion } = installed ?? attempt ?? {};
  const unfinished: ScanProblem = {
    code: 'Unfinished',
    message: `The step to ${attempt?.version} has not finished.`,
    fix: `\`rungs status ${name}\` gives the cause.`,
  };
  const finding: Finding = {
    ...base,
    namespace,
    releaseKey: formatReleaseKey(namespace, releaseName),
    objectKeys: inventory.map(getEntryKey),
    packageName: record.package ?? name,
    version,
    appVersion,
    attempted: installed && attempt?.version,
    problems: attempt ? [unfinished] : [],
  };
  return { findings: [finding], references: inventory.map((entry) => ({ ...entry, foundIn: getObjectId(object) })) };
}

function tryDescribe(object: LiveObject, manager: Manager, describe: (object: LiveObject) => Evidence): Evidence {
  try {
    return describe(object);
  } catch (error) {
    if (!(error instanceof ValidationError)) throw error;
    return { findings: [createFinding(object, manager, [...error.problems])], references: [] };
  }
}

/** An app is in the scan's namespaces if its manager's object is, or if it is deployed to one. */
export async function listManagedApps(access: ClusterAccess): Promise<Evidence[]> {
  const listKind = async (
    manager: Manager,
    group: string,
    kind: string,
    describe: (object: LiveObject) => Evidence,
  ): Promise<Evidence[]> => {
    const describeInScope = (object: LiveObject): Evidence[] => {
      const evidence = tryDescribe(object, manager, describe);
      const namespaces = [object.metadata, ...evidence.findings].map(({ namespace = '' }) => namespace);
      return namespaces.some((namespace) => access.isInScope(namespace)) ? [evidence] : [];
    };
    return (await access.list(group, kind, describeInScope, { allNamespaces: true })).flat();
  };
  const lists = await Promise.all([
    listKind('rungs', 'rungs.dev', 'Installation', describeInstallation),
    listKind('flux', FLUX_GROUPS.HelmRelease, 'HelmRelease', describeHelmRelease),
    listKind('flux', FLUX_GROUPS.Kustomization, 'Kustomization', describeKustomization),
    listKind('argocd', getApiGroup(ARGO_API_VERSION), 'Application', describeApplication),
  ]);
  return lists.flat();
}
