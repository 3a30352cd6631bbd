import type { App } from '../../api/app.ts';
import type { AppPlan, ClusterPlan } from '../../api/plan.ts';
import type { Problem } from '../../api/problem.ts';
import { collectProblems, selectErrors } from '../../api/problem.ts';
import type { AppStatus } from '../../api/status.ts';
import type { Tree } from '../../api/tree.ts';
import { CRD, createApiClient, getCrdGroupKind, getGroupKind } from '../../kube/index.ts';
import { setDottedValues } from '../../lib/dotted-path.ts';
import type { LeaderSession, Settings } from '../../manager/index.ts';
import { reconcileUntilIdle, runAsLeader } from '../../manager/index.ts';
import type { PlanContext, SourceSnapshot, Step } from '../../planner/index.ts';
import {
  formatNamespaceKey,
  renderUpgradePath,
  resolveAppTarget,
  resolveSecrets,
  scopeToApp,
} from '../../planner/index.ts';
import type { ClusterPlanner, RenderedApp } from '../plan/index.ts';
import { SandboxConfigReader, SandboxRenderer } from './sandbox-adapters.ts';

/** The sandbox pulls no image and starts no container, so a step that exceeds this will never finish. */
const STEP_TIMEOUT_MS = 2 * 60_000;

const LIMITS =
  'Rehearsed on a real API server in a sandbox. Containers do not run there: Pods and Jobs are reported healthy, webhooks and operators never answer, and secret references hold placeholders.';

/** Removes the gates and the settings that need the real cluster from an app. */
async function adaptAppToSandbox(context: PlanContext, original: App): Promise<App> {
  const { app, secretPaths, configMapSources } = await resolveSecrets(scopeToApp(context, original.name), original);
  return {
    ...app,
    encrypted: [...app.encrypted, ...secretPaths],
    placeholders: secretPaths.length > 0 || configMapSources ? true : app.placeholders,
    window: undefined,
    checks: undefined,
    freeze: undefined,
    approval: undefined,
    after: undefined,
    adopt: undefined,
    backup: undefined,
    serviceAccount: undefined,
    tenant: undefined,
    suspend: false,
    timeoutMs: STEP_TIMEOUT_MS,
  };
}

/** Makes `app` install the applied version with its applied parameter values. */
function pinToAppliedStep(app: App, { version, publicValues: shown, rendered }: Step): App {
  const parameters = setDottedValues({}, shown.parameters.values);
  return {
    ...app,
    version,
    dependsOn: [],
    versions: [...app.versions, { range: version, parameters }],
    patches: app.patches.filter((_, index) => !rendered.unmatchedPatches.includes(index)),
  };
}

/** `names` and their transitive dependencies, in topological order. */
async function collectDependencyClosure(
  context: PlanContext,
  { tree }: SourceSnapshot,
  names: readonly string[],
  apps: ReadonlyMap<string, App>,
  restored: ReadonlyMap<string, RenderedApp>,
): Promise<string[]> {
  // An app may use another's CRD or Namespace without declaring the dependency.
  const providers = new Map<string, string>();
  for (const [name, { step }] of restored) {
    for (const { object, key, ref } of step?.objects ?? []) {
      if (getGroupKind(object) === CRD) providers.set(getCrdGroupKind(object), name);
      if (ref.kind === 'Namespace') providers.set(key, name);
    }
  }
  const [seen, closure] = [new Set<string>(), [] as string[]];
  const visit = async (name: string): Promise<void> => {
    const app = apps.get(name);
    if (app === undefined || seen.has(name)) return;
    seen.add(name);
    const { record, step } = restored.get(name) ?? {};
    const appContext = scopeToApp(context, name);
    const plan = await collectProblems([], async () =>
      renderUpgradePath(appContext, await resolveAppTarget(appContext, tree, app, record), { record, applied: step }),
    );
    const needs = [step ?? [], plan?.steps ?? []]
      .flat()
      .flatMap(({ objects: items, rules }) => [
        ...Object.keys(rules.requires.apps),
        ...items.flatMap(({ object, ref }) =>
          [getGroupKind(object), formatNamespaceKey(ref.namespace)].flatMap((key) => providers.get(key) ?? []),
        ),
      ]);
    for (const other of new Set([...app.dependsOn.map((appPlan) => appPlan.app), ...needs])) await visit(other);
    closure.push(name);
  };
  for (const name of names) await visit(name);
  return closure;
}

