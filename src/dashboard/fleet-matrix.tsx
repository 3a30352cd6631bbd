import type { VNode } from 'preact';
import { getAppLinkAttributes, InstalledVersion, StateBadge } from './indicators.tsx';
import type { MatrixCell, MatrixRow } from './matrix.ts';
import { Text, Timestamp } from './text.tsx';
import type { FleetSnapshot } from './use-fleet.ts';
import type { ViewState } from './view-state.ts';

interface FleetMatrixProps extends Pick<FleetSnapshot, 'reportTimes'> {
  readonly matrix: readonly MatrixRow[];
  readonly clusters: readonly string[];
  readonly view: ViewState;
}

function Cell({ cell, view }: { readonly cell?: MatrixCell; readonly view: ViewState }): VNode {
  if (cell === undefined) return <td class="absent">–</td>;
  const { row, behind } = cell;
  const next = row.ladder.find(({ state }) => state === 'current');
  return (
    <td data-cluster={row.cluster} data-attention={row.attention} aria-current={row.key === view.app || undefined}>
      <a {...getAppLinkAttributes(row, view)} title={row.key}>
        <InstalledVersion row={row} />
      </a>
      {behind > 0 && <span class="behind">{` ${behind} behind`}</span>}
      {row.state !== 'Synced' && (
        <p>
          <StateBadge state={row.state} /> {next && <span data-tone={next.tone}>{`→ ${next.version}`}</span>}
        </p>
      )}
      {row.hold && (
        <p class="hold">
          <Text text={row.hold} />
        </p>
      )}
    </td>
  );
}

function ClusterHeader({ cluster, reportedAt }: { readonly cluster: string; readonly reportedAt?: string }): VNode {
  return (
    <th scope="col">
      {cluster}
      {reportedAt && (
        <p class="reported" title="Its last commit to the status branch. A cluster with no changes makes none.">
          Reported <Timestamp at={reportedAt} />
        </p>
      )}
    </th>
  );
}

export function FleetMatrix({ matrix, clusters, reportTimes, view }: FleetMatrixProps): VNode {
  const times = new Map(Object.entries(reportTimes));
  return (
    <div class="matrix card">
      <table aria-label="Fleet">
        <thead>
          <tr>
            <th scope="col">App</th>
            {clusters.map((cluster) => (
              <ClusterHeader key={cluster} cluster={cluster} reportedAt={times.get(cluster)} />
            ))}
          </tr>
        </thead>
        <tbody>
          {matrix.map(({ app, newest, cells }) => (
            <tr key={app}>
              <th scope="row">
                {app}
                {newest && <p class="newest">{`newest ${newest}`}</p>}
              </th>
              {clusters.map((cluster) => (
                <Cell key={cluster} cell={cells.get(cluster)} view={view} />
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}
