import { posix } from 'node:path';
import type { App } from '../../api/app.ts';
import type { Tree } from '../../api/tree.ts';
import type { ConfigReader } from '../../config/index.ts';
import type { PlanContext } from '../../planner/index.ts';

/** An app at an earlier commit. */
export interface PreviousApp {
  readonly tree: Tree;
  readonly app: App;
}

/** Reading a directory parses only the files that changed since the last read, so it is cheaper above this count. */
const MAX_SINGLE_READS = 20;

/** Reads apps from earlier commits. */
export class PreviousAppReader {
  readonly context: PlanContext;
  readonly #path: string;
  /** A separate reader, so that single files do not evict a directory from the cache of `context.reader`. */
  readonly #singleFileReader: ConfigReader;
  readonly #singleReads = new WeakMap<Tree, number>();
  readonly #appsByTree = new WeakMap<Tree, Promise<ReadonlyMap<string, App>>>();

  constructor(context: PlanContext, path: string) {
    this.context = context;
    this.#path = path;
    this.#singleFileReader = context.reader.fork({ encrypted: 'placeholder' });
  }

  readAll(tree: Tree): Promise<ReadonlyMap<string, App>> {
    const read = async (): Promise<Map<string, App>> =>
      new Map((await this.context.reader.readApps(tree, this.#path)).apps.map((app) => [app.name, app]));
    const apps = this.#appsByTree.get(tree) ?? read();
    this.#appsByTree.set(tree, apps);
    return apps;
  }

  /** Each app may have been applied from a different commit, so tries `file` before reading the readsDirectory directory. */
  async find(tree: Tree | undefined, name: string, file: string | undefined): Promise<PreviousApp | undefined> {
    if (tree === undefined) return undefined;
    const reads = (this.#singleReads.get(tree) ?? 0) + 1;
    this.#singleReads.set(tree, reads);
    const readsDirectory = file === undefined || this.#appsByTree.has(tree) || reads > MAX_SINGLE_READS;
    const guess = readsDirectory ? undefined : await this.#readSingleFile(tree, file);
    const app = guess?.name === name ? guess : (await this.readAll(tree)).get(name);
    return app && { tree, app };
  }

  async #readSingleFile(tree: Tree, file: string): Promise<App | undefined> {
    const narrowed: Tree = {
      list: async () => [{ name: posix.basename(file), kind: 'file' }],
      read: (path) => tree.read(path),
      id: (path) => tree.id(path),
      tracePath: tree.tracePath,
    };
    return (await this.#singleFileReader.readApps(narrowed, posix.dirname(file))).apps[0];
  }
}
