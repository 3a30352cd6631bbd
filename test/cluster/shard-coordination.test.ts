import { expect, test } from 'vitest';
import { listNames, waitForStatus } from '../support/cluster-objects.ts';
import { createTestEnvironment } from '../support/environment.ts';
import { buildHookJob, HOLD_ANNOTATIONS, releasePod, waitForRunningPod } from '../support/hooks.ts';
import { waitForListenAddress } from '../support/listen-address.ts';
import { buildConfigMap, buildPackageFiles, deleteAppFiles } from '../support/manifests.ts';
import { findNameInShard, startShards } from '../support/shards.ts';

const VERSIONS = ['1.0.0', '1.1.0', '1.2.0'];

function buildPackageWithExtras(name, buildExtraObjects = (_version) => []) {
  return buildPackageFiles(name, VERSIONS, (version) => [
    buildConfigMap(name, { version }),
    ...buildExtraObjects(version),
  ]);
}

function mergeFiles(parts) {
  return Object.assign({}, ...parts);
}

async function waitForAllStatuses(env, apps, status) {
  for (const app of apps) await waitForStatus(env, app, status);
}

test('upgrades in two shards interleave to satisfy their version requirements, and a dependent upgrades after both', async () => {
  const env = await createTestEnvironment();
  const [mesh, serving, shop, ahead] = ['mesh', 'serving', 'shop', 'ahead'].map((prefix, index) =>
    findNameInShard(prefix, index ? 1 : 0, 2),
  );
  const ranges = { '1.0': '1.0 - 1.1', 1.1: '1.1 - 1.2', 1.2: '>=1.2' };
  const versions = mergeFiles(
    Object.entries(ranges).map(([own, range]) => ({ [own]: { requires: { apps: { [mesh]: range } } } })),
  );
  const buildAppFiles = (version) => ({
    ...env.buildAppFile(mesh, version),
    ...env.buildAppFile(serving, version),
    ...env.buildAppFile(shop, version, `dependsOn: [${mesh}, ${serving}]`),
  });
  await env.repo.commit({ 'apps/.keep': '' });
  await startShards(env, 2);
  const captureApplyOrder = async (files, installed) => {
    const writes = await env.captureWrites(async () => {
      await env.repo.commit(files);
      await waitForAllStatuses(env, [mesh, serving, shop], { phase: 'Synced', installed });
    });
    return writes.filter((write) => write.startsWith('patch configmaps/')).map((write) => write.split('/')[1]);
  };
  const first = {
    ...mergeFiles([mesh, serving, shop, ahead].map((app) => buildPackageWithExtras(app))),
    [`packages/${serving}/package.yaml`]: JSON.stringify({ versions }),
    ...env.buildAppFile(ahead, '1.0.0', `dependsOn: [{app: ${mesh}, version: ">=2"}]`),
    ...buildAppFiles('1.0.0'),
  };
  expect(await captureApplyOrder(first, '1.0.0')).toEqual([mesh, serving, shop]);
  expect(await captureApplyOrder(buildAppFiles('1.2.0'), '1.2.0')).toEqual([mesh, serving, mesh, serving, shop, shop]);
  await waitForStatus(env, ahead, { phase: 'Blocked', message: expect.stringContaining(`${mesh}'s target is 1.2.0`) });
});

