import { posix } from 'node:path';
import type { Tree } from './tree.ts';

/** The paths of the files under `directory` at any depth. Skips hidden entries that are not in `includedHidden`. */
export async function listFilesRecursively(
  tree: Tree,
  directory: string,
  includedHidden: readonly string[] = [],
): Promise<string[]> {
  const found: string[][] = [];
  for (const { name, kind } of (await tree.list(directory)) ?? []) {
    if (name.startsWith('.') && !includedHidden.includes(name)) continue;
    const path = posix.join(directory, name);
    found.push(kind === 'file' ? [path] : await listFilesRecursively(tree, path, includedHidden));
  }
  return found.flat();
}

/** The names of the direct subdirectories of `directory`, except hidden ones. */
export async function listSubdirectories(tree: Tree, directory: string): Promise<string[]> {
  const entries = (await tree.list(directory)) ?? [];
  return entries.filter(({ kind, name }) => kind === 'directory' && !name.startsWith('.')).map(({ name }) => name);
}
