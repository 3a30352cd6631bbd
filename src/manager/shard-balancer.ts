import { createHash } from 'node:crypto';
import type { LeaseClient, ObservedLease } from '../kube/index.ts';
import { findShardCountMismatches } from '../kube/index.ts';
import { sleepUnlessAborted } from '../lib/abort.ts';
import { computeBackoffMs } from '../lib/backoff.ts';

/** Shorter while a shard is changing hands. */
const POLL_INTERVAL_MS = { balanced: 1000, changing: 250 };
/** A process that holds a shard leaves a free one this long to any process that holds none. */
const ACQUIRE_DELAY_MS = 3000;
const RETRY_BACKOFF = { initialMs: 125, maxMs: 15_000 };

/** Every release must give the same result, because two of them run side by side during an update. */
export function getShardIndex(app: string, shardCount: number): number {
  return createHash('sha256').update(app).digest().readUInt32BE() % shardCount;
}

export interface ShardRunner {
  /** Acquires the shard's Lease and reconciles until `signal` aborts. Returns whether it got as far as reconciling. */
  runShard(index: number, signal: AbortSignal): Promise<boolean>;
  /** Throws unless this process could reconcile a shard now. */
  checkReady(): Promise<void>;
  onStandby(holder: string): void;
  /** Another shard has read this commit. */
  onCommit(commit: string): void;
  onError(error: unknown): void;
}

function getProcessId({ holder }: ObservedLease): string {
  return holder.replace(/_\w{8}$/, '');
}

/** Decides which shards this process leads. The Leases provide mutual exclusion, and this only spreads the load. */
export class ShardBalancer {
  readonly #leases: LeaseClient;
  readonly #shardCount: number;
  readonly #runner: ShardRunner;
  readonly #sessions = new Map<number, { readonly stop: AbortController; readonly done: Promise<void> }>();
  readonly #commits = new Map<number, string | undefined>();
  #requestedIndex?: number;
  /** A process with another shard count holds a Lease. */
  #hasCountMismatch = false;
  #backoff = { retryCount: 0, until: 0 };

  constructor(leases: LeaseClient, shardCount: number, runner: ShardRunner) {
    this.#leases = leases;
    this.#shardCount = shardCount;
    this.#runner = runner;
  }

  /** Returns once `signal` has aborted and every Lease is released. */
  async run(signal: AbortSignal): Promise<void> {
    const stopAll = (): void => {
      for (const { stop } of this.#sessions.values()) stop.abort();
    };
    signal.addEventListener('abort', stopAll, { once: true });
    while (!signal.aborted) {
      let isBalanced = true;
      try {
        const leases = await this.#leases.list(this.#shardCount, signal);
        isBalanced = leases
          .slice(0, this.#shardCount)
          .every(({ index, freeMs }) => freeMs === undefined || this.#sessions.has(index));
        // The first Lease was deleted and acquired again by a process that knows of no shards.
        const [first] = leases;
        if (first?.holder && first.freeMs === undefined && first.shardCount === undefined) stopAll();
        if (!signal.aborted) await this.#rebalance(leases);
      } catch (error) {
        if (!signal.aborted) this.#runner.onError(error);
        this.#backOff();
      }
      const isChanging = !isBalanced && performance.now() >= this.#backoff.until && !this.#hasCountMismatch;
      await sleepUnlessAborted(POLL_INTERVAL_MS[isChanging ? 'changing' : 'balanced'], signal);
    }
    await Promise.all(this.#sessions.values().map(({ done }) => done));
  }

  async #rebalance(leases: readonly ObservedLease[]): Promise<void> {
    const shards = leases.slice(0, this.#shardCount);
    const others = shards.filter(({ index }) => !this.#sessions.has(index));
    const heldCount = [...this.#sessions.values()].filter(({ stop }) => !stop.signal.aborted).length;
    const surplus = shards.find(
      ({ index, requesterShardCount = heldCount }) => this.#sessions.has(index) && requesterShardCount + 1 < heldCount,
    );
    if (surplus) this.#sessions.get(surplus.index)?.stop.abort();
    for (const { index, commit } of others) {
      if (commit && commit !== this.#commits.get(index)) this.#runner.onCommit(commit);
      this.#commits.set(index, commit);
    }

    const mismatch = findShardCountMismatches(leases, this.#shardCount).find(({ freeMs }) => freeMs === undefined);
    this.#hasCountMismatch = mismatch !== undefined;
    if (mismatch && heldCount === 0) this.#runner.onStandby(mismatch.holder);
    if (mismatch || performance.now() < this.#backoff.until) return;
    const free = others.filter(
      ({ index, freeMs }) => freeMs !== undefined && (index === 0 || shards[0]?.shardCount === this.#shardCount),
    );
    const next = free.find(
      ({ index, freeMs = 0 }) => heldCount === 0 || index === this.#requestedIndex || freeMs >= ACQUIRE_DELAY_MS,
    );
    if (next) return this.#acquire(next.index);
    if (free.length > 0) return;
    if (this.#sessions.size === 0) this.#runner.onStandby(others[0]?.holder ?? '');
    await this.#requestShard(others, heldCount);
  }

  #acquire(index: number): void {
    const stop = new AbortController();
    const done = this.#runner.runShard(index, stop.signal).then((hasLed) => {
      this.#sessions.delete(index);
      if (hasLed) this.#backoff.retryCount = 0;
      else this.#backOff();
    });
    this.#sessions.set(index, { stop, done });
    this.#requestedIndex = undefined;
  }

  /** Requests a shard from the process that holds the most, if that makes the two more even. */
  async #requestShard(others: readonly ObservedLease[], heldCount: number): Promise<void> {
    const countShards = (lease: ObservedLease): number =>
      others.filter((other) => getProcessId(other) === getProcessId(lease)).length;
    const [busiest] = others.toReversed().sort((left, right) => countShards(right) - countShards(left));
    if (busiest === undefined || countShards(busiest) <= heldCount + 1) return;
    this.#requestedIndex = busiest.index;
    // A request changes the Lease, so repeating it would postpone the Lease's expiry each time.
    if (busiest.requesterShardCount !== undefined && busiest.requesterShardCount <= heldCount) return;
    await this.#runner.checkReady();
    await this.#leases.requestHandover(busiest, heldCount);
  }

  #backOff(): void {
    const { retryCount } = this.#backoff;
    this.#backoff = {
      retryCount: retryCount + 1,
      until: performance.now() + computeBackoffMs(retryCount, RETRY_BACKOFF),
    };
  }
}
