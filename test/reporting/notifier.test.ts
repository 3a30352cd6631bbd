import { createHmac } from 'node:crypto';
import { expect, onTestFinished, test, vi } from 'vitest';
import { createNotifier } from '../../src/reporting/notifications/notifier.ts';
import { startReceiver } from '../support/receiver.ts';
import { buildSyncedStatus } from '../support/statuses.ts';

const waitUntil = (check) => vi.waitFor(check, { timeout: 20_000, interval: 10 });

async function startNotifier(settings) {
  const [counts, errors] = [{ sent: 0, lost: 0 }, []];
  const notifier = await createNotifier({
    cluster: 'prod',
    slack: [],
    webhooks: [],
    secret: 'signing-secret',
    on: ['finished', 'blocked'],
    initialDelayMs: 0.1,
    onResult: (result, count) => {
      counts[result] += count;
    },
    onError: (message) => errors.push(message),
    ...settings,
  });
  onTestFinished(notifier.close);
  const emitTransition = (kind, app, message = '') =>
    notifier.record({
      type: 'transition',
      app,
      transition: { kind },
      status: buildSyncedStatus(app, { phase: 'Blocked', message }),
    });
  return { emitTransition, counts, errors };
}

test('a webhook is signed, and retried with the same id, in order', async () => {
  const statuses = [503, 429];
  const { url, requests } = await startReceiver((response) => response.writeHead(statuses.shift() ?? 204).end());
  const { emitTransition, counts } = await startNotifier({ webhooks: [url.replace('//', '//user:p%40ss@')] });
  emitTransition('started', 'filtered');
  emitTransition('blocked', 'db', 'NUM_TOKENS is immutable.');
  emitTransition('finished', 'web');
  await waitUntil(() => expect(counts).toEqual({ sent: 2, lost: 0 }));
  expect(requests.map(({ json }) => json.app)).toEqual(['db', 'db', 'db', 'web']);
  expect(new Set(requests.map(({ headers }) => headers['webhook-id'])).size).toBe(2);
  const [{ headers, body, json }] = requests;
  const signed = createHmac('sha256', 'signing-secret').update(`${json.id}.${headers['webhook-timestamp']}.${body}`);
  expect(headers['webhook-signature']).toBe(`v1,${signed.digest('base64')}`);
  expect(headers.authorization).toBe(`Basic ${btoa('user:p@ss')}`);
  expect(json).toMatchObject({ type: 'blocked', cluster: 'prod', text: 'Blocked: NUM_TOKENS is immutable.' });
});

test('Slack notifications are batched, with mentions and links escaped', async () => {
  const { url, requests } = await startReceiver();
  const { emitTransition, counts } = await startNotifier({ slack: [url] });
  emitTransition('blocked', 'db', '<!channel> & ` <https://example.com|*here*>');
  emitTransition('finished', 'web');
  await waitUntil(() => expect(counts.sent).toBe(2));
  expect(requests.map(({ json }) => json.text.split('\n'))).toEqual([
    [
      "⛔ `prod/db` `Blocked: &lt;!channel&gt; &amp; ' &lt;https://example.com|*here*&gt;`",
      '✅ `prod/web` `Reached 1.0.0`',
    ],
  ]);
});

test('a redirect is not followed, retries to an unreachable receiver end, and no URL is logged', async () => {
  const [redirectTarget, stopped, working] = [await startReceiver(), await startReceiver(), await startReceiver()];
  const moved = await startReceiver((response) => response.writeHead(307, { location: redirectTarget.url }).end());
  stopped.stop();
  const { emitTransition, counts, errors } = await startNotifier({ slack: [moved.url, stopped.url, working.url] });
  emitTransition('finished', 'web');
  await waitUntil(() => expect(counts).toEqual({ sent: 1, lost: 2 }));
  expect([moved.requests.length, redirectTarget.requests.length]).toEqual([1, 0]);
  expect(errors.join('\n')).toContain('Receiver 1 of --notify-slack returned HTTP 307');
  expect(errors.join('\n')).toContain('Receiver 2 of --notify-slack cannot be reached (ECONNREFUSED)');
  expect(errors.join('\n')).not.toMatch(/127\.0\.0\.1|secret-path/);
});

test('a full queue evicts routine notifications before failures', async () => {
  const { url, requests } = await startReceiver(() => undefined);
  const { emitTransition, counts, errors } = await startNotifier({ webhooks: [url] });
  emitTransition('blocked', 'db');
  for (let index = 0; index < 1499; index++) emitTransition('finished', `app-${index}`);
  expect([counts.lost, errors.length]).toEqual([500, 1]);
  await waitUntil(() => expect(requests[0]?.json.app).toBe('db'));
});

test.each([
  [
    { slack: ['hooks.example.com/secret-path'] },
    /^The receiver of --notify-slack is not an HTTP or HTTPS URL\. [^/]*\/\/\.$/,
  ],
  [{ webhooks: ['http://127.0.0.1/'], secret: undefined }, /needs a secret/],
  [{ on: ['fail'] }, /Choose from started, /],
])('%j is rejected at start-up', async (settings, message) => {
  await expect(startNotifier(settings)).rejects.toThrow(message);
});

async function collectPayloads(service, message, count = 1) {
  const { url, requests } = await startReceiver();
  const { emitTransition, counts } = await startNotifier({ [service]: [url] });
  for (let index = 0; index < count; index++) emitTransition('blocked', 'db', message);
  await waitUntil(() => expect(counts.sent).toBe(count));
  return requests.map(({ json }) => json);
}

test('Discord gets a code block with mentions disabled', async () => {
  expect(await collectPayloads('discord', '``` @everyone')).toEqual([
    { content: "⛔\n```\nprod/db: Blocked: ''' @everyone\n```", allowed_mentions: { parse: [] }, flags: 4 },
  ]);
});

test('Google Chat gets only a text key, with no mention syntax', async () => {
  expect(await collectPayloads('googleChat', '<users/all>')).toEqual([
    { text: '⛔\n```\nprod/db: Blocked: ‹users/all›\n```' },
  ]);
});

test('Teams gets an Adaptive Card with the text in a TextRun', async () => {
  const [{ attachments }] = await collectPayloads('teams', '[a](b)');
  expect(attachments[0].contentType).toBe('application/vnd.microsoft.card.adaptive');
  expect(attachments[0].content.body).toEqual([
    { type: 'RichTextBlock', inlines: [{ type: 'TextRun', text: '⛔ prod/db: Blocked: [a](b)' }] },
  ]);
});

test.each([
  ['discord', 2000, ({ content }) => content.length],
  ['googleChat', 4096, ({ text }) => text.length],
  ['teams', 28_000, (payload) => Buffer.byteLength(JSON.stringify(payload))],
])('a burst of long notifications to %s stays within %d', async (service, limit, measureSize) => {
  const payloads = await collectPayloads(service, '語'.repeat(5000), 20);
  expect(Math.max(...payloads.map(measureSize))).toBeLessThanOrEqual(limit);
});
