import { appendFile, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import type { Repository } from '../../../src/clients/git/index.ts';
import type { TestRepo } from '../../support/git.ts';
import { SSHD, serveSsh } from '../../support/git-ssh.ts';
import { commitMany, createTemporaryRepo, getCacheDirectory, open, readText, serve } from './fixtures.ts';

async function connect(repo: TestRepo, transport: string, version: number): Promise<Repository> {
  if (transport === 'http') return open(repo, { url: (await serve(repo, { onlyVersion0: version === 0 })).repoUrl });
  const server = await serveSsh({ acceptsProtocolV2: version === 2 });
  onTestFinished(() => server.stop());
  return open(repo, { ...server, url: server.url + repo.url });
}

function addPullRefs(repo: TestRepo, commit: string): Promise<void> {
  const lines = Array.from({ length: 20_000 }, (_, index) => `${commit} refs/pull/${index}/head\n`);
  return appendFile(join(repo.url, 'packed-refs'), lines.join(''));
}

test('with 20,000 pull request refs, a poll transfers under 500 bytes in version 2, and over 1 MB in version 0', async () => {
  const repo = await createTemporaryRepo();
  const commit = await repo.commit({ a: '1' });
  await addPullRefs(repo, commit);
  const measurePollBytes = async (onlyVersion0: boolean): Promise<number> => {
    const { repoUrl, requests } = await serve(repo, { onlyVersion0 });
    expect((await (await open(repo, { url: repoUrl })).listRefs()).branches).toEqual(new Map([['main', commit]]));
    return requests.reduce((sum, { bytes }) => sum + bytes, 0);
  };
  expect(await measurePollBytes(false)).toBeLessThan(500);
  expect(await measurePollBytes(true)).toBeGreaterThan(1_000_000);
});

describe.each([
  ['http', 0],
  ['http', 2],
  ['ssh', 0],
  ['ssh', 2],
])('over %s with protocol version %i', (transport, version) => {
  const isSkipped = transport === 'ssh' && !SSHD;

  test.skipIf(isSkipped)('refs, new commits, tags and history are read', async () => {
    const repo = await createTemporaryRepo();
    const first = await repo.commit({ a: 'first' });
    await commitMany(repo, 3);
    const tagged = await repo.commit({ a: 'tagged' });
    await repo.git('tag', '-m', 'One', 'v1');
    await repo.git('push', '--tags');
    const repository = await connect(repo, transport, version);
    const refs = await repository.listRefs();
    expect(refs).toMatchObject({ head: 'main', tags: new Map([['v1', tagged]]) });
    await repository.fetchSnapshot(undefined, refs);
    const tip = await repo.commit({ a: 'last' });
    expect(await readText((await repository.fetchSnapshot(undefined)).tree, 'a')).toBe('last');
    expect(await readText((await repository.fetchTag('v1', refs)).tree, 'a')).toBe('tagged');
    expect(await repository.descendsFrom(tip, first)).toBe(true);
    expect(await readText(await repository.fetchTree(first), 'a')).toBe('first');
    expect(await repository.fetchTree('1'.repeat(40))).toBeUndefined();
  });

  test.skipIf(isSkipped)("the server's side-band error is in the message", async () => {
    const repo = await createTemporaryRepo();
    await repo.commit({ a: '1' });
    const blob = await repo.git('rev-parse', 'HEAD:a');
    await rm(join(repo.url, 'objects', blob.slice(0, 2), blob.slice(2)));
    await expect((await connect(repo, transport, version)).fetchSnapshot('main')).rejects.toThrow(
      new RegExp(`fatal: .*${blob}.*possible repository corruption`),
    );
  });
});

test.skipIf(!SSHD)('over ssh, version 2 is used if the server accepts it', async () => {
  const repo = await createTemporaryRepo();
  const unreachable = await repo.commit({ a: '2' });
  await repo.forcePush({ a: '3' });
  // Only in version 2 does git serve a commit that no ref reaches.
  expect(await readText(await (await connect(repo, 'ssh', 2)).fetchTree(unreachable), 'a')).toBe('2');
  await rm(getCacheDirectory(repo), { recursive: true });
  expect(await (await connect(repo, 'ssh', 0)).fetchTree(unreachable)).toBeUndefined();
});
