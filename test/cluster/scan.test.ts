// A scan sees the whole cluster, so this file has a sandbox of its own. Flux and Argo CD do not run in it: their
// objects have the status that they write. The tests share the cluster and run in order.
import { join } from 'node:path';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import type { ScanReport } from '../../src/api/scan.ts';
import { loadCatalogEntry } from '../../src/config/index.ts';
import { ClusterContext } from '../../src/installation/index.ts';
import { createServices } from '../../src/manager/index.ts';
import { type Sandbox, startSandbox } from '../../src/sandbox/index.ts';
import { Redactor } from '../../src/secrets/redactor.ts';
import { scanCluster } from '../../src/workflows/scan/index.ts';
import { buildSchemalessCrd, installCrds } from '../support/argocd.ts';
import { packageChart, runHelm, startChartRepository } from '../support/chart-repository.ts';
import { createTestEnvironment } from '../support/environment.ts';
import { buildReleaseStorage } from '../support/helm-records.ts';
import { buildCrd, buildDeployment, buildNamespace, buildPackage, serializeManifests } from '../support/manifests.ts';
import { getSharedSandbox } from '../support/sandbox.ts';

const SECRET_VALUE = 'hunter2-c41f0a';
const RBAC = 'rbac.authorization.k8s.io';

let sandbox: Sandbox;
beforeAll(async () => {
  sandbox = await startSandbox({ env: process.env, audit: true });
  await installCrds(sandbox.kubeconfig, [
    buildSchemalessCrd('helm.toolkit.fluxcd.io/v2', 'HelmRelease'),
    buildSchemalessCrd('kustomize.toolkit.fluxcd.io/v1', 'Kustomization'),
    buildSchemalessCrd('argoproj.io/v1alpha1', 'Application'),
    buildSchemalessCrd('longhorn.io/v1beta2', 'Volume'),
  ]);
});
afterAll(() => sandbox?.stop());

async function createEnvironment(cluster = sandbox) {
  const env = await createTestEnvironment({ ...getSharedSandbox(), ...cluster });
  await env.kube.create(buildNamespace(env.id));
  const runScan = async (...args: string[]): Promise<string> => {
    const { code, stdout, stderr } = await env.runCli('scan', '--offline', ...args);
    expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
    return stdout;
  };
  return {
    ...env,
    runScan,
    scan: async (...args: string[]): Promise<ScanReport> => JSON.parse(await runScan('-o', 'json', ...args)),
    async createAll(...objects) {
      for (const object of objects) await env.kube.create(object);
    },
  };
}

function buildWorkload(name: string, image: string, metadata = {}) {
  return { ...buildDeployment(name, image, { replicas: 0 }), metadata: { name, ...metadata } };
}

function buildReleaseMetadata(name: string, namespace: string, labels = {}) {
  return { labels, annotations: { 'meta.helm.sh/release-name': name, 'meta.helm.sh/release-namespace': namespace } };
}

function summarizeApps({ apps }: ScanReport, namespace: string): string[] {
  return apps
    .filter((app) => app.namespace === namespace)
    .map(({ name, manager, catalog, installed, problems }) =>
      [name, manager, `${catalog}`, `${installed}`, ...problems.map(({ code }) => code)].join(' '),
    );
}

