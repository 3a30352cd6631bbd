import { readdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { parse } from 'yaml';
import { createNamespace } from '../support/cluster-objects.ts';
import { createTestEnvironment } from '../support/environment.ts';
import { serveFiles } from '../support/file-server.ts';
import { createRepo } from '../support/git.ts';
import { buildConfigMap, buildPackageFiles, buildSecret, serializeManifests } from '../support/manifests.ts';
import { requireProgram } from '../support/programs.ts';
import { hasRegistry, startRegistry } from '../support/registry.ts';
import { applyWithKubectl, runTool } from '../support/tools.ts';

async function createAddEnvironment({ cluster = false } = {}) {
  const env = await createTestEnvironment();
  const upstream = await createRepo();
  onTestFinished(() => upstream.remove());
  const variables = cluster
    ? { RUNGS_HELM: await requireProgram('helm') }
    : { KUBECONFIG: join(env.repo.root, 'missing') };
  const runAdd = (...args) => env.startCli(['add', ...args, '--dir', env.repo.dir], { env: variables }).done;
  const readYaml = async (path) => parse(await readFile(join(env.repo.dir, path), 'utf8'));
  return { env, upstream, runAdd, readYaml };
}

test('with no cluster, a git URL resolves to the newest stable tag, and existing files are not overwritten', async () => {
  const { upstream, runAdd, readYaml } = await createAddEnvironment();
  await upstream.commit({ 'deploy/all.yaml': serializeManifests(buildConfigMap('web')) });
  await upstream.git('push', 'origin', ...['1.9.0', '1.10.0', '1.11.0-rc.1'].map((tag) => `HEAD:refs/tags/${tag}`));
  expect(await runAdd('web', upstream.url, '--package-path', 'deploy')).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('No cluster'),
  });
  expect(await readYaml('apps/web.yaml')).toEqual({ version: '1.10.0', namespace: 'web' });
  expect(await readYaml('packages/web/package.yaml')).toMatchObject({
    source: { git: { url: upstream.url, tag: '{version}' } },
    path: 'deploy',
  });

  expect(await runAdd('web', '--version', '1.9.0')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('app web exists'),
  });
  expect(await runAdd('web', upstream.dir, '--path', 'prod')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('package web exists'),
  });
  expect((await runAdd('web', '--path', 'prod', '--version', '1.9.0')).code).toBe(0);
  expect([(await readYaml('apps/web.yaml')).version, (await readYaml('prod/web.yaml')).version]).toEqual([
    '1.10.0',
    '1.9.0',
  ]);
});

test.skipIf(!hasRegistry)('an oci:// URL is split into the registry and the chart', async () => {
  const { runAdd, readYaml } = await createAddEnvironment();
  const registry = await startRegistry();
  onTestFinished(() => registry.remove());
  await registry.publish('shop', '2.0.0');
  expect((await runAdd('web', '--chart', `${registry.url}/shop`)).stdout).toContain('installed at 2.0.0');
  expect((await readYaml('packages/web/package.yaml')).source).toEqual({ helm: { repo: registry.url, chart: 'shop' } });
});

test('invalid arguments are reported, and no file is written', async () => {
  const { env, upstream, runAdd } = await createAddEnvironment();
  const server = await serveFiles();
  onTestFinished(() => server.stop());
  await upstream.commit({ 'all.yaml': serializeManifests(buildConfigMap('web')) });
  const invalidInputs = [
    [['../web', upstream.dir], 'is not a valid app name'],
    [['web', upstream.dir], '--version 1.0.0'],
    [['web', '--helm-repo', server.url], '404'],
    [['web', '--helm-repo', `http://me:hunter2@${server.host}`], '--credentials-file'],
  ];
  for (const [args, cause] of invalidInputs) {
    const { code, stderr } = await runAdd(...args);
    expect([code > 0, stderr.includes('hunter2'), stderr]).toEqual([true, false, expect.stringContaining(cause)]);
  }
  expect(await readdir(env.repo.dir)).toEqual(['.git']);
});

test('version directories are copied, and the version that kubectl installed becomes the target', async () => {
  const { env, upstream, runAdd } = await createAddEnvironment({ cluster: true });
  const buildObjects = (version) => [buildConfigMap('web', {}, { labels: { 'app.kubernetes.io/version': version } })];
  await upstream.commit(buildPackageFiles('web', ['1.0.0', '1.1.0', '1.2.0'], buildObjects));
  await createNamespace(env);
  await applyWithKubectl(env, serializeManifests(...buildObjects('1.1.0')));
  expect((await runAdd('web', '--folder', join(upstream.dir, 'packages/web'), '-n', env.id)).stdout).toContain(
    'is running at 1.1.0',
  );
  await env.repo.commit({});
  expect((await env.sync()).apps.web).toMatchObject({ phase: 'Synced', installed: '1.1.0' });
});

test("a release's secret values prefer a secretRef to a user-created Secret, also inside a list", async () => {
  const { env, upstream, runAdd, readYaml } = await createAddEnvironment({ cluster: true });
  const name = env.id;
  await upstream.commit({
    'Chart.yaml': 'apiVersion: v2\nname: web\nversion: 0.3.0\n',
    'templates/all.yaml': `${serializeManifests(buildSecret('own', { a: '{{ .Values.a }}', url: 'db://{{ .Values.host }}' }))}---\n${serializeManifests(buildConfigMap('web', { host: '{{ .Values.host }}' }))}`,
  });
  await createNamespace(env);
  await env.kube.create(buildSecret('by-hand', { one: 'planted-first', two: 'planted-second' }));
  const buildContainerEnv = (value) => [
    { name: 'MODE', value: 'fast' },
    { name: 'API_TOKEN', value },
  ];
  const values = { a: 'planted-first', host: 'database', env: buildContainerEnv('planted-second') };
  await runTool(env, 'helm', ['install', name, upstream.dir, '-n', name, '-f', '-'], JSON.stringify(values));
  expect((await runAdd(name, upstream.dir)).code).toBe(0);
  const buildSecretRef = (key) => ({ secretRef: { name: 'by-hand', key } });
  expect(await readYaml(`apps/${name}.yaml`)).toEqual({
    version: '0.3.0',
    namespace: name,
    parameters: { a: buildSecretRef('one'), host: 'database', env: buildContainerEnv(buildSecretRef('two')) },
  });
});
