import { expect, test } from 'vitest';
import { buildAppFiles, buildPackages, commitAndExpect, mapAppsTo } from '../support/apps.ts';
import { createNamespace, grantPermissions, listNames, waitForStatus } from '../support/cluster-objects.ts';
import { createTestEnvironment } from '../support/environment.ts';
import {
  buildHookJob,
  buildHookMetadata,
  FAIL_ANNOTATIONS,
  HOLD_ANNOTATIONS,
  releasePod,
  waitForRunningPod,
} from '../support/hooks.ts';
import {
  buildConfigMap,
  buildCrd,
  buildJob,
  buildPackage,
  buildPackageFiles,
  buildPvc,
  buildStatefulSetWithPvcs,
} from '../support/manifests.ts';
import { runPlan } from '../support/plan.ts';
import { commitAndCaptureWrites, commitAndSync, expectNoOpSync } from '../support/sync.ts';

const SNAPSHOT = 'VolumeSnapshot@snapshot.storage.k8s.io/v1';
const FAILING_JOB = { pod: FAIL_ANNOTATIONS, spec: { backoffLimit: 0 } };
const BACKUP_KEY = 'backup: {volumeSnapshotClass: standard, keep: 2}\n';

/** Names without the token that makes them unique. */
function listBackupNames(backups = []) {
  return backups.map(({ name }) => name.replace(/-[0-9a-f]{10}$/, ''));
}

async function listSnapshotNames(env) {
  return listBackupNames((await env.kube.list(SNAPSHOT)).map(({ metadata }) => metadata));
}

test('each version step backs up first, and keep deletes only the oldest snapshots of this app', {
  timeout: 240_000,
}, async () => {
  const env = await createTestEnvironment();
  const dump = buildHookJob('dump', 'backup', 'dump');
  dump.metadata.annotations['rungs.dev/restore'] = 'Run pg_restore.';
  const files = buildPackageFiles('db', ['1.0.0', '1.1.0', '1.2.0', '1.3.0'], (version) => [
    buildStatefulSetWithPvcs('db', 'db'),
    buildPvc('uploads'),
    buildConfigMap('db', { version }),
    dump,
  ]);
  await commitAndSync(env, { ...files, ...env.buildAppFile('db', '1.0.0', BACKUP_KEY) });
  const patch = 'patches: [{target: ConfigMap/db, merge: {data: {a: b}}}]';
  await commitAndSync(env, env.buildAppFile('db', '1.0.0', BACKUP_KEY + patch));
  expect([await listSnapshotNames(env), await listNames(env, 'Job')]).toEqual([[], []]);
  await env.kube.create(buildPvc('unrelated'));
  const spec = { source: { persistentVolumeClaimName: 'uploads' } };
  await env.kube.create({
    apiVersion: 'snapshot.storage.k8s.io/v1',
    kind: 'VolumeSnapshot',
    metadata: { name: 'manual' },
    spec,
  });

  await env.repo.commit(env.buildAppFile('db', '1.3.0', BACKUP_KEY));
  for (const args of [['--live'], []]) {
    const { steps } = (await runPlan(env, ...args)).apps.db;
    expect(
      steps.map(({ snapshots, hooks }) => [snapshots.pvcs.map(({ name }) => name), hooks.map(({ when }) => when)]),
    ).toEqual(Array(3).fill([['data-db-0', 'uploads'], ['backup']]));
  }
  const { writes } = await commitAndCaptureWrites(env, {});
  const stepWrites = ['patch jobs', 'patch volumesnapshots', 'patch volumesnapshots'];
  expect(writes.map((write) => write.split('/')[0])).toEqual([
    ...[...stepWrites, 'patch configmaps'],
    ...[...stepWrites, 'patch configmaps'],
    ...[...stepWrites, 'delete volumesnapshots', 'delete volumesnapshots', 'patch configmaps'],
  ]);
  expect(await listSnapshotNames(env)).toEqual([
    'data-db-0-1-1-0',
    'data-db-0-1-2-0',
    'manual',
    'uploads-1-1-0',
    'uploads-1-2-0',
  ]);
  const { steps } = await env.readStatusFile('db');
  expect(steps.map(({ backups }) => listBackupNames(backups))).toEqual([
    [],
    [],
    ['dump'],
    ['dump', 'data-db-0-1-1-0', 'uploads-1-1-0'],
    ['dump', 'data-db-0-1-2-0', 'uploads-1-2-0'],
  ]);
  expect(await listNames(env, 'Job')).toEqual(
    steps
      .slice(2)
      .map(({ backups }) => backups[0].name)
      .sort(),
  );
  const { stdout } = await env.runCli('status', 'db');
  expect(stdout).toMatch(/1\.2\.0: Job\/dump-\w+ in \w+\n +Run pg_restore\./);
  expect(stdout).toContain(`kind: VolumeSnapshot, name: ${steps[4].backups[1].name}}`);
  await expectNoOpSync(env);
});

