import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { createNamespace, getSecretValue } from '../support/cluster-objects.ts';
import { createTestEnvironment } from '../support/environment.ts';
import { collectPublishedText, findLeaks } from '../support/leaks.ts';
import { waitForListenAddress } from '../support/listen-address.ts';
import {
  buildConfigMap,
  buildDeployment,
  buildPackage,
  buildSecret,
  buildWidget,
  buildWidgetCrd,
  serializeManifests,
} from '../support/manifests.ts';
import { runPlan } from '../support/plan.ts';
import { requireProgram } from '../support/programs.ts';
import { commitAndSync, expectNoOpSync } from '../support/sync.ts';

const VALUE = `\${{ params.value }}`;
const buildSecretRefYaml = (name, key) => `parameters: {value: {secretRef: {name: ${name}, key: ${key}}}}`;

function buildTemplatePackage(name, object, declare = '') {
  return {
    [`packages/${name}/package.yaml`]: `source: {any: true}\n${declare}`,
    [`packages/${name}/templates/all.yaml`]: serializeManifests(object),
  };
}

function buildChartPackage(name, template) {
  return {
    [`packages/${name}/1.0.0/Chart.yaml`]: `apiVersion: v2\nname: ${name}\nversion: 1.0.0\n`,
    [`packages/${name}/1.0.0/templates/all.yaml`]: template,
  };
}

test('a changed Secret is a changed input, in sync and in run', async () => {
  const env = await createTestEnvironment();
  await createNamespace(env);
  await env.repo.commit({
    ...buildTemplatePackage('web', buildSecret('web', { copy: VALUE })),
    ...env.buildAppFile('web', '1.0.0', buildSecretRefYaml('login', 'a')),
  });
  expect((await env.sync()).apps.web).toMatchObject({
    phase: 'Blocked',
    message: expect.stringContaining('login, which does not exist'),
  });
  await env.kube.create(buildSecret('login', { a: 'first-value' }));
  await env.sync();
  await env.kube.patch('Secret', 'login', { stringData: { a: 'second-value' } });
  await env.sync();
  expect(await getSecretValue(env, 'web', 'copy')).toBe('second-value');

  env.startController();
  // The first change may be seen at start-up; the second can only be seen by a poll.
  for (const a of ['third-value', 'fourth-value']) {
    await env.kube.patch('Secret', 'login', { stringData: { a } });
    await expect.poll(() => getSecretValue(env, 'web', 'copy')).toBe(a);
  }
});

test('a configMapRef blocks its app until the key exists, and follows its value', async () => {
  const env = await createTestEnvironment();
  await createNamespace(env);
  await env.repo.commit({
    ...buildTemplatePackage('web', buildConfigMap('web', { copy: VALUE })),
    ...env.buildAppFile('web', '1.0.0', 'parameters: {value: {configMapRef: {name: site, key: domain}}}'),
  });
  expect((await env.sync()).apps.web).toMatchObject({
    phase: 'Blocked',
    message: expect.stringContaining(`the ConfigMap ${env.id}/site, which does not exist`),
  });
  await env.kube.create(buildConfigMap('site', { domain: 'one.example.com' }));
  env.startController();
  for (const domain of ['two.example.com', 'three.example.com']) {
    await env.kube.patch('ConfigMap', 'site', { data: { domain } });
    await expect.poll(async () => (await env.kube.get('ConfigMap', 'web'))?.data.copy).toBe(domain);
  }
});