test("helm's release gets its path and an order of upgrades, with no write and no value printed", async () => {
  const env = await createEnvironment();
  const files = { 'templates/agent.yaml': serializeManifests(buildWorkload('agent', 'quay.io/cilium/cilium:v1')) };
  for (const version of ['1.16.19', '1.17.18']) {
    const chart = await packageChart(env.repo.root, 'cilium', version, files);
    const target = ['-n', env.id, '--kubeconfig', sandbox.kubeconfig];
    await runHelm(env.repo.root, 'upgrade', '--install', 'cilium', chart, '--set', `key=${SECRET_VALUE}`, ...target);
  }

  const report = await env.scan('--kube-version', '1.36');
  const path = ['1.18.18', '1.19.12', '1.20.6'];
  expect(report.apps).toMatchObject([
    { name: 'cilium', namespace: env.id, manager: 'helm', catalog: 'cilium', installed: '1.17.18', problems: [] },
  ]);
  expect(report.apps[0].path.slice(0, 3)).toEqual(path);
  expect(report.apps[0].tested).toMatchObject({ kubernetes: '1.29 - 1.32', inRange: false });
  expect(report.sequence).toEqual([
    ...path.map((version) => ({ app: 'cilium', version })),
    ...[{ kubernetes: '1.35' }, { kubernetes: '1.36' }],
  ]);
  expect(report.unreadable).toEqual([]);
  for (const format of ['text', 'markdown', 'json']) {
    const output = await env.runScan('--kube-version', '1.36', '-o', format);
    expect(output).toContain('1.18.18');
    expect(output).not.toContain(SECRET_VALUE);
  }
  expect(new Set((await env.listRequests()).map(({ verb }) => verb))).toEqual(new Set(['get', 'list']));

  await env.kube.create(buildReleaseStorage('edge', 'ingress-nginx', '4.14.5'));
  const blocked = await env.scan('--kube-version', '1.36');
  expect(blocked.sequence).toEqual([]);
  expect(blocked.obstacles).toMatchObject([{ app: 'edge', kubernetes: '1.36', reason: 'noTestedRelease' }]);
  expect(blocked.reachable.sequence.slice(-2)).toEqual([{ app: 'edge', version: '4.15.1' }, { kubernetes: '1.35' }]);
  const ignoring = await env.scan('--kube-version', '1.36', '--ignore', 'edge');
  expect(ignoring).toMatchObject({ sequence: report.sequence, unchecked: [{ app: 'edge' }] });
  const older = await env.runCli('scan', '--offline', '--kube-version', '1.30');
  expect(older).toMatchObject({ code: 2, stderr: expect.stringContaining('the cluster runs 1.34') });
});

test('each app appears once, with the manager that controls it', async () => {
  const env = await createEnvironment();
  const { id } = env;
  const vault = buildWorkload('vault', 'hashicorp/vault:1.20.4');
  await env.repo.commit({ ...buildPackage('vault', { '7.0.0': [vault] }), ...env.buildAppFile('vault', '7.0.0') });
  expect((await env.sync()).code).toBe(0);
  const buildObject = (apiVersion, kind, name, spec, status = {}) => ({
    apiVersion,
    kind,
    metadata: { name },
    spec,
    status,
  });
  const buildApplication = (name, source, server, status = {}) =>
    buildObject(
      'argoproj.io/v1alpha1',
      'Application',
      name,
      {
        source: { repoURL: 'https://example.com', ...source },
        destination: { server, namespace: id },
      },
      status,
    );
  const local = 'https://kubernetes.default.svc';
  const fluxLabels = { 'kustomize.toolkit.fluxcd.io/name': 'infra', 'kustomize.toolkit.fluxcd.io/namespace': id };
  await env.createAll(
    buildObject('helm.toolkit.fluxcd.io/v2', 'HelmRelease', 'certs', { targetNamespace: id }),
    buildReleaseStorage(`${id}-certs`, 'cert-manager', 'v1.19.6'),
    buildWorkload('certs', 'quay.io/jetstack/cert-manager-controller:v1.19.6', buildReleaseMetadata(`${id}-certs`, id)),
    buildObject('kustomize.toolkit.fluxcd.io/v1', 'Kustomization', 'infra', {}),
    buildWorkload('controller', 'quay.io/metallb/controller:v0.14.9', { labels: fluxLabels }),
    buildApplication('keda', { chart: 'keda', targetRevision: '2.x' }, local, { history: [{ revision: '2.19.0' }] }),
    buildReleaseStorage('keda', 'keda', '2.16.1'),
    buildApplication('matched', { chart: 'shop', targetRevision: '*' }, local, {
      sync: { status: 'Synced', revision: '2.0.0' },
    }),
    buildApplication('elsewhere', { chart: 'cilium', targetRevision: '1.19.12' }, 'https://other.example.com'),
    buildWorkload('server', 'quay.io/argoproj/argocd:v3.1.5'),
    buildWorkload('repo-server', 'quay.io/argoproj/argocd:v3.1.5'),
    buildReleaseStorage('base', 'base', '0.1.0', { kind: 'ConfigMap' }),
    buildReleaseStorage('gone', 'cilium', '1.19.12', { status: 'uninstalled' }),
    buildReleaseStorage('new', 'shop', '1.0.0', { status: 'pending-install' }),
    buildReleaseStorage('rook', 'rook-ceph', '1.21.5', {
      revision: 10,
      status: 'failed',
      values: { key: SECRET_VALUE },
    }),
    buildReleaseStorage('rook', 'rook-ceph', '1.20.11', { revision: 9 }),
    { ...buildReleaseStorage('broken', 'shop', '1.0.0'), data: { release: btoa(SECRET_VALUE) } },
  );

  const report = await env.scan();
  expect(summarizeApps(report, id)).toEqual([
    'argo-cd none argo-cd 3.1.5',
    'base helm null 0.1.0',
    'broken helm null null Unreadable',
    'certs flux cert-manager 1.19.6',
    'elsewhere argocd null null Unreadable',
    'infra flux null null',
    'keda argocd keda 2.19.0',
    'matched argocd null 2.0.0',
    'metallb flux metallb 0.14.9',
    'new helm null 1.0.0 Unfinished',
    // Its two checks find no CephCluster kind.
    'rook helm rook-ceph 1.20.11 Unfinished Check Check',
    'vault rungs vault 1.20.4',
  ]);
  // The Installation of vault is in another namespace.
  expect(summarizeApps(await env.scan('-n', id), id)).toEqual(summarizeApps(report, id));
  expect(summarizeApps(await env.scan('-n', 'default'), id)).toEqual([]);
  expect(report.apps.find(({ name }) => name === 'rook')).toMatchObject({ attempted: '1.21.5' });
  expect(JSON.stringify(report)).not.toContain(SECRET_VALUE);
});

