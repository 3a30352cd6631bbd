import type { Installation } from '../installation/index.ts';
import { getLatestRevision, hasUninstallStarted } from '../installation/index.ts';
import type { Decision, PlanRequest } from './decision.ts';
import { findAppGuard, formatRemovalGuard } from './removal/app-guards.ts';
import type { RemovalCheck } from './removal/commit-guards.ts';

/** A request that no sync was running to answer applies only to a file that is deleted at about the same time. */
const REMOVAL_REQUEST_TTL_MS = 60 * 60_000;

function isRemovalRequested({ requests: { remove }, removal }: Installation): boolean {
  return remove !== undefined && (removal !== undefined || !(Date.now() - Date.parse(remove) > REMOVAL_REQUEST_TTL_MS));
}

/** Decides for an app whose file was deleted. */
export async function planUninstall(
  { context, coordinator, record, applied }: PlanRequest,
  check: RemovalCheck,
): Promise<Decision> {
  const { name, file, removal, requests } = record;
  const { problems, renamedFile } = check;
  const findings = { record, steps: [], remaining: [], problems: [] };
  const hasStarted = hasUninstallStarted(record);
  const isEmpty = getLatestRevision(record) === undefined && record.inventory.every(({ kind }) => kind === 'Namespace');
  const isConfirmed = isEmpty || isRemovalRequested(record);
  const isSuspended = requests.suspend !== undefined;
  let removalReason = hasStarted || isConfirmed ? undefined : removal?.reason;
  if (!hasStarted && !isConfirmed && removalReason === undefined) {
    const guard = check.guard ?? (await findAppGuard(context, record, applied));
    removalReason = guard && formatRemovalGuard(guard);
  }
  const cause = renamedFile
    ? `${renamedFile}, which has an error, may be the same app renamed: if so, set \`name: ${name}\` in it`
    : removalReason;

  if (isConfirmed || (!isSuspended && problems.length === 0 && cause === undefined)) {
    coordinator.publish({ steps: [], dependsOn: [] });
    return { ...findings, kind: 'uninstall' };
  }
  coordinator.publish({ dependsOn: [] });
  if (isSuspended) return { ...findings, kind: 'suspended', removalReason };
  if (problems.length > 0 || cause === undefined) return { ...findings, kind: 'blocked', problems, removalReason };
  return { ...findings, kind: 'wait', reason: { kind: 'confirmation', app: name, file, cause }, removalReason };
}
