import type { KubeObject } from '../../src/api/object.ts';
import type { Json, JsonMap } from '../../src/lib/json.ts';

/** Values by dotted path, where a number is a list index. Undefined removes the field. */
export type Edit = Readonly<Record<string, Json | undefined>>;

export interface KindCase {
  readonly apiVersion: string;
  readonly kind: string;
  readonly clusterScoped?: boolean;
  /** Where the kind dictates the name. */
  readonly name?: string;
  readonly body: JsonMap;
  readonly refused: readonly Edit[];
  readonly accepted: readonly Edit[];
}

export function edited(object: KubeObject, edit: Edit): KubeObject {
  const copy = JSON.parse(JSON.stringify(object));
  for (const [path, value] of Object.entries(edit)) {
    const keys = path.split('.');
    const last = keys.pop() as string;
    const parent = keys.reduce((map, key) => Object.assign(map, { [key]: map[key] ?? {} })[key], copy);
    parent[last] = value;
  }
  return JSON.parse(JSON.stringify(copy));
}

const labels = { app: 'web', tier: 'front' };
const container = {
  name: 'web',
  image: 'web:1',
  env: [
    { name: 'A', value: '1' },
    { name: 'POD', valueFrom: { fieldRef: { fieldPath: 'metadata.name' } } },
  ],
  ports: [{ containerPort: 80 }],
  resources: { limits: { cpu: '2000m', memory: '1024Mi' } },
  livenessProbe: { httpGet: { port: 80 } },
  volumeMounts: [{ name: 'config', mountPath: '/config', readOnly: false }],
};
const pod = {
  containers: [container],
  volumes: [
    { name: 'config', configMap: { name: 'web' } },
    { name: 'scratch', emptyDir: {} },
  ],
};
const workload = { selector: { matchLabels: { app: 'web' } }, template: { metadata: { labels }, spec: pod } };
const job = { template: { spec: { ...pod, restartPolicy: 'Never' } } };
const pvc = { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1024Mi' } } };
const ports = [{ port: 80 }];
const devices = { devices: { requests: [{ name: 'gpu', exactly: { deviceClassName: 'gpu' } }] } };
const binding = {
  roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind: 'ClusterRole', name: 'none' },
  subjects: [{ kind: 'User', name: 'nobody' }],
};

const CONTAINER = 'spec.template.spec.containers.0';
const PVC = 'spec.volumeClaimTemplates.0';
const NEW_SELECTOR = { 'spec.selector.matchLabels.tier': 'front' };
const NEW_IMAGE = { [`${CONTAINER}.image`]: 'web:2' };

function of(apiVersion: string, kind: string, body: JsonMap, refused: Edit[], accepted: Edit[] = []): KindCase {
  return { apiVersion, kind, body, refused, accepted: [{ 'metadata.labels.new': 'label' }, ...accepted] };
}

function clusterWide(...details: Parameters<typeof of>): KindCase {
  return { ...of(...details), clusterScoped: true };
}

