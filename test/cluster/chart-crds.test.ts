import { expect, test } from 'vitest';
import {
  buildAppFiles,
  buildChartFiles,
  buildPackages,
  commitAndExpect,
  extractSuggestion,
  mapAppsTo,
} from '../support/apps.ts';
import { createNamespace } from '../support/cluster-objects.ts';
import { createTestEnvironment } from '../support/environment.ts';
import { buildConfigMap, buildCrd } from '../support/manifests.ts';
import { runPlan } from '../support/plan.ts';
import { requireProgram } from '../support/programs.ts';
import { expectNoOpSync } from '../support/sync.ts';
import { runTool } from '../support/tools.ts';

async function createCrdEnvironment() {
  const env = await createTestEnvironment();
  env.processEnv.RUNGS_HELM = await requireProgram('helm');
  const group = `${env.id}.example.com`;
  const buildCrdWithFields = (kind, ...fields) => {
    const crd = buildCrd(kind, group);
    const properties = Object.fromEntries(fields.map((field) => [field, { type: 'string' }]));
    crd.spec.versions[0].schema = { openAPIV3Schema: { type: 'object', properties } };
    return crd;
  };
  /** A chart whose crds/ has `kind`, with the fields that `fieldsByVersion` gives each version. */
  const buildChart = (name, kind, fieldsByVersion) => {
    const versions = Object.entries(fieldsByVersion).map(([version, fields]) =>
      buildChartFiles(name, version, {
        templates: [buildConfigMap(name, { version })],
        crds: [buildCrdWithFields(kind, ...fields)],
      }),
    );
    return Object.assign({}, ...versions);
  };
  const getFields = async (kind) => {
    const crd = await env.kube.get('CustomResourceDefinition', `${kind.toLowerCase()}s.${group}`);
    return crd && Object.keys(crd.spec.versions[0].schema.openAPIV3Schema.properties).join();
  };
  return { env, buildCrdWithFields, buildChart, getFields };
}

test("a chart upgrades only its own CRDs: another tool's and another app's are left alone, and crds: skip creates none", async () => {
  const { env, buildCrdWithFields, buildChart, getFields } = await createCrdEnvironment();
  const versions = { '1.0.0': ['a'], '1.1.0': ['a', 'b'] };
  const charts = ['own', 'tool', 'guest', 'skips'];
  await env.kube.create(buildCrdWithFields('Tool', 'theirs'));
  const files = {
    ...buildChart('own', 'Own', versions),
    ...buildChart('tool', 'Tool', versions),
    ...buildChart('guest', 'Host', versions),
    ...buildChart('skips', 'Skip', versions),
    'packages/skips/package.yaml': 'crds: skip',
    ...buildPackages({ host: { '1.0.0': [buildCrdWithFields('Host', 'host')] } }),
    ...buildAppFiles(env, [...charts, 'host'], '1.0.0'),
  };
  const listFields = () => Promise.all(['Own', 'Tool', 'Host', 'Skip'].map(getFields));
  await commitAndExpect(env, files, mapAppsTo([...charts, 'host'], 'Synced 1.0.0'));
  expect(await listFields()).toEqual(['a', 'theirs', 'host', undefined]);

  await env.repo.commit(buildAppFiles(env, charts, '1.1.0'));
  const plan = await runPlan(env, '--live');
  expect(JSON.stringify(plan.apps.guest)).toContain('belongs to the app host');
  const consent = extractSuggestion(JSON.stringify(plan.apps.tool), 'adopt');
  await commitAndExpect(env, {}, mapAppsTo(charts, 'Synced 1.1.0'));
  expect(await listFields()).toEqual(['a,b', 'theirs', 'host', undefined]);
  await expectNoOpSync(env);

  await commitAndExpect(env, env.buildAppFile('tool', '1.1.0', consent), { tool: 'Synced 1.1.0' });
  expect(await getFields('Tool')).toBe('a,b');
});

test('of several charts that ship one CRD and install at once, exactly one owns it', async () => {
  const { env, buildChart, getFields } = await createCrdEnvironment();
  const names = ['one', 'two', 'three'];
  const charts = names.map((name) => buildChart(name, 'Shared', { '1.0.0': [name], '1.1.0': [name, 'upgraded'] }));
  const writes = await env.captureWrites(() =>
    commitAndExpect(
      env,
      Object.assign(buildAppFiles(env, names, '1.0.0'), ...charts),
      mapAppsTo(names, 'Synced 1.0.0'),
    ),
  );
  expect(writes.filter((write) => write.includes('customresourcedefinitions/shareds'))).toHaveLength(1);
  const owner = await getFields('Shared');
  await commitAndExpect(env, buildAppFiles(env, names, '1.1.0'), mapAppsTo(names, 'Synced 1.1.0'));
  expect(await getFields('Shared')).toBe(`${owner},upgraded`);
});

test("adopting a Helm release takes its CRDs, unless they are newer than the chart's", async () => {
  const { env, buildCrdWithFields, buildChart, getFields } = await createCrdEnvironment();
  const versions = { '1.0.0': ['a', 'b'], '1.1.0': ['a', 'b', 'c'] };
  const names = ['older', 'newer'];
  await env.kube.create(buildCrdWithFields('Older', 'a'));
  await env.kube.create(buildCrdWithFields('Newer', 'a', 'b', 'c', 'd'));
  await env.repo.commit({ ...buildChart('older', 'Older', versions), ...buildChart('newer', 'Newer', versions) });
  await createNamespace(env);
  await Promise.all(
    names.map((name) =>
      runTool(env, 'helm', ['install', name, `${env.repo.dir}/packages/${name}/1.0.0`, '--skip-crds', '-n', env.id]),
    ),
  );

  await commitAndExpect(env, buildAppFiles(env, names, '1.1.0'), mapAppsTo(names, 'Synced 1.1.0'));
  expect([await getFields('Older'), await getFields('Newer')]).toEqual(['a,b,c', 'a,b,c,d']);
});
