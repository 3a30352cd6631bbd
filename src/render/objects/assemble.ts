import type { Hook } from '../../api/hook.ts';
import { LIMITS } from '../../api/limits.ts';
import { formatKindName, formatObjectKey, getObjectRef, type Manifest } from '../../api/object.ts';
import { type Location, ValidationError } from '../../api/problem.ts';
import { isJsonEqual } from '../../lib/json.ts';
import { flatMapCollectingProblems } from '../common/collect-problems.ts';
import { compareHooks, readHook } from './hooks.ts';

export function checkObjectCount(count: number, at: Location): void {
  if (count <= LIMITS.objectsPerApp) return;
  throw new ValidationError({
    code: 'LimitExceeded',
    at,
    message: `This version has more than ${LIMITS.objectsPerApp} objects.`,
    fix: 'Split it into several apps.',
  });
}

/** Separates hooks from objects and drops identical duplicates. */
export function assembleObjects(
  manifests: readonly Manifest[],
  at: Location,
): { objects: Manifest[]; hooks: Hook[]; inactiveHooks: Hook[] } {
  const seen = new Map<string, Manifest>();
  const [hooks, inactiveHooks]: [Hook[], Hook[]] = [[], []];
  const objects = flatMapCollectingProblems(manifests, (manifest) => {
    const hook = readHook(manifest);
    if (hook?.events.length === 0) {
      inactiveHooks.push(hook);
      return [];
    }
    // The key includes the events, because charts reuse a name for an install hook and an upgrade hook, or for a hook
    // and a regular object.
    const key = `${formatObjectKey(getObjectRef(manifest.object))} ${hook?.events ?? ''}`;
    const first = manifest.object.metadata.name ? seen.get(key) : undefined;
    if (first && !isJsonEqual(first.object, manifest.object)) throw createConflictError(first, manifest);
    if (first) return [];
    seen.set(key, manifest);
    if (hook) hooks.push(hook);
    return hook ? [] : [manifest];
  });
  if (objects.length + hooks.length > 0) return { objects, hooks: hooks.sort(compareHooks), inactiveHooks };
  throw new ValidationError({
    code: 'RenderFailed',
    at,
    renderCause: { kind: 'noObjects' },
    message: 'This version renders no objects.',
    fix: "Add manifests or templates, or check `path` and the conditions. To uninstall, delete the app's file.",
  });
}

function createConflictError(first: Manifest, second: Manifest): ValidationError {
  const firstLocation = [first.at.file, first.at.line].filter(Boolean).join(':');
  return new ValidationError({
    code: 'InvalidManifest',
    at: second.at,
    message: `${formatKindName(getObjectRef(second.object))} is also in ${firstLocation}, with different content.`,
    fix: 'Remove one of the two, or make them equal.',
  });
}
