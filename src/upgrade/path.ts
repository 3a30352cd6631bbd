import type { App } from '../api/app.ts';
import type { Package } from '../api/package.ts';
import type { Problem } from '../api/problem.ts';
import { compareVersions, consentsTo, getMinVersion, isOrdered } from '../api/version.ts';
import { explainGaps, findMissingStops } from './gaps.ts';
import { findWithheldVersion, omitRecentReleases, reportWithheldVersion } from './release-age.ts';
import { isSkipped, resolveTarget, type TargetRequest } from './target.ts';
import { compareMinors, getFirstMinor, isSameMinor, VersionGraph, type VersionNode } from './version-graph.ts';

export interface PathRequest extends TargetRequest {
  /** The last version that became healthy. */
  readonly installed?: string;
  /** A version whose step was at least partly applied and did not become healthy. */
  readonly attempted?: string;
  /** The steps above this version are reversible, so going back to it needs no consent. */
  readonly reversibleLimit?: string;
  /** For `upgrade.minAge`. Default: the current time. */
  readonly nowMs?: number;
}

export interface UpgradePath {
  readonly target?: string;
  /** Ends with the target. Empty if the app is up to date or no path exists. */
  readonly steps: string[];
  readonly problems: Problem[];
}

type Route = Omit<UpgradePath, 'target'>;

export function planPath(unfiltered: PathRequest): UpgradePath {
  const { installed, attempted, nowMs = Date.now() } = unfiltered;
  const request = omitRecentReleases(unfiltered, [installed, attempted], nowMs);
  // A failed downgrade leaves the data at the installed version, so the newer of the two is used.
  const current = [installed, attempted]
    .filter((version) => version !== undefined)
    .sort(compareVersions)
    .at(-1);
  const { target, problems } = resolveTarget(request, current);
  if (target === undefined) {
    const withheld = findWithheldVersion(unfiltered, current, target);
    return { steps: [], problems: withheld ? [reportWithheldVersion(request, withheld)] : problems };
  }
  const unknown = target === current ? [] : checkAppVersions(request, [installed, current, target]);
  if (unknown.length > 0) return { target, steps: [], problems: [...problems, ...unknown] };
  if (current === undefined) return { target, steps: [target], problems };
  if (target === current) return { target, steps: attempted === undefined ? [] : [target], problems };
  if (![installed ?? current, current, target].every(isOrdered)) return { target, steps: [target], problems };
  const route = compareVersions(target, current) >= 0 ? upgrade : downgrade;
  const found = route(request, current, target);
  return {
    target,
    steps: found.steps,
    problems: [...problems, ...found.problems, ...checkOnSkip(request, current, found.steps)],
  };
}

function checkAppVersions({ pkg }: PathRequest, endpoints: readonly (string | undefined)[]): Problem[] {
  const { name, upgrade: rules, releaseMetadata } = pkg;
  if (rules.rulesOn !== 'appVersion' || releaseMetadata === undefined) return [];
  return [...new Set(endpoints)]
    .filter((version) => version !== undefined && releaseMetadata.get(version)?.appVersion === undefined)
    .map((version) => ({
      code: 'UnknownVersion',
      at: pkg.locate('upgrade', 'rulesOn'),
      message: `The rules of ${name} count appVersion, and its source gives no appVersion for ${version} that is a version.`,
      fix: 'Restore that chart, or set `upgrade: {rulesOn: version}` in package.yaml.',
    }));
}

function upgrade(request: PathRequest, current: string, target: string): Route {
  const { app, pkg, installed, attempted } = request;
  const graph = buildGraph(request, pkg, [installed ?? current, current, target]);
  const [from, to] = [graph.node(current), graph.node(target)];
  const route = attempted === undefined ? planAscent(app, graph, from, to) : planAfterFailure(request, graph, from, to);
  // A newer chart can carry an older appVersion.
  const refused = compareMinors(to, from) < 0 ? checkDowngrade(request, from, to) : [];
  return {
    ...route,
    problems: [
      ...checkSupportedDistance(app, graph, graph.node(installed ?? current), to),
      ...refused,
      ...route.problems,
    ],
  };
}

function buildGraph({ versions }: PathRequest, pkg: Package, endpoints: readonly string[]): VersionGraph {
  if (versions !== 'any') return new VersionGraph(pkg, versions, endpoints);
  const stops = pkg.upgrade.stops.flatMap((stop) => getMinVersion(stop) ?? []);
  return new VersionGraph(pkg, [...stops, ...endpoints], endpoints);
}

function planAscent(app: App, graph: VersionGraph, from: VersionNode, to: VersionNode): Route {
  const [route] = graph.findPaths([from], to);
  const problems = findMissingStops(graph, from, to);
  if (route && problems.length === 0) return { steps: route.map(({ version }) => version), problems };
  return { steps: [], problems: [...problems, ...explainGaps(graph, from, to, app.locate('version'))] };
}

