import { existsSync } from 'node:fs';
import { mkdir, rm, writeFile } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import which from 'which';
import { FatalError, getErrorMessage } from '../api/problem.ts';
import { getDefaultCacheDirectory } from '../lib/cache-directory.ts';
import { ExitError, execCommand } from '../lib/exec.ts';

export interface CondaPackage {
  readonly name: string;
  readonly version: string;
}

export interface InstallOptions {
  readonly cacheDirectory?: string;
  /** The source of PATH, the cache directory variables and the proxy variables. */
  readonly env?: NodeJS.ProcessEnv;
  readonly onProgress?: (text: string) => void;
  readonly signal?: AbortSignal;
}

/** Written last, so that the directory of an interrupted install is never used. */
const COMPLETE_MARKER = '.complete';

export function findOnPath(program: string, { env }: InstallOptions = {}): string | undefined {
  const found = which.sync(program, { nothrow: true, path: env?.PATH });
  return found ? resolve(found) : undefined;
}

function getProgramsDirectory({ env = {}, cacheDirectory = getDefaultCacheDirectory(env) }: InstallOptions): string {
  return resolve(cacheDirectory, 'programs');
}

/** Returns the directory of `entry` if its installation completed. */
export function findInCache(entry: string, options: InstallOptions): string | undefined {
  const directory = join(getProgramsDirectory(options), entry);
  return existsSync(join(directory, COMPLETE_MARKER)) ? directory : undefined;
}

/** Returns the directory of `entry`, calling `populate` on first use. A file lock serializes concurrent processes. */
export async function installOnce(
  entry: string,
  options: InstallOptions,
  populate: (directory: string) => Promise<void>,
): Promise<string> {
  const cached = findInCache(entry, options);
  if (cached) return cached;

  const directory = join(getProgramsDirectory(options), entry);
  await mkdir(getProgramsDirectory(options), { recursive: true });
  // One lock for all entries, because conda tools share a package cache between them.
  const unlock = await waitForLock(getProgramsDirectory(options), options.signal);
  try {
    if (findInCache(entry, options)) return directory;
    await rm(directory, { recursive: true, force: true });
    await populate(directory);
    await writeFile(join(directory, COMPLETE_MARKER), '');
    return directory;
  } catch (error) {
    await rm(directory, { recursive: true, force: true });
    throw error;
  } finally {
    await unlock();
  }
}

async function waitForLock(directory: string, signal: AbortSignal | undefined): Promise<() => Promise<void>> {
  const { default: lockfile } = await import('proper-lockfile');
  for (;;) {
    signal?.throwIfAborted();
    try {
      return await lockfile.lock(directory, { stale: 30_000, retries: { retries: 3, factor: 1, minTimeout: 100 } });
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'ELOCKED') throw error;
    }
  }
}

export function getCondaCacheKey({ name, version }: CondaPackage): string {
  return `${name}-${version}`;
}

/**
 * Returns the path of `program`, installing it from conda-forge unless it is cached. Undefined if no conda tool is on
 * PATH.
 */
export async function installCondaProgram(
  program: string,
  from: CondaPackage,
  options: InstallOptions = {},
): Promise<string | undefined> {
  const cached = findInCache(getCondaCacheKey(from), options);
  if (cached) return join(cached, 'bin', program);
  const tool = ['micromamba', 'mamba', 'conda'].map((name) => findOnPath(name, options)).find(Boolean);
  if (!tool) return undefined;

  const installed = await installOnce(getCondaCacheKey(from), options, async (directory) => {
    options.onProgress?.(`Installing ${from.name} ${from.version} from conda-forge`);
    const channel = ['--override-channels', '--channel', 'conda-forge'];
    const args = ['create', '--yes', '--quiet', '--prefix', directory, ...channel, `${from.name}=${from.version}`];
    try {
      await execCommand(tool, args, { signal: options.signal, killSignal: 'SIGTERM' });
    } catch (error) {
      const stderr = error instanceof ExitError ? error.stderr : '';
      throw new FatalError(
        `Could not install ${from.name} ${from.version}. ${getErrorMessage(error)}\n${stderr}`.trim(),
      );
    }
  });
  return join(installed, 'bin', program);
}
