import { expect, onTestFinished, test } from 'vitest';
import { startSandbox } from '../../src/sandbox/index.ts';
import { createTestEnvironment } from '../support/environment.ts';
import { buildHookJob, FAIL_ANNOTATIONS, HOLD_ANNOTATIONS, releasePod, waitForRunningPod } from '../support/hooks.ts';
import { buildDeployment, buildPackageFiles, buildVersionedPackage } from '../support/manifests.ts';
import { getSharedSandbox } from '../support/sandbox.ts';
import { listStepVersions } from '../support/sync.ts';

async function createOwnCluster() {
  const starting = startSandbox({ env: process.env });
  onTestFinished(async () => (await starting).stop());
  return createTestEnvironment({ ...(await starting), cli: getSharedSandbox().cli });
}

test('a wave waits for each leader to confirm its soak, halts while one is Degraded, and resumes', async () => {
  const envs = {
    canary: await createTestEnvironment(),
    staging: await createOwnCluster(),
    prod: await createOwnCluster(),
  };
  const { canary, prod } = envs;
  const { repo } = canary;
  const buildArgs = (name) => ['--path', `clusters/${name}`, '--cluster', name];
  const syncCluster = async (name) => (await envs[name].sync('--repo', repo.url, ...buildArgs(name))).apps.web;
  const readStatus = (name) => canary.readStatusFile('web', name);
  const buildAppFile = (name, version, extraYaml = '') => ({
    [`clusters/${name}/web.yaml`]: `version: ${version}\nnamespace: ${envs[name].id}\n${extraYaml}`,
  });
  await repo.commit({
    ...buildPackageFiles('web', ['1.0.0', '1.1.0', '1.2.0'], (version) => [
      buildDeployment('web', `web:${version}`),
      ...(version === '1.1.0' ? [buildHookJob('migrate', 'pre', 'migrate', { pod: HOLD_ANNOTATIONS })] : []),
    ]),
    ...buildAppFile('canary', '1.2.0'),
    ...buildAppFile('staging', '1.2.0'),
    ...buildAppFile('prod', '1.0.0'),
  });
  canary.startController(...buildArgs('canary'));
  await Promise.all([syncCluster('staging'), syncCluster('prod')]);

  await repo.commit(buildAppFile('prod', '1.2.0', 'after: {cluster: [canary, staging], soak: 3s}'));
  expect(await syncCluster('prod')).toMatchObject({
    phase: 'Waiting',
    awaits: ['canary', 'staging'].map((cluster) => ({ cluster, version: '1.2.0', soakMs: 3000 })),
  });
  await expect.poll(() => readStatus('canary')).toHaveProperty('soakConfirmedAt');
  const soakEnd = Date.parse((await readStatus('staging')).healthySince) + 3000;
  await expect.poll(() => Date.now()).toBeGreaterThan(soakEnd);
  // The soak has elapsed in staging, where Rungs is not running.
  expect(await syncCluster('prod')).toMatchObject({
    installed: '1.0.0',
    awaits: [{ cluster: 'staging' }],
    wait: { gate: 'promotion', cluster: 'staging', until: new Date(soakEnd).toISOString() },
  });
  expect(await syncCluster('staging')).toHaveProperty('soakConfirmedAt');
  const commits = await repo.log('rungs-status');
  expect(await syncCluster('staging')).toHaveProperty('soakConfirmedAt');
  expect(await repo.log('rungs-status')).toEqual(commits);

  // The leader fails after this sync has polled git.
  const upgrading = syncCluster('prod');
  await waitForRunningPod(prod, 'migrate');
  const { metadata } = await waitForRunningPod(canary, 'web:1.2.0');
  await canary.kube.patch('Pod', metadata.name, { metadata: { annotations: FAIL_ANNOTATIONS } });
  await expect.poll(() => readStatus('canary')).toMatchObject({ phase: 'Degraded' });
  expect(await readStatus('canary')).not.toHaveProperty('soakConfirmedAt');
  await releasePod(prod, 'migrate');
  expect(await upgrading).toMatchObject({
    phase: 'Waiting',
    installed: '1.1.0',
    wait: { gate: 'halt', cluster: 'canary' },
    message: expect.stringContaining('is Degraded'),
  });

  prod.startControllerFrom(repo.url, ...buildArgs('prod'));
  await canary.kube.delete('Pod', metadata.name);
  await expect.poll(() => readStatus('prod')).toMatchObject({ phase: 'Synced', installed: '1.2.0' });
  expect(listStepVersions(await readStatus('prod'))).toEqual(['1.0.0', '1.1.0', '1.2.0']);
});

test('a cycle and an unknown leader are named in status and by lint', async () => {
  const [east, west] = [await createTestEnvironment(), await createTestEnvironment()];
  const { repo } = east;
  await repo.commit({
    ...buildVersionedPackage('web'),
    ...buildVersionedPackage('db'),
    'clusters/east/web.yaml': 'version: 1.0.0\nafter: {cluster: west}\n',
    'clusters/west/web.yaml': 'version: 1.0.0\nafter: {cluster: east}\n',
    'clusters/west/db.yaml': 'version: 1.0.0\nafter:\n  cluster:\n    - eats\n',
  });
  await east.sync('--path', 'clusters/east', '--cluster', 'east');
  const { apps } = await west.sync('--repo', repo.url, '--path', 'clusters/west', '--cluster', 'west');
  expect(apps.web.message).toContain('wait for each other (west → east → west)');
  expect(apps.db.message).toContain('no cluster "eats" (did you mean east?)');
  expect(JSON.parse((await east.runCli('lint', repo.dir, '-o', 'json')).stdout).problems).toMatchObject([
    { code: 'DependencyCycle', at: { file: 'clusters/east/web.yaml', line: 2 } },
    { warning: true, at: { file: 'clusters/west/db.yaml', line: 4 }, fix: 'Did you mean east?' },
    { code: 'DependencyCycle', at: { file: 'clusters/west/web.yaml', line: 2 } },
  ]);
});
