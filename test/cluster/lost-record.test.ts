import { expect, test } from 'vitest';
import {
  buildAppFiles,
  buildChartFiles,
  buildPackages,
  commitAndExpect,
  extractSuggestion,
  mapAppsTo,
} from '../support/apps.ts';
import { getSecretValue, getUid, listNames, waitForStatus } from '../support/cluster-objects.ts';
import { createTestEnvironment } from '../support/environment.ts';
import { buildHookJob, FAIL_ANNOTATIONS, HOLD_ANNOTATIONS, releasePod, waitForRunningPod } from '../support/hooks.ts';
import {
  buildConfigMap,
  buildDeployment,
  buildPackageFiles,
  buildPvc,
  buildSecret,
  buildStatefulSetWithPvcs,
  buildVersionedPackage,
  deleteAppFiles,
} from '../support/manifests.ts';
import { requireProgram } from '../support/programs.ts';
import { commitAndCaptureWrites, expectNoOpSync, listStepVersions } from '../support/sync.ts';

const VERSIONS = ['1.0.0', '1.1.0', '1.2.0'];

/** A ConfigMap that holds the version. Only 1.1.0 has a hook, the Job `NAME-migrate`. */
function buildMigratingPackage(name, event, pod = {}) {
  return buildPackageFiles(name, VERSIONS, (version) => [
    buildConfigMap(name, { version }),
    ...(version === '1.1.0' ? [buildHookJob(`${name}-migrate`, event, name, { pod })] : []),
  ]);
}

function deleteRecords(env, ...apps) {
  return Promise.all(apps.map((app) => env.kube.delete('Installation', app, env.systemNamespace)));
}

test('a record that is deleted during a hook does not let the upgrade continue past that hook', async () => {
  const env = await createTestEnvironment();
  const names = ['pre', 'post'];
  const packages = names.map((name) => buildMigratingPackage(name, `${name}-upgrade`, HOLD_ANNOTATIONS));
  await commitAndExpect(
    env,
    Object.assign(buildAppFiles(env, names, '1.0.0'), ...packages),
    mapAppsTo(names, 'Synced 1.0.0'),
  );
  await env.repo.commit(buildAppFiles(env, names, '1.2.0'));
  env.startController();
  for (const name of names) await waitForRunningPod(env, name);
  await deleteRecords(env, ...names);

  for (const name of names) await waitForStatus(env, name, { phase: expect.stringMatching(/Blocked|Synced/) });
  const statuses = await Promise.all(names.map(async (name) => (await env.getInstallation(name)).status));
  expect(statuses).toMatchObject(names.map(() => ({ phase: 'Blocked' })));
  const consents = names.map((name, index) =>
    env.buildAppFile(name, '1.2.0', extractSuggestion(statuses[index].message, 'adopt')),
  );
  for (const name of names) await releasePod(env, name);
  await env.repo.commit(
    Object.assign({}, ...consents, ...names.map((name) => buildMigratingPackage(name, `${name}-upgrade`))),
  );
  for (const name of names) await waitForStatus(env, name, { phase: 'Synced', installed: '1.2.0' });
});

test('a failed step stays unfinished however often the record is deleted, and an old adopt line is no consent', async () => {
  const env = await createTestEnvironment();
  const files = {
    ...buildMigratingPackage('web', 'post-upgrade', FAIL_ANNOTATIONS),
    ...buildVersionedPackage('healthy'),
  };
  await commitAndExpect(env, { ...files, ...buildAppFiles(env, ['web', 'healthy'], '1.0.0') }, { web: 'Synced 1.0.0' });
  await commitAndExpect(
    env,
    { ...env.buildAppFile('web', '1.2.0'), ...env.buildAppFile('healthy', '1.2.0', 'adopt: {version: 1.0.0}') },
    { web: 'Failed 1.0.0', healthy: 'Synced 1.2.0' },
  );
  await env.kube.delete('Job', 'web-migrate');

  let message = '';
  for (let count = 0; count < 2; count++) {
    await deleteRecords(env, 'web', 'healthy');
    const writes = await env.captureWrites(async () => {
      ({ message } = (await commitAndExpect(env, {}, { web: 'Blocked 1.0.0', healthy: 'Blocked 1.2.0' })).apps.web);
    });
    expect(writes).not.toContain('patch configmaps/web');
    expect(message).toContain('1.1.0 did not finish');
  }
  const consent = extractSuggestion(message, 'adopt');
  await commitAndExpect(
    env,
    {
      ...env.buildAppFile('web', '1.2.0', consent),
      ...env.buildAppFile('healthy', '1.2.0', 'adopt: {version: 1.2.0}'),
    },
    { web: 'Failed 1.0.0', healthy: 'Synced 1.2.0' },
  );

  await deleteRecords(env, 'web');
  const { apps } = await commitAndExpect(env, buildMigratingPackage('web', 'post-upgrade'), {
    web: expect.stringContaining('Blocked'),
  });
  expect(apps.web.message).toContain('first commit without it');
  await commitAndExpect(env, env.buildAppFile('web', '1.2.0'), { web: expect.stringContaining('Blocked') });
  await commitAndExpect(env, env.buildAppFile('web', '1.2.0', consent), { web: 'Synced 1.2.0' });
  expect((await env.kube.get('Job', 'web-migrate')).status.succeeded).toBe(1);
});

