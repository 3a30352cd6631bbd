import type { KubernetesObject } from '@kubernetes/client-node';
import { VOLUME_SNAPSHOT_API } from '../api/backup.ts';
import { type ApiClient, ignoreStatusCodes, MERGE_PATCH } from '../kube/index.ts';
import type { JsonMap } from '../lib/json.ts';
import { FAIL, isHeld } from './pod-status.ts';
import { STORAGE_CLASS } from './volumes.ts';

const CRDS = '/apis/apiextensions.k8s.io/v1/customresourcedefinitions';
const CLASSES = `/apis/${VOLUME_SNAPSHOT_API}/volumesnapshotclasses`;
export const SNAPSHOTS = `/apis/${VOLUME_SNAPSHOT_API}/volumesnapshots`;
/** The API server requires this annotation on a CRD in a `k8s.io` group. */
const APPROVAL = 'api-approved.kubernetes.io';
/** No watch covers a snapshot's PVC and class. */
const RECHECK_MS = 500;

export interface VolumeSnapshot extends KubernetesObject {
  readonly spec?: {
    readonly volumeSnapshotClassName?: string;
    readonly source?: { readonly persistentVolumeClaimName?: string };
  };
  readonly status?: { readonly readyToUse?: boolean; readonly error?: { readonly message?: string } };
}

async function createCrd(client: ApiClient, kind: string, plural: string, scope: string): Promise<void> {
  const [group, version] = VOLUME_SNAPSHOT_API.split('/');
  const name = `${plural}.${group}`;
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
  const versions = [{ name: version, served: true, storage: true, schema, subresources: { status: {} } }];
  const metadata = { name, annotations: { [APPROVAL]: 'unapproved, simulated by the sandbox' } };
  await client.request({
    method: 'POST',
    path: CRDS,
    body: { metadata, spec: { group, scope, names: { kind, plural }, versions } },
  });
  // With no manager for its spec, the upstream CRD can be applied over it without a conflict.
  const fieldsV1 = { 'f:spec': { 'f:group': {} } };
  const managedFields = [
    {
      manager: 'sandbox',
      operation: 'Update',
      apiVersion: 'apiextensions.k8s.io/v1',
      fieldsType: 'FieldsV1',
      fieldsV1,
    },
  ];
  await client.request({
    method: 'PATCH',
    path: `${CRDS}/${name}`,
    contentType: MERGE_PATCH,
    body: { metadata: { managedFields } },
  });
}

export async function createSnapshotCrds(client: ApiClient): Promise<void> {
  await Promise.all([
    createCrd(client, 'VolumeSnapshot', 'volumesnapshots', 'Namespaced'),
    createCrd(client, 'VolumeSnapshotClass', 'volumesnapshotclasses', 'Cluster'),
  ]);
}

/** Fails until the CRDs are established. */
export async function createSnapshotClass(client: ApiClient): Promise<void> {
  const { metadata, provisioner: driver } = STORAGE_CLASS;
  const body = {
    apiVersion: VOLUME_SNAPSHOT_API,
    kind: 'VolumeSnapshotClass',
    metadata: { name: metadata.name },
    driver,
    deletionPolicy: 'Delete',
  };
  await client.request({ method: 'GET', path: SNAPSHOTS });
  await client.request({ method: 'POST', path: CLASSES, body });
}

/** Makes a snapshot ready, unless its class or PVC is missing, or the PVC has the fail or hold annotation. */
export async function reconcileSnapshot(client: ApiClient, snapshot: VolumeSnapshot): Promise<number | undefined> {
  const { name, namespace, uid, deletionTimestamp } = snapshot.metadata ?? {};
  const { volumeSnapshotClassName: className, source } = snapshot.spec ?? {};
  const pvcName = source?.persistentVolumeClaimName;
  if (snapshot.status?.readyToUse || deletionTimestamp || !pvcName) return undefined;
  const read = (path: string): Promise<KubernetesObject | undefined> =>
    ignoreStatusCodes(client.request<KubernetesObject>({ method: 'GET', path }), 404);
  const writeStatus = (status: JsonMap): Promise<unknown> =>
    client.request({
      method: 'PATCH',
      path: `/apis/${VOLUME_SNAPSHOT_API}/namespaces/${namespace}/volumesnapshots/${name}/status`,
      contentType: MERGE_PATCH,
      body: { metadata: { uid }, status },
    });
  const pvc = await read(`/api/v1/namespaces/${namespace}/persistentvolumeclaims/${encodeURIComponent(pvcName)}`);
  const lacksClass = className !== undefined && !(await read(`${CLASSES}/${encodeURIComponent(className)}`));
  const pvcError = pvc ? pvc.metadata?.annotations?.[FAIL] : `the PVC ${pvcName} does not exist`;
  const message = lacksClass ? `the class ${className} does not exist` : pvcError;
  if (message && message !== snapshot.status?.error?.message)
    await writeStatus({ readyToUse: false, error: { message } });
  if (message || (pvc && isHeld(pvc))) return RECHECK_MS;
  await writeStatus({ readyToUse: true, error: null, creationTime: new Date().toISOString() });
  return undefined;
}
