import { isMap, isNode, isScalar, parseDocument } from 'yaml';
import type { VerifiedEdge } from '../../src/api/catalog.ts';
import { compareVersions } from '../../src/api/version.ts';

function formatEdge({ from, to, how, kubernetes }: VerifiedEdge): string {
  return `  - {from: ${from}, to: ${to}, how: ${how}${kubernetes ? `, kubernetes: "${kubernetes}"` : ''}}\n`;
}

/** Replaces the `edges` key of an entry's `text`, and keeps the other lines as written. Of equal edges, the last wins. */
export function replaceEdges(text: string, edges: readonly VerifiedEdge[]): string {
  const unique = [...new Map(edges.map((edge) => [`${edge.from} ${edge.to}`, edge])).values()];
  unique.sort((left, right) => compareVersions(left.from, right.from) || compareVersions(left.to, right.to));
  const block = unique.length > 0 ? `edges:\n${unique.map(formatEdge).join('')}` : '';
  const { contents } = parseDocument(text);
  const keys = isMap(contents) ? contents.items.map(({ key }) => key) : [];
  const index = keys.findIndex((key) => isScalar(key) && key.value === 'edges');
  const getOffset = (key: unknown): number => (isNode(key) ? key.range?.[0] : undefined) ?? text.length;
  if (index < 0) return `${text.trimEnd()}\n${block}`;
  return text.slice(0, getOffset(keys[index])) + block + text.slice(getOffset(keys[index + 1]));
}
