import {
  beginUninstall,
  completeUninstall,
  getLatestRevision,
  hasUninstallStarted,
  isDesired,
} from '../installation/index.ts';
import type { HookRun } from '../planner/index.ts';
import { buildHookRuns, loadDeleteHooks } from '../planner/index.ts';
import type { ExecutionContext } from './operation/context.ts';
import { Operation } from './operation/operation.ts';
import { buildHookEntry, runHooks } from './tasks/hooks.ts';
import type { PruneState } from './tasks/prune.ts';
import { getPruneState, prune } from './tasks/prune.ts';
import { waitForRunningHooks } from './tasks/running-hooks.ts';

/** The app's own `timeout` was deleted with its file. */
const UNINSTALL_TIMEOUT_MS = 10 * 60_000;

/** Uninstalls the app, or resumes that. Returns undefined once nothing is left and the record is deleted. */
export async function executeUninstall(context: ExecutionContext): Promise<PruneState | undefined> {
  const { cluster, writer } = context;
  const { removal, inventory, report } = writer.record;
  if (getLatestRevision(writer.record) !== undefined || inventory.some(({ kind }) => kind !== 'Namespace')) {
    const operation = new Operation(context, UNINSTALL_TIMEOUT_MS, {
      keepsReport: report.phase === 'Failed' && hasUninstallStarted(writer.record),
    });
    try {
      await (removal?.state === 'done' ? prune(operation, { isUninstall: true }) : deleteObjects(operation));
    } finally {
      operation.inventory.flush();
    }
    const state = getPruneState(writer.record);
    if (state.isPending || state.kept.length > 0) return state;
  }
  await cluster.secrets.delete(writer.record.name);
  await cluster.records.delete(writer.record);
  return undefined;
}

async function deleteObjects(operation: Operation): Promise<void> {
  const {
    context: { writer, planContext },
    inventory,
  } = operation;
  const { attempt, removal } = writer.record;
  if (attempt && removal?.state !== 'started') await waitForRunningHooks(operation, attempt.id, UNINSTALL_TIMEOUT_MS);
  // Under the id of the last revision, or pruning would treat them as the hooks of an old step.
  const revisionId = getLatestRevision(writer.record)?.id ?? '';
  const hooks = await loadDeleteHooks(planContext, writer.record);
  const [preHooks, postHooks] = [
    buildHookRuns(hooks, ['pre-delete'], revisionId),
    buildHookRuns(hooks, ['post-delete'], revisionId),
  ];
  for (const hook of [...preHooks, ...postHooks])
    if (!inventory.get(hook.key)) inventory.set(buildHookEntry(hook, false));
  if (removal?.state !== 'started') writer.report({ phase: 'Progressing', message: 'Removing' });
  writer.update(beginUninstall);
  await operation.save();

  const pruneExcept = async (pendingHooks: readonly HookRun[]): Promise<PruneState> => {
    inventory.markStale(
      (entry, key) => isDesired(entry) || (entry.role === 'hook' && !pendingHooks.some((hook) => hook.key === key)),
    );
    inventory.flush();
    await prune(operation, { isUninstall: true, waitsForDeletion: pendingHooks.length > 0 });
    inventory.flush();
    return getPruneState(writer.record);
  };
  await runHooks(operation, preHooks);
  const { errors, isPending } = await pruneExcept(postHooks);
  // Post-delete hooks may destroy what the app's objects depend on, so they run only once those are gone.
  if (errors.length > 0 || (isPending && postHooks.length > 0)) return;
  await runHooks(operation, postHooks);
  if (postHooks.length > 0) await pruneExcept([]);
  writer.update(completeUninstall);
}
