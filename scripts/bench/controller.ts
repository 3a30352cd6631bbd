import { setTimeout as sleep } from 'node:timers/promises';
import { type BenchEnvironment, timeCommands, waitUntilCpuIdle, withEnvironment } from './environment.ts';
import { expectDeployed } from './fleet.ts';
import { findPeerProgram } from './peers.ts';
import type { Results } from './results.ts';
import { readCpuSeconds, readPeakMib, startController, timeChange } from './running-controller.ts';
import {
  buildAppFiles,
  buildAppNames,
  buildManifests,
  buildPackages,
  buildPlainTree,
  VERSIONS,
  writeFiles,
} from './workload.ts';

const CHANGE_COUNT = 5;
/** V8 releases memory some time after a burst of work. That CPU time must not count as idle use. */
const SETTLE_MS = 45_000;
const IDLE_MS = 60_000;

interface Measurements {
  readonly installSeconds: number;
  readonly installCpuSeconds: number;
  readonly changeSeconds: readonly number[];
  readonly peakMib: number;
  readonly peakMibWithWalk?: number;
  readonly idlePercent: number;
}

/** `rungs run` installs the apps, takes single changes, idles, and then walks them all if `withWalk`. */
async function measureController(
  environment: BenchEnvironment,
  apps: number,
  withWalk: boolean,
): Promise<Measurements> {
  const names = buildAppNames('rungs', apps);
  const repository = await environment.createRepository('rungs', [
    ...buildPackages(names, withWalk ? VERSIONS : VERSIONS.slice(0, 2)),
    ...buildAppFiles(names, VERSIONS[0]),
  ]);
  await waitUntilCpuIdle();
  const started = performance.now();
  await using controller = startController(repository);
  await controller.waitUntilSynced(apps, VERSIONS[0]);
  const installSeconds = (performance.now() - started) / 1000;
  const installCpuSeconds = await readCpuSeconds(controller.pid);
  await expectDeployed(environment, 'rungs', apps, VERSIONS[0]);

  const changeSeconds: number[] = [];
  for (const app of names.slice(0, CHANGE_COUNT)) {
    await waitUntilCpuIdle();
    await repository.commit(buildAppFiles([app], VERSIONS[1]));
    const seconds = await timeChange(environment, app, VERSIONS[1], controller.sendWebhook);
    if (seconds !== undefined) changeSeconds.push(seconds);
  }
  await sleep(SETTLE_MS);
  const before = await readCpuSeconds(controller.pid);
  await sleep(IDLE_MS);
  const idlePercent = (((await readCpuSeconds(controller.pid)) - before) / (IDLE_MS / 1000)) * 100;
  const peakMib = await readPeakMib(controller.pid);
  const measurements = { installSeconds, installCpuSeconds, changeSeconds, peakMib, idlePercent };
  if (!withWalk) return measurements;
  await repository.commit(buildAppFiles(names, VERSIONS[3]));
  await controller.sendWebhook();
  await controller.waitUntilSynced(apps, VERSIONS[3]);
  return { ...measurements, peakMibWithWalk: await readPeakMib(controller.pid) };
}

async function measureAndRecord(
  results: Results,
  environment: BenchEnvironment,
  apps: number,
  withWalk = false,
): Promise<Measurements> {
  const measurements = await measureController(environment, apps, withWalk);
  const labelPrefix = `\`run\` with ${apps.toLocaleString('en')} apps`;
  results.record(`${labelPrefix}: install`, measurements.installSeconds, 's');
  results.record(`${labelPrefix}: its own CPU time for the install`, measurements.installCpuSeconds, 's');
  for (const seconds of measurements.changeSeconds)
    results.record(`${labelPrefix}: one change, webhook to applied`, seconds * 1000, 'ms');
  results.record(`${labelPrefix}: peak resident memory`, measurements.peakMib, 'MiB');
  if (measurements.peakMibWithWalk)
    results.record(`${labelPrefix}: peak resident memory, with three more steps`, measurements.peakMibWithWalk, 'MiB');
  results.record(`${labelPrefix}: idle CPU`, measurements.idlePercent, '% of a core');
  return measurements;
}

/** One change among 10 apps and among 1,000, the second beside kubectl. */
export async function benchmarkController(results: Results): Promise<void> {
  await withEnvironment(0, (environment) => measureAndRecord(results, environment, 10));
  await withEnvironment(0, async (environment) => {
    const { changeSeconds } = await measureAndRecord(results, environment, 1000, true);
    const [plain, names] = [await environment.createDirectory('kubectl'), buildAppNames('kubectl', 1000)];
    const apply = [await findPeerProgram('kubectl'), 'apply', '--server-side', '--filename', VERSIONS[0]];
    await writeFiles(plain.cwd, buildPlainTree(names, [VERSIONS[0]]));
    await timeCommands(plain, [apply]);
    await writeFiles(plain.cwd, [[`${VERSIONS[0]}/${names[0]}.yaml`, buildManifests(`${names[0]}`, VERSIONS[1])]]);
    const tree = await timeCommands(plain, [apply]);
    const comparison = {
      job: 'One app changed among 1,000: webhook to applied',
      peerLabel: '`kubectl apply` of the tree',
      target: 30,
    };
    for (const seconds of changeSeconds) results.compare(comparison, seconds, tree);
  });
}

export async function benchmarkScale(results: Results): Promise<void> {
  const small = await withEnvironment(0, (environment) => measureAndRecord(results, environment, 1000));
  const large = await withEnvironment(0, (environment) => measureAndRecord(results, environment, 10_000));
  results.record('1,000 to 10,000 apps: install time', large.installSeconds / small.installSeconds, 'times');
  results.record('1,000 to 10,000 apps: peak resident memory', large.peakMib / small.peakMib, 'times');
}
