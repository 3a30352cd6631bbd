import { expect, test } from 'vitest';
import { createTestEnvironment } from '../support/environment.ts';
import {
  buildConfigMap,
  buildDeployment,
  buildPackage,
  buildPackageFiles,
  buildStatefulSet,
  buildWidget,
  buildWidgetCrd,
  patchContainer,
  serializeManifests,
} from '../support/manifests.ts';
import { commitAndSync } from '../support/sync.ts';

const buildZeroReplicaDeployment = (fields) => patchContainer(buildDeployment('web', 'web', { replicas: 0 }), fields);
const getContainerEnv = async (env) => (await env.kube.get('Deployment', 'web')).spec.template.spec.containers[0].env;

test('version: 1.10 means 1.10.x, with 1.1 published too', async () => {
  const env = await createTestEnvironment();
  const web = buildPackageFiles('web', ['1.1.0', '1.10.0', '1.10.2', '1.11.0'], (v) => [buildConfigMap('web', { v })]);
  await commitAndSync(env, { ...web, ...env.buildAppFile('web', '1.10') });
  expect((await env.kube.get('ConfigMap', 'web')).data).toEqual({ v: '1.10.2' });
});

test('a parameter substituted into an env value keeps its exact text', async () => {
  const env = await createTestEnvironment();
  const variables = ['a', 'b', 'c', 'd'].map((name) => ({ name, value: `\${{ params.${name} }}` }));
  await commitAndSync(env, {
    'packages/web/1.0.0/templates/web.yaml': serializeManifests(buildZeroReplicaDeployment({ env: variables })),
    ...env.buildAppFile('web', '1.0.0', 'parameters: {a: "no", b: "010", c: 40817263, d: "x\\nkind: Secret"}'),
  });
  expect((await getContainerEnv(env)).map(({ value }) => value)).toEqual(['no', '010', '40817263', 'x\nkind: Secret']);
});

test('a duplicate key is an error in an app file, and in a manifest the last value wins', async () => {
  const env = await createTestEnvironment();
  const files = {
    'packages/web/1.0.0/all.yaml':
      'apiVersion: v1\nkind: ConfigMap\nmetadata: {name: web}\ndata:\n  a: one\n  a: two\n',
    ...env.buildAppFile('web', '1.0.0'),
    ...env.buildAppFile('twice', '1.0.0', 'version: 1.1.0\n'),
  };
  expect((await commitAndSync(env, files, 1)).apps.twice.message).toMatch(/apps\/twice\.yaml:3.*version/);
  expect((await env.kube.get('ConfigMap', 'web')).data).toEqual({ a: 'two' });
});

test('duplicate objects are merged if equal, and otherwise are an error that names both files', async () => {
  const env = await createTestEnvironment();
  const buildDuplicateFiles = (name, data) => ({
    [`packages/${name}/1.0.0/a.yaml`]: serializeManifests(buildConfigMap(name, { a: 'b' })),
    [`packages/${name}/1.0.0/b.yaml`]: serializeManifests({
      apiVersion: 'v1',
      kind: 'List',
      items: [buildConfigMap(name, data)],
    }),
    ...env.buildAppFile(name, '1.0.0'),
  });
  const { apps } = await commitAndSync(
    env,
    { ...buildDuplicateFiles('equal', { a: 'b' }), ...buildDuplicateFiles('different', { a: 'c' }) },
    1,
  );
  expect(apps.equal.phase).toBe('Synced');
  expect(apps.different.message).toMatch(/b\.yaml.*ConfigMap\/different.*a\.yaml/);
});

