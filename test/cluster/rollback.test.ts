import { join } from 'node:path';
import { expect, test } from 'vitest';
import { buildAppFiles, buildPackages, commitAndExpect, mapAppsTo } from '../support/apps.ts';
import { completeSoak, createNamespace, getSecretValue, listNames, waitForStatus } from '../support/cluster-objects.ts';
import { createTestEnvironment } from '../support/environment.ts';
import { buildHookJob, FAIL_ANNOTATIONS, getImage } from '../support/hooks.ts';
import {
  buildConfigMap,
  buildDeployment,
  buildJob,
  buildLoadBalancer,
  buildPvc,
  buildSecret,
  buildStatefulSetWithPvcs,
  buildWidgetCrd,
  serializeManifests,
} from '../support/manifests.ts';
import { runPlan } from '../support/plan.ts';
import { startShards } from '../support/shards.ts';
import { commitAndCaptureWrites, commitAndSync } from '../support/sync.ts';

const ROLLBACK = 'onFailure: rollback\n';

/** A Job that fails at once, so that its step does not wait for a timeout. */
function buildFailingJob(name) {
  return buildJob({ name }, 'fail', { pod: FAIL_ANNOTATIONS });
}

async function getLiveImage(env, name) {
  return getImage(await env.kube.get('Deployment', name));
}

/** Makes the API server reject Deployments of `image` in the test's namespace. Returns the function that ends that. */
async function denyImage(env, image) {
  const apiVersion = 'admissionregistration.k8s.io/v1';
  const metadata = { name: env.id };
  const rule = { apiGroups: ['apps'], apiVersions: ['v1'], operations: ['*'], resources: ['deployments'] };
  const namespaceSelector = { matchLabels: { 'kubernetes.io/metadata.name': env.id } };
  const expression = `object == null || object.spec.template.spec.containers[0].image != "${image}"`;
  await env.kube.create({
    apiVersion,
    kind: 'ValidatingAdmissionPolicy',
    metadata,
    spec: {
      matchConstraints: { namespaceSelector, resourceRules: [rule] },
      validations: [{ expression, message: 'revoked' }],
    },
  });
  const spec = { policyName: env.id, validationActions: ['Deny'] };
  await env.kube.create({ apiVersion, kind: 'ValidatingAdmissionPolicyBinding', metadata, spec });
  const probe = {
    method: 'POST',
    path: `/apis/apps/v1/namespaces/${env.id}/deployments`,
    query: { dryRun: 'All' },
    body: buildDeployment('probe', image),
  };
  await expect.poll(() => env.kube.client.request(probe).catch(({ message }) => message)).toContain('revoked');
  return () => env.kube.delete(`ValidatingAdmissionPolicyBinding@${apiVersion}`, env.id);
}

async function expectIdleSync(env) {
  const commits = await env.repo.log('rungs-status');
  expect(await env.captureWrites(() => commitAndSync(env, {}, 1))).toEqual([]);
  expect(await env.repo.log('rungs-status')).toEqual(commits);
}

