import { join } from 'node:path';
import { expect, test } from 'vitest';
import { createTestEnvironment } from '../support/environment.ts';
import { buildChartDirectory } from '../support/gitops.ts';
import { buildConfigMap, buildDeployment, buildPackageFiles, serializeManifests } from '../support/manifests.ts';
import { requireProgram } from '../support/programs.ts';
import { applyWithKubectl, runTool } from '../support/tools.ts';

test('apps with `path` are adopted without a version, and follow their directories and bases', async () => {
  const env = await createTestEnvironment();
  Object.assign(env.processEnv, {
    RUNGS_HELM: await requireProgram('helm'),
    RUNGS_KUSTOMIZE: await requireProgram('kustomize'),
  });
  const buildAppFile = (name, text) => ({ [`apps/${name}.yaml`]: `namespace: ${env.id}\n${text}\n` });
  const buildFiles = (value) => ({
    'manifests/plain/all.yaml': serializeManifests(buildDeployment('plain', `plain:${value}`)),
    'base/all.yaml': serializeManifests(buildConfigMap('base', { value })),
  });
  await env.repo.commit({
    ...buildFiles('1'),
    ...buildChartDirectory('manifests/chart'),
    'manifests/overlay/kustomization.yaml': 'resources: [../../base]\n',
    'base/kustomization.yaml': 'resources: [all.yaml]\n',
    ...buildAppFile('plain', 'path: manifests/plain'),
    ...buildAppFile('overlay', 'path: ./manifests/overlay/'),
    ...buildAppFile('chart', 'path: manifests/chart\nreleaseName: legacy'),
  });
  await runTool(env, 'helm', [
    'install',
    'legacy',
    join(env.repo.dir, 'manifests/chart'),
    '-n',
    env.id,
    '--create-namespace',
  ]);
  await applyWithKubectl(env, serializeManifests(buildDeployment('plain', 'plain:1')));
  expect(await env.runCli('lint', env.repo.dir)).toMatchObject({ code: 0 });
  expect((await env.runCli('bump', '--dir', env.repo.dir)).stdout).toContain('has no version to raise');

  const synced = { phase: 'Synced', installed: 'unversioned', message: 'The app is healthy.' };
  expect((await env.sync()).apps).toMatchObject({ plain: synced, overlay: synced, chart: synced });
  expect((await env.kube.list('ReplicaSet')).length).toBe(2);
  expect(await runTool(env, 'helm', ['list', '-q', '-n', env.id])).toBe('');
  expect(await env.captureWrites(() => env.sync())).toEqual([]);

  await env.repo.commit(buildFiles('2'));
  const updated = await env.sync();
  expect(updated.code).toBe(0);
  expect(updated.stderr).toContain('Applying changes');
  expect(updated.stderr).not.toMatch(/"msg":.*unversioned/);
  expect((await env.kube.get('ConfigMap', 'base')).data).toEqual({ value: '2' });
  expect((await env.kube.get('Deployment', 'plain')).spec.template.spec.containers[0].image).toBe('plain:2');

  await env.repo.commit({
    ...buildPackageFiles('plain', ['2.0.0', '2.1.0', '2.2.0'], (version) => [
      buildDeployment('plain', `plain:${version}`),
    ]),
    ...buildAppFile('plain', 'version: 2.2.0'),
    ...buildAppFile('overlay', 'path: manifests/missing'),
    ...buildAppFile('chart', 'path: manifests/chart'),
  });
  const buildBlocked = (text) => ({ phase: 'Blocked', message: expect.stringContaining(text) });
  expect((await env.sync()).apps).toMatchObject({
    plain: buildBlocked('the version to upgrade from is not known'),
    overlay: buildBlocked('There is no directory manifests/missing'),
    chart: buildBlocked('releaseName: legacy'),
  });

  await env.repo.commit(buildAppFile('plain', 'version: 2.2.0\nadopt: {version: 2.0.0}'));
  const { steps } = (await env.sync()).apps.plain;
  expect(steps.map(({ version }) => version).slice(-2)).toEqual(['2.1.0', '2.2.0']);
});
