import { expect, test } from 'vitest';
import { createNamespace, getSecretValue } from '../support/cluster-objects.ts';
import { createTestEnvironment } from '../support/environment.ts';
import { collectPublishedText, findLeaks } from '../support/leaks.ts';
import {
  buildConfigMap,
  buildDeployment,
  buildJob,
  buildPackageFiles,
  buildSecret,
  serializeManifests,
} from '../support/manifests.ts';
import { applyWithKubectl } from '../support/tools.ts';

const VERSIONS = ['1.0.0', '1.1.0', '1.2.0'];
const LABEL = 'app.kubernetes.io/version';

function addVersionLabel(version, object, overrides = {}) {
  return {
    ...object,
    metadata: { ...object.metadata, ...overrides, labels: { [LABEL]: version, ...overrides.labels } },
  };
}

function buildRelease(name, version) {
  const first = version === '1.0.0';
  const workload = buildDeployment(name, `web:${version}`);
  workload.spec.template.spec.containers[0].env = [
    { name: 'KEPT', value: '1' },
    ...(first ? [{ name: 'OLD', value: '1' }] : []),
  ];
  return [
    buildConfigMap(name, first ? { kept: 'yes', old: 'yes' } : { kept: 'yes' }),
    buildSecret(
      name,
      first ? { kept: 'planted-kept-value', old: 'planted-old-value' } : { kept: 'planted-kept-value' },
    ),
    workload,
    ...(first ? [buildConfigMap(`${name}-legacy`)] : []),
  ].map((object) => addVersionLabel(version, object));
}

function buildPackageWithMigration(name) {
  return buildPackageFiles(name, VERSIONS, (version) => [
    ...buildRelease(name, version),
    buildJob({ generateName: `${name}-` }, `migrate:${version}`),
  ]);
}

/** One ConfigMap, for the cases that need no workload. */
function buildLabelledConfigMap(name, version, data = { colour: 'blue' }, overrides = {}) {
  return addVersionLabel(version, buildConfigMap(name, data), overrides);
}

function buildMinimalPackage(name) {
  return buildPackageFiles(name, VERSIONS, (version) => [buildLabelledConfigMap(name, version)]);
}

test("after client-side or server-side apply, a field removed in git is deleted and other managers' fields are kept", async () => {
  const env = await createTestEnvironment();
  await createNamespace(env);
  const applyFlags = {
    client: [],
    server: ['--server-side'],
    named: ['--field-manager=ci'],
    custom: ['--server-side', '--field-manager=ci'],
  };
  for (const [name, flags] of Object.entries(applyFlags)) {
    await applyWithKubectl(env, serializeManifests(...buildRelease(name, '1.0.0')), ...flags);
    await env.kube.patch('ConfigMap', name, { data: { theirs: 'yes' } }, { manager: 'some-controller' });
    const restarted = { spec: { template: { metadata: { annotations: { restartedAt: 'noon' } } } } };
    await env.kube.patch('Deployment', name, restarted, { manager: 'kubectl-rollout' });
    await env.repo.commit({ ...buildPackageWithMigration(name), ...env.buildAppFile(name, '1.2.0') });
  }
  const result = await env.sync();
  for (const name of Object.keys(applyFlags)) {
    expect(result.apps[name]).toMatchObject({
      phase: 'Synced',
      steps: [{ from: '1.0.0', version: '1.1.0' }, { version: '1.2.0' }],
    });
    expect((await env.kube.get('ConfigMap', name)).data).toEqual({ kept: 'yes', theirs: 'yes' });
    expect(await env.kube.get('ConfigMap', `${name}-legacy`)).toBeUndefined();
    const { data, metadata } = await env.kube.get('Secret', name);
    expect([Object.keys(data), metadata.annotations]).toEqual([['kept'], undefined]);
    const { template } = (await env.kube.get('Deployment', name)).spec;
    expect(template).toMatchObject({
      metadata: { annotations: { restartedAt: 'noon' } },
      spec: { containers: [{ env: [{ name: 'KEPT' }] }] },
    });
  }
  expect(
    findLeaks(result.stdout + result.stderr + (await collectPublishedText(env)), [
      'planted-kept-value',
      'planted-old-value',
    ]),
  ).toEqual([]);
});

