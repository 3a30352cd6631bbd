import { mkdir, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { createTemporaryDirectory, startSources } from '../source/fixtures.ts';
import { type ChartRepository, runHelm, startChartRepository } from '../support/chart-repository.ts';
import { requireProgram } from '../support/programs.ts';
import {
  buildChartYaml,
  buildConfigMap,
  createRenderer,
  getProblems,
  listNames,
  prefixPaths,
  renderPackage,
} from './setup.ts';

let repository: ChartRepository;
beforeAll(async () => {
  repository = await startChartRepository();
  const template = buildConfigMap('{{ .Chart.Name }}-{{ .Chart.Version }}-{{ .Values.size }}');
  for (const version of ['1.0.0', '1.1.0', '2.0.0'])
    await repository.publish('db', version, { 'templates/a.yaml': template, 'values.yaml': 'size: small' });
});
afterAll(() => repository.remove());

async function renderChart(files) {
  const renderer = createRenderer({ helm: await requireProgram('helm') });
  return renderPackage(prefixPaths('1.0.0', files), { renderer, sources: startSources() });
}

function formatDependencies(...dependencies) {
  return `dependencies: ${JSON.stringify(dependencies.map((fields) => ({ name: 'db', repository: repository.url, ...fields })))}`;
}

function buildChart(dependency, locked) {
  const lock = locked && { 'Chart.lock': formatDependencies(locked) };
  return { 'Chart.yaml': buildChartYaml('1.0.0', formatDependencies(dependency)), ...lock };
}

test('dependencies render as after `helm dependency update`, with two aliases at different versions', async () => {
  const dependencies = formatDependencies({ version: '>=1.0.0, <2', alias: 'old' }, { version: '2.x', alias: 'new' });
  const files = { 'Chart.yaml': buildChartYaml('1.0.0', dependencies), 'values.yaml': 'new: {size: large}' };
  const home = createTemporaryDirectory();
  const chart = join(home, 'web');
  await mkdir(chart);
  for (const [name, text] of Object.entries(files)) await writeFile(join(chart, name), text);
  await runHelm(home, 'dependency', 'update', chart);
  await runHelm(home, 'template', chart, '--output-dir', home);
  const expected = await Promise.all(
    ['new', 'old'].map(async (alias) => {
      const text = await readFile(join(chart, 'charts', alias, 'templates/a.yaml'), 'utf8');
      return `ConfigMap/${/name: (.+)/.exec(text)[1]}`;
    }),
  );
  expect(expected).toEqual(['ConfigMap/new-2.0.0-large', 'ConfigMap/old-1.1.0-small']);
  const rendered = await renderChart({ ...files, 'Chart.lock': await readFile(join(chart, 'Chart.lock')) });
  expect(listNames(rendered).sort()).toEqual(expected);
});

test.each([
  ['the locked version, although a newer one fits', { version: '^1.0.0' }, { version: '1.0.0' }],
  ['the locked URL of a repository alias', { version: '^1.0.0', repository: '@stable' }, { version: '1.0.0' }],
  ['an exact version with no lock file', { version: '1.0.0' }, undefined],
])('downloads %s', async (_, dependency, locked) => {
  expect(listNames(await renderChart(buildChart(dependency, locked)))).toEqual(['ConfigMap/db-1.0.0-small']);
});

test.each([
  ['a range with no lock file', { version: '^1.0.0' }, undefined, /no lock file pins it/],
  ['a lock file outside the range', { version: '^2.0.0' }, { version: '1.0.0' }, /the lock file has 1\.0\.0/],
  [
    'a lock file with another repository',
    { version: '1.0.0' },
    { version: '1.0.0', repository: 'http://127.0.0.1:1' },
    /the lock file has/,
  ],
  ['a version that the repository lacks', { version: '3.0.0' }, undefined, /db has no version 3\.0\.0/],
])('refuses %s', async (_, dependency, locked, message) => {
  expect(await getProblems(renderChart(buildChart(dependency, locked)))).toMatchObject([
    { at: { file: 'packages/web/1.0.0/Chart.yaml' }, message: expect.stringMatching(message) },
  ]);
});
