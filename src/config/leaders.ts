import type { App } from '../api/app.ts';

/**
 * The clusters that `app` follows in `cluster`. In a file that clusters share, `after` has no effect in those that it
 * names. A file in the cluster's own directory is not shared, so the other names in it still apply.
 */
export function listLeaderClusters({ after, locate }: App, cluster: string): readonly string[] {
  if (after === undefined) return [];
  const isShared = !locate('after', 'cluster').file.split('/').slice(0, -1).includes(cluster);
  return isShared && after.clusters.includes(cluster) ? [] : after.clusters.filter((name) => name !== cluster);
}
