import type { WaitStatus } from '../../api/status.ts';
import type { Report } from '../../installation/index.ts';
import { formatApproveCommand } from './approval.ts';
import type { WaitReason } from './gate.ts';

function getEndTime(reason: WaitReason): number | undefined {
  if (reason.kind === 'promotion') return reason.cause.kind === 'soaking' ? reason.cause.until : undefined;
  return 'until' in reason ? reason.until : undefined;
}

function getCommand(reason: WaitReason): string | undefined {
  if (reason.kind === 'approval') return formatApproveCommand(reason.app);
  return reason.kind === 'confirmation' ? `rungs remove ${reason.app}` : undefined;
}

export function buildWaitStatus(reason: WaitReason): WaitStatus {
  const until = getEndTime(reason);
  return {
    gate: reason.kind,
    cluster: reason.kind === 'promotion' || reason.kind === 'halt' ? reason.cluster : undefined,
    until: until === undefined ? undefined : new Date(until).toISOString(),
    command: getCommand(reason),
  };
}

/** The structured form of `reason`, for `rungs approve`, leading clusters and JSON output. */
export function buildWaitReport(reason: WaitReason): Pick<Report, 'wait' | 'pendingApproval' | 'awaits'> {
  return {
    wait: buildWaitStatus(reason),
    pendingApproval: reason.kind === 'approval' ? reason.step : undefined,
    awaits: reason.kind === 'promotion' ? reason.awaits : undefined,
  };
}
