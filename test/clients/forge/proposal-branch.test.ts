import { copyFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { ProposalBranches } from '../../../src/clients/forge/index.ts';
import type { RepositoryOptions } from '../../../src/clients/git/index.ts';
import { LocalGit } from '../../../src/clients/git/index.ts';
import type { TestRepo } from '../../support/git.ts';
import { SSHD, serveSsh } from '../../support/git-ssh.ts';
import { createTemporaryRepo, getCacheDirectory, serve } from '../git/fixtures.ts';

function createBranches(repo: TestRepo, access: Omit<RepositoryOptions, 'cacheDirectory'>): ProposalBranches {
  const git = new LocalGit(repo.dir, process.env);
  onTestFinished(() => git.close());
  return new ProposalBranches(git, { ...access, env: process.env, cacheDirectory: getCacheDirectory(repo) });
}

test('the token goes with the user name that the URL gives', async () => {
  const repo = await createTemporaryRepo();
  const commit = await repo.commit({ a: '1' });
  const { repoUrl, requests } = await serve(repo, { token: 'secret' });
  const branches = createBranches(repo, { url: repoUrl.replace('//', '//alice@'), token: 'secret' });
  expect(await branches.fetch('main')).toBe(commit);
  expect(requests[0]?.authorization).toBe(`Basic ${btoa('alice:secret')}`);
});

test.skipIf(!SSHD)('the SSH key and the known hosts may be in files with spaces and % in their names', async () => {
  const repo = await createTemporaryRepo();
  const commit = await repo.commit({ a: '1' });
  const server = await serveSsh();
  onTestFinished(() => server.stop());
  const [sshKeyFile, knownHostsFile] = [join(repo.root, "Al's 100% key"), join(repo.root, "Al's 100% hosts")];
  await copyFile(server.sshKeyFile, sshKeyFile);
  await copyFile(server.knownHostsFile, knownHostsFile);
  expect(await createBranches(repo, { url: server.url + repo.url, sshKeyFile, knownHostsFile }).fetch('main')).toBe(
    commit,
  );
});

test('a branch is found among more than a megabyte of names', async () => {
  const repo = await createTemporaryRepo();
  const commit = await repo.commit({ a: '1' });
  const refs = Array.from({ length: 6000 }, (_, n) => `${commit} refs/heads/${String(n).padStart(200, '0')}\n`);
  await writeFile(join(repo.url, 'packed-refs'), refs.join(''));
  expect(await createBranches(repo, { url: repo.url }).fetch('main')).toBe(commit);
});

test('a bump uses the Bearer scheme and the configured author', async () => {
  const repo = await createTemporaryRepo();
  const base = await repo.commit({ a: '1' });
  const { repoUrl, requests } = await serve(repo);
  const author = { name: 'Deploy Bot', email: 'bot@example.com' };
  const branches = createBranches(repo, { url: repoUrl, token: 'secret', authScheme: 'bearer', author });
  await branches.fetch('main');
  expect(requests[0]?.authorization).toBe('Bearer secret');
  const commit = await branches.commit(base, [{ file: 'a', text: '2' }], 'Bump');
  expect(await repo.git('log', '-1', '--format=%an %ae %cn %ce', commit)).toBe(
    'Deploy Bot bot@example.com Deploy Bot bot@example.com',
  );
  expect(await branches.isReplaceable(commit, base)).toBe(true);
  expect(await createBranches(repo, { url: repoUrl }).isReplaceable(commit, base)).toBe(false);
});
