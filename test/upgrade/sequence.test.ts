import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { type Move, planSequence, type SequenceApp } from '../../src/upgrade/sequence.ts';

interface TestApp extends SequenceApp {
  readonly name: string;
}

/** The tested minors, and the lowest that the release requires. */
type Range = readonly [min: number, max: number, required?: number];

function createApp(name: string, ranges: readonly Range[], { maxJump = 1, firstMinor = 0, index = -1 } = {}): TestApp {
  return {
    name,
    releases: ranges.map(([min, max, required = 0], offset) => ({
      version: `1.${firstMinor + offset}.0`,
      isTested: (kubernetes) => min <= kubernetes && kubernetes <= max,
      isAllowed: (kubernetes) => kubernetes >= required,
    })),
    lockstep: index < 0 ? undefined : { group: 'mesh', index },
    allowsStep: (from, to) => to - from <= maxJump,
  };
}

function formatMoves(apps: readonly TestApp[], current: number, target: number): string[] {
  return planSequence(apps, current, target).moves.map((move) =>
    'app' in move ? `${move.app.name} ${move.version}` : `kubernetes ${move.kubernetes}`,
  );
}

test('an app that is out of range moves first, and the others as late as they can', () => {
  const inRange = createApp('a', [
    [33, 34],
    [34, 35],
    [35, 36],
    [36, 37],
  ]);
  const behind = createApp('b', [
    [29, 32],
    [30, 33],
    [31, 36],
  ]);
  expect(formatMoves([inRange, behind], 34, 36)).toEqual([
    ...['b 1.1.0', 'b 1.2.0', 'a 1.1.0', 'kubernetes 35'],
    ...['a 1.2.0', 'kubernetes 36'],
  ]);
});

test('an app that may skip releases still stops at one that spans each Kubernetes upgrade', () => {
  const app = createApp(
    'a',
    [
      [30, 33],
      [31, 34],
      [32, 34],
      [34, 37],
    ],
    { maxJump: 9 },
  );
  expect(formatMoves([app], 33, 35)).toEqual(['a 1.2.0', 'kubernetes 34', 'a 1.3.0', 'kubernetes 35']);
});

test('Kubernetes moves toward an app that is too new for it', () => {
  expect(formatMoves([createApp('a', [[36, 37]])], 34, 35)).toEqual(['kubernetes 35']);
});

test('a lockstep group takes each minor in its order, after a member that is behind has caught up', () => {
  const ranges: Range[] = [
    [30, 33],
    [31, 34],
    [32, 34],
    [33, 35],
  ];
  const apps = [
    createApp('plane', ranges, { index: 1 }),
    createApp('base', ranges.slice(1), { firstMinor: 1, index: 0 }),
  ];
  expect(formatMoves(apps, 34, 35)).toEqual([
    ...['plane 1.1.0', 'base 1.2.0', 'plane 1.2.0'],
    ...['base 1.3.0', 'plane 1.3.0', 'kubernetes 35'],
  ]);
});

test.each<[string, Range[], number, number | undefined]>([
  ['noTestedRelease', [[33, 35]], 36, 35],
  ['noTestedRelease', [[30, 33]], 34, undefined],
  [
    'noOverlap',
    [
      [34, 34],
      [35, 36],
    ],
    35,
    34,
  ],
  [
    'noPath',
    [
      [34, 34],
      [35, 35],
      [34, 36],
    ],
    35,
    34,
  ],
  [
    'noPath',
    [
      [30, 31],
      [35, 36, 35],
      [34, 36],
    ],
    34,
    undefined,
  ],
])('the obstacle is %s for the ranges %j', (reason, ranges, kubernetes, reached) => {
  const app = createApp('a', ranges);
  const result = planSequence([app], 34, 36);
  expect(result.obstacles).toEqual([{ app, kubernetes, reason }]);
  expect(result.reached).toBe(reached);
});

const CURRENT = 3;
const UNTESTED_COST = 1000;

interface State {
  readonly kubernetes: number;
  readonly indexes: readonly number[];
}

function isInRange({ releases }: TestApp, index: number, kubernetes: number): boolean {
  return releases[index].isTested(kubernetes) && releases[index].isAllowed(kubernetes);
}

function isTooNew(app: TestApp, index: number, kubernetes: number): boolean {
  const isLater = [1, 2, 3, 4, 5, 6, 7, 8].some((offset) => isInRange(app, 0, kubernetes + offset));
  return index === 0 && isLater && !isInRange(app, 0, kubernetes);
}

