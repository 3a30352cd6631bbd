export interface TreeEntry {
  readonly name: string;
  readonly kind: 'file' | 'directory';
}

/**
 * Read-only files: a commit, a working tree or an unpacked release. Paths are relative to the root, with forward
 * slashes; '' is the root. Symlinks are followed, and one that leaves the root is a ValidationError when it is read.
 */
export interface Tree {
  /** A directory's entries, sorted by name; undefined when there is no such directory. */
  list(path: string): Promise<readonly TreeEntry[] | undefined>;
  /** A file's bytes; undefined when there is no such file. */
  read(path: string): Promise<Uint8Array | undefined>;
  /**
   * The content ID of a file or directory, symlink targets included. Equal content has the same ID in every kind of
   * tree. Undefined if `path` does not exist.
   */
  id(path: string): Promise<string | undefined>;
  /**
   * The physical path of each symlink that `path` leads through, followed by that of its target. Undefined if `path`
   * does not exist. A tree that cannot contain symlinks may omit it.
   */
  tracePath?(path: string): Promise<readonly string[] | undefined>;
}
