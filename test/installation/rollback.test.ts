import { describe, expect, test } from 'vitest';
import { decodeInstallation, encodeInstallation } from '../../src/installation/codec.ts';
import {
  beginAttempt,
  beginRollback,
  buildAppStatus,
  completeRollback,
  createInstallation,
  failRollback,
  findReversibleLimit,
} from '../../src/installation/index.ts';
import { findRollbackRefusal } from '../../src/planner/index.ts';
import { listNextActions } from '../../src/reporting/next-actions.ts';
import { TransitionDetector } from '../../src/reporting/transitions.ts';

const NOW = '2027-01-01T00:00:00.000Z';
const HOOK = [{ kind: 'hook', object: 'Job/migrate' }];

function buildRevision(version) {
  const parameters = { values: {}, immutable: [], pinned: [], secret: [] };
  return { id: version, version, inputs: version, upgrade: true, parameters };
}

/** 1.0.0 is installed, and the step to 1.1.0 has failed. */
function buildFailedRecord(irreversible) {
  const empty = createInstallation('web', 'apps/web.yaml', { repository: 'repo', path: 'apps' });
  const record = beginAttempt({ ...empty, installed: buildRevision('1.0.0') }, buildRevision('1.1.0'), 'key', NOW);
  return { ...record, attempt: { ...record.attempt, irreversible }, report: { phase: 'Failed', message: 'Broken' } };
}

test('an attempt without recorded evidence is not reversible', () => {
  expect(findRollbackRefusal(buildFailedRecord([]))).toBeUndefined();
  expect(findRollbackRefusal(buildFailedRecord(undefined))).toEqual({
    kind: 'irreversible',
    reasons: [{ kind: 'unrecorded' }],
  });
});

test('a rollback and its evidence survive the stored format', () => {
  const record = failRollback(beginRollback(buildFailedRecord(HOOK), 'force', 'Broken', NOW), 'Denied', NOW);
  const decoded = decodeInstallation(JSON.parse(JSON.stringify(encodeInstallation(record))));
  expect(decoded.rollback).toEqual(record.rollback);
  expect(decoded.attempt.irreversible).toEqual(HOOK);
});

describe('the oldest version that needs no consent', () => {
  const buildStep = (from, version, reversible) => ({ from, version, reversible });
  const install = buildStep(undefined, '1.0.0', false);
  test.each([
    ['any', [install, buildStep('1.0.0', '2.0.0', true), buildStep('2.0.0', '3.0.0', true)], '1.0.0'],
    ['any', [install, buildStep('1.0.0', '2.0.0', false), buildStep('2.0.0', '3.0.0', true)], '2.0.0'],
    ['any', [install, buildStep('1.0.0', '3.0.0', undefined)], '3.0.0'],
    ['any', [install, buildStep('1.0.0', '3.0.0', true), buildStep('3.0.0', '3.0.0', false)], '3.0.0'],
    ['any', [buildStep('1.0.0', '3.0.0', true), { from: '4.0.0', version: '3.0.0', rollback: true }], '1.0.0'],
    ['any', [buildStep('1.0.0', '4.0.0', false), buildStep('4.0.0', '3.0.0', true)], '3.0.0'],
    ['directory', [install, buildStep('1.0.0', '3.0.0', true)], '3.0.0'],
  ])('for a source of kind %s and the history %j is %s', (kind, history, expected) => {
    expect(findReversibleLimit({ installed: buildRevision('3.0.0'), history }, { source: { kind } })).toBe(expected);
  });
});

test('the advice names the command for each case', () => {
  const getRecordAdvice = (record) =>
    listNextActions(buildAppStatus(record))
      .map(({ text, command }) => `${text} \`${command}\``)
      .join(' ');
  const started = beginRollback(buildFailedRecord(HOOK), 'force', 'Broken', NOW);
  expect(getRecordAdvice(buildFailedRecord([]))).toContain('commit `version: 1.0.0`, or run: `rungs rollback web`');
  expect(getRecordAdvice(buildFailedRecord(HOOK))).toMatch(/not reversible.*`rungs rollback web --force`/);
  expect(getRecordAdvice({ ...buildFailedRecord([]), installed: undefined })).toContain('no version to go back to');
  expect(getRecordAdvice(completeRollback(started, NOW))).toMatch(/1\.0\.0 is restored.*`rungs retry web`/);
  expect(getRecordAdvice(failRollback(started, 'Denied', NOW))).toContain('`rungs rollback web --force`');
});

test('a rollback is reported once, as a failure and never as a finished step', () => {
  const progressing = { ...buildFailedRecord([]), report: { phase: 'Progressing', message: '' } };
  const started = beginRollback(progressing, 'onFailure', 'Broken', NOW);
  const done = { ...completeRollback(started, NOW), report: { phase: 'Failed', message: 'Rolled back' } };
  const statuses = [progressing, started, started, done, done].map(buildAppStatus);
  const detector = new TransitionDetector();
  const kinds = statuses
    .slice(1)
    .map((status, index) => detector.detect(statuses[index], status).map(({ kind }) => kind));
  expect(kinds).toEqual([['rollback-started'], [], ['rolled-back', 'failed'], []]);
});
