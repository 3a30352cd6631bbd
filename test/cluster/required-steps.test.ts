import { expect, test } from 'vitest';
import { buildAppFiles, buildPackages, commitAndExpect, extractSuggestion, mapAppsTo } from '../support/apps.ts';
import { createTestEnvironment } from '../support/environment.ts';
import { buildHookJob, FAIL_ANNOTATIONS } from '../support/hooks.ts';
import {
  buildConfigMap,
  buildCrd,
  buildDeployment,
  buildPackageFiles,
  buildVersionedPackage,
} from '../support/manifests.ts';
import { listStepVersions } from '../support/sync.ts';

test('an object or hook that the API server rejects in a later step blocks the first, unless a step in between provides for it', async () => {
  const env = await createTestEnvironment();
  const group = `${env.id}.example.com`;
  const namespace = `${env.id}-later`;
  const buildVersions = (name, between, last) => ({
    '1.0.0': [buildConfigMap(name)],
    '1.1.0': [buildConfigMap(name), ...between],
    '1.2.0': [buildConfigMap(name), ...between, ...last],
  });
  const packages = {
    object: buildVersions('object', [], [buildDeployment('web', 'web', { replicas: -1 })]),
    hook: buildVersions(
      'hook',
      [],
      [buildHookJob('migrate', 'pre-upgrade', 'migrate', { spec: { backoffLimit: -1 } })],
    ),
    provided: buildVersions(
      'provided',
      [buildCrd('Gadget', group), { apiVersion: 'v1', kind: 'Namespace', metadata: { name: namespace } }],
      [
        { apiVersion: `${group}/v1`, kind: 'Gadget', metadata: { name: 'one' } },
        buildConfigMap('inside', {}, { namespace }),
      ],
    ),
  };
  const names = Object.keys(packages);
  await commitAndExpect(
    env,
    { ...buildPackages(packages), ...buildAppFiles(env, names, '1.0.0') },
    mapAppsTo(names, 'Synced 1.0.0'),
  );
  const { apps } = await commitAndExpect(env, buildAppFiles(env, names, '1.2.0'), {
    object: 'Blocked 1.0.0',
    hook: 'Blocked 1.0.0',
    provided: 'Synced 1.2.0',
  });
  expect(apps.object.message).toMatch(/1\.2\.0.*replicas/s);
  expect(apps.hook.message).toMatch(/1\.2\.0.*backoffLimit/s);
});

test('a version that an upgrade has announced stays required, unless a newer patch replaces it or it is skipped', async () => {
  const env = await createTestEnvironment();
  const names = ['deleted', 'patched', 'lowered'];
  const buildPackage = (name, pod) =>
    buildPackageFiles(name, ['1.0.0', '1.1.0', '1.2.0', '2.0.0'], (version) => [
      buildConfigMap(name, { version }),
      ...(version === '1.1.0' ? [buildHookJob(name, 'pre-upgrade', name, { pod })] : []),
    ]);
  const buildAll = (pod) => Object.assign({}, ...names.map((name) => buildPackage(name, pod)));
  await commitAndExpect(
    env,
    { ...buildAll(FAIL_ANNOTATIONS), ...buildAppFiles(env, names, '1.0.0') },
    mapAppsTo(names, 'Synced 1.0.0'),
  );
  await commitAndExpect(env, buildAppFiles(env, names, '2.0.0'), mapAppsTo(names, 'Failed 1.0.0'));

  const files = {
    ...buildAll({}),
    ...Object.fromEntries(names.map((name) => [`packages/${name}/1.2.0`, null])),
    ...buildVersionedPackage('patched', ['1.2.1']),
    ...env.buildAppFile('lowered', '1.1.0'),
  };
  const { apps } = await commitAndExpect(env, files, {
    deleted: 'Blocked 1.0.0',
    patched: 'Synced 2.0.0',
    lowered: 'Synced 1.1.0',
  });
  expect(listStepVersions(apps.patched)).toEqual(['1.0.0', '1.1.0', '1.2.1', '2.0.0']);
  await commitAndExpect(
    env,
    { 'packages/deleted/package.yaml': extractSuggestion(apps.deleted.message, 'upgrade') },
    { deleted: 'Synced 2.0.0' },
  );
});

test('a patch downgrade needs consent only if it goes back over an upgrade hook', async () => {
  const env = await createTestEnvironment();
  const hooks = { migrated: {}, failed: { pod: FAIL_ANNOTATIONS }, plain: undefined };
  const names = Object.keys(hooks);
  const packages = names.map((name) =>
    buildPackageFiles(name, ['1.0.0', '1.0.1'], (version) => [
      buildConfigMap(name, { version }),
      ...(version === '1.0.1' && hooks[name] ? [buildHookJob(name, 'post-upgrade', name, hooks[name])] : []),
    ]),
  );
  await commitAndExpect(
    env,
    Object.assign(buildAppFiles(env, names, '1.0.0'), ...packages),
    mapAppsTo(names, 'Synced 1.0.0'),
  );
  await commitAndExpect(env, buildAppFiles(env, names, '1.0.1'), { migrated: 'Synced 1.0.1', failed: 'Failed 1.0.0' });
  const { apps } = await commitAndExpect(env, buildAppFiles(env, names, '1.0.0'), {
    migrated: 'Blocked 1.0.1',
    failed: 'Blocked 1.0.0',
    plain: 'Synced 1.0.0',
  });
  const consents = ['migrated', 'failed'].map((app) =>
    env.buildAppFile(app, '1.0.0', extractSuggestion(apps[app].message, 'acceptDowngrade')),
  );
  await commitAndExpect(env, Object.assign({}, ...consents), mapAppsTo(names, 'Synced 1.0.0'));
});

test('an API that another app uses stays served until that app has moved off it, which may be in the same commit', async () => {
  const env = await createTestEnvironment();
  const pairs = ['free', 'dependent'];
  const [operators, users] = ['operator', 'user'].map((role) => pairs.map((pair) => `${pair}-${role}`));
  const packages = pairs.map((pair) => {
    const group = `${pair}.${env.id}.example.com`;
    const buildGadget = (version) => ({ apiVersion: `${group}/${version}`, kind: 'Gadget', metadata: { name: 'one' } });
    return buildPackages({
      [`${pair}-operator`]: {
        '1.0.0': [buildCrd('Gadget', group, ['v1', 'v2'])],
        '1.1.0': [buildCrd('Gadget', group, ['v2'])],
      },
      [`${pair}-user`]: { '1.0.0': [buildGadget('v1')], '1.1.0': [buildGadget('v1')], '1.2.0': [buildGadget('v2')] },
    });
  });
  const buildFiles = (operatorVersion, userVersion) => ({
    ...buildAppFiles(env, operators, operatorVersion),
    ...env.buildAppFile('free-user', userVersion),
    ...env.buildAppFile('dependent-user', userVersion, 'dependsOn: [dependent-operator]'),
  });
  await commitAndExpect(
    env,
    Object.assign(buildFiles('1.0.0', '1.0.0'), ...packages),
    mapAppsTo([...operators, ...users], 'Synced 1.0.0'),
  );
  const { apps } = await commitAndExpect(env, buildFiles('1.1.0', '1.0.0'), mapAppsTo(operators, 'Blocked 1.0.0'));
  expect(apps['free-operator'].message).toMatch(/free-user.*Gadget\/one/);

  await commitAndExpect(env, buildFiles('1.1.0', '1.2.0'), {
    ...mapAppsTo(operators, 'Synced 1.1.0'),
    ...mapAppsTo(users, 'Synced 1.2.0'),
  });
});
