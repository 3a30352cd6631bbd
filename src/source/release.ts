import { posix } from 'node:path';
import type { Package } from '../api/package.ts';
import { ValidationError } from '../api/problem.ts';
import type { Tree } from '../api/tree.ts';

/** Resolves `pkg.path` within the version's `root` directory, and throws if it does not exist. */
export async function resolveBuildDirectory(pkg: Package, version: string, tree: Tree, root: string): Promise<string> {
  const directory = posix.join(root, pkg.path).replace(/^\.\/?$|\/$/, '');
  if (directory === root || (await tree.list(directory))) return directory;
  const directories = ((await tree.list(root)) ?? [])
    .filter(({ kind }) => kind === 'directory')
    .map(({ name }) => name);
  throw new ValidationError({
    code: 'InvalidPackage',
    at: pkg.locate('path'),
    message: `Version ${version} of ${pkg.name} has no directory ${pkg.path}. Its root has ${
      directories.length > 0 ? directories.slice(0, 20).join(', ') : 'no directories'
    }.`,
    fix: 'Correct path, or list this version under upgrade.skip.',
  });
}

export function createUnknownVersionError(pkg: Package, version: string, versions: readonly string[]): ValidationError {
  return new ValidationError({
    code: 'UnknownVersion',
    at: pkg.locate('source'),
    message: `${pkg.name} has no version ${version}. Its newest versions are ${versions.slice(-5).join(', ')}.`,
    fix: 'Use a version that the source has, or add this one to it.',
  });
}
