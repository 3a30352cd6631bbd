import type { ProblemCode } from '../api/problem.ts';
import { formatProblems, selectErrors } from '../api/problem.ts';
import { formatRollback } from '../api/rollback.ts';
import { describeVersion } from '../api/version.ts';
import type { MaintenanceResult, PruneState, StepError } from '../executor/index.ts';
import { CheckError, getPruneState } from '../executor/index.ts';
import type { Installation, Report } from '../installation/index.ts';
import { summarizeNames } from '../lib/summarize-names.ts';
import type { Decision, Findings, ResolvedTarget, WaitReason } from '../planner/index.ts';
import { buildWaitReport, formatWaitReason, summarizeLines } from '../planner/index.ts';

/** Problems that can be resolved without a commit. */
const EXTERNAL_PROBLEM_CODES: readonly ProblemCode[] = [
  'Adoption',
  'Conflict',
  'DataLoss',
  'ImmutableField',
  'MissingSecret',
  'Rejected',
  'RenderFailed',
  'Requirement',
  'SourceUnreachable',
  'StoredVersion',
  'UnservedApi',
];
const MAX_LISTED_NAMES = 5;
/** No watch covers what a check reads, so one that holds a step is evaluated at least this often. */
const CHECK_INTERVAL_MS = 5000;

/** How a reconcile ended, and what triggers the next. An app holds nothing while it waits. */
export interface ReconcileResult {
  readonly report: Report;
  readonly requeueAt?: number;
  /** The apps whose next change requeues this one. */
  readonly blockedBy?: readonly string[];
  /** `failure` and `external` retry with a backoff, the latter for a cause outside git. `poll` retries at each poll. */
  readonly retry?: 'failure' | 'external' | 'poll';
  /** Even a single `sync` stays until `requeueAt`. */
  readonly isSoaking?: boolean;
  /** The kinds whose every object affects the app's health. */
  readonly watchedKinds?: readonly string[];
  /** See `StepError.objectKeys`. */
  readonly failedKeys?: readonly string[];
  readonly repaired?: boolean;
  /** The record has been deleted. */
  readonly removed?: boolean;
}

export const REMOVED: ReconcileResult = { report: { phase: 'Synced', message: 'Removed.' }, removed: true };

function getProgress({ resolved, remaining }: Findings): Pick<Report, 'target' | 'remaining'> {
  return resolved ? { target: resolved.path.target, remaining } : {};
}

function buildIdleResult(
  maintenance: MaintenanceResult,
  report: Report,
  triggers: Partial<ReconcileResult> = {},
): ReconcileResult {
  const { unhealthy, unverified, failed, watchedKinds, repaired } = maintenance;
  const times = [maintenance.requeueAt, triggers.requeueAt].filter((time) => time !== undefined);
  return {
    ...triggers,
    report: { ...report, unhealthy, unverified },
    retry: triggers.retry ?? (failed ? 'external' : undefined),
    requeueAt: times.length > 0 ? Math.min(...times) : undefined,
    watchedKinds,
    repaired,
  };
}

function formatDrift({ irreparable, scaledUp }: MaintenanceResult): string {
  const lines = scaledUp.map(
    (name) =>
      `${name} was scaled up in the cluster, and scaling it back down would delete PVCs. Commit the new \`replicas\`, or annotate it \`rungs.dev/prune: allow\` to delete them.`,
  );
  if (irreparable.length > 0)
    lines.push(
      `${summarizeLines(irreparable)} changed in the cluster, and cannot be restored from the available files.`,
    );
  return lines.map((line) => `\n${line}`).join('');
}

function formatKept(kept: readonly string[]): string {
  return kept.length === 0 ? '' : ` Kept: ${summarizeNames(kept, MAX_LISTED_NAMES)}.`;
}

export function buildSyncedResult(
  record: Installation,
  maintenance: MaintenanceResult,
  resolved: ResolvedTarget | undefined,
): ReconcileResult {
  const { installed } = record;
  const { errors, isPending, kept } = getPruneState(record);
  const unhealthy = [...maintenance.unhealthy, ...errors];
  const isHealthy = unhealthy.length + maintenance.irreparable.length + maintenance.scaledUp.length === 0;
  const unverified = maintenance.unverified?.length ? ` Unverified: ${summarizeLines(maintenance.unverified)}.` : '';
  const remarks = resolved?.problems.map(({ message }) => ` ${message}`).join('') ?? '';
  const message = isHealthy
    ? `${describeVersion(installed?.version, 'The app')} is healthy.${unverified}${formatKept(kept)}${remarks}`
    : `${summarizeLines(unhealthy)}${formatDrift(maintenance)}`.trim();
  const report: Report = { phase: isHealthy ? 'Synced' : 'Degraded', message, target: installed?.version };
  return buildIdleResult({ ...maintenance, unhealthy }, report, { retry: isPending ? 'external' : undefined });
}

