// Chart sources of drafts, and their rendering.
import { posix } from 'node:path';
import type { KubeObject } from '../../api/object.ts';
import type { Package, Release } from '../../api/package.ts';
import { listFilesRecursively } from '../../api/tree-listing.ts';
import { getSeries, isExactVersion, normalizeVersion, satisfies, UNVERSIONED } from '../../api/version.ts';
import { createMemoryTree } from '../../clients/git/index.ts';
import { parsePackage } from '../../config/package-file.ts';
import { getNestedField, getNestedList } from '../../lib/json.ts';
import { createOfflineClusterView } from '../../render/index.ts';
import { listPossibleCredentials } from '../add/index.ts';
import type { ImportContext } from './context.ts';
import { createUnsupportedError } from './owner.ts';
import { joinPath, parseYamlMap, readFiles } from './trees.ts';
import type { AppDraft, DraftSource, Owner, SourceTree } from './types.ts';
import { stripCredentials, translateRange } from './upstream-syntax.ts';

export type ChartSource = Extract<DraftSource, { kind: 'helm' | 'directory' }>;
export type ChartDraft = AppDraft & { readonly source: ChartSource };

const EMPTY_TREE = createMemoryTree(new Map());

/** `repo` is an HTTP or oci:// URL, and `constraint` a version or range as Helm reads it. */
export function createRepositoryChart(owner: Owner, repo: string, chart: string, constraint: string): ChartSource {
  const version = translateRange(repo.startsWith('oci://') ? constraint.replace('_', '+') : constraint);
  if (version === undefined) throw createUnsupportedError(`The chart version "${constraint}" is no semver range.`);
  if (!isExactVersion(version) && /\d-\w/.test(version))
    owner.notes.push(`The range ${version} selects prereleases only of the version that it names.`);
  if (stripCredentials(repo) !== repo)
    owner.notes.push('The login was removed from the repository URL. Give it to Rungs in --credentials-file.');
  return { kind: 'helm', repo: stripCredentials(repo).replace(/\/$/, ''), chart, version };
}

/** The chart at `path`, with the charts that it depends on by `file://`. */
export async function readDirectoryChart(owner: Owner, source: SourceTree, path: string): Promise<ChartSource> {
  const files = new Map<string, Uint8Array>();
  const directories = new Set([path]);
  for (const directory of directories) {
    const paths = await listFilesRecursively(source.tree, directory, ['.helmignore']);
    for (const [file, bytes] of await readFiles(source.tree, paths)) files.set(file, bytes);
    for (const file of ['Chart.yaml', 'requirements.yaml'].map((name) => joinPath(directory, name))) {
      for (const dependency of getNestedList(parseYamlMap(files.get(file) ?? '', file), 'dependencies')) {
        const target = /^file:\/\/(.+)/.exec(String(getNestedField(dependency, 'repository')))?.[1];
        if (target) directories.add(joinPath(directory, target));
      }
    }
  }
  if (!files.has(joinPath(path, 'Chart.yaml')))
    throw createUnsupportedError(`${source.name} has no chart at ${path}.`, 'Correct the path.');
  // The values files of environments become parameters, so only the chart's defaults are needed.
  const readsFiles = [...files].some(
    ([file, bytes]) => file.includes('templates/') && /Files\b.*"values/.test(Buffer.from(bytes).toString()),
  );
  for (const file of readsFiles ? [] : files.keys()) {
    if (joinPath(posix.dirname(file)) === path && /^values.+\.ya?ml$/.test(posix.basename(file))) files.delete(file);
  }
  const valuesFile = joinPath(path, 'values.yaml');
  const defaults = listPossibleCredentials(parseYamlMap(files.get(valuesFile) ?? '', valuesFile), [], () => true);
  const names = [...new Set(defaults.filter(({ credential }) => credential).map(({ name }) => name))];
  if (names.length > 0) owner.notes.push(`${valuesFile} is part of the chart, and sets ${names.join(', ')}.`);
  return { kind: 'directory', source, path, files };
}

/** Downloads a repository's chart, at the newest version in its range. */
export async function loadChart(
  { services }: ImportContext,
  source: ChartSource,
): Promise<{ pkg: Package; release: Release }> {
  const isRemote = source.kind === 'helm';
  const pkg: Package = {
    ...parsePackage('', 'package.yaml'),
    name: isRemote ? source.chart : source.path,
    directory: 'packages/.import',
    source: isRemote
      ? { kind: 'helm', repo: source.repo, chart: source.chart }
      : { kind: 'path', directory: source.path, locate: () => ({ file: source.path }) },
    locate: () => ({ file: isRemote ? source.repo : source.path }),
  };
  const packageSource = services.sources.getPackageSource(isRemote ? EMPTY_TREE : source.source.tree, pkg);
  if (!isRemote) return { pkg, release: await packageSource.loadRelease(UNVERSIONED) };
  const versions = [await packageSource.listVersions()].flat();
  const version =
    versions.find((candidate) => candidate === normalizeVersion(source.version) && isExactVersion(source.version)) ??
    versions.findLast((candidate) => getSeries(candidate) !== undefined && satisfies(candidate, source.version));
  if (version === undefined) throw createUnsupportedError(`${source.chart} has no version ${source.version}.`);
  return { pkg, release: await packageSource.loadRelease(version) };
}

/** The chart's objects and hooks, without a cluster and without `draft.patches`. */
export async function renderChart(context: ImportContext, draft: ChartDraft): Promise<KubeObject[]> {
  const { renderer, clusterName } = context.services;
  const { pkg, release } = await loadChart(context, draft.source);
  const { name, releaseName, namespace } = draft;
  const { objects, hooks } = await renderer.render({
    packageVersion: await renderer.loadPackageVersion(EMPTY_TREE, pkg, release),
    app: { name, releaseName, namespace, package: pkg.name, patches: [] },
    params: draft.values,
    cluster: createOfflineClusterView(clusterName),
    upgrade: false,
  });
  return [...objects, ...hooks].map(({ object }) => object);
}
