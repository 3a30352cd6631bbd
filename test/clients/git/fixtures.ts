import { execFileSync } from 'node:child_process';
import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import type { Tree } from '../../../src/api/tree.ts';
import { openRepository, type Repository, type RepositoryOptions } from '../../../src/clients/git/index.ts';
import { buildGitEnv, createRepo, type TestRepo } from '../../support/git.ts';
import { type GitServer, type GitServerOptions, serveGit } from '../../support/git-server.ts';

export async function createTemporaryRepo(): Promise<TestRepo> {
  const repo = await createRepo();
  onTestFinished(() => repo.remove());
  return repo;
}

export async function serve(repo: TestRepo, options?: GitServerOptions): Promise<GitServer & { repoUrl: string }> {
  const server = await serveGit(repo.root, options);
  onTestFinished(() => server.stop());
  return { ...server, repoUrl: `${server.url}/remote.git` };
}

export function getCacheDirectory(repo: TestRepo): string {
  return join(repo.root, 'cache');
}

export async function open(repo: TestRepo, options: Partial<RepositoryOptions> = {}): Promise<Repository> {
  const repository = await openRepository({
    url: repo.url,
    env: process.env,
    cacheDirectory: getCacheDirectory(repo),
    ...options,
  });
  onTestFinished(() => repository.close());
  return repository;
}

export async function readText(tree: Tree | undefined, path: string): Promise<string | undefined> {
  const bytes = await tree?.read(path);
  return bytes && Buffer.from(bytes).toString();
}

/** Makes commits on top of HEAD without pushing them, each with its number in the file `count`. Oldest first. */
export async function commitMany(repo: TestRepo, count: number): Promise<string[]> {
  const commits = Array.from({ length: count }, (_, index) => {
    const from = index === 0 ? 'from refs/heads/main^0\n' : '';
    return `commit refs/heads/main\ncommitter T <t@example.com> now\ndata 0\n${from}M 644 inline count\ndata <<.\n${index}\n.\n`;
  });
  execFileSync('git', ['fast-import', '--quiet', '--date-format=now'], {
    cwd: repo.dir,
    env: buildGitEnv(),
    input: commits.join('\n'),
  });
  await repo.git('reset', '--hard');
  return (await repo.git('rev-list', '--reverse', `-${count}`, 'HEAD')).split('\n');
}

export async function listCachedFiles(repo: TestRepo): Promise<string[]> {
  const entries = await readdir(getCacheDirectory(repo), { recursive: true, withFileTypes: true });
  return entries.filter((entry) => entry.isFile()).map((entry) => join(entry.parentPath, entry.name));
}
