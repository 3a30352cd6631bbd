import pMap from 'p-map';
import type { App, ParameterState } from '../../api/app.ts';
import { collectProblems } from '../../api/problem.ts';
import { type AppStatus, getRecordedVersions } from '../../api/status.ts';
import type { Tree } from '../../api/tree.ts';
import { isTag } from '../../api/version.ts';
import type { Installation, Origin, Revision } from '../../installation/index.ts';
import { createInstallation } from '../../installation/index.ts';
import type { PlanContext, ResolvedApp, ResolvedTarget, Step } from '../../planner/index.ts';
import {
  buildInventoryEntry,
  buildRevision,
  getDeclaredStep,
  identifyStepInputs,
  loadVersion,
  renderRevision,
  resolveAppTarget,
  scopeToApp,
} from '../../planner/index.ts';
import { planAdoptedParameters } from '../../upgrade/index.ts';
import type { History } from './history.ts';
import type { PreviousApp, PreviousAppReader } from './previous-apps.ts';

export const APP_CONCURRENCY = 32;

/** An installed app, as inferred from the status branch and git history. */
export interface InstalledApp {
  readonly status: AppStatus;
  /** The last applied version, healthy or not. */
  readonly version: string;
  /** A partial record, without an inventory, that suffices to plan a path. */
  readonly record: Installation;
  /** The files that it was applied from. */
  readonly previous?: PreviousApp;
  readonly resolved?: ResolvedTarget;
}

export interface RenderedApp extends InstalledApp {
  /** The applied version. Absent if its files were not found or did not render. */
  readonly step?: Step;
}

export interface Baseline {
  readonly history: History;
  readonly previousApps: PreviousAppReader;
  /** The tree of `--base`. */
  readonly base?: Tree;
  readonly baseName?: string;
  /** The tree to plan. */
  readonly tree: Tree;
  readonly origin: Origin;
}

/** `status.commit` is the last commit observed, which a waiting or blocked app has not applied. */
function getAppliedCommit({ phase, attempted, commit, steps }: AppStatus): string | undefined {
  return phase === 'Synced' || attempted !== undefined ? commit : (steps.at(-1)?.commit ?? commit);
}

function inferRecord(status: AppStatus, old: App | undefined, baseline: Baseline): Installation {
  const { app, pinned = {}, steps, kept, target, healthySince } = status;
  const { installed, attempted } = getRecordedVersions(status);
  const names = Object.keys(pinned);
  const parameters = { values: pinned, immutable: names, pinned: names, secret: [] };
  const upgrade = attempted === undefined ? steps.at(-1)?.from !== undefined : installed !== undefined;
  const revision = (version: string): Revision => ({ id: version, version, inputs: '', upgrade, parameters });
  // An uninstalled app keeps its status while it has retained objects.
  const removed = status.phase === 'Synced' && kept !== undefined && !target && !healthySince;
  return {
    ...createInstallation(app, old?.file ?? '', baseline.origin),
    package: status.package,
    suspendedByFile: old?.suspend || undefined,
    allowUninstall: old?.allowUninstall || undefined,
    namespace: status.namespace,
    installed: installed === undefined ? undefined : { ...revision(installed), healthySince },
    attempt:
      attempted === undefined
        ? undefined
        : {
            ...revision(attempted),
            started: '',
            completedHooks: [],
            irreversible: status.reversible ? [] : [{ kind: 'earlierAttempt' }],
          },
    history: steps.map((step) => ({ ...step, id: '', ranHooks: step.ranHooks ?? false })),
    removal: removed ? { state: 'done', completedHooks: [] } : undefined,
  };
}

/** Finds the files that each status was applied from, without rendering. */
export async function findInstalledApps(baseline: Baseline, statuses: Iterable<AppStatus>): Promise<InstalledApp[]> {
  const { history, previousApps, base, tree } = baseline;
  const currentApps = await previousApps.readAll(tree);
  const find = async (status: AppStatus): Promise<InstalledApp[]> => {
    const { app: name } = status;
    const { installed, attempted } = getRecordedVersions(status);
    const version = attempted ?? installed;
    if (version === undefined || [installed ?? version, version].some((candidate) => !isTag(candidate))) return [];
    const file = currentApps.get(name)?.file;
    const findAtCommit = async (commit: string | undefined): Promise<PreviousApp | undefined> =>
      commit === undefined ? undefined : previousApps.find(await history.readCommitTree(commit), name, file);
    const old =
      (await previousApps.find(base, name, file)) ??
      (await findAtCommit(getAppliedCommit(status))) ??
      (await previousApps.find(await history.readHeadTree(), name, file));
    const byRequest =
      status.phase === 'Suspended' && !(await findAtCommit(status.commit))?.app.suspend && !old?.app.suspend;
    const inferred = { ...inferRecord(status, old?.app, baseline), requests: byRequest ? { suspend: 'true' } : {} };
    const failed = status.rollback && (await findAtCommit(status.commit));
    const failedTarget =
      failed &&
      (await collectProblems([], () =>
        resolveAppTarget(scopeToApp(previousApps.context, name), failed.tree, failed.app, inferred),
      ));
    const rollback = status.rollback &&
      failedTarget && {
        ...status.rollback,
        inputs: failedTarget.inputs,
        stepInputs: identifyStepInputs(previousApps.context, failedTarget),
      };
    const record = { ...inferred, rollback };
    const resolved =
      old &&
      (await collectProblems([], () =>
        resolveAppTarget(scopeToApp(previousApps.context, name), old.tree, old.app, record),
      ));
    return [{ status, version, record, previous: old, resolved }];
  };
  return (await pMap(statuses, find, { concurrency: APP_CONCURRENCY })).flat();
}