/** `recoveryDeadline` is until when a single `sync` stays for an app that is unhealthy during its soak. */
function getWaitTriggers(reason: WaitReason, recoveryDeadline: number): Partial<ReconcileResult> {
  switch (reason.kind) {
    case 'promotion':
    case 'halt':
      return { retry: 'poll' };
    case 'soak': {
      const requeueAt = reason.until ?? recoveryDeadline;
      return reason.until !== undefined || requeueAt > Date.now() ? { requeueAt, isSoaking: true } : {};
    }
    case 'window':
    case 'freeze':
      return { requeueAt: reason.requeueAt };
    case 'dependency':
      return { blockedBy: [reason.block.app] };
    case 'apiInUse':
      return { blockedBy: [reason.user.app] };
    case 'evidence':
      return { retry: 'external' };
    case 'approval':
    case 'check':
      return { retry: 'external', requeueAt: Date.now() + CHECK_INTERVAL_MS };
    case 'confirmation':
      return {};
  }
}

export function buildWaitingResult(
  decision: Decision & { readonly kind: 'wait' },
  maintenance: MaintenanceResult,
  recoveryDeadline: number,
): ReconcileResult {
  const isHealthy = maintenance.unhealthy.length === 0;
  const message = prependUnhealthy(maintenance.unhealthy, formatWaitReason(decision.reason) + formatDrift(maintenance));
  const blockedBy = decision.reason.kind === 'apiInUse' ? [decision.reason.user.app] : undefined;
  const report: Report = {
    ...getProgress(decision),
    ...buildWaitReport(decision.reason),
    phase: isHealthy ? 'Waiting' : 'Degraded',
    message,
    checks: decision.reason.kind === 'check' ? decision.reason.checks : undefined,
    blockedBy,
  };
  return buildIdleResult(maintenance, report, getWaitTriggers(decision.reason, recoveryDeadline));
}

export function buildBlockedResult(
  decision: Findings & { readonly blockedBy?: readonly string[] },
  maintenance: MaintenanceResult,
): ReconcileResult {
  const errors = selectErrors(decision.problems);
  const retry = errors.some(({ code }) => EXTERNAL_PROBLEM_CODES.includes(code)) ? 'external' : undefined;
  const report: Report = {
    ...getProgress(decision),
    phase: 'Blocked',
    message: formatProblems(errors) + formatDrift(maintenance),
  };
  return buildIdleResult(maintenance, report, { retry, blockedBy: decision.blockedBy });
}

function prependUnhealthy(unhealthy: readonly string[], message: string): string {
  return unhealthy.length === 0 ? message : `${summarizeLines(unhealthy)}\n${message}`;
}

export function describeSuspension(
  { name, requests: { suspend } }: Installation,
  unhealthy: readonly string[] = [],
): string {
  if (suspend === undefined) return prependUnhealthy(unhealthy, 'Suspended by its file.');
  const reason = suspend && suspend !== 'true' ? `: ${suspend}` : '';
  return prependUnhealthy(
    unhealthy,
    `Suspended by \`rungs suspend\`${reason}. Run \`rungs resume ${name}\` to continue.`,
  );
}

export function buildSuspendedResult(decision: Findings, maintenance: MaintenanceResult): ReconcileResult {
  return buildIdleResult(maintenance, {
    ...getProgress(decision),
    phase: 'Suspended',
    message: describeSuspension(decision.record, maintenance.unhealthy),
  });
}

export function buildFailedResult(decision: Findings, error: StepError): ReconcileResult {
  const { message, unhealthy, objectKeys } = error;
  const checks = error instanceof CheckError ? error.checks : undefined;
  return {
    report: { ...getProgress(decision), phase: 'Failed', message, unhealthy, checks },
    retry: 'failure',
    failedKeys: objectKeys,
  };
}

/** It has no backoff, because the step is not retried. */
export function buildRolledBackResult(
  decision: Decision & { readonly kind: 'rolledBack' },
  maintenance: MaintenanceResult,
): ReconcileResult {
  const { rollback, record, problems } = decision;
  const warning = problems.find(({ code }) => code === 'RotationBlocked');
  const message =
    formatRollback(rollback) + (warning ? `\n${warning.message} ${warning.fix}` : '') + formatDrift(maintenance);
  const retry = rollback.state === 'done' && getPruneState(record).isPending ? 'external' : undefined;
  return buildIdleResult(maintenance, { ...getProgress(decision), phase: 'Failed', message }, { retry });
}

export function buildUninstallResult(state: PruneState | undefined, fullCheckMs: number | undefined): ReconcileResult {
  if (state === undefined) return REMOVED;
  const { errors, isPending, kept } = state;
  if (errors.length > 0)
    return { report: { phase: 'Failed', message: summarizeLines(errors), unhealthy: errors }, retry: 'external' };
  if (isPending)
    return {
      report: { phase: 'Waiting', message: 'Removed, except for objects that another app is about to take over.' },
      retry: 'external',
    };
  return {
    report: { phase: 'Synced', message: `Removed.${formatKept(kept)}` },
    requeueAt: fullCheckMs && Date.now() + fullCheckMs,
  };
}
