import { expect, test } from 'vitest';
import { execText } from '../../src/lib/exec.ts';
import { buildAppFiles, buildPackages, commitAndExpect, mapAppsTo } from '../support/apps.ts';
import { createNamespace, waitForStatus } from '../support/cluster-objects.ts';
import { createTestEnvironment } from '../support/environment.ts';
import { buildHookMetadata, FAIL_ANNOTATIONS } from '../support/hooks.ts';
import { collectPublishedText, findLeaks } from '../support/leaks.ts';
import {
  buildConfigMap,
  buildCrd,
  buildJob,
  buildSecret,
  buildStatefulSetWithPvcs,
  buildWidget,
  buildWidgetCrd,
  serializeManifests,
} from '../support/manifests.ts';
import { runPlan } from '../support/plan.ts';
import { requireProgram } from '../support/programs.ts';
import { commitAndSync, expectNoOpSync } from '../support/sync.ts';

test("a new process masks the secrets of an unchanged app in an operator's message, in sync and in run", async () => {
  const env = await createTestEnvironment();
  const group = `${env.id}.example.com`;
  const names = ['manifest', 'filled-in', 'parameter', 'reference', 'invalid'];
  const getSecret = (name) => `planted-${name}-value`;
  const buildVersions = (name, stringData) => ({
    '1.0.0': [buildWidget(`${group}/v1`, name), buildSecret(name, stringData)],
  });
  const buildTemplate = (name) => ({
    [`packages/${name}/package.yaml`]: 'source: {any: true}\ndeclare: [{name: password, secret: true}]',
    [`packages/${name}/templates/all.yaml`]: serializeManifests(
      buildWidget(`${group}/v1`, name, { password: `\${{ params.password }}` }),
    ),
  });
  await createNamespace(env);
  await env.kube.create(buildWidgetCrd(group));
  await env.kube.create(buildSecret('source', { password: getSecret('reference') }));
  const files = {
    ...buildPackages({
      manifest: buildVersions('manifest', { password: getSecret('manifest') }),
      invalid: buildVersions('invalid', { password: getSecret('invalid') }),
      'filled-in': buildVersions('filled-in', { user: 'from-git' }),
    }),
    ...buildTemplate('parameter'),
    ...buildTemplate('reference'),
    ...buildAppFiles(env, names, '1.0.0', 'timeout: 20s'),
    ...env.buildAppFile('parameter', '1.0.0', `parameters: {password: ${getSecret('parameter')}}`),
    ...env.buildAppFile('reference', '1.0.0', 'parameters: {password: {secretRef: {name: source, key: password}}}'),
  };
  await commitAndExpect(env, files, mapAppsTo(names, 'Synced 1.0.0'));
  await env.kube.patch('Secret', 'filled-in', { stringData: { password: getSecret('filled-in') } });
  const reportFailures = async (prefix) => {
    for (const name of names) {
      const conditions = [{ type: 'Ready', status: 'False', reason: 'Error', message: `${prefix} ${getSecret(name)}` }];
      await env.kube.patch(`Widget@${group}/v1`, name, { status: { conditions } }, { subresource: 'status' });
    }
  };
  const valid = names.slice(0, -1);

  await reportFailures('first failure');
  const synced = await commitAndExpect(
    env,
    env.buildAppFile('invalid', '1.0.0', 'parameters: {'),
    mapAppsTo(valid, 'Degraded 1.0.0'),
  );
  for (const name of valid) expect(synced.apps[name].message).toContain('first failure [redacted]');
  expect(synced.stderr).not.toContain('"repaired"');
  await reportFailures('second failure');
  const controller = env.startController();
  for (const name of valid) await waitForStatus(env, name, { message: expect.stringContaining('second failure') });
  controller.child.kill('SIGTERM');
  const output = [synced, await controller.done, await env.runCli('status')]
    .map(({ stdout, stderr }) => stdout + stderr)
    .join();
  expect(findLeaks(output + (await collectPublishedText(env)), names.map(getSecret))).toEqual([]);
});

/** The columns that the `kubectl` command in the instructions `restore` prints. */
async function runLookupCommand(env, restore) {
  const command = `"$0" ${/`kubectl (.+?)`/.exec(restore)[1]}`;
  const stdout = await execText('sh', ['-c', command, await requireProgram('kubectl')], {
    env: env.processEnv,
  });
  return stdout.trim().split(/\s+/);
}

