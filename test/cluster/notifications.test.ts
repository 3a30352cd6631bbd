import { expect, test } from 'vitest';
import { waitForStatus } from '../support/cluster-objects.ts';
import { createTestEnvironment } from '../support/environment.ts';
import { FAIL_ANNOTATIONS } from '../support/hooks.ts';
import { waitForListenAddress } from '../support/listen-address.ts';
import { buildJob, buildPackageFiles, buildVersionedPackage } from '../support/manifests.ts';
import { startReceiver } from '../support/receiver.ts';

const packages = {
  ...buildVersionedPackage('web', ['1.0.0', '1.1.0', '1.2.0']),
  ...buildPackageFiles('db', ['1.0.0'], () => [buildJob({ name: 'db' }, 'db', { pod: FAIL_ANNOTATIONS })]),
};

test('each transition is notified once across retries and a restart, even if other receivers hang or are down', async () => {
  const env = await createTestEnvironment();
  const [healthy, hanging, unreachable] = [
    await startReceiver(),
    await startReceiver(() => undefined),
    await startReceiver(),
  ];
  unreachable.stop();
  Object.assign(env.processEnv, {
    RUNGS_NOTIFY_WEBHOOK: healthy.url,
    RUNGS_NOTIFY_SECRET: 'signing-secret',
    RUNGS_NOTIFY_SLACK: `${hanging.url},${unreachable.url}`,
  });
  const listNotificationTypes = (app) =>
    healthy.requests.filter(({ json }) => json.app === app).map(({ json }) => json.type);
  const apps = {
    ...env.buildAppFile('web', '1.0.0'),
    ...env.buildAppFile('db', '1.0.0'),
    ...env.buildAppFile('lost', '1.0.0'),
  };
  await env.repo.commit({ ...packages, ...apps });
  const first = env.startController('--log-level', 'debug');
  await expect
    .poll(() => ['web', 'db', 'lost'].map(listNotificationTypes))
    .toEqual([['started', 'finished'], ['started', 'failed'], ['blocked']]);
  first.child.kill('SIGTERM');
  const { code, stderr } = await first.done;
  expect(code).toBe(0);
  expect(stderr).toContain('Receiver 2 of --notify-slack cannot be reached');
  expect(stderr).toContain('Shutting down with undelivered notifications');
  expect(stderr).not.toMatch(/secret-path|signing-secret/);

  await env.repo.git('push', 'origin', ':rungs-status');
  const second = env.startController();
  await expect.poll(() => second.stderr).toMatch(/"app":"db","phase":"Failed"/);
  await env.repo.commit(env.buildAppFile('web', '1.2.0'));
  await waitForStatus(env, 'web', { phase: 'Synced', installed: '1.2.0' });
  await expect.poll(() => listNotificationTypes('web')).toEqual(['started', 'finished', 'started', 'finished']);
  expect(healthy.requests.slice(5).map(({ json }) => json.text)).toEqual([
    'Upgrading 1.0.0 → 1.1.0 → 1.2.0',
    'Reached 1.2.0',
  ]);
  expect(hanging.requests.length).toBeGreaterThan(0);

  const metrics = await (await fetch(`${await waitForListenAddress(second)}/metrics`)).text();
  expect(metrics.split('\n')).toEqual(
    expect.arrayContaining([
      'rungs_leader 1',
      'rungs_app_phase{app="lost",phase="Blocked"} 1',
      'rungs_app_steps_behind{app="db"} 1',
      'rungs_step_duration_seconds_count 2',
      'rungs_commit_to_healthy_seconds_count 1',
      expect.stringMatching(/^rungs_api_requests_total{method="PATCH",code="200"} \d/),
    ]),
  );
});
