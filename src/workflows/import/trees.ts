import { posix } from 'node:path';
import { readDocuments } from '../../api/files/manifests.ts';
import { collectProblems, type Problem } from '../../api/problem.ts';
import type { Tree } from '../../api/tree.ts';
import { computeBlobId, createMemoryTree } from '../../clients/git/index.ts';
import { isMap, type JsonMap } from '../../lib/json.ts';
import { writeYaml } from '../../lib/yaml/write.ts';
import { KUSTOMIZATION_NAMES } from '../../render/index.ts';
import { createUnsupportedError } from './owner.ts';
import type { Files } from './types.ts';

export const YAML_FILE = /\.ya?ml$/;

/** Joins paths within a tree, whose root is ''. Throws a ValidationError if the result leaves it. */
export function joinPath(...parts: readonly string[]): string {
  const path = posix.join('.', ...parts).replace(/\/$|^\.\/?$/, '');
  if (`${path}/`.startsWith('../')) throw createUnsupportedError(`${parts.at(-1)} is outside the repository.`);
  return path;
}

export function encodeYaml(value: unknown): Uint8Array {
  return Buffer.from(writeYaml(value));
}

/** Parses a file of chart values or a kustomization. An empty one is an empty map. */
export function parseYamlMap(content: Uint8Array | string, file: string): JsonMap {
  const value = readDocuments(Buffer.from(content), file)[0]?.value ?? {};
  if (!isMap(value)) throw createUnsupportedError(`${file} is not a YAML map.`, 'Correct it.');
  return value;
}

export async function readFiles(tree: Tree, paths: Iterable<string>): Promise<Map<string, Uint8Array>> {
  const files = new Map<string, Uint8Array>();
  for (const path of paths) {
    const bytes = await tree.read(path);
    if (bytes) files.set(path, bytes);
  }
  return files;
}

export async function findKustomizationFile(tree: Tree, directory: string): Promise<string | undefined> {
  const entry = (await tree.list(directory))?.find(({ name }) => KUSTOMIZATION_NAMES.includes(name));
  return entry && joinPath(directory, entry.name);
}

/** `tree` for a search of a whole repository: a submodule or a broken symlink adds to `problems`, and is skipped. */
export function skipUnreadablePaths(tree: Tree, problems: Problem[]): Tree {
  return {
    ...tree,
    list: (path) => collectProblems(problems, () => tree.list(path)),
    read: (path) => collectProblems(problems, () => tree.read(path)),
  };
}

/** `tree` with `files` added or replaced. */
export function addFiles(tree: Tree, files: Files): Tree {
  const added = createMemoryTree(files);
  return {
    read: async (path) => files.get(path) ?? tree.read(path),
    async list(path) {
      const lists = [await tree.list(path), await added.list(path)].filter((entries) => entries !== undefined);
      if (lists.length < 2) return lists[0];
      const entries = new Map(lists.flat().map((entry) => [entry.name, entry]));
      return [...entries.values()].sort((left, right) => (left.name < right.name ? -1 : 1));
    },
    async id(path) {
      const [original, addedId] = [await tree.id(path), await added.id(path)];
      return original && addedId ? computeBlobId(Buffer.from(original + addedId)) : (addedId ?? original);
    },
  };
}
