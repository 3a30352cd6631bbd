import type { Revision } from '../installation/index.ts';
import { beginPreparation } from '../installation/index.ts';
import { ApiError } from '../kube/index.ts';
import type { ChangeSet, ResolvedTarget } from '../planner/index.ts';
import { isCustomResourceRun } from '../planner/index.ts';
import { StepError } from './operation/context.ts';
import type { Operation } from './operation/operation.ts';
import { runBackupHooks } from './tasks/backup-hooks.ts';
import { buildHookEntry } from './tasks/hooks.ts';
import { dryRunMigrations, migrateStorage } from './tasks/migrate-storage.ts';
import { takeSnapshots } from './tasks/snapshots.ts';

async function takeBackups(
  operation: Operation,
  { app, pkg }: ResolvedTarget,
  { backup, adoptedKeys }: ChangeSet,
): Promise<void> {
  const { inventory } = operation;
  const startedAt = Date.now();
  for (const hook of backup.hooks.filter((hook) => !isCustomResourceRun(hook) && !inventory.get(hook.key)))
    inventory.set(buildHookEntry(hook, adoptedKeys.has(hook.key)));
  await operation.save();
  try {
    // Hooks come first, so that one can flush to the volume that is then snapshotted.
    await runBackupHooks(operation, backup.hooks, pkg.health);
    if (app.backup) await takeSnapshots(operation, app.backup, backup.pvcs);
  } catch (error) {
    if (!(error instanceof StepError || error instanceof ApiError)) throw error;
    const { unhealthy, objectKeys } = error instanceof StepError ? error : {};
    throw new StepError(
      `The backup did not complete, so the step has not started: ${error.message}`,
      unhealthy,
      objectKeys,
    );
  }
  // The step itself gets a whole `timeout`.
  operation.extendDeadline(Date.now() - startedAt);
}

export function needsPreparation({ backup, migrations }: ChangeSet): boolean {
  return backup.hooks.length + backup.pvcs.length + migrations.length > 0;
}

/**
 * Takes the step's backups and migrates its stored objects. This precedes the attempt and changes none of the app's
 * objects, so after a failure the installed version is intact, and the commit can be reverted.
 */
export async function prepareStep(
  operation: Operation,
  resolved: ResolvedTarget,
  changeSet: ChangeSet,
  revision: Revision,
): Promise<void> {
  const { migrations } = changeSet;
  const { timeoutMs } = resolved.app;
  operation.context.writer.update(beginPreparation, revision, new Date().toISOString());
  await takeBackups(operation, resolved, changeSet);
  await migrateStorage(
    operation,
    migrations.filter(({ switchesStorage }) => !switchesStorage),
    timeoutMs,
  );
  await dryRunMigrations(
    operation,
    migrations.filter(({ switchesStorage }) => switchesStorage),
    timeoutMs,
  );
}

/** The migrations that change a CRD's storage version. That is a write to the app, so they follow the attempt's record. */
export function switchStorageVersions(
  operation: Operation,
  { app }: ResolvedTarget,
  { migrations }: ChangeSet,
): Promise<void> {
  return migrateStorage(
    operation,
    migrations.filter(({ switchesStorage }) => switchesStorage),
    app.timeoutMs,
  );
}
