import { setImmediate } from 'node:timers/promises';
import pLimit from 'p-limit';
import { isBuiltInKindNamespaced } from '../../api/built-in-kinds.ts';
import { getObjectRef, type Manifest } from '../../api/object.ts';
import type { ScanProblem } from '../../api/scan.ts';
import { normalizeVersion } from '../../api/version.ts';
import type { LiveObject } from '../../kube/index.ts';
import { collectScalars, type JsonMap } from '../../lib/json.ts';
import { createBetaObjectFinder, extractReleaseArchive, readChartMetadata } from '../../render/index.ts';
import type { RemovedApi } from '../../upgrade/index.ts';
import type { ClusterAccess } from './access.ts';
import { type ApiReference, type Evidence, type Finding, formatReleaseKey } from './types.ts';

/** A release's Secret holds up to 1 MiB. */
const PAGE_SIZE = 50;
const DECOMPRESS_CONCURRENCY = 8;
const LABEL_SELECTOR = 'owner=helm,name,status!=superseded';

interface Revision {
  readonly name: string;
  readonly namespace: string;
  readonly revision: number;
  readonly status: string;
  /** Undefined if the record cannot be decoded, as `references` is if the manifest cannot. */
  readonly chart?: JsonMap;
  readonly references?: readonly ApiReference[];
}

/** The errors of a record are dropped, because they can quote its values. */
function tryReadChart(archive: Buffer): JsonMap | undefined {
  try {
    const chart = readChartMetadata(archive);
    return typeof chart.name === 'string' ? chart : undefined;
  } catch {
    return undefined;
  }
}

async function readReferences(
  objects: Promise<Manifest[]>,
  { name, namespace }: Pick<Revision, 'name' | 'namespace'>,
): Promise<ApiReference[] | undefined> {
  const manifests = await objects.catch(() => undefined);
  return manifests?.map(({ object }) => {
    const { apiVersion, kind } = object;
    const ref = getObjectRef(object);
    const scope = isBuiltInKindNamespaced(apiVersion, kind) ? ref.namespace || namespace : '';
    return { apiVersion, kind, namespace: scope, name: ref.name, foundIn: `Helm release ${namespace}/${name}` };
  });
}

function readVersion(value: unknown): string | undefined {
  return typeof value === 'string' && value !== '' ? (normalizeVersion(value) ?? value) : undefined;
}

function reportUnfinished({ name, namespace, revision, status, chart }: Revision): ScanProblem {
  const version = readVersion(chart?.version);
  return {
    code: 'Unfinished',
    message: `Revision ${revision} of the Helm release${version ? `, at ${version},` : ''} has the status ${status}.`,
    fix: `Finish it or roll it back first. \`helm history ${name} -n ${namespace}\` gives the cause.`,
  };
}

/** After a failed upgrade, the deployed revision counts as installed, so that the path repeats the failed step. */
function describeRelease(revisions: Revision[]): Evidence[] {
  const [latest] = revisions.sort((left, right) => right.revision - left.revision);
  if (latest === undefined || latest.status === 'uninstalled') return [];
  const deployed = revisions.find(({ status }) => status === 'deployed') ?? latest;
  const { name, namespace, chart } = deployed;
  const references = [...new Set([deployed, latest])].map((revision) => revision.references);
  const problems = latest.status === 'deployed' ? [] : [reportUnfinished(latest)];
  if (chart === undefined || references.includes(undefined)) {
    const message = `The ${chart ? 'manifest' : 'record'} of the Helm release cannot be decoded.`;
    problems.push({ code: 'Unreadable', message, fix: `Check it with \`helm status ${name} -n ${namespace}\`.` });
  }
  const { home, sources, keywords, maintainers, description } = chart ?? {};
  const finding: Finding = {
    name,
    namespace,
    manager: 'helm',
    releaseKey: formatReleaseKey(namespace, name),
    chart: chart?.name as string | undefined,
    chartOrigin: collectScalars({ home, sources, keywords, maintainers, description }).join(' ').toLowerCase(),
    version: readVersion(chart?.version),
    appVersion: readVersion(chart?.appVersion),
    attempted: latest === deployed ? undefined : readVersion(latest.chart?.version),
    problems,
  };
  return [{ findings: [finding], references: references.flatMap((list) => list ?? []) }];
}

/** The releases of Helm's Secret and ConfigMap drivers. Manifests are read only to search them for `removedApis`. */
export async function listHelmReleases(access: ClusterAccess, removedApis: readonly RemovedApi[]): Promise<Evidence[]> {
  const apiVersions = new Set(removedApis.map(({ apiVersion }) => apiVersion));
  const findObjects = createBetaObjectFinder([...apiVersions]);
  const limit = pLimit(DECOMPRESS_CONCURRENCY);
  const readRevision = async (storage: LiveObject): Promise<Revision> => {
    // Lets the request for the next page go out first, so that the API server works while this page is decoded.
    await setImmediate();
    const { namespace = '', labels: { name = '', status = 'unknown', version } = {} } = storage.metadata;
    const archive = extractReleaseArchive(storage);
    const references = apiVersions.size > 0 ? await readReferences(findObjects(archive), { name, namespace }) : [];
    return { name, namespace, status, revision: Number(version) || 0, chart: tryReadChart(archive), references };
  };
  const request = { labelSelector: LABEL_SELECTOR, pageSize: PAGE_SIZE };
  const lists = await Promise.all(
    ['Secret', 'ConfigMap'].map((kind) => access.list('', kind, (storage) => limit(readRevision, storage), request)),
  );
  const revisions = await Promise.all(lists.flat());
  const releases = Map.groupBy(revisions, ({ namespace, name }) => formatReleaseKey(namespace, name));
  return [...releases.values()].flatMap(describeRelease);
}
