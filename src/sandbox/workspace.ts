import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, mkdtempSync, openSync, readFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, join, resolve } from 'node:path';
import { FatalError } from '../api/problem.ts';

/** A private directory and the servers that run in it. Both are removed when this process exits, even on SIGKILL. */
export interface Workspace {
  readonly directory: string;
  /** Aborted, with the cause, when a server exits unexpectedly. */
  readonly crashed: AbortSignal;
  /** Starts a server, and returns a function that kills it. */
  run(program: string, args: readonly string[], env?: NodeJS.ProcessEnv): () => Promise<void>;
  close(): Promise<void>;
}

/**
 * No handler runs on SIGKILL, but the kernel closes this script's stdin. Each input line replaces the list of live
 * PIDs, so a reused PID is never killed. The second `rm` removes files that a terminating server wrote during the
 * first.
 */
const REAPER_SCRIPT = `
trap '' INT TERM HUP
while read -r line; do pids=$line; done
[ -z "$pids" ] || kill -9 $pids
rm -rf -- "$@" || { sleep 1; rm -rf -- "$@"; }
`;

export function openWorkspace(alsoRemove: readonly string[], searchPath: string | undefined): Workspace {
  const directory = resolve(mkdtempSync(join(tmpdir(), 'rungs-sandbox-')));
  const reaper = spawn('/bin/sh', ['-c', REAPER_SCRIPT, 'rungs-sandbox-reaper', directory, ...alsoRemove], {
    detached: true,
    stdio: ['pipe', 'ignore', 'ignore'],
    env: { PATH: ['/usr/bin:/bin', searchPath ?? []].flat().join(':') },
  });
  const crash = new AbortController();
  const live = new Map<number, () => Promise<void>>();
  const sendPidsToReaper = (): boolean => reaper.stdin.write(`${[...live.keys()].join(' ')}\n`);
  const handleReaperError = (error: Error): void =>
    crash.abort(new FatalError(`The sandbox's cleanup process exited: ${error.message}`));
  const reaperExited = once(reaper, 'close').catch(handleReaperError);
  reaper.stdin.on('error', handleReaperError);

  function run(program: string, args: readonly string[], env: NodeJS.ProcessEnv = {}): () => Promise<void> {
    const name = basename(program);
    const logFile = join(directory, `${name}.log`);
    const log = openSync(logFile, 'a');
    // Detached, so that Ctrl-C leaves the cluster running while its clients shut down. The environment is not
    // inherited, because ETCD_*, KUBECONFIG and proxy variables would reconfigure the servers.
    const child = spawn(program, args, {
      cwd: directory,
      detached: true,
      stdio: ['ignore', log, log],
      env: { PATH: searchPath, HOME: directory, TMPDIR: directory, ...env },
    });
    closeSync(log);
    child.on('error', (error) => crash.abort(new FatalError(`Could not start ${program}: ${error.message}`)));
    const { pid } = child;
    if (pid === undefined) return async () => {};

    const exited = new Promise<void>((done) => {
      child.on('exit', (code, signal) => {
        live.delete(pid);
        sendPidsToReaper();
        const exitStatus = signal ?? `exit code ${code}`;
        if (!child.killed)
          crash.abort(new FatalError(`The sandbox's ${name} ended (${exitStatus}).\n${readLogTail(logFile)}`));
        done();
      });
    });
    // No state needs a graceful shutdown, which can take the API server a minute.
    const kill = (): Promise<void> => {
      child.kill('SIGKILL');
      return exited;
    };
    live.set(pid, kill);
    sendPidsToReaper();
    return kill;
  }

  async function close(): Promise<void> {
    await Promise.all([...live.values()].map((kill) => kill()));
    reaper.stdin.end();
    await reaperExited;
  }

  return { directory, crashed: crash.signal, run, close };
}

function readLogTail(file: string): string {
  try {
    return readFileSync(file, 'utf8').trimEnd().split('\n').slice(-5).join('\n');
  } catch {
    return `Its log, ${file}, is gone.`;
  }
}
