import pMap from 'p-map';
import type { Installation, InventoryEntry } from '../../installation/index.ts';
import {
  formatEntryName,
  getEntryKey,
  getEntryRef,
  getRedactedName,
  isDesired,
  listEntryNames,
} from '../../installation/index.ts';
import { ApiError } from '../../kube/index.ts';
import type { DeletionScope } from '../../planner/index.ts';
import {
  APPLY_STAGES,
  DeletionPolicy,
  formatProtection,
  getApplyStage,
  isJobOrPod,
  listStatefulSetPvcs,
  OBJECT_CONCURRENCY,
} from '../../planner/index.ts';
import type { Operation } from '../operation/operation.ts';

/** A hook's Job, with its logs, is kept for this many steps unless its TTL or delete policy removes it sooner. */
const HOOK_RETENTION_STEPS = 10;

export interface PruneOptions extends Pick<DeletionScope, 'consent' | 'isUninstall'> {
  /** Each object keeps its entry until it and its dependents are gone. */
  readonly waitsForDeletion?: boolean;
}

export interface PruneState {
  /** One line for each delete that the API server rejected. */
  readonly errors: readonly string[];
  /** Whether a later reconcile has pruning to do. */
  readonly isPending: boolean;
  readonly kept: readonly string[];
}

function isPruneCandidate({ attempt, preparation, installed, history }: Installation, entry: InventoryEntry): boolean {
  if (entry.role !== 'hook') return !isDesired(entry);
  return (
    isJobOrPod(entry) &&
    ![attempt, preparation, installed, ...history.slice(-HOOK_RETENTION_STEPS)].some((step) => step?.id === entry.note)
  );
}

/** Deletes the objects that the app no longer desires, as far as the deletion policy allows. Returns their number. */
export async function prune(operation: Operation, options: PruneOptions): Promise<number> {
  const { context, inventory } = operation;
  const { name: app, objects, coordinator, writer, signal } = context;
  const candidates = inventory.list().filter((entry) => isPruneCandidate(writer.record, entry));
  if (candidates.length === 0 || !(await coordinator.waitForPlans('prune', candidates.map(getEntryRef)))) return 0;
  const desired = inventory.list().filter(isDesired);
  // One object has two keys when its API moves to another group.
  const desiredUids = new Set(desired.flatMap(({ uid }) => uid ?? []));
  const policy = new DeletionPolicy({ ...options, app, objects, ownership: coordinator.ownership, desired });
  let deletedCount = 0;
  let loading: Promise<string | undefined> | undefined;
  // The status publishes a retained entry, whose name and note may come from the cluster or from an earlier revision.
  const retain = async (entry: InventoryEntry): Promise<void> => {
    loading ??= context.loadSecrets();
    if (await loading) writer.withholdNames(listEntryNames(entry));
    inventory.set(entry);
  };
  const pruneEntry = async (entry: InventoryEntry): Promise<void> => {
    try {
      if (entry.uid && desiredUids.has(entry.uid)) inventory.delete(getEntryKey(entry));
      else if (!signal.aborted && (await pruneObject(operation, policy, entry, { ...options, retain }))) deletedCount++;
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      if (entry.role === 'kept') return;
      const withheld = await context.loadSecrets();
      inventory.set({
        ...entry,
        role: 'stale',
        deleteFailed: true,
        note: withheld ?? context.planContext.redactor.redact(error.message),
      });
    }
  };
  for (const stage of APPLY_STAGES.toReversed()) {
    await pMap(
      candidates.filter((entry) => getApplyStage(entry) === stage),
      pruneEntry,
      { concurrency: OBJECT_CONCURRENCY },
    );
  }
  signal.throwIfAborted();
  return deletedCount;
}

async function pruneObject(
  operation: Operation,
  policy: DeletionPolicy,
  entry: InventoryEntry,
  { waitsForDeletion, retain }: PruneOptions & { retain(entry: InventoryEntry): Promise<void> },
): Promise<boolean> {
  const {
    context: { objects, cluster },
    inventory,
  } = operation;
  const key = getEntryKey(entry);
  const ref = getEntryRef(entry);
  // An older record can list Rungs' own objects. They leave the inventory as if they were gone.
  const live = cluster.reserved.preventsDeletion(ref) ? undefined : await objects.read(entry.apiVersion, ref);
  const pvcs = live ? await listStatefulSetPvcs(objects, live) : [];
  const decision = live && (await policy.decide(entry, live));
  if (live === undefined || decision === undefined || decision.action === 'release') {
    inventory.delete(key);
    return false;
  }
  // As `stale`, kept data would count as moving between apps, and the next owner would install over it unchecked.
  if (decision.action === 'defer' && entry.role === 'kept') return false;
  if (decision.action !== 'delete') {
    const role = decision.action === 'keep' ? 'kept' : 'stale';
    const note =
      decision.action === 'keep' ? formatProtection(decision.protection) : `desired by ${decision.nextOwner}`;
    if (role !== entry.role || note !== entry.note)
      await retain({ ...entry, role, note, deleteFailed: undefined, uid: live.metadata.uid });
    return false;
  }
  for (const {
    apiVersion,
    kind,
    metadata: { name, uid },
  } of pvcs) {
    const note = formatProtection({ kind: 'data', groupKind: kind });
    const pvc: InventoryEntry = { role: 'kept', apiVersion, kind, namespace: entry.namespace, name, uid, note };
    if (!inventory.get(getEntryKey(pvc))) await retain(pvc);
  }
  await (waitsForDeletion ? operation.deleteAndWait(live, 'Foreground') : objects.delete(live, 'Background'));
  inventory.delete(key);
  return true;
}

/** Those of `staleEntries` that a prune left in the cluster, each with the reason. */
export function describeRetained({ context, inventory }: Operation, staleEntries: readonly InventoryEntry[]): string[] {
  inventory.flush();
  const { record } = context.writer;
  return staleEntries
    .flatMap((entry) => inventory.get(getEntryKey(entry)) ?? [])
    .filter(({ role }) => role === 'stale' || role === 'kept')
    .map(
      (entry) =>
        `${formatEntryName(record, entry)} (${getRedactedName(record, entry.note ?? 'other apps are still being planned')})`,
    );
}

export function getPruneState(record: Installation): PruneState {
  const pending = record.inventory.filter(({ role }) => role === 'stale' || role === 'orphan');
  return {
    errors: pending
      .filter(({ deleteFailed }) => deleteFailed)
      .map((entry) => `${formatEntryName(record, entry)} cannot be deleted: ${entry.note}`),
    isPending: pending.length > 0,
    kept: record.inventory.filter(({ role }) => role === 'kept').map((entry) => formatEntryName(record, entry)),
  };
}
