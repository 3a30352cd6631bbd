import { FatalError } from '../api/problem.ts';
import type { ClusterReader } from '../installation/index.ts';
import { bootstrapCluster, ClusterContext, KeyedDigests } from '../installation/index.ts';
import type { ApiClient, Shard } from '../kube/index.ts';
import { ApiError, LeaseClient, LeaseLock } from '../kube/index.ts';
import { raceWithSignal } from '../lib/abort.ts';
import type { PlanContext, Services } from '../planner/index.ts';
import type { ClusterSettings, Settings } from './settings.ts';
/** One shard to lead, and the client that has observed the shards' Leases so far. */
export interface ShardAssignment {
  readonly shard: Shard;
  readonly leases: LeaseClient;
}

/** The period in which this process is the only writer of the cluster, or of one shard. */
export interface LeaderSession {
  readonly lease: LeaseLock;
  readonly cluster: ClusterContext;
  readonly planContext: PlanContext;
  /** Aborts when the Lease is lost, or the process is told to stop. */
  readonly signal: AbortSignal;
  /** Ends the session early, because something that it depends on is gone. */
  end(reason: FatalError): void;
}

function rethrowAsFatal(error: unknown, namespace: string): never {
  if (!(error instanceof ApiError)) throw error;
  throw new FatalError(
    `The cluster refused a request for Rungs' own state in ${namespace}: ${error.message}. Use an account that may make it.`,
  );
}

/** Reads the cluster without the Lease. Nothing can be written through the result. */
export async function openReadOnlyContext(
  client: ApiClient,
  services: Services,
  settings: ClusterSettings,
): Promise<PlanContext & { readonly cluster: ClusterReader; close(): void }> {
  const cluster = new ClusterContext(client, settings.systemNamespace);
  const [key] = await Promise.all([cluster.secrets.readKey(), cluster.records.load()]).catch((error) =>
    rethrowAsFatal(error, settings.systemNamespace),
  );
  return {
    ...services,
    digests: new KeyedDigests(key),
    cluster: cluster.createReader(),
    close: () => cluster.close(),
  };
}

/** Acquires the Lease, runs `work`, and releases the Lease. No write leaves the process unless it holds the Lease. */
export async function runAsLeader<T>(
  client: ApiClient,
  services: Services,
  settings: Settings,
  work: (session: LeaderSession) => Promise<T>,
  assignment?: ShardAssignment,
): Promise<T> {
  const { systemNamespace, lockTimeoutMs, emit, signal } = settings;
  const isCrdNew = await raceWithSignal(bootstrapCluster(client, systemNamespace), signal);
  const lease = new LeaseLock(assignment?.leases ?? new LeaseClient(client, systemNamespace), assignment?.shard);
  const cluster = new ClusterContext(
    client.withOptions({ beforeWrite: () => lease.assertHeld(), signal: lease.signal }),
    systemNamespace,
  );
  if (isCrdNew) cluster.records.markCrdAsNew();
  try {
    const onWait = (holder: string): void => emit({ type: 'lease', state: 'waiting', holder });
    await raceWithSignal(lease.acquire({ signal, timeoutMs: lockTimeoutMs, onWait }), signal);
    emit({ type: 'lease', state: 'held' });
    const [key] = await Promise.all([cluster.secrets.readKey(), cluster.records.load()]);
    const digests = new KeyedDigests(key ?? (await cluster.secrets.createKey()));
    const ending = new AbortController();
    return await work({
      lease,
      cluster,
      planContext: { ...services, digests, cluster: cluster.createReader() },
      signal: AbortSignal.any([signal, lease.signal, ending.signal]),
      end: (reason) => ending.abort(reason),
    });
  } catch (error) {
    return rethrowAsFatal(error, systemNamespace);
  } finally {
    cluster.close();
    await lease.release();
  }
}
