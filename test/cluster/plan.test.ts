import { rename } from 'node:fs/promises';
import { expect, test } from 'vitest';
import { createTestEnvironment } from '../support/environment.ts';
import {
  buildConfigMap,
  buildDeployment,
  buildJob,
  buildPackageFiles,
  buildPvc,
  buildVersionedPackage,
  serializeManifests,
} from '../support/manifests.ts';
import {
  copyCorpusPackage,
  hasCorpus,
  listChanges,
  pushStatusFiles,
  runPlan,
  runWithoutCluster,
} from '../support/plan.ts';
import { requireProgram } from '../support/programs.ts';

const web = buildPackageFiles('web', ['1.0.0', '1.1.0', '1.1.1', '1.2.0'], (version) => [
  buildConfigMap('settings', { colour: 'blue' }),
  buildDeployment('web', `web:${version}`, { selector: { app: 'web', ...(version === '1.2.0' && { tier: 'front' }) } }),
  buildJob({ generateName: 'migrate-' }, `migrate:${version}`),
  ...(version === '1.0.0' ? [buildConfigMap('legacy'), buildPvc('data')] : [buildConfigMap('extra')]),
]);

test('the steps and objects of the plan, offline and live, are those that sync then applies', async () => {
  const env = await createTestEnvironment();
  const apps = {
    ...env.buildAppFile('web', '1.0.0'),
    ...env.buildAppFile('old', '1.0.0'),
    ...env.buildAppFile('idle', '1.0.0'),
  };
  await env.repo.commit({
    ...web,
    ...buildVersionedPackage('old'),
    ...buildVersionedPackage('idle'),
    ...buildVersionedPackage('new'),
    ...apps,
  });
  const first = await runPlan(env);
  expect(first.clusters[0]).toMatchObject({
    basis: 'none',
    notes: expect.arrayContaining([expect.stringMatching(/first install/)]),
  });
  expect((await env.sync()).code).toBe(0);

  await env.repo.commit({
    ...env.buildAppFile('web', '1.2.0', 'replace: [Deployment/web]\n'),
    ...env.buildAppFile('new', '1.1.0'),
    'apps/old.yaml': null,
    'packages/web/1.0.0': null,
  });
  const offline = await runPlan(env);
  expect(offline).toMatchObject({
    code: 0,
    clusters: [{ basis: 'status', statusAt: expect.stringMatching(/^\d{4}-/) }],
  });
  expect(Object.keys(offline.apps)).toEqual(['new', 'old', 'web']);
  expect(offline.apps.web.steps.map(listChanges)).toEqual([
    ['create ConfigMap/extra', 'keep PersistentVolumeClaim/data', 'prune ConfigMap/legacy', 'update Deployment/web'],
    ['replace Deployment/web'],
  ]);
  expect(offline.apps.web.steps[0].changes.find(({ action }) => action === 'update').diff).toMatch(
    /^- +image: web:1.0.0\n\+ +image: web:1.1.1$/m,
  );

  const summarizePlan = ({ apps: all }) =>
    ['new', 'old', 'web'].map((name) =>
      [...all[name].steps, all[name].removal ?? []]
        .flat()
        .map((step) => [step.version, listChanges(step), step.hooks.map(({ ref }) => ref)]),
    );
  const expectLiveMatchesOffline = async () =>
    expect(summarizePlan(await runPlan(env, '--live'))).toEqual(summarizePlan(offline));
  expect(await env.captureWrites(expectLiveMatchesOffline)).toEqual([]);
  expect(offline.apps.web.steps[1].hooks).toMatchObject([
    { when: 'post', diff: expect.stringContaining('migrate:1.2.0') },
  ]);

  const writes = await env.captureWrites(async () => expect((await env.sync()).code).toBe(0));
  const steps = Object.values(offline.apps).flatMap((app) => [...app.steps, app.removal ?? []].flat());
  const verbs = { create: ['patch'], update: ['patch'], replace: ['delete', 'patch'], prune: ['delete'], keep: [] };
  const planned = steps.flatMap(({ changes }) =>
    changes.flatMap(({ action, ref }) => verbs[action].map((verb) => `${verb} ${ref.kind.toLowerCase()}s/${ref.name}`)),
  );
  const appWrites = writes.filter((write) => !/ (installations|events|jobs|replicasets|pods|secrets)\//.test(write));
  expect(new Set(appWrites)).toEqual(new Set(planned));
  expect((await env.readStatusFile('web')).steps.slice(1).map(({ version }) => version)).toEqual(
    offline.apps.web.steps.map(({ version }) => version),
  );
  expect(await env.kube.list('Job')).toHaveLength(1 + steps.flatMap(({ hooks }) => hooks).length);
  expect((await runPlan(env)).apps).toEqual({});
});

test('a live plan dry-runs each changed object once, for both validation and the diff', async () => {
  const env = await createTestEnvironment();
  await env.repo.commit({ ...buildVersionedPackage('web'), ...env.buildAppFile('web', '1.0.0') });
  expect((await env.sync()).code).toBe(0);
  await env.repo.commit(env.buildAppFile('web', '1.1.0'));
  const before = (await env.listRequests()).length;
  const { apps } = await runPlan(env, '--live');
  expect(apps.web.steps[0].changes).toMatchObject([{ diff: expect.stringMatching(/^\+ +version: 1\.1\.0$/m) }]);
  const dryRuns = (await env.listRequests()).slice(before).filter(({ dryRun }) => dryRun);
  expect(dryRuns.map(({ objectRef }) => objectRef?.name)).toEqual(['web']);
});

test('a live plan reports an app as blocked when the account may not read its objects', async () => {
  const env = await createTestEnvironment();
  await env.repo.commit({ ...buildVersionedPackage('web'), ...env.buildAppFile('web', '1.0.0') });
  expect((await env.sync()).code).toBe(0);
  await env.repo.commit(env.buildAppFile('web', '1.1.0'));
  const rbac = 'rbac.authorization.k8s.io/v1';
  const { metadata, ...binding } = await env.kube.get(`ClusterRoleBinding@${rbac}`, env.systemNamespace);
  await env.kube.create({ ...binding, kind: 'RoleBinding', metadata: { name: 'own' } }, env.systemNamespace);
  await env.kube.delete(`ClusterRoleBinding@${rbac}`, metadata.name);
  expect(await runPlan(env, '--live')).toMatchObject({
    code: 1,
    apps: { web: { action: 'blocked', problems: [{ message: expect.stringContaining('forbidden') }] } },
  });
});

test('with no kubeconfig, a changed immutable parameter, a gap and a selector change each block their app', async () => {
  const env = await createTestEnvironment();
  const db = {
    'packages/db/1.0.0/params.yaml': 'parameters: [{name: tokens, type: integer, default: 256, immutable: true}]',
    'packages/db/1.0.0/templates/all.yaml': serializeManifests(
      buildConfigMap('db', { tokens: '${{ string(params.tokens) }}' }),
    ),
  };
  const patched = buildPackageFiles('patched', ['1.0.0'], () => [buildDeployment('patched', 'web:1')]);
  const names = ['db', 'gappy', 'web', 'patched'];
  await env.repo.commit({
    ...db,
    ...web,
    ...patched,
    ...buildVersionedPackage('gappy', ['1.0.0', '1.2.0']),
    ...Object.assign({}, ...names.map((name) => env.buildAppFile(name, '1.0.0'))),
  });
  await pushStatusFiles(env.repo, {
    ...Object.fromEntries(names.map((name) => [`default/${name}`, { installed: '1.0.0' }])),
    'default/db': { installed: '1.0.0', pinned: { tokens: 128 } },
  });
  const selector = '{spec: {selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}}}}';
  await env.repo.commit({
    ...env.buildAppFile('db', '1.0.0', 'parameters: {tokens: 256}\n'),
    ...env.buildAppFile('gappy', '1.2.0'),
    ...env.buildAppFile('web', '1.2.0'),
    ...env.buildAppFile('patched', '1.0.0', `patches: [{target: Deployment/patched, merge: ${selector}}]\n`),
  });
  const { code, apps } = await runPlan(env);
  expect(code).toBe(1);
  expect(names.map((name) => [apps[name].action, ...apps[name].problems.map((problem) => problem.code)])).toEqual([
    ['blocked', 'ImmutableParameter'],
    ['blocked', 'VersionGap'],
    ['blocked', 'ImmutableField'],
    ['blocked', 'ImmutableField'],
  ]);
  expect(apps.db.problems[0].message).toMatch(/128.*256/);
});

test.skipIf(!hasCorpus)(
  "with no kubeconfig, the plan shows Knative's four steps, and its markdown fits a comment",
  async () => {
    const env = await createTestEnvironment();
    await copyCorpusPackage(env.repo, 'knative-serving');
    await env.repo.commit({ 'apps/knative-serving.yaml': 'version: 1.19.0\n' });
    await pushStatusFiles(env.repo, { 'default/knative-serving': { installed: '1.19.0' } });
    await env.repo.commit({ 'apps/knative-serving.yaml': 'version: 1.23.0\n' });
    const { code, stdout } = await runWithoutCluster(env, 'plan', env.repo.dir, '-o', 'markdown');
    expect(code).toBe(0);
    expect(stdout).toContain('1.19.0 → 1.20.0 → 1.21.3 → 1.22.1 → 1.23.0 | 4 steps, 8 hooks');
    expect(stdout.match(/<details>/g)).toHaveLength(4);
    expect(Buffer.byteLength(stdout)).toBeLessThan(65_536);
  },
);

test('every cluster that a change affects is planned with its gates, even when the remote is unreachable', async () => {
  const env = await createTestEnvironment();
  const { repo } = env;
  await repo.commit({
    ...buildVersionedPackage('web'),
    ...buildVersionedPackage('other'),
    'base/web.yaml': 'version: 1.0.0\n',
    'clusters/staging/web.yaml': 'extends: ../../base/web.yaml\n',
    'clusters/prod/web.yaml':
      'extends: ../../base/web.yaml\nafter: {cluster: staging, soak: 90m}\nwindow: {cron: "0 2 * * 6", duration: 1h}\n',
    'clusters/lab/other.yaml': 'version: 7.0.0\n',
  });
  await repo.commit({ 'base/web.yaml': 'version: 1.1.0\n' });
  const assumed = await runPlan(env, '--base', 'HEAD~1');
  expect(
    assumed.clusters.map(({ cluster, basis, apps }) => [cluster, basis, apps.map(({ installed }) => installed)]),
  ).toEqual([
    ['lab', 'base', []],
    ['prod', 'base', ['1.0.0']],
    ['staging', 'base', ['1.0.0']],
  ]);

  await pushStatusFiles(repo, {
    'staging/web': { installed: '1.0.0' },
    'prod/web': { installed: '1.0.0' },
    'lab/other': { phase: 'Blocked' },
  });
  await repo.git('fetch', '--quiet', 'origin');
  await rename(repo.url, `${repo.url}.gone`);
  const { code, stdout } = await runWithoutCluster(env, 'plan', repo.dir, '--base', 'HEAD~1');
  expect(code).toBe(0);
  expect(stdout).toContain("the status is the checkout's copy of rungs-status");
  expect(stdout).toContain('Not touched by this change, and not Synced: other (Blocked).');
  expect(stdout).toContain(
    'Starts once staging has been healthy at 1.1.0 for 1h30m; cluster "staging" has 1.0.0 installed, not 1.1.0, and is Synced.',
  );
  expect(stdout).toContain('Steps start only in its window');

  await repo.git('update-ref', '-d', 'refs/remotes/origin/rungs-status');
  expect(await runPlan(env)).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/git fetch origin rungs-status.*--base/s),
  });
  const withoutStatus = await runPlan(env, '--base', 'HEAD~1', '--cluster', 'staging');
  expect(withoutStatus).toMatchObject({
    code: 0,
    clusters: [{ basis: 'base' }],
    apps: { web: { installed: '1.0.0' } },
  });
  expect(withoutStatus.clusters[0].notes.join('\n')).toMatch(
    /status could not be read.*taken to run what HEAD~1 asks for/s,
  );
  expect((await runPlan(env, '--base', 'HEAD~1', '--git-token', 'expired-token')).code).toBe(2);
});

