import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { buildAppFiles, buildPackages, mapAppsTo } from '../support/apps.ts';
import { createTestEnvironment } from '../support/environment.ts';
import { buildConfigMap, buildVersionedPackage, serializeManifests } from '../support/manifests.ts';
import { commitAndSync } from '../support/sync.ts';

test('apply prints the plan, and writes only after confirmation', async () => {
  const env = await createTestEnvironment();
  await env.repo.commit({ ...buildVersionedPackage('web'), ...env.buildAppFile('web', '1.0.0') });
  const applyWithInput = (input) => env.startCli(['apply', env.repo.dir], { input }).done;

  const writes = await env.captureWrites(async () => {
    for (const input of ['n\n', '']) {
      const declined = await applyWithInput(input);
      expect(declined).toMatchObject({ code: 1, stdout: expect.stringMatching(/web.*1\.0\.0/s) });
      expect(declined.stderr).toMatch(/\[y\/N\].*Nothing was applied/s);
    }
  });
  expect(writes).toEqual([]);

  expect(await applyWithInput('Y\r\n')).toMatchObject({ code: 0, stdout: expect.stringContaining('Synced') });
  expect((await env.kube.get('ConfigMap', 'web')).data).toEqual({ version: '1.0.0' });
});

test('replace is an alias of apply: it upgrades from uncommitted changes, shares state with sync, and removes no app', async () => {
  const env = await createTestEnvironment();
  await commitAndSync(env, {
    ...buildVersionedPackage('web'),
    ...buildVersionedPackage('db'),
    ...env.buildAppFile('web', '1.0.0'),
    ...env.buildAppFile('db', '1'),
  });
  await env.repo.git('rm', 'apps/db.yaml');
  await writeFile(join(env.repo.dir, 'apps/web.yaml'), env.buildAppFile('web', '1.2.0')['apps/web.yaml']);

  const { code, stdout, stderr } = await env.runCli('replace', env.repo.dir, '--yes', '-o', 'json');
  expect({ code, stderr }).toMatchObject({ code: 0, stderr: expect.stringContaining('use `rungs apply`') });
  expect(JSON.parse(stdout).plan).toMatchObject([{ app: 'web', steps: [{ version: '1.1.0' }, { version: '1.2.0' }] }]);
  expect(await env.kube.get('ConfigMap', 'db')).toBeDefined();

  const listInstalled = async (...args) =>
    JSON.parse((await env.runCli('status', '-o', 'json', ...args)).stdout).apps.map((a) => `${a.app} ${a.installed}`);
  expect(await listInstalled()).toEqual(['db 1.2.0', 'web 1.2.0']);
  expect(await listInstalled('--repo', env.repo.url)).toEqual(['db 1.2.0', 'web 1.0.0']);
});

test('sync takes its flags from the command line, the environment and a config file at once', async () => {
  const env = await createTestEnvironment();
  await env.repo.commit({ ...buildVersionedPackage('web'), 'prod/web.yaml': `version: 1.0.0\nnamespace: ${env.id}\n` });
  const config = join(env.repo.root, 'rungs.yaml');
  await writeFile(config, `repo: ${env.repo.url}\npath: file\ncluster: file\n`);
  const variables = { RUNGS_CONFIG: config, RUNGS_PATH: 'prod', RUNGS_CLUSTER: 'variable' };

  const { code, stderr } = await env.startCli(['sync', '--cluster', 'flag'], { env: variables }).done;
  expect(code, stderr).toBe(0);
  expect(await env.readStatusFile('web', 'flag')).toMatchObject({ phase: 'Synced' });
});

test('apply writes only what it showed, when files or the cluster change during the prompt', async () => {
  const env = await createTestEnvironment();
  const installed = ['manifest', 'version', 'added-file', 'foreign', 'consented', 'untouched'];
  const buildVersions = (name) => ({
    '1.0.0': [buildConfigMap(name, { version: '1.0.0' })],
    '1.1.0': [buildConfigMap(name, { version: '1.1.0' }), buildConfigMap(`${name}-new`, { owner: 'ours' })],
    '1.2.0': [buildConfigMap(name, { version: '1.2.0' })],
  });
  const packages = buildPackages(
    Object.fromEntries([...installed, 'first', 'unshown'].map((name) => [name, buildVersions(name)])),
  );
  await commitAndSync(env, { ...packages, ...buildAppFiles(env, installed, '1.0.0') });
  await env.repo.commit({
    ...buildAppFiles(env, [...installed, 'first'], '1.1.0'),
    ...env.buildAppFile('consented', '1.1.0', 'adopt: {objects: [ConfigMap/consented-new]}'),
    ...env.buildAppFile('first', '1.1.0', 'adopt: {version: 1.1.0}'),
  });
  const applying = env.startCli(['apply', env.repo.dir, '-o', 'json'], { input: null });
  await expect.poll(() => applying.stderr).toContain('[y/N]');

  await env.repo.commit({
    'packages/manifest/1.1.0/all.yaml': serializeManifests(buildConfigMap('manifest', { version: 'unshown' })),
    'packages/added-file/1.1.0/more.yaml': serializeManifests(buildConfigMap('unshown-file')),
    ...buildAppFiles(env, ['version', 'unshown'], '1.2.0'),
  });
  const foreign = ['foreign-new', 'consented-new', 'first-new'];
  for (const name of foreign) await env.kube.create(buildConfigMap(name, { owner: 'theirs' }));
  applying.child.stdin.end('y\n');
  expect((await applying.done).code).toBe(1);

  const data = Object.fromEntries(
    (await env.kube.list('ConfigMap')).map(({ metadata, data }) => [metadata.name, data]),
  );
  expect(data).toMatchObject({
    ...mapAppsTo(['untouched', 'version', 'manifest', 'added-file'], { version: '1.1.0' }),
    ...mapAppsTo(foreign, { owner: 'theirs' }),
  });
  expect(Object.keys(data).filter((name) => name.startsWith('unshown'))).toEqual([]);
});
