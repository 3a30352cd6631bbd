import { expect, test } from 'vitest';
import { ConfigReader } from '../../src/config/index.ts';
import { readProblems, readSingleApp } from './files.ts';

test('`path` takes the place of `version`', async () => {
  const app = await readSingleApp({ 'apps/web.yaml': 'path: ./manifests/web/\nreleaseName: shop.web\n' });
  expect(app).toMatchObject({ path: 'manifests/web', version: 'unversioned', releaseName: 'shop.web' });
});

test.each([
  ['path: manifests/web\nversion: 1.0.0', 'version and path are both set'],
  ['path: a/../../web', 'is not a directory inside the repository'],
  ['path: /etc', 'is not a directory inside the repository'],
  ['path: .', 'is not a directory inside the repository'],
  ['releaseName: Web\nversion: 1.0.0', 'is not a valid name'],
])('%j is refused', async (text, expected) => {
  expect(await readProblems({ 'apps/web.yaml': text })).toMatch(new RegExp(`web.yaml:1 .*${expected}`));
});

test("`path` cannot name another tenant's directory", async () => {
  const reader = new ConfigReader({ tenants: [{ path: 'teams/a', namespaces: ['a'], serviceAccount: 'deployer' }] });
  const files = { 'apps/web.yaml': 'path: teams/a/web\n', 'teams/a/web/all.yaml': '{}' };
  expect(await readProblems(files, reader)).toContain('which the tenant teams/a can edit');
});
