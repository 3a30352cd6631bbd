import { LRUCache } from 'lru-cache';
import { MIB } from '../../api/limits.ts';
import type { Problem } from '../../api/problem.ts';
import { SingleFlight } from './single-flight.ts';

interface SizedResult {
  /** The size of the source text, as an estimate of memory use. */
  readonly bytes: number;
  readonly warnings?: readonly Problem[];
}

/**
 * An LRU cache in which concurrent requests for a key share one computation. Results may contain secrets and are never
 * persisted.
 */
export class ResultCache<Result extends SizedResult> {
  readonly #results = new LRUCache<string, Result>({ maxSize: 32 * MIB, sizeCalculation: ({ bytes }) => bytes + 512 });
  readonly #running = new SingleFlight<Result>();

  find(key: string): Result | undefined {
    return this.#results.get(key);
  }

  async get(key: string, compute: () => Promise<Result>): Promise<Result> {
    const computeAndStore = async (): Promise<Result> => {
      const result = await compute();
      // A warning means that the result is incomplete, so the next call computes it again.
      if (!result.warnings?.length) this.#results.set(key, result);
      return result;
    };
    return this.#results.get(key) ?? this.#running.run(key, computeAndStore);
  }
}
