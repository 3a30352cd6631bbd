import { setTimeout as sleep } from 'node:timers/promises';
import { FatalError, getErrorMessage } from '../api/problem.ts';
import type { AppStatus } from '../api/status.ts';
import { ClusterContext } from '../installation/index.ts';
import { ApiError, createApiClient } from '../kube/index.ts';
import { buildStatusWithRequests } from './requests.ts';
import type { ClusterSettings } from './settings.ts';

const PROBE_INTERVAL_MS = 15_000;

export interface StatusWatcher {
  readonly signal: AbortSignal;
  onList(statuses: readonly AppStatus[]): void;
  /** `status` is undefined if the record was deleted. */
  onChange(app: string, status: AppStatus | undefined): void;
  /** Called after each connectivity probe, with the error message if it failed. */
  onProbe?(message: string | undefined): void;
}

/** Watches the records, without the Lease, until `watcher.signal` aborts. Throws only if the first list fails. */
export async function watchStatuses(settings: ClusterSettings, watcher: StatusWatcher): Promise<void> {
  const { signal, onList, onChange, onProbe } = watcher;
  const client = await createApiClient(settings);
  try {
    const { records } = new ClusterContext(client, settings.systemNamespace);
    await records.load();
    if (signal.aborted) return;
    onList(records.list().map(buildStatusWithRequests));
    const watching = records.watch(signal, (app) => {
      const record = records.get(app);
      if (!signal.aborted) onChange(app, record && buildStatusWithRequests(record));
    });
    // A disconnected watch is indistinguishable from an idle one, so probe the API server.
    while (onProbe && (await sleep(PROBE_INTERVAL_MS, true, { signal }).catch(() => false))) {
      onProbe(await client.request({ method: 'GET', path: '/version', signal }).then(() => undefined, getErrorMessage));
    }
    await watching;
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    throw new FatalError(
      `The records cannot be read: ${error.message}. Use an account that may list and watch installations.rungs.dev.`,
    );
  } finally {
    await client.close();
  }
}
