import { posix } from 'node:path';
import { ValidationError } from '../../api/problem.ts';
import type { Tree, TreeEntry } from '../../api/tree.ts';
import { isNormalizedPath } from '../../lib/normalized-path.ts';
import { sha1 } from './object-id.ts';

type Awaitable<T> = T | Promise<T>;

export interface FileNode {
  readonly kind: 'file';
  id(): string;
  read(): Awaitable<Uint8Array>;
}

export interface DirectoryNode {
  readonly kind: 'directory';
  children(): Awaitable<ReadonlyMap<string, TreeNode>>;
  /** For backends that must list the directory to detect a submodule. Called during path resolution. */
  isSubmodule?(): boolean;
  /** Set if the subtree has no symlink, so that all commits that share this node reuse the id. */
  cachedId?: string;
}

export interface LinkNode {
  readonly kind: 'link';
  target(): Awaitable<string>;
}

export interface SubmoduleNode {
  readonly kind: 'submodule';
}

/**
 * The interface of a storage backend. `createTree` implements symlinks, path errors and content ids for all backends.
 */
export type TreeNode = FileNode | DirectoryNode | LinkNode | SubmoduleNode;

/** A node and its physical parent, after symlink resolution. */
interface ResolvedNode {
  readonly node: FileNode | DirectoryNode;
  readonly parent?: ResolvedNode;
  readonly name?: string;
}

/** The state of resolving symlinks. `visited` collects their physical paths. */
interface LinkTraversal {
  left: number;
  readonly visited?: string[];
}

function getPhysicalPath({ parent, name = '' }: ResolvedNode): string {
  return parent ? posix.join(getPhysicalPath(parent), name) : name;
}

const PATH_ERRORS = {
  outside: ['leads outside the repository', 'Copy what it points at into the repository, and link to it relatively.'],
  loop: ['is a symlink that leads back to itself', 'Point it at another file or directory, or remove it.'],
  dangling: ['is a symlink to something that does not exist', 'Point it at a file or directory, or remove it.'],
  submodule: ['is in a git submodule, and submodules are not fetched', 'Commit the files, or use a git source.'],
  lfs: ['is a Git LFS pointer, and LFS content is not fetched', 'Commit the file itself, outside LFS.'],
} as const;

type PathError = keyof typeof PATH_ERRORS;

/** The same limit as Linux. */
const MAX_LINKS_PER_PATH = 40;
const MAX_DIRECTORY_LINKS_PER_ID = 20_000;
const MAX_CACHED_DIRECTORIES = 1000;
const LFS_POINTER = 'version https://git-lfs.github.com/spec/v1\n';
const EMPTY_DIRECTORY_ID = sha1('');

function throwPathError(path: string, pathError: PathError): never {
  const [cause, fix] = PATH_ERRORS[pathError];
  throw new ValidationError({ code: 'InvalidFile', at: { file: path }, message: `${path} ${cause}.`, fix });
}

async function resolveChild(
  from: ResolvedNode,
  name: string,
  links: LinkTraversal = { left: MAX_LINKS_PER_PATH },
): Promise<ResolvedNode | PathError | undefined> {
  if (from.node.kind !== 'directory') return undefined;
  if (name === '' || name === '.') return from;
  if (name === '..') return from.parent ?? 'outside';
  const node = (await from.node.children()).get(name);
  if (node === undefined) return undefined;
  if (node.kind === 'submodule' || (node.kind === 'directory' && node.isSubmodule?.())) return 'submodule';
  if (node.kind !== 'link') return { node, parent: from, name };
  if (links.left-- === 0) return 'loop';
  links.visited?.push(posix.join(getPhysicalPath(from), name));
  const target = await node.target();
  if (posix.isAbsolute(target)) return 'outside';
  let resolved = from;
  for (const part of target.split('/')) {
    const next = await resolveChild(resolved, part, links);
    if (typeof next !== 'object') return next ?? 'dangling';
    resolved = next;
  }
  return resolved;
}

/** Resolving to one of `ancestors` is a loop, because a recursive traversal would not terminate. */
async function resolveChildOrLoop(
  from: ResolvedNode,
  name: string,
  ancestors: readonly TreeNode[],
): Promise<ResolvedNode | PathError | undefined> {
  const next = await resolveChild(from, name);
  return typeof next === 'object' && ancestors.includes(next.node) ? 'loop' : next;
}

/** A broken symlink is listed with the kind that its name suggests, so that a caller opens it and gets the error. */
function guessKind(name: string, pathError: PathError | undefined): TreeEntry['kind'] {
  return pathError !== 'submodule' && /\.[a-z]\w*$/i.test(name) ? 'file' : 'directory';
}

