import * as fc from 'fast-check';
import semver from 'semver';
import { expect, it } from 'vitest';
import type { Package } from '../../src/api/package.ts';
import { planPath } from '../../src/upgrade/index.ts';
import { createApp, createPackage } from './fixtures.ts';

const RUNS = { seed: 20_240_611, numRuns: 1500 };

const MINORS = ['1.0', '1.1', '1.2', '1.3', '2.0', '2.1', '3.0'];
const ALL = MINORS.flatMap((minor) => [`${minor}.0-rc.1`, `${minor}.0`, `${minor}.1`]);

const minor = fc.constantFrom(...MINORS);
const range = fc.oneof(minor, fc.constantFrom(...ALL.filter((version) => !semver.prerelease(version))));
const floor = range.map((version) => `>=${version}`);

const scenario = fc
  .record({
    present: fc.array(fc.nat(3), { minLength: ALL.length, maxLength: ALL.length }),
    start: fc.nat(ALL.length - 1),
    end: fc.nat(),
    rules: fc.array(fc.record({ range: fc.oneof(range, floor), from: floor }), { maxLength: 1 }),
    upgrade: fc.record({
      step: fc.constantFrom('minor', 'minor', 'major', 'every', 'direct'),
      maxJump: fc.integer({ min: 1, max: 3 }),
      stops: fc.array(range, { maxLength: 2 }),
      skip: fc.array(range, { maxLength: 1 }),
      shortcuts: fc.array(fc.record({ from: minor, to: minor }), { maxLength: 2 }),
      latestPatchFirst: fc.boolean(),
    }),
  })
  .map(({ present, start, end, rules, upgrade }) => {
    const pkg = createPackage(upgrade, rules);
    const versions = ALL.filter((_, index) => present[index] !== 0);
    const installed = ALL[start] as string;
    const targets = versions.filter((version) => semver.gt(version, installed) && !matchesAny(version, upgrade.skip));
    return { pkg, versions, installed, target: targets[end % targets.length] as string };
  })
  .filter(({ target }) => target !== undefined);

function matchesAny(version: string, ranges: readonly string[]): boolean {
  return ranges.some((one) => semver.satisfies(version.replace(/-.*/, ''), one));
}

function getMinor(version: string): string {
  return version.split('.', 2).join('.');
}

/** A naive reference implementation of the documented rules, which shares no code with the planner. */
function isAllowed(
  { upgrade, versions: rules }: Package,
  listed: readonly string[],
  from: string,
  to: string,
): boolean {
  const releases = listed.filter((version) => !semver.prerelease(version));
  const usable = releases.filter((version) => !matchesAny(version, upgrade.skip));
  const isPassed = (version: string): boolean => semver.gt(version, from) && semver.lt(version, to);
  if (rules.some((rule) => matchesAny(to, [rule.range]) && !matchesAny(from, [rule.from ?? '*']))) return false;
  for (const stop of upgrade.stops) {
    const newest = semver.maxSatisfying(usable, stop);
    if (newest && isPassed(newest)) return false;
  }
  const newerPatch = usable.some((version) => getMinor(version) === getMinor(from) && semver.gt(version, from));
  if (upgrade.latestPatchFirst && newerPatch && getMinor(from) !== getMinor(to)) return false;
  if (upgrade.shortcuts.some((cut) => matchesAny(from, [cut.from]) && matchesAny(to, [cut.to]))) return true;
  const majors = semver.major(to) - semver.major(from);
  if (upgrade.step === 'direct') return true;
  if (upgrade.step === 'major') return majors <= upgrade.maxJump;
  if (upgrade.step === 'every' && usable.some(isPassed)) return false;
  if (majors === 0) return semver.minor(to) - semver.minor(from) <= upgrade.maxJump;
  const ends = [getMinor(from), getMinor(to)];
  const otherMinors = releases.filter((version) => isPassed(version) && !ends.includes(getMinor(version)));
  return otherMinors.length === 0 && majors + semver.minor(to) <= upgrade.maxJump;
}

function lacksStop({ upgrade }: Package, listed: readonly string[], from: string, to: string): boolean {
  return upgrade.stops.some((stop) => {
    const offered = listed.some((version) => semver.satisfies(version, stop) && !matchesAny(version, upgrade.skip));
    return !offered && semver.ltr(from, stop) && semver.gtr(to.replace(/-.*/, ''), stop);
  });
}

/** Every allowed path, newer versions first. */
function listAllPaths(pkg: Package, listed: readonly string[], from: string, target: string): string[][] {
  const usable = listed.filter((version) => !semver.prerelease(version) && !matchesAny(version, pkg.upgrade.skip));
  const onward = new Map([[target, [[] as string[]]]]);
  const starts = [from, ...usable.filter((version) => semver.gt(version, from) && semver.lt(version, target))];
  for (const start of starts.reverse()) {
    const nexts = [...onward].filter(([next]) => isAllowed(pkg, listed, start, next));
    onward.set(
      start,
      nexts.flatMap(([next, paths]) => paths.map((path) => [next, ...path])),
    );
  }
  return lacksStop(pkg, listed, from, target) ? [] : (onward.get(from) ?? []);
}

it('takes the shortest allowed path, the newest among equals, and gives a reason where there is none', async () => {
  const outcomes = { planned: 0, refused: 0 };
  await fc.assert(
    fc.property(scenario, ({ pkg, versions, installed, target }) => {
      const { steps, problems } = planPath({ app: createApp({ version: target }), pkg, versions, installed });
      const [best = []] = listAllPaths(pkg, versions, installed, target).sort(
        (left, right) => left.length - right.length,
      );
      expect(steps).toEqual(best);
      expect(problems.length > 0).toBe(best.length === 0);
      expect(problems.filter(({ message }) => /no {2}to land/.test(message))).toEqual([]);
      outcomes[best.length > 0 ? 'planned' : 'refused']++;
    }),
    RUNS,
  );
  expect(Math.min(outcomes.planned, outcomes.refused)).toBeGreaterThan(RUNS.numRuns / 10);
});

it('plans the same path again after any step, whether that step succeeded or failed', async () => {
  await fc.assert(
    fc.property(scenario, ({ pkg, versions, installed, target }) => {
      const request = { app: createApp({ version: target }), pkg, versions };
      const { steps } = planPath({ ...request, installed });
      const [first, ...rest] = steps;
      if (first === undefined) return;
      expect(planPath({ ...request, installed: first }).steps).toEqual(rest);
      expect(planPath({ ...request, installed, attempted: first }).steps).toEqual(steps);
    }),
    RUNS,
  );
});
