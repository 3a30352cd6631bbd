import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import type { Json, JsonMap } from '../../src/lib/json.ts';
import { Redactor } from '../../src/secrets/redactor.ts';
import {
  buildConfigMap,
  createRenderer,
  getField,
  getProblems,
  listNames,
  listObjects,
  loadPackageVersion,
  renderPackage,
} from './setup.ts';

function buildTemplateFiles(text: string): Record<string, string> {
  return { 'package.yaml': 'source: {any: true}', 'templates/a.yaml': text };
}

async function renderSpec(spec: string, params: JsonMap = {}): Promise<Json | undefined> {
  const files = buildTemplateFiles(`apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: a}\nspec:\n  ${spec}`);
  return getField(await renderPackage(files, { params }), 'Deployment/a', 'spec');
}

test.each<[string, JsonMap, Json | undefined]>([
  ['${{ params.n }}', { n: 3 }, 3],
  ['${{ params.n }}', { n: '3' }, '3'],
  ['${{ params.n }}', { n: { a: [true] } }, { a: [true] }],
  ['${{ params.n }}', { n: null }, undefined],
  ['${{ params.n }}', { n: '${{ version }}' }, '${{ version }}'],
  ['n=${{ params.n }}, ${{params.n * 2}}', { n: 40817263 }, 'n=40817263, 81634526'],
  [
    '${{ app.name }}.${{ app.namespace }}.${{ app.package }}:${{ version }}@${{ cluster.name }}',
    {},
    'web.shop.web:1.0.0@prod',
  ],
  [`"\${{ {'a': {'b': '}}'}} }}"`, {}, { a: { b: '}}' } }],
  ['$${{ github.sha }} ${{ 1 + 1 }} $HOME {{ .x }}', {}, '${{ github.sha }} 2 $HOME {{ .x }}'],
])('%s with %j gives %j', async (text, params, value) => {
  expect(await renderSpec(`x: ${text}`, params)).toStrictEqual(value === undefined ? {} : { x: value });
});

test.each([
  ['no', 'no'],
  ['010', '010'],
  [40817263, '40817263'],
  [9007199254740993n, '9007199254740993'],
  [true, 'true'],
])('%s is converted to the same string wherever Kubernetes requires one', async (v, text) => {
  const spec =
    'c: {env: [{name: A, value: "${{ params.v }}"}], args: ["${{ params.v }}"], metadata: {labels: "${{ params.map }}"}, other: "${{ params.v }}"}';
  expect(await renderSpec(spec, { v, map: { a: v } })).toEqual({
    c: { env: [{ name: 'A', value: text }], args: [text], metadata: { labels: { a: text } }, other: v },
  });
  expect(
    getField(
      await renderPackage(buildTemplateFiles(buildConfigMap('a', 'data:\n  a: ${{ params.v }}')), { params: { v } }),
      'ConfigMap/a',
      'data',
    ),
  ).toEqual({ a: text });
});

test("no parameter value changes a manifest's structure", async () => {
  const renderer = createRenderer();
  const files = buildTemplateFiles(
    buildConfigMap('a', 'data:\n  whole: ${{ params.v }}\n  part: |\n    a: ${{ params.v }}\n  last: x'),
  );
  const pieces = fc.oneof(
    fc.string({ unit: 'binary' }),
    fc.constantFrom('\n---\n', '\nkind: Secret', '"', '${{ 1 }}', ': ', '$&', '#'),
  );
  await fc.assert(
    fc.asyncProperty(fc.array(pieces), async (parts) => {
      const v = parts.join('');
      const data = { whole: v, part: `a: ${v}\n`, last: 'x' };
      expect(listObjects(await renderPackage(files, { renderer, params: { v } }))).toEqual([
        { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'a', namespace: 'shop' }, data },
      ]);
    }),
    { seed: 1 },
  );
});