function reconcileApps(
  session: LeaderSession,
  settings: Settings,
  reader: SandboxConfigReader,
  snapshot: SourceSnapshot,
): Promise<AppStatus[]> {
  return reconcileUntilIdle({ ...session, planContext: { ...session.planContext, reader } }, settings, {
    snapshot,
    accepts: (_, action) => action.kind === 'valid',
  });
}

function createRehearsalProblem(message: string): Problem {
  return { code: 'Rejected', message, fix: 'Correct that, and rehearse again.' };
}

function addRehearsalResult(plan: AppPlan, from: AppStatus | undefined, end: AppStatus | undefined): AppPlan {
  const ready =
    from?.phase === 'Synced' || (from === undefined && plan.installed === undefined && plan.attempted === undefined);
  const taken = ready ? (end?.steps ?? []).filter((step) => from === undefined || step.from !== undefined) : [];
  const versions = taken.map(({ version }) => version);
  const passed = ready && end?.phase === 'Synced';
  const rehearsal = { passed, from: from?.installed, walked: versions };
  if (passed) return { ...plan, rehearsal };
  const at = end?.attempted ?? end?.remaining[0] ?? plan.target;
  const problem = ready
    ? createRehearsalProblem(`The rehearsal stopped at ${at} (${end?.phase}): ${end?.message}`)
    : createRehearsalProblem(
        `Nothing was rehearsed, since the sandbox could not be brought to the installed version: ${from?.message ?? 'its files were not found, or did not render.'}`,
      );
  return { ...plan, action: ready ? 'blocked' : plan.action, rehearsal, problems: [...plan.problems, problem] };
}

export function needsRehearsal({ apps }: ClusterPlan): boolean {
  return apps.some(({ action }) => action === 'walk');
}

/** Installs the applied versions in the empty cluster that `settings` names, then executes `plan` there. */
export async function simulateUpgrade(
  planner: ClusterPlanner,
  tree: Tree,
  plan: ClusterPlan,
  settings: Settings,
): Promise<ClusterPlan> {
  const offline: PlanContext = { ...planner.context, cluster: undefined };
  const [restored, snapshot] = [await planner.renderInstalledApps(), planner.createSnapshot(tree)];
  const apps = new Map((await offline.reader.readApps(tree, plan.path)).apps.map((app) => [app.name, app]));
  const upgrading = plan.apps.filter(
    ({ action, problems }) => action === 'walk' && selectErrors(problems).length === 0,
  );
  const closure = await collectDependencyClosure(
    offline,
    snapshot,
    upgrading.map(({ app }) => app),
    apps,
    restored,
  );
  const client = await createApiClient(settings);
  const starts = new Map<string, AppStatus | undefined>();
  // The sandbox has none of the accounts that tenants name.
  const context = { ...offline, tenants: undefined, renderer: new SandboxRenderer(settings) };
  const ends = await runAsLeader(client, context, settings, async (session) => {
    for (const name of closure) {
      const { previous: old, step } = restored.get(name) ?? {};
      if (!old || !step) continue;
      const reader = new SandboxConfigReader([pinToAppliedStep(await adaptAppToSandbox(offline, old.app), step)], {
        isSetup: true,
      });
      // Each app comes from its own commit. A distinct origin keeps the other apps from being seen as deleted.
      const own = { tree: old.tree, origin: { ...snapshot.origin, repository: `rehearsal/${name}` } };
      starts.set(
        name,
        (await reconcileApps(session, settings, reader, own)).find(({ app }) => app === name),
      );
    }
    const files = await Promise.all(
      closure.flatMap((name) => apps.get(name) ?? []).map((app) => adaptAppToSandbox(offline, app)),
    );
    return reconcileApps(
      session,
      { ...settings, takeOver: true },
      new SandboxConfigReader(files, { isSetup: false }),
      snapshot,
    );
  }).finally(() => client.close());
  const addResult = (appPlan: AppPlan): AppPlan =>
    addRehearsalResult(
      appPlan,
      starts.get(appPlan.app),
      ends.find(({ app }) => app === appPlan.app),
    );
  return {
    ...plan,
    notes: [...plan.notes, LIMITS],
    apps: plan.apps.map((appPlan) => (upgrading.includes(appPlan) ? addResult(appPlan) : appPlan)),
  };
}
