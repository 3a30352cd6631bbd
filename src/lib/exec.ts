import { type ChildProcess, type SpawnOptions, spawn } from 'node:child_process';
import { addAbortListener } from 'node:events';

export interface ExecOptions {
  /** Written to stdin, which is then closed. */
  readonly input?: string | Uint8Array;
  /** The whole environment of the child. By default it inherits this process's. */
  readonly env?: NodeJS.ProcessEnv;
  readonly cwd?: string;
  /** Kills the child and rejects with `signal.reason`. */
  readonly signal?: AbortSignal;
  /** Limit on the total run time. */
  readonly timeoutMs?: number;
  /** Limit on the time between two writes to stdout. */
  readonly idleTimeoutMs?: number;
  /** Limit on stdout and on stderr, each. The default is 16 MiB. */
  readonly maxOutputBytes?: number;
  /** Keeps only this many trailing characters of stderr, which `maxOutputBytes` then does not limit. */
  readonly stderrTailLength?: number;
  /** Sent on timeout, output limit and abort. The default is SIGKILL; use SIGTERM if the child holds lock files. */
  readonly killSignal?: NodeJS.Signals;
  readonly onSpawn?: (pid: number) => void;
}

export interface ExecOutput {
  readonly stdout: Buffer;
  readonly stderr: string;
}

/** The message never quotes arguments or output, since either can contain a secret. */
export class ExecError extends Error {}

/** The process could not be started. `code` is the errno name, such as EACCES. */
export class SpawnError extends ExecError {
  readonly code: string | undefined;

  constructor(command: string, cause: NodeJS.ErrnoException) {
    super(`Cannot start ${command} (${cause.code}).`, { cause });
    this.code = cause.code;
  }
}

/** `command` is not on PATH, or `cwd` does not exist: the kernel reports both as ENOENT. */
export class CommandNotFoundError extends SpawnError {}

export class ExecTimeoutError extends ExecError {}

export class OutputLimitError extends ExecError {}

/** The process exited with a non-zero `exitCode`, or was terminated by a `signal` that this module did not send. */
export class ExitError extends ExecError implements ExecOutput {
  readonly exitCode: number | undefined;
  readonly signal: NodeJS.Signals | undefined;
  // Private, so that logging the error does not print the output.
  readonly #output: ExecOutput;

  constructor(command: string, exitCode: number | null, signal: NodeJS.Signals | null, output: ExecOutput) {
    super(signal ? `${command} was terminated by ${signal}.` : `${command} exited with code ${exitCode}.`);
    this.exitCode = exitCode ?? undefined;
    this.signal = signal ?? undefined;
    this.#output = output;
  }

  get stdout(): Buffer {
    return this.#output.stdout;
  }

  get stderr(): string {
    return this.#output.stderr;
  }
}

const DEFAULT_MAX_OUTPUT_BYTES = 16 * 2 ** 20;

/** Runs `command` without a shell. Resolves on exit code 0; otherwise rejects with an ExecError or `signal.reason`. */
export async function execCommand(
  command: string,
  args: readonly string[],
  options: ExecOptions = {},
): Promise<ExecOutput> {
  const { cwd, env, signal, timeoutMs, idleTimeoutMs, stderrTailLength, killSignal = 'SIGKILL' } = options;
  const { maxOutputBytes = DEFAULT_MAX_OUTPUT_BYTES } = options;
  signal?.throwIfAborted();
  const { promise, resolve, reject } = Promise.withResolvers<ExecOutput>();
  const child = spawnChild(command, args, { cwd, env });
  if (child.pid !== undefined) options.onSpawn?.(child.pid);

  // Rejects without waiting for the pipes to close, because a grandchild can hold them open.
  const terminate = (error: unknown): void => {
    child.kill(killSignal);
    for (const stream of child.stdio ?? []) stream?.destroy();
    reject(error);
  };
  const startTimer = (delayMs: number | undefined, description: string): NodeJS.Timeout | undefined =>
    delayMs === undefined
      ? undefined
      : setTimeout(() => terminate(new ExecTimeoutError(`${command} ${description} ${delayMs / 1000} s.`)), delayMs);
  const enforceOutputLimit = (byteCount: number): void => {
    if (byteCount <= maxOutputBytes) return;
    terminate(new OutputLimitError(`${command} wrote more than ${maxOutputBytes} bytes.`));
  };
  using _totalTimer = startTimer(timeoutMs, 'ran for more than');
  using idleTimer = startTimer(idleTimeoutMs, 'wrote no output for');
  using _abortListener = signal && addAbortListener(signal, () => terminate(signal.reason));

  const chunks: Buffer[] = [];
  let stdoutBytes = 0;
  let stderr = '';
  child.on('error', (error) => reject(toSpawnError(command, error)));
  child.on('close', (exitCode, exitSignal) => {
    const output = { stdout: Buffer.concat(chunks), stderr };
    if (exitCode === 0) resolve(output);
    else reject(new ExitError(command, exitCode, exitSignal, output));
  });
  // The streams are absent if spawn failed with EMFILE or ENFILE.
  child.stdout?.on('error', terminate).on('data', (chunk: Buffer) => {
    idleTimer?.refresh();
    chunks.push(chunk);
    stdoutBytes += chunk.length;
    enforceOutputLimit(stdoutBytes);
  });
  child.stderr?.setEncoding('utf8');
  child.stderr?.on('error', terminate).on('data', (text: string) => {
    stderr += text;
    if (stderrTailLength === undefined) enforceOutputLimit(stderr.length);
    else stderr = stderr.slice(-stderrTailLength);
  });
  // EPIPE means that the child exited without reading its input; the exit code reports the failure.
  child.stdin?.on('error', () => undefined).end(options.input);
  return await promise;
}

/** `execCommand`, returning stdout as UTF-8 text. */
export async function execText(command: string, args: readonly string[], options?: ExecOptions): Promise<string> {
  return (await execCommand(command, args, options)).stdout.toString();
}

/** Node emits the common errno values as an 'error' event, but throws others, such as E2BIG and ENOTDIR. */
function spawnChild(command: string, args: readonly string[], options: SpawnOptions): ChildProcess {
  try {
    return spawn(command, args, options);
  } catch (error) {
    throw toSpawnError(command, error as NodeJS.ErrnoException);
  }
}

function toSpawnError(command: string, cause: NodeJS.ErrnoException): SpawnError {
  return cause.code === 'ENOENT' ? new CommandNotFoundError(command, cause) : new SpawnError(command, cause);
}
