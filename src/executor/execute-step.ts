import { setTimeout as sleep } from 'node:timers/promises';
import { ValidationError } from '../api/problem.ts';
import { describeVersion } from '../api/version.ts';
import type { Revision } from '../installation/index.ts';
import {
  beginAttempt,
  completeStep,
  getEntryKey,
  getLatestRevision,
  isDesired,
  recordReversibility,
  recordStepInputs,
  setStatusBaseline,
  updateInstalledRevision,
  withdrawAttempt,
} from '../installation/index.ts';
import { CRD, getGroupKind } from '../kube/index.ts';
import { getNestedField } from '../lib/json.ts';
import type { ChangeSet, DryRunResult, ResolvedTarget, Step } from '../planner/index.ts';
import {
  buildInventoryEntry,
  buildRevision,
  buildRevisionSecrets,
  dryRunObjects,
  getPruneConsent,
  identifyStepInputs,
  isJob,
  isRevision,
} from '../planner/index.ts';
import { storeRollbackSnapshot } from './execute-rollback.ts';
import type { ExecutionContext } from './operation/context.ts';
import { verifyCachedObjects } from './operation/full-check.ts';
import { Inventory } from './operation/inventory.ts';
import { Operation } from './operation/operation.ts';
import { needsPreparation, prepareStep, switchStorageVersions } from './prepare-step.ts';
import { applyClusterDefinitions, setJobTtl } from './tasks/apply.ts';
import { applyObjects, createApplier } from './tasks/apply-objects.ts';
import { buildHookEntry, runHooks } from './tasks/hooks.ts';
import { describeRetained, prune } from './tasks/prune.ts';
import { waitForRunningHooks } from './tasks/running-hooks.ts';
import { archiveHelmRelease } from './tasks/take-over.ts';
import { recordStatusBaselines, waitForHealth } from './tasks/wait.ts';
import { StepVerifier } from './verify-step.ts';

/** The API server takes a moment to validate against a CRD's new schema. */
const SCHEMA_RETRY_DELAYS_MS = [100, 400, 1500];

export interface StepExecution {
  readonly resolved: ResolvedTarget;
  readonly changeSet: ChangeSet;
  /** The versions after this step. */
  readonly laterVersions: readonly string[];
  /** The step before it in the same walk. */
  readonly previousStep?: Step;
}

interface StepRun extends StepExecution {
  readonly operation: Operation;
  readonly verifier: StepVerifier;
  /** No earlier attempt has written anything. */
  readonly isFirstAttempt: boolean;
  readonly isRetry: boolean;
}

/** Stores a revision's secret values and delete hooks, before any record names it. */
export async function storeRevisionSecrets(
  { name, cluster, writer }: ExecutionContext,
  revisionId: string,
  step: Step,
): Promise<void> {
  const secrets = buildRevisionSecrets(step);
  const keptIds = [writer.record.installed, writer.record.attempt].flatMap((revision) => revision?.id ?? []);
  if (secrets) await cluster.secrets.write(name, revisionId, secrets, keptIds);
}

/** For new inputs that render the objects which are already applied. */
export async function reviseInstalled(context: ExecutionContext, resolved: ResolvedTarget, step: Step): Promise<void> {
  const { writer, snapshot, planContext } = context;
  const { installed } = writer.record;
  if (installed === undefined) return;
  await storeRevisionSecrets(context, installed.id, step);
  const inventory = new Inventory(context);
  // Digests differ here only after the digest key was lost. Without `fields`, drift correction applies the object again.
  for (const { key, digest } of step.objects) {
    const entry = inventory.get(key);
    if (entry && entry.digest !== digest) inventory.set({ ...entry, digest, fields: undefined });
  }
  inventory.flush();
  const revision = buildRevision(
    installed.id,
    step,
    resolved,
    installed.inputs === resolved.inputs ? installed.commit : snapshot.commit,
  );
  writer.update(updateInstalledRevision, revision, planContext.digests.keyId, new Date().toISOString());
}

/**
 * Executes one step. `outdated` means that nothing was applied, and the step has to be planned again. The step's
 * completion is not saved here: executing a finished step again changes nothing, so the next write may include it.
 */
