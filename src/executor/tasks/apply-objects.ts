import { setTimeout as sleep } from 'node:timers/promises';
import type { HealthRule } from '../../api/package.ts';
import type { LiveObject } from '../../kube/index.ts';
import { ApiError } from '../../kube/index.ts';
import type { DesiredObject, HookRun } from '../../planner/index.ts';
import { interceptsPods, isFailedJob } from '../../planner/index.ts';
import type { Operation } from '../operation/operation.ts';
import type { ApplyFunction } from './apply.ts';
import { applyInOrder, groupByApplyStage, waitBrieflyForWorkloads } from './apply.ts';
import { PROXY_LAG_MS, Replacer } from './replace.ts';
import { applyInWaves } from './sync-waves.ts';
import { withTakeover } from './take-over.ts';
import { applyWithBaseline } from './wait.ts';

/** What a step or a rollback applies. */
export interface ApplyRequest {
  readonly objects: readonly DesiredObject[];
  /** Those of `objects` that are written. */
  readonly changed: readonly DesiredObject[];
  readonly replacedKeys: readonly string[];
  readonly syncHooks: readonly HookRun[];
  readonly outdatedWebhooks: readonly string[];
  readonly health: readonly HealthRule[];
  /** The same inputs have failed before. */
  readonly isRetry?: boolean;
}

export function createApplier(
  operation: Operation,
  write: (desired: DesiredObject) => Promise<LiveObject>,
): ApplyFunction {
  return withTakeover(operation, async (desired) => {
    const applied = await applyWithBaseline(operation.context, desired, () => write(desired));
    // The API server accepts a write to a terminating object, and then deletes it.
    if (applied.metadata.deletionTimestamp)
      throw new ApiError(409, JSON.stringify({ message: 'it is being deleted, and waits for its finalizers' }));
    operation.confirmApply(desired.key, applied);
  });
}

/** Returns the task that applies the Services which must wait for a replaced workload's new Pods. */
export async function applyObjects(operation: Operation, request: ApplyRequest): Promise<() => Promise<void>> {
  const { context, inventory } = operation;
  const { objects, changed, replacedKeys, syncHooks, outdatedWebhooks, health, isRetry } = request;
  const failedJobKeys = changed.filter((desired) => isFailedJob(context.objects, desired)).map(({ key }) => key);
  const replacer = new Replacer(operation, { objects }, changed, [...replacedKeys, ...failedJobKeys]);
  await replacer.recordOrphans();
  let workloadsReady: Promise<void> | undefined;
  const apply = createApplier(operation, async (desired) => {
    if (inventory.get(desired.key)?.uid === undefined && interceptsPods(desired)) {
      workloadsReady ??= waitBrieflyForWorkloads(operation);
      await workloadsReady;
    }
    return replacer.apply(desired);
  });
  const immediate = changed.filter((desired) => !replacer.deferredServices.includes(desired));
  // Until a retry writes an object, it finds the result of its own earlier writes.
  if (!isRetry) await operation.recordEarlierStatuses(health);
  await applyInWaves(operation, { objects, syncHooks }, immediate, health, async (wave) => {
    if (wave.length > 0) await operation.recordEarlierStatuses(health);
    await applyInOrder(operation, groupByApplyStage(wave), apply, outdatedWebhooks);
  });
  return async () => {
    await applyInOrder(operation, [replacer.deferredServices], apply);
    if (inventory.list().some(({ role }) => role === 'orphan'))
      await sleep(PROXY_LAG_MS, undefined, { signal: context.signal });
  };
}
