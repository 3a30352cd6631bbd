import type { Problem } from '../api/problem.ts';
import { formatProblems, selectErrors, ValidationError } from '../api/problem.ts';
import { formatIrreversibleReason } from '../api/rollback.ts';
import { formatVersionPhrase } from '../api/version.ts';
import type { ExecutionContext, ExecutorCache, MaintenanceOptions, MaintenanceResult } from '../executor/index.ts';
import {
  abandonRollback,
  executeRollback,
  executeStep,
  executeUninstall,
  maintainApp,
  reviseInstalled,
  StepError,
  startRollback,
  storeRevisionSecrets,
} from '../executor/index.ts';
import type { Revision } from '../installation/index.ts';
import {
  acceptFindings,
  announcePath,
  clearRemovalRequest,
  computeDigest,
  discardPreparation,
  expireApproval,
  hasUninstallStarted,
  holdRemoval,
  recordIdentity,
  recordObservedInputs,
} from '../installation/index.ts';
import { runInScope } from '../lib/isolation/scope.ts';
import type { AppAction, Decision, Findings, PlanRequest, ResolvedTarget, Step } from '../planner/index.ts';
import { findRollbackRefusal, identifyVersionStep, planApp, planNextStep } from '../planner/index.ts';
import type { ReconcileResult } from './result.ts';
import {
  buildBlockedResult,
  buildFailedResult,
  buildRolledBackResult,
  buildSuspendedResult,
  buildSyncedResult,
  buildUninstallResult,
  buildWaitingResult,
} from './result.ts';

/** How long a single `sync` stays for an app that is unhealthy during its soak. */
const SOAK_RECOVERY_TIMEOUT_MS = 30_000;

/** What the controller remembers about an app between reconciles. Losing it costs time, never correctness. */
export interface AppCache extends ExecutorCache {
  /** Identifies the inputs of the last reconcile. Set only while they can change without a commit to the app. */
  volatileInputs?: string;
  /** The commit at which `volatileInputs` was last confirmed. Set only while nothing but a commit can change them. */
  comparedAtCommit?: string;
  /** The last list of the package's versions that could be read. */
  releases?: Pick<ResolvedTarget, 'pkg' | 'versions'>;
  lastWarning?: string;
  lastPlannedAction?: AppAction;
  /** The last action for which the status said that planning is slow. */
  slowPlanAction?: AppAction;
  /** The revision whose rendered secrets the redactor knows. */
  redactedRevision?: string;
}

/** Returns why a step must not be taken, if it is not what the user approved. */
export type StepApproval = (decision: Decision & { readonly kind: 'upgrade' }) => Problem | undefined;

export interface ReconcileContext extends ExecutionContext {
  readonly cache: AppCache;
  readonly action: AppAction;
  readonly checkApproval?: StepApproval;
  /** The steps that this reconcile has begun, by `identifyRevision`. Their renders have filled the redactor. */
  readonly begunSteps: Map<string, Step>;
  /** A request to plan from the record as it is now. */
  createPlanRequest(): PlanRequest;
  onStepStart(): void;
  /** `description` names what planning is waiting for. */
  onSlowPlan(description: string): void;
}

/** An attempt keeps its id when its inputs change. */
export function identifyRevision({ id, inputs }: Pick<Revision, 'id' | 'inputs'>): string {
  return `${id} ${inputs}`;
}

export function identifyVolatileInputs({ inputs, versions, problems }: ResolvedTarget): string {
  return computeDigest(`${inputs} ${versions} ${problems.map(({ code }) => code)}`);
}

/**
 * Calls `onSlowPlan` if one operation of `planning` is slow. It does so once per action and only if the app's status
 * names no problem yet, so that retries do not cause a commit each.
 */
async function reportSlowPlan(context: ReconcileContext, planning: () => Promise<Decision>): Promise<Decision> {
  const { action, cache, signal, continuous } = context;
  const isRetry =
    cache.lastPlannedAction === action && ['Blocked', 'Failed'].includes(context.writer.record.report.phase);
  let isArmed = continuous && !isRetry && cache.slowPlanAction !== action;
  const onSlowOperation = (description: string): void => {
    if (!isArmed || signal.aborted) return;
    isArmed = false;
    cache.slowPlanAction = action;
    context.onSlowPlan(description);
  };
  try {
    return await runInScope({ onSlowOperation }, planning);
  } finally {
    isArmed = false;
    if (!signal.aborted) cache.lastPlannedAction = action;
  }
}

