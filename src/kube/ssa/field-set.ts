// A field set is the `fieldsV1` tree of a managedFields entry. Its keys are `f:<name>` for a map field,
// `k:<JSON>` for an item of a keyed list, `v:<JSON>` for an item of a list of scalars, and `.` for the node itself.
import { getNestedField, isList, isMap, type Json, type JsonMap } from '../../lib/json.ts';

/** A map key, or the key fields of a list item. */
export type PathElement = string | JsonMap;

export function hasField(fieldSet: JsonMap | undefined, path: readonly PathElement[]): boolean {
  const keys = path.map((element) => (isMap(element) ? `k:${JSON.stringify(element)}` : `f:${element}`));
  return getNestedField(fieldSet, ...keys) !== undefined;
}

export interface FieldSelection {
  /** The field sets whose fields are extracted. */
  readonly selected: readonly JsonMap[];
  /** Field sets that only show which values are atomic and how lists are keyed. */
  readonly others?: readonly JsonMap[];
  /** The fields that this value has are extracted too. List items are matched by `name`. */
  readonly desired?: Json;
  /**
   * `{}` in a field set means either an atomic map or a map that was written empty, and `v:` items are not matched.
   * With `inclusive`, such a map or list is extracted whole; without, it is extracted empty.
   */
  readonly inclusive?: boolean;
}

/** The part of `value` that `selection` covers. */
export function extractFields(value: Json, selection: FieldSelection): Json {
  const { selected, others = [], desired, inclusive } = selection;
  const fieldSets = [...selected, ...others];
  if (inclusive && fieldSets.some((fieldSet) => Object.keys(fieldSet).length === 0)) return value;

  const extractChild = (child: Json, keys: readonly string[], desiredChild: Json | undefined): Json | undefined => {
    const descend = (sets: readonly JsonMap[]): JsonMap[] =>
      sets.flatMap((fieldSet) => keys.map((key) => fieldSet[key]).filter(isMap));
    const childSelection = { selected: descend(selected), others: descend(others), desired: desiredChild, inclusive };
    const isCovered = desiredChild !== undefined || childSelection.selected.length > 0;
    return isCovered ? extractFields(child, childSelection) : undefined;
  };

  if (isMap(value)) {
    const entries = Object.entries(value).map(([key, child = null]) => [
      key,
      extractChild(child, [`f:${key}`], getNestedField(desired, key)),
    ]);
    return Object.fromEntries(entries.filter(([, child]) => child !== undefined));
  }
  if (!isList(value)) return value;

  const keys = [...new Set(fieldSets.flatMap((fieldSet) => Object.keys(fieldSet)))];
  const itemKeys = keys
    .filter((key) => key.startsWith('k:'))
    .map((key) => ({ key, keyFields: JSON.parse(key.slice(2)) as JsonMap }));
  if (itemKeys.length === 0) return inclusive || !keys.some((key) => key.startsWith('v:')) ? value : [];
  return value.flatMap((item) => {
    const matches = itemKeys.filter(({ keyFields }) =>
      Object.entries(keyFields).every(([name, field]) => getNestedField(item, name) === field),
    );
    const itemName = getNestedField(item, 'name');
    const desiredItem = isList(desired)
      ? desired.find((other) => getNestedField(other, 'name') === itemName)
      : undefined;
    const extracted = extractChild(
      item,
      matches.map(({ key }) => key),
      desiredItem,
    );
    // A key field that the server defaulted is in the item's key, but not in the field set under it.
    return isMap(extracted) ? [inclusive ? extracted : { ...matches[0]?.keyFields, ...extracted }] : [];
  });
}
