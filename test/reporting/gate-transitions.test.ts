import { expect, test } from 'vitest';
import { TransitionDetector } from '../../src/reporting/transitions.ts';
import { buildSyncedStatus } from '../support/statuses.ts';

const buildWaitingStatus = (gate: string, overrides = {}) =>
  buildSyncedStatus('web', { phase: 'Waiting', target: '1.2.0', remaining: ['1.2.0'], wait: { gate }, ...overrides });
const buildPendingStatus = (id: string) =>
  buildWaitingStatus('approval', { approval: { id, from: '1.0.0', version: '1.2.0' } });

test.each([
  ['approval', buildPendingStatus('a')],
  ['frozen', buildWaitingStatus('freeze')],
  ['halted', buildWaitingStatus('halt')],
  ['held', buildWaitingStatus('check')],
])('%s is reported once, also after another gate or a restart', (kind, status) => {
  const detector = new TransitionDetector();
  const other = buildWaitingStatus('dependency');
  expect(detector.detect(buildSyncedStatus('web'), status)).toEqual([{ kind }]);
  expect([...detector.detect(status, other), ...detector.detect(other, status)]).toEqual([]);
  expect(new TransitionDetector().detect(status, status)).toEqual([]);
});

test('a step with new inputs is a new pending approval', () => {
  expect(new TransitionDetector().detect(buildPendingStatus('a'), buildPendingStatus('b'))).toEqual([
    { kind: 'approval' },
  ]);
});
