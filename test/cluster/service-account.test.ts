import { expect, test } from 'vitest';
import { grantPermissions, listNames } from '../support/cluster-objects.ts';
import { createTestEnvironment } from '../support/environment.ts';
import { buildConfigMap, buildDeployment, buildPackageFiles } from '../support/manifests.ts';
import { getPhases } from '../support/sync.ts';

test('an app writes, prunes, corrects drift and reads Secrets as its ServiceAccount, and is Blocked when RBAC denies it', async () => {
  const env = await createTestEnvironment();
  const account = 'serviceAccount: deployer\n';
  await grantPermissions(env, 'deployer', { configmaps: ['*'] });
  await env.kube.create({
    apiVersion: 'v1',
    kind: 'Secret',
    metadata: { name: 'db' },
    stringData: { password: 'open-sesame' },
  });
  await env.repo.commit({
    ...buildPackageFiles('web', ['1.0.0', '1.1.0'], (version) => [buildConfigMap(`web-${version}`)]),
    ...buildPackageFiles('greedy', ['1.0.0'], () => [buildConfigMap('greedy'), buildDeployment('greedy', 'greedy')]),
    ...buildPackageFiles('nosy', ['1.0.0'], () => [buildConfigMap('nosy')]),
    'packages/nosy/1.0.0/params.yaml': 'parameters: [{name: password}]',
    ...env.buildAppFile('web', '1.0.0', account),
    ...env.buildAppFile('greedy', '1.0.0', account),
    ...env.buildAppFile('nosy', '1.0.0', `${account}parameters: {password: {secretRef: {name: db, key: password}}}`),
  });
  expect((await env.sync()).apps).toMatchObject({
    web: { phase: 'Synced' },
    greedy: { phase: 'Blocked', message: expect.stringMatching(/Deployment\/greedy.*deployer.*cannot patch/) },
    nosy: { phase: 'Blocked', message: expect.stringMatching(/deployer.*cannot get/) },
  });
  await env.kube.delete('ConfigMap', 'web-1.0.0');
  await env.sync();
  await env.repo.commit(env.buildAppFile('web', '1.1.0', account));
  await env.sync();
  const writes = (await env.listRequests()).filter(({ write, objectRef }) => write && objectRef.namespace === env.id);
  expect(writes.map(({ verb, objectRef, impersonatedUser }) => [verb, objectRef.name, impersonatedUser])).toEqual(
    [
      ['patch', 'web-1.0.0'],
      ['patch', 'web-1.0.0'],
      ['patch', 'web-1.1.0'],
      ['delete', 'web-1.0.0'],
    ].map((write) => [...write, `system:serviceaccount:${env.id}:deployer`]),
  );
});

test('--require-service-account prevents every write for an app without one, including drift correction and removal', async () => {
  const env = await createTestEnvironment();
  const buildApp = (name, extraYaml = '') => ({
    ...buildPackageFiles(name, ['1.0.0'], () => [buildConfigMap(name)]),
    ...env.buildAppFile(name, '1.0.0', extraYaml),
  });
  await grantPermissions(env, 'deployer', { configmaps: ['*'] });
  await env.repo.commit({ ...buildApp('drifted'), ...buildApp('leaving') });
  await env.sync();
  await env.kube.delete('ConfigMap', 'drifted');
  await env.repo.commit({
    ...buildApp('bare'),
    ...buildApp('proper', 'serviceAccount: deployer'),
    'apps/leaving.yaml': null,
  });
  const result = await env.sync('--require-service-account');
  expect(getPhases(result)).toEqual({ bare: 'Blocked', drifted: 'Blocked', leaving: 'Waiting', proper: 'Synced' });
  expect(result.apps.bare.message).toContain('serviceAccount');
  expect(await listNames(env, 'ConfigMap')).toEqual(['leaving', 'proper']);
});
