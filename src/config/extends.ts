import { posix } from 'node:path';
import type { Locate } from '../api/app.ts';
import {
  type ConfigNode,
  getChild,
  isAbsent,
  locatePath,
  type Path,
  parseConfigFile,
} from '../api/files/config-node.ts';
import { createFileError, createLimitError } from '../api/files/text.ts';
import { LIMITS } from '../api/limits.ts';
import { getParameterPath } from './app-file.ts';
import { type Layer, wrapParameters } from './layer.ts';

/** The path that `node`, a value of `key`, names relative to the file that it is written in. */
export function resolveFileReference(node: ConfigNode, key: string): string {
  if (node.kind !== 'scalar' || node.text === '' || node.encrypted) {
    throw createFileError(node.at, `${key} is not one unencrypted path.`, 'Name one file, such as ../base/web.yaml.');
  }
  const path = node.text.replaceAll('\\', '/');
  const file = posix.join(posix.dirname(node.at.file), path);
  if (!/^(\/|[a-z]+:)/i.test(path) && !/^\.\.(\/|$)/.test(file)) return file;
  throw createFileError(
    node.at,
    `${key} points outside the repository.`,
    'Name a file inside it, relative to this one.',
  );
}

/** The path that the last layer of `chain` extends, if any. `chain` starts at the app's own file. */
export function resolveBaseFile(chain: readonly Layer[]): string | undefined {
  const layer = chain.at(-1);
  const node = getChild(layer?.root, 'extends');
  if (layer === undefined || node === undefined || isAbsent(node)) return undefined;
  const base = resolveFileReference(node, 'extends');
  const files = chain.map(({ file }) => file);
  if (files.includes(base)) {
    const cycle = [...files.slice(files.indexOf(base)), base].join(' -> ');
    throw createFileError(node.at, `extends has a cycle: ${cycle}.`, 'Remove one of these extends.');
  }
  if (chain.length < LIMITS.extendsChain) return base;
  throw createLimitError(node.at, `extends chains more than ${LIMITS.extendsChain} files.`, 'Merge some of them.');
}

function mergeNode(base: ConfigNode | undefined, override: ConfigNode, path: Path): ConfigNode {
  if (base === undefined) return override;
  // An empty key keeps the base value, except inside `parameters`, where null is a regular value.
  if (isAbsent(override) && !getParameterPath(path)?.length) return base;
  if (base.kind === 'list' && override.kind === 'list' && path.length === 1 && path[0] === 'patches') {
    return { ...override, items: [...base.items, ...override.items] };
  }
  if (base.kind !== 'map' || override.kind !== 'map') return override;
  const entries = new Map(base.entries);
  for (const [key, child] of override.entries)
    entries.set(key, mergeNode(base.entries.get(key), child, [...path, key]));
  return { ...override, entries };
}

/** Merges a file and its bases. Earlier elements of `roots` override later ones. */
export function mergeChain(roots: readonly ConfigNode[]): ConfigNode {
  return roots.reduceRight((base, override) => mergeNode(base, override, []));
}

/** Retains only the source text and reparses it on demand, since most apps never need a location. */
export function createLazyLocator(sources: readonly Pick<Layer, 'file' | 'text' | 'isValuesFile'>[]): Locate {
  let parsed: WeakRef<ConfigNode> | undefined;
  return (...keys) => {
    const parseLayer = ({ file, text, isValuesFile }: (typeof sources)[number]): ConfigNode | [] => {
      const node = parseConfigFile(text, file, []);
      return (node && isValuesFile ? wrapParameters(node) : node) ?? [];
    };
    const root = parsed?.deref() ?? mergeChain(sources.flatMap(parseLayer));
    parsed = new WeakRef(root);
    return locatePath(root, keys);
  };
}