test('onFailure restores the installed revision as applied after a force-push, and holds the app', async () => {
  const env = await createTestEnvironment();
  const buildFiles = (version, password, replicas) =>
    env.buildAppFile(
      'web',
      version,
      `${ROLLBACK}parameters: {password: ${password}}\npatches: [{target: Deployment/web, merge: {spec: {replicas: ${replicas}}}}]`,
    );
  const warm = (version) => buildHookJob('warm', 'pre-upgrade', `warm:${version}`);
  const packages = {
    ...buildPackages({
      web: {
        '1.0.0': [buildDeployment('web', 'web:1.0.0'), buildConfigMap('legacy', { a: 'b' }), warm('1.0.0')],
        '1.1.0': [
          buildDeployment('web', 'web:1.1.0'),
          buildConfigMap('trial'),
          buildPvc('cache'),
          buildFailingJob('smoke'),
          warm('1.1.0'),
        ],
      },
    }),
    'packages/web/package.yaml': 'reversibleHooks: [Job/warm]\ndeclare: [{name: password, secret: true}]',
    'packages/web/templates/secret.yaml': `apiVersion: v1\nkind: Secret\nmetadata: {name: web}\nstringData:\n  password: \${{ params.password }}\n`,
  };
  await commitAndSync(env, { ...packages, ...buildFiles('1.0.0', 'first-password', 2) });
  const { spec } = await env.kube.get('Deployment', 'web');

  await env.repo.forcePush(buildFiles('1.1.0', 'second-password', 3));
  const { apps, writes } = await commitAndCaptureWrites(env, {}, 1);
  expect(apps.web, apps.web.message).toMatchObject({
    phase: 'Failed',
    installed: '1.0.0',
    target: '1.1.0',
    rollback: { state: 'done', from: '1.1.0', to: '1.0.0', trigger: 'onFailure' },
    kept: ['PersistentVolumeClaim/cache: a PVC'],
    steps: [{ version: '1.0.0' }, { from: '1.1.0', version: '1.0.0', rollback: true }],
  });
  expect(apps.web.attempted).toBeUndefined();
  expect(apps.web.message).toMatch(/^Rolled back 1\.1\.0 to 1\.0\.0\. Cause: .*Job\/smoke/);
  expect(writes).toContain('delete jobs/smoke');
  expect(getImage(await env.kube.get('Job', 'warm'))).toBe('warm:1.1.0');
  expect(await listNames(env, 'ConfigMap')).toEqual(['legacy']);
  const expectInstalledRevision = async () => {
    expect(await getLiveImage(env, 'web')).toBe('web:1.0.0');
    expect((await env.kube.get('Deployment', 'web')).spec).toEqual({ ...spec, replicas: 2 });
    expect(await getSecretValue(env, 'web', 'password')).toBe('first-password');
  };
  await expectInstalledRevision();
  await expectIdleSync(env);

  await env.kube.delete('Deployment', 'web');
  await env.kube.delete('Secret', 'web');
  await commitAndSync(env, {}, 1);
  await expectInstalledRevision();

  await env.runCli('retry', 'web');
  expect((await runPlan(env, '--live')).apps.web).toMatchObject({ action: 'walk', steps: [{ version: '1.1.0' }] });
  const retried = await commitAndSync(env, {}, 1);
  expect(retried.apps.web.steps.map(({ rollback }) => rollback)).toEqual([undefined, true, true]);

  const reverted = await commitAndCaptureWrites(env, buildFiles('1.0.0', 'first-password', 2));
  expect(reverted).toMatchObject({ writes: [], apps: { web: { phase: 'Synced', installed: '1.0.0' } } });
  expect(reverted.apps.web.rollback).toBeUndefined();
});

/** A package whose step to `failingVersion` fails. `extra` gives further objects by version. */
function buildVersions(name, versions, failingVersion, extra = (_version) => []) {
  return Object.fromEntries(
    versions.map((version) => [
      version,
      [
        buildDeployment(name, `${name}:${version}`),
        ...extra(version),
        ...(version === failingVersion ? [buildFailingJob(`${name}-smoke`)] : []),
      ],
    ]),
  );
}

