import { LRUCache } from 'lru-cache';
import { FatalError } from '../../api/problem.ts';
import type { Tree } from '../../api/tree.ts';
import { type Address, formatAddress, getRepositoryIdentity, parseAddress } from './address.ts';
import { ObjectStoreCache } from './disk-cache.ts';
import { fallBackIfNotOffered, isAncestor, searchHistory } from './history.ts';
import { createHttpTransport } from './http-transport.ts';
import { createLocalTransport, createSshTransport } from './program-transport.ts';
import { type LoadedCommit, loadCommit, RefTracker } from './ref-tracker.ts';
import { ObjectNotOfferedError, Remote } from './remote.ts';
import { SignatureVerifier } from './signature.ts';
import type { Transport } from './transport.ts';
import type { Changes, Refs, Repository, RepositoryOptions, Snapshot } from './types.ts';

const COMMON_DEFAULT_BRANCHES = ['main', 'master', 'trunk'];
const MAX_LISTED_REFS = 20;
const MAX_RELISTS = 10;
const COMMIT_ID = /^[\da-f]{40}$/;

async function connect(address: Address, options: RepositoryOptions): Promise<Transport> {
  if (address.kind === 'local') return createLocalTransport(address.path, options);
  return address.kind === 'http' ? createHttpTransport(address, options) : createSshTransport(address, options);
}

function formatRefNames(refs: ReadonlyMap<string, string>): string {
  const more = refs.size > MAX_LISTED_REFS ? ` and ${refs.size - MAX_LISTED_REFS} more` : '';
  return [...refs.keys()].slice(0, MAX_LISTED_REFS).join(', ') + more;
}

export class CachedRepository implements Repository {
  readonly identity: string;
  readonly #options: RepositoryOptions;
  readonly #remote: Remote;
  readonly #disk: ObjectStoreCache;
  readonly #signatures: SignatureVerifier | undefined;
  readonly #branches = new LRUCache<string, RefTracker>({ max: 8 });
  /** Also caches missing commits, because proving that one is gone can require fetching the whole history. */
  readonly #oldCommits = new LRUCache<string, Promise<LoadedCommit | undefined>>({ max: 8, ttl: 3_600_000 });
  #sourceBranch: string | undefined;

  private constructor(options: RepositoryOptions, remote: Remote) {
    this.identity = getRepositoryIdentity(options.url);
    this.#options = options;
    this.#remote = remote;
    this.#disk = new ObjectStoreCache(options.cacheDirectory, this.identity);
    this.#signatures = options.allowedSignersFile ? new SignatureVerifier(options.allowedSignersFile) : undefined;
  }

  static async open(options: RepositoryOptions): Promise<Repository> {
    const address = parseAddress(options.url);
    return new CachedRepository(options, new Remote(await connect(address, options), formatAddress(address)));
  }

  listRefs(): Promise<Refs> {
    return this.#remote.refs();
  }

