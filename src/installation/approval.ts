// The value of the annotation that `rungs approve` sets. It stays until its step completes or is superseded.

import * as z from 'zod';
import type { Approval, CompletedStep } from '../api/status.ts';
import type { Installation } from './types.ts';

const approvalSchema = z.object({
  id: z.string(),
  from: z.string(),
  version: z.string(),
  approvedBy: z.string(),
  approvedAt: z.string(),
});

export function encodeApproval({ id, from, version, approvedBy, approvedAt }: Required<Approval>): string {
  return JSON.stringify({ id, from, version, approvedBy, approvedAt });
}

/** A malformed annotation approves nothing. */
export function getApproval({ requests: { approve } }: Installation): Required<Approval> | undefined {
  if (approve === undefined) return undefined;
  try {
    return approvalSchema.parse(JSON.parse(approve));
  } catch {
    return undefined;
  }
}

/** Who approved the step from the installed version to `version`, if anyone did. */
export function findApprover(
  record: Installation,
  version: string | undefined,
): Pick<CompletedStep, 'approvedBy' | 'approvedAt'> | undefined {
  const approval = getApproval(record);
  if (approval === undefined || approval.from !== record.installed?.version || approval.version !== version)
    return undefined;
  return { approvedBy: approval.approvedBy, approvedAt: approval.approvedAt };
}

/** The approval of the next step, given or pending. */
export function getApprovalStatus(record: Installation): Approval | undefined {
  const { pendingApproval, remaining } = record.report;
  const approval = getApproval(record);
  if (pendingApproval) return pendingApproval.id === approval?.id ? approval : pendingApproval;
  return findApprover(record, remaining?.[0]) && approval;
}
