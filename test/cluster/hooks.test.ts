import { expect, test } from 'vitest';
import { startApiProxy } from '../support/api-proxy.ts';
import { waitForStatus } from '../support/cluster-objects.ts';
import { createTestEnvironment } from '../support/environment.ts';
import {
  buildHookJob,
  buildHookMetadata,
  FAIL_ANNOTATIONS,
  getImage,
  HOLD_ANNOTATIONS,
  listCreatedImages,
  releasePod,
  waitForRunningPod,
} from '../support/hooks.ts';
import { buildConfigMap, buildCrd, buildDeployment, buildJob, buildPackageFiles } from '../support/manifests.ts';
import { getSharedSandbox, readAuditLog } from '../support/sandbox.ts';

async function createProxiedEnvironment() {
  const env = await createTestEnvironment();
  const proxy = await startApiProxy(env.kubeconfig);
  env.processEnv.KUBECONFIG = proxy.kubeconfig;
  return { env, proxy };
}

function buildHookPod(name, events, image, annotations = {}) {
  const metadata = buildHookMetadata(name, events);
  const spec = { restartPolicy: 'Never', containers: [{ name, image }] };
  return {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: { name, annotations: { ...metadata.annotations, ...annotations } },
    spec,
  };
}

/** An app whose only version is a ConfigMap and these hooks. */
function buildAppWithHooks(env, name, hooks, extraYaml = '') {
  return {
    ...buildPackageFiles(name, ['1.0.0'], () => [buildConfigMap(name), ...hooks]),
    ...env.buildAppFile(name, '1.0.0', extraYaml),
  };
}

test('hooks run at their events in weight order, and are deleted according to their delete policies', async () => {
  const { env, proxy } = await createProxiedEnvironment();
  const web = buildPackageFiles('web', ['1.0.0', '1.1.0'], (version) => [
    buildDeployment('web', `web:${version}`),
    buildHookJob('a-last', 'pre', `last:${version}`, { weight: 10 }),
    buildHookJob('z-first', 'pre-upgrade', `first:${version}`, { weight: -2 }),
    buildHookPod('welcome', 'post-install', `welcome:${version}`),
    buildHookJob('both', 'pre-upgrade,post-upgrade', `both:${version}`, { weight: 9, policy: 'hook-succeeded' }),
    buildHookJob('check', 'test', `check:${version}`),
    buildConfigMap('', { version }, buildHookMetadata('script', 'pre', { weight: -5, policy: 'hook-succeeded' })),
    buildConfigMap('', { version }, buildHookMetadata('updated', 'pre', { weight: -5 })),
    {
      apiVersion: 'rbac.authorization.k8s.io/v1',
      kind: 'RoleBinding',
      metadata: buildHookMetadata('renewed', 'pre'),
      roleRef: {
        apiGroup: 'rbac.authorization.k8s.io',
        kind: 'ClusterRole',
        name: version === '1.0.0' ? 'view' : 'edit',
      },
    },
  ]);
  await env.repo.commit({ ...web, ...env.buildAppFile('web', '1.0.0') });
  expect((await env.sync()).code).toBe(0);
  expect(listCreatedImages(proxy.writes, '(jobs|deployments|pods)')).toEqual([
    'last:1.0.0',
    'web:1.0.0',
    'welcome:1.0.0',
  ]);
  const { uid } = (await env.kube.get('ConfigMap', 'updated')).metadata;

  proxy.writes.length = 0;
  await env.repo.commit(env.buildAppFile('web', '1.1.0'));
  expect((await env.sync()).code).toBe(0);
  const writes = proxy.writes.filter(({ path }) => /jobs|deployments|script/.test(path));
  expect(writes.map(({ method, path }) => `${method} ${path.split('/').at(-1)}`)).toEqual([
    'PATCH script',
    'PATCH z-first',
    'PATCH both',
    'DELETE a-last',
    'PATCH a-last',
    'DELETE both',
    'DELETE script',
    'PATCH web',
    'PATCH both',
    'DELETE both',
  ]);
  expect((await env.kube.list('Job')).map(getImage)).toEqual(['last:1.1.0', 'first:1.1.0']);
  expect((await env.kube.get('RoleBinding', 'renewed')).roleRef.name).toBe('edit');
  expect(await env.kube.get('ConfigMap', 'updated')).toMatchObject({ metadata: { uid }, data: { version: '1.1.0' } });
});

