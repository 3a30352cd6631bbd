import { formatKindName } from '../../api/object.ts';
import { formatFailedChecks } from '../checks/evaluate.ts';
import type { DependencyBlock } from '../desired/coordinator.ts';
import { isRevision } from '../desired/revision.ts';
import { summarizeLines } from '../live/health-checker.ts';
import type { MissingEvidence } from '../live/progress-evidence.ts';
import { formatMissingEvidence } from '../live/progress-evidence.ts';
import { approvalGate, formatApproveCommand } from './approval.ts';
import { checkGate } from './checks.ts';
import type { Gate, GateRequest, WaitReason } from './gate.ts';
import { apiUsersGate, dependencyGate } from './other-apps.ts';
import { evidenceGate, soakGate } from './previous-step.ts';
import { formatHalt, formatPromotionCause, promotionGate } from './promotion.ts';
import { formatScheduleBlock, scheduleGate } from './schedule.ts';

/** In the order in which they are checked. */
const GATES: readonly Gate[] = [
  promotionGate,
  soakGate,
  evidenceGate,
  dependencyGate,
  apiUsersGate,
  approvalGate,
  scheduleGate,
  checkGate,
];

/** The first closed gate. A step that has begun is not held again. */
export async function findWaitReason(request: GateRequest): Promise<WaitReason | undefined> {
  if (isRevision(request.record.attempt, request.next, request.resolved)) return undefined;
  for (const gate of GATES) {
    const reason = await gate.check(request);
    if (reason) return reason;
  }
  return undefined;
}

/** `reason` is what the app waits for now. It is described too if its gate has no forecast. */
export function forecastWaits(request: GateRequest, reason: WaitReason | undefined): string[] {
  const isUnforecast = reason?.kind === 'evidence' || reason?.kind === 'apiInUse' || reason?.kind === 'check';
  return [
    ...GATES.flatMap((gate) => gate.forecast?.(request, reason) ?? []),
    ...(isUnforecast ? [formatWaitReason(reason)] : []),
  ];
}

function formatEvidenceFix(missing: MissingEvidence | undefined, installed: string): string {
  if (missing?.kind === 'staleStatus')
    return ' If its controller reports nothing for such a change, add `upgrade: {soak: 5m}` to package.yaml.';
  if (missing?.kind !== 'outdatedPods') return '';
  if (missing.partition > 0) return ` Lower its partition, with \`version: ${installed}\` in the app file.`;
  return ` Delete them with \`kubectl -n ${missing.entry.namespace} delete pod NAME\`.`;
}

function formatDependencyBlock(block: DependencyBlock): string {
  if (block.kind === 'requirement') return block.message;
  const { app, range, phase } = block;
  return `${app} has to be ready${range ? ` at ${range}` : ''} first${phase ? `, and is ${phase}` : ''}.`;
}

export function formatWaitReason(reason: WaitReason): string {
  switch (reason.kind) {
    case 'promotion':
      return `Promotion is waiting: ${formatPromotionCause(reason.cluster, reason.version, reason.cause)}.`;
    case 'soak':
      if (reason.until === undefined)
        return `${reason.installed} has to be healthy through its soak before ${reason.next}.`;
      return `Soaking ${reason.installed} until ${new Date(reason.until).toISOString()}, then on to ${reason.next}.`;
    case 'evidence': {
      const details = summarizeLines(reason.missing.map(formatMissingEvidence));
      return `${reason.next} waits for ${reason.installed} to take effect: ${details}.${formatEvidenceFix(reason.missing[0], reason.installed)}`;
    }
    case 'dependency':
      return formatDependencyBlock(reason.block);
    case 'apiInUse':
      return `${reason.next} stops serving ${reason.user.entry.apiVersion}, so it waits for ${reason.user.app} to move ${formatKindName(reason.user.entry)} off that version.`;
    case 'halt':
      return formatHalt(reason);
    case 'approval':
      return `The step from ${reason.step.from} to ${reason.step.version} needs approval. Run \`${formatApproveCommand(reason.app)}\`.`;
    case 'window':
    case 'freeze':
      return formatScheduleBlock(reason);
    case 'check':
      return `${reason.next} waits for its checks. ${formatFailedChecks(reason.checks)}`;
    case 'confirmation':
      return `Uninstall of "${reason.app}" requires confirmation: ${reason.file} was deleted and ${reason.cause}. Run \`rungs remove ${reason.app}\`, or restore the file.`;
  }
}
