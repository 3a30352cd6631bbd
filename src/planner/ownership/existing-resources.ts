import type { App } from '../../api/app.ts';
import type { ObjectRef } from '../../api/object.ts';
import { formatObjectKey, getObjectRef, matchesTarget } from '../../api/object.ts';
import { getMinor, isNewer } from '../../api/version.ts';
import type { ClusterReader, Installation } from '../../installation/index.ts';
import type { LiveObject, ResourceClient } from '../../kube/index.ts';
import type { HelmRelease } from '../../render/index.ts';
import type { PlanContext } from '../context/plan-context.ts';
import { listStatefulSetPvcs } from '../deletion/dependents.ts';
import { hasPvcTemplates, mayBeStateful } from '../deletion/protection.ts';
import type { ResolvedSecrets } from '../desired/secret-refs.ts';
import type { DesiredObject, Step } from '../desired/step.ts';
import type { ResolvedTarget } from '../desired/target.ts';
import { isRemote } from '../desired/target.ts';
import type { LiveMatch } from '../live/existing-objects.ts';
import { findExisting, isNamespaceDefault, namespaceExists } from '../live/existing-objects.ts';
import { findHelmRelease } from './detect-version.ts';

/** Releases rename objects, so this many earlier minors are searched for too before an app counts as new. */
const MAX_EARLIER_MINORS = 8;

export interface AdoptionRequest {
  readonly context: PlanContext;
  readonly cluster: ClusterReader;
  readonly resolved: ResolvedTarget;
  /** Undefined for `rungs add`, which has no record yet. */
  readonly record?: Installation;
  /** Whether another app accounts for the object, as one that is shared or moving. */
  isAccounted(key: string): boolean;
}

/** The evidence that an app without a record has run. With none, it is a first install. */
export interface ExistingResources {
  readonly matches: readonly LiveMatch[];
  readonly helmRelease?: HelmRelease;
  /** PVCs that the target's StatefulSets would mount. */
  readonly pvcs: readonly LiveObject[];
}

/** Kinds that run a version of the app, or hold its data. */
const VERSIONED_KINDS = [
  'Deployment',
  'StatefulSet',
  'DaemonSet',
  'ReplicaSet',
  'Pod',
  'Job',
  'CronJob',
  'PersistentVolumeClaim',
];

/** Whether an app that does not run yet can take the object over without skipping a version. */
export function isVersionIndependent({ object }: DesiredObject): boolean {
  return !VERSIONED_KINDS.includes(object.kind) && !mayBeStateful(object);
}

/** Whether `adopt.objects` takes the object over by itself, rather than as a part of a running version. */
export function isAdoptedSingly(app: App, desired: DesiredObject): boolean {
  return app.adopt?.version === undefined && hasAdoptConsent(app, desired.ref) && isVersionIndependent(desired);
}

export function hasAdoptConsent({ adopt }: App, ref: ObjectRef): boolean {
  return adopt?.objects?.some((target) => matchesTarget(target, ref)) ?? false;
}

/**
 * Whether the object's existence shows that the app runs. Helm leaves the CRDs of crds/ behind, and the user creates
 * the Secrets that `secretRef` reads before the first install.
 */
export function isEvidence({ app, secretSources }: ResolvedSecrets, desired: DesiredObject): boolean {
  const { ref, key, isChartCrd } = desired;
  return (
    !isNamespaceDefault(ref) &&
    !isChartCrd &&
    !isAdoptedSingly(app, desired) &&
    !secretSources.some((source) => source.key === key)
  );
}

export async function findExistingResources(
  request: AdoptionRequest,
  target: Step,
  render: (version: string) => Promise<Step | undefined>,
): Promise<ExistingResources> {
  const {
    context,
    cluster: { objects },
    resolved,
    isAccounted,
  } = request;
  const searchedKeys = new Set<string>();
  const search = (step: Step | undefined): Promise<LiveMatch[]> => {
    const candidates = (step?.objects ?? []).filter(
      (desired) => isEvidence(resolved, desired) && !searchedKeys.has(desired.key) && !isAccounted(desired.key),
    );
    for (const { key } of candidates) searchedKeys.add(key);
    return findExisting(objects, candidates);
  };
  const matches = await search(target);
  const pvcs = await findSurvivingPvcs(request, target);
  const mayBeHelmRelease = matches.length > 0 || target.packageVersion.kind === 'chart';
  const helmRelease = mayBeHelmRelease ? await findHelmRelease(objects, context.redactor, resolved.app) : undefined;
  if (helmRelease || (matches.length === 0 && !(await mayRunUnderOtherNames(request, target))))
    return { matches, helmRelease, pvcs };
  for (const version of listEarlierMinors(resolved, matches.length > 0)) {
    const step = await render(version);
    matches.push(...(await search(step)));
    if (step && matches.length + pvcs.length === 0) pvcs.push(...(await findSurvivingPvcs(request, step)));
  }
  return { matches, pvcs };
}

async function findSurvivingPvcs(
  { cluster: { objects }, isAccounted }: AdoptionRequest,
  step: Step,
): Promise<LiveObject[]> {
  const pvcs: LiveObject[] = [];
  for (const { object, key, ref } of step.objects) {
    if (!hasPvcTemplates(object) || isAccounted(key) || !(await namespaceExists(objects, ref.namespace))) continue;
    pvcs.push(...(await listStatefulSetPvcs(objects, object)));
  }
  return pvcs.filter(({ metadata }) => !metadata.deletionTimestamp);
}

/** A remote package's other versions are downloads, so they are loaded only if some workload has no known owner. */
async function mayRunUnderOtherNames(
  { cluster: { objects }, resolved, isAccounted }: AdoptionRequest,
  target: Step,
): Promise<boolean> {
  const namespaces = new Set(target.objects.map(({ ref }) => ref.namespace).filter(Boolean));
  for (const namespace of namespaces) {
    if (!(await namespaceExists(objects, namespace))) continue;
    if (!isRemote(resolved.pkg) || !(await listUnownedWorkloads(objects, namespace)).every(isAccounted)) return true;
  }
  return namespaces.size === 0 && !isRemote(resolved.pkg);
}

/** The keys of the workloads that have neither an owner reference nor a Helm release. */
async function listUnownedWorkloads(objects: ResourceClient, namespace: string): Promise<string[]> {
  const lists = await Promise.all(
    ['Deployment', 'StatefulSet', 'DaemonSet'].map((kind) => objects.list('apps/v1', kind, namespace)),
  );
  return lists
    .flat()
    .filter(({ metadata }) => !metadata.ownerReferences && !metadata.annotations?.['meta.helm.sh/release-name'])
    .map((workload) => formatObjectKey(getObjectRef(workload)));
}

function listEarlierMinors({ app, pkg, versions, path }: ResolvedTarget, hasMatches: boolean): string[] {
  if (versions === 'any') return [];
  const named = versions.filter((version) => version === app.adopt?.version);
  if (hasMatches && isRemote(pkg)) return named;
  const minors = new Map(versions.map((version) => [getMinor(version), version]));
  const earlier = [...minors.values()].filter((version) => isNewer(path.target ?? version, version));
  return [...named, ...earlier.slice(-MAX_EARLIER_MINORS)];
}
