import type { LabelledStep, StepView } from '../api/dashboard.ts';
import type { AppStatus, CompletedStep } from '../api/status.ts';
import { summarizeApp } from './app-summary.ts';

/** The steps completed since the app's inputs last changed. */
export function listCompletedSteps({ steps, commit }: AppStatus): readonly CompletedStep[] {
  const first = commit === undefined ? -1 : steps.findIndex((step) => step.commit === commit && !step.rollback);
  return first === -1 ? [] : steps.slice(first).filter(({ rollback }) => !rollback);
}

/** The versions of the current or most recent upgrade, beginning with its starting version. */
export function buildStepList(status: AppStatus): StepView[] {
  const { installed, attempted, target, remaining } = status;
  const completed = listCompletedSteps(status);
  const done = [completed[0]?.from, ...completed.map(({ version }) => version), installed];
  // A Blocked app may have a target but no planned path.
  const unplanned = [attempted, target === installed ? undefined : target];
  const dropRepeats = (versions: readonly (string | undefined)[]): string[] =>
    versions.filter((version) => version !== undefined).filter((version, index, all) => version !== all[index - 1]);
  const ahead = dropRepeats(remaining.length > 0 ? remaining : unplanned);
  const behind = installed === undefined ? [] : dropRepeats(done);
  if (behind.at(-1) === ahead[0]) behind.pop();
  return [
    ...behind.map((version): StepView => ({ version, state: 'done' })),
    ...ahead.map((version, index): StepView => ({ version, state: index === 0 ? 'current' : 'remaining' })),
  ];
}

/** The state of the step that is in progress or next. Undefined if nothing of it has been applied. */
function describeCurrentStep(status: AppStatus, version: string): Pick<LabelledStep, 'label' | 'tone'> | undefined {
  const { phase, attempted, failedAt, rollback } = status;
  if (rollback?.from === version)
    return { label: rollback.state === 'done' ? 'rolled back' : 'failed', tone: 'Failed' };
  if (phase === 'Progressing') return { label: failedAt ? 'retrying' : 'progressing', tone: phase };
  if (phase === 'Failed' || (failedAt && attempted === version)) return { label: 'failed', tone: 'Failed' };
  return attempted === version ? { label: 'unfinished', tone: phase } : undefined;
}

/** `buildStepList`, with what has happened to each version. */
export function buildLabelledSteps(status: AppStatus): LabelledStep[] {
  const steps = buildStepList(status);
  const { installed, isDegraded } = summarizeApp(status);
  const installedIndex = steps.findLastIndex(({ version, state }) => version === installed && state !== 'remaining');
  return steps.map((step, index) => {
    const current = step.state === 'current' ? describeCurrentStep(status, step.version) : undefined;
    if (index === installedIndex) {
      const labels = [
        'installed',
        isDegraded && 'degraded',
        step.state === 'current' && `change ${current?.label ?? 'pending'}`,
      ];
      return {
        ...step,
        label: labels.filter(Boolean).join(', '),
        tone: current?.tone ?? (isDegraded ? 'Degraded' : 'Synced'),
      };
    }
    if (step.state === 'done') return { ...step, label: 'done', tone: 'Synced' };
    const isTarget = index === steps.length - 1;
    if (step.state === 'remaining') return { ...step, label: isTarget ? 'target' : 'pending' };
    return { ...step, label: `${current?.label ?? 'next'}${isTarget ? ', target' : ''}`, tone: current?.tone };
  });
}
