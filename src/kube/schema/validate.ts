// Predicts the API server's verdict on the server-side apply of a custom resource. Formats and CEL rules get none.
import type { KubeObject } from '../../api/object.ts';
import type { Json, JsonMap } from '../../lib/json.ts';
import { canonicalJson, getNestedField, getNestedList, getNestedMap, isList, isMap } from '../../lib/json.ts';
import { findViolatedConstraint } from './constraints.ts';

export type FieldPath = readonly (string | number)[];

export interface SchemaViolation {
  /** `unknown`, `type` and `duplicate` are rejected as the request is parsed: before admission, and never ratcheted. */
  readonly kind: 'unknown' | 'type' | 'duplicate' | 'required' | 'value';
  readonly path: FieldPath;
  /** Completes a sentence that starts with the path. */
  readonly message: string;
}

interface Position {
  readonly path: FieldPath;
  /** The value at `path` before the update, if the API server can correlate the two. */
  readonly previous: Json | undefined;
  /** The value or one of its ancestors is unchanged, so the API server ignores its violations. */
  readonly isRatcheted: boolean;
  /** Below `x-kubernetes-preserve-unknown-fields`, an undeclared field is at most pruned. */
  readonly allowsUnknown: boolean;
}

const TYPE_CHECKS: Readonly<Record<string, (value: Json) => boolean>> = {
  object: isMap,
  array: isList,
  string: (value) => typeof value === 'string',
  boolean: (value) => typeof value === 'boolean',
  integer: (value) => typeof value === 'bigint' || Number.isInteger(value),
  number: (value) => typeof value === 'bigint' || typeof value === 'number',
};

const RESOURCE_FIELDS = ['apiVersion', 'kind', 'metadata'];
const METADATA_FIELDS = new Set([
  ...['name', 'generateName', 'namespace', 'labels', 'annotations', 'finalizers', 'ownerReferences', 'managedFields'],
  ...['uid', 'selfLink', 'resourceVersion', 'generation'],
  ...['creationTimestamp', 'deletionTimestamp', 'deletionGracePeriodSeconds'],
]);

function getFieldSchema(schema: JsonMap, key: string): JsonMap | undefined {
  const field = getNestedField(schema, 'properties', key) ?? schema.additionalProperties;
  return isMap(field) ? field : undefined;
}

/** Sets the default of each field that is absent, or null without being `nullable`. An apply prunes no null. */
function applyDefaults(schema: JsonMap | undefined, value: Json): Json {
  if (schema === undefined) return value;
  if (isList(value)) {
    const items = getNestedMap(schema, 'items');
    return value.map((item) => applyDefaults(items, item ?? (items.nullable ? null : (items.default ?? null))));
  }
  if (!isMap(value)) return value;
  const keys = new Set([...Object.keys(value), ...Object.keys(getNestedMap(schema, 'properties'))]);
  const entries = [...keys].flatMap((key) => {
    const field = getFieldSchema(schema, key);
    const given = getNestedField(value, key);
    const item = given === null && field?.nullable ? null : (given ?? field?.default ?? given);
    return item === undefined ? [] : [[key, applyDefaults(field, item)] as const];
  });
  return Object.fromEntries(entries);
}

/** An apply is merged into the stored object, so the fields that only `previous` has may be another manager's. */
function isUnchanged(value: Json | undefined, previous: Json | undefined): boolean {
  if (isMap(value))
    return isMap(previous) && Object.keys(value).every((key) => isUnchanged(value[key], getNestedField(previous, key)));
  if (!isList(value)) return value === previous;
  return (
    isList(previous) &&
    previous.length === value.length &&
    value.every((item, index) => isUnchanged(item, previous[index]))
  );
}

function* checkNode(schema: JsonMap, value: Json, parent: Position): Generator<SchemaViolation> {
  const { path, previous } = parent;
  if (value === null && (schema.nullable || schema.type === undefined)) return;
  const types = schema['x-kubernetes-int-or-string'] ? ['integer', 'string'] : [String(schema.type)];
  if (!types.some((type) => !Object.hasOwn(TYPE_CHECKS, type) || TYPE_CHECKS[type]?.(value))) {
    // The parser distinguishes neither integers from other numbers, nor the types of an int-or-string.
    const isParsed = types.length > 1 || value === null || (schema.type === 'integer' && typeof value === 'number');
    if (!isParsed || !(parent.isRatcheted || isUnchanged(value, previous)))
      yield { kind: isParsed ? 'value' : 'type', path, message: `must be of type ${types.join(' or ')}` };
    return;
  }
  const position = {
    ...parent,
    allowsUnknown: parent.allowsUnknown || schema['x-kubernetes-preserve-unknown-fields'] === true,
  };
  const message = findViolatedConstraint(schema, value);
  if (message && !parent.isRatcheted && !isUnchanged(value, previous)) yield { kind: 'value', path, message };
  if (isMap(value)) yield* checkMap(schema, value, position);
  else if (isList(value)) yield* checkList(schema, value, position);
}

