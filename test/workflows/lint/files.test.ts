import { join } from 'node:path';
import { expect, test } from 'vitest';
import { createRepo } from '../../support/git.ts';
import { buildConfigMap, createDirectory, type Files, lintDirectory, lintFiles, summarizeProblems } from './support.ts';

const WEB = { 'packages/web/1.0.0/all.yaml': buildConfigMap('web', 'a: b') };
const PARAMS = 'packages/web/1.0.0/params.yaml';
const TEMPLATE = 'packages/web/1.0.0/templates/t.yaml';
const HOST = { [PARAMS]: 'parameters: [{name: host, required: true}]' };
const CHART = { 'packages/web/1.0.0/Chart.yaml': 'apiVersion: v2\nname: web\nversion: 1.0.0' };
const REMOTE = { 'packages/far/package.yaml': 'source: {helm: {repo: "https://127.0.0.1:1", chart: far}}' };

test.each<[string, Files, string[]]>([
  ['a valid repository', { ...WEB, 'apps/web.yaml': 'version: 1.0.0\nacceptContent: 012345678901' }, []],
  [
    'an unknown key in a cluster directory',
    { ...WEB, 'clusters/a/web.yaml': 'version: 1\nnamespce: x' },
    ['error InvalidFile clusters/a/web.yaml:2'],
  ],
  [
    'a base for other directories',
    { ...WEB, 'clusters/base/web.yaml': 'timeout: 1m', 'clusters/a/web.yaml': 'version: 1\nextends: ../base/web.yaml' },
    [],
  ],
  ['a missing package', { 'apps/web.yaml': 'version: 1\npackage: x' }, ['error InvalidPackage apps/web.yaml:2']],
  ['an unknown version', { ...WEB, 'apps/web.yaml': 'version: 2.0.0' }, ['error UnknownVersion apps/web.yaml:1']],
  [
    'nothing to pin',
    { ...WEB, [PARAMS]: 'parameters: [{name: a, immutable: true}]' },
    [`error InvalidPackage ${PARAMS}:1`],
  ],
  [
    'a default of the wrong type',
    { ...WEB, [PARAMS]: 'parameters: [{name: a, type: integer, default: x}]' },
    [`error InvalidPackage ${PARAMS}:1`],
  ],
  [
    'a malformed apiVersion',
    { [TEMPLATE]: buildConfigMap('web', 'a: b').replace('v1', 'V1') },
    [`error InvalidManifest ${TEMPLATE}:1`],
  ],
  [
    'a gap',
    { ...WEB, 'packages/web/1.2.0/all.yaml': buildConfigMap('web', 'a: b') },
    ['warning VersionGap packages/web:'],
  ],
  ['a package that needs a value', { ...HOST, [TEMPLATE]: buildConfigMap('web', 'a: x${{ params.host }}') }, []],
  [
    'a value that no placeholder satisfies',
    { ...HOST, [TEMPLATE]: buildConfigMap('web', 'a: ${{ params.host.name }}') },
    [],
  ],
  [
    'a broken expression over it',
    { ...HOST, [TEMPLATE]: buildConfigMap('web', 'a: ${{ params.host + }}') },
    [`error RenderFailed ${TEMPLATE}:6`],
  ],
  [
    'a misspelt name beside it',
    { ...HOST, [TEMPLATE]: buildConfigMap('web', 'a: ${{ params.hots }}') },
    [`error RenderFailed ${TEMPLATE}:6`],
  ],
  [
    'a broken manifest beside it',
    { ...HOST, 'packages/web/1.0.0/a.yaml': 'kind: X' },
    ['error InvalidManifest packages/web/1.0.0/a.yaml:1'],
  ],
  [
    'an app that lacks the value',
    { ...HOST, ...WEB, 'apps/web.yaml': 'version: 1' },
    ['error InvalidParameter apps/web.yaml:1'],
  ],
  [
    'a chart that needs a value',
    { ...CHART, [TEMPLATE]: buildConfigMap('web', 'a: {{ required "set it" .Values.a }}') },
    [],
  ],
  ['a cycle', { ...WEB, 'apps/web.yaml': 'version: 1\ndependsOn: [web]' }, ['error DependencyCycle apps/web.yaml:2']],
  [
    "a remote app's unknown dependency",
    { ...REMOTE, 'apps/far.yaml': 'version: 1\ndependsOn: [db]' },
    ['error Requirement apps/far.yaml:2'],
  ],
  [
    'a requirement on a remote app',
    {
      ...REMOTE,
      ...WEB,
      'packages/web/package.yaml': 'versions: {"*": {requires: {apps: {far: ">=1"}}}}',
      'apps/far.yaml': 'version: 1',
      'apps/web.yaml': 'version: 1',
    },
    [],
  ],
])('%s', async (_, files, expected) => {
  expect(summarizeProblems(await lintFiles(files))).toEqual(expected);
});

test('a chart that does not parse is an error even with no app', async () => {
  const { problems } = await lintFiles({ ...CHART, [TEMPLATE]: '{{ if }}' });
  expect(problems).toMatchObject([{ code: 'RenderFailed' }]);
});

test('apps conflict within a cluster, and not across clusters', async () => {
  const files = (other: string): Files => ({
    [TEMPLATE]: buildConfigMap('shared', 'a: ${{ app.name }}'),
    'clusters/a/one.yaml': 'version: 1\npackage: web\nnamespace: x',
    [`clusters/${other}/two.yaml`]: 'version: 1\npackage: web\nnamespace: x',
  });
  expect((await lintFiles(files('a'))).problems.map(({ code }) => code)).toEqual(['Conflict', 'Conflict']);
  expect(summarizeProblems(await lintFiles(files('b')))).toEqual([]);
  expect(summarizeProblems(await lintFiles(files('a'), { path: 'clusters/a' }))).toHaveLength(2);
});

test('a remote source is named as skipped, and fetched only on request', async () => {
  const upstream = await createRepo();
  await upstream.commit({ 'a.yaml': 'kind: X' });
  await upstream.git('tag', 'v1.0.0');
  await upstream.git('push', '--tags');
  const dir = await createDirectory({ 'packages/far/package.yaml': `source: {git: {url: ${upstream.url}}}` });
  expect(await lintDirectory(dir)).toMatchObject({ problems: [], skipped: [expect.stringContaining('--remote')] });
  expect(summarizeProblems(await lintDirectory(dir, { remote: true }))).toEqual([
    'error InvalidManifest far@1.0.0/a.yaml:1',
  ]);
  await upstream.remove();
});

test.each(['packages/web', 'elsewhere/web'])('the package directory %s is checked by itself', async (directory) => {
  const dir = await createDirectory({ [`${directory}/1.0.0/a.yaml`]: 'kind: X', 'packages/other/1.0.0/a.yaml': '[' });
  expect(summarizeProblems(await lintDirectory(join(dir, directory)))).toEqual([
    'error InvalidManifest 1.0.0/a.yaml:1',
  ]);
});
