// The transitions of what precedes a step's attempt: its backups and storage migrations. Each is pure.
import type { BackupObject } from '../api/backup.ts';
import type { StorageMigration } from '../api/storage-migration.ts';
import type { Installation, MigrationCheckpoint, Preparation, Revision } from './types.ts';
import { isChangingVersion } from './types.ts';

/** A step that is still held this long after its backup takes a new one. Nothing has been upgraded by then. */
const BACKUP_TTL_MS = 24 * 3_600_000;

/** The revision id under which a step to `version` resumes its preparation, if it may. */
export function getPreparedRevisionId(
  { preparation }: Installation,
  version: string,
  nowMs: number,
): string | undefined {
  if (preparation?.version !== version) return undefined;
  const isExpired = nowMs > Date.parse(preparation.started) + BACKUP_TTL_MS && !preparation.hooks?.currentHook;
  return isExpired ? undefined : preparation.id;
}

/** The same revision id resumes. Another keeps the earlier backups only if the data may have changed version since. */
export function beginPreparation(record: Installation, { id, version, inputs }: Revision, now: string): Installation {
  const { preparation: previous } = record;
  const backups = isChangingVersion(record) ? previous?.backups : undefined;
  const base = previous?.id === id ? previous : { ...previous, started: now, backups, hooks: undefined };
  return { ...record, preparation: { ...base, id, version, inputs, hooks: base.hooks ?? { completedHooks: [] } } };
}

/** A step that is no longer planned must not lend its backups to a later one. */
export function discardPreparation(record: Installation): Installation {
  return record.preparation ? { ...record, preparation: undefined } : record;
}

function updatePreparation(
  record: Installation,
  update: (preparation: Preparation) => Partial<Preparation>,
): Installation {
  const { preparation } = record;
  return { ...record, preparation: preparation && { ...preparation, ...update(preparation) } };
}

function isSameObject(left: BackupObject, right: BackupObject): boolean {
  return left.kind === right.kind && left.namespace === right.namespace && left.name === right.name;
}

export function recordBackup(record: Installation, object: Omit<BackupObject, 'version'>): Installation {
  const backup = { version: record.installed?.version ?? '', ...object };
  return updatePreparation(record, ({ backups = [] }) => ({
    backups: backups.some((other) => isSameObject(other, backup)) ? backups : [...backups, backup],
  }));
}

/** Removes deleted backups from the history, so that it names none that cannot be restored. */
export function forgetBackups(record: Installation, isDeleted: (backup: BackupObject) => boolean): Installation {
  const history = record.history.map((entry) => {
    const backups = entry.backups?.filter((backup) => !isDeleted(backup));
    return { ...entry, backups: backups?.length ? backups : undefined };
  });
  return { ...record, history };
}

export function setMigrationCheckpoint(record: Installation, checkpoint: MigrationCheckpoint): Installation {
  return updatePreparation(record, () => ({ checkpoint }));
}

export function recordMigration(record: Installation, migration: StorageMigration): Installation {
  return updatePreparation(record, ({ migrations = [] }) => ({
    migrations: [...migrations.filter(({ crd }) => crd !== migration.crd), migration],
    checkpoint: undefined,
  }));
}
