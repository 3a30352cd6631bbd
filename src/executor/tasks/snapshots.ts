import pMap from 'p-map';
import type { BackupObject, SnapshotSettings } from '../../api/backup.ts';
import { VOLUME_SNAPSHOT_API } from '../../api/backup.ts';
import type { KubeObject, ObjectRef } from '../../api/object.ts';
import { formatKindName, formatObjectKey, getObjectRef } from '../../api/object.ts';
import { forgetBackups, recordBackup } from '../../installation/index.ts';
import type { LiveObject } from '../../kube/index.ts';
import { captureApiError } from '../../kube/index.ts';
import { getNestedField } from '../../lib/json.ts';
import {
  buildSnapshot,
  findKeepAnnotation,
  isRetryableError,
  isSnapshotOfVersion,
  OBJECT_CONCURRENCY,
  SNAPSHOT_APP_LABEL,
  SNAPSHOT_TIME_ANNOTATION,
  summarizeLines,
} from '../../planner/index.ts';
import type { ExecutionContext } from '../operation/context.ts';
import { StepError } from '../operation/context.ts';
import type { Operation } from '../operation/operation.ts';

const POLL_INTERVAL_MS = 500;
/** The snapshot controller retries by itself, and clears `status.error` when it succeeds. */
const ERROR_TIMEOUT_MS = 15_000;

function getKey(snapshot: KubeObject): string {
  return formatObjectKey(getObjectRef(snapshot));
}

function getSourcePvc(snapshot: KubeObject): string {
  return String(getNestedField(snapshot, 'spec', 'source', 'persistentVolumeClaimName'));
}

function isReady(snapshot: LiveObject | undefined): boolean {
  return getNestedField(snapshot, 'status', 'readyToUse') === true && !snapshot?.metadata.deletionTimestamp;
}

function hasFailed(snapshot: LiveObject | undefined): boolean {
  return !isReady(snapshot) && !!getNestedField(snapshot, 'status', 'error');
}

/** The app's snapshots in the namespaces of `desired`, by object key. */
async function listSnapshots(
  { objects, name }: ExecutionContext,
  desired: readonly KubeObject[],
): Promise<Map<string, LiveObject>> {
  const namespaces = new Set(desired.map(({ metadata }) => metadata.namespace ?? ''));
  const lists = await Promise.all(
    [...namespaces].map((namespace) =>
      objects.list(VOLUME_SNAPSHOT_API, 'VolumeSnapshot', namespace, `${SNAPSHOT_APP_LABEL}=${name}`),
    ),
  );
  return new Map(lists.flat().map((snapshot) => [getKey(snapshot), snapshot]));
}

function formatSnapshot(snapshot: KubeObject): string {
  return `${formatKindName(getObjectRef(snapshot))} of the PVC ${getSourcePvc(snapshot)}`;
}

/** Returns why the snapshot does not exist yet, if a retry may create it. */
async function createSnapshot({ objects }: ExecutionContext, snapshot: KubeObject): Promise<string | undefined> {
  const error = await captureApiError(objects.apply(snapshot, { createOnly: true }));
  const text = error && `${formatSnapshot(snapshot)} was rejected: ${error.message}`;
  if (error && text && !isRetryableError(error)) throw new StepError(text, [text]);
  return text;
}

async function waitUntilReady(operation: Operation, desired: readonly KubeObject[]): Promise<void> {
  const { context } = operation;
  const failedSince = new Map<string, number>();
  await operation.pollUntil(async () => {
    const existing = await listSnapshots(context, desired);
    const describe = async (snapshot: KubeObject): Promise<string[]> => {
      const key = getKey(snapshot);
      const live = existing.get(key);
      if (isReady(live)) return [];
      if (!hasFailed(live)) {
        failedSince.delete(key);
        const rejection = live ? undefined : await createSnapshot(context, snapshot);
        return [rejection ?? `${formatSnapshot(snapshot)} is not readyToUse`];
      }
      const text = `${formatSnapshot(snapshot)} has failed: ${getNestedField(live, 'status', 'error', 'message')}`;
      if (Date.now() >= Math.min(operation.deadline, failedSince.getOrInsert(key, Date.now()) + ERROR_TIMEOUT_MS))
        throw new StepError(text, [text]);
      return [text];
    };
    return summarizeLines((await pMap(desired, describe, { concurrency: OBJECT_CONCURRENCY })).flat()) || undefined;
  }, POLL_INTERVAL_MS);
}

/**
 * For each PVC, all but the newest `keep` ready snapshots, and the failed ones. Never one of `current`. A ready snapshot
 * of one of `stepVersions` stays and is not counted: after a failed attempt or before a downgrade, it may be the only
 * copy of the data that a newer version has not changed.
 */
