import { EventEmitter } from 'node:events';
import type { AppStatus } from '../api/status.ts';
import { isJsonEqual } from '../lib/json.ts';

/** One app in one cluster. */
export interface FleetEntry {
  /** `cluster/app` */
  readonly key: string;
  readonly cluster: string;
  readonly status: AppStatus;
}

export interface FleetState {
  /** Describes the data source. Undefined until the initial list. */
  readonly source?: string;
  /** Current errors that may make the statuses, or the apps, stale. */
  readonly errors: readonly string[];
  /** By cluster, the time of its last commit to the status branch. */
  readonly reportTimes: Readonly<Record<string, string>>;
}

/** An observable in-memory cache of the latest status of every app in every cluster. */
export class Fleet {
  readonly #entries = new Map<string, FleetEntry>();
  readonly #errors = new Map<string, string>();
  readonly #changes = new EventEmitter().setMaxListeners(0);
  #source?: string;
  #reportTimes: FleetState['reportTimes'] = {};

  /** Under `rungs run`, the cluster that it reconciles. The others are remote, and come from the status branch. */
  readonly localCluster?: string;

  constructor(localCluster?: string) {
    this.localCluster = localCluster;
  }

  get state(): FleetState {
    return { source: this.#source, errors: [...this.#errors.values()], reportTimes: this.#reportTimes };
  }

  list(): FleetEntry[] {
    return [...this.#entries.values()];
  }

  listLocal(): FleetEntry[] {
    return this.list().filter((entry) => !this.isRemote(entry));
  }

  isRemote({ cluster }: FleetEntry): boolean {
    return this.localCluster !== undefined && cluster !== this.localCluster;
  }

  get(key: string): FleetEntry | undefined {
    return this.#entries.get(key);
  }

  /** An undefined `status` deletes the entry. */
  set(cluster: string, app: string, status: AppStatus | undefined): void {
    const key = `${cluster}/${app}`;
    const previous = this.#entries.get(key)?.status;
    const same = previous && status ? isJsonEqual(previous, status) : previous === status;
    // Stored even when equal, so that the previous copy can be garbage-collected.
    if (status) this.#entries.set(key, { key, cluster, status });
    else this.#entries.delete(key);
    if (!same) this.#changes.emit('change', key);
  }

  /** Replaces all entries but the remote ones with `clusters`, a map from cluster name to statuses. */
  replace(clusters: ReadonlyMap<string, readonly AppStatus[]>, source: string, reportTimes = this.#reportTimes): void {
    this.#reportTimes = reportTimes;
    this.#replaceEntries(this.listLocal(), clusters);
    if (source === this.#source) return;
    this.#source = source;
    this.#changes.emit('change');
  }

  replaceRemote(clusters: ReadonlyMap<string, readonly AppStatus[]>, reportTimes: FleetState['reportTimes']): void {
    this.#reportTimes = reportTimes;
    this.#replaceEntries(
      this.list().filter((entry) => this.isRemote(entry)),
      clusters,
    );
  }

  #replaceEntries(entries: readonly FleetEntry[], clusters: ReadonlyMap<string, readonly AppStatus[]>): void {
    const stale = new Map(entries.map((entry) => [entry.key, entry]));
    for (const [cluster, statuses] of clusters) {
      for (const status of statuses) {
        stale.delete(`${cluster}/${status.app}`);
        this.set(cluster, status.app, status);
      }
    }
    for (const { cluster, status } of stale.values()) this.set(cluster, status.app, undefined);
  }

  /** An undefined `message` clears the error of `origin`. */
  setError(origin: string, message: string | undefined): void {
    if (this.#errors.get(origin) === message) return;
    if (message === undefined) this.#errors.delete(origin);
    else this.#errors.set(origin, message);
    this.#changes.emit('change');
  }

  /** Calls `onChange` with the changed keys, at most once per `batchMs`. Returns an unsubscribe function. */
  watch(batchMs: number, onChange: (keys: readonly string[]) => void): () => void {
    const keys = new Set<string>();
    let timer: NodeJS.Timeout | undefined;
    const enqueue = (key?: string): void => {
      if (key !== undefined) keys.add(key);
      timer ??= setTimeout(() => {
        const batch = [...keys];
        keys.clear();
        timer = undefined;
        onChange(batch);
      }, batchMs);
    };
    this.#changes.on('change', enqueue);
    return () => {
      clearTimeout(timer);
      this.#changes.off('change', enqueue);
    };
  }
}
