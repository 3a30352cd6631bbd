import { symlink } from 'node:fs/promises';
import { join, relative } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect, test } from 'vitest';
import { FatalError } from '../../../src/api/problem.ts';
import { describeCheckout, getRepositoryIdentity } from '../../../src/clients/git/index.ts';
import { createTemporaryRepo } from './fixtures.ts';

test.each([
  ['https://git.example.com/acme/Fleet', 'git.example.com/acme/Fleet'],
  ['https://user:p%40ss@Git.Example.com:443/acme/Fleet.git/', 'git.example.com/acme/Fleet'],
  ['ssh://git@GIT.example.com:22/acme/Fleet.git', 'git.example.com/acme/Fleet'],
  ['git@git.example.com:acme/Fleet.git', 'git.example.com/acme/Fleet'],
  ['git.example.com:/acme/Fleet/.git', 'git.example.com/acme/Fleet'],
  ['http://git.example.com:8080/acme/Fleet', 'git.example.com:8080/acme/Fleet'],
  ['ssh://git@[::1]/fleet', '[::1]/fleet'],
  ['ssh://git@ssh.github.com:443/Acme/Fleet.git', 'github.com/acme/fleet'],
  ['git@ssh.dev.azure.com:v3/acme/ops/fleet', 'dev.azure.com/acme/ops/fleet'],
  ['https://acme@dev.azure.com/acme/ops/_git/fleet', 'dev.azure.com/acme/ops/fleet'],
])('%s is %s', (url, identity) => {
  expect(getRepositoryIdentity(url)).toBe(identity);
});

test('every URL of a local repository has the same identity', async () => {
  const { root, url, dir } = await createTemporaryRepo();
  await symlink(url, join(root, 'link'));
  const spellings = [`${url}/`, pathToFileURL(url).href, relative('.', url), join(root, 'link'), join(root, 'remote')];
  expect(new Set(spellings.map(getRepositoryIdentity))).toEqual(new Set([url]));
  expect(getRepositoryIdentity(join(dir, '.git'))).toBe(getRepositoryIdentity(dir));
});

test.each([
  '',
  'ftp://user:hunter2@example.com/x',
  'https://user:hunter2/x@example.com/x',
  'https://user:123/hunter2@example.com/x',
  'user:hunter2@example.com/x',
  'ssh://-V/x',
  '-V:x',
  'ssh://-V@example.com/x',
  'example.com:--help',
  'a$b:x',
])('%j is refused, and no credential is shown', (url) => {
  expect(() => getRepositoryIdentity(url)).toThrow(FatalError);
  expect(() => getRepositoryIdentity(url)).not.toThrow('hunter2');
});

test('a checkout is described at its root, also when unborn, linked or detached', async () => {
  const repo = await createTemporaryRepo();
  const remoteUrl = repo.url;
  expect(await describeCheckout(repo.dir)).toEqual({ remoteUrl, branch: 'main' });
  const commit = await repo.commit({ 'apps/web.yaml': '' });
  expect(await describeCheckout(join(repo.dir, 'apps'))).toBeUndefined();
  await repo.git('worktree', 'add', '-b', 'feature/x', '../linked');
  expect(await describeCheckout(join(repo.root, 'linked'))).toEqual({ remoteUrl, branch: 'feature/x', commit });
  await repo.git('checkout', '--detach');
  await repo.git('remote', 'set-url', 'origin', '../remote.git');
  expect(await describeCheckout(repo.dir)).toEqual({ remoteUrl, commit });
});