/** Plans the app and records what the planner found. */
async function plan(context: ReconcileContext, forceRender = false): Promise<Decision> {
  const decision = await reportSlowPlan(context, () => planApp({ ...context.createPlanRequest(), forceRender }));
  const {
    name,
    action,
    writer,
    cache,
    snapshot,
    planContext: { digests, redactor },
    emit,
  } = context;
  const { adoption, record, problems } = decision;
  const resolved = decision.resolved?.held?.requested ?? decision.resolved;
  context.signal.throwIfAborted();
  if (decision.kind === 'rollback') return decision;
  if (action.kind === 'invalid') writer.update(recordObservedInputs, digests.digestProblems(problems), snapshot.commit);
  if (action.kind !== 'valid') return decision;

  cache.volatileInputs = resolved ? resolved.volatility && identifyVolatileInputs(resolved) : '';
  cache.comparedAtCommit = resolved?.volatility === 'perCommit' ? snapshot.commit : undefined;
  if (adoption && record.installed) await storeRevisionSecrets(context, record.installed.id, adoption.step);
  writer.update(acceptFindings, record);
  writer.update(recordObservedInputs, resolved?.inputs ?? digests.digestApp(action.app), snapshot.commit);
  if (resolved === undefined) return decision;
  if (resolved.versions.length > 0) cache.releases = { pkg: resolved.pkg, versions: resolved.versions };
  writer.update(recordIdentity, action.app);
  if (adoption)
    emit({
      type: 'progress',
      app: name,
      message: `Found running${formatVersionPhrase('at', adoption.version)}, and adopted`,
    });
  if (decision.kind === 'wait') return decision;
  const warnings = problems.filter(({ warning }) => warning);
  const withheld = warnings.some(({ code }) => code === 'Rejected') ? await context.loadSecrets() : undefined;
  const warning = withheld ?? redactor.redact(formatProblems(warnings));
  if (warning && warning !== cache.lastWarning) emit({ type: 'warning', app: name, message: warning });
  cache.lastWarning = warning;
  return decision;
}

/** The versions before the target stay required from now on. While promotion waits, the leader's path is not known. */
function announceRemaining({ writer }: ReconcileContext, decision: Decision): void {
  const isPathKnown =
    decision.kind === 'upgrade' ||
    decision.kind === 'upToDate' ||
    (decision.kind === 'wait' && decision.reason.kind !== 'promotion' && decision.reason.kind !== 'halt');
  if (isPathKnown && !decision.resolved?.held) writer.update(announcePath, decision.remaining.slice(0, -1));
}

/** An approval outlives an error, a suspension and a return to the installed version, which decide on no other step. */
function expireSupersededApproval({ writer }: ReconcileContext, { kind, resolved, steps: [next] }: Decision): void {
  const isPlanned = resolved && next && (kind === 'upgrade' || kind === 'wait');
  const step = isPlanned ? identifyVersionStep(writer.record, next, resolved) : undefined;
  if (step || kind === 'upToDate') writer.update(expireApproval, step?.id);
}

function maintain(
  context: ReconcileContext,
  { resolved }: Findings,
  options: Pick<MaintenanceOptions, 'isSoaking' | 'followsStep'> = {},
): Promise<MaintenanceResult> {
  return maintainApp(context, {
    app: context.action.kind === 'valid' ? context.action.app : undefined,
    resolved,
    ...options,
  });
}

/** Begins a rollback if the app file asks for one and the step allows it. Otherwise the step is retried. */
async function handleStepError(
  context: ReconcileContext,
  decision: Findings & { readonly resolved: ResolvedTarget },
  error: StepError,
): Promise<Decision | ReconcileResult> {
  const { app, inputs } = decision.resolved;
  const { record } = context.writer;
  const failed = buildFailedResult(decision, error);
  // An attempt for other inputs is one that the failed step was still waiting to supersede.
  if (app.onFailure !== 'rollback' || record.attempt?.inputs !== inputs) return failed;
  const refusal = findRollbackRefusal(record);
  if (refusal === undefined) {
    await startRollback(context, 'onFailure', error.message);
    return plan(context);
  }
  if (refusal.kind !== 'irreversible') return failed;
  const reasons = refusal.reasons.map(formatIrreversibleReason).join('; ');
  // This message becomes the cause of a later `rungs rollback --force`, so it has to stay true after one.
  const message = `${failed.report.message}\n\`onFailure: rollback\` did not apply, because the step is not reversible: ${reasons}.`;
  return { ...failed, report: { ...failed.report, message } };
}

/** Ends the rollback that has begun, as done or as failed. */
export async function finishRollback(
  context: ReconcileContext,
  { outcome }: Decision & { readonly kind: 'rollback' },
): Promise<void> {
  context.onStepStart();
  if (outcome.kind === 'ready') await executeRollback(context, outcome.plan);
  else await abandonRollback(context, formatProblems(outcome.problems));
}

