import { mkdir, mkdtempDisposable, symlink, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { formatProblems } from '../../src/api/problem.ts';
import { openWorkingTree } from '../../src/clients/git/index.ts';
import { ConfigReader } from '../../src/config/index.ts';
import { createSopsFixture } from '../secrets/sops-fixture.ts';
import { readProblems, readSingleApp } from './files.ts';

const TENANT_A = { path: 'apps/a', namespaces: ['a'], serviceAccount: 'deployer' };
const TENANTS = [
  TENANT_A,
  { path: 'apps/a/nested', namespaces: ['a'], serviceAccount: 'nested' },
  { path: 'apps/b', namespaces: ['b'], serviceAccount: 'other' },
];
const APP = 'version: 1.0.0\nnamespace: a\n';

const createReader = (): ConfigReader => new ConfigReader({ tenants: TENANTS });

async function readWithSymlinks(files: Record<string, string>, symlinks: Record<string, string>) {
  await using directory = await mkdtempDisposable(join(tmpdir(), 'rungs-test-'));
  for (const [path, content] of Object.entries({ ...files, ...symlinks })) {
    const file = join(directory.path, path);
    await mkdir(dirname(file), { recursive: true });
    await (path in files ? writeFile(file, content) : symlink(content, file));
  }
  const { apps, broken } = await createReader().readApps(openWorkingTree(directory.path), 'apps');
  return { apps, problems: formatProblems(broken.flatMap(({ problems }) => problems)) };
}

test.each([
  ['apps/a/web.yaml', 'deployer'],
  ['apps/a/deep/web.yaml', 'deployer'],
  ['apps/a/nested/web.yaml', 'nested'],
  ['apps/ab/web.yaml', undefined],
])('the longest matching directory gives the account: %s', async (file, expected) => {
  expect((await readSingleApp({ [file]: APP }, createReader())).serviceAccount).toBe(expected);
});

test('an unchanged file yields the same bound app', async () => {
  const [files, reader] = [{ 'apps/a/web.yaml': APP }, createReader()];
  expect(await readSingleApp(files, reader)).toBe(await readSingleApp(files, reader));
});

test("a tenant's file cannot choose another namespace or account", async () => {
  const read = (text: string) => readProblems({ 'apps/a/web.yaml': text }, createReader());
  expect(await read('version: 1.0.0\nnamespace: b\nserviceAccount: admin\n')).toMatch(
    /web.yaml:2 .*the tenant apps\/a may use only a\..*web.yaml:3 .*names the service account admin/s,
  );
  expect(await read('version: 1.0.0')).toContain('web has the namespace web');
  expect(await read(`${APP}serviceAccount: deployer`)).toBe('');
});

test('no app extends a file that another tenant can edit', async () => {
  const read = (file: string, base: string, path: string) =>
    readProblems({ [file]: `${APP}extends: ${path}`, [base]: 'timeout: 1m' }, createReader());
  const refusal = 'read from apps/b/base.yaml, which the tenant apps/b can edit';
  expect(await read('apps/web.yaml', 'apps/b/base.yaml', 'b/base.yaml')).toContain(refusal);
  expect(await read('apps/a/web.yaml', 'apps/b/base.yaml', '../b/base.yaml')).toContain(refusal);
  expect(await read('apps/a/web.yaml', 'apps/base.yaml', '../base.yaml')).toBe('');
  expect(await read('apps/a/web.yaml', 'apps/a/base.yaml', 'base.yaml')).toBe('');
});

test.each([
  [{ 'apps/web.yaml': 'a/.web.yaml' }],
  [{ 'apps/linked': 'a/.hidden' }],
  [{ 'apps/web.yaml': 'a/.link', 'apps/a/.link': '../../shared/web.yaml' }],
  [{ 'apps/web.yaml': '../teams/b/.web.yaml', 'apps/b': '../teams/b' }],
])('no app is read through a symlink into another tenant: %j', async (symlinks) => {
  const targets = ['apps/a/.web.yaml', 'apps/a/.hidden/web.yaml', 'shared/web.yaml', 'teams/b/.web.yaml'];
  const result = await readWithSymlinks(Object.fromEntries(targets.map((file) => [file, APP])), symlinks);
  expect(result).toEqual({ apps: [], problems: expect.stringMatching(/which the tenant apps\/[ab] can edit/) });
});

test("a symlink out of a tenant's directory keeps the tenant's account", async () => {
  const { apps } = await readWithSymlinks({ 'shared/web.yaml': APP }, { 'apps/a/web.yaml': '../../shared/web.yaml' });
  expect(apps).toMatchObject([{ name: 'web', serviceAccount: 'deployer' }]);
});

test("a tenant's app file is not decrypted for it without allowSops", async () => {
  const sops = await createSopsFixture();
  const files = {
    'shared/db.yaml': sops.encrypt('db.yaml', 'parameters: {password: hunter2}\n'),
    'apps/a/web.yaml': `${APP}extends: ../../shared/db.yaml`,
  };
  const createSopsReader = (allowSops: boolean) =>
    new ConfigReader({ env: sops.env, tenants: [{ ...TENANT_A, allowSops }] });
  expect(await readProblems(files, createSopsReader(false))).toContain("may not use Rungs' SOPS key");
  expect((await readSingleApp(files, createSopsReader(true))).parameters).toEqual({ password: 'hunter2' });
});
