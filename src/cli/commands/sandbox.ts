import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { constants } from 'node:os';
import { FatalError, getErrorMessage } from '../../api/problem.ts';
import { quoteShellArgument } from '../../lib/shell.ts';
import { type Sandbox, startSandbox } from '../../sandbox/index.ts';
import { printError } from '../output.ts';

interface SandboxFlags {
  readonly fail?: string[];
  readonly kubeconfigOut?: string;
  readonly auditLog?: string;
  readonly kubeVersion?: string;
  readonly output?: 'text' | 'json';
}

const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;

export async function runSandboxCommand(options: SandboxFlags, command: string[]): Promise<number> {
  const { fail, kubeconfigOut, auditLog, kubeVersion, output } = options;
  if (fail?.includes('')) throw new FatalError("--fail is empty. Give part of a Pod's name or image.");

  const interrupted = new AbortController();
  const { signal } = interrupted;
  const interrupt = (name: NodeJS.Signals): void => interrupted.abort(name);
  for (const name of SIGNALS) process.on(name, interrupt);
  let cluster: Sandbox | undefined;
  try {
    cluster = await startSandbox({
      env: process.env,
      fail,
      kubeconfigOut,
      auditLog,
      kubeVersion,
      signal,
      onProgress: printError,
    });
    signal.throwIfAborted();
    const [program, ...args] = command;
    return program === undefined
      ? await runUntilInterrupted(cluster, output, signal)
      : await runInSandbox(cluster, program, args);
  } catch (error) {
    if (signal.aborted) return getSignalExitCode(signal.reason);
    throw error;
  } finally {
    await cluster?.stop();
    for (const name of SIGNALS) process.off(name, interrupt);
  }
}

async function runUntilInterrupted(
  cluster: Sandbox,
  output: SandboxFlags['output'],
  interrupted: AbortSignal,
): Promise<number> {
  const { kubeconfig, server, auditLog, crashed } = cluster;
  const line =
    output === 'json'
      ? JSON.stringify({ kubeconfig, server, auditLog })
      : `export KUBECONFIG=${quoteShellArgument(kubeconfig)}`;
  process.stdout.write(`${line}\n`);
  printError(`The sandbox is ready at ${server}. Ctrl-C stops it and removes everything in it.`);
  await Promise.race([once(interrupted, 'abort'), once(crashed, 'abort')]);
  crashed.throwIfAborted();
  return 0;
}

/** The sandbox keeps running until `program` exits, so that it can clean up after a signal. */
async function runInSandbox({ kubeconfig, crashed }: Sandbox, program: string, args: string[]): Promise<number> {
  // RUNGS_KUBECONFIG takes precedence over KUBECONFIG, and would direct a nested `rungs` to the user's cluster.
  const { RUNGS_KUBECONFIG: _file, RUNGS_CONTEXT: _context, ...inherited } = process.env;
  const child = spawn(program, args, { stdio: 'inherit', env: { ...inherited, KUBECONFIG: kubeconfig } });
  const forward = (name: NodeJS.Signals): void => {
    // The terminal has already delivered SIGINT to the child, and a second one often skips its cleanup.
    if (name !== 'SIGINT' || !process.stdin.isTTY) child.kill(name);
  };
  for (const name of SIGNALS) process.on(name, forward);
  crashed.addEventListener('abort', () => child.kill('SIGTERM'));
  try {
    const [code, signal] = await once(child, 'exit').catch((error: unknown) => {
      throw new FatalError(
        `Could not run ${program}: ${getErrorMessage(error)}. Check its name, and that it is on PATH.`,
      );
    });
    crashed.throwIfAborted();
    return code ?? getSignalExitCode(signal);
  } finally {
    for (const name of SIGNALS) process.off(name, forward);
  }
}

function getSignalExitCode(signal: NodeJS.Signals): number {
  return 128 + constants.signals[signal];
}
