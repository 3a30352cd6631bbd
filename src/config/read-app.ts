import type { App, BrokenApp } from '../api/app.ts';
import { getChild, isAbsent, walkScalars } from '../api/files/config-node.ts';
import { createFileError, createUnreadableError } from '../api/files/text.ts';
import { collectProblems, type Problem } from '../api/problem.ts';
import type { Tree } from '../api/tree.ts';
import { createBrokenApp, isVersionless, toApp } from './app-file.ts';
import { createLazyLocator, mergeChain, resolveBaseFile, resolveFileReference } from './extends.ts';
import { type DecryptionOptions, type Layer, readLayer, readValuesLayer } from './layer.ts';

export interface AppFileResult {
  readonly result: App | BrokenApp;
  /** The file, and then the files that it extends and its values files. */
  readonly files: readonly string[];
  /**
   * The blob ids of `files`. Undefined after a failure, whose cause, such as a missing key, can clear without a file
   * change.
   */
  readonly ids: readonly (string | undefined)[] | undefined;
  /** Whether neither it nor its bases set `version`. Such a file is not an app if another file extends it. */
  readonly versionless: boolean;
  /** The members of `files` that are values files, which are not apps. */
  readonly valuesFiles: readonly string[];
  /** The first of `files` that has an encrypted value. */
  readonly encryptedFile?: string;
}

/** Reads the app files of one tree, parsing each base once. */
export class AppFileReader {
  readonly #tree: Tree;
  readonly #decryption: DecryptionOptions;
  readonly #bases = new Map<string, Promise<Layer | undefined>>();

  constructor(tree: Tree, decryption: DecryptionOptions) {
    this.#tree = tree;
    this.#decryption = decryption;
  }

  /** Returns `cached` if none of its files has changed. */
  async read(file: string, cached: AppFileResult | undefined): Promise<AppFileResult> {
    if (cached?.ids) {
      const ids = await collectProblems([], () => this.#getIds(cached.files));
      if (ids?.every((id, index) => id === cached.ids?.[index])) return cached;
    }
    const files = [file];
    const chain: Layer[] = [];
    const failures: Problem[] = [];
    const valuesFiles: string[] = [];
    const ids = await collectProblems(failures, async () => [
      ...(await this.#readExtendsChain(files, chain)),
      ...(await this.#readValuesFiles(files, chain, valuesFiles)),
    ]);
    const problems = [...failures, ...chain.flatMap((layer) => layer.problems)];
    const root = chain.length > 0 ? mergeChain(chain.map((layer) => layer.root)) : undefined;
    const encryptedFile = chain.find((layer) => walkScalars(layer.root).some(([, { encrypted }]) => encrypted))?.file;
    if (root === undefined || ids === undefined) {
      return {
        result: createBrokenApp(file, root, false, problems),
        files,
        ids,
        versionless: false,
        valuesFiles,
        encryptedFile,
      };
    }
    const app = toApp(
      file,
      root,
      createLazyLocator(chain.map(({ file, text, isValuesFile }) => ({ file, text, isValuesFile }))),
      problems,
    );
    const result =
      'locate' in app && chain.some((layer) => layer.placeholders) ? { ...app, placeholders: true as const } : app;
    return { result, files, ids, versionless: isVersionless(root), valuesFiles, encryptedFile };
  }

  #getIds(files: readonly string[]): Promise<(string | undefined)[]> {
    return Promise.all(files.map((file) => this.#tree.id(file)));
  }

  /**
   * Appends to `files` and `chain` until a read fails. Each id is read before the content, so a concurrent edit
   * invalidates the cache.
   */
  async #readExtendsChain(files: string[], chain: Layer[]): Promise<(string | undefined)[]> {
    const ids = [];
    for (const file of files) {
      ids.push(await this.#tree.id(file));
      if (chain.length > 0 && !this.#bases.has(file)) this.#bases.set(file, this.#readLayer(file));
      const layer = await (this.#bases.get(file) ?? this.#readLayer(file));
      if (layer === undefined) {
        const at = getChild(chain.at(-1)?.root, 'extends')?.at;
        if (at)
          throw createFileError(at, `There is no file ${file} to extend.`, 'Give its path relative to this file.');
        throw createUnreadableError(file);
      }
      chain.push(layer);
      const base = resolveBaseFile(chain);
      if (base !== undefined) files.push(base);
    }
    return ids;
  }

  /** Appends the files of the nearest `valuesFiles`, last first, since earlier layers of `chain` win. */
  async #readValuesFiles(files: string[], chain: Layer[], valuesFiles: string[]): Promise<(string | undefined)[]> {
    const list = chain.map(({ root }) => getChild(root, 'valuesFiles')).find((node) => node && !isAbsent(node));
    const nodes = list?.kind === 'list' ? list.items.toReversed() : [];
    const paths = nodes.map((node) => resolveFileReference(node, 'valuesFiles'));
    files.push(...paths);
    valuesFiles.push(...paths);
    const ids = await this.#getIds(paths);
    for (const [index, { at }] of nodes.entries()) {
      const file = paths[index] as string;
      const bytes = await this.#tree.read(file);
      if (!bytes) throw createFileError(at, `There is no values file ${file}.`, 'Give its path relative to this file.');
      const layer = await readValuesLayer(bytes, file, this.#decryption);
      if (layer) chain.push(layer);
    }
    return ids;
  }

  async #readLayer(file: string): Promise<Layer | undefined> {
    const bytes = await this.#tree.read(file);
    return bytes && readLayer(bytes, file, this.#decryption);
  }
}
