import { expect, test } from 'vitest';
import { ReservedObjects } from '../../src/installation/reserved.ts';
import { parseRequestTarget, startReadProxy } from '../../src/kube/index.ts';
import { createNamespace, getUid } from '../support/cluster-objects.ts';
import { createTestEnvironment } from '../support/environment.ts';
import { buildConfigMap, buildCrd, buildNamespace, buildPackage, buildSecret } from '../support/manifests.ts';
import { requireProgram } from '../support/programs.ts';
import { commitAndCaptureWrites, commitAndSync, getPhases } from '../support/sync.ts';

async function createEnvironmentWithCredentials() {
  const env = await createTestEnvironment();
  await env.kube.create(buildSecret('rungs-credentials', { token: 'git-token-value' }), env.systemNamespace);
  return env;
}

test("no app applies Rungs' Secrets, Leases, Installations or CRD, as an object or as a hook", async () => {
  const env = await createEnvironmentWithCredentials();
  const namespace = env.systemNamespace;
  const objects = {
    key: buildSecret('', {}, { metadata: { name: 'rungs-digest-key', namespace } }),
    hook: buildSecret(
      '',
      {},
      { metadata: { name: 'new', namespace, annotations: { 'rungs.dev/hook': 'pre-delete' } } },
    ),
    lease: { apiVersion: 'coordination.k8s.io/v1', kind: 'Lease', metadata: { name: 'rungs', namespace } },
    record: { apiVersion: 'rungs.dev/v1', kind: 'Installation', metadata: { name: 'web' } },
    crd: buildCrd('Installation', 'rungs.dev'),
  };
  const files = Object.entries(objects).map(([name, object]) => ({
    ...buildPackage(name, { '1.0.0': [buildConfigMap(name), object] }),
    ...env.buildAppFile(name, '1.0.0'),
  }));
  const { apps, writes } = await commitAndCaptureWrites(env, Object.assign({}, ...files), 1);
  for (const name of Object.keys(objects))
    expect(apps[name], name).toMatchObject({ phase: 'Blocked', message: expect.stringContaining('is reserved for') });
  expect(writes.filter((write) => /configmaps|secrets/.test(write))).toEqual([]);
  expect((await env.runCli('lint', env.repo.dir)).stdout).toContain(
    `Secret/rungs-digest-key in ${namespace} is reserved`,
  );
});

test("no secretRef, lookup or health rule reads Rungs' Secrets", async () => {
  const env = await createEnvironmentWithCredentials();
  env.processEnv.RUNGS_HELM = await requireProgram('helm');
  const { id, systemNamespace } = env;
  await createNamespace(env);
  await env.kube.create(buildSecret('visible', { token: 'application-token' }));
  const buildChart = (name, expression) => ({
    [`packages/${name}/1.0.0/Chart.yaml`]: `{apiVersion: v2, name: ${name}, version: 1.0.0}`,
    [`packages/${name}/1.0.0/templates/a.yaml`]: `apiVersion: v1\nkind: ConfigMap\nmetadata: {name: ${name}}\ndata:\n  found: "${expression}"`,
    ...env.buildAppFile(name, '1.0.0'),
  });
  const buildRule = (name, namespace) => ({
    ...buildPackage(name, { '1.0.0': [buildConfigMap(name)] }),
    [`packages/${name}/package.yaml`]: `health: [{kind: Secret, all: true, ready: 'true', failed: 'metadata.namespace == "${namespace}"'}]`,
    ...env.buildAppFile(name, '1.0.0', 'timeout: 2s'),
  });
  const { apps } = await commitAndSync(
    env,
    {
      ...buildPackage('ref', { '1.0.0': [buildConfigMap('ref')] }),
      'packages/ref/1.0.0/params.yaml': 'parameters: [{name: token}]',
      'apps/ref.yaml': `version: 1.0.0\nnamespace: ${systemNamespace}\nparameters: {token: {secretRef: {name: rungs-credentials, key: token}}}`,
      ...buildChart('get', `{{ (lookup "v1" "Secret" "${systemNamespace}" "rungs-credentials").kind }}`),
      ...buildChart(
        'list',
        `{{ range (lookup "v1" "Secret" "" "").items }}{{ if hasPrefix "${id}" .metadata.namespace }}{{ .metadata.name }}{{ end }}{{ end }}`,
      ),
      ...buildRule('hidden', systemNamespace),
      ...buildRule('control', id),
    },
    1,
  );
  expect(getPhases({ apps })).toEqual({
    ref: 'Blocked',
    get: 'Blocked',
    list: 'Synced',
    hidden: 'Synced',
    control: 'Failed',
  });
  expect(apps.ref.message).toContain('is reserved for Rungs');
  expect(apps.get.message).toContain('is reserved for Rungs');
  expect((await env.kube.get('ConfigMap', 'list')).data).toEqual({ found: 'visible' });
});

