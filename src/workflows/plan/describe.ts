import pMap from 'p-map';
import type { Hook, HookEvent } from '../../api/hook.ts';
import type { ObjectRef } from '../../api/object.ts';
import { formatObjectKey, getObjectRef } from '../../api/object.ts';
import type { Change, StepPlan } from '../../api/plan.ts';
import { formatIrreversibleReason } from '../../api/rollback.ts';
import type { Installation } from '../../installation/index.ts';
import { getEntryKey, getEntryRef, getLatestRevision, getRedactedName } from '../../installation/index.ts';
import type { ResourceClient } from '../../kube/index.ts';
import { ApiError } from '../../kube/index.ts';
import { isJsonEqual } from '../../lib/json.ts';
import type {
  ChangeSet,
  DesiredObject,
  Findings,
  OwnershipReader,
  PreviousObjects,
  ResolvedTarget,
  Step,
} from '../../planner/index.ts';
import {
  assessReversibility,
  buildInventoryEntry,
  DeletionPolicy,
  formatProtection,
  getHookEvents,
  getPruneConsent,
  indexAppliedObjects,
  indexStepObjects,
  OBJECT_CONCURRENCY,
  runsBackupHooks,
  selectHooks,
} from '../../planner/index.ts';
import { findImmutableChanges } from '../../upgrade/index.ts';
import type { Mask } from '../masking/mask.ts';
import type { Sides } from './diff.ts';
import { formatDiff, readLiveSides } from './diff.ts';
import { describePreparations } from './preparation.ts';
import { type SelectionChange, SelectorIndex } from './selectors.ts';
import { summarizeChange } from './summarize.ts';

/** One app before its first step, and what is needed to describe changes to it. */
export interface AppBaseline {
  readonly record: Installation;
  readonly resolved?: ResolvedTarget;
  /** The installed version as rendered, for when there is no cluster. */
  readonly applied?: Step;
  /** With a cluster, the installed version rendered from git. Hooks are compared with it, since they may be deleted. */
  readonly rerendered?: Step;
  readonly objects?: ResourceClient;
  readonly ownership: OwnershipReader;
  /** The first step's, if the API server validated it. */
  readonly changeSet?: ChangeSet;
  readonly laterOwnership?: Findings['laterOwnership'];
  readonly mask: Mask;
  /** Whether to compare and summarize the content of objects. */
  readonly diffs: boolean;
  /** Also computes the whole diff of each. */
  readonly fullDiffs?: boolean;
  /** The installed version was found running, with no record. */
  readonly isAdoption?: boolean;
  /** Another app that will still desire the object. */
  findOtherUser(key: string, ref: ObjectRef): Promise<string | undefined>;
}

function describeContent(
  { mask, diffs, fullDiffs }: AppBaseline,
  sides: Sides,
  exists: boolean,
  selection?: SelectionChange,
): Pick<Change, 'diff' | 'summary'> {
  if (!diffs) return {};
  return {
    diff: fullDiffs ? formatDiff(mask, sides) : undefined,
    summary: summarizeChange(mask, sides, exists, selection),
  };
}

function describeHooks(
  baseline: AppBaseline,
  hooks: readonly Hook[],
  events: readonly HookEvent[][],
  previous?: Step,
): StepPlan['hooks'] {
  const previousHooks = new Map(previous?.hooks.map(({ key, object }) => [key, object]));
  const [pre = [], post = [], sync = [], backup = []] = events;
  const eventsByPhase = { backup, pre, sync, post };
  return (['backup', 'pre', 'sync', 'post'] as const).flatMap((when) =>
    selectHooks(hooks, eventsByPhase[when]).map(({ object }) => ({
      when,
      ref: baseline.mask.maskRef(getObjectRef(object)),
      ...describeContent(baseline, [previousHooks.get(formatObjectKey(getObjectRef(object))), object], false),
    })),
  );
}

/** What the deletion policy does with the `previous` objects that `step` lacks. Without a step, it is an uninstall. */
async function describePrune(baseline: AppBaseline, previous: PreviousObjects, step?: Step): Promise<Change[]> {
  const { record, resolved, objects, ownership, mask, rerendered, findOtherUser } = baseline;
  const desiredKeys = new Set(step?.objects.map(({ key }) => key));
  const stale = [...previous].filter(([key]) => !desiredKeys.has(key));
  if (stale.length === 0) return [];
  const policy = new DeletionPolicy({
    app: record.name,
    objects,
    ownership,
    desired: step?.objects.map(buildInventoryEntry) ?? [],
    consent: resolved && step && getPruneConsent(resolved, step.version),
    isUninstall: step === undefined,
    isForecast: true,
  });
  const recorded = new Map(record.inventory.map((entry) => [getEntryKey(entry), entry]));
  const rerenderedKeys = new Set(rerendered?.objects.map(({ key }) => key));
  const describe = async ([key, { entry, object: rendered }]: (typeof stale)[number]): Promise<Change[]> => {
    const ref = getEntryRef(entry);
    const object = (await objects?.read(entry.apiVersion, ref)) ?? rendered;
    if (object === undefined) return [];
    const user = await findOtherUser(key, ref);
    const isAdopted = [baseline.changeSet, baseline.laterOwnership].some((found) => found?.adoptedKeys.has(key));
    const facts = isAdopted ? { ...entry, adopted: true } : (recorded.get(key) ?? entry);
    const protection = user ? undefined : await policy.findProtection(object, facts);
    const reason = user ? `desired by ${user}` : protection && formatProtection(protection);
    // An uninstall deletes the app's Pods before the objects that they reference.
    const pod = reason || !step ? undefined : await policy.findCurrentReference(object).catch(ignoreApiError);
    const isTraced = rendered !== undefined || rerenderedKeys.has(key);
    return [
      {
        ref: isTraced ? mask.maskRef(ref) : mask.maskUntracedRef({ ...ref, name: getRedactedName(record, ref.name) }),
        action: reason ? 'keep' : 'prune',
        reason: reason && mask.maskUntracedName(reason),
        referencedBy: pod && mask.maskUntracedName(pod),
      },
    ];
  };
  return (await pMap(stale, describe, { concurrency: OBJECT_CONCURRENCY })).flat();
}

