import { expect, test } from 'vitest';
import { createTestEnvironment } from '../support/environment.ts';
import { buildConfigMap, buildPackage, buildWidget, buildWidgetCrd } from '../support/manifests.ts';
import { commitAndSync } from '../support/sync.ts';

const STATUS_SUBRESOURCE = { subresource: 'status' };

test('a resource that reports Ready for its previous generation is not healthy yet', async () => {
  const env = await createTestEnvironment();
  const group = `${env.id}.example.com`;
  const buildObjects = (size) => [buildWidgetCrd(group), buildWidget(`${group}/v1`, 'one', { size })];
  const setReady = (observedGeneration) => {
    const conditions = [{ type: 'Ready', status: 'True', observedGeneration }];
    return env.kube.patch(`Widget@${group}/v1`, 'one', { status: { conditions } }, STATUS_SUBRESOURCE);
  };
  await commitAndSync(env, {
    ...buildPackage('web', { '1.0.0': buildObjects(1), '1.1.0': buildObjects(2) }),
    ...env.buildAppFile('web', '1.0.0'),
  });
  await setReady(1);

  await env.repo.commit(env.buildAppFile('web', '1.1.0'));
  const running = env.startCli(['sync', '--repo', env.repo.url]);
  await expect.poll(() => running.stderr).toContain('Widget/one has a change that its controller has not seen yet');
  expect((await env.getInstallation('web')).status.installed).toBe('1.0.0');
  await setReady(2);
  expect((await running.done).code).toBe(0);
});

test('a health rule with `all` evaluates objects that the app does not own, also for a kind given without its group', async () => {
  const env = await createTestEnvironment();
  const group = `${env.id}.example.com`;
  const kind = `Volume${env.id}`;
  const definition = buildWidgetCrd(group, ['v1'], { spec: { names: { kind, plural: 'widgets' } } });
  const rule = { kind, all: true, ready: 'status.state == "healthy"', failed: 'status.state == "faulted"' };
  await commitAndSync(env, {
    ...buildPackage('web', { '1.0.0': [definition, buildConfigMap('a')], '1.1.0': [definition, buildConfigMap('b')] }),
    'packages/web/package.yaml': JSON.stringify({ health: [rule] }),
    ...env.buildAppFile('web', '1.0.0'),
  });
  await env.kube.create({ ...buildWidget(`${group}/v1`, 'theirs'), kind });
  const setState = (state) =>
    env.kube.patch(`${kind}@${group}/v1`, 'theirs', { status: { state } }, STATUS_SUBRESOURCE);

  await setState('faulted');
  const { apps } = await commitAndSync(env, env.buildAppFile('web', '1.1.0'), 1);
  expect(apps.web).toMatchObject({
    installed: '1.0.0',
    message: expect.stringMatching(/theirs has failed by the rule/),
  });
  await setState('healthy');
  expect((await commitAndSync(env, {})).apps.web.installed).toBe('1.1.0');
});
