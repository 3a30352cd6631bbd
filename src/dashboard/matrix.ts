import type { AppRow } from '../api/dashboard.ts';
import { compareVersions, isOrdered } from '../api/version.ts';

export interface MatrixCell {
  readonly row: AppRow;
  /** The number of releases known to be newer than the installed one. */
  readonly behind: number;
}

/** One app across all clusters. */
export interface MatrixRow {
  readonly app: string;
  /** The newest version that any cluster runs, or has seen in the package's source. Set if one is behind it. */
  readonly newest?: string;
  /** By cluster. */
  readonly cells: ReadonlyMap<string, MatrixCell>;
}

function listKnownVersions(rows: readonly AppRow[]): string[] {
  const versions = rows.flatMap(({ installed, newest, ladder }) => [
    installed,
    newest?.version,
    // A Blocked app's target may not exist.
    ...ladder.filter(({ tone }) => tone).map(({ version }) => version),
  ]);
  return [...new Set(versions)]
    .filter((version) => version !== undefined)
    .filter(isOrdered)
    .sort(compareVersions);
}

/** By version of one package. Each cluster's count may be outdated, so it is chained with those of the others. */
function countNewerReleases(rows: readonly AppRow[]): ReadonlyMap<string | undefined, number> {
  const counts = new Map<string | undefined, number>();
  let count = -1;
  for (const version of listKnownVersions(rows).reverse()) {
    const reported = rows.flatMap(({ installed, newest }) =>
      installed === version && newest ? newest.behind + (counts.get(newest.version) ?? 0) : [],
    );
    count = Math.max(count + 1, ...reported);
    counts.set(version, count);
  }
  return counts;
}

function buildMatrixRow(app: string, rows: readonly AppRow[]): MatrixRow {
  const cells = [...new Set(rows.map((row) => row.package))].flatMap((packageName) => {
    const peers = rows.filter((row) => row.package === packageName);
    const counts = countNewerReleases(peers);
    return peers.map((row): [string, MatrixCell] => [row.cluster, { row, behind: counts.get(row.installed) ?? 0 }]);
  });
  const isBehind = cells.some(([, { behind }]) => behind > 0);
  return { app, newest: isBehind ? listKnownVersions(rows).at(-1) : undefined, cells: new Map(cells) };
}

/** One matrix row for each of `apps`, from that app's rows in every cluster. */
export function buildMatrix(apps: readonly string[], allRows: readonly AppRow[]): MatrixRow[] {
  const rowsByApp = new Map<string, AppRow[]>(apps.map((app) => [app, []]));
  for (const row of allRows) rowsByApp.get(row.app)?.push(row);
  return [...rowsByApp].map(([app, rows]) => buildMatrixRow(app, rows));
}
