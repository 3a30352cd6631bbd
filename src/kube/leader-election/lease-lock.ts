import { randomBytes } from 'node:crypto';
import { setMaxListeners } from 'node:events';
import { hostname } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { FatalError } from '../../api/problem.ts';
import { sleepUnlessAborted } from '../../lib/abort.ts';
import {
  findShardCountMismatches,
  formatLeaseName,
  LEASE_ANNOTATIONS,
  LEASE_DURATION_SECONDS,
  type LeaseClient,
  type LeaseObject,
  type Shard,
} from './lease-client.ts';

/** Writes stop this long after the last renewal, well within LEASE_DURATION_SECONDS. */
const RENEW_DEADLINE_MS = 10_000;
const RENEW_INTERVAL_MS = 3000;
const RETRY_PERIOD_MS = 500;
const HOLDER_REQUEST_TIMEOUT_MS = 5000;

export class LeaseLostError extends FatalError {
  constructor() {
    super('This process lost the leader election Lease and has stopped writing. Run the command again to resume.');
  }
}

export class LeaseHeldError extends FatalError {}

export interface AcquireOptions {
  readonly signal: AbortSignal;
  readonly timeoutMs: number;
  /** Called once for each holder that is waited for. */
  onWait(holder: string): void;
}

function formatCurrentMicroTime(): string {
  return new Date().toISOString().replace('Z', '000Z');
}

/** The leader election lock for one shard. Single-use: a process that loses it creates a new one. */
export class LeaseLock {
  /** Data for the next holder. It is stored with each renewal, at no extra write. */
  handoverData?: string;
  readonly #leases: LeaseClient;
  readonly #shard: Shard;
  readonly #identity = `${hostname()}_${process.pid}_${randomBytes(4).toString('hex')}`;
  readonly #abortController = new AbortController();
  #commit?: string;
  /** Aborted to renew immediately. */
  #renewDelay = new AbortController();
  #heldLease?: LeaseObject;
  #renewLoop?: Promise<void>;
  /** Aborts `signal` at the renew deadline even if a renewal hangs, which cancels the writes in flight. */
  #deadlineTimer?: NodeJS.Timeout;
  /** On both clocks, because the monotonic clock stops while a machine is suspended. */
  #renewedAt = { monotonic: Number.NEGATIVE_INFINITY, wall: 0 };

  constructor(leases: LeaseClient, shard: Shard = { index: 0, count: 1 }) {
    this.#leases = leases;
    this.#shard = shard;
    // Every request of the leader adds a listener.
    setMaxListeners(0, this.signal);
  }

  /** Aborts with a LeaseLostError when the Lease is lost or released. */
  get signal(): AbortSignal {
    return this.#abortController.signal;
  }

