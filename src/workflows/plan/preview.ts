import pLimit from 'p-limit';
import pMap from 'p-map';
import type { ObjectRef } from '../../api/object.ts';
import { formatGroupKind } from '../../api/object.ts';
import type { AppPlan } from '../../api/plan.ts';
import type { Problem } from '../../api/problem.ts';
import { collectProblems, omitInternalFields, ValidationError } from '../../api/problem.ts';
import { formatRollback } from '../../api/rollback.ts';
import type { AppStatus, Phase } from '../../api/status.ts';
import { getRecordedVersions } from '../../api/status.ts';
import { describeVersion } from '../../api/version.ts';
import { AppRegistry } from '../../controller/index.ts';
import type { Installation } from '../../installation/index.ts';
import {
  acknowledgeRetry,
  createInstallation,
  getEntryRef,
  getLatestRevision,
  recordLostVersions,
} from '../../installation/index.ts';
import { ApiError, CRD } from '../../kube/index.ts';
import type {
  AppAction,
  Coordinator,
  Decision,
  Findings,
  PlanContext,
  PublishedPlan,
  SourceSnapshot,
  Step,
  WaitReason,
} from '../../planner/index.ts';
import {
  buildWaitStatus,
  classifyApps,
  forecastWaits,
  formatWaitReason,
  getAppClient,
  listUnapprovedVersions,
  loadDeleteHooks,
  loadVersion,
  planApp,
  registerStoredSecrets,
  scopeToApp,
  selectAccount,
} from '../../planner/index.ts';
import { checkPathRules, listReleaseNotes } from '../../upgrade/index.ts';
import { createAppMask, type DiffSide, findUntracedKeys } from '../masking/app-mask.ts';
import { describeExposedSecrets } from '../masking/exposed-secrets.ts';
import { APP_CONCURRENCY } from './baseline.ts';
import { type Decider, replanWithDependencyApis } from './dependency-apis.ts';
import type { AppBaseline } from './describe.ts';
import { describeRemoval, describeSteps } from './describe.ts';
import { describeChecks } from './describe-checks.ts';
import { describeDrift } from './describe-drift.ts';
import { checkIgnoredManifests } from './ignored-input.ts';
import { findSkippedHooks } from './skipped-hooks.ts';

export interface PreviewOptions {
  readonly takeOver?: boolean;
  /** Receives each app's decision. */
  readonly onDecision?: (name: string, decision: Decision) => void;
  readonly diffs?: boolean;
  /** With `diffs`, adds each object's whole diff to its summary. */
  readonly fullDiffs?: boolean;
  /** The cluster's status branch, which the records are checked against as in a sync. */
  readonly statuses?: ReadonlyMap<string, AppStatus>;
  /** Each app's installed version as rendered, for when there is no cluster. */
  readonly applied?: ReadonlyMap<string, Step | undefined>;
  /** The apps to describe. The others still count, for the objects that they have and desire. */
  readonly only?: ReadonlySet<string>;
  /** Apps that are known to need no step, and whose records were given without an inventory. */
  readonly unchanged?: {
    readonly names: ReadonlySet<string>;
    /** The complete records of those that may have one of these objects. */
    loadOwners(refs: readonly ObjectRef[]): Promise<readonly Installation[]>;
  };
  /** The app as it was applied, whose secret values a diff has to mask too. */
  loadPrevious?(record: Installation): Promise<DiffSide | undefined>;
}

interface Preview {
  readonly context: PlanContext;
  readonly options: PreviewOptions;
  readonly registry: AppRegistry;
  readonly decisions: ReadonlyMap<string, Decision>;
}

const ACTIONS: Readonly<Record<Decision['kind'], AppPlan['action']>> = {
  upToDate: 'none',
  upgrade: 'walk',
  wait: 'walk',
  blocked: 'blocked',
  suspended: 'suspended',
  uninstall: 'remove',
  rollback: 'none',
  rolledBack: 'none',
};

const STALLED_PHASES: Readonly<Partial<Record<Decision['kind'], Phase>>> = {
  blocked: 'Blocked',
  suspended: 'Suspended',
  wait: 'Waiting',
  rolledBack: 'Failed',
};
/** The waits that can end within one sync. */
const TRANSIENT_WAITS: readonly WaitReason['kind'][] = ['dependency', 'apiInUse', 'soak'];

