import type { KubeObject } from '../../api/object.ts';
import { getNestedField, isList, isMap, type Json } from '../../lib/json.ts';

export type Leaf = string | number;

/** A serialized field path. List items are keyed by `name` where possible, so that the path survives insertions. */
export type LeafPath = string;

export function joinPath(...keys: readonly string[]): LeafPath {
  return keys.map((key) => `\n${key}`).join('');
}

export function splitPath(path: LeafPath): string[] {
  return path.split('\n').slice(1);
}

/** Returns a copy of `object` with `transform` applied to each string and number. */
export function mapLeaves(object: KubeObject, transform: (leaf: Leaf, path: LeafPath) => Leaf): KubeObject {
  const visit = (value: Json | undefined, path: LeafPath): Json | undefined => {
    if (typeof value === 'string' || typeof value === 'number') return transform(value, path);
    if (isMap(value)) {
      return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, visit(item, path + joinPath(key))]));
    }
    if (!isList(value)) return value;
    const names = value.map((item) => getNestedField(item, 'name'));
    const named = names.every((name) => typeof name === 'string') && new Set(names).size === names.length;
    return value.map((item, index) => visit(item, path + joinPath(`[${named ? names[index] : index}]`)) ?? null);
  };
  return visit(object, '') as KubeObject;
}

export function collectLeaves(object: KubeObject | undefined): Map<LeafPath, Leaf> {
  const leaves = new Map<LeafPath, Leaf>();
  if (!object) return leaves;
  mapLeaves(object, (leaf, path) => {
    leaves.set(path, leaf);
    return leaf;
  });
  return leaves;
}
