import { json } from 'node:stream/consumers';
import pMap from 'p-map';
import { expect, onTestFinished, test } from 'vitest';
import { startSandbox } from '../../src/sandbox/index.ts';
import { startApiProxy } from '../support/api-proxy.ts';
import { buildAppFiles, buildChartFiles, buildPackages, commitAndExpect, mapAppsTo } from '../support/apps.ts';
import { createNamespace, grantPermissions } from '../support/cluster-objects.ts';
import { createTestEnvironment } from '../support/environment.ts';
import { createCertificate, serveTls, serveWebhook } from '../support/loopback-tls.ts';
import { buildConfigMap, buildPackage, buildWidget, buildWidgetCrd } from '../support/manifests.ts';
import { runPlan } from '../support/plan.ts';
import { requireProgram } from '../support/programs.ts';
import { getSharedSandbox } from '../support/sandbox.ts';
import { commitAndCaptureWrites, commitAndSync, expectNoOpSync } from '../support/sync.ts';

async function getStoredVersions(env, group) {
  return (await env.kube.get('CustomResourceDefinition', `widgets.${group}`)).status.storedVersions;
}

function createWidgets(env, apiVersion, names, spec = { size: 1 }) {
  return pMap(names, (name) => env.kube.create(buildWidget(apiVersion, name, spec)), { concurrency: 8 });
}

/** The API server cannot decode an object that etcd holds in a version which the CRD lacks, so this fails for one. */
async function listMigratedWidgets(env, group) {
  const { spec, status } = await env.kube.get('CustomResourceDefinition', `widgets.${group}`);
  expect([spec.versions.map(({ name }) => name), status.storedVersions]).toEqual([['v2'], ['v2']]);
  return env.kube.list(`Widget@${group}/v2`);
}

function listManagers({ metadata }) {
  return metadata.managedFields.map(({ manager, operation, fieldsV1 }) => ({ manager, operation, fieldsV1 }));
}

function buildConversion({ clientConfig }) {
  return { spec: { conversion: { strategy: 'Webhook', webhook: { clientConfig, conversionReviewVersions: ['v1'] } } } };
}

