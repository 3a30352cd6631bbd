import { beforeAll, describe, expect, test } from 'vitest';
import { createOfflineClusterView, type RenderResult } from '../../src/render/index.ts';
import { Redactor } from '../../src/secrets/redactor.ts';
import { createSopsFixture, type SopsFixture } from '../secrets/sops-fixture.ts';
import { requireProgram } from '../support/programs.ts';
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
  renderPackage,
} from './setup.ts';

let sops: SopsFixture;
let otherSops: SopsFixture;
let programs: { helm: string; kustomize: string };

beforeAll(async () => {
  [sops, otherSops] = await Promise.all([createSopsFixture(), createSopsFixture()]);
  programs = { helm: await requireProgram('helm'), kustomize: await requireProgram('kustomize') };
});

const CLUSTER = { ...createOfflineClusterView('prod'), version: 'v1.34.0' };
const BINARY = Buffer.from([0, 0xff, 0x80, 13, 10, 0xc3, 0x28, 1]);
const DATA_ONLY = ['--encrypted-regex', '^(data|stringData|spec)$'];

function renderWithKey(files: Files, redactor = new Redactor()): Promise<RenderResult> {
  const renderer = createRenderer({ ...programs, env: sops.env, redactor });
  return renderPackage(prefixPaths('1.0.0', files), { renderer, cluster: CLUSTER });
}

function renderWithoutKey(files: Files, cluster = createOfflineClusterView('prod')): Promise<RenderResult> {
  return renderPackage(prefixPaths('1.0.0', files), { renderer: createRenderer({ ...programs, env: {} }), cluster });
}

function buildSecret(fields: string): string {
  return `apiVersion: v1\nkind: Secret\nmetadata: {name: s}\n${fields}\n`;
}

describe.each<[string, Files]>([
  ['as a plain file', {}],
  ['in a kustomization', { 'kustomization.yaml': 'resources: [a.yaml, b.yaml]' }],
])('an encrypted manifest %s', (_, extraFiles) => {
  const buildFiles = (): Files => ({
    'a.yaml': sops.encrypt('a.yaml', buildConfigMap('hidden', 'data: {token: planted-value}')),
    'b.yaml': buildConfigMap('public'),
    ...extraFiles,
  });

  test('is decrypted, and its values are secret', async () => {
    const redactor = new Redactor();
    const rendered = await renderWithKey(buildFiles(), redactor);
    expect(getField(rendered, 'ConfigMap/hidden', 'data')).toEqual({ token: 'planted-value' });
    expect(redactor.redact('ConfigMap/hidden planted-value')).toBe('ConfigMap/hidden [redacted]');
  });

  test('is omitted with a warning without the key, but only offline', async () => {
    const offline = await renderWithoutKey(buildFiles());
    expect(listNames(offline)).toEqual(['ConfigMap/public']);
    expect(offline.warnings).toMatchObject([{ code: 'MissingSecret', warning: true }]);
    await expect(renderWithoutKey(buildFiles(), CLUSTER)).rejects.toThrow(/no age key/);
  });
});

test('an encrypted file that is too large for the main thread is decrypted', async () => {
  const value = 'planted-value-'.repeat(30_000);
  const rendered = await renderWithKey({
    'a.yaml': sops.encrypt('a.yaml', buildConfigMap('a', `data: {a: ${value}}`)),
  });
  expect(getField(rendered, 'ConfigMap/a', 'data')).toEqual({ a: value });
});

