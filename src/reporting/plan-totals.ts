import type { AppPlan, Change, ClusterPlan, StepPlan } from '../api/plan.ts';
import { isCrdChange, listFindings } from './plan-findings.ts';
import { listRbacChanges } from './plan-rbac.ts';
import { isNotable } from './plan-summary.ts';
import { pluralize } from './text.ts';

export interface ClusterApp {
  readonly cluster: string;
  readonly plan: AppPlan;
}

export function listNotableApps(plans: readonly ClusterPlan[]): ClusterApp[] {
  return plans.flatMap(({ cluster, apps }) => apps.filter(isNotable).map((plan) => ({ cluster, plan })));
}

/** The steps of `plan` and its uninstall, each with its title. */
export function listTitledSteps({ steps, removal }: AppPlan): { title: string; step: StepPlan }[] {
  return [
    ...steps.map((step) => ({ title: step.version, step })),
    ...(removal ? [{ title: 'uninstall', step: removal }] : []),
  ];
}

/** Each deletion, replacement and dropped CRD version of an app, with the app and step. */
export function listDestructiveLines({ cluster, plan }: ClusterApp): string[] {
  return listTitledSteps(plan).flatMap(({ title, step }) =>
    listFindings(step, 'brief')
      .filter(({ severity }) => severity === 'destructive')
      .map(({ text }) => `${cluster}/${plan.app} ${title}: ${text}`),
  );
}

/** For example `3 steps, 2 hooks, 1 deleted`. `emphasize` is applied to the destructive counts. */
export function formatTotals(plans: readonly AppPlan[], emphasize = (text: string): string => text): string {
  const steps = plans.flatMap((plan) => listTitledSteps(plan).map(({ step }) => step));
  const changes = steps.flatMap((step) => step.changes);
  const formatCount = ({ length }: readonly unknown[], noun: string): string => (length ? pluralize(length, noun) : '');
  const formatAction = (action: Change['action'], participle: string): string => {
    const count = changes.filter((change) => change.action === action).length;
    return count > 0 ? `${count} ${participle}` : '';
  };
  const counted: readonly (readonly [items: readonly unknown[], noun: string])[] = [
    [changes.filter(isCrdChange), 'CRD change'],
    [steps.flatMap(listRbacChanges), 'RBAC change'],
    [changes.filter(({ summary }) => summary?.selector), 'selector change'],
    [changes.flatMap(({ summary }) => summary?.unselectedBy ?? []), 'broken selector'],
    [changes.filter(({ summary }) => summary?.restart), 'restart'],
    [steps.filter(({ reversible }) => reversible === false), 'irreversible step'],
    [plans.flatMap(({ releaseNotes = [] }) => releaseNotes), 'upstream note'],
    [plans.flatMap(({ problems }) => problems.filter(({ warning }) => warning)), 'warning'],
  ];
  const preparation: typeof counted = [
    [plans.flatMap((plan) => plan.steps), 'step'],
    [steps.flatMap(({ hooks }) => hooks), 'hook'],
    [steps.flatMap(({ snapshots }) => snapshots?.pvcs ?? []), 'snapshot'],
    [steps.flatMap(({ migrations = [] }) => migrations), 'storage migration'],
    [steps.flatMap(({ checks = [] }) => checks), 'check'],
  ];
  return [
    ...preparation.map(([items, noun]) => formatCount(items, noun)),
    ...[formatAction('prune', 'deleted'), formatAction('replace', 'replaced')].filter(Boolean).map(emphasize),
    formatAction('keep', 'kept'),
    ...counted.map(([items, noun]) => formatCount(items, noun)),
  ]
    .filter(Boolean)
    .join(', ');
}
