import type { Transition } from '../api/event.ts';
import { formatRollback } from '../api/rollback.ts';
import type { AppStatus, CompletedStep, Phase } from '../api/status.ts';
import { describeVersion, formatVersionPhrase } from '../api/version.ts';
import { formatDuration } from '../lib/duration.ts';
import { getStepDurationMs } from './duration.ts';
import { summarizePreparation } from './preparation-text.ts';
import { listCompletedSteps } from './step-list.ts';

const ALERT_KINDS: Partial<Record<Phase, 'failed' | 'blocked' | 'degraded'>> = {
  Failed: 'failed',
  Blocked: 'blocked',
  Degraded: 'degraded',
};

/**
 * Identifies an alert for deduplication. `message` is excluded because it varies with replica counts and network
 * errors, except for a working tree, which has no commit to distinguish one Blocked status from the next.
 */
function getAlertKey({ phase, attempted, target, commit, message, rollback }: AppStatus): string {
  return `${phase} ${attempted} ${target} ${rollback?.started} ${commit ?? (phase === 'Blocked' ? message : '')}`;
}

const GATE_KINDS: Readonly<Record<string, 'approval' | 'frozen' | 'halted' | 'held'>> = {
  approval: 'approval',
  freeze: 'frozen',
  halt: 'halted',
  check: 'held',
};

/** Identifies one hold of one step. Undefined for a gate that causes no transition. */
function getGateKey({ wait, approval, installed, target }: AppStatus): string | undefined {
  if (approval && approval.approvedBy === undefined) return approval.id;
  return wait && ['freeze', 'halt', 'check'].includes(wait.gate) ? `${wait.gate} ${installed} ${target}` : undefined;
}

function listNewSteps(before: AppStatus | undefined, { steps }: AppStatus): readonly CompletedStep[] {
  const last = before?.steps.at(-1);
  return steps
    .slice(steps.findLastIndex((step) => step.finished === last?.finished && step.version === last.version) + 1)
    .filter(({ rollback }) => !rollback);
}

/** A finished rollback is detected in the history, because newer inputs may clear `rollback` in the same write. */
function detectRollback(before: AppStatus | undefined, { rollback, steps }: AppStatus): Transition[] {
  const findLast = (history: readonly CompletedStep[] = []): string | undefined =>
    history.findLast((step) => step.rollback)?.finished;
  const finished = findLast(steps);
  if (finished !== undefined && finished !== findLast(before?.steps)) return [{ kind: 'rolled-back' }];
  const isKnown = before?.rollback?.started === rollback?.started && before?.rollback?.state === rollback?.state;
  if (rollback === undefined || rollback.state === 'done' || isKnown) return [];
  return [{ kind: rollback.state === 'started' ? 'rollback-started' : 'rollback-failed' }];
}

function continuesUpgrade(before: AppStatus | undefined, status: AppStatus): boolean {
  if (before === undefined || before.remaining.length === 0 || before.target !== status.target) return false;
  return before.attempted !== undefined || listCompletedSteps(status).length > 0;
}

function detectProgress(
  before: AppStatus | undefined,
  status: AppStatus,
  newSteps: readonly CompletedStep[],
): Transition[] {
  const { phase, attempted, remaining, installed, target } = status;
  if (status.rollback) return [];
  if (attempted === undefined) {
    const lastStepShown = before?.phase === 'Progressing' && !before.attempted && before.remaining.at(-1) === installed;
    const reachedTarget =
      remaining.length === 0 && installed !== undefined && installed === target && phase !== 'Blocked';
    return reachedTarget && (newSteps.length > 0 || lastStepShown) ? [{ kind: 'finished' }] : [];
  }
  const repeated = before?.attempted === attempted && before.commit === status.commit && newSteps.length === 0;
  if (phase !== 'Progressing' || repeated) return [];
  const inProgress = continuesUpgrade(before, status) || (newSteps.length > 0 && before?.target === target);
  return inProgress ? [{ kind: 'step-started' }] : [{ kind: 'started' }, { kind: 'step-started' }];
}

/** Detects transitions by comparing statuses. Statuses are persisted, so a restart does not repeat a transition. */
export class TransitionDetector {
  readonly #alerts = new Map<string, readonly string[]>();

