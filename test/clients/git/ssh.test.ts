import { readFile, rename, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import type { Repository, RepositoryOptions } from '../../../src/clients/git/index.ts';
import type { TestRepo } from '../../support/git.ts';
import { createSshKey, SSHD, type SshServer, serveSsh } from '../../support/git-ssh.ts';
import { createTemporaryRepo, open, readText } from './fixtures.ts';

describe.skipIf(!SSHD)('over a real sshd', () => {
  let server: SshServer;
  beforeAll(async () => {
    server = await serveSsh();
  });
  afterAll(() => server.stop());

  function connect(repo: TestRepo, options: Partial<RepositoryOptions> = {}): Promise<Repository> {
    return open(repo, { ...server, url: server.url + repo.url, ...options });
  }

  test('fetches, pushes, and finds commits that no ref points at', async () => {
    const repo = await createTemporaryRepo();
    const first = await repo.commit({ a: '1' });
    const second = await repo.commit({ a: '2' });
    const repository = await connect(repo);
    const stale = await repository.listRefs();
    const third = await repo.commit({ a: '3' });
    expect((await repository.fetchSnapshot(undefined, stale)).commit).toBe(third);
    expect(await readText(await repository.fetchTree(first), 'a')).toBe('1');
    expect(await repository.descendsFrom(second, first)).toBe(true);
    await repository.push('out', undefined, new Map([['b', Buffer.from('pushed')]]), 'Push');
    expect(await repo.show('out', 'b')).toBe('pushed');
  });

  test('a path with quotes, spaces and a dollar stays a path', async () => {
    const repo = await createTemporaryRepo();
    const commit = await repo.commit({});
    const path = join(repo.root, "it's $HOME; a repo!");
    await rename(repo.url, path);
    const { branches } = await (await connect(repo, { url: server.url + encodeURI(path) })).listRefs();
    expect(branches.get('main')).toBe(commit);
  });

  test('refuses a changed or unknown host key, and does not learn it', async () => {
    const repo = await createTemporaryRepo();
    const knownHostsFile = join(repo.root, 'known');
    for (const known of [`[127.0.0.1]:${server.port} ${await createSshKey(join(repo.root, 'other'))}\n`, '']) {
      await writeFile(knownHostsFile, known);
      await expect((await connect(repo, { knownHostsFile })).listRefs()).rejects.toThrow(
        /Host key verification failed.*known hosts file/,
      );
      expect(await readFile(knownHostsFile, 'utf8')).toBe(known);
    }
  });

  test('says when the key is not accepted', async () => {
    const repo = await createTemporaryRepo();
    const sshKeyFile = join(repo.root, 'other');
    await createSshKey(sshKeyFile);
    await expect((await connect(repo, { sshKeyFile })).listRefs()).rejects.toThrow(/Permission denied.*SSH key/);
  });
});