test('cpu: 2000m and defaulted fields in volumeClaimTemplates cause no perpetual diff', async () => {
  const env = await createTestEnvironment();
  const pvcSpec = { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1024Mi' } } };
  const spec = { volumeClaimTemplates: [{ metadata: { name: 'data' }, spec: pvcSpec }] };
  const buildDatabase = (image) =>
    patchContainer(buildStatefulSet('db', image, { spec }), { resources: { limits: { cpu: '2000m' } } });
  await commitAndSync(env, {
    ...buildPackage('db', { '1.0.0': [buildDatabase('db:1')], '1.1.0': [buildDatabase('db:2')] }),
    ...env.buildAppFile('db', '1.0.0'),
  });
  await commitAndSync(env, env.buildAppFile('db', '1.1.0'));
  expect(await env.captureWrites(async () => expect((await env.sync('--full-check')).code).toBe(0))).toEqual([]);
});

test("a NetworkPolicy's from, a big integer and characters that YAML treats specially reach the server intact", async () => {
  const env = await createTestEnvironment();
  const group = `${env.id}.example.com`;
  const ingress = [{ from: [{ podSelector: { matchLabels: { app: 'client' } } }] }];
  const policy = { apiVersion: 'networking.k8s.io/v1', kind: 'NetworkPolicy', metadata: { name: 'web' } };
  const text = 'a\u0085b \u2028 c\u007f\u009f 😀';
  const objects = [
    { ...policy, spec: { podSelector: {}, ingress } },
    buildWidgetCrd(group),
    buildWidget(`${group}/v1`, 'big', { count: 9007199254740993n }),
    buildConfigMap('text', { text }),
  ];
  await commitAndSync(env, { ...buildPackage('web', { '1.0.0': objects }), ...env.buildAppFile('web', '1.0.0') });
  expect((await env.kube.get('NetworkPolicy@networking.k8s.io/v1', 'web')).spec.ingress).toEqual(ingress);
  expect((await env.kube.get('ConfigMap', 'text')).data).toEqual({ text });
  const raw = await env.kube.client.stream({ method: 'GET', path: `/apis/${group}/v1/widgets` });
  expect(await raw.text()).toContain('"count":9007199254740993');
});

test('a duplicate env variable gets its last value, and a duplicate port is rejected with a fix', async () => {
  const env = await createTestEnvironment();
  const variables = [
    { name: 'LEVEL', value: 'info' },
    { name: 'MODE', value: 'fast' },
    { name: 'LEVEL', value: 'debug' },
  ];
  const ports = ['http', 'metrics'].map((name) => ({ name, containerPort: 80 }));
  const files = {
    ...buildPackage('web', { '1.0.0': [buildZeroReplicaDeployment({ env: variables })] }),
    ...buildPackage('ports', { '1.0.0': [patchContainer(buildDeployment('ports', 'web'), { ports })] }),
  };
  const { apps } = await commitAndSync(
    env,
    { ...files, ...env.buildAppFile('web', '1.0.0'), ...env.buildAppFile('ports', '1.0.0') },
    1,
  );
  expect(await getContainerEnv(env)).toEqual([variables[2], variables[1]]);
  expect(apps.ports).toMatchObject({
    phase: 'Blocked',
    message: expect.stringMatching(/containerPort=80.*Remove the/s),
  });
  expect(await env.captureWrites(() => env.sync('--full-check'))).toEqual([]);
});

test('a field that the schema does not have blocks the app, in a built-in object and in a custom resource', async () => {
  const env = await createTestEnvironment();
  const group = `${env.id}.example.com`;
  const definition = buildWidgetCrd(group);
  const spec = { type: 'object', properties: { size: { type: 'integer' } } };
  definition.spec.versions[0].schema.openAPIV3Schema = { type: 'object', properties: { spec } };
  await commitAndSync(env, {
    ...buildPackage('kinds', { '1.0.0': [definition] }),
    ...env.buildAppFile('kinds', '1.0.0'),
  });
  const files = {
    ...buildPackage('web', { '1.0.0': [buildZeroReplicaDeployment({ imagePullPolice: 'Always' })] }),
    ...buildPackage('custom', { '1.0.0': [buildWidget(`${group}/v1`, 'one', { sise: 1 })] }),
    ...env.buildAppFile('web', '1.0.0'),
    ...env.buildAppFile('custom', '1.0.0'),
  };
  expect((await commitAndSync(env, files, 1)).apps).toMatchObject({
    web: { phase: 'Blocked', message: expect.stringContaining('imagePullPolice') },
    custom: { phase: 'Blocked', message: expect.stringContaining('sise') },
  });
  expect(await env.kube.get('Deployment', 'web')).toBeUndefined();
});
