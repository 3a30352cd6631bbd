import type { V1PersistentVolume, V1PersistentVolumeClaim, V1Pod, V1Service } from '@kubernetes/client-node';
import type { ApiClient } from '../kube/index.ts';
import { runSandboxController, writeStatus } from './controller.ts';
import { isHeld } from './pod-status.ts';
import { NODE_NAME, reconcilePod } from './pods.ts';
import { KUBERNETES_VERSION } from './programs.ts';
import { reconcileSnapshot, SNAPSHOTS, type VolumeSnapshot } from './snapshots.ts';
import { reconcilePvc, reconcileVolume, STORAGE_CLASS, VOLUMES } from './volumes.ts';

const CAPACITY = { cpu: '1000', objectState: '4Ti', pods: '100000' };

/** The Node has no address, so the API server never tries to connect to a kubelet. */
const NODE = {
  metadata: {
    name: NODE_NAME,
    labels: { 'kubernetes.io/hostname': NODE_NAME, 'kubernetes.io/os': 'linux', 'kubernetes.io/arch': 'amd64' },
  },
  status: {
    capacity: CAPACITY,
    allocatable: CAPACITY,
    conditions: [{ type: 'Ready', status: 'True', reason: 'KubeletReady', message: 'The sandbox runs no containers.' }],
  },
};

export async function registerFakeNode(client: ApiClient, version = KUBERNETES_VERSION): Promise<void> {
  const nodeInfo = { kubeletVersion: `v${version}`, operatingSystem: 'linux', architecture: 'amd64' };
  const body = { ...NODE, status: { ...NODE.status, nodeInfo } };
  await client.request({ method: 'POST', path: '/api/v1/nodes', body });
  await client.request({ method: 'POST', path: '/apis/storage.k8s.io/v1/storageclasses', body: STORAGE_CLASS });
}

/** Simulates the scheduler, the kubelet and a cloud provider until `signal` aborts. */
export async function runFakeKubelet(client: ApiClient, fail: readonly string[], signal: AbortSignal): Promise<void> {
  await Promise.all([
    runSandboxController<V1Pod>(client, '/api/v1/pods', signal, (pod, objectState) =>
      reconcilePod(client, fail, pod, objectState),
    ),
    runSandboxController<V1PersistentVolumeClaim>(client, '/api/v1/persistentvolumeclaims', signal, (pvc) =>
      reconcilePvc(client, pvc),
    ),
    runSandboxController<V1PersistentVolume>(client, VOLUMES, signal, (volume) => reconcileVolume(client, volume)),
    runSandboxController<VolumeSnapshot>(client, SNAPSHOTS, signal, (snapshot) => reconcileSnapshot(client, snapshot)),
    runSandboxController<V1Service>(client, '/api/v1/services', signal, (service) => reconcileService(client, service)),
  ]);
}

async function reconcileService(client: ApiClient, service: V1Service): Promise<undefined> {
  if (service.spec?.type !== 'LoadBalancer' || service.status?.loadBalancer?.ingress?.length || isHeld(service)) return;
  const { name, namespace } = service.metadata ?? {};
  const loadBalancer = { ingress: [{ hostname: `${name}.${namespace}.sandbox.invalid` }] };
  await writeStatus(client, `/api/v1/namespaces/${namespace}/services/${name}`, service, { loadBalancer });
}
