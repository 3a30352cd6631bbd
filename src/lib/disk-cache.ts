import { hash, randomUUID } from 'node:crypto';
import { mkdir, readdir, readFile, rename, rm, stat, utimes, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { deserialize, serialize } from 'node:v8';
import { constants, zstdCompress, zstdDecompress } from 'node:zlib';

/** The minimum disk usage of a file. */
const BLOCK_BYTES = 4096;
/** Eviction runs each time this fraction of `maxBytes` has been written. */
const EVICTION_FRACTION = 1 / 16;
const ZSTD_PARAMETERS = { [constants.ZSTD_c_compressionLevel]: 1, [constants.ZSTD_c_checksumFlag]: 1 };

/**
 * An LRU cache in a directory that several processes may share. Writes are atomic. No method rejects: every value can
 * be fetched again, so a full disk only costs time.
 */
export class DiskCache {
  readonly #directory: string;
  readonly #maxBytes: number;
  #bytesSinceEviction = Number.POSITIVE_INFINITY;

  constructor(directory: string, maxBytes: number) {
    this.#directory = directory;
    this.#maxBytes = maxBytes;
  }

  /** Returns undefined for a missing or corrupt file. The zstd checksum detects corruption. */
  async read<T>(key: string): Promise<T | undefined> {
    try {
      return deserialize(
        await promisify(zstdDecompress)(await readFile(this.#getPath(key)), { chunkSize: 256 * 1024 }),
      );
    } catch {
      return undefined;
    }
  }

  async write(key: string, value: unknown): Promise<void> {
    const temporaryFile = join(this.#directory, `${randomUUID()}.draft`);
    try {
      const bytes = await promisify(zstdCompress)(serialize(value), { params: ZSTD_PARAMETERS });
      await mkdir(this.#directory, { recursive: true, mode: 0o700 });
      await writeFile(temporaryFile, bytes, { mode: 0o600 });
      await rename(temporaryFile, this.#getPath(key));
      this.#bytesSinceEviction += Math.max(bytes.length, BLOCK_BYTES);
      if (this.#bytesSinceEviction >= this.#maxBytes * EVICTION_FRACTION) await this.#evict();
    } catch {
      await rm(temporaryFile, { force: true }).catch(() => undefined);
    }
  }

  /** Marks `key` as recently used. Returns false if it is not cached. */
  touch(key: string): Promise<boolean> {
    const now = new Date();
    return utimes(this.#getPath(key), now, now).then(
      () => true,
      () => false,
    );
  }

  #getPath(key: string): string {
    return join(this.#directory, `sha256-${hash('sha256', key)}`);
  }

  async #evict(): Promise<void> {
    this.#bytesSinceEviction = 0;
    const paths = (await readdir(this.#directory)).map((name) => join(this.#directory, name));
    const results = await Promise.allSettled(paths.map(async (path) => ({ path, stats: await stat(path) })));
    const files = results.flatMap((result) => (result.status === 'fulfilled' ? [result.value] : []));
    let totalBytes = 0;
    for (const { path, stats } of files.sort((left, right) => right.stats.mtimeMs - left.stats.mtimeMs)) {
      totalBytes += Math.max(stats.size, BLOCK_BYTES);
      if (totalBytes > this.#maxBytes) await rm(path, { force: true });
    }
  }
}
