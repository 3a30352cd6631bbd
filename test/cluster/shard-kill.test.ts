import { readFile } from 'node:fs/promises';
import { expect, onTestFinished, test } from 'vitest';
import { listAndWatch } from '../../src/kube/index.ts';
import { getShardIndex } from '../../src/manager/index.ts';
import { createTestEnvironment } from '../support/environment.ts';
import { waitForListenAddress } from '../support/listen-address.ts';
import { listLogEvents } from '../support/logs.ts';
import { buildConfigMap, buildDeployment, serializeManifests } from '../support/manifests.ts';
import { startShards } from '../support/shards.ts';

const APP_COUNT = Number(process.env.SHARD_APPS ?? 12);
const POLL_OPTIONS = { timeout: 60_000 + APP_COUNT * 600, interval: 100 };
const VERSIONS = ['1.0.0', '1.1.0', '1.2.0', '1.3.0'];
const APPS = Array.from({ length: APP_COUNT }, (_, index) => `app-${index}`);
const NAME = ['$', '{{ app.name }}'].join('');

async function readPeakRssMib({ child }) {
  const status = await readFile(`/proc/${child.pid}/status`, 'utf8').catch(() => '');
  return Math.round(Number(/VmHWM:\s+(\d+)/.exec(status)?.[1]) / 1024);
}

async function fetchMaxEventLoopLag(running) {
  const metrics = await (await fetch(`${await waitForListenAddress(running)}/metrics`)).text();
  return Number(/^nodejs_eventloop_lag_max_seconds (.*)/m.exec(metrics)?.[1]);
}

/** Calls `onChange` for each change under `path`. The watch starts before the first write, so it misses no state. */
async function watchCollection(env, path, onChange) {
  const stop = new AbortController();
  onTestFinished(() => stop.abort());
  const { metadata } = await env.kube.client.request({ method: 'GET', path });
  const watchOptions = { path, resourceVersion: metadata.resourceVersion, signal: stop.signal };
  void listAndWatch(env.kube.client, {
    ...watchOptions,
    onList: (all) => all.forEach(onChange),
    onEvent: (_, one) => onChange(one),
  });
}

test(`three processes share ${APP_COUNT} apps, and none skips a version when one process is killed during an upgrade`, {
  timeout: POLL_OPTIONS.timeout * 3,
}, async () => {
  const env = await createTestEnvironment();
  const buildObjects = (version) => [
    buildConfigMap(NAME, { version }),
    buildDeployment(NAME, `web:${version}`, { replicas: 0 }),
  ];
  // Every tenth app depends on the previous one, which is usually in another shard.
  const buildExtraYaml = (index) => `package: web\n${index % 10 === 9 ? `dependsOn: [${APPS[index - 1]}]` : ''}`;
  const buildAppFiles = (version) =>
    Object.assign({}, ...APPS.map((app, index) => env.buildAppFile(app, version, buildExtraYaml(index))));
  await env.repo.commit({
    ...Object.fromEntries(
      VERSIONS.map((version) => [
        `packages/web/${version}/templates/all.yaml`,
        serializeManifests(...buildObjects(version)),
      ]),
    ),
    'apps/.keep': '',
  });
  const processes = await startShards(env, 3, '--interval', APP_COUNT > 100 ? '2s' : '200ms');
  const [survivor, killed, other] = processes;

  const applied = new Map(APPS.map((app) => [app, []]));
  const statuses = new Map();
  const prematureDependents = [];
  let startedCount = 0;
  await watchCollection(env, `/api/v1/namespaces/${env.id}/configmaps`, ({ metadata: { name }, data: { version } }) => {
    const versions = applied.get(name);
    if (versions === undefined || versions.at(-1) === version) return;
    versions.push(version);
    const index = APPS.indexOf(name);
    if (index % 10 === 9 && version === '1.1.0' && applied.get(APPS[index - 1]).at(-1) !== '1.3.0')
      prematureDependents.push(name);
    if (getShardIndex(name, 3) !== 1 || version !== '1.1.0' || ++startedCount < APP_COUNT / 12) return;
    killed.child.kill('SIGKILL');
  });
  await watchCollection(
    env,
    `/apis/rungs.dev/v1/namespaces/${env.systemNamespace}/installations`,
    ({ metadata, status }) => statuses.set(metadata.name, status),
  );
  const upgradeAll = async (version) => {
    await env.repo.commit(buildAppFiles(version));
    const started = performance.now();
    const countSynced = () =>
      [...statuses.values()].filter(({ phase, installed }) => phase === 'Synced' && installed === version).length;
    await expect.poll(countSynced, POLL_OPTIONS).toBe(APP_COUNT);
    return Math.round(performance.now() - started) / 1000;
  };
  const installSeconds = await upgradeAll('1.0.0');
  const upgradeSeconds = await upgradeAll('1.3.0');

  expect((await killed.done).signal).toBe('SIGKILL');
  await expect.poll(() => [...applied].filter(([, versions]) => versions.join() !== VERSIONS.join())).toEqual([]);
  expect(prematureDependents).toEqual([]);
  const listFinishedSteps = (running) =>
    listLogEvents(running, 'step-finished').filter(({ version }) => version === '1.3.0');
  const inherited = [survivor, other]
    .flatMap(listFinishedSteps)
    .filter(({ app }) => getShardIndex(app, 3) === 1).length;
  expect(inherited).toBeGreaterThan(0);
  const readReadme = () => env.repo.show('rungs-status', 'default/README.md');
  await expect.poll(readReadme, POLL_OPTIONS).toContain(`by Rungs. ${APP_COUNT} Synced.`);
  if (process.env.SHARD_APPS === undefined) return;
  const shardSizes = [0, 1, 2].map((index) => APPS.filter((app) => getShardIndex(app, 3) === index).length);
  const peaks = await Promise.all([survivor, other].map(readPeakRssMib));
  const lostLeases = processes.map(
    (running) => listLogEvents(running, 'lease').filter(({ state }) => state === 'lost').length,
  );
  const stalls = await Promise.all([survivor, other].map(fetchMaxEventLoopLag));
  const figures = { shardSizes, installSeconds, upgradeSeconds, inherited, peaks, lostLeases, stalls };
  process.stdout.write(`${JSON.stringify(figures)}\n`);
  expect(lostLeases).toEqual([0, 0, 0]);
});
