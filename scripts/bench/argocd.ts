import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import pMap from 'p-map';
import { type LiveObject, listAndWatch } from '../../src/kube/index.ts';
import { getNestedField, type JsonMap } from '../../src/lib/json.ts';
import { type ArgoCd, startArgoCd } from '../../test/support/argocd.ts';
import { buildChartApps, type ChartWorkload, serveCharts, VERSION_COUNT } from './chart-workload.ts';
import { createChartRepository } from './charts.ts';
import { type BenchEnvironment, timeCommands, timeWork, withEnvironment } from './environment.ts';
import { expectDeployed } from './fleet.ts';
import { findPeerProgram } from './peers.ts';
import { type Results, runInAlternatingOrder } from './results.ts';
import { readCpuSeconds, readPeakMib, startController, timeChange } from './running-controller.ts';
import { buildAppFiles, buildAppNames, buildManifests, buildPackages, VERSIONS } from './workload.ts';

const NAMESPACE = 'argocd';
const APPLICATIONS = `/apis/argoproj.io/v1alpha1/namespaces/${NAMESPACE}/applications`;
const SYNC_TIMEOUT_MS = 20 * 60_000;
const CHANGE_COUNT = 5;
const CHANGED_VERSION = '1.3.1';
const PEER = 'Argo CD';

interface Timings {
  readonly install: number;
  readonly walk: number;
}

interface FleetMeasurements extends Timings {
  readonly changes: readonly (number | undefined)[];
  readonly peakMib: number;
  readonly cpuSeconds: number;
}

/** Points each Application at its source, and waits until a sync of that source has succeeded. */
async function syncApplications(
  { client }: BenchEnvironment,
  sources: ReadonlyMap<string, JsonMap>,
  syncOptions: readonly string[] = [],
): Promise<void> {
  const pending = new Set(sources.keys());
  const { promise, resolve } = Promise.withResolvers<void>();
  const inspect = ({ metadata: { name }, status }: LiveObject): void => {
    const isCurrent = ['path', 'targetRevision'].every(
      (key) => getNestedField(status, 'operationState', 'syncResult', 'source', key) === sources.get(name)?.[key],
    );
    if (isCurrent && getNestedField(status, 'operationState', 'phase') === 'Succeeded') pending.delete(name);
    if (pending.size === 0) resolve();
  };
  const stop = new AbortController();
  void listAndWatch(client, {
    path: APPLICATIONS,
    signal: stop.signal,
    onList: (items) => items.forEach(inspect),
    onEvent: (_, object) => inspect(object),
  });
  const apply = ([name, source]: [string, JsonMap]): Promise<unknown> => {
    const destination = { server: 'https://kubernetes.default.svc', namespace: name };
    const spec = { project: 'default', source, destination, syncPolicy: { automated: { prune: true }, syncOptions } };
    return client.request({
      method: 'PATCH',
      path: `${APPLICATIONS}/${name}`,
      query: { fieldManager: 'benchmark', force: true },
      contentType: 'application/apply-patch+yaml',
      body: JSON.stringify({ apiVersion: 'argoproj.io/v1alpha1', kind: 'Application', metadata: { name }, spec }),
    });
  };
  await pMap(sources, apply, { concurrency: 8 });
  await Promise.race([promise, sleep(SYNC_TIMEOUT_MS, undefined, { ref: false })]).finally(() => stop.abort());
  if (pending.size > 0) throw new Error(`Argo CD did not sync ${[...pending].join(', ')}.`);
}

function startPeer({ kubeconfig }: BenchEnvironment): Promise<ArgoCd> {
  return startArgoCd(kubeconfig, NAMESPACE);
}

async function sumOverProcesses(
  { processes }: ArgoCd,
  read: (pid: number | undefined) => Promise<number>,
): Promise<number> {
  return (await Promise.all(processes.values().map(({ pid }) => read(pid)))).reduce((sum, value) => sum + value);
}

async function measureArgoFleet(environment: BenchEnvironment, apps: number): Promise<FleetMeasurements> {
  const names = buildAppNames('argocd', apps);
  const { remote, commit } = await environment.createRepository('argocd', buildPackages(names, VERSIONS));
  const syncVersion = (version: string): Promise<void> =>
    syncApplications(
      environment,
      new Map(
        names.map((name) => [
          name,
          { repoURL: `file://${remote}`, targetRevision: 'main', path: `packages/${name}/${version}` },
        ]),
      ),
    );
  await using argoCd = await startPeer(environment);
  const install = await timeWork(() => syncVersion(VERSIONS[0]));
  const walk = await timeWork(async () => {
    for (const version of VERSIONS.slice(1)) await syncVersion(version);
  });
  await expectDeployed(environment, 'argocd', apps, VERSIONS[3]);
  const [peakMib, cpuSeconds] = [
    await sumOverProcesses(argoCd, readPeakMib),
    await sumOverProcesses(argoCd, readCpuSeconds),
  ];
  const changes: (number | undefined)[] = [];
  for (const name of names.slice(0, CHANGE_COUNT)) {
    await commit([[`packages/${name}/${VERSIONS[3]}/all.yaml`, buildManifests(name, CHANGED_VERSION)]]);
    // This annotation is what Argo CD's webhook handler writes.
    const body = { metadata: { annotations: { 'argocd.argoproj.io/refresh': 'normal' } } };
    const refresh = {
      method: 'PATCH',
      path: `${APPLICATIONS}/${name}`,
      contentType: 'application/merge-patch+json',
      body,
    } as const;
    changes.push(await timeChange(environment, name, CHANGED_VERSION, () => environment.client.request(refresh)));
  }
  return { install, walk, changes, peakMib, cpuSeconds };
}

