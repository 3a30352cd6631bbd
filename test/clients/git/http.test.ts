import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import { createServer, type RequestListener, type Server } from 'node:http';
import { type AddressInfo, connect } from 'node:net';
import { join } from 'node:path';
import { pipeline } from 'node:stream';
import { afterEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import { FatalError } from '../../../src/api/problem.ts';
import { PushRejectedError } from '../../../src/clients/git/index.ts';
import { explainNetworkError } from '../../../src/clients/http/dispatcher.ts';
import type { TestRepo } from '../../support/git.ts';
import { createTemporaryRepo, listCachedFiles, open, readText, serve } from './fixtures.ts';

const TOKEN = 'hunter2/@token';

afterEach(() => {
  vi.unstubAllEnvs();
});

async function listen(handle?: RequestListener): Promise<{ server: Server; url: string }> {
  const server = createServer(handle);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => {
    server.close();
    server.closeAllConnections();
  });
  return { server, url: `http://127.0.0.1:${(server.address() as AddressInfo).port}` };
}

async function serveTls(repo: TestRepo): Promise<{ url: string; port: number; caFile: string }> {
  const [keyFile, caFile] = [join(repo.root, 'key.pem'), join(repo.root, 'ca.pem')];
  const request =
    'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1';
  execFileSync('openssl', [...request.split(' '), '-keyout', keyFile, '-out', caFile], { stdio: 'ignore' });
  const { repoUrl, port } = await serve(repo, {
    tls: { key: await readFile(keyFile, 'utf8'), cert: await readFile(caFile, 'utf8') },
  });
  return { url: repoUrl, port, caFile };
}

describe('credentials', () => {
  test('work as a token or in the URL, and reach neither the disk nor a message', async () => {
    const repo = await createTemporaryRepo();
    const commit = await repo.commit({});
    const { repoUrl: url } = await serve(repo, { token: TOKEN });
    const inUrl = (password: string): string => url.replace('//', `//me:${encodeURIComponent(password)}@`);
    expect((await (await open(repo, { url: inUrl(TOKEN) })).fetchSnapshot('main')).commit).toBe(commit);
    expect((await (await open(repo, { url, token: `${TOKEN}\n` })).fetchSnapshot('main')).commit).toBe(commit);
    for (const file of await listCachedFiles(repo)) expect(file + (await readFile(file))).not.toContain('hunter2');

    await expect((await open(repo, { url })).listRefs()).rejects.toThrow('HTTP 401. It requires credentials');
    const refused = (await open(repo, { url: inUrl('hunter2') })).listRefs();
    await expect(refused).rejects.toThrow(`Cannot read ${url}: HTTP 401. The credentials were refused.`);
  });

  test('do not follow a redirect to another host', async () => {
    const repo = await createTemporaryRepo();
    const commit = await repo.commit({});
    const moved = await serve(repo);
    const { url } = await listen((request, response) =>
      response.writeHead(301, { location: moved.url + request.url }).end(),
    );
    expect((await (await open(repo, { url: `${url}/remote.git`, token: TOKEN })).fetchSnapshot('main')).commit).toBe(
      commit,
    );
    expect(moved.requests.map(({ authorization }) => authorization)).toEqual([undefined, undefined, undefined]);
  });
});

