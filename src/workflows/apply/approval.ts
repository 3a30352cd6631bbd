import { formatKindName } from '../../api/object.ts';
import type { AppPlan } from '../../api/plan.ts';
import type { StepApproval } from '../../controller/index.ts';
import { getEntryKey } from '../../installation/index.ts';
import type { Decision } from '../../planner/index.ts';
/** What `rungs apply` showed for one app. */
export interface ApprovedPlan {
  readonly decision: Decision;
  readonly plan: AppPlan;
}

function describeDeviation(
  approved: ApprovedPlan | undefined,
  { record, changeSet, steps: [step] }: Decision,
): string | undefined {
  if (approved?.plan.action !== 'walk' || step === undefined || changeSet === undefined)
    return 'the plan showed no step for it';
  const { decision, plan } = approved;
  // Its steps could not be rendered before the Secrets of its dependency existed, and the plan said so.
  if (decision.steps.length === 0) return undefined;
  const index = decision.steps.findIndex(({ version }) => version === step.version);
  const shown = decision.steps[index];
  if (shown?.packageVersion.id !== step.packageVersion.id)
    return `the plan did not show this content of ${step.version}`;
  const from = decision.steps[index - 1]?.version ?? decision.record.installed?.version;
  if (record.installed?.version !== from)
    return `it is now at ${record.installed?.version ?? 'no version'}, not at ${from ?? 'no version'}`;
  // These are rendered from cluster state that an earlier step or a dependency has changed since the plan.
  if (decision.kind === 'wait' || (index > 0 && step.rendered.live)) return undefined;

  const shownChanges = new Map(
    plan.steps[index]?.changes.map(({ ref, action }) => [`${ref.kind}/${ref.namespace}/${ref.name}`, action]),
  );
  const appliedDigests = new Map(record.inventory.map((entry) => [getEntryKey(entry), entry.digest]));
  const shownKeys = new Set(
    index === 0 ? decision.changeSet?.changed.map(({ key }) => key) : shown.objects.map(({ key }) => key),
  );
  const unshown = changeSet.changed.find(({ key, digest, ref }) => {
    const action = shownChanges.get(`${ref.kind}/${ref.namespace}/${ref.name}`);
    if (index === 0 && action === 'create' && changeSet.adoptedKeys.has(key)) return true;
    if (index === 0 && action !== undefined && action !== 'replace' && changeSet.validation.replacedKeys.includes(key))
      return true;
    return !shownKeys.has(key) && appliedDigests.get(key) !== digest;
  });
  return unshown && `the plan did not show this change to ${formatKindName(unshown.ref)}`;
}

/** Refuses any step that is not in the approved plans, as after a change to the cluster or to a source during the prompt. */
export function createStepApproval(approved: ReadonlyMap<string, ApprovedPlan>): StepApproval {
  return (decision) => {
    const { name, file } = decision.record;
    const deviation = describeDeviation(approved.get(name), decision);
    if (deviation === undefined) return undefined;
    const message = `${name} has changed since its plan was shown: ${deviation}.`;
    return { code: 'Conflict', at: { file }, message, fix: 'Run `rungs apply` again to review the new plan.' };
  };
}
