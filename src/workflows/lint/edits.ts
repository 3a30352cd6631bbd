import { isAlias, isMap, isSeq, type ParsedNode, visit } from 'yaml';
import type { LabelSite } from './label-sites.ts';
import {
  type Entry,
  findEntry,
  getEndOffset,
  getNodeAtPath,
  type MapNode,
  resolveAlias,
  type SourceText,
} from './source-text.ts';

/** Replaces a range of the source text. Reserializing the parsed document would change its formatting. */
interface Edit {
  readonly from: number;
  readonly to: number;
  readonly text: string;
}

/** The path to the Pod labels by kind. Used where `includeTemplates` would also label PVC templates. */
export type PodFields = ReadonlyMap<string, string>;

function createInsertion(at: number, text: string): Edit {
  return { from: at, to: at, text };
}

function formatFlowMap(source: SourceText, entries: readonly Entry[]): string {
  return `{${entries.map((entry) => source.getEntryText(entry)).join(', ')}}`;
}

/** Removes the lines of `entry`. With `keepComment`, its trailing comment stays in place. */
function removeLines(source: SourceText, entry: Entry, keepComment: boolean): Edit {
  const comment = keepComment ? source.comment(entry).trim() : '';
  const text = comment && source.getLinePrefix(entry.key) + comment + source.eol;
  return { from: source.getLineStart(entry.key.range[0]), to: source.getLineEnd(getEndOffset(entry)), text };
}

function removeFromFlow({ items }: MapNode, removed: ReadonlySet<Entry>): Edit[] {
  const lastKept = items.findLastIndex((entry) => !removed.has(entry));
  return items.flatMap((entry, index) => {
    if (!removed.has(entry)) return [];
    const [before, after] = [items[index - 1], items[index + 1]];
    if (index < lastKept && after) return { from: entry.key.range[0], to: after.key.range[0], text: '' };
    return { from: before ? getEndOffset(before) : entry.key.range[0], to: getEndOffset(entry), text: '' };
  });
}

/** Removes the key of a block map whose last entry was removed. */
function removeEmptyMap({ source, document, root, path }: LabelSite): Edit[] {
  const parent = resolveAlias(document, getNodeAtPath(document, root, path.slice(0, -1))) as MapNode;
  const { key } = findEntry(parent, String(path.at(-1))) as Entry;
  const afterColon = source.text.indexOf(':', key.range[1]) + 1;
  const rest = source.text.slice(afterColon, source.getLineEnd(afterColon)).trim();
  if (source.getLinePrefix(key).trim() !== '' || parent.items.length === 1) return [createInsertion(afterColon, ' {}')];
  // Aliases of the map have already been expanded, so its anchor is removed too.
  const comment = rest.replace(/^&\S+\s*/, '');
  const text = comment && source.getLinePrefix(key) + comment + source.eol;
  return [{ from: source.getLineStart(key.range[0]), to: source.getLineEnd(afterColon), text }];
}

/** `removals` groups the sites by the node that refers to their map: the map itself or an alias of it. */
function removeLabels(node: ParsedNode, sites: readonly LabelSite[], removals: ReadonlyMap<unknown, unknown>): Edit[] {
  const [site] = sites as [LabelSite];
  const { source, document, kind } = site;
  const map = resolveAlias(document, node) as MapNode;
  const removed = new Set(sites.map(({ entry }) => entry));
  const expandAlias = ({ range }: ParsedNode, entries: readonly Entry[]): Edit => ({
    from: range[0],
    to: range[1],
    text: formatFlowMap(source, entries),
  });
  const kept = map.items.filter((entry) => !removed.has(entry));
  if (isAlias(node)) return [expandAlias(node, kept)];

  // Other aliases of the map are expanded, so that they keep all labels.
  const edits: Edit[] = [];
  visit(map.anchor ? document : null, {
    Alias(_, alias) {
      if (alias.resolve(document) === map && !removals.has(alias))
        edits.push(expandAlias(alias as ParsedNode, map.items));
    },
  });
  if (map.flow) return [...edits, ...removeFromFlow(map, removed)];
  const lines = [...removed].map((entry) => removeLines(source, entry, kind === 'selector' || kind === 'pvcTemplate'));
  return [...edits, ...lines, ...(kept.length === 0 ? removeEmptyMap(site) : [])];
}

