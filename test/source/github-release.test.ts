import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { parseReleaseAssetUrl } from '../../src/source/github-release.ts';
import { createRedirectHandler } from '../support/file-server.ts';
import {
  catchProblem,
  createTemporaryDirectory,
  openPackageSource,
  readText,
  startServer,
  startSources,
} from './fixtures.ts';

const RELEASES = '/api/v3/repos/acme/web/releases';

/** A mock of GitHub Enterprise Server with a private release, whose assets are on a second host. */
async function startGithub() {
  const storage = await startServer({ '/blob': 'the manifest' });
  const github = await startServer({
    [`${RELEASES}/tags/web/v1.0.0`]: (request, response) =>
      response.writeHead(request.headers.authorization === 'Bearer the-token' ? 200 : 404).end(
        JSON.stringify({
          assets: [
            { id: 8, name: 'other.yaml' },
            { id: 9, name: 'web.yaml', url: `${storage.url}/wrong` },
          ],
        }),
      ),
    [`${RELEASES}/assets/9`]: (request, response) => {
      const isDownload = request.headers.accept === 'application/octet-stream';
      if (request.headers.authorization !== 'Bearer the-token') response.writeHead(404).end();
      else if (isDownload) response.writeHead(302, { location: `${storage.url}/blob?signature=abc` }).end();
      else response.end('{"id": 9}');
    },
  });
  const loadAsset = (name: string, token?: string) => {
    const credentialsFile = join(createTemporaryDirectory(), 'credentials.yaml');
    writeFileSync(credentialsFile, token ? `"${github.host}": {token: ${token}}` : '');
    const urls = [`${github.url}/acme/web/releases/download/web/v{version}/${name}`];
    return openPackageSource(
      { kind: 'urls', urls, versions: ['1.0.0'] },
      startSources({ credentialsFile }),
    ).loadRelease('1.0.0');
  };
  return { github, storage, loadAsset };
}

test.each([404, 302])(
  'after status %i, a private asset comes from the API, and its storage gets no token',
  async (status) => {
    const { github, storage, loadAsset } = await startGithub();
    if (status === 302) {
      github.files.set('/acme/web/releases/download/web/v1.0.0/web.yaml', createRedirectHandler('/login'));
      github.files.set('/login', '<html>');
    }
    expect(await readText(await loadAsset('web.yaml', 'the-token'), 'web.yaml')).toBe('the manifest');
    expect(storage.requests.map(({ path, headers }) => [path, headers.authorization])).toEqual([
      ['/blob?signature=abc', undefined],
    ]);
  },
);

test('the API is not called without credentials, or for an asset that downloads directly', async () => {
  const { github, loadAsset } = await startGithub();
  expect((await catchProblem(loadAsset('web.yaml')))?.message).toContain('web.yaml responded with status 404');
  github.files.set('/acme/web/releases/download/web/v1.0.0/web.yaml', 'public');
  expect(await readText(await loadAsset('web.yaml', 'the-token'), 'web.yaml')).toBe('public');
  expect(github.requests.filter(({ path }) => path.startsWith('/api/'))).toEqual([]);
});

test('a missing asset and a token without access are reported', async () => {
  const { loadAsset } = await startGithub();
  expect((await catchProblem(loadAsset('gone.yaml', 'the-token')))?.message).toContain('has no asset gone.yaml');
  expect((await catchProblem(loadAsset('web.yaml', 'wrong-token')))?.message).toContain('responded with status 404');
});

test("github.com's API is on another host", () => {
  const asset = parseReleaseAssetUrl(new URL('https://github.com/acme/web/releases/download/v1%2B2/a%20b.yaml'));
  expect([asset?.releasesUrl.href, asset?.tag, asset?.name]).toEqual([
    'https://api.github.com/repos/acme/web/releases',
    'v1%2B2',
    'a b.yaml',
  ]);
});