test('a Secret that a parameter is read from is neither overwritten nor pruned by the app, and must hold text', async () => {
  const env = await createTestEnvironment();
  await createNamespace(env);
  await env.kube.create(buildSecret('loop', { a: 'some-value' }));
  await env.kube.create(buildSecret('own', { a: 'some-value' }, { data: { bytes: '/w==' } }));
  await env.repo.commit({
    ...buildTemplatePackage('loop', buildSecret('loop', { a: `${VALUE}!` })),
    ...buildTemplatePackage('own', buildSecret('own', { a: VALUE })),
    ...env.buildAppFile('loop', '1.0.0', buildSecretRefYaml('loop', 'a')),
    ...env.buildAppFile('own', '1.0.0', `adopt: {objects: [Secret/own]}\n${buildSecretRefYaml('own', 'a')}`),
    ...env.buildAppFile('bytes', '1.0.0', `package: own\n${buildSecretRefYaml('own', 'bytes')}`),
  });
  expect((await env.sync()).apps).toMatchObject({
    loop: { phase: 'Blocked', message: expect.stringContaining('the app itself would overwrite') },
    bytes: { phase: 'Blocked', message: expect.stringContaining('is not text') },
    own: { phase: 'Synced' },
  });
  await env.repo.commit(buildTemplatePackage('own', buildSecret('moved', { a: VALUE })));
  expect((await env.sync()).apps.own.phase).toBe('Synced');
  expect(await getSecretValue(env, 'own', 'a')).toBe('some-value');
});

test('encrypted parameters and manifests are applied, and a tampered file is refused', async () => {
  const env = await createTestEnvironment();
  const sops = await requireProgram('sops');
  const key = execFileSync(await requireProgram('age-keygen'), { stdio: 'pipe' }).toString();
  Object.assign(env.processEnv, { SOPS_AGE_KEY: key, PATH: `${dirname(sops)}:${env.processEnv.PATH}` });
  const encryptWithSops = async (text, fields) => {
    const file = join(env.repo.root, 'clear.yaml');
    await writeFile(file, text);
    return execFileSync(sops, ['encrypt', '--age', /age1\w+/.exec(key)[0], '--encrypted-regex', fields, file], {
      env: {},
    }).toString();
  };
  const app = await encryptWithSops(
    `version: 1.0.0\nnamespace: ${env.id}\npackage: web\nparameters: {value: planted-parameter}`,
    '^parameters$',
  );
  await env.repo.commit({
    ...buildTemplatePackage('web', buildConfigMap('web', { copy: VALUE })),
    'apps/web.yaml': app,
    'apps/tampered.yaml': app.replace('version: 1.0.0', 'version: 1.0.1'),
    'packages/sealed/1.0.0/secret.yaml': await encryptWithSops(
      serializeManifests(buildSecret('sealed', { a: 'planted-manifest' })),
      '^stringData$',
    ),
    ...env.buildAppFile('sealed', '1.0.0'),
  });
  const plan = await env.runCli('plan', env.repo.dir, '--live');
  const { apps, stdout, stderr } = await env.sync();
  expect(apps).toMatchObject({
    web: { phase: 'Synced' },
    tampered: { phase: 'Blocked', message: expect.stringContaining('(MAC)') },
  });
  expect([(await env.kube.get('ConfigMap', 'web')).data.copy, await getSecretValue(env, 'sealed', 'a')]).toEqual([
    'planted-parameter',
    'planted-manifest',
  ]);
  expect(plan.stdout).toContain('ConfigMap/web');
  const output = plan.stdout + plan.stderr + stdout + stderr + (await collectPublishedText(env));
  expect(findLeaks(output, ['planted-parameter', 'planted-manifest'])).toEqual([]);
});

