import { getErrorMessage } from '../api/problem.ts';
import type { Fleet } from '../reporting/index.ts';
import type { ClusterReports } from '../reporting/status-branch/index.ts';
import { redactor } from './output.ts';

const REFRESH_INTERVAL_MS = 10_000;
/** Reads stop when the matrix is closed, so no later success would clear an error. */
const ERROR_TTL_MS = 3 * REFRESH_INTERVAL_MS;
const ERROR_ORIGIN = 'remote clusters';

/**
 * Returns a function that starts an update of the other clusters in `fleet`, unless one is running or has just ended.
 * They are read on demand, so that a controller spends no memory or request on them until the matrix is opened.
 */
export function createRemoteRefresher(
  fleet: Fleet,
  readReports: () => Promise<ClusterReports | undefined>,
): () => Promise<void> {
  let nextReadAt = 0;
  let errorExpiry: NodeJS.Timeout | undefined;
  const clearError = (): void => fleet.setError(ERROR_ORIGIN, undefined);
  return async () => {
    if (performance.now() < nextReadAt) return;
    nextReadAt = Number.POSITIVE_INFINITY;
    try {
      const reports = await readReports();
      if (reports) fleet.replaceRemote(reports.statuses, reports.reportTimes);
      clearError();
    } catch (error) {
      clearTimeout(errorExpiry);
      errorExpiry = setTimeout(clearError, ERROR_TTL_MS).unref();
      fleet.setError(ERROR_ORIGIN, redactor.redact(`Other clusters may be out of date: ${getErrorMessage(error)}`));
    }
    nextReadAt = performance.now() + REFRESH_INTERVAL_MS;
  };
}
