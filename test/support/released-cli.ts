import { execFile, spawnSync } from 'node:child_process';
import { mkdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { extract } from 'tar';
import { installOnce } from '../../src/sandbox/install.ts';

const PROJECT_ROOT = fileURLToPath(new URL('../..', import.meta.url));
const execFileAsync = promisify(execFile);

/** False in a shallow clone or a source tarball. */
export function hasCommit(commit: string): boolean {
  return spawnSync('git', ['cat-file', '-e', `${commit}^{commit}`], { cwd: PROJECT_ROOT }).status === 0;
}

/** Builds `commit` with its own lockfile and build script, caches the result, and returns the CLI's path. */
export async function buildReleasedCli(commit: string): Promise<string> {
  if (!hasCommit(commit)) throw new Error(`Commit ${commit} is not in this clone. Run \`git fetch --unshallow\`.`);
  const directory = await installOnce(`rungs-${commit}`, {}, async (cwd) => {
    const archive = join(cwd, 'source.tar');
    await mkdir(cwd);
    await execFileAsync('git', ['archive', '--output', archive, commit], { cwd: PROJECT_ROOT });
    await extract({ file: archive, cwd });
    await execFileAsync('npm', ['ci', '--ignore-scripts', '--include=dev', '--no-audit', '--no-fund'], { cwd });
    await execFileAsync('npm', ['run', 'build'], { cwd });
    // The bundle needs only its production dependencies, which keeps the cache entry small.
    await execFileAsync('npm', ['prune', '--ignore-scripts', '--omit=dev', '--no-audit', '--no-fund'], { cwd });
    await rm(archive);
  });
  return join(directory, 'dist/rungs.js');
}