test("an object's name cannot address a reserved object through its path", async () => {
  const env = await createEnvironmentWithCredentials();
  const name = `${env.systemNamespace}/secrets/rungs-credentials`;
  const request = { method: 'GET', path: `/api/v1/namespaces/${encodeURIComponent(name)}` } as const;
  expect(await env.kube.client.request(request)).toMatchObject({ kind: 'Secret' });
  expect(() =>
    new ReservedObjects(env.systemNamespace).admitRequest(request, parseRequestTarget(request.path)),
  ).toThrow('secrets/rungs-credentials is reserved');
});

test("no prune deletes Rungs' Secrets or its namespace, whatever the record lists and the file consents to", async () => {
  const env = await createEnvironmentWithCredentials();
  const namespace = env.systemNamespace;
  const secret = buildSecret('', { token: 'git-token-value' }, { metadata: { name: 'from-git', namespace } });
  const consent = `versions: {'*': {prune: [Secret/from-git, Namespace/${namespace}]}}`;
  // A record as an earlier release wrote it: installed while that namespace was not yet the system namespace.
  await env.repo.commit({
    ...buildPackage('web', {
      '1.0.0': [buildConfigMap('web'), secret, buildNamespace(namespace)],
      '1.0.1': [buildConfigMap('web')],
    }),
    ...env.buildAppFile('web', '1.0.0'),
  });
  expect((await env.sync('--system-namespace', `${env.id}-old`)).apps.web.phase).toBe('Synced');
  const { metadata: _, ...record } = await env.kube.get('Installation', 'web', `${env.id}-old`);
  await env.kube.create({ ...record, metadata: { name: 'web' } }, namespace);
  await env.kube.delete('Installation', 'web', `${env.id}-old`);
  const uid = await getUid(env, 'Secret', 'from-git', namespace);

  await env.repo.commit(env.buildAppFile('web', '1.0.1', consent));
  const { apps } = await env.sync('--status-branch', 'other-status');
  expect(apps.web).toMatchObject({ phase: 'Synced', installed: '1.0.1' });
  expect(apps.web.steps.at(-1)).toMatchObject({ from: '1.0.0' });
  expect((await env.kube.get('Secret', 'from-git', namespace)).metadata.uid).toBe(uid);
  expect((await env.kube.get('Namespace', namespace)).metadata.deletionTimestamp).toBeUndefined();
});

test("an app can manage the system namespace's other objects", async () => {
  const env = await createTestEnvironment();
  const { systemNamespace } = env;
  await commitAndSync(env, {
    ...buildPackage('self', { '1.0.0': [buildNamespace(systemNamespace), buildConfigMap('self')] }),
    'apps/self.yaml': `version: 1.0.0\nnamespace: ${systemNamespace}`,
  });
  expect(await env.kube.get('ConfigMap', 'self', systemNamespace)).toBeDefined();
});

test("helm's proxy serves only reads, and only under its random path", async () => {
  const env = await createTestEnvironment();
  await using proxy = await startReadProxy(env.kube.client);
  const path = `/api/v1/namespaces/${env.systemNamespace}`;
  expect(await (await fetch(proxy.url + path)).json()).toMatchObject({ kind: 'Namespace' });
  expect((await fetch(proxy.url + path, { method: 'DELETE' })).status).toBe(403);
  expect((await fetch(new URL(path, proxy.url))).status).toBe(403);
});
