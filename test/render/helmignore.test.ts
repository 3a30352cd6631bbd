import { mkdir, readFile, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { entries } from 'tar';
import { expect, test } from 'vitest';
import type { ChartSource } from '../../src/render/common/types.ts';
import { loadChartFiles } from '../../src/render/helm/chart-files.ts';
import { createTemporaryDirectory } from '../source/fixtures.ts';
import { packageChart, runHelm } from '../support/chart-repository.ts';
import { requireProgram } from '../support/programs.ts';
import {
  buildChartYaml,
  buildConfigMap,
  createRenderer,
  type Files,
  getProblems,
  listNames,
  loadPackageVersion,
  prefixPaths,
  renderPackage,
} from './setup.ts';

const PATHS = [
  ...['README.md', '_notes.md', '!a', '#a', '-', ']', '^', 'a-b-c-d.txt', 'abab', 'é', '😀'],
  ...['docs/a.md', 'files/docs', 'files/.hidden', 'templates/a.yaml', 'templates/.a.yaml', 'templates/sub/.b.yaml'],
];

function buildChart(helmignore: string): Record<string, string> {
  const files = Object.fromEntries(PATHS.map((path) => [path, '']));
  return { ...files, 'Chart.yaml': buildChartYaml(), '.helmignore': helmignore };
}

async function listLoadedPaths(files: Files): Promise<string[]> {
  const { base } = await loadPackageVersion(prefixPaths('1.0.0', files));
  return [...(await loadChartFiles((base as { chart: ChartSource }).chart)).keys()].sort();
}

async function listPackagedPaths(files: Record<string, string>): Promise<string[]> {
  const home = createTemporaryDirectory();
  for (const [path, text] of Object.entries(files)) {
    await mkdir(dirname(join(home, 'web', path)), { recursive: true });
    await writeFile(join(home, 'web', path), text);
  }
  await runHelm(home, 'package', join(home, 'web'), '--destination', home);
  const paths: string[] = [];
  for await (const { path } of entries(await readFile(join(home, 'web-1.0.0.tgz')))) paths.push(path.slice(4));
  return paths.filter((path) => path !== '.helmignore').sort();
}

test.each([
  '',
  '!*',
  '!*.yaml',
  '![A-Za-z]*',
  '!/*',
  '*.md\n!*[^b]',
  '\uFEFF \\!a \r\n\\#a\n#*\n?',
  'docs/\n/files/.*',
  'docs*\\\n_*[-_]otes.md\ndocs\\/\n/a*[',
  '*-*-*-*.t*t\n*ab',
  '[\\]\\-^]\n[z-a]bab\n[^z-a]a',
  'templates[^a]a.yaml\n/docs[^a]a.md',
])('loads the files that `helm package` loads under the .helmignore %j', async (helmignore) => {
  const chart = buildChart(helmignore);
  expect(await listLoadedPaths(chart)).toEqual(await listPackagedPaths(chart));
});

test.each([
  ['*.md\n!README.md', /excludes Chart\.yaml/],
  ['# comment\n!*/', /excludes Chart\.yaml/],
  ['\ndocs/**', /`\*\*`/],
  ['\n[a-', /not a valid pattern/],
  ['\na*[', /not a valid pattern/],
  ['\n[^]', /not a valid pattern/],
  ['\na\\', /not a valid pattern/],
  [`\n${'a*'.repeat(40_000)}`, /longer than/],
])('refuses a .helmignore that helm refuses, with its line: case %#', async (helmignore, message) => {
  const chart = buildChart(helmignore);
  await expect(listPackagedPaths(chart)).rejects.toThrow('Error:');
  expect(await getProblems(listLoadedPaths(chart))).toMatchObject([
    { at: { file: 'packages/web/1.0.0/.helmignore', line: 2 }, message: expect.stringMatching(message) },
  ]);
});

test('a pattern with many wildcards does not backtrack', async () => {
  const name = 'a'.repeat(200);
  const files = { 'Chart.yaml': buildChartYaml(), '.helmignore': `${'*a'.repeat(50)}*b`, [name]: '', [`${name}b`]: '' };
  expect(await listLoadedPaths(files)).toEqual(['Chart.yaml', name]);
});

test('a `!` pattern applies to a linked chart, and not inside a packed subchart', async () => {
  const archive = await packageChart(createTemporaryDirectory(), 'db', '2.0.0', {
    'templates/0.yaml': buildConfigMap('db'),
  });
  const dependencies = 'dependencies: [{name: lib, version: 1.0.0, repository: "file://../../../lib"}]';
  const files = {
    '1.0.0/Chart.yaml': buildChartYaml('1.0.0', dependencies),
    '1.0.0/.helmignore': '![^0]*',
    '1.0.0/charts/db-2.0.0.tgz': await readFile(archive),
    '1.0.0/templates/0.yaml': buildConfigMap('ignored'),
    '/lib/Chart.yaml': buildChartYaml('1.0.0', '', 'lib'),
    '/lib/.helmignore': '![^1]*',
    '/lib/templates/0.yaml': buildConfigMap('lib-0'),
    '/lib/templates/1.yaml': buildConfigMap('lib-1'),
  };
  const rendered = await renderPackage(files, { renderer: createRenderer({ helm: await requireProgram('helm') }) });
  expect(listNames(rendered).sort()).toEqual(['ConfigMap/db', 'ConfigMap/lib-0']);
});
