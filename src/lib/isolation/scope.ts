import { AsyncLocalStorage } from 'node:async_hooks';

/** An operation that runs for longer than this is reported to `WorkScope.onSlowOperation`. */
const SLOW_OPERATION_MS = 10_000;
/** Above this, as when a large fleet starts, operations are slow because they queue for the event loop. */
const MAX_LOOP_UTILIZATION = 0.8;

/**
 * On whose behalf asynchronous work runs. Shared work that a reconcile starts, such as an informer, inherits the scope
 * and outlives it, so only work that belongs to its caller may observe `signal`.
 */
export interface WorkScope {
  /** The key by which queues share their slots: an app's name, or '' outside a reconcile. */
  readonly owner: string;
  readonly signal?: AbortSignal;
  /** `description` is a noun phrase, such as "helm". */
  readonly onSlowOperation?: (description: string) => void;
}

const storage = new AsyncLocalStorage<WorkScope>();

export function getScope(): WorkScope {
  return storage.getStore() ?? { owner: '' };
}

/** Runs `operation` in the current scope, with the fields of `overrides` replaced. */
export function runInScope<Result>(overrides: Partial<WorkScope>, operation: () => Result): Result {
  return storage.run({ ...getScope(), ...overrides }, operation);
}

/** Runs `operation` in a scope that inherits nothing from the current one. */
export function runInNewScope<Result>(scope: WorkScope, operation: () => Result): Result {
  return storage.run(scope, operation);
}

/** Times an operation until the result is disposed. Call it after queueing: an app that is only queued is not stuck. */
export function trackOperation(description: string): Disposable | undefined {
  const { onSlowOperation } = getScope();
  if (onSlowOperation === undefined) return undefined;
  const start = performance.eventLoopUtilization();
  const report = (): void => {
    if (performance.eventLoopUtilization(start).utilization < MAX_LOOP_UTILIZATION) onSlowOperation(description);
  };
  return setInterval(report, SLOW_OPERATION_MS).unref();
}
