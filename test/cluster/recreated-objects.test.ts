import { expect, test } from 'vitest';
import { createTestEnvironment } from '../support/environment.ts';
import { buildConfigMap, buildJob, buildNamespace, buildPackage } from '../support/manifests.ts';
import { commitAndCaptureWrites, commitAndSync } from '../support/sync.ts';

test('a Job whose template changes, and a binding whose roleRef does, are replaced', async () => {
  const env = await createTestEnvironment();
  const buildRoleBinding = (name) => ({
    apiVersion: 'rbac.authorization.k8s.io/v1',
    kind: 'RoleBinding',
    metadata: { name: 'web' },
    roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind: 'ClusterRole', name },
  });
  const web = buildPackage('web', {
    '1.0.0': [buildJob({ name: 'seed' }, 'seed:1'), buildRoleBinding('view')],
    '1.1.0': [buildJob({ name: 'seed' }, 'seed:2'), buildRoleBinding('edit')],
  });
  await commitAndSync(env, { ...web, ...env.buildAppFile('web', '1.0.0') });
  await commitAndSync(env, env.buildAppFile('web', '1.1.0'));
  expect((await env.kube.get('RoleBinding', 'web')).roleRef.name).toBe('edit');
  expect(await env.kube.get('Job', 'seed')).toMatchObject({
    spec: { template: { spec: { containers: [{ image: 'seed:2' }] } } },
    status: { succeeded: 1 },
  });
});

test('an unchanged Job never runs again, even after its TTL removed it', async () => {
  const env = await createTestEnvironment();
  const seed = buildJob({ name: 'seed' }, 'seed', { spec: { ttlSecondsAfterFinished: 0 } });
  const web = buildPackage('web', { '1.0.0': [seed], '1.1.0': [seed, buildConfigMap('new')] });
  await commitAndSync(env, { ...web, ...env.buildAppFile('web', '1.0.0') });
  await expect.poll(() => env.kube.get('Job', 'seed')).toBeUndefined();
  expect((await commitAndCaptureWrites(env, env.buildAppFile('web', '1.1.0'))).writes).toEqual([
    'patch configmaps/new',
  ]);
});

test('a step does not treat a terminating object as applied', async () => {
  const env = await createTestEnvironment();
  const web = buildPackage('web', {
    '1.0.0': [buildNamespace(env.id), buildConfigMap('web')],
    '1.1.0': [buildConfigMap('web')],
  });
  await commitAndSync(env, { ...web, ...env.buildAppFile('web', '1.0.0') });
  await env.kube.patch('ConfigMap', 'web', { metadata: { finalizers: ['example.com/slow'] } });
  await env.kube.delete('ConfigMap', 'web');

  await env.repo.commit(env.buildAppFile('web', '1.1.0'));
  const running = env.startCli(['sync', '--repo', env.repo.url]);
  await expect.poll(() => running.stderr).toContain('it is being deleted');
  await env.kube.patch('ConfigMap', 'web', { metadata: { finalizers: null } });
  expect((await running.done).code).toBe(0);
  expect(await env.kube.get('ConfigMap', 'web')).toBeDefined();
});
