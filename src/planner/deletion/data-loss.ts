import type { KubeObject, ObjectRef } from '../../api/object.ts';
import { formatKindName, matchesTarget } from '../../api/object.ts';
import type { Problem } from '../../api/problem.ts';
import { describeVersion } from '../../api/version.ts';
import type { Installation, InventoryEntry } from '../../installation/index.ts';
import { getEntryKey, getEntryRef, isDesired } from '../../installation/index.ts';
import type { LiveObject, ResourceClient } from '../../kube/index.ts';
import { getGroupKind, ignoreStatusCodes, isSoleReplicasManager } from '../../kube/index.ts';
import type { Json } from '../../lib/json.ts';
import { getNestedField, isJsonEqual } from '../../lib/json.ts';
import type { PlanContext } from '../context/plan-context.ts';
import type { TypeMeta } from '../desired/apply-stages.ts';
import type { DesiredObject, Step } from '../desired/step.ts';
import { buildInventoryEntry } from '../desired/step.ts';
import type { ResolvedApp } from '../desired/target.ts';
import { findExisting } from '../live/existing-objects.ts';
import { DependentFinder } from './dependents.ts';
import { getPruneConsent, hasPruneConsent } from './policy.ts';
import { findKeepAnnotation, hasPvcTemplates, isLoadBalancer, mayBeStateful } from './protection.ts';

// The changes for which keeping the old object is not enough.

function getOrdinalRange(statefulSet: KubeObject, replicas: Json | undefined): [start: number, end: number] {
  const start = Number(getNestedField(statefulSet, 'spec', 'ordinals', 'start') ?? 0);
  return [start, start + Number(replicas ?? 1)];
}

function getWhenScaledPolicy(statefulSet: KubeObject): Json | undefined {
  return getNestedField(statefulSet, 'spec', 'persistentVolumeClaimRetentionPolicy', 'whenScaled');
}

/** The number of Pods whose PVCs the controller deletes when `next` is applied over `current`. */
function countScaledAwayPvcs(current: KubeObject, next: KubeObject): number {
  if (!hasPvcTemplates(current) || (getWhenScaledPolicy(next) ?? getWhenScaledPolicy(current)) !== 'Delete') return 0;
  const currentReplicas = getNestedField(current, 'spec', 'replicas');
  const keepsCount = current.metadata.uid !== undefined && !isSoleReplicasManager(current as LiveObject);
  const [start, end] = getOrdinalRange(current, currentReplicas);
  const [nextStart, nextEnd] = getOrdinalRange(
    next,
    getNestedField(next, 'spec', 'replicas') ?? (keepsCount ? currentReplicas : 1),
  );
  return end - start - Math.max(0, Math.min(end, nextEnd) - Math.max(start, nextStart));
}

/** Whether drift correction or a step would scale a StatefulSet down and delete PVCs. An autoscaled count is not applied. */
export async function deletesPvcsByScaling(
  objects: ResourceClient | undefined,
  current: KubeObject,
  { object, ref }: DesiredObject,
): Promise<boolean> {
  return countScaledAwayPvcs(current, object) > 0 && !(await objects?.isAutoscaled(ref));
}

async function isStatefulResource(objects: ResourceClient | undefined, object: KubeObject): Promise<boolean> {
  if (objects === undefined || object.metadata.uid === undefined || !mayBeStateful(object)) return false;
  const dependents = await new DependentFinder(objects).list(object);
  return dependents.some(({ ref }) => ref.kind === 'PersistentVolumeClaim' || ref.kind === 'StatefulSet');
}

/** What goes wrong if `added` replaces `removed`, which is of the same kind. */
async function describeRenameLoss(
  objects: ResourceClient | undefined,
  removed: KubeObject,
  added: KubeObject,
): Promise<string | undefined> {
  if (hasPvcTemplates(removed)) return hasPvcTemplates(added) ? 'would start on empty volumes' : undefined;
  if (getGroupKind(removed) === 'PersistentVolumeClaim') return 'would be an empty volume';
  if (isLoadBalancer(removed)) {
    const keepsEndpoints = isJsonEqual(
      getNestedField(removed, 'spec', 'selector'),
      getNestedField(added, 'spec', 'selector'),
    );
    return isLoadBalancer(added) && !keepsEndpoints
      ? 'would get another address, while the old address loses its endpoints'
      : undefined;
  }
  return (await isStatefulResource(objects, removed)) ? 'would start without its data' : undefined;
}

/** The objects before a step, by key. One that is not rendered is read from the cluster. */
export type PreviousObjects = ReadonlyMap<string, { readonly entry: InventoryEntry; readonly object?: KubeObject }>;

export function indexStepObjects(step: Step): PreviousObjects {
  return new Map(
    step.objects.map((desired) => [desired.key, { entry: buildInventoryEntry(desired), object: desired.object }]),
  );
}

export function indexAppliedObjects(record: Installation, applied: Step | undefined): PreviousObjects {
  if (applied) return indexStepObjects(applied);
  return new Map(record.inventory.filter(isDesired).map((entry) => [getEntryKey(entry), { entry }]));
}

