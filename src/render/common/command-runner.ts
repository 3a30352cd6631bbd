import { mkdir, mkdtempDisposable, readdir, readFile, stat, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import pLimit from 'p-limit';
import which from 'which';
import { createLimitError } from '../../api/files/text.ts';
import { LIMITS, MIB } from '../../api/limits.ts';
import { isOutOfSpaceError, type Location, ValidationError } from '../../api/problem.ts';
import { ExecError, ExitError, execCommand, OutputLimitError } from '../../lib/exec.ts';
import { runSupervised, type Supervision } from '../../lib/isolation/supervisor.ts';
import { spendBudget } from './render-limiter.ts';

export interface CommandRunnerOptions {
  /** Executable paths. By default they are looked up on `env.PATH`. */
  readonly helm?: string | undefined;
  readonly kustomize?: string | undefined;
  /** The process environment: PATH, the SOPS key, proxies, and what a kubeconfig's credential plugin needs. */
  readonly env: NodeJS.ProcessEnv;
}

interface CommandRequest {
  readonly program: keyof typeof INSTALL_URLS;
  readonly args: readonly string[];
  /** Written to a private temporary directory, which is the working directory and is removed afterwards. */
  readonly files: ReadonlyMap<string, Uint8Array>;
  /** Builds the child's whole environment. */
  readonly buildEnv: (workingDirectory: string) => NodeJS.ProcessEnv;
  /** Builds the error for a non-zero exit code. */
  readonly createError: (stderr: string) => ValidationError;
  readonly input?: string;
  /** If set, the concatenated files in this directory are returned instead of stdout. */
  readonly outputDirectory?: string | undefined;
  readonly at: Location;
}

const INSTALL_URLS = {
  helm: 'https://helm.sh/docs/intro/install/',
  kustomize: 'https://kubectl.docs.kubernetes.io/installation/kustomize/',
};

/** Runs helm and kustomize within the limits of the running render. */
export class CommandRunner {
  readonly #options: CommandRunnerOptions;

  constructor(options: CommandRunnerOptions) {
    this.#options = options;
  }

  async run(request: CommandRequest): Promise<Buffer> {
    const command = await this.#findExecutable(request);
    return spendBudget(request.at, (budget) =>
      runSupervised(request.program, budget, (supervision) => runInTemporaryDirectory(command, request, supervision)),
    );
  }

  async #findExecutable({ program, at }: CommandRequest): Promise<string> {
    const command = this.#options[program];
    const found = await which(command ?? program, { nothrow: true, path: this.#options.env.PATH });
    if (found) return resolve(found);
    throw new ValidationError({
      code: 'RenderFailed',
      at,
      message: `This version is built by ${program}, which ${command ? `is not at ${command}` : 'is not on the PATH'}.`,
      fix: `Install it: ${INSTALL_URLS[program]}`,
    });
  }
}

async function runInTemporaryDirectory(
  command: string,
  request: CommandRequest,
  { signal, attach }: Supervision,
): Promise<Buffer> {
  const { args, files, input, outputDirectory, at } = request;
  const throwWriteError = (error: NodeJS.ErrnoException): never => {
    const cause = isOutOfSpaceError(error) ? 'is full' : 'cannot be written';
    const message = `The temporary directory ${tmpdir()} ${cause} (${error.code}), so ${request.program} cannot run.`;
    const fix = 'Free space in it, or set TMPDIR to a writable directory with more space.';
    throw new ValidationError({ code: 'RenderFailed', at, message, fix });
  };
  await using directory = await mkdtempDisposable(join(tmpdir(), 'rungs-render-')).catch(throwWriteError);
  const cwd = directory.path;
  await writeInputFiles(cwd, files).catch(throwWriteError);
  // Go's collector otherwise lets the heap grow to twice its live size.
  const env = { ...request.buildEnv(cwd), GOMEMLIMIT: String(LIMITS.processMemoryBytes) };
  try {
    const options = { cwd, input, env, signal, onSpawn: attach, maxOutputBytes: LIMITS.manifestFileBytes };
    const { stdout } = await execCommand(command, args, options);
    return outputDirectory ? await readOutputFiles(join(cwd, outputDirectory)) : stdout;
  } catch (error) {
    throw error instanceof ExecError ? toValidationError(error, request, cwd) : error;
  }
}

/** Rejects only after every write has ended, since one that is still running would make the directory's removal fail. */
async function writeInputFiles(directory: string, files: CommandRequest['files']): Promise<void> {
  const parents = new Set(files.keys().map((path) => dirname(join(directory, path))));
  for (const parent of parents) await mkdir(parent, { recursive: true });
  const limit = pLimit(16);
  const writes = [...files].map(([path, bytes]) => limit(writeFile, join(directory, path), bytes));
  await Promise.allSettled(writes);
  await Promise.all(writes);
}

async function readOutputFiles(directory: string): Promise<Buffer> {
  await mkdir(directory, { recursive: true });
  const entries = await readdir(directory, { recursive: true, withFileTypes: true });
  const paths = entries.filter((entry) => entry.isFile()).map(({ parentPath, name }) => join(parentPath, name));
  const contents: Buffer[] = [];
  let size = 0;
  for (const path of paths) {
    size += (await stat(path)).size;
    if (size > LIMITS.manifestFileBytes) throw new OutputLimitError();
    contents.push(await readFile(path));
  }
  return Buffer.concat(contents);
}

function toValidationError(error: ExecError, { program, at, createError }: CommandRequest, cwd: string): Error {
  if (error instanceof ExitError && !error.signal) return createError(error.stderr.replaceAll(`${cwd}/`, ''));
  const limitFix = 'Look for an unbounded loop in the templates, or split the package.';
  if (error instanceof OutputLimitError) {
    return createLimitError(
      at,
      `${program} wrote more than ${LIMITS.manifestFileBytes / MIB} MiB (manifestFileBytes).`,
      limitFix,
    );
  }
  const fix = `Check that ${program} runs on this machine and has enough memory.`;
  return new ValidationError({ code: 'RenderFailed', at, message: error.message, fix });
}