  async fetchSnapshot(requestedBranch: string | undefined, knownRefs?: Refs): Promise<Snapshot> {
    const { displayUrl } = this.#remote;
    const refs = knownRefs ?? (await this.listRefs());
    if (refs.branches.size === 0)
      throw new FatalError(`${displayUrl} is an empty repository. Push a first commit to it.`);
    const branch = requestedBranch?.replace(/^refs\/heads\//, '') || this.#findDefaultBranch(refs);
    const loaded = branch === undefined ? undefined : await this.#fetchTip(branch, refs);
    if (branch === undefined || loaded === undefined) {
      const missing = branch === undefined ? 'default branch' : `branch ${branch}`;
      throw new FatalError(
        `${displayUrl} has no ${missing}. Give one of its branches as --branch: ${formatRefNames(refs.branches)}.`,
      );
    }
    this.#sourceBranch = branch;
    await this.#signatures?.verify(loaded);
    return { branch, commit: loaded.commit, tree: loaded.tree };
  }

  async readBranch(branch: string, refs?: Refs): Promise<Snapshot | undefined> {
    const loaded = await this.#fetchTip(branch, refs ?? (await this.listRefs()));
    return loaded && { branch, commit: loaded.commit, tree: loaded.tree };
  }

  async fetchTree(commit: string): Promise<Tree | undefined> {
    if (!COMMIT_ID.test(commit)) return undefined;
    let finding = this.#oldCommits.get(commit);
    if (finding === undefined) {
      finding = this.#findCommit(commit);
      this.#oldCommits.set(commit, finding);
      finding.catch(() => this.#oldCommits.delete(commit));
    }
    const loaded = await finding;
    if (loaded) await this.#signatures?.verify(loaded);
    return loaded?.tree;
  }

  async fetchTag(tag: string, knownRefs?: Refs): Promise<{ commit: string; tree: Tree }> {
    const { tags, tagObjects } = knownRefs ?? (await this.listRefs());
    const commit = tags.get(tag);
    if (commit === undefined) {
      const advice = tags.size === 0 ? 'Push the tag to it.' : `Use one of its tags: ${formatRefNames(tags)}.`;
      throw new FatalError(`${this.#remote.displayUrl} has no tag ${tag}. ${advice}`);
    }
    const { tree } = await new RefTracker(this.#remote, this.#disk, commit).moveTo(commit, tagObjects?.get(tag));
    return { commit, tree };
  }

  async descendsFrom(commit: string, ancestor: string): Promise<boolean> {
    if (commit === ancestor) return true;
    if (!COMMIT_ID.test(commit) || !COMMIT_ID.test(ancestor)) return false;
    for (const { store } of this.#branches.values()) {
      const known = store && (await isAncestor(store, commit, ancestor));
      if (known !== undefined) return known;
    }
    const search = (starts: readonly string[]): Promise<boolean | undefined> =>
      searchHistory(this.#remote, starts, true, (store) => isAncestor(store, commit, ancestor));
    return (await fallBackIfNotOffered(search([commit]), async () => search(await this.#listSearchStarts()))) ?? false;
  }

  push(branch: string, parent: string | undefined, changes: Changes, message: string): Promise<string> {
    return this.#getTracker(branch).push(branch, parent, changes, message, this.#options);
  }

  close(): Promise<void> {
    this.#branches.clear();
    this.#oldCommits.clear();
    return this.#remote.close();
  }

  /** `git init --bare` points HEAD at a branch that may never be pushed. */
  #findDefaultBranch({ head, branches }: Refs): string | undefined {
    const others = [...branches.keys()].filter((name) => name !== (this.#options.statusBranch ?? 'rungs-status'));
    const usual = [head, ...COMMON_DEFAULT_BRANCHES].find((name) => name !== undefined && others.includes(name));
    return usual ?? (others.length === 1 ? others[0] : undefined);
  }

  #getTracker(branch: string): RefTracker {
    const tracker = this.#branches.get(branch) ?? new RefTracker(this.#remote, this.#disk, `refs/heads/${branch}`);
    this.#branches.set(branch, tracker);
    return tracker;
  }

  /** A branch can move between listing and fetching, and some servers then refuse the commit that they advertised. */
  async #fetchTip(branch: string, refs: Refs, relists = 0): Promise<LoadedCommit | undefined> {
    const commit = refs.branches.get(branch);
    if (commit === undefined) return undefined;
    try {
      return await this.#getTracker(branch).moveTo(commit);
    } catch (error) {
      if (!(error instanceof ObjectNotOfferedError) || relists === MAX_RELISTS) throw error;
      const now = await this.listRefs();
      if (now.branches.get(branch) === commit) throw error;
      return this.#fetchTip(branch, now, relists + 1);
    }
  }

  async #findCommit(commit: string): Promise<LoadedCommit | undefined> {
    for (const { store } of this.#branches.values()) {
      const loaded = store && (await loadCommit(store, commit));
      if (loaded) return loaded;
    }
    return fallBackIfNotOffered<LoadedCommit | undefined>(
      new RefTracker(this.#remote, this.#disk, commit).moveTo(commit),
      async () =>
        this.#remote.offersOldCommits
          ? undefined
          : searchHistory(this.#remote, await this.#listSearchStarts(), false, (store) => loadCommit(store, commit)),
    );
  }

  /** The commits from which to search history if the remote serves only ref tips. */
  async #listSearchStarts(): Promise<string[]> {
    const refs = await this.listRefs();
    const tip = refs.branches.get(this.#sourceBranch ?? this.#findDefaultBranch(refs) ?? '');
    return tip === undefined ? [...new Set(refs.branches.values())] : [tip];
  }
}
