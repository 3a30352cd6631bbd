import type { VNode } from 'preact';
import { type AppRow, NOT_INSTALLED } from '../api/dashboard.ts';
import { formatLocationHash, type ViewState } from './view-state.ts';

const MAX_DOTS = 7;

/** The attributes of a link that opens the panel of `row`. */
export function getAppLinkAttributes({ key }: AppRow, view: ViewState): Record<string, string> {
  return { href: formatLocationHash({ ...view, app: key }), 'data-focus': key, class: 'app-link' };
}

export function StateBadge({ state }: Pick<AppRow, 'state'>): VNode {
  return (
    <span class="badge" data-tone={state}>
      {state}
    </span>
  );
}

export function InstalledVersion({ row: { installed, isDegraded } }: { readonly row: AppRow }): VNode {
  if (installed === undefined) return <span class="muted">{NOT_INSTALLED}</span>;
  return (
    <span class="version" data-tone={isDegraded && 'Degraded'}>
      <b>{installed}</b>
      {isDegraded && ' degraded'}
    </span>
  );
}

/** The rest of the upgrade path in a table cell. Only a version that has been applied has a colour. */
export function CompactStepList({ ladder }: Pick<AppRow, 'ladder'>): VNode | null {
  const index = ladder.findIndex(({ state }) => state === 'current');
  const current = ladder[index];
  if (current === undefined) return null;
  const laterCount = ladder.length - 1 - index;
  const first = Math.max(0, Math.min(index - 3, ladder.length - MAX_DOTS));
  return (
    <span class="compact-steps">
      <span class="version">
        <span data-tone={current.tone}>{`→ ${current.version}`}</span>
        {laterCount > 0 && <span>{` ${laterCount > 1 ? '⋯' : '→'} ${ladder.at(-1)?.version}`}</span>}
      </span>
      <span class="dots" aria-hidden="true">
        {ladder.slice(first, first + MAX_DOTS).map(({ version, label, tone }) => (
          <i key={version} data-tone={tone} title={`${version}: ${label}`} />
        ))}
      </span>
    </span>
  );
}

/** The full upgrade path, with the target at the top. */
export function StepList({ ladder }: Pick<AppRow, 'ladder'>): VNode {
  return (
    <ol class="step-list" aria-label="Path">
      {ladder.map(({ version, state, label, tone }) => (
        <li key={version} data-tone={tone} aria-current={state === 'current' ? 'step' : undefined}>
          <i />
          <span class="version">{version}</span> <span class="note">{label}</span>
        </li>
      ))}
    </ol>
  );
}