test('restore instructions give a command that prints the names, if they are masked', async () => {
  const env = await createTestEnvironment();
  const names = ['postgres', 'mariadb'];
  const buildVersions = (name, stringData) => {
    const objects = [buildStatefulSetWithPvcs(name, 'db'), buildSecret(`login-${name[0]}`, stringData)];
    return { '1.0.0': objects, '1.1.0': objects };
  };
  const buildFiles = (version) => buildAppFiles(env, names, version, 'backup: {volumeSnapshotClass: standard}');
  const packages = buildPackages({
    postgres: buildVersions('postgres', { password: 'not-in-a-name' }),
    mariadb: buildVersions('mariadb', { password: 'mariadb' }),
  });
  await commitAndSync(env, { ...packages, ...buildFiles('1.0.0') });
  const { apps } = await commitAndSync(env, buildFiles('1.1.0'));
  const [[plain], [masked]] = names.map((name) => apps[name].steps[1].backups);
  expect(plain.restore).toContain('the PVC data-postgres-0,');
  expect(plain.restore).not.toContain('kubectl');
  expect(masked.restore).toContain('the PVC data-[redacted]-0,');
  expect(masked.restore).not.toContain('mariadb');

  expect(await runLookupCommand(env, masked.restore)).toEqual([
    env.id,
    masked.name.replace('[redacted]', 'mariadb'),
    'data-mariadb-0',
  ]);
});

test('a backup hook publishes no part of a secret that its name truncates, and its command selects its API group', async () => {
  const env = await createTestEnvironment();
  const secret = 'correct-horse-battery-staple';
  await createNamespace(env);
  for (const tool of ['a', 'z']) await env.kube.create(buildCrd('Archive', `${tool}.${env.id}.example.com`));
  const apiVersion = `z.${env.id}.example.com/v1`;
  const longName = `nightly-database-dump-for-user-${secret}`;
  const { annotations } = buildHookMetadata('', 'backup');
  const objects = [
    buildSecret('login', { password: secret }),
    buildJob({ name: longName, annotations }, 'dump'),
    buildJob({ generateName: `a-${longName}-`, annotations }, 'dump'),
    { apiVersion, kind: 'Archive', metadata: { name: `of-${secret}`, annotations } },
  ];
  const packages = buildPackages({ db: { '1.0.0': objects, '1.1.0': objects } });
  await commitAndSync(env, { ...packages, ...env.buildAppFile('db', '1.0.0') });
  const syncing = commitAndSync(env, env.buildAppFile('db', '1.1.0'));
  const kind = `Archive@${apiVersion}`;
  await expect.poll(() => env.kube.list(kind)).toHaveLength(1);
  const [{ metadata }] = await env.kube.list(kind);
  await env.kube.patch(kind, metadata.name, { status: { phase: 'Completed' } }, { subresource: 'status' });
  const { apps, stdout, stderr } = await syncing;
  expect(stdout + stderr + (await env.repo.show('rungs-status', 'default/db.yaml'))).not.toContain('correct');

  const printedNames = [];
  for (const { restore } of apps.db.steps[1].backups) printedNames.push((await runLookupCommand(env, restore))[1]);
  const jobNames = (await env.kube.list('Job')).map((job) => job.metadata.name);
  expect(jobNames).toHaveLength(2);
  expect(printedNames.sort()).toEqual([...jobNames, metadata.name].sort());
});

