import type { V1PersistentVolume, V1PersistentVolumeClaim } from '@kubernetes/client-node';
import { type ApiClient, ignoreStatusCodes } from '../kube/index.ts';
import { isHeld } from './pod-status.ts';

export const VOLUMES = '/api/v1/persistentvolumes';
const PROVISIONER = 'volumes.sandbox.rungs.dev';
const PROVISIONED_BY = 'pv.kubernetes.io/provisioned-by';

export const STORAGE_CLASS = {
  metadata: { name: 'standard', annotations: { 'storageclass.kubernetes.io/is-default-class': 'true' } },
  provisioner: PROVISIONER,
};

/** Provisions a volume for a PVC of any StorageClass, because real manifests name cloud-specific classes. */
export async function reconcilePvc(client: ApiClient, pvc: V1PersistentVolumeClaim): Promise<undefined> {
  const { name, namespace, uid, deletionTimestamp } = pvc.metadata ?? {};
  const { storageClassName, volumeName, selector, accessModes, volumeMode, resources } = pvc.spec ?? {};
  if (!storageClassName || volumeName || selector || deletionTimestamp || isHeld(pvc)) return;
  const volume = {
    metadata: { name: `pvc-${uid}`, annotations: { [PROVISIONED_BY]: PROVISIONER } },
    spec: {
      storageClassName,
      accessModes,
      volumeMode,
      capacity: { storage: resources?.requests?.storage },
      claimRef: { apiVersion: 'v1', kind: 'PersistentVolumeClaim', name, namespace, uid },
      csi: { driver: PROVISIONER, volumeHandle: uid },
      persistentVolumeReclaimPolicy: 'Delete',
    },
  };
  await ignoreStatusCodes(client.request({ method: 'POST', path: VOLUMES, body: volume }), 409);
}

export async function reconcileVolume(client: ApiClient, volume: V1PersistentVolume): Promise<undefined> {
  const { name, annotations, deletionTimestamp } = volume.metadata ?? {};
  if (annotations?.[PROVISIONED_BY] !== PROVISIONER || deletionTimestamp) return;
  if (volume.status?.phase !== 'Released' || volume.spec?.persistentVolumeReclaimPolicy !== 'Delete') return;
  await client.request({ method: 'DELETE', path: `${VOLUMES}/${name}` });
}
