import { LRUCache } from 'lru-cache';
import { LIMITS } from '../api/limits.ts';
import type { Tree } from '../api/tree.ts';
import { createMemoryTree } from '../clients/git/index.ts';
import type { DiskCache } from '../lib/disk-cache.ts';
import type { Files } from './archive.ts';
import { createUnreachableError } from './errors.ts';
import type { CacheRequest, ResponseCache } from './response-cache.ts';

/** The approximate memory overhead of one cached file. */
const FILE_OVERHEAD_BYTES = 256;

/**
 * `files` is absent if the content is unchanged. `stamp` is the cache validator, and its name is part of the on-disk
 * format.
 */
export interface FetchResult<CacheValidator> {
  readonly files?: Files;
  readonly stamp: CacheValidator;
}

export interface Download<CacheValidator> extends Omit<CacheRequest<unknown>, 'fetch'> {
  /** Must return `files` if `last` is undefined. */
  fetch(last: CacheValidator | undefined): Promise<FetchResult<CacheValidator>>;
}

export interface Content {
  readonly id: string;
  readonly tree: Tree;
}

interface DownloadRecord<CacheValidator> {
  readonly id: string;
  readonly stamp: CacheValidator;
}

/** Downloaded files, cached in memory and on disk by content id. */
export class DownloadCache {
  readonly #responses: ResponseCache;
  readonly #disk: DiskCache;
  readonly #memory = new LRUCache<string, Tree>({ maxSize: LIMITS.unpackedBytes });
  readonly #loading = new Map<string, Promise<Tree | undefined>>();
  /** Records whose files were evicted or corrupt. */
  readonly #evicted = new WeakSet<object>();

  constructor(responses: ResponseCache, disk: DiskCache) {
    this.#responses = responses;
    this.#disk = disk;
  }

  /** Identifies the current content without loading it. Returns the same object while the content is unchanged. */
  getRecord<CacheValidator>(download: Download<CacheValidator>): Promise<DownloadRecord<CacheValidator>> {
    const fetch = async (
      cached: DownloadRecord<CacheValidator> | undefined,
    ): Promise<DownloadRecord<CacheValidator>> => {
      const last = cached && !this.#evicted.has(cached) ? cached : undefined;
      const { files, stamp } = await download.fetch(last?.stamp);
      const id = files ? await this.#store(files) : (last?.id ?? '');
      if (!files) await this.#disk.touch(id);
      if (cached && cached.id !== id) this.#memory.delete(cached.id);
      if (cached && files) this.#evicted.delete(cached);
      return { id, stamp };
    };
    return this.#responses.get({ ...download, fetch });
  }

  async loadContent<CacheValidator>(download: Download<CacheValidator>): Promise<Content> {
    const record = await this.getRecord(download);
    const tree = await this.#load(record.id);
    if (tree) return { id: record.id, tree };

    this.#evicted.add(record);
    this.#responses.expire(download.key, record);
    const { id } = await this.getRecord({ ...download, forceRefresh: true });
    const reloaded = await this.#load(id);
    if (reloaded) return { id, tree: reloaded };
    throw createUnreachableError(
      'A download was evicted from the cache before it was read.',
      'Check that --cache-dir is writable.',
    );
  }

  async #store(files: Files): Promise<string> {
    const content = await createContent(files);
    this.#cacheInMemory(content, files);
    await this.#disk.write(content.id, files);
    return content.id;
  }

  async #load(id: string): Promise<Tree | undefined> {
    const read = (): Promise<Tree | undefined> => this.#read(id).finally(() => this.#loading.delete(id));
    return this.#memory.get(id) ?? this.#loading.getOrInsertComputed(id, read);
  }

  async #read(id: string): Promise<Tree | undefined> {
    const files = await this.#disk.read<Files>(id);
    const content = files instanceof Map ? await createContent(files) : undefined;
    if (!files || content?.id !== id) return undefined;
    this.#cacheInMemory(content, files);
    return content.tree;
  }

  #cacheInMemory({ id, tree }: Content, files: Files): void {
    const size = [...files.values()].reduce((sum, bytes) => sum + bytes.length + FILE_OVERHEAD_BYTES, 1);
    this.#memory.set(id, tree, { size: Math.min(size, this.#memory.maxSize) });
  }
}

async function createContent(files: Files): Promise<Content> {
  const tree = createMemoryTree(files);
  return { id: (await tree.id('')) ?? 'empty', tree };
}
