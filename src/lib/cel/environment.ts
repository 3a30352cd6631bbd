import { Environment, Optional } from '@marcbachmann/cel-js';
import { chargeInlineBudget } from '../isolation/inline-budget.ts';
import { canonicalJson, isList, isMap, type Json } from '../json.ts';
import { writeYaml } from '../yaml/write.ts';

/** An expression that cannot be parsed or evaluated. The message is a sentence that quotes no variable's value. */
export class ExpressionError extends Error {
  /** Whether the cause is a missing key, such as the `status` of a newly created object. */
  readonly missingKey: boolean;

  constructor(message: string, missingKey = false) {
    super(message);
    this.missingKey = missingKey;
  }
}

/**
 * Integers become CEL ints. Objects become Maps, so that keys such as `constructor` do not resolve to the prototype.
 */
export function toCel(value: Json): unknown {
  chargeInlineBudget(1);
  if (typeof value === 'number') return Number.isSafeInteger(value) ? BigInt(value) : value;
  if (isList(value)) return value.map(toCel);
  if (!isMap(value)) return value;
  const map = new Map<string, unknown>();
  for (const [key, item] of Object.entries(value)) if (item !== undefined) map.set(key, toCel(item));
  return map;
}

export function fromCel(value: unknown): Json {
  if (value === null || typeof value === 'string' || typeof value === 'boolean') return value;
  if (typeof value === 'bigint') return Number.isSafeInteger(Number(value)) ? Number(value) : value;
  if (typeof value === 'number') {
    if (Number.isFinite(value)) return value;
    throw new ExpressionError('The result is not a finite number.');
  }
  if (Array.isArray(value)) return value.map(fromCel);
  if (value instanceof Optional) return value.hasValue() ? fromCel(value.value()) : null;
  if (value instanceof Uint8Array) return Buffer.from(value).toString('base64');
  if (value instanceof Date) return value.toISOString().replace('.000Z', 'Z');
  if (value instanceof Map || (isMap(value) && [null, Object.prototype].includes(Object.getPrototypeOf(value)))) {
    const entries = value instanceof Map ? [...value] : Object.entries(value);
    return Object.fromEntries(entries.map(([key, item]) => [String(key), fromCel(item)]));
  }
  if (value instanceof Object && 'seconds' in value && 'nanos' in value) {
    return `${Number(value.seconds) + Number(value.nanos) / 1e9}s`;
  }
  if (value instanceof Object && typeof value.valueOf() === 'bigint') return fromCel(value.valueOf());
  throw new ExpressionError('The result has no JSON form.');
}

function decodeBase64(text: string): string {
  if (/^[\w+/\s-]*={0,2}\s*$/.test(text)) return Buffer.from(text, 'base64').toString();
  throw new ExpressionError('fromBase64() was given text that is not base64.');
}

/** Checks `maxLength` before allocating the result, which would exceed the cost limit anyway. */
function replaceAll(text: string, old: string, replacement: string, maxLength: number): string {
  const parts = text.split(old);
  if (parts.length * replacement.length > maxLength) throw new ExpressionError('The result of replace() is too long.');
  return parts.join(replacement);
}

const ARITHMETIC: Readonly<Record<string, (left: number, right: number) => number>> = {
  '+': (left, right) => left + right,
  '-': (left, right) => left - right,
  '*': (left, right) => left * right,
  '/': (left, right) => left / right,
};

/** CEL, with the functions that manifests need. With `variables`, a map of names to types, any other name is an error. */
export function createEnvironment(maxStringLength: number, variables?: Readonly<Record<string, string>>): Environment {
  const environment = new Environment({
    unlistedVariablesAreDyn: variables === undefined,
    homogeneousAggregateLiterals: false,
    enableOptionalTypes: true,
  })
    .registerFunction('base64(string): string', (text: string) => Buffer.from(text).toString('base64'))
    .registerFunction('fromBase64(string): string', decodeBase64)
    .registerFunction('toJson(dyn): string', (value: unknown) => canonicalJson(fromCel(value)))
    .registerFunction('toYaml(dyn): string', (value: unknown) => writeYaml(fromCel(value)))
    .registerFunction('string.replace(string, string): string', (text: string, old: string, replacement: string) =>
      replaceAll(text, old, replacement, maxStringLength),
    );
  for (const [name, type] of Object.entries(variables ?? {})) environment.registerVariable(name, type);
  // JSON does not distinguish 2.0 from 2, so arithmetic must accept mixed int and double operands.
  for (const [operator, apply] of Object.entries(ARITHMETIC)) {
    const mixed = (left: number | bigint, right: number | bigint): number => apply(Number(left), Number(right));
    environment.registerOperator(`int ${operator} double: double`, mixed);
    environment.registerOperator(`double ${operator} int: double`, mixed);
  }
  return environment;
}
