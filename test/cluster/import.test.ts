// `rungs import` acts on all namespaces, so this file has a control plane of its own.
// Argo CD really runs. Flux does not: its objects, labels and field managers are written as it would write them.
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { parse } from 'yaml';
import { startSandbox } from '../../src/sandbox/index.ts';
import { buildSchemalessCrd, installCrds, startArgoCd } from '../support/argocd.ts';
import { startChartRepository } from '../support/chart-repository.ts';
import { createTestEnvironment } from '../support/environment.ts';
import { createRepo } from '../support/git.ts';
import {
  buildApplication,
  buildChartDirectory,
  buildFluxKustomization,
  buildFluxSource,
  buildHelmRelease,
  WEB_CHART,
} from '../support/gitops.ts';
import { buildDeployment, serializeManifests } from '../support/manifests.ts';
import { requireProgram } from '../support/programs.ts';
import { getSharedSandbox } from '../support/sandbox.ts';
import { applyWithKubectl, runTool } from '../support/tools.ts';

const APPLICATION = 'Application@argoproj.io/v1alpha1';
const HELM_RELEASE = 'HelmRelease@helm.toolkit.fluxcd.io/v2';
const KUSTOMIZATION = 'Kustomization@kustomize.toolkit.fluxcd.io/v1';
const POLL = { timeout: 240_000, interval: 250 };
const TEST_TIMEOUT_MS = 600_000;

let sandbox: Awaited<ReturnType<typeof startSandbox>>;

beforeAll(async () => {
  sandbox = await startSandbox({ env: process.env, audit: true });
}, TEST_TIMEOUT_MS);
afterAll(() => sandbox?.stop());

async function createImportEnvironment() {
  const { kubeconfig, server, auditLog } = sandbox;
  const env = await createTestEnvironment({ kubeconfig, server, auditLog, cli: getSharedSandbox().cli });
  Object.assign(env.processEnv, {
    RUNGS_HELM: await requireProgram('helm'),
    RUNGS_KUSTOMIZE: await requireProgram('kustomize'),
  });
  const [upstream, charts] = [await createRepo(), await startChartRepository()];
  onTestFinished(async () => void (await Promise.all([upstream.remove(), charts.remove()])));
  await charts.publish('web', '1.0.0', WEB_CHART);
  await env.kube.create({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: env.id } });
  const listPodUids = async () => (await env.kube.list('Pod')).map(({ metadata }) => metadata.uid).sort();
  const listNames = async (kind, namespace) =>
    (await env.kube.list(kind, namespace)).map(({ metadata }) => metadata.name);
  const runImport = (...args) => env.runCli('import', ...args, '--dir', env.repo.dir);
  /** Commits the imported files, and expects that Rungs adopts every app with the same Pods. */
  const expectAdoption = async (names, podUids) => {
    await env.repo.commit({});
    const { apps } = await env.sync();
    const phases = Object.entries(apps).map(([name, { phase, message }]) => [
      name,
      phase === 'Synced' ? phase : message,
    ]);
    expect(Object.fromEntries(phases)).toEqual(Object.fromEntries(names.map((name) => [name, 'Synced'])));
    expect(await listPodUids()).toEqual(podUids);
    expect(await env.kube.list('ReplicaSet')).toHaveLength(podUids.length);
  };
  return { env, upstream, charts, listPodUids, listNames, runImport, expectAdoption };
}

