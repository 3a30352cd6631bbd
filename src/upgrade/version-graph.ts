import type { Package, VersionRule } from '../api/package.ts';
import {
  compareParsed,
  getDefaultSeries,
  getMinor,
  getSeries,
  type ParsedVersion,
  parseVersion,
  satisfies,
} from '../api/version.ts';
import { getRuleVersion } from '../api/version-rules.ts';
import { isSkipped } from './target.ts';

/** A version with its rule matches precomputed, because the path search examines every pair. */
export interface VersionNode {
  readonly version: string;
  /** See `getRuleVersion`. `major` and `minor` are its. */
  readonly ruleVersion: string;
  readonly major: number;
  readonly minor: number;
  /** The position in `VersionGraph.nodes`, oldest first. */
  readonly index: number;
  /** Whether it can be an intermediate step: listed, not a prerelease, and not skipped. */
  readonly isEligible: boolean;
  /** The `from` rules that restrict steps to this version, and those that it satisfies as the start of a step. */
  readonly fromRules: readonly VersionRule[];
  readonly satisfiedFromRules: readonly VersionRule[];
  /** Indexes into `upgrade.shortcuts` of the shortcuts that start and end at this version. */
  readonly shortcutStarts: readonly number[];
  readonly shortcutEnds: readonly number[];
}

type Minor = Pick<VersionNode, 'major' | 'minor'>;

export function isSameMinor(left: Minor, right: Minor): boolean {
  return left.major === right.major && left.minor === right.minor;
}

/** A package's versions, and the steps between them that its upgrade rules allow. */
export class VersionGraph {
  readonly pkg: Package;
  readonly nodes: readonly VersionNode[];
  /** Each minor that has a release, including skipped ones, oldest first. */
  readonly minors: readonly Minor[];
  readonly #stops: readonly VersionNode[];
  /** By node index: the next eligible node, and the next listed minor. */
  readonly #nextEligible: (VersionNode | undefined)[] = [];
  readonly #nextMinor: (Minor | undefined)[] = [];

  /** `endpoints` are the start and target versions of a path. They need not be in `listed`. */
  constructor(pkg: Package, listed: readonly string[], endpoints: readonly string[]) {
    const isListed = new Set(listed);
    const parsed = [...new Set([...listed, ...endpoints])].map((raw) => ({
      ...(parseVersion(raw) as ParsedVersion),
      raw,
    }));
    parsed.sort(compareParsed);
    const isRelease = createReleaseFilter(listed, endpoints);
    const released = parsed.map(({ raw }) => isListed.has(raw) && isRelease(raw) && hasRuleVersion(pkg, raw));
    this.pkg = pkg;
    this.nodes = parsed.map((version, index) => createNode(pkg, version.raw, index, released[index] === true));
    this.#stops = pkg.upgrade.stops.flatMap((range) => this.findNewestMatch(range) ?? []);
    const releases = this.nodes.filter(({ index }) => released[index]);
    this.minors = [...new Map(releases.map((node) => [`${node.major}.${node.minor}`, node])).values()].sort(
      compareMinors,
    );

    let nextEligible: VersionNode | undefined;
    let afterNextEligible: VersionNode | undefined;
    for (const node of this.nodes.toReversed()) {
      this.#nextMinor.push(this.minors.find((minor) => compareMinors(minor, node) > 0));
      // Consecutive charts with one appVersion count as one release, which the newest of them stands for.
      const isRepeat = node.ruleVersion === nextEligible?.ruleVersion;
      this.#nextEligible.push(isRepeat ? afterNextEligible : nextEligible);
      if (node.isEligible && !isRepeat) [nextEligible, afterNextEligible] = [node, nextEligible];
    }
    this.#nextMinor.reverse();
    this.#nextEligible.reverse();
  }

  /** `version` must have been passed to the constructor. */
  node(version: string): VersionNode {
    return this.nodes.find((node) => node.version === version) as VersionNode;
  }

  findNewestMatch(range: string): VersionNode | undefined {
    return this.nodes.findLast(({ isEligible, ruleVersion }) => isEligible && satisfies(ruleVersion, range));
  }

  isStop(node: VersionNode): boolean {
    return this.#stops.includes(node);
  }

  /** The eligible nodes after `from`, followed by `to`. */
  listCandidates(from: VersionNode, to: VersionNode): VersionNode[] {
    return this.nodes.slice(from.index + 1, to.index + 1).filter((node) => node.isEligible || node === to);
  }

