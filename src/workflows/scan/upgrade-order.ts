// Adapts scanned apps to `planSequence`, and words its result.
import type { AppName, KubernetesUpgrade, ObstacleReason, SequenceStep } from '../../api/scan.ts';
import { satisfies } from '../../api/version.ts';
import { matchesRule } from '../../api/version-rules.ts';
import {
  findTestedRule,
  planSequence,
  type SequenceApp,
  type SequenceRelease,
  VersionGraph,
} from '../../upgrade/index.ts';
import type { Finding } from './types.ts';
import { formatVersion, type Versions } from './versions.ts';

export interface VersionedFinding {
  readonly finding: Finding;
  readonly versions?: Versions;
}

interface RangedRelease extends SequenceRelease {
  readonly range?: string;
}

interface OrderedApp extends SequenceApp {
  readonly name: AppName;
  readonly versions: Versions;
  readonly releases: readonly RangedRelease[];
  readonly hasTestedRange: boolean;
}

function formatMinor(minor: number): string {
  return `1.${minor}`;
}

function buildOrderedApp(
  versions: Versions,
  matches: (range: string, minor: number) => boolean,
): Omit<OrderedApp, 'name'> {
  const { entry, installed, pkg } = versions;
  const graph = new VersionGraph(
    pkg,
    versions.releases.map(({ version }) => version),
    [installed.version],
  );
  const first = graph.node(installed.version);
  const nodes = [first, ...graph.nodes.slice(first.index + 1).filter(({ isEligible }) => isEligible)];
  const ranges = nodes.map(({ version }) => findTestedRule(pkg, version)?.tested?.kubernetes);
  const hasTestedRange = ranges.some(Boolean);
  const releases = nodes.map(({ version }, index): RangedRelease => {
    const range = ranges[index];
    const required = pkg.versions.flatMap((rule) =>
      rule.requires.kubernetes && matchesRule(pkg, version, rule.range) ? rule.requires.kubernetes : [],
    );
    return {
      version,
      range,
      // Where upstream states ranges, a release without one is not known to be tested.
      isTested: (minor) => range !== undefined && matches(range, minor),
      isAllowed: (minor) => required.every((requirement) => matches(requirement, minor)),
    };
  });
  const { lockstep: members } = pkg.upgrade;
  return {
    versions,
    releases,
    hasTestedRange,
    lockstep: members ? { group: members.join(), index: members.indexOf(entry.name) } : undefined,
    allowsStep: (from, to) => graph.allowsStep(nodes[from] ?? first, nodes[to] ?? first),
  };
}

function describeObstacle({ versions, releases }: OrderedApp, minor: number, reason: ObstacleReason): string {
  const { name } = versions.entry;
  const describe = (release: RangedRelease | undefined): string =>
    release ? `${formatVersion(versions, release.version)} is tested on ${release.range}` : 'none has a range';
  const kubernetes = formatMinor(minor);
  const first = describe(releases.find((release) => release.isTested(minor)));
  if (reason === 'noPath')
    return `The upgrade rules of ${name} allow no path to a release for Kubernetes ${kubernetes} that stays in the tested ranges.`;
  if (reason === 'noOverlap') {
    const last = describe(releases.findLast((release) => release.isTested(minor - 1)));
    return `No release of ${name} is tested on both Kubernetes ${formatMinor(minor - 1)} and ${kubernetes}: ${last}, and ${first}.`;
  }
  const newest = describe(releases.findLast(({ range }) => range));
  return `No known release of ${name} is tested on Kubernetes ${kubernetes}: ${newest}.`;
}

/** `current` and `target` are Kubernetes minors. */
export function orderUpgrades(
  apps: readonly VersionedFinding[],
  current: number,
  target: number,
  ignoredApps: readonly string[],
): Omit<KubernetesUpgrade, 'removedApis'> {
  const matched = new Map<string, boolean>();
  const matches = (range: string, minor: number): boolean =>
    matched.getOrInsertComputed(`${minor} ${range}`, () => satisfies(formatMinor(minor), range));
  const byName = Map.groupBy(apps, ({ finding }) => finding.name);
  const builtApps = new Map<Versions, Omit<OrderedApp, 'name'>>();
  const unchecked: AppName[] = [];
  const ordered = apps.flatMap(({ finding: { name: app, namespace }, versions }) => {
    const name = byName.get(app)?.length === 1 ? { app } : { app, namespace };
    const built =
      versions && !ignoredApps.includes(app)
        ? builtApps.getOrInsertComputed(versions, () => buildOrderedApp(versions, matches))
        : undefined;
    if (!built?.hasTestedRange) unchecked.push(name);
    return built?.hasTestedRange ? { ...built, name } : [];
  });
  const { reached, moves, obstacles } = planSequence(ordered, current, target);
  const sequence = moves.map(
    (move): SequenceStep =>
      'app' in move
        ? { ...move.app.name, version: formatVersion(move.app.versions, move.version) }
        : { kubernetes: formatMinor(move.kubernetes) },
  );
  const isPartial = reached !== undefined && reached < target;
  return {
    target: formatMinor(target),
    sequence: reached === target ? sequence : [],
    obstacles: obstacles.map(({ app, kubernetes, reason }) => ({
      ...app.name,
      kubernetes: formatMinor(kubernetes),
      reason,
      message: describeObstacle(app, kubernetes, reason),
    })),
    reachable: isPartial ? { kubernetes: formatMinor(reached), sequence } : undefined,
    unchecked,
  };
}
