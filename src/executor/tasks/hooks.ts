import { formatKindName } from '../../api/object.ts';
import type { InventoryEntry } from '../../installation/index.ts';
import { beginHook, completeHook, getHookProgress, isDesired } from '../../installation/index.ts';
import type { LiveObject } from '../../kube/index.ts';
import { captureApiError, getGroupKind, isBuiltIn } from '../../kube/index.ts';
import type { HookRun, UnhealthyObject } from '../../planner/index.ts';
import {
  buildInventoryEntry,
  DeletionPolicy,
  evaluateRunHealth,
  formatProtection,
  getApplyStage,
  getRunState,
  getRunToken,
  isJob,
  isJobOrPod,
  loadKinds,
  omitJobTtl,
} from '../../planner/index.ts';
import type { ExecutionContext } from '../operation/context.ts';
import { StepError } from '../operation/context.ts';
import type { Operation } from '../operation/operation.ts';
import { applyClusterDefinitions, applyInOrder, setJobTtl } from './apply.ts';
import { describeOtherAppsRun, listOtherHookOwners, lockHookNames } from './hook-names.ts';
import { getActiveDeadlineMs, isHookActive } from './running-hooks.ts';

const POLL_INTERVAL_MS = 250;

/** The entry has no UID, because the hook may create its object anew. */
export function buildHookEntry(hook: HookRun, adopted: boolean | undefined): InventoryEntry {
  return {
    ...buildInventoryEntry(hook),
    role: 'hook',
    digest: undefined,
    note: hook.revisionId,
    adopted: (adopted && !isJobOrPod(hook.object)) || undefined,
  };
}

/** Annotated hooks run one at a time. Jobs with only `generateName` are written for `kubectl create`, and run together. */
function groupIntoBatches(hooks: readonly HookRun[]): [HookRun, ...HookRun[]][] {
  const batches: [HookRun, ...HookRun[]][] = [];
  const isUnannotated = (hook: HookRun): boolean => hook.events.includes('post-version');
  for (const hook of hooks) {
    const last = batches.at(-1);
    if (last && isUnannotated(hook) && isUnannotated(last[0]) && last[0].weight === hook.weight) last.push(hook);
    else batches.push([hook]);
  }
  return batches;
}

function isHookPending({ writer }: ExecutionContext, { token }: HookRun): boolean {
  return !getHookProgress(writer.record)?.completedHooks.includes(token);
}

function createDeletionPolicy({ context: { name: app, objects, coordinator }, inventory }: Operation): DeletionPolicy {
  const desired = inventory.list().filter(isDesired);
  return new DeletionPolicy({ app, objects, ownership: coordinator.ownership, desired });
}

/** Runs `phase` while no other app can use the names of `hooks`, and then applies their delete policies. */
export async function runHookPhase(
  operation: Operation,
  hooks: readonly HookRun[],
  phase: () => Promise<void>,
): Promise<void> {
  using _lock = await lockHookNames(
    operation,
    hooks.some((hook) => isHookPending(operation.context, hook)) ? hooks : [],
  );
  await phase();
  // As in Helm, a hook is deleted only at the end of its phase, because a later Job may need it.
  const policy = createDeletionPolicy(operation);
  for (const hook of hooks.toReversed()) {
    if (hook.deletePolicies.includes('hook-succeeded')) await deleteHook(operation, hook, policy);
    else if (isJob(hook.object)) await setHookTtl(operation.context, hook);
  }
}

export function runHooks(operation: Operation, hooks: readonly HookRun[]): Promise<void> {
  return runHookPhase(operation, hooks, () => runPendingHooks(operation, hooks));
}

