import type { App } from '../api/app.ts';
import type { Package, VersionRule } from '../api/package.ts';
import type { Problem } from '../api/problem.ts';
import {
  consentsTo,
  getDefaultSeries,
  getMinVersion,
  getSeries,
  isExactVersion,
  isNewer,
  isTag,
  isValidRange,
  normalizeVersion,
  satisfies,
  satisfiesAsPrerelease,
} from '../api/version.ts';
import { matchesRule } from '../api/version-rules.ts';

export interface TargetRequest {
  readonly app: App;
  readonly pkg: Package;
  /** Oldest first. */
  readonly versions: readonly string[] | 'any';
}

interface TargetResult {
  readonly target?: string;
  readonly problems: Problem[];
}

function findAvoidRule(pkg: Package, version: string): VersionRule | undefined {
  return pkg.versions.find(({ avoid, range }) => avoid && matchesRule(pkg, version, range));
}

/** Whether `upgrade.skip` or an `avoid` excludes `version`. */
export function isSkipped(pkg: Package, version: string): boolean {
  return pkg.upgrade.skip.some((range) => matchesRule(pkg, version, range)) || !!findAvoidRule(pkg, version);
}

function formatAvoidReason({ avoid = '', url }: VersionRule): string {
  return `is avoided: ${avoid.trim().replace(/\.$/, '')}${url ? ` (${url})` : ''}`;
}

/** Resolves `app.version`. `current` is the newest version that has been applied. */
export function resolveTarget(request: TargetRequest, current: string | undefined): TargetResult {
  const { app, pkg, versions } = request;
  if (versions === 'any' ? isTag(app.version) : isExactVersion(app.version)) return resolveExact(request, current);
  if (!isValidRange(app.version)) return { problems: [reportInvalidVersion(app)] };
  if (versions !== 'any') return resolveRange({ app, pkg, versions }, current);
  const problem: Problem = {
    code: 'UnknownVersion',
    at: app.locate('version'),
    message: `${app.version} is a range, and ${pkg.name} has no list of versions to pick from.`,
    fix: `Name an exact version, such as \`version: ${getMinVersion(app.version) ?? '1.0.0'}\`.`,
  };
  return { problems: [problem] };
}

function reportInvalidVersion(app: App): Problem {
  return {
    code: 'InvalidFile',
    at: app.locate('version'),
    message: 'version is not a version or a range.',
    fix: 'Write a version such as 1.4.0, or a range such as 1.4. An image tag needs a package with `source: {any: true}`.',
  };
}

function resolveExact({ app, pkg, versions }: TargetRequest, current: string | undefined): TargetResult {
  // An image tag is used as written: 25.08.0 and 25.8.0 name different images.
  const desired = versions === 'any' ? app.version : (normalizeVersion(app.version) ?? app.version);
  if (desired === current) return { target: current, problems: [] };
  const exists = versions === 'any' || versions.includes(desired);
  // Build metadata is ignored in matching, so 1.2.3 finds 1.2.3+up4.
  const target = exists ? desired : versions.findLast((version) => version.startsWith(`${desired}+`));
  if (target === undefined) return { problems: [reportUnknownVersion(app, pkg, versions as readonly string[])] };
  if (target === current || !isSkipped(pkg, target)) return { target, problems: [] };
  const others = versions === 'any' ? [] : findAdjacentVersions(pkg, versions, target);
  const rule = findAvoidRule(pkg, target);
  const override = rule ? `, or set \`versions: {"${rule.range}": {avoid: ""}}\` in its package.yaml` : '';
  const problem: Problem = {
    code: 'Unsupported',
    at: app.locate('version'),
    message: `${pkg.name} ${target} ${rule ? formatAvoidReason(rule) : 'is listed under upgrade.skip in its package.yaml'}.`,
    fix: `Choose another version${others.length > 0 ? `, such as ${others.join(' or ')}` : ''}${override}.`,
  };
  return { target, problems: [problem] };
}

function resolveRange(
  { app, pkg, versions }: TargetRequest & { readonly versions: readonly string[] },
  current: string | undefined,
): TargetResult {
  const series = getDefaultSeries(versions);
  const matches = (version: string): boolean =>
    (getSeries(version) === series ? satisfies : satisfiesAsPrerelease)(version, app.version);
  const newest = versions.findLast((version) => matches(version) && !isSkipped(pkg, version));
  const fits = current !== undefined && satisfies(current, app.version);
  if (newest === undefined) {
    return fits ? { target: current, problems: [] } : { problems: [reportUnknownVersion(app, pkg, versions)] };
  }
  if (current === undefined || !isNewer(current, newest) || consentsTo(app.acceptDowngrade, newest)) {
    return { target: newest, problems: [] };
  }
  if (fits) return { target: current, problems: [] };
  const back = pkg.upgrade.downgrade === 'never' ? '' : `, or add \`acceptDowngrade: ${newest}\` to go back`;
  const warning: Problem = {
    code: 'Downgrade',
    at: app.locate('version'),
    message: `${app.name} stays at ${current}: that is newer than ${app.version} allows, and a range never downgrades.`,
    fix: `Widen the range${back}.`,
    warning: true,
  };
  return { target: current, problems: [warning] };
}

function reportUnknownVersion(app: App, pkg: Package, versions: readonly string[]): Problem {
  const exact = isExactVersion(app.version);
  const near = findAdjacentVersions(pkg, versions, getMinVersion(app.version) ?? '0.0.0');
  const excluded = versions.findLast((version) => satisfies(version, app.version));
  const rule = excluded && findAvoidRule(pkg, excluded);
  const otherReason = excluded && isSkipped(pkg, excluded) ? 'is listed under upgrade.skip' : 'is a prerelease';
  const reason = rule ? formatAvoidReason(rule) : otherReason;
  const exclusionNote = excluded === undefined || exact ? '' : ` (${excluded} ${reason})`;
  return {
    code: 'UnknownVersion',
    at: app.locate('version'),
    message: `${pkg.name} has no version ${exact ? '' : 'that matches '}${app.version}${exclusionNote}.`,
    fix:
      near.length > 0
        ? `Use one that exists: the nearest ${near.length > 1 ? 'are' : 'is'} ${near.join(' and ')}.`
        : `Add a version to ${pkg.directory}, or check the source in its package.yaml.`,
  };
}

/** The nearest non-skipped versions below and above `around`, preferring releases to prereleases. */
function findAdjacentVersions(pkg: Package, versions: readonly string[], around: string): string[] {
  const usable = versions.filter((version) => !isSkipped(pkg, version));
  const releases = usable.filter((version) => getSeries(version) !== undefined);
  const offered = releases.length > 0 ? releases : usable;
  const below = offered.findLast((version) => isNewer(around, version));
  const above = offered.find((version) => !isNewer(around, version));
  return [below, above].filter((version) => version !== undefined);
}
