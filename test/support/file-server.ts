import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type IncomingHttpHeaders, type RequestListener } from 'node:http';
import { createServer as createTlsServer } from 'node:https';
import { reservePort } from '../../src/lib/reserve-port.ts';

export interface FileRequest {
  /** With its query. */
  readonly path: string;
  readonly headers: IncomingHttpHeaders;
  status?: number;
}

export interface FileServer {
  /** With no trailing slash. */
  readonly url: string;
  readonly host: string;
  /** By path, with a leading slash. A function answers by itself. Change it at any time. */
  readonly files: Map<string, string | Uint8Array | RequestListener>;
  readonly requests: FileRequest[];
  /** Drops every connection and stops listening. */
  stop(): Promise<void>;
  /** Listens again on the same port. */
  start(): Promise<void>;
}

export interface FileServerOptions {
  /** The Authorization header that every request must have. */
  readonly authorization?: string;
  readonly tls?: { readonly key: string; readonly cert: string };
}

export function formatBasicAuth(username: string, password: string): string {
  return `Basic ${Buffer.from(`${username}:${password}`).toString('base64')}`;
}

export function createRedirectHandler(location: string): RequestListener {
  return (_request, response) => response.writeHead(307, { location }).end();
}

/** A web server on loopback, with ETags. */
export async function serveFiles(
  initial: Record<string, string | Uint8Array | RequestListener> = {},
  { authorization, tls }: FileServerOptions = {},
): Promise<FileServer> {
  const files = new Map(Object.entries(initial));
  const requests: FileRequest[] = [];

  const handle: RequestListener = (request, response) => {
    const logged: FileRequest = { path: request.url ?? '', headers: request.headers };
    requests.push(logged);
    const file = files.get(decodeURIComponent(logged.path.replace(/\?.*/, '')));
    if (authorization !== undefined && request.headers.authorization !== authorization) {
      response.writeHead(401, { 'www-authenticate': 'Basic realm="files"' }).end();
    } else if (file === undefined) {
      response.writeHead(404).end();
    } else if (typeof file === 'function') {
      file(request, response);
    } else {
      const etag = `"${createHash('sha1').update(file).digest('hex')}"`;
      if (request.headers['if-none-match'] === etag) response.writeHead(304, { etag }).end();
      else response.writeHead(200, { etag }).end(file);
    }
    logged.status = response.statusCode;
  };

  const server = tls ? createTlsServer(tls, handle) : createServer(handle);
  // No other server may get the port while this one is stopped.
  const port = await reservePort();
  await once(server.listen(port, '127.0.0.1'), 'listening');
  return {
    url: `${tls ? 'https' : 'http'}://127.0.0.1:${port}`,
    host: `127.0.0.1:${port}`,
    files,
    requests,
    async start() {
      await once(server.listen(port, '127.0.0.1'), 'listening');
    },
    async stop() {
      const closed = new Promise((resolve) => server.close(resolve));
      server.closeAllConnections();
      await closed;
    },
  };
}