/** Runs hooks in order. Each runs until its first success, which is recorded before anything can delete it. */
export async function runPendingHooks(operation: Operation, hooks: readonly HookRun[]): Promise<void> {
  const { context } = operation;
  const { writer } = context;
  const isPending = (hook: HookRun): boolean => isHookPending(context, hook);
  const pending = hooks.filter(isPending);
  // While this phase was interrupted, another app may have put its own ConfigMap or account under the same name.
  for (const hook of pending.length > 0 ? hooks : []) {
    const isPassive = !isJobOrPod(hook.object) && isBuiltIn(getGroupKind(hook.object));
    if (isPassive && !isPending(hook) && listOtherHookOwners(context, hook.key).length > 0)
      await applyHook(operation, hook);
  }
  for (const batch of groupIntoBatches(pending)) {
    const run = async (hook: HookRun): Promise<void> => {
      await (isJobOrPod(hook.object) ? runToCompletion(operation, hook) : applyHook(operation, hook));
      writer.update(completeHook, hook.token);
      const next = batch.find(isPending);
      if (next) writer.update(beginHook, next.token);
      if (isJobOrPod(hook.object)) await operation.save();
    };
    writer.update(beginHook, batch[0].token);
    for (const [index, result] of (await Promise.allSettled(batch.map(run))).entries()) {
      if (result.status === 'fulfilled') continue;
      writer.update(beginHook, (batch[index] as HookRun).token);
      throw result.reason;
    }
  }
}

/** Clears the recorded UID before a new object may exist under the name, and saves which hook is current. */
async function recordHook(operation: Operation, hook: HookRun): Promise<void> {
  const entry = operation.inventory.get(hook.key);
  if (entry === undefined || entry.role === 'hook') operation.inventory.set(buildHookEntry(hook, entry?.adopted));
  await operation.save();
}

async function createHook(operation: Operation, hook: HookRun, write: () => Promise<LiveObject>): Promise<void> {
  const apply = async (): Promise<void> => operation.inventory.confirm(hook.key, await write());
  await applyClusterDefinitions(operation, [hook], [hook], apply);
  if (getApplyStage(hook.object) !== 'definitions') await applyInOrder(operation, [[hook]], apply);
}

/**
 * A hook that is not a Job or Pod is updated in place, since Pods may be using it. It is recreated only if the API
 * server rejects the update, or if it is a custom resource, whose controller may act only on its creation.
 */
async function applyHook(operation: Operation, hook: HookRun): Promise<void> {
  const { objects } = operation.context;
  const live = await objects.read(hook.object.apiVersion, hook.ref);
  const isOutdated =
    live !== undefined && getRunToken(live) !== hook.token && hook.deletePolicies.includes('before-hook-creation');
  const needsRecreation =
    isOutdated &&
    (!isBuiltIn(getGroupKind(hook.object)) ||
      (await captureApiError(objects.apply(hook.object, { dryRun: true })))?.status === 422);
  const protection = needsRecreation ? await describeHookProtection(operation, hook, live) : undefined;
  if (protection) {
    operation.emitWarning(
      `Hook ${formatKindName(hook.ref)} is updated in place (${protection}). Annotate it \`rungs.dev/prune: allow\` to have it recreated.`,
    );
  }
  // An update to a terminating object would be deleted with it.
  const isDeleted =
    live !== undefined && ((needsRecreation && !protection) || live.metadata.deletionTimestamp !== undefined);
  if (isDeleted) await operation.deleteAndWait(live, 'Background');
  const entry = operation.inventory.get(hook.key);
  if (entry === undefined || (entry.uid !== undefined && (isDeleted || !live))) await recordHook(operation, hook);
  await createHook(operation, hook, () => objects.apply(hook.object));
}

async function describeHookProtection(
  operation: Operation,
  hook: HookRun,
  live: LiveObject,
  policy = createDeletionPolicy(operation),
): Promise<string | undefined> {
  const { name: app, coordinator } = operation.context;
  const entry = operation.inventory.get(hook.key);
  const [coOwner] = coordinator.ownership.listCoOwners(app, hook.key);
  if ((entry?.role ?? 'hook') !== 'hook' || coOwner) return `it is part of ${coOwner?.app ?? app}`;
  const generated = hook.generated && !hook.deletePolicies.includes('hook-succeeded');
  const protection = await policy.findProtection(live, { generated, adopted: entry?.adopted });
  return protection && formatProtection(protection);
}

