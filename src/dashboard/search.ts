import type { AppRow } from '../api/dashboard.ts';

/** The value of the phase filter that selects the apps which need attention. */
export const ATTENTION_FILTER = 'attention';

/** `1.4` matches 1.4.0, and not 1.40.0 or 11.4.0. */
function matchesVersion(version: string | undefined, word: string): boolean {
  const stripPrefix = (text: string): string => text.toLowerCase().replace(/^v(?=\d)/, '');
  return version !== undefined && `${stripPrefix(version)}.`.startsWith(`${stripPrefix(word).replace(/\.$/, '')}.`);
}

function containsWord(texts: readonly (string | undefined)[], word: string): boolean {
  return texts.some((text) => text?.toLowerCase().includes(word));
}

/** Best match first. */
const MATCHERS: readonly ((row: AppRow, word: string) => boolean)[] = [
  ({ app }, word) => app.toLowerCase() === word,
  ({ installed }, word) => matchesVersion(installed, word),
  ({ app }, word) => app.toLowerCase().startsWith(word),
  ({ app }, word) => containsWord([app], word),
  (row, word) => containsWord([row.key, row.package, row.namespace, row.state], word),
  ({ ladder }, word) => ladder.some(({ version }) => containsWord([version], word)),
  ({ summary, hold }, word) => containsWord([summary, hold], word),
];

/** Returns the rows that match every word of `search`, best match first. Equal matches keep their order. */
export function searchRows(rows: readonly AppRow[], search: string): readonly AppRow[] {
  const words = search.toLowerCase().split(/\s+/).filter(Boolean);
  if (words.length === 0) return rows;
  return rows
    .flatMap((row) => {
      const ranks = words.map((word) => MATCHERS.findIndex((matches) => matches(row, word)));
      return ranks.includes(-1) ? [] : { row, rank: ranks.reduce((sum, rank) => sum + rank) };
    })
    .sort((left, right) => left.rank - right.rank)
    .map(({ row }) => row);
}

export function matchesPhaseFilter(row: AppRow, filter: string): boolean {
  return filter === ATTENTION_FILTER ? row.attention !== undefined : filter === '' || row.state === filter;
}
