import { expect, test } from 'vitest';
import { createStatusPublisher } from '../../../src/clients/forge/index.ts';
import { startFakeForge } from './fixtures.ts';

function event(app, phase, commit, before) {
  return {
    type: 'status',
    app,
    before,
    status: { app, phase, commit, installed: '1.0.0', target: '1.0.0', message: 'Why.\nMore.' },
  };
}

test('a commit shows the worst of its apps, survives a failing forge, and is not published again after a restart', async () => {
  const { forge, requests } = await startFakeForge('github', (_, count) => [count === 1 ? 500 : 201]);
  const errors = [];
  const listen = createStatusPublisher(forge, {
    cluster: 'prod',
    intervalMs: 1,
    onError: (error) => errors.push(error.status),
  });
  const sent = () =>
    requests.slice(1).map(({ line, body }) => `${line.split('/').at(-1)} ${body.state} ${body.description}`);
  const settle = (count) => expect.poll(sent).toHaveLength(count);

  listen(event('idle', 'Synced', 'c0', { phase: 'Synced', commit: 'c0' }));
  listen(event('web', 'Synced', 'c1'));
  listen(event('db', 'Blocked', 'c1'));
  await settle(1);
  listen(event('db', 'Waiting', 'c1'));
  await settle(2);
  listen(event('db', 'Synced', 'c2'));
  await settle(4);
  expect(sent()).toEqual([
    'c1 failure db is Blocked: Why.',
    'c1 pending db is Waiting: Why.',
    'c1 success web is Synced at 1.0.0',
    'c2 success db is Synced at 1.0.0',
  ]);
  expect(errors).toEqual([500]);
});

test('a GitLab status has the polled branch as its ref', async () => {
  const { forge, requests } = await startFakeForge('gitlab', () => [201, {}]);
  const listen = createStatusPublisher(forge, { cluster: 'prod', intervalMs: 1, onError: expect.unreachable });
  listen({ type: 'commit', branch: 'release/1', commit: 'c1' });
  listen(event('web', 'Synced', 'c1'));
  await expect.poll(() => requests).toMatchObject([{ body: { ref: 'release/1', name: 'rungs/prod' } }]);
});
