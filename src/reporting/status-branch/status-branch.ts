import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import type { Capabilities } from '../../api/capabilities.ts';
import { collectProblems, FatalError, getErrorMessage, ValidationError } from '../../api/problem.ts';
import type { AppStatus, AwaitedSoaks } from '../../api/status.ts';
import type { Tree } from '../../api/tree.ts';
import {
  computeBlobId,
  createMemoryTree,
  PushRejectedError,
  type Refs,
  type Repository,
} from '../../clients/git/index.ts';
import { computeBackoffMs } from '../../lib/backoff.ts';
import { isJsonEqual } from '../../lib/json.ts';
import { AwaitedSoakReader } from './awaited-soaks.ts';
import { encodeCapabilities, getCapabilitiesPath, readCapabilities } from './capabilities.ts';
import { type ClusterIdentity, ClusterMismatchError, getClusterIdPath, readClusterId } from './cluster-id.ts';
import { encodeStatus } from './codec.ts';
import { type AppChange, formatCommitMessage } from './commit-message.ts';
import { checkClusterName, checkStatusBranch, getStatusFileName, README } from './names.ts';
import { formatReadme, parseUpdateTime } from './readme.ts';
import { describeNewerFormat, StatusReader } from './status-reader.ts';

const DEBOUNCE_MS = 500;
/**
 * The cooldown after a commit grows with its number of changed apps, which batches bursts of updates. Each commit
 * rewrites the directory's tree object, so above `fleet` apps the cooldown also scales with the app count.
 */
const BATCH = { perAppMs: 50, maxMs: 4000, fleet: 1000 };
/** Upstream releases alone cause a commit only once the cluster's last one is this old. */
const NEWEST_RELEASE_DELAY_MS = 60 * 60_000;
const MAX_BACKOFF_MS = 60_000;
const PUSH_BACKOFF = { initialMs: 25, maxMs: 1000, jitter: 1 };
const MAX_PUSH_ATTEMPTS = 50;
/** A push rejected while the tip is unchanged may still have lost a race for the remote's ref lock. */
const MAX_REJECTIONS = 3;
const UPGRADE_HINT = 'Upgrade Rungs here, or delete that file.';

export interface StatusBranchOptions {
  readonly branch: string;
  readonly cluster: string;
  /** Called for each failed background push, which is then retried. */
  onError(error: Error): void;
  /** Called immediately before each push. Throw to cancel the push. */
  beforePush?(): void;
  /** Undefined if the cluster cannot be asked now. With `includeApis` false, `apiVersions` may be empty. */
  queryCapabilities?(includeApis: boolean): Promise<Capabilities | undefined>;
  readonly debounceMs?: number;
}

/** The desired content of one status file. Without `status`, the file is deleted. */
interface DesiredFile {
  readonly app: string;
  readonly status?: AppStatus;
  /** The file's blob id, computed lazily. */
  id?: string;
}

interface StatusDiff {
  readonly files: Map<string, Uint8Array | undefined>;
  readonly changes: AppChange[];
  readonly formatErrors: string[];
}

function changesOnlyNewestRelease({ before, after }: AppChange): boolean {
  if (!before || !after || isJsonEqual(before.newest, after.newest)) return false;
  return isJsonEqual({ ...before, newest: after.newest, retryAt: after.retryAt }, after);
}

/**
 * Reads the status of any cluster, and writes that of `options.cluster`. Each push diffs all desired files against the
 * current tip, which handles lost races, corrupt files and a deleted branch in the same way.
 */
export class StatusBranch {
  readonly #repository: Repository;
  readonly #options: StatusBranchOptions;
  readonly #reader = new StatusReader();
  readonly #soakReader = new AwaitedSoakReader();
  /** By file name. */
  readonly #desired = new Map<string, DesiredFile>();
  readonly #mutex = pLimit(1);
  /** The last commit known to match the desired files. */
  #syncedCommit: string | undefined;
  /** When the changes that the last push deferred are due. */
  #deferredUntil: number | undefined;
  #timer: NodeJS.Timeout | undefined;
  #failureCount = 0;
  /** The delay required by the last commit, measured from the start of the latest push. */
  readonly #cooldown = { ms: 0, from: 0 };
  #closed = false;
  #identity: ClusterIdentity | undefined;
  /** The Kubernetes version at the last push. */
  #kubernetesVersion: string | undefined;

