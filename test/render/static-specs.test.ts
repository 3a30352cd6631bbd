import { hash } from 'node:crypto';
import { expect, test } from 'vitest';
import { elideStaticSpecs } from '../../src/render/helm/static-specs.ts';
import { requireProgram } from '../support/programs.ts';
import {
  buildChartYaml,
  buildConfigMap,
  createRenderer,
  type Files,
  getField,
  getProblems,
  prefixPaths,
  renderPackage,
} from './setup.ts';

const FIELDS = Object.fromEntries(Array.from({ length: 1000 }, (_, index) => [`field${index}`, `café ${index}`]));
const BODY = Object.entries(FIELDS)
  .map(([key, value]) => `\n  ${key}: ${value}`)
  .join('');
const HEAD = 'apiVersion: example.com/v1\nkind: Widget\nmetadata:\n  name: large\nspec:';
const WIDGET = `${HEAD}${BODY}\n`;

const helm = await requireProgram('helm');

function renderChart(files: Files) {
  return renderPackage(prefixPaths('1.0.0', { 'Chart.yaml': buildChartYaml(), ...files }), {
    renderer: createRenderer({ helm }),
  });
}

function isElided(template: string): boolean {
  return elideStaticSpecs(new Map([['templates/a.yaml', Buffer.from(template)]])) !== undefined;
}

test.each([
  ['a literal spec', WIDGET, true, FIELDS],
  ['a spec that ends in the byte 0xA0', `${WIDGET}  last: voilà\n`, true, { ...FIELDS, last: 'voilà' }],
  ['a file with a BOM', `\ufeff${WIDGET}`, true, FIELDS],
  [
    'a spec that an action continues',
    `${WIDGET}  {{- if true }}\n  last: 1\n  {{- end }}`,
    true,
    { ...FIELDS, last: 1 },
  ],
  ['a line that an action completes', `${WIDGET}  last: {{ add 1 1 }}`, true, { ...FIELDS, last: 2 }],
  ['a spec with text that helm removes', `${WIDGET}  last: a<no value>b`, false, { ...FIELDS, last: 'ab' }],
  [
    'a spec in a literal',
    `{{ \`${WIDGET}\` | replace "field0:" "first:" }}`,
    false,
    { ...FIELDS, field0: undefined, first: 'café 0' },
  ],
  [
    'a spec in a named template',
    `{{ define "w" }}${WIDGET}{{ end }}{{ include "w" . | replace "field0:" "first:" }}`,
    false,
    { ...FIELDS, field0: undefined, first: 'café 0' },
  ],
])('%s is rendered as helm renders it', async (_, template, expectsElision, expected) => {
  expect(isElided(template)).toBe(expectsElision);
  expect(getField(await renderChart({ 'templates/a.yaml': template }), 'Widget/large', 'spec')).toEqual(expected);
});

test.each([
  ['another template', 'templates/a.yaml', 'web/templates/a.yaml'],
  [
    'the parent chart, from a file with the same name',
    'charts/sub/templates/b.yaml',
    'web/charts/sub/templates/b.yaml',
  ],
])('a template that %s includes keeps its checksum', async (_, path, name) => {
  const rendered = await renderChart({
    'charts/sub/Chart.yaml': buildChartYaml('1.0.0', '', 'sub'),
    [path]: WIDGET,
    'templates/b.yaml': buildConfigMap('b', `data: {sum: {{ include "${name}" . | sha256sum | quote }} }`),
  });
  expect(getField(rendered, 'ConfigMap/b', 'data', 'sum')).toBe(hash('sha256', WIDGET));
});

test('a template that another subchart includes from a file with the same name keeps its checksum', async () => {
  const checksum = '{{ include "web/charts/first/templates/a.yaml" . | sha256sum | quote }}';
  const rendered = await renderChart({
    'charts/first/Chart.yaml': buildChartYaml('1.0.0', '', 'first'),
    'charts/first/templates/a.yaml': WIDGET,
    'charts/second/Chart.yaml': buildChartYaml('1.0.0', '', 'second'),
    'charts/second/templates/a.yaml': buildConfigMap('b', `data: {sum: ${checksum} }`),
  });
  expect(getField(rendered, 'ConfigMap/b', 'data', 'sum')).toBe(hash('sha256', WIDGET));
});

test.each([
  ['invalid UTF-8', Buffer.from('a\xe9b', 'latin1')],
  ['a line separator', Buffer.from('a\u2028b')],
  ['a next-line character', Buffer.from('a\u0085b')],
  ['a block scalar that starts with a tab', Buffer.from('|\n    \ta')],
])('a large spec with %s is left for helm to reject', (_, value) => {
  const template = Buffer.concat([Buffer.from(`${WIDGET}  last: `), value]);
  expect(elideStaticSpecs(new Map([['templates/a.yaml', template]]))).toBeUndefined();
});

test('a template that includes itself gets its own text', async () => {
  const outer = '{{ include .Template.Name (set (deepCopy .) "inner" true) | replace "field0:" "first:" }}';
  const rendered = await renderChart({ 'templates/a.yaml': `{{ if .inner }}${WIDGET}{{ else }}${outer}{{ end }}` });
  expect(getField(rendered, 'Widget/large', 'spec', 'first')).toBe('café 0');
});

test("a checksum of the template's context does not depend on the size of its spec", async () => {
  const checksum = '  sum: {{ list (toJson $) (print $.Template) | toString | sha256sum | quote }}';
  const [large, small] = [`${WIDGET}${checksum}`, `${HEAD}\n${checksum}`];
  expect([isElided(large), isElided(small)]).toEqual([true, false]);
  const readChecksum = async (template) =>
    getField(await renderChart({ 'templates/a.yaml': template }), 'Widget/large', 'spec', 'sum');
  expect(await readChecksum(large)).toBe(await readChecksum(small));
});

test('the guard of an elided template lets helm render it', async () => {
  const elided = elideStaticSpecs(new Map([['templates/a.yaml', Buffer.from(WIDGET)]]));
  const rendered = await renderChart({ 'templates/a.yaml': Buffer.from(elided?.files.get('templates/a.yaml') ?? []) });
  expect(getField(rendered, 'Widget/large', 'spec')).toBe('');
});

test('an error after a large spec is reported at its line in the template', async () => {
  const [problem] = await getProblems(renderChart({ 'templates/a.yaml': `${WIDGET}{{ fail "no size" }}` }));
  expect(problem?.at).toEqual({ file: 'packages/web/1.0.0/templates/a.yaml', line: 1006 });
  expect(problem?.message).toContain('no size');
});

test('invalid YAML in a large spec is reported by helm', async () => {
  const [problem] = await getProblems(renderChart({ 'templates/a.yaml': `${WIDGET}  last: [1` }));
  expect(problem?.message).toContain('helm failed: YAML parse error');
});

test('output that would exceed the size limit is not restored', () => {
  const elided = elideStaticSpecs(new Map([['templates/a.yaml', Buffer.from(WIDGET)]]));
  const template = `${Buffer.from(elided?.files.get('templates/a.yaml') ?? [])}`;
  const output = template.slice(template.indexOf(HEAD));
  expect(`${elided?.restoreOutput(Buffer.from(output))}`).toBe(WIDGET);
  expect(elided?.restoreOutput(Buffer.from(output.repeat(10_000)))).toBeUndefined();
});
