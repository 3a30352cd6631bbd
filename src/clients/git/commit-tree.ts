import type { DirectoryNode, FileNode, TreeNode } from './tree.ts';
import { type GitTreeEntry, MODES, parseTree } from './tree-object.ts';

/** A git object database: a fetched pack in memory, or a local checkout. */
export interface ObjectReader {
  /** The object's content, without its header. Rejects if the object is missing. */
  readObject(oid: string): Promise<Buffer>;
  /** If present, every directory node is cached here by oid, and shared between all commits that contain it. */
  readonly directoryCache?: Map<string, GitDirectoryNode>;
}

class GitFileNode implements FileNode {
  readonly kind = 'file';
  readonly #reader: ObjectReader;
  readonly oid: string;

  constructor(reader: ObjectReader, oid: string) {
    this.#reader = reader;
    this.oid = oid;
  }

  id(): string {
    return this.oid;
  }

  read(): Promise<Uint8Array> {
    return this.#reader.readObject(this.oid);
  }
}

/** A git tree object, loaded lazily. */
export class GitDirectoryNode implements DirectoryNode {
  readonly kind = 'directory';
  readonly #reader: ObjectReader;
  readonly #oid: string;
  #previousChildren: ReadonlyMap<string, TreeNode> | undefined;
  #children: ReadonlyMap<string, TreeNode> | undefined;
  #loading: Promise<ReadonlyMap<string, TreeNode>> | undefined;

  private constructor(reader: ObjectReader, oid: string, previousChildren?: ReadonlyMap<string, TreeNode>) {
    this.#reader = reader;
    this.#oid = oid;
    this.#previousChildren = previousChildren;
  }

  /**
   * `previous` is the node at the same path in the previous commit. Its unchanged children are reused, so the cost of a
   * commit is proportional to its diff and only the newest nodes stay in memory.
   */
  static open(reader: ObjectReader, oid: string, previous?: TreeNode): GitDirectoryNode {
    if (previous instanceof GitDirectoryNode && previous.#reader === reader) {
      if (previous.#oid === oid) return previous;
      return new GitDirectoryNode(reader, oid, previous.#children ?? previous.#previousChildren);
    }
    const create = (): GitDirectoryNode => new GitDirectoryNode(reader, oid);
    return reader.directoryCache?.getOrInsertComputed(oid, create) ?? create();
  }

  children(): Promise<ReadonlyMap<string, TreeNode>> {
    this.#loading ??= this.#reader.readObject(this.#oid).then((content) => {
      this.#children = new Map(parseTree(this.#oid, content).map((entry) => [entry.name, this.#createChild(entry)]));
      this.#previousChildren = undefined;
      return this.#children;
    });
    return this.#loading;
  }

  #createChild({ mode, oid, name }: GitTreeEntry): TreeNode {
    const reader = this.#reader;
    const previous = this.#previousChildren?.get(name);
    if (mode === MODES.directory) return GitDirectoryNode.open(reader, oid, previous);
    if (mode === MODES.submodule) return { kind: 'submodule' };
    if (mode === MODES.symlink) return { kind: 'link', target: async () => (await reader.readObject(oid)).toString() };
    return previous instanceof GitFileNode && previous.oid === oid ? previous : new GitFileNode(reader, oid);
  }
}