test('apps move from a running Argo CD with no Pod restarted', { timeout: TEST_TIMEOUT_MS }, async () => {
  const { env, upstream, charts, listPodUids, listNames, runImport, expectAdoption } = await createImportEnvironment();
  await using _argoCd = await startArgoCd(sandbox.kubeconfig, 'argocd');
  const repoURL = `file://${upstream.url}`;
  const metadata = { finalizers: ['resources-finalizer.argocd.argoproj.io'] };
  const buildChild = (name, source, spec = {}) =>
    buildApplication(name, { repoURL, ...source }, { namespace: env.id, metadata, spec });
  const syncPolicy = { automated: { prune: true, selfHeal: true }, syncOptions: ['ServerSideApply=true'] };
  await upstream.commit({
    'children/all.yaml': serializeManifests(
      buildChild('plain', { path: 'plain' }),
      buildChild('overlay', { path: 'overlay', kustomize: { images: ['overlay:2'] } }, { syncPolicy }),
      buildChild('local', { path: 'chart', helm: { releaseName: 'legacy' } }),
      buildChild('remote', {
        repoURL: charts.url,
        chart: 'web',
        targetRevision: '1.0.0',
        helm: { parameters: [{ name: 'password', value: 'planted-one' }] },
      }),
    ),
    'plain/all.yaml': serializeManifests(buildDeployment('plain', 'plain:1')),
    'generated/all.yaml': serializeManifests(buildDeployment('generated', 'generated:1')),
    'overlay/kustomization.yaml': 'resources: [../base]\n',
    'base/kustomization.yaml': 'resources: [all.yaml]\n',
    'base/all.yaml': serializeManifests(buildDeployment('overlay', 'overlay:1')),
    ...buildChartDirectory('chart'),
  });
  await env.kube.create(
    buildApplication('root', { repoURL, path: 'children' }, { namespace: 'argocd', metadata }),
    'argocd',
  );
  const set = await env.kube.create(
    { apiVersion: 'argoproj.io/v1alpha1', kind: 'ApplicationSet', metadata: { name: 'set' }, spec: {} },
    'argocd',
  );
  const generated = buildChild('generated', { path: 'generated' });
  const ownerReferences = [
    { apiVersion: set.apiVersion, kind: set.kind, name: 'set', uid: set.metadata.uid, controller: true },
  ];
  await env.kube.create({ ...generated, metadata: { ...generated.metadata, ownerReferences } }, 'argocd');
  const listStates = async () =>
    (await env.kube.list(APPLICATION, 'argocd')).map(
      ({ status, operation }) => `${status?.sync?.status} ${status?.operationState?.phase} ${operation}`,
    );
  await expect.poll(listStates, POLL).toEqual(Array(6).fill('Synced Succeeded undefined'));
  await expect.poll(listPodUids, POLL).toHaveLength(5);
  const podUids = await listPodUids();

  const writes = await env.captureWrites(async () => {
    expect(await runImport('argocd')).toMatchObject({ code: 0 });
    const refused = await runImport('argocd', '--detach');
    expect(refused).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('--yes'),
      stdout: expect.stringContaining('Application/argocd/plain, releasing 1 object'),
    });
    expect(refused.stdout).not.toContain('planted');
  });
  expect(writes).toEqual([]);
  expect(await readFile(join(env.repo.dir, 'apps/remote.yaml'), 'utf8')).not.toMatch(/planted|adopt/);

  const detachWrites = await env.captureWrites(async () =>
    expect(await runImport('argocd', '--detach', '--yes')).toMatchObject({ code: 0, stderr: '' }),
  );
  // The set's last patch lets it go, and must follow the removal of its Application's owner reference.
  expect(detachWrites.lastIndexOf('patch applicationsets/set')).toBeGreaterThan(
    detachWrites.indexOf('patch applications/generated'),
  );
  expect(await listNames(APPLICATION, 'argocd')).toEqual([]);
  expect(await listNames('ApplicationSet@argoproj.io/v1alpha1', 'argocd')).toEqual([]);
  await expectAdoption(['generated', 'local', 'overlay', 'plain', 'remote'], podUids);
});