/** Copies a PVC template's labels to the object, unless the object or its Pod template already has them. */
function keepOnObject(sites: readonly LabelSite[]): Edit[] {
  const [{ source, document, root }] = sites as [LabelSite];
  const labelMaps = [['metadata'], ['spec', 'template', 'metadata']].map((path) =>
    resolveAlias(document, getNodeAtPath(document, root, [...path, 'labels'])),
  );
  const lost = sites.filter(({ key }) => !labelMaps.some((labels) => findEntry(labels, key)));
  const entries = [...new Map(lost.map(({ key, entry }) => [key, source.getEntryText(entry)])).values()];
  const metadata = getNodeAtPath(document, root, ['metadata']) as MapNode;
  const labels = getNodeAtPath(document, metadata, ['labels']);
  const into = (isMap(labels) ? labels : metadata) as MapNode;
  if (entries.length === 0 || !isMap(into)) return [];
  const last = into.items.at(-1);
  if (into.flow || !last) {
    const added = into === metadata ? `"labels": {${entries.join(', ')}}` : entries.join(', ');
    return [last ? createInsertion(getEndOffset(last), `, ${added}`) : createInsertion(into.range[0] + 1, added)];
  }
  const lines = into === metadata ? ['labels:', ...entries.map((entry) => `  ${entry}`)] : entries;
  return [
    createInsertion(
      source.getLineEnd(getEndOffset(last)),
      lines.map((line) => source.getLinePrefix(last.key) + line + source.eol).join(''),
    ),
  ];
}

/** Adds a `labels` item that applies to objects and Pods, but not to selectors or PVC templates. */
function keepInKustomization(sites: readonly LabelSite[], podFields: PodFields | undefined): Edit[] {
  const [{ source, root }] = sites as [LabelSite];
  const entries = [...new Set(sites.map(({ entry }) => entry))].sort((a, b) => a.key.range[0] - b.key.range[0]);
  const fields = [...(podFields ?? [])].map(([kind, path]) => `{kind: ${kind}, path: ${path}, create: true}`);
  const list = findEntry(root, 'labels')?.value;
  const last = isSeq(list) ? (list.items.at(-1) as ParsedNode | undefined) : undefined;
  if (root.flow || (isSeq(list) && list.flow)) {
    const scope = podFields ? `fields: [${fields.join(', ')}]` : 'includeTemplates: true';
    const item = `{pairs: ${formatFlowMap(source, entries)}, includeSelectors: false, ${scope}}`;
    if (last) return [createInsertion(last.range[1], `, ${item}`)];
    return [
      list ? createInsertion(list.range[0] + 1, item) : createInsertion(root.range[0] + 1, `labels: [${item}], `),
    ];
  }
  const item = [
    '- pairs:',
    ...entries.map((entry) => `    ${source.getEntryText(entry)}${source.comment(entry)}`),
    '  includeSelectors: false',
    ...(podFields ? ['  fields:', ...fields.map((field) => `  - ${field}`)] : ['  includeTemplates: true']),
  ];
  // Match the indentation of the file's other lists.
  const sampleList = last ? list : root.items.map(({ value }) => value).find((value) => isSeq(value) && !value.flow);
  const indented = item.map((line) => (sampleList ? source.getLinePrefix(sampleList) : '') + line);
  const end = last?.range[1] ?? getEndOffset(findEntry(root, 'commonLabels') as Entry);
  const lines = last ? indented : ['labels:', ...indented];
  return [createInsertion(source.getLineEnd(end), lines.map((line) => line + source.eol).join(''))];
}

/** Returns the new text of each file, with the labels at the given sites moved. */
export function moveLabels(
  all: readonly LabelSite[],
  getPodFields: (file: string) => PodFields | undefined,
): Map<string, string> {
  const texts = new Map<string, string>();
  for (const [source, sites] of Map.groupBy(all, (site) => site.source)) {
    const removals = Map.groupBy(
      sites,
      ({ document, root, path }) => getNodeAtPath(document, root, path) as ParsedNode,
    );
    const pvcTemplates = Map.groupBy(
      sites.filter(({ kind }) => kind === 'pvcTemplate'),
      ({ root }) => root,
    );
    const commonSites = sites.filter(({ kind }) => kind === 'common' || kind === 'templates');
    const edits = [
      ...[...removals].flatMap(([node, removed]) => removeLabels(node, removed, removals)),
      ...[...pvcTemplates.values()].flatMap(keepOnObject),
      ...(commonSites.length > 0 ? keepInKustomization(commonSites, getPodFields(source.file)) : []),
    ].sort((left, right) => left.from - right.from || left.to - right.to);
    let [text, copied] = ['', 0];
    for (const edit of edits) {
      text += source.text.slice(copied, edit.from) + edit.text;
      copied = Math.max(copied, edit.to);
    }
    text += source.text.slice(copied);
    texts.set(source.file, source.original === source.text ? text : text.replace(/\r?\n$/, ''));
  }
  return texts;
}
