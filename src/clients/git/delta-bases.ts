import { LRUCache } from 'lru-cache';
import { MIB } from '../../api/limits.ts';

interface DeltaBase {
  readonly object: Uint8Array;
}

const ENTRY_OVERHEAD_BYTES = 200;

/**
 * git stores similar files as chains of up to 50 deltas, and isomorphic-git can inflate a whole chain for each file.
 * This replaces its private `offsetCache` with a bounded one that holds every base. package.json therefore pins
 * isomorphic-git, and test/clients/git/store.test.ts fails if a release stops using this cache.
 */
export class DeltaBaseCache {
  readonly #bases = new LRUCache<string, DeltaBase>({
    maxSize: 2 * MIB,
    sizeCalculation: ({ object }) => object.length + ENTRY_OVERHEAD_BYTES,
  });

  /** Attaches this cache to each pack that isomorphic-git has opened through its `cache` argument. */
  async attachTo(cache: Record<symbol, Map<string, Promise<object>>>): Promise<void> {
    const key = Object.getOwnPropertySymbols(cache).find(({ description }) => description === 'PackfileCache');
    for (const [packName, pack] of (key && cache[key]) ?? []) {
      const offsetCache = new Proxy(
        {},
        {
          get: (_, offset: string) => this.#bases.get(offset + packName),
          set: (_, offset: string, base: DeltaBase) => Boolean(this.#bases.set(offset + packName, base)),
        },
      );
      // isomorphic-git writes to `offsetCache` only when `readDepth` is above 3.
      Object.assign(await pack, { offsetCache, readDepth: Number.POSITIVE_INFINITY });
    }
  }
}
