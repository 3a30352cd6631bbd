import { spawn } from 'node:child_process';
import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { createTestEnvironment } from '../support/environment.ts';
import { waitForListenAddress } from '../support/listen-address.ts';
import { buildConfigMap, buildPackageFiles } from '../support/manifests.ts';
import { getSharedSandbox } from '../support/sandbox.ts';
import { buildStepStatus, buildSyncedStatus, pushStatuses } from '../support/statuses.ts';

const failed = buildSyncedStatus('web', {
  phase: 'Failed',
  installed: '1.1.0',
  attempted: '1.2.0',
  target: '1.3.0',
  remaining: ['1.2.0', '1.3.0'],
  commit: 'c0ffee00',
  message: 'Job/migrate \x1b[2Jfailed',
  steps: [buildStepStatus('1.1.0', '1.0.0', 'c0ffee00')],
});

test('status --repo lists every cluster with problems first, or one app with its upgrade path', async () => {
  const env = await createTestEnvironment();
  await pushStatuses(env.repo, 'prod', [buildSyncedStatus('web')]);
  await pushStatuses(env.repo, 'staging', [buildSyncedStatus('db'), failed]);
  const runStatus = (...args) => env.runCli('status', '--repo', env.repo.url, ...args);
  const all = await runStatus();
  expect(all.code).toBe(1);
  expect(all.stdout.split('\n')).toEqual([
    'CLUSTER  APP  PHASE   INSTALLED  STEP            TARGET  MESSAGE',
    'staging  web  Failed  1.1.0      1.2.0 (2 of 3)  1.3.0   Job/migrate failed',
    'prod     web  Synced  1.0.0      -               1.0.0   1.0.0 is healthy.',
    'staging  db   Synced  1.0.0      -               1.0.0   1.0.0 is healthy.',
    '',
  ]);
  const { stdout } = await runStatus('web');
  expect(stdout).toMatch(/Cluster: +prod.*Cluster: +staging/s);
  expect(stdout).toContain('✓ 1.0.0  ✓ 1.1.0  ▶ 1.2.0  · 1.3.0');
  expect(stdout).toMatch(/1.0.0 → 1.1.0 .* 1m30s +c0ffee00/);
  const one = await runStatus('web', '--cluster', 'prod', '-o', 'json');
  expect([one.code, JSON.parse(one.stdout)]).toEqual([0, { cluster: 'prod', ...buildSyncedStatus('web') }]);
  expect(await runStatus('--cluster', 'dev')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('prod, staging'),
  });
});

test('--watch follows the Installations and the status branch until SIGINT', async () => {
  const env = await createTestEnvironment();
  const records = env.startCli(['status', '--watch']);
  const branch = env.startCli(['status', '--watch', '--repo', env.repo.url, '--interval', '200ms', '-o', 'json']);
  await expect.poll(() => records.stdout).toContain('No apps.');
  await env.repo.commit({
    ...buildPackageFiles('web', ['1.0.0'], () => [buildConfigMap('web')]),
    ...env.buildAppFile('web', '1.0.0'),
  });
  await env.sync();
  await expect.poll(() => records.stdout).toContain('web is Synced: 1.0.0 is healthy.');
  const getLastUpdate = () => JSON.parse(branch.stdout.split('\n').at(-2) ?? '{}');
  await expect.poll(getLastUpdate).toMatchObject({ cluster: 'default', app: 'web', phase: 'Synced' });
  await pushStatuses(env.repo, 'default', ['web']);
  await expect.poll(getLastUpdate).toEqual({ cluster: 'default', app: 'web', removed: true });
  for (const { child, done } of [records, branch]) {
    child.kill('SIGINT');
    expect(await done).toMatchObject({ code: 0, stderr: '' });
  }
});

test('--web without --repo uses the remote of the checkout that contains the working directory', async () => {
  const env = await createTestEnvironment();
  await pushStatuses(env.repo, 'prod', [buildSyncedStatus('web')]);
  const cwd = join(env.repo.dir, 'apps');
  await mkdir(cwd);
  const child = spawn(process.execPath, [getSharedSandbox().cli, 'status', '--web', '--listen', '127.0.0.1:0'], {
    cwd,
    env: env.processEnv,
  });
  onTestFinished(() => void child.kill());
  const running = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr']) {
    child[name].on('data', (text) => {
      running[name] += text;
    });
  }
  const response = await fetch(`${await waitForListenAddress(running)}/api/app?key=prod/web`);
  expect(await response.json()).toMatchObject({ cluster: 'prod', phase: 'Synced' });
});
