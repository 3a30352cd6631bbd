import { createHash } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import type { KubeObject } from '../../api/object.ts';
import { canonicalJson, type JsonMap } from '../../lib/json.ts';
import type { LiveObject, ManagedFieldsEntry } from '../live-object.ts';
import { extractFields } from './field-set.ts';

/** The same for all apps, so that they can share an object or move it from one to another. */
export const FIELD_MANAGER = 'rungs';

/** Filters lists and watches. It is not proof of ownership, because controllers copy labels. */
export const MANAGED_LABEL = 'rungs.dev/managed';

export function addManagedLabel(object: KubeObject): KubeObject {
  return {
    ...object,
    metadata: { ...object.metadata, labels: { ...object.metadata.labels, [MANAGED_LABEL]: 'true' } },
  };
}

export function isRungsApplyEntry({ manager, operation, subresource }: ManagedFieldsEntry): boolean {
  return manager === FIELD_MANAGER && operation === 'Apply' && !subresource;
}

/** Every watch event repeats its object's field set, and most objects of a kind have the same one. */
const fieldSetHashes = new LRUCache<string, string>({
  maxSize: 2 ** 20,
  sizeCalculation: (_, json) => json.length,
  memoMethod: (json) =>
    createHash('sha256')
      .update(canonicalJson(JSON.parse(json)))
      .digest('base64url')
      .slice(0, 11),
});

/** Hashes the field set of FIELD_MANAGER. It changes when another manager edits or removes one of those fields. */
export function hashManagedFields(object: LiveObject): string | undefined {
  const entry = object.metadata.managedFields?.find(isRungsApplyEntry);
  return entry && fieldSetHashes.memo(JSON.stringify(entry.fieldsV1 ?? null));
}

/**
 * The fields of `live` that applying `desired` can change: those that `desired` or an earlier apply sets. The others
 * come from defaults, admission or controllers. Undefined if `live` has no `managedFields`.
 */
export function extractAppliedFields(live: KubeObject, desired: KubeObject): JsonMap | undefined {
  const { managedFields = [] } = (live as LiveObject).metadata;
  if (managedFields.length === 0) return undefined;
  const listFieldSets = (isApply: boolean): JsonMap[] =>
    managedFields.flatMap(({ operation, fieldsV1 = {} }) =>
      (operation === 'Apply') === isApply && Object.keys(fieldsV1).length > 0 ? [fieldsV1] : [],
    );
  const selection = { selected: listFieldSets(true), others: listFieldSets(false), desired, inclusive: true };
  return extractFields(live, selection) as JsonMap;
}