test('adopting at the target runs no hook and restarts no Pod', async () => {
  const env = await createTestEnvironment();
  await createNamespace(env);
  await applyWithKubectl(env, serializeManifests(...buildRelease('web', '1.0.0')));
  await expect.poll(async () => (await env.kube.list('Pod')).length).toBe(1);
  const [before, [pod]] = [await env.kube.get('Deployment', 'web'), await env.kube.list('Pod')];
  await env.repo.commit({ ...buildPackageWithMigration('web'), ...env.buildAppFile('web', '1.0.0') });
  expect((await env.sync()).apps.web).toMatchObject({ phase: 'Synced', installed: '1.0.0' });
  expect((await env.kube.get('Deployment', 'web')).spec).toEqual(before.spec);
  expect((await env.kube.list('Pod')).map(({ metadata }) => metadata.uid)).toEqual([pod.metadata.uid]);
  expect(await env.kube.list('Job')).toEqual([]);
  expect(await env.captureWrites(() => env.sync())).toEqual([]);
});

test('an ambiguous adoption is Blocked with its reason and writes nothing, until adopt.version is set', async () => {
  const env = await createTestEnvironment();
  await createNamespace(env);
  const buildDeploymentWithEnv = (names) => {
    const workload = addVersionLabel('1.0.0', buildDeployment('order', 'web:1', { replicas: 0 }));
    workload.spec.template.spec.containers[0].env = names.map((name) => ({ name, value: '1' }));
    return workload;
  };
  const liveObjects = [
    buildConfigMap('bare', { colour: 'blue' }),
    buildLabelledConfigMap('devel', 'devel'),
    buildLabelledConfigMap('mixed', '1.0.0'),
    buildLabelledConfigMap('mixed-b', '1.1.0'),
    buildLabelledConfigMap('half', '1.0.0'),
    buildLabelledConfigMap('half-new', '1.1.0'),
    buildLabelledConfigMap('diff', '1.0.0', { colour: 'red', extra: 'yes' }),
    addVersionLabel('1.0.0', buildSecret('hidden', { password: 'planted-live-value', more: 'planted-extra-value' })),
    buildLabelledConfigMap('pinned', '1.0.0'),
    buildDeploymentWithEnv(['B', 'A']),
    buildConfigMap('renamed-1.0.0'),
  ];
  await applyWithKubectl(env, serializeManifests(...liveObjects));
  const reasons = {
    bare: /none of its objects has the label app.kubernetes.io\/version/,
    devel: /label is devel, which fits no version/,
    mixed: /mixed: 1.0.0, 1.1.0/,
    half: /mixed: 1.0.0, 1.1.0/,
    diff: /data.colour from "red" to "blue"[\s\S]*data.extra from "yes" to nothing/,
    hidden: /Secret\/hidden would change data.password[\s\S]*data.more/,
    pinned: /immutable parameter shards is not known/,
    order: /Deployment\/order would restart/,
    renamed: /ConfigMap\/renamed-1.0.0 exists/,
  };
  const buildAppFiles = (overrides) =>
    Object.assign({}, ...Object.keys(reasons).map((name) => env.buildAppFile(name, '1.2.0', overrides)));
  await env.repo.commit({
    ...Object.assign({}, ...['bare', 'devel', 'diff', 'pinned'].map(buildMinimalPackage)),
    ...buildPackageFiles('mixed', VERSIONS, (version) => [
      buildLabelledConfigMap('mixed', version),
      buildLabelledConfigMap('mixed-b', version),
    ]),
    ...buildPackageFiles('half', VERSIONS, (version) => [
      buildLabelledConfigMap('half', version),
      ...(version === '1.0.0' ? [] : [buildLabelledConfigMap('half-new', version)]),
    ]),
    ...buildPackageFiles('hidden', VERSIONS, (version) => [
      addVersionLabel(version, buildSecret('hidden', { password: 'planted-git-value' })),
    ]),
    ...buildPackageFiles('order', VERSIONS, (version) => [
      addVersionLabel(version, { ...buildDeploymentWithEnv(['A', 'B']), metadata: { name: 'order' } }),
    ]),
    ...buildPackageFiles('renamed', VERSIONS, (version) => [buildConfigMap(`renamed-${version}`)]),
    'packages/pinned/package.yaml': 'declare: [{name: shards, default: 4, immutable: true}]',
    ...buildAppFiles(),
  });
  let blocked = { apps: {}, stdout: '', stderr: '' };
  const writes = await env.captureWrites(async () => {
    blocked = await env.sync();
  });
  for (const [name, reason] of Object.entries(reasons)) {
    expect.soft(blocked.apps[name]).toMatchObject({ phase: 'Blocked', message: expect.stringMatching(reason) });
  }
  expect(writes.filter((write) => /configmaps|deployments|secrets\/hidden/.test(write))).toEqual([]);

  await env.repo.commit({
    ...buildAppFiles('adopt: {version: 1.0.0}'),
    ...env.buildAppFile('bare', '1.2.0', 'adopt: {version: 1.0}'),
  });
  const adopted = await env.sync();
  for (const name of Object.keys(reasons)) {
    expect
      .soft(adopted.apps[name])
      .toMatchObject({ phase: 'Synced', steps: [{ from: '1.0.0', version: '1.1.0' }, { version: '1.2.0' }] });
  }
  const output = blocked.stdout + blocked.stderr + adopted.stderr + (await collectPublishedText(env));
  expect(findLeaks(output, ['planted-live-value', 'planted-extra-value', 'planted-git-value'])).toEqual([]);
});