/** A PathError is hashed instead of thrown, so that a broken entry that is never read causes no failure. */
async function computeContentId(
  found: ResolvedNode | PathError,
  ancestors: readonly TreeNode[],
  links: { left: number },
): Promise<string> {
  if (typeof found === 'string') return sha1(found);
  const { node } = found;
  if (node.kind === 'file') return node.id();
  if (node.cachedId !== undefined) return node.cachedId;
  const inner = [...ancestors, node];
  const lines: string[] = [];
  let isCacheable = true;
  for (const [name, child] of await node.children()) {
    if (child.kind === 'file') {
      lines.push(`${name}\0${child.id()}`);
      continue;
    }
    const next = (await resolveChildOrLoop(found, name, inner)) ?? 'dangling';
    if (child.kind === 'link' && typeof next === 'object' && next.node.kind === 'directory' && links.left-- === 0) {
      const message = `More than ${MAX_DIRECTORY_LINKS_PER_ID} directory symlinks are reachable from one directory.`;
      throw new ValidationError({ code: 'LimitExceeded', message, fix: `Nest fewer of them, such as ${name}.` });
    }
    const id = await computeContentId(next, inner, links);
    // git cannot store an empty directory, so other backends must ignore it too.
    if (id !== EMPTY_DIRECTORY_ID) lines.push(`${name}\0${id}`);
    isCacheable &&= child.kind === 'submodule' || (child.kind === 'directory' && child.cachedId !== undefined);
  }
  const id = sha1(lines.sort().join('\0'));
  if (isCacheable) node.cachedId = id;
  return id;
}

/** The result of resolving a path, and the directories traversed. */
interface Lookup {
  readonly found: ResolvedNode | PathError | undefined;
  readonly ancestors: readonly TreeNode[];
}

export function createTree(root: DirectoryNode): Tree {
  /** Caches parent lookups: there are thousands of paths, and most share a directory with the previous one. */
  const directories = new Map<string, Lookup>();

  /** `path` must be normalized, without a leading or trailing slash. */
  async function lookUpNormalized(path: string): Promise<Lookup> {
    if (path === '' || path === '.') return { found: { node: root }, ancestors: [] };
    const slash = path.lastIndexOf('/');
    const parentPath = path.slice(0, Math.max(slash, 0));
    let directory = directories.get(parentPath);
    if (directory === undefined) {
      directory = await lookUpNormalized(parentPath);
      if (directories.size >= MAX_CACHED_DIRECTORIES) directories.clear();
      directories.set(parentPath, directory);
    }
    if (typeof directory.found !== 'object') return directory;
    const ancestors = [...directory.ancestors, directory.found.node];
    return { found: await resolveChildOrLoop(directory.found, path.slice(slash + 1), ancestors), ancestors };
  }

  function lookUp(path: string): Awaitable<Lookup> {
    if (posix.isAbsolute(path)) return { found: 'outside', ancestors: [] };
    return lookUpNormalized(isNormalizedPath(path) ? path : posix.normalize(path).replace(/\/$/, ''));
  }

  async function resolvePath(path: string): Promise<ResolvedNode | undefined> {
    const { found } = await lookUp(path);
    return typeof found === 'string' ? throwPathError(path, found) : found;
  }

  return {
    async list(path) {
      const resolved = await resolvePath(path);
      if (resolved?.node.kind !== 'directory') return undefined;
      const entries: TreeEntry[] = [];
      for (const [name, node] of await resolved.node.children()) {
        const next = node.kind === 'file' || node.kind === 'directory' ? { node } : await resolveChild(resolved, name);
        entries.push({ name, kind: typeof next === 'object' ? next.node.kind : guessKind(name, next) });
      }
      return entries.sort((left, right) => (left.name < right.name ? -1 : 1));
    },

    async read(path) {
      const resolved = await resolvePath(path);
      if (resolved?.node.kind !== 'file') return undefined;
      const bytes = await resolved.node.read();
      if (Buffer.from(bytes.subarray(0, LFS_POINTER.length)).toString() === LFS_POINTER) throwPathError(path, 'lfs');
      return bytes;
    },

    async tracePath(path) {
      const visited: string[] = [];
      let resolved: ResolvedNode = { node: root };
      for (const name of posix.normalize(path).split('/')) {
        const next = await resolveChild(resolved, name, { left: MAX_LINKS_PER_PATH, visited });
        if (typeof next !== 'object') return next && throwPathError(path, next);
        resolved = next;
      }
      return [...visited, getPhysicalPath(resolved)];
    },

    async id(path) {
      const { found, ancestors } = await lookUp(path);
      return found && computeContentId(found, ancestors, { left: MAX_DIRECTORY_LINKS_PER_ID });
    },
  };
}
