import { expect, test } from 'vitest';
import {
  buildAppFiles,
  buildPackages,
  commitAndExpect,
  extractSuggestion,
  listKept,
  mapAppsTo,
} from '../support/apps.ts';
import { getUid, listNames } from '../support/cluster-objects.ts';
import { createTestEnvironment } from '../support/environment.ts';
import { buildHookMetadata } from '../support/hooks.ts';
import {
  buildConfigMap,
  buildDeployment,
  buildLoadBalancer,
  buildNamespace,
  buildPackageFiles,
  buildPvc,
  buildSecret,
  buildStatefulSet,
  buildStatefulSetWithPvcs,
  buildWidget,
  buildWidgetCrd,
  patchContainer,
} from '../support/manifests.ts';
import { runPlan } from '../support/plan.ts';
import { expectNoOpSync } from '../support/sync.ts';

const READY = { status: { conditions: [{ type: 'Ready', status: 'True' }] } };
const DELETE_WHEN_SCALED = { persistentVolumeClaimRetentionPolicy: { whenScaled: 'Delete' } };

function buildOwnedBy({ apiVersion, kind, metadata: { name, uid } }) {
  return { ownerReferences: [{ apiVersion, kind, name, uid }] };
}

function buildPod(name, spec) {
  return { apiVersion: 'v1', kind: 'Pod', metadata: { name }, spec: { containers: [{ name, image: name }], ...spec } };
}

function formatKindName({ kind, metadata }) {
  return `${kind}/${metadata.name}`;
}

test('only stateless objects are pruned, as the plan says, and prune consent deletes the others', async () => {
  const env = await createTestEnvironment();
  const { kube } = env;
  const group = `${env.id}.example.com`;
  const widgetKind = `Widget@${group}/v1`;
  const clusterRole = { apiVersion: 'rbac.authorization.k8s.io/v1', kind: 'ClusterRole', metadata: { name: env.id } };
  const protectedObjects = [
    buildStatefulSetWithPvcs('db', 'db'),
    buildLoadBalancer('public'),
    buildSecret('filled-in', { user: 'from-git' }),
    buildWidget(`${group}/v1`, 'reported'),
    buildWidget(`${group}/v1`, 'owns-config'),
    buildConfigMap('owns-pvc-indirectly'),
    buildConfigMap('owns-mounted'),
    clusterRole,
  ];
  const stateless = [
    buildStatefulSet('cache', 'cache'),
    patchContainer(buildDeployment('web', 'web'), { envFrom: [{ configMapRef: { name: 'web-env' } }] }),
    buildConfigMap('web-env'),
    buildSecret('plain', { user: 'from-git' }),
    buildWidget(`${group}/v1`, 'inert'),
    buildConfigMap('owns-stateless'),
  ];
  const retained = [buildWidgetCrd(group)];
  const web = { '1.0.0': [...retained, ...protectedObjects, ...stateless], '1.1.0': retained };
  await commitAndExpect(
    env,
    { ...buildPackages({ web }), ...env.buildAppFile('web', '1.0.0') },
    { web: 'Synced 1.0.0' },
  );

  const getOwner = async (kind, name) => buildOwnedBy(await kube.get(kind, name));
  await kube.patch('Secret', 'filled-in', { stringData: { token: 'from-a-controller' } });
  await kube.patch(widgetKind, 'reported', READY, { subresource: 'status' });
  await kube.create(buildConfigMap('of-widget', {}, await getOwner(widgetKind, 'owns-config')));
  await kube.create(buildConfigMap('child', {}, await getOwner('ConfigMap', 'owns-pvc-indirectly')));
  await kube.create(buildWidget(`${group}/v1`, 'grandchild', {}, await getOwner('ConfigMap', 'child')));
  await kube.create(buildPvc('great-grandchild', await getOwner(widgetKind, 'grandchild')));
  await kube.create(buildConfigMap('mounted', {}, await getOwner('ConfigMap', 'owns-mounted')));
  await kube.create(buildPod('reader', { volumes: [{ name: 'config', configMap: { name: 'mounted' } }] }));
  await kube.create(buildNamespace(`${env.id}-tenant`, await getOwner('ClusterRole', env.id)));
  await kube.create(buildConfigMap('derived', {}, await getOwner('ConfigMap', 'owns-stateless')));

  await env.repo.commit(env.buildAppFile('web', '1.1.0'));
  const [{ changes }] = (await runPlan(env, '--live')).apps.web.steps;
  const { apps } = await commitAndExpect(env, {}, { web: 'Synced 1.1.0' });
  const listExisting = async (objects) => {
    const live = await Promise.all(
      objects.map(({ kind, apiVersion, metadata }) => kube.get(`${kind}@${apiVersion}`, metadata.name)),
    );
    return live.filter(Boolean).map(formatKindName).sort();
  };
  const protectedNames = protectedObjects.map(formatKindName).sort();
  expect(listKept(apps.web)).toEqual(protectedNames);
  expect(await listExisting([...protectedObjects, ...stateless])).toEqual(protectedNames);
  const plannedDeletes = changes.filter(({ action }) => action === 'prune').map(({ ref }) => `${ref.kind}/${ref.name}`);
  // A plan cannot know which Pods outlive the step, so it lists what only a Pod's reference protects.
  expect(plannedDeletes.sort()).toEqual([...stateless.map(formatKindName), 'ConfigMap/owns-mounted'].sort());
  await expectNoOpSync(env);

  const consent = (range) => `versions: {"${range}": {prune: [${protectedNames}]}}`;
  await commitAndExpect(env, env.buildAppFile('web', '1.1.0', consent('1.0')), { web: 'Synced 1.1.0' });
  expect(await listExisting(protectedObjects)).toEqual(protectedNames);
  await commitAndExpect(env, env.buildAppFile('web', '1.1.0', consent('1.1')), { web: 'Synced 1.1.0' });
  expect(await listExisting(protectedObjects)).toEqual([]);
  expect(await listNames(env, 'PersistentVolumeClaim')).toContain('data-db-0');
});

