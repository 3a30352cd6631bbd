// Beta APIs of stored objects, by the Kubernetes minor that stops serving them. Up to 1.32 the source is
// https://kubernetes.io/docs/reference/using-api/deprecation-guide/, and after it `APILifecycleRemoved` in k8s.io/api v0.38.

export interface RemovedApi {
  readonly apiVersion: string;
  readonly kind: string;
  /** The minor: 32 is Kubernetes 1.32. */
  readonly removedIn: number;
  readonly replacement?: string;
}

const FLOW_CONTROL_KINDS = ['FlowSchema', 'PriorityLevelConfiguration'];
const DEVICE_KINDS = ['DeviceClass', 'ResourceClaim', 'ResourceClaimTemplate', 'ResourceSlice'];

/** Without a fourth item, the replacement is `v1` of the same group. Null means that there is none. */
const REMOVALS: readonly [minor: number, apiVersion: string, kinds: string[], replacement?: string | null][] = [
  [16, 'extensions/v1beta1', ['DaemonSet', 'Deployment', 'ReplicaSet'], 'apps/v1'],
  [16, 'extensions/v1beta1', ['NetworkPolicy'], 'networking.k8s.io/v1'],
  [16, 'extensions/v1beta1', ['PodSecurityPolicy'], null],
  [16, 'apps/v1beta1', ['Deployment', 'ReplicaSet', 'StatefulSet']],
  [16, 'apps/v1beta2', ['DaemonSet', 'Deployment', 'ReplicaSet', 'StatefulSet']],
  [22, 'admissionregistration.k8s.io/v1beta1', ['MutatingWebhookConfiguration', 'ValidatingWebhookConfiguration']],
  [22, 'apiextensions.k8s.io/v1beta1', ['CustomResourceDefinition']],
  [22, 'apiregistration.k8s.io/v1beta1', ['APIService']],
  [22, 'certificates.k8s.io/v1beta1', ['CertificateSigningRequest']],
  [22, 'coordination.k8s.io/v1beta1', ['Lease']],
  [22, 'extensions/v1beta1', ['Ingress'], 'networking.k8s.io/v1'],
  [22, 'networking.k8s.io/v1beta1', ['Ingress', 'IngressClass']],
  [22, 'rbac.authorization.k8s.io/v1beta1', ['ClusterRole', 'ClusterRoleBinding', 'Role', 'RoleBinding']],
  [22, 'scheduling.k8s.io/v1beta1', ['PriorityClass']],
  [22, 'storage.k8s.io/v1beta1', ['CSIDriver', 'CSINode', 'StorageClass', 'VolumeAttachment']],
  [25, 'autoscaling/v2beta1', ['HorizontalPodAutoscaler'], 'autoscaling/v2'],
  [25, 'batch/v1beta1', ['CronJob']],
  [25, 'discovery.k8s.io/v1beta1', ['EndpointSlice']],
  [25, 'node.k8s.io/v1beta1', ['RuntimeClass']],
  [25, 'policy/v1beta1', ['PodDisruptionBudget']],
  [25, 'policy/v1beta1', ['PodSecurityPolicy'], null],
  [26, 'autoscaling/v2beta2', ['HorizontalPodAutoscaler'], 'autoscaling/v2'],
  [26, 'flowcontrol.apiserver.k8s.io/v1beta1', FLOW_CONTROL_KINDS],
  [27, 'storage.k8s.io/v1beta1', ['CSIStorageCapacity']],
  [29, 'flowcontrol.apiserver.k8s.io/v1beta2', FLOW_CONTROL_KINDS],
  [32, 'flowcontrol.apiserver.k8s.io/v1beta3', FLOW_CONTROL_KINDS],
  [34, 'admissionregistration.k8s.io/v1beta1', ['ValidatingAdmissionPolicy', 'ValidatingAdmissionPolicyBinding']],
  [37, 'networking.k8s.io/v1beta1', ['IPAddress', 'ServiceCIDR']],
  [37, 'storage.k8s.io/v1beta1', ['VolumeAttributesClass']],
  [38, 'resource.k8s.io/v1beta1', DEVICE_KINDS],
  [39, 'resource.k8s.io/v1beta2', DEVICE_KINDS],
  [40, 'admissionregistration.k8s.io/v1beta1', ['MutatingAdmissionPolicy', 'MutatingAdmissionPolicyBinding']],
  [40, 'certificates.k8s.io/v1beta1', ['ClusterTrustBundle', 'PodCertificateRequest']],
  [40, 'storagemigration.k8s.io/v1beta1', ['StorageVersionMigration']],
];

/** The APIs that Kubernetes 1.`minor` no longer serves. */
export function listRemovedApis(minor: number): RemovedApi[] {
  return REMOVALS.filter(([removedIn]) => removedIn <= minor).flatMap(
    ([removedIn, apiVersion, kinds, replacement = apiVersion.replace(/\/.*/, '/v1')]) =>
      kinds.map((kind) => ({ apiVersion, kind, removedIn, replacement: replacement ?? undefined })),
  );
}
