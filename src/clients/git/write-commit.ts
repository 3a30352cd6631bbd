import { deflateSync } from 'node:zlib';
import { AUTHOR } from './access.ts';
import { computeObjectId, type ObjectType, sha1 } from './object-id.ts';
import { signCommit } from './sign-commit.ts';
import type { ObjectStore } from './store.ts';
import { encodeTree, MODES, parseTree } from './tree-object.ts';
import type { Changes, CommitOptions } from './types.ts';

const PACK_TYPES = { commit: 1, tree: 2, blob: 3 } as const;

/** Writes new objects as a pack, with Node's zlib, which is much faster than isomorphic-git's web streams. */
class PackWriter {
  readonly #entries = new Map<string, Buffer>();

  add(type: ObjectType, content: Uint8Array): string {
    // The type and the low four bits of the size, then seven more bits per byte while the top bit is set.
    const header = [(PACK_TYPES[type] << 4) | (content.length & 15)];
    for (let size = content.length >>> 4; size > 0; size >>>= 7) header.push((header.pop() ?? 0) | 128, size & 127);
    const oid = computeObjectId(type, content);
    this.#entries.set(oid, Buffer.concat([Buffer.from(header), deflateSync(content, { level: 1 })]));
    return oid;
  }

  finish(): Buffer {
    const header = Buffer.from('PACK\0\0\0\x02\0\0\0\0');
    header.writeUInt32BE(this.#entries.size, 8);
    const body = Buffer.concat([header, ...this.#entries.values()]);
    return Buffer.concat([body, Buffer.from(sha1(body), 'hex')]);
  }
}

async function applyChanges(
  store: ObjectStore,
  pack: PackWriter,
  oid: string | undefined,
  changes: Changes,
): Promise<Buffer> {
  const entries = new Map((oid ? parseTree(oid, await store.readObject(oid)) : []).map((entry) => [entry.name, entry]));
  const subdirectories = new Map<string, Map<string, Uint8Array | undefined>>();
  for (const [path, content] of changes) {
    const [name = '', ...rest] = path.split('/');
    if (rest.length > 0) subdirectories.getOrInsert(name, new Map()).set(rest.join('/'), content);
    else if (content === undefined) entries.delete(name);
    else entries.set(name, { mode: MODES.file, name, oid: pack.add('blob', content) });
  }
  for (const [name, inner] of subdirectories) {
    const existing = entries.get(name);
    const tree = await applyChanges(store, pack, existing?.mode === MODES.directory ? existing.oid : undefined, inner);
    if (tree.length === 0) entries.delete(name);
    else entries.set(name, { mode: MODES.directory, name, oid: pack.add('tree', tree) });
  }
  return encodeTree(entries.values());
}

/** Returns a commit on top of `parent`, which must be in `store`, and a pack with only the new objects. */
export async function writeCommit(
  store: ObjectStore,
  parent: string | undefined,
  changes: Changes,
  message: string,
  options: CommitOptions,
): Promise<{ commit: string; pack: Buffer }> {
  const pack = new PackWriter();
  const before = parent && (await store.commit(parent))?.tree;
  const tree = pack.add('tree', await applyChanges(store, pack, before, changes));
  const { author = AUTHOR } = options;
  const identity = `${author.name} <${author.email}> ${Math.floor(Date.now() / 1000)} +0000`;
  const headers = [
    `tree ${tree}`,
    ...(parent ? [`parent ${parent}`] : []),
    `author ${identity}`,
    `committer ${identity}`,
  ];
  const unsigned = Buffer.from(`${headers.join('\n')}\n\n${message.trimEnd()}\n`);
  const commit = pack.add('commit', await signCommit(unsigned, options));
  return { commit, pack: pack.finish() };
}
