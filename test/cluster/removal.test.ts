import { rm, symlink } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { grantPermissions, listNames, waitForStatus } from '../support/cluster-objects.ts';
import { createTestEnvironment } from '../support/environment.ts';
import { HOLD_ANNOTATIONS, releasePod, waitForRunningPod } from '../support/hooks.ts';
import {
  buildConfigMap,
  buildDeployment,
  buildJob,
  buildPackageFiles,
  buildPvc,
  buildWidget,
  buildWidgetCrd,
  deleteAppFiles,
} from '../support/manifests.ts';
import { commitAndSync, getPhases } from '../support/sync.ts';

/** Apps of one ConfigMap each, named like the app. */
function buildConfigMapApps(env, ...apps) {
  const files = apps.map((app) => ({
    ...buildPackageFiles(app, ['1.0.0'], () => [buildConfigMap(app)]),
    ...env.buildAppFile(app, '1.0.0'),
  }));
  return Object.assign({}, ...files);
}

function buildDeleteHook(name, event, pod = {}) {
  return buildJob({ name, annotations: { 'helm.sh/hook': event } }, name, { pod });
}

test('deleting an app file uninstalls the app and keeps its data, and restoring it upgrades from the kept version', async () => {
  const env = await createTestEnvironment();
  const db = buildPackageFiles('db', ['1.0.0', '1.1.0', '1.2.0'], (version) => [
    buildDeployment('db', `db:${version}`),
    buildPvc('data'),
    buildConfigMap('pinned', {}, { annotations: { 'rungs.dev/keep': 'true' } }),
  ]);
  await commitAndSync(env, { ...buildConfigMapApps(env, 'stays', 'web'), ...db, ...env.buildAppFile('db', '1.0.0') });
  const { uid } = (await env.kube.get('PersistentVolumeClaim', 'data')).metadata;

  await env.repo.commit(deleteAppFiles('web', 'db'));
  const { code, apps } = await env.sync();
  expect([code, Object.keys(apps)]).toEqual([0, ['db', 'stays']]);
  expect(apps.db.kept).toEqual(expect.arrayContaining([expect.stringContaining('PersistentVolumeClaim/data')]));
  expect(await listNames(env, 'ConfigMap')).toEqual(['pinned', 'stays']);
  expect(await listNames(env, 'Deployment')).toEqual([]);
  expect([await env.getInstallation('web'), await env.readStatusFile('web')]).toEqual([undefined, undefined]);

  // A repeated removal must not lose the version of the kept data.
  expect(await env.runCli('remove', 'db')).toMatchObject({ code: 0, stdout: expect.stringContaining('Kept:') });
  await env.repo.commit(env.buildAppFile('db', '1.2.0'));
  const { steps, kept } = (await env.sync()).apps.db;
  expect([steps.map(({ version }) => version), kept]).toEqual([['1.0.0', '1.1.0', '1.2.0'], undefined]);
  expect((await env.kube.get('PersistentVolumeClaim', 'data')).metadata.uid).toBe(uid);
});

test('delete hooks and a CRD in use wait for `rungs remove`, while drift is still corrected', async () => {
  const env = await createTestEnvironment();
  await commitAndSync(env, {
    ...buildConfigMapApps(env, 'stays'),
    ...buildPackageFiles('hooked', ['1.0.0'], () => [
      buildConfigMap('hooked'),
      buildDeleteHook('drain', 'pre-delete'),
      buildDeleteHook('tidy', 'post-delete'),
    ]),
    ...buildPackageFiles('operator', ['1.0.0'], () => [
      buildConfigMap('operator'),
      buildWidgetCrd(`${env.id}.example.com`),
    ]),
    ...env.buildAppFile('hooked', '1.0.0'),
    ...env.buildAppFile('operator', '1.0.0'),
  });
  await env.kube.create(buildWidget(`${env.id}.example.com/v1`, 'theirs'));
  await env.kube.delete('ConfigMap', 'hooked');
  await env.repo.commit(deleteAppFiles('hooked', 'operator'));
  expect(await env.sync()).toMatchObject({
    code: 0,
    apps: {
      hooked: { phase: 'Waiting', message: expect.stringMatching(/delete hooks.*rungs remove hooked/) },
      operator: { phase: 'Waiting', message: expect.stringMatching(/CRD widgets\S+ is in use/) },
    },
  });
  expect(await listNames(env, 'ConfigMap')).toEqual(['hooked', 'operator', 'stays']);

  const writes = await env.captureWrites(async () => expect((await env.runCli('remove', 'hooked')).code).toBe(0));
  const order = ['patch jobs/drain', 'delete configmaps/hooked', 'patch jobs/tidy'];
  expect(writes.filter((write) => order.includes(write))).toEqual(order);
  expect([await env.getInstallation('hooked'), await listNames(env, 'Job')]).toEqual([undefined, []]);
  expect(await listNames(env, 'ConfigMap')).toEqual(['operator', 'stays']);
});