  /** Whether all rules allow a single upgrade step. */
  allowsStep(from: VersionNode, to: VersionNode): boolean {
    if (!this.allowsJump(from, to)) return false;
    if (this.#stops.some(({ index }) => from.index < index && index < to.index)) return false;
    const next = this.#nextEligible[from.index];
    const leavesEarly = next !== undefined && isSameMinor(from, next) && !isSameMinor(from, to);
    return !(this.pkg.upgrade.latestPatchFirst && leavesEarly);
  }

  /** Checks the distance and `from` rules only, ignoring stops and `latestPatchFirst`. */
  allowsJump(from: VersionNode, to: VersionNode): boolean {
    return this.allowsDistance(from, to) && to.fromRules.every((rule) => from.satisfiedFromRules.includes(rule));
  }

  /** Whether `upgrade.step` or a shortcut covers the distance. */
  allowsDistance(from: VersionNode, to: VersionNode): boolean {
    if (from.shortcutStarts.some((shortcut) => to.shortcutEnds.includes(shortcut))) return true;
    const { step, maxJump } = this.pkg.upgrade;
    if (step === 'direct') return true;
    if (step === 'major') return to.major - from.major <= maxJump;
    if (step === 'every' && (this.#nextEligible[from.index] ?? to).index < to.index) return false;
    if (from.major === to.major) return to.minor - from.minor <= maxJump;
    const passesMinor = compareMinors(this.#nextMinor[from.index] ?? to, to) < 0;
    return !passesMinor && to.major - from.major + to.minor - getFirstMinor(this.minors, to.major) <= maxJump;
  }

  /**
   * The shortest path to `to` from each of `starts`, preferring newer versions on a tie; undefined if there is none.
   * `starts` must be sorted oldest first, and none may be newer than `to`.
   */
  findPaths(starts: readonly VersionNode[], to: VersionNode): (VersionNode[] | undefined)[] {
    const candidates = this.listCandidates(starts[0] ?? to, to);
    // Holds only nodes that can reach `to`, newest first, so that the newest wins a tie.
    const pathNodes: PathNode[] = [{ node: to, length: 0 }];
    for (const node of candidates.slice(0, -1).reverse()) {
      const next = this.#findBestSuccessor(node, pathNodes);
      if (next) pathNodes.push({ node, length: next.length + 1, next });
    }
    return starts.map((start) => {
      const path: VersionNode[] = [];
      for (let pathNode = this.#findBestSuccessor(start, pathNodes); pathNode; pathNode = pathNode.next)
        path.push(pathNode.node);
      return path.length > 0 || start === to ? path : undefined;
    });
  }

  #findBestSuccessor(from: VersionNode, pathNodes: readonly PathNode[]): PathNode | undefined {
    let best: PathNode | undefined;
    for (const pathNode of pathNodes) {
      if (pathNode.node.index <= from.index) break;
      if ((best === undefined || pathNode.length < best.length) && this.allowsStep(from, pathNode.node))
        best = pathNode;
    }
    return best;
  }
}

interface PathNode {
  readonly node: VersionNode;
  readonly length: number;
  readonly next?: PathNode;
}

/** A path stays in the vendor series of its endpoints, except in a minor for which that series has no release. */
function createReleaseFilter(listed: readonly string[], endpoints: readonly string[]): (version: string) => boolean {
  const [first, other] = new Set(endpoints.map(getSeries));
  const series = (other === undefined && first) || getDefaultSeries(listed);
  if (series === '') return (version) => getSeries(version) === '';
  const seriesMinors = new Set(listed.filter((version) => getSeries(version) === series).map(getMinor));
  return (version) => getSeries(version) === (seriesMinors.has(getMinor(version)) ? series : '');
}

/** 1 for a calendar version, whose `major` is a year: there is no month 0. A two-digit year must follow a December. */
export function getFirstMinor(minors: readonly Minor[], major: number): number {
  const hasMinor = (expected: Minor): boolean => minors.some((minor) => isSameMinor(minor, expected));
  const lastMinor = minors.findLast((minor) => minor.major === major - 1)?.minor;
  const isYear = major >= 2000 || (major >= 20 && lastMinor === 12);
  return isYear && !hasMinor({ major, minor: 0 }) ? 1 : 0;
}

export function compareMinors(left: Minor, right: Minor): number {
  return left.major - right.major || left.minor - right.minor;
}

/** Under `rulesOn: appVersion`, a chart is an intermediate step only if its appVersion is known and is no prerelease. */
function hasRuleVersion({ upgrade, releaseMetadata }: Package, version: string): boolean {
  if (upgrade.rulesOn !== 'appVersion' || releaseMetadata === undefined) return true;
  const appVersion = releaseMetadata.get(version)?.appVersion;
  return appVersion !== undefined && getSeries(appVersion) !== undefined;
}

function createNode(pkg: Package, version: string, index: number, released: boolean): VersionNode {
  const ruleVersion = getRuleVersion(pkg, version);
  const { major, minor } = parseVersion(ruleVersion) as ParsedVersion;
  const { shortcuts } = pkg.upgrade;
  return {
    version,
    ruleVersion,
    major,
    minor,
    index,
    isEligible: released && !isSkipped(pkg, version),
    fromRules: pkg.versions.filter(({ from, range }) => from !== undefined && satisfies(ruleVersion, range)),
    satisfiedFromRules: pkg.versions.filter(({ from }) => from !== undefined && satisfies(ruleVersion, from)),
    shortcutStarts: shortcuts.flatMap(({ from }, index) => (satisfies(ruleVersion, from) ? index : [])),
    shortcutEnds: shortcuts.flatMap(({ to }, index) => (satisfies(ruleVersion, to) ? index : [])),
  };
}