async function checkStep(
  objects: ResourceClient | undefined,
  resolved: ResolvedApp,
  previous: PreviousObjects,
  step: Step,
): Promise<Problem[]> {
  const consent = getPruneConsent(resolved, step.version);
  const readLive = async ({ apiVersion }: TypeMeta, ref: ObjectRef): Promise<KubeObject | undefined> =>
    objects && ignoreStatusCodes(objects.read(apiVersion, ref), 500, 503);
  const formatFix = (ref: ObjectRef): string =>
    `add \`versions: {"${step.version}": {prune: [${formatKindName(ref)}]}}\` to ${resolved.app.file}`;
  const problems: Problem[] = [];

  // A StatefulSet that is new to the app may exist already: kept earlier, adopted, or moving from another app.
  const mayDeletePvcs = ({ key, object }: DesiredObject): boolean =>
    hasPvcTemplates(object) && (previous.has(key) || getWhenScaledPolicy(object) === 'Delete');
  for (const desired of step.objects.filter(mayDeletePvcs)) {
    const current = previous.get(desired.key)?.object ?? (await readLive(desired.object, desired.ref));
    if (!current || hasPruneConsent(consent, current) || !(await deletesPvcsByScaling(objects, current, desired)))
      continue;
    problems.push({
      code: 'DataLoss',
      at: desired.at,
      message: `${describeVersion(step.version, 'The step')} scales ${formatKindName(desired.ref)} down, and its \`whenScaled: Delete\` would delete the PVCs of ${countScaledAwayPvcs(current, desired.object)} Pod(s).`,
      fix: `Set \`whenScaled: Retain\`, or ${formatFix(desired.ref)} to delete them.`,
    });
  }

  const added = Map.groupBy(
    step.objects.filter(({ key }) => !previous.has(key)),
    ({ object }) => getGroupKind(object),
  );
  const keys = new Set(added.size > 0 ? step.objects.map(({ key }) => key) : []);
  for (const [key, { entry, object }] of added.size > 0 ? previous : []) {
    const candidates = keys.has(key) ? undefined : added.get(getGroupKind(entry));
    if (
      candidates === undefined ||
      !(mayBeStateful(entry) || ['StatefulSet', 'PersistentVolumeClaim', 'Service'].includes(entry.kind))
    )
      continue;
    const ref = getEntryRef(entry);
    const removed = (await readLive(entry, ref)) ?? object;
    if (removed === undefined || hasPruneConsent(consent, removed) || findKeepAnnotation(removed) === 'rungs.dev/keep')
      continue;
    for (const candidate of candidates) {
      const loss = await describeRenameLoss(objects, removed, candidate.object);
      if (loss === undefined) continue;
      problems.push({
        code: 'DataLoss',
        at: candidate.at,
        message: `${describeVersion(step.version, 'The step')} removes ${formatKindName(ref)} and adds ${formatKindName(candidate.ref)}, which ${loss}.`,
        fix: `Restore the old name with a patch. Or ${formatFix(ref)} to delete the old object, or annotate it \`rungs.dev/keep: "true"\` to run both.`,
      });
      break;
    }
  }
  return problems;
}

/** A generated Secret that was deleted would be rendered with new values, which the app's data does not match. */
async function checkGeneratedSecrets(
  objects: ResourceClient,
  { app }: ResolvedApp,
  previous: PreviousObjects,
  step: Step,
): Promise<Problem[]> {
  const changed = step.objects.filter(({ key, digest, ref }) => {
    const entry = previous.get(key)?.entry;
    return (
      entry?.generated &&
      entry.uid !== undefined &&
      entry.digest !== digest &&
      !app.replace.some((target) => matchesTarget(target, ref))
    );
  });
  const existing = new Set((await findExisting(objects, changed)).map(({ desired }) => desired));
  return changed
    .filter((desired) => !existing.has(desired))
    .map(({ ref, at }) => ({
      code: 'MissingSecret',
      at,
      message: `${formatKindName(ref)} held values that the chart generated, and it was deleted. New values would not match the app's data.`,
      fix: `Restore the Secret, or add \`replace: [${formatKindName(ref)}]\` to ${app.file} to generate new values.`,
    }));
}

/** `applied` is the installed version as rendered, for when there is no cluster. */
export async function checkDataLoss(
  { cluster }: PlanContext,
  resolved: ResolvedApp,
  record: Installation,
  steps: readonly Step[],
  applied: Step | undefined,
): Promise<Problem[]> {
  if (steps[0] === undefined) return [];
  let previous = indexAppliedObjects(record, applied);
  const problems = cluster ? await checkGeneratedSecrets(cluster.objects, resolved, previous, steps[0]) : [];
  for (const step of steps) {
    problems.push(...(await checkStep(cluster?.objects, resolved, previous, step)));
    previous = indexStepObjects(step);
  }
  return problems;
}
