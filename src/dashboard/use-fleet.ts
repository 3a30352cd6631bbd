import { useEffect, useMemo, useRef, useState } from 'preact/hooks';
import { type AppRow, compareUrgency, type FleetUpdate } from '../api/dashboard.ts';
import { fetchJson, SignInError } from './fetch-json.ts';
import type { ViewState } from './view-state.ts';

const POLL_INTERVAL_MS = 1000;
/** A poll that takes longer shows the warning. It is not aborted, since a snapshot may be slow to download. */
const STALE_AFTER_MS = 10_000;

export interface FleetSnapshot extends Pick<FleetUpdate, 'source' | 'troubles' | 'reportTimes' | 'localCluster'> {
  /** Sorted by urgency, then by cluster and name. */
  readonly rows: readonly AppRow[];
  readonly connection: 'opening' | 'open' | 'lost' | 'signedOut';
  /** When the server last responded. Set only while the connection is not open. */
  readonly updatedAt?: string;
}

function applyRowChanges(before: readonly AppRow[], { whole, rows, removed }: FleetUpdate): readonly AppRow[] {
  if (!whole && rows.length + removed.length === 0) return before;
  const stale = new Set([...removed, ...rows.map(({ key }) => key)]);
  // The retained rows are already sorted, so this sort is close to a merge.
  return [...(whole ? [] : before.filter(({ key }) => !stale.has(key))), ...rows].sort(
    (left, right) => compareUrgency(left, right) || (left.key < right.key ? -1 : 1),
  );
}

/** Returns `before` itself if nothing has changed, so that an idle poll renders nothing. */
function applyUpdate(before: FleetSnapshot, update: FleetUpdate): FleetSnapshot {
  const { source, troubles, reportTimes, localCluster } = update;
  const after = {
    rows: applyRowChanges(before.rows, update),
    connection: 'open',
    source,
    troubles,
    reportTimes,
    localCluster,
  } as const;
  const serializeState = ({ rows: _, ...state }: FleetSnapshot): string => JSON.stringify(state);
  return after.rows === before.rows && serializeState(after) === serializeState(before) ? before : after;
}

/** Under `rungs run` the plain list has only the local cluster, so that it agrees with `rungs status`. */
function showsAllClusters({ view, cluster, app }: ViewState, localCluster: string | undefined): boolean {
  if (localCluster === undefined || view === 'fleet' || cluster !== '') return true;
  return app !== '' && !app.startsWith(`${localCluster}/`);
}

/** Polls the server for changes, for as long as the page is open. Returns the clusters that `view` shows. */
export function useFleet(view: ViewState): FleetSnapshot {
  const [fleet, setFleet] = useState<FleetSnapshot>({ rows: [], connection: 'opening', troubles: [], reportTimes: {} });
  const showsAll = showsAllClusters(view, fleet.localCluster);
  const scope = useRef('');
  scope.current = showsAll && fleet.localCluster !== undefined ? 'all' : '';
  useEffect(() => {
    let cursor = '';
    let updatedAt: string | undefined;
    const reportFailure = (error?: unknown): void =>
      setFleet((before) => ({ ...before, connection: error instanceof SignInError ? 'signedOut' : 'lost', updatedAt }));
    const poll = async (): Promise<void> => {
      const staleTimer = setTimeout(reportFailure, STALE_AFTER_MS);
      try {
        const update = await fetchJson<FleetUpdate>('api/updates', { cursor, clusters: scope.current });
        cursor = update.cursor;
        updatedAt = new Date().toISOString();
        setFleet((before) => applyUpdate(before, update));
      } catch (error) {
        reportFailure(error);
      }
      clearTimeout(staleTimer);
      setTimeout(poll, POLL_INTERVAL_MS);
    };
    void poll();
  }, []);
  return useMemo(() => {
    if (showsAll) return fleet;
    return { ...fleet, rows: fleet.rows.filter(({ cluster }) => cluster === fleet.localCluster), reportTimes: {} };
  }, [fleet, showsAll]);
}