test('checks, avoided releases, stored versions and removed APIs are reported', async () => {
  const env = await createEnvironment();
  const crd = buildCrd('Certificate', 'cert-manager.io', ['v1alpha2', 'v1']);
  await installCrds(sandbox.kubeconfig, [crd]);
  const storedVersions = ['v1alpha2', 'v1'];
  await env.kube.patch(crd.kind, crd.metadata.name, { status: { storedVersions } }, { subresource: 'status' });
  const oldDeployment = JSON.stringify({ apiVersion: 'apps/v1beta2', kind: 'Deployment' });
  const manifest = 'apiVersion: policy/v1beta1\nkind: PodDisruptionBudget\nmetadata: {name: budget}';
  await env.createAll(
    buildReleaseStorage('certs', 'cert-manager', '1.19.0', { manifest }),
    buildReleaseStorage('longhorn', 'longhorn', '1.11.3'),
    {
      apiVersion: 'longhorn.io/v1beta2',
      kind: 'Volume',
      metadata: { name: 'data' },
      status: { robustness: 'faulted' },
    },
    buildWorkload('old', 'old', { annotations: { 'kubectl.kubernetes.io/last-applied-configuration': oldDeployment } }),
  );

  const report = await env.scan('-n', env.id, '--kube-version', '1.36');
  expect(summarizeApps(report, env.id)).toEqual([
    'certs helm cert-manager 1.19.0 Avoided StoredVersion',
    'longhorn helm longhorn 1.11.3 Check Check',
  ]);
  const [faulted, unknown] = report.apps.find(({ name }) => name === 'longhorn').problems;
  expect(faulted).toEqual({ code: 'Check', message: expect.stringContaining('Volume/data'), fix: expect.any(String) });
  expect(unknown).toMatchObject({ warning: true, message: expect.stringContaining('cannot be evaluated') });
  const namespace = env.id;
  expect(report.removedApis).toMatchObject([
    { kind: 'Deployment', objects: [{ namespace, name: 'old', foundIn: ['last-applied-configuration'] }] },
    {
      kind: 'PodDisruptionBudget',
      removedIn: '1.25',
      replacement: 'policy/v1',
      objects: [{ namespace, name: 'budget', foundIn: [`Helm release ${namespace}/certs`] }],
    },
  ]);
});

