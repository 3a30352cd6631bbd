import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { LIMITS } from '../../src/api/limits.ts';
import { createArchive, startServer } from '../source/fixtures.ts';
import { startChartRepository } from '../support/chart-repository.ts';
import { waitForStatus } from '../support/cluster-objects.ts';
import { createTestEnvironment } from '../support/environment.ts';
import { createRepo } from '../support/git.ts';
import { serveGit } from '../support/git-server.ts';
import { createSshKey, SSHD, serveSsh } from '../support/git-ssh.ts';
import { buildConfigMap, buildVersionedPackage, serializeManifests } from '../support/manifests.ts';
import { requireProgram } from '../support/programs.ts';
import { hasRegistry, REGISTRY_LOGIN, startRegistry } from '../support/registry.ts';

const VERSIONS = ['1.0.0', '1.1.0', '1.2.0'];

const buildManifest = (name, version) => serializeManifests(buildConfigMap(name, { version }));

async function createTaggedRepository(name) {
  const repo = await createRepo();
  onTestFinished(() => repo.remove());
  for (const version of VERSIONS) {
    await repo.commit({ 'deploy/all.yaml': buildManifest(name, version) });
    await repo.git('push', '--quiet', 'origin', `HEAD:refs/tags/v${version}`);
  }
  return repo;
}

async function startSshServer(env) {
  const server = await serveSsh();
  onTestFinished(() => server.stop());
  Object.assign(env.processEnv, {
    RUNGS_SSH_KEY_FILE: server.sshKeyFile,
    RUNGS_KNOWN_HOSTS_FILE: server.knownHostsFile,
  });
  return server;
}

/** Each function publishes the versions of the app `web`, and returns its package.yaml. */
const SOURCES = {
  async 'a chart repository'() {
    const charts = await startChartRepository();
    onTestFinished(() => charts.remove());
    for (const version of VERSIONS) await charts.publish('web', version);
    return { source: { helm: { repo: charts.url, chart: 'web' } } };
  },
  async 'a private OCI registry'(env) {
    const registry = await startRegistry({ private: true });
    onTestFinished(() => registry.remove());
    for (const version of VERSIONS) await registry.publish('web', version);
    env.processEnv.RUNGS_CREDENTIALS_FILE = join(env.repo.root, 'credentials.yaml');
    await writeFile(env.processEnv.RUNGS_CREDENTIALS_FILE, JSON.stringify({ [registry.host]: REGISTRY_LOGIN }));
    return { source: { helm: { repo: registry.url, chart: 'web' } } };
  },
  async 'git tags over HTTP'() {
    const server = await serveGit((await createTaggedRepository('web')).root);
    onTestFinished(() => server.stop());
    return { source: { git: { url: `${server.url}/remote.git` } }, path: 'deploy' };
  },
  async 'git tags over SSH'(env) {
    return {
      source: { git: { url: (await startSshServer(env)).url + (await createTaggedRepository('web')).url } },
      path: 'deploy',
    };
  },
  async 'release URLs'() {
    const server = await startServer(
      Object.fromEntries(VERSIONS.map((version) => [`/v${version}/web.yaml`, buildManifest('web', version)])),
    );
    return { source: { urls: [`${server.url}/v{version}/web.yaml`], versions: VERSIONS } };
  },
};
const UNAVAILABLE = { 'a private OCI registry': !hasRegistry, 'git tags over SSH': !SSHD };

test.for(Object.keys(SOURCES))('an app is upgraded through three versions from %s', async (kind, { skip }) => {
  skip(UNAVAILABLE[kind] === true);
  const env = await createTestEnvironment();
  env.processEnv.RUNGS_HELM = await requireProgram('helm');
  await env.repo.commit({
    'packages/web/package.yaml': JSON.stringify(await SOURCES[kind](env)),
    ...env.buildAppFile('web', '1.0.0'),
  });
  expect((await env.sync()).apps.web.message).toBe('1.0.0 is healthy.');
  await env.repo.commit(env.buildAppFile('web', '1.2.0'));
  expect((await env.sync()).apps.web.steps.map(({ version }) => version)).toEqual(VERSIONS);
  expect((await env.kube.get('ConfigMap', 'web')).data).toEqual({ version: '1.2.0' });
});

function buildUrlPackage(name, url) {
  return { [`packages/${name}/package.yaml`]: JSON.stringify({ source: { urls: [url], versions: VERSIONS } }) };
}

test('changed upstream content is Blocked until it is accepted, and an outage stops only new steps', async () => {
  const env = await createTestEnvironment();
  const server = await startServer({ '/1.0.0.yaml': buildManifest('web', 'first') });
  await env.repo.commit({
    ...buildUrlPackage('web', `${server.url}/{version}.yaml`),
    ...env.buildAppFile('web', '1.0.0'),
  });
  await env.sync();
  server.files.set('/1.0.0.yaml', buildManifest('web', 'second'));
  const { phase, message } = (await env.sync()).apps.web;
  expect([phase, (await env.kube.get('ConfigMap', 'web')).data.version]).toEqual(['Blocked', 'first']);
  const acceptContentYaml = /acceptContent: "\w+"/.exec(message)[0];
  await env.repo.commit(env.buildAppFile('web', '1.0.0', acceptContentYaml));
  expect((await env.sync()).code).toBe(0);

  await server.stop();
  expect((await env.sync('--cache-dir', join(env.repo.root, 'empty'))).apps.web.phase).toBe('Synced');
  await env.kube.delete('ConfigMap', 'web');
  await env.repo.commit(env.buildAppFile('web', '1.1.0', acceptContentYaml));
  expect((await env.sync()).apps.web).toMatchObject({
    phase: 'Blocked',
    installed: '1.0.0',
    message: expect.stringContaining(server.host),
  });
  expect((await env.kube.get('ConfigMap', 'web')).data.version).toBe('second');
});

