import { writeFile } from 'node:fs/promises';
import { delimiter, join } from 'node:path';
import { expect, test } from 'vitest';
import { createSopsFixture } from '../secrets/sops-fixture.ts';
import { createNamespace, getSecretValue, grantPermissions, listNames } from '../support/cluster-objects.ts';
import { createTestEnvironment } from '../support/environment.ts';
import { buildHookJob } from '../support/hooks.ts';
import {
  buildConfigMap,
  buildNamespace,
  buildPackage,
  buildSecret,
  buildVersionedPackage,
  serializeManifests,
} from '../support/manifests.ts';
import { requireProgram } from '../support/programs.ts';
import { commitAndSync, getPhases } from '../support/sync.ts';
import { runTool } from '../support/tools.ts';

/** The tenant `apps/team` has the namespace `env.id`. `outside` is a namespace that it does not have. */
async function createTenantEnvironment(verbsByResource: object = { configmaps: ['*'] }) {
  const env = await createTestEnvironment();
  const outside = `${env.id}-outside`;
  await grantPermissions(env, 'deployer', verbsByResource);
  await createNamespace(env, outside);
  const tenants = `[{path: apps/team, namespaces: [${env.id}], serviceAccount: deployer}]`;
  env.processEnv.RUNGS_TENANTS = tenants;
  const buildFile = (path, { version = '1.0.0', namespace = env.id, extraYaml = '' } = {}) => ({
    [`apps/${path}.yaml`]: `version: ${version}\nnamespace: ${namespace}\n${extraYaml}`,
  });
  /** An app at `path`, with a package of its name. */
  const buildApp = (path, objects, options = {}) => ({
    ...buildPackage(path.split('/').at(-1), { '1.0.0': objects }),
    ...buildFile(path, options),
  });
  return { ...env, outside, tenants, buildFile, buildApp, account: `system:serviceaccount:${env.id}:deployer` };
}

function buildClusterRole(name, verbs) {
  const rules = [{ apiGroups: [''], resources: ['pods'], verbs }];
  return { apiVersion: 'rbac.authorization.k8s.io/v1', kind: 'ClusterRole', metadata: { name }, rules };
}

/** Grants `verbs` on `resources` in every namespace. */
async function grantClusterPermissions({ id, kube }, resources, verbs) {
  const [apiGroup, metadata] = ['rbac.authorization.k8s.io', { name: `${id}-grant` }];
  const apiVersion = `${apiGroup}/v1`;
  await kube.create({ apiVersion, kind: 'ClusterRole', metadata, rules: [{ apiGroups: ['*'], resources, verbs }] });
  const subjects = [{ kind: 'ServiceAccount', name: 'deployer', namespace: id }];
  const roleRef = { apiGroup, kind: 'ClusterRole', ...metadata };
  await kube.create({ apiVersion, kind: 'ClusterRoleBinding', metadata, roleRef, subjects });
}

function expectBlocked(message: RegExp) {
  return { phase: 'Blocked', message: expect.stringMatching(message) };
}

test("a tenant's app is applied, pruned, repaired and uninstalled as its account, also once its file is broken or gone", async () => {
  const env = await createTenantEnvironment();
  await commitAndSync(env, {
    ...env.buildApp('platform', [buildConfigMap('platform')], { namespace: env.outside }),
    ...buildPackage('web', { '1.0.0': [buildConfigMap('old')], '1.1.0': [buildConfigMap('new')] }),
    ...env.buildFile('team/web'),
  });
  await commitAndSync(env, env.buildFile('team/web', { version: '1.1.0' }));
  await env.kube.delete('ConfigMap', 'new');
  await commitAndSync(env, { 'apps/team/web.yaml': 'version: [' }, 1);
  await commitAndSync(env, { 'apps/team/web.yaml': null });

  const requests = (await env.listRequests()).filter(({ objectRef }) => objectRef?.name);
  const listUsers = (namespace) =>
    new Set(requests.filter(({ objectRef }) => objectRef.namespace === namespace).map((r) => r.impersonatedUser));
  const writes = requests.filter(({ write, objectRef }) => write && objectRef.namespace === env.id);
  expect(writes.map(({ verb, objectRef }) => `${verb} ${objectRef.name}`)).toEqual([
    'patch old',
    'patch new',
    'delete old',
    'patch new',
    'delete new',
  ]);
  expect(listUsers(env.id)).toEqual(new Set([env.account]));
  expect(listUsers(env.outside)).toEqual(new Set([undefined]));
});

