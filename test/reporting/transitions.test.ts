import { expect, test } from 'vitest';
import { buildStepList, TransitionDetector } from '../../src/reporting/index.ts';
import { buildStepStatus, buildSyncedStatus } from '../support/statuses.ts';

const steps = [
  buildStepStatus('1.0.0', undefined, 'old'),
  buildStepStatus('1.1.0', '1.0.0', 'new'),
  buildStepStatus('1.2.0', '1.1.0', 'new'),
];
const synced = buildSyncedStatus('web', { steps: steps.slice(0, 1) });
const waiting = { ...synced, phase: 'Waiting', commit: 'new', target: '1.2.0', remaining: ['1.1.0', '1.2.0'] };
const first = { ...waiting, phase: 'Progressing', attempted: '1.1.0' };
const failed = { ...first, phase: 'Failed', message: '0 of 3 ready' };
const soaking = { ...waiting, installed: '1.1.0', remaining: ['1.2.0'], steps: steps.slice(0, 2) };
const second = { ...soaking, phase: 'Progressing', attempted: '1.2.0' };
const done = buildSyncedStatus('web', { installed: '1.2.0', target: '1.2.0', commit: 'new', steps });
const blocked = { ...synced, phase: 'Blocked', commit: 'new', target: '2.0.0' };
const degraded = { ...synced, phase: 'Degraded' };
const changing = { ...synced, phase: 'Progressing', commit: 'new', attempted: '1.0.0', remaining: ['1.0.0'] };
const UPGRADE = 'started step-started step-finished step-started step-finished finished';

// The first status is the one stored in the record at process start.
test.each([
  ['an upgrade', [synced, first, { ...first, message: '1 of 3 ready' }, second, done], UPGRADE],
  ['an upgrade that waits for a window and a soak', [synced, waiting, first, soaking, second, done], UPGRADE],
  [
    'a last step saved before its phase',
    [second, { ...done, phase: 'Progressing', remaining: ['1.2.0'] }, done],
    'step-finished finished',
  ],
  ['a restart within a step', [first, first, second], 'step-finished step-started'],
  ['a restart within a soak', [soaking, second], 'step-started'],
  ['a restart while Synced', [done, done], ''],
  ['a restart while Failed', [failed, failed, first, failed], ''],
  ['retries of one failure', [first, failed, { ...failed, message: '1 of 3 ready' }, first, failed], 'failed'],
  ['retries that fail in two ways', [first, failed, { ...failed, phase: 'Blocked' }, failed], 'failed blocked'],
  ['a fix that fails too', [failed, { ...first, commit: 'fix' }, { ...failed, commit: 'fix' }], 'step-started failed'],
  ['a block that is reverted', [synced, blocked, blocked, synced], 'blocked recovered'],
  ['a block that persists across a commit', [synced, blocked, { ...blocked, commit: 'next' }], 'blocked'],
  ['a block for a new reason', [blocked, { ...blocked, commit: 'next', message: 'Another.' }], 'blocked'],
  ['a recurring degradation', [synced, degraded, synced, degraded], 'degraded recovered degraded'],
  ['new parameters', [synced, changing], 'started step-started'],
  ['new inputs that change no object', [synced, { ...synced, commit: 'new' }], ''],
])('%s is reported once', (_, statuses, expected) => {
  const detector = new TransitionDetector();
  const transitions = statuses.slice(1).flatMap((status, index) => detector.detect(statuses[index], status));
  expect(transitions.map(({ kind }) => kind).join(' ')).toBe(expected);
});

test.each([
  ['that is Synced', synced, '1.0.0 done'],
  ['before the first step', waiting, '1.0.0 done, 1.1.0 current, 1.2.0 remaining'],
  ['half-way', second, '1.0.0 done, 1.1.0 done, 1.2.0 current'],
  ['after an upgrade', done, '1.0.0 done, 1.1.0 done, 1.2.0 done'],
  ['with no path', blocked, '1.0.0 done, 2.0.0 current'],
  ['changing parameters', changing, '1.0.0 current'],
  ['never installed', { ...blocked, installed: undefined, target: undefined, steps: [] }, ''],
])('the step list of an app %s', (_, status, expected) => {
  expect(
    buildStepList(status)
      .map(({ version, state }) => `${version} ${state}`)
      .join(', '),
  ).toBe(expected);
});