describe('kustomize', () => {
  const buildFiles = (): Files => ({
    'kustomization.yaml': 'resources: [overlay]\ncomponents: [component]',
    'overlay/kustomization.yaml': 'resources: [../base]\npatches: [{path: patch.yaml}]',
    'overlay/patch.yaml': sops.encrypt('a.yaml', buildConfigMap('a', 'data: {patched: patch-value}'), ...DATA_ONLY),
    'base/a.yaml': buildConfigMap('a'),
    'base/kustomization.yaml': `resources: [a.yaml]
secretGenerator:
- name: s
  options: {disableNameSuffixHash: true}
  envs: [db.env, crlf.enc]
  files: [store.p12, app.ini, key.json=key.enc, config.yaml]`,
    'base/db.env': sops.encrypt('db.env', '# note\nPASSWORD=env-value\n'),
    'base/crlf.enc': sops.encrypt('a.env', 'TOKEN=crlf-value\r\n').replaceAll('\n', '\r\n'),
    'base/store.p12': sops.encrypt('store.p12', BINARY),
    'base/app.ini': sops.encrypt('app.ini', '[db]\npassword = ini-value\n'),
    'base/key.enc': sops.encrypt('key.json', '{"key": "json-value"}'),
    'base/config.yaml': sops.encrypt('config.yaml', 'key: yaml-value\n'),
    'component/kustomization.yaml': `apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
configMapGenerator: [{name: c, env: c.env, files: [blob], options: {disableNameSuffixHash: true}}]`,
    'component/c.env': sops.encrypt('c.env', 'URL=component-value\n'),
    'component/blob': sops.encrypt('blob', BINARY),
  });

  test('generator inputs and patches decrypt to their own format, and their values are secret', async () => {
    const redactor = new Redactor();
    const rendered = await renderWithKey(buildFiles(), redactor);
    expect(getField(rendered, 'Secret/s', 'data')).toEqual({
      PASSWORD: btoa('env-value'),
      TOKEN: btoa('crlf-value'),
      'store.p12': BINARY.toBase64(),
      'app.ini': btoa('[db]\npassword = ini-value\n'),
      'key.json': btoa('{\n\t"key": "json-value"\n}\n'),
      'config.yaml': btoa('key: yaml-value\n'),
    });
    expect(listObjects(rendered).filter(({ kind }) => kind === 'ConfigMap')).toMatchObject([
      { data: { patched: 'patch-value' } },
      { data: { URL: 'component-value' }, binaryData: { blob: BINARY.toBase64() } },
    ]);
    for (const source of ['env', 'crlf', 'ini', 'json', 'yaml', 'patch', 'component']) {
      expect(redactor.redact(`${source}-value`)).toBe('[redacted]');
    }
  });

  test('without the key, generators get placeholders offline and fail with a cluster', async () => {
    const rendered = await renderWithoutKey(buildFiles());
    expect(listNames(rendered).sort()).toEqual(['ConfigMap/a', 'ConfigMap/c', 'Secret/s']);
    expect(getSecretValue(rendered, 's', 'PASSWORD')).toBe('secret-value-not-read');
    expect(rendered.warnings).toHaveLength(9);
    await expect(renderWithoutKey(buildFiles(), CLUSTER)).rejects.toThrow(/no age key/);
  });

  const LITERALS = 'secretGenerator: [{name: s, literals: [A=b], files: [f], options: {disableNameSuffixHash: true}}]';

  test('literals may be encrypted in the kustomization itself', async () => {
    const kustomization = sops.encrypt('a.yaml', LITERALS, '--encrypted-regex', '^literals$');
    expect(getSecretValue(await renderWithKey({ 'kustomization.yaml': kustomization, f: 'x' }), 's', 'A')).toBe('b');
  });

  test.each([
    [LITERALS, ['--encrypted-regex', '^files$']],
    [LITERALS, ['--input-type', 'binary']],
    ['resources: [f]', []],
  ])('encrypted paths are rejected: %s %j', async (content, flags) => {
    const files = { 'kustomization.yaml': sops.encrypt('a.yaml', content, ...flags), f: 'x' };
    await expect(renderWithKey(files)).rejects.toThrow('paths in this kustomize configuration are encrypted');
  });
});

describe('helm', () => {
  const buildFiles = (): Files => ({
    'Chart.yaml': buildChartYaml(),
    'values.yaml': sops.encrypt('values.yaml', 'password: chart-value\ndebug: false\n'),
    'files/store.p12': sops.encrypt('store.p12', BINARY),
    'templates/a.yaml': buildSecret(`data: {store: "{{ .Files.Get "files/store.p12" | b64enc }}"}
stringData: {password: {{ .Values.password }}, mode: {{ ternary "debug" "quiet" .Values.debug }}}`),
  });

  test('values and files are decrypted, and their values are secret', async () => {
    const redactor = new Redactor();
    const files = { ...buildFiles(), 'templates/b.yaml': '{{ fail .Values.password }}' };
    await expect(renderWithKey(files, redactor)).rejects.toThrow('): [redacted]');
    expect(getField(await renderWithKey(buildFiles()), 'Secret/s', 'data')).toEqual({
      store: BINARY.toBase64(),
      password: btoa('chart-value'),
      mode: btoa('quiet'),
    });
  });

  test('a render with placeholders is not reused once the key is required', async () => {
    const env: NodeJS.ProcessEnv = { PATH: sops.env.PATH };
    const renderer = createRenderer({ ...programs, env });
    const files = prefixPaths('1.0.0', buildFiles());
    const offline = await renderPackage(files, { renderer });
    expect([getSecretValue(offline, 's', 'password'), offline.warnings.length]).toEqual(['secret-value-not-read', 2]);
    await expect(renderPackage(files, { renderer, cluster: CLUSTER })).rejects.toThrow(/no age key/);
    Object.assign(env, sops.env);
    expect(getSecretValue(await renderPackage(files, { renderer }), 's', 'password')).toBe('chart-value');
  });

  test('a file for another key is an error only if the chart reads it', async () => {
    const files = { ...buildFiles(), 'env/staging.yaml': otherSops.encrypt('a.yaml', 'a: b') };
    const renderReading = (expression: string): Promise<RenderResult> =>
      renderWithKey({ ...files, 'templates/b.yaml': buildConfigMap('b', `data: {{ ${expression} | nindent 2 }}`) });
    expect(listNames(await renderWithKey(files))).toEqual(['Secret/s']);
    await expect(renderReading('.Files.Get "env/staging.yaml"')).rejects.toThrow('No age key');
    await expect(renderReading('(.Files.Glob "env/*").AsConfig')).rejects.toThrow('ConfigMap/b contains SOPS');
  });

  test('a file that is embedded in a SopsSecret stays encrypted', async () => {
    const encrypted = sops.encrypt('db.env', 'A=b\n');
    const rendered = await renderWithKey({
      'Chart.yaml': buildChartYaml(),
      'db.env': encrypted,
      'templates/a.yaml': `apiVersion: craftypath.github.io/v1alpha1
kind: SopsSecret
metadata: {name: s}
spec: {stringData: {db.env: {{ .Files.Get "db.env" | quote }}}}`,
    });
    expect(getField(rendered, 'SopsSecret/s', 'spec', 'stringData', 'db.env')).toBe(encrypted);
  });
});

