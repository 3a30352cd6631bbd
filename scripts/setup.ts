// Installs the libraries when they are missing or older than the lock file, so that a fresh clone needs no setup step.
import { execSync } from 'node:child_process';
import { copyFileSync, existsSync, mkdirSync, realpathSync, statSync, unlinkSync } from 'node:fs';
import { join, resolve } from 'node:path';

const root = resolve(import.meta.dirname, '..');
const getModifiedMs = (path: string): number => statSync(join(root, path), { throwIfNoEntry: false })?.mtimeMs ?? 0;

function installLibraries(cwd: string, flag: string): void {
  // npm hands its own flags, such as --global and --include, on to the scripts that it runs.
  const localFlags = '--global=false --location=project --prefix=.';
  const env = { ...process.env, npm_config_include: undefined };
  const command = `npm install ${localFlags} ${flag} --ignore-scripts --no-audit --no-fund`;
  execSync(command, { cwd, env, stdio: ['ignore', 2, 2] });
}

// npm writes both lock files in the same install, in no fixed order.
if (getModifiedMs('node_modules/.package-lock.json') + 5000 < getModifiedMs('package-lock.json'))
  installLibraries(root, '--include=dev');

// To prepare a git URL, `npm install --global` runs a second npm in a temporary clone. That one is global too, and
// replaces the package's directory with a link to the clone, which is about to be deleted. This restores the directory.
const { _PACOTE_NO_PREPARE_: preparingClone, npm_config_global_prefix: prefix = '' } = process.env;
const directory = join(prefix, 'lib/node_modules/rungs');
if (preparingClone && existsSync(directory) && realpathSync(directory) === realpathSync(root)) {
  unlinkSync(directory);
  mkdirSync(directory);
  for (const file of ['package.json', 'package-lock.json']) copyFileSync(join(root, file), join(directory, file));
  installLibraries(directory, '--omit=dev');
}