test('a secret value appears in no output, however it is used or rejected', async () => {
  const env = await createTestEnvironment();
  env.processEnv.RUNGS_HELM = await requireProgram('helm');
  await createNamespace(env);
  const stored = { long: 'planted_ref value!', short: 'Zq_7!', word: 'zebra', next: 'planted-next-value' };
  await env.kube.create(buildSecret('login', stored));
  const buildSecretTemplate = (name, expression) =>
    `apiVersion: v1\nkind: Secret\nmetadata: {name: ${name}}\nstringData:\n  a: {{ ${expression} | quote }}\n`;
  const withEnv = buildDeployment('env', 'web', { replicas: 0 });
  withEnv.spec.template.spec.containers[0].env = [{ name: 'A', value: VALUE }];
  const immutable = 'declare: [{name: value, required: true, immutable: true, secret: true}]';
  const cases = {
    'not-base64': [
      buildTemplatePackage('not-base64', { ...buildSecret('not-base64'), data: { a: VALUE } }),
      buildSecretRefYaml('login', 'long'),
      'Blocked',
    ],
    'not-json': [
      buildTemplatePackage(
        'not-json',
        buildSecret('not-json', { '.dockerconfigjson': VALUE }, { type: 'kubernetes.io/dockerconfigjson' }),
      ),
      'parameters: {value: planted-docker}',
      'Blocked',
    ],
    'bad-field': [
      buildTemplatePackage('bad-field', buildSecret('bad-field', { a: VALUE }, { immutable: 'maybe' })),
      buildSecretRefYaml('login', 'short'),
      'Blocked',
    ],
    'bad-label': [
      buildTemplatePackage('bad-label', buildConfigMap('bad-label', {}, { labels: { a: VALUE } })),
      buildSecretRefYaml('login', 'short'),
      'Blocked',
    ],
    env: [buildTemplatePackage('env', withEnv), buildSecretRefYaml('login', 'word'), 'Synced'],
    fails: [
      buildChartPackage('fails', '{{ fail (printf "%s is too weak" .Values.value) }}'),
      buildSecretRefYaml('login', 'word'),
      'Blocked',
    ],
    'fails-plain': [
      buildChartPackage('fails-plain', '{{ fail .Values.password }}'),
      'parameters: {password: planted-weak}',
      'Blocked',
    ],
    hashed: [
      buildChartPackage('hashed', buildSecretTemplate('hashed', '.Values.seed | sha256sum')),
      'parameters: {seed: planted-seed}',
      'Synced',
    ],
    upper: [
      buildChartPackage('upper', buildSecretTemplate('upper', 'upper .Values.a.b')),
      'parameters: {a: {b: planted-lower}}',
      'Synced',
    ],
    salted: [
      buildChartPackage('salted', buildSecretTemplate('salted', 'htpasswd "me" .Values.login')),
      'parameters: {login: Xk_9}',
      'Synced',
    ],
    url: [
      buildChartPackage('url', buildSecretTemplate('url', 'printf "db://me:%s@db" .Values.word')),
      'parameters: {word: planted-in-url}',
      'Synced',
    ],
    pinned: [
      buildTemplatePackage('pinned', buildSecret('pinned', { a: VALUE }), immutable),
      'parameters: {value: planted-pin}',
      'Synced',
    ],
    'pinned-chart': [
      {
        ...buildChartPackage('pinned-chart', buildSecretTemplate('pinned-chart', '.Values.value')),
        'packages/pinned-chart/package.yaml': immutable.replace(', secret: true', ''),
      },
      'parameters: {value: planted-chart-pin}',
      'Synced',
    ],
  };
  await env.repo.commit(
    Object.assign(
      {},
      ...Object.entries(cases).flatMap(([name, [files, extraYaml]]) => [
        files,
        env.buildAppFile(name, '1.0.0', extraYaml),
      ]),
    ),
  );
  const runs = [await env.runCli('plan', env.repo.dir, '--live'), await env.sync('--log-level', 'debug')];
  for (const [name, [, , phase]] of Object.entries(cases))
    expect.soft(runs[1].apps[name], runs[1].apps[name].message).toMatchObject({ app: name, phase });

  await env.repo.commit({
    ...env.buildAppFile('pinned', '1.0.0', buildSecretRefYaml('login', 'next')),
    ...env.buildAppFile('pinned-chart', '1.0.0', 'parameters: {value: planted-other-pin}'),
    ...env.buildAppFile('env', '1.0.0', buildSecretRefYaml('login', 'next')),
  });
  runs.push(await env.runCli('plan', env.repo.dir, '--live', '-o', 'json'), await env.sync());
  const running = env.startController();
  const url = await waitForListenAddress(running);
  const fetchMetrics = async () => (await fetch(`${url}/metrics`)).text();
  await expect.poll(fetchMetrics).toContain('pinned-chart');
  runs.push({ stdout: await fetchMetrics(), stderr: running.stderr });
  for (const name of ['pinned', 'pinned-chart']) expect(runs[3].apps[name].message).toContain('immutable');
  const output = runs.map(({ stdout, stderr }) => stdout + stderr).join() + (await collectPublishedText(env));
  expect(output.match(/.{0,80}planted.{0,30}/gi)).toBeNull();
  expect(
    findLeaks(output, [...Object.values(stored), 'Xk_9', 'planted-docker', 'planted-seed', 'planted-pin']),
  ).toEqual([]);
});

