import type { KubeObject } from '../../api/object.ts';
import { getNestedField } from '../../lib/json.ts';
import { UNBOUND } from './built-in.ts';
import { HEALTHY, type Health } from './result.ts';

/** The StorageClass name of `object`, if it is a PVC that has no volume yet. */
export function getPendingStorageClass(object: KubeObject): string | undefined {
  const name = getNestedField(object, 'spec', 'storageClassName');
  const isPending =
    object.kind === 'PersistentVolumeClaim' &&
    object.apiVersion === 'v1' &&
    getNestedField(object, 'status', 'phase') === 'Pending' &&
    !getNestedField(object, 'spec', 'volumeName');
  return isPending && typeof name === 'string' && name !== '' ? name : undefined;
}

/**
 * A new PVC looks like one that waits for its first Pod, until the volume controller has assigned its provisioner.
 * Only its StorageClass tells them apart.
 */
export function evaluatePendingPvc(storageClass: KubeObject | undefined): Health {
  const isProvisionedAtOnce =
    storageClass?.volumeBindingMode === 'Immediate' && storageClass.provisioner !== 'kubernetes.io/no-provisioner';
  return isProvisionedAtOnce ? UNBOUND : HEALTHY;
}
