import type { App } from '../api/app.ts';
import type { HealthRule, Package } from '../api/package.ts';
import { collectProblems } from '../api/problem.ts';
import { isDeployed, recordHealth, setStatusBaseline } from '../installation/index.ts';
import type { ResolvedTarget } from '../planner/index.ts';
import {
  explainUnhealthy,
  findMissingEvidence,
  formatMissingEvidence,
  getPruneConsent,
  HealthChecker,
  lacksRequiredAccount,
  listDriftCheckedEntries,
  loadKinds,
} from '../planner/index.ts';
import type { ExecutionContext } from './operation/context.ts';
import { StepError } from './operation/context.ts';
import { listUnverifiedEntries } from './operation/full-check.ts';
import { Operation } from './operation/operation.ts';
import { waitForEntries } from './tasks/apply.ts';
import type { DriftResult } from './tasks/drift.ts';
import { correctDrift, NO_DRIFT } from './tasks/drift.ts';
import { prune } from './tasks/prune.ts';

/** A Pod that restarts, or an autoscaler adding one, is not worth a status commit. */
const UNHEALTHY_GRACE_MS = 5000;
/** Under `rungs run`, a repair that takes longer is left to a later reconcile. */
const REPAIR_TIMEOUT_MS = 10_000;

export interface MaintenanceOptions {
  readonly app?: App;
  /** Without it, the health rules are those of the recorded package. */
  readonly resolved?: ResolvedTarget;
  /** Any unhealthy object restarts the soak, with no grace period. */
  readonly isSoaking?: boolean;
  /** A new object can look healthy until its controller sees it, as a PVC does, so a single `sync` waits once more. */
  readonly followsStep?: boolean;
}

export interface MaintenanceResult extends DriftResult {
  /** One line for each object. */
  readonly unhealthy: readonly string[];
  readonly unverified?: readonly string[];
  /** A repair or a prune was rejected, or timed out. */
  readonly failed?: boolean;
  readonly watchedKinds?: readonly string[];
  readonly requeueAt?: number;
}

const NOTHING_TO_MAINTAIN: MaintenanceResult = { ...NO_DRIFT, unhealthy: [] };

/** Between steps: corrects drift against the last applied manifests, retries pruning, and records the app's health. */
export async function maintainApp(
  context: ExecutionContext,
  { app, resolved, isSoaking = false, followsStep = false }: MaintenanceOptions,
): Promise<MaintenanceResult> {
  const { writer, objects, planContext, snapshot, cache, continuous } = context;
  const { record } = writer;
  const { installed, attempt } = record;
  if (!isDeployed(record) || (installed?.adopted && !attempt) || record.versionMismatch) return NOTHING_TO_MAINTAIN;
  // An app from before `--require-service-account` was set must not write, or evaluate rules, as Rungs.
  const lacksAccount = lacksRequiredAccount(planContext, record);
  const mayWrite = !record.suspendedByFile && record.requests.suspend === undefined && !lacksAccount;
  const declared =
    resolved?.pkg ??
    (await collectProblems([], () => planContext.reader.readPackage(snapshot.tree, record.package ?? record.name)));
  const pkg = declared && lacksAccount ? { ...declared, health: [] } : declared;
  const rules = pkg?.health ?? [];
  await loadKinds(objects, record.inventory, isSoaking);

  let result = NOTHING_TO_MAINTAIN;
  if (mayWrite) {
    const operation = new Operation(context, continuous ? REPAIR_TIMEOUT_MS : (app?.timeoutMs ?? REPAIR_TIMEOUT_MS), {
      keepsReport: true,
    });
    try {
      result = { ...result, ...(await correctDrift(operation, app)) };
      if ((result.repaired || followsStep) && !continuous && !attempt)
        await waitForEntries(
          operation,
          new HealthChecker(objects, operation.inventory.list(), rules, { earlierStatuses: operation.earlierStatuses }),
        );
      if (installed && !attempt)
        await prune(operation, { consent: resolved && getPruneConsent(resolved, installed.version) });
    } catch (error) {
      if (!(error instanceof StepError)) throw error;
      result = { ...result, unhealthy: error.unhealthy.length > 0 ? error.unhealthy : [error.message], failed: true };
    } finally {
      operation.inventory.flush();
    }
    if (continuous)
      result = {
        ...result,
        requeueAt: (maySkipFullChecks(context, rules) && cache.verified?.expiresAt) || cache.fullCheckAt,
      };
  }
  return installed === undefined || attempt ? result : assessHealth(context, result, pkg, isSoaking);
}

async function assessHealth(
  context: ExecutionContext,
  result: MaintenanceResult,
  pkg: Package | undefined,
  isSoaking: boolean,
): Promise<MaintenanceResult> {
  const { writer, objects, cache, continuous } = context;
  const { inventory, installed } = writer.record;
  const checker = new HealthChecker(objects, inventory, pkg?.health);
  const report = await checker.check({ watch: isSoaking });
  const soakMs = pkg?.upgrade.soakMs ?? 0;
  const isSoaked = soakMs > 0 && Date.parse(installed?.healthySince ?? '') + soakMs <= Date.now();
  const { missing, verifiedKeys } = await findMissingEvidence(objects, writer.record, pkg?.health ?? [], isSoaked);
  for (const key of verifiedKeys) writer.update(setStatusBaseline, key, undefined);
  const unverified = [
    ...missing.filter(({ kind }) => kind === 'staleStatus' || kind === 'outdatedPods').map(formatMissingEvidence),
    ...report.unknown.map(({ text }) => text),
  ].sort();
  const assessed = { ...result, unverified, watchedKinds: checker.watchedKinds };

  cache.unhealthySince = report.unhealthy.length > 0 ? (cache.unhealthySince ?? Date.now()) : undefined;
  const graceEndsAt =
    continuous && !isSoaking && installed?.healthySince ? (cache.unhealthySince ?? 0) + UNHEALTHY_GRACE_MS : 0;
  if (!result.failed && Date.now() < graceEndsAt) return { ...assessed, requeueAt: graceEndsAt };
  const unhealthy = result.failed ? result.unhealthy : await explainUnhealthy(objects, report.unhealthy);
  writer.update(recordHealth, unhealthy.length === 0, new Date().toISOString());
  return { ...assessed, unhealthy };
}

/**
 * An edit to an object triggers a reconcile by itself. Nothing does when a co-owner is removed, a protection ends, a
 * webhook recovers or a watched kind starts to be served.
 */
function maySkipFullChecks(context: ExecutionContext, rules: readonly HealthRule[]): boolean {
  const { record } = context.writer;
  const hasPendingWork = record.inventory.some(({ role, takeoverPending }) => role === 'kept' || takeoverPending);
  return (
    !hasPendingWork &&
    !rules.some(({ all }) => all) &&
    listUnverifiedEntries(context, listDriftCheckedEntries(record)).length === 0
  );
}
