import type { Tree } from '../../api/tree.ts';
import { computeBlobId } from './object-id.ts';
import { createTree, type DirectoryNode, type TreeNode } from './tree.ts';

function buildDirectory(files: Iterable<readonly [string[], Uint8Array]>): DirectoryNode {
  const children = new Map<string, TreeNode>();
  const subdirectories = new Map<string, [string[], Uint8Array][]>();
  for (const [[name = '', ...rest], bytes] of files) {
    if (rest.length === 0) {
      let id: string | undefined;
      children.set(name, { kind: 'file', id: () => (id ??= computeBlobId(bytes)), read: () => bytes });
    } else {
      subdirectories.getOrInsert(name, []).push([rest, bytes]);
    }
  }
  for (const [name, inside] of subdirectories) children.set(name, buildDirectory(inside));
  return { kind: 'directory', children: () => children };
}

/** `files` maps paths to content, as for an extracted archive. */
export function createMemoryTree(files: ReadonlyMap<string, Uint8Array>): Tree {
  const splitPath = (path: string): string[] => path.split('/').filter((name) => name !== '' && name !== '.');
  return createTree(buildDirectory([...files].map(([path, bytes]) => [splitPath(path), bytes])));
}
