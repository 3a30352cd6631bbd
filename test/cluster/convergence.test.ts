import { expect, test } from 'vitest';
import { setNestedField } from '../../src/lib/json.ts';
import { createNamespace, getUid } from '../support/cluster-objects.ts';
import { createTestEnvironment } from '../support/environment.ts';
import {
  buildConfigMap,
  buildDeployment,
  buildPackage,
  buildPvc,
  buildStatefulSet,
  buildWidget,
  buildWidgetCrd,
  patchContainer,
} from '../support/manifests.ts';

function buildService(spec) {
  const ports = [{ name: 'http', port: 80 }];
  return { apiVersion: 'v1', kind: 'Service', metadata: { name: 'web' }, spec: { ports, ...spec } };
}

async function syncVersion(env, objectsByVersion, version, extraYaml = '') {
  await env.repo.commit({ ...buildPackage('web', objectsByVersion), ...env.buildAppFile('web', version, extraYaml) });
  return (await env.sync()).apps.web;
}

test('a strategy that excludes a defaulted field is applied in place, and can be removed again', async () => {
  const env = await createTestEnvironment();
  const deployment = buildDeployment('web', 'web:1');
  const initial = [deployment, buildStatefulSet('db', 'db:1')];
  const versions = {
    '1.0.0': initial,
    '1.1.0': [
      { ...deployment, spec: { ...deployment.spec, strategy: { type: 'Recreate' } } },
      buildStatefulSet('db', 'db:1', { spec: { updateStrategy: { type: 'OnDelete' } } }),
    ],
    '1.2.0': initial,
  };
  await syncVersion(env, versions, '1.0.0');
  const uid = await getUid(env, 'StatefulSet', 'db');
  expect(await syncVersion(env, versions, '1.1.0')).toMatchObject({ phase: 'Synced', installed: '1.1.0' });
  expect((await env.kube.get('Deployment', 'web')).spec.strategy).toEqual({ type: 'Recreate' });
  expect((await env.kube.get('StatefulSet', 'db')).spec.updateStrategy).toEqual({ type: 'OnDelete' });
  expect(await getUid(env, 'StatefulSet', 'db')).toBe(uid);
  expect(await env.captureWrites(() => env.sync())).toEqual([]);
  await syncVersion(env, versions, '1.2.0');
  expect((await env.kube.get('Deployment', 'web')).spec.strategy.type).toBe('RollingUpdate');
});

test("edits that apply cannot merge are reverted, and a controller's fields stay", async () => {
  const env = await createTestEnvironment();
  const { kube } = env;
  const deployment = patchContainer(buildDeployment('web', 'web:1'), { env: [{ name: 'MODE', value: 'fast' }] });
  await syncVersion(env, { '1.0.0': [deployment, buildService({})] }, '1.0.0');
  const { clusterIP } = (await kube.get('Service', 'web')).spec;
  const getEnv = async () => (await kube.get('Deployment', 'web')).spec.template.spec.containers[0].env;
  const setEnv = (variables, manager) =>
    kube.patch(
      'Deployment',
      'web',
      { spec: { template: patchContainer(deployment, { env: variables }).spec.template } },
      { manager },
    );
  const injected = { name: 'AGENT', value: 'on' };
  await setEnv([...(await getEnv()), injected], 'agent-operator');
  await setEnv([{ name: 'MODE', valueFrom: { fieldRef: { fieldPath: 'metadata.name' } } }, injected], 'kubectl-edit');
  await kube.patch('Service', 'web', { spec: { ports: [{ name: 'http', port: 81 }] } }, { manager: 'kubectl-edit' });

  expect((await env.sync()).apps.web.phase).toBe('Synced');
  expect(await getEnv()).toEqual([{ name: 'MODE', value: 'fast' }, injected]);
  expect((await kube.get('Service', 'web')).spec).toMatchObject({ clusterIP, ports: [{ port: 80 }] });
});

