import { HOOK_TOKEN_LENGTH } from './hook.ts';

/** The app file's `backup` key. */
export interface SnapshotSettings {
  readonly volumeSnapshotClass: string;
  /** The number of snapshots to keep for each PVC. Undefined keeps all. */
  readonly keep?: number;
}

/** An object that a version step created as a backup: a VolumeSnapshot, or the run of a `backup` hook. */
export interface BackupObject {
  /** The installed version, which wrote the data. */
  readonly version: string;
  readonly kind: string;
  /** The API group of a custom resource, since several tools define a kind such as Backup. */
  readonly group?: string;
  /** Empty at cluster scope. */
  readonly namespace: string;
  readonly name: string;
  /** The source PVC of a VolumeSnapshot. Undefined for a hook. */
  readonly pvc?: string;
  /** A hook's `rungs.dev/restore` annotation. */
  readonly restore?: string;
}

export interface Backup extends Omit<BackupObject, 'group'> {
  /** How to restore it, as a sentence. */
  readonly restore: string;
}

export const VOLUME_SNAPSHOT_API = 'snapshot.storage.k8s.io/v1';
export const RESTORE_ANNOTATION = 'rungs.dev/restore';

/** A command that prints the real names of `backup`, and contains only the public part of them. */
function formatLookupCommand({ kind, group, namespace, name, pvc }: BackupObject, redacted: BackupObject): string {
  const resource = group && group === redacted.group ? `${kind}.${group}` : kind;
  const scope = namespace !== '' && namespace === redacted.namespace ? `-n ${namespace}` : '-A';
  const columns = `NAMESPACE:.metadata.namespace,NAME:.metadata.name${pvc ? ',PVC:.spec.source.persistentVolumeClaimName' : ''}`;
  return `kubectl get ${resource} ${scope} -o custom-columns=${columns} | grep ${name.slice(-HOOK_TOKEN_LENGTH)}`;
}

/** The public form of `backup`. `redacted` has its names as they may be published. */
export function addRestoreInstructions(backup: BackupObject, redacted: BackupObject): Backup {
  const { group: _group, ...published } = redacted;
  const { kind, namespace, name, pvc } = published;
  const restore =
    pvc === undefined
      ? `Restore what ${kind}/${name} saved, with the tool that it ran.`
      : `Stop the Pods that use the PVC ${pvc}, delete it, and create it again with \`dataSource: {apiGroup: snapshot.storage.k8s.io, kind: VolumeSnapshot, name: ${name}}\`.`;
  const isMasked = name !== backup.name || pvc !== backup.pvc || namespace !== backup.namespace;
  const lookup = isMasked ? ` To print the masked names, run \`${formatLookupCommand(backup, redacted)}\`.` : '';
  return { ...published, restore: (backup.restore ?? restore) + lookup };
}
