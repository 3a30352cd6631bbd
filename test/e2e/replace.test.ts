import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { createTestEnvironment } from '../support/environment.ts';
import { serializeManifests } from '../support/manifests.ts';
import { buildWebPodSpec, sendRequest } from './pods.ts';

const VOLUME_OPTIONS = { accessModes: ['ReadWriteOnce'], storageClassName: '' };

/** Beside `app`, the labels that both the workload and its Service select by. */
const CASES = {
  narrower: { kind: 'Deployment', '1.0.0': {}, '1.1.0': { tier: 'web' } },
  wider: { kind: 'Deployment', '1.0.0': { release: 'one' }, '1.1.0': {} },
  changed: { kind: 'Deployment', '1.0.0': { release: 'one' }, '1.1.0': { release: 'two' } },
  stateful: { kind: 'StatefulSet', '1.0.0': { release: 'one' }, '1.1.0': { release: 'two' } },
};

function buildRepositoryFiles(env, version) {
  const apps = Object.entries(CASES).map(([name, { kind, [version]: extraLabels }]) => {
    const labels = { app: name, ...extraLabels };
    const pod = buildWebPodSpec(version);
    const spec = { replicas: 2, selector: { matchLabels: labels }, template: { metadata: { labels }, spec: pod } };
    if (kind === 'StatefulSet') {
      const pvcTemplate = {
        metadata: { name: 'data' },
        spec: { ...VOLUME_OPTIONS, resources: { requests: { storage: '1Mi' } } },
      };
      const persistentVolumeClaimRetentionPolicy = { whenDeleted: 'Delete' };
      // Kubernetes stops the next Pod as soon as one is ready, which can be before the proxy has observed it.
      Object.assign(spec, {
        volumeClaimTemplates: [pvcTemplate],
        persistentVolumeClaimRetentionPolicy,
        minReadySeconds: 2,
      });
      pod.containers[0].volumeMounts = [{ name: 'data', mountPath: '/data' }];
    }
    const objects = [
      { apiVersion: 'apps/v1', kind, metadata: { name }, spec },
      { apiVersion: 'v1', kind: 'Service', metadata: { name }, spec: { selector: labels, ports: [{ port: 8080 }] } },
    ];
    return {
      [`packages/${name}/${version}/all.yaml`]: serializeManifests(...objects),
      ...env.buildAppFile(name, version, `replace: [${kind}/${name}]`),
    };
  });
  return Object.assign({}, ...apps);
}

test('a client sees no failed request while selectors change, and a StatefulSet keeps its PVCs', async () => {
  const env = await createTestEnvironment();
  const { kube } = env;
  for (const name of ['first', 'second']) {
    const hostPath = { path: `/var/lib/volumes/${name}`, type: 'DirectoryOrCreate' };
    const spec = { ...VOLUME_OPTIONS, capacity: { storage: '1Mi' }, hostPath };
    await kube.create({ apiVersion: 'v1', kind: 'PersistentVolume', metadata: { name }, spec });
  }
  const sync = async (version) => {
    await env.repo.commit(buildRepositoryFiles(env, version));
    const { code, stdout, stderr } = await env.sync();
    expect(code, stdout + stderr).toBe(0);
  };
  await sync('1.0.0');
  const services = (await kube.list('Service')).map(({ metadata, spec }) => [metadata.name, spec.clusterIP]);
  for (const [, address] of services) await expect.poll(() => sendRequest(address)).toBe('1.0.0');
  const listPvcs = async () =>
    (await kube.list('PersistentVolumeClaim')).map(({ metadata }) => [metadata.uid, metadata.deletionTimestamp]);
  const before = await listPvcs();

  let isSending = true;
  const clients = services.map(async ([name, address]) => {
    const responseCounts = {};
    for (; isSending; await sleep(20)) {
      const response = await sendRequest(address);
      responseCounts[response] = (responseCounts[response] ?? 0) + 1;
    }
    return [name, responseCounts];
  });
  try {
    await sync('1.1.0');
    const listPodVersions = async () => (await kube.list('Pod')).map(({ spec }) => spec.containers[0].command.at(-1));
    await expect.poll(listPodVersions).toEqual(Array(2 * services.length).fill('1.1.0'));
  } finally {
    isSending = false;
  }

  const responseCounts = Object.fromEntries(await Promise.all(clients));
  console.log('Responses by Service:', responseCounts);
  for (const name of Object.keys(CASES)) expect(Object.keys(responseCounts[name]), name).toEqual(['1.0.0', '1.1.0']);
  expect(before).toHaveLength(2);
  expect(await listPvcs()).toEqual(before);
  expect(await kube.list('ReplicaSet')).toHaveLength(3);
});
