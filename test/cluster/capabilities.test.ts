import { expect, test } from 'vitest';
import { buildPackages, commitAndExpect } from '../support/apps.ts';
import { listNames } from '../support/cluster-objects.ts';
import { createTestEnvironment } from '../support/environment.ts';
import { buildConfigMap, buildWidgetCrd, serializeManifests } from '../support/manifests.ts';
import { runPlan } from '../support/plan.ts';
import { requireProgram } from '../support/programs.ts';
import { expectNoOpSync } from '../support/sync.ts';

function buildChart(name, group) {
  const optional = serializeManifests(buildConfigMap(`${name}-monitor`));
  return {
    [`packages/${name}/1.0.0/Chart.yaml`]: `apiVersion: v2\nname: ${name}\nversion: 1.0.0`,
    [`packages/${name}/1.0.0/templates/config.yaml`]: serializeManifests(buildConfigMap(name)),
    [`packages/${name}/1.0.0/templates/monitor.yaml`]: `{{ if .Capabilities.APIVersions.Has "${group}/v1/Widget" }}\n${optional}\n{{ end }}`,
  };
}

test('a chart finds a CRD that another app installs, in the plan of a dependent and in the same sync', async () => {
  const env = await createTestEnvironment();
  env.processEnv.RUNGS_HELM = await requireProgram('helm');
  const group = `${env.id}.example.com`;
  await commitAndExpect(
    env,
    { ...buildChart('early', group), ...env.buildAppFile('early', '1.0.0') },
    { early: 'Synced 1.0.0' },
  );
  expect(await listNames(env, 'ConfigMap')).toEqual(['early']);
  await expectNoOpSync(env);

  await env.repo.commit({
    ...buildPackages({ operator: { '1.0.0': [buildWidgetCrd(group)] } }),
    ...buildChart('dependent', group),
    ...env.buildAppFile('operator', '1.0.0'),
    ...env.buildAppFile('dependent', '1.0.0', 'dependsOn: [operator]'),
  });
  const [{ changes }] = (await runPlan(env, '--live')).apps.dependent.steps;
  expect(changes.map(({ ref }) => ref.name).sort()).toEqual(['dependent', 'dependent-monitor']);

  await commitAndExpect(env, {}, { early: 'Synced 1.0.0', dependent: 'Synced 1.0.0' });
  expect(await listNames(env, 'ConfigMap')).toEqual(['dependent', 'dependent-monitor', 'early', 'early-monitor']);
  await expectNoOpSync(env);
});

test('a running controller renders a chart again when a person installs the CRD that it tested for', async () => {
  const env = await createTestEnvironment();
  env.processEnv.RUNGS_HELM = await requireProgram('helm');
  const group = `${env.id}.example.com`;
  await env.repo.commit({ ...buildChart('web', group), ...env.buildAppFile('web', '1.0.0') });
  env.startController();
  await expect.poll(async () => (await env.getInstallation('web'))?.status?.phase).toBe('Synced');
  await env.kube.create(buildWidgetCrd(group));
  await expect.poll(() => listNames(env, 'ConfigMap')).toEqual(['web', 'web-monitor']);
});
