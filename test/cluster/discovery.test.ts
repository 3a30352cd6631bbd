import { expect, onTestFinished, test } from 'vitest';
import { fetchAggregatedResources } from '../../src/kube/aggregated-discovery.ts';
import { createApiClient, Discovery } from '../../src/kube/index.ts';
import { startApiProxy } from '../support/api-proxy.ts';
import { buildPackages, commitAndExpect } from '../support/apps.ts';
import { listNames } from '../support/cluster-objects.ts';
import { createTestEnvironment } from '../support/environment.ts';
import { buildHookMetadata } from '../support/hooks.ts';
import { buildConfigMap, buildWidgetCrd } from '../support/manifests.ts';

test('aggregated discovery lists the same resources as the discovery of each API version', async () => {
  const env = await createTestEnvironment();
  const client = await createApiClient({ kubeconfig: env.kubeconfig });
  onTestFinished(() => client.close());
  const group = `${env.id}.example.com`;
  await env.kube.create(buildWidgetCrd(group));
  await expect.poll(() => new Discovery(client).findInGroup(group, 'Widget')).toBeDefined();

  // Other tests create and delete CRDs meanwhile.
  const isStable = (apiVersion) =>
    new RegExp(`^([a-z]+|(\\w+\\.authorization|\\w+)\\.k8s\\.io|${RegExp.escape(group)})/`).test(apiVersion);
  const describe = ({ kind, plural, namespaced, verbs }) => `${kind} ${plural} ${namespaced} ${verbs.toSorted()}`;
  const { groups } = await client.request({ method: 'GET', path: '/apis' });
  const apiVersions = groups.flatMap(({ versions }) => versions.map(({ groupVersion }) => groupVersion));
  expect(apiVersions).toEqual(expect.arrayContaining(['apps/v1', `${group}/v1`]));
  const aggregated = await fetchAggregatedResources(client);
  for (const apiVersion of apiVersions.filter(isStable)) {
    const { resources } = await client.request({ method: 'GET', path: `/apis/${apiVersion}` });
    const expected = resources
      .filter(({ name }) => !name.includes('/'))
      .map((resource) => describe({ ...resource, plural: resource.name }));
    expect(aggregated.get(apiVersion)?.map(describe).sort(), apiVersion).toEqual(expected.sort());
  }
});

test('deleting several hooks of one phase lists each kind once', async () => {
  const env = await createTestEnvironment();
  const proxy = await startApiProxy(env.kubeconfig);
  env.processEnv.KUBECONFIG = proxy.kubeconfig;
  const hooks = ['first', 'second', 'third'].map((name) =>
    buildConfigMap(name, {}, buildHookMetadata(name, 'post-install', { policy: 'hook-succeeded' })),
  );
  await commitAndExpect(
    env,
    { ...buildPackages({ web: { '1.0.0': [buildConfigMap('web'), ...hooks] } }), ...env.buildAppFile('web', '1.0.0') },
    { web: 'Synced 1.0.0' },
  );
  expect(await listNames(env, 'ConfigMap')).toEqual(['web']);
  const lists = proxy.readPaths.filter((path) => new RegExp(`/namespaces/${env.id}/[a-z]+$`).test(path));
  expect(lists).toContain(`/api/v1/namespaces/${env.id}/persistentvolumeclaims`);
  // Pods are listed once more, in full, for their references.
  expect(lists.filter((path, index) => lists.indexOf(path) < index)).toEqual([`/api/v1/namespaces/${env.id}/pods`]);
});
