import { collectProblems } from '../../api/problem.ts';
import type { AwaitedLeader, AwaitedSoaks } from '../../api/status.ts';
import type { Tree } from '../../api/tree.ts';
import { decodeStatus } from './codec.ts';

interface FileEntry {
  readonly id: string | undefined;
  readonly app?: string;
  readonly awaits?: readonly AwaitedLeader[];
}

interface DirectoryEntry {
  readonly id: string | undefined;
  readonly files: ReadonlyMap<string, FileEntry>;
}

async function readFile(tree: Tree, path: string, cached: FileEntry | undefined): Promise<FileEntry> {
  const id = await tree.id(path);
  if (cached && cached.id === id) return cached;
  const bytes = await collectProblems([], () => tree.read(path));
  // Few files have the key, and parsing all those of a fleet would take seconds.
  const file = bytes && Buffer.from(bytes).includes('awaits:') ? decodeStatus(bytes) : undefined;
  return file?.kind === 'status' ? { id, app: file.status.app, awaits: file.status.awaits } : { id };
}

async function readDirectory(tree: Tree, cluster: string, cached: DirectoryEntry | undefined): Promise<DirectoryEntry> {
  const id = await tree.id(cluster);
  if (cached && cached.id === id) return cached;
  const files = new Map<string, FileEntry>();
  for (const { name } of (await collectProblems([], () => tree.list(cluster))) ?? []) {
    if (name.endsWith('.yaml')) files.set(name, await readFile(tree, `${cluster}/${name}`, cached?.files.get(name)));
  }
  return { id, files };
}

/** Finds the soaks that other clusters await from one cluster. It reads only the files that changed since its last call. */
export class AwaitedSoakReader {
  #directories = new Map<string, DirectoryEntry>();

  async read(tree: Tree, leader: string, followers: readonly string[]): Promise<AwaitedSoaks> {
    const directories = new Map<string, DirectoryEntry>();
    for (const cluster of followers)
      directories.set(cluster, await readDirectory(tree, cluster, this.#directories.get(cluster)));
    this.#directories = directories;
    const soaks = new Map<string, AwaitedLeader[]>();
    for (const { app = '', awaits = [] } of directories.values().flatMap(({ files }) => files.values())) {
      for (const awaited of awaits.filter(({ cluster, soakMs }) => cluster === leader && soakMs > 0))
        soaks.getOrInsert(app, []).push(awaited);
    }
    return soaks;
  }
}
