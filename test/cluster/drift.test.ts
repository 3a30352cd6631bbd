import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { listNames, setPodsFailing, waitForStatus } from '../support/cluster-objects.ts';
import { createTestEnvironment } from '../support/environment.ts';
import { listLogEvents } from '../support/logs.ts';
import {
  buildConfigMap,
  buildCrd,
  buildDeployment,
  buildPackageFiles,
  buildPvc,
  serializeManifests,
} from '../support/manifests.ts';
import { requireProgram } from '../support/programs.ts';
import { getPhases } from '../support/sync.ts';

const web = buildPackageFiles('web', ['1.0.0', '1.1.0'], (version) => [
  buildConfigMap('settings', { colour: 'blue' }, { labels: { tier: 'front' } }),
  buildConfigMap('extra'),
  { apiVersion: 'v1', kind: 'Secret', metadata: { name: 'login' }, stringData: { password: 'open-sesame' } },
  buildDeployment('web', `web:${version}`),
]);

const DESIRED_STATE = {
  colour: 'blue',
  labels: { tier: 'front', 'rungs.dev/managed': 'true' },
  extra: true,
  password: 'open-sesame',
  replicas: 1,
};

async function readLiveState({ kube }) {
  const [settings, extra, login, workload] = await Promise.all([
    kube.get('ConfigMap', 'settings'),
    kube.get('ConfigMap', 'extra'),
    kube.get('Secret', 'login'),
    kube.get('Deployment', 'web'),
  ]);
  return {
    colour: settings?.data.colour,
    labels: settings?.metadata.labels,
    extra: extra !== undefined,
    password: login && atob(login.data.password),
    replicas: workload?.spec.replicas,
  };
}

function scaleDeployment({ kube }, replicas, manager) {
  return kube.patch('Deployment', 'web', { spec: { replicas } }, { subresource: 'scale', manager });
}

const EDITS = [
  ({ kube }) => kube.patch('ConfigMap', 'settings', { data: { colour: 'red' } }),
  ({ kube }) => kube.patch('ConfigMap', 'settings', { metadata: { labels: { tier: null } } }),
  ({ kube }) => kube.patch('ConfigMap', 'settings', { metadata: { labels: { 'rungs.dev/managed': null } } }),
  ({ kube }) => kube.patch('Secret', 'login', { stringData: { password: 'guess' } }),
  ({ kube }) => kube.delete('ConfigMap', 'extra'),
];

async function createAutoscaler(env, replicas) {
  await env.kube.create({
    apiVersion: 'autoscaling/v2',
    kind: 'HorizontalPodAutoscaler',
    metadata: { name: 'web' },
    spec: { maxReplicas: 5, scaleTargetRef: { apiVersion: 'apps/v1', kind: 'Deployment', name: 'web' } },
  });
  await scaleDeployment(env, replicas, 'kube-controller-manager');
}

async function startAndWaitForSync(env, files, ...flags) {
  await env.repo.commit(files);
  const run = env.startController(...flags);
  await waitForStatus(env, 'web', { phase: 'Synced' });
  return run;
}

test('a watch event corrects each edit without a poll, and an app goes to Degraded and back to Synced', async () => {
  const env = await createTestEnvironment();
  const run = await startAndWaitForSync(env, { ...web, ...env.buildAppFile('web', '1.0.0') }, '--interval', '1h');
  for (const edit of [...EDITS, () => scaleDeployment(env, 0, 'kubectl')]) {
    await edit(env);
    await expect.poll(() => readLiveState(env)).toEqual(DESIRED_STATE);
  }
  // The scale to 0 can still replace the Pod, even while the Deployment's status reports it as ready.
  await expect
    .poll(async () => {
      await setPodsFailing(env, 'web');
      const [pods, { status }] = await Promise.all([env.kube.list('Pod'), env.getInstallation('web')]);
      const isFailing = pods.some(
        ({ status }) => status.containerStatuses?.[0].state.waiting?.reason === 'CrashLoopBackOff',
      );
      return isFailing && status;
    })
    .toMatchObject({ phase: 'Degraded', message: expect.stringContaining('Deployment/web') });
  await setPodsFailing(env, 'web', false);
  await waitForStatus(env, 'web', { phase: 'Synced' });
  expect(JSON.stringify(listLogEvents(run, 'repaired'))).toContain('Secret/login');
  expect(run.stderr).not.toContain('open-sesame');
});

