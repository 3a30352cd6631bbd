import { expect, test } from 'vitest';
import { getUid } from '../support/cluster-objects.ts';
import { createTestEnvironment } from '../support/environment.ts';
import {
  buildConfigMap,
  buildNamespace,
  buildPackage,
  buildPvc,
  buildStatefulSet,
  buildWidget,
  buildWidgetCrd,
  serializeManifests,
} from '../support/manifests.ts';
import { commitAndCaptureWrites, commitAndSync } from '../support/sync.ts';

const ALLOW = { annotations: { 'rungs.dev/prune': 'allow' } };

/** Installs `removed` and `retained`, then upgrades to a version that has only `retained`. */
async function upgradeWithout(
  env,
  removed,
  { retained = [buildConfigMap('stays')], beforeUpgrade = async () => undefined } = {},
) {
  const web = buildPackage('web', { '1.0.0': [...retained, ...removed], '1.1.0': retained });
  await commitAndSync(env, { ...web, ...env.buildAppFile('web', '1.0.0') });
  await beforeUpgrade();
  const { apps, writes } = await commitAndCaptureWrites(env, env.buildAppFile('web', '1.1.0'));
  return { kept: apps.web.kept ?? [], deleted: writes.filter((write) => write.startsWith('delete')).sort() };
}

test('a Namespace, CRD, PVC or other protected object that is no longer rendered is kept and reported', async () => {
  const env = await createTestEnvironment();
  const group = `${env.id}.example.com`;
  const { spec: pvcSpec } = buildPvc('data');
  const volumeSpec = { capacity: { storage: '1Mi' }, accessModes: ['ReadOnlyMany'], hostPath: { path: '/data' } };
  const deletesPvcsSpec = {
    volumeClaimTemplates: [{ metadata: { name: 'data' }, spec: pvcSpec }],
    persistentVolumeClaimRetentionPolicy: { whenDeleted: 'Delete' },
  };
  const protectedObjects = [
    buildNamespace(`${env.id}-more`),
    buildWidgetCrd(group),
    buildPvc('data'),
    { apiVersion: 'v1', kind: 'PersistentVolume', metadata: { name: env.id }, spec: volumeSpec },
    buildStatefulSet('greedy', 'db', { replicas: 0, spec: deletesPvcsSpec }),
    buildWidget(`${group}/v1`, 'finalized', {}, { finalizers: ['example.com/data'] }),
    buildWidget(`${group}/v1`, 'owner'),
    buildConfigMap('ours', {}, { annotations: { 'rungs.dev/keep': 'true' } }),
    buildConfigMap('helms', {}, { annotations: { 'helm.sh/resource-policy': 'keep' } }),
  ];
  const beforeUpgrade = async () => {
    const uid = await getUid(env, `Widget@${group}/v1`, 'owner');
    const ownerReferences = [{ apiVersion: `${group}/v1`, kind: 'Widget', name: 'owner', uid }];
    await env.kube.create(buildPvc('owned', { ownerReferences }));
  };
  const { kept, deleted } = await upgradeWithout(env, [...protectedObjects, buildWidget(`${group}/v1`, 'plain')], {
    beforeUpgrade,
  });
  expect(deleted).toEqual(['delete widgets/plain']);
  expect(kept.map((line) => line.split(/[ :]/)[0]).sort()).toEqual(
    protectedObjects.map(({ kind, metadata }) => `${kind}/${metadata.name}`).sort(),
  );
  expect(await env.captureWrites(() => commitAndSync(env, {}))).toEqual([]);
});

test('rungs.dev/prune: allow removes protection, except from a Namespace or CRD that contains desired objects', async () => {
  const env = await createTestEnvironment();
  const [used, unused] = ['used', 'unused'].map((name) => `${name}.${env.id}.example.com`);
  const removed = [
    buildPvc('data', ALLOW),
    ...[env.id, `${env.id}-more`].map((name) => buildNamespace(name, ALLOW)),
    ...[used, unused].map((group) => buildWidgetCrd(group, ['v1'], { metadata: ALLOW })),
  ];
  const { kept, deleted } = await upgradeWithout(env, removed, { retained: [buildWidget(`${used}/v1`, 'stays')] });
  expect(deleted).toEqual([
    `delete customresourcedefinitions/widgets.${unused}`,
    `delete namespaces/${env.id}-more`,
    'delete persistentvolumeclaims/data',
  ]);
  expect(kept).toEqual(Array(2).fill(expect.stringContaining('holds objects of web')));
});

