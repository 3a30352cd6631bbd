import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse, STATUS_CODES } from 'node:http';
import type { AddressInfo } from 'node:net';
import { FatalError, getErrorMessage } from '../api/problem.ts';

export interface Address {
  /** An empty string binds all interfaces. */
  readonly host: string;
  readonly port: number;
}

export type Handler = (request: IncomingMessage, response: ServerResponse) => void | Promise<void>;

/** Handlers by method and path, such as `GET /healthz`. */
export type Routes = Readonly<Record<string, Handler>>;

export interface Server {
  readonly url: string;
  close(): void;
}

export function sendText(response: ServerResponse, status: number, text = STATUS_CODES[status]): void {
  response.writeHead(status, {
    'content-type': 'text/plain; charset=utf-8',
    ...(status === 413 && { connection: 'close' }),
  });
  response.end(`${text}\n`);
}

export async function startServer({ host, port }: Address, routes: Routes): Promise<Server> {
  const server = createServer({ requestTimeout: 30_000 }, async (request, response) => {
    const route = `${request.method === 'HEAD' ? 'GET' : request.method} ${request.url?.split('?')[0]}`;
    response.setHeader('x-content-type-options', 'nosniff');
    try {
      await (routes[route] ?? (() => sendText(response, 404)))(request, response);
    } catch {
      // A handler error, such as a client disconnect, must not crash the process.
      if (response.headersSent) response.destroy();
      else sendText(response, 500);
    }
  });
  await once(server.listen(port, host || undefined), 'listening').catch((error) => {
    throw new FatalError(
      `Cannot listen on ${host}:${port}: ${getErrorMessage(error)}. Choose another address with --listen.`,
      { cause: error },
    );
  });
  // A failed accept(), as with ENFILE or ENOBUFS, is emitted as 'error'. It loses one connection; the server continues.
  server.on('error', () => undefined);
  const bound = (server.address() as AddressInfo).port;
  return {
    url: `http://${host.includes(':') ? `[${host}]` : host || 'localhost'}:${bound}`,
    close: () => server.close().closeAllConnections(),
  };
}
