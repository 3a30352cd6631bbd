import { EventEmitter, once } from 'node:events';
import type { Listener } from '../api/event.ts';
import { FatalError, formatUnhandledError } from '../api/problem.ts';
import type { AppStatus } from '../api/status.ts';
import type { ApiClient, Shard } from '../kube/index.ts';
import { LeaseClient, LeaseHeldError, LeaseLostError } from '../kube/index.ts';
import { raceWithSignal, sleepUnlessAborted } from '../lib/abort.ts';
import { computeBackoffMs } from '../lib/backoff.ts';
import type { Services, SourceSnapshot } from '../planner/index.ts';
import { type ClusterIdentity, ClusterMismatchError, type ClusterReports } from '../reporting/status-branch/index.ts';
import { GitPoller } from './git-poller.ts';
import type { LeaderSession, ShardAssignment } from './leader-session.ts';
import { runAsLeader } from './leader-session.ts';
import { runController } from './run-controller.ts';
import type { GitSettings, Settings } from './settings.ts';
import { getShardIndex, ShardBalancer } from './shard-balancer.ts';
import { withServices } from './sync.ts';

const RESTART_BACKOFF = { initialMs: 1000, maxMs: 15_000 };

interface Connections {
  readonly client: ApiClient;
  readonly services: Services;
  readonly poller: GitPoller;
}

/** `rungs run`: waits for the Lease, or for a shard's, and then reconciles the cluster until it is stopped. */
export class Manager {
  readonly #git: GitSettings;
  readonly #settings: Settings;
  readonly #shardCount: number;
  readonly #pollRequests = new EventEmitter().setMaxListeners(0);
  /** Aborted with a ClusterMismatchError, which stops every shard. */
  readonly #mismatch = new AbortController();
  #pollRequestCount = 0;
  #commit?: string;
  #isReady = false;
  #poller?: GitPoller;

