import { readFile, readlink } from 'node:fs/promises';
import { hostname } from 'node:os';
import { ignoreStatusCodes } from '../api-error.ts';
import type { ApiClient, ApiRequest } from '../client.ts';
import { MERGE_PATCH } from '../resource-client.ts';

export const LEASE_DURATION_SECONDS = 15;
export const LEASE_ANNOTATIONS = {
  pidNamespace: 'rungs.dev/process-space',
  handoverData: 'rungs.dev/note',
  shardCount: 'rungs.dev/shards',
  commit: 'rungs.dev/commit',
  requesterShardCount: 'rungs.dev/wanted',
} as const;

export interface Shard {
  /** From 0 to `count` - 1. */
  readonly index: number;
  readonly count: number;
}

export interface LeaseObject {
  readonly metadata: { name: string; resourceVersion?: string; annotations?: Record<string, string | undefined> };
  readonly spec?: { holderIdentity?: string; leaseDurationSeconds?: number; acquireTime?: string; renewTime?: string };
}

/** A shard's Lease, as this process last observed it. */
export interface ObservedLease {
  readonly index: number;
  readonly object?: LeaseObject;
  /** Empty after a release. */
  readonly holder: string;
  /** The time since it was released, expired or lost its holder's process. Absent while it is held. */
  readonly freeMs?: number;
  /** The shard count of its last holder. Absent in a cluster that has never been sharded. */
  readonly shardCount?: number;
  /** The last commit that its holder has read. */
  readonly commit?: string;
  /** The number of shards held by the process that has requested a handover. */
  readonly requesterShardCount?: number;
}

interface Observation extends Pick<ObservedLease, 'holder' | 'shardCount'> {
  readonly resourceVersion: string;
  readonly observedAt: number;
  freeSince?: number;
}

export function formatLeaseName(index: number): string {
  return index === 0 ? 'rungs' : `rungs-${index}`;
}

/** Identifies this process's PID namespace by boot ID and inode. Empty without /proc. */
async function readPidNamespaceId(): Promise<string> {
  const parts = [readFile('/proc/sys/kernel/random/boot_id', 'utf8'), readlink('/proc/self/ns/pid')];
  return (await Promise.all(parts).catch(() => [])).map((part) => part.trim()).join('/');
}

/** A `holder` with this process's own PID is either a lock that it lost in an outage, or an earlier process. */
function hasHolderExited(holder: string): boolean {
  const [, host, pid] = /^(.*)_(\d+)_\w+$/.exec(holder) ?? [];
  try {
    return host === hostname() && (Number(pid) === process.pid || !process.kill(Number(pid), 0));
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === 'ESRCH';
  }
}

function parseCount(text: string | undefined): number | undefined {
  return text !== undefined && /^\d+$/.test(text) ? Number(text) : undefined;
}

/** Reads and writes the shards' Leases. Expiry is measured from the last observed change, to tolerate clock skew. */
export class LeaseClient {
  readonly pidNamespaceId = readPidNamespaceId();
  readonly #client: ApiClient;
  readonly #path: string;
  readonly #observations = new Map<number, Observation>();

  constructor(client: ApiClient, namespace: string) {
    this.#client = client;
    this.#path = `/apis/coordination.k8s.io/v1/namespaces/${namespace}/leases`;
  }