async function measureRungsFleet(environment: BenchEnvironment, apps: number): Promise<FleetMeasurements> {
  const names = buildAppNames('rungs', apps);
  const repository = await environment.createRepository('rungs', [
    ...buildPackages(names, VERSIONS),
    ['apps/README.md', ''],
  ]);
  await using controller = startController(repository);
  await controller.ready;
  const timeVersion = (version: string): Promise<number> =>
    timeWork(async () => {
      await repository.commit(buildAppFiles(names, version));
      await controller.sendWebhook();
      await controller.waitUntilSynced(apps, version);
    });
  const [install, walk] = [await timeVersion(VERSIONS[0]), await timeVersion(VERSIONS[3])];
  await expectDeployed(environment, 'rungs', apps, VERSIONS[3]);
  const [peakMib, cpuSeconds] = [await readPeakMib(controller.pid), await readCpuSeconds(controller.pid)];
  const changes: (number | undefined)[] = [];
  for (const name of names.slice(0, CHANGE_COUNT)) {
    await repository.commit([[`packages/${name}/${VERSIONS[3]}/all.yaml`, buildManifests(name, CHANGED_VERSION)]]);
    changes.push(await timeChange(environment, name, CHANGED_VERSION, controller.sendWebhook));
  }
  return { install, walk, changes, peakMib, cpuSeconds };
}

/** `rungs run` beside Argo CD, both with their defaults, each on a control plane of its own. */
export async function benchmarkArgoFleet(results: Results, round: number, apps: number): Promise<void> {
  const [rungs, peer] = await runInAlternatingOrder(
    round,
    () => withEnvironment(0, (environment) => measureRungsFleet(environment, apps)),
    () => withEnvironment(0, (environment) => measureArgoFleet(environment, apps)),
  );
  const compare = (
    job: string,
    target: number,
    own: number | undefined,
    other: number | undefined,
    unit = 's',
  ): void => {
    if (own && other)
      results.compare({ job: `\`run\`, ${apps} apps: ${job}`, peerLabel: PEER, target, unit }, own, other);
  };
  compare('install', 15, rungs.install, peer.install);
  compare('three versions', 30, rungs.walk, peer.walk);
  for (const [index, seconds] of rungs.changes.entries()) compare('one change', 10, seconds, peer.changes[index]);
  compare('peak memory', 6.5, rungs.peakMib, peer.peakMib, 'MiB');
  compare('own CPU time', 80, rungs.cpuSeconds, peer.cpuSeconds);
}

async function timeArgoCharts(environment: BenchEnvironment, { charts, url }: ChartWorkload): Promise<Timings> {
  const syncIndex = (index: number): Promise<void> => {
    const sources = charts.map(({ name, releases, valuesFile }) => {
      const helm = { values: valuesFile ? readFileSync(valuesFile, 'utf8') : '' };
      return [name, { repoURL: url, chart: name, targetRevision: releases[index]?.version, helm }] as const;
    });
    // Large CRDs do not fit in the annotation of a client-side apply.
    return syncApplications(environment, new Map(sources), ['CreateNamespace=true', 'ServerSideApply=true']);
  };
  await using _argoCd = await startPeer(environment);
  const install = await timeWork(() => syncIndex(0));
  const walk = await timeWork(async () => {
    for (let index = 1; index < VERSION_COUNT; index++) await syncIndex(index);
  });
  return { install, walk };
}

async function timeRungsCharts(environment: BenchEnvironment, workload: ChartWorkload): Promise<Timings> {
  const { processOptions, sync, commit } = await createChartRepository(environment, workload);
  const install = await timeCommands(processOptions, [sync]);
  await commit(buildChartApps(workload, VERSION_COUNT - 1));
  return { install, walk: await timeCommands(processOptions, [sync]) };
}

export async function benchmarkArgoCharts(results: Results, round: number, releases: string): Promise<void> {
  await using workload = await serveCharts(releases, await findPeerProgram('helm'));
  const [rungs, peer] = await runInAlternatingOrder(
    round,
    () => withEnvironment(0, (environment) => timeRungsCharts(environment, workload)),
    () => withEnvironment(0, (environment) => timeArgoCharts(environment, workload)),
  );
  const prefix = `${workload.charts.length} charts`;
  results.compare({ job: `${prefix}: install`, peerLabel: PEER, target: 3 }, rungs.install, peer.install);
  results.compare({ job: `${prefix}: three steps`, peerLabel: PEER, target: 5 }, rungs.walk, peer.walk);
}
