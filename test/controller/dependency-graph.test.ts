import { describe, expect, test, vi } from 'vitest';
import { DependencyGraph } from '../../src/controller/dependency-graph.ts';

interface AppState {
  readonly installed?: string;
  /** What the installed version requires. */
  readonly requires?: Record<string, string>;
  /** The requirements of each planned version. */
  readonly steps?: Record<string, Record<string, string>>;
  readonly dependsOn?: readonly { app: string; version?: string }[];
  readonly phase?: string;
  readonly blockedBy?: readonly string[];
  readonly record?: object;
}

function setApp(graph: DependencyGraph, name: string, state: AppState): void {
  const { installed: version, requires, steps = {}, dependsOn = [], phase = 'Synced', blockedBy, record } = state;
  graph.setRecord(name, {
    installed: version && { version, requires, healthySince: '2027-01-01T00:00:00Z' },
    ...record,
  });
  graph.setPlan(
    name,
    Object.entries(steps).map(([version, apps]) => ({ version, rules: { requires: { apps } } })),
    dependsOn,
  );
  graph.setPhase(name, phase, blockedBy);
}

function createGraph(apps: Record<string, AppState>, onChange?: (name: string) => void): DependencyGraph {
  const graph = new DependencyGraph(onChange);
  for (const [name, state] of Object.entries(apps)) setApp(graph, name, state);
  return graph;
}

function buildApp(name: string, ...dependsOn: { app: string; version?: string }[]) {
  return { name, dependsOn, locate: (...keys) => ({ file: `${name}.yaml#${keys.join('.')}` }) };
}

describe('dependsOn', () => {
  const UPGRADING = { installed: '1.0.0', steps: { '2.0.0': {} }, phase: 'Waiting' };

  test.each<[string, AppState, string | undefined, boolean]>([
    ['Synced', { installed: '1.0.0' }, undefined, true],
    ['not installed', { steps: { '1.0.0': {} }, phase: 'Waiting' }, undefined, false],
    ['unhealthy', { record: { installed: { version: '1.0.0' } } }, '1', false],
    ['in a step', { installed: '1.0.0', record: { attempt: {} } }, '1', false],
    ['being uninstalled', { installed: '1.0.0', record: { removal: { state: 'started' } } }, undefined, false],
    ['awaiting confirmation of its removal', { installed: '1.0.0', record: { removal: { state: 'held' } } }, '1', true],
    ['suspended at its target', { installed: '1.0.0', phase: 'Suspended' }, undefined, true],
    ['Blocked', { installed: '1.0.0', phase: 'Blocked' }, undefined, false],
    ['waiting to upgrade', UPGRADING, undefined, false],
    ['waiting to upgrade, within the range', UPGRADING, '1', true],
    ['waiting to upgrade into the range', UPGRADING, '2', false],
    ['waiting for the dependent', { ...UPGRADING, blockedBy: ['web'] }, undefined, true],
  ])('the readiness of a dependency that is %s', (_, db, version, isReady) => {
    const block = createGraph({ db }).findUnready(buildApp('web', { app: 'db', version }));
    expect(block?.app).toBe(isReady ? undefined : 'db');
  });

  test('a dependency with new inputs is not ready until its reconcile ends', () => {
    const graph = createGraph({ db: { installed: '1.0.0' } });
    const web = buildApp('web', { app: 'db' });
    graph.markPlanPending('db');
    expect([graph.isReconciling('db'), graph.findUnready(web)]).toEqual([true, { kind: 'notReady', app: 'db' }]);
    setApp(graph, 'db', { installed: '1.0.0' });
    expect([graph.isReconciling('db'), graph.findUnready(web)]).toEqual([false, undefined]);
  });

  test('a failed dependency is still reported as Failed during its retry', () => {
    const graph = createGraph({ db: { installed: '1.0.0', phase: 'Failed' } });
    graph.setPhase('db', undefined);
    expect(graph.findUnready(buildApp('web', { app: 'db' }))).toEqual({ kind: 'notReady', app: 'db', phase: 'Failed' });
  });

  test('a missing app and a range that no step reaches are unsatisfiable', () => {
    const web = buildApp('web', { app: 'db', version: '2' }, { app: 'db', version: '3' }, { app: 'typo' });
    expect(createGraph({ db: UPGRADING }).findUnsatisfiable(web)).toMatchObject([
      { at: { file: 'web.yaml#dependsOn.1' }, message: "web depends on db 3, and db's target is 2.0.0." },
      { at: { file: 'web.yaml#dependsOn.2' }, message: 'web depends on typo, and there is no app of that name.' },
    ]);
  });

  test('a range is not unsatisfiable while the plan of the dependency is pending or incomplete', () => {
    const graph = createGraph({ db: UPGRADING });
    const web = buildApp('web', { app: 'db', version: '3' });
    graph.markPlanPending('db');
    expect(graph.findUnsatisfiable(web)).toEqual([]);
    graph.setPlan('db', [], undefined);
    expect(graph.findUnsatisfiable(web)).toEqual([]);
  });
});