test("a chart's secret values, old and new, appear in no diff, plain, encoded or hashed", async () => {
  const env = await createTestEnvironment();
  env.processEnv.RUNGS_HELM = await requireProgram('helm');
  const buildChart = (version) => ({
    [`packages/shop/${version}/Chart.yaml`]: `apiVersion: v2\nname: shop\nversion: ${version}\n`,
    [`packages/shop/${version}/templates/all.yaml`]: `
apiVersion: v1
kind: Secret
metadata: {name: shop}
stringData: {password: "{{ .Values.password }}"}
---
apiVersion: v1
kind: Secret
metadata: {name: generated}
stringData: {key: "{{ randAlphaNum 20 }}"}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: shop, annotations: {rollout: "{{ .Values.password | sha256sum }}"}}
data: {release: "${version}", auth: "{{ printf "user:%s" .Values.password | b64enc }}"{{ if .Values.token }}, token: "{{ .Values.token }}"{{ end }}}
`,
  });
  await env.kube.create({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: env.id } });
  await env.kube.create({
    apiVersion: 'v1',
    kind: 'Secret',
    metadata: { name: 'api' },
    stringData: { token: 'from-the-cluster' },
  });
  const token = 'token: {secretRef: {name: api, key: token}}';
  await env.repo.commit({
    ...buildChart('1.0.0'),
    ...buildChart('1.1.0'),
    ...env.buildAppFile('shop', '1.0.0', `parameters: {password: first-password, ${token}}\n`),
  });
  expect((await env.sync()).code).toBe(0);
  await env.repo.commit(env.buildAppFile('shop', '1.1.0', 'parameters: {password: second-password}\n'));

  for (const { stdout, stderr, apps } of [await runPlan(env), await runPlan(env, '--live')]) {
    const [step] = apps.shop.steps;
    expect(step.changes.find(({ ref }) => ref.kind === 'ConfigMap').diff).toContain('+  release: 1.1.0');
    expect(step.changes.find(({ ref }) => ref.kind === 'Secret').diff).toContain('[redacted, changed]');
    expect(stdout + stderr).not.toMatch(/-password|from-the-cluster|[\da-f]{64}|dXNlcjp|Zmlyc3Q|c2Vjb25k/);
    expect(listChanges(step)).toEqual(['update ConfigMap/shop', 'update Secret/shop']);
  }
});

test('a live plan redacts the hash suffix in the name of a generated Secret that it would prune', async () => {
  const env = await createTestEnvironment();
  env.processEnv.RUNGS_KUSTOMIZE = await requireProgram('kustomize');
  const buildKustomization = (password) => `secretGenerator: [{name: db, literals: [password=${password}]}]`;
  await env.repo.commit({
    'packages/web/1.0.0/kustomization.yaml': buildKustomization('first'),
    'packages/web/1.1.0/kustomization.yaml': buildKustomization('second'),
    ...env.buildAppFile('web', '1.0.0'),
  });
  expect((await env.sync()).code).toBe(0);
  await env.repo.commit(env.buildAppFile('web', '1.1.0'));
  const { apps } = await runPlan(env, '--live');
  expect(apps.web.steps[0].changes.map(({ ref }) => ref.name)).toEqual(['db-[redacted]', 'db-[redacted]']);
});
