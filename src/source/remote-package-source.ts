import { posix } from 'node:path';
import pLimit from 'p-limit';
import type { Package, PackageSource, Release, ReleaseMetadata } from '../api/package.ts';
import { ValidationError } from '../api/problem.ts';
import type { Tree } from '../api/tree.ts';
import { isExactVersion } from '../api/version.ts';
import { trackOperation } from '../lib/isolation/scope.ts';
import { createInvalidSourceError } from './errors.ts';
import type { VersionProvider } from './provider.ts';
import { createUnknownVersionError, resolveBuildDirectory } from './release.ts';
import type { VersionList } from './versions.ts';

/** The limit is per package, so that a slow source does not delay the others. */
const DOWNLOAD_CONCURRENCY = 8;

export class RemotePackageSource<Entry> implements PackageSource {
  readonly #pkg: Package;
  readonly #provider: VersionProvider<Entry>;
  readonly #limit = pLimit(DOWNLOAD_CONCURRENCY);

  constructor(pkg: Package, provider: VersionProvider<Entry>) {
    this.#pkg = pkg;
    this.#provider = provider;
  }

  async listVersions({ requiredVersion }: { readonly requiredVersion?: string } = {}): Promise<readonly string[]> {
    using _operation = trackOperation(`the source of package "${this.#pkg.name}" to list its versions`);
    return (await this.#list(requiredVersion)).versions;
  }

  async listUnorderedTags(): Promise<readonly string[]> {
    return (await this.#provider.list(false)).unordered;
  }

  async readMetadata(version: string): Promise<ReleaseMetadata> {
    using _operation = trackOperation(`the source of package "${this.#pkg.name}" to describe ${version}`);
    const entry = await this.#findListed(version);
    return (entry === undefined ? undefined : await this.#provider.readMetadata?.(entry)) ?? {};
  }

  async loadRelease(version: string): Promise<Release> {
    using _operation = trackOperation(`the source of package "${this.#pkg.name}" to send ${version}`);
    const listed = await this.#findListed(version);
    const { id, tree } = await this.#provider.open({
      key: [...this.#provider.key, version],
      dependency: JSON.stringify(listed),
      withEntry: async (cached, operation) => {
        if (listed === undefined && cached !== undefined) return cached;
        const entry = listed ?? (await this.#find(version));
        return this.#limit(operation, entry);
      },
    });
    const root = this.#pkg.source.kind === 'urls' ? await findArchiveRoot(tree, this.#pkg.path) : '';
    return { version, id, tree, directory: await resolveBuildDirectory(this.#pkg, version, tree, root) };
  }

  #findListed(version: string): Promise<Entry | undefined> {
    return this.#provider.list(false).then(
      (list) => list.find(version),
      // The release may be cached even if its list is not. Otherwise `withEntry` requests the list again.
      (error: unknown) => (error instanceof ValidationError ? undefined : Promise.reject(error)),
    );
  }

  async #list(requiredVersion: string | undefined): Promise<VersionList<Entry>> {
    const current = await this.#provider.list(false);
    const isMissing =
      requiredVersion !== undefined && isExactVersion(requiredVersion) && current.find(requiredVersion) === undefined;
    const list = isMissing ? await this.#provider.list(true) : current;
    if (list.versions.length > 0) return list;
    throw createInvalidSourceError(this.#provider.emptyMessage, 'Correct the source, or publish a version to it.');
  }

  async #find(version: string): Promise<Entry> {
    const list = await this.#list(version);
    const entry = list.find(version);
    if (entry === undefined) throw createUnknownVersionError(this.#pkg, version, list.versions);
    return entry;
  }
}

/** An archive usually has one top-level directory named after the version, which the fixed `path` cannot include. */
async function findArchiveRoot(tree: Tree, path: string): Promise<string> {
  const [only, ...others] = (await tree.list('')) ?? [];
  if (only?.kind !== 'directory' || others.length > 0 || only.name === 'templates') return '';
  const outside = path !== '' && !(await tree.list(posix.join(only.name, path))) && (await tree.list(path));
  return outside ? '' : only.name;
}
