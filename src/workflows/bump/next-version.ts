import { rangeOrTag } from '../../api/files/fields.ts';
import { FatalError, selectErrors, ValidationError } from '../../api/problem.ts';
import {
  getCoreVersion,
  getDefaultSeries,
  getMinor,
  getMinVersion,
  getSeries,
  isExactVersion,
  isNewer,
  parseVersion,
  satisfies,
} from '../../api/version.ts';
import type { ResolvedApp } from '../../planner/index.ts';
import { loadReleaseMetadata } from '../../planner/index.ts';
import { describeMinAge, hasMinAge, planPath } from '../../upgrade/index.ts';

export type BumpLimit = { readonly to: string } | { readonly within: 'patch' | 'minor' | 'major' };

interface NextVersion {
  /** Absent when the file stays as it is. */
  readonly version?: string;
  /** Why no newer version was chosen. */
  readonly note?: string;
}

/** `1.10`, `1.10.x`, `~1.2.3`, `^1`: ranges that can be moved up and keep their form. */
const SIMPLE_RANGE = /^([~^]?)v?(\d+(?:\.\d+){0,2})((?:\.[x*])*)$/i;

export function parseBumpLimit({ to, patch, minor }: { to?: string; patch?: boolean; minor?: boolean }): BumpLimit {
  if ([to !== undefined, patch, minor].filter(Boolean).length > 1) {
    throw new FatalError('--to, --patch and --minor each say how far to go. Give one of them.');
  }
  if (to === undefined) return { within: patch ? 'patch' : minor ? 'minor' : 'major' };
  const { data: version } = rangeOrTag.safeParse(to);
  if (version !== undefined && /^[\w .+^~*<>=|-]+$/.test(version)) return { to: version };
  throw new FatalError(`--to ${JSON.stringify(to)} is neither a version nor a range. Write one like 1.4.0 or 1.4.`);
}

function moveRange(range: string, version: string): string | undefined {
  const [, sign, numbers, wildcards] = SIMPLE_RANGE.exec(range) ?? [];
  return numbers && `${sign}${version.split('.').slice(0, numbers.split('.').length).join('.')}${wildcards}`;
}

/** The new `version` of an app: `limit.to`, or the newest within `limit.within` that has a valid upgrade path. */
export async function findNextVersion(resolved: ResolvedApp, limit: BumpLimit): Promise<NextVersion> {
  const { app, source } = resolved;
  if (app.path !== undefined) return { note: `it follows the directory ${app.path}, and has no version to raise.` };
  const versions = await source.listVersions({
    requiredVersion: 'to' in limit ? limit.to : undefined,
  });
  const oldest = versions === 'any' ? undefined : versions.find((version) => satisfies(version, app.version));
  const pkg = await loadReleaseMetadata({
    ...resolved,
    versions,
    requested: 'to' in limit ? limit.to : '*',
    applied: oldest === undefined || 'to' in limit ? [] : [{ version: oldest }],
  });
  const planPathTo = (version: string, installed?: string): ReturnType<typeof planPath> =>
    planPath({ app: { ...app, version }, pkg, versions, installed });
  if ('to' in limit) {
    const problems = selectErrors(planPathTo(limit.to).problems);
    if (problems.length > 0) throw new ValidationError(...problems);
    return limit.to === app.version ? {} : { version: limit.to };
  }
  if (versions === 'any') return { note: `${pkg.name} has no list of versions. Name one with --to.` };
  const exact = isExactVersion(app.version);
  const current = (exact ? undefined : planPathTo(app.version).target) ?? getMinVersion(app.version);
  if (current === undefined) return {};
  const range = { patch: getMinor(current), minor: String(parseVersion(current)?.major), major: '*' }[limit.within];
  const series = getSeries(current) ?? getDefaultSeries(versions);
  const isCandidate = (version: string): boolean =>
    isNewer(version, current) &&
    satisfies(version, range) &&
    (getSeries(version) === series || getCoreVersion(version) === getCoreVersion(current));
  let note: string | undefined;
  for (const version of versions.filter(isCandidate).toReversed()) {
    // A version that the package skips gets no note.
    if (selectErrors(planPathTo(version).problems).length > 0) continue;
    if (!hasMinAge(pkg, version, Date.now())) {
      note ??= describeMinAge(pkg, version);
      continue;
    }
    const [problem] = selectErrors(planPathTo(version, current).problems);
    if (problem) note ??= `${version} is out of reach: ${problem.message}`;
    else if (exact) return { version, note };
    else {
      const moved = moveRange(app.version, version);
      if (moved === undefined)
        return { note: `${version} is outside the range ${app.version}. Name a new one with --to.` };
      // A range resolves to its newest match, which may exceed `limit` or have no valid path.
      if (planPathTo(moved, current).target === version) return { version: moved, note };
    }
  }
  return { note };
}
