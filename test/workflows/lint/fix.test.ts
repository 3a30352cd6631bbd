import { symlink, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { createServices } from '../../../src/manager/index.ts';
import { formatReport, renderApp } from '../../../src/workflows/lint/index.ts';
import {
  buildService,
  buildSettings,
  buildWorkload,
  createDirectory,
  type Files,
  lintDirectory,
  readText,
  summarizeProblems,
  VERSION,
} from './support.ts';

const FILE = 'packages/web/1.0.0/a.yaml';
const KUSTOMIZATION = 'packages/web/1.0.0/kustomization.yaml';
const LABELS = ['app: web', `${VERSION}: "1.0.0"`];
const [BEFORE, AFTER] = [buildWorkload('web', LABELS), buildWorkload('web', ['app: web'], LABELS)];
const HEAD = 'apiVersion: apps/v1\nkind: StatefulSet\nmetadata:\n  name: db\n';
const toWindowsText = (text: string): string => `\uFEFF${text.replaceAll('\n', '\r\n').trimEnd()}`;
const buildJsonManifest = (selector: object): string =>
  JSON.stringify({ apiVersion: 'v1', kind: 'Service', metadata: { name: 'web' }, spec: { selector } }, null, 2);
const buildAnchoredWorkload = (selector: string, pods: string): string =>
  `${HEAD}spec:\n  selector:\n    matchLabels: ${selector}\n  template: {metadata: {labels: ${pods}}}\n`;
const buildPvcTemplate = (labels: string): string =>
  `${buildAnchoredWorkload('{app: db}', '{app: db}').slice(HEAD.length)}  volumeClaimTemplates:\n  - metadata:\n      name: data\n${labels}`;

test.each<[string, string, string, Files?]>([
  ['a block map', `# top\n\n${BEFORE}`, `# top\n\n${AFTER}`],
  ['CRLF, a BOM and no last newline', toWindowsText(BEFORE), toWindowsText(AFTER)],
  [
    'a comment',
    buildWorkload('web', ['app:   web', `${VERSION}: 1.0.0 # why`], LABELS),
    buildWorkload('web', ['app:   web', '# why'], LABELS),
  ],
  ['a flow map', buildService(`{ ${VERSION}: x, app: web, v: 1.0.0 }`), buildService('{ app: web }')],
  ['JSON', buildJsonManifest({ app: 'web', [VERSION]: 'x' }), buildJsonManifest({ app: 'web' })],
  [
    'an anchor',
    buildAnchoredWorkload('&l {app: db, v: 1.0.0}', '*l'),
    buildAnchoredWorkload('&l {app: db}', '{app: db, v: 1.0.0}'),
  ],
  [
    'an alias',
    `${HEAD}  labels: &l\n    app: db\n    v: 1.0.0\n${buildAnchoredWorkload('*l', '*l').slice(HEAD.length)}`,
    `${HEAD}  labels: &l\n    app: db\n    v: 1.0.0\n${buildAnchoredWorkload('{app: db}', '*l').slice(HEAD.length)}`,
  ],
  [
    'a PVC template',
    HEAD + buildPvcTemplate('      labels:\n        v: 1.0.0\n'),
    `${HEAD}  labels:\n    v: 1.0.0\n${buildPvcTemplate('')}`,
  ],
  ["a kustomization's resource", BEFORE, AFTER, { [KUSTOMIZATION]: 'resources: [a.yaml]' }],
])('%s changes in nothing else, and only once', async (_, before, after, others) => {
  const dir = await createDirectory({ [FILE]: before, ...others });
  expect(summarizeProblems(await lintDirectory(dir, { fix: true }))).toEqual([]);
  expect(await readText(dir, FILE)).toBe(after);
  expect((await lintDirectory(dir, { fix: true })).fixes).toEqual({ moved: [], replace: [], declined: [] });
});

test('a UTF-16 file is fixed, and saved as UTF-8', async () => {
  const dir = await createDirectory({ [FILE]: '' });
  await writeFile(join(dir, FILE), toWindowsText(BEFORE), 'utf16le');
  expect(summarizeProblems(await lintDirectory(dir, { fix: true }))).toEqual([]);
  expect(await readText(dir, FILE)).toBe(toWindowsText(AFTER));
});

test('a template is fixed, and the report names the line to add to each app', async () => {
  const [file, labels] = ['packages/web/templates/a.yaml', ['app: web', 'v: ${{ version }}']];
  const dir = await createDirectory({
    'packages/web/package.yaml': 'source: {any: true}',
    [file]: buildWorkload('web', labels),
    'apps/web.yaml': 'version: 2.0.0',
  });
  expect(formatReport(await lintDirectory(dir, { fix: true }))).toContain(
    'apps/web.yaml: add `replace: [Deployment/web]`',
  );
  expect(await readText(dir, file)).toBe(buildWorkload('web', ['app: web'], labels));
});

test('a label that changes is moved in every version', async () => {
  const versions = { '1.0.0': 'a', '1.0.1': 'a', '1.1.0': 'b' };
  const files = (fixed: boolean): [string, string][] =>
    Object.entries(versions).map(([version, build]) => {
      const labels = ['app: web', `build: ${build}`];
      return [`packages/web/${version}/a.yaml`, buildWorkload('web', fixed ? ['app: web'] : labels, labels)];
    });
  const dir = await createDirectory(Object.fromEntries(files(false)));
  await lintDirectory(dir, { fix: true });
  for (const [file, text] of files(true)) expect(await readText(dir, file)).toBe(text);
});

test.each([
  [
    `commonLabels:\n  ${VERSION}: x # why\nresources:\n  - a.yaml\n`,
    `labels:\n  - pairs:\n      ${VERSION}: x # why\n    includeSelectors: false\n    includeTemplates: true\nresources:\n  - a.yaml\n`,
  ],
  [
    `resources: [a.yaml]\nlabels:\n- pairs: {a: b, v: 1.0.0}\n  includeSelectors: true`,
    'resources: [a.yaml]\nlabels:\n- pairs: {a: b}\n  includeSelectors: true\n- pairs:\n    v: 1.0.0\n  includeSelectors: false\n  includeTemplates: true',
  ],
  [
    'resources: [a.yaml]\nlabels: []\ncommonLabels: {v: 1.0.0}\n',
    'resources: [a.yaml]\nlabels: [{pairs: {v: 1.0.0}, includeSelectors: false, includeTemplates: true}]\ncommonLabels: {}\n',
  ],
])('the kustomization %j gets plain labels', async (before, after) => {
  const dir = await createDirectory({ [FILE]: buildWorkload('web', ['app: web']), [KUSTOMIZATION]: before });
  expect(summarizeProblems(await lintDirectory(dir, { fix: true }))).toEqual([]);
  expect(await readText(dir, KUSTOMIZATION)).toBe(after);
});

test("a kustomization's label stays on a StatefulSet's Pods, and is removed from its PVC templates", async () => {
  const dir = await createDirectory({
    [FILE]: HEAD + buildPvcTemplate(''),
    [KUSTOMIZATION]: 'resources: [a.yaml]\ncommonLabels: {v: 1.0.0}',
    'apps/web.yaml': 'version: 1',
  });
  await lintDirectory(dir, { fix: true });
  const { objects } = await renderApp(createServices(buildSettings(dir)), 'web', { dir });
  expect(objects[0]?.metadata.labels).toEqual({ v: '1.0.0' });
  expect(objects[0]?.spec).toEqual({
    selector: { matchLabels: { app: 'db' } },
    template: { metadata: { labels: { app: 'db', v: '1.0.0' } } },
    volumeClaimTemplates: [{ metadata: { name: 'data' } }],
  });
});

test.each<[string, Files]>([
  ['would be empty', { [FILE]: buildWorkload('web', [`${VERSION}: x`]) }],
  ['would also select', { [FILE]: `${BEFORE}---\n${buildWorkload('canary', ['app: web', 'track: canary'])}` }],
  [
    'would also select',
    {
      [FILE]: BEFORE,
      'packages/b/1.0.0/a.yaml': buildWorkload('b', ['app: web', 'b: c']),
      'apps/web.yaml': 'version: 1',
      'apps/b.yaml': 'version: 1\nnamespace: web',
    },
  ],
])('a selector that %s is left, and stays an error', async (reason, files) => {
  const dir = await createDirectory({ ...files, 'packages/safe/1.0.0/a.yaml': BEFORE });
  const report = await lintDirectory(dir, { fix: true });
  expect(report.fixes?.declined).toEqual([expect.stringContaining(reason)]);
  expect(report.problems).toHaveLength(1);
  expect(await readText(dir, FILE)).toBe(files[FILE]);
  expect(await readText(dir, 'packages/safe/1.0.0/a.yaml')).toBe(AFTER);
});

test('nothing is written through a symlink, or outside the directory', async () => {
  const dir = await createDirectory({
    'base/a.yaml': BEFORE,
    [KUSTOMIZATION]: 'resources: [../../../base/a.yaml]',
    'packages/b/1.0.0/README': '',
  });
  expect((await lintDirectory(join(dir, 'packages/web'), { fix: true })).fixes?.declined).toHaveLength(1);
  await symlink('../../../base/a.yaml', join(dir, 'packages/b/1.0.0/a.yaml'));
  expect((await lintDirectory(join(dir, 'packages/b'), { fix: true })).fixes?.declined).toHaveLength(1);
  expect(await readText(dir, 'base/a.yaml')).toBe(BEFORE);
});
