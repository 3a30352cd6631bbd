import { afterEach, expect, test } from 'vitest';
import { LIMITS } from '../../../src/api/limits.ts';
import { evaluateHealth, evaluateHealthByRule } from '../../../src/kube/index.ts';
import { listChildProcesses } from '../../support/processes.ts';

const DEFAULT_LIMITS = { ...LIMITS };
afterEach(() => void Object.assign(LIMITS, DEFAULT_LIMITS));

function buildWidgets(count: number) {
  return Array.from({ length: count }, (_, index) => ({
    apiVersion: 'example.com/v1',
    kind: 'Widget',
    metadata: { name: `widget-${index}` },
    status: { index, items: [...Array(60).keys()] },
  }));
}

test('a cheap rule starts no worker', async () => {
  const results = await evaluateHealthByRule(buildWidgets(2), { ready: 'self.status.index == 0' });
  expect(results.map(({ state }) => state)).toEqual(['Healthy', 'Progressing']);
  expect(await listChildProcesses('health-worker')).toEqual([]);
});

test('a rule over many objects gives the same results in a worker', async () => {
  const widgets = buildWidgets(3000);
  const rule = { ready: 'self.status.index % 2 == 0', failed: 'self.status.index % 7 == 0' };
  const results = await evaluateHealthByRule(widgets, rule);
  expect(await listChildProcesses('health-worker')).toHaveLength(1);
  expect(results).toEqual(widgets.map((widget) => evaluateHealth(widget, rule)));
});

test('a costly rule is stopped, and is not evaluated again for the same objects', async () => {
  Object.assign(LIMITS, { healthRuleCpuSeconds: 0.2 });
  const widgets = buildWidgets(200);
  const rule = { ready: 'status.items.all(a, status.items.all(b, status.items.all(c, a + b + c >= 0)))' };
  const expected = Array(200).fill({
    state: 'Progressing',
    reason: expect.stringContaining('0.2 s of CPU time (healthRuleCpuSeconds)'),
  });
  expect(await evaluateHealthByRule(widgets, rule)).toEqual(expected);
  Object.assign(LIMITS, DEFAULT_LIMITS);
  expect(await evaluateHealthByRule(widgets, rule)).toEqual(expected);
});
