import { isUtf8 } from 'node:buffer';
import type { App } from '../../api/app.ts';
import type { Manifest } from '../../api/object.ts';
import { formatObjectKey, getObjectRef } from '../../api/object.ts';
import type { Problem } from '../../api/problem.ts';
import { collectProblems, ValidationError } from '../../api/problem.ts';
import { hasStatus } from '../../kube/index.ts';
import type { Json, JsonMap } from '../../lib/json.ts';
import { getNestedField, getNestedMap, isList, isMap } from '../../lib/json.ts';
import { getAppClient } from '../context/app-access.ts';
import type { PlanContext } from '../context/plan-context.ts';

const KINDS_BY_REFERENCE = { secretRef: 'Secret', configMapRef: 'ConfigMap' } as const;

interface Reference {
  readonly kind: 'Secret' | 'ConfigMap';
  readonly name: string;
  readonly entry: string;
}

/** A key of a Secret or ConfigMap that a parameter is read from. */
export interface ValueSource extends Reference {
  /** The object key. */
  readonly key: string;
  readonly path: readonly string[];
  readonly value?: string;
}

export interface ResolvedSecrets {
  /** The app with each `secretRef` and `configMapRef` replaced by its value. */
  readonly app: App;
  /** Paths within the parameters whose values came from a Secret. */
  readonly secretPaths: readonly (readonly string[])[];
  readonly secretSources: readonly ValueSource[];
  readonly configMapSources?: readonly ValueSource[];
  /** The parameters that hold a placeholder, because there is no cluster or no decryption key. */
  readonly unknown: readonly string[];
  /** The references that could not be resolved. Their placeholders must never be applied. */
  readonly secretProblems: readonly Problem[];
}

export const SECRET_PLACEHOLDER = 'secret-value-not-read';

/** The dotted path of each `secretRef` and `configMapRef` in `value`. */
export function listReferencePaths(value: Json | undefined, path: readonly string[] = []): string[] {
  if (isMap(value) && parseReference(value)) return [[...path, ...Object.keys(value)].join('.')];
  if (!isMap(value) && !isList(value)) return [];
  return Object.entries(value).flatMap(([key, item]) => listReferencePaths(item, [...path, key]));
}

function containsReference(value: Json | undefined): boolean {
  return listReferencePaths(value).length > 0;
}

/** Charts have values such as `envFrom: [{secretRef: {name}}]`, so a reference has exactly `name` and `key`. */
function parseReference(value: JsonMap): Reference | undefined {
  const [field, kind] = Object.entries(KINDS_BY_REFERENCE).find(([name]) => name in value) ?? [];
  const target = field && value[field];
  if (!kind || Object.keys(value).length > 1 || !isMap(target) || Object.keys(target).sort().join() !== 'key,name')
    return undefined;
  return { kind, name: String(target.name), entry: String(target.key) };
}

