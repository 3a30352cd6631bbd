import type { Package } from '../api/package.ts';
import type { Location, Problem } from '../api/problem.ts';
import { getCoreVersion, getMinVersion, isNewer, satisfies } from '../api/version.ts';
import { compareMinors, getFirstMinor, type VersionGraph, type VersionNode } from './version-graph.ts';

/** A longer sequence of missing versions is printed as a range. */
const MAX_LISTED_VERSIONS = 6;

/** Reports each stop between `low` and `high` that matches no eligible version. */
export function findMissingStops(graph: VersionGraph, low: VersionNode, high: VersionNode): Problem[] {
  const { pkg } = graph;
  return pkg.upgrade.stops.flatMap((stop, index): Problem[] => {
    const floor = getMinVersion(stop);
    const between = floor !== undefined && isNewer(floor, low.ruleVersion) && isNewer(high.ruleVersion, floor);
    if (!between || satisfies(high.ruleVersion, stop) || graph.findNewestMatch(stop)) return [];
    return [
      {
        code: 'VersionGap',
        at: pkg.locate('upgrade', 'stops', index),
        message: `${pkg.name} must stop at ${stop} between ${low.version} and ${high.version}, but has no eligible version that matches.`,
        fix: `Add a ${stop} release to ${pkg.directory}, and keep it out of upgrade.skip.`,
      },
    ];
  });
}

/** Warns of each tag in `unordered` whose leading numbers lie between `installed` and `target`. */
export function reportUnorderedTags(
  pkg: Package,
  unordered: readonly string[],
  installed: string,
  target: string,
): Problem[] {
  const passed = unordered.filter((tag) => {
    const core = /\d+(\.\d+){1,2}/.exec(tag)?.[0] ?? tag;
    return !isNewer(getCoreVersion(installed), core) && !isNewer(core, getCoreVersion(target));
  });
  if (passed.length === 0) return [];
  return [
    {
      code: 'VersionGap',
      at: pkg.locate('source'),
      message: `${pkg.name} has tags that cannot be ordered, so the path to ${target} omits them: ${passed.join(', ')}.`,
      fix: 'If one is a required release, publish it under a version such as 1.2.3 or 1.2.3.1.',
      warning: true,
    },
  ];
}

/** Reports every gap that prevents a path from `low` to `high`. */
export function explainGaps(graph: VersionGraph, low: VersionNode, high: VersionNode, at: Location): Problem[] {
  const nodes = [low, ...graph.listCandidates(low, high)];
  const reached = new Set([low]);
  const problems = new Map<string, Problem>();
  let furthest = 0;
  for (const [index, node] of nodes.entries()) {
    if (index > furthest) {
      const before = nodes[index - 1] as VersionNode;
      if (!graph.allowsDistance(before, node)) problems.set(node.version, reportGap(graph, before, node, at));
      for (const { range, from } of node.fromRules.filter((rule) => !before.satisfiedFromRules.includes(rule))) {
        if (!problems.has(`from ${range}`))
          problems.set(`from ${range}`, reportFromRule(graph, before, node, range, from));
      }
      // Continue as if this gap were fixed, to report the later gaps too.
      reached.add(node);
      furthest = index;
    }
    if (!reached.has(node)) continue;
    for (let next = index + 1; next < nodes.length; next++) {
      if (!graph.allowsStep(node, nodes[next] as VersionNode)) continue;
      reached.add(nodes[next] as VersionNode);
      furthest = Math.max(furthest, next);
    }
  }
  return [...problems.values()];
}

function reportFromRule(
  { pkg }: VersionGraph,
  before: VersionNode,
  after: VersionNode,
  range: string,
  from: string | undefined,
): Problem {
  return {
    code: 'VersionGap',
    at: pkg.locate('versions', range, 'from'),
    message: `${pkg.name} ${after.version} can only be reached from ${from}, and the upgrade path ends at ${before.version}.`,
    fix: `Add a version that matches ${from} to ${pkg.directory}, or correct this rule.`,
  };
}

function reportGap(graph: VersionGraph, before: VersionNode, after: VersionNode, at: Location): Problem {
  const { pkg } = graph;
  const skipped = graph.minors.some((minor) => compareMinors(before, minor) < 0 && compareMinors(minor, after) < 0);
  const missing = listMissingVersions(graph, before, after).join(', ');
  const shortcut = `{from: "${before.major}.${before.minor}", to: "${after.major}.${after.minor}"}`;
  return {
    code: 'VersionGap',
    at,
    message: `${pkg.name} has no ${pkg.upgrade.rulesOn === 'appVersion' ? 'chart with appVersion ' : ''}${missing} for the upgrade path between ${before.version} and ${after.version}${skipped ? ', after excluding upgrade.skip and avoided releases' : ''}.`,
    fix: `Add ${missing} to ${pkg.directory}, or, if the jump is tested, add \`${shortcut}\` to upgrade.shortcuts in its package.yaml.`,
  };
}

function listMissingVersions({ pkg, minors }: VersionGraph, before: VersionNode, after: VersionNode): string[] {
  if (pkg.upgrade.step === 'major') return formatRange(before.major + 1, after.major - 1, (major) => `${major}.x`);
  const formatMinor = (minor: number): string => `${after.major}.${minor}`;
  if (before.major === after.major) return formatRange(before.minor + 1, after.minor - 1, formatMinor);
  const lastListed = minors.findLast(({ major }) => major === before.major)?.minor ?? before.minor;
  return [
    ...formatRange(before.minor + 1, lastListed, (minor) => `${before.major}.${minor}`),
    ...formatRange(before.major + 1, after.major - 1, (major) => `${major}.${getFirstMinor(minors, major)}`),
    ...formatRange(getFirstMinor(minors, after.major), after.minor - 1, formatMinor),
  ];
}

function formatRange(first: number, last: number, name: (number: number) => string): string[] {
  if (last - first >= MAX_LISTED_VERSIONS) return [`${name(first)} to ${name(last)}`];
  return Array.from({ length: last - first + 1 }, (_, offset) => name(first + offset));
}
