import { getNestedMap, isList, type Json } from '../../lib/json.ts';

/** helm reads numbers in a values file as floats, and prints those from this magnitude as `1e+06`. */
const MIN_EXPONENT_NOTATION = 1_000_000;
const MAX_INT64 = 2n ** 63n - 1n;

function isLargeInteger(value: Json | undefined): value is number | bigint {
  if (typeof value === 'bigint') return value <= MAX_INT64 && value >= -MAX_INT64;
  return Number.isSafeInteger(value) && Math.abs(value as number) >= MIN_EXPONENT_NOTATION;
}

/**
 * Builds `--set` arguments for the large integers in `values`, which helm then keeps as int64. Arguments are visible to
 * other processes, so values under the dotted names in `hidden` are skipped.
 */
export function buildLargeIntegerArguments(values: Json, hidden: readonly string[] = []): string[] {
  function visit(value: Json | undefined, path: string, name: string): string[] {
    if (hidden.includes(name)) return [];
    if (isLargeInteger(value)) return [`--set=${path}=${value}`];
    if (isList(value)) return value.flatMap((item, index) => visit(item, `${path}[${index}]`, name));
    return Object.entries(getNestedMap(value)).flatMap(([key, item]) => {
      const escaped = key.replace(/[\\.,=[]/g, '\\$&');
      return /^[^\0]+$/.test(key)
        ? visit(item, path ? `${path}.${escaped}` : escaped, name ? `${name}.${key}` : key)
        : [];
    });
  }
  return visit(values, '', '');
}