test('an edit is reverted when the error names no field of spec, and unrelated additions stay', async () => {
  const env = await createTestEnvironment();
  const { id, kube } = env;
  const text = { type: 'string' };
  const properties = { git: text, oci: text };
  const source = { type: 'object', properties, oneOf: [{ required: ['git'] }, { required: ['oci'] }] };
  const schema = { type: 'object', properties: { spec: { type: 'object', properties: { note: text, source } } } };
  const versions = [{ name: 'v1', served: true, storage: true, schema: { openAPIV3Schema: schema } }];
  const budget = { apiVersion: 'policy/v1', kind: 'PodDisruptionBudget', metadata: { name: 'web' } };
  const buildWebhooks = (clientConfig) => [
    { name: 'web.example.com', sideEffects: 'None', admissionReviewVersions: ['v1'], clientConfig },
  ];
  const budgetKind = 'PodDisruptionBudget@policy/v1';
  const webhookKind = 'ValidatingWebhookConfiguration@admissionregistration.k8s.io/v1';
  const service = { name: 'web', namespace: id };
  const objects = [
    buildWidgetCrd(`${id}.example.com`, ['v1'], { spec: { versions } }),
    buildWidget(`${id}.example.com/v1`, 'web', { source: { git: 'a' } }),
    { ...budget, spec: { minAvailable: 1 } },
    buildService({ type: 'ClusterIP' }),
    {
      apiVersion: 'admissionregistration.k8s.io/v1',
      kind: 'ValidatingWebhookConfiguration',
      metadata: { name: id },
      webhooks: buildWebhooks({ service }),
    },
  ];
  await syncVersion(env, { '1.0.0': objects }, '1.0.0');
  const edit = (kind, name, patch) => kube.patch(kind, name, patch, { manager: 'kubectl-edit' });
  const addition = { unhealthyPodEvictionPolicy: 'AlwaysAllow' };
  await edit(budgetKind, 'web', { spec: { minAvailable: null, maxUnavailable: 2, ...addition } });
  await edit('Service', 'web', { spec: { type: 'LoadBalancer', loadBalancerSourceRanges: ['10.0.0.0/8'] } });
  await edit(webhookKind, id, { webhooks: buildWebhooks({ url: 'https://127.0.0.1:1' }) });
  const widget = `Widget@${id}.example.com/v1`;
  await edit(widget, 'web', { spec: { note: 'added', source: { git: null, oci: 'b' } } });

  expect((await env.sync()).apps.web.phase).toBe('Synced');
  expect((await kube.get(budgetKind, 'web')).spec).toEqual({ minAvailable: 1, ...addition });
  expect((await kube.get('Service', 'web')).spec.type).toBe('ClusterIP');
  expect((await kube.get(webhookKind, id)).webhooks[0].clientConfig).toEqual({ service: { ...service, port: 443 } });
  expect((await kube.get(widget, 'web')).spec).toEqual({ note: 'added', source: { git: 'a' } });
});

test("a NetworkPolicy's policyTypes follow its egress rules, unless the manifest sets them", async () => {
  const env = await createTestEnvironment();
  const buildPolicy = (name, spec) => ({
    apiVersion: 'networking.k8s.io/v1',
    kind: 'NetworkPolicy',
    metadata: { name },
    spec: { podSelector: {}, ...spec },
  });
  const [egress, policyTypes] = [[{ to: [{ podSelector: {} }] }], ['Ingress']];
  const versions = {
    '1.0.0': [buildPolicy('gains', {}), buildPolicy('loses', { egress }), buildPolicy('sets', { policyTypes })],
    '1.1.0': [buildPolicy('gains', { egress }), buildPolicy('loses', {}), buildPolicy('sets', { egress, policyTypes })],
  };
  await syncVersion(env, versions, '1.0.0');
  expect((await syncVersion(env, versions, '1.1.0')).phase).toBe('Synced');
  const getTypes = async (name) => (await env.kube.get('NetworkPolicy@networking.k8s.io/v1', name)).spec.policyTypes;
  expect(await Promise.all(['gains', 'loses', 'sets'].map(getTypes))).toEqual([
    ['Ingress', 'Egress'],
    ['Ingress'],
    ['Ingress'],
  ]);
  expect(await env.captureWrites(() => env.sync())).toEqual([]);
});

