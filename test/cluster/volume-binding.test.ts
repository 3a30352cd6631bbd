import { expect, test } from 'vitest';
import { buildPackages, commitAndExpect } from '../support/apps.ts';
import { createTestEnvironment } from '../support/environment.ts';
import { buildPvc } from '../support/manifests.ts';

test('a new PVC holds its step until it is bound, unless its StorageClass waits for a Pod', async () => {
  const env = await createTestEnvironment();
  const files = {};
  for (const [app, volumeBindingMode] of Object.entries({ immediate: 'Immediate', lazy: 'WaitForFirstConsumer' })) {
    const name = `${env.id}-${app}`;
    const storageClass = { apiVersion: 'storage.k8s.io/v1', kind: 'StorageClass', metadata: { name } };
    await env.kube.create({ ...storageClass, provisioner: 'example.com/none', volumeBindingMode });
    const pvc = buildPvc(app, { annotations: { 'sandbox.rungs.dev/hold': 'true' } });
    Object.assign(
      files,
      buildPackages({ [app]: { '1.0.0': [{ ...pvc, spec: { ...pvc.spec, storageClassName: name } }] } }),
      env.buildAppFile(app, '1.0.0', app === 'immediate' ? 'timeout: 3s' : ''),
    );
  }
  const { apps } = await commitAndExpect(env, files, { lazy: 'Synced 1.0.0' });
  expect(apps.immediate).toMatchObject({
    phase: 'Failed',
    message: expect.stringContaining('is not bound to a volume'),
  });
  expect(apps.immediate.installed).toBeFalsy();
});
