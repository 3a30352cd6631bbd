import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import pMap from 'p-map';
import { type ProcessOptions, RUNGS, runCommand } from '../shell.ts';
import {
  buildChartApps,
  buildChartPackages,
  type Chart,
  type ChartWorkload,
  serveCharts,
  VERSION_COUNT,
} from './chart-workload.ts';
import { type BenchEnvironment, type Repository, timeWork, withEnvironment } from './environment.ts';
import { findPeerProgram } from './peers.ts';
import { type Results, runInAlternatingOrder } from './results.ts';

const LAST_INDEX = VERSION_COUNT - 1;

type Seconds = Readonly<Record<'install' | 'unchanged' | 'walk' | 'coldPlan' | 'warmPlan', number>>;

/** Throws unless `apps` has one entry for each chart, and each satisfies `isComplete`. */
function expectAll<T>({ charts }: ChartWorkload, apps: readonly T[], isComplete: (app: T) => boolean): void {
  if (apps.filter(isComplete).length !== charts.length)
    throw new Error(`Incomplete result: ${JSON.stringify(apps).slice(0, 4000)}`);
}

export async function createChartRepository(
  environment: BenchEnvironment,
  workload: ChartWorkload,
): Promise<Repository> {
  const repository = await environment.createRepository('rungs', [
    ...(await buildChartPackages(workload)),
    ...buildChartApps(workload, 0),
  ]);
  repository.processOptions.env.RUNGS_HELM = await findPeerProgram('helm');
  return repository;
}

async function timeRungs(environment: BenchEnvironment, workload: ChartWorkload): Promise<Seconds> {
  const { processOptions, sync, commit } = await createChartRepository(environment, workload);
  const timeSync = (): Promise<number> =>
    timeWork(async () => {
      const { stdout } = await runCommand(processOptions, [...sync, '-o', 'json']);
      expectAll<{ phase: string }>(workload, JSON.parse(stdout).apps, ({ phase }) => phase === 'Synced');
    });
  const plan = [...RUNGS, 'plan', '--cache-dir', join(processOptions.cwd, '..', 'plan-cache')];
  const timePlan = (): Promise<number> => timeWork(() => runCommand(processOptions, plan));
  const [install, unchanged] = [await timeSync(), await timeSync()];
  await commit(buildChartApps(workload, LAST_INDEX));
  await runCommand(processOptions, ['git', 'fetch', '--quiet']);
  const [coldPlan, warmPlan] = [await timePlan(), await timePlan()];
  const [planned] = JSON.parse((await runCommand(processOptions, [...plan, '-o', 'json'])).stdout).clusters;
  expectAll<{ steps: unknown[] }>(workload, planned.apps, ({ steps }) => steps.length === LAST_INDEX);
  return { install, unchanged, coldPlan, warmPlan, walk: await timeSync() };
}

/** Each chart takes its versions in order, all charts at once, and helm waits for hooks only. */
async function timeHelm(processOptions: ProcessOptions, { charts }: ChartWorkload): Promise<Seconds> {
  const helm = await findPeerProgram('helm');
  const runHelm = (verb: readonly string[], { name, releases, valuesFile }: Chart, index: number): Promise<unknown> =>
    runCommand(processOptions, [
      helm,
      ...verb,
      name,
      `${releases[index]?.archive}`,
      `--namespace=${name}`,
      ...(valuesFile ? ['--values', valuesFile] : []),
    ]);
  const timeUpgrades = (...indexes: readonly number[]): Promise<number> =>
    timeWork(() =>
      pMap(charts, async (chart) => {
        for (const index of indexes) await runHelm(['upgrade', '--install', '--create-namespace'], chart, index);
      }),
    );
  const versions = charts.flatMap((chart) => chart.releases.map((_, index) => ({ chart, index })));
  const timeTemplates = (): Promise<number> =>
    timeWork(() =>
      pMap(versions, ({ chart, index }) => runHelm(['template', '--include-crds'], chart, index), {
        concurrency: availableParallelism(),
      }),
    );
  const [install, unchanged] = [await timeUpgrades(0), await timeUpgrades(0)];
  const [coldPlan, warmPlan] = [await timeTemplates(), await timeTemplates()];
  return { install, unchanged, coldPlan, warmPlan, walk: await timeUpgrades(1, 2, 3) };
}

/** Real charts have cluster-wide objects, so each side gets a control plane of its own. */
export async function benchmarkCharts(results: Results, round: number, releases: string): Promise<void> {
  await using workload = await serveCharts(releases, await findPeerProgram('helm'));
  const [rungs, helm] = await runInAlternatingOrder(
    round,
    () => withEnvironment(0, (environment) => timeRungs(environment, workload)),
    () => withEnvironment(0, async (environment) => timeHelm(await environment.createDirectory('helm'), workload)),
  );
  const compare = (key: keyof Seconds, job: string, peerLabel: string, target: number): void =>
    results.compare({ job: `${workload.charts.length} charts: ${job}`, peerLabel, target }, rungs[key], helm[key]);
  compare('install', 'install', '`helm upgrade`, all at once', 1.5);
  compare('unchanged', 'nothing changed', '`helm upgrade`, all at once', 15);
  compare('walk', 'three steps', '`helm upgrade`, all at once', 2);
  compare('coldPlan', '`plan`, cold cache', '`helm template` of each version', 0.8);
  compare('warmPlan', '`plan`, again', '`helm template` of each version', 2);
}
