// Derives what the dashboard and `rungs status` both show, so that they cannot disagree.

import type { AppState, AppSummary } from '../api/dashboard.ts';
import type { Approval, AppStatus, AwaitedLeader, WaitStatus } from '../api/status.ts';
import { isSettled } from '../api/status.ts';
import { describeVersion, formatVersionPhrase } from '../api/version.ts';
import { formatDuration } from '../lib/duration.ts';
import { pluralize } from './text.ts';

const GATE_LABELS = new Map([
  ['approval', 'Needs approval'],
  ['confirmation', 'Uninstall needs confirmation'],
  ['freeze', 'Frozen'],
  ['window', 'Window closed'],
  ['soak', 'Soaking'],
  ['check', 'Held by a check'],
  ['evidence', 'Waiting for the last step to take effect'],
  ['dependency', 'Waiting for another app'],
  ['apiInUse', 'Waiting for another app'],
]);

/** The gates that may stay closed until a person acts. */
const GATE_ATTENTION = new Map([
  ['approval', 'a step needs approval'],
  ['confirmation', 'its uninstall needs confirmation'],
  ['halt', 'its upgrade is halted'],
]);

/** A removed app whose file was restored has a target, and is no longer shown as removed. */
export function getAppState({ removal, phase, target }: AppStatus): AppState {
  return removal?.state === 'done' && isSettled(phase) && target === undefined ? 'Removed' : phase;
}

/** During a step or a backup, `unhealthy` lists the objects of that work, and not those of the installed version. */
function isDegraded({ installed, attempted, phase, unhealthy, healthySince, removal }: AppStatus): boolean {
  if (installed === undefined || attempted !== undefined || removal?.state === 'started') return false;
  return phase === 'Degraded' || (unhealthy !== undefined && healthySince === undefined);
}

function describeHold({ gate, cluster, until }: WaitStatus): string {
  const end = until === undefined ? '' : ` until ${until}`;
  if (gate === 'halt') return `Halted by ${cluster}`;
  if (gate === 'promotion') return until === undefined ? `Waiting for ${cluster}` : `Soaking in ${cluster}${end}`;
  return `${GATE_LABELS.get(gate) ?? `Held by ${gate}`}${end}`;
}

function findAttentionReason(status: AppStatus): string | undefined {
  const { phase, installed, attempted, failedAt, rollback, wait } = status;
  if (phase === 'Failed' && rollback?.state === 'done')
    return `the step${formatVersionPhrase('to', rollback.from)} was rolled back`;
  if (phase === 'Failed' || failedAt !== undefined) {
    const subject = attempted === undefined ? 'it' : `the step${formatVersionPhrase('to', attempted)}`;
    return `${subject} failed${phase === 'Progressing' ? ', and is being retried' : ''}`;
  }
  if (isDegraded(status) || phase === 'Degraded') return `${describeVersion(attempted ?? installed, 'it')} is degraded`;
  return phase === 'Blocked' ? 'a change is blocked' : GATE_ATTENTION.get(wait?.gate ?? '');
}

export function summarizeApp(status: AppStatus): AppSummary {
  return {
    state: getAppState(status),
    installed: status.installed,
    isDegraded: isDegraded(status) || undefined,
    attention: findAttentionReason(status),
    hold: status.wait && describeHold(status.wait),
  };
}

function describeNextRetry({ phase, failedAt, retryAt, rollback }: AppStatus): string | undefined {
  if (rollback) return rollback.state === 'started' ? undefined : 'none, until a commit or `rungs retry`';
  if (phase === 'Failed') return retryAt ?? 'at the next `rungs sync`, or with backoff under `rungs run`';
  return phase === 'Progressing' && failedAt !== undefined ? 'in progress' : undefined;
}

function describeReversibility({ reversible, irreversibleReasons }: AppStatus): string | undefined {
  if (reversible === undefined) return undefined;
  return reversible ? 'yes' : `no${irreversibleReasons ? `: ${irreversibleReasons.join('; ')}` : ''}`;
}

function formatApproval({ from, version, approvedBy, approvedAt }: Approval): string {
  return `${from} → ${version}, ${approvedBy === undefined ? 'pending' : `by ${approvedBy} at ${approvedAt}`}`;
}

function formatAwaitedLeader({ cluster, version, soakMs }: AwaitedLeader): string {
  return `${cluster} at ${version}${soakMs > 0 ? ` for ${formatDuration(soakMs)}` : ''}`;
}

/** The named facts of an app's detailed view. Those that do not apply are omitted. */
export function listFacts(status: AppStatus): [name: string, text: string][] {
  const { phase, attempted, newest, rollback, approval } = status;
  // The installed version's health is not assessed during a step, or after one has failed.
  const isAssessed =
    attempted === undefined && phase !== 'Degraded' && (phase !== 'Failed' || rollback?.state === 'done');
  const facts: Record<string, string | undefined> = {
    'Healthy since': isAssessed ? status.healthySince : undefined,
    'Failed at': status.failedAt,
    'Next retry': describeNextRetry(status),
    Reversible: describeReversibility(status),
    Rollback:
      rollback && `${rollback.from} → ${rollback.to}, ${rollback.state} at ${rollback.finished ?? rollback.started}`,
    Gate: status.wait && describeHold(status.wait),
    Approval: approval && formatApproval(approval),
    Awaits: status.awaits?.map(formatAwaitedLeader).join(', '),
    'Soak confirmed': status.soakConfirmedAt,
    'Last installed': status.removal?.installed,
    Attempted: attempted,
    Target: status.target,
    Newest: newest && `${newest.version}, ${pluralize(newest.behind, 'release')} ahead`,
    Package: status.package,
    Namespace: status.namespace,
  };
  return Object.entries(facts).flatMap(([name, text]) => (text ? [[name, text]] : []));
}