test('deleting more than three app files, or their directory, uninstalls nothing, and restoring the files recovers', async () => {
  const env = await createTestEnvironment();
  const files = buildConfigMapApps(env, 'a', 'b', 'c', 'd', 'e');
  await commitAndSync(env, files);
  const writes = await env.captureWrites(async () => {
    await env.repo.commit(deleteAppFiles('a', 'b', 'c', 'd'));
    expect((await env.sync()).apps.a).toMatchObject({ phase: 'Waiting', message: expect.stringContaining('4 apps') });
    // Three files remain deleted, which alone would be under the mass-deletion limit.
    await env.repo.commit(env.buildAppFile('a', '1.0.0'));
    expect(getPhases(await env.sync())).toEqual({ a: 'Synced', b: 'Waiting', c: 'Waiting', d: 'Waiting', e: 'Synced' });
    await env.repo.commit({ apps: null });
    expect(new Set(Object.values(getPhases(await env.sync())))).toEqual(new Set(['Waiting']));
    await env.repo.commit(files);
    expect(new Set(Object.values(getPhases(await env.sync())))).toEqual(new Set(['Synced']));
  });
  expect(writes.filter((write) => write.includes('configmaps'))).toEqual([]);
});

test('removal waits after a history rewrite and for the last app, but not for a later ordinary deletion', async () => {
  const env = await createTestEnvironment();
  await commitAndSync(env, buildConfigMapApps(env, 'a', 'b', 'c'));
  await commitAndSync(env, { 'notes.md': 'A tip that no app was read from.' });
  await env.repo.git('rm', '--quiet', 'apps/a.yaml');
  await env.repo.git('commit', '--quiet', '--amend', '--no-edit');
  await env.repo.git('push', '--quiet', '--force', 'origin', 'HEAD:main');
  expect((await env.sync()).apps.a.message).toContain('history was rewritten');

  await env.repo.forcePush();
  expect(getPhases(await env.sync())).toEqual({ a: 'Waiting', b: 'Synced', c: 'Synced' });
  await env.repo.commit(deleteAppFiles('b'));
  expect(getPhases(await env.sync())).toEqual({ a: 'Waiting', c: 'Synced' });
  await env.repo.commit(deleteAppFiles('c'));
  expect((await env.sync()).apps.c.message).toContain('has no other app');
  expect(await listNames(env, 'ConfigMap')).toEqual(['a', 'c']);
});

test('an error in an existing app file removes nothing', async () => {
  const env = await createTestEnvironment();
  const apps = ['base', 'child', 'empty', 'garbled', 'moved', 'repackaged', 'twin', 'victim', 'void'];
  await commitAndSync(env, {
    ...buildConfigMapApps(env, ...apps),
    'apps/child.yaml': 'extends: base.yaml\nversion: 1.0.0\n',
  });
  await env.repo.commit({
    'apps/base.yaml': `namespace: ${env.id}\n`,
    'apps/empty.yaml': '',
    'apps/garbled.yaml': '<<<<<<< HEAD\nversion: [\n',
    'apps/moved.yaml': 'version: 1.0.0\nnamespace: elsewhere\n',
    ...env.buildAppFile('repackaged', '1.0.0', 'package: twin'),
    ...env.buildAppFile('twin', '1.0.0', 'name: victim'),
    'packages/void/1.0.0/all.yaml': '# nothing\n',
  });
  const expected = { ...Object.fromEntries(apps.map((app) => [app, 'Blocked'])), child: 'Synced' };
  expect(getPhases(await env.sync())).toEqual(expected);
  expect(getPhases(await env.sync())).toEqual(expected);
  expect(await listNames(env, 'ConfigMap')).toEqual(apps);
});

