import { realpath } from 'node:fs/promises';
import type { Capabilities } from '../../api/capabilities.ts';
import { FatalError } from '../../api/problem.ts';
import type { Tree } from '../../api/tree.ts';
import type { LocalGit } from '../../clients/git/index.ts';
import { getRepositoryIdentity } from '../../clients/git/index.ts';
import type { ClusterSelection, ClusterTarget } from '../../config/cluster-targets.ts';
import { findClusterTargets, isBaseDirectory, listDefaultAppDirectories } from '../../config/cluster-targets.ts';
import { createApiClient } from '../../kube/index.ts';
import type { ClusterSettings, ServiceSettings } from '../../manager/index.ts';
import { createServices, openReadOnlyContext } from '../../manager/index.ts';
import type { PlanContext } from '../../planner/index.ts';
import { ClusterPlanner } from './cluster-planner.ts';
import type { RemoteSettings } from './history.ts';
import { openHistory } from './history.ts';
import { PreviousAppReader } from './previous-apps.ts';

export interface PlanSettings extends ClusterSelection {
  readonly services: ServiceSettings;
  readonly remote: RemoteSettings;
  /** A git revision in the checkout. */
  readonly base?: string;
  /** Read this cluster instead of the status branch. */
  readonly live?: ClusterSettings;
}

async function readBaseTree(local: LocalGit, ref: string): Promise<Tree> {
  const commit = (await local.resolveCommit(ref)) ?? (await local.resolveCommit(`origin/${ref}`));
  const tree = commit && (await local.readCommitTree(commit));
  if (tree) return tree;
  throw new FatalError(
    `--base ${ref} is no commit in this checkout. Check the name, and fetch it if the clone is shallow.`,
  );
}

/** Selects the target of `--live`. `followed` holds the directories that the cluster's Installations came from. */
function selectLiveTarget(targets: readonly ClusterTarget[], followed: ReadonlySet<string>): ClusterTarget {
  const candidates = targets.length > 1 ? targets.filter(({ path }) => followed.has(path)) : targets;
  const [target, other] = candidates;
  if (target && !other) return target;
  const names = targets.map(({ cluster }) => cluster).join(', ');
  throw new FatalError(`--live asks one cluster, and this repository has several: ${names}. Say which with --cluster.`);
}

/** Calls `callback` with a planner for each cluster that syncs `tree`, then closes their clients. */
export async function withClusterPlanners<T>(
  local: LocalGit,
  tree: Tree,
  settings: PlanSettings,
  callback: (reviews: readonly ClusterPlanner[]) => Promise<T>,
): Promise<T> {
  const { remote, live } = settings;
  const baseServices = createServices({ ...settings.services, placeholders: true, cachesRenders: true });
  const closers = [() => baseServices.sources.close()];
  try {
    const base = settings.base === undefined ? undefined : await readBaseTree(local, settings.base);
    const history = await openHistory(local, remote);
    closers.push(history.close);
    // If credentials were given, the status is expected: an expired token must not silently change the baseline.
    const canUseBase = base && !remote.token && !remote.tokenSource && !remote.sshKeyFile;
    if (history.failure && !live && !canUseBase) {
      const advice = base
        ? `To compare with ${settings.base} alone, give no token or SSH key.`
        : `If there is no status yet, or it is out of reach, compare with a commit instead and give no credentials: --base origin/${remote.branch ?? 'HEAD'}`;
      throw new FatalError(`${history.failure.message}\n${advice}`);
    }
    const directories = new Set([
      ...(await listDefaultAppDirectories(tree)),
      ...(base ? await listDefaultAppDirectories(base) : []),
    ]);
    const known = (await history.status?.listClusters()) ?? [];
    const followed = [...directories].filter((directory) => !isBaseDirectory(directory, known));
    let targets = findClusterTargets(followed, known, settings);
    const repository = getRepositoryIdentity(remote.url ?? (await realpath(local.dir)));
    const capabilities = new Map<string, Capabilities | undefined>();
    for (const cluster of known) capabilities.set(cluster, await history.status?.readCapabilities(cluster));
    const offline: PlanContext = {
      ...baseServices,
      listStatusClusters: history.status && (async () => known),
      readCapabilities: async (cluster) => capabilities.get(cluster),
      readClusterStatus: async (cluster, app) => history.status?.readApp(cluster, app),
    };
    let services = offline;
    if (live) {
      const client = await createApiClient(live);
      // A placeholder would appear as a change to every encrypted value.
      const reader = baseServices.reader.fork({ encrypted: undefined });
      closers.push(() => client.close());
      const liveContext = await openReadOnlyContext(client, { ...offline, reader }, live);
      closers.unshift(async () => liveContext.close());
      const own = liveContext.cluster.records.list().filter(({ source }) => source.repository === repository);
      targets = [selectLiveTarget(targets, new Set(own.map(({ source }) => source.path)))];
      services = liveContext;
    }
    return await callback(
      targets.map(({ cluster: clusterName, path }) => {
        // Plan as if the change were merged into `remote.branch`.
        const origin = { repository, branch: remote.branch, path };
        const previousApps = new PreviousAppReader({ ...offline, clusterName }, path);
        return new ClusterPlanner(
          { ...services, clusterName },
          { history, previousApps, base, baseName: settings.base, tree, origin },
        );
      }),
    );
  } finally {
    for (const close of closers) await close();
  }
}
