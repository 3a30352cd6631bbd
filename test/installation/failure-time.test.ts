import { expect, test } from 'vitest';
import { buildAppStatus } from '../../src/installation/index.ts';
import {
  beginAttempt,
  beginUninstall,
  completeStep,
  completeUninstall,
  createInstallation,
  recordLostVersions,
  setReport,
} from '../../src/installation/transitions.ts';

const [T0, T1, T2] = ['01', '02', '03'].map((day) => `2027-01-${day}T00:00:00.000Z`);
const parameters = { values: {}, immutable: [], pinned: [], secret: [] };
const buildRevision = (version) => ({ id: version, version, inputs: version, upgrade: true, parameters });
const EMPTY = createInstallation('web', 'apps/web.yaml', { repository: '', path: 'apps' });
const INSTALLED = completeStep(EMPTY, buildRevision('1.0.0'), T0);
const FAILURE = { phase: 'Failed', message: 'Not healthy', retryAt: T2 };
const FAILED = setReport(beginAttempt(INSTALLED, buildRevision('1.1.0'), 'key', T1), FAILURE, T1);

test('a failed step has its failure and retry times, and no healthySince', () => {
  expect(buildAppStatus(FAILED)).toMatchObject({ failedAt: T1, retryAt: T2, healthySince: undefined });
});

test.each(['Failed', 'Progressing', 'Suspended', 'Blocked'])('failedAt is unchanged by a later %s report', (phase) => {
  const resumed = beginAttempt(FAILED, buildRevision('1.1.0'), 'key', T2);
  const { failedAt, retryAt } = setReport(resumed, { ...FAILURE, phase }, T2).report;
  expect([failedAt, retryAt]).toEqual([T1, phase === 'Failed' ? T2 : undefined]);
});

test.each([
  ['completes', completeStep(FAILED, buildRevision('1.1.0'), T2)],
  ['is superseded', beginAttempt(FAILED, buildRevision('1.1.1'), 'key', T2)],
  ['soaks', setReport(FAILED, { phase: 'Waiting', message: '', wait: { gate: 'soak' } }, T2)],
])('failedAt is cleared when the step %s', (_, record) => {
  expect(record.report.failedAt).toBeUndefined();
});

test('a removed app reports no version, and a lost record still recovers both', () => {
  const status = buildAppStatus(completeUninstall(beginUninstall(FAILED)));
  expect(status).toMatchObject({ installed: undefined, attempted: undefined, removal: { state: 'done' } });
  expect(recordLostVersions(EMPTY, status, undefined).lostVersions).toEqual({ installed: '1.0.0', attempted: '1.1.0' });
});
