import { expect, test } from 'vitest';
import { startApiProxy } from '../support/api-proxy.ts';
import { createTestEnvironment } from '../support/environment.ts';
import { buildHookJob, FAIL_ANNOTATIONS } from '../support/hooks.ts';
import { buildConfigMap, buildDeployment, buildPackage, buildStatefulSet } from '../support/manifests.ts';
import { commitAndCaptureWrites, commitAndSync, listStepVersions } from '../support/sync.ts';

const BROKEN = { pod: { 'sandbox.rungs.dev/fail': 'ImagePullBackOff' } };
const SHORT_TIMEOUT = 'timeout: 2s\n';

test('a step that never becomes healthy stops the upgrade until a newer patch fixes it', async () => {
  const env = await createTestEnvironment();
  const getLiveImage = async () => (await env.kube.get('Deployment', 'web')).spec.template.spec.containers[0].image;
  const web = buildPackage('web', {
    '1.0.0': [buildDeployment('web', 'web:1.0.0'), buildConfigMap('legacy')],
    // The hook makes the step irreversible, so going back needs consent.
    '1.1.0': [
      buildDeployment('web', 'web:1.1.0', BROKEN),
      buildConfigMap('trial'),
      buildHookJob('migrate', 'post-upgrade', 'migrate'),
    ],
    '1.2.0': [buildDeployment('web', 'web:1.2.0')],
    '1.3.0': [buildDeployment('web', 'web:1.3.0')],
  });
  await commitAndSync(env, { ...web, ...env.buildAppFile('web', '1.0.0') });

  await env.repo.commit(env.buildAppFile('web', '1.2.0', SHORT_TIMEOUT));
  // On a busy machine, the first timeout can pass before there is a Pod to name.
  await expect.poll(async () => (await commitAndSync(env, {}, 1)).apps.web.message).toContain('ImagePullBackOff');
  const failed = { phase: 'Failed', installed: '1.0.0', attempted: '1.1.0' };
  const status = await env.readStatusFile('web');
  expect(status).toMatchObject({ ...failed, target: '1.2.0', remaining: ['1.1.0', '1.2.0'] });
  expect(status.message).toMatch(/Deployment\/web .*Pod\/web-.*ImagePullBackOff/);
  expect(await env.kube.get('ConfigMap', 'legacy')).toBeDefined();

  const later = await commitAndSync(env, env.buildAppFile('web', '1.3.0', SHORT_TIMEOUT), 1);
  expect(later.apps.web).toMatchObject({ ...failed, remaining: ['1.1.0', '1.2.0', '1.3.0'] });

  const downgrade = await commitAndCaptureWrites(env, env.buildAppFile('web', '1.0.0'), 1);
  expect(downgrade).toMatchObject({ writes: [], apps: { web: { ...failed, phase: 'Blocked' } } });
  expect(downgrade.apps.web.message).toMatch(/1\.1\.0.*acceptDowngrade: 1\.0\.0/s);
  expect(await getLiveImage()).toBe('web:1.1.0');

  const patch = buildPackage('web', { '1.1.1': [buildDeployment('web', 'web:1.1.1')] });
  const { apps } = await commitAndSync(env, { ...patch, ...env.buildAppFile('web', '1.3.0') });
  expect(listStepVersions(apps.web)).toEqual(['1.0.0', '1.1.1', '1.2.0', '1.3.0']);
  expect(await getLiveImage()).toBe('web:1.3.0');
  expect((await env.kube.list('ConfigMap')).map(({ metadata }) => metadata.name)).toEqual(['kube-root-ca.crt']);
});

test("a newer patch replaces a StatefulSet's Pod that is stuck on the broken template", async () => {
  const env = await createTestEnvironment();
  const db = buildPackage('db', {
    '1.0.0': [buildStatefulSet('db', 'db:1.0.0', { replicas: 2 })],
    '1.1.0': [buildStatefulSet('db', 'db:1.1.0', { replicas: 2, ...BROKEN })],
    '1.1.1': [buildStatefulSet('db', 'db:1.1.1', { replicas: 2 })],
  });
  await commitAndSync(env, { ...db, ...env.buildAppFile('db', '1.0.0') });
  await commitAndSync(env, env.buildAppFile('db', '1.1.0', SHORT_TIMEOUT), 1);
  await expect
    .poll(async () => (await env.kube.get('Pod', 'db-1'))?.status.containerStatuses?.[0].state.waiting?.reason)
    .toBe('ImagePullBackOff');

  const { writes } = await commitAndCaptureWrites(env, env.buildAppFile('db', '1.1.1', 'timeout: 1m\n'));
  expect(writes).toEqual(['patch statefulsets/db', 'delete pods/db-1']);
});

test('a downgrade from a failed step still goes one minor at a time after SIGKILL', async () => {
  const env = await createTestEnvironment();
  const web = buildPackage('web', {
    '1.0.0': [buildDeployment('web', 'web:1.0.0')],
    '1.1.0': [buildDeployment('web', 'web:1.1.0')],
    '1.2.0': [
      buildDeployment('web', 'web:1.2.0'),
      buildHookJob('migrate', 'post-upgrade', 'migrate', { pod: FAIL_ANNOTATIONS }),
    ],
  });
  await commitAndSync(env, { ...web, ...env.buildAppFile('web', '1.1.0') });
  await commitAndSync(env, env.buildAppFile('web', '1.2.0'), 1);

  await env.repo.commit(env.buildAppFile('web', '1.0.0', 'acceptDowngrade: 1.0.0'));
  const proxy = await startApiProxy(env.kubeconfig);
  const { child, done } = env.startCli(['sync', '--repo', env.repo.url], { env: { KUBECONFIG: proxy.kubeconfig } });
  proxy.onWrite = async ({ path }, forward) => {
    if (!path.endsWith('/deployments/web')) return forward().then(() => 'answer');
    child.kill('SIGKILL');
    return 'drop';
  };
  expect((await done).signal).toBe('SIGKILL');
  expect(listStepVersions((await commitAndSync(env, {})).apps.web)).toEqual(['1.1.0', '1.1.0', '1.0.0']);
});