/** Asks the planner for each app's decision, as a sync would, and describes it. Writes nothing. */
export async function previewApps(
  context: PlanContext,
  snapshot: SourceSnapshot,
  records: readonly Installation[],
  options: PreviewOptions,
): Promise<AppPlan[]> {
  const registry = new AppRegistry(context.tenants);
  for (const record of records) registry.setRecord(record.name, record);
  const actions = await classifyApps(context, snapshot, records);
  const decisions = await planAllApps(
    context,
    snapshot,
    actions,
    // A sync acts on a pending `rungs retry` before it plans, which releases a step that was rolled back.
    new Map(records.map((record) => [record.name, record.requests.retry ? acknowledgeRetry(record) : record])),
    registry,
    options,
  );
  const describe = async ([name, decision]: [string, Decision]): Promise<AppPlan> => {
    options.onDecision?.(name, decision);
    const preview = { context: scopeToApp(context, name), options, registry, decisions };
    const coordinator = registry.createCoordinator(name, snapshot, actions.get(name) as AppAction, AbortSignal.abort());
    const problems: Problem[] = [];
    const plan = await collectProblems(problems, () =>
      describeDecision(preview, coordinator, decision).catch(rethrowAsProblem),
    );
    const { installed } = decision.record;
    const redacted = [...decision.problems, ...problems].map((problem) => ({
      ...omitInternalFields(problem),
      message: preview.context.redactor.redact(problem.message),
      fix: preview.context.redactor.redact(problem.fix),
    }));
    return (
      plan ?? {
        app: name,
        action: 'blocked',
        installed: installed?.version,
        steps: [],
        waits: [],
        notes: [],
        problems: redacted,
      }
    );
  };
  const plans = await pMap(
    [...decisions].filter(([name]) => options.only?.has(name) ?? true),
    describe,
    { concurrency: APP_CONCURRENCY },
  );
  return plans.sort((left, right) => (left.app < right.app ? -1 : 1));
}

/** Renders a bounded number of apps at a time. None goes on to its checks until all have published their plans. */
async function planAllApps(
  context: PlanContext,
  snapshot: SourceSnapshot,
  actions: ReadonlyMap<string, AppAction>,
  records: ReadonlyMap<string, Installation>,
  registry: AppRegistry,
  options: PreviewOptions,
): Promise<Map<string, Decision>> {
  const { only, unchanged, applied, takeOver } = options;
  const { signal } = new AbortController();
  const limit = pLimit(APP_CONCURRENCY);
  const allPublished = Promise.withResolvers<boolean>();
  const describedRefs: ObjectRef[][] = [];
  const pending = new Map<string, Promise<Decision>>();
  const deciders = new Map<string, Decider>();
  registry.expectPlans(snapshot, actions);
  const startPlanning = (name: string, action: AppAction): Promise<void> => {
    const status = options.statuses?.get(name);
    const adoptVersion = action.kind === 'valid' ? action.app.adopt?.version : undefined;
    const record =
      records.get(name) ?? recordLostVersions(createInstallation(name, '', snapshot.origin), status, adoptVersion);
    const isDescribed = only?.has(name) ?? true;
    const published = Promise.withResolvers<void>();
    const local = registry.createCoordinator(name, snapshot, action, signal);
    const publish = (plan: PublishedPlan): void => {
      local.publish(plan);
      if (action.kind === 'valid' && plan.dependsOn && !plan.steps) registry.dependencies.setPhase(name, 'Synced');
      if (unchanged && isDescribed) describedRefs.push(listObjectRefs({ record, steps: plan.steps ?? [] }));
      published.resolve();
    };
    if (action.kind === 'valid' && unchanged?.names.has(name)) {
      publish({ dependsOn: action.app.dependsOn });
      return published.promise;
    }
    const coordinator = { ...local, publish, waitForPlans: () => allPublished.promise };
    const request = {
      context: scopeToApp(context, name),
      coordinator,
      snapshot,
      action,
      record,
      takeOver,
      publishedVersion: getRecordedVersions(status).installed,
      applied: applied?.get(name),
      keepDryRuns: options.diffs,
    };
    const decide: Decider = async (pendingApiVersions) => {
      const problems: Problem[] = [];
      const decision = await collectProblems(problems, () =>
        planApp({
          ...request,
          context: { ...request.context, pendingApiVersions },
          validation: isDescribed ? 'always' : 'render',
        }).catch(rethrowAsProblem),
      );
      return decision ?? { kind: 'blocked', record, steps: [], remaining: [], problems };
    };
    deciders.set(name, decide);
    pending.set(name, decide());
    return Promise.race([published.promise, pending.get(name) as Promise<unknown>]).then(() => undefined);
  };
  await limit.map(actions, ([name, action]) => startPlanning(name, action));
  for (const record of (await unchanged?.loadOwners(describedRefs.flat())) ?? [])
    registry.ownership.setInventory(record.name, record.inventory);
  allPublished.resolve(true);
  const decisions = new Map(
    await Promise.all([...pending].map(async ([name, decision]) => [name, await decision] as const)),
  );
  await replanWithDependencyApis(actions, decisions, deciders);
  await replanStalledDependents(registry, decisions, deciders);
  return decisions;
}