test.each([
  ['${{ params.host != null }}', 'h', ['a', 'b']],
  ['${{ params.host != null }}', null, ['a']],
  ['params.host != null', null, ['a']],
])('rungs.dev/if: %s with host %s leaves %j', async (condition, host, expected) => {
  const conditional = buildConfigMap(
    'b',
    `  annotations:\n    rungs.dev/if: ${condition}\ndata:\n  url: https://\${{ params.host }}`,
  );
  const rendered = await renderPackage(buildTemplateFiles(`${buildConfigMap('a')}---\n${conditional}`), {
    params: { host },
  });
  expect(listNames(rendered)).toEqual(expected.map((name) => `ConfigMap/${name}`));
  expect(getField(rendered, 'ConfigMap/b', 'metadata', 'annotations')).toBeUndefined();
});

test("the version's templates and the shared ones are added to its manifests", async () => {
  const files = {
    '1.0.0/a.yaml': buildConfigMap('a'),
    '1.0.0/templates/b.yaml': buildConfigMap('b-${{ app.name }}'),
    'templates/c.yml': buildConfigMap('c'),
  };
  expect(listNames(await renderPackage(files))).toEqual(['ConfigMap/a', 'ConfigMap/b-web', 'ConfigMap/c']);
});

test.each([
  ['a: ${{ params.missing }}', /No such key/],
  ['a: ${{ 1 + }}', /fails/],
  ['a: ${{ params.x', /never closed/],
  ['a: web:${{ params.nothing }}', /has no value/],
  ['${{ params.key }}: a', /a duplicate key/],
])('%s is refused at its line', async (entry, message) => {
  const files = buildTemplateFiles(buildConfigMap('a', `data:\n  taken: a\n  ${entry}`));
  const problems = await getProblems(renderPackage(files, { params: { nothing: null, key: 'taken' } }));
  expect(problems).toMatchObject([
    { at: { file: 'packages/web/templates/a.yaml', line: 7 }, message: expect.stringMatching(message) },
  ]);
});

test('parameters that go into a Secret are secret', async () => {
  const redactor = new Redactor();
  const files = buildTemplateFiles(
    'apiVersion: v1\nkind: Secret\nmetadata:\n  name: ${{ params.name }}\nstringData:\n  url: db://u:${{ params.db.password }}@h',
  );
  const rendered = await renderPackage(files, {
    renderer: createRenderer({ redactor }),
    params: { name: 'public', db: { password: 'hunter22' } },
  });
  expect(rendered.secretParameters).toEqual(['db.password']);
  expect(redactor.redact('public hunter22')).toBe('public [redacted]');
});

const computedSecret =
  '{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "a"}, "stringData": {"a": params.word}}';
const literalSecret = 'metadata: {name: a}, stringData: {a: "${{ params.word }}"}';

test.each([
  ['an expression makes the items', `apiVersion: v1\nkind: List\nitems: \${{ [${computedSecret}] }}`, ['word']],
  ['an expression makes one item', `apiVersion: v1\nkind: List\nitems:\n- \${{ ${computedSecret} }}`, ['word']],
  ['a typed list', `{apiVersion: v1, kind: SecretList, items: [{${literalSecret}}]}`, ['word']],
  ['the kind is a parameter', `{apiVersion: v1, kind: "\${{ params.kind }}", ${literalSecret}}`, ['word']],
  ['no Secret', `apiVersion: v1\nkind: List\nitems: \${{ [${computedSecret.replace('Secret', 'ConfigMap')}] }}`, []],
])('a parameter is secret however the template makes its Secret: %s', async (_, text, secret) => {
  const rendered = await renderPackage(buildTemplateFiles(text), { params: { word: 'hunter22', kind: 'Secret' } });
  expect(rendered.secretParameters).toEqual(secret);
});

test('without declarations, the parameters that templates reference are declared', async () => {
  const text = buildConfigMap(
    'a',
    '# ${{ params.comment }}\ndata:\n  a: ${{ params.tag }} ${{ params.db.host }} ${{ params.env.a }} ${{ params.env }}',
  );
  const { declarations } = await loadPackageVersion(buildTemplateFiles(text));
  expect(declarations).toMatchObject([{ name: 'tag', required: false }, { name: 'db.host' }, { name: 'env' }]);
});
