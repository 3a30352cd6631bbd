// Times Rungs beside its peers on real control planes. docs/design/performance.md has the method.
import { cpus, totalmem } from 'node:os';
import { resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { benchmarkArgoCharts, benchmarkArgoFleet } from './argocd.ts';
import { benchmarkCharts } from './charts.ts';
import { benchmarkCommands } from './commands.ts';
import { benchmarkController, benchmarkScale } from './controller.ts';
import { benchmarkFleet, benchmarkHelmfile } from './fleet.ts';
import { benchmarkChartFloor, benchmarkFloor, benchmarkServiceFloor } from './floor.ts';
import { benchmarkKnative } from './knative.ts';
import { benchmarkOnboarding } from './onboarding.ts';
import { Results } from './results.ts';

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    rounds: { type: 'string', default: '3' },
    apps: { type: 'string', default: '200' },
    releases: { type: 'string' },
  },
});
const [rounds, apps] = [Number(values.rounds), Number(values.apps)];
const results = new Results();

const SUITES: Readonly<Record<string, (round: number) => Promise<void>>> = {
  fleet: (round) => benchmarkFleet(results, round, { apps, latencyMs: 0 }),
  charts: (round) => benchmarkCharts(results, round, resolve(values.releases ?? '')),
  argocd: (round) => benchmarkArgoFleet(results, round, apps),
  'argocd-charts': (round) => benchmarkArgoCharts(results, round, resolve(values.releases ?? '')),
  floor: () => benchmarkFloor(results, apps),
  'floor-charts': () => benchmarkChartFloor(results, resolve(values.releases ?? '')),
  'floor-services': () => benchmarkServiceFloor(results),
  latency: (round) => benchmarkFleet(results, round, { apps, latencyMs: 20 }),
  helmfile: (round) => benchmarkHelmfile(results, round, { apps, latencyMs: 0 }),
  knative: (round) => benchmarkKnative(results, round, resolve(values.releases ?? '')),
  run: () => benchmarkController(results),
  commands: () => benchmarkCommands(results),
  onboarding: () => benchmarkOnboarding(results),
  scale: () => benchmarkScale(results),
};

const names = positionals.length > 0 ? positionals : ['fleet'];
if (
  names.some((name) => !Object.hasOwn(SUITES, name)) ||
  !(rounds >= 1 && apps >= 1) ||
  (names.some((name) => ['knative', 'charts', 'argocd-charts', 'floor-charts'].includes(name)) && !values.releases)
) {
  console.error(`Usage: npm run bench -- [${Object.keys(SUITES).join('] [')}] [--rounds N] [--apps N]`);
  console.error("knative needs --releases DIRECTORY, which holds a directory of upstream's files for each version.");
  console.error(
    'The chart suites need --releases DIRECTORY, which holds NAME-VERSION.tgz for four versions of each chart.',
  );
  process.exit(2);
}
for (const name of names) for (let round = 0; round < rounds; round++) await SUITES[name]?.(round);

const machine = `${cpus().length} cores of ${cpus()[0]?.model.trim()}, ${Math.round(totalmem() / 2 ** 30)} GiB, Node ${process.version}`;
console.log(`\nMedians of ${rounds} rounds, on ${machine}.\n\n${results}`);
