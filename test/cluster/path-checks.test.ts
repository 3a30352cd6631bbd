import { expect, test } from 'vitest';
import { createTestEnvironment } from '../support/environment.ts';
import {
  buildDeployment,
  buildPackage,
  buildPackageFiles,
  buildStatefulSet,
  buildVersionedPackage,
} from '../support/manifests.ts';
import { commitAndCaptureWrites, commitAndSync } from '../support/sync.ts';

const VERSIONS = ['1.0.0', '1.1.0', '1.2.0', '1.3.0'];

/** Installs 1.0.0, targets 1.3.0, asserts that the app is Blocked with no write, and returns its message. */
async function getBlockedMessage(env, files) {
  await commitAndSync(env, { ...files, ...env.buildAppFile('web', '1.0.0') });
  const { apps, writes } = await commitAndCaptureWrites(env, env.buildAppFile('web', '1.3.0'), 1);
  expect(apps.web).toMatchObject({ phase: 'Blocked', installed: '1.0.0' });
  expect(apps.web.attempted).toBeUndefined();
  expect(writes).toEqual([]);
  return apps.web.message;
}

test('onSkip: refuse blocks a target two steps away and shows the path, and allows one step', async () => {
  const env = await createTestEnvironment();
  const message = await getBlockedMessage(env, {
    ...buildVersionedPackage('web', VERSIONS),
    'packages/web/package.yaml': 'upgrade: {onSkip: refuse}\n',
  });
  expect(message).toMatch(/1\.1\.0.*1\.2\.0.*1\.3\.0/s);
  await commitAndSync(env, env.buildAppFile('web', '1.1.0'));
});

test('a selector that changes at the last step blocks the first', async () => {
  const env = await createTestEnvironment();
  const buildSelector = (version) => ({ app: version === '1.3.0' ? 'new' : 'old' });
  const files = buildPackageFiles('web', VERSIONS, (v) => [
    buildDeployment('web', `web:${v}`, { selector: buildSelector(v) }),
  ]);
  expect(await getBlockedMessage(env, files)).toMatch(
    /1\.3\.0 changes Deployment\/web's immutable spec\.selector.*old.*new.*replace: \[Deployment\/web\]/s,
  );
});

test('a version label inside volumeClaimTemplates is detected before the first step', async () => {
  const env = await createTestEnvironment();
  const files = buildPackageFiles('web', VERSIONS, (version) => {
    const metadata = { name: 'data', labels: { 'app.kubernetes.io/version': version } };
    const spec = { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } };
    return [buildStatefulSet('web', 'web', { replicas: 0, spec: { volumeClaimTemplates: [{ metadata, spec }] } })];
  });
  expect(await getBlockedMessage(env, files)).toMatch(
    /1\.1\.0 changes StatefulSet\/web's immutable spec\.volumeClaimTemplates/,
  );
});

test('one message lists what the server rejects, an unmet Kubernetes version, an unserved API and an immutable field', async () => {
  const env = await createTestEnvironment();
  const message = await getBlockedMessage(env, {
    ...buildPackage('web', {
      '1.0.0': [buildDeployment('web', 'web', { replicas: 0 })],
      '1.1.0': [buildDeployment('web', 'web', { replicas: -1 })],
      '1.2.0': [
        buildDeployment('web', 'web'),
        { apiVersion: 'batch/v1beta1', kind: 'CronJob', metadata: { name: 'old' } },
      ],
      '1.3.0': [buildDeployment('web', 'web', { selector: { app: 'other' } })],
    }),
    'packages/web/package.yaml':
      'versions: {"1.2": {requires: {kubernetes: ">=9"}}, "1.1": {requires: {kubernetes: ">=1.20"}}}',
  });
  expect(message).toMatch(/rejects Deployment\/web of 1\.1\.0.*spec\.replicas/);
  expect(message).toMatch(/1\.2\.0 requires Kubernetes >=9, and the cluster runs v?1\./);
  expect(message).not.toContain('>=1.20');
  expect(message).toMatch(/1\.2\.0 has CronJob\/old in batch\/v1beta1.*\n.*batch\/v1,/);
  expect(message).toMatch(/1\.3\.0 changes Deployment\/web's immutable spec\.selector/);
});

test('an invalid manifest on an object listed in replace is reported, and nothing is deleted', async () => {
  const env = await createTestEnvironment();
  const files = buildPackage('web', {
    '1.0.0': [buildDeployment('web', 'web', { replicas: 0 })],
    '1.1.0': [buildDeployment('web', 'web', { replicas: -1, selector: { app: 'other' } })],
  });
  await commitAndSync(env, { ...files, ...env.buildAppFile('web', '1.0.0') });
  const { apps, writes } = await commitAndCaptureWrites(
    env,
    env.buildAppFile('web', '1.1.0', 'replace: [Deployment/web]\n'),
    1,
  );
  expect(apps.web).toMatchObject({ phase: 'Blocked', message: expect.stringMatching(/spec\.replicas: Invalid value/) });
  expect(writes).toEqual([]);
});