function* checkMap(schema: JsonMap, value: JsonMap, position: Position): Generator<SchemaViolation> {
  const { path, previous, isRatcheted, allowsUnknown } = position;
  const isResource = path.length === 0 || schema['x-kubernetes-embedded-resource'] === true;
  const required = [...getNestedList(schema, 'required').map(String), ...(isResource ? ['apiVersion', 'kind'] : [])];
  for (const key of new Set(required)) {
    if (getNestedField(value, key) !== undefined || isRatcheted) continue;
    if (getNestedField(previous, key) === undefined && isUnchanged(value, previous)) continue;
    yield { kind: 'required', path: [...path, key], message: 'is required' };
  }
  // A map that declares no properties accepts any, and prunes them.
  const isClosed =
    !allowsUnknown &&
    schema.additionalProperties !== true &&
    (isResource || Object.keys(getNestedMap(schema, 'properties')).length > 0);
  for (const [key, item] of Object.entries(value)) {
    if (item === undefined) continue;
    const field = getFieldSchema(schema, key);
    const child = { ...position, path: [...path, key], previous: getNestedField(previous, key) };
    const isResourceField = isResource && RESOURCE_FIELDS.includes(key);
    if (isResourceField && key === 'metadata') yield* checkMetadata(field ?? {}, item, child);
    else if (field) yield* checkNode(field, item, child);
    else if (isClosed && !isResourceField) yield buildUnknownField(child.path);
  }
}

function buildUnknownField(path: FieldPath): SchemaViolation {
  return { kind: 'unknown', path, message: 'is not declared in the schema' };
}

/** A schema can constrain the fields of `metadata`, and does not have to declare them. */
function* checkMetadata(schema: JsonMap, value: Json, position: Position): Generator<SchemaViolation> {
  yield* checkNode(schema, value, { ...position, allowsUnknown: true });
  if (position.path.length > 1) return;
  for (const key of Object.keys(getNestedMap(value))) {
    if (!METADATA_FIELDS.has(key)) yield buildUnknownField([...position.path, key]);
  }
}

function* checkList(schema: JsonMap, value: readonly Json[], position: Position): Generator<SchemaViolation> {
  const listType = schema['x-kubernetes-list-type'];
  const mapKeys = getNestedList(schema, 'x-kubernetes-list-map-keys').map(String);
  const getItemKey = (item: Json): string =>
    canonicalJson(listType === 'map' ? mapKeys.map((key) => getNestedField(item, key) ?? null) : item);
  // Only the items of a keyed list are correlated one by one.
  const previousItems = new Map(
    (listType === 'map' ? getNestedList(position.previous) : []).map((item) => [getItemKey(item), item]),
  );
  const isRatcheted = position.isRatcheted || (listType !== 'map' && isUnchanged(value, position.previous));
  const seenKeys = new Set<string>();
  for (const [index, item] of value.entries()) {
    const path = [...position.path, index];
    const key = listType === 'map' || listType === 'set' ? getItemKey(item) : String(index);
    if (seenKeys.has(key)) yield { kind: 'duplicate', path, message: 'duplicates an earlier item' };
    seenKeys.add(key);
    const previous = previousItems.get(key);
    yield* checkNode(getNestedMap(schema, 'items'), item, { ...position, path, previous, isRatcheted });
  }
}

/** `previous` is the object before the update. A version that `crd` lacks has no violations. */
export function findSchemaViolations(crd: KubeObject, object: KubeObject, previous?: KubeObject): SchemaViolation[] {
  const version = getNestedList(crd.spec, 'versions').find((entry) =>
    object.apiVersion.endsWith(`/${getNestedField(entry, 'name')}`),
  );
  const schema = getNestedField(version, 'schema', 'openAPIV3Schema');
  if (!isMap(schema)) return [];
  // With the subresource, `status` is parsed and then discarded.
  const discardsStatus = getNestedField(version, 'subresources', 'status') !== undefined;
  const root = {
    path: [],
    previous: previous && applyDefaults(schema, previous),
    isRatcheted: false,
    allowsUnknown: false,
  };
  return checkNode(schema, applyDefaults(schema, object), root)
    .filter(({ kind, path }) => !discardsStatus || path[0] !== 'status' || (kind !== 'required' && kind !== 'value'))
    .toArray();
}
