import { expect, test } from 'vitest';
import { evaluatePredicate } from '../../src/planner/checks/predicate.ts';

function buildVolumes(states: readonly (string | undefined)[], spec = {}): string[] {
  return states.map((state, index) => {
    const metadata = { name: `v${index}`, namespace: 'storage' };
    return JSON.stringify({ apiVersion: 'example.com/v1', kind: 'Volume', metadata, spec, status: state && { state } });
  });
}

const ALL_HEALTHY = 'objects.all(v, v.status.state == "healthy")';

test.each([
  ['value / 100 < 0.05', 7, false],
  ['value == 0 && value == 0.0 && value < 1', 0, true],
  ['value', 1, 'The result is not true or false.'],
])('`%s` at %d gives %j', (expression, value, outcome) => {
  expect(evaluatePredicate({ expression, value })).toEqual({ outcome });
});

test('the first three objects that break a condition are named', () => {
  const objects = buildVolumes(['healthy', 'faulted', 'faulted', 'healthy', 'faulted', 'faulted']);
  expect(evaluatePredicate({ expression: ALL_HEALTHY, objects })).toEqual({
    outcome: false,
    objectNames: ['Volume/v1 in storage', 'Volume/v2 in storage', 'Volume/v4 in storage'],
    hasMoreObjects: true,
  });
  expect(evaluatePredicate({ expression: 'size(objects) > 10', objects })).toEqual({ outcome: false });
});

test('an object without the field leaves no result, and is named', () => {
  const objects = buildVolumes(['healthy', undefined]);
  expect(evaluatePredicate({ expression: ALL_HEALTHY, objects })).toMatchObject({
    outcome: 'No such key: status.',
    objectNames: ['Volume/v1 in storage'],
  });
  const expression = 'objects.all(v, v.?status.state.orValue("") != "faulted")';
  expect(evaluatePredicate({ expression, objects })).toEqual({ outcome: true });
});

test('the cost limit allows one pass over a large list, and stops a quadratic expression', () => {
  const objects = buildVolumes(Array(2000).fill('healthy'), { padding: 'x'.repeat(4000) });
  expect(evaluatePredicate({ expression: ALL_HEALTHY, objects })).toEqual({ outcome: true });
  const { outcome } = evaluatePredicate({ expression: 'objects.all(a, objects.all(b, a != null))', objects });
  expect(outcome).toMatch(/costs more than the limit/);
});
