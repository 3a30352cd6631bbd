import { mkdir, mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createSync } from 'tar';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { createOfflineClusterView, type RenderResult } from '../../src/render/index.ts';
import { Redactor } from '../../src/secrets/redactor.ts';
import { requireProgram } from '../support/programs.ts';
import {
  buildChartYaml,
  buildConfigMap,
  createRenderer,
  type Files,
  getField,
  getProblems,
  listNames,
  prefixPaths,
  type RenderOptions,
  renderPackage,
} from './setup.ts';

const CRD = `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: things.x.io}
spec: {group: x.io, scope: Cluster, names: {kind: Thing}, versions: [{name: v1, served: true}]}`;

let directory: string;
beforeAll(async () => {
  directory = await mkdtemp(join(tmpdir(), 'rungs-test-'));
});
afterAll(() => rm(directory, { recursive: true }));

async function packSubchart(): Promise<Uint8Array> {
  await mkdir(join(directory, 'db/templates'), { recursive: true });
  await writeFile(join(directory, 'db/Chart.yaml'), buildChartYaml('2.0.0', '', 'db'));
  await writeFile(join(directory, 'db/templates/a.yaml'), buildConfigMap('db-{{ .Values.size }}'));
  return Buffer.concat([...createSync({ gzip: true, cwd: directory }, ['db'])]);
}

