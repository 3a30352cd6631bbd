import { EventEmitter, once } from 'node:events';
import { readFile } from 'node:fs/promises';
import { createInterface } from 'node:readline';
import { listAndWatch } from '../../src/kube/index.ts';
import { RUNGS, startProcess } from '../shell.ts';
import { type BenchEnvironment, type Repository, timeWork } from './environment.ts';

const WEBHOOK_SECRET = 'benchmark-webhook';
const TICKS_PER_SECOND = 100;

export interface RunningController extends AsyncDisposable {
  readonly pid: number | undefined;
  /** Resolves once it has read the branch. */
  readonly ready: Promise<unknown>;
  /** Resolves once `count` apps have been reported Synced at `version`. */
  waitUntilSynced(count: number, version: string): Promise<void>;
  sendWebhook(): Promise<void>;
}

/** Its own time and that of the child processes it has waited for. Linux only. */
export async function readCpuSeconds(pid: number | undefined): Promise<number> {
  const fields = (await readFile(`/proc/${pid}/stat`, 'utf8')).split(') ')[1]?.split(' ') ?? [];
  return fields.slice(11, 15).reduce((sum, ticks) => sum + Number(ticks), 0) / TICKS_PER_SECOND;
}

export async function readPeakMib(pid: number | undefined): Promise<number> {
  return Number(/VmHWM:\s*(\d+)/.exec(await readFile(`/proc/${pid}/status`, 'utf8'))?.[1]) / 1024;
}

/** `rungs run` with its defaults. */
export function startController({ processOptions: { cwd, env }, remote }: Repository): RunningController {
  const child = startProcess(
    { cwd, env: { ...env, RUNGS_WEBHOOK_SECRET: WEBHOOK_SECRET } },
    [...RUNGS, 'run', '--repo', remote, '--listen', '127.0.0.1:0'],
    'pipe',
  );
  const closed = once(child, 'close');
  const events = new EventEmitter();
  const installedVersions = new Map<string, string>();
  const syncedApps = new Map<string, Set<string>>();
  let url = '';
  createInterface({ input: child.stderr as NodeJS.ReadableStream }).on('line', (line) => {
    const entry = JSON.parse(line);
    url = entry.url ?? url;
    if (entry.level === 'error' || entry.level === 'warn') console.error(line);
    if (entry.event === 'commit') events.emit('commit');
    if (entry.event === 'step-finished') installedVersions.set(entry.app, entry.version);
    if (entry.phase !== 'Synced') return;
    syncedApps.getOrInsert(`${installedVersions.get(entry.app)}`, new Set()).add(entry.app);
    events.emit('change');
  });
  child.once('exit', () => events.emit('change'));
  return {
    pid: child.pid,
    ready: once(events, 'commit'),
    async waitUntilSynced(count, version) {
      while ((syncedApps.get(version)?.size ?? 0) < count) {
        if (child.exitCode !== null || child.signalCode !== null) throw new Error('rungs run has exited.');
        await once(events, 'change');
      }
    },
    async sendWebhook() {
      await fetch(`${url}/webhook`, { method: 'POST', headers: { 'x-gitlab-token': WEBHOOK_SECRET }, body: '{}' });
    },
    async [Symbol.asyncDispose]() {
      child.kill('SIGTERM');
      await closed;
    },
  };
}

/** The seconds from `trigger` until the API server announces the Deployment of `app` at `version`. Undefined if it was there before. */
export async function timeChange(
  { client }: BenchEnvironment,
  app: string,
  version: string,
  trigger: () => Promise<unknown>,
): Promise<number | undefined> {
  const stop = new AbortController();
  const [listed, applied] = [Promise.withResolvers<void>(), Promise.withResolvers<void>()];
  let isApplied = false;
  const inspect = (object: object): void => {
    isApplied ||= JSON.stringify(object).includes(`app:${version}`);
    if (isApplied) applied.resolve();
  };
  void listAndWatch(client, {
    path: `/apis/apps/v1/namespaces/${app}/deployments`,
    signal: stop.signal,
    onList(items) {
      inspect(items);
      listed.resolve();
    },
    onEvent: (_, object) => inspect(object),
  });
  await listed.promise;
  // A regular poll that gets to the commit first leaves nothing to time.
  let wasPolled = false;
  const seconds = await timeWork(() => {
    wasPolled = isApplied;
    return Promise.all([trigger(), applied.promise]);
  }).finally(() => stop.abort());
  return wasPolled ? undefined : seconds;
}
