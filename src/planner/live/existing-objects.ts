import pMap from 'p-map';
import type { ObjectRef } from '../../api/object.ts';
import { formatKindName, formatObjectKey } from '../../api/object.ts';
import type { Installation, InventoryEntry } from '../../installation/index.ts';
import { getEntryKey } from '../../installation/index.ts';
import type { LiveObject, ResourceClient } from '../../kube/index.ts';
import { ApiError, getGroupKind, ignoreStatusCodes, isHealthChecked } from '../../kube/index.ts';
import type { TypeMeta } from '../desired/apply-stages.ts';
import { isJob, OBJECT_CONCURRENCY } from '../desired/apply-stages.ts';
import type { OwnershipReader } from '../desired/coordinator.ts';
import type { DesiredObject } from '../desired/step.ts';

/** Kubernetes creates these in every namespace. */
const AUTOMATIC_OBJECTS = ['ServiceAccount/default', 'ConfigMap/kube-root-ca.crt'];

export interface LiveMatch<T extends DesiredObject = DesiredObject> {
  readonly desired: T;
  readonly live: LiveObject;
}

export function formatNamespaceKey(name: string): string {
  return formatObjectKey({ group: '', kind: 'Namespace', namespace: '', name });
}

export async function namespaceExists({ informers }: ResourceClient, name: string): Promise<boolean> {
  await informers.load({ apiVersion: 'v1', kind: 'Namespace', plural: 'namespaces', namespaced: false });
  return informers.get(formatNamespaceKey(name)) !== undefined;
}

/** The namespace that the object is in or, for a Namespace, is. */
export function getHomeNamespace({ kind, name, namespace }: Omit<ObjectRef, 'group'>): string {
  return kind === 'Namespace' ? name : namespace;
}

/** Sends no request for an object whose namespace does not exist. A terminating object counts as absent. */
export async function findExisting<T extends DesiredObject>(
  objects: ResourceClient,
  candidates: readonly T[],
): Promise<LiveMatch<T>[]> {
  const readMatch = async (desired: T): Promise<LiveMatch<T>[]> => {
    const namespace = getHomeNamespace(desired.ref);
    if (namespace && !(await namespaceExists(objects, namespace))) return [];
    const live = await ignoreStatusCodes(objects.read(desired.object.apiVersion, desired.ref), 503);
    return live && !live.metadata.deletionTimestamp ? [{ desired, live }] : [];
  };
  return (await pMap(candidates, readMatch, { concurrency: OBJECT_CONCURRENCY })).flat();
}

/** Whether the object exists before any app is installed in its namespace, so that it is no evidence of one. */
export function isNamespaceDefault(ref: ObjectRef): boolean {
  return ref.kind === 'Namespace' || AUTOMATIC_OBJECTS.includes(formatKindName(ref));
}

/** Whether the cached object is still as the entry's apply left it. Its kind must be loaded. */
export function isIntact({ informers }: ResourceClient, entry: InventoryEntry): boolean {
  const cached = informers.get(getEntryKey(entry));
  return entry.fields !== undefined && cached?.uid === entry.uid && cached?.managedFieldsHash === entry.fields;
}

/**
 * Loads these kinds into the informer cache, and with `watch` keeps those that have a health current. Returns the error
 * of each kind that cannot be listed now. That must not stop a step, which may be the fix for its conversion webhook.
 */
export async function loadKinds(
  { discovery, informers }: ResourceClient,
  types: readonly TypeMeta[],
  watch: boolean,
): Promise<ReadonlyMap<string, string>> {
  const errors = new Map<string, string>();
  const load = async ([groupKind, { apiVersion, kind }]: [string, TypeMeta]): Promise<void> => {
    try {
      const resource = await discovery.findWithVersionFallback(apiVersion, kind);
      if (resource)
        await ignoreStatusCodes(informers.load(resource, { watch: watch && isHealthChecked(groupKind) }), 404);
    } catch (error) {
      if (!(error instanceof ApiError) || (error.status < 500 && error.status !== 429)) throw error;
      errors.set(groupKind, error.message);
    }
  };
  await Promise.all([...new Map(types.map((type) => [getGroupKind(type), type]))].map(load));
  return errors;
}

/** The entries whose drift is corrected. With `ownership`, not those that a co-owner has moved to other content. */
export function listDriftCheckedEntries(
  { name, inventory, attempt }: Installation,
  ownership?: OwnershipReader,
): InventoryEntry[] {
  return inventory.filter(
    (entry) =>
      entry.role === 'applied' &&
      !isJob(entry) &&
      (entry.fields !== undefined || !attempt) &&
      (ownership?.listCoOwners(name, getEntryKey(entry)).every((owner) => owner.entry.digest === entry.digest) ?? true),
  );
}

export function hasDrifted(objects: ResourceClient, entry: InventoryEntry): boolean {
  return !isIntact(objects, entry) && !objects.informers.get(getEntryKey(entry))?.deleting;
}
