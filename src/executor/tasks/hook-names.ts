import { formatKindName, getObjectRef } from '../../api/object.ts';
import type { Installation } from '../../installation/index.ts';
import { getEntryRef, getHookProgress, getLatestRevision } from '../../installation/index.ts';
import type { LiveObject } from '../../kube/index.ts';
import type { HookRun, ObjectOwner } from '../../planner/index.ts';
import { getRunState, getRunToken, isJobOrPod } from '../../planner/index.ts';
import type { ExecutionContext } from '../operation/context.ts';
import type { Operation } from '../operation/operation.ts';

// Hooks keep their names, so two apps in one namespace may take turns with the same objects.

const POLL_INTERVAL_MS = 250;

/** The app's current hook run, if its Job or Pod exists and its result has not been recorded. */
async function findUnrecordedRun(
  { objects }: ExecutionContext,
  record: Installation | undefined,
): Promise<LiveObject | undefined> {
  const token = record && getHookProgress(record)?.currentHook;
  if (record === undefined || token === undefined) return undefined;
  const revisionId = getLatestRevision(record)?.id;
  for (const entry of record.inventory.filter(
    (entry) => entry.role === 'hook' && entry.note === revisionId && isJobOrPod(entry),
  )) {
    const live = await objects.read(entry.apiVersion, getEntryRef(entry));
    if (live && getRunToken(live) === token)
      return getRunState(live) === 'failed' && record.report.phase === 'Failed' ? undefined : live;
  }
  return undefined;
}

export function listOtherHookOwners({ name, coordinator }: ExecutionContext, key: string): ObjectOwner[] {
  return coordinator.ownership.listOwners(key).filter(({ app, entry }) => app !== name && entry.role === 'hook');
}

/** Goes by the stored records, so it also covers other shards, and runs that an earlier process started. */
export async function describeOtherAppsRun(
  context: ExecutionContext,
  keys: readonly string[],
): Promise<string | undefined> {
  for (const app of new Set(keys.flatMap((key) => listOtherHookOwners(context, key)).map((owner) => owner.app))) {
    const run = await findUnrecordedRun(context, context.cluster.records.get(app));
    if (run)
      return `The app ${app} has a hook of the same name, and its ${formatKindName(getObjectRef(run))} has not finished`;
  }
  return undefined;
}

/** Waits until no other app is using any of the hooks' names, and reserves them until the result is disposed. */
export async function lockHookNames(operation: Operation, hooks: readonly HookRun[]): Promise<Disposable> {
  const { context } = operation;
  const { lockedHookKeys, writer } = context;
  const keys = hooks.map(({ key }) => key);
  await operation.pollUntil(async () => {
    const otherRun = await describeOtherAppsRun(context, keys);
    // Two apps that each have a run in progress must not wait for each other.
    if (otherRun !== undefined && !(await findUnrecordedRun(context, writer.record))) return otherRun;
    const locked = hooks.find(({ key }) => lockedHookKeys.has(key));
    if (locked) return `Another app is running its hook ${formatKindName(locked.ref)}`;
    for (const key of keys) lockedHookKeys.add(key);
    return undefined;
  }, POLL_INTERVAL_MS);
  return {
    [Symbol.dispose]() {
      for (const key of keys) lockedHookKeys.delete(key);
    },
  };
}
