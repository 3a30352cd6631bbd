import { parseQuantity } from '../api/quantity.ts';
import { getNestedField, getNestedList, getNestedMap, type Json, type JsonMap } from '../lib/json.ts';
import { type FieldRule, omitFields } from './fields.ts';
import { WORKLOAD_FIELDS } from './workload-fields.ts';

/** The PersistentVolume fields outside the volume source, which has one key per storage type. */
const NON_SOURCE_VOLUME_FIELDS = [
  'accessModes',
  'capacity',
  'claimRef',
  'csi.controllerExpandSecretRef',
  'mountOptions',
  'nodeAffinity',
  'persistentVolumeReclaimPolicy',
  'storageClassName',
  'volumeAttributesClassName',
  'volumeMode',
];

function isMarkedImmutable(before: JsonMap): boolean {
  return before.immutable === true;
}

function buildImmutableFlagRules(...fields: readonly string[]): FieldRule[] {
  return fields.map((field) => ({ field, when: isMarkedImmutable, narrow: true }));
}

function getClusterIp(service: JsonMap): Json | undefined {
  return getNestedField(service, 'spec', 'clusterIP') || getNestedList(service, 'spec', 'clusterIPs')[0];
}

function keepsAddress(...services: readonly JsonMap[]): boolean {
  return services.every((service) => getNestedField(service, 'spec', 'type') !== 'ExternalName');
}

function involvesHeadless(...services: readonly JsonMap[]): boolean {
  return services.some((service) => getClusterIp(service) === 'None');
}

function staysLoadBalancer(...services: readonly JsonMap[]): boolean {
  return services.every((service) => getNestedField(service, 'spec', 'type') === 'LoadBalancer');
}

/** A storage request may be lowered only while it stays above `status.capacity`. */
function shrinksBelowCapacity(before: JsonMap, after: JsonMap): boolean {
  const [old, now] = [before, after].map((pvc) =>
    parseQuantity(getNestedField(pvc, 'spec', 'resources', 'requests', 'storage')),
  );
  if (old === undefined || now === undefined) return false;
  return now < old && now <= (parseQuantity(getNestedField(before, 'status', 'capacity', 'storage')) ?? old);
}

function getRoleRef(binding: JsonMap): Json {
  const roleRef = getNestedMap(binding, 'roleRef');
  return { ...roleRef, apiGroup: roleRef.apiGroup || 'rbac.authorization.k8s.io' };
}

const ROLE_REF: FieldRule = { field: 'roleRef', read: getRoleRef };
const WHOLE_SPEC: FieldRule = { field: 'spec', narrow: true };
const VOLUME_MODE: FieldRule = { field: 'spec.volumeMode', default: 'Filesystem' };