test("every object and hook of every step must be in the tenant's namespaces, even where RBAC allows more", async () => {
  const env = await createTenantEnvironment();
  await grantClusterPermissions(env, ['*'], ['*']);
  const stray = buildConfigMap('stray', {}, { namespace: env.outside });
  const hook = buildHookJob('hook', 'post-delete', 'hook');
  await commitAndSync(env, {
    ...buildPackage('later', {
      '1.0.0': [buildConfigMap('later')],
      '1.1.0': [buildConfigMap('later', { changed: 'yes' })],
      '1.2.0': [stray],
      '1.3.0': [buildConfigMap('later')],
    }),
    ...env.buildFile('team/later'),
  });
  const patch = `patches: [{target: ConfigMap/a, merge: {metadata: {namespace: ${env.outside}}}}]`;
  const { apps } = await commitAndSync(
    env,
    {
      ...env.buildFile('team/later', { version: '1.3.0' }),
      ...env.buildApp('team/patched', [buildConfigMap('a')], { extraYaml: patch }),
      ...env.buildApp('team/hooked', [{ ...hook, metadata: { ...hook.metadata, namespace: env.outside } }]),
      ...env.buildApp('team/namespace', [buildNamespace(env.outside)]),
    },
    1,
  );
  const blocked = expectBlocked(/needs the namespace \S+-outside, and the tenant apps\/team may use only/);
  expect(apps).toMatchObject({ later: blocked, patched: blocked, hooked: blocked, namespace: blocked });
  expect(apps.later.installed).toBe('1.0.0');
});

test("the account's RBAC decides on cluster-scoped objects", async () => {
  const env = await createTenantEnvironment();
  const files = env.buildApp('team/role', [buildClusterRole(env.id, ['get'])]);
  expect((await commitAndSync(env, files, 1)).apps.role).toMatchObject(expectBlocked(/deployer.*cannot patch/));
  await grantClusterPermissions(env, ['clusterroles'], ['*']);
  await commitAndSync(env, {});
  expect(await env.kube.get('ClusterRole', env.id)).toBeDefined();
});

test('an app from before its tenant was configured writes nothing outside the namespaces', async () => {
  const env = await createTenantEnvironment();
  await grantClusterPermissions(env, ['configmaps'], ['*']);
  const objects = [buildConfigMap('inside'), buildConfigMap('stray', {}, { namespace: env.outside })];
  await env.repo.commit({ ...env.buildApp('team/web', objects), ...env.buildApp('other', [buildConfigMap('other')]) });
  expect((await env.sync('--tenants', '[]')).code).toBe(0);
  await env.repo.commit({ 'apps/team/web.yaml': null });
  expect((await env.sync()).apps.web.message).toMatch(/ConfigMap\/stray cannot be deleted.*may use only/);
  expect(await env.kube.get('ConfigMap', 'stray', env.outside)).toBeDefined();
  const deletes = (await env.listRequests()).filter(
    ({ verb, objectRef }) => verb === 'delete' && objectRef.name === 'inside',
  );
  expect(deletes).toMatchObject([{ impersonatedUser: env.account }]);
});

