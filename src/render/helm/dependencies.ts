import semver from 'semver';
import type { ChartReference, Release } from '../../api/package.ts';
import { type Location, ValidationError } from '../../api/problem.ts';
import { isExactVersion } from '../../api/version.ts';
import { getNestedList, isMap, type Json } from '../../lib/json.ts';
import { computeJsonDigest } from '../common/digest.ts';
import { Directory } from '../common/directory.ts';
import type { ReadDocuments } from '../common/file-cache.ts';
import type { ChartSource, DependencyRelease } from '../common/types.ts';

export interface Dependency {
  readonly name: string;
  readonly alias: string;
  readonly repository: string;
  /** A range in Chart.yaml, and a version in Chart.lock. */
  readonly version: string;
}

export const DEPENDENCY_FILES = ['Chart.yaml', 'requirements.yaml'];
const LOCK_FILES = ['Chart.lock', 'requirements.lock'];
const REPOSITORY_URL = /^(https?|oci):\/\//i;
/** `@name` and `alias:name` refer to the author's own Helm configuration. The lock file has the URL. */
const REPOSITORY_ALIAS = /^(@|alias:)/;
const UPDATE_LOCK = 'Run `helm dependency update` and commit Chart.lock.';

export function listDependencies(document: Json | undefined): Dependency[] {
  return getNestedList(document, 'dependencies')
    .filter(isMap)
    .map(({ name, alias, repository, version }) => ({
      name: String(name),
      alias: String(alias || name),
      repository: String(repository),
      version: String(version ?? '*'),
    }));
}

/** Finds the dependencies that `helm dependency build` would copy or download into the chart. */
export async function findChart(
  directory: Directory,
  read: ReadDocuments,
  loadChart: Release['loadChart'],
): Promise<ChartSource> {
  const linked = new Map<string, Directory>();
  const downloaded = new Map<string, Directory>();
  const dependencies: DependencyRelease[] = [];
  const readDependencies = async (chart: Directory, names: readonly string[]): Promise<Dependency[]> => {
    const files = await Promise.all(names.map((name) => chart.readFile(name)));
    const documents = await Promise.all(files.filter((file) => file !== undefined).map(read));
    return documents.flatMap(([first]) => listDependencies(first?.value));
  };
  const addDependencies = async (chart: Directory, prefix: string, ancestors: readonly string[]): Promise<void> => {
    const vendored = (await chart.getChild('charts').listNames()) ?? [];
    const at = chart.locate('Chart.yaml');
    for (const dependency of await readDependencies(chart, DEPENDENCY_FILES)) {
      const { name, repository } = dependency;
      if (vendored.some((entry) => entry === name || entry.replace(/-v?\d+\.\d.*\.tgz$/, '') === name)) continue;
      if (repository.startsWith('file://')) {
        const target = await resolveLocalDependency(chart, dependency, ancestors);
        const subchart = buildSubchartPath(prefix, name);
        linked.set(subchart, target);
        await addDependencies(target, subchart, [...ancestors, target.path]);
      } else if (loadChart && (REPOSITORY_URL.test(repository) || REPOSITORY_ALIAS.test(repository))) {
        const reference = resolveLockedChart(dependency, await readDependencies(chart, LOCK_FILES), at);
        const { id, tree, version } = await loadChart(reference, at);
        dependencies.push({ key: computeJsonDigest(reference.repo, name, version), label: `${name} ${version}`, id });
        // Two aliases may name different versions of one chart.
        downloaded.set(buildSubchartPath(prefix, `${name}-${version}`), new Directory(tree, '', `${name}@${version}`));
      }
    }
  };
  await addDependencies(directory, '', [directory.path]);
  const ids = await Promise.all(
    [['', directory] as const, ...linked, ...downloaded].map(async ([prefix, chart]) => [prefix, await chart.getId()]),
  );
  return { id: computeJsonDigest(ids), directory, linked, downloaded, dependencies };
}

function buildSubchartPath(prefix: string, name: string): string {
  return `${prefix}charts/${encodeURIComponent(name).replaceAll('.', '%2E')}/`;
}

async function resolveLocalDependency(
  chart: Directory,
  { name, repository }: Dependency,
  ancestors: readonly string[],
): Promise<Directory> {
  const path = repository.slice('file://'.length);
  const target = chart.getChild(path);
  if (chart.isWithinTree(path) && (await target.getId('Chart.yaml')) && !ancestors.includes(target.path)) return target;
  throw createChartError(
    chart.locate('Chart.yaml'),
    `The dependency ${name} is at ${repository}, which is not another chart in this repository.`,
    'Correct the path, or copy the chart into charts/.',
  );
}

/** A range is never resolved against the repository, because the same commit would then render differently later. */
function resolveLockedChart(dependency: Dependency, lock: readonly Dependency[], at: Location): ChartReference {
  const { name, repository, version } = dependency;
  const isAlias = REPOSITORY_ALIAS.test(repository);
  // Helm separates the conditions of a range with commas or spaces.
  const range = version.replaceAll(',', ' ');
  const entries = lock.filter((entry) => entry.name === name);
  const locked = entries.find(
    (entry) =>
      (isAlias ? REPOSITORY_URL.test(entry.repository) : isSameUrl(entry.repository, repository)) &&
      (entry.version === version || semver.satisfies(entry.version, range, { loose: true, includePrerelease: true })),
  );
  if (locked) return { repo: locked.repository, chart: name, version: locked.version };
  const [stale] = entries;
  if (stale) {
    const message = `The dependency ${name} is ${version} from ${repository}, but the lock file has ${stale.version} from ${stale.repository}.`;
    throw createChartError(at, message, UPDATE_LOCK);
  }
  if (!isAlias && isExactVersion(version)) return { repo: repository, chart: name, version };
  throw createChartError(
    at,
    `The dependency ${name} is ${version} from ${repository}, and no lock file pins it.`,
    UPDATE_LOCK,
  );
}

function isSameUrl(left: string, right: string): boolean {
  return left.replace(/\/$/, '') === right.replace(/\/$/, '');
}

export function createChartError(at: Location, message: string, fix: string): ValidationError {
  return new ValidationError({ code: 'InvalidPackage', at, message, fix });
}
