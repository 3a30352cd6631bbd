import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { readFile, writeFile } from 'node:fs/promises';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { pipeline } from 'node:stream';
import { text } from 'node:stream/consumers';
import { expect, onTestFinished, test } from 'vitest';
import { createTestEnvironment } from '../support/environment.ts';
import { serveGit } from '../support/git-server.ts';
import { serveSsh } from '../support/git-ssh.ts';
import {
  buildConfigMap,
  buildDeployment,
  buildJob,
  buildPackageFiles,
  serializeManifests,
} from '../support/manifests.ts';
import { BUSYBOX_IMAGE, buildWebPodSpec, NODE_ADDRESS, RUNGS_IMAGE } from './pods.ts';

const TOKEN = 'planted-token-91ab';

/** Rungs gets a namespace of its own that does not exist yet, and a git server that requires a token. */
async function createInstallEnvironment() {
  const env = await createTestEnvironment();
  const systemNamespace = `${env.id}-system`;
  env.processEnv.RUNGS_SYSTEM_NAMESPACE = systemNamespace;
  const git = await serveGit(env.repo.root, { host: NODE_ADDRESS, token: TOKEN });
  const listPods = () => env.kube.list('Pod', systemNamespace);
  const readPodLog = (pod, namespace = systemNamespace) =>
    env.kube.client
      .stream({ method: 'GET', path: `/api/v1/namespaces/${namespace}/pods/${pod.metadata.name}/log` })
      .then(text);
  onTestFinished(async ({ task }) => {
    if (task.result?.state === 'fail')
      for (const pod of await listPods()) console.error(await readPodLog(pod).catch(String));
    await env.kube.delete('Namespace', systemNamespace);
    await git.stop();
  });
  const init = (...args) => env.runCli('init', '--wait', ...args);
  return {
    ...env,
    systemNamespace,
    url: `${git.url}/remote.git`,
    listPods,
    readPodLog,
    init,
    async expectInitSucceeds(...args) {
      const { code, stderr } = await init('--interval', '1s', ...args);
      expect(code, stderr).toBe(0);
    },
    waitForInstalled: (app, installed) =>
      expect.poll(() => env.readStatusFile(app)).toMatchObject({ phase: 'Synced', installed }),
  };
}

test('the installed Pod upgrades an app through three versions, and a failed update leaves it running', async () => {
  const {
    repo,
    kube,
    buildAppFile,
    url,
    id,
    systemNamespace,
    expectInitSucceeds,
    init,
    waitForInstalled,
    readStatusFile,
    listPods,
    readPodLog,
  } = await createInstallEnvironment();
  const web = buildPackageFiles('web', ['1.0.0', '1.1.0', '1.2.0'], (version) => {
    const [server, migration] = [
      buildDeployment('web', BUSYBOX_IMAGE),
      buildJob({ generateName: 'migrate-' }, BUSYBOX_IMAGE),
    ];
    server.spec.template.spec = buildWebPodSpec(version);
    migration.spec.template.spec.containers[0].command = ['echo', `migrated to ${version}`];
    return [server, migration];
  });
  await repo.commit({ ...web, ...buildAppFile('web', '1.0.0') });
  await expectInitSucceeds('--repo', url, '--image', RUNGS_IMAGE, '--git-token', TOKEN);
  await waitForInstalled('web', '1.0.0');
  await repo.commit(buildAppFile('web', '1.2.0'));
  await waitForInstalled('web', '1.2.0');

  expect((await readStatusFile('web')).steps.map(({ version }) => version)).toEqual(['1.0.0', '1.1.0', '1.2.0']);
  const migrations = (await kube.list('Pod')).filter(({ status }) => status.phase === 'Succeeded');
  const migrationLogs = await Promise.all(migrations.map((pod) => readPodLog(pod, id)));
  expect(migrationLogs.sort()).toEqual(['migrated to 1.0.0\n', 'migrated to 1.1.0\n', 'migrated to 1.2.0\n']);
  const [pod] = await listPods();
  expect(pod.spec.serviceAccountName).toBe('rungs');
  expect(await readPodLog(pod)).not.toContain(TOKEN);

  const environment = { apiVersion: 'v1', kind: 'Secret', metadata: { name: 'rungs-environment' } };
  await kube.create({ ...environment, stringData: { RUNGS_LOG_LEVEL: 'chatty' } }, systemNamespace);
  const crashLoopMessage = /CrashLoopBackOff.*> RUNGS_LOG_LEVEL is "chatty".*The previous Pod keeps running/s;
  expect(await init('--memory', '1Gi')).toMatchObject({ code: 1, stderr: expect.stringMatching(crashLoopMessage) });
  await kube.delete('Secret', 'rungs-environment', systemNamespace);

  // `rungs init` would refuse by itself, so the rollout is started directly.
  const future = {
    apiVersion: 'rungs.dev/v1',
    kind: 'Installation',
    metadata: { name: 'future' },
    spec: { format: 99 },
  };
  await kube.create(future, systemNamespace);
  const restart = { spec: { template: { metadata: { annotations: { restarted: 'now' } } } } };
  await kube.patch('Deployment', 'rungs', restart, { namespace: systemNamespace });
  await expect.poll(async () => JSON.stringify(await listPods())).toContain('cannot read the record of future');
  await kube.delete('Installation', 'future', systemNamespace);

  const unready = await init('--branch', 'no-such-branch', '--timeout', '30s');
  expect(unready).toMatchObject({ code: 1, stderr: expect.stringMatching(/> .*no-such-branch/) });
  expect(
    (await listPods()).find(({ metadata }) => metadata.uid === pod.metadata.uid).status.containerStatuses,
  ).toMatchObject([{ ready: true, restartCount: 0 }]);

  await expectInitSucceeds('--branch', 'main', '--replicas', '2');
  await repo.commit({
    'packages/web/1.2.1/all.yaml': serializeManifests(buildConfigMap('last')),
    ...buildAppFile('web', '1.2.1'),
  });
  await waitForInstalled('web', '1.2.1');
});