test('a rename or scale-down that loses data or an address is Blocked before the first step, until it has consent', async () => {
  const env = await createTestEnvironment();
  const buildScaled = (replicas) => buildStatefulSetWithPvcs('scaled', 'db', { replicas, spec: DELETE_WHEN_SCALED });
  const changes = {
    statefulset: [buildStatefulSetWithPvcs('db', 'db'), buildStatefulSetWithPvcs('database', 'db')],
    pvc: [buildPvc('files'), buildPvc('uploads')],
    balancer: [buildLoadBalancer('edge'), buildLoadBalancer('ingress')],
    scaled: [buildScaled(2), buildScaled(1)],
    packaged: [buildPvc('scratch'), buildPvc('temporary')],
    annotated: [buildPvc('first'), buildPvc('second')],
    'same-endpoints': [buildLoadBalancer('old', { app: 'x' }), buildLoadBalancer('new', { app: 'x' })],
    retains: [buildStatefulSetWithPvcs('retains', 'db', { replicas: 2 }), buildStatefulSetWithPvcs('retains', 'db')],
  };
  const names = Object.keys(changes);
  const packages = Object.entries(changes).map(([name, [before, after]]) => [
    name,
    { '1.0.0': [before], '1.1.0': [before], '1.2.0': [after] },
  ]);
  await commitAndExpect(
    env,
    { ...buildPackages(Object.fromEntries(packages)), ...buildAppFiles(env, names, '1.0.0') },
    mapAppsTo(names, 'Synced 1.0.0'),
  );

  const { apps } = await commitAndExpect(env, buildAppFiles(env, names, '1.2.0'), {
    ...mapAppsTo(names, 'Blocked 1.0.0'),
    ...mapAppsTo(['same-endpoints', 'retains'], 'Synced 1.2.0'),
  });
  expect(listKept(apps['same-endpoints'])).toEqual(['Service/old']);

  const getConsent = (app) => extractSuggestion(apps[app].message, 'versions');
  const consents = ['statefulset', 'pvc', 'balancer', 'scaled'].map((app) =>
    env.buildAppFile(app, '1.2.0', getConsent(app)),
  );
  expect(apps.annotated.message).toContain('`rungs.dev/keep: "true"`');
  await env.kube.patch('PersistentVolumeClaim', 'first', { metadata: { annotations: { 'rungs.dev/keep': 'true' } } });
  await commitAndExpect(
    env,
    Object.assign({ 'packages/packaged/package.yaml': getConsent('packaged') }, ...consents),
    mapAppsTo(names, 'Synced 1.2.0'),
  );
  expect(await listNames(env, 'StatefulSet')).toEqual(['database', 'retains', 'scaled']);
  await expect.poll(() => listNames(env, 'Service')).toEqual(['ingress', 'new', 'old']);
  await expect
    .poll(() => listNames(env, 'PersistentVolumeClaim'))
    .toEqual([
      'data-database-0',
      'data-db-0',
      'data-retains-0',
      'data-retains-1',
      'data-scaled-0',
      'first',
      'second',
      'temporary',
      'uploads',
    ]);
});

