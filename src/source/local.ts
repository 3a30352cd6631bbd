import type { Package, PackageSource, Release, Source } from '../api/package.ts';
import { type Problem, ValidationError } from '../api/problem.ts';
import type { Tree } from '../api/tree.ts';
import { looksLikeVersion, normalizeVersion } from '../api/version.ts';
import { createUnknownVersionError, resolveBuildDirectory } from './release.ts';
import { stripBuildMetadata, VersionList } from './versions.ts';

const RELEASE_FILE = /\.(ya?ml|json|tgz|tar\.gz)$/;

/** The repository has no index, so it publishes neither tags nor metadata. */
const NO_INDEX: Pick<PackageSource, 'listUnorderedTags' | 'readMetadata'> = {
  listUnorderedTags: async () => [],
  readMetadata: async () => ({}),
};

/** `source: {any: true}`: every version exists, and none has files of its own. */
export function createAnyPackageSource(tree: Tree): PackageSource {
  return {
    ...NO_INDEX,
    listVersions: async () => 'any',
    loadRelease: async (version) => ({ version, id: 'any', tree }),
  };
}

/** The directory that an app's `path` names. Every version is its current content. */
export function createPathPackageSource(tree: Tree, { directory, locate }: Source & { kind: 'path' }): PackageSource {
  const loadRelease = async (version: string): Promise<Release> => {
    const id = (await tree.list(directory)) && (await tree.id(directory));
    if (id) return { version, id, tree, directory };
    const fix = "Give the directory from the repository's root, such as manifests/web.";
    throw new ValidationError({
      code: 'InvalidFile',
      at: locate(),
      message: `There is no directory ${directory}.`,
      fix,
    });
  };
  return { ...NO_INDEX, listVersions: async () => 'any', loadRelease };
}

/** The version directories of `packages/<name>`. Each is read once, regardless of the number of apps. */
export class DirectoryPackageSource implements PackageSource {
  readonly listUnorderedTags = NO_INDEX.listUnorderedTags;
  readonly readMetadata = NO_INDEX.readMetadata;
  readonly #tree: Tree;
  readonly #pkg: Package;
  readonly #releases = new Map<string, Promise<Release>>();
  #list: Promise<VersionList<string>> | undefined;

  constructor(tree: Tree, pkg: Package) {
    this.#tree = tree;
    this.#pkg = pkg;
  }

  async listVersions(): Promise<readonly string[]> {
    return (await this.#listDirectories()).versions;
  }

  loadRelease(version: string): Promise<Release> {
    return this.#releases.getOrInsertComputed(version, () => this.#open(version));
  }

  #listDirectories(): Promise<VersionList<string>> {
    this.#list ??= listVersionDirectories(this.#tree, this.#pkg);
    return this.#list;
  }

  async #open(version: string): Promise<Release> {
    const list = await this.#listDirectories();
    const root = list.find(version);
    const id = root && (await this.#tree.id(root));
    if (!root || !id) throw createUnknownVersionError(this.#pkg, version, list.versions);
    return {
      version,
      id,
      tree: this.#tree,
      directory: await resolveBuildDirectory(this.#pkg, version, this.#tree, root),
    };
  }
}

/** A name that resembles a version but is invalid is an error: ignoring it could make an upgrade skip that version. */
async function listVersionDirectories(tree: Tree, pkg: Package): Promise<VersionList<string>> {
  const entries = (await tree.list(pkg.directory)) ?? [];
  const found = new Map<string, readonly [version: string, directory: string]>();
  const problems: Problem[] = [];
  const addProblem = (file: string, message: string, fix: string): void => {
    problems.push({ code: 'InvalidPackage', at: { file }, message, fix });
  };

  for (const { name } of entries.filter(({ kind }) => kind === 'directory')) {
    const directory = `${pkg.directory}/${name}`;
    const version = normalizeVersion(name);
    if (version === undefined) {
      if (looksLikeVersion(name)) {
        addProblem(
          directory,
          `The directory name ${name} is not a version.`,
          'Name it like 1.2.0 or 1.2.0-rc.1, or remove it.',
        );
      }
      continue;
    }
    const core = stripBuildMetadata(version);
    const duplicate = found.get(core);
    if (duplicate)
      addProblem(directory, `${duplicate[1]} and ${directory} are both version ${core}.`, 'Keep one of them.');
    else found.set(core, [version, directory]);
  }

  for (const { name } of entries.filter(({ kind, name }) => kind === 'file' && RELEASE_FILE.test(name))) {
    const version = looksLikeVersion(name) ? normalizeVersion(name.replace(RELEASE_FILE, '')) : undefined;
    if (version === undefined || found.has(stripBuildMetadata(version))) continue;
    const fix = `Put its manifests in ${pkg.directory}/${version}/.`;
    addProblem(`${pkg.directory}/${name}`, `${name} is a file, but a version must be a directory.`, fix);
  }

  if (found.size === 0 && problems.length === 0) {
    const fix = `Add a directory such as ${pkg.directory}/1.0.0/, or name a source in ${pkg.directory}/package.yaml.`;
    addProblem(pkg.directory, `The package ${pkg.name} has no versions.`, fix);
  }
  if (problems.length > 0) throw new ValidationError(...problems);
  return new VersionList(found.values());
}
