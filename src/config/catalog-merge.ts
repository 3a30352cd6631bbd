import { listCatalogNames, readCatalogFile } from '../../config/catalog-files.ts';
import { type ConfigNode, getChild, isAbsent, type MapNode, parseConfigFile } from '../api/files/config-node.ts';
import { type Location, type Problem, ValidationError } from '../api/problem.ts';
import { findClosestName } from '../lib/suggest.ts';

/** The keys that an entry has and a package.yaml does not. */
const METADATA_KEYS: ReadonlySet<string> = new Set([
  'description',
  'url',
  'detect',
  'install',
  'releases',
  'references',
  'edges',
]);
const APPENDED_LISTS: ReadonlySet<string> = new Set(['stops', 'skip', 'checks', 'health']);
const SOURCE_KINDS = ['helm', 'git', 'urls', 'any'];

const entryNodes = new Map<string, MapNode>();

export function parseEntryText(text: string, name: string): MapNode {
  const problems: Problem[] = [];
  const file = `config/catalog/${name}.yaml`;
  const root = parseConfigFile(text, file, problems);
  if (problems.length > 0) throw new ValidationError(...problems);
  return root ?? { kind: 'map', entries: new Map(), at: { file } };
}

/** Throws a ValidationError, located at `at`, if the catalog has no entry `name`. */
export function readEntryNode(name: string, at?: Location): MapNode {
  return entryNodes.getOrInsertComputed(name, () => {
    const text = readCatalogFile(name);
    if (text !== undefined) return parseEntryText(text, name);
    const suggestion = findClosestName(name, listCatalogNames());
    throw new ValidationError({
      code: 'InvalidPackage',
      at,
      message: `The catalog has no entry "${name}".`,
      fix: suggestion ? `Did you mean ${suggestion}?` : 'List the entries with: rungs catalog',
    });
  });
}

function omitKeys(node: MapNode, keys: ReadonlySet<string>): MapNode {
  return { ...node, entries: new Map([...node.entries].filter(([key]) => !keys.has(key))) };
}

export function selectPackageKeys(entry: MapNode): MapNode {
  return omitKeys(entry, METADATA_KEYS);
}

function relocateNode(node: ConfigNode, at: Location): ConfigNode {
  if (node.kind === 'scalar') return { ...node, at };
  if (node.kind === 'list') return { ...node, at, items: node.items.map((item) => relocateNode(item, at)) };
  return { ...node, at, entries: new Map([...node.entries].map(([key, child]) => [key, relocateNode(child, at)])) };
}

function mergeNodes(base: ConfigNode | undefined, override: ConfigNode, key?: string): ConfigNode {
  if (base === undefined) return override;
  if (isAbsent(override)) return base;
  if (base.kind === 'list' && override.kind === 'list' && APPENDED_LISTS.has(key ?? ''))
    return { ...override, items: [...base.items, ...override.items] };
  if (base.kind !== 'map' || override.kind !== 'map') return override;
  const entries = new Map(base.entries);
  for (const [childKey, child] of override.entries)
    entries.set(childKey, mergeNodes(entries.get(childKey), child, childKey));
  return { ...override, entries };
}

/** A source of another kind cannot be merged with the entry's. `source: {}` selects the version directories. */
function replacesSource(entry: MapNode, own: MapNode): boolean {
  const source = getChild(own, 'source');
  if (source?.kind !== 'map') return false;
  const isOtherKind = (kind: string): boolean => !isAbsent(getChild(source, kind)) && !getChild(entry, 'source', kind);
  return source.entries.size === 0 || SOURCE_KINDS.some(isOtherKind);
}

/**
 * Merges the keys of a package.yaml over those of `entry`. The entry's keys are located at `at`, the line of
 * `catalog`, so that every problem points to a file that the user has.
 */
export function mergeOverEntry(entry: MapNode, own: MapNode, at: Location): ConfigNode {
  const keys = selectPackageKeys(entry);
  const base = replacesSource(entry, own) ? omitKeys(keys, new Set(['source', 'path'])) : keys;
  return mergeNodes(relocateNode(base, at), own);
}
