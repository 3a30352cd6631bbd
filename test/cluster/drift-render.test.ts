// Drift in a chart that does not simply render again as it was applied.
import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { startChartRepository } from '../support/chart-repository.ts';
import { createTestEnvironment } from '../support/environment.ts';
import { buildConfigMap, buildDeployment } from '../support/manifests.ts';
import { runPlan } from '../support/plan.ts';
import { requireProgram } from '../support/programs.ts';
import { commitAndSync, listStepVersions } from '../support/sync.ts';

function buildChartFile(fields = {}) {
  const chart = { apiVersion: 'v2', name: 'web', version: '1.0.0', ...fields };
  return { 'packages/web/1.0.0/Chart.yaml': JSON.stringify(chart) };
}

/** Writes a program to `file` that runs `statement` on the chart's templates/a.yaml, and then runs helm. */
async function writeHelmWrapper(file, statement) {
  const source = `#!${process.execPath}
const fs = require('node:fs');
const path = 'chart/templates/a.yaml';
if (fs.existsSync(path)) {
  const template = fs.readFileSync(path, 'utf8');
  ${statement}
}
const helm = ${JSON.stringify(await requireProgram('helm'))};
const { status } = require('node:child_process').spawnSync(helm, process.argv.slice(2), { stdio: 'inherit' });
process.exitCode = status ?? 1;`;
  await writeFile(file, source, { mode: 0o755 });
}

test('`plan --live` and `sync` fail together on drift or an edit that an unreachable dependency keeps from being applied', async () => {
  const env = await createTestEnvironment();
  env.processEnv.RUNGS_HELM = await requireProgram('helm');
  const charts = await startChartRepository();
  onTestFinished(() => charts.remove());
  await charts.publish('db', '2.0.0');
  await commitAndSync(env, {
    ...buildChartFile({ dependencies: [{ name: 'db', version: '2.0.0', repository: charts.url }] }),
    'packages/web/params.yaml': 'parameters: [{name: size, default: 1}]',
    ...env.buildAppFile('web', '1.0.0'),
  });
  await charts.stop();
  const emptyCache = ['--cache-dir', join(env.repo.root, 'empty')];
  expect([(await runPlan(env, '--live', ...emptyCache)).code, (await env.sync(...emptyCache)).code]).toEqual([0, 0]);

  await env.kube.delete('ConfigMap', 'web');
  const message = expect.stringContaining('ConfigMap/web changed in the cluster, and cannot be restored');
  expect(await runPlan(env, '--live', ...emptyCache)).toMatchObject({
    code: 1,
    apps: { web: { notes: [], problems: [{ code: 'SourceUnreachable', message }] } },
  });
  expect(await env.sync(...emptyCache)).toMatchObject({ code: 1, apps: { web: { phase: 'Degraded', message } } });

  expect(await runPlan(env, '--live')).toMatchObject({
    code: 0,
    apps: { web: { notes: ['Drift is corrected in ConfigMap/web.'] } },
  });
  expect((await env.sync()).code).toBe(0);

  await env.repo.commit({
    'packages/web/README.md': 'Unrelated',
    'packages/web/1.1.0/all.yaml': '',
    'packages/web/templates/README.md': 'No template',
    'packages/web/params.yaml': '# A comment\nparameters: [{name: size, default: 1}]',
  });
  expect((await env.sync(...emptyCache)).apps.web.phase).toBe('Synced');
  const template = JSON.stringify(buildConfigMap('added'));
  for (const directory of ['packages/web/1.0.0/templates', 'packages/web/templates']) {
    await env.repo.commit({ [`${directory}/added.yaml`]: template });
    expect((await env.sync(...emptyCache)).apps.web.phase).toBe('Blocked');
    expect(await runPlan(env, '--live', ...emptyCache)).toMatchObject({
      code: 1,
      apps: { web: { problems: [{ code: 'SourceUnreachable' }] } },
    });
    await env.repo.commit({ [`${directory}/added.yaml`]: null });
    expect((await env.sync(...emptyCache)).apps.web.phase).toBe('Synced');
  }
  await env.repo.commit({ 'packages/web/params.yaml': 'parameters: [{name: size, default: 2}]' });
  expect((await env.sync(...emptyCache)).apps.web.phase).toBe('Blocked');
});

test("drift correction does not set a chart's clock if the applied commit renders as it was applied", async () => {
  const env = await createTestEnvironment();
  const logFile = join(env.repo.root, 'templates.log');
  env.processEnv.RUNGS_HELM = join(env.repo.root, 'helm.cjs');
  await writeHelmWrapper(env.processEnv.RUNGS_HELM, `fs.appendFileSync(${JSON.stringify(logFile)}, template);`);
  const buildTemplate = (value) => ({
    'packages/web/1.0.0/templates/a.yaml': JSON.stringify(buildConfigMap('web', { value, date: '{{ date `x` now }}' })),
  });
  await commitAndSync(env, { ...buildChartFile(), ...buildTemplate('old'), ...env.buildAppFile('web', '1.0.0') });

  await env.repo.commit({ ...buildTemplate('new'), ...env.buildAppFile('web', '1.0.0', 'dependsOn: [missing]') });
  await env.kube.delete('ConfigMap', 'web');
  await env.sync();
  expect((await env.kube.get('ConfigMap', 'web')).data).toEqual({ value: 'old', date: 'x' });
  expect(await readFile(logFile, 'utf8')).not.toContain('toDate');
});

test("drift is corrected without a step in a workload that holds an earlier day's date and a map's keys", async () => {
  const env = await createTestEnvironment();
  const helm = await requireProgram('helm');
  const installTime = '2020-02-03T12:00:00Z';
  // Mocks the clock of the install, since that of helm cannot be set.
  env.processEnv.RUNGS_HELM = join(env.repo.root, 'helm.cjs');
  const time = `(toDate "2006-01-02T15:04:05Z07:00" "${installTime}")`;
  await writeHelmWrapper(
    env.processEnv.RUNGS_HELM,
    `fs.writeFileSync(path, template.replace(/\\bnow\\b/, '${time}'));`,
  );
  const pod = { date: '{{ dateInZone `2006-01-02` now `UTC` }}', keys: '{{ keys .Values | join `` }}' };
  await commitAndSync(env, {
    ...buildChartFile(),
    'packages/web/1.0.0/values.yaml': [...'abcdefghijkl'].map((key) => `${key}: 1\n`).join(''),
    'packages/web/1.0.0/templates/a.yaml': JSON.stringify(buildDeployment('web', 'web', { pod })),
    ...env.buildAppFile('web', '1.0.0'),
  });
  const backdate = ['started', 'finished'].map((key) => ({
    op: 'replace',
    path: `/spec/history/0/${key}`,
    value: installTime,
  }));
  await env.kube.patch('Installation', 'web', backdate, { namespace: env.systemNamespace });
  env.processEnv.RUNGS_HELM = helm;

  await env.kube.patch('Deployment', 'web', { spec: { replicas: 2 } });
  expect(listStepVersions((await commitAndSync(env, {})).apps.web)).toEqual(['1.0.0']);
  const { replicas, template } = (await env.kube.get('Deployment', 'web')).spec;
  expect([replicas, template.metadata.annotations]).toEqual([1, { date: '2020-02-03', keys: 'abcdefghijkl' }]);
});