test('a Flux detach suspends parents first, keeps what was not translated, and resumes after a failure', {
  timeout: TEST_TIMEOUT_MS,
}, async () => {
  const { env, upstream, charts, listPodUids, listNames, runImport, expectAdoption } = await createImportEnvironment();
  await installCrds(sandbox.kubeconfig, [
    buildSchemalessCrd('helm.toolkit.fluxcd.io/v2', 'HelmRelease'),
    buildSchemalessCrd('kustomize.toolkit.fluxcd.io/v1', 'Kustomization'),
    buildSchemalessCrd('source.toolkit.fluxcd.io/v1', 'GitRepository', 'gitrepositories'),
    buildSchemalessCrd('source.toolkit.fluxcd.io/v1', 'HelmRepository', 'helmrepositories'),
  ]);
  await env.kube.create({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'flux-system' } });
  const addTracking = (object, name, finalizers = undefined) => ({
    ...object,
    metadata: {
      ...object.metadata,
      finalizers,
      labels: { 'kustomize.toolkit.fluxcd.io/name': name, 'kustomize.toolkit.fluxcd.io/namespace': 'flux-system' },
    },
  });
  const deployment = buildDeployment('plain', 'plain:1');
  const children = [
    buildFluxKustomization('plain', './plain', { targetNamespace: env.id }),
    buildHelmRelease('web', { releaseName: 'legacy', values: { password: 'planted-one' } }, { namespace: env.id }),
    buildHelmRelease('elsewhere', { kubeConfig: { secretRef: { name: 'other' } } }, { namespace: env.id }),
  ];
  await upstream.commit({
    'cluster/all.yaml': serializeManifests(...children),
    'plain/all.yaml': serializeManifests(deployment),
  });
  for (const object of [
    buildFluxSource('GitRepository', 'flux-system', { url: upstream.url, ref: { branch: 'main' } }),
    buildFluxSource('HelmRepository', 'charts', { url: charts.url }),
    ...[buildFluxKustomization('root', './cluster'), ...children].map((child) =>
      addTracking(child, 'root', ['finalizers.fluxcd.io']),
    ),
  ])
    await env.kube.create(object, object.metadata.namespace);
  await applyWithKubectl(
    env,
    serializeManifests(addTracking(deployment, 'plain')),
    '--server-side',
    '--field-manager=kustomize-controller',
  );
  await runTool(env, 'helm', [
    'install',
    'legacy',
    'web',
    '--repo',
    charts.url,
    '-n',
    env.id,
    '--set',
    'password=planted-one',
  ]);
  const labels = { 'helm.toolkit.fluxcd.io/name': 'web', 'helm.toolkit.fluxcd.io/namespace': env.id };
  for (const kind of ['Deployment', 'ConfigMap'])
    await env.kube.patch(kind, 'legacy', { metadata: { labels } }, { manager: 'helm-controller' });
  await expect.poll(listPodUids, POLL).toHaveLength(2);
  const podUids = await listPodUids();

  // The server refuses the deletions, which stops the command after it has suspended and released everything.
  const policy = {
    apiVersion: 'admissionregistration.k8s.io/v1',
    kind: 'ValidatingAdmissionPolicy',
    metadata: { name: 'deny' },
  };
  const resourceRules = [
    { apiGroups: ['*'], apiVersions: ['*'], operations: ['DELETE'], resources: ['helmreleases', 'kustomizations'] },
  ];
  await env.kube.create({
    ...policy,
    spec: { matchConstraints: { resourceRules }, validations: [{ expression: 'false' }] },
  });
  await env.kube.create({
    ...policy,
    kind: `${policy.kind}Binding`,
    spec: { policyName: 'deny', validationActions: ['Deny'] },
  });
  const isDenied = () =>
    runTool(env, 'kubectl', ['delete', 'helmrelease', 'web', '-n', env.id, '--dry-run=server']).then(
      () => false,
      () => true,
    );
  await expect.poll(isDenied, POLL).toBe(true);
  const writes = await env.captureWrites(async () =>
    expect(await runImport('flux', '--detach', '--yes')).toMatchObject({ code: 2 }),
  );
  const order = [
    'create secrets/web-values',
    'patch kustomizations/root',
    'patch helmreleases/web',
    'patch deployments/legacy',
  ];
  expect([...new Set(writes)].filter((write) => order.includes(write))).toEqual(order);
  await env.kube.delete(`${policy.kind}Binding@${policy.apiVersion}`, 'deny');
  await expect.poll(isDenied, POLL).toBe(false);

  const resumed = await runImport('flux', '--detach', '--yes', '-o', 'json');
  expect(resumed.code).toBe(1);
  expect(JSON.parse(resumed.stdout)).toMatchObject({
    apps: [{ result: 'unchanged' }, { result: 'unchanged' }],
    detach: { done: true, skipped: [{ source: `HelmRelease/${env.id}/elsewhere` }] },
  });
  expect(await listNames(HELM_RELEASE, env.id)).toEqual(['elsewhere']);
  expect(await env.kube.list(KUSTOMIZATION, 'flux-system')).toMatchObject([
    { metadata: { name: 'root' }, spec: { suspend: true } },
  ]);
  expect(parse(await readFile(join(env.repo.dir, 'apps/web.yaml'), 'utf8'))).toEqual({
    version: '1.0.0',
    namespace: env.id,
    releaseName: 'legacy',
    parameters: { password: { secretRef: { name: 'web-values', key: 'password' } } },
  });
  await expectAdoption(['plain', 'web'], podUids);
});