test('a manual scale-up is not undone if that deletes PVCs: by drift correction, by a step, or by a move to another app', async () => {
  const env = await createTestEnvironment();
  const names = ['annotated', 'committed', 'moved', 'upgraded'];
  const buildDatabase = (name) => buildStatefulSetWithPvcs(name, 'db', { spec: DELETE_WHEN_SCALED });
  const packages = names.map((name) =>
    buildPackageFiles(name, ['1.0.0', '1.1.0'], (version) => [
      buildConfigMap(name, { version }),
      ...(name === 'moved' && version === '1.1.0' ? [] : [buildDatabase(name)]),
    ]),
  );
  await commitAndExpect(
    env,
    Object.assign(buildAppFiles(env, names, '1.0.0'), ...packages),
    mapAppsTo(names, 'Synced 1.0.0'),
  );
  for (const name of names) await env.kube.patch('StatefulSet', name, { spec: { replicas: 2 } });
  const listReplicas = async (field) =>
    (await env.kube.list('StatefulSet')).map((statefulSet) => statefulSet[field].replicas);
  await expect.poll(() => listReplicas('status')).toEqual([2, 2, 2, 2]);

  const { apps } = await commitAndExpect(
    env,
    {
      ...buildAppFiles(env, ['upgraded', 'moved'], '1.1.0'),
      ...buildPackages({ receiver: { '1.0.0': [buildDatabase('moved')] } }),
      ...env.buildAppFile('receiver', '1.0.0'),
    },
    { ...mapAppsTo(['annotated', 'committed'], 'Degraded 1.0.0'), upgraded: 'Blocked 1.0.0', receiver: 'Blocked -' },
  );
  expect(await listReplicas('spec')).toEqual([2, 2, 2, 2]);
  expect(apps.annotated.message).toMatch(/Commit the new `replicas`.*`rungs.dev\/prune: allow`/);
  await env.kube.patch('StatefulSet', 'annotated', { metadata: { annotations: { 'rungs.dev/prune': 'allow' } } });
  const fixes = {
    ...env.buildAppFile(
      'committed',
      '1.0.0',
      'patches: [{target: StatefulSet/committed, merge: {spec: {replicas: 2}}}]',
    ),
    ...env.buildAppFile('receiver', '1.0.0', extractSuggestion(apps.receiver.message, 'versions')),
    ...env.buildAppFile('upgraded', '1.1.0', extractSuggestion(apps.upgraded.message, 'versions')),
  };
  await commitAndExpect(env, fixes, {
    ...mapAppsTo(['annotated', 'committed', 'receiver'], 'Synced 1.0.0'),
    upgraded: 'Synced 1.1.0',
  });
  expect(await listReplicas('spec')).toEqual([1, 2, 1, 1]);
});

test('objects that a running Pod references are kept, and are pruned once the Pod is gone', async () => {
  const env = await createTestEnvironment();
  const referenced = [
    buildConfigMap('settings'),
    buildSecret('pull', { key: 'from-git' }),
    { apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name: 'reader' } },
  ];
  const web = { '1.0.0': [buildConfigMap('stays'), ...referenced], '1.1.0': [buildConfigMap('stays')] };
  await commitAndExpect(
    env,
    { ...buildPackages({ web }), ...env.buildAppFile('web', '1.0.0') },
    { web: 'Synced 1.0.0' },
  );
  const volumes = [{ name: 'all', projected: { sources: [{ configMap: { name: 'settings' } }] } }];
  await env.kube.create(
    buildPod('reader', { volumes, serviceAccountName: 'reader', imagePullSecrets: [{ name: 'pull' }] }),
  );

  const { apps } = await commitAndExpect(env, env.buildAppFile('web', '1.1.0'), { web: 'Synced 1.1.0' });
  expect(apps.web.kept).toEqual(referenced.map(() => expect.stringContaining('in use by Pod/reader')));
  await env.kube.delete('Pod', 'reader');
  await commitAndExpect(env, {}, { web: 'Synced 1.1.0' });
  for (const { kind, metadata } of referenced) expect(await getUid(env, kind, metadata.name)).toBeUndefined();
});

test('a hook that is a custom resource with state is neither recreated nor deleted by its delete policy', async () => {
  const env = await createTestEnvironment();
  const group = `${env.id}.example.com`;
  const widgetKind = `Widget@${group}/v1`;
  const buildObjects = (version, policy) => [
    buildWidgetCrd(group),
    buildWidget(
      `${group}/v1`,
      'database',
      { version },
      buildHookMetadata('database', 'post-install,pre-upgrade', { policy }),
    ),
  ];
  const web = {
    '1.0.0': buildObjects('1.0.0'),
    '1.1.0': buildObjects('1.1.0'),
    '1.2.0': buildObjects('1.2.0', 'before-hook-creation,hook-succeeded'),
  };
  await commitAndExpect(
    env,
    { ...buildPackages({ web }), ...env.buildAppFile('web', '1.0.0') },
    { web: 'Synced 1.0.0' },
  );
  const database = await env.kube.get(widgetKind, 'database');
  await env.kube.create(buildPvc('data', buildOwnedBy(database)));

  const { stderr } = await commitAndExpect(env, env.buildAppFile('web', '1.2.0'), { web: 'Synced 1.2.0' });
  expect(await env.kube.get(widgetKind, 'database')).toMatchObject({
    metadata: { uid: database.metadata.uid },
    spec: { version: '1.2.0' },
  });
  expect(stderr).toMatch(/Widget\/database is updated in place.*PersistentVolumeClaim\/data/);
});
