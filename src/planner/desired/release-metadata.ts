import pMap from 'p-map';
import type { Package, PackageSource, ReleaseMetadata } from '../../api/package.ts';
import { collectProblems } from '../../api/problem.ts';
import { compareVersions, getDefaultSeries, getSeries, isNewer, satisfies } from '../../api/version.ts';
import { loadCatalogEntry } from '../../config/index.ts';
import { readAppVersion } from '../../source/index.ts';
import { hasMinAge, isSkipped } from '../../upgrade/index.ts';

/** Bounds the requests to a registry whose releases have no dates. */
const MAX_CANDIDATE_COUNT = 100;
const METADATA_CONCURRENCY = 8;

interface MetadataRequest {
  readonly pkg: Package;
  readonly source: PackageSource;
  readonly versions: readonly string[] | 'any';
  /** An exact version or a range. */
  readonly requested: string;
  /** The versions that a path may start from. The source may no longer list them. */
  readonly applied?: readonly { readonly version: string; readonly appVersion?: string }[];
}

function findCatalogAppVersion({ catalog }: Package, version: string): string | undefined {
  return catalog && loadCatalogEntry(catalog.name).releases.find((release) => release.version === version)?.appVersion;
}

/**
 * Returns `pkg` with the appVersions and dates that `rulesOn` and `minAge` need: those of the newest matches of
 * `requested`, down to the first that can be selected, and of every version between that and `applied`.
 */
export async function loadReleaseMetadata(request: MetadataRequest): Promise<Package> {
  const { source, versions, requested, applied = [] } = request;
  const { rulesOn, minAgeMs } = request.pkg.upgrade;
  if (versions === 'any' || (rulesOn !== 'appVersion' && !minAgeMs)) return request.pkg;
  const releaseMetadata = new Map<string, ReleaseMetadata>();
  const pkg = { ...request.pkg, releaseMetadata };
  const loadMetadata = async (version: string): Promise<void> => {
    if (releaseMetadata.has(version)) return;
    releaseMetadata.set(version, {
      appVersion: rulesOn === 'appVersion' ? await readAppVersion(source, version) : undefined,
      releasedAtMs: minAgeMs ? (await source.readMetadata(version)).releasedAtMs : undefined,
    });
  };

  const endpoints = applied.map(({ version }) => version);
  for (const { version, appVersion: recorded } of applied) {
    await collectProblems([], () => loadMetadata(version));
    const listed = releaseMetadata.get(version);
    const appVersion = listed?.appVersion ?? recorded ?? findCatalogAppVersion(pkg, version);
    releaseMetadata.set(version, { ...listed, appVersion });
  }
  const series = getDefaultSeries(versions);
  const candidates = versions.filter((version) => satisfies(version, requested)).slice(-MAX_CANDIDATE_COUNT);
  for (const version of candidates.toReversed()) {
    await loadMetadata(version);
    endpoints.push(version);
    const isSelectable =
      getSeries(version) === series && !isSkipped(pkg, version) && hasMinAge(pkg, version, Date.now());
    if (isSelectable || applied.some((revision) => revision.version === version)) break;
  }
  const [oldest = '', newest = ''] = [endpoints.sort(compareVersions)[0], endpoints.at(-1)];
  const between = versions.filter((version) => isNewer(version, oldest) && isNewer(newest, version));
  await pMap(between, loadMetadata, { concurrency: METADATA_CONCURRENCY });
  return pkg;
}
