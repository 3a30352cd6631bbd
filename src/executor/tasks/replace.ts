import pMap from 'p-map';
import type { KubeObject } from '../../api/object.ts';
import { formatKindName } from '../../api/object.ts';
import type { InventoryEntry } from '../../installation/index.ts';
import { getEntryRef } from '../../installation/index.ts';
import type { LiveObject } from '../../kube/index.ts';
import { formatLabelSelector, getGroupKind, ignoreStatusCodes } from '../../kube/index.ts';
import type { Json } from '../../lib/json.ts';
import { getNestedField, getNestedMap, isJsonEqual, setNestedField } from '../../lib/json.ts';
import type { DesiredObject, Step } from '../../planner/index.ts';
import { OBJECT_CONCURRENCY, omitJobTtl } from '../../planner/index.ts';
import type { Operation } from '../operation/operation.ts';
import { getPodLabels, restartOutdatedPods, setLabels, transferPods } from './transfer-pods.ts';

/** Time for kube-proxy on every node to observe an EndpointSlice change. No API reports when it has. */
export const PROXY_LAG_MS = 3000;

const REPLICAS_PATH = ['spec', 'replicas'];

type Kinds = readonly (readonly [apiVersion: string, kind: string])[];

const PODS_AND_REVISIONS: Kinds = [
  ['v1', 'Pod'],
  ['apps/v1', 'ControllerRevision'],
];

/** The kinds that each workload owns, and that keep running when it is deleted with the Orphan policy. */
const OWNED_KINDS: Readonly<Record<string, Kinds>> = {
  'Deployment.apps': [['apps/v1', 'ReplicaSet']],
  'ReplicaSet.apps': [['v1', 'Pod']],
  'StatefulSet.apps': PODS_AND_REVISIONS,
  'DaemonSet.apps': PODS_AND_REVISIONS,
};

function keepsServing(object: KubeObject): boolean {
  return getGroupKind(object) in OWNED_KINDS && getNestedField(object, 'spec', 'strategy', 'type') !== 'Recreate';
}

function getControllerUid({ metadata }: LiveObject): string | undefined {
  return metadata.ownerReferences?.find(({ controller }) => controller)?.uid;
}

function selectsPods(service: DesiredObject, workload: DesiredObject): boolean {
  if (getGroupKind(service.object) !== 'Service' || service.ref.namespace !== workload.ref.namespace) return false;
  const labels = getPodLabels(workload.object);
  const terms = Object.entries(getNestedMap(service.object, 'spec', 'selector'));
  return terms.length > 0 && terms.every(([name, value]) => labels[name] === value);
}

/** Replaces objects whose immutable fields change. Each write is recorded or idempotent, so a restart resumes it. */
export class Replacer {
  readonly #operation: Operation;
  readonly #step: Pick<Step, 'objects'>;
  /** The keys of the objects being replaced, and of those whose old object is not yet deleted. */
  readonly #keys: ReadonlySet<string>;
  readonly #pendingDeletion: Set<string>;
  /** Services that select a replaced workload's Pods. They switch when the new Pods can take the traffic. */
  readonly deferredServices: readonly DesiredObject[];