test('one sync corrects drift, leaves unchanged objects alone, and recreates a deleted namespace', async () => {
  const env = await createTestEnvironment();
  await env.repo.commit({ ...web, ...env.buildAppFile('web', '1.0.0') });
  await env.sync();
  for (const edit of EDITS) await edit(env);
  const writes = await env.captureWrites(async () => expect((await env.sync()).code).toBe(0));
  expect(writes).toContain('patch configmaps/settings');
  expect(writes).not.toContain('patch deployments/web');
  expect(await readLiveState(env)).toEqual(DESIRED_STATE);

  // Deleting the Pods first halves the namespace's termination time.
  await env.kube.delete('Deployment', 'web');
  const { uid } = (await env.kube.delete('Namespace', env.id)).metadata;
  expect(getPhases(await env.sync())).toEqual({ web: 'Synced' });
  expect((await env.kube.get('Namespace', env.id)).metadata.uid).not.toBe(uid);
  expect(await readLiveState(env)).toEqual(DESIRED_STATE);
});

test('a watch event recreates a deleted namespace', async () => {
  const env = await createTestEnvironment();
  const files = {
    ...buildPackageFiles('web', ['1.0.0'], () => [buildConfigMap('settings')]),
    ...env.buildAppFile('web', '1.0.0'),
  };
  await startAndWaitForSync(env, files, '--interval', '1h');
  const { uid } = (await env.kube.get('ConfigMap', 'settings')).metadata;
  await env.kube.delete('Namespace', env.id);
  await expect.poll(async () => (await env.kube.get('ConfigMap', 'settings'))?.metadata.uid ?? uid).not.toBe(uid);
});

test("the full check corrects an edit made under Rungs' own field manager", async () => {
  const env = await createTestEnvironment();
  await startAndWaitForSync(env, { ...web, ...env.buildAppFile('web', '1.0.0') }, '--full-check-interval', '1s');
  await env.kube.client.request({
    method: 'PATCH',
    path: `/api/v1/namespaces/${env.id}/configmaps/settings`,
    query: { fieldManager: 'rungs' },
    contentType: 'application/apply-patch+yaml',
    body: buildConfigMap('settings', { colour: 'red' }, { labels: DESIRED_STATE.labels }),
  });
  await expect.poll(() => readLiveState(env)).toEqual(DESIRED_STATE);
});

test("the full check corrects a workload edited under Rungs' own field manager, and reads no other object", async () => {
  const env = await createTestEnvironment();
  await startAndWaitForSync(env, { ...web, ...env.buildAppFile('web', '1.0.0') }, '--full-check-interval', '1s');
  const getLiveImage = async () => (await env.kube.get('Deployment', 'web')).spec.template.spec.containers[0].image;
  const before = (await env.listRequests()).length;
  await env.kube.client.request({
    method: 'PATCH',
    path: `/apis/apps/v1/namespaces/${env.id}/deployments/web`,
    query: { fieldManager: 'rungs' },
    contentType: 'application/apply-patch+yaml',
    body: { ...buildDeployment('web', 'other'), metadata: { name: 'web', labels: { 'rungs.dev/managed': 'true' } } },
  });
  await expect.poll(getLiveImage).toBe('web:1.0.0');
  const read = (await env.listRequests()).slice(before).filter(({ verb }) => verb === 'get');
  expect(read.map(({ objectRef }) => objectRef?.resource)).toContain('deployments');
  expect(read.map(({ objectRef }) => objectRef?.resource)).not.toContain('configmaps');
});

