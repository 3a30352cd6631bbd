import { randomUUID } from 'node:crypto';
import { mkdir, readdir, readFile, rename, rm, stat, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { sha1 } from './object-id.ts';
import { ObjectStore, type StoreFile } from './store.ts';

const MAX_ENTRIES = 100;
const MAX_BYTES = 512 * 2 ** 20;
const MANIFEST = 'manifest';

interface Manifest {
  readonly tip: string;
  readonly files: readonly (readonly [path: string, hash: string])[];
}

async function writeAtomically(file: string, content: Uint8Array | string): Promise<void> {
  const temporaryFile = `${file}.${randomUUID()}`;
  await writeFile(temporaryFile, content);
  await rename(temporaryFile, file);
}

async function readVerified(directory: string, hash: string): Promise<StoreFile> {
  const bytes = await readFile(join(directory, hash));
  if (sha1(bytes) !== hash) throw new Error(`${hash} is damaged`);
  return { bytes, hash };
}

async function measureDirectory(directory: string): Promise<{ directory: string; time: number; bytes: number }> {
  const names = await readdir(directory).catch(() => []);
  const files = await Promise.all(names.map((name) => stat(join(directory, name)).catch(() => ({ size: 0 }))));
  const time = (await stat(directory)).mtimeMs;
  return { directory, time, bytes: files.reduce((sum, { size }) => sum + size, 0) };
}

/**
 * Persists object stores, one entry per branch, tag or old commit, so that the next process can skip a fetch. Files are
 * content-addressed and verified on load, so a crash, corruption or a concurrent process costs at most one fetch. For
 * that reason errors are ignored and there is no lock.
 */
export class ObjectStoreCache {
  readonly #root: string;
  readonly #identity: string;

  constructor(cacheDirectory: string, identity: string) {
    this.#root = join(cacheDirectory, 'git');
    this.#identity = identity;
  }

  async load(cacheKey: string): Promise<{ store: ObjectStore; tip: string } | undefined> {
    const directory = this.#getDirectory(cacheKey);
    try {
      const manifest = await readVerified(directory, await readFile(join(directory, MANIFEST), 'utf8'));
      const { tip, files } = JSON.parse(manifest.bytes.toString()) as Manifest;
      const loaded = files.map(async ([path, hash]) => [path, await readVerified(directory, hash)] as const);
      return { tip, store: new ObjectStore(await Promise.all(loaded)) };
    } catch {
      await rm(directory, { recursive: true, force: true }).catch(() => undefined);
      return undefined;
    }
  }

  async save(cacheKey: string, store: ObjectStore, tip: string): Promise<void> {
    await this.#write(this.#getDirectory(cacheKey), store, tip).catch(() => undefined);
  }

  #getDirectory(cacheKey: string): string {
    return join(this.#root, sha1(`${this.#identity}\0${cacheKey}`));
  }

  async #write(directory: string, store: ObjectStore, tip: string): Promise<void> {
    const files = [...store.files];
    const manifest = JSON.stringify({ tip, files: files.map(([path, { hash }]) => [path, hash]) } satisfies Manifest);
    const desired = new Map<string, Buffer | string>(files.map(([, { hash, bytes }]) => [hash, bytes]));
    desired.set(sha1(manifest), manifest);

    const created = await mkdir(directory, { recursive: true, mode: 0o700 });
    const present = await readdir(directory);
    for (const [hash, content] of desired)
      if (!present.includes(hash)) await writeAtomically(join(directory, hash), content);
    await writeAtomically(join(directory, MANIFEST), sha1(manifest));
    const stale = present.filter((name) => name !== MANIFEST && !desired.has(name));
    await Promise.all(stale.map((name) => rm(join(directory, name), { force: true })));
    if (created !== undefined) await this.#evictOldest();
  }

  async #evictOldest(): Promise<void> {
    const entries = await Promise.all(
      (await readdir(this.#root)).map((name) => measureDirectory(join(this.#root, name))),
    );
    let total = 0;
    for (const [index, { directory, bytes }] of entries.sort((left, right) => right.time - left.time).entries()) {
      total += bytes;
      if (index >= MAX_ENTRIES || (index > 0 && total > MAX_BYTES))
        await rm(directory, { recursive: true, force: true });
    }
  }
}