  constructor(repository: Repository, options: StatusBranchOptions) {
    checkStatusBranch(options.branch, undefined);
    checkClusterName(options.cluster);
    this.#repository = repository;
    this.#options = options;
  }

  /** Returns statuses by app name. Throws FatalError for a file in a newer format. */
  async read(cluster = this.#options.cluster, refs?: Refs): Promise<Map<string, AppStatus>> {
    const statuses = new Map<string, AppStatus>();
    for (const [name, file] of await this.#reader.readDirectory(await this.#readTree(refs), cluster)) {
      if (file.kind === 'newer')
        throw new FatalError(`${describeNewerFormat(`${cluster}/${name}`, file.format)} ${UPGRADE_HINT}`);
      if (file.kind === 'status') statuses.set(file.status.app, file.status);
    }
    return statuses;
  }

  /** Throws ValidationError for a file in a newer format, which blocks only the requesting app. */
  async readApp(cluster: string, app: string, refs?: Refs): Promise<AppStatus | undefined> {
    const name = getStatusFileName(app);
    const file = await this.#reader.readFile(await this.#readTree(refs), cluster, name);
    if (file?.kind !== 'newer') return file?.kind === 'status' ? file.status : undefined;
    throw new ValidationError({
      code: 'Unsupported',
      message: describeNewerFormat(`${cluster}/${name}`, file.format),
      fix: UPGRADE_HINT,
    });
  }

