import { posix } from 'node:path';
import { LIMITS, MIB } from '../../api/limits.ts';
import { type Location, ValidationError } from '../../api/problem.ts';
import type { Tree } from '../../api/tree.ts';
import { isNormalizedPath } from '../../lib/normalized-path.ts';

export interface SourceFile {
  /** The content hash. */
  readonly id: string;
  /** The path as shown in messages. */
  readonly file: string;
  readonly bytes: Uint8Array;
}

/** A directory in the user's repository or in a fetched release. */
export class Directory {
  readonly tree: Tree;
  readonly path: string;
  readonly #prefix: string;

  /** `prefix` is prepended to paths in messages, to distinguish a fetched release from the repository. */
  constructor(tree: Tree, path: string, prefix = '') {
    this.tree = tree;
    this.path = path;
    this.#prefix = prefix;
  }

  /** The path from the tree's root, which starts with `..` when `relative` leaves the tree. */
  resolve(relative: string): string {
    const joined = relative ? `${this.path}/${relative}` : this.path;
    if (isNormalizedPath(joined)) return joined;
    const path = posix.join(this.path, relative).replace(/\/$/, '');
    return path === '.' ? '' : path;
  }

  isWithinTree(relative: string): boolean {
    return !posix.isAbsolute(relative) && !`${this.resolve(relative)}/`.startsWith('../');
  }

  getChild(relative: string): Directory {
    return new Directory(this.tree, this.resolve(relative), this.#prefix);
  }

  locate(relative = ''): Location {
    const path = this.resolve(relative);
    return { file: this.#prefix ? posix.join(this.#prefix, path) : path || '.' };
  }

  getId(relative = ''): Promise<string | undefined> {
    return this.tree.id(this.resolve(relative));
  }

  async listNames(): Promise<string[] | undefined> {
    return (await this.tree.list(this.path))?.map(({ name }) => name);
  }

  async readFile(relative: string): Promise<SourceFile | undefined> {
    const bytes = await this.tree.read(this.resolve(relative));
    const id = bytes && (await this.getId(relative));
    return bytes && id ? { id, file: this.locate(relative).file, bytes } : undefined;
  }

  /** Lists relative file paths recursively. `filter` is also called for directories, with a trailing slash. */
  async listFiles(filter: (relative: string) => boolean): Promise<string[]> {
    const found: string[] = [];
    let entryCount = 0;
    const visit = async (directory: string): Promise<void> => {
      for (const { name, kind } of (await this.tree.list(this.resolve(directory))) ?? []) {
        const relative = `${directory}${name}${kind === 'directory' ? '/' : ''}`;
        if (!filter(relative)) continue;
        if (++entryCount > LIMITS.filesPerRender) throw createInputLimitError(this.locate());
        if (kind === 'directory') await visit(relative);
        else found.push(relative);
      }
    };
    await visit('');
    return found;
  }
}

export function createInputLimitError(at: Location): ValidationError {
  return new ValidationError({
    code: 'LimitExceeded',
    at,
    message: `This version is built from more than ${LIMITS.filesPerRender} files or ${LIMITS.renderInputBytes / MIB} MiB.`,
    fix: 'Set `path` in package.yaml to the directory that holds the manifests, or split the package.',
  });
}

/** A filter for `Directory.listFiles`: YAML and JSON files outside hidden directories such as `.github`. */
export function isManifestPath(relative: string): boolean {
  return !posix.basename(relative).startsWith('.') && /(\/|\.ya?ml|\.json)$/i.test(relative);
}