test('a rolled-back step stays held through unrelated edits, and a rotated Secret reaches the installed version', async () => {
  const env = await createTestEnvironment();
  const buildFile = (version, extra = '') =>
    env.buildAppFile(
      'web',
      version,
      `${ROLLBACK}parameters: {password: {secretRef: {name: source, key: password}}}\n${extra}`,
    );
  const rotate = (stringData) => env.kube.patch('Secret', 'source', { stringData });
  const countRollbacks = ({ steps }) => steps.filter(({ rollback }) => rollback).length;
  await createNamespace(env);
  await env.kube.create(buildSecret('source', { password: 'first-password', license: 'first-license' }));
  await commitAndSync(env, {
    ...buildPackages({ web: buildVersions('web', ['1.0.0', '1.1.0', '1.2.0', '1.3.0'], '1.2.0') }),
    'packages/web/package.yaml': 'declare: [{name: password, secret: true}, {name: license, secret: true}]',
    'packages/web/templates/secret.yaml': serializeManifests(
      buildSecret('web', { password: '${{ params.password }}' }),
    ),
    ...buildFile('1.0.0'),
  });
  const held = { phase: 'Failed', installed: '1.1.0', target: '1.3.0', rollback: { state: 'done', from: '1.2.0' } };
  expect((await commitAndSync(env, buildFile('1.3.0'), 1)).apps.web).toMatchObject(held);

  await commitAndSync(env, buildFile('1.3.0', 'suspend: true'));
  await env.repo.commit(buildFile('1.3.0', 'allowUninstall: true'));
  for (const flags of [[], ['--live']]) expect((await runPlan(env, ...flags)).apps.web.steps).toEqual([]);
  expect(await commitAndCaptureWrites(env, {}, 1)).toMatchObject({ writes: [], apps: { web: held } });

  await rotate({ password: 'second-password' });
  expect((await runPlan(env, '--live')).apps.web.steps).toMatchObject([{ version: '1.1.0' }]);
  expect(await commitAndCaptureWrites(env, {}, 1)).toMatchObject({
    writes: ['patch secrets/web'],
    apps: { web: held },
  });
  expect((await env.kube.get('Installation', 'web', env.systemNamespace)).spec.announced).toEqual(['1.2.0']);
  await expectIdleSync(env);
  await env.kube.delete('Secret', 'web');
  await commitAndSync(env, {}, 1);
  expect(await getSecretValue(env, 'web', 'password')).toBe('second-password');

  const license = 'versions: {">=1.2": {parameters: {license: {secretRef: {name: source, key: license}}}}}';
  expect(countRollbacks((await commitAndSync(env, buildFile('1.3.0', license), 1)).apps.web)).toBe(2);
  await rotate({ license: 'second-license' });
  expect(countRollbacks((await commitAndSync(env, {}, 1)).apps.web)).toBe(3);
  expect(await commitAndCaptureWrites(env, buildFile('1.1.0'))).toMatchObject({ writes: [] });
});

test('the status says why a rotation cannot reach the installed version, and its way out works', async () => {
  const env = await createTestEnvironment();
  const buildFile = (version) =>
    env.buildAppFile('web', version, `${ROLLBACK}parameters: {password: {secretRef: {name: source, key: password}}}`);
  await createNamespace(env);
  await env.kube.create(buildSecret('source', { password: 'first-password' }));
  const installed = await commitAndSync(env, {
    ...buildPackages({ web: buildVersions('web', ['1.0.0', '1.1.0'], '1.1.0') }),
    'packages/web/package.yaml': 'declare: [{name: password, secret: true}]',
    'packages/web/templates/secret.yaml': serializeManifests(
      buildSecret('web', { password: '${{ params.password }}' }),
    ),
    ...buildFile('1.0.0'),
  });
  await env.repo.forcePush(buildFile('1.1.0'));
  await env.repo.git('--git-dir', env.repo.url, 'gc', '--quiet', '--prune=now');
  env.processEnv.RUNGS_CACHE_DIR = join(env.repo.root, 'empty');
  await commitAndSync(env, {}, 1);
  await env.kube.patch('Secret', 'source', { stringData: { password: 'second-password' } });
  const { message } = (await commitAndSync(env, {}, 1)).apps.web;
  expect(await getSecretValue(env, 'web', 'password')).toBe('first-password');
  expect(message).toContain(`commit ${installed.apps.web.commit.slice(0, 7)}, which cannot be read`);
  expect(message).toContain('commit `version: 1.0.0`');
  await expectIdleSync(env);

  await commitAndSync(env, buildFile('1.0.0'));
  expect(await getSecretValue(env, 'web', 'password')).toBe('second-password');
});

