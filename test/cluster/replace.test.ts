import { expect, test } from 'vitest';
import { createTestEnvironment } from '../support/environment.ts';
import { buildConfigMap, buildDeployment, serializeManifests } from '../support/manifests.ts';

const pvcSpec = { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } };

function buildService(name, selector, spec = {}) {
  return { apiVersion: 'v1', kind: 'Service', metadata: { name }, spec: { selector, ports: [{ port: 80 }], ...spec } };
}

function buildWorkload(kind, name, release, spec = {}, pod = {}) {
  const base = buildDeployment(name, `${name}:${release}`, { replicas: 2, selector: { app: name, release }, pod });
  return { ...base, kind, spec: { ...base.spec, ...spec } };
}

function buildClaimTemplates(...names) {
  return { volumeClaimTemplates: names.map((name) => ({ metadata: { name }, spec: pvcSpec })) };
}

/** One app for each key of `apps`, whose objects may all be replaced. */
function commitRelease(env, version, apps) {
  const files = Object.entries(apps).map(([name, objects]) => ({
    [`packages/${name}/${version}/all.yaml`]: serializeManifests(...objects),
    ...env.buildAppFile(name, version, `replace: [${objects.map(({ kind, metadata }) => `${kind}/${metadata.name}`)}]`),
  }));
  return env.repo.commit(Object.assign({}, ...files));
}

async function expectSyncSuccess(env) {
  const { code, stdout, stderr } = await env.sync();
  expect(code, stdout + stderr).toBe(0);
}

async function listAppPods(env, app) {
  return (await env.kube.list('Pod')).filter(({ metadata }) => metadata.labels.app === app);
}

async function listAppImages(env, app) {
  return (await listAppPods(env, app)).map(({ spec }) => spec.containers[0].image).sort();
}

async function listOrphans(env) {
  const kinds = ['Pod', 'ReplicaSet', 'ControllerRevision@apps/v1', 'EndpointSlice@discovery.k8s.io/v1'];
  const found = (await Promise.all(kinds.map((kind) => env.kube.list(kind)))).flat();
  return found.filter(({ metadata }) => !metadata.ownerReferences?.length).map(({ metadata }) => metadata.name);
}

test('each kind is replaced with its replicas and PVCs preserved, and no object is orphaned', async () => {
  const env = await createTestEnvironment();
  const { kube } = env;
  const buildApps = (variant) => ({
    web: [
      {
        ...buildWorkload('Deployment', 'web', variant),
        metadata: { name: 'web', annotations: { 'rungs.dev/keep': 'true' } },
      },
      buildService('web', { app: 'web', release: variant }),
      {
        apiVersion: 'autoscaling/v2',
        kind: 'HorizontalPodAutoscaler',
        metadata: { name: 'web' },
        spec: { maxReplicas: 5, scaleTargetRef: { apiVersion: 'apps/v1', kind: 'Deployment', name: 'web' } },
      },
    ],
    tight: [
      buildWorkload('Deployment', 'tight', variant, {
        strategy: { rollingUpdate: { maxSurge: 0, maxUnavailable: 1 } },
      }),
    ],
    single: [buildWorkload('Deployment', 'single', variant, { strategy: { type: 'Recreate' } })],
    agent: [buildWorkload('DaemonSet', 'agent', variant, { replicas: undefined })],
    db: [
      buildWorkload('StatefulSet', 'db', variant, {
        replicas: undefined,
        persistentVolumeClaimRetentionPolicy: { whenDeleted: 'Delete', whenScaled: 'Delete' },
        ...buildClaimTemplates('data'),
      }),
      buildService('db', { app: 'db', release: variant }),
    ],
    wal: [
      buildWorkload(
        'StatefulSet',
        'wal',
        'a',
        variant === 'a' ? buildClaimTemplates('data') : buildClaimTemplates('data', 'log'),
      ),
    ],
    moved: [buildWorkload('StatefulSet', 'moved', 'a', { serviceName: `peers-${variant}` })],
    plain: [
      { ...buildConfigMap('fixed', { r: variant }), immutable: true },
      { apiVersion: 'v1', kind: 'Secret', metadata: { name: 'fixed' }, immutable: true, stringData: { r: variant } },
      buildService('peers', { app: 'web' }, variant === 'b' ? { clusterIP: 'None' } : {}),
    ],
  });
  await commitRelease(env, '1.0.0', buildApps('a'));
  await expectSyncSuccess(env);
  const scale = { subresource: 'scale', manager: 'kube-controller-manager' };
  await kube.patch('Deployment', 'web', { spec: { replicas: 3 } }, scale);
  await kube.patch('StatefulSet', 'db', { spec: { replicas: 2 } }, scale);
  for (const owner of [await kube.get('Deployment', 'single'), await kube.get('ConfigMap', 'fixed')]) {
    const { name, uid } = owner.metadata;
    const metadata = { name, ownerReferences: [{ apiVersion: owner.apiVersion, kind: owner.kind, name, uid }] };
    await kube.create({ apiVersion: 'v1', kind: 'PersistentVolumeClaim', metadata, spec: pvcSpec });
  }
  await expect.poll(async () => (await kube.get('StatefulSet', 'db')).status.readyReplicas).toBe(2);
  const listPvcUids = async () =>
    (await kube.list('PersistentVolumeClaim')).flatMap(({ metadata }) =>
      metadata.deletionTimestamp ? [] : metadata.uid,
    );
  const before = await listPvcUids();

  await commitRelease(env, '1.1.0', buildApps('b'));
  await expectSyncSuccess(env);

  await expect.poll(() => listAppImages(env, 'web')).toEqual(['web:b', 'web:b', 'web:b']);
  await expect.poll(() => listAppImages(env, 'tight')).toEqual(['tight:b', 'tight:b']);
  expect(await listAppImages(env, 'single')).toEqual(['single:b', 'single:b']);
  await expect.poll(() => listAppImages(env, 'agent')).toEqual(['agent:b']);
  expect(await listAppImages(env, 'db')).toEqual(['db:b', 'db:b']);
  for (const { spec } of await listAppPods(env, 'wal')) expect(spec.volumes.map(({ name }) => name)).toContain('log');
  expect((await listAppPods(env, 'moved')).map(({ spec }) => spec.subdomain)).toEqual(['peers-b', 'peers-b']);
  expect((await kube.get('ConfigMap', 'fixed')).data).toEqual({ r: 'b' });
  expect((await kube.get('Secret', 'fixed')).data).toEqual({ r: btoa('b') });
  expect((await kube.get('Service', 'peers')).spec.clusterIP).toBe('None');
  expect(before).toHaveLength(6);
  expect(await listPvcUids()).toEqual(expect.arrayContaining(before));
  await expect.poll(() => listOrphans(env)).toEqual([]);
  expect(await env.captureWrites(() => expectSyncSuccess(env))).toEqual([]);
});

