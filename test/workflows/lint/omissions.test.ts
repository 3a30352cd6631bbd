import { expect, onTestFinished, test } from 'vitest';
import { serveFiles } from '../../support/file-server.ts';
import { buildConfigMap, type Files, lintFiles, summarizeProblems } from './support.ts';

const MANIFEST = buildConfigMap('web', 'a: b');
const VERSION_DIRECTORY = 'packages/web/1.0.0';
const BASE = { 'apps/web.yaml': 'version: 1.0.0\n', [`${VERSION_DIRECTORY}/a.yaml`]: MANIFEST };

async function summarizeLint(files: Files): Promise<string[]> {
  return summarizeProblems(await lintFiles(files));
}

function buildHook(name: string, event = 'pre-upgrade', kind = 'Job'): string {
  const apiVersion = kind === 'Job' ? 'batch/v1' : 'v1';
  return `apiVersion: ${apiVersion}\nkind: ${kind}\nmetadata: {name: ${name}, annotations: {helm.sh/hook: ${event}}}\n`;
}

/** Versions 1.0.0, 1.1.0 and 1.1.1, of which an upgrade steps over 1.1.0. */
function buildHookPackage(getHook: (version: string) => string | false): Files {
  return Object.fromEntries(
    ['1.0.0', '1.1.0', '1.1.1'].map((version) => [
      `packages/web/${version}/a.yaml`,
      `${MANIFEST}---\n${getHook(version) || ''}`,
    ]),
  );
}

test.each([
  [`${VERSION_DIRECTORY}/b.yaml`, ''],
  [`${VERSION_DIRECTORY}/nested/b.json`, ' \r\n\t'],
  [`${VERSION_DIRECTORY}/b.yaml`, '\ufeff'],
  [`${VERSION_DIRECTORY}/templates/b.yaml`, '\n'],
  ['packages/web/templates/b.yaml', ''],
  ['packages/web/package.yaml', '\ufeff\n'],
])('%s with the content %j is an error, and with a comment is none', async (file, text) => {
  expect(await summarizeLint({ ...BASE, [file]: text })).toEqual([`error InvalidFile ${file}:`]);
  expect(await summarizeLint({ ...BASE, [file]: '# Intentionally empty.\n' })).toEqual([]);
});

test('an empty download is an error', async () => {
  const server = await serveFiles({ '/1.0.0/a.yaml': MANIFEST, '/1.0.0/b.yaml': '' });
  onTestFinished(() => server.stop());
  const urls = ['a', 'b'].map((name) => `${server.url}/{version}/${name}.yaml`);
  const files = { 'packages/web/package.yaml': JSON.stringify({ source: { urls, versions: ['1.0.0'] } }) };
  expect(summarizeProblems(await lintFiles(files, { remote: true }))).toEqual([
    'error InvalidFile web@1.0.0/02-b.yaml:',
  ]);
});

test("a kustomization's empty resource is an error, and a generator's empty input is none", async () => {
  const kustomization = 'resources: [a.yaml, b.yaml]\nconfigMapGenerator: [{name: c, envs: [c.env], files: [d.yaml]}]';
  const files = { 'kustomization.yaml': kustomization, 'b.yaml': '', 'c.env': '', 'd.yaml': '', 'unlisted.yaml': '' };
  const entries = Object.entries(files).map(([name, text]) => [`${VERSION_DIRECTORY}/${name}`, text]);
  expect(await summarizeLint({ ...BASE, ...Object.fromEntries(entries) })).toEqual([
    `error InvalidFile ${VERSION_DIRECTORY}/b.yaml:`,
  ]);
});

test("a chart's empty template is an error, and empty values or a template that renders nothing are none", async () => {
  const files = {
    'Chart.yaml': 'apiVersion: v2\nname: web\nversion: 1.0.0\n',
    'values.yaml': '',
    'templates/a.yaml': MANIFEST,
    'templates/b.yaml': '',
    'templates/c.yaml': '{{ if false }}a{{ end }}',
    'templates/NOTES.txt': '',
  };
  const entries = Object.entries(files).map(([name, text]) => [`${VERSION_DIRECTORY}/${name}`, text]);
  expect(await summarizeLint(Object.fromEntries(entries))).toEqual([
    `error InvalidFile ${VERSION_DIRECTORY}/templates/b.yaml:`,
  ]);
});

test.each([
  [`${VERSION_DIRECTORY}/m.yam`, MANIFEST],
  [`${VERSION_DIRECTORY}/nested/m`, '{"apiVersion": "v1", "kind": "ConfigMap"}'],
  ['packages/web/templates/m.yaml.tpl', MANIFEST],
  ['packages/web/package.yam', 'upgrade: {step: every}'],
  ['apps/db.yam', 'version: 1.0.0'],
])('the ignored file %s is a warning', async (file, text) => {
  expect(await summarizeLint({ ...BASE, [file]: text })).toEqual([`warning InvalidFile ${file}:`]);
});

test('documentation, hidden files and other text are not reported as ignored', async () => {
  const files = { 'README.md': MANIFEST, '.m.yam': MANIFEST, LICENSE: 'Any kind: of text' };
  const entries = Object.entries(files).map(([name, text]) => [`${VERSION_DIRECTORY}/${name}`, text]);
  expect(await summarizeLint({ ...BASE, ...Object.fromEntries(entries) })).toEqual([]);
});

test.each([
  ['', 'error'],
  ['suspend: true', 'warning'],
])('a dependsOn that names no app is reported once, with %j', async (setting, severity) => {
  const files = { ...BASE, 'apps/web.yaml': `version: 1.0.0\ndependsOn: [db]\n${setting}` };
  expect(await summarizeLint(files)).toEqual([`${severity} Requirement apps/web.yaml:2`]);
});

test('a hook that only a stepped-over patch has is a warning, until the package stops at or skips it', async () => {
  const files = buildHookPackage((version) => version === '1.1.0' && buildHook('migrate'));
  expect((await lintFiles(files)).problems).toMatchObject([
    { warning: true, message: expect.stringMatching(/Job\/migrate of 1\.1\.0 does not run.* 1\.0\.0 to 1\.1\.1/) },
  ]);
  for (const key of ['stops', 'skip'])
    expect(await summarizeLint({ ...files, 'packages/web/package.yaml': `upgrade: {${key}: ["1.1.0"]}` })).toEqual([]);
});

test.each<[string, (version: string) => string | false]>([
  ['is in every version', () => buildHook('migrate')],
  ['has the version in its name', (version) => buildHook(`migrate-${version.replaceAll('.', '-')}`)],
  ['ran at the version before', (version) => version !== '1.1.1' && buildHook('migrate')],
  ['runs only at install', (version) => version === '1.1.0' && buildHook('seed', 'pre-install')],
  ['is a ServiceAccount', (version) => version === '1.1.0' && buildHook('migrate', 'pre-upgrade', 'ServiceAccount')],
])('a hook that %s is not reported as stepped over', async (_, getHook) => {
  expect(await summarizeLint(buildHookPackage(getHook))).toEqual([]);
});
