import { once } from 'node:events';
import { readFile, writeFile } from 'node:fs/promises';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import { Agent, request as requestTls } from 'node:https';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';

export interface WriteRequest {
  readonly method: string;
  /** Without its query. */
  readonly path: string;
  readonly body: string;
}

export interface CompletedWrite extends WriteRequest {
  readonly status: number;
}

/** Forwards the write to the API server, and resolves with the response status. */
export type ForwardRequest = () => Promise<number>;

export interface ApiProxy {
  /** The same account, through the proxy. */
  readonly kubeconfig: string;
  /** Writes that reached the server, excluding dry runs, in response order. */
  readonly writes: CompletedWrite[];
  /** Intercepts each write. The client receives the response only if this calls `forward` and returns 'answer'. */
  onWrite: (write: WriteRequest, forward: ForwardRequest) => Promise<'answer' | 'drop'>;
  /** Stalls all watches until the returned function is called, which ends each with `terminate` (default: a 410 event). */
  stallWatches(): (terminate?: (response: ServerResponse) => void) => void;
  /** The path of each watch request that the server has answered, without its query. */
  readonly watchedPaths: string[];
  /** The path of each GET request other than a watch, without its query. */
  readonly readPaths: string[];
  /** Resolves once no write is in flight. */
  idle(): Promise<unknown>;
}

const EXPIRED = { type: 'ERROR', object: { kind: 'Status', code: 410, reason: 'Expired', message: 'too old' } };

/** A loopback proxy between Rungs and a sandbox's API server. `kubeconfig` is a test environment's, in JSON. */
export async function startApiProxy(kubeconfig: string): Promise<ApiProxy> {
  const config = JSON.parse(await readFile(kubeconfig, 'utf8'));
  const { server: upstream, 'certificate-authority-data': authority } = config.clusters[0].cluster;
  const agent = new Agent({ ca: Buffer.from(authority, 'base64'), keepAlive: true });
  const inFlight = new Set<Promise<void>>();
  let stalled: Set<ServerResponse> | undefined;
  const watches = new Set<ServerResponse>();

  function sendUpstream(
    { url, method, headers: { host: _, ...headers } }: IncomingMessage,
    body: string,
  ): Promise<IncomingMessage> {
    return new Promise((resolve, reject) => {
      requestTls(`${upstream}${url}`, { method, headers, agent }, resolve).on('error', reject).end(body);
    });
  }

  async function proxyRead(request: IncomingMessage, response: ServerResponse, body: string): Promise<void> {
    const upstreamResponse = await sendUpstream(request, body);
    response.writeHead(upstreamResponse.statusCode ?? 502, upstreamResponse.headers).flushHeaders();
    if (request.url?.includes('watch=true')) {
      watches.add(response);
      proxy.watchedPaths.push(request.url.replace(/\?.*/, ''));
      stalled?.add(response);
    } else if (request.method === 'GET') proxy.readPaths.push(request.url?.replace(/\?.*/, '') ?? '');
    response.on('close', () => {
      watches.delete(response);
      upstreamResponse.destroy();
    });
    for await (const chunk of upstreamResponse)
      if (!stalled?.has(response) && !response.writableEnded) response.write(chunk);
    response.end();
  }

  async function proxyWrite(request: IncomingMessage, response: ServerResponse, body: string): Promise<void> {
    const writeRequest = { method: request.method ?? '', path: request.url?.split('?')[0] ?? '', body };
    let upstreamResponse: { status: number; text: string } | undefined;
    const action = await proxy.onWrite(writeRequest, async () => {
      const message = await sendUpstream(request, body);
      upstreamResponse = { status: message.statusCode ?? 502, text: await text(message) };
      proxy.writes.push({ ...writeRequest, status: upstreamResponse.status });
      return upstreamResponse.status;
    });
    if (action === 'drop' || upstreamResponse === undefined) response.destroy();
    else response.writeHead(upstreamResponse.status, { 'content-type': 'application/json' }).end(upstreamResponse.text);
  }

  const server = createServer((request, response) => {
    const isWrite = request.method !== 'GET' && !request.url?.includes('dryRun=');
    const handling: Promise<void> = text(request)
      .then((body) => (isWrite ? proxyWrite : proxyRead)(request, response, body))
      .catch(() => void response.destroy())
      .finally(() => inFlight.delete(handling));
    if (isWrite) inFlight.add(handling);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => {
    server.close().closeAllConnections();
    agent.destroy();
  });

  const proxy: ApiProxy = {
    kubeconfig: `${kubeconfig}-proxied`,
    writes: [],
    watchedPaths: [],
    readPaths: [],
    onWrite: (_, forward) => forward().then(() => 'answer'),
    stallWatches() {
      const stalledWatches = new Set(watches);
      stalled = stalledWatches;
      return (terminate = (response) => response.end(`${JSON.stringify(EXPIRED)}\n`)) => {
        stalled = undefined;
        for (const response of stalledWatches) terminate(response);
      };
    },
    idle: () => Promise.all(inFlight),
  };
  // The client library accepts a server without TLS only with this setting.
  const address = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  config.clusters[0].cluster = { server: address, 'insecure-skip-tls-verify': true };
  await writeFile(proxy.kubeconfig, JSON.stringify(config));
  return proxy;
}
