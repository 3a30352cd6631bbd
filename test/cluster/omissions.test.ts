import { expect, test } from 'vitest';
import { createTestEnvironment } from '../support/environment.ts';
import { buildHookJob } from '../support/hooks.ts';
import { buildConfigMap, buildVersionedPackage, serializeManifests } from '../support/manifests.ts';
import { runPlan } from '../support/plan.ts';
import { commitAndCaptureWrites, commitAndSync, expectNoOpSync } from '../support/sync.ts';

const EXTRA = serializeManifests(buildConfigMap('extra'));

test.each([
  ['packages/web/1.0.0/extra.yaml', EXTRA, '1.0.0'],
  ['packages/web/package.yaml', 'upgrade: {step: every}\n', '1.0.0'],
  ['packages/web/1.1.0/extra.yaml', EXTRA, '1.2.0'],
])('emptying %s blocks the app with no write', async (file, text, target) => {
  const env = await createTestEnvironment();
  await commitAndSync(env, { ...buildVersionedPackage('web'), [file]: text, ...env.buildAppFile('web', '1.0.0') });
  const { apps, writes } = await commitAndCaptureWrites(env, { [file]: '', ...env.buildAppFile('web', target) }, 1);
  expect(apps.web).toMatchObject({ phase: 'Blocked', installed: '1.0.0', message: expect.stringContaining(file) });
  expect(writes).toEqual([]);
});

test('empty files that change nothing leave an installed app Synced, and its drift is corrected', async () => {
  const env = await createTestEnvironment();
  await commitAndSync(env, { ...buildVersionedPackage('web'), ...env.buildAppFile('web', '1.0.0') });
  await commitAndSync(env, { 'packages/web/package.yaml': '', 'packages/web/1.0.0/extra.yaml': '' });
  await expectNoOpSync(env);
  await env.kube.delete('ConfigMap', 'web');
  expect((await env.sync()).apps.web.phase).toBe('Synced');
  expect((await env.kube.get('ConfigMap', 'web')).data).toEqual({ version: '1.0.0' });
});

test('plan names ignored files, a stepped-over hook, and a dependency that is no app', async () => {
  const env = await createTestEnvironment();
  await commitAndSync(env, {
    ...buildVersionedPackage('web', ['1.0.0', '1.1.0', '1.1.1']),
    ...buildVersionedPackage('api'),
    'packages/web/1.1.0/hook.yaml': serializeManifests(buildHookJob('migrate', 'pre-upgrade', 'migrate')),
    'packages/web/1.1.1/m.yam': EXTRA,
    ...env.buildAppFile('web', '1.0.0'),
    ...env.buildAppFile('api', '1.0.0'),
  });
  await env.repo.commit({
    ...env.buildAppFile('web', '1.1.1'),
    ...env.buildAppFile('api', '1.0.0', 'dependsOn: [db]\n'),
    'apps/db.yam': 'version: 1.0.0\n',
  });
  for (const flags of [[], ['--live']]) {
    const { apps, clusters } = await runPlan(env, ...flags);
    expect(apps.web).toMatchObject({
      action: 'walk',
      problems: [
        { warning: true, at: { file: 'packages/web/1.1.1/m.yam' } },
        { warning: true, message: expect.stringContaining('Job/migrate of 1.1.0 does not run') },
      ],
    });
    expect(clusters[0].notes.join('\n')).toMatch(/db\.yam looks like an app file.*api depends on db/s);
  }
});