  constructor(
    operation: Operation,
    step: Pick<Step, 'objects'>,
    changed: readonly DesiredObject[],
    keys: readonly string[],
  ) {
    this.#operation = operation;
    this.#step = step;
    const { inventory, context } = operation;
    const resumed = inventory.list().flatMap(({ role, note }) => (role === 'orphan' && note ? [note] : []));
    this.#keys = new Set([...keys, ...resumed]);
    this.#pendingDeletion = new Set(keys);
    // On a retry the new workload is not in `changed`, but its Services must still wait for it.
    const workloads = step.objects.filter(({ key, object }) => this.#keys.has(key) && keepsServing(object));
    const exists = ({ key }: DesiredObject): boolean =>
      (inventory.get(key)?.uid ?? context.objects.informers.get(key)) !== undefined;
    this.deferredServices = changed.filter(
      (desired) => exists(desired) && workloads.some((workload) => selectsPods(desired, workload)),
    );
  }

  /** Records the objects that the old workloads will orphan, before the first delete. */
  async recordOrphans(): Promise<void> {
    const { inventory, context } = this.#operation;
    const replaced = this.#step.objects.filter(({ key }) => this.#pendingDeletion.has(key));
    const recordObject = async (desired: DesiredObject): Promise<void> => {
      const entry = inventory.get(desired.key);
      // If the process exited before confirming the new object, the old UID would mark it as foreign.
      if (entry) inventory.set({ ...entry, uid: undefined });
      const old = keepsServing(desired.object)
        ? await context.objects.read(desired.object.apiVersion, desired.ref)
        : undefined;
      if (old) await this.#addOrphanEntries(desired, old);
    };
    await pMap(replaced, recordObject, { concurrency: OBJECT_CONCURRENCY });
    if (replaced.length > 0) await this.#operation.save();
  }

  /** Applies an object, replacing it first if it has to be. */
  async apply(desired: DesiredObject): Promise<LiveObject> {
    const { objects } = this.#operation.context;
    const object = omitJobTtl(desired.object);
    if (!this.#keys.has(desired.key)) return objects.apply(object);
    const live = await objects.read(object.apiVersion, desired.ref);
    if (live && this.#pendingDeletion.has(desired.key)) await this.#deleteOldObject(desired, live);
    this.#pendingDeletion.delete(desired.key);
    if (!(getGroupKind(object) in OWNED_KINDS)) return objects.apply(object);

    const orphans = await this.#readOrphans(desired);
    await this.#transferOrphans(desired, orphans);
    const created = await this.#create(
      desired,
      getNestedField(live, ...REPLICAS_PATH) ?? inferReplicaCount(object, orphans),
    );
    const pods = this.#listOrphanEntries(desired).flatMap(({ kind, name }) => (kind === 'Pod' ? [name] : []));
    if (object.kind === 'StatefulSet') await restartOutdatedPods(this.#operation, created, pods);
    return created;
  }

  #listOrphanEntries({ key }: DesiredObject): InventoryEntry[] {
    return this.#operation.inventory.list().filter(({ role, note }) => role === 'orphan' && note === key);
  }

  /** Includes objects that match the selector and have no controller, since the workload would adopt them. */
  async #addOrphanEntries({ key, ref: { namespace } }: DesiredObject, old: LiveObject): Promise<void> {
    const { inventory, context } = this.#operation;
    for (const [apiVersion, kind] of OWNED_KINDS[getGroupKind(old)] ?? []) {
      for (const found of await context.objects.list(apiVersion, kind, namespace, formatLabelSelector(old))) {
        const { name, uid } = found.metadata;
        if ((getControllerUid(found) ?? old.metadata.uid) !== old.metadata.uid) continue;
        inventory.set({ role: 'orphan', apiVersion, kind, namespace, name, uid, note: key });
      }
    }
  }

  async #readOrphans(workload: DesiredObject): Promise<LiveObject[]> {
    const read = async (entry: InventoryEntry): Promise<LiveObject[]> => {
      const live = await this.#operation.context.objects.read(entry.apiVersion, getEntryRef(entry));
      return live && live.metadata.uid === entry.uid && getControllerUid(live) === undefined ? [live] : [];
    };
    return (await pMap(this.#listOrphanEntries(workload), read, { concurrency: OBJECT_CONCURRENCY })).flat();
  }

  async #deleteOldObject(desired: DesiredObject, old: LiveObject): Promise<void> {
    this.#operation.emitProgress(`Replacing ${formatKindName(desired.ref)}`);
    if (keepsServing(desired.object)) {
      await this.#operation.deleteAndWait(old, 'Orphan');
      // The workload may have created a Pod or a ReplicaSet since `recordOrphans`.
      return this.#addOrphanEntries(desired, old);
    }
    // The PVCs that a Pod owns are ephemeral volumes, and its replacement cannot start until they are deleted.
    if (getGroupKind(old) === 'Pod') return this.#operation.deleteAndWait(old, 'Foreground');
    // A Service's EndpointSlices are deleted with it. If orphaned, they would keep listing deleted Pods.
    const deletesDependents = getGroupKind(old) === 'Service' || getNestedField(old, 'spec', 'template') !== undefined;
    if (!deletesDependents) return this.#operation.deleteAndWait(old, 'Orphan');
    await this.#releasePvcs(old);
    await this.#operation.deleteAndWait(old, getGroupKind(old) === 'Service' ? 'Background' : 'Foreground');
  }

  async #releasePvcs({ metadata: { uid, namespace = '' } }: LiveObject): Promise<void> {
    const { objects } = this.#operation.context;
    for (const pvc of await objects.list('v1', 'PersistentVolumeClaim', namespace)) {
      const owners = pvc.metadata.ownerReferences ?? [];
      const ownerReferences = owners.filter((owner) => owner.uid !== uid);
      if (ownerReferences.length === owners.length) continue;
      await ignoreStatusCodes(objects.patch(pvc, { metadata: { ownerReferences } }), 404);
    }
  }