test('a restart does not recreate the post run of a hook that also ran before the step', async () => {
  const { env, proxy } = await createProxiedEnvironment();
  await env.repo.commit(
    buildAppWithHooks(env, 'web', [
      buildHookJob('both', 'pre,post', 'both', { pod: HOLD_ANNOTATIONS, policy: 'hook-succeeded' }),
    ]),
  );
  const first = env.startCli(['sync', '--repo', env.repo.url]);
  await releasePod(env, 'both');
  await expect.poll(() => listCreatedImages(proxy.writes, 'jobs')).toHaveLength(2);
  first.child.kill('SIGKILL');
  await first.done;

  const second = env.startCli(['sync', '--repo', env.repo.url]);
  await expect.poll(() => second.stderr).toContain('Running hook');
  await releasePod(env, 'both');
  expect((await second.done).code).toBe(0);
  expect(listCreatedImages(proxy.writes, 'jobs')).toHaveLength(2);
});

test('a custom resource hook is recreated in each step', async () => {
  const env = await createTestEnvironment();
  const group = `${env.id}.example.com`;
  await env.kube.create(buildCrd('Backup', group));
  const backup = { apiVersion: `${group}/v1`, kind: 'Backup', metadata: buildHookMetadata('before', 'pre') };
  await env.repo.commit(
    buildPackageFiles('web', ['1.0.0', '1.1.0'], (version) => [buildConfigMap('web', { version }), backup]),
  );
  const uids = new Set();
  for (const version of ['1.0.0', '1.1.0']) {
    await env.repo.commit(env.buildAppFile('web', version));
    expect((await env.sync()).code).toBe(0);
    uids.add((await env.kube.get(`Backup@${group}/v1`, 'before')).metadata.uid);
  }
  expect(uids.size).toBe(2);
});

test('a failed hook is kept until the next attempt, which reruns only that hook, and --skip-hook skips it', async () => {
  const { env, proxy } = await createProxiedEnvironment();
  await env.repo.commit({
    ...buildAppWithHooks(env, 'web', [
      buildHookJob('fine', 'pre', 'fine', { weight: 1, spec: { ttlSecondsAfterFinished: 0 } }),
      buildHookJob('broken', 'pre', 'broken', {
        weight: 2,
        pod: FAIL_ANNOTATIONS,
        spec: { ttlSecondsAfterFinished: 0 },
      }),
    ]),
    ...buildAppWithHooks(env, 'tidy', [
      buildHookJob('tidy', 'pre', 'tidy', { pod: FAIL_ANNOTATIONS, policy: 'hook-failed' }),
    ]),
  });
  const first = await env.sync();
  expect(first).toMatchObject({ code: 1, apps: { web: { phase: 'Failed' }, tidy: { phase: 'Failed' } } });
  expect(first.apps.web.message).toContain('Job/broken');
  expect((await env.kube.list('Job')).map(getImage)).toEqual(['broken', 'fine']);
  expect(await env.kube.get('ConfigMap', 'web')).toBeUndefined();

  expect((await env.sync()).apps.web).toMatchObject({ phase: 'Failed', message: first.apps.web.message });
  expect((await env.runCli('retry', 'web', '--skip-hook')).code).toBe(0);
  expect((await env.sync()).apps).toMatchObject({ web: { phase: 'Synced' }, tidy: { phase: 'Failed' } });
  expect(listCreatedImages(proxy.writes, 'jobs').filter((image) => image !== 'tidy')).toEqual([
    'fine',
    'broken',
    'broken',
  ]);
});

