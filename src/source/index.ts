import type { ChartReference, Package, PackageSource, Release } from '../api/package.ts';
import { type Location, ValidationError } from '../api/problem.ts';
import type { Tree } from '../api/tree.ts';
import { normalizeVersion } from '../api/version.ts';
import { createAnyPackageSource, createPathPackageSource, DirectoryPackageSource } from './local.ts';
import type { SourcesOptions } from './options.ts';
import type { RemoteSources } from './remote-sources.ts';

export { readAppVersion } from './release-metadata.ts';
export type { SourcesOptions };

/** Provides the versions and files of every package. One instance is shared by the whole process. */
export class Sources {
  readonly #options: SourcesOptions;
  readonly #packageSources = new WeakMap<Tree, Map<string, PackageSource>>();
  #remoteSources: Promise<RemoteSources> | undefined;

  constructor(options: SourcesOptions) {
    this.#options = options;
  }

  /** Performs no I/O. `repository` is treated as immutable: pass a new Tree to see changed files. */
  getPackageSource(repository: Tree, pkg: Package): PackageSource {
    const key = JSON.stringify([pkg.directory, pkg.path, pkg.source]);
    const byKey = this.#packageSources.getOrInsertComputed(repository, () => new Map());
    return byKey.getOrInsertComputed(key, () => {
      const packageSource = this.#open(repository, pkg);
      const loadChart = (reference: ChartReference, at: Location): Promise<Release> =>
        this.#loadChart(repository, pkg, reference, at);
      return {
        listVersions: (options) => packageSource.listVersions(options),
        listUnorderedTags: () => packageSource.listUnorderedTags(),
        readMetadata: (version) => packageSource.readMetadata(version),
        loadRelease: async (version) => ({ ...(await packageSource.loadRelease(version)), loadChart }),
      };
    });
  }

  #loadChart(
    repository: Tree,
    parent: Package,
    { version, ...address }: ChartReference,
    at: Location,
  ): Promise<Release> {
    const source = { kind: 'helm', ...address } as const;
    const dependency = { ...parent, name: address.chart, path: '', source, locate: () => at };
    return this.#open(repository, dependency).loadRelease(normalizeVersion(version) ?? version);
  }

  /** Also aborts in-flight requests. */
  async close(): Promise<void> {
    await (await this.#remoteSources?.catch(() => undefined))?.close();
  }

  #open(repository: Tree, pkg: Package): PackageSource {
    const { source } = pkg;
    if (source.kind === 'any') return createAnyPackageSource(repository);
    if (source.kind === 'path') return createPathPackageSource(repository, source);
    if (source.kind === 'directory') return new DirectoryPackageSource(repository, pkg);

    let opened: Promise<PackageSource> | undefined;
    const delegate = <T>(operation: (packageSource: PackageSource) => Promise<T>): Promise<T> => {
      opened ??= this.#loadRemoteSources().then((remoteSources) =>
        remoteSources.createPackageSource(repository, pkg, source),
      );
      return opened.then(operation).catch((error: unknown) => Promise.reject(this.#addLocation(error, pkg)));
    };
    return {
      listVersions: (options) => delegate((packageSource) => packageSource.listVersions(options)),
      listUnorderedTags: () => delegate((packageSource) => packageSource.listUnorderedTags()),
      readMetadata: (version) => delegate((packageSource) => packageSource.readMetadata(version)),
      loadRelease: (version) => delegate((packageSource) => packageSource.loadRelease(version)),
    };
  }

  /** Imported lazily, so that a repository with only version directories does not load the HTTP and tar modules. */
  #loadRemoteSources(): Promise<RemoteSources> {
    this.#remoteSources ??= import('./remote-sources.ts').then(({ RemoteSources }) =>
      RemoteSources.open(this.#options),
    );
    return this.#remoteSources;
  }

  #addLocation(error: unknown, pkg: Package): unknown {
    if (!(error instanceof ValidationError)) return error;
    const { redactor } = this.#options;
    const at = pkg.locate('source');
    return new ValidationError(
      ...error.problems.map((problem) => ({ at, ...problem, message: redactor.redact(problem.message) })),
    );
  }
}