test("a Secret's values garble no other app's status, and a restart causes no commit", async () => {
  const env = await createTestEnvironment();
  const group = `${env.id}.example.com`;
  await env.kube.create(buildWidgetCrd(group));
  await commitAndSync(env, {
    ...buildPackage('vault', { '1.0.0': [buildSecret('vault', { state: 'healthy', cause: 'disk is full' })] }),
    ...buildPackage('db', { '1.0.0': [buildWidget(`${group}/v1`, 'db')] }),
    ...env.buildAppFile('vault', '1.0.0'),
    ...env.buildAppFile('db', '1.0.0'),
  });
  expect((await env.readStatusFile('vault')).message).toBe('1.0.0 is healthy.');
  await expectNoOpSync(env);

  const conditions = [{ type: 'Ready', status: 'False', reason: 'Error', message: 'disk is full' }];
  await env.kube.patch(`Widget@${group}/v1`, 'db', { status: { conditions } }, { subresource: 'status' });
  await env.repo.commit(env.buildAppFile('vault', '1.0.0', 'timeout: 7m'));
  expect((await env.sync()).apps.db).toMatchObject({
    phase: 'Degraded',
    message: expect.stringContaining('disk is full'),
  });
  // Neither app has a Secret to read for that message.
  const requests = (await env.listRequests()).filter(({ objectRef }) => objectRef?.resource === 'secrets');
  expect(requests.filter(({ objectRef }) => objectRef.name === 'app-db')).toEqual([]);
});

test('a rejection keeps its reason where placeholders reproduce it, and otherwise names the fields', async () => {
  const env = await createTestEnvironment();
  await createNamespace(env);
  await env.kube.create(buildSecret('login', { a: 'planted value' }));
  const objects = {
    unrelated: { ...buildConfigMap('unrelated', { a: VALUE }), immutable: 'maybe' },
    invalid: buildConfigMap('invalid', {}, { labels: { a: VALUE } }),
  };
  for (const [name, object] of Object.entries(objects))
    await env.repo.commit({
      ...buildTemplatePackage(name, object),
      ...env.buildAppFile(name, '1.0.0', buildSecretRefYaml('login', 'a')),
    });
  const { apps } = await env.sync();
  expect(apps.unrelated.message).toMatch(/rejects ConfigMap\/unrelated .*\.immutable: expected boolean/);
  expect(apps.invalid.message).toMatch(
    /rejects ConfigMap\/invalid .*HTTP 422.*withheld.*\n.* in metadata\.labels\.a are valid/,
  );
});

test('a plan names a secretRef value outside a Secret, and a live plan masks what a change removes', async () => {
  const env = await createTestEnvironment();
  env.processEnv.RUNGS_HELM = await requireProgram('helm');
  await createNamespace(env);
  await env.kube.create(buildSecret('login', { a: 'planted-first', b: 'planted-other' }));
  const buildChart = (name, data) =>
    buildChartPackage(name, `apiVersion: v1\nkind: ConfigMap\nmetadata: {name: ${name}}\ndata:\n  ${data}\n`);
  const oldData =
    'mode: readable\n  dsn: user={{ .Values.value | upper | replace "-" "_" }}\n  plain: {{ .Values.value }}';
  await env.repo.commit({
    ...buildChart('rotated', oldData),
    ...buildChart('stable', oldData),
    ...buildTemplatePackage('safe', buildSecret('safe', { a: VALUE })),
    ...env.buildAppFile('rotated', '1.0.0', buildSecretRefYaml('login', 'a')),
    ...env.buildAppFile('stable', '1.0.0', buildSecretRefYaml('login', 'b')),
    ...env.buildAppFile('safe', '1.0.0', buildSecretRefYaml('login', 'b')),
  });
  for (const args of [[], ['--live']]) {
    const { apps } = await runPlan(env, ...args);
    expect(apps.stable.notes).toContainEqual(
      expect.stringMatching(/value of value is written outside a Secret, to ConfigMap\/stable \(data\.plain\)/),
    );
    expect(apps.safe.notes.join()).not.toContain('outside a Secret');
  }
  await commitAndSync(env, {});

  await env.kube.patch('Secret', 'login', { stringData: { a: 'planted-second' } });
  await env.repo.commit({ ...buildChart('rotated', 'size: large'), ...buildChart('stable', 'size: large') });
  const { apps, stdout } = await runPlan(env, '--live');
  expect(stdout).not.toMatch(/planted/i);
  expect(apps.rotated.steps[0].changes[0].diff).toMatch(/^- +dsn: .\[redacted\].*^\+ +size: large/ms);
  expect(apps.stable.steps[0].changes[0].diff).toMatch(/^- +mode: readable/m);
});

