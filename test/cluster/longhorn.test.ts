import { readFile } from 'node:fs/promises';
import { expect, onTestFinished, test } from 'vitest';
import { parse, stringify } from 'yaml';
import { startSandbox } from '../../src/sandbox/index.ts';
import { createTestEnvironment } from '../support/environment.ts';
import { serveWebhook } from '../support/loopback-tls.ts';
import { copyCorpusPackage, hasCorpus, runPlan } from '../support/plan.ts';
import { getSharedSandbox } from '../support/sandbox.ts';
import { commitAndCaptureWrites, commitAndSync, expectNoOpSync, listStepVersions } from '../support/sync.ts';

const NAMESPACE = 'longhorn-system';
const EXAMPLE = new URL('../../examples/packages/longhorn/package.yaml', import.meta.url);
const CRDS = ['settings.longhorn.io', 'volumes.longhorn.io'];

function buildAppFile(version) {
  return { 'apps/longhorn.yaml': `version: ${version}\nnamespace: ${NAMESPACE}\ntimeout: 2m\n` };
}

/**
 * The example package over the corpus. The sandbox runs no containers, so `clientConfig` replaces Longhorn's conversion
 * webhook. 1.8 stores v1beta1, as a cluster that began before Longhorn 1.3 still has it.
 */
async function buildPackageFile(clientConfig) {
  const example = parse(await readFile(EXAMPLE, 'utf8'));
  const replace = (path, value) => ({ op: 'replace', path, value });
  const storagePatches = CRDS.map((name) => ({
    target: `CustomResourceDefinition/${name}`,
    json: [replace('/spec/versions/0/storage', true), replace('/spec/versions/1/storage', false)],
  }));
  const conversionPatch = {
    target: 'CustomResourceDefinition/volumes.longhorn.io',
    json: [
      replace('/spec/conversion/webhook/clientConfig', clientConfig),
      replace('/spec/conversion/webhook/conversionReviewVersions', ['v1']),
    ],
  };
  const versions = { '1.8.x': { patches: storagePatches }, '<1.10.0': { patches: [conversionPatch] } };
  return { 'packages/longhorn/package.yaml': stringify({ ...example, source: {}, versions }) };
}

test.skipIf(!hasCorpus)(
  'Longhorn goes from 1.8 to 1.12 in one commit: a faulted Volume holds it, and v1beta1 objects are migrated',
  { timeout: 600_000 },
  async () => {
    const sandbox = await startSandbox({ env: process.env, audit: true });
    onTestFinished(() => sandbox.stop());
    const env = await createTestEnvironment({ ...sandbox, cli: getSharedSandbox().cli });
    const { clientConfig } = await serveWebhook(env);
    await copyCorpusPackage(env.repo, 'longhorn');
    await commitAndSync(env, { ...(await buildPackageFile(clientConfig)), ...buildAppFile('1.8.2') });
    const create = (kind, name, fields) =>
      env.kube.create({ apiVersion: 'longhorn.io/v1beta1', kind, metadata: { name }, ...fields }, NAMESPACE);
    const setRobustness = (robustness) =>
      env.kube.patch(
        'Volume@longhorn.io/v1beta1',
        'broken',
        { status: { robustness } },
        { namespace: NAMESPACE, subresource: 'status' },
      );
    const listStoredVersions = () =>
      Promise.all(
        CRDS.map(async (name) => (await env.kube.get('CustomResourceDefinition', name)).status.storedVersions),
      );
    await create('Setting', 'default-replica-count', { value: '2' });
    for (const name of ['broken', 'data']) await create('Volume', name, { spec: { size: '1024' } });
    await setRobustness('faulted');
    expect(await listStoredVersions()).toEqual([['v1beta1'], ['v1beta1']]);

    const held = await commitAndCaptureWrites(env, buildAppFile('1.12.1'));
    expect(held).toMatchObject({ writes: [], apps: { longhorn: { phase: 'Waiting', installed: '1.8.2' } } });
    expect(held.apps.longhorn.message).toMatch(/faulted volumes/);
    const migrations = CRDS.map((crd, index) => ({ crd, from: ['v1beta1'], to: 'v1beta2', objects: index + 1 }));
    const expected = [undefined, migrations, undefined, undefined];
    expect((await runPlan(env, '--live')).apps.longhorn.steps.map((step) => step.migrations)).toEqual(expected);

    await setRobustness('healthy');
    const { apps, writes } = await commitAndCaptureWrites(env, {});
    expect(listStepVersions(apps.longhorn)).toEqual(['1.8.2', '1.9.2', '1.10.2', '1.11.3', '1.12.1']);
    expect(apps.longhorn.steps.slice(1).map((step) => step.migrations)).toEqual(expected);
    expect(writes).toEqual(
      expect.arrayContaining(['patch settings/default-replica-count', 'patch volumes/broken', 'patch volumes/data']),
    );
    expect(await listStoredVersions()).toEqual([['v1beta2'], ['v1beta2']]);
    // The CRDs no longer have v1beta1, so these lists would fail for an object that etcd holds in it.
    expect(await env.kube.list('Setting@longhorn.io/v1beta2', NAMESPACE)).toMatchObject([{ value: '2' }]);
    expect(await env.kube.list('Volume@longhorn.io/v1beta2', NAMESPACE)).toMatchObject([
      { spec: { size: '1024' }, status: { robustness: 'healthy' } },
      { spec: { size: '1024' } },
    ]);
    await expectNoOpSync(env);
  },
);