test('a step that drops a stored version migrates its objects first, as the plan shows', {
  timeout: 240_000,
}, async () => {
  const env = await createTestEnvironment();
  env.processEnv.RUNGS_HELM = await requireProgram('helm');
  const webhook = await serveWebhook(env);
  const apps = ['walk', 'chart', 'switch', 'added'];
  const groups = Object.fromEntries(apps.map((app) => [app, `${app}.${env.id}.example.com`]));
  const buildWalkVersion = (versions) => [
    buildWidgetCrd(groups.walk, versions, versions.length > 1 ? buildConversion(webhook) : {}),
    buildWidget(`${groups.walk}/${versions[0]}`, 'own', { size: 2 }),
  ];
  const buildChart = (version, versions) =>
    buildChartFiles('chart', version, {
      templates: [buildConfigMap('chart')],
      crds: [buildWidgetCrd(groups.chart, versions)],
    });
  await commitAndSync(env, {
    ...buildPackages({
      walk: {
        '1.0.0': buildWalkVersion(['v1']),
        '1.1.0': buildWalkVersion(['v1', 'v2']),
        '1.2.0': buildWalkVersion(['v2']),
      },
      switch: {
        '1.0.0': [buildWidgetCrd(groups.switch, ['v2', 'v1'], buildConversion(webhook))],
        '1.1.0': [buildWidgetCrd(groups.switch, ['v2'])],
      },
      added: { '1.0.0': [buildWidgetCrd(groups.added, ['v1'])], '1.1.0': [buildWidgetCrd(groups.added, ['v2'])] },
    }),
    ...buildChart('1.0.0', ['v1']),
    ...buildChart('1.1.0', ['v1', 'v2']),
    ...buildChart('1.2.0', ['v2']),
    ...buildAppFiles(env, apps, '1.0.0'),
  });
  const created = await pMap(apps, (app) => createWidgets(env, `${groups[app]}/v1`, ['a', 'b']));
  await env.repo.commit(buildAppFiles(env, apps, '1.x'));

  const listMigrations = ({ steps }) =>
    steps.flatMap(({ version, migrations = [] }) => migrations.map((migration) => ({ version, ...migration })));
  const buildExpected = (app, version, objects) => [
    { version, crd: `widgets.${groups[app]}`, from: ['v1'], to: 'v2', objects },
  ];
  const expected = [
    buildExpected('walk', '1.2.0', 3),
    buildExpected('chart', '1.2.0', 2),
    buildExpected('switch', '1.1.0', 2),
    buildExpected('added', '1.1.0', 2),
  ];
  const plan = await runPlan(env, '--live');
  expect(apps.map((app) => plan.apps[app].problems)).toEqual([[], [], [], []]);
  expect(apps.map((app) => listMigrations(plan.apps[app]))).toEqual(expected);
  expect(listMigrations((await runPlan(env)).apps.walk)).toEqual(buildExpected('walk', '1.2.0', undefined));

  const { writes } = await commitAndCaptureWrites(env, {});
  expect(writes.filter((write) => /widgets\/[ab]$/.test(write))).toHaveLength(2 * apps.length);
  for (const [index, app] of apps.entries()) {
    expect(listMigrations(await env.readStatusFile(app))).toEqual(expected[index]);
    const migrated = (await listMigratedWidgets(env, groups[app])).slice(0, 2);
    const describe = (widget) => [widget.metadata.uid, widget.metadata.generation, widget.spec, listManagers(widget)];
    expect(migrated.map(describe)).toEqual(created[index].map(describe));
  }
  // The API server answers 500 while a field manager's entry is in a version that the CRD lacks.
  const applied = await env.kube.client.request({
    method: 'PATCH',
    path: `/apis/${groups.chart}/v2/namespaces/${env.id}/widgets/a`,
    query: { fieldManager: 'other' },
    contentType: 'application/apply-patch+yaml',
    body: buildWidget(`${groups.chart}/v2`, 'a', { color: 'red' }),
  });
  expect(applied.spec).toEqual({ size: 1, color: 'red' });
  await expectNoOpSync(env);
});

test('an object that cannot be rewritten is named, and the step starts once it can be', {
  timeout: 240_000,
}, async () => {
  const env = await createTestEnvironment();
  const group = `${env.id}.example.com`;
  const webhook = await serveWebhook(env);
  const files = buildPackage('web', {
    '1.0.0': [buildWidgetCrd(group, ['v1']), buildConfigMap('old')],
    '1.1.0': [buildWidgetCrd(group, ['v1', 'v2']), buildConfigMap('old')],
    '1.2.0': [buildWidgetCrd(group, ['v2']), buildConfigMap('new')],
  });
  await commitAndSync(env, { ...files, ...env.buildAppFile('web', '1.0.0') });
  await createWidgets(env, `${group}/v1`, ['good', 'stuck']);
  webhook.getDenialReason = async ({ metadata }) => (metadata.name === 'stuck' ? 'size is too small' : undefined);
  await env.kube.create(webhook.buildConfiguration(group, 'widgets'));
  const dryRun = { method: 'PATCH', query: { dryRun: 'All' }, contentType: 'application/merge-patch+json', body: {} };
  const path = `/apis/${group}/v1/namespaces/${env.id}/widgets/stuck`;
  await expect.poll(() => env.kube.client.request({ ...dryRun, path }).catch(String)).toMatch(/too small/);

  const { apps } = await commitAndExpect(env, env.buildAppFile('web', '1.2.0'), { web: 'Blocked 1.1.0' });
  expect(apps.web.message).toMatch(
    new RegExp(`1.2.0 drops v1 .* cannot rewrite Widget/stuck in ${env.id}: .*size is too small`),
  );
  expect(apps.web.attempted).toBeUndefined();
  expect(await getStoredVersions(env, group)).toEqual(['v1', 'v2']);
  expect(await env.kube.get('ConfigMap', 'new')).toBeUndefined();
  const commits = await env.repo.log('rungs-status');
  await commitAndSync(env, {}, 1);
  expect(await env.repo.log('rungs-status')).toEqual(commits);

  // A webhook that is restarting is retried.
  webhook.getDenialReason = async () => undefined;
  webhook.serving = false;
  const syncing = env.sync();
  await expect.poll(() => webhook.droppedCount).toBeGreaterThan(2);
  webhook.serving = true;
  expect((await syncing).apps.web).toMatchObject({ phase: 'Synced', installed: '1.2.0' });
  expect(await listMigratedWidgets(env, group)).toHaveLength(2);
});