test('what an account may not read is named, and workloads stand in for unreadable releases', async () => {
  const env = await createEnvironment();
  const { id, systemNamespace } = env;
  const subjects = [{ kind: 'ServiceAccount', name: 'rungs', namespace: systemNamespace }];
  const grant = (kind: string, resources: string[]) => {
    const common = { apiVersion: `${RBAC}/v1`, metadata: { name: `${id}-${resources[0]}` } };
    return env.createAll(
      { ...common, kind, rules: [{ apiGroups: ['', 'apps'], resources, verbs: ['list'] }] },
      { ...common, kind: `${kind}Binding`, roleRef: { apiGroup: RBAC, kind, name: common.metadata.name }, subjects },
    );
  };
  const metadata = buildReleaseMetadata('scaler', id, { 'helm.sh/chart': 'keda-2.19.0' });
  await env.createAll(
    buildReleaseStorage('scaler', 'keda', '2.19.0'),
    buildReleaseStorage('config', 'config', '1.0.0'),
    buildWorkload('operator', 'ghcr.io/kedacore/keda:2.19.0', metadata),
  );
  await env.kube.delete(`ClusterRoleBinding@${RBAC}/v1`, systemNamespace);
  await grant('ClusterRole', ['deployments', 'statefulsets', 'daemonsets', 'namespaces']);
  const findSecrets = ({ unreadable }: ScanReport) => unreadable.find(({ resource }) => resource === 'secrets');
  // The authorizer learns of a binding through a watch.
  const scanUntil = async (expected: string[], isCurrent: (report: ScanReport) => boolean) => {
    let report: ScanReport;
    const readApps = async () => {
      report = await env.scan();
      return isCurrent(report) && summarizeApps(report, id);
    };
    await expect.poll(readApps).toEqual(expected);
    return report;
  };

  const withoutSecrets = await scanUntil(
    ['scaler helm keda 2.19.0'],
    (report) =>
      findSecrets(report) !== undefined &&
      report.unreadable.some(({ resource }) => resource === 'helmreleases.helm.toolkit.fluxcd.io'),
  );
  expect(findSecrets(withoutSecrets)).toEqual({ resource: 'secrets', status: 403 });

  await grant('Role', ['secrets']);
  const withOwnSecrets = await scanUntil(['config helm null 1.0.0', 'scaler helm keda 2.19.0'], () => true);
  expect(findSecrets(withOwnSecrets).namespaces).toContain('kube-system');
  expect(findSecrets(withOwnSecrets).namespaces).not.toContain(id);
  expect(await env.runScan()).toMatch(/secrets in default, .*kube-system.*: forbidden/);
});

test("a source's versions are used, and one that is unreachable is reported", async () => {
  const env = await createEnvironment();
  const repository = await startChartRepository();
  onTestFinished(() => repository.remove());
  for (const version of ['1.19.13', '1.20.9']) await repository.publish('cilium', version);
  await env.createAll(
    buildReleaseStorage('cilium', 'cilium', '1.19.12'),
    buildReleaseStorage('keda', 'keda', '2.19.0'),
  );
  const catalog = Object.entries({ cilium: repository.url, keda: `${repository.url}/missing` }).map(([chart, repo]) => {
    const entry = loadCatalogEntry(chart);
    return { ...entry, pkg: { ...entry.pkg, source: { kind: 'helm', repo, chart } as const } };
  });
  const sources = { env: {}, cacheDirectory: join(env.repo.root, 'cache'), refreshMs: 60_000, allowLocal: true };
  const { systemNamespace } = env;
  const services = createServices({
    clusterName: 'default',
    redactor: new Redactor(),
    env: {},
    sources,
    systemNamespace,
  });
  onTestFinished(() => services.sources.close());
  const cluster = new ClusterContext(env.kube.client, systemNamespace).createReader();

  const { apps } = await scanCluster({ ...services, cluster }, { catalog, namespaces: [env.id] });
  expect(apps).toMatchObject([
    { name: 'cilium', versionsFrom: 'source', latest: '1.20.9', path: ['1.19.13', '1.20.9'], problems: [] },
    { name: 'keda', versionsFrom: 'catalog', problems: [{ code: 'SourceUnreachable', warning: true }] },
  ]);
  expect(apps[1].path[0]).toBe('2.20.2');
});

test('on Kubernetes 1.31, a writer that uses an API which 1.32 removes is named', async () => {
  const starting = startSandbox({ env: process.env, kubeVersion: '1.31' });
  onTestFinished(async () => (await starting).stop());
  const env = await createEnvironment(await starting);
  const api = { apiVersion: 'flowcontrol.apiserver.k8s.io/v1beta3', kind: 'PriorityLevelConfiguration' };
  const spec = { type: 'Limited', limited: { limitResponse: { type: 'Reject' } } };
  await env.kube.create({ ...api, metadata: { name: 'batch' }, spec });

  expect(await env.scan('--kube-version', '1.32')).toMatchObject({
    kubernetes: '1.31.4',
    removedApis: [
      { ...api, removedIn: '1.32', objects: [{ name: 'batch', foundIn: ['field manager kubectl-create'] }] },
    ],
  });
  expect((await env.scan('--kube-version', '1.31')).removedApis).toEqual([]);
});