/**
 * An app waits for the provider of a missing CRD, Namespace or Secret only while that provider is reconciling. So each
 * app that a sync would leave where it is gets its phase, and the apps that wait for it are planned again.
 */
async function replanStalledDependents(
  { dependencies }: AppRegistry,
  decisions: Map<string, Decision>,
  deciders: ReadonlyMap<string, Decider>,
): Promise<void> {
  const getAwaitedApp = (decision: Decision): string | undefined =>
    decision.kind === 'wait' && decision.reason.kind === 'dependency' ? decision.reason.block.app : undefined;
  const isStalled = (decision: Decision): boolean =>
    decision.kind === 'wait' ? !TRANSIENT_WAITS.includes(decision.reason.kind) : decision.kind in STALLED_PHASES;
  const stalled = new Set([...decisions].flatMap(([name, decision]) => (isStalled(decision) ? name : [])));
  const dependents = Map.groupBy(decisions, ([, decision]) => getAwaitedApp(decision));
  for (const name of stalled) {
    dependencies.setPhase(name, STALLED_PHASES[(decisions.get(name) as Decision).kind]);
    for (const [dependent, { problems }] of dependents.get(name) ?? []) {
      const decide = problems.some(({ prerequisite }) => prerequisite) ? deciders.get(dependent) : undefined;
      if (decide) decisions.set(dependent, await decide());
      stalled.add(dependent);
    }
  }
}

/** Every object that an app has, or will have on its path. */
function listObjectRefs({ record, steps }: Pick<Findings, 'record' | 'steps'>): ObjectRef[] {
  return [
    ...record.inventory.map(getEntryRef),
    ...steps.flatMap(({ objects, hooks }) => [...objects, ...hooks]).map(({ ref }) => ref),
  ];
}

/** A request that the API server rejects stops the plan of one app. */
function rethrowAsProblem(error: unknown): never {
  if (!(error instanceof ApiError)) throw error;
  const message = `The cluster refused a request: ${error.message}`;
  throw new ValidationError({
    code: 'Rejected',
    message,
    fix: "Use an account that may read and dry-run the app's objects.",
  });
}

function getAction(decision: Decision): AppPlan['action'] {
  const { kind, record } = decision;
  if (kind === 'wait' && decision.reason.kind === 'confirmation') return 'remove';
  return kind === 'uninstall' && (record.removal?.state === 'done' || !getLatestRevision(record))
    ? 'none'
    : ACTIONS[kind];
}

async function describeDecision(preview: Preview, coordinator: Coordinator, decision: Decision): Promise<AppPlan> {
  const { context, options } = preview;
  const { record, resolved, adoption, remaining } = decision;
  const action = getAction(decision);
  const baseline = await createBaseline(preview, decision);
  // With no path to it, the target was rendered only to find its problems.
  const lacksPath =
    action === 'blocked' && remaining.length === 0 && decision.steps[0]?.version !== getLatestRevision(record)?.version;
  const steps = lacksPath ? [] : decision.steps;
  const reason = decision.kind === 'wait' ? decision.reason : undefined;
  const removal =
    action === 'remove'
      ? await describeRemoval(baseline, await loadDeleteHooks(context, record, options.applied?.get(record.name)))
      : undefined;
  const [next] = steps;
  const mayHaveCrdInUse = !context.cluster && removal?.changes.some(({ ref }) => formatGroupKind(ref) === CRD);
  const otherWaits = reason
    ? [formatWaitReason(reason)]
    : mayHaveCrdInUse
      ? [`Waits for \`rungs remove ${record.name}\` if one of its CRDs is in use.`]
      : [];
  const gateRequest =
    resolved && next && action === 'walk' ? { context, coordinator, resolved, record, steps, next } : undefined;
  const forecast = gateRequest ? forecastWaits(gateRequest, reason) : [];
  const approvals = gateRequest ? listUnapprovedVersions(gateRequest) : [];
  const path = resolved && { ...resolved, ...resolved.path, installed: record.installed?.version };
  const releaseNotes = path?.steps.length ? listReleaseNotes(path) : [];
  const warnings = [...(await findOmissions(context, decision)), ...(path ? checkPathRules(path) : [])];
  const drift = await describeDrift(context, coordinator.ownership, decision);
  const notes = [
    ...describeRollback(decision),
    ...drift.notes,
    ...(resolved ? await describeExposedSecrets(resolved, steps, baseline.mask) : []),
  ];
  const redact = (text: string): string => context.redactor.redact(text);
  return {
    app: record.name,
    action,
    installed: record.installed?.version,
    attempted: record.attempt?.version,
    adopted: adoption ? true : undefined,
    target: resolved?.path.target,
    steps: await describeChecks(context, decision, await describeSteps(baseline, steps)),
    removal,
    waits: (forecast.length > 0 ? forecast : otherWaits).map(redact),
    wait: reason && buildWaitStatus(reason),
    approvals: approvals.length > 0 ? approvals : undefined,
    notes: notes.map(redact),
    releaseNotes: releaseNotes.length > 0 ? releaseNotes : undefined,
    problems: [...decision.problems, ...drift.problems, ...warnings].map((problem) =>
      baseline.mask.maskProblem(omitInternalFields(problem)),
    ),
  };
}