test('objects that Flux or Argo CD still manages are Blocked, with or without adopt.version', async () => {
  const env = await createTestEnvironment();
  await createNamespace(env);
  const [flux, argo] = ['kustomize.toolkit.fluxcd.io/name', 'argocd.argoproj.io/tracking-id'];
  const applyAsManager = (object, manager) =>
    applyWithKubectl(env, serializeManifests(object), '--server-side', `--field-manager=${manager}`);
  await applyAsManager(
    buildLabelledConfigMap('flux', '1.0.0', { colour: 'blue', old: 'yes' }, { labels: { [flux]: 'apps' } }),
    'kustomize-controller',
  );
  await applyAsManager(
    buildLabelledConfigMap('argo', '1.0.0', undefined, { annotations: { [argo]: 'apps:/ConfigMap:x/argo' } }),
    'argocd-controller',
  );
  const adoptYaml = 'adopt: {version: 1.0.0}';
  await env.repo.commit({
    ...buildMinimalPackage('flux'),
    ...buildMinimalPackage('argo'),
    ...env.buildAppFile('flux', '1.1.0', adoptYaml),
    ...env.buildAppFile('argo', '1.1.0'),
  });
  expect((await env.sync()).apps).toMatchObject({
    flux: { phase: 'Blocked', message: expect.stringContaining(`managed by Flux (${flux})`) },
    argo: { phase: 'Blocked', message: expect.stringContaining(`managed by Argo CD (${argo})`) },
  });

  await env.kube.patch('ConfigMap', 'flux', { metadata: { labels: { [flux]: null } } });
  await env.kube.patch('ConfigMap', 'argo', { metadata: { annotations: { [argo]: null } } });
  await env.repo.commit(env.buildAppFile('argo', '1.1.0', adoptYaml));
  expect((await env.sync()).code).toBe(0);
  expect((await env.kube.get('ConfigMap', 'flux')).data).toEqual({ colour: 'blue' });
});

test('an existing Namespace, or a Secret that a secretRef reads, does not trigger adoption', async () => {
  const env = await createTestEnvironment();
  await createNamespace(env);
  await env.kube.create(buildSecret('login', { password: 'made-by-hand' }));
  const namespace = { apiVersion: 'v1', kind: 'Namespace', metadata: { name: env.id } };
  await env.repo.commit({
    ...buildPackageFiles('web', VERSIONS, (version) => [namespace, buildLabelledConfigMap('web', version)]),
    'packages/web/templates/login.yaml': serializeManifests(
      buildSecret('login', { password: `\${{ params.password }}` }),
    ),
    ...env.buildAppFile('web', '1.2.0', 'parameters: {password: {secretRef: {name: login, key: password}}}'),
  });
  expect((await env.sync()).apps.web).toMatchObject({ phase: 'Synced', steps: [{ version: '1.2.0' }] });
  expect(await getSecretValue(env, 'login', 'password')).toBe('made-by-hand');
});

test('neither a stale adopt.version nor an external upgrade during suspension downgrades an app', async () => {
  const env = await createTestEnvironment();
  await createNamespace(env);
  await applyWithKubectl(
    env,
    serializeManifests(buildLabelledConfigMap('lost', '1.0.0'), buildLabelledConfigMap('paused', '1.0.0')),
  );
  await env.repo.commit({
    ...buildMinimalPackage('lost'),
    ...buildMinimalPackage('paused'),
    ...env.buildAppFile('lost', '1.2.0', 'adopt: {version: 1.0.0}'),
    ...env.buildAppFile('paused', '1.2.0', 'suspend: true'),
  });
  expect((await env.sync()).apps).toMatchObject({ lost: { installed: '1.2.0' }, paused: { installed: '1.0.0' } });

  await env.kube.delete('Installation', 'lost', env.systemNamespace);
  await applyWithKubectl(env, serializeManifests(buildLabelledConfigMap('paused', '1.2.0')));
  await env.repo.commit(env.buildAppFile('paused', '1.2.0'));
  const { apps } = await env.sync();
  for (const name of ['lost', 'paused'])
    expect(apps[name]).toMatchObject({ phase: 'Synced', steps: [{ version: '1.2.0' }] });
});