/** The step to `failed` must succeed, at that version or a newer patch, before the upgrade continues past it. */
function planAfterFailure(
  { app, pkg, versions, installed }: PathRequest,
  graph: VersionGraph,
  failed: VersionNode,
  to: VersionNode,
): Route {
  const onward = planAscent(app, graph, failed, to);
  if (onward.problems.length > 0) return onward;
  const healthy = installed === undefined ? undefined : graph.node(installed);
  const replaces = (node: VersionNode): boolean =>
    (healthy === failed || !graph.isStop(failed)) &&
    graph.allowsStep(failed, node) &&
    (healthy === undefined || graph.allowsJump(healthy, node));
  const direct = pkg.upgrade.step === 'direct' && replaces(to) && graph.allowsStep(healthy ?? failed, to);
  if (direct) return { steps: [to.version], problems: [] };

  const retryable = (versions === 'any' || versions.includes(failed.version)) && !isSkipped(pkg, failed.version);
  const candidates = pkg.upgrade.onSkip === 'refuse' ? [to] : graph.listCandidates(failed, to);
  const patches = candidates.filter((node) => isSameMinor(node, failed) && replaces(node));
  const firstSteps = retryable ? [failed, ...patches] : patches;
  const paths = graph.findPaths(firstSteps, to);
  const best = paths.findLastIndex((route) => route !== undefined);
  const first = firstSteps[best];
  if (first) return { steps: [first, ...(paths[best] ?? [])].map(({ version }) => version), problems: [] };
  // `failed` was healthy before, so leaving it skips no version.
  if (healthy === failed) return onward;
  const problem: Problem = {
    code: 'VersionGap',
    at: app.locate('version'),
    message: `The step to ${failed.version} did not finish, and ${pkg.name} no longer lists that version or a newer patch of it.`,
    fix: `Make ${failed.version} or a newer ${failed.major}.${failed.minor} patch available in ${pkg.directory}.`,
  };
  return { steps: [], problems: [problem] };
}

/** A downgrade reverses the upgrade path, because those pairs of versions were tested together. */
function downgrade(request: PathRequest, current: string, target: string): Route {
  const { app, pkg, installed, reversibleLimit } = request;
  const rules = { ...pkg, upgrade: { ...pkg.upgrade, latestPatchFirst: false } };
  const graph = buildGraph(request, rules, [installed ?? current, reversibleLimit ?? current, current, target]);
  const [from, to, healthy] = [graph.node(current), graph.node(target), graph.node(installed ?? current)];
  const limit = graph.node(reversibleLimit ?? current);
  // With `downgrade: never`, no step is reversible, whatever was recorded before the package said so.
  const origin = pkg.upgrade.downgrade === 'never' ? from : limit;
  const refused = origin.index > to.index ? checkDowngrade(request, origin, to) : [];
  if (to === healthy) return { steps: [target], problems: refused };
  // A target between the installed and the failed version still needs the upgrade path from the installed version.
  const ahead = healthy.index < to.index;
  const { steps, problems } = ahead ? planAscent(app, graph, healthy, to) : planAscent(app, graph, to, from);
  const back = ahead || steps.length === 0 ? steps : [...steps.slice(0, -1).reverse(), target];
  return { steps: back, problems: [...refused, ...problems] };
}

function checkDowngrade(
  { app, pkg, installed, reversibleLimit }: PathRequest,
  from: VersionNode,
  to: VersionNode,
): Problem[] {
  const policy = pkg.upgrade.downgrade;
  const accepted = isSameMinor(from, to) || consentsTo(app.acceptDowngrade, to.version);
  if (policy === 'walk' || (policy === 'patch' && accepted)) return [];
  const origin = [installed, reversibleLimit].includes(from.version)
    ? from.version
    : `${from.version}, which was partly applied`;
  const message = `${to.version} is a downgrade from ${origin}`;
  const restore = `Set \`version: ${from.version}\` or newer`;
  const at = app.locate('version');
  if (policy === 'never') {
    return [{ code: 'Downgrade', at, message: `${message}, and ${pkg.name} allows none.`, fix: `${restore}.` }];
  }
  const stale = app.acceptDowngrade === undefined ? '' : `, and acceptDowngrade names ${app.acceptDowngrade}`;
  const fix = `${restore}, or add \`acceptDowngrade: ${to.version}\` if the app's data can go back.`;
  return [{ code: 'Downgrade', at, message: `${message}${stale}.`, fix }];
}

function checkOnSkip({ app, pkg, installed }: PathRequest, current: string, steps: readonly string[]): Problem[] {
  const moves = steps[0] === installed && installed === current ? steps.slice(1) : steps;
  if (pkg.upgrade.onSkip !== 'refuse' || moves.length < 2) return [];
  const path = [installed ?? [], moves].flat().join(' → ');
  return [
    {
      code: 'SkipRefused',
      at: app.locate('version'),
      message: `${moves.at(-1)} is ${moves.length} steps away (${path}), and ${pkg.name} takes one step per change.`,
      fix: `Set \`version: ${moves[0]}\` first, and continue once the app is Synced.`,
    },
  ];
}

function checkSupportedDistance(app: App, graph: VersionGraph, from: VersionNode, to: VersionNode): Problem[] {
  const { name, upgrade } = graph.pkg;
  if (upgrade.supports === undefined) return [];
  const behind = countMinorsBetween(graph, from, to);
  const limit = upgrade.supports;
  if (behind <= limit) return [];
  const within = graph.listCandidates(from, to).findLast((node) => countMinorsBetween(graph, from, node) <= limit);
  return [
    {
      code: 'Unsupported',
      at: app.locate('version'),
      message: `${from.version} is ${behind} minors behind ${to.version}, and ${name} supports upgrades from at most ${limit} behind.`,
      fix: within ? `Set \`version: ${within.version}\` first.` : 'Install a new app and move the data.',
    },
  ];
}

/** Counts each major's minors up to its last listed one. */
function countMinorsBetween({ minors }: VersionGraph, from: VersionNode, to: VersionNode): number {
  const lastMinors = new Map([[from.major, from.minor]]);
  for (const { major, minor } of minors) {
    if (major >= from.major) lastMinors.set(major, Math.max(minor, lastMinors.get(major) ?? 0));
  }
  const passed = [...lastMinors].reduce((sum, [major, last]) => sum + (major < to.major ? last : 0), 0);
  const absentMinors = [...lastMinors.keys()].filter(
    (major) => major > from.major && major <= to.major && getFirstMinor(minors, major) > 0,
  );
  return passed + to.major - from.major + to.minor - from.minor - absentMinors.length;
}
