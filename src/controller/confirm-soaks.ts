import type { AwaitedLeader } from '../api/status.ts';
import { buildAppStatus, confirmSoak } from '../installation/index.ts';
import { getHealthySince, isSoakConfirmed } from '../planner/index.ts';
import type { ReconcileContext } from './execute-decision.ts';
import type { ReconcileResult } from './result.ts';

/**
 * As a leading cluster, confirms the `awaited` soaks that have elapsed, after a reconcile has checked the app's health.
 * Under `rungs run`, the returned result requeues the app for the next one.
 */
export function confirmElapsedSoaks(
  { writer, cache, continuous }: Pick<ReconcileContext, 'writer' | 'cache' | 'continuous'>,
  result: ReconcileResult,
  awaited: readonly AwaitedLeader[],
  checkedAt: number,
): ReconcileResult {
  if (awaited.length === 0) return result;
  const status = buildAppStatus({ ...writer.record, report: result.report });
  const healthySince = getHealthySince(status);
  // `healthySince` outlasts a grace period of unhealthiness, and is not updated during a version mismatch.
  if (healthySince === undefined || cache.unhealthySince !== undefined || writer.record.versionMismatch) return result;
  const endTimes = awaited
    .filter(({ version, soakMs }) => version === status.installed && !isSoakConfirmed(status, soakMs))
    .map(({ soakMs }) => healthySince + soakMs);
  if (endTimes.some((time) => time <= checkedAt)) writer.update(confirmSoak, new Date(checkedAt).toISOString());
  const laterTimes = endTimes.filter((time) => time > checkedAt);
  if (!continuous || laterTimes.length === 0) return result;
  return { ...result, requeueAt: Math.min(...laterTimes, result.requeueAt ?? Number.POSITIVE_INFINITY) };
}
