import { createPrivateKey, X509Certificate } from 'node:crypto';
import { compareSync } from 'bcryptjs';
import { beforeAll, expect, test } from 'vitest';
import { countRepeats } from '../../src/render/helm/generated/sampling.ts';
import type { RenderResult } from '../../src/render/index.ts';
import { requireProgram } from '../support/programs.ts';
import {
  buildChartYaml,
  createFakeCluster,
  createRenderer,
  getField,
  getSecretValue,
  listNames,
  listObjects,
  type RenderOptions,
  renderPackage,
} from './setup.ts';

let helm: string;
beforeAll(async () => {
  helm = await requireProgram('helm');
});

/** A new Renderer each time, as after a restart. */
function renderChart(template: string, options: RenderOptions = {}): Promise<RenderResult> {
  const files = {
    '1.0.0/Chart.yaml': buildChartYaml(),
    '1.0.0/templates/a.yaml': template,
    '1.0.0/templates/b.yaml': DEPLOYMENT,
  };
  return renderPackage(files, { renderer: createRenderer({ helm }), ...options });
}

function buildUpgradeOptions(previous: RenderResult, params = {}): RenderOptions {
  return { cluster: createFakeCluster(previous), upgrade: true, params };
}

function buildSecret(entries: string): string {
  return `---\napiVersion: v1\nkind: Secret\nmetadata: {name: s}\nstringData:\n${entries.replace(/^/gm, '  ')}\n`;
}

function getChecksum(rendered: RenderResult): unknown {
  return getField(rendered, 'Deployment/web', 'spec', 'template', 'metadata', 'annotations', 'checksum/secret');
}

const DEPLOYMENT = `apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  template:
    metadata:
      annotations:
        checksum/secret: {{ include (print .Template.BasePath "/a.yaml") . | sha256sum }}
    spec: {volumes: [{name: s, secret: {secretName: s}}]}`;

const PASSWORD = '{{ $password := .Values.password | default (randAlphaNum 16) }}\n';
const WITH_URL =
  PASSWORD +
  buildSecret('password: {{ $password | quote }}\nurl: db://app:{{ $password }}@{{ .Values.host | default "a" }}/db');

test('every kind of generated value is the same when rendered again', async () => {
  const template = `${buildSecret(`ascii: {{ randAscii 24 | quote }}
bytes: {{ randBytes 32 | quote }}
twice: {{ randAlphaNum 20 | b64enc | quote }}
id: {{ uuidv4 }}
key: {{ genPrivateKey "ecdsa" | quote }}
time: {{ now | quote }}
json: '{"a": "{{ randAlpha 12 }}", "n": 1, "b": "{{ randAlpha 12 }}"}'
file: |
  [one]
  key = {{ randAscii 20 }}
  [two]
  key = {{ randNumeric 12 }}`)}data: {binary: {{ randBytes 200 | quote }}}
---
apiVersion: v1
kind: Service
metadata: {name: s}
spec: {ports: [{port: {{ randInt 1 2000000000 }} }]}`;
  const first = await renderChart(template);
  expect(listObjects(await renderChart(template, buildUpgradeOptions(first)))).toEqual(listObjects(first));
  expect(first.generated).toEqual(new Set(['Secret/shop/s']));
});

test.each([
  ['a pipeline', '{{ now | unixEpoch }}', {}],
  ['an argument', '{{ date "15:04:05" now }}', {}],
  ['a method call', '{{ now.Unix }}', {}],
  ['an assignment without spaces', '{{$time:=now}}{{ unixEpoch $time }}', {}],
  ['a call after a literal with }}', '{{ printf "%.0s%s" "}}" (now | unixEpoch) }}', {}],
  ['`ago`', '{{ ago 0 }}', {}],
  ['the unset .Release.Time', '{{ date "15:04:05" .Release.Time }}', {}],
  ['a literal that tpl evaluates', '{{ tpl "{{ now | unixEpoch }}" . }}', {}],
  ['a value that tpl evaluates', '{{ tpl .Values.time . }}', { time: '{{ now | unixEpoch }}' }],
])('a time in whole seconds, from %s, is a generated value', async (_, action, params) => {
  const rendered = await renderChart(buildSecret(`time: "${action}"`), { params });
  expect(rendered.generated).toEqual(new Set(['Secret/shop/s']));
});

test('a time stays in an upgrade that renders within the same second as the offline install', async () => {
  const template = buildSecret('time: "{{ now | unixEpoch }}"{{ if .Release.IsUpgrade }}{{ end }}');
  const first = await renderChart(template.replace('now | unixEpoch', '1000000000'));
  expect(getSecretValue(await renderChart(template, buildUpgradeOptions(first)), 's', 'time')).toBe('1000000000');
});

