import { ObjectNotOfferedError, type Remote } from './remote.ts';
import { ObjectStore } from './store.ts';

/** The last depth is the value that git sends for `--unshallow`. */
const DEPTHS = [32, 1024, 2 ** 31 - 1];

/** Returns undefined if the store's history is too shallow to decide. */
export async function isAncestor(store: ObjectStore, commit: string, ancestor: string): Promise<boolean | undefined> {
  const seen = new Set([commit]);
  let complete = true;
  for (const oid of seen) {
    if (oid === ancestor) return true;
    const found = await store.commit(oid);
    if (found === undefined) complete = false;
    for (const parent of found?.parent ?? []) seen.add(parent);
  }
  return complete ? false : undefined;
}

/** Runs `query` on temporary stores with increasing fetch depth from each of `starts`, until it returns a result. */
export async function searchHistory<T>(
  remote: Remote,
  starts: readonly string[],
  commitsOnly: boolean,
  query: (store: ObjectStore) => Promise<T | undefined>,
): Promise<T | undefined> {
  for (const want of starts) {
    for (const depth of DEPTHS) {
      const store = new ObjectStore();
      await remote.fetch(store, { want, depth, commitsOnly });
      const found = await query(store);
      if (found !== undefined) return found;
      if (!store.shallow) break;
    }
  }
  return undefined;
}

export async function fallBackIfNotOffered<T>(operation: Promise<T>, fallback: () => Promise<T>): Promise<T> {
  try {
    return await operation;
  } catch (error) {
    if (error instanceof ObjectNotOfferedError) return fallback();
    throw error;
  }
}
