import type { App } from '../../api/app.ts';
import { getObjectRef } from '../../api/object.ts';
import { isNewer, normalizeVersion, UNVERSIONED } from '../../api/version.ts';
import type { LiveObject, ResourceClient } from '../../kube/index.ts';
import { hashManagedFields, ignoreStatusCodes } from '../../kube/index.ts';
import type { HelmRelease } from '../../render/index.ts';
import { readHelmRelease, registerSecrets } from '../../render/index.ts';
import type { Redactor } from '../../secrets/redactor.ts';
import type { Step } from '../desired/step.ts';
import type { ResolvedTarget } from '../desired/target.ts';
import type { LiveMatch } from '../live/existing-objects.ts';
import { namespaceExists } from '../live/existing-objects.ts';

/** If no label contains the version, this many of the newest versions are rendered and compared. */
const MAX_CANDIDATES = 50;

export type DetectedVersion =
  { readonly kind: 'known'; readonly version: string } | { readonly kind: 'unknown'; readonly reason: string };

/** An account needs permission to read Secrets only if there is a release, whose manifests it would then be shown. */
export async function listReleaseSecrets(
  objects: ResourceClient,
  { name, namespace, releaseName = name }: Pick<App, 'name' | 'namespace' | 'releaseName'>,
  extraSelector = '',
): Promise<LiveObject[]> {
  const secrets = await objects.list('v1', 'Secret', namespace, `owner=helm,name=${releaseName}${extraSelector}`);
  for (const secret of secrets) await objects.authorizeRead('v1', getObjectRef(secret));
  return secrets;
}

/** The newest revision of the Helm release that has the app's release name, unless it was uninstalled. */
export async function findHelmRelease(
  objects: ResourceClient,
  redactor: Redactor,
  app: Pick<App, 'name' | 'namespace' | 'releaseName'>,
): Promise<HelmRelease | undefined> {
  if (!(await namespaceExists(objects, app.namespace))) return undefined;
  const secrets = await listReleaseSecrets(objects, app, ',status!=superseded');
  const getRevision = ({ metadata }: LiveObject): number => Number(metadata.labels?.version);
  const [newest] = secrets.toSorted((left, right) => getRevision(right) - getRevision(left));
  const release = newest && readHelmRelease(newest);
  registerSecrets(release?.manifests ?? [], redactor);
  if (release === undefined || release.status === 'uninstalled') return undefined;
  return (await isOutdated(objects, release, app.namespace)) ? undefined : release;
}

/** Whether the release no longer describes the live objects, because Rungs has adopted or removed them. */
async function isOutdated(
  objects: ResourceClient,
  { manifests, status }: HelmRelease,
  namespace: string,
): Promise<boolean> {
  for (const { object } of manifests.filter(({ object }) => object.kind !== 'Namespace')) {
    const ref = getObjectRef(object);
    const live = await ignoreStatusCodes(
      objects.read(object.apiVersion, { ...ref, namespace: ref.namespace || namespace }),
      503,
    );
    if (live && (!hashManagedFields(live) || live.metadata.annotations?.['meta.helm.sh/release-name'])) return false;
  }
  // A release that failed before creating any object may still have run a hook.
  return status === 'deployed' && manifests.length > 0;
}

function listLabelValues(found: readonly LiveMatch[], label: string): string[] {
  return [...new Set(found.flatMap(({ live }) => live.metadata.labels?.[label] ?? []))].sort();
}

/** `1.2.0`, `v1.2.0` or `web-1.2.0`. A label cannot hold `+`, so Helm writes `_`. */
function parseVersionLabel(label: string): string | undefined {
  const version = /(?:^|-)v?(\d+\.\d+\.\d+.*)$/.exec(label)?.[1]?.replace('_', '+');
  return version && normalizeVersion(version);
}

function buildUnknownResult(reason: string): DetectedVersion {
  return { kind: 'unknown', reason };
}

/** The installed version, from the Helm release, else a chart label, else the package's `versionLabel`. */
export async function detectVersion(
  { pkg, versions }: ResolvedTarget,
  found: readonly LiveMatch[],
  helm: HelmRelease | undefined,
  render: (version: string) => Promise<Step | undefined>,
): Promise<DetectedVersion> {
  const isListed = (version: string): boolean => versions === 'any' || versions.includes(version);
  if (helm && helm.status !== 'deployed')
    return buildUnknownResult(`its Helm release is ${helm.status} at ${helm.version}`);
  if (pkg.source.kind === 'path') return { kind: 'known', version: UNVERSIONED };
  if (helm) {
    if (!isListed(helm.version))
      return buildUnknownResult(`its Helm release is at ${helm.version}, which ${pkg.name} does not have`);
    return { kind: 'known', version: helm.version };
  }

  const listLabelVersions = (label: string): string[] =>
    listLabelValues(found, label).flatMap((text) => parseVersionLabel(text) ?? []);
  const findMatchingVersions = async (label: string, candidates: readonly string[]): Promise<string[]> => {
    const matches: string[] = [];
    for (const version of new Set(candidates.filter(isListed))) {
      if (matchesLiveLabels(await render(version), found, label)) matches.push(version);
    }
    return matches;
  };
  // kubectl does not prune, so an older version's object proves nothing. A newer version's indicates a partial upgrade.
  const checkPartialUpgrade = async (label: string, version: string): Promise<DetectedVersion> => {
    const own = new Set((await render(version))?.objects.map(({ key }) => key));
    const extraObjects = found.filter(({ desired }) => !own.has(desired.key));
    for (const newer of listLabelVersions(label).filter((other) => isListed(other) && isNewer(other, version))) {
      if (matchesLiveLabels(await render(newer), extraObjects, label))
        return buildUnknownResult(`its ${label} labels are mixed: ${version}, ${newer}`);
    }
    return { kind: 'known', version };
  };
  // Subcharts have their own labels, so a version matches only if it renders each object's live label.
  for (const label of ['helm.sh/chart', 'chart', pkg.versionLabel]) {
    const [version, other] = await findMatchingVersions(label, listLabelVersions(label));
    if (version !== undefined && other === undefined) return checkPartialUpgrade(label, version);
  }

  const values = listLabelValues(found, pkg.versionLabel);
  if (values.length === 0) return buildUnknownResult(`none of its objects has the label ${pkg.versionLabel}`);
  const matches =
    versions === 'any' ? [] : await findMatchingVersions(pkg.versionLabel, versions.slice(-MAX_CANDIDATES));
  if (matches.length === 1) return { kind: 'known', version: String(matches[0]) };
  const labelled = `its ${pkg.versionLabel} ${values.length > 1 ? 'labels are mixed:' : 'label is'} ${values.join(', ')}`;
  return buildUnknownResult(
    `${labelled}, which fits ${matches.length > 1 ? `each of ${matches.join(', ')}` : `no version of ${pkg.name}`}`,
  );
}

function matchesLiveLabels(step: Step | undefined, found: readonly LiveMatch[], label: string): boolean {
  const rendered = new Map(step?.objects.map(({ key, object }) => [key, object.metadata.labels?.[label]]));
  const labelled = found.filter(
    ({ desired, live }) => rendered.has(desired.key) && live.metadata.labels?.[label] !== undefined,
  );
  return (
    labelled.length > 0 &&
    labelled.every(({ desired, live }) => rendered.get(desired.key) === live.metadata.labels?.[label])
  );
}
