import type { Backup } from '../api/backup.ts';
import { formatObjectName } from '../api/object.ts';
import type { StepPlan } from '../api/plan.ts';
import type { AppStatus, CompletedStep } from '../api/status.ts';
import { formatStorageMigration } from '../api/storage-migration.ts';
import { pluralize } from './text.ts';

const MAX_NOTIFIED_BACKUPS = 3;

/** A step's snapshots and storage migrations, as lines of a plan. */
export function formatPreparationLines({ snapshots, migrations = [] }: StepPlan): string[] {
  const settings = `class ${snapshots?.volumeSnapshotClass}${snapshots?.keep ? `, keep ${snapshots.keep}` : ''}`;
  return [
    ...(snapshots?.pvcs ?? []).map((pvc) => `snapshot ${formatObjectName(pvc)} (${settings})`),
    ...migrations.map((migration) => `migrate storage: ${formatStorageMigration(migration)}`),
  ];
}

/** Newest first. */
export function listBackups(status: AppStatus): Backup[] {
  return [status, ...status.steps.toReversed()].flatMap(({ backups = [] }) => backups);
}

/** Each backup, followed by how to restore it. */
export function formatBackupLines(status: AppStatus): string[] {
  return listBackups(status).flatMap((backup) => [
    `${backup.version}: ${formatObjectName(backup)}`,
    `  ${backup.restore}`,
  ]);
}

export function formatMigrationLines({ steps }: AppStatus): string[] {
  return steps.flatMap(({ version, migrations = [] }) =>
    migrations.map((migration) => `${version}: ${formatStorageMigration(migration)}`),
  );
}

/** A suffix for the text of a notification or an Event. Empty if `steps` had no backup and no migration. */
export function summarizePreparation(steps: readonly Pick<CompletedStep, 'backups' | 'migrations'>[]): string {
  const names = steps.flatMap(({ backups = [] }) => backups.map(formatObjectName));
  const migrations = steps.flatMap((step) => step.migrations ?? []);
  const omittedCount = names.length - MAX_NOTIFIED_BACKUPS;
  const objectCount = migrations.reduce((sum, { objects = 0 }) => sum + objects, 0);
  const parts = [
    names.length > 0 &&
      `backed up as ${names.slice(0, MAX_NOTIFIED_BACKUPS).join(', ')}${omittedCount > 0 ? ` and ${omittedCount} more` : ''}`,
    migrations.length > 0 && `migrated ${pluralize(objectCount, 'object')} of ${pluralize(migrations.length, 'CRD')}`,
  ].filter(Boolean);
  return parts.length > 0 ? ` (${parts.join('; ')})` : '';
}
