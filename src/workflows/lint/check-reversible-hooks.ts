import { decodeBytes } from '../../api/files/text.ts';
import { formatKindName, getObjectRef } from '../../api/object.ts';
import type { Package } from '../../api/package.ts';
import type { Problem } from '../../api/problem.ts';
import type { Tree } from '../../api/tree.ts';
import { listFilesRecursively } from '../../api/tree-listing.ts';
import { getNestedList } from '../../lib/json.ts';
import { formatSuggestion } from '../../lib/suggest.ts';
import type { Step } from '../../planner/index.ts';
import { matchesHookEntry, selectHooks } from '../../planner/index.ts';

/** Whether a template that has a `rungs.dev/if` mentions `name`, so that other values may render such a hook. */
async function mayBeConditional(tree: Tree, pkg: Package, name: string): Promise<boolean> {
  for (const file of await listFilesRecursively(tree, pkg.directory)) {
    const text = decodeBytes((await tree.read(file)) ?? new Uint8Array());
    if (text.includes('rungs.dev/if') && text.includes(name)) return true;
  }
  return false;
}

/**
 * The `reversibleHooks` entries that name no upgrade hook of `steps`. Each is an error only if `isExhaustive`, since
 * another version, app or set of chart values may have the hook.
 */
export async function checkReversibleHooks(
  tree: Tree,
  pkg: Package,
  steps: readonly Step[],
  isExhaustive: boolean,
): Promise<Problem[]> {
  const hooks = steps
    .flatMap((step) => selectHooks(step.hooks, ['pre-upgrade', 'post-upgrade', 'post-version', 'sync']))
    .map(({ object }) => getObjectRef(object));
  const names = [...new Set(hooks.map(formatKindName))];
  const isInherited = (entry: string): boolean =>
    pkg.catalog !== undefined && !getNestedList(pkg.catalog.ownKeys, 'reversibleHooks').includes(entry);
  const problems: Problem[] = [];
  for (const [index, entry] of (steps.length > 0 ? (pkg.reversibleHooks ?? []) : []).entries()) {
    if (isInherited(entry) || hooks.some((ref) => matchesHookEntry(entry, ref))) continue;
    const isCertain =
      isExhaustive &&
      steps.every(({ packageVersion }) => packageVersion.kind !== 'chart') &&
      !(await mayBeConditional(tree, pkg, entry.slice(entry.indexOf('/') + 1)));
    const fallback = names.length > 0 ? `Name one of ${names.join(', ')}.` : 'Remove the entry.';
    problems.push({
      code: 'InvalidPackage',
      at: pkg.locate('reversibleHooks', index),
      message: `reversibleHooks lists ${entry}, which is not an upgrade hook of ${isCertain ? 'any version' : 'the rendered versions'} of ${pkg.name}.`,
      fix: formatSuggestion(entry, names, fallback),
      warning: !isCertain || undefined,
    });
  }
  return problems;
}
