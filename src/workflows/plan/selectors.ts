// Compares changed labels with selectors, so that a plan folds no label on which a selection depends.
import type { Requirement } from '../../api/label-selector.ts';
import { meetsRequirement, parseRequirements, toLabels } from '../../api/label-selector.ts';
import type { KubeObject, ObjectRef } from '../../api/object.ts';
import { formatObjectKey, getObjectRef } from '../../api/object.ts';
import type { ResourceClient } from '../../kube/index.ts';
import { CRD, captureApiError, getGroupKind, isBuiltIn } from '../../kube/index.ts';
import { getNestedField, isJsonEqual, isList, isMap, type Json } from '../../lib/json.ts';
import type { Sides } from './diff.ts';

const POD_LABEL_PATHS = [
  ['spec', 'template', 'metadata', 'labels'],
  ['spec', 'jobTemplate', 'spec', 'template', 'metadata', 'labels'],
];
const SELECTOR_FIELD = /^(?!node)\w*selectors?$/i;
/** The kinds with which another app, or anyone else, selects an app's Pods. */
const POD_SELECTING_KINDS = [
  ['v1', 'Service'],
  ['networking.k8s.io/v1', 'NetworkPolicy'],
  ['policy/v1', 'PodDisruptionBudget'],
] as const;

export interface Selector {
  /** The object that has the selector. */
  readonly ref: ObjectRef;
  readonly requirements: readonly Requirement[];
  /** `any` where the selected kind is not known. */
  readonly scope: 'namespacePods' | 'pods' | 'any';
}

export interface SelectionChange {
  /** The changed labels for which some selector starts or stops matching. */
  readonly keys: ReadonlySet<string>;
  /** The objects with a selector that stops matching. */
  readonly unselectedBy: readonly ObjectRef[];
}

function* findSelectorFields(value: Json | undefined, path: readonly string[]): Generator<[string[], Requirement[]]> {
  if (isList(value)) for (const item of value) yield* findSelectorFields(item, path);
  if (!isMap(value)) return;
  const isLabelMap =
    SELECTOR_FIELD.test(path.at(-1) ?? '') && Object.values(value).every((item) => typeof item === 'string');
  if (isLabelMap) yield [[...path], parseRequirements(value)];
  else if (value.matchLabels || value.matchExpressions)
    yield [[...path], parseRequirements(value.matchLabels, value.matchExpressions)];
  else for (const [key, child] of Object.entries(value)) yield* findSelectorFields(child, [...path, key]);
}

export function listSelectors(objects: readonly KubeObject[]): Selector[] {
  return objects
    .filter((object) => getGroupKind(object) !== CRD)
    .flatMap((object) => {
      const { metadata: _metadata, status: _status, ...fields } = object;
      const getScope = (path: readonly string[]): Selector['scope'] => {
        if (!isBuiltIn(getGroupKind(object)) || !object.metadata.namespace) return 'any';
        return path.length === 2 ? 'namespacePods' : 'pods';
      };
      return [...findSelectorFields(fields, [])]
        .filter(([path]) => !/^(node|namespace)Selector/.test(path.at(-1) ?? ''))
        .map(([path, requirements]) => ({ ref: getObjectRef(object), requirements, scope: getScope(path) }));
    });
}

/** The label maps of the object and of its Pod template that differ between `sides`. */
function listChangedLabels([before, after]: Sides): { isPod: boolean; sides: (Json | undefined)[] }[] {
  return (before ? [['metadata', 'labels'], ...POD_LABEL_PATHS] : [])
    .map((path) => ({
      isPod: path.length > 2 || after.kind === 'Pod',
      sides: [before, after].map((side) => getNestedField(side, ...path)),
    }))
    .filter(({ sides }) => !isJsonEqual(sides[0], sides[1]));
}

export function findSelectionChange(selectors: readonly Selector[], sides: Sides): SelectionChange {
  const keys = new Set<string>();
  const unselectedBy = new Map<string, ObjectRef>();
  const { namespace } = getObjectRef(sides[1]);
  for (const changed of listChangedLabels(sides)) {
    const [before = {}, after = {}] = changed.sides.map(toLabels);
    for (const { ref, requirements, scope } of selectors) {
      const isInScope = scope === 'any' || (changed.isPod && (scope === 'pods' || ref.namespace === namespace));
      const [matched, matches] = [before, after].map(
        (labels) => isInScope && requirements.every((requirement) => meetsRequirement(labels, requirement)),
      );
      if (matched === matches) continue;
      for (const { key } of requirements) keys.add(key);
      if (matched) unselectedBy.set(formatObjectKey(ref), ref);
    }
  }
  return { keys, unselectedBy: [...unselectedBy.values()] };
}

/** The selectors after one step of an app: its own and, with a cluster, those of other owners beside its Pods. */
export class SelectorIndex {
  readonly #desired: readonly KubeObject[];
  readonly #ownKeys: ReadonlySet<string>;
  readonly #objects?: ResourceClient;
  readonly #foreignByNamespace = new Map<string, Promise<Selector[]>>();
  #own?: Selector[];

  /** `ownKeys` are the keys of the app's objects, before and after the step. */
  constructor(desired: readonly KubeObject[], ownKeys: ReadonlySet<string>, objects?: ResourceClient) {
    this.#desired = desired;
    this.#ownKeys = ownKeys;
    this.#objects = objects;
  }

  async findChange(sides: Sides): Promise<SelectionChange | undefined> {
    const changed = listChangedLabels(sides);
    if (changed.length === 0) return undefined;
    this.#own ??= listSelectors(this.#desired);
    const { namespace } = getObjectRef(sides[1]);
    const foreign = changed.some(({ isPod }) => isPod)
      ? await this.#foreignByNamespace.getOrInsertComputed(namespace, () => this.#listForeignSelectors(namespace))
      : [];
    return findSelectionChange([...this.#own, ...foreign], sides);
  }

  /** A kind that the app's account may not list is left out. */
  async #listForeignSelectors(namespace: string): Promise<Selector[]> {
    const objects = this.#objects?.withImpersonatedReads();
    if (objects === undefined) return [];
    const lists = await Promise.all(
      POD_SELECTING_KINDS.map(async ([apiVersion, kind]) => {
        const listing = objects.list(apiVersion, kind, namespace);
        return (await captureApiError(listing)) ? [] : listing;
      }),
    );
    return listSelectors(lists.flat()).filter(({ ref }) => !this.#ownKeys.has(formatObjectKey(ref)));
  }
}
