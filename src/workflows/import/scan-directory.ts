// Finds the objects to start from in a repository that does not say which of its directories a controller reads.
import { posix } from 'node:path';
import pMap from 'p-map';
import { readManifests } from '../../api/files/manifests.ts';
import type { KubeObject } from '../../api/object.ts';
import { collectProblems, type Problem } from '../../api/problem.ts';
import { listFilesRecursively } from '../../api/tree-listing.ts';
import { getNestedList } from '../../lib/json.ts';
import { KUSTOMIZATION_NAMES } from '../../render/index.ts';
import { readDirectoryChart, renderChart } from './charts.ts';
import type { ImportContext } from './context.ts';
import type { LocalRepository } from './git-sources.ts';
import { createOwner, TRANSLATION_CONCURRENCY } from './owner.ts';
import { joinPath, parseYamlMap, readFiles, skipUnreadablePaths, YAML_FILE } from './trees.ts';

/** The objects of a file, of a kustomization that no other includes, or of a chart with its default values. */
export interface ScannedGroup {
  /** The file, the kustomization file or Chart.yaml. */
  readonly file: string;
  readonly objects: readonly KubeObject[];
}

export interface ScanResult {
  readonly groups: readonly ScannedGroup[];
  readonly problems: readonly Problem[];
}

function getDirectory(file: string): string {
  return joinPath(posix.dirname(file));
}

function isWithin(file: string, directory: string): boolean {
  return directory === '' || file === directory || file.startsWith(`${directory}/`);
}

/** Reads only what leads to a file whose text matches `pattern`. */
export async function scanDirectory(
  context: ImportContext,
  { tree, scope }: LocalRepository,
  pattern: RegExp,
): Promise<ScanResult> {
  const problems: Problem[] = [];
  const searched = skipUnreadablePaths(tree, problems);
  const paths = await listFilesRecursively(searched, scope);
  const kustomizations = paths.filter((path) => KUSTOMIZATION_NAMES.includes(posix.basename(path)));
  const charts = paths.filter((path) => posix.basename(path) === 'Chart.yaml');
  const files = await readFiles(
    searched,
    paths.filter((path) => YAML_FILE.test(path) || path.endsWith('.json') || kustomizations.includes(path)),
  );
  const matches = [...files].flatMap(([path, bytes]) => (pattern.test(Buffer.from(bytes).toString()) ? [path] : []));
  const unread = new Set(matches.filter((path) => !kustomizations.includes(path)));

  const references = new Map<string, string[]>();
  for (const file of kustomizations) {
    await collectProblems([], () => {
      const document = parseYamlMap(files.get(file) ?? '', file);
      const targets = ['resources', 'bases', 'components'].flatMap((key) => getNestedList(document, key));
      references.set(
        getDirectory(file),
        targets.map((target) => joinPath(getDirectory(file), String(target))),
      );
    });
  }
  const referenced = new Set([...references.values()].flat());
  const leadsToMatch = (directory: string): boolean => {
    const reached = new Set([directory]);
    for (const path of reached) for (const target of references.get(path) ?? []) reached.add(target);
    return matches.some((path) => reached.has(path)) || reached.values().some((path) => !isWithin(path, scope));
  };

  const buildRoot = async (file: string) => {
    const buildProblems: Problem[] = [];
    const output = await collectProblems(buildProblems, () =>
      context.services.renderer.buildKustomization(tree, getDirectory(file)),
    );
    return { file, output, buildProblems };
  };
  const roots = kustomizations.filter(
    (file) => !referenced.has(getDirectory(file)) && leadsToMatch(getDirectory(file)),
  );
  const groups: ScannedGroup[] = [];
  for (const { file, output, buildProblems } of await pMap(roots, buildRoot, {
    concurrency: TRANSLATION_CONCURRENCY,
  })) {
    problems.push(...buildProblems);
    for (const path of output?.files ?? []) unread.delete(path);
    if (output) groups.push({ file, objects: output.objects });
  }
  for (const file of charts) {
    const directory = getDirectory(file);
    const templates = [...unread].filter((path) => isWithin(path, joinPath(directory, 'templates')));
    for (const path of unread) if (isWithin(path, directory)) unread.delete(path);
    if (templates.length === 0) continue;
    await collectProblems(problems, async () => {
      const name =
        posix
          .basename(directory)
          .toLowerCase()
          .replace(/[^a-z0-9]/g, '') || 'chart';
      const unusedOwner = createOwner({ apiVersion: 'v2', kind: 'Chart', metadata: { name } });
      const source = await readDirectoryChart(unusedOwner, { name, tree, root: '' }, directory);
      const objects = await renderChart(context, { name, namespace: 'argocd', source, values: {}, patches: [] });
      groups.push({ file, objects });
    });
  }
  for (const file of unread) {
    const manifests = await collectProblems(problems, () => readManifests(files.get(file) as Uint8Array, file));
    if (manifests) groups.push({ file, objects: manifests.map(({ object }) => object) });
  }
  return { groups, problems };
}

/**
 * Groups that define the same owner are overlays for different clusters, which are named after their directories.
 * Returns the objects of each cluster, or of one unnamed cluster. `getKey` is undefined for an object that is no owner.
 */
export function splitByCluster(
  groups: readonly ScannedGroup[],
  getKey: (object: KubeObject) => string | undefined,
): Map<string | undefined, KubeObject[]> {
  const getName = ({ file }: ScannedGroup): string =>
    posix.basename(getDirectory(file)).replace(/[^\w.-]/g, '-') || 'default';
  const namesByKey = new Map<string, Set<string>>();
  for (const group of groups) {
    for (const key of group.objects.flatMap((object) => getKey(object) ?? []))
      namesByKey.getOrInsert(key, new Set()).add(getName(group));
  }
  const clusters = new Set(namesByKey.values().flatMap((names) => (names.size > 1 ? names : [])));
  const listObjects = (cluster: string | undefined): KubeObject[] =>
    groups.flatMap((group) => (getName(group) === cluster || !clusters.has(getName(group)) ? group.objects : []));
  return new Map((clusters.size > 0 ? [...clusters] : [undefined]).map((cluster) => [cluster, listObjects(cluster)]));
}

/**
 * The groups that no other group's owners read. Those that are read get their values and patches from that owner.
 * `listReadFiles` returns the files that the owners of a group and their descendants read.
 */
export async function selectRootGroups(
  groups: readonly ScannedGroup[],
  listReadFiles: (group: ScannedGroup) => Promise<ReadonlySet<string>>,
  concurrency = 1,
): Promise<ScannedGroup[]> {
  const readFiles = new Map(
    await pMap(groups, async (group) => [group, await listReadFiles(group)] as const, { concurrency }),
  );
  const reads = (reader: ScannedGroup, { file }: ScannedGroup): boolean => readFiles.get(reader)?.has(file) ?? false;
  const readers = groups.filter((group) => readFiles.get(group)?.size);
  return groups.filter((group) => !readers.some((other) => reads(other, group) && !reads(group, other)));
}
