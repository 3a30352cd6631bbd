import { chmod, mkdir, readFile, rm, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { parse } from 'yaml';
import { FatalError, ValidationError } from '../../src/api/problem.ts';
import type { AppStatus } from '../../src/api/status.ts';
import { checkStatusBranch, StatusBranch, type StatusBranchOptions } from '../../src/reporting/status-branch/index.ts';
import { createTemporaryRepo, open, serve } from '../clients/git/fixtures.ts';
import type { TestRepo } from '../support/git.ts';

const BRANCH = 'rungs-status';
const WAIT = { timeout: 60_000 };

function buildStatus(app: string, fields: Partial<AppStatus> = {}): AppStatus {
  return { app, phase: 'Synced', installed: '1.2.3', remaining: [], message: '', steps: [], ...fields };
}

async function openStatusBranch(
  repo: TestRepo,
  options: Partial<StatusBranchOptions> & { url?: string } = {},
): Promise<StatusBranch> {
  const repository = await open(repo, { url: options.url ?? repo.url });
  const defaults = { branch: BRANCH, cluster: 'prod', debounceMs: 60_000, onError: () => undefined };
  const branch = new StatusBranch(repository, { ...defaults, ...options });
  onTestFinished(() => branch.close());
  return branch;
}

async function publish(branch: StatusBranch, ...statuses: AppStatus[]): Promise<void> {
  for (const each of statuses) branch.set(each);
  await branch.flush();
}

/** Replaces the status branch with a history that holds these files. */
async function overwrite(repo: TestRepo, files: Record<string, string>): Promise<void> {
  await repo.git('push', '--force', 'origin', `${await repo.forcePush(files)}:refs/heads/${BRANCH}`);
}

describe('writing', () => {
  test('starts its own history, with descriptive commits that pass git fsck', async () => {
    const repo = await createTemporaryRepo();
    await repo.commit({ 'apps/web.yaml': '' });
    const branch = await openStatusBranch(repo);
    expect(await branch.read()).toEqual(new Map());
    await publish(branch, buildStatus('web'), buildStatus('web-db'));
    await publish(branch, buildStatus('web', { phase: 'Progressing', attempted: '1.3.1' }));
    await publish(branch, buildStatus('web', { installed: '1.3.1' }));
    branch.remove('web-db');
    await publish(branch);
    await publish(await openStatusBranch(repo, { cluster: 'prod-eu' }), buildStatus('web'));

    expect(await repo.log(BRANCH)).toEqual([
      'prod-eu: web 1.2.3 Synced [skip ci]',
      'prod: web-db removed [skip ci]',
      'prod: web 1.2.3 -> 1.3.1 Synced [skip ci]',
      'prod: web 1.2.3 -> 1.3.1 Progressing [skip ci]',
      'prod: web 1.2.3 Synced, web-db 1.2.3 Synced [skip ci]',
    ]);
    expect(await repo.git('-C', repo.url, 'fsck', '--strict')).toBe('');
    expect(await repo.git('-C', repo.url, 'ls-tree', '-r', '--name-only', BRANCH, 'prod', 'apps')).toBe(
      'prod/README.md\nprod/web.yaml',
    );
    expect(await branch.listClusters()).toEqual(['prod', 'prod-eu']);
    expect(await branch.readUpdateTime('prod')).toMatch(/^\d{4}-.*Z$/);
    expect(await branch.readUpdateTime('absent')).toBeUndefined();
  });

  test('keeps every value and its type, for Rungs and for other YAML readers', async () => {
    const repo = await createTemporaryRepo();
    const pinned = { big: 9007199254740993n, no: 'no', octal: '010', huge: 1e21, nested: { list: [1.5, null, true] } };
    const steps = [
      { version: '1.10', commit: '1234e56', started: '2025-01-01T00:00:00Z', finished: '2025-01-01T00:01:00Z' },
    ];
    const full = buildStatus('web', {
      installed: '1.10',
      target: '2',
      remaining: ['2'],
      message: 'a: b\n  c ',
      pinned,
      steps,
    });
    await publish(await openStatusBranch(repo), full);
    expect(await (await openStatusBranch(repo)).readApp('prod', 'web')).toEqual(full);
    const text = (await repo.show(BRANCH, 'prod/web.yaml')) ?? '';
    for (const version of ['1.1', '1.2'] as const) {
      expect(parse(text, { version })).toMatchObject({
        format: 1,
        installed: '1.10',
        target: '2',
        steps,
        pinned: { no: 'no' },
      });
    }
  });

  test('only lists refs when nothing differs, also in a new process and with keys in another order', async () => {
    const repo = await createTemporaryRepo();
    const { repoUrl: url, requests } = await serve(repo);
    const branch = await openStatusBranch(repo, { url });
    await publish(branch, buildStatus('web', { pinned: { a: 1, b: 2 } }));
    requests.length = 0;
    const same = buildStatus('web', { pinned: { b: 2, a: 1 }, attempted: undefined });
    await publish(branch, same);
    await publish(await openStatusBranch(repo, { url }), same);
    // In protocol version 2, a GET for the capabilities precedes each `ls-refs`.
    expect(requests.map(({ method }) => method)).toEqual(['GET', 'POST', 'GET', 'POST']);
  });

  test('makes no commit to a branch written in format 1 when no status changed', async () => {
    const repo = await createTemporaryRepo();
    const readme = `# prod\n\nUpdated 2027-01-04T19:38:12Z by Rungs. 1 Failed.\n`;
    const file = await readFile(new URL('../fixtures/format-1/status.yaml', import.meta.url), 'utf8');
    await overwrite(repo, { 'prod/web.yaml': file, 'prod/README.md': readme });
    const logBefore = await repo.log(BRANCH);
    const stored = await (await openStatusBranch(repo)).readApp('prod', 'web');
    const branch = await openStatusBranch(repo);
    await publish(branch, stored);
    expect(await repo.log(BRANCH)).toEqual(logBefore);
    await publish(branch, { ...stored, phase: 'Synced' });
    expect(await repo.log(BRANCH)).toHaveLength(logBefore.length + 1);
  });

  test('restores an edited file with one commit, also if it had only been reformatted before', async () => {
    const repo = await createTemporaryRepo();
    const status = buildStatus('web');
    await publish(await openStatusBranch(repo), status);
    const original = (await repo.show(BRANCH, 'prod/web.yaml')) ?? '';
    await overwrite(repo, { 'prod/web.yaml': `# A comment.\n${original}` });
    const branch = await openStatusBranch(repo);
    await branch.read();
    await publish(branch, status);

    await overwrite(repo, { 'prod/web.yaml': original.replace('Synced', 'Failed') });
    await publish(branch, status);
    expect(await repo.show(BRANCH, 'prod/web.yaml')).toBe(original);
    const commits = await repo.log(BRANCH);
    await publish(branch, status);
    expect(await repo.log(BRANCH)).toEqual(commits);
  });

  test('lands every update when clusters push at once', async () => {
    const repo = await createTemporaryRepo();
    const clusters = ['a', 'b', 'c', 'd', 'e'];
    const branches = await Promise.all(clusters.map((cluster) => openStatusBranch(repo, { cluster })));
    await Promise.all(branches.map((branch) => publish(branch, buildStatus('web'))));
    expect(await (await openStatusBranch(repo)).listClusters()).toEqual(clusters);
    expect(await repo.log(BRANCH)).toHaveLength(clusters.length);
  });

  test('works on a repository that is not bare, and does not modify its work tree', async () => {
    const repo = await createTemporaryRepo();
    await repo.commit({ a: '1' });
    await publish(await openStatusBranch(repo, { url: repo.dir }), buildStatus('web'));
    expect(await repo.git('show', `${BRANCH}:prod/web.yaml`)).toContain('phase: Synced');
    expect(await repo.git('status', '--porcelain')).toBe('');
  });

  test('gives any app name one file inside the cluster directory', async () => {
    const repo = await createTemporaryRepo();
    const names = ['../up', 'a/b', 'ü b', 'x'.repeat(300)];
    await publish(await openStatusBranch(repo), ...names.map((name) => buildStatus(name)));
    expect([...(await (await openStatusBranch(repo)).read()).keys()].sort()).toEqual(names.sort());
    expect(await repo.git('-C', repo.url, 'fsck', '--strict')).toBe('');
  });
});

describe('recovery', () => {
  test('reports a rejected push with its reason, and retries in the background', async () => {
    const repo = await createTemporaryRepo();
    const hook = join(repo.url, 'hooks/pre-receive');
    await mkdir(dirname(hook));
    await writeFile(hook, '#!/bin/sh\necho branch is protected >&2\nexit 1\n');
    await chmod(hook, 0o755);
    const errors: Error[] = [];
    const branch = await openStatusBranch(repo, { debounceMs: 10, onError: (error) => errors.push(error) });
    branch.set(buildStatus('web'));
    await vi.waitFor(() => expect(errors[0]?.message).toContain('branch is protected'), WAIT);
    await rm(hook);
    await vi.waitFor(async () => expect(await repo.log(BRANCH)).toHaveLength(1), WAIT);
  });

  test('fails a flush during an outage, and loses nothing', async () => {
    const repo = await createTemporaryRepo();
    const server = await serve(repo);
    const branch = await openStatusBranch(repo, { url: server.repoUrl });
    await server.stop();
    await expect(publish(branch, buildStatus('web'))).rejects.toThrow(FatalError);
    await server.start();
    await branch.flush();
    expect(await repo.show(BRANCH, 'prod/web.yaml')).toContain('app: web');
  });

  test.each<[string, (repo: TestRepo) => Promise<unknown>]>([
    ['deleted', (repo) => repo.git('push', 'origin', `:${BRANCH}`)],
    ['force-pushed', (repo) => overwrite(repo, { prod: 'a file in the way' })],
    ['corrupted', (repo) => overwrite(repo, { 'prod/web.yaml': 'phase: [', 'prod/db.yaml': 'app: db\nphase: Odd' })],
  ])('rebuilds a branch that a read finds %s', async (_, corrupt) => {
    const repo = await createTemporaryRepo();
    const branch = await openStatusBranch(repo, { debounceMs: 10 });
    await publish(branch, buildStatus('web'));
    await corrupt(repo);
    expect(await branch.read()).toEqual(new Map());
    await vi.waitFor(async () => expect(await repo.show(BRANCH, 'prod/web.yaml')).toContain('Synced'), WAIT);
  });

  test('refuses a file of a newer format, never overwrites it, and writes the others', async () => {
    const repo = await createTemporaryRepo();
    await overwrite(repo, { 'prod/web.yaml': 'format: 2\n' });
    const branch = await openStatusBranch(repo);
    await expect(branch.read()).rejects.toThrow(/prod\/web.yaml.*format 2/);
    await expect(branch.readApp('prod', 'web')).rejects.toThrow(ValidationError);
    await expect(publish(branch, buildStatus('web'), buildStatus('db'))).rejects.toThrow(FatalError);
    expect(await repo.show(BRANCH, 'prod/web.yaml')).toBe('format: 2\n');
    expect(await repo.show(BRANCH, 'prod/db.yaml')).toContain('app: db');
  });
});

test('the README puts problems first, escapes markup, and limits its rows', async () => {
  const repo = await createTemporaryRepo();
  const many = Array.from({ length: 510 }, (_, index) => buildStatus(`app-${index}`));
  await publish(
    await openStatusBranch(repo),
    ...many,
    buildStatus('zoo', { phase: 'Failed', message: 'a|b\n<img src=x> [c](d) `e` @f' }),
  );
  const readme = (await repo.show(BRANCH, 'prod/README.md')) ?? '';
  const rows = readme.split('\n').filter((line) => line.startsWith('| ['));
  expect(rows).toHaveLength(500);
  expect(rows[0]).toBe(
    '| [zoo](zoo.yaml) | Failed | 1.2.3 |  |  | a&#124;b &#60;img src=x&#62; &#91;c&#93;(d) &#96;e&#96; &#64;f |',
  );
  expect(readme).toMatch(/1 Failed, 510 Synced.*11 more apps/s);
});

test.each(['main', '', 'a b', 'a..b', '-x', 'x.lock', 'refs/heads/main'])('the status branch cannot be %j', (name) => {
  expect(() => checkStatusBranch(name, 'main')).toThrow(FatalError);
});

test.each(['', '..', 'a/b', '.git'])('a cluster cannot be called %j', async (cluster) => {
  await expect(openStatusBranch(await createTemporaryRepo(), { cluster })).rejects.toThrow(FatalError);
});