test('the full check restores replicas after the autoscaler is deleted', async () => {
  const env = await createTestEnvironment();
  const { kube } = env;
  await startAndWaitForSync(env, { ...web, ...env.buildAppFile('web', '1.0.0') }, '--full-check-interval', '1s');
  await createAutoscaler(env, 2);
  await expect.poll(async () => (await kube.get('Deployment', 'web')).status).toMatchObject({ readyReplicas: 2 });
  await sleep(3000);
  expect((await readLiveState(env)).replicas).toBe(2);
  await kube.delete('HorizontalPodAutoscaler@autoscaling/v2', 'web');
  await expect.poll(() => readLiveState(env)).toEqual(DESIRED_STATE);
});

test('the full check restores a shared object after the co-owner that changed it is removed', async () => {
  const env = await createTestEnvironment();
  const shared = buildPackageFiles('web', ['1.0.0', '1.1.0'], (version) => [buildConfigMap('shared', { version })]);
  const buildOtherAppFile = (version) => env.buildAppFile('other', version, 'package: web');
  const getSharedVersion = async () => (await env.kube.get('ConfigMap', 'shared')).data.version;
  await startAndWaitForSync(
    env,
    { ...shared, ...env.buildAppFile('web', '1.0.0'), ...buildOtherAppFile('1.0.0') },
    '--full-check-interval',
    '1s',
  );
  await waitForStatus(env, 'other', { phase: 'Synced' });
  const closedWindow = 'window: {cron: "0 0 29 2 *", duration: 1m}';
  await env.repo.commit({ ...env.buildAppFile('web', '1.1.0', closedWindow), ...buildOtherAppFile('1.1.0') });
  await waitForStatus(env, 'other', { phase: 'Synced', installed: '1.1.0' });
  await env.repo.commit(env.buildAppFile('web', '1.0.0'));
  await waitForStatus(env, 'web', { phase: 'Synced', installed: '1.0.0' });
  expect(await getSharedVersion()).toBe('1.1.0');
  await env.repo.commit({ 'apps/other.yaml': null });
  await expect.poll(getSharedVersion).toBe('1.0.0');
});

test('the full check prunes a kept object once it is no longer protected', async () => {
  const env = await createTestEnvironment();
  const { kube } = env;
  const files = buildPackageFiles('web', ['1.0.0', '1.1.0'], (version) => [
    buildConfigMap('settings'),
    ...(version === '1.0.0' ? [buildConfigMap('owner')] : []),
  ]);
  await startAndWaitForSync(env, { ...files, ...env.buildAppFile('web', '1.0.0') }, '--full-check-interval', '1s');
  const { uid } = (await kube.get('ConfigMap', 'owner')).metadata;
  await kube.create(
    buildPvc('data', { ownerReferences: [{ apiVersion: 'v1', kind: 'ConfigMap', name: 'owner', uid }] }),
  );
  await env.repo.commit(env.buildAppFile('web', '1.1.0'));
  await waitForStatus(env, 'web', { phase: 'Synced', message: expect.stringContaining('Kept: ConfigMap/owner') });
  await kube.patch('PersistentVolumeClaim', 'data', { metadata: { ownerReferences: null } });
  await expect.poll(() => listNames(env, 'ConfigMap')).toEqual(['settings']);
});

test('the full check evaluates an `all` health rule for a kind whose CRD is installed later', async () => {
  const env = await createTestEnvironment();
  const { id, kube } = env;
  const group = `${id}.example.com`;
  const rules = { 'packages/web/package.yaml': `health: [{kind: Disk.${group}, all: true, ready: "self.ready"}]` };
  const files = buildPackageFiles('web', ['1.0.0'], () => [buildConfigMap('settings')]);
  await startAndWaitForSync(
    env,
    { ...files, ...rules, ...env.buildAppFile('web', '1.0.0') },
    '--full-check-interval',
    '1s',
  );
  await kube.create(buildCrd('Disk', group, ['v1'], { spec: { scope: 'Cluster' } }));
  const body = { apiVersion: `${group}/v1`, kind: 'Disk', metadata: { name: 'first' }, ready: false };
  await expect.poll(() => kube.client.request({ method: 'POST', path: `/apis/${group}/v1/disks`, body })).toBeDefined();
  await expect.poll(async () => (await env.getInstallation('web')).status.phase).toBe('Degraded');
});

