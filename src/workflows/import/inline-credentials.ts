// An inline patch may exist only in the cluster, so the credentials in it must not be written to a file.
import { readDocuments } from '../../api/files/manifests.ts';
import { collectScalars, getNestedField, isList, isMap, type Json, type JsonMap } from '../../lib/json.ts';
import { writeYaml } from '../../lib/yaml/write.ts';
import { listPossibleCredentials } from '../add/index.ts';
import type { SecretTokens } from './secret-tokens.ts';

/** In a manifest, these keys name a Secret or one of its keys. */
const REFERENCE_KEY = /^(key|secretKey|name|path|from|op)$/;

/** A JSON patch operation, with its value under the key that its path ends in. */
function labelOperation(operation: Json): Json {
  const key = String(getNestedField(operation, 'path')).split('/').at(-1) ?? '';
  return { [key]: getNestedField(operation, 'value') };
}

/** The strings that may be credentials in a strategic merge patch or a JSON patch for objects of `kind`. */
export function listPatchCredentials(patch: Json, kind: Json | undefined): string[] {
  const fragment = isList(patch) ? patch.map(labelOperation) : patch;
  if ((kind ?? getNestedField(patch, 'kind')) === 'Secret') {
    const data = isList(patch) ? fragment : ['data', 'stringData'].map((key) => getNestedField(patch, key) ?? null);
    return collectScalars(data);
  }
  return listPossibleCredentials({ fragment }, [], () => true)
    .filter(({ key, text }) => !REFERENCE_KEY.test(key) && !/^\d+$|\$\{/.test(text))
    .map(({ text }) => text);
}

export function mapStrings(value: Json, transform: (text: string) => string): Json {
  if (isList(value)) return value.map((item) => mapStrings(item, transform));
  if (!isMap(value)) return typeof value === 'string' ? transform(value) : value;
  return Object.fromEntries(Object.entries(value).map(([key, item = null]) => [key, mapStrings(item, transform)]));
}

/** `values` from a Secret, with a token for each string and for each number that is too long to be a port or a count. */
export function maskSecretValues(tokens: SecretTokens, label: string, values: JsonMap): JsonMap {
  const mask = (value: Json): Json => {
    if (isList(value)) return value.map(mask);
    if (isMap(value)) return Object.fromEntries(Object.entries(value).map(([key, item = null]) => [key, mask(item)]));
    const isSuspect = typeof value === 'string' ? value !== '' : /\d{6}/.test(String(value));
    return isSuspect ? tokens.create({ label, value: tokens.reveal(String(value)) }) : value;
  };
  return mask(values) as JsonMap;
}

/** The kustomization keys `edits`, with a token for each possible credential in `patches`. */
export function maskInlinePatches(edits: JsonMap, tokens: SecretTokens): JsonMap {
  if (!isList(edits.patches)) return edits;
  const patches = (edits.patches as JsonMap[]).map((entry) => {
    if (typeof entry.patch !== 'string') return entry;
    const documents = readDocuments(Buffer.from(entry.patch), 'An inline patch').map(({ value }) => value);
    const kind = getNestedField(entry, 'target', 'kind');
    const credentials = new Set(documents.flatMap((document) => listPatchCredentials(document, kind)));
    if (credentials.size === 0) return entry;
    const mask = (value: string): string => (credentials.has(value) ? tokens.create({ label: 'patch', value }) : value);
    return { ...entry, patch: documents.map((document) => writeYaml(mapStrings(document, mask))).join('---\n') };
  });
  return { ...edits, patches };
}
