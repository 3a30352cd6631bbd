// Decides whether a step is reversible. Plans print the result and records store it; nothing else derives it.
import pMap from 'p-map';
import type { Hook } from '../../api/hook.ts';
import type { ObjectRef } from '../../api/object.ts';
import { formatKindName, getObjectRef, matchesTarget } from '../../api/object.ts';
import type { Package } from '../../api/package.ts';
import type { IrreversibleReason } from '../../api/rollback.ts';
import { isNewer } from '../../api/version.ts';
import type { Installation, InventoryEntry } from '../../installation/index.ts';
import { getEntryKey, getEntryRef, hasUninstallStarted, listIrreversibleReasons } from '../../installation/index.ts';
import type { ResourceClient } from '../../kube/index.ts';
import { ApiError, CRD, getGroupKind, hasReportedStatus, isBuiltIn } from '../../kube/index.ts';
import type { PreviousObjects } from '../deletion/data-loss.ts';
import { indexAppliedObjects, indexStepObjects } from '../deletion/data-loss.ts';
import { hasPvcTemplates, mayBeStateful } from '../deletion/protection.ts';
import { isJobOrPod, OBJECT_CONCURRENCY } from '../desired/apply-stages.ts';
import { getHookEvents, selectHooks } from '../desired/hook-runs.ts';
import type { Step } from '../desired/step.ts';

const MAX_LISTED_CRDS = 3;

export interface ReversibilityRequest {
  /** Undefined without a cluster. */
  readonly objects?: ResourceClient;
  readonly pkg: Package;
  readonly record: Installation;
  /** The installed version as rendered, for when there is no cluster. */
  readonly applied?: Step;
  /** Undefined for the first step of a path. */
  readonly previousStep?: Step;
}

/** An entry of `reversibleHooks` is `Kind/name` as in other keys, or only the name. */
export function matchesHookEntry(entry: string, ref: ObjectRef): boolean {
  return entry === ref.name || matchesTarget(entry, ref);
}

/** The built-in objects that accompany a Job or Pod, such as its ServiceAccount, do nothing by themselves. */
function listHookReasons({ pkg, record, previousStep }: ReversibilityRequest, step: Step): IrreversibleReason[] {
  const hooks = selectHooks(step.hooks, getHookEvents(previousStep ?? record.installed, step).flat());
  const isActive = ({ object }: Hook): boolean => isJobOrPod(object) || !isBuiltIn(getGroupKind(object));
  return (hooks.some(isActive) ? hooks.filter(isActive) : hooks)
    .map(({ object }) => getObjectRef(object))
    .filter((ref) => !pkg.reversibleHooks?.some((entry) => matchesHookEntry(entry, ref)))
    .map((ref) => ({ kind: 'hook', object: formatKindName(ref) }));
}

function listCrdReasons(previous: PreviousObjects, step: Step): IrreversibleReason[] {
  return step.objects
    .filter(({ key, object, digest }) => getGroupKind(object) === CRD && previous.get(key)?.entry.digest !== digest)
    .slice(0, MAX_LISTED_CRDS)
    .map(({ ref }) => ({ kind: 'crd', object: formatKindName(ref) }));
}