test('a plan masks what a chart makes of a secret that it accepts no other value for', async () => {
  const env = await createTestEnvironment();
  env.processEnv.RUNGS_HELM = await requireProgram('helm');
  const checksum = createHash('sha256').update('planted-licence').digest('hex');
  const template = `{{ if ne (sha256sum .Values.value) "${checksum}" }}{{ fail "invalid licence" }}{{ end }}
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .Release.Name }}}
data:
  size: {{ .Values.size }}
  code: {{ .Values.value | upper | trunc 10 }}
`;
  await env.repo.commit({
    ...buildChartPackage('web', template),
    'packages/web/package.yaml': 'declare: [{name: value, secret: true}]',
    ...env.buildAppFile('web', '1.0.0', 'parameters: {value: planted-licence, size: large}'),
  });
  const { apps, stdout } = await runPlan(env);
  expect(stdout).not.toMatch(/planted/i);
  expect(apps.web.steps[0].changes[0].diff).toMatch(/size: large.*code: .\[redacted\]/s);
});

test("an unhealthy app's details are withheld while its Secrets cannot be read", async () => {
  const env = await createTestEnvironment();
  const group = `${env.id}.example.com`;
  await env.kube.create(buildWidgetCrd(group));
  const widget = buildWidget(`${group}/v1`, 'db', { secretName: 'login' });
  await commitAndSync(env, { ...buildPackage('db', { '1.0.0': [widget] }), ...env.buildAppFile('db', '1.0.0') });
  await env.kube.create(buildSecret('login', { a: 'planted-value' }));
  const conditions = [{ type: 'Ready', status: 'False', reason: 'Error', message: 'planted-value was refused' }];
  await env.kube.patch(`Widget@${group}/v1`, 'db', { status: { conditions } }, { subresource: 'status' });

  const apiGroup = 'rbac.authorization.k8s.io';
  const apiVersion = `${apiGroup}/v1`;
  const subjects = [{ kind: 'ServiceAccount', name: 'rungs', namespace: env.systemNamespace }];
  const resources = ['widgets', 'namespaces', 'customresourcedefinitions'];
  const metadata = { name: env.id };
  const bindRole = (kind, name) =>
    env.kube.create(
      { apiVersion, kind, metadata, subjects, roleRef: { apiGroup, kind: 'ClusterRole', name } },
      env.systemNamespace,
    );
  await env.kube.create({
    apiVersion,
    kind: 'ClusterRole',
    metadata,
    rules: [{ apiGroups: ['*'], resources, verbs: ['*'] }],
  });
  await bindRole('ClusterRoleBinding', env.id);
  await bindRole('RoleBinding', 'cluster-admin');
  await env.kube.delete(`ClusterRoleBinding@${apiVersion}`, env.systemNamespace);
  const { apps, stdout, stderr } = await env.sync();
  expect(apps.db, stderr).toMatchObject({ phase: 'Degraded', message: expect.stringMatching(/withheld.*HTTP 403/) });
  expect(stdout + stderr + (await collectPublishedText(env))).not.toContain('planted');
});
