// A dotted name, such as `image.tag`, addresses a nested parameter.
import { type JsonMap, setNestedField } from './json.ts';

/** Whether `name` equals `outer` or is nested under it. '' is the root. */
export function isWithinPath(name: string, outer: string): boolean {
  return outer === '' || `${name}.`.startsWith(`${outer}.`);
}

export function pathsOverlap(left: string, right: string): boolean {
  return isWithinPath(left, right) || isWithinPath(right, left);
}

/** A copy of `params` with each non-null entry of `values` set at its dotted path. */
export function setDottedValues(params: JsonMap, values: JsonMap): JsonMap {
  return Object.entries(values)
    .filter(([, value]) => value !== null)
    .reduce((all, [name, value]) => setNestedField(all, name.split('.'), value), params);
}