/** The rules, stated over the whole cluster: each legal move from `state`, with its cost. */
function listLegalMoves(apps: TestApp[], { kubernetes, indexes }: State): [Move<TestApp>, State, number][] {
  const moves: [Move<TestApp>, State, number][] = [];
  const group = apps.flatMap(({ lockstep }, index) => (lockstep ? { rank: lockstep.index, at: indexes[index] } : []));
  for (const [appIndex, app] of apps.entries()) {
    const from = indexes[appIndex];
    for (let to = from + 1; to < app.releases.length; to++) {
      const rank = app.lockstep?.index;
      const isInStep = rank === undefined || group.every((one) => one.at === (one.rank < rank ? to : from));
      const leavesRange = isInRange(app, from, kubernetes) && !isInRange(app, to, kubernetes);
      if (!isInStep || leavesRange || !app.allowsStep(from, to) || !app.releases[to].isAllowed(kubernetes)) continue;
      const cost = isInRange(app, to, kubernetes) ? 1 : UNTESTED_COST;
      moves.push([
        { app, version: app.releases[to].version },
        { kubernetes, indexes: indexes.with(appIndex, to) },
        cost,
      ]);
    }
  }
  const spansUpgrade = (app: TestApp, index: number): boolean =>
    isTooNew(app, indexes[index], kubernetes) ||
    (isInRange(app, indexes[index], kubernetes) && isInRange(app, indexes[index], kubernetes + 1));
  if (apps.every(spansUpgrade) && group.every(({ at }) => at === group[0].at))
    moves.push([{ kubernetes: kubernetes + 1 }, { kubernetes: kubernetes + 1, indexes }, 0]);
  return moves;
}

function isFinal(apps: TestApp[], { kubernetes, indexes }: State, target: number): boolean {
  const groupIndexes = new Set(indexes.filter((_, index) => apps[index].lockstep));
  const isSettled = (app: TestApp, index: number): boolean =>
    isInRange(app, indexes[index], kubernetes) || isTooNew(app, indexes[index], kubernetes);
  return kubernetes === target && groupIndexes.size <= 1 && apps.every(isSettled);
}

/** Searches every interleaving of all apps. Infinity if none reaches `target`. */
function findLowestCost(apps: TestApp[], target: number): number {
  const costs = new Map<string, number>();
  const search = (state: State): number =>
    costs.getOrInsertComputed(JSON.stringify(state), () => {
      if (state.kubernetes > target) return Number.POSITIVE_INFINITY;
      if (isFinal(apps, state, target)) return 0;
      return Math.min(...listLegalMoves(apps, state).map(([, next, cost]) => cost + search(next)));
    });
  return search({ kubernetes: CURRENT, indexes: apps.map(() => 0) });
}

const rangesArbitrary = fc
  .array(fc.tuple(fc.integer({ min: -1, max: 1 }), fc.nat(3), fc.nat(7)), { minLength: 1, maxLength: 5 })
  .map((rows) =>
    rows.map(([shift, width, required], index): Range => {
      const min = 2 + Math.floor(index * 0.7) + shift;
      return [min, min + width + Number(index > 0), required === 0 ? min + 1 : 0];
    }),
  );

const appsArbitrary = fc
  .tuple(
    fc.array(fc.tuple(rangesArbitrary, fc.constantFrom(1, 1, 2, 9)), { maxLength: 2 }),
    fc.option(rangesArbitrary, { freq: 2 }),
  )
  .map(([single, group]) => [
    ...single.map(([ranges, maxJump], index) => createApp(`app${index}`, ranges, { maxJump })),
    ...(group ? [1, 0].map((index) => createApp(`member${index}`, group, { index })) : []),
  ]);

test('a sequence is legal and shortest, and is missing only where a search of all orders finds none', async () => {
  const counts = { complete: 0, partial: 0, none: 0 };
  const property = fc.property(appsArbitrary, fc.integer({ min: CURRENT, max: CURRENT + 3 }), (apps, target) => {
    const { reached = CURRENT - 1, moves, obstacles } = planSequence(apps, CURRENT, target);
    expect(obstacles.length === 0).toBe(reached === target);
    if (reached < target) expect(findLowestCost(apps, reached + 1)).toBe(Number.POSITIVE_INFINITY);
    counts[reached === target ? 'complete' : reached < CURRENT ? 'none' : 'partial']++;
    if (reached < CURRENT) return;

    let state: State = { kubernetes: CURRENT, indexes: apps.map(() => 0) };
    let totalCost = 0;
    for (const move of moves) {
      const legal = listLegalMoves(apps, state).find(
        ([candidate]) => JSON.stringify(candidate) === JSON.stringify(move),
      );
      if (legal === undefined) throw new Error(`${JSON.stringify(move)} is illegal in ${JSON.stringify(state)}.`);
      const hasAppBehind = apps.some(
        (app, index) =>
          !isInRange(app, state.indexes[index], state.kubernetes) &&
          !isTooNew(app, state.indexes[index], state.kubernetes),
      );
      if (hasAppBehind && 'app' in move)
        expect(isInRange(move.app, state.indexes[apps.indexOf(move.app)], state.kubernetes)).toBe(false);
      state = legal[1];
      totalCost += legal[2];
    }
    expect(isFinal(apps, state, reached)).toBe(true);
    expect(totalCost).toBe(findLowestCost(apps, reached));
  });
  await fc.assert(property, { seed: Number(process.env.SEQUENCE_SEED ?? 1), numRuns: 1000 });
  expect(Math.min(...Object.values(counts))).toBeGreaterThan(20);
});
