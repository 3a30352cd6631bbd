import { expect, test } from 'vitest';
import { openRepository } from '../../src/clients/git/index.ts';
import { createTestEnvironment } from '../support/environment.ts';
import { buildVersionedPackage } from '../support/manifests.ts';
import { commitAndSync, expectNoOpSync } from '../support/sync.ts';

const ID_PATH = 'default/cluster-id';
const OTHER_ID = '00000000-0000-4000-8000-000000000000';

async function installApp() {
  const env = await createTestEnvironment();
  await commitAndSync(env, { ...buildVersionedPackage('web'), ...env.buildAppFile('web', '1.0.0') });
  return env;
}

/** Sets the id on the status branch, as another cluster would. Without `id`, restores the format that has none. */
async function overwriteClusterId({ repo }, id?: string) {
  const remote = await openRepository({ url: repo.url, env: process.env, cacheDirectory: `${repo.root}/id-cache` });
  const files = new Map([[ID_PATH, id === undefined ? undefined : Buffer.from(`${id}\n`)]]);
  await remote.push('rungs-status', (await remote.readBranch('rungs-status'))?.commit, files, 'Set the id');
  await remote.close();
}

async function expectRecordedId(env) {
  const { metadata } = await env.kube.get('Namespace', 'kube-system');
  expect((await env.repo.show('rungs-status', ID_PATH))?.trim()).toBe(metadata.uid);
}

test("sync and run exit 2 with no write under another cluster's name, until --take-over", async () => {
  const env = await installApp();
  await expectRecordedId(env);
  await overwriteClusterId(env, OTHER_ID);
  await env.repo.commit(env.buildAppFile('web', '1.2.0'));
  const commits = await env.repo.log('rungs-status');
  const writes = await env.captureWrites(async () => {
    for (const start of [env.sync, () => env.startController().done, () => env.startController('--shards', '2').done]) {
      const { code, stderr } = await start();
      expect(code, stderr).toBe(2);
      expect(stderr).toMatch(new RegExp(`default/ .* another cluster.*${OTHER_ID}.*--take-over`));
    }
  });
  expect(writes).toEqual([]);
  expect(await env.repo.log('rungs-status')).toEqual(commits);

  expect((await env.sync('--take-over')).apps.web).toMatchObject({ phase: 'Synced', installed: '1.2.0' });
  await expectRecordedId(env);
  await expectNoOpSync(env);
});

test.each(['1', '2'])('run with --shards %s exits 2 once another cluster takes over', async (shardCount) => {
  const env = await installApp();
  await env.repo.commit(env.buildAppFile('web', '1.1.0'));
  const controller = env.startController('--shards', shardCount);
  await expect.poll(() => env.readStatusFile('web')).toMatchObject({ phase: 'Synced', installed: '1.1.0' });
  await overwriteClusterId(env, OTHER_ID);
  const { code, stderr } = await controller.done;
  expect(code, stderr).toBe(2);
  expect(await env.repo.show('rungs-status', ID_PATH)).toContain(OTHER_ID);
});

test('a status directory with no id gets one from the cluster that took its steps, with no cluster write', async () => {
  const env = await installApp();
  await overwriteClusterId(env);
  expect(await env.captureWrites(() => commitAndSync(env, {}))).toEqual([]);
  await expectRecordedId(env);
  await expectNoOpSync(env);
});

test('a status directory with no id still belongs to its cluster after every record was lost', async () => {
  const env = await installApp();
  await overwriteClusterId(env);
  await env.kube.delete('Installation', 'web', env.systemNamespace);
  expect((await env.sync()).code).not.toBe(2);
  await expectRecordedId(env);
});

test('a status directory with no id is refused to a new cluster, and to one that took other steps', async () => {
  const env = await installApp();
  await overwriteClusterId(env);
  // Namespace timestamps have a resolution of one second.
  const { finished } = (await env.readStatusFile('web')).steps[0];
  await expect.poll(Date.now).toBeGreaterThan(Date.parse(finished) + 1000);
  const other = await createTestEnvironment();
  const expectRefusal = async () => {
    const { code, stderr } = await other.runCli('sync', '--repo', env.repo.url);
    expect([code, stderr]).toEqual([2, expect.stringContaining('no Installation in this cluster matches')]);
  };
  await expectRefusal();
  await commitAndSync(other, { ...buildVersionedPackage('web'), ...other.buildAppFile('web', '1.0.0') });
  await expectRefusal();
  expect(await env.repo.show('rungs-status', ID_PATH)).toBeUndefined();
});
