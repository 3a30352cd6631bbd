import { applyPatch, type Operation, Pointer } from 'rfc6902';
import type { Patch } from '../../api/app.ts';
import {
  formatGroupKind,
  getObjectRef,
  type KubeObject,
  type Manifest,
  matchesTarget,
  type ObjectRef,
} from '../../api/object.ts';
import { type Problem, ValidationError } from '../../api/problem.ts';
import { deepMerge } from '../../lib/deep-merge.ts';
import { chargeInlineBudget, exhaustInlineBudget } from '../../lib/isolation/inline-budget.ts';
import { getNestedField, isList, isMap, type Json, type JsonMap } from '../../lib/json.ts';
import { OutputMeter } from '../common/output-size.ts';
import { runTask } from '../common/render-limiter.ts';
import type { Task } from '../common/task.ts';
import type { LocatedPatch } from '../common/types.ts';

/** One patch may fail on each of 10,000 objects. */
const MAX_FAILURES = 100;

interface PatchResult {
  readonly manifests: readonly Manifest[];
  /** Indexes of the patches that matched no object. */
  readonly unmatched: readonly number[];
}

interface PatchInput {
  readonly objects: readonly KubeObject[];
  readonly patches: readonly Patch[];
  readonly namespace: string;
}

interface PatchOutput {
  /** By index in `objects`, and undefined for a removed object. Objects that no patch matched are not sent back. */
  readonly changes: ReadonlyMap<number, KubeObject | undefined>;
  readonly unmatched: readonly number[];
  readonly failures: readonly (Omit<Problem, 'at'> & { readonly patchIndex: number; readonly objectIndex: number })[];
}

/** Applies `patches` in order. Objects without a namespace match targets in `namespace`. */
export async function applyPatches(
  manifests: readonly Manifest[],
  patches: readonly LocatedPatch[],
  namespace: string,
): Promise<PatchResult> {
  if (patches.length === 0) return { manifests, unmatched: [] };
  const { changes, unmatched, failures } = await runTask(APPLY_PATCHES, {
    objects: manifests.map(({ object }) => object),
    patches: patches.map(({ patch }) => patch),
    namespace,
  });
  const problems = failures.map(({ patchIndex, objectIndex, code, message, fix }) => {
    const { at } = manifests[objectIndex] as Manifest;
    return { code, at: patches[patchIndex]?.locate() ?? at, message, fix: `${fix} The object is in ${at.file}.` };
  });
  if (problems.length > 0) throw new ValidationError(...problems);
  const patched = manifests.flatMap((manifest, index) => {
    const object = changes.get(index);
    if (object) return { object, at: manifest.at };
    return changes.has(index) ? [] : manifest;
  });
  return { manifests: patched, unmatched };
}

export const APPLY_PATCHES: Task<PatchInput, PatchOutput> = {
  name: 'applyPatches',
  description: 'the patches',
  run({ objects, patches, namespace }) {
    chargeInlineBudget(objects.length * patches.length);
    const current = new Map(objects.entries());
    const changes = new Map<number, KubeObject | undefined>();
    const unmatched: number[] = [];
    const failures: PatchOutput['failures'][number][] = [];
    // Counts what all patches add, so that one which doubles an object is stopped before it fills the memory.
    const additions = new OutputMeter();
    for (const [patchIndex, patch] of patches.entries()) {
      let matched = false;
      for (const [objectIndex, object] of current) {
        const ref = getObjectRef(object);
        if (!matchesTarget(patch.target, { ...ref, namespace: ref.namespace || namespace })) continue;
        matched = true;
        if ('remove' in patch) {
          current.delete(objectIndex);
          changes.set(objectIndex, undefined);
          continue;
        }
        try {
          const result = applyPatchToObject(object, patch, additions);
          current.set(objectIndex, result);
          changes.set(objectIndex, result);
        } catch (error) {
          if (!(error instanceof ValidationError)) throw error;
          failures.push(...error.problems.map((problem) => ({ ...problem, patchIndex, objectIndex })));
          if (failures.length >= MAX_FAILURES || failures.at(-1)?.code === 'LimitExceeded')
            return { changes: new Map(), unmatched, failures };
        }
      }
      if (!matched) unmatched.push(patchIndex);
    }
    return { changes, unmatched, failures };
  },
};

