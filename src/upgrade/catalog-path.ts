import type { App } from '../api/app.ts';
import type { CatalogEntry, KnownRelease } from '../api/catalog.ts';
import type { Package } from '../api/package.ts';
import type { ReleaseNote } from '../api/plan.ts';
import type { Problem } from '../api/problem.ts';
import { compareVersions } from '../api/version.ts';
import { checkKubernetesVersion, checkPathRules, listReleaseNotes } from './advice.ts';
import { planPath } from './path.ts';

export interface CatalogPathOptions {
  /** Default: the entry's own. */
  readonly releases?: readonly KnownRelease[];
  /** An exact version or a range. Default: the newest release. */
  readonly target?: string;
  /** Each step is checked against this Kubernetes version. */
  readonly kubernetes?: string;
}

export interface CatalogPath {
  /** The target; the installed version if no release is newer. */
  readonly latest?: string;
  /** Ends with `latest`. Empty if that is installed, or if no path exists. */
  readonly path: readonly string[];
  /** Errors and warnings, without locations. */
  readonly problems: readonly Problem[];
  readonly notes: readonly ReleaseNote[];
}

/** The entry's package, whose rules can count the appVersions of `releases`. `minAge` is not applied. */
export function bindReleases({ pkg }: CatalogEntry, releases: readonly KnownRelease[]): Package {
  const releaseMetadata = new Map(releases.map(({ version, appVersion }) => [version, { appVersion }]));
  return { ...pkg, upgrade: { ...pkg.upgrade, minAgeMs: undefined }, releaseMetadata };
}

/** The upgrade path from `installed` under the rules of `entry`. All versions are normalized. Performs no I/O. */
export function planCatalogPath(
  entry: CatalogEntry,
  installed: KnownRelease,
  { releases = entry.releases, target = '*', kubernetes }: CatalogPathOptions = {},
): CatalogPath {
  const pkg = bindReleases(entry, [...releases, installed]);
  const versions = releases.map(({ version }) => version).sort(compareVersions);
  // The path rules read no other field of an app.
  const app = { name: entry.name, version: target, locate: pkg.locate } as App;
  const request = { app, pkg, versions, installed: installed.version };
  const planned = { ...request, ...planPath(request) };
  const problems = [
    ...planned.problems,
    ...checkPathRules(planned),
    ...planned.steps.flatMap((version) => (kubernetes ? checkKubernetesVersion(pkg, version, kubernetes) : [])),
  ];
  return {
    latest: planned.target,
    path: planned.steps,
    problems: problems.map((problem) => ({ ...problem, at: undefined })),
    notes: listReleaseNotes(planned),
  };
}
