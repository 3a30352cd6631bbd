import pMap from 'p-map';
import type { App } from '../../api/app.ts';
import { VOLUME_SNAPSHOT_API } from '../../api/backup.ts';
import { getBackupNamePrefix, truncateName } from '../../api/hook.ts';
import type { KubeObject, ObjectRef } from '../../api/object.ts';
import { formatKindName, formatObjectKey, getObjectRef } from '../../api/object.ts';
import type { Problem } from '../../api/problem.ts';
import type { Installation } from '../../installation/index.ts';
import { computeHookToken, getEntryRef, hasUninstallStarted, isChangingVersion } from '../../installation/index.ts';
import type { LiveObject, ResourceClient } from '../../kube/index.ts';
import { CRD, captureApiError, getCrdGroupKind, getGroupKind } from '../../kube/index.ts';
import { getNestedField, setNestedField } from '../../lib/json.ts';
import { DependentFinder, listStatefulSetPvcs } from '../deletion/dependents.ts';
import { mayBeStateful } from '../deletion/protection.ts';
import { isJobOrPod, OBJECT_CONCURRENCY } from '../desired/apply-stages.ts';
import type { HookRun } from '../desired/hook-runs.ts';
import { buildHookRuns } from '../desired/hook-runs.ts';
import type { Step } from '../desired/step.ts';
import { isInconclusive } from '../validation/admission.ts';
import type { DryRunRequest } from '../validation/dry-run.ts';
import { dryRunObjects } from '../validation/dry-run.ts';

/** The value is the app's name. `backup.keep` deletes only snapshots with this label. */
export const SNAPSHOT_APP_LABEL = 'rungs.dev/backup-of';
/** Orders the snapshots of a PVC, since `creationTimestamp` has a resolution of one second. */
export const SNAPSHOT_TIME_ANNOTATION = 'rungs.dev/backup-time';

/** Leaves room for a version and a token within the 253 characters of an object's name. */
const MAX_SNAPSHOT_PREFIX_LENGTH = 180;
const MAX_VERSION_LENGTH = 40;
/** Bounds the PVCs that a plan derives from one `replicas` field. */
const MAX_RENDERED_REPLICAS = 1000;

/** What a version step backs up before its other writes. */
export interface BackupPlan {
  readonly hooks: readonly HookRun[];
  /** Empty unless the app file has `backup`. */
  readonly pvcs: readonly ObjectRef[];
}

/** Once a version step has written anything, the data may be half upgraded, and the backup from before it stands. */
export function needsBackup(record: Installation, step: Step): boolean {
  return record.installed !== undefined && record.installed.version !== step.version && !isChangingVersion(record);
}

/** Whether a `backup` hook is awaited and recorded. The others, such as its ServiceAccount, only support one. */
function isBackupRun({ object }: Pick<HookRun, 'object'>): boolean {
  return isJobOrPod(object) || mayBeStateful(object);
}

export function isCustomResourceRun(hook: Pick<HookRun, 'object'>): boolean {
  return isBackupRun(hook) && !isJobOrPod(hook.object);
}

export function renameHookRun(hook: HookRun, name: string): HookRun {
  const object = setNestedField(hook.object, ['metadata', 'name'], name);
  const ref = getObjectRef(object);
  return { ...hook, object, ref, key: formatObjectKey(ref) };
}

/** An uninstalled app has no workload that a hook could read from. */
export function runsBackupHooks(record: Installation, step: Step): boolean {
  return needsBackup(record, step) && !hasUninstallStarted(record);
}

/** A run gets its token as a suffix, so that it never replaces the backup of an earlier step. */
function buildBackupHookRuns(step: Step, revisionId: string): HookRun[] {
  return buildHookRuns(step.hooks, ['backup'], revisionId).map((hook) =>
    isBackupRun(hook) && !hook.ref.name.endsWith(hook.token)
      ? renameHookRun(hook, `${getBackupNamePrefix(hook.ref.name)}-${hook.token}`)
      : hook,
  );
}

function isPvc(object: Pick<KubeObject, 'apiVersion' | 'kind'>): boolean {
  return getGroupKind(object) === 'PersistentVolumeClaim';
}