/** By `Kind.group`. */
export const IMMUTABLE_FIELDS: Readonly<Record<string, readonly FieldRule[]>> = {
  ...WORKLOAD_FIELDS,
  ConfigMap: buildImmutableFlagRules('immutable', 'data', 'binaryData'),
  Secret: [{ field: 'type', default: 'Opaque' }, ...buildImmutableFlagRules('immutable', 'data')],
  Service: [
    {
      field: 'spec.clusterIP',
      read: getClusterIp,
      unset: 'assigned',
      when: (before, after) => keepsAddress(before, after) && !involvesHeadless(before, after),
    },
    // A Service without `clusterIP` is assigned one, so it can neither become headless nor stop being so.
    {
      field: 'spec.clusterIP',
      read: getClusterIp,
      when: (before, after) => keepsAddress(before, after) && involvesHeadless(before, after),
    },
    {
      field: 'spec.ipFamilies[0]',
      read: (service) => getNestedList(service, 'spec', 'ipFamilies')[0],
      unset: 'assigned',
      when: (before, after) => keepsAddress(before, after) && getClusterIp(before) !== 'None',
    },
    { field: 'spec.loadBalancerClass', when: staysLoadBalancer },
    {
      field: 'spec.healthCheckNodePort',
      read: (service) => getNestedField(service, 'spec', 'healthCheckNodePort') || undefined,
      unset: 'assigned',
      when: staysLoadBalancer,
    },
  ],
  PersistentVolumeClaim: [
    { field: 'spec.accessModes' },
    { field: 'spec.selector' },
    { field: 'spec.storageClassName', unset: 'once' },
    {
      field: 'spec.volumeName',
      read: (pvc) => getNestedField(pvc, 'spec', 'volumeName') || undefined,
      unset: 'once',
    },
    VOLUME_MODE,
    {
      field: 'spec.dataSource',
      read: (pvc) => getNestedField(pvc, 'spec', 'dataSourceRef') ?? getNestedField(pvc, 'spec', 'dataSource'),
    },
    {
      field: 'spec.resources',
      read: (pvc) => omitFields(getNestedMap(pvc, 'spec', 'resources'), ['requests']),
      narrow: true,
    },
    { field: 'spec.resources.requests.storage', when: shrinksBelowCapacity },
  ],
  PersistentVolume: [
    {
      field: 'spec',
      read: (volume) => omitFields(getNestedMap(volume, 'spec'), NON_SOURCE_VOLUME_FIELDS),
      narrow: true,
    },
    { field: 'spec.csi.controllerExpandSecretRef', unset: 'once' },
    { field: 'spec.nodeAffinity', unset: 'once' },
    VOLUME_MODE,
  ],
  ResourceQuota: [{ field: 'spec.scopes', read: (quota) => getNestedList(quota, 'spec', 'scopes').toSorted() }],
  Node: [
    { field: 'spec.podCIDR', unset: 'once' },
    { field: 'spec.providerID', unset: 'once' },
  ],
  'RoleBinding.rbac.authorization.k8s.io': [ROLE_REF],
  'ClusterRoleBinding.rbac.authorization.k8s.io': [ROLE_REF],
  'CustomResourceDefinition.apiextensions.k8s.io': [{ field: 'spec.scope' }, { field: 'spec.names.kind' }],
  'StorageClass.storage.k8s.io': [
    { field: 'provisioner' },
    { field: 'parameters', narrow: true },
    { field: 'reclaimPolicy', default: 'Delete' },
    { field: 'volumeBindingMode', default: 'Immediate' },
  ],
  'CSIDriver.storage.k8s.io': [
    { field: 'spec.attachRequired', default: true },
    { field: 'spec.volumeLifecycleModes', default: ['Persistent'] },
  ],
  'CSIStorageCapacity.storage.k8s.io': [{ field: 'storageClassName' }, { field: 'nodeTopology' }],
  'VolumeAttachment.storage.k8s.io': [WHOLE_SPEC],
  'VolumeAttributesClass.storage.k8s.io': [{ field: 'driverName' }, { field: 'parameters', narrow: true }],
  'PriorityClass.scheduling.k8s.io': [
    { field: 'value', default: 0 },
    { field: 'preemptionPolicy', default: 'PreemptLowerPriority' },
  ],
  'RuntimeClass.node.k8s.io': [{ field: 'handler' }],
  'EndpointSlice.discovery.k8s.io': [{ field: 'addressType' }],
  'IngressClass.networking.k8s.io': [{ field: 'spec.controller' }],
  'IPAddress.networking.k8s.io': [{ field: 'spec.parentRef' }],
  'ServiceCIDR.networking.k8s.io': [
    { field: 'spec.cidrs[0]', read: (range) => getNestedList(range, 'spec', 'cidrs')[0] },
    { field: 'spec.cidrs[1]', read: (range) => getNestedList(range, 'spec', 'cidrs')[1], unset: 'once' },
  ],
  'ResourceClaim.resource.k8s.io': [WHOLE_SPEC],
  'ResourceClaimTemplate.resource.k8s.io': [WHOLE_SPEC],
  'ResourceSlice.resource.k8s.io': [{ field: 'spec.driver' }, { field: 'spec.nodeName' }, { field: 'spec.pool.name' }],
};
