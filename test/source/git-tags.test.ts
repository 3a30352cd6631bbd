import { writeFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import type { PackageSource, Source } from '../../src/api/package.ts';
import { createRepo, type TestRepo } from '../support/git.ts';
import { type GitServer, serveGit } from '../support/git-server.ts';
import { SSHD, serveSsh } from '../support/git-ssh.ts';
import {
  catchProblem,
  createTemporaryDirectory,
  openPackageSource,
  readCacheText,
  readText,
  startSources,
} from './fixtures.ts';

const TOKEN = 'planted-token';
const VERSIONS = ['1.0.0', '1.1.0', '1.2.0'];

let repo: TestRepo;

beforeAll(async () => {
  repo = await createRepo();
  for (const version of VERSIONS) {
    await repo.commit({ 'deploy/a.yaml': version });
    await repo.git('tag', ...(version === '1.1.0' ? ['-m', 'Annotated'] : []), `v${version}`);
  }
  for (const tag of ['v1', 'v1.0', 'nightly', 'chart/3.0.0-stable']) await repo.git('tag', tag);
  await repo.git('push', '--tags', 'origin');
});
afterAll(() => repo.remove());

function createGitSource(url: string, tag = 'v{version}'): Source {
  return { kind: 'git', url, tag };
}

async function startGit(token?: string): Promise<GitServer> {
  const server = await serveGit(repo.root, { token });
  onTestFinished(() => server.stop());
  return server;
}

async function readEachVersion(packageSource: PackageSource): Promise<(string | undefined)[]> {
  const versions = [...(await packageSource.listVersions())];
  return Promise.all(versions.map(async (version) => readText(await packageSource.loadRelease(version), 'a.yaml')));
}

describe('git tags', () => {
  it('are read over HTTP with the credential for that host', async () => {
    const server = await startGit(TOKEN);
    const credentialsFile = join(createTemporaryDirectory(), 'credentials.yaml');
    writeFileSync(credentialsFile, `127.0.0.1:${server.port}: ${TOKEN}`);
    const packageSource = openPackageSource(
      createGitSource(`${server.url}/remote.git`),
      startSources({ credentialsFile }),
      'deploy',
    );
    expect(await readEachVersion(packageSource)).toEqual(VERSIONS);
  });

  it.skipIf(!SSHD)('are read over SSH, from a known host only', async () => {
    const { url, sshKeyFile, knownHostsFile, stop } = await serveSsh();
    onTestFinished(stop);
    const source = createGitSource(url + repo.url);
    const packageSource = openPackageSource(source, startSources({ sshKeyFile, knownHostsFile }), 'deploy');
    expect(await readEachVersion(packageSource)).toEqual(VERSIONS);

    writeFileSync(knownHostsFile, '');
    const problem = await catchProblem(
      openPackageSource(source, startSources({ sshKeyFile, knownHostsFile })).listVersions(),
    );
    expect(problem?.message).toMatch(/host key/i);
  });

  it('are read from a local path where that is allowed', async () => {
    const packageSource = openPackageSource(createGitSource(repo.url), startSources({ allowLocal: true }), 'deploy');
    expect(await readEachVersion(packageSource)).toEqual(VERSIONS);
  });

  it('are otherwise not read from this machine, however the path is spelled', async () => {
    for (const url of [repo.url, `file://${repo.url}`, `FILE://localhost${repo.url}`, relative('.', repo.url)]) {
      expect((await catchProblem(openPackageSource(createGitSource(url)).listVersions()))?.message).toContain(
        'local path only when',
      );
    }
  });

  it('are picked by the pattern', async () => {
    const sources = startSources({ allowLocal: true });
    expect(
      await openPackageSource(createGitSource(repo.url, 'chart/{version}-stable'), sources).listVersions(),
    ).toEqual(['3.0.0']);
    const problem = await catchProblem(
      openPackageSource(createGitSource(repo.url, 'web-{version}'), sources).listVersions(),
    );
    expect(problem?.message).toContain('has no tag that matches web-{version}');
  });

  it('get a new id when moved to other files, and only then', async () => {
    const packageSource = openPackageSource(
      createGitSource(repo.url, 'moving-{version}'),
      startSources({ allowLocal: true }),
    );
    const moveTo = async (text: string): Promise<string> => {
      await repo.commit({ 'deploy/a.yaml': text });
      await repo.git('push', '--force', 'origin', 'HEAD:refs/tags/moving-1.0.0');
      return (await packageSource.loadRelease('1.0.0')).id;
    };
    const id = await moveTo('one');
    expect(await moveTo('one')).toBe(id);
    expect(await moveTo('two')).not.toBe(id);
  });

  it('are served from the cache by a new process while the server is down', async () => {
    const server = await startGit(TOKEN);
    const cacheDirectory = createTemporaryDirectory();
    const source = createGitSource(`http://me:${TOKEN}@127.0.0.1:${server.port}/remote.git`);
    await openPackageSource(source, startSources({ cacheDirectory })).loadRelease('1.1.0');
    await server.stop();

    const packageSource = openPackageSource(source, startSources({ cacheDirectory }));
    expect(await packageSource.listVersions()).toEqual(VERSIONS);
    expect(await readText(await packageSource.loadRelease('1.1.0'), 'deploy/a.yaml')).toBe('1.1.0');
    const problem = await catchProblem(packageSource.loadRelease('1.2.0'));
    expect(problem?.code).toBe('SourceUnreachable');
    expect(JSON.stringify(problem) + readCacheText(cacheDirectory)).not.toContain(TOKEN);
  });
});
