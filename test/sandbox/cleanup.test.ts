import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdir, mkdtemp, readdir, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { text } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import { beforeAll, type TestContext, test } from 'vitest';
import { findProgram } from '../../src/sandbox/programs.ts';
import { requireProgram } from '../support/programs.ts';

const entry = fileURLToPath(new URL('run-command.ts', import.meta.url));

beforeAll(async () => {
  await Promise.all([
    findProgram('etcd', { env: process.env }),
    findProgram('kube-apiserver', { env: process.env }),
    requireProgram('kubectl'),
  ]);
});

function processes(): { pid: number; parent: number; command: string }[] {
  const table = execFileSync('ps', ['-A', '-o', 'pid=,ppid=,stat=,args='], { encoding: 'utf8' });
  const rows = [...table.matchAll(/^ *(\d+) +(\d+) +[^Z ]\S* +(.*)$/gm)];
  return rows.map(([, pid, parent, command = '']) => ({ pid: Number(pid), parent: Number(parent), command }));
}

async function setUp({ expect, onTestFinished }: TestContext) {
  const directory = await mkdtemp(join(tmpdir(), 'rungs-clean-up-'));
  const scratch = join(directory, "user's temp");
  await mkdir(scratch);
  onTestFinished(() => rm(directory, { recursive: true, force: true }));

  function start(options: object, command: string[] = []) {
    const child = spawn(process.execPath, [entry, JSON.stringify(options), ...command], {
      env: { ...process.env, TMPDIR: scratch, PATH: directory + delimiter + process.env.PATH },
    });
    onTestFinished(() => void child.kill('SIGKILL'));
    return {
      child,
      stderr: text(child.stderr),
      exitCode: once(child, 'exit').then(([code]) => code),
      firstOutput: async (): Promise<string> => String((await once(child.stdout, 'data'))[0]),
      servers: () => processes().filter(({ parent }) => parent === child.pid),
    };
  }

  async function expectNothingLeft(servers: readonly { pid: number }[] = []): Promise<void> {
    const alive = () => processes().filter(({ pid }) => servers.some((server) => server.pid === pid));
    await expect.poll(alive).toEqual([]);
    expect(await readdir(scratch)).toEqual([]);
  }
  return { directory, scratch, start, expectNothingLeft, expect };
}

test.concurrent('it prints a line for the shell, and runs until it is interrupted', async (context) => {
  const { scratch, start, expectNothingLeft, expect } = await setUp(context);
  const run = start({});
  const script = `${await run.firstOutput()} cat "$KUBECONFIG"`;
  expect(execFileSync('sh', ['-c', script], { encoding: 'utf8' })).toContain('server: https://127.0.0.1:');
  expect(await readdir(scratch)).toHaveLength(1);
  const servers = run.servers();
  run.child.kill('SIGINT');
  expect(await run.exitCode).toBe(0);
  await expectNothingLeft(servers);
});

test.concurrent('nothing outlives a SIGKILL, not even the file of --kubeconfig-out', async (context) => {
  const { scratch, start, expectNothingLeft, expect } = await setUp(context);
  const kubeconfigOut = join(scratch, 'kubeconfig');
  const run = start({ kubeconfigOut, output: 'json' });
  expect(JSON.parse(await run.firstOutput())).toMatchObject({ kubeconfig: kubeconfigOut });
  const servers = run.servers();
  // ps sorts by process id, which wraps around, so the order is arbitrary.
  expect(servers.map(({ command }) => command)).toEqual(
    expect.arrayContaining(
      ['etcd', 'kube-apiserver', 'kube-controller-manager'].map((name) => expect.stringContaining(`/${name} --`)),
    ),
  );
  run.child.kill('SIGKILL');
  await expectNothingLeft(servers);
});

test.concurrent('a command can use the cluster while it shuts down, and its exit code is passed on', async (context) => {
  const { directory, start, expectNothingLeft, expect } = await setUp(context);
  const auditLog = join(directory, 'audit.log');
  const script = `trap '"$0" get --raw /api/v1/nodes > /dev/null && exit 7; exit 1' TERM; echo up; while :; do sleep 0.1; done`;
  const run = start({ auditLog }, ['sh', '-c', script, await requireProgram('kubectl')]);
  await run.firstOutput();
  const servers = run.servers();
  run.child.kill('SIGTERM');
  expect(await run.exitCode).toBe(7);
  expect(await readFile(auditLog, 'utf8')).toContain('/api/v1/nodes');
  await expectNothingLeft(servers);
});

test.concurrent('a signal during the start ends it', async (context) => {
  const { directory, start, expectNothingLeft, expect } = await setUp(context);
  await writeFile(join(directory, 'kube-apiserver'), '#!/bin/sh\nexec sleep 600\n', { mode: 0o755 });
  const run = start({});
  await expect.poll(() => run.servers().some(({ command }) => command === 'sleep 600')).toBe(true);
  const servers = run.servers();
  run.child.kill('SIGHUP');
  expect(await run.exitCode).toBe(129);
  await expectNothingLeft(servers);
});

test.concurrent('a server that fails to start is reported with the tail of its log', async (context) => {
  const { directory, start, expectNothingLeft, expect } = await setUp(context);
  await writeFile(join(directory, 'kube-apiserver'), '#!/bin/sh\necho unknown flag >&2; exit 3\n', { mode: 0o755 });
  expect(await start({}).stderr).toContain('kube-apiserver ended (exit code 3).\nunknown flag');
  await expectNothingLeft();
});

test.concurrent('--kubeconfig-out refuses an existing file and leaves it alone', async (context) => {
  const { directory, start, expectNothingLeft, expect } = await setUp(context);
  const kubeconfigOut = join(directory, 'config');
  await writeFile(kubeconfigOut, 'mine');
  expect(await start({ kubeconfigOut }).stderr).toContain('already exists');
  expect(await readFile(kubeconfigOut, 'utf8')).toBe('mine');
  await expectNothingLeft();
});
