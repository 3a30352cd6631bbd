import { AsyncLocalStorage } from 'node:async_hooks';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import type { KubeObject } from '../api/object.ts';
import { getErrorMessage } from '../api/problem.ts';
import { ApiError } from './api-error.ts';
import type { ApiClient } from './client.ts';

export interface ReadProxy extends AsyncDisposable {
  /** The `server` of a kubeconfig. Its random path is the credential, since client-go sends no token over HTTP. */
  readonly url: string;
}

const SECRET_PATH = /^\/api\/v1\/(namespaces\/[^/]+\/)?secrets(\/|$)/;

type SecretListener = (secret: KubeObject) => void;

async function forwardRequest(
  client: ApiClient,
  prefix: string,
  onSecret: SecretListener,
  { method, url = '', headers }: IncomingMessage,
  response: ServerResponse,
): Promise<void> {
  try {
    const { pathname, searchParams } = new URL(url, 'http://localhost');
    if (method !== 'GET' || !pathname.startsWith(`${prefix}/`))
      throw ApiError.forbid('this proxy serves only GET requests under its own path');
    const path = pathname.slice(prefix.length);
    const isSecretRequest = SECRET_PATH.test(path);
    const { contentType, bytes } = await client.requestBytes({
      method,
      path,
      query: Object.fromEntries(searchParams),
      accept: isSecretRequest ? 'application/json' : headers.accept,
    });
    if (isSecretRequest) {
      const body: KubeObject & { readonly items?: readonly KubeObject[] } = JSON.parse(Buffer.from(bytes).toString());
      for (const secret of body.items ?? [body]) onSecret({ ...secret, apiVersion: 'v1', kind: 'Secret' });
    }
    response.writeHead(200, { 'content-type': contentType }).end(bytes);
  } catch (error) {
    const code = error instanceof ApiError ? error.status : 502;
    const status = { apiVersion: 'v1', kind: 'Status', status: 'Failure', code, message: getErrorMessage(error) };
    response.writeHead(code, { 'content-type': 'application/json' }).end(JSON.stringify(status));
  }
}

/**
 * Lets a child process read the cluster through `client`, with its identity and restrictions and no credential.
 * `onSecret` receives each Secret before the process does.
 */
export async function startReadProxy(
  client: ApiClient,
  onSecret: SecretListener = () => undefined,
): Promise<ReadProxy> {
  const prefix = `/${randomUUID()}`;
  // The request queue attributes each request to the app of its async context.
  const forward = AsyncLocalStorage.bind(forwardRequest);
  const server = createServer((request, response) => void forward(client, prefix, onSecret, request, response));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}${prefix}`,
    [Symbol.asyncDispose]() {
      server.closeAllConnections();
      return server[Symbol.asyncDispose]();
    },
  };
}
