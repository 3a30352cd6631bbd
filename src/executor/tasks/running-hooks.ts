import type { KubeObject } from '../../api/object.ts';
import { formatKindName } from '../../api/object.ts';
import type { InventoryEntry } from '../../installation/index.ts';
import { getEntryKey, getEntryRef, getHookProgress } from '../../installation/index.ts';
import type { LiveObject, ResourceClient } from '../../kube/index.ts';
import { getPodFailureReason, hasCompletedContainer, hasRunningContainer, listWorkloadPods } from '../../kube/index.ts';
import { getNestedField } from '../../lib/json.ts';
import type { UnhealthyObject } from '../../planner/index.ts';
import { getRunState, getRunToken, isJobOrPod, loadKinds } from '../../planner/index.ts';
import type { ExecutionContext } from '../operation/context.ts';
import type { Operation } from '../operation/operation.ts';
import { listOtherHookOwners } from './hook-names.ts';

/** Pod reasons which mean that no container is running or about to. */
const STUCK_REASON = /BackOff|ErrImage|InvalidImageName|CreateContainer\w*Error|Unschedulable/;
/** A hook that has started no container by now lacks its account or a volume, or loses nothing by starting again. */
const START_TIMEOUT_MS = 5000;

export function getActiveDeadlineMs(object: KubeObject): number {
  return Number(getNestedField(object, 'spec', 'activeDeadlineSeconds') ?? 0) * 1000;
}

/** Whether a hook that has not ended is doing its work, or is about to. */
export async function isHookActive(
  { client }: ResourceClient,
  live: LiveObject,
  startTimeoutMs = START_TIMEOUT_MS,
): Promise<boolean> {
  const pods = await listWorkloadPods(client, live);
  const unfailed = pods.filter((pod) => getNestedField(pod, 'status', 'phase') !== 'Failed');
  if (unfailed.some(hasRunningContainer)) return true;
  // Its Pods cannot be listed with these permissions, or the Job has yet to count the last success.
  if (pods.length === 0 && Number(getNestedField(live, 'status', 'active')) > 0) return true;
  if (unfailed.length > 0 && unfailed.every((pod) => getNestedField(pod, 'status', 'phase') === 'Succeeded'))
    return true;
  const isBetweenRetries = pods.length > 0 && unfailed.length === 0;
  if (isBetweenRetries || STUCK_REASON.test((await getPodFailureReason(client, live)) ?? '')) return false;
  return (
    unfailed.some(hasCompletedContainer) ||
    Date.now() < Date.parse(live.metadata.creationTimestamp ?? '') + startTimeoutMs
  );
}

/** The entry's object, if it is running and is this app's run. An unconfirmed entry has only its name and token. */
async function readOwnRun(context: ExecutionContext, entry: InventoryEntry): Promise<LiveObject | undefined> {
  const live = await context.objects.read(entry.apiVersion, getEntryRef(entry));
  if (live === undefined || getRunState(live) !== 'running') return undefined;
  if (entry.uid !== undefined) return entry.uid === live.metadata.uid ? live : undefined;
  const token = getRunToken(live);
  const isShared = listOtherHookOwners(context, getEntryKey(entry)).length > 0;
  return token !== undefined && (!isShared || token === getHookProgress(context.writer.record)?.currentHook)
    ? live
    : undefined;
}

/**
 * Waits for the hooks of a superseded revision, and returns whether any was running. A hook that cannot start is
 * deleted, so that it does not start later beside the new step. One that is running is never interrupted.
 */
export async function waitForRunningHooks(
  operation: Operation,
  revisionId: string,
  timeoutMs: number,
): Promise<boolean> {
  const { context, inventory } = operation;
  const entries = inventory
    .list()
    .filter((entry) => entry.role === 'hook' && entry.note === revisionId && isJobOrPod(entry));
  if (entries.length === 0) return false;
  await loadKinds(context.objects, entries, true);
  const running = new Set<InventoryEntry>();
  const check = async (entry: InventoryEntry): Promise<UnhealthyObject[]> => {
    const object = await readOwnRun(context, entry);
    if (object === undefined) return [];
    if (!running.has(entry)) operation.extendDeadline(getActiveDeadlineMs(object));
    running.add(entry);
    if (await isHookActive(context.objects, object, Math.min(START_TIMEOUT_MS, timeoutMs))) {
      return [{ text: `Hook ${formatKindName(entry)} of the earlier attempt has not finished`, failed: false, object }];
    }
    await operation.deleteAndWait(object, 'Foreground');
    return [];
  };
  await operation.waitUntilHealthy(entries.map(getEntryKey), async () =>
    (await Promise.all(entries.map(check))).flat(),
  );
  return running.size > 0;
}

/** Stops the run that the user has chosen to skip. */
export async function stopHookRun({ objects, writer }: ExecutionContext, token: string): Promise<void> {
  for (const entry of writer.record.inventory.filter((entry) => entry.role === 'hook' && isJobOrPod(entry))) {
    const live = await objects.read(entry.apiVersion, getEntryRef(entry));
    if (live && getRunToken(live) === token && getRunState(live) === 'running')
      await objects.delete(live, 'Background');
  }
}
