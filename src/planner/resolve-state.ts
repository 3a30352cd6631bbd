import type { App } from '../api/app.ts';
import type { Problem } from '../api/problem.ts';
import { collectProblems, selectErrors, ValidationError } from '../api/problem.ts';
import { UNVERSIONED } from '../api/version.ts';
import type { Installation, Rollback } from '../installation/index.ts';
import {
  adoptRevision,
  detectVersionMismatch,
  discardAdoption,
  getEntryKey,
  getLatestRevision,
  hasUninstallStarted,
  releaseRollback,
} from '../installation/index.ts';
import type { PlanRequest } from './decision.ts';
import { hasNewApis } from './desired/new-apis.ts';
import { hasEditsDuringOutage } from './desired/outage.ts';
import { buildRevision, createRevisionId } from './desired/revision.ts';
import { checkOverwrittenSources } from './desired/secret-refs.ts';
import type { Step } from './desired/step.ts';
import type { ResolvedTarget } from './desired/target.ts';
import { isUpToDate, resolveAppTarget } from './desired/target.ts';
import type { Adoption } from './ownership/adoption.ts';
import { adoptVersion, findAdoption, findRunningVersion } from './ownership/adoption.ts';
import { omitForeignCrds } from './ownership/chart-crds.ts';
import { checkIdentity } from './ownership/identity.ts';
import type { RenderedPath } from './render-path.ts';
import { renderUpgradePath } from './render-path.ts';
import type { Hold } from './rollback/hold.ts';
import { findHold } from './rollback/hold.ts';

/** Where an app stands and where its files lead, before other apps and gates are considered. */
export interface AppState {
  readonly resolved: ResolvedTarget;
  readonly record: Installation;
  readonly adoption?: Adoption;
  /** Undefined when the inputs are those of the installed revision. */
  readonly path?: RenderedPath;
  /** Set when the inputs are those whose step was rolled back. */
  readonly rollback?: Rollback;
}

export async function resolveState(request: PlanRequest, app: App): Promise<AppState> {
  const { context, coordinator, validation } = request;
  const problems = checkIdentity(context, app, request.record);
  if (problems.length > 0) throw new ValidationError(...problems);
  // What the same package leaves in the namespace runs at some version, which a first install would skip past.
  const isPredecessor = (name: string): boolean => {
    const other = context.cluster?.records.get(name);
    return hasUninstallStarted(other) && other?.package === app.package && other.namespace === app.namespace;
  };
  const isAccounted = (key: string): boolean => coordinator.ownership.isAccounted(app.name, key, isPredecessor);
  const state = await resolveFromRecord(
    request,
    app,
    detectVersionMismatch(request.record, app, request.publishedVersion),
    isAccounted,
  );

  // Until Rungs has applied something, as while the app is suspended, its previous installer may keep upgrading it.
  const { resolved, record, adoption } = state;
  const { installed, attempt, usedAdopt, versionMismatch, inventory } = record;
  const isOnlyAdopted = installed?.adopted && !adoption && !attempt && !usedAdopt && !versionMismatch;
  if (context.cluster === undefined || validation === 'render' || !isOnlyAdopted) return state;
  const ownKeys = new Set(inventory.map(getEntryKey));
  const isOtherApps = (key: string): boolean => !ownKeys.has(key) && isAccounted(key);
  const search = { context, cluster: context.cluster, resolved, record, isAccounted: isOtherApps };
  const hasMoved = await collectProblems([], async () => {
    const detected = await findRunningVersion(search, installed.version);
    return detected?.kind !== 'known' || detected.version !== installed.version;
  });
  return hasMoved ? resolveFromRecord(request, app, discardAdoption(record), isOtherApps) : state;
}

