import { rename } from 'node:fs/promises';
import { expect, test } from 'vitest';
import { waitForStatus } from '../support/cluster-objects.ts';
import { createTestEnvironment } from '../support/environment.ts';
import { waitForListenAddress } from '../support/listen-address.ts';
import { buildVersionedPackage } from '../support/manifests.ts';

const packages = buildVersionedPackage('web', ['1.0.0', '1.1.0']);

test('run listens on loopback by default, and an authenticated push webhook triggers a poll', async () => {
  const env = await createTestEnvironment();
  await env.repo.commit({ ...packages, ...env.buildAppFile('web', '1.0.0') });
  const variables = { RUNGS_WEBHOOK_SECRET: 'push-secret\n' };
  const url = await waitForListenAddress(
    env.startCli(['run', '--repo', env.repo.url, '--interval', '24h'], { env: variables }),
  );
  expect(new URL(url).hostname).toBe('127.0.0.1');
  await waitForStatus(env, 'web', { phase: 'Synced' });
  expect((await fetch(`${url}/readyz`)).status).toBe(200);
  await env.repo.commit(env.buildAppFile('web', '1.1.0'));
  const webhookRequest = { method: 'POST', headers: { 'x-gitlab-token': 'push-secret' }, body: '{}' };
  expect((await fetch(`${url}/webhook`, webhookRequest)).status).toBe(202);
  await waitForStatus(env, 'web', { phase: 'Synced', installed: '1.1.0' });
});

test('when started during a git outage, run is not ready, and still reports the Installations and the error', async () => {
  const env = await createTestEnvironment();
  await env.repo.commit({ ...packages, ...env.buildAppFile('web', '1.0.0') });
  await env.sync();
  await rename(env.repo.url, `${env.repo.url}.away`);
  const url = await waitForListenAddress(env.startController());
  const fetchMetrics = async () => (await fetch(`${url}/metrics`)).text();
  await expect.poll(fetchMetrics).toContain('rungs_app_phase{app="web",phase="Synced"} 1');
  expect(await fetchMetrics()).toMatch(/rungs_git_failures_total{operation="fetch"} [1-9]/);
  expect((await fetch(`${url}/readyz`)).status).toBe(503);
  expect(await (await fetch(`${url}/api/updates`)).text()).toContain('"troubles":["Cannot read');
});
