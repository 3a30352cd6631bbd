import { expect, test } from 'vitest';
import { startApiProxy } from '../support/api-proxy.ts';
import { listNames } from '../support/cluster-objects.ts';
import { createTestEnvironment } from '../support/environment.ts';
import { HOLD_ANNOTATIONS, listCreatedImages, releasePod, waitForRunningPod } from '../support/hooks.ts';
import { buildConfigMap, buildDeployment, buildJob, buildPackage } from '../support/manifests.ts';

function annotate(object, annotations) {
  const entries = Object.entries(annotations).map(([name, value]) => [`argocd.argoproj.io/${name}`, value]);
  return { ...object, metadata: { ...object.metadata, annotations: Object.fromEntries(entries) } };
}

function buildArgoHook(name, hook, annotations = {}) {
  return annotate(buildJob({ name }, name), { hook, ...annotations });
}

test('phases and sync waves run in order, and each wave waits for the health of the earlier ones', async () => {
  const env = await createTestEnvironment();
  const proxy = await startApiProxy(env.kubeconfig);
  env.processEnv.KUBECONFIG = proxy.kubeconfig;
  const objects = [
    buildArgoHook('announce', 'PostSync', { 'hook-delete-policy': 'HookSucceeded' }),
    buildArgoHook('page-down', 'Sync', { 'sync-wave': '3' }),
    annotate(buildDeployment('frontend', 'frontend'), { 'sync-wave': '2' }),
    buildArgoHook('page-up', 'Sync', { 'sync-wave': '1' }),
    buildDeployment('backend', 'backend', { pod: HOLD_ANNOTATIONS }),
    buildArgoHook('schema', 'PreSync', { 'sync-wave': '5' }),
    buildArgoHook('on-failure', 'SyncFail'),
    buildArgoHook('skipped', 'Skip'),
    buildArgoHook('drop', 'PostDelete'),
  ];
  await env.repo.commit({ ...buildPackage('shop', { '1.0.0': objects }), ...env.buildAppFile('shop', '1.0.0') });
  const listCreated = () => listCreatedImages(proxy.writes, '(jobs|deployments)');

  const sync = env.sync();
  await waitForRunningPod(env, 'backend');
  expect(listCreated()).toEqual(['schema', 'backend']);
  await releasePod(env, 'backend');
  expect((await sync).apps.shop.phase).toBe('Synced');
  expect(listCreated()).toEqual(['schema', 'backend', 'page-up', 'frontend', 'page-down', 'announce']);
  expect(await listNames(env, 'Job')).toEqual(['page-down', 'page-up', 'schema']);
  expect(await env.captureWrites(() => env.sync())).toEqual([]);
});

test("Argo CD's and Flux's prune annotations keep an object", async () => {
  const env = await createTestEnvironment();
  const removed = [
    annotate(buildConfigMap('no-prune'), { 'sync-options': 'Validate=false, Prune=false' }),
    annotate(buildConfigMap('no-delete'), { 'sync-options': 'Delete=false' }),
    annotate(buildConfigMap('pruned'), { 'sync-options': 'Validate=false' }),
    buildConfigMap('flux', {}, { labels: { 'kustomize.toolkit.fluxcd.io/prune': 'disabled' } }),
  ];
  const files = buildPackage('shop', { '1.0.0': removed, '1.1.0': [buildConfigMap('current')] });
  for (const version of ['1.0.0', '1.1.0']) {
    await env.repo.commit({ ...files, ...env.buildAppFile('shop', version) });
    expect((await env.sync()).apps.shop).toMatchObject({ phase: 'Synced', installed: version });
  }
  expect(await listNames(env, 'ConfigMap')).toEqual(['current', 'flux', 'no-delete', 'no-prune']);
});
