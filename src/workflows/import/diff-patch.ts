// Expresses a change to an object as an app file's patch.
import { createPatch } from 'rfc6902';
import type { Patch } from '../../api/app.ts';
import { formatKindName, getObjectRef, type KubeObject } from '../../api/object.ts';
import { getNestedField, isJsonEqual, isList, isMap, type Json, type JsonMap } from '../../lib/json.ts';

function getName(item: Json): Json | undefined {
  return getNestedField(item, 'name');
}

function isNamed(item: Json): boolean {
  return typeof getName(item) === 'string';
}

function containsNull(value: Json | undefined): boolean {
  return value === null || (typeof value === 'object' && Object.values(value).some(containsNull));
}

/** Named items merge by name, which can neither reorder them nor tell two of one name apart. */
function diffNamedLists(before: readonly Json[], after: readonly Json[]): Json | undefined {
  const [beforeNames, afterNames] = [new Set(before.map(getName)), new Set(after.map(getName))];
  const mergedNames = [...new Set([...beforeNames, ...afterNames])].filter((name) => afterNames.has(name));
  const isMergeable = before.every(isNamed) && beforeNames.size === before.length;
  if (!isMergeable || !isJsonEqual(mergedNames, after.map(getName))) return undefined;
  const items: Json[] = [...beforeNames.difference(afterNames)].map((name) => ({ name, $patch: 'delete' }));
  for (const item of after) {
    const original = before.find((candidate) => getName(candidate) === getName(item));
    if (isJsonEqual(original, item)) continue;
    const change = diffValues(original, item);
    if (!isMap(change)) return undefined;
    items.push({ name: getName(item), ...change });
  }
  return items;
}

/** The merge patch from `before` to `after`. Undefined if a merge cannot express it. */
function diffValues(before: Json | undefined, after: Json): Json | undefined {
  if (isList(before) && isList(after) && before.some(isNamed) && after.length > 0 && after.every(isNamed))
    return diffNamedLists(before, after);
  if (!isMap(before) || !isMap(after)) return containsNull(after) ? undefined : after;
  const changedKeys = Object.keys({ ...before, ...after }).filter((key) => !isJsonEqual(before[key], after[key]));
  const entries = changedKeys.map((key) => [key, after[key] == null ? null : diffValues(before[key], after[key])]);
  return entries.some(([, change]) => change === undefined) ? undefined : Object.fromEntries(entries);
}

/** `Kind/name`, with the namespace if another of `objects` has that kind and name. */
export function formatTarget(object: KubeObject, objects: readonly KubeObject[]): string {
  const { kind, namespace, name } = getObjectRef(object);
  const isAmbiguous = objects.some((other) => other !== object && other.kind === kind && other.metadata.name === name);
  return isAmbiguous && namespace ? `${kind}/${namespace}/${name}` : formatKindName({ kind, name });
}

/** The patches from `before` to `after`, which has the result of each object, or undefined, at the same index. */
export function diffObjects(before: readonly KubeObject[], after: readonly (KubeObject | undefined)[]): Patch[] {
  return before.flatMap((object, index): Patch | [] => {
    const result = after[index];
    if (isJsonEqual(object, result)) return [];
    const target = formatTarget(object, before);
    if (result === undefined) return { target, remove: true };
    const merge = diffValues(object, result);
    return isMap(merge) ? { target, merge } : { target, json: createPatch(object, result) as unknown as JsonMap[] };
  });
}
