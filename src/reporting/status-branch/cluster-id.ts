import { collectProblems, FatalError } from '../../api/problem.ts';
import type { Tree } from '../../api/tree.ts';
import { truncateLine } from './readme.ts';

const MAX_ID_LENGTH = 64;

/** The cluster that writes a status directory. */
export interface ClusterIdentity {
  readonly id: string;
  /** The id that the directory held when `id` was verified. Any third id means that it was taken over since. */
  readonly replacedId?: string | undefined;
}

/** The status directory of `cluster` belongs to another cluster. Retrying cannot help. */
export class ClusterMismatchError extends FatalError {
  constructor(cluster: string, id: string, publishedId: string | undefined) {
    const evidence = publishedId
      ? `its kube-system Namespace has the UID ${publishedId}, and this cluster's has ${id}`
      : 'it lists installed apps, and no Installation in this cluster matches them';
    super(
      `${cluster}/ on the status branch belongs to another cluster: ${evidence}. Check the kubeconfig and --cluster, or run once with --take-over if this cluster replaces that one.`,
    );
  }
}

/** The name has no `.yaml` extension, so no release reads it as an app's status. */
export function getClusterIdPath(cluster: string): string {
  return `${cluster}/cluster-id`;
}

export async function readClusterId(tree: Tree, cluster: string): Promise<string | undefined> {
  const bytes = await collectProblems([], () => tree.read(getClusterIdPath(cluster)));
  return truncateLine(new TextDecoder().decode(bytes), MAX_ID_LENGTH) || undefined;
}
