import { expect, onTestFinished, test, vi } from 'vitest';
import { StatusBranch } from '../../src/reporting/status-branch/index.ts';
import { findNewestRelease } from '../../src/upgrade/index.ts';
import { createTemporaryRepo, open } from '../clients/git/fixtures.ts';
import { buildSyncedStatus } from '../support/statuses.ts';

const PACKAGE = { upgrade: { skip: ['1.3.0'] }, versions: [] };
const VERSIONS = ['1.0.0', '1.1.0', '1.2.0', '1.2.0-acme1', '1.3.0', '2.0.0-rc.1'];

test.each([
  ['1.0.0', VERSIONS, { version: '1.2.0', behind: 2 }],
  ['0.9.0', VERSIONS, { version: '1.2.0', behind: 3 }],
  ['1.1.0-acme1', VERSIONS, { version: '1.2.0-acme1', behind: 1 }],
  ['1.2.0', VERSIONS, undefined],
  ['sha-3f2a9c1', VERSIONS, undefined],
  ['1.0.0', 'any', undefined],
])('the newest release after %s omits prereleases and skipped versions', (installed, versions, expected) => {
  expect(findNewestRelease(PACKAGE, versions, installed)).toEqual(expected);
});

test('an upstream release joins the next commit, or is committed an hour after the last; a retry causes none', async () => {
  const repo = await createTemporaryRepo();
  await repo.commit({ 'apps/web.yaml': '' });
  const options = { branch: 'rungs-status', cluster: 'prod', debounceMs: 0, onError: () => undefined };
  const branch = new StatusBranch(await open(repo, { url: repo.url }), options);
  onTestFinished(() => branch.close());
  const publish = async (app, fields = {}) => {
    branch.set(buildSyncedStatus(app, fields));
    await branch.flush();
    return (await repo.log('rungs-status')).length;
  };
  const readWebFile = () => repo.show('rungs-status', 'prod/web.yaml');
  expect(await publish('web')).toBe(1);
  expect(await publish('web', { retryAt: '2027-01-01T00:00:00.000Z' })).toBe(1);
  expect(await publish('web', { newest: { version: '1.1.0', behind: 1 } })).toBe(1);
  expect(await publish('db')).toBe(2);
  expect(await readWebFile()).toContain('behind: 1');

  expect(await publish('web', { newest: { version: '1.2.0', behind: 2 } })).toBe(2);
  vi.setSystemTime(Date.now() + 61 * 60_000);
  onTestFinished(() => vi.useRealTimers());
  // Each poll reads the branch.
  await branch.listClusters();
  await expect.poll(readWebFile).toContain('behind: 2');
});
