import { expect, test } from 'vitest';
import {
  buildAppFiles,
  buildChartFiles,
  buildPackages,
  commitAndExpect,
  extractSuggestion,
  listKept,
  mapAppsTo,
} from '../support/apps.ts';
import { createNamespace, getSecretValue, getUid, listNames } from '../support/cluster-objects.ts';
import { createTestEnvironment } from '../support/environment.ts';
import { buildHookJob, buildHookMetadata, getImage } from '../support/hooks.ts';
import {
  buildConfigMap,
  buildDeployment,
  buildJob,
  buildSecret,
  buildStatefulSetWithPvcs,
  buildVersionedPackage,
  deleteAppFiles,
  serializeManifests,
} from '../support/manifests.ts';
import { requireProgram } from '../support/programs.ts';
import { runTool } from '../support/tools.ts';

const THEIRS = { owner: 'theirs' };
const OURS = { owner: 'ours' };

/** Versions 1.0.0 to 1.3.0 of a ConfigMap called `name`. Only `version` also has `objects`. */
function buildVersionsWith(name, version, ...objects) {
  return Object.fromEntries(
    ['1.0.0', '1.1.0', '1.2.0', '1.3.0'].map((each) => [
      each,
      [buildConfigMap(name, { version: each }), ...(each === version ? objects : [])],
    ]),
  );
}

test('an existing object is changed only with adopt.objects, whichever step or hook has it, and is never deleted', async () => {
  const env = await createTestEnvironment();
  const packages = {
    identical: buildVersionsWith('identical', '1.1.0', buildConfigMap('same', THEIRS)),
    next: buildVersionsWith('next', '1.1.0', buildSecret('db', { password: 'from-git-value' })),
    later: buildVersionsWith('later', '1.2.0', buildConfigMap('settings', OURS)),
    'config-hook': buildVersionsWith(
      'config-hook',
      '1.2.0',
      buildConfigMap('script', OURS, buildHookMetadata('script', 'pre-upgrade', { policy: 'hook-succeeded' })),
    ),
    'job-hook': buildVersionsWith('job-hook', '1.1.0', buildHookJob('report', 'post-upgrade', 'ours')),
  };
  const names = Object.keys(packages);
  const blocked = names.slice(1);
  await commitAndExpect(
    env,
    { ...buildPackages(packages), ...buildAppFiles(env, names, '1.0.0') },
    mapAppsTo(names, 'Synced 1.0.0'),
  );
  for (const name of ['same', 'settings', 'script']) await env.kube.create(buildConfigMap(name, THEIRS));
  await env.kube.create(buildSecret('db', { password: 'planted-password', extra: 'planted-extra' }));
  await env.kube.create(buildJob({ name: 'report' }, 'theirs'));

  const { apps, stdout, stderr } = await commitAndExpect(env, buildAppFiles(env, names, '1.3.0'), {
    identical: 'Synced 1.3.0',
    ...mapAppsTo(blocked, 'Blocked 1.0.0'),
  });
  expect(listKept(apps.identical)).toEqual(['ConfigMap/same']);
  expect(stdout + stderr).not.toMatch(new RegExp(`planted-password|${btoa('planted-password')}`));
  expect(await getSecretValue(env, 'db', 'password')).toBe('planted-password');
  for (const name of ['settings', 'script']) expect((await env.kube.get('ConfigMap', name)).data).toEqual(THEIRS);
  expect(getImage(await env.kube.get('Job', 'report'))).toBe('theirs');

  const consents = blocked.map((app) => env.buildAppFile(app, '1.3.0', extractSuggestion(apps[app].message, 'adopt')));
  await commitAndExpect(env, Object.assign({}, ...consents), mapAppsTo(names, 'Synced 1.3.0'));
  expect([await getSecretValue(env, 'db', 'password'), await getSecretValue(env, 'db', 'extra')]).toEqual([
    'from-git-value',
    'planted-extra',
  ]);
  expect(getImage(await env.kube.get('Job', 'report'))).toBe('ours');

  await env.repo.commit(deleteAppFiles('identical', 'later', 'config-hook'));
  await env.sync();
  expect(await listNames(env, 'ConfigMap')).toEqual(['job-hook', 'next', 'same', 'script', 'settings']);
});

