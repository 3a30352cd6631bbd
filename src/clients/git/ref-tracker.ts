import pLimit from 'p-limit';
import { FatalError } from '../../api/problem.ts';
import type { Tree } from '../../api/tree.ts';
import { GitDirectoryNode } from './commit-tree.ts';
import type { ObjectStoreCache } from './disk-cache.ts';
import type { Remote } from './remote.ts';
import { ObjectStore } from './store.ts';
import { createTree } from './tree.ts';
import type { Changes, CommitOptions } from './types.ts';
import { writeCommit } from './write-commit.ts';

/** A commit whose files are all in `store`. */
export interface LoadedCommit {
  readonly store: ObjectStore;
  readonly commit: string;
  readonly root: GitDirectoryNode;
  readonly tree: Tree;
}

/** Undefined when the commit is not in the store. */
export async function loadCommit(
  store: ObjectStore,
  commit: string,
  previous?: LoadedCommit,
): Promise<LoadedCommit | undefined> {
  const found = await store.commit(commit);
  if (found === undefined) return undefined;
  const root = GitDirectoryNode.open(store, found.tree, previous?.root);
  return { store, commit, root, tree: createTree(root) };
}

/**
 * Tracks one ref: a shallow fetch, then incremental fetches, and a new shallow fetch once the store needs compaction.
 */
export class RefTracker {
  readonly #remote: Remote;
  readonly #disk: ObjectStoreCache;
  readonly #cacheKey: string;
  readonly #mutex = pLimit(1);
  #current: LoadedCommit | undefined;

  constructor(remote: Remote, disk: ObjectStoreCache, cacheKey: string) {
    this.#remote = remote;
    this.#disk = disk;
    this.#cacheKey = cacheKey;
  }

  get store(): ObjectStore | undefined {
    return this.#current?.store;
  }

  /** `want` is the oid to request: the tag object, if an annotated tag points to `commit`. */
  moveTo(commit: string, want = commit): Promise<LoadedCommit> {
    return this.#mutex(() => this.#moveTo(commit, want));
  }

  push(
    branch: string,
    parent: string | undefined,
    changes: Changes,
    message: string,
    options: CommitOptions,
  ): Promise<string> {
    return this.#mutex(async () => {
      const store = parent ? (await this.#moveTo(parent, parent)).store : new ObjectStore();
      const { commit, pack } = await writeCommit(store, parent, changes, message, options);
      await this.#remote.push(branch, parent, commit, pack);
      // Leaving the commit out makes the next read replace the store.
      if (store.needsCompaction) return commit;
      await store.addPack(pack);
      await this.#setCurrent(store, commit);
      return commit;
    });
  }

  async #moveTo(commit: string, want: string): Promise<LoadedCommit> {
    if (this.#current === undefined) {
      const saved = await this.#disk.load(this.#cacheKey);
      this.#current = saved && (await loadCommit(saved.store, saved.tip));
    }
    const loaded = this.#current;
    if (loaded?.commit === commit) return loaded;
    if (loaded && (await loaded.store.commit(commit))) return this.#setCurrent(loaded.store, commit);

    const base = loaded?.store.needsCompaction ? undefined : loaded;
    const store = base?.store ?? new ObjectStore();
    // `depth` is omitted from an incremental fetch, because it makes the remote resend the whole tree.
    await this.#remote.fetch(store, base ? { want, have: base.commit } : { want, depth: 1 });
    return this.#setCurrent(store, commit);
  }

  async #setCurrent(store: ObjectStore, commit: string): Promise<LoadedCommit> {
    const loaded = await loadCommit(store, commit, this.#current);
    if (loaded === undefined)
      throw new FatalError(`${this.#remote.displayUrl} did not send commit ${commit}. Try again.`);
    this.#current = loaded;
    await this.#disk.save(this.#cacheKey, store, commit);
    return loaded;
  }
}
