import { expect, test } from 'vitest';
import { createTestEnvironment } from '../support/environment.ts';
import { buildConfigMap, buildNamespace, buildPackage, buildVersionedPackage } from '../support/manifests.ts';
import { runPlan } from '../support/plan.ts';

test('the plan and the sync agree on a deletion that a Pod delays, and on an app that is not a rename', async () => {
  const env = await createTestEnvironment();
  await env.repo.commit({
    ...buildPackage('web', {
      '1.0.0': [buildConfigMap('web'), buildConfigMap('legacy')],
      '1.1.0': [buildConfigMap('web')],
    }),
    ...buildVersionedPackage('old'),
    ...env.buildAppFile('web', '1.0.0'),
    ...env.buildAppFile('old', '1.0.0'),
    ...env.buildAppFile('sibling', '1.0.0', 'package: old\nsuspend: true\n'),
  });
  await env.sync();
  const container = { name: 'main', image: 'reader:1', envFrom: [{ configMapRef: { name: 'legacy' } }] };
  await env.kube.create({
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: { name: 'reader' },
    spec: { containers: [container] },
  });
  await env.repo.commit({ ...env.buildAppFile('web', '1.1.0'), 'apps/old.yaml': null });

  const [offline, live] = [await runPlan(env), await runPlan(env, '--live')];
  for (const { apps } of [offline, live]) expect(apps.old).toMatchObject({ action: 'remove', problems: [] });
  expect(live.apps.web.steps[0].changes).toMatchObject([{ action: 'prune', referencedBy: 'reader' }]);
  const colored = await env.startCli(['plan', env.repo.dir, '--live'], { env: { FORCE_COLOR: '1' } }).done;
  expect(colored.stdout).toContain('\u001b[31m    prune ConfigMap/legacy');

  const { stderr, apps } = await env.sync('--log-level', 'info');
  expect(stderr).toContain('0 deleted, 1 not deleted: ConfigMap/legacy (in use by Pod/reader)');
  expect(apps).toMatchObject({ old: { message: expect.stringMatching(/^Removed/) }, sibling: { phase: 'Suspended' } });
});

test('an adoption that changes no value is not shown as an update', async () => {
  const env = await createTestEnvironment();
  const objects = [buildConfigMap('first', { size: 'small' }), buildConfigMap('second', { size: 'large' })];
  for (const object of [buildNamespace(env.id), ...objects]) await env.kube.create(object);
  await env.repo.commit({
    ...buildPackage('web', { '1.0.0': objects }),
    ...env.buildAppFile('web', '1.0.0', 'adopt: {version: 1.0.0}\n'),
  });
  const { stdout } = await env.runCli('plan', env.repo.dir, '--live');
  expect(stdout).toContain('1.0.0: 2 to adopt (no value changes), 0 unchanged');
  expect(stdout).not.toContain('\u001b');
});