test('a directory that becomes a broken symlink blocks its own apps, and removes nothing', async () => {
  const env = await createTestEnvironment();
  const { 'apps/nested.yaml': nested, ...files } = buildConfigMapApps(env, 'linked', 'nested', 'stays');
  await commitAndSync(env, { ...files, 'apps/team.eu/nested.yaml': nested });
  for (const directory of ['apps/team.eu', 'packages/linked']) {
    await rm(join(env.repo.dir, directory), { recursive: true });
    await symlink('nowhere', join(env.repo.dir, directory));
  }
  await env.repo.commit({});
  expect(getPhases(await env.sync())).toEqual({ linked: 'Blocked', nested: 'Blocked', stays: 'Synced' });
  expect(await listNames(env, 'ConfigMap')).toEqual(['linked', 'nested', 'stays']);
});

test('no way of renaming an app uninstalls it', async () => {
  const env = await createTestEnvironment();
  await commitAndSync(env, buildConfigMapApps(env, 'stays', 'web'));
  const [file, manifests] = [
    env.buildAppFile('web', '1.0.0'),
    buildPackageFiles('shop', ['1.0.0'], () => [buildConfigMap('web')]),
  ];
  const renames = [
    // With a misspelt key, synced twice: the second time the new file has a record.
    [{ ...deleteAppFiles('web'), ...env.buildAppFile('shop', '1.0.0', 'nmae: web') }, 'Waiting'],
    [{}, 'Waiting'],
    // Only the file, so that its default package is one that does not exist.
    [env.buildAppFile('shop', '1.0.0'), 'Waiting'],
    [env.buildAppFile('shop', '1.0.0', 'package: web'), 'Blocked'],
    [{ 'apps/shop.yaml': 'version: 1.0.0\n', 'packages/web': null, ...manifests }, 'Blocked'],
    [{ ...deleteAppFiles('shop'), 'apps/web.yaml': `${file['apps/web.yaml']}name: shop\n` }, 'Blocked'],
  ];
  for (const [files, phase] of renames) {
    await env.repo.commit(files);
    const { apps } = await env.sync();
    expect(apps.web).toMatchObject({ phase, message: expect.stringContaining('`name: web`') });
    expect(apps.shop).toMatchObject({ phase: 'Blocked', message: expect.stringContaining('apps/') });
  }
  await env.repo.commit({
    ...buildConfigMapApps(env, 'web'),
    ...deleteAppFiles('web'),
    ...env.buildAppFile('shop', '1.0.0', 'name: web'),
  });
  const writes = await env.captureWrites(async () =>
    expect(getPhases(await env.sync())).toEqual({ stays: 'Synced', web: 'Synced' }),
  );
  expect(writes.filter((write) => write.includes('configmaps'))).toEqual([]);
});

test('a file that was always invalid does not block a removal, and removal of an adopted app waits', async () => {
  const env = await createTestEnvironment();
  await env.kube.create({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: env.id } });
  await env.kube.create(buildConfigMap('found'));
  await env.repo.commit({
    ...buildConfigMapApps(env, 'stays', 'web', 'found'),
    ...env.buildAppFile('found', '1.0.0', 'adopt: {version: 1.0.0}\nsuspend: true'),
    'apps/draft.yaml': 'version: [',
  });
  await env.sync();
  await env.repo.commit(deleteAppFiles('web', 'found'));
  expect(getPhases(await env.sync())).toEqual({ draft: 'Blocked', found: 'Waiting', stays: 'Synced' });
  expect(await listNames(env, 'ConfigMap')).toEqual(['found', 'stays']);
});

test('a misspelt extension and a dependent app block a removal, and an unrelated new invalid file does not', async () => {
  const env = await createTestEnvironment();
  const files = buildConfigMapApps(env, 'user', 'needed', 'slipped', 'parked');
  await commitAndSync(env, { ...files, ...env.buildAppFile('user', '1.0.0', 'dependsOn: [needed]') });
  await env.repo.commit({
    ...deleteAppFiles('needed', 'slipped', 'parked'),
    'apps/slipped.ymal': files['apps/slipped.yaml'],
    'apps/parked.yaml.bak': files['apps/parked.yaml'],
    'apps/draft.yaml': 'version: [',
  });
  const { apps } = await env.sync();
  expect(apps.needed).toMatchObject({ phase: 'Blocked', message: expect.stringMatching(/apps.user.yaml:\d.*depends/) });
  expect(apps.slipped).toMatchObject({ phase: 'Blocked', message: expect.stringContaining('apps/slipped.ymal') });
  expect(await listNames(env, 'ConfigMap')).toEqual(['needed', 'slipped', 'user']);

  await env.repo.commit({
    ...env.buildAppFile('user', '1.0.0'),
    'apps/slipped.ymal': null,
    ...deleteAppFiles('draft'),
  });
  expect(getPhases(await env.sync())).toEqual({ user: 'Synced' });
});

