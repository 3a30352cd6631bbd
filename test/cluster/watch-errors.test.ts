import { expect, onTestFinished, test } from 'vitest';
import { listAndWatch } from '../../src/kube/index.ts';
import { startApiProxy } from '../support/api-proxy.ts';
import { createTestEnvironment } from '../support/environment.ts';
import { buildConfigMap, buildPackage, buildWidget, buildWidgetCrd } from '../support/manifests.ts';

const TRUNCATED_EVENT = '{"type":"DELETED","object":{"metadata":{"na';

/** Starts the controller, and returns once it has installed `web` at 1.0.0. */
async function startWithApp(env, kubeconfig, objectsByVersion) {
  await env.repo.commit({ ...buildPackage('web', objectsByVersion), ...env.buildAppFile('web', '1.0.0') });
  const controller = env.startController('--kubeconfig', kubeconfig);
  /** Fails with the controller's log as soon as it has exited. */
  const waitUntil = async (predicate) => {
    await expect.poll(async () => controller.child.exitCode !== null || Boolean(await predicate())).toBe(true);
    expect(controller.child.exitCode, controller.stderr).toBeNull();
  };
  const waitForVersion = (version) => waitUntil(async () => (await env.readStatusFile('web'))?.installed === version);
  await waitForVersion('1.0.0');
  return { waitUntil, waitForVersion };
}

test('a watch from an expired resource version lists again, then delivers events', async () => {
  const env = await createTestEnvironment();
  const apiVersion = `${env.id}.example.com/v1`;
  const namespace = env.systemNamespace;
  // The watch cache of a new CRD starts at the current revision, so the server itself returns 410 for version 1.
  await env.kube.create(buildWidgetCrd(`${env.id}.example.com`));
  await expect.poll(() => env.kube.create(buildWidget(apiVersion, 'first'), namespace)).toBeDefined();
  const abortController = new AbortController();
  const calls = [];
  const done = listAndWatch(env.kube.client, {
    path: `/apis/${apiVersion}/namespaces/${namespace}/widgets`,
    resourceVersion: '1',
    signal: abortController.signal,
    onList: (items) => calls.push(`LIST ${items.map(({ metadata }) => metadata.name)}`),
    onEvent: (type, { spec }) => calls.push(`${type} ${spec.text}`),
    onError: (error) => calls.push(`ERROR ${error}`),
  });
  onTestFinished(() => abortController.abort());
  await expect.poll(() => calls).toEqual(['LIST first']);

  // Large enough to span many chunks, which split its three-byte characters.
  const text = '€'.repeat(200_000);
  await env.kube.create(buildWidget(apiVersion, 'second', { text }), namespace);
  await expect.poll(() => calls).toEqual(['LIST first', `ADDED ${text}`]);
  abortController.abort();
  await expect(done).resolves.toBeUndefined();
});

test.each([
  ['a 410 event', undefined],
  ['a 500 event', (response) => response.write('{"type":"ERROR","object":{"kind":"Status","code":500}}\n')],
  ['a line that is not JSON', (response) => response.write('<html>Bad Gateway</html>\n')],
  ['a connection reset', (response) => response.socket?.resetAndDestroy()],
  ['a connection closed mid-event', (response) => response.write(TRUNCATED_EVENT, () => response.destroy())],
  ['a response that ends mid-event', (response) => response.end(TRUNCATED_EVENT)],
])('after %s, the controller keeps running and repairs the drift that it missed', async (_, terminate) => {
  const env = await createTestEnvironment();
  const proxy = await startApiProxy(env.kubeconfig);
  const { waitUntil } = await startWithApp(env, proxy.kubeconfig, { '1.0.0': [buildConfigMap('web')] });
  const countWatches = () => proxy.watchedPaths.filter((path) => path.endsWith('/configmaps')).length;
  await waitUntil(() => countWatches() > 0);
  const watchCount = countWatches();

  const endWatches = proxy.stallWatches();
  await env.kube.delete('ConfigMap', 'web');
  endWatches(terminate);
  await waitUntil(() => countWatches() > watchCount);
  await waitUntil(() => env.kube.get('ConfigMap', 'web'));
});

test('after a CRD update closes the watch of its kind, the controller keeps running and repairs drift', async () => {
  const env = await createTestEnvironment();
  const group = `${env.id}.example.com`;
  const buildObjects = (description) => {
    const crd = buildWidgetCrd(group);
    crd.spec.versions[0].schema.openAPIV3Schema.description = description;
    return [crd, buildWidget(`${group}/v1`, 'web')];
  };
  const { waitUntil, waitForVersion } = await startWithApp(env, env.kubeconfig, {
    '1.0.0': buildObjects('old'),
    '1.1.0': buildObjects('new'),
  });
  const countLists = async () =>
    (await env.listRequests()).filter(({ verb, objectRef }) => verb === 'list' && objectRef.resource === 'widgets')
      .length;
  const listCount = await countLists();

  await env.repo.commit(env.buildAppFile('web', '1.1.0'));
  await waitForVersion('1.1.0');
  // The server closes the watch, and answers the next one with 410, which leads to a new list.
  await waitUntil(async () => (await countLists()) > listCount);
  await env.kube.delete(`Widget@${group}/v1`, 'web');
  await waitUntil(() => env.kube.get(`Widget@${group}/v1`, 'web'));
});
