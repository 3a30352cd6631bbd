// A record needs the real names of its objects, and is read by processes that know none of the app's secrets. So it
// also stores the redacted form of each name that contains one, and every public view of it uses that form.
import type { BackupObject } from '../api/backup.ts';
import { formatKindName } from '../api/object.ts';
import type { IrreversibleReason } from '../api/rollback.ts';
import { formatIrreversibleReason } from '../api/rollback.ts';
import { isJsonEqual } from '../lib/json.ts';
import type { Installation, InventoryEntry } from './types.ts';

/** A note that names another object has it as `Kind/name`. */
export function listEntryNames({ name, note }: Pick<InventoryEntry, 'name' | 'note'>): string[] {
  return note?.includes('/') ? [name, note] : [name];
}

/** Every text of `record` that may be published and may contain a secret, apart from its report. */
function listPublishedNames({ inventory, attempt, preparation, history, namespace }: Installation): string[] {
  // The app's own namespace is in its file, and in every status.
  const listBackupNames = (backup: BackupObject): string[] =>
    [backup.name, backup.pvc ?? [], backup.group ?? [], backup.namespace === namespace ? [] : backup.namespace].flat();
  const steps = preparation ? [...history, preparation] : history;
  return [
    ...inventory.filter(({ role }) => role === 'stale' || role === 'kept').flatMap(listEntryNames),
    ...(attempt?.irreversible ?? []).flatMap((reason) => ('object' in reason ? reason.object : [])),
    ...steps.flatMap(({ backups = [] }) => backups.flatMap(listBackupNames)),
    ...steps.flatMap(({ migrations = [] }) => migrations.map(({ crd }) => crd)),
  ];
}

export function getRedactedName({ redactions = {} }: Pick<Installation, 'redactions'>, name: string): string {
  return (Object.hasOwn(redactions, name) ? redactions[name] : undefined) ?? name;
}

/** A name stays redacted for as long as the record has it, even once `redact` no longer knows the secret. */
export function redactNames(record: Installation, redact: (name: string) => string): Installation {
  const entries = listPublishedNames(record)
    .map((name) => [name, redact(getRedactedName(record, name))])
    .filter(([name, redacted]) => name !== redacted);
  const redactions = entries.length > 0 ? Object.fromEntries(entries) : undefined;
  return isJsonEqual(redactions, record.redactions) ? record : { ...record, redactions };
}

export function formatEntryName(record: Installation, { kind, name }: InventoryEntry): string {
  return formatKindName({ kind, name: getRedactedName(record, name) });
}

export function formatRecordedReason(record: Installation, reason: IrreversibleReason): string {
  return formatIrreversibleReason(
    'object' in reason ? { ...reason, object: getRedactedName(record, reason.object) } : reason,
  );
}

export function redactBackup(record: Installation, backup: BackupObject): BackupObject {
  const { group, namespace, name, pvc } = backup;
  return {
    ...backup,
    ...(group && { group: getRedactedName(record, group) }),
    namespace: getRedactedName(record, namespace),
    name: getRedactedName(record, name),
    ...(pvc && { pvc: getRedactedName(record, pvc) }),
  };
}
