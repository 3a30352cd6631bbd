import { mkdir, readdir, rm, truncate, utimes, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { commitMany, createTemporaryRepo, getCacheDirectory, listCachedFiles, open, readText } from './fixtures.ts';

test.each<[string, (file: string) => Promise<void>]>([
  ['missing', (file) => rm(file)],
  ['cut short', (file) => truncate(file, 10)],
  ['overwritten', (file) => writeFile(file, 'x'.repeat(40))],
])('any one cached file that is %s is fetched again', async (_, harm) => {
  const repo = await createTemporaryRepo();
  await repo.commit({ a: '1' });
  await (await open(repo)).fetchSnapshot('main');
  const files = await listCachedFiles(repo);
  expect(files.length).toBeGreaterThan(2);
  for (const file of files) {
    await harm(file);
    expect(await readText((await (await open(repo)).fetchSnapshot('main')).tree, 'a')).toBe('1');
  }
});

test('a cache directory that is not writable causes no failure', async () => {
  const repo = await createTemporaryRepo();
  const commit = await repo.commit({});
  await writeFile(getCacheDirectory(repo), 'a file in the way');
  expect((await (await open(repo)).fetchSnapshot('main')).commit).toBe(commit);
});

test('several users of one cache directory each read the right files', async () => {
  const repo = await createTemporaryRepo();
  const users = await Promise.all([open(repo), open(repo)]);
  for (const text of ['1', '2', '3']) {
    await repo.commit({ a: text });
    const snapshots = await Promise.all([...users, await open(repo)].map((user) => user.fetchSnapshot('main')));
    for (const { tree } of snapshots) expect(await readText(tree, 'a')).toBe(text);
  }
});

test('old packs leave the disk, and a tree from before stays readable', async () => {
  const repo = await createTemporaryRepo();
  await repo.commit({ 'deep/a': 'first' });
  const repository = await open(repo);
  const first = await repository.fetchSnapshot('main');
  const commits = await commitMany(repo, 66);
  await repo.git('push', 'origin', 'main');
  for (const commit of commits) {
    await repository.fetchSnapshot('main', { branches: new Map([['main', commit]]), tags: new Map() });
  }
  expect((await listCachedFiles(repo)).length).toBeLessThan(12);
  expect(await readdir(join(getCacheDirectory(repo), 'git'))).toHaveLength(1);
  await rm(getCacheDirectory(repo), { recursive: true });
  expect(await readText(first.tree, 'deep/a')).toBe('first');
});

test('the oldest entries are evicted when there are too many', async () => {
  const repo = await createTemporaryRepo();
  await repo.commit({});
  for (let index = 0; index < 110; index++) {
    const entry = join(getCacheDirectory(repo), 'git', `old-${index}`);
    await mkdir(entry, { recursive: true });
    await utimes(entry, index, index);
  }
  await (await open(repo)).fetchSnapshot('main');
  const cacheEntries = await readdir(join(getCacheDirectory(repo), 'git'));
  expect(cacheEntries).toHaveLength(100);
  expect(cacheEntries).not.toContain('old-10');
  expect(await listCachedFiles(repo)).not.toEqual([]);
});
