import { LRUCache } from 'lru-cache';
import { MIB } from '../../api/limits.ts';
import { type Location, ValidationError } from '../../api/problem.ts';
import { getScope } from '../../lib/isolation/scope.ts';
import type { Json } from '../../lib/json.ts';
import type { SourceFile } from './directory.ts';
import { runTask } from './render-limiter.ts';
import { SingleFlight } from './single-flight.ts';
import type { Task } from './task.ts';

export type ReadDocuments = (file: SourceFile) => Promise<readonly { readonly value: Json; readonly at: Location }[]>;

/** Parsed size is estimated as the source size plus a fixed overhead per document, which dominates for small ones. */
const MAX_CACHE_BYTES = 32 * MIB;
const DOCUMENT_OVERHEAD_BYTES = 1024;

/** Caches parse results by blob id, so that identical files at different paths are parsed once. */
export class FileCache<Item extends { readonly at: Location }> {
  readonly #parsed = new LRUCache<string, readonly Item[]>({ maxSize: MAX_CACHE_BYTES });
  readonly #failures = new LRUCache<string, ValidationError>({ max: 100 });
  readonly #running = new SingleFlight<readonly Item[]>();

  find(id: string, file: string): readonly Item[] | undefined {
    const items = this.#parsed.get(id);
    if (items?.[0] === undefined || items[0].at.file === file) return items;
    return items.map((item) => ({ ...item, at: { ...item.at, file } }));
  }

  /** Parses `source` synchronously. For use inside a Task. */
  read(source: SourceFile, parse: (bytes: Uint8Array, file: string) => readonly Item[]): readonly Item[] {
    return this.find(source.id, source.file) ?? this.#store(source, parse(source.bytes, source.file));
  }

  /** Parses `source` with `task`, within the limits of the running render. */
  async load(source: SourceFile, task: Task<SourceFile, readonly Item[]>): Promise<readonly Item[]> {
    const { id, file } = source;
    const cached = this.find(id, file);
    if (cached) return cached;
    const key = `${id} ${file}`;
    const failure = this.#failures.get(key);
    if (failure) throw failure;
    return this.#running.run(key, async () => {
      try {
        return this.#store(source, await runTask(task, source, { file }));
      } catch (error) {
        // An aborted render says nothing about the file.
        if (error instanceof ValidationError && !getScope().signal?.aborted) this.#failures.set(key, error);
        throw error;
      }
    });
  }

  #store({ id, bytes }: SourceFile, items: readonly Item[]): readonly Item[] {
    this.#parsed.set(id, items, { size: bytes.length + DOCUMENT_OVERHEAD_BYTES * Math.max(items.length, 1) });
    return items;
  }
}