test('a republished chart dependency is Blocked until it is accepted, and a change in git is not', async () => {
  const env = await createTestEnvironment();
  env.processEnv.RUNGS_HELM = await requireProgram('helm');
  const charts = await startChartRepository();
  onTestFinished(() => charts.remove());
  const publish = (version, content) =>
    charts.publish('db', version, { 'templates/a.yaml': buildManifest('db', content) });
  const buildChart = (version) => ({
    'packages/web/1.0.0/Chart.yaml': JSON.stringify({
      apiVersion: 'v2',
      name: 'web',
      version: '1.0.0',
      dependencies: [{ name: 'db', version, repository: charts.url }],
    }),
  });
  const getContent = async () => (await env.kube.get('ConfigMap', 'db')).data.version;
  await publish('2.0.0', 'first');
  await env.repo.commit({ ...buildChart('2.0.0'), ...env.buildAppFile('web', '1.0.0') });
  const controller = env.startController('--source-interval', '1s');
  await waitForStatus(env, 'web', { phase: 'Synced' });

  await publish('2.0.0', 'second');
  await waitForStatus(env, 'web', { phase: 'Blocked' });
  controller.child.kill('SIGTERM');
  await controller.done;
  await env.repo.commit({ 'packages/web/1.0.0/README.md': 'An edit is no consent.' });
  const { phase, message } = (await env.sync()).apps.web;
  expect([phase, await getContent()]).toEqual(['Blocked', 'first']);
  expect(message).toContain('its dependency db 2.0.0');

  await env.repo.commit(env.buildAppFile('web', '1.0.0', /acceptContent: "\w+"/.exec(message)[0]));
  expect([(await env.sync()).code, await getContent()]).toEqual([0, 'second']);
  await publish('2.0.0', 'third');
  expect([(await env.sync()).apps.web.phase, await getContent()]).toEqual(['Blocked', 'second']);
  await publish('2.0.1', 'fourth');
  await env.repo.commit(buildChart('2.0.1'));
  expect([(await env.sync()).code, await getContent()]).toEqual([0, 'fourth']);
});

test('an archive with path traversal and an oversized download each block only their own app', async () => {
  const env = await createTestEnvironment();
  const server = await startServer({
    '/1.0.0.yaml': buildManifest('fine', '1.0.0'),
    '/1.0.0.tar.gz': createArchive({ '../outside.yaml': buildManifest('archive', '1.0.0') }),
    '/large/1.0.0.yaml': (_, response) =>
      response.writeHead(200, { 'content-length': LIMITS.downloadBytes + 1 }).write('#'),
  });
  const paths = { fine: '{version}.yaml', archive: '{version}.tar.gz', large: 'large/{version}.yaml' };
  const files = Object.entries(paths).flatMap(([name, path]) => [
    buildUrlPackage(name, `${server.url}/${path}`),
    env.buildAppFile(name, '1.0.0'),
  ]);
  await env.repo.commit(Object.assign({}, ...files));
  expect((await env.sync()).apps).toMatchObject({
    fine: { phase: 'Synced' },
    archive: { phase: 'Blocked', message: expect.stringContaining('../outside.yaml') },
    large: { phase: 'Blocked', message: expect.stringContaining('128 MiB') },
  });
});

test.skipIf(!SSHD)(
  'over SSH, a signed tip is applied, and an unsigned one, an unknown signer or a wrong host key is refused',
  async () => {
    const env = await createTestEnvironment();
    const { repo } = env;
    const server = await startSshServer(env);
    const [signer, unknownSigner, signers] = ['signer', 'stranger', 'signers'].map((name) => join(repo.root, name));
    await writeFile(signers, `release@example.com ${await createSshKey(signer)}\n`);
    const unknownPublicKey = await createSshKey(unknownSigner);
    const syncOverSsh = () => env.runCli('sync', '--repo', server.url + repo.url, '--allowed-signers-file', signers);
    const commitWithKey = async (key, version) => {
      for (const [name, value] of Object.entries({
        'gpg.format': 'ssh',
        'commit.gpgSign': String(key !== ''),
        'user.signingKey': key,
      })) {
        await repo.git('config', name, value);
      }
      await repo.commit({
        ...buildVersionedPackage('web', VERSIONS),
        ...env.buildAppFile('web', version),
      });
    };
    await commitWithKey(signer, '1.0.0');
    expect((await syncOverSsh()).code).toBe(0);
    expect(await env.readStatusFile('web')).toMatchObject({ installed: '1.0.0' });

    await commitWithKey('', '1.1.0');
    expect(await syncOverSsh()).toMatchObject({ code: 2, stderr: expect.stringContaining('is not signed') });
    await commitWithKey(unknownSigner, '1.1.0');
    expect(await syncOverSsh()).toMatchObject({ code: 2, stderr: expect.stringContaining('is not allowed') });
    await commitWithKey(signer, '1.1.0');
    await writeFile(server.knownHostsFile, `[127.0.0.1]:${server.port} ${unknownPublicKey}\n`);
    expect(await syncOverSsh()).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('Host key verification failed'),
    });
    expect((await env.kube.get('ConfigMap', 'web')).data.version).toBe('1.0.0');
  },
);