test("a hook's activeDeadlineSeconds extends the step timeout, and a hook deleted while running fails", async () => {
  const env = await createTestEnvironment();
  const slow = { 'sandbox.rungs.dev/delay': '5' };
  const podWithFinalizer = buildHookPod('cut', 'pre', 'cut', HOLD_ANNOTATIONS);
  podWithFinalizer.metadata.finalizers = ['example.com/keep'];
  await env.repo.commit({
    ...buildAppWithHooks(
      env,
      'extended',
      [buildHookJob('extended', 'pre', 'slow', { pod: slow, spec: { activeDeadlineSeconds: 120 } })],
      'timeout: 2s',
    ),
    ...buildAppWithHooks(
      env,
      'expired',
      [buildHookJob('expired', 'pre', 'slow', { pod: HOLD_ANNOTATIONS })],
      'timeout: 2s',
    ),
    ...buildAppWithHooks(env, 'cut', [podWithFinalizer]),
  });
  const syncing = env.sync();
  await waitForRunningPod(env, 'cut');
  await env.kube.delete('Pod', 'cut');
  const { apps } = await syncing;
  expect(apps).toMatchObject({ extended: { phase: 'Synced' }, expired: { phase: 'Failed' }, cut: { phase: 'Failed' } });
});

test('a new commit waits for a running hook but not for one that cannot start, and --skip-hook stops a stuck one', async () => {
  const { env, proxy } = await createProxiedEnvironment();
  const missingAccountJob = buildHookJob('homeless', 'pre', 'homeless:1');
  missingAccountJob.spec.template.spec.serviceAccountName = 'missing';
  const stuck = {
    busy: buildHookJob('busy', 'pre', 'busy:1', { pod: HOLD_ANNOTATIONS }),
    unplaced: buildHookJob('unplaced', 'pre', 'unplaced:1', { pod: { 'sandbox.rungs.dev/fail': 'Unschedulable' } }),
    crashing: buildHookJob('crashing', 'pre', 'crashing:1', { pod: FAIL_ANNOTATIONS, spec: { backoffLimit: 20 } }),
    homeless: missingAccountJob,
  };
  const names = Object.keys(stuck);
  const concurrentJobs = [
    buildJob({ generateName: 'a-' }, 'quick'),
    buildJob({ generateName: 'b-' }, 'endless', { pod: HOLD_ANNOTATIONS }),
  ];
  await env.repo.commit(
    Object.assign(
      buildAppWithHooks(env, 'skipped', concurrentJobs),
      ...names.map((name) => buildAppWithHooks(env, name, [stuck[name]])),
    ),
  );
  env.startController();
  await waitForRunningPod(env, 'busy:1');
  await expect.poll(() => listCreatedImages(proxy.writes, 'jobs')).toHaveLength(6);

  await env.repo.commit(
    Object.assign({}, ...names.map((name) => buildAppWithHooks(env, name, [buildHookJob(name, 'pre', `${name}:2`)]))),
  );
  await expect.poll(async () => (await env.getInstallation('skipped')).spec.attempt.hooksDone).toHaveLength(1);
  expect((await env.runCli('retry', 'skipped', '--skip-hook')).code).toBe(0);
  for (const name of ['skipped', 'unplaced', 'crashing', 'homeless'])
    await waitForStatus(env, name, { phase: 'Synced' });
  const images = (await env.kube.list('Job')).map(getImage);
  expect(images.sort()).toEqual(['busy:1', 'crashing:2', 'homeless:2', 'quick', 'unplaced:2']);

  await waitForStatus(env, 'busy', { phase: 'Progressing', message: expect.stringContaining('earlier attempt') });
  await releasePod(env, 'busy:1');
  await waitForStatus(env, 'busy', { phase: 'Synced' });
  expect(getImage(await env.kube.get('Job', 'busy'))).toBe('busy:2');
});

test('a failed generateName Job causes one name conflict before it is retried', async () => {
  const env = await createTestEnvironment();
  const failing = buildJob({ generateName: 'migrate-' }, 'migrate', { pod: FAIL_ANNOTATIONS });
  await env.repo.commit(buildAppWithHooks(env, 'web', [failing]));
  await env.sync();
  expect((await env.sync()).apps.web.phase).toBe('Failed');
  const conflicts = (await readAuditLog(getSharedSandbox().auditLog)).filter(
    ({ requestURI, status }) => requestURI.includes(`/${env.id}/jobs?`) && status === 409,
  );
  expect(conflicts).toHaveLength(1);
});
