import { expect, test } from 'vitest';
import { setNestedField } from '../../src/lib/json.ts';
import { createTestEnvironment } from '../support/environment.ts';
import { buildDeployment, buildPackageFiles } from '../support/manifests.ts';
import { runPlan } from '../support/plan.ts';
import { commitAndSync } from '../support/sync.ts';

test("a plan names the app's selectors that a version label breaks, and with --live those of other owners", async () => {
  const env = await createTestEnvironment();
  const key = 'app.kubernetes.io/version';
  const buildService = (name) => ({
    apiVersion: 'v1',
    kind: 'Service',
    metadata: { name },
    spec: { clusterIP: 'None', selector: { [key]: '1.0.0' } },
  });
  const files = buildPackageFiles('web', ['1.0.0', '1.1.0'], (version) => [
    setNestedField(buildDeployment('web', 'web'), ['spec', 'template', 'metadata', 'labels', key], version),
    buildService('own'),
  ]);
  await commitAndSync(env, { ...files, ...env.buildAppFile('web', '1.0.0') });
  await env.kube.create(buildService('foreign'));
  await env.repo.commit(env.buildAppFile('web', '1.1.0'));
  const readSummary = async (...flags) => (await runPlan(env, ...flags)).apps.web.steps[0].changes[0].summary;
  expect(await readSummary()).toMatchObject({ unselectedBy: ['Service/own'], fields: expect.stringContaining(key) });
  expect((await readSummary('--live')).unselectedBy).toEqual(['Service/own', 'Service/foreign']);
  expect((await env.runCli('plan', env.repo.dir)).stdout).toContain(
    'the labels of Deployment/web no longer match the selector of Service/own',
  );
});
