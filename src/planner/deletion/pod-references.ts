import type { ObjectRef } from '../../api/object.ts';
import { formatKindName } from '../../api/object.ts';
import type { LiveObject, ResourceClient } from '../../kube/index.ts';
import { ignoreStatusCodes } from '../../kube/index.ts';
import type { Json } from '../../lib/json.ts';
import { getNestedField, isList, isMap } from '../../lib/json.ts';
export const POD_REFERENCED_KINDS = ['ConfigMap', 'Secret', 'ServiceAccount', 'PersistentVolumeClaim'];

/** The field names under which a Pod spec refers to an object, at any depth. */
const REFERENCE_FIELDS: Readonly<Record<string, string>> = {
  configMap: 'ConfigMap',
  configMapRef: 'ConfigMap',
  configMapKeyRef: 'ConfigMap',
  secret: 'Secret',
  secretRef: 'Secret',
  secretKeyRef: 'Secret',
  secretName: 'Secret',
  imagePullSecrets: 'Secret',
  nodePublishSecretRef: 'Secret',
  serviceAccountName: 'ServiceAccount',
  claimName: 'PersistentVolumeClaim',
};

/** As `Kind/name`. */
function listPodReferences(value: Json | undefined, kind?: string): string[] {
  if (typeof value === 'string') return kind ? [`${kind}/${value}`] : [];
  if (isList(value)) return value.flatMap((item) => listPodReferences(item, kind));
  if (!isMap(value)) return [];
  return Object.entries(value).flatMap(([field, child]) =>
    listPodReferences(child, field === 'name' ? kind : REFERENCE_FIELDS[field]),
  );
}

/** Whether a controller above the object is gone or terminating, so that the garbage collector is about to delete it. */
async function isBeingCollected(objects: ResourceClient, object: LiveObject, depth = 0): Promise<boolean> {
  if (object.metadata.deletionTimestamp) return true;
  const reference = object.metadata.ownerReferences?.find(({ controller }) => controller);
  if (reference === undefined || depth > 3) return false;
  const [apiVersion = '', kind = '', name = ''] = ['apiVersion', 'kind', 'name'].map((field) =>
    String(getNestedField(reference, field)),
  );
  const owner = await objects.read(apiVersion, { group: '', kind, namespace: object.metadata.namespace ?? '', name });
  return owner?.metadata.uid !== reference.uid || isBeingCollected(objects, owner, depth + 1);
}

/** The name of one of `pods` that could still start a container with a reference to `ref`. */
export async function findReferencingPod(
  objects: ResourceClient,
  pods: readonly LiveObject[],
  ref: ObjectRef,
): Promise<string | undefined> {
  for (const pod of pods) {
    if (['Succeeded', 'Failed'].includes(String(getNestedField(pod, 'status', 'phase')))) continue;
    if (!listPodReferences(pod.spec).includes(formatKindName(ref))) continue;
    if (!(await ignoreStatusCodes(isBeingCollected(objects, pod), 403))) return pod.metadata.name;
  }
  return undefined;
}
