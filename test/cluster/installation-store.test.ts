import { execFile } from 'node:child_process';
import { pathToFileURL } from 'node:url';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { bootstrapCluster, ClusterContext, RecordConflictError } from '../../src/installation/index.ts';
import { startApiProxy } from '../support/api-proxy.ts';
import { waitForStatus } from '../support/cluster-objects.ts';
import { createTestEnvironment } from '../support/environment.ts';
import { buildVersionedPackage } from '../support/manifests.ts';
import { requireProgram } from '../support/programs.ts';

async function createInstalledEnvironment(...names) {
  const env = await createTestEnvironment();
  await env.repo.commit(
    Object.assign({}, ...names.map((name) => ({ ...buildVersionedPackage(name), ...env.buildAppFile(name, '1.0.0') }))),
  );
  expect((await env.sync()).code).toBe(0);
  return env;
}

test.each([
  ['a create', false],
  ['the apply that replaces a create under a new CRD', true],
])('of two writers with the same base version, the second conflicts: %s, then an update', async (_, isNew) => {
  const { kube, systemNamespace } = await createTestEnvironment();
  await bootstrapCluster(kube.client, systemNamespace);
  const [one, other] = [
    new ClusterContext(kube.client, systemNamespace).records,
    new ClusterContext(kube.client, systemNamespace).records,
  ];
  if (isNew) for (const records of [one, other]) records.markCrdAsNew();
  const report = { phase: 'Progressing', message: '' };
  const emptyRecord = {
    name: 'web',
    file: '',
    source: { repository: 'r', path: '' },
    inventory: [],
    history: [],
    requests: {},
    report,
  };

  const base = await one.save(emptyRecord, { ...emptyRecord, file: 'first' });
  await expect(other.save(emptyRecord, { ...emptyRecord, file: 'second' })).rejects.toThrow(RecordConflictError);
  await one.save(base, { ...base, file: 'third' });
  await expect(other.save(base, { ...base, file: 'fourth' })).rejects.toThrow(RecordConflictError);
  expect((await other.read('web')).file).toBe('third');
});

test('a suspend annotation set just before an Installation write is kept and honoured while watches are stalled', async () => {
  const env = await createInstalledEnvironment('web');
  const proxy = await startApiProxy(env.kubeconfig);
  await env.repo.commit(env.buildAppFile('web', '1.2.0'));
  const { onWrite } = proxy;
  proxy.stallWatches();
  proxy.onWrite = async (write, forward) => {
    const suspend = { metadata: { annotations: { 'rungs.dev/suspend': 'true' } } };
    if (write.path.includes('/installations/'))
      await env.kube.patch('Installation', 'web', suspend, { namespace: env.systemNamespace });
    return onWrite(write, forward);
  };
  const { apps } = await env.sync('--kubeconfig', proxy.kubeconfig);
  expect(apps.web).toMatchObject({ phase: 'Suspended', installed: '1.0.0' });
});

test('a write whose response is lost is not treated as a conflict', async () => {
  const env = await createTestEnvironment();
  const proxy = await startApiProxy(env.kubeconfig);
  await env.repo.commit({ ...buildVersionedPackage('web'), ...env.buildAppFile('web', '1.0.0') });
  const lost = new Set();
  proxy.onWrite = async ({ method, path }, forward) => {
    await forward();
    return lost.size < lost.add(`${method} ${path}`).size ? 'drop' : 'answer';
  };
  const { code, apps, stderr } = await env.sync('--kubeconfig', proxy.kubeconfig);
  expect(code, stderr).toBe(0);
  expect(apps.web.steps).toHaveLength(1);
});

test('an app whose Installation is deleted is not reinstalled, and kubectl wait works on its Ready condition', async () => {
  const env = await createInstalledEnvironment('web');
  env.startController();
  await env.repo.commit(env.buildAppFile('web', '1.0.0', 'timeout: 5m'));
  await expect
    .poll(async () => (await env.kube.get('Lease', 'rungs', env.systemNamespace)).spec.holderIdentity)
    .toBeDefined();
  await env.kube.delete('Installation', 'web', env.systemNamespace);
  await env.repo.commit(env.buildAppFile('web', '1.2.0'));
  await waitForStatus(env, 'web', { phase: 'Blocked', message: expect.stringContaining('adopt') });
  expect((await env.kube.get('ConfigMap', 'web')).data.version).toBe('1.0.0');

  const wait = ['wait', '--for=condition=Ready', 'installation/web', '-n', env.systemNamespace, '--timeout=60s'];
  const waiting = promisify(execFile)(await requireProgram('kubectl'), wait, { env: env.processEnv });
  await env.repo.commit(env.buildAppFile('web', '1.2.0', 'adopt: {version: 1.0.0}'));
  await waiting;
  expect((await env.getInstallation('web')).spec.history.map(({ version }) => version)).toEqual(['1.1.0', '1.2.0']);
});

