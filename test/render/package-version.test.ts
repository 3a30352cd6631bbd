import { expect, test } from 'vitest';
import { buildChartYaml, buildConfigMap, type Files, loadPackageVersion } from './setup.ts';

const PLAIN = { '1.0.0/a.yaml': buildConfigMap('a') };
const KUSTOMIZE = {
  '1.0.0/kustomization.yaml': 'resources: [../../../base]',
  '/base/kustomization.yaml': 'resources: [a.yaml]',
  '/base/a.yaml': buildConfigMap('a'),
};
const CHART = {
  '1.0.0/Chart.yaml': buildChartYaml('1.0.0', 'dependencies: [{name: lib, repository: "file://../../../lib"}]'),
  '/lib/Chart.yaml': buildChartYaml('1.0.0', '', 'lib'),
};

test.each<[string, boolean, Files, Files]>([
  ['a manifest', true, PLAIN, { '1.0.0/a.yaml': buildConfigMap('b') }],
  ['a shared template', true, PLAIN, { 'templates/b.yaml': buildConfigMap('b') }],
  ['shared declarations', true, PLAIN, { 'params.yaml': 'parameters: [{name: a}]' }],
  [
    "a matching rule's patches",
    true,
    PLAIN,
    { 'package.yaml': 'versions: {"1": {patches: [{target: A/b, remove: true}]}}' },
  ],
  ["a matching rule's declarations", true, PLAIN, { 'package.yaml': 'versions: {"1": {declare: [{name: a}]}}' }],
  ['a base outside the version', true, KUSTOMIZE, { '/base/a.yaml': buildConfigMap('b') }],
  ['a file:// dependency', true, CHART, { '/lib/values.yaml': 'a: 1' }],
  ['another version', false, PLAIN, { '1.1.0/a.yaml': buildConfigMap('b') }],
  ["another version's rule", false, PLAIN, { 'package.yaml': 'versions: {"2": {declare: [{name: a}]}}' }],
  ['a file that the base does not use', false, KUSTOMIZE, { '/base/README.md': 'Hello' }],
])('whether changing %s changes the id: %s', async (_, changes, files, change) => {
  expect((await loadPackageVersion(files)).id !== (await loadPackageVersion({ ...files, ...change })).id).toBe(changes);
});

test('loading a package version parses no manifest', async () => {
  expect(await loadPackageVersion({ '1.0.0/a.yaml': 'a: [' })).toMatchObject({ kind: 'manifests', version: '1.0.0' });
});

test("a version's declarations override shared ones, and package.yaml overrides both", async () => {
  const declare = (from: string, ...names: string[]): string =>
    JSON.stringify(names.map((name) => ({ name, default: from })));
  const { declarations } = await loadPackageVersion({
    'params.yaml': `parameters: ${declare('shared', 'a', 'b', 'c')}`,
    '1.0.0/params.yaml': `parameters: ${declare('version', 'b', 'c')}`,
    '1.0.0/deploy/a.yaml': buildConfigMap('a'),
    'package.yaml': `path: deploy\ndeclare: ${declare('package', 'c')}`,
  });
  expect(declarations.map((declaration) => declaration.default)).toEqual(['shared', 'version', 'package']);
});

test("a chart's values include its subcharts', under their aliases", async () => {
  const { readChartValues: chartValues } = await loadPackageVersion({
    '1.0.0/Chart.yaml': buildChartYaml('1.0.0', 'dependencies: [{name: db, alias: store}]'),
    '1.0.0/values.yaml': 'a: 1\nstore: {size: 2}',
    '1.0.0/charts/db/Chart.yaml': buildChartYaml('1.0.0', '', 'db'),
    '1.0.0/charts/db/values.yaml': 'size: 1\nport: 5',
  });
  expect(await chartValues?.()).toEqual({ a: 1, store: { size: 2, port: 5 } });
});