/** What the package has and the steps leave out. A sync does not search for it, since it blocks nothing. */
async function findOmissions(context: PlanContext, decision: Decision): Promise<Problem[]> {
  const { resolved, steps } = decision;
  if (resolved === undefined) return [];
  // An ignored file changes no render, so an app may have one and no step.
  const {
    tree,
    pkg,
    path: { target },
  } = resolved;
  const loaded =
    steps.length > 0 || target === undefined
      ? steps
      : [await collectProblems([], () => loadVersion(context, resolved, target))];
  const ignored = await Promise.all(
    loaded.map((version) => (version ? checkIgnoredManifests(tree, pkg, version.packageVersion) : [])),
  );
  return [
    ...new Map(ignored.flat().map((problem) => [problem.at?.file, problem])).values(),
    ...(await findSkippedHooks(context, decision)),
  ];
}

function describeRollback({ kind, resolved, record: { name, rollback } }: Decision): string[] {
  if (rollback && resolved?.held)
    return [
      formatRollback(rollback),
      `Only the new values of its references are applied, to ${describeVersion(rollback.to, 'the previous revision')}.`,
    ];
  if (rollback === undefined || (kind !== 'rolledBack' && rollback.state !== 'started')) return [];
  const hold = `No step is taken until the app's inputs change, or \`rungs retry ${name}\`.`;
  return [formatRollback(rollback), ...(kind === 'rolledBack' ? [hold] : [])];
}

async function createBaseline(
  { context, options, registry: { ownership }, decisions }: Preview,
  decision: Decision,
): Promise<AppBaseline> {
  const { record, resolved, steps, changeSet, laterOwnership } = decision;
  const applied = options.applied?.get(record.name);
  const diffs = options.diffs === true && steps.length > 0;
  const isRemoval = getAction(decision) === 'remove';
  const previous = diffs || isRemoval ? await options.loadPrevious?.(record) : undefined;
  // `apply` prints names without diffs. `lint` prints neither.
  const printsSteps = diffs || (context.cluster !== undefined && steps.length > 0);
  const sides = [...(printsSteps && resolved ? [{ app: resolved, steps }] : []), ...(previous ? [previous] : [])];
  const rerendered = isRemoval ? undefined : previous?.steps[0];
  const refs = [...listObjectRefs(decision), ...((applied ?? rerendered)?.hooks ?? []).map(({ ref }) => ref)];
  if (steps.length > 0 || decision.problems.length > 0 || isRemoval) await registerStoredSecrets(context, record);
  const isUnchanging = (app: string): boolean =>
    decisions.get(app)?.kind !== 'uninstall' && !decisions.get(app)?.steps.length;
  return {
    record,
    resolved,
    applied,
    rerendered,
    changeSet,
    laterOwnership,
    diffs,
    fullDiffs: options.fullDiffs,
    isAdoption: decision.adoption !== undefined,
    ownership,
    objects: context.cluster && getAppClient(context.cluster, selectAccount(context, record, resolved?.app)),
    mask: await createAppMask(context, refs, sides, context.cluster && findUntracedKeys(record, sides, previous)),
    findOtherUser: async (key, ref) =>
      ownership.findNextOwner(record.name, key) ??
      ownership.listCoOwners(record.name, key).find(({ app }) => isUnchanging(app))?.app ??
      ownership.findMentioningApp(record.name, ref),
  };
}
