import { execFileSync } from 'node:child_process';
import { expect, test } from 'vitest';
import {
  buildLabelledSteps,
  formatStatuses,
  listFacts,
  listNextActions,
  summarizeApp,
} from '../../src/reporting/index.ts';
import { describeTransition } from '../../src/reporting/transitions.ts';
import { buildSyncedStatus } from '../support/statuses.ts';

const [T0, T1] = ['2027-01-01T00:00:00.000Z', '2027-01-02T00:00:00.000Z'];
const PENDING = { target: '1.1.0', remaining: ['1.1.0'] };
const UNHEALTHY = { unhealthy: ['Deployment/web is missing'] };
const FAILED = { ...PENDING, ...UNHEALTHY, phase: 'Failed', attempted: '1.1.0', failedAt: T0, reversible: true };
const REMOVED = { installed: undefined, target: undefined, removal: { state: 'done', installed: '1.0.0' } };
const ROLLBACK = { state: 'done', from: '1.1.0', to: '1.0.0', started: T1 };
const buildStatus = (fields) => buildSyncedStatus('web', fields);

test.each([
  [{}, 'Synced', undefined, '1.0.0 installed'],
  [{ ...PENDING, phase: 'Waiting', installed: undefined }, 'Waiting', undefined, '1.1.0 next, target'],
  [
    { ...PENDING, ...UNHEALTHY, phase: 'Degraded' },
    'Degraded',
    '1.0.0 is degraded',
    '1.0.0 installed, degraded; 1.1.0 next, target',
  ],
  [{ ...UNHEALTHY, phase: 'Suspended' }, 'Suspended', '1.0.0 is degraded', '1.0.0 installed, degraded'],
  [FAILED, 'Failed', 'the step to 1.1.0 failed', '1.0.0 installed; 1.1.0 failed, target'],
  [{ ...FAILED, phase: 'Suspended' }, 'Suspended', 'the step to 1.1.0 failed', '1.0.0 installed; 1.1.0 failed, target'],
  [
    { ...FAILED, phase: 'Progressing' },
    'Progressing',
    'the step to 1.1.0 failed, and is being retried',
    '1.0.0 installed; 1.1.0 retrying, target',
  ],
  [
    { ...FAILED, phase: 'Progressing', failedAt: undefined },
    'Progressing',
    undefined,
    '1.0.0 installed; 1.1.0 progressing, target',
  ],
  [
    { ...PENDING, phase: 'Failed', rollback: ROLLBACK },
    'Failed',
    'the step to 1.1.0 was rolled back',
    '1.0.0 installed; 1.1.0 rolled back, target',
  ],
  // A backup hook that is running is not the installed version's health.
  [
    { ...PENDING, ...UNHEALTHY, phase: 'Progressing', healthySince: T0 },
    'Progressing',
    undefined,
    '1.0.0 installed; 1.1.0 progressing, target',
  ],
  [{ phase: 'Waiting', remaining: ['1.0.0'] }, 'Waiting', undefined, '1.0.0 installed, change pending'],
  [REMOVED, 'Removed', undefined, ''],
  [{ ...REMOVED, ...PENDING, phase: 'Waiting' }, 'Waiting', undefined, '1.1.0 next, target'],
  [{ ...REMOVED, phase: 'Failed' }, 'Failed', 'it failed', ''],
])('status %# has its state, attention and path', (fields, state, attention, path) => {
  const status = buildStatus(fields);
  const labels = buildLabelledSteps(status).map(({ version, label }) => `${version} ${label}`);
  expect({ ...summarizeApp(status), path: labels.join('; ') }).toMatchObject({ state, attention, path });
});

test("a failure from an earlier release's status file does not show healthySince", () => {
  const facts = Object.fromEntries(listFacts(buildStatus({ ...FAILED, healthySince: T0, retryAt: T1 })));
  expect(facts).toMatchObject({ 'Failed at': T0, 'Next retry': T1 });
  expect(facts).not.toHaveProperty('Healthy since');
});

test('the table names a problem that the phase does not show', () => {
  const suspended = buildSyncedStatus('db', { ...UNHEALTHY, phase: 'Suspended', message: 'Suspended.' });
  expect(formatStatuses([buildStatus({ ...REMOVED, message: 'Removed.' }), suspended]).split('\n')).toEqual([
    'APP  PHASE      INSTALLED         TARGET  MESSAGE',
    'db   Suspended  1.0.0 (degraded)  1.0.0   Suspended.',
    'web  Removed    not installed     -       Removed.',
    '',
    'db needs attention: 1.0.0 is degraded.',
  ]);
});

test.each([
  [FAILED, ['rungs retry web', 'rungs rollback web']],
  [{ ...FAILED, installed: undefined }, ['rungs retry web']],
  [
    { ...FAILED, reversible: false, rollback: { ...ROLLBACK, state: 'failed' } },
    ['rungs rollback web --force', 'rungs retry web'],
  ],
  [
    { ...UNHEALTHY, phase: 'Suspended', suspendedBy: 'command', namespace: 'shop' },
    ['kubectl -n shop get pods', 'rungs resume web'],
  ],
  [{ phase: 'Suspended', suspendedBy: 'file' }, []],
  [{ phase: 'Waiting', wait: { gate: 'confirmation', command: 'echo other' } }, ['rungs remove web']],
  [
    { phase: 'Waiting', wait: { gate: 'halt', cluster: 'eu' } },
    ['rungs status --repo "$(git remote get-url origin)" web --cluster eu'],
  ],
])('status %# has its commands', (fields, expected) => {
  expect(listNextActions(buildStatus(fields)).flatMap(({ command }) => command ?? [])).toEqual(expected);
});

test.each([
  ["it's $HOME `x` *", ['retry', "it's $HOME `x` *", '--context', 'my cluster', '--system-namespace', 'ops']],
  ['--force', ['retry', '--context', 'my cluster', '--system-namespace', 'ops', '--', '--force']],
])('a shell passes the app name %s as one argument', (app, expected) => {
  const [{ command }] = listNextActions(buildSyncedStatus(app, FAILED), {
    context: 'my cluster',
    systemNamespace: 'ops',
  });
  const output = execFileSync('/bin/sh', ['-c', `rungs() { printf '%s\\n' "$@"; }; ${command}`], { encoding: 'utf8' });
  expect(output.trimEnd().split('\n')).toEqual(expected);
});

test.each([
  [{ ...UNHEALTHY, phase: 'Degraded' }, 'it is degraded'],
  [{ ...FAILED, attempted: 'unversioned' }, 'the step failed'],
  [{ ...FAILED, attempted: 'unversioned', reversible: false }, 'the step failed'],
  [{ phase: 'Failed', rollback: { ...ROLLBACK, from: 'unversioned', to: 'unversioned' } }, 'the step was rolled back'],
])('the sentences about an app with `path` name no version: %j', (fields, attention) => {
  const status = buildStatus({ ...fields, installed: 'unversioned', target: 'unversioned', remaining: [] });
  expect(summarizeApp(status).attention).toBe(attention);
  const transitions = ['finished', 'failed', 'rolled-back'].map((kind) => describeTransition({ kind }, status));
  expect(JSON.stringify([listNextActions(status), transitions])).not.toContain('unversioned');
});