/** Takes steps for as long as the planner decides on one. Returns the first other decision, or a step's failure. */
async function executeUpgrade(context: ReconcileContext, first: Decision): Promise<Decision | ReconcileResult> {
  let decision = first;
  let previousStep: Step | undefined;
  while (decision.kind === 'upgrade' && decision.changeSet) {
    const { resolved, changeSet, remaining } = decision;
    try {
      const unapproved = context.checkApproval?.(decision);
      if (unapproved) throw new ValidationError(unapproved);
      announceRemaining(context, decision);
      expireSupersededApproval(context, decision);
      context.onStepStart();
      context.begunSteps.set(identifyRevision({ id: changeSet.revisionId, inputs: resolved.inputs }), changeSet.step);
      const outcome = await executeStep(context, {
        resolved,
        changeSet,
        laterVersions: remaining.slice(1),
        previousStep,
      });
      previousStep = changeSet.step;
      const isOnPath = outcome === 'completed' && !resolved.held;
      decision = isOnPath ? await planNextStep(context.createPlanRequest(), decision) : await plan(context);
    } catch (error) {
      if (error instanceof ValidationError) return { ...decision, kind: 'blocked', problems: error.problems };
      if (error instanceof StepError) return handleStepError(context, { ...decision, resolved }, error);
      throw error;
    }
  }
  return decision;
}

async function executeRemoval(context: ReconcileContext, decision: Decision): Promise<ReconcileResult | undefined> {
  const { writer, fullCheckMs } = context;
  const hasStarted = hasUninstallStarted(writer.record);
  // Until the uninstall has started, its request stays on the record, so that it survives a crash.
  if (hasStarted || decision.kind !== 'uninstall') writer.update(clearRemovalRequest);
  if (decision.kind === 'uninstall') {
    return executeUninstall(context).then(
      (state) => buildUninstallResult(state, fullCheckMs),
      (error) => (error instanceof StepError ? buildFailedResult(decision, error) : Promise.reject(error)),
    );
  }
  if (!hasStarted) writer.update(holdRemoval, decision.removalReason);
  await writer.save();
  return undefined;
}

/** Plans the app and carries out the decision. After maintenance has changed what the planner saw, it plans once more. */
export async function planAndExecute(
  context: ReconcileContext,
  replan?: 'afterDrift' | 'afterHealthChange',
): Promise<ReconcileResult> {
  const { writer, cache, action } = context;
  const planned = await plan(context, replan === 'afterDrift');
  const decision = await executeUpgrade(context, planned);
  if ('report' in decision) return decision;
  if (decision.kind === 'rollback') {
    await finishRollback(context, decision);
    return planAndExecute(context);
  }
  const removalResult = action.kind === 'removed' ? await executeRemoval(context, decision) : undefined;
  if (removalResult) return removalResult;
  const { resolved } = decision;
  if (resolved) announceRemaining(context, decision);
  expireSupersededApproval(context, decision);

  if (decision.kind === 'upToDate') {
    writer.update(discardPreparation);
    if (resolved && decision.revisedStep) await reviseInstalled(context, resolved, decision.revisedStep);
    const maintenance = await maintain(context, decision, { followsStep: planned.kind === 'upgrade' });
    // The same inputs may render differently now, as a chart's can after a cluster upgrade. That is a step.
    const needsRender = maintenance.irreparable.length > 0 && selectErrors(resolved?.problems ?? []).length === 0;
    return needsRender && !replan
      ? planAndExecute(context, 'afterDrift')
      : buildSyncedResult(writer.record, maintenance, resolved);
  }
  if (decision.kind === 'wait') {
    const { reason } = decision;
    const healthySince = writer.record.installed?.healthySince;
    const maintenance = await maintain(context, decision, { isSoaking: reason.kind === 'soak' });
    const isSoakOutdated =
      reason.kind === 'soak' &&
      (healthySince !== writer.record.installed?.healthySince || (!reason.until && maintenance.unhealthy.length === 0));
    if (isSoakOutdated && !replan) return planAndExecute(context, 'afterHealthChange');
    const recoveryTimeoutMs = Math.min(SOAK_RECOVERY_TIMEOUT_MS, resolved?.app.timeoutMs ?? 0);
    return buildWaitingResult(decision, maintenance, (cache.unhealthySince ?? 0) + recoveryTimeoutMs);
  }
  const maintenance = await maintain(context, decision);
  if (decision.kind === 'rolledBack') return buildRolledBackResult(decision, maintenance);
  return decision.kind === 'suspended'
    ? buildSuspendedResult(decision, maintenance)
    : buildBlockedResult(decision, maintenance);
}
