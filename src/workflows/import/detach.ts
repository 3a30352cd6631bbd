// Releases objects from Flux or Argo CD. After any prefix of these writes, every workload runs and none can be pruned:
//   1. Secrets are created for the values that exist only in an owner.
//   2. Owners are suspended, parents first. Flux deletes nothing for a suspended owner, nor Argo CD without a finalizer.
//   3. Tracking is removed, while the owners still list their objects for a repeated run.
//   4. Owners are deleted, children first, each at the resourceVersion at which it was seen suspended.
import { setTimeout as sleep } from 'node:timers/promises';
import pMap from 'p-map';
import { getObjectRef } from '../../api/object.ts';
import { FatalError } from '../../api/problem.ts';
import {
  buildResourcePath,
  hasStatus,
  ignoreStatusCodes,
  type LiveObject,
  type ResourceClient,
} from '../../kube/index.ts';
import { getNestedField, isJsonEqual, type JsonMap, setNestedField } from '../../lib/json.ts';
import { ARGO_TRACKING_ID } from '../gitops/argocd-objects.ts';
import { FLUX_GROUPS } from '../gitops/flux-objects.ts';
import { isInstanceName } from './argocd.ts';
import { type DetachPlan, type DetachStep, isSyncing } from './detach-plan.ts';
import { REQUEST_CONCURRENCY } from './managed-objects.ts';
import { DETACH_ANNOTATION, listAncestors } from './owner.ts';
import { IMPORTED_SECRET_LABEL, type RequiredSecret } from './parameters.ts';
import type { Owner } from './types.ts';

const SKIP_RECONCILE = 'argocd.argoproj.io/skip-reconcile';
const INSTANCE_LABEL = 'app.kubernetes.io/instance';
const ARGO_FINALIZER = /^[\w-]+\.argocd\.argoproj\.io(\/|$)/;
const FLUX_FINALIZER = 'finalizers.fluxcd.io';
/**
 * Keeps a deleted ApplicationSet until its Applications no longer refer to it. Orphan propagation alone is not enough:
 * the garbage collector orphans only the dependents in its cache, and later deletes the others.
 */
const DETACH_FINALIZER = 'rungs.dev/detach';
const POLL_INTERVAL_MS = 200;
const TIMEOUT_MS = 120_000;
/** How long Flux gets to finish a reconcile and remove its finalizer. It may no longer be running. */
const FINALIZER_GRACE_MS = 5000;

const FIELD_MANAGERS: Readonly<Record<string, readonly string[]>> = {
  Kustomization: ['kustomize-controller'],
  HelmRelease: ['helm-controller'],
  Application: ['argocd-controller', 'argocd-application-controller'],
};

/** Calls `attempt` with the current `object` until it returns true, or the object is gone. A conflict is retried. */
async function updateUntilDone(
  client: ResourceClient,
  object: Owner['object'],
  attempt: (live: LiveObject) => Promise<boolean>,
): Promise<void> {
  const timeout = AbortSignal.timeout(TIMEOUT_MS);
  const ref = getObjectRef(object);
  for (let count = 0; !timeout.aborted; count++) {
    if (count > 1) await sleep(POLL_INTERVAL_MS);
    const live = await client.read(object.apiVersion, ref);
    if (live === undefined) return;
    if (live.metadata.uid !== object.metadata.uid)
      throw new FatalError(`${ref.kind}/${ref.name} was created again during the detach. Run the command again.`);
    try {
      if (await attempt(live)) return;
    } catch (error) {
      if (!hasStatus(error, 404, 409)) throw error;
    }
  }
  throw new FatalError(`${ref.kind}/${ref.name} was not released in ${TIMEOUT_MS / 1000} s. Run the command again.`);
}

