import { getApiGroup } from './object.ts';

/** Every built-in API group, with its cluster-scoped kinds. */
const CLUSTER_SCOPED_KINDS: ReadonlyMap<string, readonly string[]> = new Map(
  Object.entries({
    '': ['ComponentStatus', 'Namespace', 'Node', 'PersistentVolume'],
    'admissionregistration.k8s.io': [
      'MutatingAdmissionPolicy',
      'MutatingAdmissionPolicyBinding',
      'MutatingWebhookConfiguration',
      'ValidatingAdmissionPolicy',
      'ValidatingAdmissionPolicyBinding',
      'ValidatingWebhookConfiguration',
    ],
    'apiextensions.k8s.io': ['CustomResourceDefinition'],
    'apiregistration.k8s.io': ['APIService'],
    apps: [],
    autoscaling: [],
    batch: [],
    'certificates.k8s.io': ['CertificateSigningRequest', 'ClusterTrustBundle'],
    'coordination.k8s.io': [],
    'discovery.k8s.io': [],
    'events.k8s.io': [],
    extensions: ['PodSecurityPolicy'],
    'flowcontrol.apiserver.k8s.io': ['FlowSchema', 'PriorityLevelConfiguration'],
    'internal.apiserver.k8s.io': ['StorageVersion'],
    'networking.k8s.io': ['IPAddress', 'IngressClass', 'ServiceCIDR'],
    'node.k8s.io': ['RuntimeClass'],
    policy: ['PodSecurityPolicy'],
    'rbac.authorization.k8s.io': ['ClusterRole', 'ClusterRoleBinding'],
    'resource.k8s.io': ['DeviceClass', 'DeviceTaintRule', 'ResourceSlice'],
    'scheduling.k8s.io': ['PriorityClass'],
    'storage.k8s.io': ['CSIDriver', 'CSINode', 'StorageClass', 'VolumeAttachment', 'VolumeAttributesClass'],
    'storagemigration.k8s.io': ['StorageVersionMigration'],
  }),
);

/** `groupKind` is `Kind.group`. The groups are listed explicitly, because some CRD groups also end in k8s.io. */
export function isBuiltIn(groupKind: string): boolean {
  const dotIndex = groupKind.indexOf('.');
  return CLUSTER_SCOPED_KINDS.has(dotIndex < 0 ? '' : groupKind.slice(dotIndex + 1));
}

export function isBuiltInApiVersion(apiVersion: string): boolean {
  return CLUSTER_SCOPED_KINDS.has(getApiGroup(apiVersion));
}

/** Undefined for a custom resource. */
export function isBuiltInKindNamespaced(apiVersion: string, kind: string): boolean | undefined {
  const clusterScoped = CLUSTER_SCOPED_KINDS.get(getApiGroup(apiVersion));
  return clusterScoped && !clusterScoped.includes(kind);
}
