import { expect, test } from 'vitest';
import { startApiProxy } from '../support/api-proxy.ts';
import { buildAppFiles, commitAndExpect, mapAppsTo } from '../support/apps.ts';
import { createNamespace, grantPermissions, waitForStatus } from '../support/cluster-objects.ts';
import { createTestEnvironment } from '../support/environment.ts';
import { buildConfigMap, buildPackageFiles, buildSecret, buildVersionedPackage } from '../support/manifests.ts';
import { runPlan } from '../support/plan.ts';
import { commitAndSync, listStepVersions } from '../support/sync.ts';

const SECRET = 'plaintext-of-a-checked-secret';

function formatChecks(...checks): string {
  return `checks: ${JSON.stringify(checks)}\n`;
}

/** A check that the ConfigMaps with the label `probe` say `ok`. */
function buildProbeCheck(env, when, overrides = {}) {
  const objects = { kind: 'ConfigMap', namespace: env.id, labelSelector: 'probe' };
  return { name: 'probe', when, objects, expression: 'objects.all(c, c.data.state == "ok")', ...overrides };
}

async function createProbeEnvironment(state) {
  const env = await createTestEnvironment();
  await createNamespace(env);
  await env.kube.create(buildConfigMap('probe', { state }, { labels: { probe: 'true' } }));
  return {
    ...env,
    setProbe: (next) => env.kube.patch('ConfigMap', 'probe', { data: { state: next } }),
    getVersion: async (app) => (await env.kube.get('ConfigMap', app)).data.version,
  };
}

test('a before check holds each step of a walk that it applies to, and shows in plan and status', async () => {
  const env = await createProbeEnvironment('bad');
  const check = buildProbeCheck(env, 'before', { message: 'Repair the probe first.' });
  const apps = ['first', 'second', 'skipped', 'same'];
  await commitAndExpect(
    env,
    {
      ...Object.assign({}, ...apps.map((app) => buildVersionedPackage(app))),
      ...Object.fromEntries(apps.map((app) => [`packages/${app}/package.yaml`, formatChecks(check)])),
      'packages/second/package.yaml': `versions: {"1.2": {${formatChecks(check).trim()}}}`,
      ...buildAppFiles(env, apps, '1.0.0'),
    },
    mapAppsTo(apps, 'Synced 1.0.0'),
  );

  const { apps: held, code } = await commitAndExpect(
    env,
    {
      ...buildAppFiles(env, ['first', 'second'], '1.2.0'),
      ...env.buildAppFile('skipped', '1.2.0', 'skipChecks: [probe]'),
      ...env.buildAppFile('same', '1.0.0', 'patches: [{target: ConfigMap/same, merge: {data: {a: b}}}]'),
    },
    { first: 'Waiting 1.0.0', second: 'Waiting 1.1.0', skipped: 'Synced 1.2.0', same: 'Synced 1.0.0' },
  );
  const message = `\`${check.expression}\` is false for ConfigMap/probe in ${env.id}. Repair the probe first.`;
  expect(code).toBe(0);
  expect(held.first.message).toBe(`1.1.0 waits for its checks. Check "probe" failed: ${message}`);
  expect(held.second.checks).toEqual([{ name: 'probe', when: 'before', version: '1.2.0', state: 'failed', message }]);
  expect((await env.readStatusFile('second')).checks).toEqual(held.second.checks);
  expect((await env.runCli('status', 'second')).stdout).toMatch(/probe +before 1\.2\.0 +failed/);
  expect(await env.captureWrites(() => env.sync())).toEqual([]);

  const [offline, live] = await Promise.all([runPlan(env), runPlan(env, '--live')]);
  expect(offline.apps.first.steps.map(({ checks }) => checks)).toEqual([[check], [check]]);
  expect(live.apps.second.steps[0].checks).toEqual([{ ...check, result: { state: 'failed', message } }]);
  expect(live.apps.second.waits).toEqual([held.second.message]);
  for (const output of ['text', 'markdown']) {
    const { stdout } = await env.runCli('plan', env.repo.dir, '--live', '-o', output);
    expect(stdout).toContain(`before check probe on ConfigMap in ${env.id} with probe: fails now: ${message}`);
  }

  const countEvaluations = async () =>
    (await env.listRequests()).filter(({ requestURI }) => requestURI.includes('labelSelector=probe')).length;
  const evaluationCount = await countEvaluations();
  env.startController();
  await expect.poll(countEvaluations).toBeGreaterThanOrEqual(evaluationCount + 4);
  await env.setProbe('ok');
  for (const app of ['first', 'second']) await waitForStatus(env, app, { phase: 'Synced', installed: '1.2.0' });
  expect((await env.getInstallation('first')).status.checks).toBeUndefined();
});