/** Undefined if `live` can neither reconcile nor delete its objects, and no garbage collection can delete it. */
function buildSuspendPatch(live: LiveObject): JsonMap | undefined {
  const { annotations = {}, finalizers = [], ownerReferences, deletionTimestamp, resourceVersion } = live.metadata;
  const hasSpecField = (...keys: string[]): boolean => getNestedField(live, 'spec', ...keys) !== undefined;
  const isFlux = live.kind in FLUX_GROUPS;
  const isSuspended = isFlux
    ? getNestedField(live, 'spec', 'suspend') === true
    : annotations[SKIP_RECONCILE] === 'true';
  const marker = { [DETACH_ANNOTATION]: annotations[DETACH_ANNOTATION] ?? String(isSuspended) };
  const isMarked = isSuspended && DETACH_ANNOTATION in annotations;
  if (isFlux)
    return isMarked ? undefined : { metadata: { resourceVersion, annotations: marker }, spec: { suspend: true } };

  const isSet = live.kind === 'ApplicationSet';
  const remaining = new Set(finalizers.filter((finalizer) => !ARGO_FINALIZER.test(finalizer)));
  if (isSet && deletionTimestamp === undefined) remaining.add(DETACH_FINALIZER);
  const spec = {
    // With `deletionOrder: Reverse`, the controller deletes the Applications of a terminating ApplicationSet itself.
    strategy: isSet && hasSpecField('strategy') ? null : undefined,
    syncPolicy: hasSpecField('syncPolicy', 'automated') ? { automated: null } : undefined,
  };
  if (isMarked && isJsonEqual([...remaining], finalizers) && !ownerReferences && isJsonEqual(spec, {}))
    return undefined;
  const metadata = {
    resourceVersion,
    finalizers: [...remaining],
    annotations: { ...marker, [SKIP_RECONCILE]: 'true' },
  };
  return { metadata: { ...metadata, ownerReferences: null }, spec };
}

/** Returns whether `live` needed no change, and has no sync in progress. */
async function suspendOwner(client: ResourceClient, live: LiveObject): Promise<boolean> {
  const patch = buildSuspendPatch(live);
  if (patch) await client.patch(live, patch);
  else if (isSyncing(live)) {
    const fix = `Remove its annotation ${SKIP_RECONCILE} until the sync ends, and run the command again.`;
    throw new FatalError(`Application/${live.metadata.name} started a sync during the detach. ${fix}`);
  }
  return patch === undefined;
}

async function deleteOwner(client: ResourceClient, { object }: Owner): Promise<void> {
  await updateUntilDone(client, object, async (live) => {
    const { uid, resourceVersion, deletionTimestamp, finalizers = [] } = live.metadata;
    if (!(await suspendOwner(client, live))) return false;
    if (deletionTimestamp === undefined) {
      const resource = await client.discovery.find(live.apiVersion, live.kind);
      // The garbage collector would delete the Applications that an ApplicationSet owns.
      const propagationPolicy = live.kind === 'ApplicationSet' ? 'Orphan' : 'Background';
      const body = { propagationPolicy, preconditions: { uid, resourceVersion } };
      if (resource)
        await client.client.request({ method: 'DELETE', path: buildResourcePath(resource, getObjectRef(live)), body });
    }
    // These are left to `waitUntilFinalized`.
    return finalizers.includes(FLUX_FINALIZER) || finalizers.includes(DETACH_FINALIZER);
  });
}

async function waitUntilFinalized(client: ResourceClient, { object }: Owner, grace: AbortSignal): Promise<void> {
  await updateUntilDone(client, object, async (live) => {
    const { resourceVersion, finalizers = [] } = live.metadata;
    const removable = [DETACH_FINALIZER, ...(grace.aborted ? [FLUX_FINALIZER] : [])];
    const remaining = finalizers.filter((finalizer) => !removable.includes(finalizer));
    if (remaining.length < finalizers.length)
      await client.patch(live, { metadata: { resourceVersion, finalizers: remaining } });
    return false;
  });
}

/**
 * Changes only the object's own metadata. Its field managers get names that Rungs adopts from without consent, so that
 * adoption still compares the files with what runs.
 */
