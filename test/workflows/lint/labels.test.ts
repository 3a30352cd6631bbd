import { expect, test } from 'vitest';
import { buildService, buildWorkload, type Files, lintFiles, summarizeProblems, VERSION } from './support.ts';

const [OLD, NEW] = ['packages/web/1.2.3/a.yaml', 'packages/web/1.3.0/a.yaml'];
const formatError = (location: string): string => `error UnstableSelector ${location}`;

test.each([
  [`${VERSION}: stable`, true],
  ['helm.sh/chart: web', true],
  ['release: web-v1.2.3', true],
  ['release: web-1-2-3', true],
  ['release: v1.2', true],
  ['release: 11.2.3', false],
  ['release: 1.2.30', false],
  ['shard: a-1-2', false],
  ['version: v1', false],
  ['conversion-webhook: conversion', false],
  ['app.kubernetes.io/instance: web', false],
])('%s in a selector of 1.2.3 is an error: %s', async (label, isError) => {
  const report = await lintFiles({ [OLD]: buildWorkload('web', ['app: web', label]) });
  expect(summarizeProblems(report)).toEqual(isError ? [formatError(`${OLD}:9`)] : []);
});

const ONE = buildWorkload('web', ['app: web'], ['app: web', 'role: web']);
const TWO = buildWorkload('web', ['app: web', 'role: web']);
const withService = (selector: string): string => `${buildService(selector)}---\n${ONE}`;

test.each<[string, Files, string[]]>([
  ['a changed value', { [OLD]: ONE, [NEW]: buildWorkload('web', ['app: www']) }, [formatError(`${NEW}:8`)]],
  ['an added label', { [OLD]: ONE, [NEW]: TWO }, [formatError(`${NEW}:9`)]],
  ['a dropped label, where it last was', { [OLD]: TWO, [NEW]: ONE }, [formatError(`${OLD}:9`)]],
  [
    'a change that package.yaml declares',
    { [OLD]: ONE, [NEW]: TWO, 'packages/web/package.yaml': 'versions: {"~1.3.0": {replace: [Deployment/web]}}' },
    [],
  ],
  ['a renamed workload', { [OLD]: ONE, [NEW]: buildWorkload('www', ['app: www']) }, []],
  [
    'a Service that still matches the old Pods',
    { [OLD]: withService('{app: web}'), [NEW]: withService('{role: web}') },
    [],
  ],
  [
    'a Service that no longer matches them',
    { [OLD]: withService('{app: web}'), [NEW]: withService('{app: www}') },
    [formatError(`${NEW}:5`)],
  ],
  [
    'a PodDisruptionBudget',
    {
      [OLD]: `apiVersion: policy/v1\nkind: PodDisruptionBudget\nmetadata: {name: web}\nspec:\n  selector:\n    matchExpressions: [{key: v, operator: In, values: [1.2.3]}]`,
    },
    [formatError(`${OLD}:6`)],
  ],
  [
    'a template, once for all its apps',
    {
      'packages/web/package.yaml': 'source: {any: true}',
      'packages/web/templates/a.yaml': buildWorkload('web', ['app: web', 'v: ${{ version }}']),
      'apps/web.yaml': 'version: 3.1.0',
      'apps/b.yaml': 'version: 3.2.0\npackage: web',
    },
    [formatError('packages/web/templates/a.yaml:9')],
  ],
  [
    "an app's patch",
    {
      [OLD]: ONE,
      'apps/web.yaml': `version: 1\npatches:\n- {target: Deployment/web, merge: {spec: {selector: {matchLabels: {${VERSION}: x}}}}}`,
    },
    [formatError('apps/web.yaml:3')],
  ],
  [
    'a chart',
    {
      'packages/web/1.2.3/Chart.yaml': 'apiVersion: v2\nname: web\nversion: 1.2.3',
      'packages/web/1.2.3/templates/a.yaml': buildWorkload('web', [
        'app: web',
        'helm.sh/chart: web-{{ .Chart.Version }}',
      ]),
    },
    [formatError('packages/web/1.2.3/templates/a.yaml:9')],
  ],
  [
    'commonLabels',
    {
      [OLD]: ONE,
      'packages/web/1.2.3/kustomization.yaml': `resources: [a.yaml]\ncommonLabels:\n  app.kubernetes.io/part-of: shop\n  ${VERSION}: x`,
    },
    [
      'warning UnstableSelector packages/web/1.2.3/kustomization.yaml:3',
      formatError('packages/web/1.2.3/kustomization.yaml:4'),
    ],
  ],
  [
    "a kustomization's resource",
    {
      [OLD]: buildWorkload('web', ['app: web', `${VERSION}: x`]),
      'packages/web/1.2.3/kustomization.yaml': 'resources: [a.yaml]\nnamePrefix: my-',
    },
    [formatError(`${OLD}:9`)],
  ],
])('%s', async (_, files, expected) => {
  expect(summarizeProblems(await lintFiles(files))).toEqual(expected);
});

test('a version with a patch of 0 is found in a value', async () => {
  expect(summarizeProblems(await lintFiles({ [NEW]: buildWorkload('web', ['app: web-1.3.0']) }))).toEqual([
    formatError(`${NEW}:8`),
  ]);
});