  async listClusters(refs?: Refs): Promise<string[]> {
    const entries = (await (await this.#readTree(refs)).list('')) ?? [];
    return entries.filter(({ kind, name }) => kind === 'directory' && !name.startsWith('.')).map(({ name }) => name);
  }

  async readAwaitedSoaks(refs?: Refs): Promise<AwaitedSoaks> {
    const { cluster } = this.#options;
    const followers = (await this.listClusters(refs)).filter((name) => name !== cluster);
    return this.#soakReader.read(await this.#readTree(refs), cluster, followers);
  }

  /** When a cluster's status last changed, in RFC 3339. */
  async readUpdateTime(cluster = this.#options.cluster, refs?: Refs): Promise<string | undefined> {
    return this.#readReadmeTime(await this.#readTree(refs), cluster);
  }

  async readClusterId(refs?: Refs): Promise<string | undefined> {
    return readClusterId(await this.#readTree(refs), this.#options.cluster);
  }

  async readCapabilities(cluster: string, refs?: Refs): Promise<Capabilities | undefined> {
    return readCapabilities(await this.#readTree(refs), cluster);
  }

  /** From now on each push records `identity.id`, and throws ClusterMismatchError if another cluster's is recorded. */
  setIdentity(identity: ClusterIdentity): void {
    this.#identity = identity;
  }

  set(status: AppStatus): void {
    const name = getStatusFileName(status.app);
    if (this.#desired.get(name)?.status !== status) this.#desired.set(name, { app: status.app, status });
    this.#schedule();
  }

  remove(app: string): void {
    this.#desired.set(getStatusFileName(app), { app });
    this.#schedule();
  }

  async flush(): Promise<void> {
    this.#cancelTimer();
    try {
      await this.#mutex(() => this.#publish());
      this.#failureCount = 0;
    } catch (error) {
      this.#failureCount++;
      this.#cancelTimer();
      this.#schedule();
      throw error instanceof FatalError
        ? error
        : new FatalError(`Cannot write status: ${getErrorMessage(error)}`, { cause: error });
    }
  }

  /** Stops writing and waits for an in-flight push. Pending changes are discarded unless `flush` is called first. */
  async close(): Promise<void> {
    this.#closed = true;
    this.#cancelTimer();
    await this.#mutex(() => undefined);
  }

  async #readTree(refs?: Refs): Promise<Tree> {
    const tip = await this.#repository.readBranch(this.#options.branch, refs);
    // An idle writer detects a deleted or rewritten branch only through reads.
    const isDue = this.#deferredUntil !== undefined && Date.now() >= this.#deferredUntil;
    if ((tip?.commit !== this.#syncedCommit || isDue) && this.#desired.size > 0) this.#schedule();
    return tip?.tree ?? createMemoryTree(new Map());
  }

  async #readReadmeTime(tree: Tree, cluster: string): Promise<string | undefined> {
    const readme = await collectProblems([], () => tree.read(`${cluster}/${README}`));
    return readme && parseUpdateTime(readme);
  }

  #schedule(): void {
    if (this.#timer !== undefined || this.#closed) return;
    const cooldownMs = Math.max(0, this.#cooldown.from + this.#cooldown.ms - performance.now());
    const initialMs = this.#options.debounceMs ?? DEBOUNCE_MS + cooldownMs;
    const delayMs = computeBackoffMs(this.#failureCount, { initialMs, maxMs: MAX_BACKOFF_MS });
    this.#timer = setTimeout(() => {
      // A flush that is already queued includes everything set since the in-flight push started.
      if (this.#mutex.pendingCount > 0) this.#cancelTimer();
      else this.flush().catch((error: Error) => this.#closed || this.#options.onError(error));
    }, delayMs).unref();
  }

  #cancelTimer(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
  }

  async #publish(): Promise<void> {
    const { branch, cluster } = this.#options;
    const parents: (string | undefined)[] = [];
    this.#cooldown.from = performance.now();
    while (!this.#closed && this.#desired.size > 0) {
      const tip = await this.#repository.readBranch(branch);
      const desired = new Map(this.#desired);
      const tree = tip?.tree ?? createMemoryTree(new Map());
      const newId = await this.#findUnrecordedId(tree);
      const { files, changes, formatErrors } = await this.#compare(tree, desired);
      if (newId) files.set(getClusterIdPath(cluster), Buffer.from(`${newId}\n`));
      const repair = files.size > 0 ? 'restore README.md' : 'record the Kubernetes version';
      const kubernetesVersion = await this.#addCapabilities(tree, files);
      const message = formatCommitMessage(cluster, changes, newId ? 'record the cluster id' : repair);
      if (this.#closed) return;
      this.#cooldown.ms =
        Math.min(changes.length * BATCH.perAppMs, BATCH.maxMs) * Math.max(1, desired.size / BATCH.fleet);
      this.#options.beforePush?.();
      try {
        this.#syncedCommit =
          files.size === 0 ? tip?.commit : await this.#repository.push(branch, tip?.commit, files, message);
      } catch (error) {
        parents.push(tip?.commit);
        const rejectionCount = parents.filter((parent) => parent === tip?.commit).length;
        if (
          !(error instanceof PushRejectedError) ||
          rejectionCount === MAX_REJECTIONS ||
          parents.length === MAX_PUSH_ATTEMPTS
        )
          throw error;
        await sleep(computeBackoffMs(parents.length, PUSH_BACKOFF));
        continue;
      }
      if (newId) this.#identity = { id: newId };
      this.#kubernetesVersion = kubernetesVersion;
      for (const [name, entry] of desired) {
        if (entry.status === undefined && this.#desired.get(name) === entry) this.#desired.delete(name);
      }
      if (formatErrors.length > 0) throw new FatalError(`${formatErrors[0]} It was not overwritten. ${UPGRADE_HINT}`);
      return;
    }
  }

  /**
   * Adds the capabilities to a commit that is made anyway, so that other tools' CRDs cause none. Only a Kubernetes
   * upgrade gets a commit of its own, once per writer, since shards see it at different times. Returns the version.
   */
  async #addCapabilities(tree: Tree, files: StatusDiff['files']): Promise<string | undefined> {
    const { cluster, queryCapabilities } = this.#options;
    if (files.size === 0) {
      const { version = this.#kubernetesVersion } = (await queryCapabilities?.(false)) ?? {};
      if (version === this.#kubernetesVersion) return version;
      if (((await readCapabilities(tree, cluster))?.version ?? version) === version) return version;
    }
    const capabilities = await queryCapabilities?.(true);
    if (capabilities === undefined) return this.#kubernetesVersion;
    const [path, bytes] = [getCapabilitiesPath(cluster), encodeCapabilities(capabilities)];
    if ((await tree.id(path)) !== computeBlobId(bytes)) files.set(path, bytes);
    return capabilities.version;
  }

  /** Returns this cluster's id if `tree` lacks it. */
  async #findUnrecordedId(tree: Tree): Promise<string | undefined> {
    if (this.#identity === undefined) return undefined;
    const { id, replacedId } = this.#identity;
    const publishedId = await readClusterId(tree, this.#options.cluster);
    if (publishedId === id) {
      // The take-over is complete, so `replacedId` can only return by a take-over of its own.
      this.#identity = { id };
      return undefined;
    }
    if (publishedId === undefined || publishedId === replacedId) return id;
    throw new ClusterMismatchError(this.#options.cluster, id, publishedId);
  }

  /** Returns until when `changes` wait for a commit that is made anyway. Undefined if they are committed now. */
  async #findDeferralEnd(tree: Tree, changes: readonly AppChange[]): Promise<number | undefined> {
    if (changes.length === 0 || !changes.every(changesOnlyNewestRelease)) return undefined;
    const endsAt =
      Date.parse((await this.#readReadmeTime(tree, this.#options.cluster)) ?? '') + NEWEST_RELEASE_DELAY_MS;
    return endsAt > Date.now() ? endsAt : undefined;
  }

  async #compare(tree: Tree, desired: ReadonlyMap<string, DesiredFile>): Promise<StatusDiff> {
    const { cluster } = this.#options;
    const { files, changes, formatErrors }: StatusDiff = { files: new Map(), changes: [], formatErrors: [] };
    const statuses: AppStatus[] = [];
    for (const [name, entry] of desired) {
      const { app, status } = entry;
      const path = `${cluster}/${name}`;
      entry.id ??= status && this.#reader.getBlobId(cluster, name, status);
      const fresh = status && entry.id === undefined ? encodeStatus(status) : undefined;
      if (fresh) entry.id = computeBlobId(fresh);
      if ((await tree.id(path)) !== entry.id) {
        const file = await this.#reader.readFile(tree, cluster, name);
        if (file?.kind === 'newer') {
          formatErrors.push(describeNewerFormat(path, file.format));
          continue;
        }
        const bytes = status && (fresh ?? encodeStatus(status));
        // A cached id may be that of another encoding of `status`.
        if (bytes && !fresh) entry.id = computeBlobId(bytes);
        files.set(path, bytes);
        changes.push({ app, before: file?.kind === 'status' ? file.status : undefined, after: status });
      }
      if (status === undefined || entry.id === undefined) continue;
      this.#reader.prime(cluster, name, entry.id, status);
      statuses.push(status);
    }

    this.#deferredUntil = await this.#findDeferralEnd(tree, changes);
    if (this.#deferredUntil !== undefined) return { files: new Map(), changes: [], formatErrors };

    if (files.size > 0 || (statuses.length > 0 && (await this.#readReadmeTime(tree, cluster)) === undefined)) {
      for (const file of (await this.#reader.readDirectory(tree, cluster, desired)).values()) {
        if (file.kind === 'status') statuses.push(file.status);
      }
      files.set(`${cluster}/${README}`, formatReadme(cluster, statuses, new Date()));
    }
    return { files, changes, formatErrors };
  }
}
