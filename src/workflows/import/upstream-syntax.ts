// The small languages in Flux and Argo CD objects: version ranges, `helm --set` and kustomize image overrides.
import { isValidRange } from '../../api/version.ts';
import { getNestedField, isList, isMap, type Json, type JsonMap } from '../../lib/json.ts';
import { createUnsupportedError } from './owner.ts';

/** Helm's own limit. */
const MAX_LIST_INDEX = 65_536;

/** A Masterminds constraint as a node-semver range. Undefined if it has none, as with `!=`. */
export function translateRange(constraint: string): string | undefined {
  const range = constraint
    .replaceAll(',', ' ')
    .replaceAll('=>', '>=')
    .replaceAll('=<', '<=')
    .replace(/(?<=[<>=~^])\s+|(?<![\w.+-])v(?=\d)/g, '')
    .replace(/\s+/g, ' ')
    .trim();
  return isValidRange(range) ? range || '*' : undefined;
}

/** An SSH user name is not a credential. */
export function stripCredentials(address: string): string {
  const url = URL.parse(address);
  if (!url?.password && (!url?.username || url.protocol === 'ssh:')) return address;
  url.password = '';
  if (url.protocol !== 'ssh:') url.username = '';
  return url.href;
}

function splitUnescaped(text: string, separator: '.' | ','): string[] {
  const parts = [''];
  for (const [token] of text.matchAll(/\\.|./gs)) {
    if (token === separator) parts.push('');
    else parts[parts.length - 1] += token;
  }
  return parts;
}

function removeEscapes(text: string): string {
  return text.replace(/\\(.)/gs, '$1');
}

function parseSetScalar(text: string): Json {
  if (/^(true|false|null)$/i.test(text)) return JSON.parse(text.toLowerCase());
  if (!/^(0|[+-]\d+|[1-9]\d*)$/.test(text)) return text;
  const integer = BigInt(text);
  if (BigInt.asIntN(64, integer) !== integer) return text;
  return Number.isSafeInteger(Number(integer)) ? Number(integer) : integer;
}

/** The value of `--set` or, with `isString`, of `--set-string`. Commas separate items only within `{ }`. */
export function parseSetValue(text: string, isString = false): Json {
  const parseItem = (item: string): Json => (isString ? removeEscapes(item) : parseSetScalar(removeEscapes(item)));
  return /^\{.*\}$/s.test(text) ? splitUnescaped(text.slice(1, -1), ',').map(parseItem) : parseItem(text);
}

function setAtPath(parent: Json | undefined, [key, ...rest]: readonly (string | number)[], value: Json): Json {
  if (key === undefined) return value;
  if (typeof key === 'string')
    return { ...(isMap(parent) && parent), [key]: setAtPath(getNestedField(parent, key), rest, value) };
  if (key > MAX_LIST_INDEX) throw createUnsupportedError(`The list index ${key} is greater than ${MAX_LIST_INDEX}.`);
  const list = isList(parent) ? parent : [];
  return Array.from({ length: Math.max(list.length, key + 1) }, (_, index) =>
    index === key ? setAtPath(list[index], rest, value) : (list[index] ?? null),
  );
}

/** `values` with `value` at `path`, which is in `--set` syntax, such as `a.b[0].c\.d`. */
export function setValue(values: JsonMap, path: string, value: Json): JsonMap {
  const keys = splitUnescaped(path, '.').flatMap((part) => {
    const indexes = /(?<!\\)(\[\d+\])+$/.exec(part)?.[0] ?? '';
    return [removeEscapes(part.slice(0, part.length - indexes.length)), ...(indexes.match(/\d+/g) ?? []).map(Number)];
  });
  return setAtPath(values, keys, value) as JsonMap;
}

/** An argument of `kustomize edit set image`, as an entry of `images`. */
export function parseImageOverride(argument: string): JsonMap {
  const [, name, image = '', newTag, digest] = /^(?:([^=]+)=)?(.*?)(?::([^:/@]+))?(?:@(.+))?$/s.exec(argument) ?? [];
  const fields = Object.entries({ name: name ?? image, newName: name && image, newTag, digest });
  return Object.fromEntries(fields.filter(([, value]) => value && value !== '*'));
}