test('a migration that would lose data, or that the account may not run, is Blocked before any write', async () => {
  const env = await createTestEnvironment();
  const apps = ['pruned', 'unconverted', 'limited'];
  const groups = Object.fromEntries(apps.map((app) => [app, `${app}.${env.id}.example.com`]));
  const renamed = buildWidgetCrd(groups.pruned, ['v2']);
  const properties = { spec: { type: 'object', properties: { capacity: { type: 'integer' } } } };
  renamed.spec.versions[0].schema = { openAPIV3Schema: { type: 'object', properties } };
  const conversion = buildConversion({ clientConfig: { service: { namespace: env.id, name: 'converter' } } });
  const next = {
    pruned: renamed,
    unconverted: buildWidgetCrd(groups.unconverted, ['v3', 'v2'], conversion),
    limited: buildWidgetCrd(groups.limited, ['v2']),
  };
  const packages = apps.map((app) => [app, { '1.0.0': [buildWidgetCrd(groups[app], ['v1'])], '1.1.0': [next[app]] }]);
  await grantPermissions(env, 'deployer', { widgets: ['*'] });
  await commitAndSync(env, { ...buildPackages(Object.fromEntries(packages)), ...buildAppFiles(env, apps, '1.0.0') });
  await pMap(apps, (app) => createWidgets(env, `${groups[app]}/v1`, ['one']));

  const files = {
    ...buildAppFiles(env, apps, '1.1.0'),
    ...env.buildAppFile('limited', '1.1.0', 'serviceAccount: deployer'),
  };
  const { apps: statuses, writes } = await commitAndCaptureWrites(env, files, 1);
  expect(writes).toEqual([]);
  expect(statuses).toMatchObject(mapAppsTo(apps, { phase: 'Blocked', installed: '1.0.0' }));
  expect(statuses.pruned.message).toContain(`would delete spec.size of Widget/one in ${env.id}`);
  expect(statuses.unconverted.message).toContain('has no running webhook that converts to v2');
  expect(statuses.limited.message).toMatch(/storage migration is forbidden: .*deployer.* cannot list/);

  // The new schema has no status either, which only the controller could remove.
  const type = `Widget@${groups.pruned}/v1`;
  await env.kube.patch(type, 'one', { spec: { size: null } });
  await env.kube.patch(type, 'one', { status: { state: 'ready' } }, { subresource: 'status' });
  expect((await commitAndSync(env, {}, 1)).apps.pruned).toMatchObject({ phase: 'Synced', installed: '1.1.0' });
});

