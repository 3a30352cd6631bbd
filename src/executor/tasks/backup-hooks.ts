import { RESTORE_ANNOTATION } from '../../api/backup.ts';
import { formatKindName, getObjectRef } from '../../api/object.ts';
import type { HealthRule } from '../../api/package.ts';
import { beginHook, completeHook, computeHookToken, getHookProgress, recordBackup } from '../../installation/index.ts';
import type { Health, LiveObject } from '../../kube/index.ts';
import { evaluateObjectHealth, findPackageRule } from '../../kube/index.ts';
import { setNestedField } from '../../lib/json.ts';
import type { HookRun } from '../../planner/index.ts';
import { getRunState, isCustomResourceRun, isJobOrPod, renameHookRun } from '../../planner/index.ts';
import type { ExecutionContext } from '../operation/context.ts';
import { StepError } from '../operation/context.ts';
import type { Operation } from '../operation/operation.ts';
import { applyInOrder } from './apply.ts';
import { runHookPhase, runPendingHooks } from './hooks.ts';

/** The value is the hook's token. It finds a custom resource's runs, whose names differ with each retry. */
const RUN_LABEL = 'rungs.dev/backup-run';
const POLL_INTERVAL_MS = 500;
const MAX_RESTORE_LENGTH = 500;

function recordRun({ writer, planContext }: ExecutionContext, { object }: HookRun, live: LiveObject): void {
  const { group, kind, namespace, name } = getObjectRef(live);
  const text = object.metadata.annotations?.[RESTORE_ANNOTATION];
  const restore = text && planContext.redactor.redact(String(text)).slice(0, MAX_RESTORE_LENGTH);
  writer.update(recordBackup, {
    kind,
    ...(!isJobOrPod(object) && { group }),
    namespace,
    name,
    restore: restore || undefined,
  });
}

function evaluateBackupHealth(live: LiveObject, rules: readonly HealthRule[]): Promise<Health> {
  return evaluateObjectHealth(live, findPackageRule(rules, live));
}

/** Returns the run that has not failed, creating one if needed. Backup tools refuse a name that was used before. */
async function startRun({ context }: Operation, hook: HookRun, rules: readonly HealthRule[]): Promise<LiveObject> {
  const { objects } = context;
  const { object, ref, token } = hook;
  const runs = await objects.list(object.apiVersion, ref.kind, ref.namespace, `${RUN_LABEL}=${token}`);
  const failed: LiveObject[] = [];
  let current: LiveObject | undefined;
  for (const run of runs) {
    if (run.metadata.deletionTimestamp || (await evaluateBackupHealth(run, rules)).state === 'Failed') failed.push(run);
    else current = run;
  }
  if (current === undefined) {
    const suffix =
      failed.length > 0 ? computeHookToken(token, 'backup', failed.map(({ metadata }) => metadata.uid).join()) : token;
    const named = renameHookRun(hook, ref.name.replace(token, suffix)).object;
    current = await objects.apply(setNestedField(named, ['metadata', 'labels', RUN_LABEL], token), {
      createOnly: true,
    });
  }
  for (const run of failed) await objects.delete(run, 'Background');
  return current;
}

/** The object never joins the inventory and has no delete policy, since deleting it may delete the backup. */
async function runCustomResource(operation: Operation, hook: HookRun, rules: readonly HealthRule[]): Promise<void> {
  const { context } = operation;
  const { objects, writer } = context;
  writer.update(beginHook, hook.token);
  await operation.save();
  let run!: LiveObject;
  await applyInOrder(operation, [[hook]], async () => {
    run = await startRun(operation, hook, rules);
  });
  const name = `Hook ${formatKindName(getObjectRef(run))}`;
  operation.emitProgress(`Running hook ${formatKindName(getObjectRef(run))}`);
  await operation.pollUntil(async () => {
    const live = await objects.read(run.apiVersion, getObjectRef(run));
    if (live?.metadata.uid !== run.metadata.uid) throw new StepError(`${name} was deleted before it finished`);
    const health = await evaluateBackupHealth(live, rules);
    if (health.state === 'Healthy') return undefined;
    const text = `${name} ${health.reason}`;
    if (health.state === 'Failed') throw new StepError(text, [text]);
    return text;
  }, POLL_INTERVAL_MS);
  writer.update(completeHook, hook.token);
  recordRun(context, hook, run);
}

/** Runs the `backup` hooks one at a time, and records each Job, Pod or custom resource that succeeded. */
export function runBackupHooks(
  operation: Operation,
  hooks: readonly HookRun[],
  rules: readonly HealthRule[],
): Promise<void> {
  const { context } = operation;
  const { objects, writer } = context;
  const tracked = hooks.filter((hook) => !isCustomResourceRun(hook));
  return runHookPhase(operation, tracked, async () => {
    for (const hook of hooks) {
      if (tracked.includes(hook)) await runPendingHooks(operation, [hook]);
      else if (!getHookProgress(writer.record)?.completedHooks.includes(hook.token))
        await runCustomResource(operation, hook, rules);
      // A run that `rungs retry --skip-hook` skipped is complete too, and is no backup.
      const live = isJobOrPod(hook.object) ? await objects.read(hook.object.apiVersion, hook.ref) : undefined;
      if (live && getRunState(live) === 'succeeded') recordRun(context, hook, live);
      await operation.save();
    }
  });
}
