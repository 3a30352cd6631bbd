import { isBuiltInApiVersion } from '../../api/built-in-kinds.ts';
import type { KubeObject } from '../../api/object.ts';
import { getNestedField, getNestedList, isList, isMap, type Json, setNestedField } from '../../lib/json.ts';
import { type Path, requiresString } from './string-fields.ts';

/** Keys under which custom resources embed Helm values, where null removes a chart default. */
const HELM_VALUES_KEYS = new Set<unknown>(['values', 'valuesObject']);

/**
 * An empty YAML key is null. A create request treats that as absent, or as '' in a string field, whereas server-side
 * apply rejects it or takes ownership of the field. `definition` is the CRD whose schema says where null is meaningful.
 */
export function removeNulls(object: KubeObject, definition: KubeObject | undefined): KubeObject {
  const path: (string | number)[] = [];
  const visitChild = (item: Json | undefined, key: string | number): Json | undefined => {
    if (typeof item !== 'object') return item;
    path.push(key);
    const replacement = item === null ? getNullReplacement(object, path, definition) : visit(item);
    path.pop();
    return replacement;
  };
  const visit = (value: Json | undefined): Json | undefined => {
    if (isList(value)) {
      const items = value.map((item, index) => visitChild(item, index) ?? null);
      return items.every((item, index) => item === value[index]) ? value : items;
    }
    if (!isMap(value)) return value;
    let map = value;
    for (const key of Object.keys(value)) {
      const replacement = visitChild(value[key], key);
      if (replacement !== value[key]) map = setNestedField(map, [key], replacement);
    }
    return map;
  };
  return visit(object) as KubeObject;
}

function getNullReplacement(object: KubeObject, path: Path, definition: KubeObject | undefined): '' | null | undefined {
  if (object.kind === 'CustomResourceDefinition' && path.includes('default')) return null;
  if (isBuiltInApiVersion(object.apiVersion) || path[0] === 'metadata') {
    return path.at(-1) !== 'value' && requiresString(object.kind, path) ? '' : undefined;
  }
  const schema = definition && getVersionSchema(definition, object.apiVersion);
  return (schema ? storesNull(schema, path) : path.slice(0, -1).some((key) => HELM_VALUES_KEYS.has(key)))
    ? null
    : undefined;
}

function getVersionSchema(definition: KubeObject, apiVersion: string): Json | undefined {
  const version = getNestedList(definition.spec, 'versions').find((entry) =>
    apiVersion.endsWith(`/${getNestedField(entry, 'name')}`),
  );
  return getNestedField(version, 'schema', 'openAPIV3Schema');
}

function storesNull(schema: Json, [key, ...rest]: Path): boolean {
  if (key === undefined) return getNestedField(schema, 'nullable') === true;
  const inner =
    typeof key === 'number'
      ? getNestedField(schema, 'items')
      : (getNestedField(schema, 'properties', key) ?? getNestedField(schema, 'additionalProperties'));
  return isMap(inner)
    ? storesNull(inner, rest)
    : getNestedField(schema, 'x-kubernetes-preserve-unknown-fields') === true;
}