function applyPatchToObject(
  object: KubeObject,
  patch: Exclude<Patch, { remove: unknown }>,
  additions: OutputMeter,
): KubeObject {
  additions.addValue('merge' in patch ? patch.merge : patch.json);
  // A merge copies each map on its path, which may be most of the object.
  if ('merge' in patch) new OutputMeter().addValue(object);
  const result =
    'merge' in patch ? applyMergePatch(object, patch.merge) : applyJsonPatch(object, patch.json, additions);
  if (isKubeObject(result)) {
    assertSameKind(patch.target, getObjectRef(object), getObjectRef(result));
    return result;
  }
  throw new ValidationError({
    code: 'RenderFailed',
    message: `The patch for ${patch.target} ${typeof result === 'string' ? result : 'removes its apiVersion, kind or name'}.`,
    fix: 'Correct the patch.',
  });
}

/** A patch may change the API version, and move a kind out of `extensions`, whose kinds all moved to other groups. */
function assertSameKind(target: string, before: ObjectRef, after: ObjectRef): void {
  const isMigration = before.group === 'extensions' && ['apps', 'networking.k8s.io', 'policy'].includes(after.group);
  if (before.kind === after.kind && (before.group === after.group || isMigration)) return;
  throw new ValidationError({
    code: 'Forbidden',
    message: `The patch for ${target} changes its kind from ${formatGroupKind(before)} to ${formatGroupKind(after)}.`,
    fix: 'Remove the object with `remove: true`, and add the other one to the package.',
  });
}

function isKubeObject(value: Json): value is KubeObject {
  const name = getNestedField(value, 'metadata', 'name') ?? getNestedField(value, 'metadata', 'generateName');
  return [getNestedField(value, 'apiVersion'), getNestedField(value, 'kind'), name].every(
    (field) => typeof field === 'string' && field,
  );
}

/** Returns the patched object or an error description. The library's messages are not used, since they quote values. */
function applyJsonPatch(object: KubeObject, operations: readonly JsonMap[], additions: OutputMeter): JsonMap | string {
  const copy = deepCopy(object) as JsonMap;
  for (const [index, operation] of operations.entries()) {
    const { op, path, from, value } = operation;
    if (op === 'copy') additions.addValue(Pointer.fromJSON(String(from)).get(copy));
    // The library compares lists by their edit distance, which is quadratic.
    if (op === 'test' && typeof value === 'object' && value !== null) exhaustInlineBudget();
    const [error] = applyPatch(copy, [operation as unknown as Operation]);
    if (!error) continue;
    const cause = error.name === 'TestError' ? 'the value differs' : 'there is no such path';
    return `fails at operation ${index + 1} (${[op, from, path].filter(Boolean).join(' ')}): ${cause}`;
  }
  // `move` can nest an object more deeply without adding to it.
  new OutputMeter().addValue(copy);
  return copy;
}

/** Unlike structuredClone, this duplicates subtrees that are shared through YAML aliases. */
function deepCopy(value: Json | undefined): unknown {
  chargeInlineBudget(1);
  if (isList(value)) return value.map(deepCopy);
  return isMap(value) ? Object.fromEntries(Object.entries(value).map(([key, item]) => [key, deepCopy(item)])) : value;
}

function applyMergePatch(base: Json | undefined, patch: Json): Json {
  return deepMerge(base, patch, { deleteNulls: true, mergeList });
}

function mergeList(base: Json | undefined, patch: readonly Json[]): Json {
  const byName = isList(base) && base.some(isNamed) && patch.length > 0 && patch.every(isNamed);
  if (byName) return patch.reduce(mergeItem, base);
  return patch.filter((item) => !isDeletion(item)).map((item) => applyMergePatch(undefined, item));
}

function isNamed(item: Json): item is JsonMap {
  return typeof getNestedField(item, 'name') === 'string';
}

function isDeletion(item: Json): boolean {
  return getNestedField(item, '$patch') === 'delete';
}

function mergeItem(list: readonly Json[], patch: JsonMap): readonly Json[] {
  chargeInlineBudget(list.length);
  const named = list.filter((item) => getNestedField(item, 'name') === patch.name);
  // One volume may be mounted several times, under the same name.
  const matchByMountPath = named.length > 1 && patch.mountPath !== undefined;
  const targets = matchByMountPath
    ? named.filter((item) => getNestedField(item, 'mountPath') === patch.mountPath)
    : named;
  if (isDeletion(patch)) return list.filter((item) => !targets.includes(item));
  if (targets.length === 0) return [...list, applyMergePatch(undefined, patch)];
  return list.map((item) => (targets.includes(item) ? applyMergePatch(item, patch) : item));
}
