import { expect, test } from 'vitest';
import { limitToLeaderVersions } from '../../src/planner/desired/target.ts';
import { findHaltCause, findPromotionCause, formatPromotionCause } from '../../src/planner/gates/promotion.ts';

const HOUR_MS = 3_600_000;
const after = { clusters: ['staging'], soakMs: HOUR_MS, match: ['image'] };
const target = {
  version: '1.2.0',
  content: 'abc',
  values: { parameters: { values: {}, secret: [] }, chartValues: { 'image.tag': 'v7', replicas: 9 } },
};
const getTimeAgo = (ms) => new Date(Date.now() - ms).toISOString();
const leader = {
  phase: 'Synced',
  installed: '1.2.0',
  content: 'abc',
  healthySince: getTimeAgo(2 * HOUR_MS),
  soakConfirmedAt: getTimeAgo(0),
  parameters: { 'image.tag': 'v7', replicas: 1 },
};

test('a leader that has soaked the same version, content and matched values allows the promotion', () => {
  expect(findPromotionCause(after, leader, target)).toBeUndefined();
});

test.each([
  [{ installed: '1.1.0' }, 'otherVersion', 'has 1.1.0 installed, not 1.2.0'],
  [{ attempted: '1.2.0', phase: 'Progressing' }, 'notHealthy', 'is Progressing'],
  [{ phase: 'Degraded' }, 'notHealthy', 'is Degraded'],
  [{ phase: 'Suspended' }, 'notHealthy', 'is Suspended'],
  [{ healthySince: 'yesterday' }, 'notHealthy', 'has 1.2.0 installed, and is Synced'],
  [{ healthySince: getTimeAgo(HOUR_MS / 2) }, 'soaking', 'soaks in cluster "staging" until'],
  [{ soakConfirmedAt: undefined }, 'soaking', 'to confirm it'],
  [{ soakConfirmedAt: getTimeAgo(1.5 * HOUR_MS) }, 'soaking', 'to confirm it'],
  [{ installed: '1.1.0', target: '1.2.0', phase: 'Failed' }, 'failedAtTarget', 'and is Failed'],
  [{ content: 'def' }, 'otherContent', 'other package files'],
  [{ parameters: { 'image.tag': 'v6' } }, 'otherValues', '"v6"'],
])('a leader with %j blocks the promotion: %s', (change, kind, text) => {
  const cause = findPromotionCause(after, { ...leader, ...change }, target);
  expect(cause.kind).toBe(kind);
  expect(formatPromotionCause('staging', '1.2.0', cause)).toContain(text);
});

test('a soak of zero needs no confirmation', () => {
  expect(
    findPromotionCause({ ...after, soakMs: 0 }, { ...leader, soakConfirmedAt: undefined }, target),
  ).toBeUndefined();
});

test.each([
  [{}, undefined],
  [{ soakConfirmedAt: undefined }, undefined],
  [{ phase: 'Suspended' }, undefined],
  [{ phase: 'Progressing', attempted: '1.3.0', target: '1.3.0' }, undefined],
  [{ phase: 'Degraded', installed: '1.3.0', target: '1.3.0', healthySince: undefined }, undefined],
  [{ phase: 'Degraded' }, 'notHealthy'],
  [{ phase: 'Failed' }, 'notHealthy'],
  [{ phase: 'Progressing', attempted: '1.2.0' }, 'notHealthy'],
  [{ phase: 'Progressing', attempted: '1.1.0' }, 'notHealthy'],
  [{ phase: 'Suspended', healthySince: undefined }, 'notHealthy'],
  [{ phase: 'Failed', installed: '1.1.0', target: '1.2.0' }, 'failedAtTarget'],
  [{ installed: '1.1.0' }, 'otherVersion'],
])('between steps, a leader with %j halts the follower: %s', (change, kind) => {
  expect(findHaltCause({ ...leader, ...change }, '1.2.0')?.kind).toBe(kind);
});

test('a leader without a status blocks the promotion', () => {
  expect(findPromotionCause(after, undefined, target)).toEqual({ kind: 'noStatus' });
});

test('a matched name that has no value in either cluster blocks the promotion', () => {
  expect(findPromotionCause({ ...after, match: ['imgae'] }, leader, target)).toEqual({
    kind: 'emptyMatch',
    name: 'imgae',
  });
});

test('a secret below a matched name cannot be compared, so it blocks the promotion', () => {
  const values = { ...target.values, parameters: { values: {}, secret: ['image.token'] } };
  expect(findPromotionCause(after, leader, { ...target, values })).toEqual({ kind: 'secretMatch', name: 'image' });
});

test('patches newer than those that the leader installed are omitted, and older ones remain', () => {
  const steps = [{ version: '1.1.2' }, { version: '1.2.0' }];
  expect(limitToLeaderVersions({ steps }, ['1.0.5', '1.1.0', '1.1.2', '1.1.3', '1.2.0', '1.2.1'], [])).toEqual([
    '1.0.5',
    '1.1.0',
    '1.1.2',
    '1.2.0',
  ]);
});
