import { expect, test } from 'vitest';
import { createTestEnvironment } from '../support/environment.ts';
import { serveFiles } from '../support/file-server.ts';
import { serveWebhook } from '../support/loopback-tls.ts';
import { buildConfigMap, buildPackage } from '../support/manifests.ts';
import { commitAndSync } from '../support/sync.ts';

const web = buildPackage('web', { '1.0.0': [buildConfigMap('old')], '1.1.0': [buildConfigMap('new')] });

test('an app is upgraded and pruned while others hang on a webhook and a chart server, and their status says so', async () => {
  const env = await createTestEnvironment();
  await commitAndSync(env, { ...web, ...env.buildAppFile('web', '1.0.0') });
  const release = Promise.withResolvers<undefined>();
  const webhook = await serveWebhook(env);
  let callCount = 0;
  webhook.getDenialReason = () => {
    callCount++;
    return release.promise;
  };
  const overrides = { timeoutSeconds: 30, objectSelector: { matchLabels: { hang: 'true' } } };
  await env.kube.create(webhook.buildConfiguration('', 'configmaps', overrides));
  const server = await serveFiles({ '/index.yaml': (_, response) => response.writeHead(200).write('#\n') });
  await using _server = { [Symbol.asyncDispose]: server.stop };
  const names = ['a', 'b', 'c', 'd', 'e'];
  const buildHangingApp = (name: string) => ({
    ...env.buildAppFile(name, '1.0.0'),
    ...buildPackage(name, {
      '1.0.0': Array.from({ length: 20 }, (_, index) =>
        buildConfigMap(`${name}-${index}`, {}, { labels: { hang: 'true' } }),
      ),
    }),
  });
  env.startController();
  await env.repo.commit(
    Object.assign(
      { 'packages/slow/package.yaml': `source: {helm: {repo: "${server.url}", chart: slow}}` },
      env.buildAppFile('slow', '1.0.0'),
      ...names.map(buildHangingApp),
    ),
  );
  await expect.poll(() => callCount).toBeGreaterThanOrEqual(20);

  await env.repo.commit(env.buildAppFile('web', '1.1.0'));
  await expect.poll(() => env.readStatusFile('web')).toMatchObject({ phase: 'Synced', installed: '1.1.0' });
  expect((await env.kube.list('ConfigMap')).map(({ metadata }) => metadata.name)).not.toContain('old');
  // Had web waited for them, their requests would have timed out and they would be Blocked.
  await expect
    .poll(() => Promise.all(['a', 'slow'].map((name) => env.readStatusFile(name))))
    .toMatchObject([
      { phase: 'Progressing', message: expect.stringMatching(/waiting for the API server \(PATCH .*configmaps\/a-/) },
      { phase: 'Progressing', message: expect.stringContaining('waiting for the source of package "slow"') },
    ]);
  await expect.poll(async () => (await env.getInstallation('a'))?.status.phase).toBe('Progressing');

  release.resolve(undefined);
  await expect
    .poll(() => Promise.all(names.map(async (name) => (await env.readStatusFile(name))?.phase)))
    .toEqual(names.map(() => 'Synced'));
});

test('the built CLI blocks an app that exceeds a limit in a worker, and syncs the others', async () => {
  const env = await createTestEnvironment();
  const json = Array.from({ length: 30 }, (_, index) => ({ op: 'copy', from: '/data', path: `/data/k${index}` }));
  const files = {
    ...web,
    ...env.buildAppFile('web', '1.0.0'),
    ...buildPackage('large', { '1.0.0': [buildConfigMap('large', { key: 'value' })] }),
    ...env.buildAppFile('large', '1.0.0', `patches: ${JSON.stringify([{ target: 'ConfigMap/large', json }])}`),
  };
  expect((await commitAndSync(env, files, 1)).apps).toMatchObject({
    web: { phase: 'Synced' },
    large: { phase: 'Blocked', message: expect.stringMatching(/apps\/large\.yaml.*renderOutputBytes/) },
  });
});
