// The installed release of a catalog app, and the releases that it can move to.
import type { CatalogEntry, KnownRelease } from '../../api/catalog.ts';
import type { Package } from '../../api/package.ts';
import { collectProblems, type Problem } from '../../api/problem.ts';
import type { ScanProblem } from '../../api/scan.ts';
import { compareVersions, getMinor, isNewer, isOrdered } from '../../api/version.ts';
import { createMemoryTree } from '../../clients/git/index.ts';
import { loadReleaseMetadata } from '../../planner/index.ts';
import type { Sources } from '../../source/index.ts';
import { bindReleases, planCatalogPath } from '../../upgrade/index.ts';
import type { Finding } from './types.ts';

const NO_REPOSITORY = createMemoryTree(new Map());

export interface Versions {
  readonly entry: CatalogEntry;
  readonly installed: KnownRelease;
  readonly releases: readonly KnownRelease[];
  /** The field of a release that is shown. */
  readonly shownField: keyof KnownRelease;
  readonly versionsFrom: 'source' | 'catalog';
  readonly problems: readonly ScanProblem[];
  /** The entry's package, bound to `installed` and `releases`. */
  readonly pkg: Package;
  readonly plan: ReturnType<typeof planCatalogPath>;
}

/**
 * The rules need a chart version. Software that runs without a chart gets that of the catalog's release of its minor,
 * or one just below if that release is a newer patch.
 */
function findEquivalentRelease({ releases }: CatalogEntry, appVersion: string): KnownRelease | undefined {
  const sameMinor = releases.filter((release) => getMinor(release.appVersion) === getMinor(appVersion));
  const reached = sameMinor.findLast((release) => !isNewer(release.appVersion, appVersion));
  const version = reached?.version ?? (sameMinor[0] && `${sameMinor[0].version}-alpha`);
  return version ? { version, appVersion } : undefined;
}

function resolveInstalled(
  entry: CatalogEntry,
  { version: running, requestedVersion, appVersion }: Finding,
): Pick<Versions, 'installed' | 'shownField'> | undefined {
  const isChartNumbered = entry.releases.some((release) => getMinor(release.version) !== getMinor(release.appVersion));
  const version = running ?? requestedVersion ?? (isChartNumbered ? undefined : appVersion);
  if (version === undefined) {
    const installed = appVersion === undefined ? undefined : findEquivalentRelease(entry, appVersion);
    return installed && { installed, shownField: 'appVersion' };
  }
  if (!isOrdered(version)) return undefined;
  const known = entry.releases.find((release) => release.version === version)?.appVersion;
  const resolved = appVersion !== undefined && isOrdered(appVersion) ? appVersion : known;
  // '' stands for an appVersion that only the source can give.
  return { installed: { version, appVersion: resolved ?? (isChartNumbered ? '' : version) }, shownField: 'version' };
}

async function loadSourceReleases(
  sources: Sources,
  { pkg }: CatalogEntry,
  installed: KnownRelease,
): Promise<KnownRelease[]> {
  const source = sources.getPackageSource(NO_REPOSITORY, pkg);
  const listed = await source.listVersions();
  const versions = listed === 'any' ? [] : listed.filter((version) => compareVersions(version, installed.version) >= 0);
  const { releaseMetadata } = await loadReleaseMetadata({
    pkg: { ...pkg, upgrade: { ...pkg.upgrade, minAgeMs: undefined } },
    source,
    versions,
    requested: '*',
    applied: [{ version: installed.version }],
  });
  return versions.flatMap((version) => {
    const appVersion = releaseMetadata ? releaseMetadata.get(version)?.appVersion : version;
    return appVersion === undefined ? [] : { version, appVersion };
  });
}

/** Undefined if the running version is unknown. Without `sources`, or if they fail, the catalog's releases are used. */
async function resolveVersions(
  entry: CatalogEntry,
  finding: Finding,
  sources: Sources | undefined,
): Promise<Versions | undefined> {
  const resolved = resolveInstalled(entry, finding);
  if (resolved === undefined) return undefined;
  const countsAppVersion = entry.pkg.upgrade.rulesOn === 'appVersion';
  // A source's appVersions are loaded only for rules that count them.
  const usesSource = sources !== undefined && (resolved.shownField === 'version' || countsAppVersion);
  const errors: Problem[] = [];
  const loaded = usesSource
    ? await collectProblems(errors, () => loadSourceReleases(sources, entry, resolved.installed))
    : undefined;
  const releases = loaded ?? entry.releases;
  const { version } = resolved.installed;
  // The catalog lists the last chart of each minor of the software, so the next one listed has this chart's minor.
  // That does not hold below the oldest one, where any number of the software's minors may be missing.
  const index = releases.findIndex((release) => compareVersions(release.version, version) >= 0);
  const isBelowOldest = index === 0 && getMinor(releases[0]?.version ?? version) !== getMinor(version);
  const nearest = isBelowOldest ? undefined : releases[index];
  const appVersion = resolved.installed.appVersion || (countsAppVersion ? nearest?.appVersion : version);
  if (appVersion === undefined) return undefined;
  const problems = errors.map(
    ({ code, message }): ScanProblem => ({
      code,
      message: `${message} The catalog's versions are shown, and newer ones may exist.`,
      fix: 'Check the network and --credentials-file, or scan with --offline.',
      warning: true,
    }),
  );
  const installed = { version, appVersion };
  const pkg = bindReleases(entry, [...releases, installed]);
  const plan = planCatalogPath(entry, installed, { releases });
  return { ...resolved, entry, installed, releases, versionsFrom: loaded ? 'source' : 'catalog', problems, pkg, plan };
}

/** Apps that run the same release share one result. */
export function createVersionResolver(sources?: Sources): (finding: Finding) => Promise<Versions | undefined> {
  const results = new Map<string, Promise<Versions | undefined>>();
  return async (finding) => {
    const { entry, version, requestedVersion, appVersion } = finding;
    const key = JSON.stringify([entry?.name, version ?? requestedVersion, appVersion]);
    return entry && results.getOrInsertComputed(key, () => resolveVersions(entry, finding, sources));
  };
}

export function formatVersion({ installed, releases, shownField }: Versions, version: string): string {
  if (shownField === 'version') return version;
  return [installed, ...releases].find((release) => release.version === version)?.appVersion ?? version;
}