test('a sync does not uninstall what `rungs apply` installed and no commit ever had', async () => {
  const env = await createTestEnvironment();
  await env.repo.commit(buildConfigMapApps(env, 'stays'));
  await env.repo.commit(buildConfigMapApps(env, 'local'));
  expect((await env.runCli('apply', env.repo.dir, '--yes')).code).toBe(0);
  await env.repo.git('push', '--quiet', '--force', 'origin', 'HEAD~:main');
  expect((await env.sync()).apps.local).toMatchObject({
    phase: 'Waiting',
    message: expect.stringContaining('rungs apply'),
  });
  // The sync has seen the file of `stays`, so `remove` must reject it.
  await env.runCli('remove', 'stays');
  expect(await listNames(env, 'ConfigMap')).toEqual(['local', 'stays']);
});

test('a removal that is killed or denied midway is resumed later, or reverted by restoring the file', async () => {
  const env = await createTestEnvironment();
  const files = {
    ...buildConfigMapApps(env, 'stays'),
    ...buildPackageFiles('web', ['1.0.0'], () => [
      buildConfigMap('web'),
      buildDeleteHook('tidy', 'post-delete', HOLD_ANNOTATIONS),
    ]),
    ...buildPackageFiles('back', ['1.0.0'], () => [
      buildConfigMap('back'),
      buildDeployment('back', 'back', { replicas: 0 }),
    ]),
    ...env.buildAppFile('web', '1.0.0'),
    ...env.buildAppFile('back', '1.0.0', 'serviceAccount: deployer'),
  };
  await grantPermissions(env, 'deployer', { configmaps: ['*'], deployments: ['get', 'create', 'patch'] });
  await commitAndSync(env, files);
  await env.repo.commit(deleteAppFiles('web', 'back'));
  expect((await env.sync()).apps.back).toMatchObject({
    phase: 'Failed',
    message: expect.stringContaining('cannot be deleted'),
  });
  const removing = env.startCli(['remove', 'web']);
  await waitForRunningPod(env, 'tidy');
  removing.child.kill('SIGKILL');
  await removing.done;
  expect(await listNames(env, 'ConfigMap')).toEqual(['stays']);

  await releasePod(env, 'tidy');
  await env.repo.commit({ 'apps/back.yaml': files['apps/back.yaml'] });
  const writes = await env.captureWrites(async () =>
    expect(getPhases(await env.sync())).toEqual({ back: 'Synced', stays: 'Synced' }),
  );
  expect(writes).toContain('patch configmaps/back');
  expect(writes).not.toContain('patch jobs/tidy');
  expect(await listNames(env, 'ConfigMap')).toEqual(['back', 'stays']);
});

test('under `rungs run`, deleting a file during install leaves no objects, and `remove` unblocks a successor', async () => {
  const env = await createTestEnvironment();
  await env.repo.commit({
    ...buildConfigMapApps(env, 'stays'),
    ...buildPackageFiles('slow', ['1.0.0'], () => [buildDeployment('slow', 'slow', { pod: HOLD_ANNOTATIONS })]),
    ...buildPackageFiles('db', ['1.0.0'], () => [buildPvc('data')]),
    ...env.buildAppFile('slow', '1.0.0'),
    ...env.buildAppFile('db', '1.0.0'),
  });
  env.startController();
  await expect.poll(() => listNames(env, 'Deployment')).toEqual(['slow']);
  await waitForStatus(env, 'db', { phase: 'Synced' });
  await env.repo.commit({
    ...deleteAppFiles('slow', 'db'),
    'apps/other.yaml': `version: 1.0.0\npackage: db\nnamespace: ${env.id}-other\n`,
  });
  await expect.poll(() => env.getInstallation('slow')).toBeUndefined();
  expect(await listNames(env, 'Deployment')).toEqual([]);

  await waitForStatus(env, 'other', { phase: 'Blocked' });
  expect(await env.runCli('remove', 'db')).toMatchObject({ code: 0, stdout: expect.stringContaining('Kept:') });
  await waitForStatus(env, 'other', { phase: 'Synced' });
});
