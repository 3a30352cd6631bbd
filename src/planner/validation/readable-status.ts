import type { KubeObject } from '../../api/object.ts';
import type { Problem } from '../../api/problem.ts';
import type { Installation } from '../../installation/index.ts';
import { getEntryKey, isDesired } from '../../installation/index.ts';
import type { ResourceClient } from '../../kube/index.ts';
import { getGroupKind, isBuiltIn } from '../../kube/index.ts';
import type { JsonMap } from '../../lib/json.ts';
import { findDifferences } from '../../upgrade/index.ts';
import type { Step } from '../desired/step.ts';
import type { ResolvedTarget } from '../desired/target.ts';
import { loadKinds } from '../live/existing-objects.ts';
import { buildUnreadableStatusProblem, hasUnreadableStatus } from '../live/progress-evidence.ts';

function omitMetadata({ metadata: _, ...content }: KubeObject): JsonMap {
  return content;
}

/** Refuses a path that changes a custom resource with an unreadable status and then has to take another step. */
export async function checkReadableStatus(
  objects: ResourceClient,
  resolved: ResolvedTarget,
  record: Installation,
  steps: readonly Step[],
): Promise<Problem[]> {
  const { health, upgrade } = resolved.pkg;
  if (steps.length < 2 || upgrade.soakMs > 0) return [];
  const entries = record.inventory.filter((entry) => isDesired(entry) && !isBuiltIn(getGroupKind(entry)));
  await loadKinds(objects, entries, false);
  return entries.flatMap((entry) => {
    const key = getEntryKey(entry);
    const live = objects.informers.get(key)?.object;
    if (live === undefined || !hasUnreadableStatus(live, health)) return [];
    const changing = steps.slice(0, -1).find((step) => {
      const object = step.objects.find((desired) => desired.key === key)?.object;
      // A change to metadata alone does not increment the generation.
      return (
        object !== undefined &&
        findDifferences({ ...omitMetadata(object), apiVersion: live.apiVersion }, live).length > 0
      );
    });
    return changing ? buildUnreadableStatusProblem(resolved, entry, changing.version) : [];
  });
}