export async function executeStep(
  context: ExecutionContext,
  execution: StepExecution,
): Promise<'completed' | 'outdated'> {
  const { name: app, writer, snapshot, emit, signal } = context;
  const { resolved, changeSet, laterVersions } = execution;
  const { step, changed } = changeSet;
  const { version } = step;
  const { timeoutMs } = resolved.app;
  // The record and the log get the names of the step's objects, which a template may have derived from a secret.
  await step.secretTracer?.trace();
  const { attempt, preparation, installed, report, removal } = writer.record;
  const isResumed = isRevision(attempt, step, resolved);
  const isPreparing = preparation?.hooks && preparation.version === version && preparation.inputs === resolved.inputs;
  const isRetry = isPreparing ? ['Failed', 'Blocked'].includes(report.phase) : isResumed && report.phase === 'Failed';
  if (!isRetry) {
    const message = `${installed ? 'Applying' : 'Installing'} ${describeVersion(version)}`;
    writer.report({
      phase: 'Progressing',
      message,
      target: resolved.path.target,
      remaining: [version, ...laterVersions],
    });
  }
  // A hook of a superseded attempt or backup, or a delete hook of a cancelled uninstall, would run beside this step.
  const supersededBackup = preparation?.hooks?.currentHook && !isPreparing ? preparation : undefined;
  const superseded =
    supersededBackup ??
    (removal?.state === 'started' || (attempt && !isResumed) ? getLatestRevision(writer.record) : undefined);
  if (superseded && (await waitForRunningHooks(new Operation(context, timeoutMs), superseded.id, timeoutMs)))
    return 'outdated';
  signal.throwIfAborted();

  const operation = new Operation(context, timeoutMs, { keepsReport: isRetry });
  const run = {
    ...execution,
    operation,
    verifier: new StepVerifier(operation, resolved, version),
    isFirstAttempt: attempt === undefined,
    isRetry,
  };
  const commit = isResumed ? attempt?.commit : (resolved.held?.commit ?? snapshot.commit);
  const revision = buildRevision(changeSet.revisionId, step, resolved, commit);
  if (hasNewCoOwner(context, changeSet)) return 'outdated';
  emit({ type: 'step-started', app, from: installed?.version, version, later: laterVersions });
  try {
    if (needsPreparation(changeSet)) await prepareStep(operation, resolved, changeSet, revision);
    await storeRollbackSnapshot(context, resolved, changeSet, execution.previousStep);
    signal.throwIfAborted();
    if (hasNewCoOwner(context, changeSet)) return 'outdated';
    await recordAttempt(run, revision);
    const staleEntries = operation.inventory.list().filter(({ role }) => role === 'stale');
    const deleted = await runTasks(run);
    const retained = describeRetained(operation, staleEntries);
    const healthySince = await run.verifier.waitForSoak(revision, laterVersions[0], isRetry);
    writer.update(completeStep, revision, new Date().toISOString(), healthySince);
    const durationMs = Date.now() - operation.startedAt;
    emit({
      type: 'step-finished',
      app,
      version,
      durationMs,
      applied: changed.length,
      unchanged: step.objects.length - changed.length,
      deleted,
      retained,
    });
    return 'completed';
  } finally {
    operation.inventory.flush();
  }
}

/** Two charts that ship the same CRD may both have found it missing. The first to record it becomes its owner. */
function hasNewCoOwner(
  { name, coordinator: { ownership } }: ExecutionContext,
  { changed, adoptedKeys }: ChangeSet,
): boolean {
  const isListed = (key: string): boolean =>
    ownership.listOwners(key).some(({ app, entry }) => app === name && isDesired(entry));
  return changed.some(
    ({ key, isChartCrd }) =>
      isChartCrd === true && !adoptedKeys.has(key) && !isListed(key) && ownership.listCoOwners(name, key).length > 0,
  );
}

/** From here on, whatever stops the process, the record lists every object that the step may have touched. */
async function recordAttempt(
  { operation, resolved, changeSet, isFirstAttempt }: StepRun,
  revision: Revision,
): Promise<void> {
  const { context, inventory } = operation;
  const { writer, planContext } = context;
  const { step, changed, preHooks, syncHooks, postHooks, adoptedKeys } = changeSet;
  const { installed, removal, statusBaselines = {} } = writer.record;
  const keys = new Set(step.objects.map(({ key }) => key));
  inventory.markStale((entry, key) => isDesired(entry) && !keys.has(key));
  for (const desired of changed) {
    const entry = inventory.get(desired.key);
    const isNewlyAdopted = adoptedKeys.has(desired.key) && !entry?.adopted;
    inventory.set({
      ...buildInventoryEntry(desired),
      uid: isNewlyAdopted ? undefined : entry?.uid,
      adopted: entry?.adopted ?? (isNewlyAdopted || undefined),
    });
  }
  for (const hook of [...preHooks, ...syncHooks, ...postHooks].filter(({ key }) => !keys.has(key))) {
    const entry = inventory.get(hook.key);
    if (entry?.role !== 'hook' || entry.note !== revision.id)
      inventory.set(buildHookEntry(hook, entry?.adopted ?? adoptedKeys.has(hook.key)));
  }
  // The PVCs that the uninstall kept are in use again.
  for (const entry of removal ? inventory.list() : []) {
    if (entry.role === 'kept' && getGroupKind(entry) === 'PersistentVolumeClaim') inventory.delete(getEntryKey(entry));
  }
  // Before the first await, so that `hasNewCoOwner` of any other app sees these entries.
  inventory.flush();
  // The gates have accepted the evidence for the previous version.
  for (const key of isFirstAttempt && installed?.version !== step.version ? Object.keys(statusBaselines) : [])
    writer.update(setStatusBaseline, key, undefined);
  await recordStatusBaselines(context, changed, resolved.pkg.health);
  await storeRevisionSecrets(context, revision.id, step);
  writer.update(beginAttempt, revision, planContext.digests.keyId, new Date().toISOString());
  writer.update(recordReversibility, changeSet.irreversible);
  writer.update(recordStepInputs, identifyStepInputs(planContext, resolved));
  await operation.save();
}