test('a failed backup stops the step before any other write, and the commit can be reverted', {
  timeout: 240_000,
}, async () => {
  const env = await createTestEnvironment();
  const buildVersions = (app, hooks = []) => ({
    '1.0.0': [buildPvc(app), buildConfigMap(app, { version: '1' })],
    '1.1.0': [
      buildPvc(app),
      buildConfigMap(app, { version: '2' }),
      buildCrd('Widget', `${app}.${env.id}.example.com`),
      ...hooks,
    ],
  });
  const apps = ['job', 'skipped', 'snapshot', 'unknown', 'limited'];
  await grantPermissions(env, 'deployer', { configmaps: ['*'], persistentvolumeclaims: ['*'] });
  const packages = Object.fromEntries(apps.map((app) => [app, buildVersions(app)]));
  for (const app of ['job', 'skipped'])
    packages[app] = buildVersions(app, [buildHookJob('dump', 'backup', 'dump', FAILING_JOB)]);
  await commitAndSync(env, { ...buildPackages(packages), ...buildAppFiles(env, apps, '1.0.0') });
  await env.kube.patch('PersistentVolumeClaim', 'snapshot', { metadata: { annotations: FAIL_ANNOTATIONS } });

  const { apps: statuses, writes } = await commitAndCaptureWrites(
    env,
    {
      ...buildAppFiles(env, ['job', 'skipped'], '1.1.0'),
      ...env.buildAppFile('snapshot', '1.1.0', BACKUP_KEY),
      ...env.buildAppFile('unknown', '1.1.0', 'backup: {volumeSnapshotClass: missing}'),
      ...env.buildAppFile('limited', '1.1.0', `${BACKUP_KEY}serviceAccount: deployer`),
    },
    1,
  );
  expect(writes.map((write) => write.split('/')[0]).sort()).toEqual([
    'patch jobs',
    'patch jobs',
    'patch volumesnapshots',
  ]);
  expect(statuses).toMatchObject({
    job: { phase: 'Failed', message: expect.stringMatching(/backup did not complete.*Hook Job\/dump-/) },
    snapshot: { phase: 'Failed', message: expect.stringMatching(/of the PVC snapshot has failed: Error/) },
    unknown: { phase: 'Blocked', message: expect.stringMatching(/unknown\.yaml:3 .*VolumeSnapshotClass\/missing/) },
    limited: {
      phase: 'Blocked',
      message: expect.stringContaining('rejects a snapshot of PersistentVolumeClaim/limited'),
    },
  });

  await env.kube.patch('PersistentVolumeClaim', 'snapshot', { metadata: { annotations: null } });
  expect((await env.runCli('retry', 'skipped', '--skip-hook')).code).toBe(0);
  const reverted = ['job', 'unknown', 'limited'];
  const expected = { ...mapAppsTo(reverted, 'Synced 1.0.0'), ...mapAppsTo(['snapshot', 'skipped'], 'Synced 1.1.0') };
  await commitAndExpect(env, buildAppFiles(env, reverted, '1.0.0'), expected);
  expect((await env.readStatusFile('skipped')).steps.at(-1).backups).toBeUndefined();
  expect(await env.kube.list(SNAPSHOT)).toMatchObject([{ status: { readyToUse: true } }]);
});

test('retries and newer versions keep the backup from before a failed step', { timeout: 240_000 }, async () => {
  const env = await createTestEnvironment();
  const buildVersion = (version, options = {}) => [
    buildPvc('data'),
    buildHookJob('dump', 'backup', `dump:${version}`),
    buildJob({ name: `migrate-${version.replaceAll('.', '-')}` }, 'migrate', options),
  ];
  const files = buildPackage('db', {
    '1.0.0': [buildPvc('data')],
    '1.1.0': buildVersion('1.1.0', FAILING_JOB),
    '1.1.1': buildVersion('1.1.1'),
  });
  const backupKey = 'backup: {volumeSnapshotClass: standard, keep: 1}';
  await commitAndSync(env, { ...files, ...env.buildAppFile('db', '1.0.0') });
  const { backups } = (await commitAndExpect(env, env.buildAppFile('db', '1.1.0', backupKey), { db: 'Failed 1.0.0' }))
    .apps.db;
  expect(listBackupNames(backups)).toEqual(['dump', 'data-1-0-0']);

  const retry = await commitAndCaptureWrites(env, {}, 1);
  const fix = await commitAndCaptureWrites(env, env.buildAppFile('db', '1.1.1', backupKey));
  expect([...retry.writes, ...fix.writes].filter((write) => /snapshots|patch jobs\/dump/.test(write))).toEqual([]);
  expect(fix.apps.db.steps.at(-1)).toMatchObject({ from: '1.0.0', version: '1.1.1', backups });
  expect(fix.apps.db.backups).toBeUndefined();
});

