import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';
import { connectForge, locateProviderRepository } from '../../../src/clients/forge/index.ts';

/**
 * GitHub and GitLab cannot run here, so this server sends the responses that their API references describe. `answer`
 * gets `METHOD /path?query` below the API's root, and returns `[status, body, headers]`.
 */
export async function startFakeForge(kind, answer) {
  const requests = [];
  const server = createServer(async (request, response) => {
    const sent = await text(request);
    const line = `${request.method} ${request.url.replace(/^\/api\/v\d/, '')}`;
    requests.push({ line, body: sent && JSON.parse(sent), authorization: request.headers.authorization });
    const [status, body = {}, headers = {}] = answer(line, requests.length) ?? [200];
    response.writeHead(status, { 'content-type': 'application/json', ...headers }).end(JSON.stringify(body));
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  const origin = `http://127.0.0.1:${server.address().port}`;
  const remote = `${origin}/${kind === 'gitlab' ? 'acme/infra' : 'acme'}/fleet.git`;
  const site = locateProviderRepository({ remote, kind, token: () => 'the-token', gitToken: () => undefined, env: {} });
  return { forge: await connectForge(site), requests, origin, lines: () => requests.map(({ line }) => line) };
}