test('a service account that the manifest drops is removed, and one that a controller set stays', async () => {
  const env = await createTestEnvironment();
  const withAccount = (name, serviceAccountName) =>
    setNestedField(
      buildDeployment(name, 'web:1'),
      ['spec', 'template', 'spec', 'serviceAccountName'],
      serviceAccountName,
    );
  const account = { apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name: 'admin' } };
  const versions = {
    '1.0.0': [
      account,
      withAccount('dropped', 'admin'),
      withAccount('emptied', 'admin'),
      buildDeployment('injected', 'web:0'),
    ],
    '1.1.0': [
      account,
      withAccount('dropped', undefined),
      withAccount('emptied', ''),
      withAccount('injected', undefined),
    ],
  };
  await syncVersion(env, versions, '1.0.0');
  await env.kube.patch(
    'Deployment',
    'injected',
    { spec: { template: { spec: { serviceAccountName: 'admin' } } } },
    { manager: 'identity-operator' },
  );
  await syncVersion(env, versions, '1.1.0');
  // The step starts only once the patch has rolled out.
  await expect.poll(async () => (await env.sync()).apps.web).toMatchObject({ phase: 'Synced', installed: '1.1.0' });
  const getAccount = async (name) => (await env.kube.get('Deployment', name)).spec.template.spec.serviceAccountName;
  expect(await Promise.all(['dropped', 'emptied', 'injected'].map(getAccount))).toEqual([
    undefined,
    undefined,
    'admin',
  ]);
  expect(await env.captureWrites(() => env.sync())).toEqual([]);
});

test('two container ports that differ only in hostPort are Blocked, since apply cannot send both', async () => {
  const env = await createTestEnvironment();
  const ports = [80, 8080].map((hostPort) => ({ containerPort: 80, hostPort }));
  const app = await syncVersion(
    env,
    { '1.0.0': [patchContainer(buildDeployment('web', 'web:1'), { ports })] },
    '1.0.0',
  );
  expect(app).toMatchObject({ phase: 'Blocked', message: expect.stringContaining('containerPort=80') });
  expect(await env.kube.get('Deployment', 'web')).toBeUndefined();
});

test('a Service that stops being headless is Blocked until it may be replaced', async () => {
  const env = await createTestEnvironment();
  const versions = { '1.0.0': [buildService({ clusterIP: 'None' })], '1.1.0': [buildService({})] };
  await syncVersion(env, versions, '1.0.0');
  expect(await syncVersion(env, versions, '1.1.0')).toMatchObject({
    phase: 'Blocked',
    message: expect.stringContaining('replace: [Service/web]'),
  });
  expect((await syncVersion(env, versions, '1.1.0', 'replace: [Service/web]')).phase).toBe('Synced');
  expect((await env.kube.get('Service', 'web')).spec.clusterIP).toMatch(/^\d+\./);
});

test('a PVC that was grown outside git keeps its size through drift correction and a step', async () => {
  const env = await createTestEnvironment();
  const { id, kube } = env;
  const storageClass = { apiVersion: 'storage.k8s.io/v1', kind: 'StorageClass', metadata: { name: id } };
  await kube.create({ ...storageClass, provisioner: 'example.com/none', allowVolumeExpansion: true });
  const buildClaim = (release) => {
    const pvc = buildPvc('data', { labels: { release } });
    return { ...pvc, spec: { ...pvc.spec, storageClassName: id } };
  };
  const versions = { '1.0.0': [buildClaim('a')], '1.1.0': [buildClaim('b')] };
  await syncVersion(env, versions, '1.0.0');
  await expect.poll(async () => (await kube.get('PersistentVolumeClaim', 'data')).status.phase).toBe('Bound');
  const size = { storage: '50Gi' };
  await kube.patch(
    'PersistentVolumeClaim',
    'data',
    { spec: { resources: { requests: size } } },
    { manager: 'resizer' },
  );
  await kube.patch('PersistentVolumeClaim', 'data', { status: { capacity: size } }, { subresource: 'status' });
  for (const installed of ['1.0.0', '1.1.0'])
    expect(await syncVersion(env, versions, installed)).toMatchObject({ phase: 'Synced', installed });
  expect((await kube.get('PersistentVolumeClaim', 'data')).spec.resources.requests).toEqual(size);
});

test('a step that waits for a terminating namespace creates it again', async () => {
  const env = await createTestEnvironment();
  const { id, kube } = env;
  await createNamespace(env);
  await kube.create(buildConfigMap('hold', {}, { finalizers: ['example.com/hold'] }));
  await kube.delete('Namespace', id);
  const sync = syncVersion(env, { '1.0.0': [buildConfigMap('settings')] }, '1.0.0');
  await expect.poll(async () => (await env.getInstallation('web'))?.status.message).toContain('being terminated');
  await kube.patch('ConfigMap', 'hold', { metadata: { finalizers: null } });
  expect((await sync).phase).toBe('Synced');
  expect(await kube.get('ConfigMap', 'settings')).toBeDefined();
});
