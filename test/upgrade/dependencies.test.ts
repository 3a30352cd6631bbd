import * as fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import {
  type AppUpgrade,
  findBlockReason,
  findDeadlocks,
  findDependencyCycles,
  satisfies,
} from '../../src/upgrade/index.ts';

const RUNS = { seed: 7, numRuns: 500 };
const NAMES = ['a', 'b', 'c', 'd'];

describe('findDependencyCycles', () => {
  it('names each cycle in order, and not the apps that only wait for one', () => {
    const edges = { waits: ['a'], a: ['b'], b: ['c', 'absent'], c: ['a'], self: ['self'], free: [] };
    const apps = Object.entries(edges).map(([name, dependsOn]) => ({ name, dependsOn }));
    expect(findDependencyCycles(apps)).toEqual([['a', 'b', 'c'], ['self']]);
  });

  it('follows a chain of any length', () => {
    const apps = Array.from({ length: 50_000 }, (_, n) => ({ name: `${n}`, dependsOn: [`${(n + 1) % 50_000}`] }));
    expect(findDependencyCycles(apps).map((cycle) => cycle.length)).toEqual([50_000]);
  });

  it('groups exactly the apps that reach each other', async () => {
    const graphs = fc.array(fc.subarray(NAMES), { minLength: 4, maxLength: 4 });
    const property = fc.property(graphs, (edges) => {
      const isReachable = (from: string, to: string, depth = 4): boolean =>
        depth > 0 && (edges[NAMES.indexOf(from)] ?? []).some((next) => next === to || isReachable(next, to, depth - 1));
      const cycles = findDependencyCycles(NAMES.map((name, index) => ({ name, dependsOn: edges[index] ?? [] })));
      for (const name of NAMES) {
        const group = NAMES.filter((other) => isReachable(name, other) && isReachable(other, name));
        expect(cycles.find((cycle) => cycle.includes(name))?.toSorted() ?? []).toEqual(group);
      }
    });
    await fc.assert(property, RUNS);
  });
});

/** The first stage is the installed one. */
function upgrade(name: string, stages: Record<string, Record<string, string>>): AppUpgrade {
  const [installed, ...steps] = Object.entries(stages).map(([version, requires]) => ({ version, requires }));
  return { name, installed, steps };
}

/** Takes steps, each time the one that `pick` chooses, until none may start. */
function play(upgrades: readonly AppUpgrade[], pick: (turn: number) => number = () => 0) {
  const now = new Map(upgrades.map((one) => [one.name, one]));
  const taken: string[] = [];
  const states: Map<string, AppUpgrade>[] = [];
  for (;;) {
    const all = [...now.values()];
    const free = all.filter((one) => one.steps.length > 0 && !findBlockReason(one, (name) => now.get(name), all));
    const next = free[pick(taken.length) % free.length];
    if (next === undefined) return { taken, states, deadlocks: all.filter(({ steps }) => steps.length > 0) };
    now.set(next.name, { name: next.name, installed: next.steps[0], steps: next.steps.slice(1) });
    taken.push(`${next.name} ${next.steps[0]?.version}`);
    states.push(new Map(now));
  }
}

describe('upgrades that require each other', () => {
  const mesh = upgrade('mesh', { '1.1.0': {}, '1.2.0': {}, '1.3.0': {} });

  it('interleave', () => {
    const web = upgrade('web', {
      '1.0.0': { mesh: '1.1 - 1.2' },
      '2.0.0': { mesh: '1.2 - 1.3' },
      '3.0.0': { mesh: '>=1.3' },
    });
    expect(play([mesh, web]).taken).toEqual(['mesh 1.2.0', 'web 2.0.0', 'mesh 1.3.0', 'web 3.0.0']);
    expect(findDeadlocks([web, mesh]).size).toBe(0);
  });

  it('wait for a step that a dependent has still to take', () => {
    const web = upgrade('web', { '1.0.0': {}, '2.0.0': { mesh: '1.1' }, '3.0.0': {} });
    expect(findBlockReason(mesh, () => undefined, [web])).toEqual({
      app: 'web',
      message: 'mesh cannot go to 1.2.0 while web 2.0.0 requires mesh 1.1.',
    });
  });

  it.each([
    ['a downgrade below the range is held', upgrade('mesh', { '1.1.0': {}, '1.0.0': {} }), 'web'],
    ['a step that starts above the range is not held', upgrade('mesh', { '1.2.0': {}, '1.2.1': {} }), undefined],
    ['a first install is not held', { name: 'mesh', steps: mesh.steps }, undefined],
  ])('%s', (_, one, app) => {
    expect(findBlockReason(one, () => undefined, [upgrade('web', { '1.0.0': { mesh: '1.1' } })])?.app).toBe(app);
  });

  it('are deadlocked, with the cause, where they can never finish', () => {
    const deadlocks = findDeadlocks([
      mesh,
      upgrade('far', { '1.0.0': {}, '2.0.0': { mesh: '>=2' } }),
      upgrade('behind', { '1.0.0': {}, '2.0.0': { far: '2' } }),
      upgrade('lonely', { '1.0.0': {}, '2.0.0': { absent: '*' } }),
      upgrade('hen', { '1.0.0': {}, '2.0.0': { egg: '2' } }),
      upgrade('egg', { '1.0.0': {}, '2.0.0': { hen: '2' } }),
    ]);
    expect(Object.fromEntries(deadlocks)).toEqual({
      far: 'far 2.0.0 requires mesh >=2, and mesh is at 1.3.0. No further step of mesh is planned.',
      behind: expect.stringContaining('far is also blocked: far 2.0.0 requires mesh >=2'),
      lonely: expect.stringContaining('there is no app named absent'),
      hen: expect.stringContaining('hen → egg → hen'),
      egg: expect.stringContaining('hen → egg → hen'),
    });
  });

  const range = fc.constantFrom('*', '>=2', '>=3', '<=2', '<=3', '1 - 2', '2 - 3', '2');
  const upgrades = fc.tuple(
    ...NAMES.map((name) => {
      const requires = fc.dictionary(fc.constantFrom(...NAMES.filter((other) => other !== name)), range, {
        maxKeys: 1,
      });
      return fc
        .array(requires, { minLength: 1, maxLength: 4 })
        .map((stages) => upgrade(name, Object.fromEntries(stages.map((needs, n) => [`${n + 1}.0.0`, needs]))));
    }),
  );
  const order = fc.array(fc.nat(3), { minLength: 16, maxLength: 16 });

  it('end as predicted, in whichever order they run', async () => {
    const property = fc.property(upgrades, order, (all, picks) => {
      const { deadlocks } = play(all, (turn) => picks[turn] ?? 0);
      expect([...findDeadlocks(all).keys()].sort()).toEqual(deadlocks.map(({ name }) => name));
    });
    await fc.assert(property, RUNS);
  });

  it('never break a requirement of a step that was taken', async () => {
    const property = fc.property(upgrades, order, (all, picks) => {
      for (const state of play(all, (turn) => picks[turn] ?? 0).states) {
        const moved = [...state.values()].filter(({ installed }) => installed?.version !== '1.0.0');
        const needs = moved.flatMap(({ installed }) => Object.entries(installed?.requires ?? {}));
        expect(needs.filter(([app, needed]) => !satisfies(state.get(app)?.installed?.version ?? '', needed))).toEqual(
          [],
        );
      }
    });
    await fc.assert(property, RUNS);
  });
});