test('a check that cannot be evaluated holds the step, reads only what its account may, and prints no value', async () => {
  const env = await createProbeEnvironment('ok');
  await env.kube.create(buildSecret('db', { password: SECRET }));
  await grantPermissions(env, 'deployer', { configmaps: ['*'] });
  env.processEnv.RUNGS_TENANTS = `[{path: apps/team, namespaces: [${env.id}], serviceAccount: deployer}]`;
  const secrets = { kind: 'Secret', namespace: env.id };
  const password = 'fromBase64(objects[0].data.password)';
  const cases = {
    unserved: [{ objects: { kind: 'Volume.example.org' }, expression: 'true' }, 'does not serve Volume.example.org'],
    records: [{ objects: { kind: 'Installation.rungs.dev' }, expression: 'true' }, 'is reserved for Rungs'],
    keys: [{ objects: { kind: 'Secret', namespace: env.systemNamespace }, expression: 'true' }, 'is reserved'],
    hidden: [
      {
        objects: { kind: 'Secret' },
        expression: `objects.exists(s, s.metadata.namespace == "${env.systemNamespace}")`,
      },
      'is false',
    ],
    missing: [{ expression: 'objects.all(c, c.status.ready)' }, `for ConfigMap/probe in ${env.id}: No such key`],
    text: [{ objects: secrets, expression: `dyn(${password})` }, 'The result is not true or false'],
    conversion: [{ objects: secrets, expression: `int(${password}) > 0` }, 'has no result'],
    index: [{ objects: secrets, expression: `objects[0].data[${password}] == ""` }, 'has no result'],
    pattern: [{ objects: secrets, expression: `"a".matches("(" + ${password})` }, 'has no result'],
    metric: [{ objects: undefined, prometheus: { query: '1' }, expression: 'true' }, '--prometheus-url is not set'],
    'team/forbidden': [{ objects: secrets, expression: 'true' }, 'deployer" cannot list resource "secrets"'],
  };
  const allCases = {
    ...cases,
    'team/allowed': [{}],
    worker: [{ expression: 'objects.all(c, c.data.state.matches("^o"))' }],
  };
  const getName = (path) => path.split('/').at(-1);
  const buildFiles = (version) =>
    Object.fromEntries(
      Object.entries(allCases).map(([path, [overrides]]) => [
        `apps/${path}.yaml`,
        `version: ${version}\nnamespace: ${env.id}\n${formatChecks(buildProbeCheck(env, 'before', overrides))}`,
      ]),
    );
  const packages = Object.keys(allCases).map((path) => buildVersionedPackage(getName(path)));
  await commitAndSync(env, Object.assign(buildFiles('1.0.0'), ...packages));

  const result = await commitAndExpect(env, buildFiles('1.1.0'), {
    ...mapAppsTo(Object.keys(cases).map(getName), 'Waiting 1.0.0'),
    ...mapAppsTo(['allowed', 'worker'], 'Synced 1.1.0'),
  });
  for (const [path, [, message]] of Object.entries(cases))
    expect(result.apps[getName(path)].message).toContain(message);
  const plan = await runPlan(env, '--live');
  expect(plan.apps.text.steps[0].checks[0].result.state).toBe('unknown');
  const output = JSON.stringify([result, plan, await env.kube.list('Installation', env.systemNamespace)]);
  for (const form of [SECRET, btoa(SECRET)]) expect(output).not.toContain(form);
});

test('a check sees the objects of every page', async () => {
  const env = await createProbeEnvironment('ok');
  const labels = { probe: 'true' };
  const create = (index) =>
    env.kube.create(buildConfigMap(`z${1000 + index}`, { state: index === 1000 ? 'bad' : 'ok' }, { labels }));
  await Promise.all(Array.from({ length: 1001 }, (_, index) => create(index)));
  const checks = formatChecks(buildProbeCheck(env, 'before'));
  await commitAndSync(env, { ...buildVersionedPackage('web'), ...env.buildAppFile('web', '1.0.0') });
  const { apps } = await commitAndExpect(env, env.buildAppFile('web', '1.1.0', checks), { web: 'Waiting 1.0.0' });
  expect(apps.web.message).toContain(`is false for ConfigMap/z2000 in ${env.id}.`);
  await env.kube.client.request({ method: 'DELETE', path: `/api/v1/namespaces/${env.id}/configmaps` });
});

