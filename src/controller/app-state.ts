import type { LiveObject } from '../kube/index.ts';
import { evaluateHealth } from '../kube/index.ts';
import { computeBackoffMs } from '../lib/backoff.ts';
import type { AppAction } from '../planner/index.ts';
import type { AppCache } from './execute-decision.ts';
import type { ReconcileResult } from './result.ts';

const RETRY_BACKOFFS = {
  failure: { initialMs: 5000, maxMs: 5 * 60_000 },
  external: { initialMs: 1000, maxMs: 60_000 },
} as const;

/** Repairs that are closer together than this count as one conflict with another writer. */
const REPAIR_WINDOW_MS = 10_000;
const MAX_UNTHROTTLED_REPAIRS = 5;
const REPAIR_BACKOFF = { initialMs: 2000, maxMs: 60_000 };
/** Collects a burst of changes into one reconcile. An app that is not Synced is rendered each time, so it waits longer. */
const DEBOUNCE_MS = { synced: 20, other: 1000 };
const NEVER = Number.POSITIVE_INFINITY;

/** What the controller keeps for one app between reconciles, and the rate limits on requeuing it. */
export class AppWorkState {
  readonly cache: AppCache = {};
  action: AppAction;
  result?: ReconcileResult;
  /** One of the app's objects changed during the running reconcile. */
  hasObjectChanged = false;
  /** The app left the snapshot during the running reconcile. */
  isUnassigned = false;
  isComparingInputs = false;
  /** The number of steps that all apps had completed when the last reconcile began. */
  completedStepsAtStart = 0;
  #failureCount = 0;
  #repairs = { count: 0, throttledUntil: 0 };

  constructor(action: AppAction) {
    this.action = action;
  }

  resetBackoff(): void {
    this.#failureCount = 0;
  }

  /** The delay before the retry, if the reconcile that is about to run fails. */
  getFailureDelayMs(): number {
    return computeBackoffMs(this.#failureCount, RETRY_BACKOFFS.failure);
  }

  /** The time of the next retry. A `retry` with a backoff counts as one more failure. */
  advanceBackoff(retry: ReconcileResult['retry']): number {
    if (retry === 'failure' || retry === 'external')
      return Date.now() + computeBackoffMs(this.#failureCount++, RETRY_BACKOFFS[retry]);
    this.resetBackoff();
    return NEVER;
  }

  recordRepair(): void {
    const count = Date.now() < this.#repairs.throttledUntil + REPAIR_WINDOW_MS ? this.#repairs.count + 1 : 1;
    const delayMs =
      count > MAX_UNTHROTTLED_REPAIRS ? computeBackoffMs(count - MAX_UNTHROTTLED_REPAIRS - 1, REPAIR_BACKOFF) : 0;
    this.#repairs = { count, throttledUntil: Date.now() + delayMs };
  }

  /** When to reconcile after one of the app's objects has changed. */
  getDebouncedTime(): number {
    return Math.max(
      Date.now() + DEBOUNCE_MS[this.result?.report.phase === 'Synced' ? 'synced' : 'other'],
      this.#repairs.throttledUntil,
    );
  }

  /** A failed step keeps to its backoff, unless an object that it failed on has recovered. */
  shouldRequeueOnChange(key: string, object: LiveObject | undefined): boolean {
    if (this.result?.retry !== 'failure') return true;
    return (
      object !== undefined && !!this.result.failedKeys?.includes(key) && evaluateHealth(object).state === 'Healthy'
    );
  }

  /** The earliest of the requested time, a change that the reconcile may have missed, and a retry. */
  getRequeueTime({ retry, requeueAt = NEVER }: ReconcileResult, retries: boolean): number {
    const changeTime = this.hasObjectChanged && retry !== 'failure' ? this.getDebouncedTime() : NEVER;
    return Math.min(requeueAt, changeTime, retries ? this.advanceBackoff(retry) : NEVER);
  }
}
