import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { devNull } from 'node:os';
import { resolve } from 'node:path';

export const RUNGS = [process.execPath, resolve('dist/rungs.js')] as const;

export interface ProcessOptions {
  readonly cwd: string;
  readonly env: NodeJS.ProcessEnv;
}

export interface CommandResult {
  readonly code: number;
  readonly stdout: string;
  readonly stderr: string;
}

/** An environment with none of the user's own cluster, git or Rungs settings. */
export function buildIsolatedEnv(home: string, kubeconfig: string): NodeJS.ProcessEnv {
  const [name, email] = ['Rungs demo', 'demo@example.com'];
  return {
    PATH: process.env.PATH,
    TERM: process.env.TERM,
    HOME: home,
    KUBECONFIG: kubeconfig,
    GIT_CONFIG_GLOBAL: devNull,
    GIT_CONFIG_NOSYSTEM: '1',
    GIT_AUTHOR_NAME: name,
    GIT_AUTHOR_EMAIL: email,
    GIT_COMMITTER_NAME: name,
    GIT_COMMITTER_EMAIL: email,
  };
}

export function startProcess(
  processOptions: ProcessOptions,
  [program = '', ...args]: readonly string[],
  output: 'pipe' | 'inherit',
): ChildProcess {
  return spawn(program, args, { ...processOptions, stdio: ['ignore', output, output] });
}

/** Runs a command to its end, and throws unless it exits with one of `codes`. */
export async function runCommand(
  processOptions: ProcessOptions,
  command: readonly string[],
  { codes = [0], output = 'pipe' }: { readonly codes?: readonly number[]; readonly output?: 'pipe' | 'inherit' } = {},
): Promise<CommandResult> {
  const child = startProcess(processOptions, command, output);
  const read = async (stream: ChildProcess['stdout']): Promise<string> =>
    Buffer.concat((await stream?.toArray()) ?? []).toString();
  const [stdout, stderr, [code]] = await Promise.all([read(child.stdout), read(child.stderr), once(child, 'close')]);
  if (!codes.includes(code))
    throw new Error(`${command.join(' ')} exited with ${code}:\n${stderr.slice(-2000)}${stdout.slice(-2000)}`);
  return { code, stdout, stderr };
}

/** Turns `processOptions.cwd` into a work tree on `main`, with a new bare remote. */
export async function initRepository(processOptions: ProcessOptions, remote: string): Promise<void> {
  await runCommand(processOptions, ['git', 'init', '--quiet', '--bare', '--initial-branch=main', remote]);
  await runCommand(processOptions, ['git', 'init', '--quiet', '--initial-branch=main']);
  await runCommand(processOptions, ['git', 'remote', 'add', 'origin', remote]);
}

export async function commitAll(processOptions: ProcessOptions, message: string): Promise<void> {
  await runCommand(processOptions, ['git', 'add', '--all']);
  await runCommand(processOptions, ['git', 'commit', '--quiet', '--message', message]);
  await runCommand(processOptions, ['git', 'push', '--quiet', '--set-upstream', 'origin', 'main']);
}