  get(index: number, signal: AbortSignal | undefined): Promise<LeaseObject | undefined> {
    return ignoreStatusCodes(this.#request({ method: 'GET', path: this.#buildPath(index), signal }), 404);
  }

  /** Creates `body`, or updates it if it has a resource version. Resolves to undefined on a conflict. */
  save(body: LeaseObject, signal: AbortSignal | undefined): Promise<LeaseObject | undefined> {
    const { name, resourceVersion } = body.metadata;
    const request: ApiRequest =
      resourceVersion === undefined
        ? { method: 'POST', path: this.#path }
        : { method: 'PUT', path: `${this.#path}/${name}` };
    return ignoreStatusCodes(this.#request({ ...request, body, signal }), 409);
  }

  async read(index: number, signal: AbortSignal): Promise<ObservedLease> {
    return this.#observe(index, await this.get(index, signal), await this.pidNamespaceId);
  }

  /** The Leases of `shardCount` shards in index order, whether or not they exist, followed by any others. */
  async list(shardCount: number, signal: AbortSignal): Promise<ObservedLease[]> {
    const { items } = await this.#request<{ items: LeaseObject[] }>({ method: 'GET', path: this.#path, signal });
    const objects = new Map<number, LeaseObject>();
    for (const item of items) {
      const { name, annotations } = item.metadata;
      const index = parseCount(name.slice('rungs-'.length)) ?? 0;
      const isShardLease = index < shardCount || annotations?.[LEASE_ANNOTATIONS.shardCount];
      if (name === formatLeaseName(index) && isShardLease) objects.set(index, item);
    }
    const pidNamespaceId = await this.pidNamespaceId;
    const indices = new Set([...Array(shardCount).keys(), ...objects.keys(), ...this.#observations.keys()]);
    return [...indices].map((index) => this.#observe(index, objects.get(index), pidNamespaceId));
  }

  /** Asks the holder to release `lease` to a process that holds `requesterShardCount` shards. */
  async requestHandover(lease: ObservedLease, requesterShardCount: number): Promise<void> {
    await this.#patch(lease, { [LEASE_ANNOTATIONS.requesterShardCount]: String(requesterShardCount) });
  }

  /** Releases an expired Lease, so that other processes need not wait for its expiry. False if it has changed. */
  clearHolder(lease: ObservedLease): Promise<boolean> {
    return this.#patch(lease, {}, { holderIdentity: null });
  }

  #buildPath(index: number): string {
    return `${this.#path}/${formatLeaseName(index)}`;
  }

  #request<T = LeaseObject>(request: ApiRequest): Promise<T> {
    return this.#client.request({ ...request, bypassQueue: true });
  }

  async #patch({ index, object }: ObservedLease, annotations: object, spec?: object): Promise<boolean> {
    if (object === undefined) return true;
    const body = { metadata: { resourceVersion: object.metadata.resourceVersion, annotations }, spec };
    const request = this.#request({ method: 'PATCH', path: this.#buildPath(index), contentType: MERGE_PATCH, body });
    return (await ignoreStatusCodes(request, 404, 409)) !== undefined;
  }

  #observe(index: number, object: LeaseObject | undefined, pidNamespaceId: string): ObservedLease {
    const now = performance.now();
    const { annotations = {}, resourceVersion = '' } = object?.metadata ?? {};
    let observation = this.#observations.get(index);
    if (observation?.resourceVersion !== resourceVersion) {
      // The holder of a deleted Lease keeps writing until its next renewal, so it still counts as the holder.
      const last = object
        ? { holder: object.spec?.holderIdentity, shardCount: parseCount(annotations[LEASE_ANNOTATIONS.shardCount]) }
        : observation;
      observation = { resourceVersion, observedAt: now, holder: last?.holder ?? '', shardCount: last?.shardCount };
      this.#observations.set(index, observation);
    }
    const { holder, shardCount, observedAt } = observation;
    const isExpired = now - observedAt > (object?.spec?.leaseDurationSeconds ?? LEASE_DURATION_SECONDS) * 1000;
    const isLocal = pidNamespaceId !== '' && annotations[LEASE_ANNOTATIONS.pidNamespace] === pidNamespaceId;
    if (holder === '' || isExpired || (isLocal && hasHolderExited(holder))) observation.freeSince ??= now;
    return {
      index,
      object,
      holder,
      shardCount,
      freeMs: observation.freeSince === undefined ? undefined : now - observation.freeSince,
      commit: annotations[LEASE_ANNOTATIONS.commit],
      requesterShardCount: parseCount(annotations[LEASE_ANNOTATIONS.requesterShardCount]),
    };
  }
}

/** The Leases whose holder, running or not, uses a shard count other than `shardCount`. */
export function findShardCountMismatches(leases: readonly ObservedLease[], shardCount: number): ObservedLease[] {
  return leases.filter((lease) => lease.holder !== '' && (lease.shardCount ?? 1) !== shardCount);
}
