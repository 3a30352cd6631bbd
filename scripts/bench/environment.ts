import { mkdir, readFile, writeFile } from 'node:fs/promises';
import { cpus } from 'node:os';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { NEW_CRD_PERIOD_MS } from '../../src/installation/index.ts';
import { type ApiClient, createApiClient } from '../../src/kube/index.ts';
import { startSandbox } from '../../src/sandbox/index.ts';
import { buildIsolatedEnv, commitAll, initRepository, type ProcessOptions, RUNGS, runCommand } from '../shell.ts';
import { startLatencyRelay } from './latency.ts';
import { writeFiles } from './workload.ts';

const IDLE_CPU_FRACTION = 0.15;
const CPU_SAMPLE_MS = 400;
const IDLE_TIMEOUT_MS = 20_000;

/** A fresh control plane, and working directories. */
export interface BenchEnvironment {
  readonly client: ApiClient;
  readonly kubeconfig: string;
  createDirectory(name: string): Promise<ProcessOptions>;
  /** A checkout with these files pushed to its own remote. */
  createRepository(name: string, files: Iterable<readonly [string, string]>): Promise<Repository>;
}

export interface Repository {
  readonly processOptions: ProcessOptions;
  readonly remote: string;
  readonly sync: readonly string[];
  commit(files: Iterable<readonly [string, string]>): Promise<void>;
}

export async function withEnvironment<T>(
  latencyMs: number,
  work: (environment: BenchEnvironment) => Promise<T>,
): Promise<T> {
  const sandbox = await startSandbox({ env: process.env });
  const home = dirname(sandbox.kubeconfig);
  const relay = latencyMs > 0 ? await startLatencyRelay(Number(new URL(sandbox.server).port), latencyMs) : undefined;
  const kubeconfig = join(home, 'bench-kubeconfig');
  const server = relay ? `https://127.0.0.1:${relay.port}` : sandbox.server;
  await writeFile(kubeconfig, (await readFile(sandbox.kubeconfig, 'utf8')).replace(sandbox.server, server), {
    mode: 0o600,
  });
  const client = await createApiClient({ kubeconfig: sandbox.kubeconfig, env: {} });

  const createDirectory = async (name: string): Promise<ProcessOptions> => {
    await mkdir(join(home, name));
    return { cwd: join(home, name), env: buildIsolatedEnv(home, kubeconfig) };
  };
  const createRepository: BenchEnvironment['createRepository'] = async (name, files) => {
    const [processOptions, remote] = [await createDirectory(name), join(home, `${name}.git`)];
    await initRepository(processOptions, remote);
    const commit: Repository['commit'] = async (changed) => {
      await writeFiles(processOptions.cwd, changed);
      await commitAll(processOptions, 'Change apps');
    };
    await commit(files);
    return { processOptions, remote, commit, sync: [...RUNGS, 'sync', '--repo', remote] };
  };
  try {
    // The CRD is installed once per cluster, so it is not timed.
    await runCommand(await createDirectory('setup'), [...RUNGS, 'init', '--crd-only']);
    await sleep(NEW_CRD_PERIOD_MS);
    return await work({ client, kubeconfig, createDirectory, createRepository });
  } finally {
    relay?.close();
    await client.close();
    await sandbox.stop();
  }
}

function readCpuTimes(): { busy: number; all: number } {
  const all = cpus().reduce((sum, { times }) => sum + Object.values(times).reduce((a, b) => a + b), 0);
  return { all, busy: all - cpus().reduce((sum, { times }) => sum + times.idle, 0) };
}

/** Waits until the controllers have processed the previous command's writes, which would inflate the next timing. */
export async function waitUntilCpuIdle(): Promise<void> {
  for (const deadline = Date.now() + IDLE_TIMEOUT_MS; Date.now() < deadline;) {
    const before = readCpuTimes();
    await sleep(CPU_SAMPLE_MS);
    const after = readCpuTimes();
    if ((after.busy - before.busy) / (after.all - before.all) < IDLE_CPU_FRACTION) return;
  }
  console.error(`The CPU was not idle within ${IDLE_TIMEOUT_MS} ms, so the next timing will be too high.`);
}

/** Returns the seconds that `work` takes, once the machine is idle. */
export async function timeWork(work: () => Promise<unknown>): Promise<number> {
  await waitUntilCpuIdle();
  const started = performance.now();
  await work();
  return (performance.now() - started) / 1000;
}

/** Runs `commands` in sequence, and returns the elapsed seconds. */
export function timeCommands(
  processOptions: ProcessOptions,
  commands: readonly (readonly string[])[],
  codes = [0],
): Promise<number> {
  return timeWork(async () => {
    for (const command of commands) await runCommand(processOptions, command, { codes });
  });
}
