import { expect, test } from 'vitest';
import { upsertComment } from '../../../src/clients/forge/index.ts';
import { startFakeForge } from './fixtures.ts';

const MARKED = '<!-- rungs plan all -->\n\nold';
const PROJECT = '/projects/acme%2Finfra%2Ffleet';
const STATUS = { state: 'failure', context: 'rungs/prod', description: 'x'.repeat(300) };

test("GitHub: an Actions token edits its bot's comment on a later page, and not a person's copy of it", async () => {
  const elsewhere = await startFakeForge('github', () => undefined);
  const { forge, requests, lines } = await startFakeForge('github', (line) => {
    if (line === 'GET /user') return [403, { message: 'Resource not accessible by integration' }];
    if (line.endsWith('&page=2')) return [200, [{ id: 2, body: MARKED, user: { id: 9, type: 'Bot' } }]];
    const link = `<${elsewhere.origin}/api/v3/repositories/1/issues/7/comments?per_page=100&page=2>; rel="next"`;
    return line.startsWith('GET')
      ? [200, [{ id: 1, body: MARKED, user: { id: 5, type: 'User' } }], { link }]
      : undefined;
  });
  expect(await upsertComment(forge, 7, 'all', () => 'old')).toBe('unchanged');
  expect(await upsertComment(forge, 7, 'all', () => 'new')).toBe('updated');
  expect(lines()[1]).toBe('GET /repos/acme/fleet/issues/7/comments?per_page=100');
  expect(requests.at(-1)).toEqual({
    line: 'PATCH /repos/acme/fleet/issues/comments/2',
    body: { body: MARKED.replace('old', 'new') },
    authorization: 'Bearer the-token',
  });
  expect(elsewhere.requests).toEqual([]);
});

test("GitHub: pull requests are found by head, never a fork's, and a status fits its description", async () => {
  const pull = (number, id) => ({
    number,
    html_url: `u${number}`,
    title: 't',
    body: null,
    head: { ref: 'b', repo: { id } },
    base: { repo: { id: 1 } },
  });
  const { forge, requests } = await startFakeForge('github', (line) =>
    line.startsWith('GET') ? [200, [pull(9, 2), pull(8, 1)]] : [201, pull(10, 1)],
  );
  expect(await forge.findPullRequest('b', 'open')).toMatchObject({ number: 8, url: 'u8', body: '' });
  await forge.openPullRequest('b', 'main', { title: 't', body: 'plan' });
  await forge.setStatus('abc', STATUS);
  expect(requests).toMatchObject([
    { line: 'GET /repos/acme/fleet/pulls?per_page=100&head=acme%3Ab&state=open' },
    { line: 'POST /repos/acme/fleet/pulls', body: { head: 'b', base: 'main', title: 't', body: 'plan' } },
    { line: 'POST /repos/acme/fleet/statuses/abc', body: { ...STATUS, description: 'x'.repeat(140) } },
  ]);
});

test('GitLab: notes are paged, and merge requests and statuses use its own names', async () => {
  const request = (iid, source) => ({
    iid,
    web_url: 'u',
    title: 't',
    state: 'opened',
    source_project_id: source,
    target_project_id: 1,
  });
  const note = (id, author) => ({ id, body: MARKED, system: false, author: { id: author } });
  const { forge, requests, origin } = await startFakeForge('gitlab', (line) => {
    if (line === 'GET /user') return [200, { id: 3 }];
    if (line.includes('/statuses/running'))
      return [400, { message: 'Cannot transition status via :run from :running' }];
    if (!line.startsWith('GET')) return [201, request(6, 1)];
    if (line.includes('?page=2')) return [200, [note(2, 3)]];
    if (line.includes('/notes'))
      return [200, [note(1, 4)], { link: `<${origin}/api/v4${PROJECT}/merge_requests/7/notes?page=2>; rel="next"` }];
    return [200, [request(5, 2), request(4, 1)]];
  });
  await upsertComment(forge, 7, 'all', () => 'new');
  expect(await forge.findPullRequest('b', 'open')).toMatchObject({ number: 4 });
  await forge.openPullRequest('b', 'main', { title: 't', body: 'plan' });
  await forge.editPullRequest(6, { title: 't', body: 'newer' });
  await forge.setStatus('abc', STATUS);
  await forge.setStatus('running', { ...STATUS, state: 'pending' });
  expect(requests.slice(3)).toMatchObject([
    { line: `PUT ${PROJECT}/merge_requests/7/notes/2`, authorization: 'Bearer the-token' },
    { line: `GET ${PROJECT}/merge_requests?source_branch=b&per_page=100&state=opened` },
    {
      line: `POST ${PROJECT}/merge_requests`,
      body: { source_branch: 'b', target_branch: 'main', title: 't', description: 'plan' },
    },
    { line: `PUT ${PROJECT}/merge_requests/6`, body: { description: 'newer' } },
    {
      line: `POST ${PROJECT}/statuses/abc`,
      body: { state: 'failed', name: 'rungs/prod', description: 'x'.repeat(255) },
    },
    { body: { state: 'running' } },
  ]);
});

