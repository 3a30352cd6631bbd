import { posix } from 'node:path';
import { LRUCache } from 'lru-cache';
import pMap from 'p-map';
import type { App, BrokenApp } from '../api/app.ts';
import { createFileError, createUnreadableError, decodeText, isBlankFile } from '../api/files/text.ts';
import { LIMITS } from '../api/limits.ts';
import type { Package } from '../api/package.ts';
import { collectProblems, type Problem, ValidationError } from '../api/problem.ts';
import { findTenant, type Tenant } from '../api/tenant.ts';
import type { Tree, TreeEntry } from '../api/tree.ts';
import { findClosestName } from '../lib/suggest.ts';
import type { DecryptionOptions } from './layer.ts';
import { type PackageSettings, parsePackage } from './package-file.ts';
import { AppFileReader, type AppFileResult } from './read-app.ts';
import { TenantBinder } from './tenant-binding.ts';

interface AppListing {
  /** Whether the directory exists. */
  readonly found: boolean;
  /** Files of different tenants can define the same name. */
  readonly apps: App[];
  readonly broken: BrokenApp[];
  /** The files that the apps extend or take values from, in any directory. */
  readonly bases?: ReadonlySet<string>;
  /** The files without `version`, which may be bases for apps in another directory. */
  readonly versionless?: readonly string[];
}

interface ReaderOptions extends Partial<DecryptionOptions> {
  readonly tenants?: readonly Tenant[];
}

const PACKAGES_DIRECTORY = 'packages';

/** Overlaps reads and sops runs without holding every parsed file in memory. */
const READ_CONCURRENCY = 8;

/**
 * Appends the app files under `directory` to `files`. A subdirectory that cannot be listed may contain apps, so it is
 * added to `broken`.
 */
async function findFiles(
  tree: Tree,
  directory: string,
  entries: readonly TreeEntry[],
  files: string[],
  broken: BrokenApp[],
): Promise<void> {
  for (const { name, kind } of entries) {
    const path = directory ? `${directory}/${name}` : name;
    if (name.startsWith('.') || path === PACKAGES_DIRECTORY) continue;
    if (kind === 'file') {
      if (/\.(ya?ml|json)$/i.test(name)) files.push(path);
      continue;
    }
    const problems: Problem[] = [];
    const children = await collectProblems(problems, () => tree.list(path));
    if (problems.length > 0) broken.push({ name, named: false, file: path, problems });
    await findFiles(tree, path, children ?? [], files, broken);
  }
}

/** Several files that define the same `name` become one broken app, since none can be preferred. */
function mergeDefinitions(name: string, definitions: readonly (App | BrokenApp)[]): App | BrokenApp {
  const [first, second] = definitions;
  if (first && !second) return first;
  const files = definitions.map(({ file }) => file);
  const conflict: Problem = {
    code: 'Conflict',
    at: second && 'locate' in second ? second.locate('name') : { file: files[1] ?? name },
    message: `The app ${name} is defined more than once: in ${files.join(' and in ')}.`,
    fix: 'Remove one of the files, or give each its own name.',
  };
  const problems = [
    conflict,
    ...definitions.flatMap((definition) => ('problems' in definition ? definition.problems : [])),
  ];
  return { name, named: true, file: files[0] ?? name, problems };
}

async function createMissingPackageError(tree: Tree, name: string): Promise<ValidationError> {
  const directories = ((await tree.list(PACKAGES_DIRECTORY)) ?? []).filter(({ kind }) => kind === 'directory');
  const suggestion = findClosestName(
    name,
    directories.map((directory) => directory.name),
  );
  const fix = suggestion
    ? `Did you mean ${suggestion}? Set it as the app's package.`
    : "Create that directory, or set the app's package.";
  return new ValidationError({
    code: 'InvalidPackage',
    message: `There is no package ${name}: ${PACKAGES_DIRECTORY}/${name} is missing.`,
    fix,
  });
}

