import { expect, test } from 'vitest';
import { getDefaultCacheDirectory } from '../../src/lib/cache-directory.ts';
import { createTestEnvironment } from '../support/environment.ts';
import { buildCrd, buildDeployment, buildPackageFiles, serializeManifests } from '../support/manifests.ts';
import { copyCorpusPackage, hasCorpus, pushStatusFiles, runPlan } from '../support/plan.ts';

const mode = {
  type: 'string',
  'x-kubernetes-validations': [{ rule: "oldSelf != 'strict' || self == 'strict'", message: 'strict is for ever' }],
};
const schema = { openAPIV3Schema: { type: 'object', properties: { spec: { type: 'object', properties: { mode } } } } };
const definition = buildCrd('Gate', 'example.com', ['v1'], {
  spec: { versions: [{ name: 'v1', served: true, storage: true, schema }] },
});

function buildGate(value) {
  return { apiVersion: 'example.com/v1', kind: 'Gate', metadata: { name: 'main' }, spec: { mode: value } };
}

const webhook = {
  apiVersion: 'admissionregistration.k8s.io/v1',
  kind: 'ValidatingWebhookConfiguration',
  metadata: { name: 'gates' },
  webhooks: [
    {
      name: 'gates.example.com',
      admissionReviewVersions: ['v1'],
      sideEffects: 'None',
      clientConfig: { service: { namespace: 'operator', name: 'operator' } },
      rules: [{ apiGroups: ['example.com'], apiVersions: ['*'], resources: ['*'], operations: ['*'] }],
    },
  ],
};

test('a rehearsal finds a transition that a CRD rule forbids at the second step, and skips gates that a sandbox cannot satisfy', async () => {
  const env = await createTestEnvironment();
  env.processEnv.RUNGS_CACHE_DIR = getDefaultCacheDirectory(process.env);
  const modes = { '1.0.0': 'loose', '1.1.0': 'strict', '1.2.0': 'loose' };
  const gatesYaml =
    'window: {cron: "0 2 1 1 *", duration: 1m}\nafter: {cluster: staging}\nserviceAccount: deployer\nparameters: {password: {secretRef: {name: db, key: password}}}\n';
  await env.repo.commit({
    ...buildPackageFiles('operator', ['1.0.0'], () => [definition, webhook]),
    ...buildPackageFiles('gated', Object.keys(modes), (version) => [buildGate(modes[version])]),
    ...buildPackageFiles('sound', Object.keys(modes), (version) => [
      buildDeployment('web', `web:${version}`),
      buildGate('loose'),
    ]),
    'packages/sound/package.yaml':
      'upgrade: {soak: 24h}\ndeclare: [{name: password}]\nhealth: [{kind: Gate.example.com, ready: "status.ok"}]\n',
    'packages/sound/templates/secret.yaml': serializeManifests({
      apiVersion: 'v1',
      kind: 'Secret',
      metadata: { name: 'own' },
      stringData: { password: '${{ params.password }}' },
    }),
    'apps/operator.yaml': 'version: 1.0.0\n',
    'apps/gated.yaml': 'version: 1.0.0\n',
    'apps/sound.yaml': `version: 1.0.0\n${gatesYaml}`,
  });
  await pushStatusFiles(
    env.repo,
    Object.fromEntries(['operator', 'gated', 'sound'].map((name) => [`default/${name}`, { installed: '1.0.0' }])),
  );
  await env.repo.commit({ 'apps/gated.yaml': 'version: 1.2.0\n', 'apps/sound.yaml': `version: 1.2.0\n${gatesYaml}` });
  expect((await runPlan(env)).code).toBe(0);

  const { code, apps, clusters } = await runPlan(env, '--rehearse');
  expect(apps.sound).toMatchObject({
    problems: [],
    rehearsal: { passed: true, from: '1.0.0', walked: ['1.1.0', '1.2.0'] },
  });
  expect(apps.gated).toMatchObject({
    action: 'blocked',
    rehearsal: { passed: false, walked: ['1.1.0'] },
    problems: [{ message: expect.stringMatching(/stopped at 1\.2\.0.*strict is for ever/s) }],
  });
  expect(clusters[0].notes.join()).toContain('Containers do not run');
  expect(code).toBe(1);
});

test.skipIf(!hasCorpus)('a rehearsal passes on the Knative and Longhorn series', { timeout: 600_000 }, async () => {
  const env = await createTestEnvironment();
  env.processEnv.RUNGS_CACHE_DIR = getDefaultCacheDirectory(process.env);
  const buildAppFiles = (knative, longhorn) => ({
    'apps/knative-serving.yaml': `version: ${knative}\n`,
    'apps/longhorn.yaml': `version: ${longhorn}\nnamespace: longhorn-system\n`,
  });
  await Promise.all(['knative-serving', 'longhorn'].map((name) => copyCorpusPackage(env.repo, name)));
  await env.repo.commit(buildAppFiles('1.19.0', '1.8.2'));
  await pushStatusFiles(env.repo, {
    'default/knative-serving': { installed: '1.19.0' },
    'default/longhorn': { installed: '1.8.2' },
  });
  await env.repo.commit(buildAppFiles('1.23.0', '1.12.1'));
  expect(await runPlan(env, '--rehearse')).toMatchObject({
    code: 0,
    apps: {
      'knative-serving': { rehearsal: { passed: true, walked: ['1.20.0', '1.21.3', '1.22.1', '1.23.0'] } },
      longhorn: { rehearsal: { passed: true, walked: ['1.9.2', '1.10.2', '1.11.3', '1.12.1'] } },
    },
  });
});