test('an after check that is false fails the step before it prunes, and nothing counts the step as passed', async () => {
  const env = await createProbeEnvironment('bad');
  const checks = formatChecks(buildProbeCheck(env, 'after'));
  const render = (version) => [buildConfigMap('web', { version }), buildConfigMap(`web-${version}`)];
  await commitAndSync(env, {
    ...buildPackageFiles('web', ['1.0.0', '1.1.0', '1.2.0', '1.3.0'], render),
    ...buildVersionedPackage('client'),
    ...env.buildAppFile('web', '1.0.0', checks),
    ...env.buildAppFile('client', '1.0.0'),
  });

  const expected = { web: 'Failed 1.0.0', client: 'Waiting 1.0.0' };
  const files = {
    ...env.buildAppFile('web', '1.2.0', checks),
    ...env.buildAppFile('client', '1.1.0', 'dependsOn: [web]'),
  };
  const { apps, code } = await commitAndExpect(env, files, expected);
  expect(code).toBe(1);
  expect(apps.web).toMatchObject({
    attempted: '1.1.0',
    checks: [{ when: 'after', version: '1.1.0', state: 'failed' }],
  });
  expect(await env.kube.get('ConfigMap', 'web-1.0.0')).toBeDefined();
  expect(await env.captureWrites(() => env.sync())).toEqual([]);
  await commitAndExpect(env, env.buildAppFile('web', '1.3.0', checks), expected);
  expect(await env.getVersion('web')).toBe('1.1.0');

  await env.setProbe('ok');
  const recovered = await commitAndExpect(env, {}, { web: 'Synced 1.3.0', client: 'Synced 1.1.0' });
  expect(listStepVersions(recovered.apps.web)).toEqual(['1.0.0', '1.1.0', '1.2.0', '1.3.0']);
  expect(await env.kube.get('ConfigMap', 'web-1.0.0')).toBeUndefined();
});

test('a soak with checks keeps the step open, corrects drift, and fails or rolls back across a kill', async () => {
  const env = await createProbeEnvironment('ok');
  const apps = ['walk', 'last', 'reverted'];
  const buildSettings = (soak) =>
    Object.fromEntries(
      apps.map((app) => [
        `packages/${app}/package.yaml`,
        `upgrade: {soak: ${soak}}\n${formatChecks(buildProbeCheck(env, 'after'))}`,
      ]),
    );
  const packages = apps.map((app) => buildVersionedPackage(app));
  await commitAndSync(env, Object.assign(buildAppFiles(env, apps, '1.0.0'), ...packages));
  // The first step waits for the soak of the installed version, which is counted from this time.
  const healthySince = new Date(0).toISOString();
  for (const app of apps)
    await env.kube.patch(
      'Installation',
      app,
      { spec: { installed: { healthySince } } },
      { namespace: env.systemNamespace },
    );
  await env.repo.commit({
    ...buildSettings('1h'),
    ...env.buildAppFile('walk', '1.2.0'),
    ...env.buildAppFile('last', '1.1.0'),
    ...env.buildAppFile('reverted', '1.2.0', 'onFailure: rollback'),
  });

  const controller = env.startController();
  const soaking = { phase: 'Waiting', installed: '1.0.0', attempted: '1.1.0', checks: [{ state: 'passed' }] };
  for (const app of apps) await waitForStatus(env, app, soaking);
  await env.kube.patch('ConfigMap', 'walk', { data: { version: 'edited' } });
  await expect.poll(() => env.getVersion('walk')).toBe('1.1.0');
  controller.child.kill('SIGKILL');
  await controller.done;

  await env.setProbe('bad');
  const failed = await commitAndExpect(env, {}, mapAppsTo(apps, 'Failed 1.0.0'));
  expect(failed.apps.reverted.rollback).toMatchObject({ state: 'done', cause: expect.stringContaining('"probe"') });
  expect(await Promise.all(apps.map(env.getVersion))).toEqual(['1.1.0', '1.1.0', '1.0.0']);

  await env.setProbe('ok');
  const expected = { walk: 'Synced 1.2.0', last: 'Synced 1.1.0', reverted: 'Synced 1.2.0' };
  const { apps: synced } = await commitAndExpect(env, buildSettings('1s'), expected);
  const { healthySince: since, steps } = synced.last;
  expect(Date.parse(steps.at(-1).finished) - Date.parse(since)).toBeGreaterThanOrEqual(1000);
});

test('with SIGKILL after each write in turn, a step whose check fails is never recorded as installed', async () => {
  const env = await createProbeEnvironment('bad');
  await commitAndSync(env, { ...buildVersionedPackage('web'), ...env.buildAppFile('web', '1.0.0') });
  await env.repo.commit(env.buildAppFile('web', '1.2.0', formatChecks(buildProbeCheck(env, 'after'))));
  const proxy = await startApiProxy(env.kubeconfig);
  const crashPoints = new Set();
  for (let isKilled = true; isKilled;) {
    const { child, done } = env.startCli(['sync', '--repo', env.repo.url], { env: { KUBECONFIG: proxy.kubeconfig } });
    proxy.onWrite = async ({ path, body }, forward) => {
      await forward();
      if (!/installations|configmaps/.test(path)) return 'answer';
      const crashPoint = JSON.parse(body).status?.phase ?? 'apply';
      if (crashPoints.has(crashPoint)) return 'answer';
      crashPoints.add(crashPoint);
      child.kill('SIGKILL');
      return 'drop';
    };
    isKilled = (await done).signal === 'SIGKILL';
    await proxy.idle();
    expect((await env.getInstallation('web')).spec.installed.version).toBe('1.0.0');
  }
  expect([...crashPoints]).toEqual(['Progressing', 'apply', 'Failed']);
  await commitAndExpect(env, {}, { web: 'Failed 1.0.0' });
  expect(await env.getVersion('web')).toBe('1.1.0');
});
