import { readFile } from 'node:fs/promises';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { bootstrapCluster, ClusterContext } from '../../src/installation/index.ts';
import { decodeStatus } from '../../src/reporting/status-branch/codec.ts';
import { createTestEnvironment } from '../support/environment.ts';

/** Fixtures are as the first release wrote them. Never regenerate them: add a directory for a new format. */
function readFixture(name) {
  return readFile(new URL(`../fixtures/format-1/${name}.yaml`, import.meta.url));
}

async function createClusterWithFixtures(...names) {
  const env = await createTestEnvironment();
  await bootstrapCluster(env.kube.client, env.systemNamespace);
  for (const name of names) await env.kube.create(parse(String(await readFixture(name))), env.systemNamespace);
  return new ClusterContext(env.kube.client, env.systemNamespace);
}

test('an Installation and its revision Secret in format 1 are decoded', async () => {
  const { records, secrets } = await createClusterWithFixtures('record', 'vault');
  const record = await records.read('web');
  expect(record).toMatchObject({
    source: { repository: 'git.example.com/acme/fleet', branch: 'main', path: 'apps' },
    installed: { version: '1.1.0', parameters: { values: { shards: 4 }, pinned: ['password', 'shards'] } },
    attempt: { version: '1.2.0', currentHook: 'c24e1ee9d7', completedHooks: ['51b8cbb9e4'] },
    history: [{ version: '1.0.0' }, { from: '1.0.0', version: '1.1.0' }],
    report: { phase: 'Failed', remaining: ['1.2.0'] },
    inventory: [
      {
        role: 'applied',
        kind: 'ConfigMap',
        namespace: 'shop',
        name: 'web',
        uid: '86e3111c-21f5-4358-8f54-b0d510bea8d4',
      },
      { role: 'finished', apiVersion: 'batch/v1', name: 'seed' },
      { role: 'kept', name: 'archive', digest: undefined, note: 'annotated rungs.dev/keep' },
      { role: 'hook', name: 'prepare', note: record.attempt.id },
      { role: 'hook', name: 'migrate', note: record.attempt.id },
    ],
  });
  expect(await secrets.read('web', record.installed.id)).toMatchObject({
    values: { password: 'example-password' },
    deleteHooks: [{ events: ['pre-delete'], object: { kind: 'Job', metadata: { name: 'backup' } } }],
  });
});

test('a compressed inventory in format 1 is decoded, and is unchanged by a write', async () => {
  const { records } = await createClusterWithFixtures('record-compressed');
  const record = await records.read('large');
  const names = Array.from({ length: 501 }, (_, index) => `part-${index}`);
  expect(new Set(record.inventory.map(({ name }) => name))).toEqual(new Set(names));
  expect((await records.save(record, { ...record, file: 'apps/moved.yaml' })).inventory).toEqual(record.inventory);
});

test('a status file in format 1 is decoded', async () => {
  expect(decodeStatus(await readFixture('status'))).toMatchObject({
    kind: 'status',
    status: {
      app: 'web',
      phase: 'Failed',
      installed: '1.1.0',
      attempted: '1.2.0',
      pinned: { shards: 4 },
      steps: [{ version: '1.0.0' }, { from: '1.0.0', version: '1.1.0' }],
    },
  });
});