async function resolveFromRecord(
  request: PlanRequest,
  app: App,
  stored: Installation,
  isAccounted: (key: string) => boolean,
): Promise<AppState> {
  const { context, coordinator, snapshot, applied } = request;
  const resolved = await resolveAppTarget(context, snapshot.tree, app, stored, snapshot.origin.path);
  const { rollback } = stored;
  const hold = stored.versionMismatch === undefined ? await findHold(context, stored, resolved) : undefined;
  if (hold) return resolveHeldState(request, resolved, stored, hold);
  // Inputs that cannot be read, as during a source's outage, may still be those that failed.
  const record = rollback && selectErrors(resolved.problems).length === 0 ? releaseRollback(stored) : stored;
  // Placeholders for missing Secrets would not match the values that are running.
  const mayAdopt = request.validation !== 'render' && resolved.secretProblems.length === 0;
  const search =
    context.cluster && mayAdopt ? { context, cluster: context.cluster, resolved, record, isAccounted } : undefined;
  const adopt = async (adoption: Adoption): Promise<AppState> => {
    const { version, step, inventory } = adoption;
    const appVersion = step.packageVersion.version === version ? step.appVersion : undefined;
    const revision = { ...buildRevision(createRevisionId(), step, resolved, snapshot.commit), version, appVersion };
    const adopted = adoptRevision(
      record,
      { revision, inventory, consent: app.adopt?.version },
      new Date().toISOString(),
    );
    return { ...(await resolveFromRecord(request, app, adopted, isAccounted)), adoption };
  };

  if (record.versionMismatch !== undefined) {
    const named = app.adopt?.version;
    if (search && named !== undefined && named !== record.usedAdopt) return adopt(await adoptVersion(search, named));
    return { resolved, record, path: { steps: [], unchanged: false, problems: [buildMismatchProblem(app, record)] } };
  }
  // The upgrade path from a directory without versions starts at the version that the user names.
  if (record.installed?.version === UNVERSIONED && app.version !== UNVERSIONED) {
    const named = app.adopt?.version;
    if (named === undefined || named === UNVERSIONED)
      return { resolved, record, path: { steps: [], unchanged: false, problems: [buildUnversionedProblem(app)] } };
    if (search) return adopt(await adoptVersion(search, named));
  }
  const isCurrent =
    !request.forceRender &&
    isUpToDate(resolved, record) &&
    !(await hasEditsDuringOutage(context, resolved, record.installed)) &&
    !(await hasNewApis(context, record));
  if (isCurrent) return { resolved, record };

  const filterStep = (step: Step): Promise<Step> => omitForeignCrds(context, coordinator.ownership, app, record, step);
  const rendered = await renderUpgradePath(context, resolved, {
    record,
    applied,
    filterStep,
    laterSteps: request.laterSteps,
  });
  // Whatever else fails to render may fail only because of a placeholder.
  if (resolved.secretProblems.length > 0)
    return { resolved, record, path: { ...rendered, problems: resolved.problems } };
  const problems = checkPathSources(resolved, rendered);
  const [first] = rendered.steps;
  const adoption =
    search && first && !getLatestRevision(record)
      ? await collectProblems(problems, () => findAdoption(search, first))
      : undefined;
  return adoption
    ? adopt(adoption)
    : { resolved, record, path: { ...rendered, problems: [...problems, ...rendered.problems] } };
}

function checkPathSources(resolved: ResolvedTarget, { steps }: RenderedPath): Problem[] {
  return steps.flatMap(({ objects, hooks }) => checkOverwrittenSources(resolved, [...objects, ...hooks]));
}

/** The only step that a hold allows is the one that applies a rotation to the installed version. */
async function resolveHeldState(
  { context, coordinator }: PlanRequest,
  resolved: ResolvedTarget,
  record: Installation,
  { rollback, rotation, warning }: Hold,
): Promise<AppState> {
  if (rotation === undefined)
    return { resolved, record, rollback, path: warning && { steps: [], unchanged: true, problems: [warning] } };
  const filterStep = (step: Step): Promise<Step> =>
    omitForeignCrds(context, coordinator.ownership, rotation.app, record, step);
  const path = await renderUpgradePath(context, rotation, { record, filterStep });
  if (path.unchanged) return { resolved, record, rollback };
  const problems = checkPathSources(rotation, path);
  return { resolved: rotation, record, path: { ...path, problems: [...problems, ...path.problems] } };
}

function buildUnversionedProblem(app: App): Problem {
  return {
    code: 'Adoption',
    at: app.locate('version'),
    message: `${app.name} was installed from a \`path\`, so the version to upgrade from is not known.`,
    fix: 'Add `adopt: {version: <the version that runs>}`.',
  };
}

function buildMismatchProblem(app: App, { versionMismatch, installed, attempt, usedAdopt }: Installation): Problem {
  const recorded = installed?.version ?? attempt?.version;
  const staleLine = usedAdopt
    ? ` The \`adopt\` line for ${usedAdopt} was used before: to name that version again, first commit without it.`
    : '';
  return {
    code: 'Adoption',
    at: app.locate('version'),
    message: `The status branch showed ${app.name} at ${versionMismatch}, ahead of the cluster's record, which says ${recorded}. Was a backup restored?`,
    fix: `Find out which runs, and add \`adopt: {version: ${versionMismatch}}\` or \`adopt: {version: ${recorded}}\`.${staleLine}`,
  };
}
