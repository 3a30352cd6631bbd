import { expect, test } from 'vitest';
import { getUid } from '../support/cluster-objects.ts';
import { createTestEnvironment } from '../support/environment.ts';
import { buildConfigMap, buildPackage } from '../support/manifests.ts';
import { commitAndCaptureWrites, commitAndSync } from '../support/sync.ts';

test('apps share an identical object until the last drops it, and an app that renders it differently is Blocked', async () => {
  const env = await createTestEnvironment();
  const buildCoOwner = (name) => ({
    ...buildPackage(name, {
      '1.0.0': [buildConfigMap(name), buildConfigMap('common', { a: 'b' })],
      '1.1.0': [buildConfigMap(name)],
    }),
    ...env.buildAppFile(name, '1.0.0'),
  });
  await commitAndSync(env, { ...buildCoOwner('one'), ...buildCoOwner('two') });

  const conflicting = {
    ...buildPackage('conflicting', { '1.0.0': [buildConfigMap('common', { a: 'c' })] }),
    ...env.buildAppFile('conflicting', '1.0.0'),
  };
  const { apps, writes } = await commitAndCaptureWrites(
    env,
    { ...conflicting, ...env.buildAppFile('one', '1.1.0') },
    1,
  );
  expect(apps).toMatchObject({
    one: { phase: 'Synced', installed: '1.1.0' },
    two: { phase: 'Synced' },
    conflicting: {
      phase: 'Blocked',
      message: expect.stringMatching(/ConfigMap\/common in conflicting 1\.0\.0 differs.* (one|two) /),
    },
  });
  expect(writes).toEqual([]);

  const last = await commitAndCaptureWrites(env, {
    'apps/conflicting.yaml': null,
    ...env.buildAppFile('two', '1.1.0'),
  });
  expect(last.writes).toEqual(['delete configmaps/common']);
});

test('an object that moves to another app keeps its UID, also when its content changes', async () => {
  const env = await createTestEnvironment();
  const buildTransferredObjects = (value) => [buildConfigMap('same'), buildConfigMap('changed', { value })];
  await commitAndSync(env, {
    ...buildPackage('old-owner', {
      '1.0.0': [buildConfigMap('old-owner'), ...buildTransferredObjects('old')],
      '1.1.0': [buildConfigMap('old-owner')],
    }),
    ...buildPackage('new-owner', {
      '1.0.0': [buildConfigMap('new-owner')],
      '1.1.0': [buildConfigMap('new-owner', { on: 'the way' })],
      '1.2.0': [buildConfigMap('new-owner'), ...buildTransferredObjects('new')],
    }),
    ...env.buildAppFile('old-owner', '1.0.0'),
    ...env.buildAppFile('new-owner', '1.0.0'),
  });
  const listUids = () => Promise.all(['same', 'changed'].map((name) => getUid(env, 'ConfigMap', name)));
  const before = await listUids();
  await commitAndSync(env, { ...env.buildAppFile('old-owner', '1.1.0'), ...env.buildAppFile('new-owner', '1.2.0') });
  expect(await env.captureWrites(() => commitAndSync(env, {}))).toEqual([]);
  expect(before).toEqual([expect.any(String), expect.any(String)]);
  expect(await listUids()).toEqual(before);
  expect((await env.kube.get('ConfigMap', 'changed')).data).toEqual({ value: 'new' });
});

test('renaming an app file while keeping its name changes nothing', async () => {
  const env = await createTestEnvironment();
  await commitAndSync(env, {
    ...buildPackage('web', { '1.0.0': [buildConfigMap('web')] }),
    ...env.buildAppFile('web', '1.0.0'),
  });
  const { apps, writes } = await commitAndCaptureWrites(env, {
    'apps/web.yaml': null,
    ...env.buildAppFile('a/shop', '1.0.0', 'name: web'),
  });
  expect({ apps: Object.keys(apps), writes }).toEqual({ apps: ['web'], writes: [] });
});