/** The SSH server listens on loopback, which a Pod cannot reach. */
async function serveSshOnNode() {
  const ssh = await serveSsh();
  const relay = createServer((socket) => pipeline(socket, connect(ssh.port, '127.0.0.1'), socket, () => undefined));
  await once(relay.listen(ssh.port, NODE_ADDRESS), 'listening');
  onTestFinished(() => {
    relay.close();
    return ssh.stop();
  });
  const toNodeAddress = (address) => address.replace('127.0.0.1', NODE_ADDRESS);
  await writeFile(ssh.knownHostsFile, toNodeAddress(await readFile(ssh.knownHostsFile, 'utf8')));
  return { ...ssh, url: toNodeAddress(ssh.url) };
}

test('the image has what ssh, helm with lookup, kustomize and sops need', async () => {
  const ssh = await serveSshOnNode();
  const { repo, kube, buildAppFile, id, expectInitSucceeds, waitForInstalled } = await createInstallEnvironment();
  const ageKey = join(repo.root, 'age.key');
  execFileSync('age-keygen', ['-o', ageKey], { stdio: 'ignore' });
  const recipient = /age1\w+/.exec(await readFile(ageKey, 'utf8'))[0];
  await writeFile(join(repo.root, 'clear.yaml'), serializeManifests(buildConfigMap('encrypted', { word: 'opened' })));
  const encrypted = execFileSync('sops', ['encrypt', '--age', recipient, 'clear.yaml'], { cwd: repo.root }).toString();

  await kube.create({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: id } });
  await kube.create(buildConfigMap('found', { word: 'seen' }));
  await kube.create({ apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name: 'deployer' } });
  await kube.create({
    apiVersion: 'rbac.authorization.k8s.io/v1',
    kind: 'RoleBinding',
    metadata: { name: 'deployer' },
    roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind: 'ClusterRole', name: 'edit' },
    subjects: [{ kind: 'ServiceAccount', name: 'deployer', namespace: id }],
  });
  const chart = (name, lookup) => ({
    [`packages/${name}/1.0.0/Chart.yaml`]: `apiVersion: v2\nname: ${name}\nversion: 1.0.0\n`,
    [`packages/${name}/1.0.0/templates/map.yaml`]: `apiVersion: v1\nkind: ConfigMap\nmetadata: {name: ${name}}\ndata:\n  word: {{ ${lookup} }}\n`,
  });
  const ownNamespaceLookup = '(lookup "v1" "ConfigMap" .Release.Namespace "found").data.word';
  await repo.commit({
    ...chart('chart', ownNamespaceLookup),
    ...buildAppFile('chart', '1.0.0'),
    ...chart('impersonated', ownNamespaceLookup),
    ...buildAppFile('impersonated', '1.0.0', 'serviceAccount: deployer'),
    ...chart('cross-namespace', '(lookup "v1" "ServiceAccount" "kube-system" "default").metadata.name'),
    ...buildAppFile('cross-namespace', '1.0.0', 'serviceAccount: deployer'),
    'packages/built/1.0.0/kustomization.yaml': 'configMapGenerator: [{name: built, literals: [word=made]}]\n',
    ...buildAppFile('built', '1.0.0'),
    'packages/encrypted/1.0.0/map.yaml': encrypted,
    ...buildAppFile('encrypted', '1.0.0'),
  });
  await expectInitSucceeds(
    ...['--repo', `${ssh.url}${repo.url}`, '--image', RUNGS_IMAGE, '--age-key-file', ageKey],
    ...['--ssh-key-file', ssh.sshKeyFile, '--known-hosts-file', ssh.knownHostsFile],
  );
  await expect
    .poll(async () => (await repo.show('rungs-status', 'default/cross-namespace.yaml')) ?? '', { timeout: 60_000 })
    .toMatch(/forbidden/);
  for (const name of ['chart', 'impersonated', 'built', 'encrypted']) await waitForInstalled(name, '1.0.0');
  const words = (await kube.list('ConfigMap')).flatMap(({ data }) => data.word ?? []);
  expect(words.sort()).toEqual(['made', 'opened', 'seen', 'seen', 'seen']);
});
