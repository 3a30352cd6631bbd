// Server-side apply only removes what the applier owns. A field that the server defaulted or a person edited stays,
// and can make the merged object invalid: `rollingUpdate` beside `type: OnDelete`, or two ports with one name.
import type { KubeObject } from '../../api/object.ts';
import { deepMerge } from '../../lib/deep-merge.ts';
import {
  getNestedField,
  getNestedMap,
  isJsonEqual,
  isList,
  isMap,
  type Json,
  type JsonMap,
  setNestedField,
} from '../../lib/json.ts';
import type { LiveObject } from '../live-object.ts';
import { isController } from './conflicts.ts';
import { extractFields } from './field-set.ts';
import { FIELD_MANAGER } from './managed-fields.ts';

/** The fields that identify a list item, most specific first. */
const ITEM_KEYS = ['mountPath', 'name', 'port', 'containerPort'];
const ENVELOPE_KEYS = ['apiVersion', 'kind', 'metadata', 'status'];
/** The `field` of an error that names no single field. The server prints `<nil>` for a CRD's `oneOf`. */
const SECTION_FIELDS = ['spec', '<nil>', ''];

function isSameItem(left: Json, right: Json): boolean {
  const key = ITEM_KEYS.find((name) => getNestedField(left, name) !== undefined);
  return key === undefined ? isJsonEqual(left, right) : getNestedField(left, key) === getNestedField(right, key);
}

/** `desired`, with the map fields and list items that only `retained` has. */
function addRetainedFields(desired: Json | undefined, retained: Json | undefined): Json | undefined {
  if (isMap(desired) && isMap(retained)) {
    const keys = Object.keys({ ...retained, ...desired });
    return Object.fromEntries(keys.map((key) => [key, addRetainedFields(desired[key], retained[key])]));
  }
  if (!isList(desired) || !isList(retained)) return desired ?? retained;
  return [
    ...desired.map(
      (item) =>
        addRetainedFields(
          item,
          retained.find((other) => isSameItem(other, item)),
        ) ?? item,
    ),
    ...retained.filter((other) => !desired.some((item) => isSameItem(other, item))),
  ];
}

/** Where an object keeps its settings. A ConfigMap or Secret has no such section, since a reset would drop its data. */
function findSectionPath({ apiVersion, spec }: KubeObject): readonly string[] | undefined {
  if (isMap(spec)) return ['spec'];
  return apiVersion === 'v1' ? undefined : [];
}

/** The fields of other managers that are controllers or, without `ofControllers`, people. */
function extractForeignFields(live: LiveObject, ofControllers: boolean): Json {
  const selected = (live.metadata.managedFields ?? [])
    .filter((entry) => isController(entry) === ofControllers && !entry.manager?.startsWith(FIELD_MANAGER))
    .map(({ fieldsV1 = {} }) => fieldsV1);
  return extractFields(live, { selected });
}

/**
 * JSON patches to try in order. Each resets fields of `spec`, or of an object that has none, to the manifest's value plus
 * what controllers own in them. A whole field is reset, so that a Pod template changes once. The manifest's scalars are
 * set too, since they decide what is valid in the others.
 */
export function listResetPatches(live: LiveObject, desired: KubeObject, invalidFields: readonly string[]): Json[][] {
  const path = findSectionPath(live);
  if (path === undefined || invalidFields.length === 0) return [];
  const getSection = (object: Json): JsonMap =>
    Object.fromEntries(
      Object.entries(getNestedMap(object, ...path)).filter(([key]) => path.length > 0 || !ENVELOPE_KEYS.includes(key)),
    );
  const [liveSection, section] = [getSection(live), getSection(desired)];
  const retained = getSection(extractForeignFields(live, true));
  const scalarKeys = Object.keys(section).filter((key) => typeof section[key] !== 'object' && key !== 'replicas');
  const buildPatch = (keys: readonly string[], base: JsonMap): Json[] => {
    const reset = { ...base };
    for (const key of [...keys, ...scalarKeys]) reset[key] = addRetainedFields(section[key], retained[key]);
    return Object.entries(reset).flatMap(([key, value]): Json[] => {
      if (isJsonEqual(value, liveSection[key])) return [];
      const pointer = `/${[...path, key.replaceAll('~', '~0').replaceAll('/', '~1')].join('/')}`;
      return [value === undefined ? { op: 'remove', path: pointer } : { op: 'add', path: pointer, value }];
    });
  };

  const keyPattern = path.length > 0 ? /^spec\.(\w+)/ : /^(\w+)/;
  // Some errors have a field's Go name, such as `spec.LoadBalancerSourceRanges`.
  const findKey = (field: string): string | undefined =>
    Object.keys({ ...liveSection, ...section }).find(
      (key) => key.toLowerCase() === keyPattern.exec(field)?.[1]?.toLowerCase(),
    );
  const invalidKeys = invalidFields.map(findKey);
  const operationLists = invalidKeys.every((key) => key !== undefined) ? [buildPatch(invalidKeys, liveSection)] : [];
  // A rule over several fields is reported at `spec` or at no field. The fields that a person edited are then reset one
  // at a time, in the merged object, so that the server accepts only the patch that removes the cause.
  if (invalidFields.some((field) => SECTION_FIELDS.includes(field))) {
    const merged = deepMerge(liveSection, setNestedField(section, ['replicas'], undefined), {
      mergeList: (liveList, list) => liveList ?? list,
    });
    const editedKeys = Object.keys(getSection(extractForeignFields(live, false))).filter((key) => key !== 'replicas');
    operationLists.push(...editedKeys.map((key) => buildPatch([key], merged)));
  }
  const precondition = { op: 'replace', path: '/metadata/resourceVersion', value: live.metadata.resourceVersion };
  return operationLists.filter(({ length }) => length > 0).map((operations) => [precondition, ...operations]);
}