test('`ago` and `now` read one clock, so the duration between them is not generated', async () => {
  const rendered = await renderChart(buildSecret('age: {{ now | dateModify "-3601s" | ago | durationRound }}'));
  expect([getSecretValue(rendered, 's', 'age'), rendered.generated]).toEqual(['1h', new Set()]);
});

test('a password stays while the text around it and the checksum follow the configuration', async () => {
  const first = await renderChart(WITH_URL);
  const second = await renderChart(WITH_URL, buildUpgradeOptions(first, { host: 'b' }));
  expect(getSecretValue(second, 's', 'url')).toBe(`db://app:${getSecretValue(first, 's', 'password')}@b/db`);
  expect(getChecksum(second)).not.toBe(getChecksum(first));
  expect(listObjects(await renderChart(WITH_URL, buildUpgradeOptions(second, { host: 'b' })))).toEqual(
    listObjects(second),
  );
});

test('a password that was only inside a URL reaches a new key at the next step', async () => {
  const previous = await renderChart(PASSWORD + buildSecret('url: db://old:{{ $password }}@old?ssl=1'));
  const next = await renderChart(WITH_URL, { previous, upgrade: true });
  expect(getSecretValue(previous, 's', 'url')).toBe(`db://old:${getSecretValue(next, 's', 'password')}@old?ssl=1`);
});

test('values in a file are preserved when a line is added, and the added value is new', async () => {
  const file = (...keys: string[]): string =>
    buildSecret(`file: |\n${keys.map((key) => `  ${key} = {{ randAlphaNum 16 }}`).join('\n')}`);
  const first = await renderChart(file('session', 'api'));
  const [fresh, ...preserved] = getSecretValue(
    await renderChart(file('added', 'session', 'api'), buildUpgradeOptions(first)),
    's',
    'file',
  ).split('\n');
  expect(preserved.join('\n')).toBe(getSecretValue(first, 's', 'file'));
  expect(preserved.join()).not.toContain(fresh?.slice(-16));
});

test('a value that the user sets wins, and stays when it is unset again', async () => {
  const set = await renderChart(WITH_URL, buildUpgradeOptions(await renderChart(WITH_URL), { password: 'mine!' }));
  expect([getSecretValue(set, 's', 'url'), set.generated.size]).toEqual(['db://app:mine!@a/db', 0]);
  expect(getSecretValue(await renderChart(WITH_URL, buildUpgradeOptions(set)), 's', 'url')).toBe('db://app:mine!@a/db');
});

test.each([
  ['key', buildSecret('user: app\n{{ if .Release.IsInstall }}\npassword: {{ randAlpha 16 }}\n{{ end }}')],
  ['Secret', `{{ if .Release.IsInstall }}\n${buildSecret('password: {{ randAlpha 16 }}')}{{ end }}`],
  ['part of a URL', buildSecret('url: db://app:{{ if .Release.IsInstall }}{{ randAlpha 16 }}{{ end }}@host')],
])('a %s generated only at install survives an upgrade', async (_, template) => {
  const first = await renderChart(template);
  expect(listObjects(await renderChart(template, buildUpgradeOptions(first)))).toEqual(listObjects(first));
});

test('a chart that refuses to upgrade without its lookup can still be planned offline', async () => {
  const template = `{{ if and .Release.IsUpgrade (not (lookup "v1" "Secret" "shop" "s")) }}{{ fail "no password" }}{{ end }}${WITH_URL}`;
  const previous = await renderChart(template);
  expect(await renderChart(template, { previous, upgrade: true })).toEqual(previous);
});

test('certificates stay with their CA and key, and are renewed together for a new name', async () => {
  const template = `{{ $ca := genCAWithKey "ca" 365 (genPrivateKey "ecdsa") }}
{{ $cert := genSignedCertWithKey "web" nil (list .Values.host) 365 $ca (genPrivateKey "ecdsa") }}
${buildSecret('tls.crt: {{ $cert.Cert | quote }}\ntls.key: {{ $cert.Key | quote }}')}---
{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: a}, spec: {caBundle: {{ b64enc $ca.Cert }} }}`;
  const first = await renderChart(template, { params: { host: 'a' } });
  expect(listObjects(await renderChart(template, buildUpgradeOptions(first, { host: 'a' })))).toEqual(
    listObjects(first),
  );
  const renewed = await renderChart(template, buildUpgradeOptions(first, { host: 'b' }));
  const certificate = new X509Certificate(getSecretValue(renewed, 's', 'tls.crt'));
  const ca = new X509Certificate(atob(String(getField(renewed, 'APIService/a', 'spec', 'caBundle'))));
  expect(certificate.subjectAltName).toBe('DNS:b');
  expect(certificate.verify(ca.publicKey)).toBe(true);
  expect(certificate.checkPrivateKey(createPrivateKey(getSecretValue(renewed, 's', 'tls.key')))).toBe(true);
});

