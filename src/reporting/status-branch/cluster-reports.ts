import type { AppStatus } from '../../api/status.ts';
import type { Refs } from '../../clients/git/index.ts';
import type { StatusBranch } from './status-branch.ts';

/** What some clusters last pushed to the status branch. */
export interface ClusterReports {
  readonly statuses: ReadonlyMap<string, readonly AppStatus[]>;
  /** By cluster, the time of its last commit. */
  readonly reportTimes: Readonly<Record<string, string>>;
}

export async function readClusterReports(
  branch: StatusBranch,
  clusters: readonly string[],
  refs: Refs,
): Promise<ClusterReports> {
  const statuses = new Map<string, AppStatus[]>();
  const reportTimes: Record<string, string> = {};
  for (const cluster of clusters) {
    statuses.set(cluster, [...(await branch.read(cluster, refs)).values()]);
    const reportedAt = await branch.readUpdateTime(cluster, refs);
    if (reportedAt !== undefined) reportTimes[cluster] = reportedAt;
  }
  return { statuses, reportTimes };
}