test('a rotation that fails during the hold is rolled back once, and releases no step', async () => {
  const env = await createTestEnvironment();
  const settings = `${ROLLBACK}parameters: {fail: {secretRef: {name: source, key: fail}}}`;
  const job = buildFailingJob('login');
  job.metadata.annotations = { 'rungs.dev/if': '${{ params.fail == "wrong-value" }}' };
  await createNamespace(env);
  await env.kube.create(buildSecret('source', { fail: 'valid-value' }));
  await commitAndSync(env, {
    ...buildPackages({ web: buildVersions('web', ['1.0.0', '1.1.0'], '1.1.0') }),
    'packages/web/package.yaml': 'declare: [{name: fail, secret: true}]',
    'packages/web/templates/job.yaml': serializeManifests(job),
    ...env.buildAppFile('web', '1.0.0', settings),
  });
  await commitAndSync(env, env.buildAppFile('web', '1.1.0', settings), 1);
  await env.kube.patch('Secret', 'source', { stringData: { fail: 'wrong-value' } });
  const { steps, message } = (await commitAndSync(env, {}, 1)).apps.web;
  expect(steps.filter(({ rollback }) => rollback).map(({ from }) => from)).toEqual(['1.1.0', '1.0.0']);
  expect(message).toContain('Job/login');
  await expectIdleSync(env);
});

test('plans say which steps are reversible, and only those are rolled back or reverted without consent', async () => {
  const env = await createTestEnvironment();
  const extras = {
    plain: () => [buildLoadBalancer('public')],
    hook: (version) => [buildHookJob('migrate', 'pre-upgrade', `migrate:${version}`)],
    backup: (version) => [buildHookJob('dump', 'backup', `dump:${version}`)],
    crd: (version) => [buildWidgetCrd(`${env.id}.example.com`, ['v1'], { metadata: { labels: { version } } })],
    data: () => [buildStatefulSetWithPvcs('db', 'db')],
    never: () => [],
  };
  const names = Object.keys(extras);
  const packages = buildPackages(
    Object.fromEntries(names.map((name) => [name, buildVersions(name, ['1.0.0', '1.1.0'], '1.1.0', extras[name])])),
  );
  const installed = { ...packages, 'packages/never/package.yaml': 'upgrade: {downgrade: never}' };
  await commitAndSync(env, { ...installed, ...buildAppFiles(env, names, '1.0.0') });

  await env.repo.commit(buildAppFiles(env, names, '1.1.0'));
  const expectedReasons = {
    plain: undefined,
    backup: undefined,
    hook: ['it runs the hook Job/migrate'],
    crd: [`it changes CustomResourceDefinition/widgets.${env.id}.example.com`],
    data: ['StatefulSet/db holds data'],
    never: ['the package has `downgrade: never`'],
  };
  const expected = names.map((name) => [!expectedReasons[name], expectedReasons[name]]);
  const summarize = ({ reversible, irreversibleReasons }) => [reversible, irreversibleReasons];
  for (const flags of [[], ['--live']]) {
    const { apps } = await runPlan(env, ...flags);
    expect(names.map((name) => summarize(apps[name].steps[0]))).toEqual(expected);
  }
  const failed = await commitAndExpect(env, {}, mapAppsTo(names, 'Failed 1.0.0'));
  expect(names.map((name) => summarize(failed.apps[name]))).toEqual(expected);
  expect((await env.runCli('status', 'hook')).stdout).toContain('rungs rollback hook --force');

  const automatic = await commitAndSync(env, env.buildAppFile('hook', '1.1.0', ROLLBACK), 1);
  expect(automatic.apps.hook.message).toContain(
    '`onFailure: rollback` did not apply, because the step is not reversible',
  );
  expect(await getLiveImage(env, 'hook')).toBe('hook:1.1.0');

  // A revert is a way back like a rollback, so a freeze does not hold it.
  await env.repo.commit(buildAppFiles(env, names, '1.0.0', 'freeze: [{from: 2020-01-01, until: 2200-01-01}]\n'));
  const { apps: plans } = await runPlan(env);
  expect(names.filter((name) => plans[name].action === 'walk')).toEqual(['plain', 'backup']);
  const irreversible = ['hook', 'crd', 'data', 'never'];
  await commitAndExpect(env, {}, { ...mapAppsTo(names, 'Synced 1.0.0'), ...mapAppsTo(irreversible, 'Blocked 1.0.0') });

  for (const name of ['hook', 'crd']) {
    const refused = await env.runCli('rollback', name);
    expect(refused).toMatchObject({ code: 2, stderr: expect.stringContaining(expectedReasons[name][0]) });
    const forced = await env.runCli('rollback', name, '--force', '-o', 'json');
    expect(JSON.parse(forced.stdout)).toMatchObject({ rolledBack: true, rollback: { trigger: 'force' } });
    expect(await getLiveImage(env, name)).toBe(`${name}:1.0.0`);
  }
  expect(getImage(await env.kube.get('Job', 'migrate'))).toBe('migrate:1.1.0');
  await commitAndExpect(env, {}, mapAppsTo(['hook', 'crd'], 'Synced 1.0.0'));
});