test('a killed migration resumes at its page, keeps concurrent writes, and restarts if the storage version changed', {
  timeout: 300_000,
}, async () => {
  const env = await createTestEnvironment();
  const group = `${env.id}.example.com`;
  const files = buildPackage('web', {
    '1.0.0': [buildWidgetCrd(group, ['v1'])],
    '1.1.0': [buildWidgetCrd(group, ['v1', 'v2'])],
    '1.2.0': [buildWidgetCrd(group, ['v2'])],
  });
  await createNamespace(env);
  await commitAndSync(env, { ...files, ...env.buildAppFile('web', '1.0.0') });
  const names = Array.from({ length: 270 }, (_, index) => `w${String(index).padStart(3, '0')}`);
  await createWidgets(env, `${group}/v1`, names);
  await env.repo.commit(env.buildAppFile('web', '1.2.0'));
  const proxy = await startApiProxy(env.kubeconfig);
  const startSync = () => env.startCli(['sync', '--repo', env.repo.url], { env: { KUBECONFIG: proxy.kubeconfig } });
  const listRewrites = () => proxy.writes.flatMap(({ path }) => /\/widgets\/(\w+)$/.exec(path)?.[1] ?? []);

  const first = startSync();
  proxy.onWrite = async ({ path }, forward) => {
    if (path.endsWith('/w010')) await env.kube.patch(`Widget@${group}/v2`, 'w010', { spec: { size: 7 } });
    if (path.endsWith('/w020')) await env.kube.delete(`Widget@${group}/v2`, 'w020');
    if (path.endsWith('/w260')) first.child.kill('SIGKILL');
    return forward().then(() => 'answer');
  };
  expect((await first.done).signal).toBe('SIGKILL');
  await proxy.idle();
  expect(await getStoredVersions(env, group)).toEqual(['v1', 'v2']);

  // The storage version goes back to v1 for one write, while the resumed pass is on its last object.
  const setStorage = (versions) =>
    env.kube.patch('CustomResourceDefinition', `widgets.${group}`, { spec: buildWidgetCrd(group, versions).spec });
  let resumedRewrites: string[] | undefined;
  proxy.writes.length = 0;
  proxy.onWrite = async ({ path }, forward) => {
    await forward();
    if (!path.endsWith('/w269') || resumedRewrites) return 'answer';
    resumedRewrites = listRewrites();
    await setStorage(['v2', 'v1']);
    const { metadata } = await env.kube.get(`Widget@${group}/v2`, 'w000');
    // An empty patch changes the resource version only when it changes the version in etcd.
    const rewrite = async () => (await env.kube.patch(`Widget@${group}/v2`, 'w000', {})).metadata.resourceVersion;
    while ((await rewrite()) === metadata.resourceVersion);
    await setStorage(['v1', 'v2']);
    return 'answer';
  };
  const { code, stderr } = await startSync().done;
  expect(code, stderr).toBe(0);
  expect(resumedRewrites?.toSorted()[0]).toBe('w250');
  expect(listRewrites()).toContain('w000');
  const migrated = await listMigratedWidgets(env, group);
  expect(migrated).toHaveLength(269);
  expect(migrated[10].spec).toEqual({ size: 7 });
});

test('an object whose conversion fails is named, although it fails every list in the new version', {
  timeout: 240_000,
}, async () => {
  // A kind that cannot be listed stalls the garbage collector, so this test has its own control plane.
  const sandbox = await startSandbox({ env: process.env });
  onTestFinished(() => sandbox.stop());
  const env = await createTestEnvironment({ ...sandbox, cli: getSharedSandbox().cli });
  const group = `${env.id}.example.com`;
  const tls = await createCertificate(env.repo.root, 'converter');
  const url = await serveTls(tls, async (request, response) => {
    const { apiVersion, kind, request: review } = await json(request);
    const isConvertible = review.objects.every(({ metadata }) => metadata.name !== 'legacy');
    const result = isConvertible ? { status: 'Success' } : { status: 'Failure', message: 'unsupported size' };
    const convertedObjects = review.objects.map((object) => ({ ...object, apiVersion: review.desiredAPIVersion }));
    response.setHeader('content-type', 'application/json');
    response.end(JSON.stringify({ apiVersion, kind, response: { uid: review.uid, result, convertedObjects } }));
  });
  const conversion = buildConversion({ clientConfig: { url, caBundle: Buffer.from(tls.cert).toString('base64') } });
  const files = buildPackage('web', {
    '1.0.0': [buildWidgetCrd(group, ['v1'])],
    '1.1.0': [buildWidgetCrd(group, ['v1', 'v2'], conversion)],
    '1.2.0': [buildWidgetCrd(group, ['v2'])],
  });
  await createNamespace(env);
  await commitAndSync(env, { ...files, ...env.buildAppFile('web', '1.0.0') });
  await createWidgets(env, `${group}/v1`, ['good', 'legacy']);
  await commitAndSync(env, env.buildAppFile('web', '1.1.0'));

  const { apps } = await commitAndExpect(env, env.buildAppFile('web', '1.2.0', 'timeout: 3s'), {
    web: 'Blocked 1.1.0',
  });
  expect(apps.web.message).toMatch(/cannot rewrite Widget\/legacy in .*unsupported size/);
  expect(await getStoredVersions(env, group)).toEqual(['v1', 'v2']);
});