/** The bound PVCs of the inventory, of its StatefulSets' templates, and of what its custom resources own. */
export async function listAppPvcs(objects: ResourceClient, { inventory }: Installation): Promise<ObjectRef[]> {
  const finder = new DependentFinder(objects);
  const findPvcs = async (apiVersion: string, ref: ObjectRef): Promise<LiveObject[]> => {
    if (!isPvc({ apiVersion, kind: ref.kind }) && ref.kind !== 'StatefulSet') return [];
    const live = await objects.read(apiVersion, ref);
    return live === undefined ? [] : isPvc(live) ? [live] : listStatefulSetPvcs(objects, live);
  };
  const owners = inventory.filter((entry) => entry.role === 'applied' && entry.namespace && mayBeStateful(entry));
  const dependents = await Promise.all(
    owners.map(({ apiVersion, kind, namespace, name, uid }) =>
      finder.list({ apiVersion, kind, metadata: { namespace, name, uid } }),
    ),
  );
  const candidates = [...inventory.map((entry) => ({ ...entry, ref: getEntryRef(entry) })), ...dependents.flat()];
  const pvcs = await pMap(candidates, ({ apiVersion, ref }) => findPvcs(apiVersion, ref), {
    concurrency: OBJECT_CONCURRENCY,
  });
  // A PVC with no volume holds no data, and its snapshot would never become ready.
  const refs = pvcs
    .flat()
    .filter((pvc) => getNestedField(pvc, 'spec', 'volumeName') && !pvc.metadata.deletionTimestamp)
    .map(getObjectRef);
  return sortUniqueRefs(refs);
}

function sortUniqueRefs(refs: readonly ObjectRef[]): ObjectRef[] {
  const entries = [...new Map(refs.map((ref) => [formatObjectKey(ref), ref]))];
  return entries.sort(([left], [right]) => (left < right ? -1 : 1)).map(([, ref]) => ref);
}

/** The PVCs that applying `step` leaves, for a plan that cannot read them from the cluster. */
export function listRenderedPvcs(step: Step): ObjectRef[] {
  return sortUniqueRefs(
    step.objects.flatMap(({ object, ref }) => {
      if (isPvc(object)) return ref;
      const templates = getNestedField(object, 'spec', 'volumeClaimTemplates');
      if (getGroupKind(object) !== 'StatefulSet.apps' || !Array.isArray(templates)) return [];
      const start = Number(getNestedField(object, 'spec', 'ordinals', 'start') ?? 0);
      const length = Math.min(Number(getNestedField(object, 'spec', 'replicas') ?? 1), MAX_RENDERED_REPLICAS);
      return templates.flatMap((template) =>
        Array.from({ length }, (_, index) => ({
          group: '',
          kind: 'PersistentVolumeClaim',
          namespace: ref.namespace,
          name: `${getNestedField(template, 'metadata', 'name')}-${ref.name}-${start + index}`,
        })),
      );
    }),
  );
}

export interface SnapshotRequest {
  readonly app: string;
  readonly volumeSnapshotClass: string;
  /** The version that wrote the data. */
  readonly installedVersion: string;
  readonly revisionId: string;
  readonly time: string;
}

/** The name of a snapshot of `pvc` with the data of `version`, without its token. */
function getSnapshotPrefix(pvc: string, version: string): string {
  const slug = version.toLowerCase().replace(/[^a-z0-9]+/g, '-');
  return `${truncateName(pvc, MAX_SNAPSHOT_PREFIX_LENGTH)}-${slug.slice(0, MAX_VERSION_LENGTH)}`;
}

/** Whether the snapshot `name` of `pvc` was taken while `version` was installed. */
export function isSnapshotOfVersion(name: string, pvc: string, version: string): boolean {
  return name.slice(0, name.lastIndexOf('-')) === getSnapshotPrefix(pvc, version);
}

/** The name is derived from the revision, so a retry or a restart finds the same snapshot. */
export function buildSnapshot(request: SnapshotRequest, { namespace, name }: ObjectRef): KubeObject {
  const { app, volumeSnapshotClass, installedVersion, revisionId, time } = request;
  return {
    apiVersion: VOLUME_SNAPSHOT_API,
    kind: 'VolumeSnapshot',
    metadata: {
      name: `${getSnapshotPrefix(name, installedVersion)}-${computeHookToken(revisionId, 'backup', name)}`,
      namespace,
      labels: { [SNAPSHOT_APP_LABEL]: app },
      annotations: { [SNAPSHOT_TIME_ANNOTATION]: time },
    },
    spec: { volumeSnapshotClassName: volumeSnapshotClass, source: { persistentVolumeClaimName: name } },
  };
}

