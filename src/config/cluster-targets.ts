import { posix } from 'node:path';
import { FatalError } from '../api/problem.ts';
import type { Tree } from '../api/tree.ts';
import { listSubdirectories } from '../api/tree-listing.ts';

const [APPS, CLUSTERS, DEFAULT] = ['apps', 'clusters', 'default'];

/** Directories in `clusters` that by convention hold base files for `extends`. */
const BASE_DIRECTORY = /^(_.*|bases?|common)$/;

/** A cluster and its directory of app files. */
export interface ClusterTarget {
  readonly cluster: string;
  readonly path: string;
}

export type ClusterSelection = Partial<ClusterTarget>;

/** The conventional directories of app files: `apps`, and each subdirectory of `clusters`. */
export async function listDefaultAppDirectories(tree: Tree): Promise<string[]> {
  const clusters = await listSubdirectories(tree, CLUSTERS);
  return [...((await tree.list(APPS)) ? [APPS] : []), ...clusters.map((name) => `${CLUSTERS}/${name}`)];
}

export function isBaseDirectory(directory: string, known: readonly string[]): boolean {
  const name = posix.basename(directory);
  return BASE_DIRECTORY.test(name) && !known.includes(name);
}

/**
 * `known` lists the clusters on the status branch, which does not record their directories. A cluster without
 * `clusters/NAME` is assumed to sync `path`, or else `apps`.
 */
export function findClusterTargets(
  directories: readonly string[],
  known: readonly string[],
  { cluster, path }: ClusterSelection,
): ClusterTarget[] {
  const findDirectory = (name: string): string | undefined =>
    directories.find((candidate) => candidate === `${CLUSTERS}/${name}`);
  if (cluster !== undefined) return [{ cluster, path: path ?? findDirectory(cluster) ?? APPS }];
  const withoutDirectory = known.filter((name) => findDirectory(name) === undefined);
  const listClusters = (directory: string): readonly string[] => {
    const [top, name] = directory.split('/');
    if (top === CLUSTERS && name) return [name];
    if (path !== undefined && known.includes(posix.basename(directory))) return [posix.basename(directory)];
    return withoutDirectory.length === 0 || withoutDirectory.includes(DEFAULT) ? [DEFAULT] : withoutDirectory;
  };
  const chosen = path === undefined ? directories : [path];
  if (chosen.length > 0)
    return chosen.flatMap((candidate) => listClusters(candidate).map((name) => ({ cluster: name, path: candidate })));
  if (withoutDirectory.includes(DEFAULT)) return [{ cluster: DEFAULT, path: APPS }];
  throw new FatalError(
    `There is no directory ${APPS} or ${CLUSTERS}/NAME here. Choose the directory of app files with --path.`,
  );
}
