import { execFile } from 'node:child_process';
import { readFile, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { expect, onTestFinished, test } from 'vitest';
import { parse } from 'yaml';
import { startChartRepository } from '../support/chart-repository.ts';
import { getSecretValue } from '../support/cluster-objects.ts';
import { createTestEnvironment } from '../support/environment.ts';
import { collectPublishedText, findLeaks } from '../support/leaks.ts';
import { findOptionalProgram, requireProgram } from '../support/programs.ts';
import { buildShopChart } from '../support/shop-chart.ts';
import { applyWithKubectl, runTool } from '../support/tools.ts';

async function createHelmEnvironment(helmName, versions, chart = buildShopChart) {
  const env = await createTestEnvironment();
  const charts = await startChartRepository();
  onTestFinished(() => charts.remove());
  for (const version of versions) await charts.publish('shop', version, chart(version, `${env.id}.example.com`));
  env.processEnv.RUNGS_HELM = await requireProgram(helmName);
  const runHelm = (verb, name, version, values = {}, namespace = env.id) => {
    const args = [verb, name, `${charts.url}/shop-${version}.tgz`, '-n', namespace, '--create-namespace', '-f', '-'];
    return runTool(env, helmName, [...args, '--no-hooks'], JSON.stringify(values));
  };
  const runAdd = (name, ...more) =>
    env.runCli('add', name, '--helm-repo', charts.url, '--chart', 'shop', '--dir', env.repo.dir, ...more);
  const readAppFile = (name) => readFile(join(env.repo.dir, `apps/${name}.yaml`), 'utf8');
  const commitVersion = async (name, version) =>
    env.repo.commit({
      [`apps/${name}.yaml`]: (await readAppFile(name)).replace(/^version: .*/, `version: ${version}`),
    });
  return { env, runHelm, runAdd, readAppFile, commitVersion };
}

/** An app's objects in `namespace`, without ownership metadata and generated fields. */
async function readNormalizedObjects(env, namespace) {
  const objects = await Promise.all(
    ['Deployment', 'ConfigMap', 'Service'].map((kind) => env.kube.get(kind, 'shop', namespace)),
  );
  const ignoredKeys =
    /^(rungs.dev\/|meta.helm.sh\/|app.kubernetes.io\/managed-by|checksum\/|clusterIP|deployment.kubernetes.io\/)/;
  const parts = objects.map(({ metadata, spec, data }) => ({
    ...metadata.labels,
    ...metadata.annotations,
    spec,
    data,
  }));
  return JSON.parse(JSON.stringify(parts, (key, value) => (ignoredKeys.test(key) ? undefined : value)));
}

test.each(['helm3', 'helm'])(
  'a release installed by %s is added, adopted without a restart, and upgraded to the same objects as helm upgrade',
  async (helmName) => {
    const { env, runHelm, runAdd, readAppFile, commitVersion } = await createHelmEnvironment(helmName, [
      '1.0.0',
      '1.1.0',
      '1.2.0',
    ]);
    const values = {
      replicas: 2,
      mode: 'clustered',
      limits: { cpu: null, memory: '1Gi' },
      auth: { password: 'planted-password' },
    };
    const controlNamespace = `${env.id}-twin`;
    await runHelm('install', 'shop', '1.0.0', values);
    await runHelm('install', 'shop', '1.0.0', values, controlNamespace);
    const before = await env.kube.get('Deployment', 'shop');
    const rootPassword = await getSecretValue(env, 'shop', 'root-password');

    const added = await runAdd('shop', '-n', env.id);
    expect(added).toMatchObject({ code: 0, stdout: expect.stringContaining('is running at 1.0.0') });
    expect(parse(await readAppFile('shop'))).toEqual({
      version: '1.0.0',
      namespace: env.id,
      parameters: { ...values, auth: { password: { secretRef: { name: 'shop', key: 'password' } } } },
    });
    await env.repo.commit({});
    const adopted = await env.sync();
    expect(adopted.apps.shop).toMatchObject({ message: '1.0.0 is healthy.', parameters: { mode: 'clustered' } });
    expect((await env.kube.get('Deployment', 'shop')).spec).toEqual(before.spec);
    expect(await env.kube.list('Job')).toEqual([]);

    await commitVersion('shop', '1.2.0');
    const upgraded = await env.sync();
    expect(upgraded.apps.shop.message).toBe('1.2.0 is healthy.');
    await runHelm('upgrade', 'shop', '1.2.0', values, controlNamespace);
    expect(await readNormalizedObjects(env, env.id)).toEqual(await readNormalizedObjects(env, controlNamespace));
    expect((await env.kube.list('Job')).map(({ metadata }) => metadata.name)).toEqual([
      'shop-migrate-1-1-0',
      'shop-migrate-1-2-0',
    ]);
    expect(await getSecretValue(env, 'shop', 'root-password')).toBe(rootPassword);
    const output =
      [added, adopted, upgraded].map(({ stdout, stderr }) => stdout + stderr).join() +
      (await collectPublishedText(env));
    expect(findLeaks(output, ['planted-password', rootPassword])).toEqual([]);
  },
);

test('a first install over an existing CRD skips upgrade and test hooks, keeps its passwords, and a no-op sync runs no helm', async () => {
  const { env, runAdd, commitVersion } = await createHelmEnvironment('helm', ['1.0.0', '1.1.0', '1.2.0']);
  await applyWithKubectl(env, buildShopChart('1.0.0', `${env.id}.example.com`)['crds/things.yaml']);
  await runAdd('shop', '-n', env.id, '--version', '1.0.0');
  const app = `version: 1.0.0\nnamespace: ${env.id}\nparameters: {extraEnv: [{name: EMPTY, value: overridden}]}\n`;
  await env.repo.commit({ 'apps/shop.yaml': app });
  expect((await env.sync()).apps.shop.message).toBe('1.0.0 is healthy.');
  expect([await env.kube.list('Job'), await env.kube.get('ConfigMap', 'shop-test')]).toEqual([[], undefined]);
  const { env: containerEnv } = (await env.kube.get('Deployment', 'shop')).spec.template.spec.containers[0];
  expect(containerEnv).toContainEqual({ name: 'EMPTY', value: 'overridden' });
  const readGeneratedValues = () =>
    Promise.all([getSecretValue(env, 'shop', 'password'), getSecretValue(env, 'shop-ca', 'ca.crt')]);
  const first = await readGeneratedValues();

  const [spy, log] = [join(env.repo.root, 'helm-spy'), join(env.repo.root, 'helm-calls')];
  await writeFile(log, '');
  await writeFile(spy, `#!/bin/sh\necho "$1" >> '${log}'\nexec '${env.processEnv.RUNGS_HELM}' "$@"\n`, { mode: 0o755 });
  expect(await env.captureWrites(() => env.sync('--helm', spy))).toEqual([]);
  expect(await readFile(log, 'utf8')).toBe('');

  await commitVersion('shop', '1.2.0');
  expect((await env.sync('--helm', spy)).apps.shop.message).toBe('1.2.0 is healthy.');
  expect(await readFile(log, 'utf8')).toContain('template');
  expect(await readGeneratedValues()).toEqual(first);
});

function buildMinimalChart() {
  return {
    'templates/all.yaml': `apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .Release.Name }}{{ .Values.suffix }}, labels: {helm.sh/chart: shop-{{ .Chart.Version }}}}
data: { {{ .Values.key | default "version" | quote }}: {{ .Chart.Version }} }
---
apiVersion: v1
kind: Secret
metadata: {name: {{ .Release.Name }}{{ .Values.suffix }}}
stringData: {pin: {{ .Values.pin | default "" | sha256sum }}}
`,
  };
}

test("a failed release, or values that differ from Helm's, block adoption; a stale release Secret is ignored", async () => {
  const { env, runHelm, runAdd, commitVersion } = await createHelmEnvironment(
    'helm3',
    ['1.0.0', '1.1.0', '1.2.0'],
    buildMinimalChart,
  );
  for (const name of ['failed', 'gone', 'lost']) await runHelm('install', name, '1.0.0');
  await runHelm('install', 'renamed', '1.0.0', { suffix: '-x' });
  await expect(runHelm('upgrade', 'failed', '1.1.0', { key: 'not a key' })).rejects.toThrow();
  for (const kind of ['ConfigMap', 'Secret']) await env.kube.delete(kind, 'gone');
  await runAdd('lost', '-n', env.id);
  const others = ['failed', 'gone', 'renamed'].map((name) => env.buildAppFile(name, '1.2.0', 'package: lost'));
  await env.repo.commit(Object.assign({}, ...others));
  await commitVersion('lost', '1.2.0');
  expect((await env.sync()).apps).toMatchObject({
    failed: { phase: 'Blocked', message: expect.stringContaining('Helm release is failed at 1.1.0') },
    renamed: { phase: 'Blocked', message: expect.stringContaining('ConfigMap/renamed-x is in the Helm release') },
    gone: { phase: 'Synced', steps: [{ version: '1.2.0' }] },
    lost: { phase: 'Synced', steps: [{ version: '1.1.0' }, { version: '1.2.0' }] },
  });

  await env.kube.delete('Installation', 'lost', env.systemNamespace);
  await env.repo.commit(env.buildAppFile('failed', '1.2.0', 'package: lost\nadopt: {version: 1.0.0}'));
  expect((await env.sync()).apps).toMatchObject({
    failed: { phase: 'Synced', steps: [{ version: '1.1.0' }, { version: '1.2.0' }] },
    lost: { phase: 'Synced', steps: [{ version: '1.2.0' }] },
  });
});

const jq = findOptionalProgram('jq');

test.skipIf(!jq)(
  'for a secret value that no Secret stores verbatim, add prints a command that creates the Secret',
  async () => {
    const { env, runHelm, runAdd, readAppFile } = await createHelmEnvironment('helm', ['1.0.0'], buildMinimalChart);
    const name = env.id;
    await runHelm('install', name, '1.0.0', { pin: 'planted-pin' }, env.id);
    const added = await runAdd(name, '-o', 'json');
    expect(findLeaks(added.stdout + added.stderr + (await readAppFile(name)), ['planted-pin'])).toEqual([]);
    const tools = await Promise.all(['helm', 'kubectl'].map(async (tool) => dirname(await requireProgram(tool))));
    const variables = { ...env.processEnv, PATH: [...tools, process.env.PATH].join(':') };
    await promisify(execFile)('bash', ['-c', JSON.parse(added.stdout).create], { env: variables });
    await env.repo.commit({});
    expect((await env.sync()).apps[name]).toMatchObject({ message: '1.0.0 is healthy.' });
  },
);
