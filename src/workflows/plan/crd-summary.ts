import type { CrdChange, SchemaChange } from '../../api/change-summary.ts';
import type { KubeObject } from '../../api/object.ts';
import type { Json, JsonMap } from '../../lib/json.ts';
import { getNestedField, getNestedList, getNestedMap, isJsonEqual, isMap, setNestedField } from '../../lib/json.ts';
import type { Mask } from '../masking/mask.ts';
import type { Sides } from './diff.ts';

/** Keywords that hold the schema of a collection's elements, with the path segment for an element. */
const ELEMENT_SEGMENTS = new Map([
  ['items', '[]'],
  ['additionalProperties', '*'],
]);
const PRESERVE_UNKNOWN = 'x-kubernetes-preserve-unknown-fields';
const DOCUMENTATION_KEYWORDS = ['description', 'title', 'example', 'externalDocs'];

function indexVersions(crd: KubeObject | undefined): Map<string, JsonMap> {
  const versions = getNestedList(crd, 'spec', 'versions').filter(isMap);
  return new Map(versions.map((version) => [String(version.name), version]));
}

function isNarrowed(before: JsonMap, after: JsonMap): boolean {
  const isAllowed = (value: Json): boolean => getNestedList(after, 'enum').some((item) => isJsonEqual(item, value));
  return (
    (after.type !== undefined && after.type !== before.type) ||
    (after.enum !== undefined && (before.enum === undefined || !getNestedList(before, 'enum').every(isAllowed))) ||
    (before[PRESERVE_UNKNOWN] === true && after[PRESERVE_UNKNOWN] !== true)
  );
}

/** Compares the unmasked schemas, which can be megabytes, and masks only the field names that it reports. */
function compareSchemas(mask: Mask, before: JsonMap, after: JsonMap): Omit<SchemaChange, 'version'> {
  const fields: Record<keyof Omit<SchemaChange, 'version'>, string[]> = {
    added: [],
    removed: [],
    required: [],
    narrowed: [],
    changed: [],
  };
  const path: string[] = [];
  const formatPath = (...children: string[]): string =>
    [...path, ...children]
      .map((name) => mask.maskText(name))
      .join('.')
      .replaceAll('.[]', '[]') || '(root)';
  const visitChild = (name: string, oldSchema: JsonMap, newSchema: JsonMap): void => {
    path.push(name);
    visitSchema(oldSchema, newSchema);
    path.pop();
  };
  const visitProperties = (oldProperties: JsonMap, newProperties: JsonMap): void => {
    for (const name of Object.keys(oldProperties)) {
      if (!Object.hasOwn(newProperties, name)) fields.removed.push(formatPath(name));
    }
    for (const name of Object.keys(newProperties)) {
      if (!Object.hasOwn(oldProperties, name)) fields.added.push(formatPath(name));
      else visitChild(name, getNestedMap(oldProperties, name), getNestedMap(newProperties, name));
    }
  };
  const visitSchema = (oldSchema: JsonMap, newSchema: JsonMap): void => {
    let isChanged = false;
    for (const keyword of new Set([...Object.keys(oldSchema), ...Object.keys(newSchema)])) {
      const [oldValue, newValue] = [oldSchema[keyword], newSchema[keyword]];
      if (oldValue === newValue || DOCUMENTATION_KEYWORDS.includes(keyword)) continue;
      const segment = ELEMENT_SEGMENTS.get(keyword);
      if (keyword === 'properties') visitProperties(getNestedMap(oldValue), getNestedMap(newValue));
      else if (segment && isMap(oldValue) && isMap(newValue)) visitChild(segment, oldValue, newValue);
      else if (keyword === 'required') {
        const [oldNames, newNames] = [oldSchema, newSchema].map((schema) => new Set(getNestedList(schema, keyword)));
        for (const name of newNames?.difference(oldNames ?? new Set()) ?? []) {
          const hasDefault = getNestedField(newSchema, 'properties', String(name), 'default') !== undefined;
          if (!hasDefault) fields.required.push(formatPath(String(name)));
        }
        isChanged ||= !newNames?.isSupersetOf(oldNames ?? new Set());
      } else isChanged ||= !isJsonEqual(oldValue, newValue);
    }
    if (isChanged) fields[isNarrowed(oldSchema, newSchema) ? 'narrowed' : 'changed'].push(formatPath());
  };
  visitSchema(before, after);
  return fields;
}

/** Undefined if the versions and their schemas are equal. */
export function summarizeCrd(mask: Mask, [before, after]: Sides): CrdChange | undefined {
  const [oldVersions, newVersions] = [indexVersions(before), indexVersions(after)];
  const maskNames = (names: Iterable<string>): string[] => [...names].map((name) => mask.maskText(name));
  const common = [...newVersions].flatMap(([name, version]) => {
    const oldVersion = oldVersions.get(name);
    return oldVersion ? [{ name, version, oldVersion }] : [];
  });
  const getSchema = (version: JsonMap): JsonMap => getNestedMap(version, 'schema', 'openAPIV3Schema');
  const storage = [...newVersions].find(([name, { storage }]) => before && storage && !oldVersions.get(name)?.storage);
  const change: CrdChange = {
    addedVersions: maskNames(newVersions.keys().filter((name) => !oldVersions.has(name))),
    removedVersions: maskNames(oldVersions.keys().filter((name) => !newVersions.has(name))),
    unservedVersions: maskNames(
      common.filter(({ version, oldVersion }) => oldVersion.served && !version.served).map(({ name }) => name),
    ),
    storageVersion: storage && mask.maskText(storage[0]),
    schemas: common
      .filter(({ version, oldVersion }) => !isJsonEqual(oldVersion.schema, version.schema))
      .map(({ name, version, oldVersion }) => ({
        version: mask.maskText(name),
        ...compareSchemas(mask, getSchema(oldVersion), getSchema(version)),
      })),
  };
  return Object.values(change).some((value) => value?.length) ? change : undefined;
}

/** `crd` without its schemas, and without the versions that `other` lacks. */
export function omitSummarizedVersions(crd: KubeObject, other: KubeObject): KubeObject {
  const otherVersions = indexVersions(other);
  const versions: Json[] = [...indexVersions(crd)]
    .filter(([name]) => otherVersions.has(name))
    .map(([, { schema: _schema, storage: _storage, ...rest }]) => rest);
  return setNestedField(crd, ['spec', 'versions'], versions);
}
