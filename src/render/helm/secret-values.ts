import { posix } from 'node:path';
import { isSecret, type Manifest } from '../../api/object.ts';
import { collectScalars, isList, isMap, type Json, type JsonMap } from '../../lib/json.ts';
import { isChartCredential } from '../../secrets/credential-names.ts';
import type { SecretValue, UserValue } from '../common/types.ts';
import { collectLeaves } from '../objects/leaves.ts';
import { listSecretStrings } from '../objects/secrets.ts';
import type { Chart } from './chart.ts';
import { extractActions } from './chart-features.ts';

/** Shorter values occur inside unrelated strings by chance. */
const MIN_SUBSTRING_LENGTH = 4;

export function listUserValues(value: Json | undefined, path: UserValue['path'] = [], label = ''): UserValue[] {
  if (isList(value)) return value.flatMap((item, index) => listUserValues(item, [...path, index], label));
  if (isMap(value)) {
    const getLabel = (key: string): string => (key === 'value' ? String(value.name ?? label) : key);
    return Object.entries(value).flatMap(([key, item]) => listUserValues(item, [...path, key], getLabel(key)));
  }
  if (value === undefined || value === null || value === '' || typeof value === 'boolean') return [];
  const firstIndex = path.findIndex((key) => typeof key === 'number');
  const name = (firstIndex < 0 ? path : path.slice(0, firstIndex)).join('.');
  const text = String(value);
  return [
    {
      path,
      name,
      key: label,
      text,
      credential: isChartCredential(label, text),
    },
  ];
}

/**
 * Finds the values that are credentials or end up in a Secret: verbatim, inside a URL or file, or hashed. A value
 * counts as hashed if a Secret's template reads it and no other object contains it.
 */
export function findSecretValues(params: JsonMap, manifests: readonly Manifest[], chart: Chart): SecretValue[] {
  const userValues = listUserValues(params);
  const secrets = manifests.filter(({ object }) => isSecret(object));
  const texts = secrets.flatMap(({ object }) => listSecretStrings(object));
  const [whole, joined] = [new Set(texts), texts.join('\0')];
  const keysReadBySecrets =
    userValues.length > 0 && secrets.length > 0 ? findKeysReadByTemplates(secrets, chart) : new Set<unknown>();
  let publicText: string | undefined;
  let names: Set<string> | undefined;
  return userValues.flatMap((value) => {
    const { text, path } = value;
    if (whole.has(text)) return { ...value, shown: false };
    const contained = listEncodings(text).some((encoded) => joined.includes(encoded));
    if (!contained && !value.credential && !path.some((key) => keysReadBySecrets.has(key))) return [];
    names ??= listPublicNames(manifests);
    if (names.has(text) && !/pass(word)?$/i.test(value.name)) return [];
    if (value.credential) return { ...value, shown: false };
    publicText ??= manifests.flatMap(({ object }) => (isSecret(object) ? [] : collectScalars(object))).join('\0');
    const shown = containsWord(publicText, text);
    return contained || !shown ? { ...value, shown } : [];
  });
}

/** Object names and referenced Secret keys are public, as in `envFromSecret: db`. */
export function listPublicNames(manifests: readonly Manifest[]): Set<string> {
  const namePath = /^\nmetadata\nname(space)?$|secretName$|secret(Key)?Ref\n(name|key)$|imagePullSecrets\n/;
  const leaves = manifests.flatMap(({ object }) =>
    object.kind === 'CustomResourceDefinition' ? [] : [...collectLeaves(object)],
  );
  return new Set(leaves.filter(([path]) => namePath.test(path)).map(([, name]) => String(name)));
}

function containsWord(text: string, word: string): boolean {
  for (let at = text.indexOf(word); at >= 0; at = text.indexOf(word, at + 1)) {
    if (!/[a-z0-9]/i.test(`${text[at - 1] ?? ''}${text[at + word.length] ?? ''}`)) return true;
  }
  return false;
}

function listEncodings(text: string): string[] {
  if (text.length < MIN_SUBSTRING_LENGTH) return [];
  // A multi-line value may have been reindented, so only its longest line is matched.
  const longestLine = text.split('\n').reduce((longest, line) => (line.length > longest.length ? line : longest));
  return [
    longestLine.trim(),
    JSON.stringify(text).slice(1, -1),
    new URLSearchParams({ '': text }).toString().slice(1),
    Buffer.from(text).toString('base64'),
  ].filter((encoded) => encoded.length >= MIN_SUBSTRING_LENGTH);
}

/**
 * The last key of each `.a.b` and `"a.b"` in the templates of `secrets` and their includes, ignoring `if` conditions.
 */
function findKeysReadByTemplates(secrets: readonly Manifest[], { files }: Chart): Set<unknown> {
  const templatesByName = new Map<string, string>();
  const add = (name: string, text: string): unknown =>
    templatesByName.set(name, `${templatesByName.get(name) ?? ''}${text}`);
  const pending = new Set<string>();
  const sources = new Set(secrets.map(({ at }) => posix.basename(at.file)));
  for (const [path, bytes] of files) {
    if (!/(^|\/)(templates|files)\//.test(path)) continue;
    // Helm reports a subchart's files under its alias, so files are matched by base name.
    const [name, text] = [posix.basename(path), Buffer.from(bytes).toString()];
    if (sources.has(name)) pending.add(name);
    add(name, text);
    for (const definition of text.split(/(?=\{\{-?\s*define\s)/))
      add(/^\{\{-?\s*define\s+"([^"]+)"/.exec(definition)?.[1] ?? '', definition);
  }
  const keys = new Set<unknown>();
  for (const name of pending) {
    for (const action of extractActions(templatesByName.get(name) ?? '').filter(
      (one) => !/^\{\{-?\s*(else\s+)?if\s/.test(one),
    )) {
      for (const [, key] of action.matchAll(/[."]([\w-]+)(?![\w.-])/g)) keys.add(key);
      for (const [, quoted = ''] of action.matchAll(/"([^"]+)"/g))
        pending.add(templatesByName.has(quoted) ? quoted : posix.basename(quoted) || quoted);
    }
  }
  return keys;
}
