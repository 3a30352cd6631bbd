import { chmod, readdir, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { splitHelmOutput } from '../../src/render/helm/output.ts';
import { replaceRandomFunctions } from '../../src/render/helm/probe.ts';
import { createOfflineClusterView } from '../../src/render/index.ts';
import { createTemporaryDirectory } from '../source/fixtures.ts';
import { requireProgram } from '../support/programs.ts';
import {
  buildChartYaml,
  buildConfigMap,
  createRenderer,
  getField,
  getProblems,
  listNames,
  prefixPaths,
  renderPackage,
} from './setup.ts';

const SECRET = 'apiVersion: v1\nkind: Secret\nmetadata: {name: login}\nstringData:\n  password: ';

/** Real helm behind a script that counts its renders. Each `createProcess` call simulates a new process. */
async function createCountingHelm() {
  const directory = createTemporaryDirectory();
  const [helm, log, cacheDirectory] = ['helm', 'log', 'cache'].map((name) => join(directory, name));
  await writeFile(log, '');
  await writeFile(helm, `#!/bin/sh\necho "$1" >> '${log}'\nexec '${await requireProgram('helm')}' "$@"\n`);
  await chmod(helm, 0o755);
  return {
    countRenders: async () => (await readFile(log, 'utf8')).split('\n').filter((line) => line === 'template').length,
    listCachedFiles: () => readdir(join(cacheDirectory, 'renders')).catch(() => []),
    createProcess: () => {
      const renderer = createRenderer({ helm, cacheDirectory });
      return (files, options = {}) =>
        renderPackage(prefixPaths('1.0.0', { 'Chart.yaml': buildChartYaml(), ...files }), { renderer, ...options });
    },
  };
}

test.each([
  ['{{ randAlphaNum 8 | quote }}', '{{ fail 8 | quote }}'],
  ['now {{- (now).Unix }} {{ genCA "now" 1 }}', 'now {{- (fail).Unix }} {{ fail "now" 1 }}'],
  ['{{ .Values.now }} {{ $now }} {{ nowhere }}', undefined],
  ['{{ `{{ now }}` }} {{ "}} \\" {{ now }}" }} {{/* }} {{ now */}}', undefined],
  ['{{ "unclosed }} {{ now }}', undefined],
])('the probe of %s', (template, expected = template) => {
  expect(replaceRandomFunctions(template)).toBe(expected);
});

test('a chart is rendered once if its values reach no random function, and its generated values are found if they do', async () => {
  const { createProcess, countRenders } = await createCountingHelm();
  const render = createProcess();
  const chart = {
    'templates/a.yaml': buildConfigMap('a', 'data: {text: "{{ `now` }}"}'),
    'templates/b.yaml': `{{ if .Values.login }}\n${SECRET}{{ randAlphaNum 20 }}\n{{ end }}`,
  };
  expect(getField(await render(chart), 'ConfigMap/a', 'data')).toEqual({ text: 'now' });
  expect(await countRenders()).toBe(1);
  expect((await render(chart, { params: { login: true } })).generated.size).toBe(1);
});

test.each([
  [
    'values.yaml',
    { 'values.yaml': 'text: "{{ randAlphaNum 20 }}"', 'templates/a.yaml': `${SECRET}{{ tpl .Values.text . }}` },
    {},
  ],
  ['a parameter', { 'templates/a.yaml': `${SECRET}{{ tpl .Values.text . }}` }, { text: '{{ randAlphaNum 20 }}' }],
  ['a literal', { 'templates/a.yaml': `${SECRET}{{ tpl "{{ randAlphaNum 20 }}" . }}` }, {}],
])('a random function that tpl takes from %s is not missed', async (_, chart, params) => {
  const { createProcess } = await createCountingHelm();
  expect((await createProcess()(chart, { params })).generated.size).toBe(1);
});

test('a chart with large literal specs, also in an aliased subchart, is rendered once', async () => {
  const { createProcess, countRenders } = await createCountingHelm();
  const buildWidget = (name: string): string =>
    `apiVersion: example.com/v1\nkind: Widget\nmetadata: {name: ${name}}\nspec:\n  sizes:${'\n  - 1'.repeat(5000)}\n`;
  const rendered = await createProcess()({
    'Chart.yaml': buildChartYaml('1.0.0', 'dependencies: [{name: sub, version: 1.0.0, alias: other}]'),
    'templates/a.yaml': buildWidget('a'),
    'charts/sub/Chart.yaml': buildChartYaml('1.0.0', '', 'sub'),
    'charts/sub/templates/b.yaml': buildWidget('b'),
  });
  expect(getField(rendered, 'Widget/b', 'spec', 'sizes')).toHaveLength(5000);
  expect(await countRenders()).toBe(1);
});

test('a second process reads the output from disk, unless an input differs', async () => {
  const { createProcess, countRenders } = await createCountingHelm();
  const chart = { 'templates/a.yaml': buildConfigMap('a-{{ .Values.size }}') };
  const first = await createProcess()(chart, { params: { size: 1 } });
  expect(await createProcess()(chart, { params: { size: 1 } })).toEqual(first);
  expect(await countRenders()).toBe(1);
  expect(listNames(await createProcess()(chart, { params: { size: 2 } }))).toEqual(['ConfigMap/a-2']);
  const edited = { 'templates/a.yaml': buildConfigMap('b-{{ .Values.size }}') };
  expect(listNames(await createProcess()(edited, { params: { size: 1 } }))).toEqual(['ConfigMap/b-1']);
});

test.each([
  ['a value in a Secret', `${SECRET}{{ .Values.word }}`, { params: { word: 'correct-horse' } }],
  [
    'a credential',
    buildConfigMap('a', 'data: {a: "{{ .Values.password }}"}'),
    { params: { password: 'correct-horse' } },
  ],
  [
    'a cluster',
    `${SECRET}{{ randAlphaNum 20 }}`,
    { cluster: { ...createOfflineClusterView('prod'), read: async () => undefined } },
  ],
])('nothing is written to disk for a render with %s', async (_, template, options) => {
  const { createProcess, listCachedFiles } = await createCountingHelm();
  await createProcess()({ 'templates/a.yaml': template }, options);
  expect(await listCachedFiles()).toEqual([]);
  await createProcess()({ 'templates/a.yaml': buildConfigMap('public') });
  expect(await listCachedFiles()).not.toEqual([]);
});

test('only an API that a chart tests for invalidates its output', async () => {
  const { createProcess, countRenders } = await createCountingHelm();
  const render = createProcess();
  const renderWith = async (check, ...served) => {
    const chart = { 'templates/a.yaml': buildConfigMap(`has-{{ .Capabilities.APIVersions.Has ${check} }}`) };
    return listNames(
      await render(chart, { cluster: { ...createOfflineClusterView('prod'), apiVersions: async () => served } }),
    );
  };
  expect(await renderWith('"a.io/v1"')).toEqual(['ConfigMap/has-false']);
  expect(await renderWith('"a.io/v1"', 'b.io/v1')).toEqual(['ConfigMap/has-false']);
  expect(await countRenders()).toBe(1);
  expect(await renderWith('"a.io/v1"', 'a.io/v1')).toEqual(['ConfigMap/has-true']);
  expect(await renderWith('(print "a.io" "/v1")')).toEqual(['ConfigMap/has-false']);
  expect(await renderWith('(print "a.io" "/v1")', 'a.io/v1')).toEqual(['ConfigMap/has-true']);
});

test('large sections are parsed apart, and keep their order and location', async () => {
  const large = `data: {text: ${'x'.repeat(40_000)}}`;
  const sections = [buildConfigMap('a'), buildConfigMap('b'), buildConfigMap('c', large), buildConfigMap('d')];
  const printed = sections.map((section) => `---\n# Source: web/templates/all.yaml\n${section}`);
  expect(splitHelmOutput(Buffer.from(printed.join(''))).map(String)).toEqual([
    printed[0] + printed[1],
    printed[2],
    printed[3],
  ]);

  const render = (await createCountingHelm()).createProcess();
  const { objects } = await render({ 'templates/all.yaml': sections.join('---\n') });
  const at = { file: 'packages/web/1.0.0/templates/all.yaml' };
  expect(objects).toMatchObject(['a', 'b', 'c', 'd'].map((name) => ({ at, object: { metadata: { name } } })));
  expect(await getProblems(render({ 'templates/all.yaml': `kind: ConfigMap\n${large}` }))).toContainEqual(
    expect.objectContaining({ at }),
  );
});
