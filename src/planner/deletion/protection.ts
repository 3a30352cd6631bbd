import { ARGO_SYNC_OPTIONS, listAnnotationValues } from '../../api/argo.ts';
import type { KubeObject, ObjectRef } from '../../api/object.ts';
import { formatKindName, getApiGroup } from '../../api/object.ts';
import type { LiveObject } from '../../kube/index.ts';
import {
  CRD,
  getGroupKind,
  hasReportedStatus,
  isBuiltIn,
  isRungsApplyEntry,
  isStatelessKind,
} from '../../kube/index.ts';
import { getNestedField, getNestedList, getNestedMap } from '../../lib/json.ts';
import type { TypeMeta } from '../desired/apply-stages.ts';

const ARGO_KEEP_OPTION = /^(Prune|Delete)=(false|confirm)$/i;
const FLUX_PRUNE = 'kustomize.toolkit.fluxcd.io/prune';

const DATA_KINDS: Readonly<Record<string, string>> = {
  Namespace: 'a namespace',
  [CRD]: 'a CRD',
  PersistentVolume: 'a PersistentVolume',
  PersistentVolumeClaim: 'a PVC',
  'VolumeSnapshot.snapshot.storage.k8s.io': 'a volume snapshot',
  'VolumeSnapshotContent.snapshot.storage.k8s.io': 'a volume snapshot',
};

/** Why an object that no app desires must not be deleted. */
export type Protection =
  | {
      readonly kind:
        | 'generated'
        | 'adopted'
        | 'finalizers'
        | 'deletesPvcs'
        | 'statefulSet'
        | 'loadBalancer'
        | 'customResource'
        | 'foreignKeys';
    }
  | { readonly kind: 'annotation'; readonly annotation: string }
  | { readonly kind: 'data'; readonly groupKind: string }
  | { readonly kind: 'cascade'; readonly dependent: ObjectRef }
  | { readonly kind: 'referenced'; readonly pod: string }
  | { readonly kind: 'contains'; readonly app: string };

export function formatProtection(protection: Protection): string {
  switch (protection.kind) {
    case 'annotation':
      return `annotated ${protection.annotation}`;
    case 'data':
      return DATA_KINDS[protection.groupKind] ?? protection.groupKind;
    case 'generated':
      return 'a generated Secret';
    case 'adopted':
      return 'it existed before the app adopted it';
    case 'finalizers':
      return 'a custom resource with finalizers';
    case 'deletesPvcs':
      return 'deleting it would delete its PVCs';
    case 'statefulSet':
      return 'a StatefulSet with PVCs';
    case 'loadBalancer':
      return 'a LoadBalancer Service';
    case 'customResource':
      return 'a custom resource that a controller manages';
    case 'foreignKeys':
      return 'a Secret with keys that git did not write';
    case 'cascade':
      return `deleting it would delete ${formatKindName(protection.dependent)}`;
    case 'referenced':
      return `in use by Pod/${protection.pod}`;
    case 'contains':
      return `holds objects of ${protection.app}`;
  }
}

export function hasPvcTemplates(object: KubeObject): boolean {
  return (
    getGroupKind(object) === 'StatefulSet.apps' && getNestedList(object, 'spec', 'volumeClaimTemplates').length > 0
  );
}

export function isLoadBalancer(object: KubeObject): boolean {
  return getGroupKind(object) === 'Service' && getNestedField(object, 'spec', 'type') === 'LoadBalancer';
}

/** Whether the kind is custom, and is not listed as stateless. */
export function mayBeStateful({ apiVersion, kind }: TypeMeta): boolean {
  return !isBuiltIn(getGroupKind({ apiVersion, kind })) && !isStatelessKind(getApiGroup(apiVersion), kind);
}

export function findKeepAnnotation(object: KubeObject): string | undefined {
  const { annotations = {}, labels = {} } = object.metadata;
  if ((annotations['rungs.dev/keep'] ?? 'false') !== 'false') return 'rungs.dev/keep';
  const syncOption = listAnnotationValues(object, ARGO_SYNC_OPTIONS).find((option) => ARGO_KEEP_OPTION.test(option));
  if (syncOption) return `${ARGO_SYNC_OPTIONS}: ${syncOption}`;
  if ([annotations, labels].some((map) => map[FLUX_PRUNE]?.toLowerCase() === 'disabled'))
    return `${FLUX_PRUNE}: disabled`;
  return annotations['helm.sh/resource-policy']?.trim() === 'keep' ? 'helm.sh/resource-policy: keep' : undefined;
}

/** A rendered Secret has no UID, and all its keys are from git. The token controller recreates its own. */
function hasForeignKeys(secret: KubeObject): boolean {
  if (secret.metadata.uid === undefined || secret.type === 'kubernetes.io/service-account-token') return false;
  const managed = (secret as LiveObject).metadata.managedFields?.find(isRungsApplyEntry)?.fieldsV1;
  const isManaged = (key: string): boolean =>
    ['f:data', 'f:stringData'].some((field) => getNestedField(managed, field, `f:${key}`) !== undefined);
  return !Object.keys(getNestedMap(secret, 'data')).every(isManaged);
}

/** The protection that follows from the object alone. An uninstall deletes workloads and LoadBalancers. */
export function findOwnProtection(object: KubeObject, isUninstall: boolean): Protection | undefined {
  const groupKind = getGroupKind(object);
  const annotation = findKeepAnnotation(object);
  if (annotation) return { kind: 'annotation', annotation };
  if (groupKind in DATA_KINDS) return { kind: 'data', groupKind };
  // The API server adds `foregroundDeletion` to an object whose deletion an uninstall is waiting for.
  if (
    !isBuiltIn(groupKind) &&
    getNestedList(object, 'metadata', 'finalizers').some((name) => name !== 'foregroundDeletion')
  )
    return { kind: 'finalizers' };
  if (mayBeStateful(object) && hasReportedStatus(object)) return { kind: 'customResource' };
  if (groupKind === 'Secret' && hasForeignKeys(object)) return { kind: 'foreignKeys' };
  const whenDeleted = getNestedField(object, 'spec', 'persistentVolumeClaimRetentionPolicy', 'whenDeleted');
  if (whenDeleted === 'Delete' && getNestedList(object, 'spec', 'volumeClaimTemplates').length > 0)
    return { kind: 'deletesPvcs' };
  if (isUninstall) return undefined;
  if (hasPvcTemplates(object)) return { kind: 'statefulSet' };
  return isLoadBalancer(object) ? { kind: 'loadBalancer' } : undefined;
}