describe.each(['helm3', 'helm'] as const)('%s', (name) => {
  let helm: string;
  beforeAll(async () => {
    helm = await requireProgram(name);
  });

  function renderChart(chart: Files, options: RenderOptions = {}, others: Files = {}): Promise<RenderResult> {
    const files = { ...prefixPaths('1.0.0', { 'Chart.yaml': buildChartYaml(), ...chart }), ...others };
    return renderPackage(files, { renderer: createRenderer({ helm }), ...options });
  }

  test('.helmignore omits files of a chart directory, and none of a packed subchart', async () => {
    const rendered = await renderChart({
      '.helmignore': '# Not part of the chart\r\n/templates/draft*\r\na.yaml\r\nnotes/\r\n',
      'charts/db-2.0.0.tgz': await packSubchart(),
      'values.yaml': 'db: {size: large}',
      'notes/todo.txt': 'ignored',
      'templates/a.yaml': buildConfigMap('ignored'),
      'templates/draft.yaml': buildConfigMap('draft'),
      'templates/b.yaml': buildConfigMap('notes-{{ len (.Files.Glob `notes/*`) }}'),
    });
    expect(listNames(rendered).sort()).toEqual(['ConfigMap/db-large', 'ConfigMap/notes-0']);
  });

  test('.helmignore with a character class or an escape applies to a linked chart, and not to a packed one', async () => {
    const dependencies = 'dependencies: [{name: lib, version: 1.0.0, repository: "file://../../../lib"}]';
    const rendered = await renderChart(
      {
        'Chart.yaml': buildChartYaml('1.0.0', dependencies),
        '.helmignore': '*.py[cod]\n[a-b].yaml\n\\#*\n',
        'charts/db-2.0.0.tgz': await packSubchart(),
        'values.yaml': 'db: {size: large}',
        'templates/b.yaml': buildConfigMap('ignored'),
        'templates/#c.yaml': buildConfigMap('autosaved'),
      },
      {},
      {
        '/lib/Chart.yaml': buildChartYaml('1.0.0', '', 'lib'),
        '/lib/.helmignore': 'v[^2].yaml\n',
        '/lib/templates/v1.yaml': buildConfigMap('lib-1'),
        '/lib/templates/v2.yaml': buildConfigMap('lib-2'),
      },
    );
    expect(listNames(rendered).sort()).toEqual(['ConfigMap/db-large', 'ConfigMap/lib-2']);
  });

  test('a data file in a nested directory named templates is returned unchanged', async () => {
    const text = '{{ now }} {{ .Release.Revision }}';
    const rendered = await renderChart({
      'files/templates/mail.tmpl': text,
      'templates/a.yaml': buildConfigMap('a', 'data: {mail: {{ .Files.Get "files/templates/mail.tmpl" | quote }} }'),
    });
    expect(getField(rendered, 'ConfigMap/a', 'data')).toEqual({ mail: text });
  });

  test('renders crds/, subcharts of every form, hooks and shared templates', async () => {
    const dependencies =
      'dependencies: [{name: db, version: 2.0.0}, {name: lib, version: 1.0.0, repository: "file://../../../lib"}]';
    const rendered = await renderChart(
      {
        'Chart.yaml': buildChartYaml('1.0.0', dependencies),
        'charts/db-2.0.0.tgz': await packSubchart(),
        'crds/thing.yaml': CRD,
        'templates/a.yaml': buildConfigMap('{{ .Release.Name }}-{{ .Release.Namespace }}'),
        'templates/hook.yaml': buildConfigMap('hook', '  annotations: {helm.sh/hook: pre-upgrade}'),
        'templates/test.yaml': buildConfigMap('test', '  annotations: {helm.sh/hook: test}'),
      },
      { params: { db: { size: 3 } } },
      {
        '/lib/Chart.yaml': buildChartYaml('1.0.0', '', 'lib'),
        '/lib/templates/a.yaml': buildConfigMap('lib'),
        'templates/a.yaml': buildConfigMap('shared'),
      },
    );
    expect(listNames(rendered)).toEqual([
      'CustomResourceDefinition/things.x.io',
      'ConfigMap/web-shop',
      'ConfigMap/db-3',
      'ConfigMap/lib',
      'ConfigMap/shared',
    ]);
    expect(rendered.objects.slice(0, 2).map(({ at }) => at.file)).toEqual([
      'packages/web/1.0.0/crds/thing.yaml',
      'packages/web/1.0.0/templates/a.yaml',
    ]);
    expect(rendered.hooks).toMatchObject([{ events: ['pre-upgrade'] }]);
  });

  test('tells the chart what the cluster serves, and whether this is an upgrade', async () => {
    const has = ['policy/v1', 'policy/v1beta1', 'y.io/v1/Other', 'x.io/v1', 'z.io/v1'].map(
      (version) => `{{ .Capabilities.APIVersions.Has "${version}" }}`,
    );
    const text = `data: {a: "{{ .Capabilities.KubeVersion.Minor }} {{ .Release.IsUpgrade }}", has: "${has.join(' ')}"}`;
    const cluster = {
      ...createOfflineClusterView('prod'),
      version: 'v1.30.2-eks-abc',
      apiVersions: async () => ['v1', 'policy/v1', 'y.io/v1/Other'],
    };
    const rendered = await renderChart(
      { 'templates/a.yaml': buildConfigMap('a', text), 'crds/thing.yaml': CRD },
      { cluster, upgrade: true },
    );
    expect(getField(rendered, 'ConfigMap/a', 'data')).toEqual({ a: '30 true', has: 'true false true true false' });
  });

  test('prints a large integer without an exponent', async () => {
    const data =
      '{a: {{ .Values.id | quote }}, b: {{ index .Values "x.y,z" "list" 1 "n" | quote }}, c: {{ index .Values "x.y,z" "list" 0 | quote }}}';
    const params = { id: 40817263, 'x.y,z': { list: ['first', { n: 9007199254740993n }] } };
    const { objects } = await renderChart(
      { 'templates/a.yaml': `apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata: ${data}` },
      { params },
    );
    expect(objects[0]?.object.data).toEqual({ a: '40817263', b: '9007199254740993', c: 'first' });
  });

  test('passes values exactly, and finds those that end up in a Secret', async () => {
    const redactor = new Redactor();
    const params = { odd: 'no\u0085\u2028\u007f"\\ 😀', db: { password: 'p@ss word', pool: 5 }, gone: null };
    const chart = {
      'values.yaml': 'gone: default',
      'templates/a.yaml': buildConfigMap(
        'a',
        'data: {odd: {{ .Values.odd | b64enc | quote }}, gone: "{{ .Values.gone }}"}',
      ),
      'templates/s.yaml':
        'apiVersion: v1\nkind: Secret\nmetadata: {name: s}\nstringData: {url: "db://u:{{ urlquery .Values.db.password }}@h:5432"}',
    };
    const rendered = await renderChart(chart, { params, renderer: createRenderer({ helm, redactor }) });
    expect(getField(rendered, 'ConfigMap/a', 'data')).toEqual({
      odd: Buffer.from(params.odd).toString('base64'),
      gone: '',
    });
    expect(rendered.secretParameters).toEqual(['db.password']);
    expect(redactor.redact('p@ss word')).toBe('[redacted]');
  });

  test("a failing template is reported at its line, without a secret's value", async () => {
    const redactor = new Redactor();
    redactor.add('hunter22');
    const options = { params: { password: 'hunter22' }, renderer: createRenderer({ helm, redactor }) };
    const problems = await getProblems(
      renderChart({ 'templates/a.yaml': '\n{{ fail (cat "too weak:" .Values.password) }}' }, options),
    );
    expect(problems).toMatchObject([
      {
        at: { file: 'packages/web/1.0.0/templates/a.yaml', line: 2 },
        message: expect.stringMatching(/too weak: \[redacted\]$/),
      },
    ]);
  });

  test.each<[string, Files, RegExp]>([
    [
      'values that the schema forbids',
      { 'values.schema.json': '{"properties": {"n": {"type": "string"}}}' },
      /want string.*values\.schema\.json allows/s,
    ],
    [
      'a schema that refers to a file',
      { 'values.schema.json': '{"$ref": "file:///no/such.json"}' },
      /\$ref to another file/,
    ],
    [
      'a missing dependency',
      { 'Chart.yaml': buildChartYaml('1.0.0', 'dependencies: [{name: db}]') },
      /needs db.*helm dependency build/s,
    ],
    ['a broken subchart', { 'charts/db-1.0.0.tgz': 'not an archive' }, /cannot be unpacked/],
    ['a newer Kubernetes', { 'Chart.yaml': buildChartYaml('1.0.0', 'kubeVersion: ">=9"') }, /requires kubeVersion/],
    ['output that is not YAML', { 'templates/a.yaml': 'a: [' }, /templates\/a\.yaml.*YAML parse error/],
  ])('refuses %s', async (_, chart, message) => {
    await expect(renderChart(chart, { params: { n: 1 } })).rejects.toThrow(message);
  });

  test('starts no process for unchanged inputs, and keeps values off its command line', async () => {
    const [wrapper, log] = [join(directory, `${name}.sh`), join(directory, `${name}.log`)];
    await writeFile(wrapper, `#!/bin/sh\necho "$@" >> '${log}'\nexec '${helm}' "$@"\n`, { mode: 0o755 });
    const renderer = createRenderer({ helm: wrapper });
    for (const a of ['first-value', 'first-value', 'second-value']) {
      const rendered = await renderChart(
        { 'templates/a.yaml': buildConfigMap('{{ .Values.a }}') },
        { renderer, params: { a } },
      );
      expect(listNames(rendered)).toEqual([`ConfigMap/${a}`]);
    }
    const calls = (await readFile(log, 'utf8')).trim().split('\n');
    expect(calls).toHaveLength(2);
    expect(calls.join()).not.toMatch(/first-value|second-value/);
  });
});