async function describeObject(
  baseline: AppBaseline,
  previous: PreviousObjects,
  desired: DesiredObject,
  earlierSteps: readonly StepPlan[],
  selectors: SelectorIndex,
): Promise<Change> {
  const { objects, ownership, changeSet, diffs } = baseline;
  const isFirstStep = earlierSteps.length === 0;
  const ref = baseline.mask.maskRef(desired.ref);
  const known = previous.get(desired.key);
  const rendered: Sides = [known?.object, desired.object];
  // An account that may not read the object is reported by the dry run.
  const live =
    isFirstStep && diffs && objects
      ? await readLiveSides(objects, desired, changeSet?.dryRuns?.get(desired.key)).catch(ignoreApiError)
      : undefined;
  const [before] = live ?? rendered;
  const isReplaced =
    isFirstStep && changeSet
      ? changeSet.validation.replacedKeys.includes(desired.key)
      : before !== undefined && findImmutableChanges(before, desired.object, { live: live !== undefined }).length > 0;
  const existsNow = (): boolean =>
    [changeSet, baseline.laterOwnership].some((found) => found?.existingKeys.has(desired.key)) ||
    (objects !== undefined && ownership.listOwners(desired.key).some(({ entry }) => entry.uid));
  const existsUnlisted = (): boolean => {
    const last = earlierSteps.flatMap(({ changes }) => changes).findLast((change) => isJsonEqual(change.ref, ref));
    return last ? last.action !== 'prune' : existsNow();
  };
  const exists = live ? before !== undefined : known !== undefined || existsUnlisted();
  const isAdopted = isFirstStep && exists && (baseline.isAdoption || known === undefined);
  return {
    action: isReplaced ? 'replace' : exists ? 'update' : 'create',
    ref,
    adopted: isAdopted || undefined,
    ...describeContent(baseline, live ?? rendered, exists, await selectors.findChange(live ?? rendered)),
  };
}

function ignoreApiError(error: unknown): undefined {
  if (error instanceof ApiError) return undefined;
  throw error;
}

async function describeReversibility(
  { objects, resolved, record, applied, changeSet, mask }: AppBaseline,
  step: Step,
  previousStep: Step | undefined,
): Promise<Pick<StepPlan, 'reversible' | 'irreversibleReasons'>> {
  if (resolved === undefined) return {};
  const reasons =
    (!previousStep && changeSet?.irreversible) ||
    (await assessReversibility({ objects, pkg: resolved.pkg, record, applied, previousStep }, step));
  const texts = reasons.map((reason) =>
    formatIrreversibleReason(
      'object' in reason
        ? { ...reason, object: mask.maskUntracedName(getRedactedName(record, reason.object)) }
        : reason,
    ),
  );
  return texts.length > 0 ? { reversible: false, irreversibleReasons: texts } : { reversible: true };
}

/** Compares each step with the one before it, and the first with what is applied. */
export async function describeSteps(baseline: AppBaseline, steps: readonly Step[]): Promise<StepPlan[]> {
  const { record, applied, changeSet } = baseline;
  const plans: StepPlan[] = [];
  const preparations = await describePreparations(baseline, steps);
  for (const [index, step] of steps.entries()) {
    const previousStep = steps[index - 1];
    const previous = previousStep ? indexStepObjects(previousStep) : indexAppliedObjects(record, applied);
    const changed =
      (index === 0 && changeSet?.changed) ||
      step.objects.filter(({ key, digest }) => previous.get(key)?.entry.digest !== digest);
    const ownKeys = new Set([...record.inventory.map(getEntryKey), ...step.objects.map(({ key }) => key)]);
    const selectors = new SelectorIndex(
      step.objects.map(({ object }) => object),
      ownKeys,
      baseline.objects,
    );
    const changes = await pMap(changed, (desired) => describeObject(baseline, previous, desired, plans, selectors), {
      concurrency: OBJECT_CONCURRENCY,
    });
    plans.push({
      version: step.version,
      changes: [...changes, ...(await describePrune(baseline, previous, step))],
      unchanged: step.objects.length - changed.length,
      ...(await describeReversibility(baseline, step, previousStep)),
      hooks: describeHooks(
        baseline,
        step.hooks,
        [
          ...getHookEvents(previousStep ?? record.installed, step),
          previousStep || runsBackupHooks(record, step) ? ['backup'] : [],
        ],
        previousStep ?? applied ?? baseline.rerendered,
      ),
      ...preparations[index],
    });
  }
  return plans;
}

export async function describeRemoval(baseline: AppBaseline, hooks: readonly Hook[]): Promise<StepPlan> {
  return {
    version: getLatestRevision(baseline.record)?.version ?? '',
    changes: await describePrune(baseline, indexAppliedObjects(baseline.record, baseline.applied)),
    unchanged: 0,
    // Delete hooks are stored in the cluster, so the files that rendered them may be gone.
    hooks: describeHooks(baseline, hooks, [['pre-delete'], ['post-delete']]).map((hook) => ({
      ...hook,
      ref: baseline.mask.maskUntracedRef(hook.ref),
    })),
  };
}