test('a retry after a forced rollback keeps the snapshot from before the first attempt', async () => {
  const env = await createTestEnvironment();
  const database = buildStatefulSetWithPvcs('db', 'db');
  const files = buildPackage('db', {
    '1.0.0': [database],
    '1.1.0': [database, buildJob({ name: 'migrate' }, 'migrate', FAILING_JOB)],
  });
  await commitAndSync(env, { ...files, ...env.buildAppFile('db', '1.0.0') });
  const upgraded = env.buildAppFile('db', '1.1.0', 'backup: {volumeSnapshotClass: standard, keep: 1}');
  const [first] = (await commitAndSync(env, upgraded, 1)).apps.db.backups;
  expect((await env.runCli('rollback', 'db', '--force')).code).toBe(0);
  await env.runCli('retry', 'db');
  const { backups, steps } = (await commitAndSync(env, {}, 1)).apps.db;
  expect(await listNames(env, SNAPSHOT)).toEqual([first.name, backups[0].name].sort());
  expect(steps.at(-1)).toMatchObject({ rollback: true, backups: [first] });
});

test('a custom resource is awaited until healthy, and each run has a new name', { timeout: 240_000 }, async () => {
  const env = await createTestEnvironment();
  const group = `${env.id}.example.com`;
  const kind = `Backup@${group}/v1`;
  await createNamespace(env);
  await env.kube.create(buildCrd('Backup', group));
  await expect.poll(() => env.kube.list(kind).catch(String)).toEqual([]);
  const hook = {
    apiVersion: `${group}/v1`,
    kind: 'Backup',
    metadata: buildHookMetadata('db', 'backup', { policy: 'hook-succeeded' }),
  };
  const files = buildPackageFiles('db', ['1.0.0', '1.1.0', '1.2.0'], (version) => [
    buildConfigMap('db', { version }),
    hook,
  ]);
  await commitAndSync(env, { ...files, ...env.buildAppFile('db', '1.0.0') });
  const finishRun = async (expectedVersion, phase) => {
    const findRun = async () => (await env.kube.list(kind)).find(({ status }) => status === undefined);
    await expect.poll(findRun).toBeDefined();
    const { name } = (await findRun()).metadata;
    expect((await env.kube.get('ConfigMap', 'db')).data.version).toBe(expectedVersion);
    await env.kube.patch(kind, name, { status: { phase } }, { subresource: 'status' });
    return name;
  };

  await env.repo.commit(env.buildAppFile('db', '1.2.0'));
  const failing = env.sync();
  const failedName = await finishRun('1.0.0', 'Failed');
  expect((await failing).apps.db).toMatchObject({ phase: 'Failed', message: expect.stringContaining(failedName) });
  const syncing = env.sync();
  const names = [await finishRun('1.0.0', 'Completed'), await finishRun('1.1.0', 'Completed')];
  const { steps } = (await syncing).apps.db;
  expect(steps.flatMap(({ backups = [] }) => backups.map(({ name }) => name))).toEqual(names);
  expect(new Set([failedName, ...names]).size).toBe(3);
  expect(await listNames(env, kind)).toEqual(names.toSorted());
});

test('a new commit waits for the backup Job that it supersedes', { timeout: 240_000 }, async () => {
  const env = await createTestEnvironment();
  const files = buildPackage('db', {
    '1.0.0': [buildConfigMap('db', { version: '1.0.0' })],
    '1.1.0': [
      buildConfigMap('db', { version: '1.1.0' }),
      buildHookJob('dump', 'backup', 'dump', { pod: HOLD_ANNOTATIONS }),
    ],
    '1.1.1': [buildConfigMap('db', { version: '1.1.1' })],
  });
  await commitAndSync(env, { ...files, ...env.buildAppFile('db', '1.0.0') });
  await env.repo.commit(env.buildAppFile('db', '1.1.0'));
  env.startController();
  await waitForRunningPod(env, 'dump');
  await env.repo.commit(env.buildAppFile('db', '1.1.1'));
  await waitForStatus(env, 'db', {
    message: expect.stringMatching(/Job\/dump-\w+ of the earlier attempt has not finished/),
  });
  expect((await env.kube.get('ConfigMap', 'db')).data.version).toBe('1.0.0');
  await releasePod(env, 'dump');
  await waitForStatus(env, 'db', { phase: 'Synced', installed: '1.1.1' });
});
