import { expect, test } from 'vitest';
import { listNames, waitForStatus } from '../support/cluster-objects.ts';
import { createTestEnvironment } from '../support/environment.ts';
import { buildConfigMap, buildJob, buildPackageFiles, buildVersionedPackage } from '../support/manifests.ts';
import { getPhases } from '../support/sync.ts';

const web = buildVersionedPackage('web', ['1.0.0', '1.1.0']);

test('a suspension appears in status immediately, and lasts until resume', async () => {
  const env = await createTestEnvironment();
  const getStatus = async () => JSON.parse((await env.runCli('status', 'web', '-o', 'json')).stdout);
  await env.repo.commit({ ...web, ...env.buildAppFile('web', '1.0.0') });
  await env.sync();
  expect((await env.runCli('suspend', 'web', '--reason', 'incident')).code).toBe(0);
  expect(await getStatus()).toMatchObject({ phase: 'Suspended', message: expect.stringContaining('incident') });

  await env.repo.commit(env.buildAppFile('web', '1.1.0'));
  await env.sync();
  expect(await env.readStatusFile('web')).toMatchObject({ phase: 'Suspended', installed: '1.0.0', target: '1.1.0' });
  expect((await env.runCli('resume', 'web')).code).toBe(0);
  expect(await getStatus()).toMatchObject({ phase: 'Waiting', message: expect.stringContaining('Resumed') });
  expect((await env.sync()).apps.web).toMatchObject({ phase: 'Synced', installed: '1.1.0' });
  expect(await env.runCli('suspend', 'wbe')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('Did you mean web?'),
  });
});

test('`rungs run` handles retry, suspend, resume and remove without a poll', async () => {
  const env = await createTestEnvironment();
  const migrate = buildJob({ generateName: 'migrate-' }, 'migrate', { pod: { 'sandbox.rungs.dev/fail': 'Error' } });
  await env.repo.commit({
    ...web,
    ...buildPackageFiles('db', ['1.0.0'], () => [buildConfigMap('db'), migrate]),
    ...env.buildAppFile('web', '1.0.0'),
    ...env.buildAppFile('db', '1.0.0'),
  });
  env.startController('--interval', '1h');
  await waitForStatus(env, 'db', { phase: 'Failed' });
  await expect.poll(async () => (await env.runCli('retry', 'db', '--skip-hook')).code).toBe(0);
  await waitForStatus(env, 'db', { phase: 'Synced' });

  await env.runCli('suspend', 'web');
  await waitForStatus(env, 'web', { phase: 'Suspended' });
  await env.kube.delete('ConfigMap', 'web');
  await env.runCli('resume', 'web');
  await expect.poll(() => listNames(env, 'ConfigMap')).toEqual(['db', 'web']);

  expect(await env.runCli('remove', 'web')).toMatchObject({
    code: 1,
    stdout: expect.stringContaining('git still has apps/web.yaml'),
  });
  await env.repo.commit({ apps: null });
  expect(await env.runCli('remove', 'db')).toMatchObject({ code: 0, stdout: 'db: Removed.\n' });
  await waitForStatus(env, 'web', { phase: 'Waiting' });
  expect(await listNames(env, 'ConfigMap')).toEqual(['web']);
});

test('without `rungs run`, a removal request is valid only for the next sync, and for one hour', async () => {
  const env = await createTestEnvironment();
  const apps = ['asked', 'broken', 'early', 'old'];
  const requestRemoval = (app, time) =>
    env.kube.patch(
      'Installation',
      app,
      { metadata: { annotations: { 'rungs.dev/remove': time.toISOString() } } },
      { namespace: env.systemNamespace },
    );
  await env.repo.commit(
    Object.assign(
      {},
      ...apps.map((app) => ({
        ...buildPackageFiles(app, ['1.0.0'], () => [buildConfigMap(app)]),
        ...env.buildAppFile(app, '1.0.0'),
      })),
    ),
  );
  await env.sync();
  await env.repo.commit({ 'apps/broken.yaml': 'version: [' });
  for (const app of ['early', 'broken']) await requestRemoval(app, new Date());
  await env.sync();

  await requestRemoval('old', new Date(Date.now() - 2 * 60 * 60_000));
  await env.repo.commit({ apps: null });
  expect((await env.runCli('remove', 'asked')).code).toBe(0);
  expect(getPhases(await env.sync())).toEqual({ broken: 'Waiting', early: 'Waiting', old: 'Waiting' });
  expect(await listNames(env, 'ConfigMap')).toEqual(['broken', 'early', 'old']);
});
