import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import { createServer as createTlsServer } from 'node:https';
import { reservePort } from '../../src/lib/reserve-port.ts';
import { buildGitEnv } from './git.ts';

export interface GitRequest {
  readonly method: string;
  /** With its query, such as `/remote.git/info/refs?service=git-upload-pack`. */
  readonly path: string;
  readonly authorization?: string;
  /** The size of the response's body. */
  bytes: number;
  /** Whether the response contains a pack. */
  hasPack?: boolean;
}

export interface GitServer {
  /** With no trailing slash. A TestRepo whose `root` is served is at `${url}/remote.git`. */
  readonly url: string;
  readonly port: number;
  readonly requests: GitRequest[];
  /** Drops every connection and stops listening. */
  stop(): Promise<void>;
  /** Listens again on the same port. */
  start(): Promise<void>;
}

export interface GitServerOptions {
  /** Required as the password, under any user name. */
  readonly token?: string;
  /** Ignores the client's `Git-Protocol` header, as a server that has only protocol version 0 does. */
  readonly onlyVersion0?: boolean;
  readonly host?: string;
  readonly port?: number;
  readonly tls?: { readonly key: string; readonly cert: string };
}

function runBackend(root: string, request: IncomingMessage, response: ServerResponse, logged: GitRequest): void {
  const [path = '', query = ''] = logged.path.split('?');
  const backend = spawn('git', ['http-backend'], {
    stdio: ['pipe', 'pipe', 'ignore'],
    env: {
      ...buildGitEnv(),
      GIT_PROJECT_ROOT: root,
      GIT_HTTP_EXPORT_ALL: '1',
      GIT_PROTOCOL: request.headers['git-protocol']?.toString(),
      REMOTE_USER: 'test',
      REQUEST_METHOD: request.method,
      PATH_INFO: decodeURIComponent(path),
      QUERY_STRING: query,
      CONTENT_TYPE: request.headers['content-type'],
      HTTP_CONTENT_ENCODING: request.headers['content-encoding'],
    },
  });
  const chunks: Buffer[] = [];
  request.pipe(backend.stdin).on('error', () => request.resume());
  request.on('error', () => backend.kill());
  backend.stdout.on('data', (chunk: Buffer) => chunks.push(chunk));
  backend.on('close', () => {
    const output = Buffer.concat(chunks);
    const end = output.indexOf('\r\n\r\n');
    const lines = output.toString('latin1', 0, end).split('\r\n').filter(Boolean);
    const { Status = '200', ...headers } = Object.fromEntries(lines.map((line) => line.split(': ')));
    logged.bytes = output.length - end - 4;
    logged.hasPack = output.includes('PACK');
    response.writeHead(Number.parseInt(Status, 10), headers).end(output.subarray(end + 4));
  });
}

/** Serves the repositories under `root` with `git http-backend`, for fetching and pushing. */
export async function serveGit(root: string, options: GitServerOptions = {}): Promise<GitServer> {
  const { token, tls, host = '127.0.0.1' } = options;
  const requests: GitRequest[] = [];

  function handle(request: IncomingMessage, response: ServerResponse): void {
    const { authorization } = request.headers;
    const logged = { method: request.method ?? '', path: request.url ?? '', authorization, bytes: 0 };
    requests.push(logged);
    if (options.onlyVersion0) delete request.headers['git-protocol'];
    const credentials = Buffer.from(authorization?.slice('Basic '.length) ?? '', 'base64').toString();
    if (token === undefined || credentials.slice(credentials.indexOf(':') + 1) === token) {
      runBackend(root, request, response, logged);
    } else {
      response.writeHead(401, { 'www-authenticate': 'Basic realm="git"' }).end();
    }
  }

  const server = tls ? createTlsServer(tls, handle) : createServer(handle);
  // No other server may get the port while this one is stopped.
  const port = options.port ?? (await reservePort(host));
  await once(server.listen(port, host), 'listening');
  return {
    url: `${tls ? 'https' : 'http'}://${host}:${port}`,
    port,
    requests,
    async start() {
      await once(server.listen(port, host), 'listening');
    },
    async stop() {
      const closed = new Promise((resolve) => server.close(resolve));
      server.closeAllConnections();
      await closed;
    },
  };
}
