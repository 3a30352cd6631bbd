import { randomBytes } from 'node:crypto';
import { pathToFileURL } from 'node:url';
import { describe, expect, test } from 'vitest';
import type { TestRepo } from '../../support/git.ts';
import { commitMany, createTemporaryRepo, open, readText, serve } from './fixtures.ts';

const noise = (): string => randomBytes(50_000).toString('hex');

describe('a snapshot', () => {
  test.each<[string, (repo: TestRepo) => string | Promise<string>]>([
    ['a bare path', (repo) => repo.url],
    ['a work tree', (repo) => repo.dir],
    ['a file URL', (repo) => pathToFileURL(repo.url).href],
    ['HTTP', async (repo) => (await serve(repo)).repoUrl],
  ])('follows commits and a force-push over %s', async (_, url) => {
    const repo = await createTemporaryRepo();
    const first = await repo.commit({ 'apps/web.yaml': 'one' });
    const repository = await open(repo, { url: await url(repo) });
    const before = await repository.fetchSnapshot(undefined);
    expect(before).toMatchObject({ branch: 'main', commit: first });

    await repo.commit({ 'apps/web.yaml': 'two' });
    expect(await readText((await repository.fetchSnapshot('main')).tree, 'apps/web.yaml')).toBe('two');
    const rewritten = await repo.forcePush({ 'apps/web.yaml': 'three' });
    const after = await repository.fetchSnapshot('main');
    expect([after.commit, await readText(after.tree, 'apps/web.yaml')]).toEqual([rewritten, 'three']);
    expect(await readText(before.tree, 'apps/web.yaml')).toBe('one');
  });

  test('fetches no history at first, then only what is new, and only lists refs when nothing is', async () => {
    const repo = await createTemporaryRepo();
    await repo.commit({ big: noise() });
    await repo.commit({ big: noise() });
    const { repoUrl: url, requests } = await serve(repo);
    const repository = await open(repo, { url });
    await repository.fetchSnapshot('main');
    expect(requests.at(-1)?.bytes).toBeLessThan(70_000);

    await repo.commit({ small: 'x' });
    await repository.fetchSnapshot('main');
    expect(requests.at(-1)?.bytes).toBeLessThan(2000);

    requests.length = 0;
    await repository.fetchSnapshot('main');
    await (await open(repo, { url })).fetchSnapshot('main');
    expect(requests.map(({ method }) => method)).toEqual(['GET', 'POST', 'GET', 'POST']);
    expect(requests.filter(({ hasPack }) => hasPack)).toEqual([]);
  });

  test('follows a branch reset to a commit behind the shallow fetch', async () => {
    const repo = await createTemporaryRepo();
    const old = await repo.commit({ a: 'old', same: 'same' });
    await repo.commit({ a: 'new' });
    const repository = await open(repo);
    await repository.fetchSnapshot('main');
    await repo.git('push', '--force', 'origin', `${old}:main`);
    const { tree } = await repository.fetchSnapshot('main');
    expect([await readText(tree, 'a'), await readText(tree, 'same')]).toEqual(['old', 'same']);
  });

  test('has all files after a merge of a branch that forked behind the shallow fetch', async () => {
    const repo = await createTemporaryRepo();
    const fork = await repo.commit({ a: '1' });
    await repo.commit({ side: 'side' });
    await repo.git('branch', 'side');
    await repo.git('reset', '--hard', fork);
    await repo.git('push', '--force', 'origin', 'main');
    await repo.commit({ a: '2' });
    const repository = await open(repo);
    await repository.fetchSnapshot('main');
    await repo.git('merge', '--no-edit', 'side');
    await repo.commit({ b: '1' });
    const { tree } = await repository.fetchSnapshot('main');
    expect(await Promise.all(['a', 'b', 'side'].map((path) => readText(tree, path)))).toEqual(['2', '1', 'side']);
  });

  test.each([
    [['master', 'other'], 'master'],
    [['deploy', 'rungs-status'], 'deploy'],
  ])('takes a default from %j when HEAD names no branch', async (branches, expected) => {
    const repo = await createTemporaryRepo();
    await repo.git('commit', '--allow-empty', '-m', 'First');
    await repo.git('push', 'origin', ...branches.map((name) => `HEAD:refs/heads/${name}`));
    expect((await (await open(repo)).fetchSnapshot(undefined)).branch).toBe(expected);
  });

  test('says when the repository is empty, and names the branches when one is missing', async () => {
    const repo = await createTemporaryRepo();
    const repository = await open(repo);
    await expect(repository.fetchSnapshot(undefined)).rejects.toThrow('is an empty repository');
    await repo.commit({});
    await expect(repository.fetchSnapshot('prod')).rejects.toThrow(/no branch prod.*: main\./);
  });
});

test('lightweight and annotated tags give their commit and files', async () => {
  const repo = await createTemporaryRepo();
  const first = await repo.commit({ a: '1' });
  await repo.git('tag', 'v1');
  const second = await repo.commit({ a: '2' });
  await repo.git('tag', '-m', 'Two', 'v2');
  await repo.commit({ a: '3' });
  await repo.git('push', '--tags');
  const repository = await open(repo);
  expect(Object.fromEntries((await repository.listRefs()).tags)).toEqual({ v1: first, v2: second });
  const { commit, tree } = await repository.fetchTag('v2');
  expect([commit, await readText(tree, 'a')]).toEqual([second, '2']);
  expect(await readText((await repository.fetchTag('v1')).tree, 'a')).toBe('1');
  await expect(repository.fetchTag('v3')).rejects.toThrow(/no tag v3.*v1, v2/);
});

test.each(['local', 'http'])('history is found from a cold cache over %s', async (transport) => {
  const repo = await createTemporaryRepo();
  const first = await repo.commit({ a: 'first' });
  await commitMany(repo, 50);
  const tip = await repo.commit({ a: 'last' });
  const repository = await open(repo, transport === 'http' ? { url: (await serve(repo)).repoUrl } : {});
  expect(await repository.descendsFrom(tip, first)).toBe(true);
  await repository.fetchSnapshot('main');
  expect(await repository.descendsFrom(tip, first)).toBe(true);
  expect(await repository.descendsFrom(first, tip)).toBe(false);
  expect(await readText(await repository.fetchTree(first), 'a')).toBe('first');
  expect(await repository.fetchTree('1'.repeat(40))).toBeUndefined();
  expect(await repository.descendsFrom(await repo.forcePush(), tip)).toBe(false);
});
