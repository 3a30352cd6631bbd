import type { KubeObject } from '../../api/object.ts';
import { isSecret } from '../../api/object.ts';
import type { JsonMap } from '../../lib/json.ts';
import { getNestedField, getNestedMap, isMap } from '../../lib/json.ts';
import type { LiveObject } from '../live-object.ts';
import { extractFields } from './field-set.ts';
import { isRungsApplyEntry } from './managed-fields.ts';

/** A `{}` with another manager's fields below it is a map that was written empty, not an atomic value. */
function markEmptyMaps(fieldSet: JsonMap, others: readonly JsonMap[]): JsonMap {
  const entries = Object.entries(fieldSet);
  if (entries.length === 0) return others.some((other) => Object.keys(other).length > 0) ? { '.': {} } : fieldSet;
  return Object.fromEntries(
    entries.map(([key, child]) => [
      key,
      isMap(child) ? markEmptyMaps(child, others.map((other) => other[key]).filter(isMap)) : child,
    ]),
  );
}

/** The API server stores a Secret's `stringData` under `data`, and lists the keys as they were written. */
function restoreStringData(secret: LiveObject, fieldSet: JsonMap): JsonMap {
  const entries = Object.entries(getNestedMap(secret, 'data'))
    .filter(([key]) => getNestedField(fieldSet, 'f:stringData', `f:${key}`) !== undefined)
    .map(([key, value]) => [key, Buffer.from(String(value), 'base64').toString()]);
  return entries.length > 0 ? { stringData: Object.fromEntries(entries) } : {};
}

/**
 * The manifest that the last apply of Rungs sent, reconstructed from the fields that it manages in `live`. It lacks
 * the fields that another manager has taken over since.
 */
export function extractAppliedObject(live: LiveObject): KubeObject {
  const { apiVersion, kind, metadata } = live;
  const { managedFields = [], name, namespace } = metadata;
  const others = managedFields.filter((entry) => !isRungsApplyEntry(entry)).map(({ fieldsV1 = {} }) => fieldsV1);
  const own = markEmptyMaps(managedFields.find(isRungsApplyEntry)?.fieldsV1 ?? { '.': {} }, others);
  const fields = extractFields(live, { selected: [own], inclusive: true }) as JsonMap;
  return {
    ...fields,
    ...(isSecret(live) && restoreStringData(live, own)),
    apiVersion,
    kind,
    metadata: { ...getNestedMap(fields, 'metadata'), name, ...(namespace && { namespace }) },
  };
}
