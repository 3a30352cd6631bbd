import { expect, test } from 'vitest';
import { selectExpiredSnapshots } from '../../src/executor/tasks/snapshots.ts';

function buildSnapshot(name, day, { pvc = 'data', status = { readyToUse: true }, annotations = {} } = {}) {
  return {
    apiVersion: 'snapshot.storage.k8s.io/v1',
    kind: 'VolumeSnapshot',
    metadata: { name, namespace: 'db', annotations: { 'rungs.dev/backup-time': `2027-01-0${day}`, ...annotations } },
    spec: { source: { persistentVolumeClaimName: pvc } },
    status,
  };
}

test('keep counts the ready snapshots of each PVC, and spares the new one even if its clock was behind', () => {
  const current = buildSnapshot('current', 1);
  const existing = [
    current,
    buildSnapshot('oldest', 2),
    buildSnapshot('previous', 3),
    buildSnapshot('pending', 4, { status: { readyToUse: false } }),
    buildSnapshot('failed', 5, { status: { error: { message: 'quota' } } }),
    buildSnapshot('annotated', 1, { annotations: { 'rungs.dev/keep': 'true' } }),
    buildSnapshot('undated', 1, { annotations: { 'rungs.dev/backup-time': undefined } }),
    buildSnapshot('of-a-deleted-pvc', 1, { pvc: 'other' }),
  ];
  expect(selectExpiredSnapshots(existing, [current], 2, []).map(({ metadata }) => metadata.name)).toEqual([
    'oldest',
    'failed',
  ]);
});

test('keep spares the snapshots of both versions of the step, and no others', () => {
  const current = buildSnapshot('data-1-1-0-cccccccccc', 6);
  const existing = [
    current,
    buildSnapshot('data-0-9-0-aaaaaaaaaa', 1),
    buildSnapshot('data-1-0-0-aaaaaaaaaa', 2),
    buildSnapshot('data-1-1-0-rc-1-aaaaaaaaaa', 3),
    buildSnapshot('data-1-1-0-aaaaaaaaaa', 4),
    buildSnapshot('data-1-1-0-bbbbbbbbbb', 5, { status: { error: { message: 'quota' } } }),
  ];
  expect(
    selectExpiredSnapshots(existing, [current], 1, ['1.1.0', '1.0.0']).map(({ metadata }) => metadata.name),
  ).toEqual(['data-1-1-0-rc-1-aaaaaaaaaa', 'data-0-9-0-aaaaaaaaaa', 'data-1-1-0-bbbbbbbbbb']);
});
