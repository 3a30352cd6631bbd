import { realpath } from 'node:fs/promises';
import { basename, dirname, posix } from 'node:path';
import type { Tree } from '../../api/tree.ts';
import { computeBlobId, openWorkingTree } from '../../clients/git/index.ts';
import { listDefaultAppDirectories } from '../../config/cluster-targets.ts';

/** A directory on disk, presented as a repository even if it contains only one package. */
export interface Checkout {
  readonly tree: Tree;
  /** The directory's real path. */
  readonly dir: string;
  /** The package name, if the directory is a single package. */
  readonly package?: string;
}

/** A directory of app files. `cluster` is set for a path under clusters/. */
export interface AppDirectory {
  readonly path: string;
  readonly cluster?: string;
}

const REPOSITORY_DIRECTORIES = ['apps', 'clusters', 'packages'];

export async function openCheckout(directory: string): Promise<Checkout> {
  const tree = openWorkingTree(directory);
  const dir = await realpath(directory);
  const entries = (await tree.list('')) ?? [];
  const isPackage =
    !entries.some(({ name }) => REPOSITORY_DIRECTORIES.includes(name)) &&
    entries.some(({ name, kind }) => (kind === 'directory' ? /^v?\d/i : /^package\.ya?ml$/i).test(name));
  if (!isPackage) return { tree, dir };
  const name = basename(dir);
  // In a repository, a package may reference files outside its own directory.
  const inRepository = basename(dirname(dir)) === 'packages';
  return {
    tree: inRepository ? openWorkingTree(dirname(dirname(dir))) : mountAsPackage(tree, name),
    dir,
    package: name,
  };
}

/** Converts `file`, a path in the checkout's tree, to a path relative to `Checkout.dir`. */
export function toCheckoutPath({ package: name }: Checkout, file: string): string {
  // The files of a fetched release, such as web@1.0.0/chart.yaml, are not on disk.
  if (name === undefined || file.startsWith(`${name}@`)) return file;
  return posix.relative(`/packages/${name}`, `/${file}`) || '.';
}

export function toAppDirectory(path: string): AppDirectory {
  return { path, cluster: /^clusters\/([^/]+)/.exec(path)?.[1] };
}

/** Returns `path` if given, otherwise apps and each subdirectory of clusters. */
export async function listAppDirectories(tree: Tree, path: string | undefined): Promise<AppDirectory[]> {
  return (path === undefined ? await listDefaultAppDirectories(tree) : [path]).map(toAppDirectory);
}

function mountAsPackage(tree: Tree, name: string): Tree {
  const root = `packages/${name}/`;
  const within =
    <Result>(operation: (path: string) => Promise<Result | undefined>) =>
    async (path: string): Promise<Result | undefined> =>
      `${path}/`.startsWith(root) ? operation(path.slice(root.length)) : undefined;
  return { list: within(tree.list), read: within(tree.read), id: within(tree.id) };
}

/** Overlays `texts` on `tree`, so that edits can be verified before they are written. */
export function overlayFiles(tree: Tree, texts: ReadonlyMap<string, string>): Tree {
  const edits = [...texts].flatMap(([file, text]) => {
    const [parts, id] = [file.split('/'), `${file} ${computeBlobId(Buffer.from(text))}`];
    return [file, ...parts.map((_, depth) => parts.slice(0, depth).join('/'))].map((path) => ({ path, id }));
  });
  const editsUnder = Map.groupBy(edits, ({ path }) => path);
  return {
    list: tree.list,
    read: async (path) => (texts.has(path) ? Buffer.from(texts.get(path) ?? '') : tree.read(path)),
    async id(path) {
      const [id, edited] = [await tree.id(path), editsUnder.get(path)];
      return edited ? computeBlobId(Buffer.from(`${id} ${edited.map((edit) => edit.id).join()}`)) : id;
    },
  };
}
