// Times each command as a whole process, on small and large inputs.
import { once } from 'node:events';
import pMap from 'p-map';
import { listAllPages } from '../../src/kube/index.ts';
import { type ProcessOptions, RUNGS, runCommand, startProcess } from '../shell.ts';
import { type BenchEnvironment, waitUntilCpuIdle, withEnvironment } from './environment.ts';
import { createCheckout, FIRST_VERSION, INPUTS, type Input, SECOND_VERSION } from './inputs.ts';
import { createOutputTimer, type OutputTimer } from './output-timer.ts';
import { findPeerProgram } from './peers.ts';
import type { Results } from './results.ts';
import { buildAppFiles, buildAppNames, buildManifests, writeFiles } from './workload.ts';

const SYNCED = /^(default +)?\S+ +Synced +1\.0\.0 /gm;

/** One input, checked out. */
interface BenchContext extends Input {
  readonly environment: BenchEnvironment;
  readonly processOptions: ProcessOptions;
  readonly remote: string;
  /** The first app. */
  readonly app: string;
  readonly timeOutput: OutputTimer;
  bindCli(...args: string[]): () => Promise<string>;
}

type Job = (bench: BenchContext) => Promise<void>;

async function readFirstLine(stream: AsyncIterable<Uint8Array> | null): Promise<string> {
  const chunks: Uint8Array[] = [];
  for await (const chunk of stream ?? []) if (chunks.push(chunk) && chunk.includes(0x0a)) break;
  return Buffer.concat(chunks).toString();
}

const timeHelp: Job = ({ timeOutput, bindCli }) => timeOutput('`--help`', bindCli('--help'), /^Usage: rungs/g, 1);

const timeLint: Job = ({ timeOutput, bindCli, names: { length }, versions }) => {
  const summary = new RegExp(`Checked ${length} apps?, .* ${length * versions.length} versions: no problems`, 'g');
  return timeOutput('`lint`', bindCli('lint'), summary, 1);
};

