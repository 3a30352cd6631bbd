import { expect, test } from 'vitest';
import { buildGitSettings } from '../../src/cli/settings.ts';
import { createTemporaryRepo, open, serve } from '../clients/git/fixtures.ts';

test('a push uses --git-auth-scheme and --git-author', async () => {
  const repo = await createTemporaryRepo();
  await repo.commit({ a: '1' });
  const { repoUrl, requests } = await serve(repo);
  const flags = {
    repo: repoUrl,
    gitToken: 'hunter2',
    gitAuthScheme: 'bearer',
    gitAuthor: 'Deploy Bot <bot@example.com>',
  };
  const repository = await open(repo, buildGitSettings({ ...flags, cacheDir: `${repo.root}/cache` }));
  await repository.push('status', undefined, new Map([['a', Buffer.from('a')]]), 'Status');
  expect(new Set(requests.map(({ authorization }) => authorization))).toEqual(new Set(['Bearer hunter2']));
  expect(await repo.git('--git-dir', repo.url, 'log', '--format=%an %ae %cn %ce', 'status')).toBe(
    'Deploy Bot bot@example.com Deploy Bot bot@example.com',
  );
});

test.each(['bot@example.com', '<bot@example.com>', 'Bot <bot>', 'A\nB <bot@example.com>'])(
  '--git-author %j is rejected',
  (gitAuthor) => {
    expect(() => buildGitSettings({ repo: '.', gitAuthor })).toThrow('--git-author is');
  },
);
