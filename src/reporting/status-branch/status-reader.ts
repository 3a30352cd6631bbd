import { setImmediate } from 'node:timers/promises';
import { LRUCache } from 'lru-cache';
import { collectProblems } from '../../api/problem.ts';
import type { AppStatus } from '../../api/status.ts';
import type { Tree } from '../../api/tree.ts';
import { isJsonEqual } from '../../lib/json.ts';
import { decodeStatus, type StatusFile } from './codec.ts';
import { getStatusFileName } from './names.ts';

const MAX_CLUSTERS = 16;
const FILES_PER_YIELD = 25;

interface CacheEntry {
  readonly id: string;
  readonly file: StatusFile;
}

export function describeNewerFormat(path: string, format: number): string {
  return `${path} on the status branch has format ${format}, which a newer Rungs wrote.`;
}

/** Caches the decoded status files, one blob per file name. */
export class StatusReader {
  readonly #clusters = new LRUCache<string, Map<string, CacheEntry>>({ max: MAX_CLUSTERS });

  /** Caches `status` as the content of blob `id`, so that the blob is never decoded. */
  prime(cluster: string, name: string, id: string, status: AppStatus): void {
    this.#getCache(cluster).set(name, { id, file: { kind: 'status', status } });
  }

  /** The id of a cached blob that decodes to `status`. */
  getBlobId(cluster: string, name: string, status: AppStatus): string | undefined {
    const cached = this.#getCache(cluster).get(name);
    return cached?.file.kind === 'status' && isJsonEqual(cached.file.status, status) ? cached.id : undefined;
  }

  async readFile(tree: Tree, cluster: string, name: string): Promise<StatusFile | undefined> {
    const path = `${cluster}/${name}`;
    const id = await tree.id(path);
    if (id === undefined) return undefined;
    const cache = this.#getCache(cluster);
    const cached = cache.get(name);
    if (cached?.id === id) return cached.file;
    const bytes = await collectProblems([], () => tree.read(path));
    const decoded = bytes && decodeStatus(bytes);
    const misplaced = decoded?.kind === 'status' && getStatusFileName(decoded.status.app) !== name;
    const file: StatusFile = decoded === undefined || misplaced ? { kind: 'invalid' } : decoded;
    cache.set(name, { id, file });
    return file;
  }

  /** Returns the cluster's status files by name, skipping the keys of `except`. */
  async readDirectory(
    tree: Tree,
    cluster: string,
    except?: ReadonlyMap<string, unknown>,
  ): Promise<Map<string, StatusFile>> {
    const files = new Map<string, StatusFile>();
    for (const { name } of (await collectProblems([], () => tree.list(cluster))) ?? []) {
      const file = name.endsWith('.yaml') && !except?.has(name) && (await this.readFile(tree, cluster, name));
      if (!file) continue;
      // Nothing here awaits I/O, so without yielding a large directory would delay requests and Lease renewal.
      if (files.set(name, file).size % FILES_PER_YIELD === 0) await setImmediate();
    }
    const cache = this.#getCache(cluster);
    for (const name of cache.keys()) if (!files.has(name) && !except?.has(name)) cache.delete(name);
    return files;
  }

  #getCache(cluster: string): Map<string, CacheEntry> {
    const cache = this.#clusters.get(cluster) ?? new Map<string, CacheEntry>();
    this.#clusters.set(cluster, cache);
    return cache;
  }
}
