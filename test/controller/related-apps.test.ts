import { expect, test, vi } from 'vitest';
import { createMemoryTree } from '../../src/clients/git/index.ts';
import { ConfigReader } from '../../src/config/index.ts';
import { AppRegistry, PLAN_TIMEOUTS } from '../../src/controller/app-registry.ts';
import { useFakeTimers } from '../support/fake-timers.ts';

const CONFIG_MAP = { group: '', kind: 'ConfigMap', namespace: 'shop', name: 'settings' };
const UPSTREAM = { 'package.yaml': 'source: {helm: {repo: "https://charts.example.com", chart: slow}}' };
const LOCAL_CONFIG_MAP = { '1.0.0/a.yaml': '{apiVersion: v1, kind: ConfigMap, metadata: {name: other}}' };

useFakeTimers();

/** Commits the apps web and slow together. web publishes its plan and waits to prune `ref`. */
async function startPrune(namespace: string, packageFiles: Record<string, string>, ref = CONFIG_MAP) {
  const files = [
    ['apps/web.yaml', 'version: 1.0.0\nnamespace: shop'],
    ['apps/slow.yaml', `version: 1.0.0\nnamespace: ${namespace}`],
    ...Object.entries(packageFiles).map(([path, text]) => [`packages/slow/${path}`, text]),
  ];
  const snapshot = { tree: createMemoryTree(new Map(files.map(([path, text]) => [path, Buffer.from(text)]))) };
  const { apps } = await new ConfigReader().readApps(snapshot.tree, 'apps');
  const actions = new Map(apps.map((app) => [app.name, { kind: 'valid', app }]));
  const registry = new AppRegistry(undefined);
  registry.expectPlans(snapshot, actions);
  const coordinator = registry.createCoordinator('web', snapshot, actions.get('web'), new AbortController().signal);
  coordinator.publish({});
  const prune = { mayStart: false, publishSlow: () => registry.publish('slow', snapshot, actions.get('slow'), {}) };
  void coordinator.waitForPlans('prune', [ref]).then((mayStart) => Object.assign(prune, { mayStart }));
  await vi.advanceTimersByTimeAsync(PLAN_TIMEOUTS.prune.allAppsMs + 1);
  return prune;
}

test.each([
  ['an upstream chart in another namespace', 'other', UPSTREAM],
  ['local files in another namespace', 'other', LOCAL_CONFIG_MAP],
  ['local files of other kinds', 'shop', { '1.0.0/a.yaml': '{apiVersion: v1, kind: Service, metadata: {name: a}}' }],
])('pruning goes on without the plan of %s', async (_, namespace, files) => {
  expect((await startPrune(namespace, files)).mayStart).toBe(true);
});

test.each([
  ['an upstream chart in the same namespace', 'shop', UPSTREAM, CONFIG_MAP],
  ['an upstream chart, for a cluster-scoped object', 'other', UPSTREAM, { ...CONFIG_MAP, namespace: '' }],
  ['an upstream chart, for an object in kube-system', 'other', UPSTREAM, { ...CONFIG_MAP, namespace: 'kube-system' }],
  ['local files of the same kind and namespace', 'shop', LOCAL_CONFIG_MAP, CONFIG_MAP],
])('pruning waits for the plan of %s', async (_, namespace, files, ref) => {
  const prune = await startPrune(namespace, files, ref);
  expect(prune.mayStart).toBe(false);
  prune.publishSlow();
  await vi.advanceTimersByTimeAsync(0);
  expect(prune.mayStart).toBe(true);
});

test('pruning goes on when a related app never publishes', async () => {
  const prune = await startPrune('shop', UPSTREAM);
  await vi.advanceTimersByTimeAsync(PLAN_TIMEOUTS.prune.relatedAppsMs);
  expect(prune.mayStart).toBe(true);
});
