import { cp, readFile, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { parse } from 'yaml';
import { startChartRepository } from '../support/chart-repository.ts';
import { createTestEnvironment } from '../support/environment.ts';
import { buildConfigMap, buildJob, serializeManifests } from '../support/manifests.ts';
import { runPlan, runWithoutCluster } from '../support/plan.ts';
import { requireProgram } from '../support/programs.ts';
import { getSharedSandbox } from '../support/sandbox.ts';

/** An environment whose CLI is a copy of the build, so that the test can write its catalog. */
async function createCatalogEnvironment() {
  const env = await createTestEnvironment();
  env.processEnv.RUNGS_HELM = await requireProgram('helm');
  const build = join(env.repo.root, 'build');
  await cp(dirname(getSharedSandbox().cli), build, { recursive: true });
  const writeEntry = (name: string, keys: string) =>
    writeFile(
      join(build, 'catalog', `${name}.yaml`),
      `description: a\nurl: https://example.com\ndetect: {}\nreleases: [{version: 1.0.0}]\n${keys}`,
    );
  return { ...env, ...env.bindCli(join(build, 'rungs.js')), writeEntry };
}

async function publishChart(content: string) {
  const repository = await startChartRepository();
  onTestFinished(() => repository.remove());
  const hook = buildJob({ name: 'migrate', annotations: { 'helm.sh/hook': 'post-install,post-upgrade' } }, 'migrate');
  const config = buildConfigMap('kiosk', { content, size: '{{ .Values.size }}' });
  await repository.publish('kiosk', '1.0.0', { 'templates/all.yaml': serializeManifests(config, hook) });
  return repository;
}

test('`rungs add NAME` installs an entry, and a newer catalog writes nothing to the installed app', async () => {
  const env = await createCatalogEnvironment();
  const [original, other] = await Promise.all([publishChart('original'), publishChart('other')]);
  const writeKioskEntry = (url: string, size: string, rules = '') =>
    env.writeEntry(
      'kiosk',
      `source: {helm: {repo: "${url}", chart: kiosk}}\ninstall: {namespace: ${env.id}, parameters: {size: ${size}}}\n${rules}`,
    );
  await writeKioskEntry(original.url, 'small');
  await original.stop();
  const unreachable = await env.runCli('add', 'other', '--catalog', 'kiosk', '--dir', env.repo.root, '-o', 'json');
  expect(JSON.parse(unreachable.stdout)).toMatchObject({
    version: '1.0.0',
    notes: [expect.stringContaining('could not be read')],
  });
  await writeKioskEntry(original.url, 'small', 'versions: {"0.9.0": {avoid: Broken.}}');
  const avoided = await env.runCli('add', 'kiosk', '--version', '0.9.0', '--dir', env.repo.root);
  expect(avoided).toMatchObject({ code: 2, stderr: expect.stringContaining('avoids 0.9.0') });
  await original.start();
  expect((await env.runCli('add', 'kiosk', '--dir', env.repo.dir)).code).toBe(0);
  const appFile = await readFile(join(env.repo.dir, 'apps/kiosk.yaml'), 'utf8');
  expect(parse(appFile)).toEqual({ version: '1.0.0', namespace: env.id, parameters: { size: 'small' } });
  await env.repo.commit({ 'apps/kiosk.yaml': appFile });
  expect((await env.sync()).apps.kiosk.phase).toBe('Synced');

  await writeKioskEntry(original.url, 'large', 'upgrade: {step: major}\nversions: {"1.0.0": {avoid: Broken.}}');
  const statusTip = await env.repo.git('ls-remote', 'origin', 'rungs-status');
  expect(await env.captureWrites(async () => expect((await env.sync()).code).toBe(0))).toEqual([]);
  expect(await env.repo.git('ls-remote', 'origin', 'rungs-status')).toBe(statusTip);

  await writeKioskEntry(other.url, 'large');
  expect((await env.sync()).apps.kiosk).toMatchObject({
    phase: 'Blocked',
    message: expect.stringContaining('other content'),
  });
  expect((await env.kube.get('ConfigMap', 'kiosk')).data).toEqual({ content: 'original', size: 'small' });
});

test('apps in lockstep take each minor in order, and one cannot leave the others behind', async () => {
  const env = await createCatalogEnvironment();
  const names = ['base', 'control', 'gateway'];
  const files = {};
  for (const name of names) {
    files[`packages/${name}/package.yaml`] =
      `upgrade: {lockstep: [base, control, absent, gateway]}\nversions: {"1.3": {notes: "Ask @ops.", url: "https://example.com/1.3", tested: {kubernetes: "1.10"}}}`;
    for (const minor of [0, 1, 2, 3])
      files[`packages/${name}/1.${minor}.0/all.yaml`] = serializeManifests(
        buildConfigMap(name, { minor: String(minor) }),
      );
  }
  const buildAppFiles = (version: string) =>
    Object.assign(
      {},
      ...names.map((name) => env.buildAppFile(name, version, name === 'control' ? 'dependsOn: [base]' : '')),
    );
  await env.repo.commit({ ...files, ...buildAppFiles('1.0.0') });
  expect((await env.sync()).code).toBe(0);

  await env.repo.commit(env.buildAppFile('base', '1.3.0'));
  expect((await runPlan(env)).apps.base.action).toBe('blocked');
  expect((await env.sync()).apps.base).toMatchObject({ phase: 'Blocked', installed: '1.0.0' });

  await env.repo.commit(buildAppFiles('1.3.0'));
  // The cluster's version is known only from the status branch.
  const { stdout } = await runWithoutCluster(env, 'plan', env.repo.dir, '-o', 'markdown');
  expect(stdout).toMatch(
    /```text\n(?:(?!```).*\n)*Note for 1\.3\.0: Ask @ops\.\n {2}https:\/\/example\.com\/1\.3\n```/,
  );
  expect(stdout).toContain('is tested on Kubernetes 1.10');
  expect((await runPlan(env, '--kube-version', '1.10')).apps.base.problems).toEqual([]);

  const offset = (await env.listRequests()).length;
  expect((await env.sync()).code).toBe(0);
  const applied = (await env.listRequests())
    .slice(offset)
    .filter(({ write, objectRef }) => write && objectRef.resource === 'configmaps');
  expect(applied.map(({ objectRef }) => objectRef.name)).toEqual([...names, ...names, ...names]);
});
