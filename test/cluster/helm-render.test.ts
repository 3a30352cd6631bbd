import { execFile } from 'node:child_process';
import { mkdir, mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { getObjectRef, type KubeObject } from '../../src/api/object.ts';
import { ClusterContext } from '../../src/installation/index.ts';
import { type ApiClient, createApiClient, startReadProxy } from '../../src/kube/index.ts';
import type { JsonMap } from '../../src/lib/json.ts';
import { type ClusterView, type RenderResult, readHelmRelease } from '../../src/render/index.ts';
import {
  buildChartYaml,
  buildConfigMap,
  createRenderer,
  type Files,
  getField,
  getSecretValue,
  listNames,
  listObjects,
  prefixPaths,
  type RenderOptions,
  renderPackage,
} from '../render/setup.ts';
import { requireProgram } from '../support/programs.ts';
import { getSharedSandbox, readAuditLog } from '../support/sandbox.ts';

let client: ApiClient;
let cluster: ClusterContext;
let view: ClusterView;
let directory: string;

beforeAll(async () => {
  const { kubeconfig } = getSharedSandbox();
  directory = await mkdtemp(join(tmpdir(), 'rungs-test-'));
  client = await createApiClient({ kubeconfig });
  cluster = new ClusterContext(client, 'default');
  const { discovery } = cluster.objects;
  view = {
    name: 'default',
    version: await discovery.getServerVersion(),
    apiVersions: () => discovery.listApiVersions(),
    isNamespaced: async (apiVersion, kind) => (await discovery.find(apiVersion, kind))?.namespaced,
    read: (apiVersion, ref) => cluster.objects.read(apiVersion, ref),
    startProxy: () => startReadProxy(client),
  };
});

afterAll(async () => {
  cluster.close();
  await client.close();
  await rm(directory, { recursive: true });
});

const DEPLOYMENT = `apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
  annotations:
spec:
  replicas: 0
  selector: {matchLabels: {app: web}}
  template:
    metadata:
      labels: {app: web}
      annotations:
        checksum/secret: {{ include (print .Template.BasePath "/secret.yaml") . | sha256sum }}
    spec:
      containers: [{name: web, image: "web:{{ .Chart.Version }}", envFrom: [{secretRef: {name: s}}]}]`;

const SECRET = 'apiVersion: v1\nkind: Secret\nmetadata: {name: s}\ndata:\n  password: ';

const RANDOM: Files = {
  'values.yaml': 'mode: default',
  'templates/deployment.yaml': DEPLOYMENT,
  'templates/secret.yaml': `${SECRET}{{ randAlphaNum 16 | b64enc }}`,
  'templates/config.yaml': buildConfigMap(
    'config',
    `data:
  mode: {{ .Values.mode }}
  kubernetes: {{ .Capabilities.KubeVersion.Version }}
  policy: {{ if .Capabilities.APIVersions.Has "policy/v1beta1" }}old{{ else }}new{{ end }}`,
  ),
};

const LOOKUP: Files = {
  'templates/deployment.yaml': DEPLOYMENT,
  'templates/secret.yaml': `{{ $old := lookup "v1" "Secret" .Release.Namespace "s" }}
{{ if and .Release.IsUpgrade (not $old) }}{{ fail "no password" }}{{ end }}
${SECRET}{{ dig "data" "password" (randAlphaNum 16 | b64enc) $old }}
  empty:`,
};

describe.each(['helm3', 'helm'] as const)('%s', (name) => {
  async function renderChart(namespace: string, chart: Files, options: RenderOptions = {}): Promise<RenderResult> {
    const { version = '1.0.0' } = options;
    const renderer = createRenderer({ helm: await requireProgram(name) });
    return renderPackage(prefixPaths(version, { 'Chart.yaml': buildChartYaml(version), ...chart }), {
      renderer,
      namespace,
      cluster: view,
      ...options,
    });
  }

  async function runHelm(verb: string, namespace: string, version: string, values: JsonMap): Promise<void> {
    const files = { 'Chart.yaml': buildChartYaml(version), 'given.json': JSON.stringify(values), ...RANDOM };
    for (const [path, content] of Object.entries(files)) {
      await mkdir(dirname(join(directory, 'chart', path)), { recursive: true });
      await writeFile(join(directory, 'chart', path), content);
    }
    const args = [verb, 'web', './chart', '-n', namespace, '--create-namespace', '-f', 'chart/given.json'];
    await promisify(execFile)(await requireProgram(name), args, {
      cwd: directory,
      env: { HOME: directory, KUBECONFIG: getSharedSandbox().kubeconfig },
    });
  }

  async function expectLive(expected: RenderResult): Promise<void> {
    for (const object of listObjects(expected)) {
      expect(await cluster.objects.read(object.apiVersion, getObjectRef(object))).toMatchObject(object);
    }
  }

  test('renders the objects that helm install and helm upgrade create, and reads their release Secret', async () => {
    const namespace = `render-same-${name}`;
    const params = { mode: 'custom' };
    await runHelm('install', namespace, '1.0.0', params);
    await expectLive(await renderChart(namespace, RANDOM, { params, upgrade: true }));
    await runHelm('upgrade', namespace, '1.1.0', params);
    const upgraded = await renderChart(namespace, RANDOM, { params, upgrade: true, version: '1.1.0' });
    await expectLive(upgraded);

    const record = await cluster.objects.read('v1', {
      group: '',
      kind: 'Secret',
      namespace,
      name: 'sh.helm.release.v1.web.v2',
    });
    const release = readHelmRelease(record as KubeObject);
    expect(release).toMatchObject({
      name: 'web',
      chart: 'web',
      version: '1.1.0',
      status: 'deployed',
      revision: 2,
      values: params,
    });
    expect(listNames({ ...upgraded, objects: release.manifests })).toEqual(listNames(upgraded));
  });

  test('keeps a password that the chart finds by lookup, before and after it is applied', async () => {
    const namespace = `render-lookup-${name}`;
    const first = await renderChart(namespace, LOOKUP);
    const planned = await renderChart(namespace, LOOKUP, { previous: first, upgrade: true, version: '1.1.0' });
    expect([planned.live, getSecretValue(planned, 's', 'password')]).toEqual([
      true,
      getSecretValue(first, 's', 'password'),
    ]);

    await cluster.objects.apply({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: namespace } });
    for (const object of listObjects(first)) await cluster.objects.apply(object);
    const rerendered = await renderChart(namespace, LOOKUP, { upgrade: true });
    expect([listObjects(rerendered), rerendered.generated]).toEqual([listObjects(first), first.generated]);
  });

  test('runs a lookup that follows := with no space', async () => {
    const template = `{{$found:=lookup "v1" "Namespace" "" "default"}}${buildConfigMap('a', 'data: {kind: "{{ $found.kind }}"}')}`;
    const result = await renderChart('default', { 'templates/a.yaml': template });
    expect(getField(result, 'ConfigMap/a', 'data', 'kind')).toBe('Namespace');
  });

  test('runs lookup in a chart that has a kind the server does not serve yet, and writes nothing', async () => {
    const group = `render-${name}.example.com`;
    const result = await renderChart('default', {
      'crds/a.yaml': `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: things.${group}},
        spec: {group: ${group}, scope: Namespaced, names: {kind: Thing, plural: things}, versions: [{name: v1, served: true}]}}`,
      'templates/a.yaml': `apiVersion: ${group}/v1
kind: Thing
metadata: {name: a}
spec: {found: {{ (lookup "v1" "Namespace" "" "default").kind }}, served: {{ .Capabilities.APIVersions.Has "${group}/v1" }} }
---
${buildConfigMap('hook', '  annotations: {helm.sh/hook: pre-install}')}`,
    });
    expect(getField(result, 'Thing/a', 'spec')).toEqual({ found: 'Namespace', served: true });
    expect([listNames(result), result.hooks.length]).toEqual([
      [`CustomResourceDefinition/things.${group}`, 'Thing/a'],
      1,
    ]);
    expect(
      await readAuditLog(
        getSharedSandbox().auditLog,
        ({ write, objectRef }) => write && objectRef?.name === `things.${group}`,
      ),
    ).toEqual([]);
  });

  test("runs lookup as the app's ServiceAccount", async () => {
    const restricted = {
      ...view,
      startProxy: () => startReadProxy(client.withOptions({ impersonate: 'system:serviceaccount:default:nobody' })),
    };
    await expect(renderChart('default', LOOKUP, { cluster: restricted })).rejects.toThrow(/forbidden/);
  });
});
