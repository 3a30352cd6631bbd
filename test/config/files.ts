import type { App } from '../../src/api/app.ts';
import { formatProblems, ValidationError } from '../../src/api/problem.ts';
import type { Tree } from '../../src/api/tree.ts';
import { createMemoryTree } from '../../src/clients/git/index.ts';
import { ConfigReader } from '../../src/config/index.ts';

type Files = Record<string, string | Buffer>;

/** An in-memory tree that appends the path of each file read to `reads`. */
export function createTree(files: Files, reads: string[] = []): Tree {
  const tree = createMemoryTree(new Map(Object.entries(files).map(([path, content]) => [path, Buffer.from(content)])));
  return {
    ...tree,
    read(path) {
      reads.push(path);
      return tree.read(path);
    },
  };
}

export function readApps(files: Files, reader = new ConfigReader()): ReturnType<ConfigReader['readApps']> {
  return reader.readApps(createTree(files), 'apps');
}

export async function readProblems(files: Files, reader?: ConfigReader): Promise<string> {
  return formatProblems((await readApps(files, reader)).broken.flatMap(({ problems }) => problems));
}

export async function readSingleApp(files: Files, reader?: ConfigReader): Promise<App> {
  const { apps, broken } = await readApps(files, reader);
  if (broken.length > 0) throw new ValidationError(...broken.flatMap(({ problems }) => problems));
  if (apps.length !== 1) throw new Error(`Expected one app, found ${apps.length}.`);
  return apps[0] as App;
}

export const OBJECT_HEADER = 'apiVersion: v1\nkind: Thing\nmetadata: {name: a}\n';
