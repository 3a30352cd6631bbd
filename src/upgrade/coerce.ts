import type { Declaration } from '../api/package.ts';
import { isJsonEqual, isList, isMap, type Json } from '../lib/json.ts';

const INTEGER = /^[+-]?\d+$/;
const DECIMAL = /^[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?$/i;
const TRUE = /^(true|yes|on)$/i;
const FALSE = /^(false|no|off)$/i;

/**
 * Converts `value` to the declared type, or returns undefined if it cannot. `typed` is the value's source text in the
 * app file.
 */
export function coerce(declaration: Declaration, value: Json, typed?: string): Json | undefined {
  const { type } = declaration;
  if (value === null) return null;
  // With a string default and no type, `1.10` and `010` are strings: as numbers they would lose digits.
  if (type === undefined) return typeof declaration.default === 'string' ? (typed ?? value) : value;
  if (isList(value)) return type === 'array' ? value : undefined;
  if (isMap(value)) return type === 'map' ? value : undefined;
  if (type === 'string') return typed ?? String(value);
  // A value from a Secret is a string, often with a trailing newline.
  const text = String(value).trim();
  if (type === 'boolean') return TRUE.test(text) || (FALSE.test(text) ? false : undefined);
  if (type === 'array' || type === 'map') return undefined;
  if (INTEGER.test(text)) return Number.isSafeInteger(Number(text)) ? Number(text) : BigInt(text);
  const number = DECIMAL.test(text) ? Number(text) : Number.NaN;
  return (type === 'integer' ? Number.isSafeInteger(number) : Number.isFinite(number)) ? number : undefined;
}

/** Compares values after coercion. `256` equals `"256"`, with or without a declared type. */
export function isSameValue(declaration: Declaration, left: Json, right: Json): boolean {
  const [one, other] = [left, right].map((value) => coerce(declaration, value) ?? value);
  const scalars = [one, other].every((value) => typeof value !== 'object');
  return scalars ? String(one) === String(other) : isJsonEqual(one, other);
}