describe('ciphertext in a rendered object', () => {
  let ciphertext: string;
  beforeAll(() => {
    ciphertext = /ENC\[.*?\]/.exec(sops.encrypt('a.env', 'A=b\n'))?.[0] ?? '';
  });

  test.each<[string, () => Files]>([
    ['a ConfigMap', () => ({ 'a.yaml': buildConfigMap('a', `data: {a: "x ${ciphertext}"}`) })],
    ['binaryData', () => ({ 'a.yaml': buildConfigMap('a', `binaryData: {a: ${btoa(ciphertext)}}`) })],
    ["a Secret's data", () => ({ 'a.yaml': buildSecret(`data: {a: ${btoa(`x${ciphertext}`)}}`) })],
    ["a Secret's stringData", () => ({ 'a.yaml': buildSecret(`stringData: {a: "${ciphertext}"}`) })],
    [
      'a hook',
      () => ({ 'a.yaml': buildConfigMap('a', `  annotations: {rungs.dev/hook: pre}\ndata: {a: "${ciphertext}"}`) }),
    ],
    ['a template', () => ({ 'templates/a.yaml': sops.encrypt('a.yaml', buildConfigMap('a')) })],
    [
      'a generator input without metadata',
      () => ({ 'kustomization.yaml': 'secretGenerator: [{name: s, envs: [a.env]}]', 'a.env': `A=${ciphertext}` }),
    ],
  ])('is rejected in %s', async (_, buildFiles) => {
    await expect(renderWithKey(buildFiles())).rejects.toThrow(/contains SOPS ciphertext.*allow-ciphertext/s);
  });

  test('is rejected when a patch adds it', async () => {
    const patches = [{ target: 'ConfigMap/a', merge: { data: { a: ciphertext } } }];
    await expect(renderPackage({ '1.0.0/a.yaml': buildConfigMap('a') }, { patches })).rejects.toThrow(
      'ConfigMap/a contains SOPS ciphertext in data.',
    );
  });

  test.each([
    ['isindir.github.com/v1alpha3', 'SopsSecret', '{}'],
    ['addons.projectcapsule.dev/v1alpha1', 'GlobalSopsSecret', '{}'],
    ['example.com/v1', 'Other', '{rungs.dev/allow-ciphertext: "true"}'],
  ])('is applied unchanged in a %s %s with annotations %s', async (apiVersion, kind, annotations) => {
    const manifest = `{apiVersion: ${apiVersion}, kind: ${kind}, metadata: {name: a, annotations: ${annotations}}, spec: {a: b}}`;
    const rendered = await renderWithKey({ 'a.yaml': sops.encrypt('a.yaml', manifest, ...DATA_ONLY) });
    expect(listObjects(rendered)).toMatchObject([
      { spec: { a: expect.stringMatching(/^ENC\[/) }, sops: { mac: expect.any(String) } },
    ]);
  });

  test('is not confused with a mention of the format', async () => {
    const files = { 'a.yaml': buildConfigMap('a', 'data: {help: "Values look like ENC[AES256_GCM,data:...]"}') };
    expect(listNames(await renderWithKey(files))).toEqual(['ConfigMap/a']);
  });
});