/** Whether the cluster can take the snapshots that `app.backup` asks for. */
async function checkSnapshots(objects: ResourceClient, app: App, pvcs: readonly ObjectRef[]): Promise<Problem[]> {
  if (app.backup === undefined) return [];
  const { volumeSnapshotClass } = app.backup;
  const at = app.locate('backup', 'volumeSnapshotClass');
  const optOut = `or remove \`backup\` from ${app.file}`;
  if (!(await objects.discovery.find(VOLUME_SNAPSHOT_API, 'VolumeSnapshot'))) {
    const message = `\`backup\` needs VolumeSnapshot in ${VOLUME_SNAPSHOT_API}, which the cluster does not serve.`;
    const fix = `Install the CSI snapshot CRDs and controller, ${optOut}.`;
    return [{ code: 'UnservedApi', at, message, fix, prerequisite: 'VolumeSnapshot.snapshot.storage.k8s.io' }];
  }
  const ref = {
    group: 'snapshot.storage.k8s.io',
    kind: 'VolumeSnapshotClass',
    namespace: '',
    name: volumeSnapshotClass,
  };
  if (!(await objects.withOwnReads().read(VOLUME_SNAPSHOT_API, ref))) {
    const message = `\`backup\` names ${formatKindName(ref)}, which does not exist.`;
    const fix = `Name one that \`kubectl get volumesnapshotclasses\` lists, ${optOut}.`;
    return [{ code: 'Requirement', at, message, fix, prerequisite: formatObjectKey(ref) }];
  }
  if (pvcs.length === 0) {
    const message = `\`backup\` takes no snapshot, because ${app.name} has no bound PVC.`;
    return [
      { code: 'Requirement', at, message, fix: `Use a \`backup\` hook for other data, ${optOut}.`, warning: true },
    ];
  }
  const request = { app: app.name, volumeSnapshotClass, installedVersion: 'dry-run', revisionId: '', time: '' };
  const dryRun = async (pvc: ObjectRef): Promise<Problem[]> => {
    const error = await captureApiError(objects.apply(buildSnapshot(request, pvc), { dryRun: true }));
    if (error === undefined || isInconclusive(error)) return [];
    const message = `The API server rejects a snapshot of ${formatKindName(pvc)}: ${error.message}`;
    return [
      { code: 'Rejected', at, message, fix: `Let the app's account create and patch VolumeSnapshots, ${optOut}.` },
    ];
  };
  const onePerNamespace = new Map(pvcs.map((pvc) => [pvc.namespace, pvc])).values();
  return (await Promise.all(onePerNamespace.map(dryRun))).flat();
}

/** Backups precede the step's CRDs, so a hook's kind has to be served already. */
async function checkBackupKinds(objects: ResourceClient, step: Step, hooks: readonly HookRun[]): Promise<Problem[]> {
  const provided = new Set(
    step.objects.filter(({ object }) => getGroupKind(object) === CRD).map(({ object }) => getCrdGroupKind(object)),
  );
  const check = async ({ object: { apiVersion, kind }, at }: HookRun): Promise<Problem[]> => {
    // `checkServedApis` reports a kind that the step does not provide either.
    if (!provided.has(getGroupKind({ apiVersion, kind })) || (await objects.discovery.find(apiVersion, kind)))
      return [];
    const message = `${step.version} has a backup hook of ${kind} in ${apiVersion}, and backups run before the CRD that adds it.`;
    return [{ code: 'UnservedApi', at, message, fix: 'Use an API that the installed version serves.' }];
  };
  return (await Promise.all(hooks.map(check))).flat();
}

export async function planBackup(
  objects: ResourceClient,
  app: App,
  record: Installation,
  step: Step,
  revisionId: string,
): Promise<BackupPlan> {
  return {
    hooks: runsBackupHooks(record, step) ? buildBackupHookRuns(step, revisionId) : [],
    pvcs: app.backup && needsBackup(record, step) ? await listAppPvcs(objects, record) : [],
  };
}

/** Validates against the cluster as it is, since nothing of the step precedes its backup. */
export async function validateBackup(
  request: DryRunRequest,
  record: Installation,
  { hooks, pvcs }: BackupPlan,
): Promise<Problem[]> {
  const { objects, resolved, step } = request;
  if (!needsBackup(record, step)) return [];
  const completedHooks = record.preparation?.hooks?.completedHooks ?? [];
  const pending = hooks.filter(({ token }) => !completedHooks.includes(token));
  return [
    ...(await checkSnapshots(objects, resolved.app, pvcs)),
    ...(await checkBackupKinds(objects, step, pending)),
    ...(await dryRunObjects(request, pending)).problems,
  ];
}