test('a change to a kustomize base outside the package is a step', async () => {
  const env = await createTestEnvironment();
  env.processEnv.RUNGS_KUSTOMIZE = await requireProgram('kustomize');
  const buildBase = (colour) => ({
    'bases/web/settings.yaml': serializeManifests(buildConfigMap('settings', { colour })),
  });
  await startAndWaitForSync(env, {
    'packages/web/1.0.0/kustomization.yaml': 'resources: [../../../bases/web]',
    'bases/web/kustomization.yaml': 'resources: [settings.yaml]',
    ...buildBase('blue'),
    ...env.buildAppFile('web', '1.0.0'),
  });
  for (const colour of ['green', 'red']) {
    await env.repo.commit({ 'notes.md': colour });
    await env.repo.commit(buildBase(colour));
    await expect.poll(async () => (await readLiveState(env)).colour).toBe(colour);
  }
});

test('controller-owned fields and autoscaled replicas are preserved by drift correction and upgrades', async () => {
  const env = await createTestEnvironment();
  const { id, kube } = env;
  const rbac = { apiVersion: 'rbac.authorization.k8s.io/v1', kind: 'ClusterRole' };
  const WEBHOOK_KIND = 'ValidatingWebhookConfiguration@admissionregistration.k8s.io/v1';
  const buildWebhook = (name, caBundle) => ({
    name: `${name}.example.com`,
    admissionReviewVersions: ['v1'],
    sideEffects: 'None',
    rules: [],
    clientConfig: { caBundle, service: { name: 'hook', namespace: id } },
  });
  const buildObjects = (version) => {
    const metadata = { name: id, labels: { release: version } };
    return [
      buildDeployment('web', `web:${version}`),
      { ...rbac, metadata, aggregationRule: { clusterRoleSelectors: [{ matchLabels: { part: id } }] }, rules: [] },
      {
        ...rbac,
        metadata: { name: `${id}-part`, labels: { part: id } },
        rules: [{ apiGroups: [''], resources: ['pods'], verbs: ['get'] }],
      },
      {
        apiVersion: 'admissionregistration.k8s.io/v1',
        kind: 'ValidatingWebhookConfiguration',
        metadata,
        webhooks: [buildWebhook('empty', ''), buildWebhook('placeholder', 'Cg==')],
      },
    ];
  };
  await startAndWaitForSync(
    env,
    { ...buildPackageFiles('web', ['1.0.0', '1.1.0'], buildObjects), ...env.buildAppFile('web', '1.0.0') },
    '--full-check-interval',
    '1s',
  );
  const [caBundle, rules] = [
    btoa('-----BEGIN CERTIFICATE-----'),
    [{ apiGroups: [`${id}.example.com`], apiVersions: ['v1'], operations: ['CREATE'], resources: ['widgets'] }],
  ];
  const injectorPatch = [0, 1].flatMap((index) => [
    { op: 'add', path: `/webhooks/${index}/clientConfig/caBundle`, value: caBundle },
    { op: 'add', path: `/webhooks/${index}/rules`, value: rules },
  ]);
  await kube.patch(WEBHOOK_KIND, id, injectorPatch, { manager: 'injector' });
  await createAutoscaler(env, 2);
  const getLiveImage = async () => (await kube.get('Deployment', 'web')).spec.template.spec.containers[0].image;
  const expectControllerFieldsKept = async () => {
    expect((await kube.get('Deployment', 'web')).spec.replicas).toBe(2);
    expect((await kube.get('ClusterRole', id)).rules).toHaveLength(1);
    expect((await kube.get(WEBHOOK_KIND, id)).webhooks).toMatchObject(
      Array(2).fill({ clientConfig: { caBundle }, rules }),
    );
  };

  await kube.patch(WEBHOOK_KIND, id, { metadata: { labels: { release: null } } });
  await kube.patch('Deployment', 'web', [
    { op: 'replace', path: '/spec/template/spec/containers/0/image', value: 'other' },
  ]);
  await expect.poll(getLiveImage).toBe('web:1.0.0');
  await expect.poll(async () => (await kube.get(WEBHOOK_KIND, id)).metadata.labels.release).toBe('1.0.0');
  await expectControllerFieldsKept();
  await env.repo.commit(env.buildAppFile('web', '1.1.0'));
  await waitForStatus(env, 'web', { phase: 'Synced', installed: '1.1.0' });
  await expectControllerFieldsKept();

  // The full check reads only objects that changed since it last verified them.
  const countReads = async (resource, name) =>
    (await env.listRequests()).filter(
      ({ verb, objectRef }) => verb === 'get' && objectRef?.resource === resource && objectRef.name === name,
    ).length;
  const touched = [
    ['Deployment', 'deployments', 'web'],
    ['ClusterRole', 'clusterroles', id],
    [WEBHOOK_KIND, 'validatingwebhookconfigurations', id],
  ];
  const untouched = await countReads('clusterroles', `${id}-part`);
  const writes = await env.captureWrites(async () => {
    for (const [kind, resource, name] of touched) {
      const before = await countReads(resource, name);
      await kube.patch(kind, name, { metadata: { annotations: { touched: 'yes' } } });
      await expect.poll(() => countReads(resource, name), { interval: 500 }).toBeGreaterThan(before);
    }
  });
  expect(writes.filter((write) => write.startsWith('patch '))).toEqual([]);
  expect(await countReads('clusterroles', `${id}-part`)).toBe(untouched);
});