/** Returns this run's object, creating it if needed. Another run under the name is waited for, and then replaced. */
async function startRun(operation: Operation, hook: HookRun): Promise<LiveObject> {
  const { context } = operation;
  const { objects } = context;
  let live: LiveObject | undefined;
  await operation.pollUntil(async () => {
    live = await objects.read(hook.object.apiVersion, hook.ref);
    if (live === undefined || getRunToken(live) === hook.token) return undefined;
    const isActive = getRunState(live) === 'running' && (await isHookActive(objects, live));
    return (
      (await describeOtherAppsRun(context, [hook.key])) ??
      (isActive ? `An earlier ${formatKindName(hook.ref)} has not finished` : undefined)
    );
  }, POLL_INTERVAL_MS);
  if (live && getRunToken(live) === hook.token && getRunState(live) !== 'failed') return live;
  // In the foreground, so that the previous run's Pods are gone before the new one starts.
  if (live) await operation.deleteAndWait(live, 'Foreground');
  // A conflict with another shard's run is retried, from the top of this function.
  return objects.apply(omitJobTtl(hook.object), { createOnly: true });
}

async function runToCompletion(operation: Operation, hook: HookRun): Promise<void> {
  const { objects } = operation.context;
  const name = `Hook ${formatKindName(hook.ref)}`;
  operation.extendDeadline(getActiveDeadlineMs(hook.object));
  operation.emitProgress(`Running hook ${formatKindName(hook.ref)}`);
  await loadKinds(objects, [hook.object], true);
  await recordHook(operation, hook);
  let started: LiveObject | undefined;
  await createHook(operation, hook, async () => (started = await startRun(operation, hook)));
  if (started && getRunState(started) === 'succeeded') return;

  let object: LiveObject | undefined;
  const check = async (): Promise<UnhealthyObject[]> => {
    const isThisRun = (live: LiveObject | undefined): boolean => live?.metadata.uid === started?.metadata.uid;
    const cached = objects.informers.get(hook.key)?.object;
    const live = isThisRun(cached) ? cached : await objects.read(hook.object.apiVersion, hook.ref);
    object = isThisRun(live) ? live : undefined;
    if (object === undefined) return [{ text: `${name} was deleted before it finished`, failed: true }];
    if (getRunState(object) === 'running') return [{ text: `${name} has not finished`, failed: false, object }];
    const health = evaluateRunHealth(object);
    return health.state === 'Failed' ? [{ text: `${name} ${health.reason}`, failed: true, object }] : [];
  };
  await operation.waitUntilHealthy([hook.key], check).catch(async (error) => {
    const hasFailed = error instanceof StepError && object !== undefined && getRunState(object) === 'failed';
    if (hasFailed && hook.deletePolicies.includes('hook-failed')) await deleteHook(operation, hook);
    throw error;
  });
}

async function setHookTtl({ objects }: ExecutionContext, hook: HookRun): Promise<void> {
  const live = objects.informers.get(hook.key)?.object ?? (await objects.read(hook.object.apiVersion, hook.ref));
  if (getRunToken(live) === hook.token) await setJobTtl(objects, hook, live);
}

/** When a step is resumed, the name may hold the run of a later phase or of another app, which is left alone. */
async function deleteHook(operation: Operation, hook: HookRun, policy?: DeletionPolicy): Promise<void> {
  const { objects } = operation.context;
  const live = await objects.read(hook.object.apiVersion, hook.ref);
  if (live && (getRunToken(live) !== hook.token || (await describeHookProtection(operation, hook, live, policy))))
    return;
  if (live) await objects.delete(live, 'Background');
  operation.inventory.delete(hook.key);
}
