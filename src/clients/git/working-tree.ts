import {
  closeSync,
  constants,
  type Dirent,
  existsSync,
  openSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  statSync,
} from 'node:fs';
import { join, resolve } from 'node:path';
import { FatalError, getErrorMessage, ValidationError } from '../../api/problem.ts';
import type { Tree } from '../../api/tree.ts';
import { computeBlobId } from './object-id.ts';
import { createTree, type DirectoryNode, type TreeNode } from './tree.ts';

// Synchronous I/O is faster for thousands of small files, and cannot exhaust file descriptors.
function readOrThrow<T>(root: string, path: string, call: (file: string) => T): T {
  try {
    return call(join(root, path));
  } catch (error) {
    const message = `It cannot be read: ${getErrorMessage(error)}.`;
    throw new ValidationError({
      code: 'InvalidFile',
      at: { file: path || '.' },
      message,
      fix: 'Check its permissions.',
    });
  }
}

/** O_NOFOLLOW: the file may have been replaced by a symlink since its directory was listed. */
function readPlainFile(file: string): Uint8Array {
  const descriptor = openSync(file, constants.O_RDONLY | constants.O_NOFOLLOW);
  try {
    return readFileSync(descriptor);
  } finally {
    closeSync(descriptor);
  }
}

function createNode(root: string, path: string, entry: Dirent): TreeNode | undefined {
  if (entry.isSymbolicLink())
    return { kind: 'link', target: () => readOrThrow(root, path, (file) => readlinkSync(file)) };
  if (entry.isDirectory()) return createDirectoryNode(root, path);
  if (!entry.isFile()) return undefined;
  const read = (): Uint8Array => readOrThrow(root, path, readPlainFile);
  let id: string | undefined;
  return { kind: 'file', read, id: () => (id ??= computeBlobId(read())) };
}

function createDirectoryNode(root: string, path: string): DirectoryNode {
  let children: Map<string, TreeNode> | undefined;
  let hasGit = false;
  function list(): Map<string, TreeNode> {
    const nodes = new Map<string, TreeNode>();
    for (const entry of readOrThrow(root, path, (directory) => readdirSync(directory, { withFileTypes: true }))) {
      hasGit ||= entry.name === '.git';
      const node = entry.name !== '.git' && createNode(root, path ? `${path}/${entry.name}` : entry.name, entry);
      if (node) nodes.set(entry.name, node);
    }
    return nodes;
  }
  function isSubmodule(): boolean {
    try {
      children ??= list();
    } catch {
      // `children()` reports the error.
    }
    return hasGit;
  }
  return { kind: 'directory', children: () => (children ??= list()), isSubmodule };
}

/** The files under `dir`. Listings and ids are cached, so open a new tree to see later edits. */
export function openWorkingTree(dir: string): Tree {
  if (!existsSync(dir) || !statSync(dir).isDirectory()) {
    throw new FatalError(`${dir} is not a directory. Give the root of the repository.`);
  }
  return createTree(createDirectoryNode(resolve(dir), ''));
}