test("a tenant's secretRef, lookup, health rules and adoption read as its account", async () => {
  const env = await createTenantEnvironment();
  env.processEnv.RUNGS_HELM = await requireProgram('helm');
  await env.kube.create(buildSecret('db', { password: 'open-sesame' }));
  await env.kube.create({
    ...buildClusterRole(env.id, ['live-value']),
    metadata: { name: env.id, labels: { 'app.kubernetes.io/version': '1.0.0' } },
  });
  await env.repo.commit({
    ...env.buildApp('team/ref', [buildConfigMap('ref')], {
      extraYaml: 'parameters: {password: {secretRef: {name: db, key: password}}}',
    }),
    'packages/ref/1.0.0/params.yaml': 'parameters: [{name: password}]',
    'packages/lookup/1.0.0/Chart.yaml': '{apiVersion: v2, name: lookup, version: 1.0.0}',
    'packages/lookup/1.0.0/templates/a.yaml': `{{ toYaml (lookup "v1" "Secret" "${env.id}" "db") }}`,
    ...env.buildFile('team/lookup'),
    ...env.buildApp('team/rule', [buildConfigMap('rule')], { extraYaml: 'timeout: 1s' }),
    'packages/rule/package.yaml': "health: [{kind: Secret, all: true, ready: 'true'}]",
    ...env.buildApp('team/adopter', [buildClusterRole(env.id, ['get'])]),
  });
  const { apps, stdout, stderr } = await env.sync();
  expect(apps).toMatchObject({
    ref: expectBlocked(/deployer.*cannot get resource "secrets"/),
    lookup: expectBlocked(/deployer.*cannot get resource "secrets"/),
    rule: { phase: 'Failed', message: expect.stringMatching(/deployer.*cannot list resource "secrets"/) },
    adopter: { message: expect.stringMatching(/deployer.*cannot get resource "clusterroles"/) },
  });
  expect(stdout + stderr).not.toContain('live-value');
});

test("a tenant's `all: true` rule covers only its namespaces", async () => {
  const env = await createTenantEnvironment();
  await env.kube.create(buildConfigMap('faulty'), env.outside);
  await commitAndSync(env, {
    ...env.buildApp('team/web', [buildConfigMap('web')]),
    'packages/web/package.yaml': `health: [{kind: ConfigMap, all: true, ready: 'true', failed: 'metadata.name == "faulty"'}]`,
  });
  await env.kube.create(buildConfigMap('faulty'));
  expect((await env.sync()).apps.web.phase).toBe('Degraded');
});

test("a health rule reads as the app's own serviceAccount", async () => {
  const env = await createTenantEnvironment({ configmaps: ['*'], secrets: ['create', 'patch'] });
  const options = { extraYaml: 'serviceAccount: deployer\ntimeout: 1s' };
  await env.repo.commit({
    ...env.buildApp('all', [buildConfigMap('all')], options),
    'packages/all/package.yaml': "health: [{kind: Secret, all: true, ready: 'true'}]",
    ...env.buildApp('own', [buildSecret('own', { key: 'own-secret-value' })], options),
    'packages/own/package.yaml': "health: [{kind: Secret, ready: 'true'}]",
  });
  expect((await env.sync()).apps).toMatchObject({
    all: { phase: 'Failed', message: expect.stringMatching(/deployer.*cannot list/) },
    own: { phase: 'Failed', message: expect.stringMatching(/deployer.*cannot get/) },
  });
});

test("a Helm release is read and archived as the tenant's account", async () => {
  const env = await createTenantEnvironment({ configmaps: ['*'], secrets: ['get', 'patch'] });
  env.processEnv.RUNGS_HELM = await requireProgram('helm');
  const buildChart = (version) => ({
    [`packages/web/${version}/Chart.yaml`]: `{apiVersion: v2, name: web, version: ${version}}`,
    [`packages/web/${version}/templates/a.yaml`]: `apiVersion: v1\nkind: ConfigMap\nmetadata: {name: web}\ndata: {version: ${version}}`,
  });
  await env.repo.commit({
    ...buildChart('1.0.0'),
    ...buildChart('1.0.1'),
    ...env.buildFile('team/web', { version: '1.0.1' }),
  });
  await runTool(env, 'helm', ['install', 'web', join(env.repo.dir, 'packages/web/1.0.0'), '--namespace', env.id]);
  await commitAndSync(env, {});
  const requests = (await env.listRequests()).filter(
    ({ objectRef, userAgent }) => userAgent === 'rungs' && objectRef?.name?.startsWith('sh.helm.release'),
  );
  expect(new Set(requests.map(({ verb, impersonatedUser }) => `${verb} ${impersonatedUser}`))).toEqual(
    new Set([`get ${env.account}`, `patch ${env.account}`]),
  );
});