test('when shards are on different commits, a dependent waits and an object that changes owner is not deleted', async () => {
  const env = await createTestEnvironment();
  const [previousOwner, shop] = ['old-owner', 'shop'].map((prefix) => findNameInShard(prefix, 0, 2));
  const [nextOwner, db] = ['new-owner', 'db'].map((prefix) => findNameInShard(prefix, 1, 2));
  const [now, later] = [buildConfigMap('now'), buildConfigMap('later')];
  const migration = buildHookJob('migrate', 'pre-upgrade', 'migrate', { pod: HOLD_ANNOTATIONS });
  const buildHooks = (version) => (version === '1.1.0' ? [migration] : []);
  await env.repo.commit({
    ...buildPackageWithExtras(previousOwner, (version) =>
      version === '1.0.0' ? [now, later, buildConfigMap('stale')] : buildHooks(version),
    ),
    ...buildPackageWithExtras(nextOwner, (version) => ({ '1.1.0': [now], '1.2.0': [now, later] })[version] ?? []),
    ...buildPackageWithExtras(shop),
    ...buildPackageWithExtras(db),
    ...mergeFiles([previousOwner, nextOwner, db].map((app) => env.buildAppFile(app, '1.0.0'))),
    ...env.buildAppFile(shop, '1.0.0', `dependsOn: [${db}]`),
  });
  env.processEnv.RUNGS_WEBHOOK_SECRET = 'push';
  const [zero, one] = await startShards(env, 2, '--interval', '24h');
  const sendPushWebhook = async (running) =>
    fetch(`${await waitForListenAddress(running)}/webhook`, {
      method: 'POST',
      headers: { 'x-gitlab-token': 'push' },
      body: '{}',
    });
  await waitForAllStatuses(env, [previousOwner, nextOwner, shop, db], { phase: 'Synced' });

  const writes = await env.captureWrites(async () => {
    one.child.kill('SIGSTOP');
    await env.repo.commit({
      ...mergeFiles([previousOwner, nextOwner, db].map((app) => env.buildAppFile(app, '1.1.0'))),
      ...env.buildAppFile(shop, '1.1.0', `dependsOn: [${db}]`),
    });
    await sendPushWebhook(zero);
    await waitForStatus(env, shop, { phase: 'Waiting', installed: '1.0.0' });
    await waitForRunningPod(env, 'migrate');
    // No webhook announces this commit before the previous owner's step reaches its prune.
    await env.repo.commit(env.buildAppFile(nextOwner, '1.2.0'));
    await releasePod(env, 'migrate');
    await waitForStatus(env, previousOwner, { phase: 'Synced', installed: '1.1.0' });
    one.child.kill('SIGCONT');
    await waitForStatus(env, nextOwner, { phase: 'Synced', installed: '1.2.0' });
    await waitForStatus(env, shop, { phase: 'Synced', installed: '1.1.0' });
    const listConfigMapEntries = async () =>
      (await env.getInstallation(previousOwner)).spec.inventory.filter((entry) => entry.includes('ConfigMap'));
    await expect.poll(listConfigMapEntries).toEqual([expect.stringContaining(previousOwner)]);
  });
  expect(writes.filter((write) => write.startsWith('delete configmaps'))).toEqual(['delete configmaps/stale']);
});

test('ownership conflicts and removal guards count the apps of every shard', async () => {
  const env = await createTestEnvironment();
  const findNamesInBothShards = (prefix) => [0, 1].map((index) => findNameInShard(prefix, index, 2));
  const [conflicting, many, [old, renamed], [stays, goes]] = [
    findNamesInBothShards('conflict'),
    [...findNamesInBothShards('a'), ...findNamesInBothShards('b')],
    findNamesInBothShards('name'),
    findNamesInBothShards('c'),
  ];
  const valid = [...many, old, stays, goes];
  await env.repo.commit({
    ...mergeFiles(conflicting.map((app) => buildPackageWithExtras(app, () => [buildConfigMap('contested', { app })]))),
    ...mergeFiles(valid.map((app) => buildPackageWithExtras(app))),
    ...mergeFiles([...conflicting, ...valid].map((app) => env.buildAppFile(app, '1.0.0'))),
  });
  await startShards(env, 2);
  await waitForAllStatuses(env, valid, { phase: 'Synced' });
  await waitForAllStatuses(env, conflicting, {
    phase: 'Blocked',
    message: expect.stringContaining('ConfigMap/contested'),
  });

  await env.repo.commit(deleteAppFiles(goes));
  await expect.poll(() => env.readStatusFile(goes)).toBeUndefined();
  await expect.poll(() => env.getInstallation(goes)).toBeUndefined();
  await env.repo.commit(deleteAppFiles(...many));
  await waitForAllStatuses(env, many, {
    phase: 'Waiting',
    message: expect.stringContaining('4 apps would be uninstalled at once'),
  });
  await env.repo.commit({ ...deleteAppFiles(old), ...env.buildAppFile(renamed, '1.0.0', `package: ${old}`) });
  await waitForAllStatuses(env, [old, renamed], {
    phase: 'Blocked',
    message: expect.stringContaining('is removed and'),
  });
  expect(await listNames(env, 'ConfigMap')).toEqual([...many, old, stays].sort());

  expect(await env.runCli('remove', old)).toMatchObject({ code: 0 });
  // The ConfigMap that the new app takes over does not show which version it belongs to.
  await waitForStatus(env, renamed, { phase: 'Blocked', message: expect.stringContaining('adopt: {version:') });
  await env.repo.commit(env.buildAppFile(renamed, '1.0.0', `package: ${old}\nadopt: {version: 1.0.0}`));
  await waitForStatus(env, renamed, { phase: 'Synced' });
  await expect.poll(() => env.getInstallation(old)).toBeUndefined();
  expect(await env.readStatusFile(stays)).toMatchObject({ phase: 'Synced' });
});
