import { FatalError } from '../api/problem.ts';
import type { AppStatus } from '../api/status.ts';
import type { Installation } from '../installation/index.ts';
import { formatRecordedReason, formatRollbackRequest } from '../installation/index.ts';
import { findRollbackRefusal } from '../planner/index.ts';
import type { LeaderSession } from './leader-session.ts';
import { buildStatusWithRequests, createRequestScope, processRequest, readRecord, withRecords } from './requests.ts';
import { reconcileUntilIdle } from './run-controller.ts';
import type { Settings } from './settings.ts';

/** How long `rungs rollback` waits for a running controller, which has to wait for the restored Pods. */
const ROLLBACK_TIMEOUT_MS = 120_000;

/** The state of the rollback when `rungs rollback` returns. */
export interface RollbackResult {
  /** `needsSource`: the installed revision has to be rendered from git, which only a sync reads. */
  readonly kind: 'done' | 'failed' | 'expired' | 'suspended' | 'needsSource' | 'inProgress';
  readonly status: AppStatus;
}

function assertRollbackAllowed(record: Installation, force: boolean): void {
  const { name, file, attempt, installed, report } = record;
  const refusal = findRollbackRefusal(record);
  if (refusal?.kind === 'noFailedStep') {
    throw new FatalError(
      `${name} is ${report.phase}, and has no failed step to roll back. To leave a version that became healthy, commit the earlier \`version\` to ${file}.`,
    );
  }
  if (refusal?.kind === 'firstInstall') {
    throw new FatalError(
      `The first install of ${name} did not finish, so there is no version to return to. Commit a fix, or delete ${file} to uninstall it.`,
    );
  }
  if (refusal?.kind === 'irreversible' && !force) {
    throw new FatalError(
      `The step of ${name} to ${attempt?.version} is not reversible: ${refusal.reasons.map((reason) => formatRecordedReason(record, reason)).join('; ')}. Once ${installed?.version} can read the app's data, run \`rungs rollback ${name} --force\`.`,
    );
  }
}

/** Undefined until the rollback of the attempt `attemptId` has ended. */
function getEndState(record: Installation, attemptId: string): RollbackResult['kind'] | undefined {
  const { requests, rollback, history } = record;
  if (history.some((entry) => entry.rollback && entry.id === attemptId)) return 'done';
  if (requests.rollback !== undefined || rollback?.state === 'started') return undefined;
  return rollback?.state === 'failed' ? 'failed' : 'expired';
}

/** Rolls back the app's failed step, or waits for the current leader to do so. Throws FatalError if that is refused. */
export async function rollBackApp(settings: Settings, app: string, force: boolean): Promise<RollbackResult> {
  const requested = await withRecords(settings, async ({ records }) => {
    const record = await readRecord(records, app);
    const { attempt, rollback } = record;
    if (rollback?.state === 'started' || (rollback?.state === 'done' && !attempt)) return record;
    assertRollbackAllowed(record, force);
    // An earlier `rungs retry` that is still pending would repeat the step.
    return records.request(app, { rollback: attempt && formatRollbackRequest(attempt, force), retry: null });
  });
  const buildResult = (kind: RollbackResult['kind'], record = requested): RollbackResult => ({
    kind,
    status: buildStatusWithRequests(record),
  });
  const { attempt, suspendedByFile, requests } = requested;
  if (attempt === undefined) return buildResult('done');
  if (suspendedByFile || requests.suspend !== undefined) return buildResult('suspended');
  const getResult = (record: Installation | undefined): RollbackResult | undefined => {
    const kind = record ? getEndState(record, attempt.id) : 'expired';
    return kind && buildResult(kind, record);
  };
  const runAsLeader = async (session: LeaderSession): Promise<RollbackResult> => {
    await reconcileUntilIdle(session, settings, { ...createRequestScope(requested), isRollbackOnly: true });
    const record = session.cluster.records.get(app);
    return getResult(record) ?? buildResult(record?.report.phase === 'Failed' ? 'failed' : 'needsSource', record);
  };
  const result = await processRequest(settings, app, { runAsLeader, getResult, timeoutMs: ROLLBACK_TIMEOUT_MS });
  return result ?? buildResult('inProgress');
}