test("a tenant's file neither takes nor blocks the app whose name it uses", async () => {
  const env = await createTenantEnvironment();
  const buildPlatformFile = (version) => env.buildFile('db', { version, namespace: env.outside });
  await commitAndSync(env, {
    ...buildVersionedPackage('db'),
    ...buildPlatformFile('1.0.0'),
    ...env.buildApp('other', [buildConfigMap('other')]),
  });
  const impostor = env.buildFile('team/impostor', { extraYaml: 'name: db' });
  expect((await commitAndSync(env, { ...impostor, ...buildPlatformFile('1.1.0') }, 1)).apps).toMatchObject({
    db: { phase: 'Synced', installed: '1.1.0' },
    'apps/team/impostor.yaml': expectBlocked(/The name db is taken by the app of apps\/db.yaml/),
  });
  expect((await commitAndSync(env, { 'apps/db.yaml': null }, 1)).apps.db).toMatchObject(
    expectBlocked(/db cannot move to apps\/team\/impostor.yaml/),
  );
  expect((await env.kube.get('ConfigMap', 'db', env.outside)).data).toEqual({ version: '1.1.0' });
  expect(await listNames(env, 'ConfigMap')).toEqual(['other']);
});

test("a file moves into a tenant's directory if the app is within its namespaces, and then acts as its account", async () => {
  const env = await createTenantEnvironment();
  await commitAndSync(env, { ...buildVersionedPackage('web'), ...env.buildFile('web') });
  await commitAndSync(env, { 'apps/web.yaml': null, ...env.buildFile('team/web', { version: '1.1.0' }) });
  const writes = (await env.listRequests()).filter(
    ({ write, objectRef }) => write && objectRef.resource === 'configmaps',
  );
  expect(writes.map(({ impersonatedUser }) => impersonatedUser)).toEqual([undefined, env.account]);
});

test("a tenant's app cannot block, share or keep the objects of other apps, nor delay their removal", async () => {
  const env = await createTenantEnvironment();
  await grantClusterPermissions(env, ['clusterroles'], ['get']);
  const [kept, pruned, added, unowned] = ['kept', 'pruned', 'added', 'unowned'].map((name) => `${env.id}-${name}`);
  const buildRoles = (names, verb) => names.map((name) => buildClusterRole(name, [verb]));
  await env.kube.create(buildClusterRole(unowned, ['get']));
  await commitAndSync(env, {
    ...buildPackage('platform', {
      '1.0.0': [...buildRoles([kept, pruned], 'get'), buildConfigMap('quota')],
      '1.1.0': [...buildRoles([kept, added], 'list'), buildConfigMap('quota', { changed: 'yes' })],
    }),
    ...env.buildFile('platform'),
    ...env.buildApp('leaving', [buildConfigMap('leaving')], { namespace: env.outside }),
    ...env.buildApp('team/dependent', [buildConfigMap('dependent')], { extraYaml: 'dependsOn: [leaving]' }),
  });
  const adopt = { extraYaml: 'adopt: {version: 1.0.0}' };
  const { apps } = await commitAndSync(
    env,
    {
      ...env.buildApp('team/sharer', [buildConfigMap('quota')], adopt),
      ...env.buildApp('team/adopter', buildRoles([unowned], 'get'), adopt),
      ...env.buildApp('team/rival', buildRoles([kept, pruned, added], 'get')),
    },
    1,
  );
  expect(apps).toMatchObject({
    sharer: expectBlocked(/ConfigMap\/quota belongs to the app platform/),
    adopter: expectBlocked(/cannot be adopted.*cannot patch/),
    rival: { phase: 'Blocked' },
  });
  const result = await commitAndSync(
    env,
    {
      ...env.buildFile('platform', { version: '1.1.0' }),
      'apps/leaving.yaml': null,
      ...env.buildFile('team/successor', { extraYaml: 'package: leaving' }),
    },
    1,
  );
  expect(result.apps.platform).toMatchObject({ phase: 'Synced', installed: '1.1.0' });
  expect(await env.kube.get('ClusterRole', pruned)).toBeUndefined();
  expect(await env.kube.get('ConfigMap', 'leaving', env.outside)).toBeUndefined();
});