test('an upgrade that fails at its second step goes back to the first, and further only with consent', async () => {
  const env = await createTestEnvironment();
  const anyTemplate = serializeManifests(buildDeployment('own', 'own:${{ version }}'));
  await commitAndSync(env, {
    ...buildPackages({ web: buildVersions('web', ['1.0.0', '1.1.0', '1.2.0'], '1.2.0') }),
    'packages/own/package.yaml': 'source: {any: true}',
    'packages/own/templates/all.yaml': anyTemplate,
    ...buildAppFiles(env, ['web', 'own'], '1.0.0'),
  });
  const upgraded = { ...env.buildAppFile('web', '1.2.0'), ...env.buildAppFile('own', '2.0.0') };
  await commitAndExpect(env, upgraded, { web: 'Failed 1.1.0', own: 'Synced 2.0.0' });
  const { apps } = await commitAndExpect(env, buildAppFiles(env, ['web', 'own'], '1.0.0'), {
    web: 'Blocked 1.1.0',
    own: 'Synced 1.0.0',
  });
  expect(apps.web.message).toMatch(/downgrade from 1\.1\.0\..*`version: 1\.1\.0`.*`acceptDowngrade: 1\.0\.0`/s);
  await commitAndExpect(env, env.buildAppFile('web', '1.1.0'), { web: 'Synced 1.1.0' });
});

test('rungs rollback needs no controller or repository, and a rollback that fails is reported and not repeated', async () => {
  const env = await createTestEnvironment();
  const packages = buildPackages({
    web: buildVersions('web', ['1.0.0', '1.1.0'], '1.1.0'),
    fresh: buildVersions('fresh', ['1.0.0'], '1.0.0'),
  });
  await commitAndExpect(
    env,
    { ...packages, ...buildAppFiles(env, ['web', 'fresh'], '1.0.0', ROLLBACK) },
    { web: 'Synced 1.0.0', fresh: 'Failed -' },
  );
  expect((await env.runCli('rollback', 'web')).stderr).toContain('has no failed step');
  expect((await env.runCli('rollback', 'fresh', '--force')).stderr).toContain('no version to return to');

  const upgraded = { ...env.buildAppFile('web', '1.1.0'), 'apps/fresh.yaml': null };
  await commitAndExpect(env, upgraded, { web: 'Failed 1.0.0' });
  const deletePolicy = await denyImage(env, 'web:1.0.0');
  const rejected = await env.runCli('rollback', 'web');
  expect(rejected).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/rollback of 1\.1\.0 to 1\.0\.0 failed.*revoked/),
  });
  const { apps } = await commitAndSync(env, {}, 1);
  expect(apps.web).toMatchObject({ phase: 'Failed', attempted: '1.1.0', rollback: { state: 'failed' } });
  await expectIdleSync(env);

  await deletePolicy();
  await expect.poll(async () => (await env.runCli('rollback', 'web')).code).toBe(0);
  expect(await getLiveImage(env, 'web')).toBe('web:1.0.0');
  expect((await commitAndSync(env, {}, 1)).apps.web.rollback).toMatchObject({ state: 'done', trigger: 'command' });
  await expectIdleSync(env);
  for (const flags of [[], ['--live']])
    expect((await runPlan(env, ...flags)).apps.web).toMatchObject({ action: 'none', steps: [] });
  const reasons = (await env.kube.list('Event', env.systemNamespace)).map(({ reason }) => reason);
  expect(reasons).toEqual(expect.arrayContaining(['RollbackStarted', 'RollbackFailed', 'RolledBack']));
});

