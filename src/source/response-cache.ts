import { LRUCache } from 'lru-cache';
import type { DiskCache } from '../lib/disk-cache.ts';
import { isJsonEqual } from '../lib/json.ts';
import { stripUserinfo } from './address.ts';
import { isUnreachableError } from './errors.ts';

/** The minimum interval between forced refreshes, and between retries of an unreachable source. */
const RETRY_INTERVAL_MS = 10_000;
const MAX_ENTRIES = 100_000;

export interface CacheRequest<T> {
  /** Userinfo in any URL is stripped from the disk cache key. */
  readonly key: readonly string[];
  /** Queries the source. `last` is the previous response, which may come from the disk cache. */
  fetch(last: T | undefined): Promise<T>;
  /** The input from which the response was derived. A change expires the entry. */
  readonly dependency?: string;
  /**
   * Refreshes before the TTL expires, at most once per RETRY_INTERVAL_MS, and rejects instead of serving a stale
   * response.
   */
  readonly forceRefresh?: boolean;
}

/** `freshOrStale` falls back to the previous response if the source is unreachable or slow. */
interface RefreshResult<T> {
  readonly fresh: Promise<T>;
  freshOrStale: Promise<T>;
}

interface CacheEntry<T> {
  last?: T;
  dependency?: string;
  result?: RefreshResult<T>;
  /** Infinity while a request is in flight. */
  expiresAt: number;
  nextForcedRefreshAt: number;
  unreachable: boolean;
}

/** A TTL cache of source responses, with request coalescing and stale-if-error. */
export class ResponseCache {
  readonly #disk: DiskCache;
  readonly #refreshMs: number;
  readonly #retryIntervalMs: number;
  readonly #staleTimeoutMs: number;
  readonly #entries = new LRUCache<string, CacheEntry<unknown>>({ maxSize: MAX_ENTRIES, sizeCalculation: () => 1 });
  readonly #derived = new WeakMap<object, Map<string, Promise<unknown>>>();

  /** `staleTimeoutMs` is how long a caller waits for a refresh before it receives the stale response. */
  constructor(disk: DiskCache, refreshMs: number, staleTimeoutMs: number) {
    this.#staleTimeoutMs = staleTimeoutMs;
    this.#disk = disk;
    this.#refreshMs = refreshMs;
    this.#retryIntervalMs = Math.min(refreshMs, RETRY_INTERVAL_MS);
  }

  /** Returns the same object while the response is unchanged. */
  get<T extends object>(request: CacheRequest<T>): Promise<T> {
    const entry = this.#getEntry<T>(request.key);
    const now = performance.now();
    const forceRefresh = request.forceRefresh && now >= entry.nextForcedRefreshAt;
    if (forceRefresh) entry.nextForcedRefreshAt = now + this.#retryIntervalMs;
    const expired = now >= entry.expiresAt || forceRefresh || request.dependency !== entry.dependency;
    if (!entry.result || (expired && Number.isFinite(entry.expiresAt))) entry.result = this.#refresh(entry, request);
    return request.forceRefresh ? entry.result.fresh : entry.result.freshOrStale;
  }

  /** Expires `key`, unless its value is no longer `response` or the source is unreachable. */
  expire(key: readonly string[], response: object): void {
    const entry = this.#getEntry(key);
    if (entry.last === response && Number.isFinite(entry.expiresAt) && !entry.unreachable) entry.expiresAt = 0;
  }

  /** Memoizes `compute` per `response` and `name`. */
  derive<V>(response: object, name: string, compute: () => Promise<V>): Promise<V> {
    const cached = this.#derived.getOrInsertComputed(response, () => new Map());
    return cached.getOrInsertComputed(name, () => {
      const value = compute();
      value.catch((error: unknown) => isUnreachableError(error) && cached.delete(name));
      return value;
    }) as Promise<V>;
  }

  #getEntry<T>(key: readonly string[]): CacheEntry<T> {
    const name = key.join('\n');
    const entry = this.#entries.get(name) ?? { expiresAt: 0, nextForcedRefreshAt: 0, unreachable: false };
    this.#entries.set(name, entry);
    return entry as CacheEntry<T>;
  }

  #refresh<T extends object>(entry: CacheEntry<T>, request: CacheRequest<T>): RefreshResult<T> {
    entry.expiresAt = Number.POSITIVE_INFINITY;
    entry.dependency = request.dependency;
    const fresh = this.#fetchAndStore(entry, request);
    const settled: Promise<T> = fresh.catch((error: unknown) => {
      if (entry.last && isUnreachableError(error)) return entry.last;
      throw error;
    });
    let timer: NodeJS.Timeout;
    const staleAfterTimeout = new Promise<T>((resolve) => {
      // A source that failed last time is likely to hang again, so its timeout is shorter.
      timer = setTimeout(() => entry.last && resolve(entry.last), this.#staleTimeoutMs / (entry.unreachable ? 10 : 1));
    });
    const result: RefreshResult<T> = { fresh, freshOrStale: Promise.race([settled, staleAfterTimeout]) };
    void Promise.allSettled([settled, result.freshOrStale]).then(() => {
      clearTimeout(timer);
      result.freshOrStale = settled;
    });
    return result;
  }

  async #fetchAndStore<T extends object>(entry: CacheEntry<T>, request: CacheRequest<T>): Promise<T> {
    const diskKey = ['answer', ...request.key.map(stripUserinfo)].join('\n');
    entry.last ??= await this.#disk.read<T>(diskKey);
    const { last } = entry;
    try {
      const response = await request.fetch(last);
      entry.unreachable = false;
      entry.last = last && isJsonEqual(response, last) ? last : response;
      if (entry.last !== last || !(await this.#disk.touch(diskKey))) await this.#disk.write(diskKey, entry.last);
      return entry.last;
    } catch (error) {
      entry.unreachable = isUnreachableError(error);
      throw error;
    } finally {
      entry.expiresAt = performance.now() + (entry.unreachable ? this.#retryIntervalMs : this.#refreshMs);
    }
  }
}