test.each([
  ['github', 403, { 'x-ratelimit-remaining': '0', 'x-ratelimit-reset': '1' }],
  ['github', 403, { 'retry-after': '0' }],
  ['gitlab', 429, { 'ratelimit-remaining': '0', 'ratelimit-reset': '1' }],
  ['gitlab', 409, {}],
])('%s: %i with %j is retried after the delay', async (kind, status, headers) => {
  const { forge, requests } = await startFakeForge(kind, (_, count) => (count === 1 ? [status, {}, headers] : [201]));
  await forge.setStatus('abc', STATUS);
  expect(requests).toHaveLength(2);
});

test.each([
  ['github', [403, { message: 'API rate limit exceeded' }, { 'retry-after': '3600' }], /rate limit lasts until/],
  [
    'github',
    [422, { message: 'Validation Failed', errors: [{ field: 'body' }] }],
    /422: Validation Failed; {"field":"body"}/,
  ],
  ['gitlab', [401, { message: '401 Unauthorized' }], /token is valid/],
  ['gitlab', [403, { error: 'insufficient_scope' }], /insufficient_scope.*write access/],
  ['gitlab', [502], /with 502/],
  ['gitea', [200, {}, { 'content-type': 'text/html' }], /did not respond with JSON/],
])('%s: a comment with the response %j fails, and is not sent twice', async (kind, answer, message) => {
  const { forge, requests } = await startFakeForge(kind, () => answer);
  await expect(forge.addComment(7, 'plan')).rejects.toThrow(message);
  expect(requests).toHaveLength(1);
});

test('a redirect is followed on the forge, as for a renamed repository, and never to another host', async () => {
  const elsewhere = await startFakeForge('github', () => undefined);
  const { forge, lines } = await startFakeForge('github', (line) => {
    if (line.includes('/issues/8/')) return [307, {}, { location: `${elsewhere.origin}/` }];
    return line.includes('/repos/') ? [307, {}, { location: '/api/v3/repositories/1/issues/7/comments' }] : [201];
  });
  await forge.addComment(7, 'plan');
  expect(lines().at(-1)).toBe('POST /repositories/1/issues/7/comments');
  await expect(forge.addComment(8, 'plan')).rejects.toThrow('not followed with the token');
  expect(elsewhere.requests).toEqual([]);
});

test('gitea: closed pull requests are read only if the branch has one, and only up to its newest', async () => {
  const { forge, lines } = await startFakeForge('gitea', (line) => {
    if (line.includes('/pulls/')) return [line.endsWith('/pulls/main/bump%2Fweb') ? 200 : 404];
    const page = Number(/[?&]page=(\d+)/.exec(line)?.[1] ?? 1);
    const head = { ref: page === 1 ? 'other' : 'bump/web', repo: { id: 1 } };
    return [200, [{ number: 100 - page, head, base: { repo: { id: 1 } } }], { link: '<next>; rel="next"' }];
  });
  expect(await forge.findPullRequest('bump/db', 'closed', 'main')).toBeUndefined();
  expect(lines()).toEqual(['GET /repos/acme/fleet/pulls/main/bump%2Fdb']);
  expect(await forge.findPullRequest('bump/web', 'closed', 'main')).toMatchObject({ number: 98 });
  expect(lines()).toHaveLength(4);
});
