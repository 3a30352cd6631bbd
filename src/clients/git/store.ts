import { type CommitObject, Errors, indexPack, type PromiseFsClient, readCommit, readObject } from 'isomorphic-git';
import type { ObjectReader } from './commit-tree.ts';
import { DeltaBaseCache } from './delta-bases.ts';
import { sha1 } from './object-id.ts';

const GITDIR = '/git';
const PERSISTED_PATHS = /^\/git\/(objects\/pack\/|shallow$)/;
const MAX_PACKS = 64;
const MIN_GROWTH_BYTES = 4 * 2 ** 20;

/** The common arguments of isomorphic-git calls. */
export interface GitDirectory {
  readonly fs: PromiseFsClient;
  readonly gitdir: string;
  readonly cache: Record<symbol, never>;
}

/** A file of the git directory. `hash` is its name in the disk cache. */
export interface StoreFile {
  readonly bytes: Buffer;
  readonly hash: string;
}

function createMemoryGitDirectory(files: Map<string, StoreFile>): GitDirectory {
  const notFound = Object.assign(new Error('no such file'), { code: 'ENOENT' });
  const file = (path: string): Buffer => {
    const found = files.get(path);
    if (found === undefined) throw notFound;
    return found.bytes;
  };
  const stat = async (path: string): Promise<object> => {
    if (path !== GITDIR) file(path);
    return { isDirectory: () => path === GITDIR, isFile: () => path !== GITDIR };
  };
  const noop = async (): Promise<void> => undefined;
  const promises = {
    // isomorphic-git calls this without a path for every object, to detect a promise-based fs.
    async readFile(path?: string, options?: string | { encoding?: string }) {
      if (path === undefined) return undefined;
      const bytes = file(path);
      if (typeof options === 'string' || options?.encoding) return bytes.toString();
      // isomorphic-git copies and retains a Buffer, but only wraps an ArrayBuffer.
      return bytes.length === bytes.buffer.byteLength ? bytes.buffer : bytes;
    },
    async writeFile(path: string, content: string | Buffer) {
      const bytes = Buffer.isBuffer(content) ? content : Buffer.from(content);
      files.set(path, { bytes, hash: sha1(bytes) });
    },
    readdir: async (path: string) =>
      [...files.keys()].filter((name) => name.startsWith(`${path}/`)).map((name) => name.slice(path.length + 1)),
    unlink: async (path: string) => files.delete(path),
    stat,
    lstat: stat,
    mkdir: noop,
    rmdir: noop,
    readlink: noop,
    symlink: noop,
  };
  return { fs: { promises }, gitdir: GITDIR, cache: {} };
}

/**
 * An in-memory git directory; isomorphic-git loads whole packs into memory in any case. It is append-only and lives as
 * long as a Tree references it, so no fetch, cleanup or other process can remove objects from a reader.
 */
export class ObjectStore implements ObjectReader {
  readonly #files: Map<string, StoreFile>;
  readonly #directory: GitDirectory;
  readonly #bases = new DeltaBaseCache();
  #reads = 0;

  constructor(files: Iterable<readonly [string, StoreFile]> = []) {
    this.#files = new Map(files);
    this.#directory = createMemoryGitDirectory(this.#files);
  }

  get files(): ReadonlyMap<string, StoreFile> {
    return this.#files;
  }

  /** Whether the remote has history older than the fetched commits. */
  get shallow(): boolean {
    return this.#files.has(`${GITDIR}/shallow`);
  }

  /** Whether the store has grown enough to be replaced by a new shallow fetch. */
  get needsCompaction(): boolean {
    const packs = [...this.#files].filter(([path]) => path.endsWith('.pack'));
    const [first = 0, ...later] = packs.map(([, { bytes }]) => bytes.length);
    const growth = later.reduce((sum, size) => sum + size, 0);
    return packs.length >= MAX_PACKS || growth > Math.max(first, MIN_GROWTH_BYTES);
  }

  /** Runs `operation` on a copy, and keeps the added packs only if it succeeds. */
  async extend(operation: (directory: GitDirectory) => Promise<unknown>): Promise<void> {
    const staged = new Map(this.#files);
    await operation(createMemoryGitDirectory(staged));
    for (const [path, file] of staged) if (PERSISTED_PATHS.test(path)) this.#files.set(path, file);
  }

  addPack(pack: Buffer): Promise<void> {
    return this.extend(async (directory) => {
      const filepath = `objects/pack/pack-${pack.subarray(-20).toString('hex')}.pack`;
      await directory.fs.promises.writeFile(`${GITDIR}/${filepath}`, pack);
      await indexPack({ ...directory, dir: GITDIR, filepath });
    });
  }

  /** Returns undefined if the commit is not in the store. */
  async commit(oid: string): Promise<CommitObject | undefined> {
    try {
      return (await readCommit({ ...this.#directory, oid })).commit;
    } catch (error) {
      if (error instanceof Errors.NotFoundError) return undefined;
      throw error;
    }
  }

  async readObject(oid: string): Promise<Buffer> {
    // Packs are opened lazily, so the cache is attached periodically. It only benefits readers of many files.
    if (++this.#reads % 100 === 0) await this.#bases.attachTo(this.#directory.cache);
    return (await readObject({ ...this.#directory, oid, format: 'content' })).object as Buffer;
  }
}
