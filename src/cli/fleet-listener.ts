import type { Listener } from '../api/event.ts';
import type { AppStatus } from '../api/status.ts';
import type { Settings } from '../manager/index.ts';
import { watchStatuses } from '../manager/index.ts';
import type { Fleet } from '../reporting/index.ts';

/** Most errors have no recovery event, but a persistent error is emitted again within this time. */
const ERROR_TTL_MS = 90_000;

/** Updates `fleet` under `rungs run`: from events while this process is the only writer, otherwise from a watch. */
export function createFleetListener(fleet: Fleet, settings: Settings, shards: number): Listener {
  const { clusterName: cluster, signal } = settings;
  const expiries = new Map<string, NodeJS.Timeout>();
  const replaceStatuses = (statuses: readonly AppStatus[], source: string): void =>
    fleet.replace(new Map([[cluster, statuses]]), source);
  const watchSource =
    shards > 1
      ? `Watching the records of ${cluster}, reconciled by ${shards} shards`
      : `Standby: watching the records of ${cluster}`;
  /** Records do not hold `newest`, so under shards the watch must not erase what this process has reported. */
  const reported = new Map<string, Pick<AppStatus, 'installed' | 'newest'>>();
  const addNewest = (status: AppStatus): AppStatus => {
    const { installed, newest } = reported.get(status.app) ?? {};
    return newest && installed === status.installed ? { ...status, newest } : status;
  };
  let activeWatch: AbortController | undefined;
  let leading = false;

  function startWatch(): void {
    if (activeWatch || leading) return;
    const watch = new AbortController();
    activeWatch = watch;
    watchStatuses(settings, {
      signal: AbortSignal.any([signal, watch.signal]),
      onList: (statuses) => replaceStatuses(statuses.map(addNewest), watchSource),
      onChange: (app, status) => fleet.set(cluster, app, status && addNewest(status)),
    }).catch(() => {
      // The controller hits the same error and emits it, which restarts the watch.
      if (activeWatch === watch) activeWatch = undefined;
    });
  }

  return (event) => {
    switch (event.type) {
      case 'records':
        if (shards > 1) return startWatch();
        leading = true;
        activeWatch?.abort();
        activeWatch = undefined;
        replaceStatuses(event.statuses, `Reconciling ${cluster}`);
        break;
      case 'commit':
        fleet.setError('git', undefined);
        break;
      case 'status':
        reported.set(event.app, event.status);
        fleet.set(cluster, event.app, event.status);
        break;
      case 'removed':
        reported.delete(event.app);
        fleet.set(cluster, event.app, undefined);
        break;
      case 'lease':
        if (event.state === 'held') break;
        leading = false;
        startWatch();
        break;
      case 'error': {
        const { source, message } = event;
        fleet.setError(source, message);
        clearTimeout(expiries.get(source));
        expiries.set(source, setTimeout(() => fleet.setError(source, undefined), ERROR_TTL_MS).unref());
        startWatch();
      }
    }
  };
}