  async #transferOrphans(workload: DesiredObject, orphans: readonly LiveObject[]): Promise<void> {
    const { object } = workload;
    const services = this.deferredServices.filter((service) => selectsPods(service, workload));
    if (object.kind === 'ReplicaSet') return;
    if (object.kind === 'Deployment') {
      // Remove the old ReplicaSets' labels, or the new Deployment would scale them down while Services select them.
      // With maxSurge 0 there may be no capacity for both, so the Deployment adopts them and rolls by its own strategy.
      const surge = Number.parseInt(
        String(getNestedField(object, 'spec', 'strategy', 'rollingUpdate', 'maxSurge')),
        10,
      );
      const adopts = !keepsServing(object) || (surge === 0 && !(await this.#changesSelector(services)));
      return setLabels(this.#operation, orphans, adopts ? getPodLabels(object) : null);
    }
    const switchServices = async (): Promise<void> => {
      for (const service of services) this.#operation.inventory.confirm(service.key, await this.apply(service));
    };
    const pods = orphans.filter(({ kind }) => kind === 'Pod');
    const revisions = orphans.filter(({ kind }) => kind !== 'Pod');
    await setLabels(this.#operation, revisions, {});
    await transferPods(this.#operation, object, pods, services.length > 0 ? switchServices : undefined);
  }

  async #changesSelector(services: readonly DesiredObject[]): Promise<boolean> {
    const changes = async ({ object, ref }: DesiredObject): Promise<boolean> => {
      const live = await this.#operation.context.objects.read(object.apiVersion, ref);
      return !isJsonEqual(getNestedField(live, 'spec', 'selector'), getNestedField(object, 'spec', 'selector'));
    };
    return (await Promise.all(services.map(changes))).includes(true);
  }

  /**
   * Sets `replicas` in the create request if git does not: a StatefulSet that defaulted to 1 would delete the Pods that
   * it had just adopted. A second field manager then keeps the value when Rungs stops applying it.
   */
  async #create({ object, ref }: DesiredObject, replicas: Json | undefined): Promise<LiveObject> {
    const { objects } = this.#operation.context;
    if (replicas === undefined) return objects.apply(object);
    if (getNestedField(object, ...REPLICAS_PATH) !== undefined && !(await objects.isAutoscaled(ref)))
      return objects.apply(object);
    const created = await objects.apply(setNestedField(object, REPLICAS_PATH, replicas));
    const value = {
      manager: 'rungs-replicas',
      operation: 'Update',
      apiVersion: object.apiVersion,
      fieldsType: 'FieldsV1',
      fieldsV1: { 'f:spec': { 'f:replicas': {} } },
    };
    await objects.patch(created, [{ op: 'add', path: '/metadata/managedFields/-', value }]);
    return objects.apply(object);
  }
}

/** Infers the old workload's replica count from its orphans, if the replacement was interrupted after the delete. */
function inferReplicaCount({ kind }: KubeObject, orphans: readonly LiveObject[]): number | undefined {
  if (kind === 'DaemonSet') return undefined;
  const counts = orphans.map((orphan) =>
    Number(orphan.kind === 'Pod' ? 1 : (getNestedField(orphan, ...REPLICAS_PATH) ?? 0)),
  );
  return counts.reduce((sum, count) => sum + count, 0) || undefined;
}
