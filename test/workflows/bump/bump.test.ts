import { mkdir, mkdtemp, rm, symlink, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { openWorkingTree } from '../../../src/clients/git/index.ts';
import { Redactor } from '../../../src/secrets/redactor.ts';
import { findBumps } from '../../../src/workflows/bump/bump.ts';
import { editVersion } from '../../../src/workflows/bump/edit-version.ts';
import { parseBumpLimit } from '../../../src/workflows/bump/next-version.ts';
import { buildConfigMap, buildPackageFiles } from '../../support/manifests.ts';

const VERSIONS = ['1.9.0', '1.9.1', '1.10.0', '1.10.1', '2.0.0', '2.1.0-rc.1'];

async function bumps(files, { links = {}, ...request } = {}) {
  const dir = await mkdtemp(join(tmpdir(), 'rungs-bump-'));
  onTestFinished(() => rm(dir, { recursive: true }));
  for (const [path, text] of Object.entries({
    ...buildPackageFiles('web', VERSIONS, () => [buildConfigMap('web')]),
    ...files,
    ...links,
  })) {
    await mkdir(dirname(join(dir, path)), { recursive: true });
    await (path in links ? symlink(text, join(dir, path)) : writeFile(join(dir, path), text));
  }
  const settings = {
    clusterName: 'default',
    redactor: new Redactor(),
    env: process.env,
    sources: { env: process.env, cacheDirectory: join(dir, '.cache') },
  };
  return findBumps(dir, openWorkingTree(dir), { ...request, limit: parseBumpLimit(request) }, settings);
}

test.each([
  ['comments and layout', '# why\nversion:   1.0.0   # pinned\n\nparameters: {version: 1.0.0}\n'],
  ['double quotes', 'version: "1.0.0"\n'],
  ['single quotes', "version: '1.0.0'"],
  ['a leading v', 'version: v1.0.0\n'],
  ['a BOM and CRLF', '\uFEFF# é\r\nname: web\r\nversion: 1.0.0\r\n'],
  ['a flow map', '{name: web, version: 1.0.0}'],
  ['an anchor', 'parameters: {tag: &tag 1.0.0}\nversion: *tag\n'],
  ['a file that sops checks only in its encrypted values', 'version: 1.0.0\nsops: {mac_only_encrypted: true}\n'],
])('an edit keeps %s', (_, text) => {
  expect(editVersion(text, 'web.yaml', '1.10.0')).toBe(text.replace('1.0.0', '1.10.0'));
});

test.each([
  ['web.yaml', 'version: 1.0.0', '>=1.2 <2', 'version: ">=1.2 <2"'],
  ['web.json', '{\n\t"version": 1.9\n}', '1.10', '{\n\t"version": 1.10\n}'],
  ['web.json', '{"version": 1.9}', '1.10.1', '{"version": "1.10.1"}'],
])('quotes are added to %s only where the new value needs them', (file, text, version, edited) => {
  expect(editVersion(text, file, version)).toBe(edited);
});

test('a file whose version sops checks is refused, with the command that does it', () => {
  expect(() => editVersion('version: 1.0.0\nsops: {mac: x}\n', 'web.yaml', '1.1.0')).toThrow(
    `sops set web.yaml '["version"]' '"1.1.0"'`,
  );
});

test.each([
  ['1.9.0', {}, '', '2.0.0'],
  ['1.9.0', { patch: true }, '', '1.9.1'],
  ['1.9.0', { minor: true }, '', '1.10.1'],
  ['1.9.0', { minor: true }, 'skip: [1.10.1]', '1.10.0'],
  ['1.9.0', {}, 'onSkip: refuse', '1.10.1'],
  ['1.9.0', { to: 'v1.10.0' }, '', '1.10.0'],
  ['2.0.0', {}, '', undefined],
  ['1.9', { minor: true }, '', '1.10'],
  ['1.10', { minor: true }, '', undefined],
  ['1.9.x', {}, '', '2.0.x'],
  ['^1.9', {}, '', '^2.0'],
  ['">=1.9 <2"', {}, '', undefined],
])('%s with %j and the rules {%s} becomes %s', async (version, request, rules, expected) => {
  const found = await bumps(
    { 'apps/web.yaml': `version: ${version}\n`, 'packages/web/package.yaml': `upgrade: {${rules}}` },
    request,
  );
  expect([found.bumps[0]?.to, found.problems]).toEqual([expected, []]);
});

test('a version that does not exist is refused', async () => {
  const found = await bumps({ 'apps/web.yaml': 'version: 1.9.0\n' }, { app: 'web', to: '1.11.0' });
  expect(found).toMatchObject({ bumps: [], problems: [{ code: 'UnknownVersion' }] });
});

test('a version behind extends or a symlink is edited once, where it is written, and never for a cluster that was not asked for', async () => {
  const files = {
    'base/web.yaml': 'version: 1.9.0\n',
    'clusters/staging/web.yaml': 'extends: ../../base/web.yaml\n',
    'clusters/edge/web.yaml': 'extends: ../../base/web.yaml\nversion: 1.10.0\n',
  };
  const links = { 'clusters/prod/web.yaml': '../../base/web.yaml' };
  expect((await bumps(files, { links })).bumps.map(({ file }) => file).sort()).toEqual([
    'base/web.yaml',
    'clusters/edge/web.yaml',
  ]);
  expect(await bumps(files, { links, cluster: 'staging' })).toMatchObject({
    bumps: [],
    problems: [{ message: expect.stringContaining('clusters/prod/web.yaml') }],
  });
});

test('a broken file is reported, and holds up no other app', async () => {
  const found = await bumps({ 'apps/web.yaml': 'version: 1.9.0\n', 'apps/bad.yaml': 'version: [' });
  expect(found).toMatchObject({ bumps: [{ app: 'web' }], problems: [{ at: { file: 'apps/bad.yaml' } }] });
});
