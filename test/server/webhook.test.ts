import { createHmac } from 'node:crypto';
import { once } from 'node:events';
import { request } from 'node:http';
import { expect, onTestFinished, test, vi } from 'vitest';
import { LIMITS } from '../../src/api/limits.ts';
import { createControllerRoutes, startServer } from '../../src/server/index.ts';

// The example in GitHub's "Validating webhook deliveries".
const SECRET = "It's a Secret to Everybody";
const BODY = 'Hello, World!';
const HEX = '757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17';

async function startTestServer(secret) {
  const controller = { ready: false, poll: vi.fn() };
  const { url, close } = await startServer({ host: '127.0.0.1', port: 0 }, createControllerRoutes(controller, secret));
  onTestFinished(close);
  const post = async (headers, body = BODY) =>
    (await fetch(`${url}/webhook`, { method: 'POST', headers, body })).status;
  return { controller, url, post };
}

test.each([
  ['GitHub', { 'x-hub-signature-256': `sha256=${HEX}` }, 202],
  ['Gitea', { 'x-gitea-signature': HEX }, 202],
  ['GitLab', { 'x-gitlab-token': SECRET }, 202],
  ['GitHub with another secret', { 'x-hub-signature-256': `sha256=${'0'.repeat(64)}` }, 401],
  ['Gitea with no secret set', { 'x-gitea-signature': '' }, 401],
  ['GitLab with another secret', { 'x-gitlab-token': SECRET.slice(0, -1) }, 401],
  ['Bitbucket', { 'x-hub-signature': `sha256=${HEX}` }, 202],
  ['Bitbucket with another secret', { 'x-hub-signature': `sha256=${'0'.repeat(64)}` }, 401],
  ['Azure DevOps', { authorization: `Basic ${btoa(`rungs:${SECRET}`)}` }, 202],
  ['Azure DevOps with no user name', { authorization: `Basic ${btoa(`:${SECRET}`)}` }, 202],
  ['Azure DevOps with the secret as user name', { authorization: `Basic ${btoa(`${SECRET}:`)}` }, 401],
  ['a sender that does not sign', {}, 401],
])('a push webhook from %s polls only if it is valid', async (_, headers, status) => {
  const { controller, post } = await startTestServer(SECRET);
  expect(await post(headers)).toBe(status);
  expect(controller.poll).toHaveBeenCalledTimes(status === 202 ? 1 : 0);
});

test("GitLab's signing token covers the id, the time and the body", async () => {
  const key = Buffer.alloc(32, 7);
  const { post } = await startTestServer(`whsec_${key.toString('base64')}`);
  const signature = createHmac('sha256', key).update(`id-1.1700000000.${BODY}`).digest('base64');
  const headers = {
    'webhook-id': 'id-1',
    'webhook-timestamp': '1700000000',
    'webhook-signature': `v1,old v1,${signature}`,
  };
  expect(await post(headers)).toBe(202);
  expect(await post(headers, 'Another body')).toBe(401);
});

test.each([undefined, ''])('there is no webhook when the secret is %j', async (secret) => {
  expect(await (await startTestServer(secret)).post({ 'x-gitlab-token': '' })).toBe(404);
});

test.each(['declared', 'streamed'])('a %s body past the limit is rejected before it ends', async (kind) => {
  const { url, controller } = await startTestServer(SECRET);
  const size = LIMITS.webhookBodyBytes + 1;
  const headers = { 'x-gitlab-token': SECRET, ...(kind === 'declared' && { 'content-length': size }) };
  const pendingRequest = request(`${url}/webhook`, { method: 'POST', headers }).on('error', () => undefined);
  pendingRequest.write(Buffer.alloc(kind === 'declared' ? 1 : size));
  expect((await once(pendingRequest, 'response'))[0].statusCode).toBe(413);
  expect(controller.poll).not.toHaveBeenCalled();
});

test('/healthz passes immediately, and /readyz once the controller is ready', async () => {
  const { controller, url } = await startTestServer(undefined);
  const probe = async (path) => (await fetch(url + path)).status;
  expect([await probe('/healthz'), await probe('/readyz')]).toEqual([200, 503]);
  controller.ready = true;
  expect(await probe('/readyz?verbose')).toBe(200);
});