describe('failures', () => {
  test.each<[string, RequestListener, string, number?]>([
    ['a web page', (_, response) => response.end('<html>Sign in</html>'), 'not a git repository'],
    ['404', (_, response) => response.writeHead(404).end(), 'no repository there'],
    ['503', (_, response) => response.writeHead(503).end(), 'HTTP 503'],
    ['silence', () => undefined, 'timed out', 500],
    [
      'a redirect loop',
      (request, response) => response.writeHead(302, { location: request.url }).end(),
      'redirects too often',
    ],
    ['half a list of refs', (_, response) => response.end('001e# service=git-upload-pack\n00000100abc'), 'cut short'],
  ])('%s is reported with its cause', async (_, handle, cause, timeoutMs = undefined) => {
    const listing = (
      await open(await createTemporaryRepo(), { url: (await listen(handle)).url, timeoutMs })
    ).listRefs();
    await expect(listing).rejects.toThrow(FatalError);
    await expect(listing).rejects.toThrow(cause);
  });

  test('a name that does not resolve is explained (with a synthetic error, since tests query no DNS server)', () => {
    const error = Object.assign(new Error('getaddrinfo ENOTFOUND git.example'), { code: 'ENOTFOUND' });
    expect(explainNetworkError(error)).toContain('does not resolve');
  });

  test('a directory that is not a repository is named', async () => {
    const repo = await createTemporaryRepo();
    await expect((await open(repo, { url: repo.root })).listRefs()).rejects.toThrow(
      /Cannot read .*root of a git repository/,
    );
  });

  test('an outage, and a pack that is cut short, leave nothing behind', async () => {
    const repo = await createTemporaryRepo();
    await repo.commit({ a: '1' });
    const server = await serve(repo);
    let cut = 40;
    const { url } = await listen(async (request, response) => {
      const body = request.method === 'POST' ? Buffer.concat(await request.toArray()) : undefined;
      const headers = { 'content-type': request.headers['content-type'] ?? '' };
      const answer = await fetch(server.url + request.url, { method: request.method, headers, body });
      const bytes = Buffer.from(await answer.arrayBuffer());
      response.end(bytes.subarray(0, bytes.length - (body ? cut : 0)));
    });
    const repository = await open(repo, { url: `${url}/remote.git` });
    await expect(repository.fetchSnapshot('main')).rejects.toThrow(FatalError);
    cut = 0;
    expect(await readText((await repository.fetchSnapshot('main')).tree, 'a')).toBe('1');

    const direct = await open(repo, { url: server.repoUrl });
    await server.stop();
    await expect(direct.fetchSnapshot('main')).rejects.toThrow(/Cannot reach .*ECONNREFUSED/);
    await server.start();
    expect(await readText((await direct.fetchSnapshot('main')).tree, 'a')).toBe('1');
  });

  test('a push on top of anything but the tip is rejected', async () => {
    const repo = await createTemporaryRepo();
    const first = await repo.commit({}, 'First');
    await repo.commit({}, 'Second');
    const repository = await open(repo, { url: (await serve(repo)).repoUrl });
    for (const parent of [first, undefined]) {
      await expect(repository.push('main', parent, new Map([['a', Buffer.from('a')]]), 'Late')).rejects.toThrow(
        PushRejectedError,
      );
    }
    expect(await repo.log('main')).toEqual(['Second', 'First']);
  });
});

describe('HTTPS', () => {
  test('trusts a private CA only when it is given', async () => {
    const repo = await createTemporaryRepo();
    const commit = await repo.commit({});
    const { url, caFile } = await serveTls(repo);
    await expect((await open(repo, { url })).listRefs()).rejects.toThrow('certificate is not trusted');
    await expect(open(repo, { url, caFile: join(repo.root, 'key.pem') })).rejects.toThrow('holds no certificate');
    expect((await (await open(repo, { url, caFile })).fetchSnapshot('main')).commit).toBe(commit);
  });

  test.each([
    ['', true],
    ['example.com,127.0.0.1', false],
  ])('with NO_PROXY=%j, goes through HTTPS_PROXY: %s', async (noProxy, proxied) => {
    const repo = await createTemporaryRepo();
    const commit = await repo.commit({});
    const { url, port, caFile } = await serveTls(repo);
    const proxy = await listen();
    const tunnels: unknown[] = [];
    proxy.server.on('connect', (request, socket) => {
      tunnels.push(request.url);
      socket.write('HTTP/1.1 200 OK\r\n\r\n');
      pipeline(socket, connect(port, '127.0.0.1'), socket, () => undefined);
    });
    for (const name of ['https_proxy', 'no_proxy']) vi.stubEnv(name, undefined);
    vi.stubEnv('HTTPS_PROXY', proxy.url);
    vi.stubEnv('NO_PROXY', noProxy);
    expect((await (await open(repo, { url, caFile })).fetchSnapshot('main')).commit).toBe(commit);
    expect(tunnels.includes(`127.0.0.1:${port}`)).toBe(proxied);
  });
});