/** Each task is idempotent, so an interrupted step runs them all again. Returns the number of pruned objects. */
async function runTasks(run: StepRun): Promise<number> {
  const { operation, resolved, changeSet, laterVersions, isFirstAttempt } = run;
  const { context } = operation;
  const { installed } = context.writer.record;
  const isRecovery = !isFirstAttempt || (installed !== undefined && installed.healthySince === undefined);

  await archiveHelmRelease(operation);
  await switchStorageVersions(operation, resolved, changeSet);
  await applyClusterDefinitions(
    operation,
    changeSet.changed,
    changeSet.validation.deferred,
    createApplier(operation, ({ object }) => context.objects.apply(object)),
  );
  const deferred = await validateDeferred(run);
  await runHooks(operation, changeSet.preHooks);
  const switchServices = await applyObjects(operation, {
    ...changeSet,
    objects: changeSet.step.objects,
    replacedKeys: [...changeSet.validation.replacedKeys, ...deferred.replacedKeys],
    health: resolved.pkg.health,
    isRetry: run.isRetry,
  });
  await waitForHealth(operation, { pkg: resolved.pkg, hasNextStep: laterVersions.length > 0, isRecovery });
  await switchServices();
  await finishJobs(operation, changeSet.step);
  await runHooks(operation, changeSet.postHooks);
  verifyCachedObjects(context, changeSet.changed);
  await run.verifier.waitForChecks();
  return prune(operation, { consent: getPruneConsent(resolved, changeSet.step.version) });
}

/** Dry-runs the objects that needed the step's Namespaces and CRDs. */
async function validateDeferred({ operation, resolved, changeSet, isFirstAttempt }: StepRun): Promise<DryRunResult> {
  const {
    context: { objects, planContext, writer, signal },
    inventory,
  } = operation;
  const { step, changed, validation, outdatedWebhooks } = changeSet;
  const request = { objects, redactor: planContext.redactor, resolved, step, outdatedWebhooks };
  const hasAppliedCrds = changed.some(({ object }) => getGroupKind(object) === CRD);
  let result = await dryRunObjects(request, validation.deferred);
  for (const delayMs of hasAppliedCrds ? SCHEMA_RETRY_DELAYS_MS : []) {
    if (result.problems.length === 0) break;
    await sleep(delayMs, undefined, { signal });
    result = await dryRunObjects(request, validation.deferred);
  }
  if (result.problems.length === 0) return result;
  if (isFirstAttempt && !hasAppliedCrds && writer.record.installed === undefined) {
    for (const entry of inventory.list()) if (entry.uid === undefined) inventory.delete(getEntryKey(entry));
    writer.update(withdrawAttempt);
  }
  throw new ValidationError(...result.problems);
}

/** A Job that has succeeded is never applied again, even after its TTL has deleted it. */
async function finishJobs(operation: Operation, step: Step): Promise<void> {
  const {
    context: { objects },
    inventory,
  } = operation;
  const jobs = step.objects.filter(({ object }) => isJob(object) && getNestedField(object, 'spec', 'suspend') !== true);
  const succeeded = jobs.flatMap(({ key }) => inventory.get(key) ?? []).filter(({ role }) => role === 'applied');
  for (const entry of succeeded) inventory.set({ ...entry, role: 'finished' });
  if (succeeded.length > 0) await operation.save();
  for (const job of jobs) await setJobTtl(objects, job, objects.informers.get(job.key)?.object);
}
