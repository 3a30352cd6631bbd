import type { PendingStep } from '../../api/status.ts';
import type { Installation } from '../../installation/index.ts';
import { computeDigest, getApproval } from '../../installation/index.ts';
import { isRevision } from '../desired/revision.ts';
import type { Step } from '../desired/step.ts';
import type { ResolvedTarget } from '../desired/target.ts';
import type { Gate, GateRequest } from './gate.ts';

/** Undefined unless `step` is a version step. An approval names the `id`, so it allows no step with other inputs. */
export function identifyVersionStep(
  { installed }: Installation,
  step: Step,
  { inputs }: ResolvedTarget,
): PendingStep | undefined {
  if (installed === undefined || installed.version === step.version) return undefined;
  const id = computeDigest(`${installed.version} ${step.version} ${inputs} ${step.packageVersion.id}`);
  return { id, from: installed.version, version: step.version };
}

function findUnapprovedStep({ record, next, resolved }: GateRequest): PendingStep | undefined {
  if (!resolved.app.approval || isRevision(record.attempt, next, resolved)) return undefined;
  const step = identifyVersionStep(record, next, resolved);
  return step?.id === getApproval(record)?.id ? undefined : step;
}

/** The versions whose steps have yet to be approved. */
export function listUnapprovedVersions(request: GateRequest): string[] {
  if (!request.resolved.app.approval) return [];
  const [, ...later] = request.steps.map(({ version }) => version);
  return [findUnapprovedStep(request)?.version ?? [], later].flat();
}

export function formatApproveCommand(app: string): string {
  return `rungs approve ${app}`;
}

export const approvalGate: Gate = {
  async check(request) {
    const step = findUnapprovedStep(request);
    return step && { kind: 'approval', app: request.record.name, step };
  },
  forecast(request) {
    const versions = listUnapprovedVersions(request);
    if (versions.length === 0) return [];
    const subject =
      versions.length > 1 ? `Each of the steps to ${versions.join(', ')}` : `The step to ${versions.join()}`;
    return [`${subject} waits for approval with \`${formatApproveCommand(request.record.name)}\`.`];
  },
};
