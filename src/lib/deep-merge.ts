import { getNestedField, isList, isMap, type Json, type JsonMap } from './json.ts';

export interface MergeOptions {
  /** A null in `override` deletes its key, as in a JSON merge patch. By default it is a value like any other. */
  readonly deleteNulls?: boolean;
  /** Called for each list in `override`. By default the list replaces `base`. */
  mergeList?(base: Json | undefined, override: readonly Json[]): Json;
}

/** Merges maps recursively, without modifying either argument. Any other value in `override` replaces `base`. */
export function deepMerge(base: Json | undefined, override: JsonMap, options?: MergeOptions): JsonMap;
export function deepMerge(base: Json | undefined, override: Json, options?: MergeOptions): Json;
export function deepMerge(base: Json | undefined, override: Json, options: MergeOptions = {}): Json {
  if (isList(override) && options.mergeList) return options.mergeList(base, override);
  if (!isMap(override)) return override;
  const merged = new Map(isMap(base) ? Object.entries(base) : []);
  for (const [key, value = null] of Object.entries(override)) {
    if (value === null && options.deleteNulls) merged.delete(key);
    else merged.set(key, deepMerge(getNestedField(base, key), value, options));
  }
  return Object.fromEntries(merged);
}