/**
 * The records that the cluster has for those of `apps` that are not installed, and were committed alongside every app
 * that is now deleted. Without a record, such an app would count as a deleted one renamed.
 */
export async function inferUninstalledRecords(
  { history, previousApps, origin }: Baseline,
  installedApps: readonly InstalledApp[],
  apps: ReadonlyMap<string, App>,
): Promise<Installation[]> {
  const installedNames = new Set(installedApps.map(({ record }) => record.name));
  const deletedApps = installedApps.filter(({ record }) => !apps.has(record.name) && !record.removal);
  if (deletedApps.length === 0) return [];
  let candidates = [...apps.values()].filter(({ name }) => !installedNames.has(name));
  for (const { record, previous } of deletedApps) {
    if (candidates.length === 0) break;
    const trees = [previous?.tree, await history.readHeadTree()].filter((tree) => tree !== undefined);
    const commits = await Promise.all(trees.map((tree) => previousApps.readAll(tree)));
    candidates = candidates.filter(({ name, file }) =>
      commits.some((committed) => committed.has(record.name) && committed.get(name)?.file === file),
    );
  }
  return candidates.map(({ name, file }) => createInstallation(name, file, origin));
}

/** The statuses that a cluster would report after syncing `base`. */
export async function inferStatuses(previousApps: PreviousAppReader, base: Tree): Promise<AppStatus[]> {
  const assume = async (app: PreviousApp['app']): Promise<AppStatus[]> => {
    const installed = (
      await collectProblems([], () => resolveAppTarget(scopeToApp(previousApps.context, app.name), base, app))
    )?.path.target;
    const { name, package: pkg, namespace } = app;
    const rest = { package: pkg, namespace, remaining: [], message: '', steps: [] };
    return installed === undefined ? [] : [{ ...rest, app: name, phase: 'Synced', installed, target: installed }];
  };
  return (await pMap((await previousApps.readAll(base)).values(), assume, { concurrency: APP_CONCURRENCY })).flat();
}

/** Values in the status take precedence over those in the applied files. */
async function inferParameters(
  context: PlanContext,
  resolved: ResolvedApp,
  { status, version }: InstalledApp,
): Promise<ParameterState> {
  const { state } = planAdoptedParameters({
    ...resolved,
    ...getDeclaredStep(await loadVersion(context, resolved, version)),
  });
  const declared = Object.entries(status.parameters ?? {}).filter(([name]) => Object.hasOwn(state.values, name));
  const values = { ...state.values, ...Object.fromEntries(declared), ...status.pinned };
  return { ...state, values, pinned: [...new Set([...state.pinned, ...Object.keys(status.pinned ?? {})])] };
}

/** Infers the cluster's record, with the inventory that the applied files render to. */
export async function renderInstalledApp(
  { context: services }: PreviousAppReader,
  installedApp: InstalledApp,
): Promise<RenderedApp> {
  const { record, previous: old, resolved, status } = installedApp;
  const { installed, attempt, removal } = record;
  const latest = attempt ?? installed;
  if (!old || !resolved || !latest) return installedApp;
  const parameters = await collectProblems([], () => inferParameters(services, resolved, installedApp));
  const step =
    parameters &&
    (await renderRevision(scopeToApp(services, record.name), old.tree, old.app, { ...latest, parameters }));
  if (step === undefined) return installedApp;
  const revision = buildRevision(latest.id, step, resolved, getAppliedCommit(status));
  if (removal)
    return { ...installedApp, record: { ...record, installed: { ...revision, inputs: '', settings: undefined } } };
  const revisions = attempt
    ? { attempt: { ...attempt, ...revision } }
    : { installed: { ...revision, healthySince: status.healthySince } };
  return {
    ...installedApp,
    step,
    record: { ...record, ...revisions, inventory: step.objects.map(buildInventoryEntry) },
  };
}
