import { type Files, gunzip, untar } from './archive.ts';
import { createInvalidSourceError } from './errors.ts';

/** Extracts a chart archive so that Chart.yaml is at the root. */
export async function unpackChart(bytes: Buffer, name: string): Promise<Files> {
  const files = stripRootDirectory(untar(await gunzip(bytes, name), name));
  if (files.has('Chart.yaml')) return files;
  throw createInvalidSourceError(`${name} contains no Chart.yaml.`, 'Publish it with `helm package`.');
}

/** The top-level directory, if a single one contains every file. */
function findRootDirectory(files: Files): string | undefined {
  const topLevelNames = new Set([...files.keys()].map((path) => path.slice(0, path.indexOf('/') + 1)));
  return topLevelNames.size === 1 ? [...topLevelNames][0]?.slice(0, -1) || undefined : undefined;
}

export function stripRootDirectory(files: Files): Files {
  const root = findRootDirectory(files);
  return root ? new Map([...files].map(([path, bytes]) => [path.slice(root.length + 1), bytes])) : files;
}
