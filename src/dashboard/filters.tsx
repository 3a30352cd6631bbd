import type { VNode } from 'preact';
import { APP_STATES, type AppRow } from '../api/dashboard.ts';
import { ATTENTION_FILTER, matchesPhaseFilter } from './search.ts';
import type { UpdateView, ViewState } from './view-state.ts';

const LAYOUTS = [
  ['', 'List'],
  ['fleet', 'Fleet'],
] as const;
const PHASE_FILTERS = [
  ['', 'All'],
  [ATTENTION_FILTER, 'Needs attention'],
  ...APP_STATES.map((state) => [state, state]),
];

interface FiltersProps {
  /** Filtered by search text and cluster, but not by phase. */
  readonly rows: readonly AppRow[];
  readonly clusters: readonly string[];
  readonly view: ViewState;
  readonly updateView: UpdateView;
}

function PhaseFilters({ rows, view, updateView }: Omit<FiltersProps, 'clusters'>): VNode {
  return (
    <div class="phases">
      {PHASE_FILTERS.map(([phase = '', label]) => {
        const { length } = rows.filter((row) => matchesPhaseFilter(row, phase));
        if (length === 0 && phase !== '' && phase !== view.phase) return null;
        return (
          <button
            key={phase}
            type="button"
            data-focus={`phase ${phase}`}
            aria-pressed={phase === view.phase}
            onClick={() => updateView({ phase: phase === view.phase ? '' : phase })}
          >
            {label} <b data-tone={phase || undefined}>{length.toLocaleString('en')}</b>
          </button>
        );
      })}
    </div>
  );
}

export function Filters({ rows, clusters, view, updateView }: FiltersProps): VNode {
  return (
    <search class="filters">
      <div class="layouts">
        {LAYOUTS.map(([layout, label]) => (
          <button
            key={layout}
            type="button"
            data-focus={`layout ${layout}`}
            aria-pressed={layout === view.view}
            onClick={() => updateView({ view: layout })}
          >
            {label}
          </button>
        ))}
      </div>
      <input
        type="search"
        aria-label="Search"
        placeholder="Search"
        data-focus="search"
        value={view.search}
        onInput={({ currentTarget }) => updateView({ search: currentTarget.value })}
      />
      {(clusters.length > 1 || view.cluster) && (
        <select
          aria-label="Cluster"
          data-focus="cluster"
          value={view.cluster}
          onChange={({ currentTarget }) => updateView({ cluster: currentTarget.value })}
        >
          <option value="">All clusters</option>
          {[...new Set([...clusters, view.cluster])].filter(Boolean).map((cluster) => (
            <option key={cluster}>{cluster}</option>
          ))}
        </select>
      )}
      <PhaseFilters rows={rows} view={view} updateView={updateView} />
    </search>
  );
}
