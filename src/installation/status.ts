import type { Values } from '../api/app.ts';
import type { Backup, BackupObject } from '../api/backup.ts';
import { addRestoreInstructions } from '../api/backup.ts';
import type { RollbackStatus } from '../api/rollback.ts';
import type { AppStatus } from '../api/status.ts';
import { getApprovalStatus } from './approval.ts';
import { formatEntryName, formatRecordedReason, getRedactedName, redactBackup } from './redactions.ts';
import { listIrreversibleReasons } from './rollback.ts';
import type { Installation, Rollback } from './types.ts';
import { getLatestRevision } from './types.ts';

function omitIfEmpty<T extends object>(value: T): T | undefined {
  return Object.keys(value).length > 0 ? value : undefined;
}

function omitInputs({ inputs: _inputs, stepInputs: _stepInputs, ...status }: Rollback): RollbackStatus {
  return status;
}

/** The public view of a record: its file on the status branch, and its row in `rungs status`. */
export function buildAppStatus(record: Installation): AppStatus {
  const { installed, report, inventory, lostVersions, removal } = record;
  const revision = getLatestRevision(record);
  const values = Object.entries({ ...revision?.chartValues, ...revision?.parameters.values });
  const selectValues = (pinned: boolean): Values | undefined =>
    omitIfEmpty(
      Object.fromEntries(values.filter(([name]) => (revision?.parameters.pinned.includes(name) ?? false) === pinned)),
    );
  const kept = inventory.filter(({ role }) => role === 'kept');
  // The health of an app that is only adopted has not been checked, so it must not satisfy a promotion.
  // Nor is that of the installed version while a step is attempted.
  const healthySince = removal || installed?.adopted || record.attempt ? undefined : installed?.healthySince;
  const isRemoved = removal?.state === 'done';
  const { soakConfirmedAt } = record;
  const isHeld = report.phase === 'Waiting' || report.phase === 'Degraded';
  const reasons =
    record.attempt && listIrreversibleReasons(record.attempt).map((reason) => formatRecordedReason(record, reason));
  const describeBackup = (backup: BackupObject): Backup => addRestoreInstructions(backup, redactBackup(record, backup));
  return {
    app: record.name,
    phase: report.phase,
    package: record.package,
    namespace: record.namespace,
    installed: isRemoved ? undefined : (installed?.version ?? lostVersions?.installed),
    attempted: isRemoved ? undefined : (record.attempt?.version ?? lostVersions?.attempted),
    reversible: reasons && reasons.length === 0,
    irreversibleReasons: reasons && omitIfEmpty(reasons),
    rollback: record.rollback && omitInputs(record.rollback),
    failedAt: report.failedAt,
    retryAt: report.retryAt,
    removal: removal && {
      state: removal.state,
      ...(isRemoved && { installed: installed?.version, attempted: record.attempt?.version }),
    },
    suspendedBy: record.requests.suspend === undefined ? record.suspendedByFile && 'file' : 'command',
    target: report.target,
    remaining: report.remaining ?? [],
    commit: record.observed?.commit,
    message: report.message,
    healthySince,
    soakConfirmedAt: healthySince && soakConfirmedAt && soakConfirmedAt > healthySince ? soakConfirmedAt : undefined,
    wait: isHeld ? report.wait : undefined,
    approval: getApprovalStatus(record),
    awaits: report.awaits,
    content: installed?.content,
    pinned: selectValues(true),
    parameters: selectValues(false),
    unhealthy: report.unhealthy,
    unverified: lostVersions?.unverified ?? report.unverified,
    checks: report.checks,
    kept: omitIfEmpty(
      kept.map((entry) => `${formatEntryName(record, entry)}: ${getRedactedName(record, entry.note ?? '')}`),
    ),
    backups: record.preparation?.backups?.map(describeBackup),
    steps: record.history.map(({ id: _id, ranHooks, backups, migrations, ...step }) => ({
      ...step,
      ...(ranHooks && { ranHooks }),
      ...(migrations && {
        migrations: migrations.map((migration) => ({ ...migration, crd: getRedactedName(record, migration.crd) })),
      }),
      ...(backups && { backups: backups.map(describeBackup) }),
    })),
  };
}
