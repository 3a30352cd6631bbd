import type { Json } from '../../lib/json.ts';
import { composeDocuments, type MapEntry, type TreeBuilder } from '../../lib/yaml/compose.ts';
import { YamlError } from '../../lib/yaml/error.ts';
import { findSyntaxHint, LimitUsage, type ParsedYaml, parseYaml } from '../../lib/yaml/parse.ts';
import type { Scalar } from '../../lib/yaml/scalar.ts';
import { type Location, type Problem, ValidationError } from '../problem.ts';
import { createFileError, toProblem } from './text.ts';

export type Path = readonly (string | number)[];

interface ScalarNode {
  readonly kind: 'scalar';
  /** As kubectl and helm read it. */
  readonly value: Scalar;
  /** The source text. */
  readonly text: string;
  readonly encrypted?: boolean;
}

/** A node of an app file, package.yaml or params.yaml, with its source text and location. */
export type ConfigNode = {
  /** For a map value, the location of its key. */
  readonly at: Location;
  /** The key as kubectl resolves it, if that differs from the source text. */
  readonly manifestKey?: string;
} & (
  | ScalarNode
  | { readonly kind: 'list'; readonly items: readonly ConfigNode[] }
  | { readonly kind: 'map'; readonly entries: ReadonlyMap<string, ConfigNode> }
);

export type MapNode = ConfigNode & { readonly kind: 'map' };

function buildMap(
  entries: readonly MapEntry<ConfigNode>[],
  parsed: ParsedYaml,
  problems: Problem[],
): Map<string, ConfigNode> {
  const map = new Map<string, ConfigNode>();
  const lines = new Map<string, number | undefined>();
  for (const { rawKey, key, isMerge, offset, value } of entries) {
    const at = parsed.locate(offset);
    if (isMerge) {
      for (const source of value.kind === 'list' ? value.items : [value]) {
        if (source.kind !== 'map') throw createFileError(at, '<< can merge only maps.', 'Give it a map.');
        for (const [name, merged] of source.entries) if (!map.has(name)) map.set(name, merged);
      }
    } else if (lines.has(rawKey)) {
      const message = `${rawKey} is set twice: here and on line ${lines.get(rawKey)}.`;
      problems.push({ code: 'InvalidFile', at, message, fix: 'Keep one of them.' });
    } else {
      lines.set(rawKey, at.line);
      map.set(rawKey, { ...value, at, manifestKey: key === rawKey ? undefined : key });
    }
  }
  return map;
}

/**
 * Parses a file that holds one map; undefined if it is empty. Duplicate keys are added to `problems`, and the first
 * wins.
 */
export function parseConfigFile(text: string, file: string, problems: Problem[]): MapNode | undefined {
  try {
    return parseRootMap(text, file, problems);
  } catch (error) {
    throw error instanceof YamlError ? new ValidationError(toProblem(error)) : error;
  }
}

/** Lower than for manifests, because these files are parsed on the event loop. */
const REPAIR_BUDGET = 2_000_000;

function parseRootMap(text: string, file: string, problems: Problem[]): MapNode | undefined {
  const parsed = parseYaml(text, file, 1, new LimitUsage(REPAIR_BUDGET));
  const builder: TreeBuilder<ConfigNode> = {
    scalar(value, rawText, offset) {
      const finite = typeof value !== 'number' || Number.isFinite(value);
      return { kind: 'scalar', value: finite ? value : rawText, text: rawText, at: parsed.locate(offset) };
    },
    list: (items, offset) => ({ kind: 'list', items, at: parsed.locate(offset) }),
    map: (entries, offset) => ({
      kind: 'map',
      at: parsed.locate(offset),
      entries: buildMap(entries, parsed, problems),
    }),
  };
  const documents = composeDocuments(parsed, builder).map(({ node }) => node);
  const [root, second] = documents.filter((node) => !isAbsent(node));
  if (second)
    throw createFileError(second.at, 'A second document starts here.', 'Give each document a file of its own.');
  if (root === undefined || root.kind === 'map') return root;
  throw createFileError(
    root.at,
    'The file is not a map of keys.',
    findSyntaxHint(text) ?? 'Write "key: value" lines, with a space after the colon.',
  );
}

/** A key with a null value counts as absent. */
export function isAbsent(node: ConfigNode | undefined): boolean {
  return node === undefined || (node.kind === 'scalar' && node.value === null);
}

function getChildren(node: ConfigNode): Iterable<readonly [string | number, ConfigNode]> {
  if (node.kind === 'scalar') return [];
  return node.kind === 'map' ? node.entries : node.items.entries();
}

export function getChild(node: ConfigNode | undefined, ...path: Path): ConfigNode | undefined {
  const [key, ...rest] = path;
  if (key === undefined || node === undefined) return node;
  if (node.kind === 'scalar') return undefined;
  return getChild(node.kind === 'map' ? node.entries.get(String(key)) : node.items[Number(key)], ...rest);
}

/** The location of `path`, or of its nearest existing ancestor. A numeric key also selects a map entry by index. */
export function locatePath(node: ConfigNode, path: Path): Location {
  const [key, ...rest] = path;
  if (key === undefined) return node.at;
  const byPosition = typeof key === 'number' && node.kind === 'map' ? [...node.entries.values()][key] : undefined;
  const child = byPosition ?? getChild(node, key);
  if (child) return locatePath(child, rest);
  // A dotted parameter name addresses a nested value.
  return typeof key === 'string' && key.includes('.') ? locatePath(node, [...key.split('.'), ...rest]) : node.at;
}

export function* walkScalars(node: ConfigNode, path: Path = []): Generator<readonly [Path, ConfigNode & ScalarNode]> {
  if (node.kind === 'scalar') yield [path, node];
  for (const [key, child] of getChildren(node)) yield* walkScalars(child, [...path, key]);
}

/** Whether an unquoted scalar's source text differs from its value's string form, as for `1.10`, `010` and `no`. */
export function hasNonCanonicalText({ value, text }: ScalarNode): boolean {
  return value !== null && typeof value !== 'string' && String(value) !== text;
}

export function toJson(node: ConfigNode, keys: 'raw' | 'manifest' = 'raw'): Json {
  if (node.kind === 'scalar') return node.value;
  if (node.kind === 'list') return node.items.map((item) => toJson(item, keys));
  const getKey = (key: string, child: ConfigNode): string => (keys === 'manifest' ? (child.manifestKey ?? key) : key);
  return Object.fromEntries([...node.entries].map(([key, child]) => [getKey(key, child), toJson(child, keys)]));
}

/** Plain objects enumerate integer-like keys such as "2" first, so the order is taken from `node`. */
export function listEntriesInFileOrder<T>(
  record: Readonly<Record<string, T>>,
  node: ConfigNode | undefined,
): [string, T][] {
  const keys = node?.kind === 'map' ? [...node.entries.keys()] : [];
  return keys.flatMap((key) => (Object.hasOwn(record, key) ? [[key, record[key]] as [string, T]] : []));
}
