import { once } from 'node:events';
import { type AddressInfo, connect, createServer } from 'node:net';

/**
 * Returns a free TCP port of `host`, for a server that cannot listen on port 0 or that stops and listens again.
 * The port is left in TIME_WAIT. For that minute Linux assigns it to no other socket, while a server that names it
 * and sets SO_REUSEADDR, as Node and Go do, can listen on it.
 */
export async function reservePort(host = '127.0.0.1'): Promise<number> {
  // The side that closes first enters TIME_WAIT.
  await using server = createServer((socket) => socket.end()).listen(0, host);
  await once(server, 'listening');
  const { port } = server.address() as AddressInfo;
  await once(connect(port, host).resume(), 'close');
  return port;
}
