import type { Listener } from '../api/event.ts';
import { FatalError, formatProblems, formatUnhandledError } from '../api/problem.ts';
import { formatRollback } from '../api/rollback.ts';
import { type AppStatus, type AwaitedLeader, getRecordedVersions } from '../api/status.ts';
import { executeRetryRequest, executeRollbackRequest, maskRecordedCredentials } from '../executor/index.ts';
import type { ClusterContext, Installation, Report } from '../installation/index.ts';
import {
  buildAppStatus,
  clearRemovalRequest,
  createInstallation,
  getLatestRevision,
  InstallationWriter,
  RecordConflictError,
  recordAppFile,
  recordInvalidFile,
  recordLostVersions,
  recordOrigin,
} from '../installation/index.ts';
import { ApiError } from '../kube/index.ts';
import { runInNewScope } from '../lib/isolation/scope.ts';
import type { AppAction, Coordinator, PlanContext, SourceSnapshot } from '../planner/index.ts';
import { checkRecordWritable, getAppClient, planApp, scopeToApp, selectAccount } from '../planner/index.ts';
import type { Redactor } from '../secrets/redactor.ts';
import { findNewestRelease } from '../upgrade/index.ts';
import type { AppRegistry } from './app-registry.ts';
import { confirmElapsedSoaks } from './confirm-soaks.ts';
import type { AppCache, ReconcileContext, StepApproval } from './execute-decision.ts';
import { finishRollback, planAndExecute } from './execute-decision.ts';
import { loadAppSecrets } from './load-secrets.ts';
import type { ReconcileResult } from './result.ts';
import { REMOVED } from './result.ts';
import type { StatusCache } from './status-cache.ts';

const VALID_RECORD_NAME = /^[a-z\d]([a-z\d-]{0,61}[a-z\d])?$/;

/** What the reconciles of all apps share. */
export interface ReconcilerDependencies {
  readonly planContext: PlanContext;
  readonly cluster: ClusterContext;
  readonly registry: AppRegistry;
  readonly statuses: StatusCache;
  readonly lockedHookKeys: Set<string>;
  readonly emit: Listener;
  /** See `ExecutionContext`. */
  readonly continuous: boolean;
  readonly takeOver?: boolean;
  /** The snapshot has no files, so an app is only rolled back, and never uninstalled. */
  readonly isRollbackOnly?: boolean;
  readonly fullCheckMs?: number;
  readonly checkApproval?: StepApproval;
  /** Resolves once the branch has been polled again. If that changed an app's action, its signal has aborted. */
  readonly pollSource?: () => Promise<void>;
}

export interface ReconcileRequest {
  readonly name: string;
  readonly action: AppAction;
  readonly snapshot: SourceSnapshot;
  readonly coordinator: Coordinator;
  readonly cache: AppCache;
  /** The soaks of this app that other clusters wait for. */
  readonly awaitedSoaks: readonly AwaitedLeader[];
  /** The delay before a failure is retried. Undefined under a single `sync`, which does not retry. */
  readonly failureDelayMs?: number;
  readonly signal: AbortSignal;
}

/** Undefined when the reconcile was interrupted and has to run again. Throws only for errors that stop every app. */
export async function reconcileApp(
  shared: ReconcilerDependencies,
  request: ReconcileRequest,
): Promise<ReconcileResult | undefined> {
  const dependencies = { ...shared, planContext: scopeToApp(shared.planContext, request.name) };
  const { planContext, cluster, statuses, takeOver = false } = dependencies;
  const { name, action, snapshot } = request;
  const stored = cluster.records.get(name);
  const file = action.kind === 'removed' ? stored?.file : action.app.file;
  if (file === undefined) return REMOVED;
  // Set from the first write, because a record without it shows that the app is not a removed one renamed.
  const successor = (action.kind !== 'removed' && action.successor) || undefined;
  const record = stored ?? { ...createInstallation(name, file, snapshot.origin), successor };
  const context = createContext(dependencies, request, record);
  const { writer } = context;

  const isWritable = !checkRecordWritable(record, snapshot.origin, file, takeOver && action.kind === 'valid');
  if (!isWritable || (action.kind === 'invalid' && !VALID_RECORD_NAME.test(name))) {
    const { problems } = await planApp(context.createPlanRequest());
    const report: Report = { phase: 'Blocked', message: planContext.redactor.redact(formatProblems(problems)) };
    const last = statuses.get(name);
    statuses.set({ ...last, app: name, ...report, remaining: [], steps: last?.steps ?? [] });
    return { report };
  }

  try {
    const startedAt = Date.now();
    const pending = shared.isRollbackOnly
      ? reconcileRollback(context)
      : reconcileRecord(dependencies, context).then((reconciled) =>
          confirmElapsedSoaks(context, reconciled, request.awaitedSoaks, startedAt),
        );
    const result = await pending.catch((error) => convertError(context, error));
    if (result?.removed) return result;
    const delayMs = result?.retry === 'failure' ? request.failureDelayMs : undefined;
    const retryAt = delayMs === undefined ? undefined : new Date(Date.now() + delayMs).toISOString();
    if (result) await publishReport(context, { ...result.report, retryAt }, shared.planContext.redactor);
    const hasReportedSlowPlan = request.cache.slowPlanAction === action;
    if (result || stored || hasReportedSlowPlan || getLatestRevision(writer.record)) await writer.save();
    return result;
  } catch (error) {
    if (error instanceof RecordConflictError) return undefined;
    if (!(error instanceof ApiError)) throw error;
    const report: Report = {
      phase: 'Failed',
      message: planContext.redactor.redact(`Its record cannot be written: ${error.message}`),
    };
    statuses.set(buildAppStatus({ ...record, report }));
    return { report, retry: 'external' };
  }
}

