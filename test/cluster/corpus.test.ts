import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { type Sandbox, startSandbox } from '../../src/sandbox/index.ts';
import { createTestEnvironment } from '../support/environment.ts';
import { serializeManifests } from '../support/manifests.ts';
import { copyCorpusPackage, hasCorpus } from '../support/plan.ts';
import { getSharedSandbox } from '../support/sandbox.ts';
import { commitAndCaptureWrites, commitAndSync, expectNoOpSync, listStepVersions } from '../support/sync.ts';

describe.skipIf(!hasCorpus)('unmodified upstream releases', { timeout: 600_000 }, () => {
  let sandbox: Sandbox;
  beforeAll(async () => {
    sandbox = await startSandbox({ env: process.env, audit: true });
  });
  afterAll(() => sandbox?.stop());

  async function createCorpusEnvironment(name) {
    const env = await createTestEnvironment({ ...sandbox, cli: getSharedSandbox().cli });
    await copyCorpusPackage(env.repo, name);
    return env;
  }

  const buildAppFile = (name, version, namespace) => ({
    [`apps/${name}.yaml`]: `version: ${version}\nnamespace: ${namespace}\ntimeout: 2m\n`,
  });

  test('Knative Serving upgrades from 1.19 to 1.23, and runs its migration Jobs once in each step', async () => {
    const env = await createCorpusEnvironment('knative-serving');
    await commitAndSync(env, buildAppFile('knative-serving', '1.19.0', 'knative-serving'));
    const { apps } = await commitAndSync(env, buildAppFile('knative-serving', '1.23.0', 'knative-serving'));
    const versions = ['1.19.0', '1.20.0', '1.21.3', '1.22.1', '1.23.0'];
    expect(listStepVersions(apps['knative-serving'])).toEqual(versions);
    const jobs = (await env.kube.list('Job', 'knative-serving')).map(({ metadata }) => metadata);
    for (const prefix of ['storage-version-migration-serving-', 'cleanup-serving-']) {
      const runs = jobs.filter(({ name }) => name.startsWith(prefix));
      expect(runs.map(({ labels }) => labels['app.kubernetes.io/version']).sort()).toEqual(versions);
    }
    await expectNoOpSync(env);
  });

  test('MetalLB 0.12 is Blocked on the API that the cluster no longer serves', async () => {
    const env = await createCorpusEnvironment('metallb');
    const { apps, writes } = await commitAndCaptureWrites(env, buildAppFile('metallb', '0.12.1', 'metallb-system'), 1);
    expect(apps.metallb).toMatchObject({
      phase: 'Blocked',
      message: expect.stringMatching(/PodSecurityPolicy.*v1beta1/),
    });
    expect(writes).toEqual([]);
  });

  test.each([
    ['longhorn', 'longhorn-system', ['1.8.2', '1.9.2', '1.10.2', '1.11.3', '1.12.1']],
    ['metallb', 'metallb-system', ['0.13.12', '0.14.9', '0.15.3', '0.16.1']],
    ['prometheus-operator', 'default', ['0.80.0']],
  ])('%s upgrades through each of its releases', async (name, namespace, versions) => {
    const env = await createCorpusEnvironment(name);
    await commitAndSync(env, buildAppFile(name, versions[0], namespace));
    if (versions.length > 1) await commitAndSync(env, buildAppFile(name, versions.at(-1), namespace));
    expect(listStepVersions(await env.readStatusFile(name))).toEqual(versions);
    await expectNoOpSync(env);
  });

  test("KUDO Cassandra's NUM_TOKENS needs acceptImmutable when it becomes immutable, and then cannot change", async () => {
    const env = await createCorpusEnvironment('kudo-cassandra');
    const data = { tokens: '${{ params.NUM_TOKENS }}', version: '${{ version }}' };
    const template = serializeManifests({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'cassandra' }, data });
    const buildCassandraFile = (version, extraYaml) => env.buildAppFile('kudo-cassandra', version, extraYaml);
    await commitAndSync(env, {
      'packages/kudo-cassandra/templates/config.yaml': template,
      ...buildCassandraFile('1.0.1'),
    });

    const unconfirmed = await commitAndCaptureWrites(env, buildCassandraFile('1.0.3'), 1);
    expect(unconfirmed).toMatchObject({
      writes: [],
      apps: { 'kudo-cassandra': { phase: 'Blocked', installed: '1.0.1' } },
    });
    expect(unconfirmed.apps['kudo-cassandra'].message).toMatch(/NUM_TOKENS.*256.*acceptImmutable: 1\.0\.3/s);
    await commitAndSync(env, buildCassandraFile('1.0.3', 'acceptImmutable: 1.0.3\n'));

    const changed = await commitAndCaptureWrites(env, buildCassandraFile('1.0.3', 'parameters: {NUM_TOKENS: 16}\n'), 1);
    expect(changed.apps['kudo-cassandra'].message).toMatch(/NUM_TOKENS is immutable: installed with 256, now 16/);
    const repeated = await commitAndCaptureWrites(
      env,
      buildCassandraFile('1.0.3', 'parameters: {NUM_TOKENS: "256"}\n'),
    );
    expect([...changed.writes, ...repeated.writes]).toEqual([]);
    expect((await env.kube.get('ConfigMap', 'cassandra')).data).toEqual({ tokens: '256', version: '1.0.3' });
  });
});
