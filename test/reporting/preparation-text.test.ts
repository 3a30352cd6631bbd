import { expect, test } from 'vitest';
import { formatMarkdown } from '../../src/reporting/plan-markdown.ts';
import { formatPlans } from '../../src/reporting/plan-text.ts';
import { formatStatus } from '../../src/reporting/status-text.ts';
import { describeTransition } from '../../src/reporting/transitions.ts';
import { buildStepStatus, buildSyncedStatus } from '../support/statuses.ts';

const migrations = [{ crd: 'volumes.longhorn.io', from: ['v1beta1'], to: 'v1beta2', objects: 12 }];
const backups = [{ version: '1.0.0', kind: 'Job', namespace: 'db', name: 'dump-1', restore: 'Run pg_restore.' }];

test('a plan lists snapshots and migrations, as text and as Markdown', () => {
  const pvcs = [{ group: '', kind: 'PersistentVolumeClaim', namespace: 'db', name: 'data' }];
  const snapshots = { volumeSnapshotClass: 'csi', keep: 3, pvcs };
  const steps = [{ version: '1.1.0', changes: [], unchanged: 1, hooks: [], snapshots, migrations }];
  const app = { app: 'db', action: 'walk', installed: '1.0.0', steps, waits: [], notes: [], problems: [] };
  const markdown = formatMarkdown([{ cluster: 'prod', path: 'apps', basis: 'live', notes: [], apps: [app] }]);
  expect(markdown).toContain('1 snapshot, 1 storage migration');
  for (const text of [formatPlans([app]), markdown]) {
    expect(text).toContain('snapshot PersistentVolumeClaim/data in db (class csi, keep 3)');
    expect(text).toContain('migrate storage: 12 objects of volumes.longhorn.io from v1beta1 to v1beta2');
  }
});

test('the status and the notifications name the backups and migrations', () => {
  const steps = [{ ...buildStepStatus('1.1.0', '1.0.0', 'new'), backups, migrations }];
  const synced = buildSyncedStatus('db', { installed: '1.1.0', commit: 'new', steps });
  expect(formatStatus(synced)).toMatch(
    /1\.0\.0: Job\/dump-1 in db\n +Run pg_restore\..*1\.1\.0: 12 objects of volumes/s,
  );
  expect(describeTransition({ kind: 'finished' }, synced)).toBe(
    'Reached 1.1.0 (backed up as Job/dump-1 in db; migrated 12 objects of 1 CRD)',
  );
  const failed = buildSyncedStatus('db', { phase: 'Failed', attempted: '1.1.0', message: 'Not healthy', backups });
  expect(describeTransition({ kind: 'failed' }, failed)).toBe(
    'Failed at 1.1.0 (backed up as Job/dump-1 in db): Not healthy',
  );
});