export function selectExpiredSnapshots(
  existing: readonly LiveObject[],
  current: readonly KubeObject[],
  keep: number,
  stepVersions: readonly string[],
): LiveObject[] {
  const getTime = ({ metadata }: LiveObject): number =>
    Date.parse(metadata.annotations?.[SNAPSHOT_TIME_ANNOTATION] ?? '');
  const getPvcKey = (snapshot: KubeObject): string => `${snapshot.metadata.namespace}/${getSourcePvc(snapshot)}`;
  const isOfStepVersion = (snapshot: LiveObject): boolean =>
    stepVersions.some((version) => isSnapshotOfVersion(snapshot.metadata.name, getSourcePvc(snapshot), version));
  const deletable = existing.filter((snapshot) => !Number.isNaN(getTime(snapshot)) && !findKeepAnnotation(snapshot));
  const byPvc = Map.groupBy(deletable, getPvcKey);
  return current.flatMap((snapshot) => {
    const older = (byPvc.get(getPvcKey(snapshot)) ?? []).filter((other) => getKey(other) !== getKey(snapshot));
    const newestFirst = older
      .filter((other) => isReady(other) && !isOfStepVersion(other))
      .sort((left, right) => getTime(right) - getTime(left));
    return [...newestFirst.slice(keep - 1), ...older.filter(hasFailed)];
  });
}

/** A snapshot that cannot be deleted costs only space, so the step continues. */
async function deleteExpiredSnapshots(
  operation: Operation,
  current: readonly KubeObject[],
  keep: number,
  stepVersions: readonly string[],
): Promise<void> {
  const { context } = operation;
  const existing = await listSnapshots(context, current);
  for (const snapshot of selectExpiredSnapshots([...existing.values()], current, keep, stepVersions)) {
    const error = await captureApiError(context.objects.delete(snapshot, 'Background'));
    if (error === undefined) existing.delete(getKey(snapshot));
    else
      operation.emitWarning(
        `${formatSnapshot(snapshot)} cannot be deleted: ${(await context.loadSecrets()) ?? error.message}`,
      );
  }
  const namespaces = new Set(current.map(({ metadata }) => metadata.namespace));
  const isDeleted = ({ kind, namespace, name, pvc }: BackupObject): boolean => {
    const live = existing.get(getKey({ apiVersion: VOLUME_SNAPSHOT_API, kind, metadata: { namespace, name } }));
    return pvc !== undefined && namespaces.has(namespace) && !isReady(live);
  };
  context.writer.update(forgetBackups, isDeleted);
}

/** Snapshots `pvcs` and waits until all are ready. Only then does it delete those that exceed `keep`. */
export async function takeSnapshots(
  operation: Operation,
  { volumeSnapshotClass, keep }: SnapshotSettings,
  pvcs: readonly ObjectRef[],
): Promise<void> {
  const { context } = operation;
  const { name: app, writer } = context;
  const { installed, preparation } = writer.record;
  if (pvcs.length === 0 || installed === undefined || preparation === undefined) return;
  const { id: revisionId, started: time } = preparation;
  const request = { app, volumeSnapshotClass, installedVersion: installed.version, revisionId, time };
  const desired = pvcs.map((pvc) => buildSnapshot(request, pvc));
  // A controller may have named the PVCs.
  const withheld = await context.loadSecrets();
  if (withheld)
    writer.withholdNames(desired.flatMap((snapshot) => [getObjectRef(snapshot).name, getSourcePvc(snapshot)]));
  operation.emitProgress(
    withheld ? 'Taking snapshots' : `Taking snapshots of ${summarizeLines(pvcs.map(formatKindName))}`,
  );
  const existing = await listSnapshots(context, desired);
  for (const live of desired.flatMap((snapshot) => existing.get(getKey(snapshot)) ?? [])) {
    const hasOtherClass = getNestedField(live, 'spec', 'volumeSnapshotClassName') !== volumeSnapshotClass;
    if (hasFailed(live) || (hasOtherClass && !isReady(live))) await operation.deleteAndWait(live, 'Background');
  }
  await waitUntilReady(operation, desired);
  for (const snapshot of desired) {
    const { kind, namespace, name } = getObjectRef(snapshot);
    writer.update(recordBackup, { kind, namespace, name, pvc: getSourcePvc(snapshot) });
  }
  await operation.save();
  if (keep !== undefined)
    await deleteExpiredSnapshots(operation, desired, keep, [installed.version, preparation.version]);
}