test('the old Pods stay behind the Service through a crash, a failure and a Blocked commit, until new ones are healthy', async () => {
  const env = await createTestEnvironment();
  const { kube } = env;
  const buildWeb = (variant, spec = {}, pod = {}) => ({
    web: [
      buildWorkload('Deployment', 'web', variant, { replicas: undefined, ...spec }, pod),
      buildService('web', { app: 'web', release: variant }),
    ],
  });
  const expectOldServing = async () => {
    expect((await kube.get('Service', 'web')).spec.selector.release).toBe('a');
    expect((await listAppImages(env, 'web')).filter((image) => image === 'web:a')).toHaveLength(2);
  };
  await commitRelease(env, '1.0.0', buildWeb('a'));
  await expectSyncSuccess(env);
  // The finalizer holds the replacement between the delete and the create.
  await kube.patch('Deployment', 'web', { metadata: { finalizers: ['example.com/hold'] }, spec: { replicas: 2 } });
  await commitRelease(
    env,
    '1.1.0',
    buildWeb('b', { progressDeadlineSeconds: 1 }, { 'sandbox.rungs.dev/fail': 'ErrImagePull' }),
  );
  const crashing = env.startCli(['sync', '--repo', env.repo.url]);
  await expect.poll(async () => (await kube.get('Deployment', 'web')).metadata.deletionTimestamp).toBeDefined();
  crashing.child.kill('SIGKILL');
  await crashing.done;
  await expect.poll(async () => (await kube.get('Deployment', 'web')).metadata.finalizers).not.toContain('orphan');
  await kube.patch('Deployment', 'web', { metadata: { finalizers: null } });

  for (const _ of ['resumed', 'retried']) {
    expect((await env.sync()).apps.web).toMatchObject({ phase: 'Failed', installed: '1.0.0', attempted: '1.1.0' });
    await expectOldServing();
  }
  await env.repo.commit(env.buildAppFile('web', '9.0.0'));
  expect((await env.sync()).apps.web.phase).toBe('Blocked');
  await expectOldServing();

  await commitRelease(env, '1.1.1', buildWeb('b'));
  await expectSyncSuccess(env);
  expect((await kube.get('Service', 'web')).spec.selector.release).toBe('b');
  await expect.poll(() => listAppImages(env, 'web')).toEqual(['web:b', 'web:b']);
  expect(await listOrphans(env)).toEqual([]);
});
