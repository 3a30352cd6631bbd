import { stat } from 'node:fs/promises';
import { basename, resolve } from 'node:path';
import { readDocuments } from '../../api/files/manifests.ts';
import type { Package } from '../../api/package.ts';
import { collectProblems, FatalError, type Problem, ValidationError } from '../../api/problem.ts';
import type { Tree } from '../../api/tree.ts';
import { listFilesRecursively } from '../../api/tree-listing.ts';
import { looksLikeVersion, normalizeVersion } from '../../api/version.ts';
import { createMemoryTree, openWorkingTree } from '../../clients/git/index.ts';
import { listCatalogNames, loadCatalogEntry } from '../../config/index.ts';
import { getNestedField, isJsonEqual } from '../../lib/json.ts';
import { formatSuggestion } from '../../lib/suggest.ts';
import { writeYaml } from '../../lib/yaml/write.ts';
import type { PlanContext } from '../../planner/index.ts';

export type NewSource =
  | { readonly helm: { readonly repo: string; readonly chart: string } }
  | { readonly git: { readonly url: string; readonly tag?: string } }
  | { readonly directory: string };

export interface PackageRequest {
  readonly name: string;
  /** The catalog entry to start from. Default: the one called `name`, unless `source` is not its chart. */
  readonly catalog?: string;
  /** Undefined for a package that the repository already contains, and for the catalog entry's own source. */
  readonly source?: NewSource;
  /** `path` in package.yaml. */
  readonly packagePath?: string;
  readonly version?: string;
}

/** An in-memory package, which can be read and rendered before it is written. */
export interface PackageDraft {
  readonly tree: Tree;
  readonly pkg: Package;
  readonly files: ReadonlyMap<string, Uint8Array>;
}

/** The tag patterns to try, in order, when `--tag` is not given. */
const TAG_PATTERNS = ['v{version}', '{version}'];

function selectCatalogName({ name, catalog, source }: PackageRequest): string | undefined {
  if (catalog !== undefined) return loadCatalogEntry(catalog).name;
  if (!listCatalogNames().includes(name)) return undefined;
  if (source === undefined) return name;
  const own = loadCatalogEntry(name).pkg.source;
  return 'helm' in source && own.kind === 'helm' && source.helm.chart === own.chart ? name : undefined;
}

export async function draftPackage(
  context: PlanContext,
  repository: Tree,
  request: PackageRequest,
): Promise<PackageDraft> {
  const { name, source, packagePath } = request;
  const catalog = selectCatalogName(request);
  if ((source ?? catalog) === undefined || (await repository.list(`packages/${name}`))) {
    return loadExistingPackage(context, repository, request);
  }
  const draft = async (settings: object, others: Iterable<[string, Uint8Array]> = []): Promise<PackageDraft> => {
    const text = writeYaml({
      catalog,
      ...settings,
      path: packagePath,
      upgrade: catalog ? undefined : { step: 'minor' },
    });
    const all = [['package.yaml', Buffer.from(text)] as const, ...others];
    const files = new Map(all.map(([path, bytes]) => [`packages/${name}/${path}`, bytes]));
    const tree = createMemoryTree(files);
    return { tree, files, pkg: await context.reader.readPackage(tree, name) };
  };
  if (source === undefined) return draft({});
  if ('directory' in source)
    return draft(catalog ? { source: {} } : {}, await readVersionFiles(source.directory, request.version));
  if ('helm' in source || source.git.tag) return draft({ source });

  const problems: Problem[] = [];
  for (const tag of TAG_PATTERNS) {
    const candidate = await draft({ source: { git: { url: source.git.url, tag } } });
    if (
      await collectProblems(problems, () =>
        context.sources.getPackageSource(candidate.tree, candidate.pkg).listVersions(),
      )
    )
      return candidate;
  }
  throw new ValidationError(...problems.slice(0, 1).map((problem) => ({ ...problem, at: undefined })));
}

async function loadExistingPackage(
  context: PlanContext,
  tree: Tree,
  { name, source, packagePath, catalog }: PackageRequest,
): Promise<PackageDraft> {
  if (!(await tree.list(`packages/${name}`))) {
    const hint = formatSuggestion(name, listCatalogNames(), '`rungs catalog` lists the entries.');
    throw new FatalError(
      `There is no packages/${name} yet. Give its source with --helm-repo, --chart, --git or --folder. The catalog has no entry of that name. ${hint}`,
    );
  }
  const pkg = await context.reader.readPackage(tree, name);
  const [kind, requested] = Object.entries(source ?? {})[0] ?? [];
  const matchesSource = Object.entries(requested ?? {}).every(
    ([key, value]) => value === undefined || isJsonEqual(getNestedField(pkg.source, key), value),
  );
  const matchesKeys = (packagePath ?? pkg.path) === pkg.path && (catalog ?? pkg.catalog?.name) === pkg.catalog?.name;
  if ((kind === undefined || (kind === pkg.source.kind && matchesSource)) && matchesKeys) {
    return { tree, pkg, files: new Map() };
  }
  throw new ValidationError({
    code: 'Conflict',
    at: { file: pkg.directory },
    message: `The package ${name} exists, and is not overwritten.`,
    fix: 'Omit the source to use the existing package, or choose another name.',
  });
}

/** Reads a directory of version directories as it is. Any other directory is read as a single version. */
async function readVersionFiles(directory: string, requested: string | undefined): Promise<[string, Uint8Array][]> {
  if (!(await stat(directory).catch(() => undefined))?.isDirectory())
    throw new FatalError(`${directory} is not a directory.`);
  const tree = openWorkingTree(directory);
  const files: [string, Uint8Array][] = [];
  // Other dotfiles, such as .git and .env, are skipped so that they are not committed.
  for (const path of await listFilesRecursively(tree, '', ['.helmignore'])) {
    const bytes = await tree.read(path);
    if (bytes) files.push([path, bytes]);
  }
  if (((await tree.list('')) ?? []).some(({ name, kind }) => kind === 'directory' && looksLikeVersion(name)))
    return files;
  const chart = await tree.read('Chart.yaml');
  const chartVersion = chart ? getNestedField(readDocuments(chart, 'Chart.yaml')[0]?.value, 'version') : undefined;
  const directoryName = basename(resolve(directory));
  const version = normalizeVersion(
    String(chartVersion ?? requested ?? (looksLikeVersion(directoryName) ? directoryName : '')),
  );
  if (!version)
    throw new FatalError(`Cannot determine the version of ${directory}. Give one, such as --version 1.0.0.`);
  return files.map(([path, bytes]) => [`${version}/${path}`, bytes]);
}
