import type { LiveObject } from '../../kube/index.ts';
import { getNestedField, isList, isMap, type Json, type JsonMap } from '../../lib/json.ts';
import { findClosestName } from '../../lib/suggest.ts';
import { listReferencePaths } from '../../planner/index.ts';
import type { SecretValue, UserValue } from '../../render/index.ts';
import { listPossibleCredentials } from './possible-credentials.ts';

/** A shorter value may match an unrelated Secret by coincidence. */
const MIN_UNIQUE_LENGTH = 8;

interface Release {
  readonly name: string;
  readonly namespace: string;
  readonly values: JsonMap;
}

export interface ImportedValues {
  /** The release's values, with each secret value replaced by a `secretRef`. */
  readonly parameters: JsonMap;
  /** A shell command that creates a Secret for the values found in no existing Secret. It contains no secret value. */
  readonly create?: string;
  /** The Secret that `create` makes. `data` holds secret values, and must not be printed. */
  readonly missing?: { readonly name: string; readonly data: ReadonlyMap<string, string> };
}

interface SecretKeyRef {
  readonly name: string;
  readonly key: string;
}

/** One message for each chart value that an app file would resolve as a reference, where the chart expects the map. */
export function describeAmbiguousValues(values: JsonMap): string[] {
  return listReferencePaths(values).map(
    (path) =>
      `Rungs would replace the value ${path} with the content of the key that it names. To pass it to the chart, add a key to it such as \`optional: false\`.`,
  );
}

export function importValues(
  release: Release,
  secret: readonly SecretValue[],
  secrets: readonly LiveObject[],
): ImportedValues {
  const isString = ({ path }: UserValue): boolean => typeof getValueAtPath(release.values, path) === 'string';
  // A `secretRef` yields a string, which could change the render, so non-strings are replaced only if they are
  // credentials.
  const candidates = [
    ...secret.filter((value) => !value.shown && (value.credential || isString(value))),
    ...listPossibleCredentials(release.values, secrets, isString),
  ];
  const hidden = new Map(candidates.map((value) => [JSON.stringify(value.path), value])).values();
  const existingNames = new Set(secrets.map(({ metadata }) => metadata.name));
  let name = `${release.name}-values`;
  for (let count = 2; existingNames.has(name); count++) name = `${release.name}-values-${count}`;

  const used = new Set<string>();
  const missing: { key: string; path: SecretValue['path']; text: string }[] = [];
  let parameters: Json = release.values;
  for (const value of hidden) {
    let reference = findSecretKey(value, release, secrets, used);
    if (reference === undefined) {
      const plain = value.path
        .join('.')
        .replace(/[^\w.-]/g, '_')
        .replace(/^\.+/, '')
        .slice(0, 240);
      reference = { name, key: missing.some(({ key }) => key === plain) ? `${plain}-${missing.length}` : plain };
      missing.push({ key: reference.key, path: value.path, text: value.text });
    }
    used.add(`${reference.name}/${reference.key}`);
    parameters = replaceAtPath(parameters, value.path, { secretRef: { ...reference } });
  }
  const values = `helm get values ${release.name} -n ${release.namespace} -o json`;
  const lines = missing.map(({ key, path }) => {
    const filter = `getpath(${JSON.stringify(path)})`.replaceAll("'", '\\u0027');
    return `  --from-file=${key}=<(${values} | jq -j '${filter}')`;
  });
  const create = [`kubectl create secret generic ${name} -n ${release.namespace}`, ...lines].join(' \\\n');
  const data = new Map(missing.map(({ key, text }) => [key, text]));
  return { parameters: parameters as JsonMap, ...(missing.length > 0 && { create, missing: { name, data } }) };
}

/**
 * Prefers a Secret with no owner, then one of `release`. Secrets of hooks and controllers may be deleted at any time.
 */
function findSecretKey(
  value: UserValue,
  release: Release,
  secrets: readonly LiveObject[],
  used: ReadonlySet<string>,
): SecretKeyRef | undefined {
  const encoded = Buffer.from(value.text).toString('base64');
  const listMatchingKeys = (owner: string | undefined): SecretKeyRef[] =>
    secrets
      .filter(({ metadata }) => metadata.annotations?.['meta.helm.sh/release-name'] === owner)
      .filter(({ metadata }) => !metadata.ownerReferences && !metadata.annotations?.['helm.sh/hook'])
      .flatMap(({ metadata: { name }, data }) =>
        Object.entries(isMap(data) ? data : {}).flatMap(([key, stored]) => (stored === encoded ? { name, key } : [])),
      );
  const own = listMatchingKeys(release.name).filter(({ name, key }) => !used.has(`${name}/${key}`));
  const candidates = [...(value.text.length >= MIN_UNIQUE_LENGTH ? listMatchingKeys(undefined) : []), ...own];
  const keys = candidates.filter(({ name }) => name === candidates[0]?.name).map(({ key }) => key);
  const best = findClosestName(String(value.path.at(-1)), keys) ?? keys[0];
  return candidates.find(({ key }) => key === best);
}

function getValueAtPath(values: Json, path: SecretValue['path']): Json | undefined {
  return path.reduce<Json | undefined>(
    (value, key) => (isList(value) ? value[Number(key)] : getNestedField(value, String(key))),
    values,
  );
}

function replaceAtPath(parent: Json | undefined, [key, ...rest]: SecretValue['path'], value: Json): Json {
  if (key === undefined) return value;
  if (isList(parent)) return parent.map((item, index) => (index === key ? replaceAtPath(item, rest, value) : item));
  return { ...(parent as JsonMap), [key]: replaceAtPath(getNestedField(parent, String(key)), rest, value) };
}