export async function resolveSecrets(context: PlanContext, app: App): Promise<ResolvedSecrets> {
  const { redactor } = context;
  const layers = [app.parameters, ...app.versions.map(({ parameters }) => parameters)];
  for (const path of app.encrypted) for (const layer of layers) redactor.add(getNestedField(layer, ...path));
  redactor.add(app.patchSecrets);
  const unknown = app.placeholders ? app.encrypted.map((path) => path.join('.')) : [];
  if (!layers.some(containsReference)) return { app, secretPaths: [], secretSources: [], unknown, secretProblems: [] };

  const problems: Problem[] = [];
  const sources: ValueSource[] = [];
  // A list is one parameter value, so a secret inside it makes the whole list secret.
  async function resolve(value: Json, path: readonly string[], inList: boolean): Promise<Json> {
    if (!containsReference(value)) return value;
    if (isList(value)) return Promise.all(value.map((item) => resolve(item, path, true)));
    if (!isMap(value)) return value;
    const reference = parseReference(value);
    if (reference) {
      const text = await collectProblems(problems, () => readReference(context, app, reference, path));
      const key = formatObjectKey({ group: '', kind: reference.kind, namespace: app.namespace, name: reference.name });
      sources.push({ ...reference, key, path, value: text });
      if (text === undefined) unknown.push(path.join('.'));
      return text ?? SECRET_PLACEHOLDER;
    }
    const entries = Object.entries(value).map(async ([key, item]) => [
      key,
      await resolve(item ?? null, inList ? path : [...path, key], inList),
    ]);
    return Object.fromEntries(await Promise.all(entries));
  }
  const [parameters = {}, ...rest] = (await Promise.all(layers.map((layer) => resolve(layer, [], false)))) as JsonMap[];
  const versions = app.versions.map((entry, index) => ({ ...entry, parameters: rest[index] ?? {} }));
  const { Secret: secretSources = [], ConfigMap: configMapSources } = Object.groupBy(sources, ({ kind }) => kind);
  const secretPaths = secretSources.map(({ path }) => path);
  return {
    app: { ...app, parameters, versions },
    secretPaths,
    secretSources,
    configMapSources,
    unknown,
    secretProblems: problems,
  };
}

/**
 * An app may read an object that it also applies. If it applied another value, each reconcile would change its inputs.
 */
export function checkOverwrittenSources(
  { app, secretSources, configMapSources = [] }: ResolvedSecrets,
  manifests: readonly Manifest[],
): Problem[] {
  return [...secretSources, ...configMapSources].flatMap(({ kind, key, entry, path, value }) => {
    const changed = manifests.find(
      ({ object }) =>
        value !== undefined &&
        formatObjectKey(getObjectRef(object)) === key &&
        getNestedField(object, 'data', entry) !== undefined &&
        getNestedField(object, 'data', entry) !== (kind === 'Secret' ? Buffer.from(value).toString('base64') : value),
    );
    if (changed === undefined) return [];
    return {
      code: 'MissingSecret',
      at: app.locate('parameters', ...path),
      message: `${path.join('.')} comes from the key ${entry} of ${kind}/${changed.object.metadata.name}, which the app itself would overwrite.`,
      fix: `Copy the value to a ${kind} that the app does not create, and refer to that.`,
    };
  });
}

async function readReference(
  context: PlanContext,
  app: App,
  { kind, name, entry: key }: Reference,
  path: readonly string[],
): Promise<string | undefined> {
  if (context.cluster === undefined) return undefined;
  const ref = { group: '', kind, namespace: app.namespace, name };
  const createError = (cause: string, fix: string): ValidationError =>
    new ValidationError({
      code: 'MissingSecret',
      at: app.locate('parameters', ...path),
      message: `${path.join('.')} comes from the ${kind} ${app.namespace}/${name}, ${cause}.`,
      fix,
      prerequisite: formatObjectKey(ref),
    });
  if (context.cluster.reserved.includes(ref))
    throw createError("which is reserved for Rungs' own state and credentials", 'Give the app another namespace.');
  const object = await getAppClient(context.cluster, app)
    .withImpersonatedReads()
    .read('v1', ref)
    .catch((error) => {
      throw hasStatus(error, 400, 403)
        ? createError(`which cannot be read: ${error.message}`, 'Let the account get it.')
        : error;
    });
  if (object === undefined) throw createError('which does not exist', `Create it with the key ${key}.`);
  const encoded = getNestedField(object, 'data', key);
  if (typeof encoded !== 'string') {
    const keys = Object.keys(getNestedMap(object, 'data')).join(', ') || 'none';
    throw createError(`which has no key ${key}`, `Add the key, or name one that it has: ${keys}.`);
  }
  if (kind === 'ConfigMap') return encoded;
  const bytes = Buffer.from(encoded, 'base64');
  if (!isUtf8(bytes)) throw createError(`whose key ${key} is not text`, 'Store it encoded, such as in base64.');
  const value = bytes.toString();
  context.redactor.addCredential(value);
  return value;
}