test('drift correction backs off when another writer keeps reverting it', async () => {
  const env = await createTestEnvironment();
  await startAndWaitForSync(env, { ...web, ...env.buildAppFile('web', '1.0.0') });
  // Reverts each correction, and stops after 20 consecutive polls that find the edit uncorrected.
  let [correctionCount, uncorrectedPolls] = [0, 0];
  const revertCorrection = async () => {
    if ((await env.kube.get('ConfigMap', 'settings')).data.colour === 'red') return ++uncorrectedPolls;
    [correctionCount, uncorrectedPolls] = [correctionCount + 1, 0];
    await EDITS[0](env);
    return 0;
  };
  await expect.poll(revertCorrection, { interval: 50 }).toBeGreaterThan(20);
  expect(correctionCount).toBeLessThan(12);
  await expect.poll(() => readLiveState(env)).toEqual(DESIRED_STATE);
});

test('Blocked and invalid apps are corrected to their last applied manifests, and suspended apps are not', async () => {
  const env = await createTestEnvironment();
  const apps = ['blocked', 'broken', 'gutted', 'paused', 'paused-broken'];
  const buildPackages = (colour) =>
    Object.assign({}, ...apps.map((app) => buildPackageFiles(app, ['1.0.0'], () => [buildConfigMap(app, { colour })])));
  await env.repo.commit(Object.assign(buildPackages('blue'), ...apps.map((app) => env.buildAppFile(app, '1.0.0'))));
  await env.sync();
  await env.repo.commit({
    ...env.buildAppFile('paused', '1.0.0', 'suspend: true'),
    ...env.buildAppFile('paused-broken', '1.0.0', 'suspend: true'),
  });
  await env.sync();
  await env.repo.commit({
    ...buildPackages('green'),
    ...env.buildAppFile('blocked', '9.0.0'),
    ...env.buildAppFile('paused-broken', '1.0.0', 'suspend: true\ncolour: ['),
    'apps/broken.yaml': 'version: [',
    'packages/gutted': null,
  });
  for (const app of apps) await env.kube.delete('ConfigMap', app);
  expect(getPhases(await env.sync())).toEqual({
    ...Object.fromEntries(apps.map((app) => [app, 'Blocked'])),
    paused: 'Suspended',
  });
  expect(await listNames(env, 'ConfigMap')).toEqual(['blocked', 'broken', 'gutted']);
  for (const app of apps.slice(0, 3)) expect((await env.kube.get('ConfigMap', app)).data).toEqual({ colour: 'blue' });
});
