import type { IrreversibleReason } from '../api/rollback.ts';
import { getEntryKey, getPreparedRevisionId } from '../installation/index.ts';
import type { LiveObject, ResourceClient } from '../kube/index.ts';
import { evaluateHealth } from '../kube/index.ts';
import { getAppClient } from './context/app-access.ts';
import { isJob } from './desired/apply-stages.ts';
import type { HookRun } from './desired/hook-runs.ts';
import { buildHookRuns, getHookEvents, selectHooks } from './desired/hook-runs.ts';
import { createRevisionId } from './desired/revision.ts';
import type { DesiredObject, Step } from './desired/step.ts';
import { isIntact, loadKinds } from './live/existing-objects.ts';
import type { OwnershipRequest, OwnershipResult } from './ownership/foreign-objects.ts';
import { checkOwnership } from './ownership/foreign-objects.ts';
import type { BackupPlan } from './preparation/backups.ts';
import { isCustomResourceRun, planBackup, validateBackup } from './preparation/backups.ts';
import type { PlannedMigration } from './preparation/storage-migrations.ts';
import { checkStorageMigrations, planStorageMigrations } from './preparation/storage-migrations.ts';
import { assessReversibility } from './rollback/reversibility.ts';
import { listOutdatedWebhooks } from './validation/admission.ts';
import type { StepValidation } from './validation/dry-run.ts';
import { validateStep } from './validation/dry-run.ts';
/** The objects that were dry-run ahead of their step, and need no second dry run until `expiresAt`. */
export interface Prevalidation {
  readonly keys: ReadonlySet<string>;
  readonly expiresAt: number;
}

/** What a step would do to the cluster as it is now. */
export interface ChangeSet {
  readonly revisionId: string;
  readonly step: Step;
  readonly changed: readonly DesiredObject[];
  readonly backup: BackupPlan;
  readonly migrations: readonly PlannedMigration[];
  readonly preHooks: readonly HookRun[];
  readonly postHooks: readonly HookRun[];
  readonly syncHooks: readonly HookRun[];
  /** See `listOutdatedWebhooks`. */
  readonly outdatedWebhooks: readonly string[];
  /** See `OwnershipResult`. */
  readonly adoptedKeys: ReadonlySet<string>;
  readonly existingKeys: ReadonlySet<string>;
  readonly validation: StepValidation;
  /** Empty for a reversible step. */
  readonly irreversible: readonly IrreversibleReason[];
  /** What the API server would store, by object key. Only with `keepDryRuns`, since whole objects are large. */
  readonly dryRuns?: ReadonlyMap<string, LiveObject>;
}

export function isFailedJob({ informers }: ResourceClient, { key, object }: DesiredObject): boolean {
  const live = isJob(object) ? informers.get(key)?.object : undefined;
  return live !== undefined && evaluateHealth(live).state === 'Failed';
}

/** Finds what a step changes, checks who owns it, and has the API server dry-run it. */
export async function computeChangeSet(
  request: OwnershipRequest,
  step: Step,
  { prevalidated, keepDryRuns }: { readonly prevalidated?: Prevalidation; readonly keepDryRuns?: boolean },
): Promise<ChangeSet> {
  const { context, cluster, ownership, resolved, record } = request;
  const { name, installed, attempt, inventory } = record;
  const objects = getAppClient(cluster, resolved.app);
  await loadKinds(objects, inventory, true);
  const entries = new Map(inventory.map((entry) => [getEntryKey(entry), entry]));
  const isApplied = (desired: DesiredObject): boolean => {
    const { key, digest } = desired;
    const entry = entries.get(key);
    if (entry?.digest !== digest) return false;
    // While an object moves between apps, the app that it leaves must not write its old content back at each step.
    if (
      ownership.listCoOwners(name, key).some((owner) => owner.entry.digest !== digest && !ownership.isMovingOff(owner))
    )
      return ownership.isMovingOff({ app: name, entry });
    return (
      entry.role === 'finished' ||
      (isIntact(objects, entry) && !objects.informers.get(key)?.deleting && !isFailedJob(objects, desired))
    );
  };
  const changed = step.objects.filter((desired) => !isApplied(desired));

  const revisionId =
    attempt?.version === step.version
      ? attempt.id
      : (getPreparedRevisionId(record, step.version, Date.now()) ?? createRevisionId());
  const [preHooks = [], postHooks = [], syncHooks = []] = getHookEvents(installed, step).map((events) =>
    buildHookRuns(step.hooks, events, revisionId),
  );
  const completedHooks = attempt?.id === revisionId ? attempt.completedHooks : [];
  const pendingHooks = [...preHooks, ...syncHooks, ...postHooks].filter(({ token }) => !completedHooks.includes(token));
  const outdatedWebhooks = listOutdatedWebhooks(installed?.version, step, changed);
  const isPrevalidated = ({ key }: DesiredObject): boolean => {
    const entry = entries.get(key);
    return (
      !!prevalidated?.keys.has(key) &&
      Date.now() < prevalidated.expiresAt &&
      entry !== undefined &&
      isIntact(objects, entry)
    );
  };
  const backup = await planBackup(objects, resolved.app, record, step, revisionId);
  const migrations = await planStorageMigrations({ objects, record }, [step], new Set(changed.map(({ key }) => key)));
  const preparationProblems = [
    ...(await validateBackup({ objects, redactor: context.redactor, resolved, step }, record, backup)),
    ...(await checkStorageMigrations(objects, migrations, true)),
  ];
  const dryRuns = keepDryRuns ? new Map<string, LiveObject>() : undefined;
  const [{ problems, ...keys }, validation] = await Promise.all([
    checkOwnership(request, step.version, [
      ...changed,
      ...pendingHooks,
      ...backup.hooks.filter((hook) => !isCustomResourceRun(hook)),
    ]),
    validateStep({ objects, redactor: context.redactor, resolved, step, outdatedWebhooks, responses: dryRuns }, [
      ...changed.filter((desired) => !isPrevalidated(desired)),
      ...pendingHooks,
    ]),
  ]);
  return {
    revisionId,
    step,
    changed,
    backup,
    migrations,
    preHooks,
    postHooks,
    syncHooks,
    outdatedWebhooks,
    dryRuns,
    irreversible: await assessReversibility({ objects, pkg: resolved.pkg, record }, step),
    ...keys,
    validation: { ...validation, problems: [...problems, ...preparationProblems, ...validation.problems] },
  };
}

/** The ownership of the objects and hooks that first appear after the next step. */
export async function checkLaterOwnership(request: OwnershipRequest, steps: readonly Step[]): Promise<OwnershipResult> {
  const seenKeys = new Set(steps[0]?.objects.map(({ key }) => key));
  const results: OwnershipResult[] = [];
  for (const [index, step] of steps.slice(1).entries()) {
    const hooks = selectHooks(step.hooks, getHookEvents(steps[index], step).flat());
    const added = [...step.objects, ...hooks].filter(({ key }) => !seenKeys.has(key) && seenKeys.add(key));
    results.push(await checkOwnership(request, step.version, added));
  }
  return {
    problems: results.flatMap(({ problems }) => problems),
    adoptedKeys: new Set(results.flatMap(({ adoptedKeys }) => [...adoptedKeys])),
    existingKeys: new Set(results.flatMap(({ existingKeys }) => [...existingKeys])),
  };
}
