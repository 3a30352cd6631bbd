import type { Package } from '../api/package.ts';
import type { Problem } from '../api/problem.ts';
import { isExactVersion } from '../api/version.ts';
import { resolveTarget, type TargetRequest } from './target.ts';

/** Whether `upgrade.minAge` lets a range select `version`. A release with no date is never old enough. */
export function hasMinAge({ upgrade, releaseMetadata }: Package, version: string, nowMs: number): boolean {
  if (!upgrade.minAgeMs) return true;
  const releasedAtMs = releaseMetadata?.get(version)?.releasedAtMs;
  return releasedAtMs !== undefined && nowMs - releasedAtMs >= upgrade.minAgeMs;
}

/** Removes the releases that are too recent for a range, except the `applied` ones. An exact version has no minimum age. */
export function omitRecentReleases<Request extends TargetRequest>(
  request: Request,
  applied: readonly (string | undefined)[],
  nowMs: number,
): Request {
  const { app, pkg, versions } = request;
  if (!pkg.upgrade.minAgeMs || versions === 'any' || isExactVersion(app.version)) return request;
  return { ...request, versions: versions.filter((one) => applied.includes(one) || hasMinAge(pkg, one, nowMs)) };
}

/** Says why `version` fails `hasMinAge`. */
export function describeMinAge({ name, upgrade, releaseMetadata }: Package, version: string): string {
  const releasedAtMs = releaseMetadata?.get(version)?.releasedAtMs;
  if (releasedAtMs === undefined)
    return `${name} ${version} has no release date in its source, so upgrade.minAge excludes it.`;
  const time = Temporal.Instant.fromEpochMilliseconds(releasedAtMs + (upgrade.minAgeMs ?? 0));
  return `${name} ${version} is newer than upgrade.minAge allows, until ${time.toString({ smallestUnit: 'second' })}.`;
}

/** The version that the range would select without `upgrade.minAge`, if that is not `target`. */
export function findWithheldVersion(
  request: TargetRequest,
  current: string | undefined,
  target: string | undefined,
): string | undefined {
  if (!request.pkg.upgrade.minAgeMs) return undefined;
  const newest = resolveTarget(request, current).target;
  return newest === target ? undefined : newest;
}

export function reportWithheldVersion({ app, pkg }: TargetRequest, version: string): Problem {
  return {
    code: 'UnknownVersion',
    at: app.locate('version'),
    message: describeMinAge(pkg, version),
    fix: `Set \`version: ${version}\` to take it now, or change upgrade.minAge in ${pkg.directory}/package.yaml.`,
  };
}