describe('requires', () => {
  const DEADLOCK = {
    a: { installed: '1.0.0', steps: { '2.0.0': { b: '2' } } },
    b: { installed: '1.0.0', steps: { '2.0.0': { a: '2' } } },
  };

  test('a step waits for the required version to be installed and healthy', () => {
    const graph = createGraph({ db: { installed: '1.0.0' }, web: { steps: { '1.0.0': { db: '2' } } } });
    expect(graph.findBlock(buildApp('web'))).toMatchObject({ kind: 'requirement', app: 'db' });
    setApp(graph, 'db', { record: { installed: { version: '2.0.0' } } });
    expect(graph.findBlock(buildApp('web'))).toEqual({ kind: 'notReady', app: 'db', range: '2' });
    setApp(graph, 'db', { installed: '2.0.0' });
    expect(graph.findBlock(buildApp('web'))).toBeUndefined();
  });

  test('an app cannot leave the range that a dependent requires, until that is deleted', () => {
    const graph = createGraph({
      db: { installed: '1.0.0', steps: { '2.0.0': {} } },
      web: { installed: '1.0.0', requires: { db: '1' } },
    });
    const db = buildApp('db');
    expect(graph.findBlock(db)).toMatchObject({ kind: 'requirement', app: 'web' });
    expect(graph.listAdjacentApps(buildApp('db', { app: 'cache' }))).toEqual(['web', 'cache']);
    expect(graph.findUnsatisfiable(db)).toHaveLength(1);
    graph.delete('web');
    expect([graph.findBlock(db), graph.listAdjacentApps(db), graph.findUnsatisfiable(db)]).toEqual([undefined, [], []]);
  });

  test('steps that require each other are a deadlock, until a plan changes', () => {
    const graph = createGraph(DEADLOCK);
    for (const name of ['a', 'b'])
      expect(graph.findUnsatisfiable(buildApp(name))).toMatchObject([
        { code: 'Requirement', message: expect.stringContaining('wait for each other') },
      ]);
    setApp(graph, 'b', { installed: '1.0.0', steps: { '2.0.0': { a: '>=1' } } });
    expect(graph.findUnsatisfiable(buildApp('a'))).toEqual([]);
  });

  test('no deadlock is reported while the plan of a connected app is pending', () => {
    const graph = createGraph(DEADLOCK);
    expect(graph.findUnsatisfiable(buildApp('a'))).toHaveLength(1);
    graph.markPlanPending('b');
    expect(graph.findUnsatisfiable(buildApp('a'))).toEqual([]);
  });

  test('dependsOn can close a cycle of requirements between first installs', () => {
    const graph = createGraph({
      a: { steps: { '1.0.0': { b: '1' } } },
      b: { steps: { '1.0.0': {} }, dependsOn: [{ app: 'a' }] },
    });
    expect(graph.findUnsatisfiable(buildApp('b', { app: 'a' }))).toMatchObject([
      { message: expect.stringContaining('wait for each other') },
    ]);
  });
});

test('the listener is called only when an app changes', () => {
  const onChange = vi.fn();
  const graph = createGraph({ db: { installed: '1.0.0' } }, onChange);
  onChange.mockClear();
  setApp(graph, 'db', { installed: '1.0.0' });
  expect(onChange).not.toHaveBeenCalled();
  graph.setPhase('db', 'Degraded');
  expect(onChange.mock.calls).toEqual([['db']]);
});