test('a first install takes over a listed object without adopt.version, but not a workload of unknown version', async () => {
  const env = await createTestEnvironment();
  await createNamespace(env);
  await env.kube.create(buildConfigMap('settings', THEIRS));
  await env.kube.create(buildDeployment('running', 'running:0.9'));
  const packages = buildPackages({
    web: buildVersionsWith(
      'web',
      '1.0.0',
      buildConfigMap('settings', OURS),
      buildHookJob('setup', 'pre-install', 'setup'),
    ),
    running: { '1.0.0': [buildDeployment('running', 'running:1.0')] },
  });
  const { apps } = await commitAndExpect(
    env,
    {
      ...packages,
      ...env.buildAppFile('web', '1.0.0'),
      ...env.buildAppFile('running', '1.0.0', 'adopt: {objects: [Deployment/running]}'),
    },
    { web: 'Blocked -', running: 'Blocked -' },
  );
  const consent = /`(adopt: \{objects[^`]+)`/.exec(apps.web.message)?.[1];
  expect(consent, apps.web.message).toBe('adopt: {objects: [ConfigMap/settings]}');

  await commitAndExpect(env, env.buildAppFile('web', '1.0.0', consent), { web: 'Synced 1.0.0' });
  expect([(await env.kube.get('ConfigMap', 'settings')).data, await listNames(env, 'Job')]).toEqual([OURS, ['setup']]);
  const upgraded = await commitAndExpect(env, env.buildAppFile('web', '1.1.0'), { web: 'Synced 1.1.0' });
  expect(listKept(upgraded.apps.web)).toEqual(['ConfigMap/settings']);
});

test("another Rungs' objects are refused even with consent, until its Installation is deleted", async () => {
  const [env, other] = await Promise.all([createTestEnvironment(), createTestEnvironment()]);
  await commitAndExpect(
    other,
    { ...buildVersionedPackage('web'), ...env.buildAppFile('web', '1.0.0') },
    { web: 'Synced 1.0.0' },
  );
  const files = {
    ...buildVersionedPackage('web'),
    ...buildPackages({ grows: buildVersionsWith('grows', '1.1.0', buildConfigMap('web', { version: '1.0.0' })) }),
    ...env.buildAppFile('grows', '1.0.0'),
    ...env.buildAppFile('web', '1.1.0', 'adopt: {version: 1.0.0}'),
  };
  const first = await commitAndExpect(env, files, { web: 'Blocked -', grows: 'Synced 1.0.0' });
  const second = await commitAndExpect(
    env,
    { ...deleteAppFiles('web'), ...env.buildAppFile('grows', '1.1.0', 'adopt: {objects: [ConfigMap/web]}') },
    { grows: 'Blocked 1.0.0' },
  );
  const command = `kubectl -n ${other.systemNamespace} delete installation web`;
  for (const { message } of [first.apps.web, second.apps.grows]) expect(message).toContain(command);
  expect((await env.kube.get('ConfigMap', 'web')).data).toEqual({ version: '1.0.0' });

  await other.kube.delete('Installation', 'web', other.systemNamespace);
  await commitAndExpect(env, files, { web: 'Synced 1.1.0' });
});

test('deleting the file of an adopted, suspended or stateful app uninstalls it only with allowUninstall', async () => {
  const env = await createTestEnvironment();
  const names = ['adopted', 'suspended', 'stateful'];
  const adopted = buildConfigMap('adopted', {}, { labels: { 'app.kubernetes.io/version': '1.0.0' } });
  await createNamespace(env);
  const { metadata } = await env.kube.create(adopted);
  const buildFiles = (extraYaml) => ({
    ...buildAppFiles(env, names, '1.0.0', extraYaml),
    ...env.buildAppFile('suspended', '1.0.0', `${extraYaml}suspend: true`),
  });
  const packages = {
    ...Object.assign({}, ...['suspended', 'stays'].map((name) => buildVersionedPackage(name))),
    ...buildPackages({
      adopted: { '1.0.0': [adopted] },
      stateful: { '1.0.0': [buildStatefulSetWithPvcs('db', 'db')] },
    }),
  };
  await commitAndExpect(
    env,
    { ...packages, ...buildAppFiles(env, [...names, 'stays'], '1.0.0') },
    mapAppsTo(names, 'Synced 1.0.0'),
  );
  await commitAndExpect(env, buildFiles(''), { suspended: 'Suspended 1.0.0' });

  const { apps } = await commitAndExpect(env, deleteAppFiles(...names), mapAppsTo(names, 'Waiting 1.0.0'));
  for (const name of names) expect(apps[name].message).toContain(`rungs remove ${name}`);
  expect([await getUid(env, 'ConfigMap', 'adopted'), await listNames(env, 'StatefulSet')]).toEqual([
    metadata.uid,
    ['db'],
  ]);

  await commitAndExpect(env, buildFiles('allowUninstall: true\n'), { adopted: 'Synced 1.0.0' });
  await commitAndExpect(env, deleteAppFiles(...names), { stays: 'Synced 1.0.0' });
  const remaining = await Promise.all(
    ['ConfigMap', 'StatefulSet', 'PersistentVolumeClaim'].map((kind) => listNames(env, kind)),
  );
  expect(remaining).toEqual([['stays'], [], ['data-db-0']]);
});

test('objects that move to an app with an error in its file or package stay, and other objects are pruned', async () => {
  const env = await createTestEnvironment();
  const moved = ['to-bad-key', 'to-bad-yaml', 'to-bad-version', 'to-bad-manifest', 'to-bad-rules'];
  const receivers = moved.map((name) => name.slice('to-'.length));
  const source = {
    '1.0.0': ['stays', 'dropped', ...moved].map((name) => buildConfigMap(name)),
    '1.1.0': [buildConfigMap('stays')],
  };
  await commitAndExpect(
    env,
    { ...buildPackages({ source }), ...env.buildAppFile('source', '1.0.0') },
    { source: 'Synced 1.0.0' },
  );
  const listUids = () => Promise.all(moved.map((name) => getUid(env, 'ConfigMap', name)));
  const uids = await listUids();

  const valid = {
    ...buildPackages(Object.fromEntries(receivers.map((app) => [app, { '1.0.0': [buildConfigMap(`to-${app}`)] }]))),
    ...buildAppFiles(env, receivers, '1.0.0'),
    'packages/bad-rules/package.yaml': null,
  };
  const broken = {
    ...env.buildAppFile('bad-key', '1.0.0', 'paramters: {}'),
    ...env.buildAppFile('bad-yaml', '1.0.0', 'parameters: {'),
    ...env.buildAppFile('bad-version', '7.0.0'),
    'packages/bad-manifest/1.0.0/all.yaml': `${serializeManifests(buildConfigMap('to-bad-manifest'))}\n  : [`,
    'packages/bad-rules/package.yaml': 'upgrade: {step: sideways}',
  };
  await commitAndExpect(
    env,
    { ...valid, ...broken, ...env.buildAppFile('source', '1.1.0') },
    { source: 'Synced 1.1.0', ...mapAppsTo(receivers, 'Blocked -') },
  );
  expect(await listNames(env, 'ConfigMap')).toEqual(['stays', ...moved].sort());

  await commitAndExpect(env, valid, mapAppsTo(receivers, 'Synced 1.0.0'));
  expect(await listUids()).toEqual(uids);
});

test('adopting a Helm release archives it, so that helm uninstall deletes nothing', async () => {
  const env = await createTestEnvironment();
  env.processEnv.RUNGS_HELM = await requireProgram('helm');
  const releases = ['adopted', 'suspended', 'unrelated'];
  await env.repo.commit(
    Object.assign(
      {},
      ...releases.map((name) => buildChartFiles(name, '1.0.0', { templates: [buildConfigMap(name, OURS)] })),
    ),
  );
  const runHelm = (...args) => runTool(env, 'helm', [...args, '-n', env.id]);
  await createNamespace(env);
  await Promise.all(releases.map((name) => runHelm('install', name, `${env.repo.dir}/packages/${name}/1.0.0`)));

  await commitAndExpect(
    env,
    { ...env.buildAppFile('adopted', '1.0.0'), ...env.buildAppFile('suspended', '1.0.0', 'suspend: true') },
    { adopted: 'Synced 1.0.0' },
  );
  expect(await runHelm('list', '--short')).toBe('suspended\nunrelated\n');
  await expect(runHelm('uninstall', 'adopted')).rejects.toThrow(/not found/);
  expect(await listNames(env, 'ConfigMap')).toEqual(releases);

  await env.kube.patch('Secret', 'sh.helm.release.v1.adopted.v1', { metadata: { labels: { owner: 'helm' } } });
  expect(await runHelm('list', '--short')).toBe('adopted\nsuspended\nunrelated\n');
});
