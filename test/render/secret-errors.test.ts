import { beforeAll, expect, test } from 'vitest';
import { createOfflineClusterView } from '../../src/render/index.ts';
import { Redactor } from '../../src/secrets/redactor.ts';
import { createSopsFixture, type SopsFixture } from '../secrets/sops-fixture.ts';
import { requireProgram } from '../support/programs.ts';
import {
  buildChartYaml,
  buildConfigMap,
  createRenderer,
  getProblems,
  loadPackageVersion,
  prefixPaths,
  renderPackage,
} from './setup.ts';

let programs: { helm: string; kustomize: string };
let sops: SopsFixture;

beforeAll(async () => {
  programs = { helm: await requireProgram('helm'), kustomize: await requireProgram('kustomize') };
  sops = await createSopsFixture();
});

function renderChart(template, params, files = {}) {
  const chart = { 'Chart.yaml': buildChartYaml(), 'templates/a.yaml': template, ...files };
  return renderPackage(prefixPaths('1.0.0', chart), {
    params,
    renderer: createRenderer({ ...programs, env: sops.env }),
  });
}

test.each([
  ['an unrelated error', '{{ required "host is required" .Values.host }}', /\): host is required$/],
  [
    'a transformed secret',
    '{{ fail (printf "%s is too weak" (sha1sum .Values.password)) }}',
    /\): \[redacted\] is too weak$/,
  ],
  [
    'a part of a secret',
    '{{ fail (printf "got %s from the user" (substr 2 9 .Values.password)) }}',
    /got \[redacted\] from the user$/,
  ],
])('%s keeps its message', async (_, template, message) => {
  expect(await getProblems(renderChart(template, { password: '*planted value' }))).toMatchObject([
    { at: { file: 'packages/web/1.0.0/templates/a.yaml', line: 1 }, message: expect.stringMatching(message) },
  ]);
});

test('an error that only the real secret causes keeps only its code and location', async () => {
  const problems = await getProblems(
    renderChart(buildConfigMap('a', 'data:\n  a: {{ upper .Values.password }}'), { password: '*planted' }),
  );
  expect(problems).toMatchObject([{ code: 'RenderFailed', at: { file: 'packages/web/1.0.0/templates/a.yaml' } }]);
  expect(problems[0].message).toContain('withheld');
  expect(JSON.stringify(problems)).not.toMatch(/planted/i);
});

test('settings in an encrypted file stay as they are, so an error that depends on them is reproduced', async () => {
  const files = { 'values.yaml': sops.encrypt('values.yaml', 'mode: cluster\nreplicas: 2\nlogin: planted-value\n') };
  const template = `{{ if and (eq .Values.mode "cluster") (lt (int .Values.replicas) 3) }}
{{ fail (printf "the cluster of %s needs three replicas" (upper .Values.login)) }}{{ end }}`;
  const [{ message }] = await getProblems(renderChart(template, {}, files));
  expect(message).toMatch(/ of \[redacted\] needs three replicas$/);
});

test.each([
  ['plain manifests', {}],
  ['a kustomization', { 'kustomization.yaml': 'resources: [a.yaml]' }],
])('each app that renders %s from the shared cache gets the encrypted values', async (_, files) => {
  const redactor = new Redactor();
  const renderer = createRenderer({ ...programs, env: sops.env, redactor });
  const encrypted = sops.encrypt(
    'a.yaml',
    buildConfigMap('a', 'data: {a: planted-value}'),
    '--encrypted-regex',
    '^data$',
  );
  const packageVersion = await loadPackageVersion(prefixPaths('1.0.0', { ...files, 'a.yaml': encrypted }), {
    renderer,
  });
  for (const name of ['first', 'second']) {
    const app = { name, namespace: name, package: 'web', patches: [] };
    const request = { packageVersion, app, params: {}, cluster: createOfflineClusterView('prod'), upgrade: false };
    await renderer.render({ ...request, redactor: redactor.getAppRedactor(name) });
    expect(redactor.getAppRedactor(name).redact('planted-value')).toBe('[redacted]');
  }
  expect(redactor.redact('planted-value')).toBe('planted-value');
});

test('a render that reads no secret has nothing to trace', async () => {
  const rendered = await renderChart(buildConfigMap('a', 'data: {a: {{ .Values.size }}}'), {
    size: 'large',
    maxTokens: true,
  });
  expect(rendered.secretInputs).toBeUndefined();
});
