import { expect, onTestFinished, test } from 'vitest';
import { startChartRepository } from '../support/chart-repository.ts';
import { listNames } from '../support/cluster-objects.ts';
import { createTestEnvironment } from '../support/environment.ts';
import { buildConfigMap, serializeManifests } from '../support/manifests.ts';
import { requireProgram } from '../support/programs.ts';
import { runTool } from '../support/tools.ts';

const VERSIONS = ['1.0.0', '1.1.0', '1.2.0'];

function buildChart(version) {
  const annotations = { 'helm.sh/hook': 'pre-install' };
  const data = { greeting: '{{ .Files.Get `greeting.txt` }}', colour: '{{ .Values.colour }}' };
  return {
    'Chart.yaml': `apiVersion: v2\nname: shop\nversion: ${version}`,
    'values.yaml': 'colour: red',
    'greeting.txt': 'hello',
    'templates/revision.yaml': serializeManifests(buildConfigMap('r{{ $.Release.Revision }}', data)),
    'templates/hooks.yaml': serializeManifests(buildConfigMap('a-settings', {}, { annotations }), {
      apiVersion: 'v1',
      kind: 'ServiceAccount',
      metadata: { name: 'b-account', annotations },
    }),
  };
}

test('hook order and .Release.Revision are those of helm install and upgrade', async () => {
  const env = await createTestEnvironment();
  const charts = await startChartRepository();
  onTestFinished(() => charts.remove());
  for (const version of VERSIONS) await charts.publish('shop', version, buildChart(version));
  env.processEnv.RUNGS_HELM = await requireProgram('helm');
  const helmNamespace = `${env.id}-helm`;
  for (const version of VERSIONS) {
    const chart = `${charts.url}/shop-${version}.tgz`;
    await runTool(env, 'helm', ['upgrade', '--install', 'shop', chart, '-n', helmNamespace, '--create-namespace']);
  }
  const syncApp = async (version, extraYaml = '') => {
    const source = `source: {helm: {repo: "${charts.url}", chart: shop}}`;
    await env.repo.commit({ 'packages/shop/package.yaml': source, ...env.buildAppFile('shop', version, extraYaml) });
    expect((await env.sync()).apps.shop).toMatchObject({ phase: 'Synced', installed: version });
  };
  await syncApp('1.0.0');
  await syncApp('1.2.0');

  const [helmHooks, hooks] = await Promise.all(
    [helmNamespace, env.id].map(async (namespace) => {
      const settings = await env.kube.get('ConfigMap', 'a-settings', namespace);
      const account = await env.kube.get('ServiceAccount', 'b-account', namespace);
      return Math.sign(settings.metadata.resourceVersion - account.metadata.resourceVersion);
    }),
  );
  expect([helmHooks, hooks]).toEqual([-1, -1]);
  const expected = (await env.kube.get('ConfigMap', 'r3', helmNamespace)).data;
  expect((await env.kube.get('ConfigMap', 'r3')).data).toEqual(expected);

  await env.kube.delete('ConfigMap', 'r3');
  await syncApp('1.2.0');
  expect(await listNames(env, 'ConfigMap')).toEqual(['a-settings', 'r3']);
  await syncApp('1.2.0', 'parameters: {colour: blue}');
  expect((await env.kube.get('ConfigMap', 'r3')).data.colour).toBe('blue');
});
