import pMap from 'p-map';
import type { App } from '../../api/app.ts';
import { formatKindName } from '../../api/object.ts';
import type { InventoryEntry } from '../../installation/index.ts';
import { getEntryKey } from '../../installation/index.ts';
import type { DesiredObject } from '../../planner/index.ts';
import {
  deletesPvcsByScaling,
  findLiveChanges,
  formatNamespaceKey,
  getHomeNamespace,
  hasDrifted,
  hasPruneConsent,
  hasPvcTemplates,
  listDriftCheckedEntries,
  namespaceExists,
  OBJECT_CONCURRENCY,
  omitJobTtl,
  renderAppliedEntries,
} from '../../planner/index.ts';
import { advanceFullCheck, listUnverifiedEntries, markVerified } from '../operation/full-check.ts';
import type { Operation } from '../operation/operation.ts';
import type { ApplyFunction } from './apply.ts';
import { applyClusterDefinitions, applyInOrder, groupByApplyStage } from './apply.ts';
import { retryTakeovers } from './take-over.ts';

export interface DriftResult {
  readonly repaired: boolean;
  /** Drifted objects that no available files render as they were applied. */
  readonly irreparable: readonly string[];
  /** StatefulSets that were scaled up in the cluster, and whose repair would delete PVCs. */
  readonly scaledUp: readonly string[];
}

export const NO_DRIFT: DriftResult = { repaired: false, irreparable: [], scaledUp: [] };

/** Nothing can be created in a terminating namespace. Waits until those are gone, and returns their names. */
async function waitForTerminatingNamespaces(
  operation: Operation,
  entries: readonly InventoryEntry[],
): Promise<Set<string>> {
  const { objects } = operation.context;
  const isTerminating = (name: string): boolean => objects.informers.get(formatNamespaceKey(name))?.deleting === true;
  const terminating: string[] = [];
  for (const name of new Set(entries.map(getHomeNamespace))) {
    if (name && (await namespaceExists(objects, name)) && isTerminating(name)) terminating.push(name);
  }
  if (terminating.length === 0) return new Set();
  const resource = await objects.discovery.find('v1', 'Namespace');
  if (resource) await objects.informers.load(resource, { watch: true });
  await operation.waitUntilHealthy(terminating.map(formatNamespaceKey), async () =>
    terminating.filter(isTerminating).map((name) => ({ text: `Namespace/${name} is being deleted`, failed: false })),
  );
  return new Set(terminating);
}

/** Applies again what has drifted from the last applied manifests. The entries' kinds must be loaded. */
export async function correctDrift(operation: Operation, app: App | undefined): Promise<DriftResult> {
  const { context, inventory } = operation;
  const { name, objects, writer, coordinator, planContext, snapshot, emit } = context;
  await retryTakeovers(operation);
  inventory.flush();
  const entries = listDriftCheckedEntries(writer.record, coordinator.ownership);
  const unverified = advanceFullCheck(context) ? listUnverifiedEntries(context, entries) : [];
  const deletedNamespaces = await waitForTerminatingNamespaces(operation, entries);
  const drifted = entries.filter(
    (entry) => deletedNamespaces.has(getHomeNamespace(entry)) || hasDrifted(objects, entry),
  );
  if (drifted.length + unverified.length === 0) return NO_DRIFT;

  const originals = await renderAppliedEntries(
    { context: planContext, record: writer.record, tree: snapshot.tree, app },
    [...drifted, ...unverified],
  );
  const driftedKeys = new Set(drifted.map(getEntryKey));
  const irreparable = drifted.filter((entry) => !originals.has(getEntryKey(entry))).map(formatKindName);
  const scaledUp: string[] = [];
  const needsRepair = async (desired: DesiredObject): Promise<boolean> => {
    const { key, object, ref, digest } = desired;
    const live =
      driftedKeys.has(key) && !hasPvcTemplates(object) ? undefined : await objects.read(object.apiVersion, ref);
    if (live === undefined) return true;
    if (!hasPruneConsent([], live) && (await deletesPvcsByScaling(objects, live, desired))) {
      scaledUp.push(formatKindName(ref));
      return false;
    }
    if (driftedKeys.has(key) || (await findLiveChanges(objects, object, live)).length > 0) return true;
    markVerified(context, key, digest, live);
    return false;
  };
  const results = await pMap(originals.values(), needsRepair, { concurrency: OBJECT_CONCURRENCY });
  const repairs = [...originals.values()].filter((_, index) => results[index]);
  const apply: ApplyFunction = async ({ key, object }) =>
    operation.confirmApply(key, await objects.apply(omitJobTtl(object), { repairing: true }));
  await applyClusterDefinitions(operation, repairs, repairs, apply);
  await applyInOrder(operation, groupByApplyStage(repairs), apply);
  if (repairs.length > 0) {
    const withheld = await context.loadSecrets({ quotesCluster: false });
    const names = repairs.map(({ ref }) => (withheld ? ref.kind : planContext.redactor.redact(formatKindName(ref))));
    emit({ type: 'repaired', app: name, objects: names });
  }
  return { repaired: repairs.length > 0, irreparable, scaledUp: scaledUp.sort() };
}
