import { expect, test } from 'vitest';
import { decodeInstallation, encodeInstallation } from '../../src/installation/codec.ts';
import {
  beginPreparation,
  getPreparedRevisionId,
  recordBackup,
  setMigrationCheckpoint,
} from '../../src/installation/preparation.ts';
import { beginRollback, completeRollback } from '../../src/installation/rollback.ts';
import { buildAppStatus } from '../../src/installation/status.ts';
import {
  beginAttempt,
  beginHook,
  completeHook,
  completeStep,
  createInstallation,
} from '../../src/installation/transitions.ts';

const NOW = '2027-01-01T00:00:00.000Z';
const HOUR_MS = 3_600_000;
const SNAPSHOT = { kind: 'VolumeSnapshot', namespace: 'db', name: 'data-1', pvc: 'data' };

function buildRevision(version) {
  const parameters = { values: {}, immutable: [], pinned: [], secret: [] };
  return { id: `id-${version}`, version, inputs: version, upgrade: true, parameters };
}

const installed = completeStep(
  createInstallation('db', 'db.yaml', { repository: 'r', path: 'apps' }),
  buildRevision('1.0.0'),
  NOW,
);
const prepared = recordBackup(completeHook(beginPreparation(installed, buildRevision('1.1.0'), NOW), 'dump'), SNAPSHOT);
const attempted = beginAttempt(prepared, buildRevision('1.1.0'), 'key', NOW);

test('a preparation survives the codec', () => {
  const record = setMigrationCheckpoint(beginHook(prepared, 'next'), {
    crdSpec: 'uid/2',
    continueToken: 'token',
    objectCount: 250,
  });
  expect(decodeInstallation(JSON.parse(JSON.stringify(encodeInstallation(record)))).preparation).toEqual(
    record.preparation,
  );
});

test('a held step resumes its backup for a day, or for as long as its hook runs', () => {
  const getIdAfter = (record, hours) => getPreparedRevisionId(record, '1.1.0', Date.parse(NOW) + hours * HOUR_MS);
  expect([getIdAfter(prepared, 23), getIdAfter(prepared, 25)]).toEqual(['id-1.1.0', undefined]);
  expect(getIdAfter(beginHook(prepared, 'next'), 25)).toBe('id-1.1.0');
});

test('a step does not claim the backup of another that never began', () => {
  expect(beginPreparation(prepared, buildRevision('1.1.1'), NOW).preparation.backups).toBeUndefined();
  expect(beginAttempt(prepared, buildRevision('1.0.0'), 'key', NOW).preparation).toBeUndefined();
});

test('a backup hook is no upgrade hook', () => {
  expect(completeStep(attempted, buildRevision('1.1.0'), NOW).history.at(-1).ranHooks).toBe(false);
});

test('a rollback records the backup, and the next attempt takes a new one', () => {
  const record = completeRollback(beginRollback(attempted, 'onFailure', 'unhealthy', NOW), NOW);
  expect(buildAppStatus(record).steps.at(-1).backups).toEqual([
    { ...SNAPSHOT, version: '1.0.0', restore: expect.stringContaining('name: data-1') },
  ]);
  expect(getPreparedRevisionId(record, '1.1.0', Date.parse(NOW))).toBeUndefined();
});
