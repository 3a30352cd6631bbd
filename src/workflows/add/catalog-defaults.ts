import type { CatalogEntry } from '../../api/catalog.ts';
import { selectErrors } from '../../api/problem.ts';
import { getMinor, isNewer, satisfies } from '../../api/version.ts';
import type { ResolvedTarget } from '../../planner/index.ts';
import { bindReleases, checkKubernetesVersion, findTestedRule, isSkipped } from '../../upgrade/index.ts';

/** The newest of the entry's releases that `range` matches, for when the source cannot be read. */
export function findKnownVersion(entry: CatalogEntry, range: string, kubernetes?: string): string | undefined {
  const pkg = bindReleases(entry, entry.releases);
  const versions = entry.releases
    .map(({ version }) => version)
    .filter((version) => satisfies(version, range) && !isSkipped(pkg, version));
  const check = (version: string): ReturnType<typeof checkKubernetesVersion> =>
    kubernetes === undefined ? [] : checkKubernetesVersion(pkg, version, kubernetes);
  // A release with no tested range is no better evidence than a newer one with another range.
  const isTested = (version: string): boolean =>
    check(version).length === 0 && findTestedRule(pkg, version) !== undefined;
  const supported = versions.filter((version) => selectErrors(check(version)).length === 0);
  const newest = supported.at(-1) ?? versions.at(-1);
  return newest === undefined || check(newest).length === 0 ? newest : (supported.findLast(isTested) ?? newest);
}

/** An older minor than the target's, if the target is not tested on `kubernetes` and that minor is. */
export function findTestedMinor(
  entry: CatalogEntry,
  { pkg, path: { target }, versions }: ResolvedTarget,
  kubernetes: string | undefined,
): string | undefined {
  if (target === undefined || kubernetes === undefined || versions === 'any') return undefined;
  if (checkKubernetesVersion(pkg, target, kubernetes).length === 0) return undefined;
  const minor = getMinor(findKnownVersion(entry, '*', kubernetes) ?? target);
  const isListed = versions.some((version) => getMinor(version) === minor);
  return isListed && isNewer(getMinor(target), minor) ? minor : undefined;
}
