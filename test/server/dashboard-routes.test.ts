import { once } from 'node:events';
import { get } from 'node:http';
import { expect, onTestFinished, test } from 'vitest';
import { Fleet } from '../../src/reporting/index.ts';
import { createDashboardRoutes, restrictAccess, startServer } from '../../src/server/index.ts';
import { buildSyncedStatus } from '../support/statuses.ts';

async function startTestServer(access = { from: 'local', hosts: ['rungs.example.com'] }) {
  const fleet = new Fleet();
  const routes = createDashboardRoutes({ fleet }, new URL('../../src/dashboard/', import.meta.url));
  const { url, close } = await startServer({ host: '127.0.0.1', port: 0 }, restrictAccess(routes, access));
  onTestFinished(close);
  const sendRequest = async (path, options = {}) => (await once(get(url + path, options), 'response'))[0];
  return { fleet, url, sendRequest };
}

test.each([
  ['localhost:9000', 200],
  ['127.0.0.1:9000', 200],
  ['[::1]:9000', 200],
  ['Rungs.Example.com', 200],
  ['other.example.com', 403],
  ['localhost.example.com:9000', 403],
  ['127.0.0.1.example.com', 403],
])('the Host %s gets %i', async (host, status) => {
  const { sendRequest } = await startTestServer();
  for (const path of ['/', '/api/updates'])
    expect((await sendRequest(path, { headers: { host } })).statusCode).toBe(status);
});

// Only Linux has 127.0.0.6 without set-up. It simulates a remote client.
test.runIf(process.platform === 'linux').each([
  ['local', 403],
  ['anywhere', 200],
])('with --page %s a remote client gets %i', async (from, status) => {
  const { sendRequest } = await startTestServer({ from, hosts: [] });
  expect((await sendRequest('/', { localAddress: '127.0.0.6' })).statusCode).toBe(status);
});

test('the dashboard may load only its own assets, and no route accepts a write', async () => {
  const { url } = await startTestServer();
  const policy = (await fetch(url)).headers.get('content-security-policy');
  expect(policy).toContain("default-src 'none'");
  expect(policy).not.toMatch(/unsafe|http|\*/);
  for (const method of ['POST', 'PUT', 'DELETE']) expect((await fetch(`${url}/api/app`, { method })).status).toBe(404);
});

test('a client receives one snapshot, then only deltas, and a snapshot again for an unknown cursor', async () => {
  const { fleet, url } = await startTestServer();
  const replaceStatuses = (...statuses) => fleet.replace(new Map([['prod', statuses]]), 'test');
  const fetchUpdate = async (cursor = '') => (await fetch(`${url}/api/updates?cursor=${cursor}`)).json();
  const { cursor: emptyCursor } = await fetchUpdate();
  replaceStatuses(buildSyncedStatus('same'), buildSyncedStatus('changed'), buildSyncedStatus('gone'));
  await expect.poll(async () => (await fetchUpdate(emptyCursor)).rows).toHaveLength(3);
  const first = await fetchUpdate();
  expect(first).toMatchObject({ whole: true, rows: [{ app: 'same' }, { app: 'changed' }, { app: 'gone' }] });
  expect(await fetchUpdate(first.cursor)).toMatchObject({ whole: false, rows: [], removed: [] });

  replaceStatuses(buildSyncedStatus('same'), buildSyncedStatus('changed', { phase: 'Degraded' }));
  await expect
    .poll(() => fetchUpdate(first.cursor))
    .toMatchObject({ whole: false, rows: [{ app: 'changed', phase: 'Degraded' }], removed: ['prod/gone'] });
  for (const cursor of ['other-replica.1', `${first.cursor}99`, `${first.cursor}x`])
    expect(await fetchUpdate(cursor)).toMatchObject({ whole: true, rows: [{ app: 'same' }, { app: 'changed' }] });
});
