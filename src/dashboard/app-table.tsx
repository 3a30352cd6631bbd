import type { VNode } from 'preact';
import type { AppRow } from '../api/dashboard.ts';
import { CompactStepList, getAppLinkAttributes, InstalledVersion, StateBadge } from './indicators.tsx';
import { Text } from './text.tsx';
import type { ViewState } from './view-state.ts';

export function AppTable({ rows, view }: { readonly rows: readonly AppRow[]; readonly view: ViewState }): VNode {
  return (
    <table class="apps card" aria-label="Apps">
      <thead>
        <tr>
          <th class="name">App</th>
          <th class="phase">Phase</th>
          <th class="installed">Installed</th>
          <th class="path">Next</th>
          <th class="summary">Message</th>
        </tr>
      </thead>
      <tbody>
        {rows.map((row) => (
          <tr key={row.key} data-attention={row.attention} aria-current={row.key === view.app || undefined}>
            <th class="name" scope="row">
              <a {...getAppLinkAttributes(row, view)}>{row.app}</a> <span class="cluster">{row.cluster}</span>
            </th>
            <td class="phase">
              <StateBadge state={row.state} />
            </td>
            <td class="installed">
              <InstalledVersion row={row} />
            </td>
            <td class="path">
              <CompactStepList ladder={row.ladder} />
            </td>
            <td class="summary">
              <p>
                <Text text={row.summary} />
              </p>
            </td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}
