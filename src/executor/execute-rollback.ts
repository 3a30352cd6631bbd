import { formatRollback } from '../api/rollback.ts';
import type { Rollback } from '../installation/index.ts';
import {
  beginRollback,
  clearRollbackRequest,
  completeRollback,
  failRollback,
  getEntryKey,
  parseRollbackRequest,
} from '../installation/index.ts';
import type { ChangeSet, ResolvedTarget, RollbackPlan, Step } from '../planner/index.ts';
import { captureRollbackSnapshot, findRollbackRefusal } from '../planner/index.ts';
import { registerSecrets } from '../render/index.ts';
import type { ExecutionContext } from './operation/context.ts';
import { StepError } from './operation/context.ts';
import { Operation } from './operation/operation.ts';
import { applyClusterDefinitions } from './tasks/apply.ts';
import { applyObjects, createApplier } from './tasks/apply-objects.ts';
import { waitForDrainedPods } from './tasks/drain.ts';
import { prune } from './tasks/prune.ts';
import { waitForRunningHooks } from './tasks/running-hooks.ts';
import { recordStatusBaselines, waitForHealth } from './tasks/wait.ts';

/** Stores what a rollback of the step needs. Call it before the attempt changes the inventory. */
export async function storeRollbackSnapshot(
  { name, planContext, cluster, objects, snapshot: { tree }, writer, emit }: ExecutionContext,
  resolved: ResolvedTarget,
  changeSet: ChangeSet,
  previousStep: Step | undefined,
): Promise<void> {
  const source = { context: planContext, record: writer.record, tree, app: resolved.app };
  const snapshot = await captureRollbackSnapshot(source, objects, resolved, changeSet, previousStep?.objects);
  if (snapshot === undefined || (await cluster.secrets.writeSnapshot(name, snapshot))) return;
  const message =
    'The objects that this step replaces do not fit in a Secret, so a rollback has to render them from git.';
  emit({ type: 'warning', app: name, message });
}

async function redactText({ planContext, loadSecrets }: ExecutionContext, text: string): Promise<string> {
  return (await loadSecrets()) ?? planContext.redactor.redact(text);
}

/** Records that the attempt is to be rolled back. From here on, every reconcile continues that until it has ended. */
export async function startRollback(
  context: ExecutionContext,
  trigger: Rollback['trigger'],
  cause: string,
): Promise<void> {
  const { writer } = context;
  writer.update(beginRollback, trigger, await redactText(context, cause), new Date().toISOString());
  const { rollback, report } = writer.record;
  const { target, remaining } = report;
  if (rollback) writer.report({ phase: 'Progressing', message: formatRollback(rollback), target, remaining });
  await writer.save();
}

/** Acts on `rungs rollback`, and clears the request. */
export async function executeRollbackRequest(context: ExecutionContext): Promise<void> {
  const { name: app, writer, emit } = context;
  const { requests, attempt, rollback, report } = writer.record;
  if (requests.rollback === undefined) return;
  const { attemptId, force } = parseRollbackRequest(requests.rollback);
  const refusal = findRollbackRefusal(writer.record);
  const isForced = refusal?.kind === 'irreversible' && force;
  writer.update(clearRollbackRequest);
  if (rollback?.state === 'started') return;
  if (attempt?.id === attemptId && (refusal === undefined || isForced)) {
    const earlierCause = rollback?.state === 'failed' ? rollback.cause : undefined;
    const cause = earlierCause ?? (report.phase === 'Failed' ? report.message : 'The step had not finished.');
    await startRollback(context, isForced ? 'force' : 'command', cause);
  } else {
    const message = 'Not rolled back, because the step has changed since `rungs rollback`. The request has expired.';
    emit({ type: 'warning', app, message });
  }
}

/** Ends the rollback as failed. It is not repeated until `rungs rollback` asks for that. */
export async function abandonRollback(context: ExecutionContext, error: string): Promise<void> {
  context.writer.update(failRollback, await redactText(context, error), new Date().toISOString());
}

/** Returns to the installed revision. It runs no hook, and each task is idempotent, so a restart runs them all again. */
export async function executeRollback(context: ExecutionContext, plan: RollbackPlan): Promise<void> {
  const { writer, objects, planContext } = context;
  const { changed, health, timeoutMs } = plan;
  registerSecrets(plan.objects, planContext.redactor);
  // The report keeps the cause of the rollback for as long as that runs.
  const createOperation = (): Operation => new Operation(context, timeoutMs, { keepsReport: true });
  try {
    await waitForRunningHooks(createOperation(), writer.record.attempt?.id ?? '', timeoutMs);
    const operation = createOperation();
    try {
      await recordRestoredEntries(operation, plan);
      await applyClusterDefinitions(
        operation,
        changed,
        changed,
        createApplier(operation, ({ object }) => objects.apply(object)),
      );
      const switchServices = await applyObjects(operation, { ...plan, syncHooks: [] });
      await waitForHealth(operation, { pkg: { health, upgrade: { soakMs: 0 } }, hasNextStep: false, isRecovery: true });
      await switchServices();
      await waitForDrainedPods(operation, changed);
      await prune(operation, {});
      for (const entry of plan.inventory) if (entry.role === 'finished') operation.inventory.set(entry);
    } finally {
      operation.inventory.flush();
    }
    writer.update(completeRollback, new Date().toISOString());
  } catch (error) {
    if (!(error instanceof StepError)) throw error;
    await abandonRollback(context, error.message);
  }
}

/** A Job that had succeeded does not run again. If the attempt replaced it, only the replacement is pruned. */
async function recordRestoredEntries(operation: Operation, plan: RollbackPlan): Promise<void> {
  const { context, inventory } = operation;
  const changedKeys = new Set(plan.changed.map(({ key }) => key));
  const staleKeys = new Set(plan.staleKeys);
  for (const entry of plan.inventory) {
    const key = getEntryKey(entry);
    const current = inventory.get(key);
    if (changedKeys.has(key)) {
      const { uid, adopted = entry.adopted, takeoverPending } = current ?? {};
      inventory.set({ ...entry, uid, adopted, takeoverPending, fields: undefined });
    } else if (entry.role === 'finished' && current?.uid === entry.uid) inventory.set(entry);
    else if (entry.role === 'finished') staleKeys.add(key);
  }
  inventory.markStale((_, key) => staleKeys.has(key));
  inventory.flush();
  await recordStatusBaselines(context, plan.changed, plan.health);
  await operation.save();
}
