import { isSecret } from '../api/object.ts';
import { getNestedField, getNestedMap, isMap, type Json, type JsonMap, setNestedField } from '../lib/json.ts';
import { MASK } from '../secrets/redactor.ts';

/** One field that the API server refuses to update, as of Kubernetes 1.34. */
export interface FieldRule {
  readonly field: string;
  readonly default?: Json;
  /** Extracts the value to compare, if it is not simply `field`. `before` is the older object. */
  readonly read?: (object: JsonMap, before: JsonMap) => Json | undefined;
  /** The condition under which the field is immutable. Default: always. */
  readonly when?: (before: JsonMap, after: JsonMap) => boolean;
  /**
   * `assigned`: the server assigns a value and keeps it if the field is omitted. `once`: an unset field may be set
   * once.
   */
  readonly unset?: 'assigned' | 'once';
  /** Reports only the nested fields that differ, because the whole value is too long to print. */
  readonly narrow?: boolean;
}

/** Maps with user-defined keys. Empty values in them are significant, and no key has a default. */
const FREE_FORM = new Set([
  'annotations',
  'binaryData',
  'data',
  'labels',
  'matchLabels',
  'nodeSelector',
  'parameters',
  'selector',
  'volumeAttributes',
]);

export function isFreeForm(key: string): boolean {
  return FREE_FORM.has(key);
}

export function omitFields(map: JsonMap, paths: readonly string[]): JsonMap {
  return paths.reduce((rest, path) => setNestedField(rest, path.split('.'), undefined), map);
}

/** True for null, undefined, an empty list, and a map whose values are all empty. */
export function isEmpty(value: Json | undefined): boolean {
  if (value === undefined || value === null) return true;
  if (isMap(value)) return Object.values(value).every(isEmpty);
  return Array.isArray(value) && value.length === 0;
}

/** `spec.replicas`, or `metadata.labels["app.kubernetes.io/name"]`. */
export function formatChildPath(path: string, key: string): string {
  if (!/^[\w-]+$/.test(key)) return `${path}[${JSON.stringify(key)}]`;
  return path ? `${path}.${key}` : key;
}

/** Merges a Secret's `stringData` into `data`, as the API server does. Other kinds are returned unchanged. */
export function mergeStringData<T extends Json>(object: T): T {
  if (!isSecret(object) || !isMap(getNestedField(object, 'stringData'))) return object;
  const { stringData, ...rest } = object as JsonMap;
  const encoded = Object.entries(stringData as JsonMap).map(([key, text]) => [
    key,
    Buffer.from(String(text ?? '')).toString('base64'),
  ]);
  return { ...rest, data: { ...getNestedMap(rest, 'data'), ...Object.fromEntries(encoded) } } as JsonMap as T;
}

/** Reveals only whether `value` is defined. */
export function maskValue(value: Json | undefined): Json | undefined {
  return value === undefined ? undefined : MASK;
}