/** For each kind, an object, edits that the API server refuses, and edits that it accepts. */
// biome-ignore format: a table
export const CASES: readonly KindCase[] = [
  ...['Deployment', 'ReplicaSet', 'DaemonSet'].map((kind) =>
    of('apps/v1', kind, { spec: workload }, [NEW_SELECTOR, { 'spec.selector.matchExpressions': [{ key: 'app', operator: 'Exists' }] }], [NEW_IMAGE, { 'spec.selector.matchExpressions': [] }])),
  of('apps/v1', 'Deployment', { spec: { ...workload, selector: { matchLabels: labels } } }, [{ 'spec.selector.matchLabels.tier': undefined }]),
  of('apps/v1', 'StatefulSet', { spec: { ...workload, replicas: 0, serviceName: 'web', volumeClaimTemplates: [{ metadata: { name: 'data', labels }, spec: pvc }] } },
    [NEW_SELECTOR, { 'spec.serviceName': 'other' }, { 'spec.serviceName': undefined }, { 'spec.podManagementPolicy': 'Parallel' }, { [`${PVC}.metadata.labels.version`]: '2' }, { [`${PVC}.metadata.labels`]: undefined }, { [`${PVC}.spec.resources.requests.storage`]: '2Gi' }, { [`${PVC}.spec.storageClassName`]: '' }, { 'spec.volumeClaimTemplates': undefined }],
    [NEW_IMAGE, { 'spec.replicas': 2, 'spec.revisionHistoryLimit': 3, 'spec.minReadySeconds': 5 }, { 'spec.podManagementPolicy': 'OrderedReady' }, { [`${PVC}.spec.resources.requests.storage`]: '1Gi' }, { [`${PVC}.spec.volumeMode`]: 'Filesystem', [`${PVC}.apiVersion`]: 'v1', [`${PVC}.kind`]: 'PersistentVolumeClaim', [`${PVC}.metadata.annotations`]: {} }]),
  of('apps/v1', 'ControllerRevision', { revision: 1, data: { a: 1 } }, [{ 'data.a': 2 }], [{ revision: 2 }]),
  of('batch/v1', 'Job', { spec: job },
    [NEW_IMAGE, { [`${CONTAINER}.env`]: undefined }, { [`${CONTAINER}.env.0.value`]: '1.0' }, { [`${CONTAINER}.imagePullPolicy`]: 'Always' }, { 'spec.template.metadata.labels.version': '2' }, { 'spec.template.spec.nodeSelector': { disk: '' } }, { 'spec.completions': 2 }, { 'spec.completionMode': 'Indexed' }, { 'spec.managedBy': 'example.com/other' }, { 'spec.podFailurePolicy.rules': [{ action: 'Ignore', onPodConditions: [{ type: 'DisruptionTarget', status: 'True' }] }] }],
    [{ 'spec.backoffLimit': 1, 'spec.ttlSecondsAfterFinished': 600 }, { 'spec.parallelism': 2 }, { 'spec.completions': 1, 'spec.completionMode': 'NonIndexed' }, { [`${CONTAINER}.resources.limits`]: { cpu: 2, memory: '1Gi' } }, { [`${CONTAINER}.imagePullPolicy`]: 'IfNotPresent', [`${CONTAINER}.ports.0.protocol`]: 'TCP', [`${CONTAINER}.args`]: [], [`${CONTAINER}.livenessProbe.periodSeconds`]: 10, 'spec.template.spec.dnsPolicy': 'ClusterFirst', 'spec.template.spec.securityContext': {} }]),
  of('batch/v1', 'Job', { spec: { ...job, suspend: true, completionMode: 'Indexed', completions: 2, parallelism: 2, backoffLimitPerIndex: 1 } },
    [NEW_IMAGE, { 'spec.completions': 3 }, { 'spec.backoffLimitPerIndex': 2 }, { 'spec.successPolicy.rules': [{ succeededCount: 1 }] }],
    [{ 'spec.completions': 3, 'spec.parallelism': 3 }, { 'spec.template.spec.nodeSelector': { disk: 'fast' } }]),
  of('batch/v1', 'CronJob', { spec: { schedule: '0 0 1 1 *', jobTemplate: { spec: job } } }, [], [{ 'spec.jobTemplate.spec.completions': 2 }]),
  of('v1', 'Pod', { spec: pod }, [{ 'spec.containers.0.env.0.value': '2' }, { 'spec.restartPolicy': 'Never' }], [{ 'spec.containers.0.image': 'web:2' }, { 'spec.activeDeadlineSeconds': 60, 'spec.restartPolicy': 'Always' }]),
  of('v1', 'ConfigMap', { data: { a: '1' } }, [], [{ 'data.a': '2', immutable: true }]),
  of('v1', 'ConfigMap', { immutable: true, data: { a: '1', b: '' } }, [{ 'data.a': '2' }, { 'data.b': undefined }, { 'binaryData.c': 'YQ==' }, { immutable: false }, { immutable: undefined }]),
  of('v1', 'Secret', { stringData: { a: 'one' } }, [{ type: 'example.com/other' }], [{ type: 'Opaque' }, { 'stringData.a': 'two' }]),
  of('v1', 'Secret', { immutable: true, data: { a: 'b25l' } }, [{ 'data.a': 'dHdv' }, { 'stringData.a': 'two' }], [{ 'stringData.a': 'one' }]),
  of('v1', 'Service', { spec: { ports } }, [{ 'spec.clusterIP': 'None' }], [{ 'spec.clusterIP': '' }, { 'spec.type': 'NodePort' }, { 'spec.selector': labels }, { 'spec.type': 'ExternalName', 'spec.externalName': 'example.com' }, { 'spec.type': 'LoadBalancer', 'spec.loadBalancerClass': 'example.com/a' }]),
  of('v1', 'Service', { spec: { ports, clusterIP: 'None' } }, [{ 'spec.clusterIP': '127.96.0.77' }], [{ 'spec.publishNotReadyAddresses': true }]),
  of('v1', 'Service', { spec: { ports, ipFamilies: ['IPv4'], type: 'LoadBalancer', loadBalancerClass: 'example.com/a', externalTrafficPolicy: 'Local', healthCheckNodePort: 30_071 } },
    [{ 'spec.loadBalancerClass': 'example.com/b' }, { 'spec.loadBalancerClass': undefined }, { 'spec.healthCheckNodePort': 30_072 }, { 'spec.ipFamilies': ['IPv6'] }], [{ 'spec.healthCheckNodePort': undefined }]),
  of('v1', 'PersistentVolumeClaim', { spec: { ...pvc, storageClassName: 'none' } },
    [{ 'spec.accessModes': ['ReadWriteMany'] }, { 'spec.storageClassName': 'other' }, { 'spec.storageClassName': undefined }, { 'spec.volumeMode': 'Block' }, { 'spec.selector.matchLabels': labels }, { 'spec.resources.requests.storage': '512Mi' }, { 'spec.resources.limits.storage': '2Gi' }, { 'spec.dataSource': { kind: 'PersistentVolumeClaim', name: 'other' } }],
    [{ 'spec.resources.requests.storage': '1Gi', 'spec.volumeMode': 'Filesystem' }]),
  clusterWide('v1', 'PersistentVolume', { spec: { accessModes: ['ReadWriteOnce'], storageClassName: 'unclaimed', capacity: { storage: '1Gi' }, csi: { driver: 'example.com', volumeHandle: 'a' } } },
    [{ 'spec.csi.volumeHandle': 'b' }, { 'spec.volumeMode': 'Block' }], [{ 'spec.capacity.storage': '2Gi', 'spec.persistentVolumeReclaimPolicy': 'Delete', 'spec.csi.readOnly': false }, { 'spec.csi.controllerExpandSecretRef': { name: 'a', namespace: 'b' } }]),
  of('v1', 'ResourceQuota', { spec: { hard: { pods: '1k' }, scopes: ['BestEffort', 'Terminating'] } }, [{ 'spec.scopes': ['BestEffort'] }], [{ 'spec.scopes': ['Terminating', 'BestEffort'], 'spec.hard.pods': 5 }]),
  of('rbac.authorization.k8s.io/v1', 'RoleBinding', binding, [{ 'roleRef.name': 'other' }, { 'roleRef.kind': 'Role' }], [{ subjects: [] }, { 'roleRef.apiGroup': '' }]),
  clusterWide('rbac.authorization.k8s.io/v1', 'ClusterRoleBinding', binding, [{ 'roleRef.name': 'other' }], [{ subjects: [] }]),
  {
    ...clusterWide('apiextensions.k8s.io/v1', 'CustomResourceDefinition', { spec: { group: 'immutable.example.com', scope: 'Namespaced', names: { kind: 'Thing', plural: 'things' }, versions: [{ name: 'v1', served: true, storage: true, schema: { openAPIV3Schema: { type: 'object' } } }] } },
      [{ 'spec.scope': 'Cluster' }, { 'spec.names.kind': 'Other' }], [{ 'spec.names.shortNames': ['th'] }]),
    name: 'things.immutable.example.com',
  },
  clusterWide('storage.k8s.io/v1', 'StorageClass', { provisioner: 'example.com/a', parameters: { a: '1' } },
    [{ provisioner: 'example.com/b' }, { parameters: undefined }, { reclaimPolicy: 'Retain' }, { volumeBindingMode: 'WaitForFirstConsumer' }], [{ reclaimPolicy: 'Delete', volumeBindingMode: 'Immediate' }, { allowVolumeExpansion: true, mountOptions: ['ro'] }]),
  clusterWide('storage.k8s.io/v1', 'CSIDriver', { spec: { podInfoOnMount: false } }, [{ 'spec.attachRequired': false }, { 'spec.volumeLifecycleModes': ['Ephemeral'] }], [{ 'spec.attachRequired': true, 'spec.volumeLifecycleModes': ['Persistent'] }, { 'spec.podInfoOnMount': true, 'spec.fsGroupPolicy': 'File' }]),
  of('storage.k8s.io/v1', 'CSIStorageCapacity', { storageClassName: 'a' }, [{ storageClassName: 'b' }, { 'nodeTopology.matchLabels': labels }], [{ capacity: '1Gi' }]),
  clusterWide('storage.k8s.io/v1', 'VolumeAttachment', { spec: { attacher: 'a', nodeName: 'a', source: { persistentVolumeName: 'a' } } }, [{ 'spec.nodeName': 'b' }]),
  clusterWide('storage.k8s.io/v1', 'VolumeAttributesClass', { driverName: 'a', parameters: { a: '1' } }, [{ driverName: 'b' }, { 'parameters.a': '2' }]),
  clusterWide('scheduling.k8s.io/v1', 'PriorityClass', { value: 5 }, [{ value: 6 }, { preemptionPolicy: 'Never' }], [{ description: 'new', preemptionPolicy: 'PreemptLowerPriority' }]),
  clusterWide('node.k8s.io/v1', 'RuntimeClass', { handler: 'a' }, [{ handler: 'b' }], [{ 'overhead.podFixed.cpu': 1 }]),
  of('discovery.k8s.io/v1', 'EndpointSlice', { addressType: 'IPv4', endpoints: [] }, [{ addressType: 'IPv6' }]),
  clusterWide('networking.k8s.io/v1', 'IngressClass', { spec: { controller: 'example.com/a' } }, [{ 'spec.controller': 'example.com/b' }]),
  { ...clusterWide('networking.k8s.io/v1', 'IPAddress', { spec: { parentRef: { resource: 'things', name: 'a' } } }, [{ 'spec.parentRef.name': 'b' }]), name: '127.97.0.1' },
  of('resource.k8s.io/v1', 'ResourceClaim', { spec: devices }, [{ 'spec.devices.requests.0.exactly.count': 2 }], [{ 'spec.devices.requests.0.exactly.count': 1 }]),
  of('resource.k8s.io/v1', 'ResourceClaimTemplate', { spec: { spec: devices } }, [{ 'spec.spec.devices.requests.0.name': 'other' }]),
  clusterWide('resource.k8s.io/v1', 'ResourceSlice', { spec: { driver: 'example.com', nodeName: 'a', pool: { name: 'a', generation: 1, resourceSliceCount: 1 } } }, [{ 'spec.driver': 'example.org' }, { 'spec.nodeName': 'b' }, { 'spec.pool.name': 'b' }], [{ 'spec.pool.generation': 2 }]),
];
