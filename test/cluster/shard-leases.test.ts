import { expect, test } from 'vitest';
import { waitForStatus } from '../support/cluster-objects.ts';
import { createTestEnvironment } from '../support/environment.ts';
import { waitForListenAddress } from '../support/listen-address.ts';
import { listLogEvents } from '../support/logs.ts';
import { buildVersionedPackage } from '../support/manifests.ts';
import { startReceiver } from '../support/receiver.ts';
import { findNameInShard, listShardLeaderPids, startShards, waitForShardLeaders } from '../support/shards.ts';

const APPS = [0, 1].map((index) => findNameInShard('web', index, 2));

function buildAllFiles(env, version) {
  const buildApp = (app) => ({
    ...buildVersionedPackage(app, ['1.0.0', '1.1.0']),
    ...env.buildAppFile(app, version),
  });
  return Object.assign({}, ...APPS.map(buildApp));
}

function waitForAllInstalled(env, installed) {
  return Promise.all(
    APPS.map((app) => expect.poll(() => env.readStatusFile(app)).toMatchObject({ phase: 'Synced', installed })),
  );
}

test('each process reconciles and notifies for its own apps, displays all apps, and propagates a push webhook', async () => {
  const env = await createTestEnvironment();
  const receiver = await startReceiver();
  Object.assign(env.processEnv, { RUNGS_WEBHOOK_SECRET: 'push', RUNGS_NOTIFY_SECRET: 'signing-secret' });
  await env.repo.commit(buildAllFiles(env, '1.0.0'));
  const processes = await startShards(env, 2, '--interval', '24h', '--notify-webhook', receiver.url);
  const urls = await Promise.all(processes.map(waitForListenAddress));
  await waitForAllInstalled(env, '1.0.0');
  await env.repo.commit(buildAllFiles(env, '1.1.0'));
  await fetch(`${urls[1]}/webhook`, { method: 'POST', headers: { 'x-gitlab-token': 'push' }, body: '{}' });
  await waitForAllInstalled(env, '1.1.0');

  expect(await env.repo.show('rungs-status', 'default/README.md')).toContain('2 Synced');
  const listFinishedNotifications = () =>
    receiver.requests.filter(({ json }) => json.type === 'finished' && json.installed === '1.1.0');
  await expect
    .poll(() =>
      listFinishedNotifications()
        .map(({ json }) => json.app)
        .sort(),
    )
    .toEqual(APPS.toSorted());
  for (const [index, url] of urls.entries()) {
    const metrics = await (await fetch(`${url}/metrics`)).text();
    expect(metrics.match(/^rungs_(app_phase|shard){.*/gm)).toEqual([
      `rungs_shard{shard="${index}"} 1`,
      `rungs_app_phase{app="${APPS[index]}",phase="Synced"} 1`,
    ]);
    const snapshot = await (await fetch(`${url}/api/updates`)).text();
    for (const app of APPS) expect(snapshot).toContain(app);
    expect(listLogEvents(processes[index], 'step-finished').at(-1)).toMatchObject({
      app: APPS[index],
      version: '1.1.0',
    });
  }
});

test('a single process acquires every shard and releases one to a new process; a different shard count waits for both to exit', async () => {
  const env = await createTestEnvironment();
  await env.repo.commit(buildAllFiles(env, '1.0.0'));
  const first = env.startController('--shards', '2');
  await expect.poll(() => listShardLeaderPids(env, 2)).toEqual([first.child.pid, first.child.pid]);
  await waitForAllInstalled(env, '1.0.0');
  const [zero, one] = await waitForShardLeaders(env, [first, env.startController('--shards', '2')]);

  const successor = env.startController('--shards', '3');
  await expect.poll(() => successor.stderr).toContain('Standing by');
  expect((await fetch(`${await waitForListenAddress(successor)}/readyz`)).status).toBe(200);
  // While paused, shard 1 keeps its Lease and does not acquire shard 0's, which an unsharded sync requests.
  one.child.kill('SIGSTOP');
  zero.child.kill('SIGTERM');
  expect(await zero.done).toMatchObject({ code: 0 });
  expect(await env.sync('--lock-timeout', '0s')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining(`_${one.child.pid}_`),
  });
  expect(listLogEvents(zero, 'shard')).not.toEqual([]);
  expect(listLogEvents(successor, 'shard')).toEqual([]);

  one.child.kill('SIGKILL');
  await env.repo.commit(buildAllFiles(env, '1.1.0'));
  for (const app of APPS) await waitForStatus(env, app, { phase: 'Synced', installed: '1.1.0' });
  successor.child.kill('SIGTERM');
  await successor.done;
  expect(await env.sync('--lock-timeout', '0s')).toMatchObject({ code: 0 });
});
