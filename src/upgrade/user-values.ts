import type { App } from '../api/app.ts';
import type { Location } from '../api/problem.ts';
import { satisfies } from '../api/version.ts';
import { deepMerge } from '../lib/deep-merge.ts';
import { getNestedField, isMap, type Json, type JsonMap } from '../lib/json.ts';

/** A set of dotted parameter names and their parent prefixes. */
export class ParameterNames {
  readonly declared: ReadonlySet<string>;
  readonly parents: ReadonlySet<string>;

  constructor(names: readonly string[]) {
    this.declared = new Set(names);
    this.parents = new Set([...this.declared].flatMap(listParentNames));
  }

  /** Whether `name` is a declared name, a parent of one, or nested inside one. */
  covers(name: string): boolean {
    return this.declared.has(name) || this.parents.has(name) || this.#isInsideDeclared(name);
  }

  /** Whether the dots in a key under `parent` denote nesting. Otherwise they are literal, as in `grafana.ini`. */
  isDottedPath(parent: string, name: string): boolean {
    if (this.declared.has(name) || this.parents.has(name)) return true;
    return this.#isInsideDeclared(name) && !this.declared.has(parent) && !this.#isInsideDeclared(parent);
  }

  #isInsideDeclared(name: string): boolean {
    return listParentNames(name).some((parent) => this.declared.has(parent));
  }
}

/** Returns `a` and `a.b` for `a.b.c`. */
export function listParentNames(name: string): string[] {
  const parents: string[] = [];
  for (let dot = name.indexOf('.'); dot >= 0; dot = name.indexOf('.', dot + 1)) parents.push(name.slice(0, dot));
  return parents;
}

export interface UserValue {
  readonly value: Json;
  readonly typed?: string;
  readonly at: Location;
}

/** `parameters`, or the parameters of one `versions` entry. */
interface Layer {
  readonly range?: string;
  readonly values: JsonMap;
  /** The key path of each name in the app file. */
  readonly sourceKeys: ReadonlyMap<string, readonly string[]>;
}

/** The parameter values of an app file, with dotted and nested keys normalized. */
export class UserValues {
  readonly #app: App;
  readonly #names: ParameterNames;
  readonly #layers: readonly Layer[];

  constructor(app: App, names: ParameterNames) {
    this.#app = app;
    this.#names = names;
    this.#layers = [
      this.#read(app.parameters, ['parameters']),
      ...app.versions.map(({ range, parameters }) => ({
        ...this.#read(parameters, ['versions', range, 'parameters']),
        range,
      })),
    ];
  }

  /** Merges the layers that match `version`. `find` treats a null value as unset. */
  at(version: string): { readonly values: JsonMap; find(name: string): UserValue | undefined } {
    const layers = this.#layers.filter(({ range }) => range === undefined || satisfies(version, range));
    const values = layers.map((layer) => layer.values).reduce((base, override) => deepMerge(base, override));
    const find = (name: string): UserValue | undefined => {
      const value = getNestedField(values, ...name.split('.'));
      if (value === undefined || value === null) return undefined;
      const keys = layers.findLast(({ sourceKeys }) => sourceKeys.has(name))?.sourceKeys.get(name) ?? ['parameters'];
      return { value, typed: this.#app.typed[JSON.stringify(keys)], at: this.#app.locate(...keys) };
    };
    return { values, find };
  }

  /** The outermost keys that match no declared name, in all layers regardless of their version range. */
  findUndeclaredKeys(): { readonly name: string; readonly at: Location }[] {
    return this.#layers.flatMap(({ sourceKeys }) =>
      [...sourceKeys]
        .filter(([name]) => !this.#names.covers(name))
        .map(([name, keys]) => ({ name, at: this.#app.locate(...keys) })),
    );
  }

  #read(parameters: JsonMap, root: readonly string[]): Layer {
    const sourceKeys = new Map<string, readonly string[]>();
    const nest = (map: JsonMap, parent: string, keys: readonly string[]): JsonMap => {
      const nested = new Map<string, Json>();
      for (const [key, value = null] of Object.entries(map)) {
        const name = parent ? `${parent}.${key}` : key;
        const [head = key, ...rest] = this.#names.isDottedPath(parent, name) ? key.split('.') : [key];
        sourceKeys.set(name, [...keys, key]);
        const inner = isMap(value) && this.#names.parents.has(name) ? nest(value, name, [...keys, key]) : value;
        const wrapped = rest.reduceRight<Json>((child, step) => ({ [step]: child }), inner);
        nested.set(head, deepMerge(nested.get(head), wrapped));
      }
      return Object.fromEntries(nested);
    };
    return { values: nest(parameters, '', root), sourceKeys };
  }
}

type Entry = readonly [path: readonly string[], value: Json];

/**
 * Copies `base` with each entry's value set at its path. Deeper paths are applied inside the values of shallower ones.
 */
export function overlay(base: JsonMap, entries: readonly Entry[]): JsonMap {
  const result = new Map(Object.entries(base));
  const deeper = new Map<string, Entry[]>();
  for (const [[head = '', ...rest], value] of entries) {
    if (rest.length === 0) result.set(head, value);
    else deeper.getOrInsert(head, []).push([rest, value]);
  }
  for (const [head, inner] of deeper) {
    const child = result.get(head);
    result.set(head, overlay(isMap(child) ? child : {}, inner));
  }
  return Object.fromEntries(result);
}

/** The path of every non-null value. A list or an empty map is a leaf. */
export function listLeafPaths(params: JsonMap): string[][] {
  return Object.entries(params).flatMap(([key, value]) => {
    if (value === undefined || value === null) return [];
    const inner = isMap(value) && Object.keys(value).length > 0 ? listLeafPaths(value) : [[]];
    return inner.map((path) => [key, ...path]);
  });
}
