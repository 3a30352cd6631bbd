import { FatalError } from '../../api/problem.ts';

export const MODES = { file: '100644', directory: '40000', symlink: '120000', submodule: '160000' } as const;

export interface GitTreeEntry {
  /** Octal, without leading zeros. */
  readonly mode: string;
  readonly name: string;
  readonly oid: string;
}

/** Names that could escape the directory, or act as a git directory, when the files are written to disk. */
const UNSAFE_NAME = /[/\\]|^(\.git)?[. ]*$/i;

/** A tree object is a sequence of `MODE NAME\0` and a binary oid. `treeOid` gives the oid length: SHA-1 or SHA-256. */
export function parseTree(treeOid: string, content: Buffer): GitTreeEntry[] {
  const entries: GitTreeEntry[] = [];
  for (let start = 0; start < content.length;) {
    const [space, nul] = [content.indexOf(' ', start), content.indexOf(0, start)];
    const end = nul + 1 + treeOid.length / 2;
    const name = content.toString('utf8', space + 1, nul);
    if (space < 0 || nul < space || end > content.length || UNSAFE_NAME.test(name)) {
      throw new FatalError(
        `Git tree ${treeOid} has a malformed or unsafe entry ${JSON.stringify(name.slice(0, 100))}. Rename or remove it.`,
      );
    }
    const mode = content.toString('latin1', start, space).replace(/^0+/, '');
    entries.push({ mode, name, oid: content.toString('hex', nul + 1, end) });
    start = end;
  }
  return entries;
}

/** git sorts entries by bytes, with a slash appended to directory names. Latin-1 strings hold one byte per character. */
export function encodeTree(entries: Iterable<GitTreeEntry>): Buffer {
  const encoded = [...entries].map(({ mode, name, oid }) => {
    const nameBytes = Buffer.from(name).toString('latin1');
    const text = `${mode} ${nameBytes}\0${Buffer.from(oid, 'hex').toString('latin1')}`;
    return { sortKey: mode === MODES.directory ? `${nameBytes}/` : nameBytes, text };
  });
  encoded.sort((left, right) => (left.sortKey < right.sortKey ? -1 : 1));
  return Buffer.from(encoded.map(({ text }) => text).join(''), 'latin1');
}
