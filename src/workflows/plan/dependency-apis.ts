import type { AppAction, Decision } from '../../planner/index.ts';
import { listDefinedApiVersions } from '../../render/index.ts';

/** Plans one app again, as if the cluster served `pendingApiVersions` too. */
export type Decider = (pendingApiVersions?: readonly string[]) => Promise<Decision>;

/** A sync renders an app after its dependencies are ready, so a chart finds the CRDs that they install. */
export async function replanWithDependencyApis(
  actions: ReadonlyMap<string, AppAction>,
  decisions: Map<string, Decision>,
  deciders: ReadonlyMap<string, Decider>,
): Promise<void> {
  for (const [name, { steps, record }] of decisions) {
    const missingApis = new Set(
      steps.length > 0 ? steps.flatMap(({ rendered }) => rendered.missingApis ?? []) : record.installed?.missingApis,
    );
    if (missingApis.size === 0) continue;
    const objects = listTransitiveDependencies(actions, name).flatMap(
      (dependency) => decisions.get(dependency)?.steps.at(-1)?.objects ?? [],
    );
    const pending = [...missingApis.intersection(new Set(listDefinedApiVersions(objects)))];
    const decide = pending.length > 0 ? deciders.get(name) : undefined;
    if (decide) decisions.set(name, await decide(pending));
  }
}

function listTransitiveDependencies(actions: ReadonlyMap<string, AppAction>, name: string): string[] {
  const visited = new Set([name]);
  for (const current of visited) {
    const action = actions.get(current);
    for (const { app } of action?.kind === 'valid' ? action.app.dependsOn : []) visited.add(app);
  }
  return [...visited].slice(1);
}
