import { setTimeout as sleep } from 'node:timers/promises';
import { FatalError } from '../api/problem.ts';
import type { AppStatus } from '../api/status.ts';
import { createMemoryTree } from '../clients/git/index.ts';
import { describeSuspension } from '../controller/index.ts';
import type { Installation, RequestPatch } from '../installation/index.ts';
import { buildAppStatus, ClusterContext } from '../installation/index.ts';
import type { ApiClient } from '../kube/index.ts';
import { ApiError, createApiClient, LeaseHeldError } from '../kube/index.ts';
import { formatSuggestion } from '../lib/suggest.ts';
import type { LeaderSession } from './leader-session.ts';
import { runAsLeader } from './leader-session.ts';
import type { SyncOptions } from './run-controller.ts';
import { reconcileUntilIdle } from './run-controller.ts';
import type { ClusterSettings, Settings } from './settings.ts';
import { withServices } from './sync.ts';

/** How long `rungs remove` waits for the leader to handle the request. */
const REMOVAL_TIMEOUT_MS = 30_000;
const POLL_INTERVAL_MS = 200;

export async function withRecords<T>(
  settings: ClusterSettings,
  callback: (cluster: ClusterContext, client: ApiClient) => Promise<T>,
): Promise<T> {
  const client = await createApiClient(settings);
  try {
    return await callback(new ClusterContext(client, settings.systemNamespace), client);
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    throw new FatalError(
      `The cluster refused: ${error.message}. Use an account that may read and patch installations.rungs.dev.`,
    );
  } finally {
    await client.close();
  }
}

/** A record's status, including the requests that no reconcile has handled yet. */
export function buildStatusWithRequests(record: Installation): AppStatus {
  const status = buildAppStatus(record);
  const { suspend, retry, remove, rollback } = record.requests;
  if (suspend !== undefined)
    return {
      ...status,
      wait: undefined,
      retryAt: undefined,
      phase: 'Suspended',
      message: describeSuspension(record, status.unhealthy),
    };
  if (status.phase === 'Suspended') {
    return record.suspendedByFile
      ? { ...status, message: describeSuspension(record, status.unhealthy) }
      : { ...status, phase: 'Waiting', message: 'Resumed. It goes on at the next sync.' };
  }
  if (status.wait?.gate === 'approval' && status.approval?.approvedBy !== undefined) {
    const { version, approvedBy } = status.approval;
    return {
      ...status,
      wait: undefined,
      message: `The step to ${version} is approved by ${approvedBy}. It starts at the next sync.`,
    };
  }
  const sentences = [
    retry && 'A retry is requested.',
    rollback && 'A rollback is requested.',
    remove && 'Its removal is requested.',
    status.message,
  ];
  return { ...status, message: sentences.filter(Boolean).join(' ') };
}

/** Every app's status, from the cluster's records. */
export function readStatuses(settings: ClusterSettings): Promise<AppStatus[]> {
  return withRecords(settings, async ({ records }) => {
    await records.load();
    return records.list().map(buildStatusWithRequests);
  });
}

/** Annotates the app's record with a request for the current or next leader. */
export function submitRequest(
  settings: ClusterSettings,
  app: string,
  buildRequest: (record: Installation) => RequestPatch,
): Promise<Installation> {
  return withRecords(settings, async ({ records }) =>
    records.request(app, buildRequest(await readRecord(records, app))),
  );
}

/** Throws FatalError if `app` has no record. */
export async function readRecord(records: ClusterContext['records'], app: string): Promise<Installation> {
  const record = await records.read(app);
  if (record) return record;
  await records.load();
  const known = records.list().map(({ name }) => name);
  const hint = formatSuggestion(app, known, '`rungs status` lists the apps.');
  throw new FatalError(`This cluster has no record of an app named ${app}. ${hint}`);
}

/** Limits a reconcile to the app of `record`, with no files. */
export function createRequestScope({ name: app, source }: Installation): SyncOptions {
  return { snapshot: { tree: createMemoryTree(new Map()), origin: source }, accepts: (name) => name === app };
}

interface RequestHandler<Result> {
  /** Called if no other process holds a Lease. */
  runAsLeader(session: LeaderSession): Promise<Result>;
  /** Undefined while the record shows that the leader has not finished with the request. */
  getResult(record: Installation | undefined): Result | undefined;
  readonly timeoutMs: number;
}

/** Handles a submitted request as the leader, or waits for the current one. Undefined after `timeoutMs`. */
export async function processRequest<Result>(
  settings: Settings,
  app: string,
  handler: RequestHandler<Result>,
): Promise<Result | undefined> {
  try {
    return await withServices(settings, (client, services) =>
      runAsLeader(client, services, { ...settings, lockTimeoutMs: 0 }, handler.runAsLeader),
    );
  } catch (error) {
    if (!(error instanceof LeaseHeldError)) throw error;
  }
  return withRecords(settings, async ({ records }) => {
    for (const deadline = Date.now() + handler.timeoutMs; Date.now() < deadline && !settings.signal.aborted;) {
      const result = handler.getResult(await records.read(app));
      if (result) return result;
      await sleep(POLL_INTERVAL_MS);
    }
    return undefined;
  });
}

/** The state of the removal when `rungs remove` returns. */
export type RemovalResult =
  /** `status` is absent if the record was deleted. */
  | { readonly kind: 'handled'; readonly status?: AppStatus }
  | { readonly kind: 'expired'; readonly file: string }
  /** No leader is running to check in git whether the file was deleted. */
  | { readonly kind: 'deferred'; readonly file: string }
  | { readonly kind: 'inProgress' };

/** Uninstalls an app whose file is known to be deleted, or waits for the current leader to do so. */
export async function removeApp(settings: Settings, app: string): Promise<RemovalResult> {
  const record = await submitRequest(settings, app, () => ({
    remove: new Date().toISOString(),
  }));
  const { file, removal, observed } = record;
  // An app that `apply` installed has no commit, so there is no file deletion to wait for.
  const hasNoFile = removal !== undefined || observed?.commit === undefined;
  const removeAsLeader = async (session: LeaderSession): Promise<RemovalResult> => {
    // The previous leader may have handled the request.
    const result = getRemovalResult(session.cluster.records.get(app));
    if (result) return result;
    if (!hasNoFile) return { kind: 'deferred', file };
    return { kind: 'handled', status: (await reconcileUntilIdle(session, settings, createRequestScope(record)))[0] };
  };
  const handler = { runAsLeader: removeAsLeader, getResult: getRemovalResult, timeoutMs: REMOVAL_TIMEOUT_MS };
  return (await processRequest(settings, app, handler)) ?? { kind: 'inProgress' };
}

function getRemovalResult(record: Installation | undefined): RemovalResult | undefined {
  if (record === undefined) return { kind: 'handled' };
  if (record.requests.remove !== undefined) return undefined;
  if ((record.removal?.state ?? 'held') === 'held') return { kind: 'expired', file: record.file };
  return record.report.phase === 'Progressing' ? undefined : { kind: 'handled', status: buildAppStatus(record) };
}
