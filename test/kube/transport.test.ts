import { once } from 'node:events';
import { mkdtempDisposable, writeFile } from 'node:fs/promises';
import { createServer } from 'node:http';
import { createSecureServer } from 'node:http2';
import { type AddressInfo, connect, type Server } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pipeline } from 'node:stream';
import { request } from 'undici';
import { expect, onTestFinished, test, vi } from 'vitest';
import { createDispatcher } from '../../src/clients/http/dispatcher.ts';
import { createApiClient } from '../../src/kube/index.ts';
import { createCertificate } from '../support/loopback-tls.ts';

async function listenOnLoopback(server: Server): Promise<number> {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  return (server.address() as AddressInfo).port;
}

/** Like an API server, it prefers HTTP/2. It responds with the negotiated version. */
async function startHttp2Server() {
  const directory = await mkdtempDisposable(join(tmpdir(), 'rungs-transport-'));
  onTestFinished(() => directory.remove());
  const tls = await createCertificate(directory.path, 'server');
  const server = createSecureServer({ ...tls, allowHTTP1: true }, ({ httpVersion }, response) => {
    response.writeHead(200, { 'content-type': 'application/json' }).end(JSON.stringify({ httpVersion }));
  });
  const port = await listenOnLoopback(server);
  return {
    port,
    url: `https://127.0.0.1:${port}`,
    directory: directory.path,
    caFile: join(directory.path, 'server.crt'),
  };
}

test.each([
  ['directly', 0],
  ['through the proxy-url of the kubeconfig', 1],
])('the API client connects over HTTP/1.1 %s', async (_, expectedTunnelCount) => {
  const { port, url, directory, caFile } = await startHttp2Server();
  let tunnelCount = 0;
  const proxy = createServer().on('connect', (_request, socket) => {
    tunnelCount++;
    socket.write('HTTP/1.1 200 OK\r\n\r\n');
    pipeline(socket, connect(port, '127.0.0.1'), socket, () => undefined);
  });
  const proxyUrl = expectedTunnelCount > 0 ? `http://127.0.0.1:${await listenOnLoopback(proxy)}` : undefined;
  const kubeconfig = join(directory, 'kubeconfig');
  await writeFile(
    kubeconfig,
    JSON.stringify({
      clusters: [{ name: 'test', cluster: { server: url, 'certificate-authority': caFile, 'proxy-url': proxyUrl } }],
      users: [{ name: 'test', user: { token: 'test' } }],
      contexts: [{ name: 'test', context: { cluster: 'test', user: 'test' } }],
      'current-context': 'test',
    }),
  );
  const client = await createApiClient({ kubeconfig });
  onTestFinished(() => client.close());
  expect(await client.request({ method: 'GET', path: '/version' })).toEqual({ httpVersion: '1.1' });
  expect(tunnelCount).toBe(expectedTunnelCount);
});

test('the dispatcher for git, sources and forges connects over HTTP/1.1', async () => {
  const { url, caFile } = await startHttp2Server();
  const dispatcher = await createDispatcher({ caFile, env: {} });
  onTestFinished(() => dispatcher.destroy());
  expect(await (await request(url, { dispatcher })).body.json()).toEqual({ httpVersion: '1.1' });
});

test.each([
  ['127.0.0.0/8', 'server'],
  ['10.96.0.0/12', 'proxy'],
])('with NO_PROXY=%s, the dispatcher connects to the %s', async (noProxy, expected) => {
  const port = await listenOnLoopback(createServer((_, response) => response.end('server')));
  const proxyPort = await listenOnLoopback(createServer((_, response) => response.end('proxy')));
  const dispatcher = await createDispatcher({ env: { HTTP_PROXY: `127.0.0.1:${proxyPort}`, NO_PROXY: noProxy } });
  onTestFinished(() => dispatcher.destroy());
  expect(await (await request(`http://127.0.0.1:${port}`, { dispatcher })).body.text()).toBe(expected);
});

test('an exec plugin prints to stderr, and runs once more after concurrent 401 responses', async () => {
  await using directory = await mkdtempDisposable(join(tmpdir(), 'rungs-transport-'));
  const port = await listenOnLoopback(
    createServer(({ headers: { authorization } }, response) => {
      response.writeHead(authorization === 'Bearer token-1' ? 401 : 200).end(JSON.stringify(authorization));
    }),
  );
  const script = `echo >> "$0"; echo 'Enter the code' >&2; printf '{"status":{"token":"token-%d"}}' $(wc -l < "$0")`;
  const exec = { command: 'sh', args: ['-c', script, join(directory.path, 'runs')] };
  const kubeconfig = join(directory.path, 'kubeconfig');
  await writeFile(
    kubeconfig,
    JSON.stringify({
      clusters: [{ name: 'test', cluster: { server: `http://127.0.0.1:${port}`, 'insecure-skip-tls-verify': true } }],
      users: [{ name: 'test', user: { exec } }],
      contexts: [{ name: 'test', context: { cluster: 'test', user: 'test' } }],
      'current-context': 'test',
    }),
  );
  using writeStderr = vi.spyOn(process.stderr, 'write').mockReturnValue(true);
  const client = await createApiClient({ kubeconfig, env: {} });
  onTestFinished(() => client.close());
  expect(writeStderr).toHaveBeenCalledWith('Enter the code\n');
  const responses = await Promise.all([1, 2, 3].map(() => client.request({ method: 'GET', path: '/version' })));
  expect(responses).toEqual(Array(3).fill('Bearer token-2'));
});