/** The first protected workload before or after the step. An object that cannot be read is not known to be stateless. */
async function findWorkloadReason(
  objects: ResourceClient | undefined,
  previous: PreviousObjects,
  step: Step,
): Promise<IrreversibleReason | undefined> {
  const next = indexStepObjects(step);
  const replaced = [...previous].filter(([key, { entry }]) => next.get(key)?.entry.digest !== entry.digest);
  const candidates = [...next.values(), ...replaced.map(([, candidate]) => candidate)];
  const readLive = async (entry: InventoryEntry) =>
    objects?.informers.get(getEntryKey(entry))?.object ?? objects?.read(entry.apiVersion, getEntryRef(entry));
  const assess = async ({ entry, object }: (typeof candidates)[number]): Promise<IrreversibleReason | undefined> => {
    const isCustom = mayBeStateful(entry);
    if (!isCustom && entry.kind !== 'StatefulSet') return undefined;
    const reason = { kind: isCustom ? 'customResource' : 'workload', object: formatKindName(entry) } as const;
    try {
      const subject = isCustom
        ? await readLive(entry)
        : (object ?? (await objects?.read(entry.apiVersion, getEntryRef(entry))));
      if (isCustom) return subject === undefined || hasReportedStatus(subject) ? reason : undefined;
      return subject && hasPvcTemplates(subject) ? reason : undefined;
    } catch (error) {
      if (error instanceof ApiError) return reason;
      throw error;
    }
  };
  let found: IrreversibleReason | undefined;
  const results = await pMap(
    candidates,
    async (candidate) => {
      const reason = found ? undefined : await assess(candidate);
      found ??= reason;
      return reason;
    },
    { concurrency: OBJECT_CONCURRENCY },
  );
  return results.find((reason) => reason !== undefined);
}

/** What an unfinished attempt may have done stays done, whichever attempt follows it. The package's keys apply anew. */
function listInheritedReasons({ pkg, record: { attempt }, previousStep }: ReversibilityRequest): IrreversibleReason[] {
  const isListed = (object: string): boolean => {
    const [kind = '', name = ''] = object.split('/');
    return !!pkg.reversibleHooks?.some((entry) => matchesHookEntry(entry, { group: '', kind, namespace: '', name }));
  };
  return (attempt && !previousStep ? listIrreversibleReasons(attempt) : []).filter(
    (reason) => reason.kind !== 'downgradeNever' && !(reason.kind === 'hook' && isListed(reason.object)),
  );
}

/** Why `step` cannot be undone. Empty if it is reversible. */
export async function assessReversibility(request: ReversibilityRequest, step: Step): Promise<IrreversibleReason[]> {
  const { objects, pkg, record, applied, previousStep } = request;
  const { installed, attempt } = record;
  if (!previousStep && (installed === undefined || hasUninstallStarted(record))) return [{ kind: 'firstInstall' }];
  const previous = previousStep ? indexStepObjects(previousStep) : indexAppliedObjects(record, applied);
  // A step back to the installed version keeps the evidence that allowed it, so that it is still allowed after a crash.
  const isRevert =
    !previousStep &&
    attempt !== undefined &&
    step.version === installed?.version &&
    isNewer(attempt.revertingFrom ?? attempt.version, step.version);
  const own = isRevert
    ? []
    : [
        ...listHookReasons(request, step),
        ...listCrdReasons(previous, step),
        (await findWorkloadReason(objects, previous, step)) ?? [],
      ].flat();
  const policy = pkg.upgrade.downgrade === 'never' ? [{ kind: 'downgradeNever' } as const] : [];
  const reasons = [...listInheritedReasons(request), ...own, ...policy];
  return [
    ...new Map(reasons.map((reason) => [`${reason.kind} ${'object' in reason && reason.object}`, reason])).values(),
  ];
}

export type RollbackRefusal =
  | { readonly kind: 'noFailedStep' | 'firstInstall' }
  | { readonly kind: 'irreversible'; readonly reasons: readonly IrreversibleReason[] };

/** Why the record's attempt may not be rolled back. `--force` overrides only `irreversible`. */
export function findRollbackRefusal(record: Installation): RollbackRefusal | undefined {
  const { attempt, installed } = record;
  if (attempt === undefined || hasUninstallStarted(record)) return { kind: 'noFailedStep' };
  const reasons = listIrreversibleReasons(attempt);
  if (installed === undefined || reasons.some(({ kind }) => kind === 'firstInstall')) return { kind: 'firstInstall' };
  return reasons.length > 0 ? { kind: 'irreversible', reasons } : undefined;
}
