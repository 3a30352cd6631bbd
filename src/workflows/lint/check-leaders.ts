import type { App } from '../../api/app.ts';
import type { Problem } from '../../api/problem.ts';
import type { Tree } from '../../api/tree.ts';
import type { ConfigReader } from '../../config/index.ts';
import { listLeaderClusters } from '../../config/leaders.ts';
import { findClosestName } from '../../lib/suggest.ts';
import { findDependencyCycles } from '../../upgrade/index.ts';
import { listAppDirectories } from './checkout.ts';

interface ClusterApp {
  readonly cluster: string;
  readonly app: App;
}

/** `instances` are one app in each cluster that has it. */
function findCycleProblems(instances: readonly ClusterApp[]): Problem[] {
  const nodes = instances.map(({ cluster, app }) => ({ name: cluster, dependsOn: listLeaderClusters(app, cluster) }));
  return findDependencyCycles(nodes).flatMap((cycle) =>
    instances
      .filter(({ cluster }) => cycle.includes(cluster))
      .map(({ app }) => ({
        code: 'DependencyCycle',
        at: app.locate('after', 'cluster'),
        message: `The clusters ${cycle.toSorted().join(', ')} wait for each other, so none of them can start ${app.name}.`,
        fix: 'Remove `after` in the cluster that goes first.',
      })),
  );
}

/** Checks `after.cluster` against the directories in `clusters`. Reports only on the apps of `checkedPaths`. */
export async function checkLeaders(
  reader: ConfigReader,
  tree: Tree,
  checkedPaths: readonly string[],
): Promise<Problem[]> {
  const directories = await listAppDirectories(tree, undefined);
  const appNames = new Map<string, Set<string>>();
  const instances: ClusterApp[] = [];
  const checked: ClusterApp[] = [];
  for (const { path, cluster } of directories) {
    if (cluster === undefined) continue;
    const { apps, broken } = await reader.readApps(tree, path);
    appNames.set(cluster, new Set([...apps, ...broken].map(({ name }) => name)));
    const followers = apps.filter(({ after }) => after).map((app) => ({ cluster, app }));
    instances.push(...followers);
    if (checkedPaths.includes(path)) checked.push(...followers);
  }
  const checkedNames = new Set(checked.map(({ app }) => app.name));
  const problems = [...Map.groupBy(instances, ({ app }) => app.name)].flatMap(([name, group]) =>
    checkedNames.has(name) ? findCycleProblems(group) : [],
  );
  for (const { cluster, app } of checked) {
    for (const leader of listLeaderClusters(app, cluster).filter((name) => !appNames.get(name)?.has(app.name))) {
      const suggestion = appNames.has(leader) ? undefined : findClosestName(leader, [...appNames.keys()]);
      const cause = appNames.has(leader)
        ? `clusters/${leader} has no app ${app.name}`
        : `there is no clusters/${leader}`;
      problems.push({
        code: 'Requirement',
        at: app.locate('after', 'cluster', app.after?.clusters.indexOf(leader) ?? 0),
        message: `${app.name} follows cluster "${leader}", and ${cause}.`,
        fix: suggestion
          ? `Did you mean ${suggestion}?`
          : 'Add the app to that cluster or correct the name, unless that cluster syncs another directory.',
        // A cluster's name need not be that of its directory.
        warning: true,
      });
    }
  }
  return problems;
}
