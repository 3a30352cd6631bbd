import type { VNode } from 'preact';
import { useMemo, useState } from 'preact/hooks';
import { AppTable } from './app-table.tsx';
import { Filters } from './filters.tsx';
import { FleetMatrix } from './fleet-matrix.tsx';
import { buildMatrix } from './matrix.ts';
import { matchesPhaseFilter, searchRows } from './search.ts';
import type { FleetSnapshot } from './use-fleet.ts';
import { formatLocationHash, type UpdateView, type ViewState } from './view-state.ts';

/** Limits the rendered rows, so that a large fleet stays responsive. Search covers all rows. */
const PAGE_SIZE = 100;

interface AppListProps {
  readonly fleet: FleetSnapshot;
  readonly view: ViewState;
  readonly updateView: UpdateView;
}

/** The filters, and the apps that pass them as a table or a matrix. */
export function AppList({ fleet: { rows, reportTimes }, view, updateView }: AppListProps): VNode {
  const { search, cluster, phase } = view;
  const clusters = useMemo(
    () => [...new Set([...rows.map((row) => row.cluster), ...Object.keys(reportTimes)])].sort(),
    [rows, reportTimes],
  );
  const searched = useMemo(
    () => searchRows(cluster ? rows.filter((row) => row.cluster === cluster) : rows, search),
    [rows, search, cluster],
  );
  const shown = useMemo(() => searched.filter((row) => matchesPhaseFilter(row, phase)), [searched, phase]);
  const apps = view.view === 'fleet' ? [...new Set(shown.map(({ app }) => app))] : undefined;

  // By filter, so that Back returns to a list of the same length.
  const [limits, setLimits] = useState<Record<string, number>>({});
  const filterKey = formatLocationHash({ ...view, app: '' });
  const limit = limits[filterKey] ?? PAGE_SIZE;
  const hiddenCount = (apps ?? shown).length - limit;

  const list = apps ? (
    <FleetMatrix
      matrix={buildMatrix(apps.slice(0, limit), rows)}
      clusters={cluster ? [cluster] : clusters}
      reportTimes={reportTimes}
      view={view}
    />
  ) : (
    <AppTable rows={shown.slice(0, limit)} view={view} />
  );
  return (
    <main>
      <Filters rows={searched} clusters={clusters} view={view} updateView={updateView} />
      {shown.length > 0 ? list : rows.length > 0 && <p class="empty">No app matches.</p>}
      {hiddenCount > 0 && (
        <button type="button" class="more" onClick={() => setLimits({ ...limits, [filterKey]: limit + 2 * PAGE_SIZE })}>
          Show more ({hiddenCount.toLocaleString('en')} left)
        </button>
      )}
      <p class="hints">
        <kbd>/</kbd> search <kbd>↑</kbd>
        <kbd>↓</kbd> move <kbd>Enter</kbd> open <kbd>Esc</kbd> close
      </p>
    </main>
  );
}