test('equivalent URLs are the same source, and another source needs --take-over', async () => {
  const env = await createInstalledEnvironment('web');
  const syncFrom = (url, ...flags) => env.runCli('sync', '--repo', url, ...flags);
  const equivalentUrlWrites = await env.captureWrites(async () => {
    const url = `${pathToFileURL(env.repo.url.replace(/\.git$/, ''))}/`;
    expect((await syncFrom(url, '--branch', 'refs/heads/main', '--path', './apps/')).code).toBe(0);
  });
  expect(equivalentUrlWrites).toEqual([]);

  const { repo } = await createTestEnvironment();
  await repo.commit({ ...buildVersionedPackage('web'), ...env.buildAppFile('web', '1.2.0') });
  const blockedWrites = await env.captureWrites(async () =>
    expect(await syncFrom(repo.url)).toMatchObject({ code: 1, stdout: expect.stringContaining('--take-over') }),
  );
  expect(blockedWrites).toEqual([]);
  expect((await syncFrom(repo.url, '--take-over')).code).toBe(0);
  expect((await env.getInstallation('web')).spec.history.map(({ version }) => version)).toEqual([
    '1.0.0',
    '1.1.0',
    '1.2.0',
  ]);
  expect((await env.sync()).apps.web.phase).toBe('Blocked');
});

test('an Installation restored from a backup is Blocked until adopt.version gives the running version', async () => {
  const env = await createInstalledEnvironment('web');
  const { spec, status } = await env.getInstallation('web');
  await env.repo.commit(env.buildAppFile('web', '1.2.0'));
  expect((await env.sync()).code).toBe(0);
  const restore = Object.entries({ spec, status }).map(([key, value]) => ({ op: 'replace', path: `/${key}`, value }));
  await env.kube.patch('Installation', 'web', restore, { namespace: env.systemNamespace });

  const writes = await env.captureWrites(async () => {
    for (let round = 0; round < 2; round++)
      expect((await env.sync()).apps.web).toMatchObject({
        phase: 'Blocked',
        message: expect.stringContaining('backup'),
      });
    await env.repo.commit(env.buildAppFile('web', '1.2.0', 'adopt: {version: 1.2.0}'));
    expect((await env.sync()).apps.web).toMatchObject({ phase: 'Synced', installed: '1.2.0' });
  });
  expect(writes.filter((write) => write.includes('configmaps')).length).toBeLessThanOrEqual(1);
  expect((await env.kube.get('ConfigMap', 'web')).data.version).toBe('1.2.0');
});

test('a corrupt or newer-format Installation is not modified, and blocks no other app', async () => {
  const names = ['newer', 'damaged', 'garbled', 'web'];
  const env = await createInstalledEnvironment(...names);
  const edits = {
    newer: { format: 2, inventory: { changed: 'shape' } },
    damaged: { installed: '1.0.0' },
    garbled: { inventoryGzip: 'AAAA' },
  };
  const edited = await Promise.all(
    Object.entries(edits).map(([name, spec]) =>
      env.kube.patch('Installation', name, { spec }, { namespace: env.systemNamespace }),
    ),
  );
  await env.repo.commit(Object.assign({}, ...names.map((name) => env.buildAppFile(name, '1.1.0'))));
  expect((await env.sync('--take-over')).apps).toMatchObject({
    newer: { phase: 'Blocked', message: expect.stringContaining('format 2') },
    damaged: { phase: 'Blocked', message: expect.stringContaining('spec.installed') },
    garbled: { phase: 'Blocked', message: expect.stringContaining('inventory') },
    web: { phase: 'Synced', installed: '1.1.0' },
  });
  for (const record of edited) expect(await env.getInstallation(record.metadata.name)).toEqual(record);
});

test('a status file in a newer format is rejected and not modified', async () => {
  const env = await createTestEnvironment();
  const newer = 'format: 2\napp: web\n';
  await env.repo.commit({
    ...buildVersionedPackage('web'),
    ...env.buildAppFile('web', '1.0.0'),
    'default/web.yaml': newer,
  });
  await env.repo.git('push', 'origin', 'HEAD:refs/heads/rungs-status');
  expect(await env.sync()).toMatchObject({ code: 2, stderr: expect.stringContaining('format 2') });
  expect(await env.repo.show('rungs-status', 'default/web.yaml')).toBe(newer);
});