  /** By app, the last hold that was reported, so that an error or another gate in between does not repeat it. */
  readonly #gateKeys = new Map<string, string>();

  detect(before: AppStatus | undefined, status: AppStatus): Transition[] {
    return [...this.#detectPhaseChanges(before, status), ...this.#detectHold(before, status)];
  }

  #detectHold(before: AppStatus | undefined, status: AppStatus): Transition[] {
    const [key, kind] = [getGateKey(status), GATE_KINDS[status.wait?.gate ?? '']];
    if (status.phase === 'Synced') this.#gateKeys.delete(status.app);
    if (key === undefined || kind === undefined) return [];
    const isRepeated = [this.#gateKeys.get(status.app), before && getGateKey(before)].includes(key);
    this.#gateKeys.set(status.app, key);
    return isRepeated ? [] : [{ kind }];
  }

  #detectPhaseChanges(before: AppStatus | undefined, status: AppStatus): Transition[] {
    const { app, phase } = status;
    const newSteps = listNewSteps(before, status);
    const transitions: Transition[] = [
      ...newSteps.map((step) => ({ kind: 'step-finished', step }) as const),
      ...detectRollback(before, status),
      ...detectProgress(before, status, newSteps),
    ];
    const previousAlerts = this.#alerts.get(app) ?? (before && ALERT_KINDS[before.phase] ? [getAlertKey(before)] : []);
    const healthy = phase === 'Synced' || (phase === 'Waiting' && status.attempted === undefined);
    const raised = healthy || newSteps.length > 0 ? [] : previousAlerts;
    if (healthy && previousAlerts.length > 0 && transitions.length === 0) transitions.push({ kind: 'recovered' });

    const kind = ALERT_KINDS[phase];
    const isNew = kind !== undefined && !raised.includes(getAlertKey(status));
    // Retries may alternate between phases, so the last alert of each kind is remembered.
    const alerts = isNew ? [...raised.filter((alert) => !alert.startsWith(phase)), getAlertKey(status)] : raised;
    if (alerts.length > 0) this.#alerts.set(app, alerts);
    else this.#alerts.delete(app);
    const unchanged = before?.phase === phase && before.message === status.message;
    return isNew && !unchanged ? [...transitions, { kind }] : transitions;
  }

  delete(app: string): void {
    this.#gateKeys.delete(app);
    this.#alerts.delete(app);
  }
}

/** Describes a transition. The caller prefixes the app name. */
export function describeTransition(transition: Transition, status: AppStatus): string {
  const { installed, attempted, target, remaining, message } = status;
  switch (transition.kind) {
    case 'started':
    case 'step-started': {
      if (installed === undefined) return `Installing ${describeVersion(attempted)}`;
      if (installed === attempted && remaining.length <= 1)
        return `Applying changes${formatVersionPhrase('to', installed)}`;
      if (transition.kind === 'started') return `Upgrading ${[installed, ...remaining].join(' → ')}`;
      return `Step ${installed} → ${attempted}${attempted === target ? '' : `, on the way to ${target}`}`;
    }
    case 'step-finished':
      return `${describeVersion(transition.step.version, 'The app')} is healthy after ${formatDuration(getStepDurationMs(transition.step))}${summarizePreparation([transition.step])}`;
    case 'finished':
      return `Reached ${describeVersion(installed, 'the desired state')}${summarizePreparation(listCompletedSteps(status))}`;
    case 'failed':
      return `Failed${formatVersionPhrase('at', attempted)}${summarizePreparation([status])}: ${message}`;
    case 'approval':
    case 'frozen':
    case 'halted':
    case 'held':
      return message;
    case 'rollback-started':
    case 'rolled-back':
    case 'rollback-failed':
      return status.rollback ? formatRollback(status.rollback) : `Rolled back${formatVersionPhrase('to', installed)}`;
    case 'recovered':
      return `Recovered: ${message}`;
    case 'blocked':
    case 'degraded':
      return `${status.phase}: ${message}`;
  }
}

export function describeRepair(objects: readonly string[]): string {
  return `Repaired ${objects.slice(0, 10).join(', ')}${objects.length > 10 ? ', …' : ''}`;
}
