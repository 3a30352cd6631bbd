import { chmod, mkdir, symlink, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { ValidationError } from '../../../src/api/problem.ts';
import type { Tree } from '../../../src/api/tree.ts';
import { createMemoryTree, openWorkingTree } from '../../../src/clients/git/index.ts';
import type { TestRepo } from '../../support/git.ts';
import { createTemporaryRepo, open, readText } from './fixtures.ts';

async function withLinks(files: Record<string, string>, links: Record<string, string>): Promise<TestRepo> {
  const repo = await createTemporaryRepo();
  await writeFile(join(repo.root, 'outside'), 'private');
  for (const [path, target] of Object.entries(links)) {
    await mkdir(dirname(join(repo.dir, path)), { recursive: true });
    await symlink(target, join(repo.dir, path));
  }
  await repo.commit(files);
  return repo;
}

const committed = async (repo: TestRepo): Promise<Tree> => (await (await open(repo)).fetchSnapshot('main')).tree;

describe.each([
  ['a commit', committed],
  ['a working tree', async (repo: TestRepo) => openWorkingTree(repo.dir)],
])('%s', (_, treeOf) => {
  test('follows symlinks inside it, and has the ids of the same content in memory', async () => {
    const repo = await withLinks(
      { 'base/deep/a.yaml': 'a', 'base/b.yaml': 'b' },
      { 'v/1': '../base/deep', 'v/b.yaml': '1/../b.yaml' },
    );
    await mkdir(join(repo.dir, 'base/empty'));
    await chmod(join(repo.dir, 'base/b.yaml'), 0o755);
    await repo.commit({});
    const tree = await treeOf(repo);
    expect(await tree.list('v')).toEqual([
      { name: '1', kind: 'directory' },
      { name: 'b.yaml', kind: 'file' },
    ]);
    expect(await readText(tree, 'v/1/a.yaml')).toBe('a');
    expect(await Promise.all([tree.read('v'), tree.list('v/b.yaml'), tree.id('no'), tree.id('.git')])).toEqual(
      Array(4).fill(undefined),
    );

    const files = Object.entries({ 'v/b.yaml': 'b', 'v/1/a.yaml': 'a', 'base/deep/a.yaml': 'a', './base/b.yaml': 'b' });
    const memory = createMemoryTree(new Map(files.map(([path, text]) => [path, Buffer.from(text)])));
    for (const path of ['', 'v', 'v/1', 'v/b.yaml']) expect(await tree.id(path)).toBe(await memory.id(path));
  });

  test('refuses what leads outside, loops or dangles when it is read, and only then', async () => {
    const links = { up: '../outside', absolute: tmpdir(), self: 'self', gone: 'nothing', 'a/b': '../b', 'b/a': '../a' };
    const tree = await treeOf(await withLinks({ fine: 'fine' }, links));
    expect(await tree.list('')).toHaveLength(7);
    expect(await tree.id('')).toMatch(/^[\da-f]{40}$/);
    for (const path of ['up', 'absolute/x', '../outside', '/fine'])
      await expect(tree.read(path)).rejects.toThrow('outside the repository');
    await expect(tree.read('self')).rejects.toThrow('leads back to itself');
    await expect(tree.list('a/b/a')).rejects.toThrow('leads back to itself');
    await expect(tree.read('gone')).rejects.toThrow(ValidationError);
  });

  test('refuses submodules and LFS pointers by name', async () => {
    const repo = await createTemporaryRepo();
    await repo.git('init', 'vendor');
    await repo.git('-C', 'vendor', 'commit', '--allow-empty', '-m', 'First');
    await repo.commit({ 'big.yaml': 'version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n' });
    const tree = await treeOf(repo);
    await expect(tree.list('vendor')).rejects.toThrow('submodule');
    await expect(tree.read('big.yaml')).rejects.toThrow('Git LFS');
  });

  test('refuses to compute an id through symlinks that multiply', async () => {
    const levels = Array.from({ length: 30 }, (_, level) =>
      ['x', 'y'].map((name) => [`${level}/${name}`, `../${level + 1}`]),
    );
    const tree = await treeOf(await withLinks({ '30/end': '' }, Object.fromEntries(levels.flat())));
    await expect(tree.id('0')).rejects.toThrow('directory symlinks');
  });
});

test("a directory's id changes with what its symlink leads to, and with nothing else", async () => {
  const repo = await withLinks({ shared: '1', 'plain/a': 'a' }, { 'linked/deep/a': '../../shared' });
  const repository = await open(repo);
  const ids = async (): Promise<unknown[]> => {
    const { tree } = await repository.fetchSnapshot('main');
    return [await tree.id('plain'), await tree.id('linked')];
  };
  const [plain, linked] = await ids();
  await repo.commit({ shared: '2' });
  expect(await ids()).toEqual([plain, expect.not.stringMatching(String(linked))]);
});