/** Until this process has listed the app's source, the previous result stays. */
function addNewestRelease(status: AppStatus, { releases }: AppCache, previous: AppStatus | undefined): AppStatus {
  const { installed } = status;
  if (installed === undefined) return status;
  const previousNewest = previous?.installed === installed ? previous.newest : undefined;
  const newest = releases ? findNewestRelease(releases.pkg, releases.versions, installed) : previousNewest;
  return newest ? { ...status, newest } : status;
}

function createContext(
  dependencies: ReconcilerDependencies,
  request: ReconcileRequest,
  record: Installation,
): ReconcileContext {
  const { planContext, cluster, registry, statuses, takeOver } = dependencies;
  const { name, action, snapshot, coordinator } = request;
  const publishStatus = (next: Installation): void =>
    statuses.set(addNewestRelease(buildAppStatus(next), request.cache, statuses.get(name)));
  const writer = new InstallationWriter(cluster.records, planContext.redactor, record, {
    onUpdate: (next) => registry.setRecord(name, next),
    onSave: (next) => publishStatus(next),
  });
  const context = {
    ...dependencies,
    ...request,
    writer,
    begunSteps: new Map(),
    objects: getAppClient(
      cluster,
      selectAccount(planContext, record, action.kind === 'valid' ? action.app : undefined),
    ),
  };
  return {
    ...context,
    loadSecrets: (options) => loadAppSecrets(context, options?.quotesCluster),
    createPlanRequest: () => ({
      context: planContext,
      coordinator,
      snapshot,
      action,
      record: writer.record,
      validation: 'whenOpen',
      takeOver,
      publishedVersion: getRecordedVersions(statuses.get(name)).installed,
    }),
    onSlowPlan(description) {
      const message = `Planning is slow: it is waiting for ${description}.`;
      writer.report({ ...writer.record.report, phase: 'Progressing', message });
      // Set before the save, because the API server may be what is slow.
      publishStatus(writer.record);
      // With another owner the write does not queue behind the app's stalled ones. The final save reports any error.
      runInNewScope({ owner: `${name}/status` }, () => writer.save()).catch(() => undefined);
    },
    onStepStart: () => registry.dependencies.setPhase(name, undefined),
  };
}

async function reconcileRecord(
  { statuses, pollSource }: ReconcilerDependencies,
  context: ReconcileContext,
): Promise<ReconcileResult> {
  const { name, action, snapshot, writer, signal, emit } = context;
  writer.update(recordOrigin, snapshot.origin);
  writer.update(
    recordLostVersions,
    statuses.get(name),
    action.kind === 'valid' ? action.app.adopt?.version : undefined,
  );
  await maskRecordedCredentials(context);
  await executeRetryRequest(context);
  await executeRollbackRequest(context);
  // A request to remove an app whose file still exists must not take effect on the day that the file is deleted.
  if (action.kind !== 'removed' && writer.record.requests.remove !== undefined) {
    await pollSource?.();
    signal.throwIfAborted();
    writer.update(clearRemovalRequest);
    emit({
      type: 'warning',
      app: name,
      message: 'Not removed, because its file still exists. The request has expired.',
    });
  }
  if (action.kind === 'valid') writer.update(recordAppFile, action.app, action.successor);
  if (action.kind === 'invalid') writer.update(recordInvalidFile, action.app.file, action.successor);
  return planAndExecute(context);
}

/** A rollback that needs files from git stays begun, for the next sync. */
async function reconcileRollback(context: ReconcileContext): Promise<ReconcileResult> {
  const { writer } = context;
  await executeRollbackRequest(context);
  const decision = writer.record.rollback?.state === 'started' && (await planApp(context.createPlanRequest()));
  const isReady = decision && decision.kind === 'rollback' && decision.outcome.kind !== 'incomplete';
  if (isReady) await finishRollback(context, decision);
  const { rollback, report } = writer.record;
  return { report: isReady && rollback ? { ...report, phase: 'Failed', message: formatRollback(rollback) } : report };
}

/** A report that may quote the cluster is published only once the redactor knows the app's secrets. */
async function publishReport(
  { writer, loadSecrets }: ReconcileContext,
  report: Report,
  processRedactor: Redactor,
): Promise<void> {
  const { phase, unhealthy = [], unverified = [] } = report;
  if ((phase === 'Synced' || phase === 'Suspended') && unhealthy.length + unverified.length === 0) {
    // The app's secrets are not loaded for this report, so masking those that are known would change it at a restart.
    writer.report(report, processRedactor);
    return;
  }
  const withheld = await loadSecrets();
  writer.report(withheld ? { ...report, message: withheld, unhealthy: [], unverified: [], checks: undefined } : report);
}

function convertError({ signal, writer }: ReconcileContext, error: unknown): ReconcileResult | undefined {
  if (error instanceof FatalError || error instanceof RecordConflictError) throw error;
  if (signal.aborted) return undefined;
  const message =
    error instanceof ApiError ? `The cluster refused a request: ${error.message}` : formatUnhandledError(error);
  return {
    report: { ...writer.record.report, phase: 'Failed', message, unhealthy: [], checks: undefined },
    retry: 'failure',
  };
}
