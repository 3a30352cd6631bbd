import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer, get } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';

/** The public name that the proxy sends as `Host`. Nothing resolves it. */
export const PROXY_HOST = 'rungs.example.com';
const SIGN_IN_PAGE = '<link rel="icon" href="data:,"><form method="post"><button>Sign in</button></form>';

/**
 * A substitute for a proxy such as oauth2-proxy. It redirects a request without its session cookie to a sign-in page,
 * strips `prefix` from the others, and buffers each response.
 */
export async function startAuthenticatingProxy(upstream: string, prefix: string) {
  let cookie = `session=${randomUUID()}`;
  const unroutedPaths: string[] = [];
  const server = createServer(async ({ url, method, headers }, response) => {
    if (url === '/sign-in' && method === 'POST')
      return response.writeHead(303, { location: prefix, 'set-cookie': `${cookie}; HttpOnly` }).end();
    if (url === '/sign-in') return response.writeHead(200, { 'content-type': 'text/html' }).end(SIGN_IN_PAGE);
    if (!url.startsWith(prefix)) {
      unroutedPaths.push(url);
      return response.writeHead(404).end();
    }
    if (headers.cookie !== cookie) return response.writeHead(302, { location: '/sign-in' }).end();
    try {
      const request = get(`${upstream}/${url.slice(prefix.length)}`, { headers: { ...headers, host: PROXY_HOST } });
      const [forwarded] = await once(request, 'response');
      const body = await buffer(forwarded);
      response.writeHead(forwarded.statusCode, forwarded.headers).end(body);
    } catch {
      response.writeHead(502).end();
    }
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  const expireSession = () => {
    cookie = `session=${randomUUID()}`;
  };
  return { url: `http://127.0.0.1:${server.address().port}`, unroutedPaths, expireSession };
}
