import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { createTestEnvironment } from '../support/environment.ts';
import { serveGit } from '../support/git-server.ts';
import { buildConfigMap, buildPackageFiles, buildVersionedPackage } from '../support/manifests.ts';
import { commitAndCaptureWrites, commitAndSync } from '../support/sync.ts';

test('each invalid app is Blocked with its cause, keeps its objects, and blocks no other app', async () => {
  const env = await createTestEnvironment();
  const names = ['syntax', 'typo', 'unknown', 'manifest', 'empty', 'orphan', 'good'];
  const files = names.map((name) => ({
    ...buildVersionedPackage(name, ['1.0.0', '1.1.0']),
    ...env.buildAppFile(name, '1.0.0'),
  }));
  await commitAndSync(env, Object.assign({}, ...files));

  const { apps, writes } = await commitAndCaptureWrites(
    env,
    {
      'apps/syntax.yaml': 'version: [1.1.0\n',
      ...env.buildAppFile('typo', '1.1.0', 'paramters: {}\n'),
      ...env.buildAppFile('unknown', '1.7.0'),
      'packages/manifest/1.0.0/all.yaml': 'kind: ConfigMap\n\tdata: {}\n',
      'packages/empty/1.0.0/all.yaml': '# nothing\n',
      'packages/orphan': null,
      ...env.buildAppFile('good', '1.1.0'),
    },
    1,
  );
  const matchBlocked = (pattern) => ({ phase: 'Blocked', installed: '1.0.0', message: expect.stringMatching(pattern) });
  expect(apps).toMatchObject({
    syntax: matchBlocked(/apps\/syntax\.yaml:\d/),
    typo: matchBlocked(/apps\/typo\.yaml:3.*paramters.*parameters/s),
    unknown: matchBlocked(/apps\/unknown\.yaml:1.*1\.7\.0/),
    manifest: matchBlocked(/packages\/manifest\/1\.0\.0\/all\.yaml:2/),
    empty: matchBlocked(/no objects/),
    orphan: matchBlocked(/packages\/orphan/),
    good: { phase: 'Synced', installed: '1.1.0' },
  });
  expect(writes).toEqual(['patch configmaps/good']);
});

test('a remote that is unreachable or rejects the token exits with code 2 before any write', async () => {
  const env = await createTestEnvironment();
  await env.repo.commit({
    ...buildPackageFiles('web', ['1.0.0'], () => [buildConfigMap('web')]),
    ...env.buildAppFile('web', '1'),
  });
  const server = await serveGit(env.repo.root, { token: 'the-right-token' });
  onTestFinished(server.stop);
  const url = `${server.url}/remote.git`;

  const writes = await env.captureWrites(async () => {
    const rejected = await env.runCli('sync', '--repo', url.replace('//', '//me:the-wrong-token@'));
    expect(rejected).toMatchObject({ code: 2, stdout: '', stderr: expect.stringMatching(/401|credentials/) });
    expect(rejected.stderr).not.toContain('the-wrong-token');
    await server.stop();
    const down = await env.runCli('sync', '--repo', url);
    expect(down).toMatchObject({ code: 2, stderr: expect.stringMatching(/remote\.git.*ECONNREFUSED/s) });
  });
  expect(writes).toEqual([]);
});

test('a cluster that is unreachable or rejects the token exits with code 2 and publishes no status', async () => {
  const env = await createTestEnvironment();
  await env.repo.commit({
    ...buildPackageFiles('web', ['1.0.0'], () => [buildConfigMap('web')]),
    ...env.buildAppFile('web', '1'),
  });
  const config = JSON.parse(await readFile(env.kubeconfig, 'utf8'));
  const file = join(env.repo.root, 'other-kubeconfig');

  config.users[0].user.token = 'the-wrong-token';
  await writeFile(file, JSON.stringify(config));
  const rejected = await env.sync('--kubeconfig', file);
  expect(rejected).toMatchObject({ code: 2, stderr: expect.stringMatching(/rejected the credentials/) });
  expect(rejected.stderr).not.toContain('the-wrong-token');

  const closed = await serveGit(env.repo.root);
  await closed.stop();
  config.clusters[0].cluster.server = `https://127.0.0.1:${closed.port}`;
  await writeFile(file, JSON.stringify(config));
  const down = await env.sync('--kubeconfig', file);
  expect(down).toMatchObject({ code: 2, stderr: expect.stringMatching(/Cannot reach the cluster.*ECONNREFUSED/) });
  expect(await env.repo.log('rungs-status')).toEqual([]);
});