  assertHeld(): void {
    const { monotonic, wall } = this.#renewedAt;
    const ageMs = Math.max(performance.now() - monotonic, Date.now() - wall);
    if (this.#heldLease && ageMs > RENEW_DEADLINE_MS) this.#markLost();
    if (!this.#heldLease || this.signal.aborted) throw new LeaseLostError();
  }

  async acquire({ signal, timeoutMs, onWait }: AcquireOptions): Promise<void> {
    const startedAt = performance.now();
    for (let previousHolder = ''; ; await sleep(RETRY_PERIOD_MS, undefined, { signal })) {
      const holder = await this.#tryAcquire(signal);
      if (holder === undefined) break;
      if (holder === '') continue;
      if (performance.now() - startedAt >= timeoutMs) {
        throw new LeaseHeldError(
          `Another Rungs process (${holder}) holds the Lease for this cluster. Commit the change so that it applies it, or stop that process first.`,
        );
      }
      if (holder !== previousHolder) onWait(holder);
      previousHolder = holder;
    }
    this.#renewLoop = this.#runRenewLoop();
  }

  /** Tells the other shards which commit this one has read. */
  publishCommit(commit: string | undefined): void {
    if (commit === this.#commit) return;
    this.#commit = commit;
    this.#renewDelay.abort();
  }

  async release(): Promise<void> {
    if (this.signal.aborted) return;
    this.#markLost();
    await this.#renewLoop;
    await this.#clearHolder().catch(() => undefined);
  }

  #markLost(): void {
    this.#abortController.abort(new LeaseLostError());
    this.#renewDelay.abort();
  }

  /** Retries once, because a handover request may have changed the Lease since the last renewal. */
  async #clearHolder(): Promise<void> {
    if (this.#heldLease === undefined || (await this.#write(this.#heldLease, undefined))) return;
    const lease = await this.#read();
    if (lease?.spec?.holderIdentity === this.#identity) await this.#write(lease, undefined);
  }

  /** Returns undefined on success, '' after a write conflict, and otherwise the holder that prevents it. */
  async #tryAcquire(signal: AbortSignal): Promise<string | undefined> {
    const { index, count } = this.#shard;
    const { object, holder, freeMs, shardCount } = await this.#leases.read(index, signal);
    // No shard starts until Lease 0 has a shard count, which is never removed. Without one, no other Lease is in use.
    const isSharded = count > 1 || shardCount !== undefined;
    const conflictingHolder = isSharded ? await this.#findConflictingHolder(signal) : undefined;
    if (freeMs === undefined && holder !== this.#identity) return holder;
    if (conflictingHolder !== undefined) return conflictingHolder;

    // Under another shard count, a Lease other than Lease 0 covered other apps, and its data may be stale.
    const isSameShard = index === 0 || shardCount === count;
    this.handoverData = isSameShard ? object?.metadata.annotations?.[LEASE_ANNOTATIONS.handoverData] : undefined;
    const annotations = {
      [LEASE_ANNOTATIONS.pidNamespace]: await this.#leases.pidNamespaceId,
      [LEASE_ANNOTATIONS.shardCount]: isSharded ? String(count) : undefined,
    };
    const metadata = { ...object?.metadata, name: formatLeaseName(index), annotations };
    if (!(await this.#write({ metadata, spec: { acquireTime: formatCurrentMicroTime() } }, this.#identity))) return '';
    // If two processes with different shard counts acquire a Lease each concurrently, at least one sees the other here.
    const concurrentHolder = isSharded ? await this.#findConflictingHolder(signal) : undefined;
    if (concurrentHolder === undefined) return undefined;
    await this.#clearHolder();
    this.#heldLease = undefined;
    clearTimeout(this.#deadlineTimer);
    return concurrentHolder;
  }

  /** A holder with another shard count, whose shard therefore overlaps this one. */
  async #findConflictingHolder(signal: AbortSignal): Promise<string | undefined> {
    const { index, count } = this.#shard;
    const leases = await this.#leases.list(count, signal);
    for (const other of findShardCountMismatches(leases, count)) {
      if (other.freeMs === undefined) return other.holder;
      if (other.index !== index && !(await this.#leases.clearHolder(other))) return other.holder;
    }
    return index > 0 && leases[0]?.shardCount !== count ? `the last holder of Lease/${formatLeaseName(0)}` : undefined;
  }

  async #runRenewLoop(): Promise<void> {
    for (let delayMs = RENEW_INTERVAL_MS; !this.signal.aborted;) {
      await sleepUnlessAborted(delayMs, this.#renewDelay.signal);
      this.#renewDelay = new AbortController();
      // Failures are retried until the renew deadline aborts `signal`.
      delayMs = (await this.#tryRenew().catch(() => false)) ? RENEW_INTERVAL_MS : RETRY_PERIOD_MS;
    }
  }

  async #tryRenew(): Promise<boolean> {
    this.assertHeld();
    if (this.#heldLease && (await this.#write(this.#heldLease, this.#identity))) return true;
    // A conflict is also the result of a previous renewal whose response was lost.
    const lease = await this.#read();
    // A lower resource version means that etcd was restored, which invalidates everything the leader has cached.
    const wasRestored = Number(lease?.metadata.resourceVersion) < Number(this.#heldLease?.metadata.resourceVersion);
    if (lease?.spec?.holderIdentity !== this.#identity || wasRestored) this.#markLost();
    else this.#heldLease = lease;
    return false;
  }

  /** The client's default timeout and retries would exceed the renew deadline, which applies only to a holder. */
  #createRequestSignal(): AbortSignal | undefined {
    return this.#heldLease && AbortSignal.timeout(HOLDER_REQUEST_TIMEOUT_MS);
  }

  #read(): Promise<LeaseObject | undefined> {
    return this.#leases.get(this.#shard.index, this.#createRequestSignal());
  }

  /** Returns false on a conflict. */
  async #write(lease: LeaseObject, holderIdentity: string | undefined): Promise<boolean> {
    const sentAt = { monotonic: performance.now(), wall: Date.now() };
    const renewTime = formatCurrentMicroTime();
    const spec = { ...lease.spec, holderIdentity, leaseDurationSeconds: LEASE_DURATION_SECONDS, renewTime };
    const annotations = {
      ...lease.metadata.annotations,
      [LEASE_ANNOTATIONS.handoverData]: this.handoverData,
      [LEASE_ANNOTATIONS.commit]: this.#commit,
    };
    const metadata = { ...lease.metadata, annotations };
    const saved = await this.#leases.save({ metadata, spec }, this.#createRequestSignal());
    if (saved === undefined) return false;
    this.#heldLease = saved;
    this.#renewedAt = sentAt;
    clearTimeout(this.#deadlineTimer);
    const remainingMs = Math.max(0, sentAt.monotonic + RENEW_DEADLINE_MS - performance.now());
    this.#deadlineTimer = setTimeout(() => this.#markLost(), remainingMs).unref();
    return true;
  }
}
