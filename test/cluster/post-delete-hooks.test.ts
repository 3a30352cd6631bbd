import { expect, onTestFinished, test } from 'vitest';
import { buildAppFiles, buildPackages, commitAndExpect } from '../support/apps.ts';
import { listNames, waitForStatus } from '../support/cluster-objects.ts';
import { createTestEnvironment } from '../support/environment.ts';
import { serveFiles } from '../support/file-server.ts';
import { buildHookJob } from '../support/hooks.ts';
import { buildConfigMap, buildVersionedPackage, deleteAppFiles } from '../support/manifests.ts';

const FINALIZERS = { finalizers: ['example.com/cleanup'] };

async function installWithPostDeleteHook(env, objects) {
  const web = { '1.0.0': [...objects, buildHookJob('cleanup', 'post-delete', 'cleanup')] };
  const files = {
    ...buildPackages({ web }),
    ...buildVersionedPackage('stays'),
    ...buildAppFiles(env, ['web', 'stays'], '1.0.0'),
  };
  await commitAndExpect(env, files, { web: 'Synced 1.0.0' });
}

test('a post-delete hook waits for finalizers, also across a restart', async () => {
  const env = await createTestEnvironment();
  await installWithPostDeleteHook(env, [buildConfigMap('web', {}, FINALIZERS)]);
  await env.repo.commit(deleteAppFiles('web'));
  const first = env.startController();
  await waitForStatus(env, 'web', { phase: 'Waiting' });
  const removing = env.startCli(['remove', 'web']);
  await expect.poll(async () => (await env.kube.get('ConfigMap', 'web')).metadata.deletionTimestamp).toBeDefined();
  removing.child.kill('SIGKILL');
  first.child.kill('SIGTERM');
  await first.done;

  const second = env.startController();
  await expect.poll(() => second.stderr).toMatch(/ConfigMap\/web/);
  expect(await listNames(env, 'Job')).toEqual([]);
  const writes = await env.captureWrites(async () => {
    await env.kube.patch('ConfigMap', 'web', { metadata: { finalizers: null } });
    await expect.poll(() => env.getInstallation('web')).toBeUndefined();
  });
  expect(writes).toContain('patch jobs/cleanup');
});

test("a post-delete hook runs after the objects are deleted while another app's source does not answer", async () => {
  const env = await createTestEnvironment();
  const server = await serveFiles({ '/index.yaml': () => undefined });
  onTestFinished(() => server.stop());
  await installWithPostDeleteHook(env, [buildConfigMap('web')]);
  await env.repo.commit({
    ...deleteAppFiles('web'),
    'packages/slow/package.yaml': `source: {helm: {repo: "${server.url}", chart: slow}}`,
    ...env.buildAppFile('slow', '1.0.0'),
  });
  const writes = await env.captureWrites(async () => {
    env.startController();
    await waitForStatus(env, 'web', { phase: 'Waiting' });
    env.startCli(['remove', 'web']);
    await expect.poll(() => env.getInstallation('web')).toBeUndefined();
  });
  const order = ['delete configmaps/web', 'patch jobs/cleanup'];
  expect(writes.filter((write) => order.includes(write))).toEqual(order);
  expect(server.requests.map(({ path }) => path)).toContain('/index.yaml');
});
