import { mkdir, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { parse } from 'yaml';
import { startSandbox } from '../../src/sandbox/index.ts';
import { createTestEnvironment } from '../support/environment.ts';
import { startGitea } from '../support/gitea.ts';
import { buildConfigMap, buildJob, buildPackageFiles } from '../support/manifests.ts';
import { runWithoutCluster } from '../support/plan.ts';
import { getSharedSandbox } from '../support/sandbox.ts';
import { listStepVersions } from '../support/sync.ts';

const SOAK_MS = 3000;

function buildReleases(...versions) {
  return buildPackageFiles('web', versions, (version) => [
    buildConfigMap('web', { version, text: 'Thanks, @ops!\n```\n</details>\n' }),
    ...(version === '1.3.0'
      ? [buildJob({ generateName: 'migrate-' }, 'migrate', { pod: { 'sandbox.rungs.dev/fail': 'Error' } })]
      : []),
  ]);
}

test('a version goes from a pull request on Gitea through staging to prod, and a failure stops at staging', {
  timeout: 600_000,
}, async () => {
  const starting = startSandbox({ env: process.env });
  onTestFinished(async () => (await starting).stop());
  const [gitea, sandbox] = await Promise.all([startGitea(), starting]);
  const envs = {
    staging: await createTestEnvironment(),
    prod: await createTestEnvironment({ ...sandbox, cli: getSharedSandbox().cli }),
  };
  const { staging, prod } = envs;
  const { repo } = staging;
  for (const { processEnv } of [staging, prod])
    Object.assign(processEnv, { RUNGS_GIT_TOKEN: gitea.token, RUNGS_FORGE: 'gitea' });
  const git = (...args) => repo.git(...gitea.header, ...args);
  await git('remote', 'set-url', 'origin', gitea.url);
  async function pushFiles(files) {
    for (const [path, text] of Object.entries(files)) {
      await mkdir(dirname(join(repo.dir, path)), { recursive: true });
      await writeFile(join(repo.dir, path), text);
    }
    await git('add', '--all');
    await git('commit', '--quiet', '--message', 'Change files');
    await git('push', '--quiet', 'origin', 'HEAD');
  }
  const buildSourceArgs = (name) => ['--repo', gitea.url, '--path', `clusters/${name}`, '--cluster', name];
  const syncCluster = async (name) =>
    JSON.parse((await envs[name].runCli('sync', ...buildSourceArgs(name), '-o', 'json')).stdout).apps[0];
  const readStatus = async (name) => parse(await gitea.repo('GET', `/raw/${name}/web.yaml?ref=rungs-status`));
  async function runBump(...args) {
    const { code, stdout, stderr } = await runWithoutCluster(
      staging,
      'bump',
      '--pr',
      '--dir',
      repo.dir,
      '-o',
      'json',
      ...args,
    );
    expect(code, stdout + stderr).toBe(0);
    return JSON.parse(stdout).pullRequests;
  }
  async function mergePullRequest(number) {
    // Gitea works out in the background whether it can be merged.
    await expect
      .poll(() => gitea.repo('POST', `/pulls/${number}/merge`, { Do: 'squash' }), { interval: 500 })
      .toBeDefined();
    await git('pull', '--quiet', '--ff-only', 'origin', 'main');
    return git('rev-parse', 'HEAD');
  }

  const buildProdFile = (extraYaml = '') => `version: 1.0.0 # reviewed\nnamespace: ${prod.id}\n${extraYaml}`;
  await pushFiles({
    ...buildReleases('1.0.0', '1.1.0', '1.1.1', '1.2.0'),
    'clusters/staging/web.yaml': `version: "1.0.0"\nnamespace: ${staging.id}\n`,
    'clusters/prod/web.yaml': buildProdFile(),
  });
  await Promise.all([syncCluster('staging'), syncCluster('prod')]);
  await pushFiles({ 'clusters/prod/web.yaml': buildProdFile(`after: {cluster: staging, soak: ${SOAK_MS / 1000}s}\n`) });

  expect(await runBump('web', '--to', '1.1.0')).toMatchObject([{ app: 'web', number: 1, result: 'opened' }]);
  expect(await runBump()).toMatchObject([{ number: 1, result: 'updated' }]);
  expect(await runBump()).toMatchObject([{ number: 1, result: 'unchanged' }]);
  expect(await git('status', '--porcelain')).toBe('');
  const [request, ...others] = await gitea.repo('GET', '/pulls');
  expect([request.title, others]).toEqual(['Bump web to 1.2.0', []]);
  expect(request.body).toContain('| prod | web | 1.0.0 → 1.1.1 → 1.2.0 | 2 steps, waits |');

  await git('fetch', '--quiet', 'origin');
  await git('switch', '--quiet', request.head.ref);
  const postPlanComment = () => runWithoutCluster(staging, 'plan', repo.dir, '--comment');
  expect(await postPlanComment()).toMatchObject({ code: 0, stderr: expect.stringContaining('#1 is created') });
  await pushFiles({
    'packages/web/1.2.0/more.yaml': JSON.stringify(buildConfigMap('more', { text: 'Ask @ops\n```\n<h1>loud</h1>\n' })),
  });
  expect(await postPlanComment()).toMatchObject({ code: 0, stderr: expect.stringContaining('#1 is updated') });
  const comments = await gitea.repo('GET', '/issues/1/comments');
  expect(comments).toMatchObject([{ body: expect.stringContaining('Ask @ops') }]);
  const html = await gitea.api('POST', '/markdown', { Text: comments[0].body, Mode: 'comment', Context: '/ops/fleet' });
  expect(html).toContain('<details>');
  expect(html).not.toMatch(/<h1|class="mention"/);
  expect(await runBump()).toMatchObject([{ number: 1, result: 'edited' }]);
  await git('switch', '--quiet', 'main');

  const merged = await mergePullRequest(1);
  expect(await syncCluster('prod')).toMatchObject({
    phase: 'Waiting',
    installed: '1.0.0',
    message: expect.stringContaining('staging'),
  });
  const leader = await syncCluster('staging');
  expect(listStepVersions(leader)).toEqual(['1.0.0', '1.1.1', '1.2.0']);

  // A patch that staging never ran comes out before prod starts.
  await pushFiles(buildReleases('1.1.2', '1.3.0'));
  prod.startCli([
    'run',
    ...buildSourceArgs('prod'),
    '--interval',
    '500ms',
    '--listen',
    '127.0.0.1:0',
    '--commit-status',
  ]);
  await expect.poll(() => syncCluster('staging'), { interval: 500 }).toHaveProperty('soakConfirmedAt');
  await expect.poll(() => readStatus('prod'), { interval: 500 }).toMatchObject({ phase: 'Synced', installed: '1.2.0' });
  const follower = await readStatus('prod');
  expect(listStepVersions(follower)).toEqual(listStepVersions(leader));
  expect(Date.parse(follower.steps[1].started)).toBeGreaterThanOrEqual(Date.parse(leader.healthySince) + SOAK_MS);
  const listCommitStatuses = async (commit) => (await gitea.repo('GET', `/commits/${commit}/status`)).statuses;
  await expect
    .poll(() => listCommitStatuses(merged), { interval: 500 })
    .toMatchObject([{ context: 'rungs/prod', status: 'success' }]);

  await gitea.repo('DELETE', `/branches/${request.head.ref}`);
  expect(await runBump()).toMatchObject([{ number: 2, result: 'opened' }]);
  await gitea.repo('PATCH', '/pulls/2', { state: 'closed' });
  expect(await runBump()).toMatchObject([{ number: 2, result: 'declined' }]);
  await gitea.repo('PATCH', '/pulls/2', { state: 'open' });
  const failing = await mergePullRequest(2);
  expect(await syncCluster('staging')).toMatchObject({ phase: 'Failed', attempted: '1.3.0' });
  await expect
    .poll(() => readStatus('prod'), { interval: 500 })
    .toMatchObject({ phase: 'Waiting', message: expect.stringContaining('and is Failed') });
  await expect.poll(() => listCommitStatuses(failing), { interval: 500 }).toMatchObject([{ status: 'pending' }]);
  expect((await prod.kube.get('ConfigMap', 'web')).data.version).toBe('1.2.0');
  expect(await prod.kube.list('Job')).toEqual([]);
});
