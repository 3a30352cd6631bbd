import { execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import { expect, onTestFinished, test, vi } from 'vitest';
import { computeBlobId } from '../../../src/clients/git/index.ts';
import { ObjectStore } from '../../../src/clients/git/store.ts';
import { buildGitEnv } from '../../support/git.ts';
import { createTemporaryRepo } from './fixtures.ts';

test.each([
  ['by offset', ['--delta-base-offset']],
  ['by id', []],
])('files that git stores as deltas are reconstructed, with their bases referenced %s', async (_, flags) => {
  const repo = await createTemporaryRepo();
  const store = new ObjectStore();
  const lookUp = vi.spyOn(LRUCache.prototype, 'get');
  onTestFinished(() => lookUp.mockRestore());
  const [start, end] = [randomBytes(50_000).toString('hex'), randomBytes(50_000).toString('hex')];
  const texts = ['', 'short'];
  for (const round of [1, 2]) {
    texts.push(...Array.from({ length: 30 }, (_, n) => start + `${round} `.repeat(n * 20) + end.slice(n)));
    await repo.commit(Object.fromEntries(texts.map((text, n) => [`file-${n}`, text])));
    const input = round === 1 ? 'HEAD\n' : 'HEAD\n^HEAD~1\n';
    const options = { cwd: repo.dir, env: buildGitEnv(), input };
    const pack = execFileSync('git', ['pack-objects', '--quiet', '--revs', '--stdout', ...flags], options);
    // Whole, each file takes 100 kB.
    expect(pack.length).toBeLessThan(300_000);
    await store.addPack(pack);
    for (const text of [...texts, ...texts, ...texts])
      expect(String(await store.readObject(computeBlobId(Buffer.from(text))))).toBe(text);
  }
  // Fails if a release of isomorphic-git stops using the delta base cache.
  expect(lookUp).toHaveReturnedWith(expect.objectContaining({ type: 'blob' }));
});