/** Reads app files and packages. Unchanged files return the same object as in the previous call. */
export class ConfigReader {
  readonly #decryption: DecryptionOptions;
  readonly #tenants: readonly Tenant[];
  /** The latest results by directory, then by file. */
  readonly #appFiles = new LRUCache<string, ReadonlyMap<string, AppFileResult>>({ max: 16 });
  readonly #packages = new LRUCache<string, { id: string | undefined; read: Package }>({
    maxSize: 20_000,
    sizeCalculation: () => 1,
  });
  #defaults: PackageSettings | undefined;

  constructor({ env = {}, encrypted, tenants = [] }: ReaderOptions = {}) {
    this.#tenants = tenants;
    this.#decryption = { env, encrypted };
  }

  /** Returns a reader with the same options, except for `overrides`, and with its own caches. */
  fork(overrides: ReaderOptions = {}): ConfigReader {
    return new ConfigReader({ ...this.#decryption, tenants: this.#tenants, ...overrides });
  }

  async readApps(tree: Tree, path: string): Promise<AppListing> {
    const directory = posix.normalize(path).replace(/^\.?\/|^\.$|\/$/g, '');
    const entries = await tree.list(directory);
    if (entries === undefined) return { found: false, apps: [], broken: [] };
    const files: string[] = [];
    const broken: BrokenApp[] = [];
    await findFiles(tree, directory, entries, files, broken);

    const cached = this.#appFiles.get(directory);
    const reader = new AppFileReader(tree, this.#decryption);
    const results = await pMap(files, (file) => reader.read(file, cached?.get(file)), {
      concurrency: READ_CONCURRENCY,
    });
    this.#appFiles.set(directory, new Map(results.map((fileResult) => [fileResult.result.file, fileResult])));

    const bases = new Set(results.flatMap((fileResult) => fileResult.files.slice(1)));
    const valuesFiles = new Set(results.flatMap((fileResult) => fileResult.valuesFiles));
    const definitions = new Map<string, (App | BrokenApp)[]>();
    const binder = new TenantBinder(tree, this.#tenants);
    for (const fileResult of results) {
      if (fileResult.versionless && bases.has(fileResult.result.file)) continue;
      if (valuesFiles.has(fileResult.result.file) && !('locate' in fileResult.result)) continue;
      const result = await binder.bind(fileResult);
      // An unparsable file may define a different name, so it does not conflict with a valid file.
      if ('named' in result && !result.named) broken.push(result);
      else definitions.getOrInsert(`${result.name}/${findTenant(this.#tenants, result.file)?.path}`, []).push(result);
    }
    const apps: App[] = [];
    for (const [key, appDefinitions] of definitions) {
      const app = mergeDefinitions(key.slice(0, key.indexOf('/')), appDefinitions);
      if ('locate' in app) apps.push(app);
      else broken.push(app);
    }
    const versionless = results.filter((fileResult) => fileResult.versionless).map(({ result }) => result.file);
    return { found: true, apps, broken, bases, versionless };
  }

  /** An app with `path` needs no package. If it has one, the keys that select or gate versions do not apply. */
  async readAppPackage(tree: Tree, { package: name, path, locate }: App): Promise<Package> {
    if (path === undefined) return this.readPackage(tree, name);
    const directory = `${PACKAGES_DIRECTORY}/${name}`;
    const defaults = this.#getDefaults(`${directory}/package.yaml`);
    const pkg = (await tree.list(directory)) ? await this.readPackage(tree, name) : { ...defaults, name, directory };
    const source = { kind: 'path', directory: path, locate: () => locate('path') } as const;
    return { ...pkg, source, path: '', upgrade: defaults.upgrade, versions: [] };
  }

  async readPackage(tree: Tree, name: string): Promise<Package> {
    const directory = `${PACKAGES_DIRECTORY}/${name}`;
    const entries = /^[^./\\][^/\\]*$/.test(name) ? await tree.list(directory) : undefined;
    if (entries === undefined) throw await createMissingPackageError(tree, name);
    const [found = 'package.yaml', other] = entries
      .map((entry) => entry.name)
      .filter((entry) => /^package\.ya?ml$/i.test(entry));
    const file = `${directory}/${found}`;
    if (other) throw createFileError({ file }, `${directory} has both ${found} and ${other}.`, 'Keep one of them.');

    const listed = entries.some((entry) => entry.name === found);
    const id = listed ? await tree.id(file) : undefined;
    const cached = this.#packages.get(file);
    if (cached && cached.id === id) return cached.read;
    const bytes = listed ? await tree.read(file) : undefined;
    if (listed && bytes === undefined) throw createUnreadableError(file);
    const settings = bytes
      ? parsePackage(decodeText(bytes, file, LIMITS.settingsFileBytes), file)
      : this.#getDefaults(file);
    const read = { name, directory, ...settings, ...(bytes && isBlankFile(bytes) && { blankFile: file }) };
    this.#packages.set(file, { id, read });
    return read;
  }

  /** Every package without a package.yaml shares one set of defaults. */
  #getDefaults(file: string): PackageSettings {
    this.#defaults ??= parsePackage('', file);
    return { ...this.#defaults, locate: () => ({ file }) };
  }
}