test('tenants come from a flag, a variable or --config, and from no file that a repository can place', async () => {
  const env = await createTenantEnvironment();
  delete env.processEnv.RUNGS_TENANTS;
  const config = join(env.repo.root, 'controller.yaml');
  const decoys = { 'rungs.yaml': 'tenants: []', '.rungs.yaml': 'tenants: []', '.env': 'RUNGS_TENANTS=[]' };
  await writeFile(config, `tenants: ${env.tenants}`);
  for (const [name, text] of Object.entries(decoys)) await writeFile(join(env.repo.root, name), text);
  await env.repo.commit({
    ...decoys,
    ...env.buildApp('team/web', [buildConfigMap('web')], { namespace: env.outside }),
    ...env.buildApp('team/key', [buildConfigMap('key')], { extraYaml: 'tenants: []' }),
  });
  expect(getPhases(await env.sync('--config', config))).toEqual({ web: 'Blocked', key: 'Blocked' });
  expect((await env.runCli('lint', env.repo.dir, '--tenants', env.tenants)).stdout).toContain('may use only');
  expect(await env.sync('--tenants', '[{path: apps/team}]')).toMatchObject({ code: 2, stdout: '' });
});

test('init writes the tenants into the Deployment, keeps them, and removes them with --unset', async () => {
  const env = await createTenantEnvironment();
  delete env.processEnv.RUNGS_TENANTS;
  const runInit = async (...args) => {
    const { code, stderr } = await env.runCli('init', ...args);
    expect(code, stderr).toBe(0);
    const deployment = await env.kube.get('Deployment', 'rungs', env.systemNamespace);
    return deployment.spec.template.spec.containers[0].args.filter((argument) => argument.startsWith('--tenants'));
  };
  const expected = [
    `--tenants=${JSON.stringify([{ path: 'apps/team', namespaces: [env.id], serviceAccount: 'deployer' }])}`,
  ];
  expect(await runInit('--repo', 'https://git.example.com/fleet.git', '--tenants', env.tenants)).toEqual(expected);
  expect(await runInit('--interval', '1m')).toEqual(expected);
  expect(await runInit('--unset', 'tenants')).toEqual([]);
});

test('a tenant can install any package, including its encrypted files', async () => {
  const env = await createTenantEnvironment({ secrets: ['*'] });
  const sops = await createSopsFixture();
  Object.assign(env.processEnv, {
    PATH: [sops.env.PATH, process.env.PATH].join(delimiter),
    SOPS_AGE_KEY: sops.env.SOPS_AGE_KEY,
  });
  const manifest = serializeManifests(buildSecret('shared', { password: 'package-password' }));
  await commitAndSync(env, {
    'packages/shared/1.0.0/secret.yaml': sops.encrypt('secret.yaml', manifest),
    ...env.buildFile('team/shared'),
  });
  expect(await getSecretValue(env, 'shared', 'password')).toBe('package-password');
});

test('between two tenants, a new name goes to neither, and an installed one stays where it is', async () => {
  const env = await createTenantEnvironment();
  const buildTenant = (path) => ({ path, namespaces: [env.outside, env.id], serviceAccount: `${env.id}/deployer` });
  env.processEnv.RUNGS_TENANTS = JSON.stringify(['apps/a', 'apps/b'].map(buildTenant));
  const buildApp = (path) => env.buildApp(path, [buildConfigMap(path.slice(2))]);
  await commitAndSync(env, buildApp('b/old'));
  const result = await commitAndSync(env, { ...buildApp('a/old'), ...buildApp('a/new'), ...buildApp('b/new') }, 1);
  expect(getPhases(result)).toEqual({
    old: 'Synced',
    'apps/a/old.yaml': 'Blocked',
    'apps/a/new.yaml': 'Blocked',
    'apps/b/new.yaml': 'Blocked',
  });
});