test('an app that is added under another name over kept PVCs is not a first install', async () => {
  const env = await createTestEnvironment();
  const packages = {
    ...buildVersionedPackage('stays'),
    ...buildPackageFiles('template', VERSIONS, (version) => [buildStatefulSetWithPvcs('db', `db:${version}`)]),
    ...buildPackageFiles('volume', VERSIONS, (version) => [
      buildPvc('files'),
      buildDeployment('web', `web:${version}`),
    ]),
  };
  const names = ['template', 'volume'];
  await commitAndExpect(
    env,
    { ...packages, ...buildAppFiles(env, [...names, 'stays'], '1.0.0', 'allowUninstall: true') },
    mapAppsTo(names, 'Synced 1.0.0'),
  );
  await commitAndExpect(env, deleteAppFiles(...names), { stays: 'Synced 1.0.0' });

  const renamed = names.map((name) => `new-${name}`);
  const buildFiles = (extraYaml = '') =>
    Object.assign(
      {},
      ...names.map((name) => env.buildAppFile(`new-${name}`, '1.2.0', `package: ${name}\n${extraYaml}`)),
    );
  await commitAndExpect(env, buildFiles(), mapAppsTo(renamed, 'Blocked -'));
  // By now the removed apps have seen that the new ones desire their PVCs.
  const blocked = await commitAndExpect(env, {}, mapAppsTo(renamed, 'Blocked -'));
  for (const name of renamed) expect(blocked.apps[name].message).toMatch(/PersistentVolumeClaim\/.*adopt: \{version/s);
  expect([await listNames(env, 'StatefulSet'), await listNames(env, 'Deployment')]).toEqual([[], []]);

  const { apps } = await commitAndExpect(
    env,
    buildFiles('adopt: {version: 1.0.0}'),
    mapAppsTo(renamed, 'Synced 1.2.0'),
  );
  for (const name of renamed) expect(listStepVersions(apps[name])).toEqual(['1.1.0', '1.2.0']);
  expect(await listNames(env, 'PersistentVolumeClaim')).toEqual(['data-db-0', 'files']);
});

test('an app that replaces a removed one of the same package upgrades from the version that its objects run', async () => {
  const env = await createTestEnvironment();
  const buildObjects = (version) => [
    buildConfigMap('db', {}, { labels: { 'app.kubernetes.io/version': version } }),
    buildPvc('data'),
  ];
  const files = { ...buildPackageFiles('db', VERSIONS, buildObjects), ...env.buildAppFile('db', '1.0.0') };
  await commitAndExpect(env, files, { db: 'Synced 1.0.0' });
  await env.repo.commit({ ...deleteAppFiles('db'), ...env.buildAppFile('renamed', '1.2.0', 'package: db') });
  env.startController();
  await waitForStatus(env, 'renamed', { phase: 'Blocked' });
  env.startCli(['remove', 'db']);
  await expect.poll(() => env.readStatusFile('renamed')).toMatchObject({ phase: 'Synced' });
  expect(listStepVersions(await env.readStatusFile('renamed'))).toEqual(['1.1.0', '1.2.0']);
});

test('a lost digest key reruns no hook and changes no generated value, and a deleted generated Secret needs consent', async () => {
  const env = await createTestEnvironment();
  env.processEnv.RUNGS_HELM = await requireProgram('helm');
  const templates =
    'apiVersion: v1\nkind: Secret\nmetadata: {name: generated}\ndata:\n  password: {{ randAlphaNum 24 | b64enc }}\n';
  const buildObjects = (version) => [
    buildSecret('web', { token: `token-of-${version}` }),
    buildHookJob('migrate', 'pre-upgrade', version),
  ];
  const files = {
    ...buildPackages({ web: { '1.0.0': buildObjects('1.0.0'), '1.1.0': buildObjects('1.1.0') } }),
    ...Object.assign({}, ...VERSIONS.map((version) => buildChartFiles('chart', version, { templates }))),
  };
  const names = ['web', 'chart'];
  await commitAndExpect(env, { ...files, ...buildAppFiles(env, names, '1.0.0') }, mapAppsTo(names, 'Synced 1.0.0'));
  await commitAndExpect(env, buildAppFiles(env, names, '1.1.0'), mapAppsTo(names, 'Synced 1.1.0'));
  const getState = async () => [
    await getUid(env, 'Job', 'migrate'),
    await getSecretValue(env, 'generated', 'password'),
  ];
  const before = await getState();
  expect(before).toEqual([expect.any(String), expect.any(String)]);

  await env.kube.delete('Secret', 'rungs-digest-key', env.systemNamespace);
  await commitAndCaptureWrites(env, {});
  expect(await getState()).toEqual(before);
  await expectNoOpSync(env);

  await env.kube.delete('Secret', 'generated');
  const idle = await commitAndExpect(env, {}, { chart: 'Blocked 1.1.0' });
  const { apps } = await commitAndExpect(env, env.buildAppFile('chart', '1.2.0'), { chart: 'Blocked 1.1.0' });
  expect(await env.kube.get('Secret', 'generated')).toBeUndefined();
  const consent = extractSuggestion(apps.chart.message, 'replace');
  expect(idle.apps.chart.message).toContain(consent.trim());
  await commitAndExpect(env, env.buildAppFile('chart', '1.1.0', consent), { chart: 'Synced 1.1.0' });
  expect(await getSecretValue(env, 'generated', 'password')).toHaveLength(24);
});
