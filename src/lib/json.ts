/** Integers past 2^53 are bigints, so that they reach the API server exactly as written. */
export type Json = null | boolean | number | bigint | string | readonly Json[] | JsonMap;

export interface JsonMap {
  readonly [key: string]: Json | undefined;
}

export function isMap(value: unknown): value is JsonMap {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

export function isList(value: unknown): value is readonly Json[] {
  return Array.isArray(value);
}

/** The value at the path `keys`, or undefined if a key is missing or its parent is not a map. */
export function getNestedField(value: unknown, ...keys: readonly string[]): Json | undefined {
  let current = value;
  for (const key of keys) {
    if (!isMap(current) || !Object.hasOwn(current, key)) return undefined;
    current = current[key];
  }
  return current as Json | undefined;
}

/** The map at the path `keys`, or an empty one. */
export function getNestedMap(value: unknown, ...keys: readonly string[]): JsonMap {
  const current = getNestedField(value, ...keys);
  return isMap(current) ? current : {};
}

/** The list at the path `keys`, or an empty one. */
export function getNestedList(value: unknown, ...keys: readonly string[]): readonly Json[] {
  const current = getNestedField(value, ...keys);
  return isList(current) ? current : [];
}

/**
 * Every non-empty string and every number in `value`, at any depth, as text: what to redact if `value` is secret.
 * Booleans are included only with `booleans`, because any message may contain `true` or `false`.
 */
export function collectScalars(value: Json | undefined, { booleans = false } = {}): string[] {
  const scalars: string[] = [];
  const visit = (item: Json | undefined): void => {
    if (item === undefined || item === null || item === '') return;
    if (typeof item === 'object') for (const child of Object.values(item)) visit(child);
    else if (booleans || typeof item !== 'boolean') scalars.push(String(item));
  };
  visit(value);
  return scalars;
}

/** A copy with the value under `keys` set, or removed when `value` is undefined. With nothing to remove, `map` itself. */
export function setNestedField<T extends JsonMap>(map: T, keys: readonly string[], value: Json | undefined): T {
  const key = keys[0];
  if (key === undefined || (value === undefined && !Object.hasOwn(map, key))) return map;
  if (keys.length > 1) {
    const child = getNestedMap(map, key);
    const changed = setNestedField(child, keys.slice(1), value);
    return changed === child ? map : { ...map, [key]: changed };
  }
  if (value !== undefined) return { ...map, [key]: value };
  const { [key]: _removed, ...others } = map;
  return others as T;
}

/** JSON with sorted keys and exact bigints: equal values give equal text. */
export function canonicalJson(value: unknown): string {
  if (typeof value === 'bigint') return value.toString();
  if (typeof value !== 'object' || value === null) return JSON.stringify(value) ?? 'null';
  // Unlike `join`, concatenation does not copy the text again at each depth.
  let text = '';
  if (Array.isArray(value)) {
    for (const item of value) text += `${text && ','}${canonicalJson(item)}`;
    return `[${text}]`;
  }
  const keys = Object.keys(value);
  // `sort` allocates even for sorted input, which generated schemas are.
  if (keys.some((key, index) => index > 0 && key < (keys[index - 1] as string))) keys.sort();
  for (const key of keys) {
    const item = (value as JsonMap)[key];
    if (item !== undefined) text += `${text && ','}${JSON.stringify(key)}:${canonicalJson(item)}`;
  }
  return `{${text}}`;
}

/** Whether `canonicalJson` would give the same text, without serializing. */
export function isJsonEqual(left: unknown, right: unknown): boolean {
  if (left === right) return true;
  if (Array.isArray(left)) {
    return Array.isArray(right) && left.length === right.length && left.every((item, i) => isJsonEqual(item, right[i]));
  }
  if (!isMap(left) || !isMap(right)) {
    const scalars = !isMap(left) && !isMap(right) && !Array.isArray(right);
    return scalars && canonicalJson(left) === canonicalJson(right);
  }
  let unmatched = 0;
  for (const key of Object.keys(left)) {
    if (left[key] === undefined) continue;
    if (!Object.hasOwn(right, key) || right[key] === undefined || !isJsonEqual(left[key], right[key])) return false;
    unmatched++;
  }
  for (const key of Object.keys(right)) if (right[key] !== undefined) unmatched--;
  return unmatched === 0;
}

/** Undefined if `content` is not JSON. */
export function parseJson(content: { toString(): string }): unknown {
  try {
    return JSON.parse(content.toString());
  } catch {
    return undefined;
  }
}
