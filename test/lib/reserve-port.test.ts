import { once } from 'node:events';
import { createServer } from 'node:net';
import { expect, test } from 'vitest';
import { reservePort } from '../../src/lib/reserve-port.ts';

async function listenAndClose(port: number): Promise<number> {
  await using server = createServer().listen(port, '127.0.0.1');
  await once(server, 'listening');
  return server.address().port;
}

test('a server can listen on a reserved port, and again after it has closed', async () => {
  const port = await reservePort();
  expect([await listenAndClose(port), await listenAndClose(port)]).toEqual([port, port]);
});

// Without the reservation, about 15 of these servers get one of the ports.
test.runIf(process.platform === 'linux')('no server that listens on port 0 gets a reserved port', async () => {
  const reservedPorts = await Promise.all(Array.from({ length: 50 }, () => reservePort()));
  const assignedPorts = new Set<number>();
  for (let index = 0; index < 2000; index++) assignedPorts.add(await listenAndClose(0));
  expect(reservedPorts.filter((port) => assignedPorts.has(port))).toEqual([]);
});
