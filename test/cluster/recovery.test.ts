import { mkdir, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { startSandbox } from '../../src/sandbox/index.ts';
import { startApiProxy } from '../support/api-proxy.ts';
import { waitForStatus } from '../support/cluster-objects.ts';
import { createTestEnvironment } from '../support/environment.ts';
import { serveGit } from '../support/git-server.ts';
import { buildHookJob, HOLD_ANNOTATIONS, listCreatedImages, releasePod, waitForRunningPod } from '../support/hooks.ts';
import { buildConfigMap, buildPackageFiles, buildVersionedPackage } from '../support/manifests.ts';
import { getSharedSandbox } from '../support/sandbox.ts';

const VERSIONS = ['1.0.0', '1.1.0', '1.2.0', '1.3.0'];
const web = buildVersionedPackage('web', VERSIONS);

function waitForStatusFile(env, installed, cluster = 'default') {
  return expect.poll(() => env.readStatusFile('web', cluster)).toMatchObject({ phase: 'Synced', installed });
}

function waitForAppliedVersion(env, version) {
  return expect.poll(async () => (await env.kube.get('ConfigMap', 'web'))?.data).toEqual({ version });
}

async function startControllerOverHttp(env) {
  const git = await serveGit(env.repo.root);
  onTestFinished(() => git.stop());
  await env.repo.commit({ ...web, ...env.buildAppFile('web', '1.0.0') });
  const running = env.startControllerFrom(`${git.url}/remote.git`);
  await waitForStatusFile(env, '1.0.0');
  return { git, running };
}

test('an upgrade continues after the API server restarts, and after the Installation CRD is deleted', async () => {
  const sandbox = await startSandbox({ env: process.env, audit: true });
  onTestFinished(sandbox.stop);
  const env = await createTestEnvironment({ ...sandbox, cli: getSharedSandbox().cli });
  const hooked = buildPackageFiles('web', ['1.1.0'], (version) => [
    buildConfigMap('web', { version }),
    buildHookJob('migrate', 'pre', 'migrate', { pod: HOLD_ANNOTATIONS }),
  ]);
  await env.repo.commit({ ...web, ...hooked, ...env.buildAppFile('web', '1.0.0') });
  env.startController();
  await waitForStatusFile(env, '1.0.0');
  await env.repo.commit(env.buildAppFile('web', '1.2.0'));
  const { metadata } = await waitForRunningPod(env, 'migrate');

  await sandbox.restartApiServer();
  await releasePod(env, 'migrate');
  await waitForStatusFile(env, '1.2.0');
  expect(await env.kube.list('Pod')).toMatchObject([{ metadata: { uid: metadata.uid } }]);
  await env.kube.delete('ConfigMap', 'web');
  await waitForAppliedVersion(env, '1.2.0');

  await env.kube.delete('CustomResourceDefinition', 'installations.rungs.dev');
  await env.repo.commit(env.buildAppFile('web', '1.3.0', 'adopt: {version: 1.2.0}'));
  await waitForStatusFile(env, '1.3.0');
});

test('changes made while a watch was expired are found by the relist', async () => {
  const env = await createTestEnvironment();
  const proxy = await startApiProxy(env.kubeconfig);
  await env.repo.commit({ ...web, ...env.buildAppFile('web', '1.0.0') });
  env.startController('--kubeconfig', proxy.kubeconfig);
  await waitForStatusFile(env, '1.0.0');

  let expireWatches = proxy.stallWatches();
  await env.kube.delete('ConfigMap', 'web');
  expireWatches();
  await waitForAppliedVersion(env, '1.0.0');

  expireWatches = proxy.stallWatches();
  expect((await env.runCli('suspend', 'web')).code).toBe(0);
  expireWatches();
  await waitForStatus(env, 'web', { phase: 'Suspended' });
});

test('the controller corrects drift during a git outage, follows a force-push, and retries a rejected status push', async () => {
  const env = await createTestEnvironment();
  const { git, running } = await startControllerOverHttp(env);

  await git.stop();
  await expect.poll(() => running.stderr).toContain('"source":"git"');
  await env.kube.delete('ConfigMap', 'web');
  await waitForAppliedVersion(env, '1.0.0');
  await env.repo.commit(env.buildAppFile('web', '1.1.0'));
  await git.start();
  await waitForStatusFile(env, '1.1.0');

  await env.repo.forcePush(env.buildAppFile('web', '1.2.0'));
  await waitForStatusFile(env, '1.2.0');

  const hooks = join(env.repo.url, 'hooks');
  await mkdir(hooks);
  await writeFile(join(hooks, 'update'), '#!/bin/sh\necho protected branch\ntest "$1" = refs/heads/main\n', {
    mode: 0o755,
  });
  await env.repo.commit(env.buildAppFile('web', '1.3.0'));
  await waitForAppliedVersion(env, '1.3.0');
  await expect.poll(() => running.stderr).toContain('protected branch');
  expect((await env.readStatusFile('web')).installed).toBe('1.2.0');
  await rm(hooks, { recursive: true });
  await waitForStatusFile(env, '1.3.0');

  await env.repo.git('push', 'origin', '--delete', 'rungs-status');
  await waitForStatusFile(env, '1.3.0');
});

test('an idle controller writes only the Lease, commits nothing, and its polls only list refs', async () => {
  const env = await createTestEnvironment();
  const { git } = await startControllerOverHttp(env);
  const waitForPolls = (count) => {
    const from = git.requests.length;
    return expect.poll(() => git.requests.length).toBeGreaterThanOrEqual(from + count);
  };
  await waitForPolls(5);

  const [commits, gitOffset, auditOffset] = [
    await env.repo.log('rungs-status'),
    git.requests.length,
    (await env.listRequests()).length,
  ];
  await waitForPolls(20);
  const listNewRequests = async () =>
    (await env.listRequests()).slice(auditOffset).map(({ verb, objectRef }) => `${verb} ${objectRef.resource}`);
  // The polls can take less time than the interval between two renewals of the Lease.
  await expect.poll(listNewRequests).toContain('update leases');
  expect(new Set(await listNewRequests())).toEqual(new Set(['update leases']));
  expect(new Set(git.requests.slice(gitOffset).map(({ path }) => path))).toEqual(
    new Set(['/remote.git/info/refs?service=git-upload-pack', '/remote.git/git-upload-pack']),
  );
  expect(git.requests.slice(gitOffset).filter(({ hasPack }) => hasPack)).toEqual([]);
  expect(await env.repo.log('rungs-status')).toEqual(commits);
});

test('concurrent status pushes from several clusters all succeed', async () => {
  const envs = await Promise.all([createTestEnvironment(), createTestEnvironment(), createTestEnvironment()]);
  const [{ repo }] = envs;
  await repo.commit(
    Object.assign({ ...web }, ...envs.map(({ id }) => ({ [`${id}/web.yaml`]: `version: 1.0.0\nnamespace: ${id}` }))),
  );
  const results = await Promise.all(
    envs.map(({ id, runCli }) => runCli('sync', '--repo', repo.url, '--path', id, '--cluster', id)),
  );
  expect(results.map(({ code }) => code)).toEqual([0, 0, 0]);
  for (const { id } of envs)
    expect(await envs[0].readStatusFile('web', id)).toMatchObject({ phase: 'Synced', namespace: id });
});

test('with --schedule, a commit pushed during an upgrade supersedes it and skips no version', async () => {
  const env = await createTestEnvironment();
  const proxy = await startApiProxy(env.kubeconfig);
  const hooked = buildPackageFiles('web', VERSIONS, (version) => [
    buildConfigMap('web', { version }),
    buildHookJob('migrate', 'post-upgrade', `migrate:${version}`, { pod: version === '1.1.0' ? HOLD_ANNOTATIONS : {} }),
  ]);
  await env.repo.commit({ ...hooked, ...env.buildAppFile('web', '1.0.0') });
  const flags = ['--schedule', '* * * * * *', '--listen', '127.0.0.1:0', '--kubeconfig', proxy.kubeconfig];
  env.startCli(['run', '--repo', env.repo.url, ...flags]);
  await waitForStatusFile(env, '1.0.0');
  await env.repo.commit(env.buildAppFile('web', '1.2.0'));
  await waitForRunningPod(env, 'migrate:1.1.0');

  await env.repo.commit(env.buildAppFile('web', '1.3.0'));
  await waitForStatus(env, 'web', { attempted: '1.1.0', target: '1.3.0' });
  await releasePod(env, 'migrate:1.1.0');
  await waitForStatusFile(env, '1.3.0');
  expect(listCreatedImages(proxy.writes, 'jobs')).toEqual(['migrate:1.1.0', 'migrate:1.2.0', 'migrate:1.3.0']);
});
