import type { Package } from '../api/package.ts';
import type { NewestRelease } from '../api/status.ts';
import { getSeries, isNewer } from '../api/version.ts';
import { isSkipped } from './target.ts';

/** `versions` is oldest first. Prereleases, skipped versions and other vendors' series are not counted. */
export function findNewestRelease(
  pkg: Package,
  versions: readonly string[] | 'any',
  installed: string,
): NewestRelease | undefined {
  if (versions === 'any') return undefined;
  const series = getSeries(installed) ?? '';
  const newer = versions
    .slice(versions.findLastIndex((version) => !isNewer(version, installed)) + 1)
    .filter((version) => getSeries(version) === series && !isSkipped(pkg, version));
  const version = newer.at(-1);
  return version === undefined ? undefined : { version, behind: newer.length };
}
