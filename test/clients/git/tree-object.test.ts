import { expect, onTestFinished, test } from 'vitest';
import { LocalGit } from '../../../src/clients/git/index.ts';
import { encodeTree, MODES, parseTree } from '../../../src/clients/git/tree-object.ts';
import { createTemporaryRepo, open, readText } from './fixtures.ts';

const OID = 'ab'.repeat(20);

test.each([OID, 'ab'.repeat(32)])('a tree with the oid %s round-trips in git order', (oid) => {
  const entries = [
    { mode: MODES.file, name: 'a.yaml', oid },
    { mode: MODES.directory, name: 'a', oid },
    { mode: MODES.symlink, name: 'é b', oid },
  ];
  expect(parseTree(oid, encodeTree(entries.toReversed()))).toEqual(entries);
});

test.each(['', '.', '..', '.GIT', 'a/b', 'a\\b'])('the entry name %j is rejected', (name) => {
  expect(() => parseTree(OID, encodeTree([{ mode: MODES.file, name, oid: OID }]))).toThrow('unsafe entry');
});

test('a truncated tree is rejected', () => {
  const content = encodeTree([{ mode: MODES.file, name: 'a', oid: OID }]);
  for (let length = 1; length < content.length; length++) {
    expect(() => parseTree(OID, content.subarray(0, length))).toThrow('malformed');
  }
});

test('a checkout and a fetched pack give the same tree', async () => {
  const repo = await createTemporaryRepo();
  await repo.commit({ 'apps/web.yaml': 'web', '.github/a.yml': 'a' });
  const { commit, tree: fetched } = await (await open(repo)).fetchSnapshot(undefined);
  const git = new LocalGit(repo.dir, process.env);
  onTestFinished(() => git.close());
  const local = await git.readCommitTree(commit);
  expect(await readText(local, 'apps/web.yaml')).toBe('web');
  expect(await local?.id('')).toBe(await fetched.id(''));
});
