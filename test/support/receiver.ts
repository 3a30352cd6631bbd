import { once } from 'node:events';
import { createServer, type ServerResponse } from 'node:http';
import { text } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';
import { reservePort } from '../../src/lib/reserve-port.ts';

/** A webhook receiver on loopback. `reply` answers the request with that number, from 1, or leaves it hanging. */
export async function startReceiver(reply = (response: ServerResponse, _count: number): unknown => response.end()) {
  const requests = [];
  const server = createServer(async (request, response) => {
    const body = await text(request);
    reply(response, requests.push({ path: request.url, headers: request.headers, body, json: JSON.parse(body) }));
  });
  // No other server may get the port after `stop`.
  await once(server.listen(await reservePort(), '127.0.0.1'), 'listening');
  const stop = () => server.close().closeAllConnections();
  onTestFinished(stop);
  return { url: `http://127.0.0.1:${server.address().port}/hooks/T0/secret-path`, requests, stop };
}