function buildReleasePatch({ object: owner }: Owner, { metadata }: LiveObject): JsonMap | undefined {
  const group = getNestedField(FLUX_GROUPS, owner.kind);
  const labelKeys = group ? [`${group}/name`, `${group}/namespace`] : ['argocd.argoproj.io/instance'];
  const annotationKeys = group ? [] : [ARGO_TRACKING_ID, 'argocd.argoproj.io/installation-id'];
  // Charts set this label too, so it stays. With no owner, it is not a field that the manifests would remove.
  const hasInstanceLabel = !group && isInstanceName(metadata.labels?.[INSTANCE_LABEL], owner);
  const managedFields = metadata.managedFields?.map((entry) => {
    if (!FIELD_MANAGERS[owner.kind]?.includes(entry.manager ?? '')) return entry;
    const renamed = { ...entry, manager: `rungs-import-${entry.manager}` };
    const path = ['fieldsV1', 'f:metadata', 'f:labels', `f:${INSTANCE_LABEL}`];
    return hasInstanceLabel ? setNestedField(renamed, path, undefined) : renamed;
  });
  const buildRemovals = (keys: readonly string[], map: JsonMap = {}): JsonMap | undefined => {
    const present = keys.filter((key) => key in map);
    return present.length > 0 ? Object.fromEntries(present.map((key) => [key, null])) : undefined;
  };
  const changes = {
    labels: buildRemovals(labelKeys, metadata.labels),
    annotations: buildRemovals(annotationKeys, metadata.annotations),
    managedFields: isJsonEqual(managedFields, metadata.managedFields) ? undefined : managedFields,
  };
  return Object.values(changes).some(Boolean)
    ? { metadata: { ...changes, resourceVersion: metadata.resourceVersion } }
    : undefined;
}

async function releaseObjects(client: ResourceClient, steps: readonly DetachStep[]): Promise<void> {
  const releaseObject = async ([owner, object]: readonly [Owner, LiveObject]): Promise<void> =>
    updateUntilDone(client, object, async (live) => {
      const patch = buildReleasePatch(owner, live);
      if (patch) await client.patch(live, patch);
      return true;
    });
  const pairs = steps.flatMap(({ owner, objects }) => objects.map((object) => [owner, object] as const));
  await pMap(pairs, releaseObject, { concurrency: REQUEST_CONCURRENCY });
}

async function createSecret(client: ResourceClient, { namespace, name, data }: RequiredSecret): Promise<void> {
  const metadata = { name, namespace, labels: { [IMPORTED_SECRET_LABEL]: 'true' } };
  const body = { apiVersion: 'v1', kind: 'Secret', metadata, stringData: Object.fromEntries(data) };
  await client.createNamespace(namespace);
  const path = `/api/v1/namespaces/${encodeURIComponent(namespace)}/secrets`;
  await ignoreStatusCodes(
    client.client.request({ method: 'POST', path, query: { fieldManager: 'rungs-import' }, body }),
    409,
  );
}

export async function executeDetach(client: ResourceClient, { steps, secrets }: DetachPlan): Promise<void> {
  const options = { concurrency: REQUEST_CONCURRENCY };
  await pMap(secrets, (secret) => createSecret(client, secret), options);
  const levels = [...Map.groupBy(steps, ({ owner }) => listAncestors(owner).length).values()];
  // An ApplicationSet reverts changes to its Applications until it is terminating.
  const stopOwner = ({ owner }: DetachStep): Promise<void> =>
    owner.object.kind === 'ApplicationSet'
      ? deleteOwner(client, owner)
      : updateUntilDone(client, owner.object, (live) => suspendOwner(client, live));
  for (const level of levels) await pMap(level, stopOwner, options);
  await releaseObjects(client, steps);

  const listDeleted = (level: readonly DetachStep[]): Owner[] =>
    level.flatMap(({ owner, action }) => (action === 'delete' ? [owner] : []));
  for (const level of levels.toReversed())
    await pMap(listDeleted(level), (owner) => deleteOwner(client, owner), options);
  const grace = AbortSignal.timeout(FINALIZER_GRACE_MS);
  await pMap(listDeleted(steps), (owner) => waitUntilFinalized(client, owner, grace), options);
  // A reconcile that was already running when its owner was suspended may have applied the tracking again.
  await releaseObjects(client, steps);
}
