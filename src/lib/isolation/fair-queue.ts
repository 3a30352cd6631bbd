import { addAbortListener } from 'node:events';

export interface FairQueueOptions {
  /** The number of slots. */
  readonly concurrency: number;
  /** A task that has run this long is stalled: it continues, but releases its slot. */
  readonly stallTimeoutMs: number;
  /** The limit on running tasks, stalled ones included. */
  readonly maxRunning: number;
  /** Whether more than `concurrency` tasks may run at present. Call `dispatch` when that changes. */
  readonly canOvercommit?: () => boolean;
  /** Called after a task has finished or stalled. */
  readonly onSlotRelease?: () => void;
}

/**
 * Shares slots between owners in round-robin order. An owner with a stalled task starts another only while fewer than
 * `concurrency` tasks run in all, so tasks that hang delay other owners by about `stallTimeoutMs`.
 */
export class FairQueue {
  readonly #options: FairQueueOptions;
  /** The start functions of queued tasks, by owner. The first owner is next. */
  readonly #pending = new Map<string, Set<() => void>>();
  readonly #stalledCounts = new Map<string, number>();
  #pendingCount = 0;
  #runningCount = 0;
  #usedSlotCount = 0;

  constructor(options: FairQueueOptions) {
    this.#options = options;
  }

  /** The number of queued tasks, without those whose owner has a stalled task. */
  get backlogSize(): number {
    return this.#stalledCounts
      .keys()
      .reduce((count, owner) => count - (this.#pending.get(owner)?.size ?? 0), this.#pendingCount);
  }

  /** Rejects with `signal.reason` if `signal` aborts before `task` has started. */
  async add<Result>(owner: string, task: () => Promise<Result>, signal?: AbortSignal): Promise<Result> {
    await this.#acquireSlot(owner, signal);
    let isStalled = false;
    using _stallTimer = setTimeout(() => {
      isStalled = true;
      this.#updateStalledCount(owner, 1);
      this.#usedSlotCount--;
      this.#releaseSlot();
    }, this.#options.stallTimeoutMs);
    try {
      return await task();
    } finally {
      if (isStalled) this.#updateStalledCount(owner, -1);
      else this.#usedSlotCount--;
      this.#runningCount--;
      this.#releaseSlot();
    }
  }

  /** Starts as many queued tasks as the limits allow. */
  dispatch(): void {
    const { concurrency, maxRunning, canOvercommit } = this.#options;
    // An owner that is inserted again is visited again, after all the others.
    for (const [owner, tasks] of this.#pending) {
      const isOvercommitted = this.#runningCount >= concurrency;
      if (this.#usedSlotCount >= concurrency || this.#runningCount >= maxRunning) return;
      if (isOvercommitted && canOvercommit?.() === false) return;
      if (isOvercommitted && this.#stalledCounts.has(owner)) continue;
      const [start] = tasks;
      if (start === undefined) continue;
      this.#removePending(owner, start);
      if (this.#pending.delete(owner)) this.#pending.set(owner, tasks);
      this.#runningCount++;
      this.#usedSlotCount++;
      start();
    }
  }

  async #acquireSlot(owner: string, signal: AbortSignal | undefined): Promise<void> {
    signal?.throwIfAborted();
    const { promise, resolve, reject } = Promise.withResolvers<void>();
    this.#pending.getOrInsertComputed(owner, () => new Set()).add(resolve);
    this.#pendingCount++;
    using _abortListener =
      signal && addAbortListener(signal, () => this.#removePending(owner, resolve) && reject(signal.reason));
    this.dispatch();
    await promise;
  }

  #removePending(owner: string, start: () => void): boolean {
    const tasks = this.#pending.get(owner);
    if (!tasks?.delete(start)) return false;
    if (tasks.size === 0) this.#pending.delete(owner);
    this.#pendingCount--;
    return true;
  }

  #updateStalledCount(owner: string, change: number): void {
    const count = (this.#stalledCounts.get(owner) ?? 0) + change;
    if (count > 0) this.#stalledCounts.set(owner, count);
    else this.#stalledCounts.delete(owner);
  }

  #releaseSlot(): void {
    this.dispatch();
    this.#options.onSlotRelease?.();
  }
}