  constructor(git: GitSettings, settings: Settings, shardCount = 1) {
    this.#git = git;
    this.#shardCount = shardCount;
    const emit: Listener = (event) => {
      // A standby is ready too, or a rolling update would wait for a Lease that the old Pod still holds.
      if (event.type === 'lease') this.#isReady = true;
      // Each shard of a process polls the branch separately.
      if (event.type === 'commit' && event.commit === this.#commit) return;
      if (event.type === 'commit') this.#commit = event.commit;
      settings.emit(event);
    };
    const signal = AbortSignal.any([settings.signal, this.#mismatch.signal]);
    this.#settings = { ...settings, emit, signal, lockTimeoutMs: Number.POSITIVE_INFINITY };
  }

  /** The repository and the cluster have both responded. */
  get ready(): boolean {
    return this.#isReady;
  }

  /** Requests a poll now. Any number of requests during a poll lead to one more. */
  poll(): void {
    this.#pollRequestCount++;
    this.#pollRequests.emit('poll');
  }

  /** Undefined until the repository is open. */
  async readRemoteReports(): Promise<ClusterReports | undefined> {
    return this.#poller?.readRemoteReports();
  }

  /** Returns once stopped. Throws only for settings that can never work. */
  async run(): Promise<void> {
    await using poller = await GitPoller.open(this.#git, this.#settings);
    this.#poller = poller;
    await withServices(this.#settings, (client, services) =>
      this.#shardCount > 1
        ? this.#runSharded({ client, services, poller })
        : this.#runUnsharded({ client, services, poller }),
    );
    this.#mismatch.signal.throwIfAborted();
  }

  async #runUnsharded(connections: Connections): Promise<void> {
    const { signal } = this.#settings;
    for (let retryCount = 0; !signal.aborted; retryCount++) {
      if (await this.#runSession(connections, this.#settings)) retryCount = 0;
      await sleepUnlessAborted(computeBackoffMs(retryCount, RESTART_BACKOFF), signal);
    }
  }

  /** Runs one session for each shard that the balancer assigns to this process. */
  async #runSharded(connections: Connections): Promise<void> {
    const { signal, emit, systemNamespace } = this.#settings;
    const leases = new LeaseClient(connections.client, systemNamespace);
    const count = this.#shardCount;
    const heldShards = new Set<number>();
    let awaitedHolder: string | undefined;
    const runShard = async (index: number, shardSignal: AbortSignal): Promise<boolean> => {
      const emitForShard: Listener = (event) => {
        if (event.type !== 'lease' || event.state === 'lost' || heldShards.size === 0) emit(event);
        if (event.type !== 'lease' || event.state !== 'held') return;
        heldShards.add(index);
        awaitedHolder = undefined;
        emit({ type: 'shard', state: 'held', index, of: count });
      };
      const settings = { ...this.#settings, emit: emitForShard, signal: shardSignal, lockTimeoutMs: 0 };
      const hasLed = await this.#runSession({ ...connections, poller: connections.poller.fork() }, settings, {
        leases,
        shard: { index, count },
      });
      if (heldShards.delete(index)) emit({ type: 'shard', state: 'left', index, of: count });
      return hasLed;
    };
    const checkReady = async (): Promise<void> => void (await connections.poller.poll(signal));
    for (let retryCount = 0; !signal.aborted; retryCount++) {
      try {
        await checkReady();
        break;
      } catch (error) {
        if (!signal.aborted) this.#reportError('git', error);
      }
      await sleepUnlessAborted(computeBackoffMs(retryCount, RESTART_BACKOFF), signal);
    }
    await new ShardBalancer(leases, count, {
      runShard,
      checkReady,
      onStandby(holder) {
        if (holder !== awaitedHolder) emit({ type: 'lease', state: 'waiting', holder });
        awaitedHolder = holder;
      },
      // A push webhook reaches only one process.
      onCommit: (commit) => commit === this.#commit || this.poll(),
      onError: (error) => this.#reportError('cluster', error),
    }).run(signal);
  }

  /** Runs one leader session, however it ends. Returns whether it got as far as reconciling. */
  async #runSession(
    { client, services, poller }: Connections,
    settings: Settings,
    assignment?: ShardAssignment,
  ): Promise<boolean> {
    const { signal, emit } = settings;
    let errorSource: 'git' | 'cluster' = 'git';
    let hasLed = false;
    const lead = async (session: LeaderSession): Promise<void> => {
      // The previous leader may have applied a newer commit than the last one seen here.
      errorSource = 'git';
      await poller.poll(session.signal);
      const published = await poller.readStatuses(session.signal);
      errorSource = 'cluster';
      const identity = await poller.verifyCluster(client, session.signal);
      hasLed = true;
      await this.#reconcileContinuously(session, poller, identity, published, assignment?.shard);
    };
    try {
      if (!this.#isReady) await poller.poll(signal);
      errorSource = 'cluster';
      // Before the first write, which creates the system namespace.
      if (!this.#isReady) await poller.verifyCluster(client, signal);
      await runAsLeader(client, { ...services, ...poller.gitServices }, settings, lead, assignment);
    } catch (error) {
      if (error instanceof ClusterMismatchError) this.#mismatch.abort(error);
      if (signal.aborted || this.#mismatch.signal.aborted || error instanceof LeaseHeldError) return hasLed;
      if (error instanceof LeaseLostError) emit({ type: 'lease', state: 'lost' });
      else this.#reportError(errorSource, error);
    }
    return hasLed;
  }

  async #reconcileContinuously(
    session: LeaderSession,
    poller: GitPoller,
    identity: ClusterIdentity,
    statuses: ReadonlyMap<string, AppStatus>,
    shard?: Shard,
  ): Promise<void> {
    const { lease, signal } = session;
    const isInShard = shard && ((app: string): boolean => getShardIndex(app, shard.count) === shard.index);
    const published = new Map([...statuses].filter(([app]) => isInShard?.(app) ?? true));
    let nextPoll = Promise.withResolvers<void>();
    const pollSource = (): Promise<void> => {
      this.poll();
      return raceWithSignal(nextPoll.promise, signal);
    };
    session.cluster.objects.informers.watchAllKinds();
    await using publisher = poller.startPublishing(session, identity);
    await runController(
      session,
      { ...this.#settings, emit: publisher.emit },
      { published, pollSource, isInShard, continuous: true },
      async (controller) => {
        for (let current: SourceSnapshot | undefined; ;) {
          signal.throwIfAborted();
          const requestCount = this.#pollRequestCount;
          const thisPoll = nextPoll;
          nextPoll = Promise.withResolvers();
          try {
            const snapshot = await poller.poll(signal);
            if (shard) lease.publishCommit(snapshot.commit);
            if (current) poller.recordTip(lease, current);
            if (snapshot !== current)
              await raceWithSignal(controller.update(snapshot, poller.createHistoryCheck(lease, snapshot)), signal);
            current = snapshot;
          } catch (error) {
            signal.throwIfAborted();
            this.#reportError('git', error);
          }
          thisPoll.resolve();
          controller.poll();
          try {
            controller.setAwaitedSoaks(await poller.readAwaitedSoaks(signal));
          } catch (error) {
            signal.throwIfAborted();
            this.#reportError('git', error);
          }
          if (requestCount === this.#pollRequestCount)
            await once(this.#pollRequests, 'poll', { signal }).catch(() => undefined);
        }
      },
    );
  }

  #reportError(source: 'git' | 'cluster', error: unknown): void {
    const { emit, redactor } = this.#settings;
    const cause = error instanceof FatalError ? error.message : formatUnhandledError(error);
    emit({ type: 'error', source, message: redactor.redact(cause) });
  }
}