/** One app in ten has its version in a selector. */
const timeLintFix: Job = async ({ timeOutput, bindCli, processOptions, names }) => {
  const invalidApps = names.filter((_, index) => index % 10 === 0);
  const labelled = (name: string): string =>
    buildManifests(name, FIRST_VERSION).replace(
      /abels: \{app: app/g,
      `$&, app.kubernetes.io/version: ${FIRST_VERSION}`,
    );
  await writeFiles(
    processOptions.cwd,
    invalidApps.map((name) => [`packages/${name}/${FIRST_VERSION}/all.yaml`, labelled(name)]),
  );
  await timeOutput('`lint --fix`', bindCli('lint', '--fix'), /^Fixed /gm, invalidApps.length);
};

const timeRender: Job = ({ timeOutput, bindCli, app, objects }) =>
  timeOutput('`render`', bindCli('render', app), /^kind: /gm, objects);

const timeParams: Job = async ({ timeOutput, bindCli, processOptions, app, versions }) => {
  const declared = 'parameters:\n  - {name: replicas, type: integer, default: 2}\n';
  await writeFiles(processOptions.cwd, [[`packages/${app}/${versions.at(-1)}/params.yaml`, declared]]);
  await timeOutput('`params`', bindCli('params', app), /^replicas +integer +2 /gm, 1);
};

const timeStatus: Job = async ({ timeOutput, bindCli, remote, names }) => {
  for (const when of ['the first time', 'again'])
    await timeOutput(`\`status --repo\`, ${when}`, bindCli('status', '--repo', remote), SYNCED, names.length);
};

/** From the start of the process until a browser would have every row. */
const timeDashboard: Job = async ({ timeOutput, processOptions, names }) => {
  const load = async (): Promise<string> => {
    const server = startProcess(processOptions, [...RUNGS, 'status', '--web', '--listen', '127.0.0.1:0'], 'pipe');
    const closed = once(server, 'close');
    try {
      const response = await fetch(`${/http\S+/.exec(await readFirstLine(server.stdout))}api/updates`);
      return await response.text();
    } finally {
      server.kill();
      await closed;
    }
  };
  await timeOutput("the page's first data", load, /"phase":"Synced"/g, names.length);
};

const timePlan: Job = async ({ timeOutput, bindCli, processOptions, app }) => {
  await writeFiles(processOptions.cwd, buildAppFiles([app], SECOND_VERSION));
  await timeOutput('`plan` of one step', bindCli('plan'), /^ {2}1\.1\.0: \d+ to update/gm, 1);
  await writeFiles(processOptions.cwd, buildAppFiles([app], FIRST_VERSION));
};

const timeBump: Job = ({ timeOutput, bindCli, names, versions }) =>
  timeOutput('`bump`', bindCli('bump'), new RegExp(`${FIRST_VERSION} → ${versions.at(-1)}`, 'g'), names.length);

/** Must run after `timeBump`. */
const timePlanAll: Job = ({ timeOutput, bindCli, names, versions }) =>
  timeOutput(
    '`plan` of every step',
    bindCli('plan'),
    /^ {2}1\.\d+\.0: \d+ to update/gm,
    names.length * (versions.length - 1),
  );

/** Each input has records in a separate namespace, so that it does not see another input's apps. */
const timeSync: Job = async ({ timeOutput, bindCli, environment, remote, names, app }) => {
  const namespaceFlags = ['--system-namespace', `records-${app}`];
  // The input's own status branch lists apps that this cluster has never run.
  const sync = bindCli('sync', '--repo', remote, '--status-branch', 'benchmark-status', ...namespaceFlags);
  for (const label of ['`sync`, installing', '`sync`, unchanged']) {
    await timeOutput(label, sync, SYNCED, names.length);
    await waitUntilCpuIdle();
  }
  const { items } = await listAllPages(environment.client, { path: `/api/v1/namespaces/${app}/configmaps` });
  if (!items.some(({ metadata }) => /^(app|map-4999)$/.test(metadata.name ?? '')))
    throw new Error(`${app} was not installed.`);
  await timeOutput('`status` from the cluster', bindCli('status', ...namespaceFlags), SYNCED, names.length);
};

/** Copies a record from the first `sync` once per app, because installing that many apps takes minutes. */
const timeClusterStatus: Job = async ({ timeOutput, bindCli, environment: { client }, names }) => {
  const { items } = await listAllPages(client, { path: '/apis/rungs.dev/v1/installations' });
  const namespace = String(items[0]?.metadata.namespace);
  const path = `/apis/rungs.dev/v1/namespaces/${namespace}/installations`;
  const create = (name: string): Promise<unknown> =>
    client.request({ method: 'POST', path, body: { ...items[0], metadata: { name } } });
  await pMap(buildAppNames('copy', names.length - items.length), create, { concurrency: 16 });
  await timeOutput(
    '`status` from the cluster',
    bindCli('status', '--system-namespace', namespace),
    SYNCED,
    names.length,
  );
};

const SUITE: readonly (readonly [() => Input, ...Job[]])[] = [
  [
    () => INPUTS.fleet(10),
    timeHelp,
    timeLint,
    timeRender,
    timeStatus,
    timeDashboard,
    timePlan,
    timeSync,
    timeBump,
    timePlanAll,
    timeParams,
    timeLintFix,
  ],
  [
    () => INPUTS.fleet(1000),
    timeLint,
    timeRender,
    timeStatus,
    timeDashboard,
    timePlan,
    timeClusterStatus,
    timeBump,
    timePlanAll,
    timeParams,
    timeLintFix,
  ],
  [() => INPUTS.fleet(10_000), timeLint, timeRender, timeStatus, timeDashboard, timePlan, timeBump, timeParams],
  [() => INPUTS.charts(1), timeLint, timeRender, timePlan],
  [() => INPUTS.charts(50), timeLint, timeBump, timePlanAll],
  [() => INPUTS.kustomizations(1), timeLint, timeRender, timePlan],
  [() => INPUTS.kustomizations(50), timeLint, timeBump, timePlanAll],
  [INPUTS.definitions, timeLint, timeRender, timePlan],
  [INPUTS.versions, timeLint, timeRender, timeBump, timePlanAll, timeParams],
  [INPUTS.history, timeStatus, timePlan, timeSync],
  [INPUTS.objects, timeLint, timeRender, timePlan, timeSync],
];

export function benchmarkCommands(results: Results): Promise<void> {
  return withEnvironment(0, async (environment) => {
    const programs = {
      RUNGS_HELM: await findPeerProgram('helm'),
      RUNGS_KUSTOMIZE: await findPeerProgram('kustomize'),
    };
    for (const [make, ...jobs] of SUITE) {
      const input = make();
      const [app = ''] = input.names;
      const { cwd, env } = await environment.createDirectory(app);
      const processOptions = { cwd, env: { ...env, ...programs } };
      const timeOutput = createOutputTimer(results, input.title);
      const bindCli: BenchContext['bindCli'] =
        (...args) =>
        async () =>
          (await runCommand(processOptions, [...RUNGS, ...args])).stdout;
      const bench = {
        ...input,
        environment,
        processOptions,
        app,
        timeOutput,
        bindCli,
        remote: await createCheckout(processOptions, input),
      };
      for (const job of jobs) await job(bench);
    }
  });
}