test('object names that contain a secret are redacted in every output, also after a rotation and a removal', async () => {
  const env = await createTestEnvironment();
  const secret = 'planted-in-a-name';
  const name = `db-\${{ params.tenant }}`;
  const buildFile = (version) =>
    env.buildAppFile(
      'db',
      version,
      'allowUninstall: true\nbackup: {volumeSnapshotClass: standard}\nparameters: {tenant: {secretRef: {name: source, key: tenant}}}',
    );
  const outputs = [];
  const sync = async (files, code = 0) => {
    const { apps, stdout, stderr } = await commitAndSync(env, files, code);
    outputs.push(stdout, stderr);
    return apps.db;
  };
  await createNamespace(env);
  await env.kube.create(buildSecret('source', { tenant: secret }));
  const database = serializeManifests(buildStatefulSetWithPvcs(name, 'db'), buildConfigMap(name));
  await sync({
    'packages/db/1.0.0/templates/all.yaml': database,
    'packages/db/1.1.0/templates/all.yaml': database,
    ...buildPackages({
      db: {
        '1.1.0': [buildJob({ name: 'smoke' }, 'fail', { pod: FAIL_ANNOTATIONS })],
        '1.1.1': [buildConfigMap('settings')],
      },
    }),
    'packages/db/package.yaml': 'declare: [{name: tenant, secret: true}]',
    ...buildAppFiles(env, ['other'], '1.0.0'),
    ...buildPackages({ other: { '1.0.0': [buildConfigMap('other')] } }),
    ...buildFile('1.0.0'),
  });
  await env.kube.delete('ConfigMap', `db-${secret}`);
  await sync({});
  expect(outputs.join()).toContain('Repaired ConfigMap/db-[redacted]');

  await env.repo.commit(buildFile('1.1.1'));
  outputs.push(JSON.stringify((await runPlan(env, '--live')).apps));
  expect(await sync(buildFile('1.1.0'), 1)).toMatchObject({
    irreversibleReasons: ['StatefulSet/db-[redacted] holds data'],
    backups: [{ pvc: 'data-db-[redacted]-0' }],
  });
  outputs.push((await env.runCli('rollback', 'db')).stderr);
  const kept = ['StatefulSet/db-[redacted]: a StatefulSet with PVCs'];
  expect((await sync(buildFile('1.1.1'))).kept).toEqual(kept);
  await expectNoOpSync(env);

  await env.kube.patch('Secret', 'source', { stringData: { tenant: 'rotated-value' } });
  await sync({});
  expect((await sync({})).kept).toEqual(kept);
  expect((await sync({ 'apps/db.yaml': null })).removal.state).toBe('done');
  outputs.push(
    (await env.runCli('status', 'db')).stdout,
    JSON.stringify(await env.kube.list('Event', env.systemNamespace)),
  );
  await env.repo.git('fetch', '--quiet', 'origin');
  outputs.push(await env.repo.git('log', '--patch', 'origin/rungs-status'));
  expect(outputs.flatMap((text) => text.split('\n')).filter((line) => line.includes(secret))).toEqual([]);
});

test('a name that a chart derives from a secret is redacted from the start of its step', async () => {
  const env = await createTestEnvironment();
  env.processEnv.RUNGS_HELM = await requireProgram('helm');
  const group = `${env.id}.example.com`;
  const secret = 'Planted_In_A_Name';
  const name = 'db-{{ .Values.tenant | lower | replace "_" "-" }}';
  await createNamespace(env);
  await env.kube.create(buildWidgetCrd(group));
  await env.kube.create(buildSecret('source', { tenant: secret }));
  const buildVersion = (version, ...objects) => ({
    [`packages/db/${version}/Chart.yaml`]: `apiVersion: v2\nname: db\nversion: ${version}`,
    [`packages/db/${version}/templates/all.yaml`]: serializeManifests(...objects).replaceAll('NAME', name),
    ...env.buildAppFile('db', version, 'parameters: {tenant: {secretRef: {name: source, key: tenant}}}'),
  });
  const installed = await commitAndExpect(
    env,
    buildVersion('1.0.0', buildStatefulSetWithPvcs('NAME', 'db'), buildWidget(`${group}/v1`, 'NAME', { size: 1 })),
    { db: 'Synced 1.0.0' },
  );
  const setObservedGeneration = (observedGeneration) =>
    env.kube.patch(
      `Widget@${group}/v1`,
      'db-planted-in-a-name',
      { status: { observedGeneration } },
      { subresource: 'status' },
    );
  await setObservedGeneration(1);

  await env.repo.commit(
    buildVersion('1.1.0', buildStatefulSetWithPvcs('NAME', 'db:2'), buildWidget(`${group}/v1`, 'NAME', { size: 2 })),
  );
  const controller = env.startController();
  await waitForStatus(env, 'db', { message: expect.stringMatching(/^Widget.* has not seen yet$/) });
  await setObservedGeneration(2);
  await waitForStatus(env, 'db', { phase: 'Synced', installed: '1.1.0' });
  controller.child.kill('SIGTERM');
  const upgraded = await controller.done;
  await env.kube.delete(`Widget@${group}/v1`, 'db-planted-in-a-name');
  const repaired = await env.sync();
  expect(repaired.stderr).toContain('Repaired Widget/');
  const outputs = [installed, upgraded, repaired].map(({ stdout, stderr }) => stdout + stderr);
  outputs.push(JSON.stringify(await env.kube.list('Event', env.systemNamespace)));
  await env.repo.git('fetch', '--quiet', 'origin');
  outputs.push(await env.repo.git('log', '--patch', 'origin/rungs-status'));
  expect(outputs.flatMap((text) => text.split('\n')).filter((line) => line.includes('planted-in-a-name'))).toEqual([]);
});