test('objects with copied labels, or recreated under a new UID, are not owned and never pruned', async () => {
  const env = await createTestEnvironment();
  const beforeUpgrade = async () => {
    const { labels } = (await env.kube.get('ConfigMap', 'old')).metadata;
    await env.kube.delete('ConfigMap', 'recreated');
    for (const name of ['copy', 'recreated']) await env.kube.create(buildConfigMap(name, {}, { labels }));
  };
  const { deleted } = await upgradeWithout(env, [buildConfigMap('old'), buildConfigMap('recreated')], {
    beforeUpgrade,
  });
  expect(deleted).toEqual(['delete configmaps/old']);
});

test('an object whose API version or group changes keeps its UID', async () => {
  const env = await createTestEnvironment();
  const scaleTargetRef = { apiVersion: 'apps/v1', kind: 'Deployment', name: 'web' };
  const scaler = {
    kind: 'HorizontalPodAutoscaler',
    metadata: { name: 'web' },
    spec: { scaleTargetRef, maxReplicas: 2 },
  };
  // Events are the one kind that a current cluster serves in two groups.
  const event = { kind: 'Event', metadata: { name: 'web' } };
  const subject = { kind: 'Pod', name: 'web', namespace: env.id };
  const web = buildPackage('web', {
    '1.0.0': [
      { ...scaler, apiVersion: 'autoscaling/v1' },
      { ...event, apiVersion: 'v1', involvedObject: subject },
    ],
    '1.1.0': [
      { ...scaler, apiVersion: 'autoscaling/v2' },
      { ...event, apiVersion: 'events.k8s.io/v1', regarding: subject },
    ],
  });
  const listUids = async () => [
    await getUid(env, 'HorizontalPodAutoscaler@autoscaling/v2', 'web'),
    await getUid(env, 'Event', 'web'),
  ];
  await commitAndSync(env, { ...web, ...env.buildAppFile('web', '1.0.0') });
  const before = await listUids();
  await commitAndSync(env, env.buildAppFile('web', '1.1.0'));
  expect(before).toEqual([expect.any(String), expect.any(String)]);
  expect(await listUids()).toEqual(before);
});

test('a delete that is denied stays in the inventory, and is retried', async () => {
  const env = await createTestEnvironment();
  const rbac = { apiVersion: 'rbac.authorization.k8s.io/v1', metadata: { name: 'deployer' } };
  const buildRules = (...extraVerbs) => [
    { apiGroups: [''], resources: ['configmaps'], verbs: ['get', 'create', 'patch', ...extraVerbs] },
  ];
  await env.kube.create(buildNamespace(env.id));
  await env.kube.create({ apiVersion: 'v1', kind: 'ServiceAccount', metadata: rbac.metadata });
  await env.kube.create({ ...rbac, kind: 'Role', rules: buildRules() });
  await env.kube.create({
    ...rbac,
    kind: 'RoleBinding',
    roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind: 'Role', name: 'deployer' },
    subjects: [{ kind: 'ServiceAccount', name: 'deployer', namespace: env.id }],
  });
  const file = 'packages/web/1.0.0/all.yaml';
  const app = env.buildAppFile('web', '1.0.0', 'serviceAccount: deployer\n');
  await commitAndSync(env, { [file]: serializeManifests(buildConfigMap('stays'), buildConfigMap('old')), ...app });

  const { apps } = await commitAndSync(env, { [file]: serializeManifests(buildConfigMap('stays')) }, 1);
  expect(apps.web.message).toMatch(/ConfigMap\/old cannot be deleted.*forbidden/);
  await env.kube.patch('Role', 'deployer', { rules: buildRules('delete') });
  await commitAndSync(env, {});
  expect(await env.kube.get('ConfigMap', 'old')).toBeUndefined();
});