test('a salted hash stays until its password changes', async () => {
  const template = buildSecret('auth: {{ htpasswd "admin" .Values.password }}');
  const first = await renderChart(template, { params: { password: 'one' } });
  expect(listObjects(await renderChart(template, buildUpgradeOptions(first, { password: 'one' })))).toEqual(
    listObjects(first),
  );
  const changed = await renderChart(template, buildUpgradeOptions(first, { password: 'two' }));
  expect(compareSync('two', getSecretValue(changed, 's', 'auth').slice('admin:'.length))).toBe(true);
});

test('a random name is the same at every render', async () => {
  const template = '{apiVersion: batch/v1, kind: Job, metadata: {name: migrate-{{ randAlpha 8 | lower }} }}';
  const [first, second] = await Promise.all([renderChart(template), renderChart(template)]);
  expect(listNames(first)[0]).toMatch(/^Job\/migrate-\w{8}$/);
  expect(listNames(second)).toEqual(listNames(first));
});

test('values from small ranges are preserved, including zero and one next to a password', async () => {
  const template = `${buildSecret(`schedule: "{{ randInt 0 2 }} {{ randInt 0 2 }} * * *"
digit: {{ randNumeric 1 | quote }}
url: db://app:{{ randAlphaNum 16 }}@replica-{{ randInt 1 4 }}/db`)}---
apiVersion: v1
kind: Service
metadata: {name: s}
spec: {ports: [{{ range until 6 }}{port: {{ randInt 0 2 }} }, {{ end }}]}`;
  const first = await renderChart(template);
  const second = await renderChart(template, buildUpgradeOptions(first));
  expect([listObjects(second), second.warnings]).toEqual([listObjects(first), []]);
});

test.each([
  ['{{ randAlphaNum 16 }}', 1],
  ['{{ randAlphaNum $length | shuffle }}', 1],
  ['{{ randNumeric 2 }}', 3],
  ['{{ randInt 1 4 }}', 13],
  ['{{ randInt 0 .Values.count }}', 20],
  ['{{ mod (randNumeric 9 | atoi) 3 }}', 20],
  ['{{ "ab" | shuffle }}', 20],
])('%s is compared with %i further renders', (action, repeatCount) => {
  expect(countRepeats([action])).toBe(repeatCount);
});

test('a random boolean is reported', async () => {
  const { warnings } = await renderChart(`${buildSecret('a: b')}immutable: {{ eq (randInt 0 2) 0 }}`);
  expect(warnings).toMatchObject([{ warning: true, message: expect.stringContaining('of a Secret at random') }]);
});

test('a value that cannot be located in the previous text is an error, unless the Secret may be replaced', async () => {
  const first = await renderChart(buildSecret('file: password={{ randAlphaNum 16 }};'));
  const template = buildSecret(`file: '{"credential": "{{ randAlphaNum 32 }}"}'`);
  const { warnings } = await renderChart(template, buildUpgradeOptions(first));
  expect(warnings).toEqual([
    {
      code: 'DataLoss',
      at: expect.anything(),
      message: expect.stringMatching(/^data\.file of Secret\/s holds a generated value that cannot be located/),
      fix: expect.stringContaining('replace: [Secret/s]'),
    },
  ]);
  const accepted = await renderChart(template, { ...buildUpgradeOptions(first), replace: ['Secret/s'] });
  expect(accepted.warnings).toMatchObject([{ code: 'DataLoss', warning: true }]);
});

test('a value that is added to a text in which a setting changes too is not reported', async () => {
  const first = await renderChart(buildSecret('file: |\n  host = postgresql'));
  const template = buildSecret('file: |\n  host = mysql\n  token = {{ randAlphaNum 16 }}');
  expect((await renderChart(template, buildUpgradeOptions(first))).warnings).toEqual([]);
});

test('a new value under a renamed key is reported', async () => {
  const first = await renderChart(buildSecret('password: {{ randAlphaNum 16 }}'));
  const { warnings } = await renderChart(buildSecret('db-password: {{ randAlphaNum 16 }}'), buildUpgradeOptions(first));
  expect(warnings).toMatchObject([
    { warning: true, message: expect.stringMatching(/db-password.*no longer renders password/) },
  ]);
});

test('a renewed certificate is reported, and a preserved one is not', async () => {
  const template = `{{ $cert := genSelfSignedCert "web" nil (list .Values.host) 1 }}\n${buildSecret('crt: {{ $cert.Cert | quote }}\nkey: {{ $cert.Key | quote }}')}`;
  const first = await renderChart(template, { params: { host: 'a' } });
  expect((await renderChart(template, buildUpgradeOptions(first, { host: 'a' }))).warnings).toEqual([]);
  const { warnings } = await renderChart(template, buildUpgradeOptions(first, { host: 'b' }));
  expect(warnings.map(({ message }) => message).sort()).toEqual(
    ['crt', 'key'].map((key) => `data.${key} of Secret/s gets a new certificate or key.`),
  );
});