test("rungs rollback reaches the app's shard, and an after check that fails during the soak is rolled back", async () => {
  const env = await createTestEnvironment();
  const check = {
    name: 'no-alarm',
    when: 'after',
    objects: { kind: 'ConfigMap', namespace: env.id },
    expression: '!objects.exists(c, c.metadata.name == "alarm")',
  };
  const listLegacy = (version) => (version === '1.0.0' ? [buildConfigMap('legacy')] : []);
  await commitAndSync(env, {
    ...buildPackages({
      web: buildVersions('web', ['1.0.0', '1.1.0'], '1.1.0'),
      api: buildVersions('api', ['1.0.0', '1.1.0'], undefined, listLegacy),
    }),
    ...buildAppFiles(env, ['web', 'api'], '1.0.0'),
  });
  await completeSoak(env, 'api');
  await startShards(env, 2);
  await env.repo.commit(env.buildAppFile('web', '1.1.0'));
  await waitForStatus(env, 'web', { phase: 'Failed', attempted: '1.1.0' });
  expect(await env.runCli('rollback', 'web')).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('is rolled back'),
  });
  expect(await getLiveImage(env, 'web')).toBe('web:1.0.0');

  await env.repo.commit({
    'packages/api/package.yaml': `upgrade: {soak: 1h}\nchecks: [${JSON.stringify(check)}]`,
    ...env.buildAppFile('api', '1.1.0', ROLLBACK),
  });
  await waitForStatus(env, 'api', { attempted: '1.1.0', message: expect.stringContaining('Soaking 1.1.0') });
  expect(await listNames(env, 'ConfigMap')).toEqual([]);
  await env.kube.create(buildConfigMap('alarm'));
  await waitForStatus(env, 'api', { phase: 'Failed', message: expect.stringMatching(/^Rolled back.*no-alarm/) });
  expect(await getLiveImage(env, 'api')).toBe('api:1.0.0');
  expect(await listNames(env, 'ConfigMap')).toEqual(['alarm', 'legacy']);
});

test('a step that recorded no evidence needs --force, and the next sync renders the installed revision from git', async () => {
  const env = await createTestEnvironment();
  const packages = buildPackages({ web: buildVersions('web', ['1.0.0', '1.1.0'], '1.1.0') });
  const patch = 'patches: [{target: Deployment/web, merge: {spec: {replicas: 2}}}]';
  await commitAndSync(env, { ...packages, ...env.buildAppFile('web', '1.0.0', patch) });
  await commitAndSync(env, env.buildAppFile('web', '1.1.0'), 1);
  const namespace = env.systemNamespace;
  await env.kube.patch('Installation', 'web', { spec: { attempt: { irreversible: null } } }, { namespace });
  await env.kube.delete('Secret', 'app-web.rollback', namespace);

  expect((await env.runCli('rollback', 'web')).stderr).toContain('did not record');
  expect((await env.runCli('rollback', 'web', '--force')).stdout).toContain('by the next sync');
  expect((await commitAndSync(env, {}, 1)).apps.web.rollback).toMatchObject({ state: 'done', trigger: 'force' });
  expect(await getLiveImage(env, 'web')).toBe('web:1.0.0');
  expect((await env.kube.get('Deployment', 'web')).spec.replicas).toBe(2);
  expect(await env.kube.list('Job')).toEqual([]);
});
