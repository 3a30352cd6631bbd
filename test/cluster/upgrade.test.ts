import { expect, test } from 'vitest';
import { createTestEnvironment } from '../support/environment.ts';
import { buildConfigMap, buildDeployment, buildJob, buildPackageFiles } from '../support/manifests.ts';

const web = buildPackageFiles('web', ['1.0.0', '1.1.0', '1.1.1', '1.2.0', '1.3.0'], (version) => [
  buildConfigMap('settings', { colour: 'blue' }),
  buildDeployment('web', `web:${version}`),
  buildJob({ generateName: 'migrate-' }, `migrate:${version}`),
  ...(version === '1.0.0' ? [buildConfigMap('legacy')] : []),
]);

test('a commit upgrades the app through each minor version, and a second sync changes nothing', async () => {
  const env = await createTestEnvironment();
  await env.repo.commit({ ...web, ...env.buildAppFile('web', '1.0.0') });
  expect(await env.sync()).toMatchObject({ code: 0, apps: { web: { phase: 'Synced', installed: '1.0.0' } } });

  const commit = await env.repo.commit(env.buildAppFile('web', '1.3.0'));
  const writes = await env.captureWrites(async () => expect((await env.sync()).code).toBe(0));
  expect(writes).toContain('patch deployments/web');
  expect(writes).not.toContain('patch configmaps/settings');
  expect(await env.kube.get('ConfigMap', 'legacy')).toBeUndefined();
  const status = await env.readStatusFile('web');
  expect(status).toMatchObject({ phase: 'Synced', installed: '1.3.0', target: '1.3.0', remaining: [], commit });
  expect(status.steps.map(({ version }) => version)).toEqual(['1.0.0', '1.1.1', '1.2.0', '1.3.0']);
  const migrations = (await env.kube.list('Job')).map(({ spec }) => spec.template.spec.containers[0].image);
  expect(migrations.sort()).toEqual(['migrate:1.0.0', 'migrate:1.1.1', 'migrate:1.2.0', 'migrate:1.3.0']);

  const commits = await env.repo.log('rungs-status');
  await env.repo.commit({ 'notes.md': 'No input of any app.' });
  expect(await env.captureWrites(async () => expect((await env.sync()).code).toBe(0))).toEqual([]);
  expect(await env.repo.log('rungs-status')).toEqual(commits);
});
