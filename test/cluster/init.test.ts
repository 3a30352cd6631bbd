import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { parseAllDocuments } from 'yaml';
import manifest from '../../package.json' with { type: 'json' };
import { RECORD_FORMAT } from '../../src/installation/index.ts';
import { createTestEnvironment } from '../support/environment.ts';

const REPO = 'https://git.example.invalid/fleet.git';
const TOKEN = 'planted-token-5f1c';
const REQUIRED_ARGS = ['--repo', REPO, '--image', 'registry.example.invalid:5000/rungs:0.1.0'];

/** Installs into the namespace `env.id`, which does not exist yet. */
async function createInitEnvironment() {
  const env = await createTestEnvironment();
  env.processEnv.RUNGS_SYSTEM_NAMESPACE = env.id;
  const runInit = (...args) => env.runCli('init', ...args);
  return {
    ...env,
    runInit,
    async expectInitSuccess(...args) {
      const result = await runInit(...args);
      expect(result.code, result.stderr).toBe(0);
      return result;
    },
    getContainer: async () => (await env.kube.get('Deployment', 'rungs')).spec.template.spec.containers[0],
  };
}

test('a rerun is a no-op, recreates missing objects, and changes only the given flags', async () => {
  const { expectInitSuccess, runInit, kube, getContainer, captureWrites } = await createInitEnvironment();
  const first = [
    ...REQUIRED_ARGS,
    '--repo',
    REPO.replace('//', `//deploy:${TOKEN}@`),
    '--path',
    'a$(HOME)',
    '--interval',
    '1m',
  ];
  const { stdout, stderr } = await expectInitSuccess(...first, '--replicas', '2', '--wait');
  const deployment = await kube.get('Deployment', 'rungs');
  expect(deployment.status.readyReplicas).toBe(2);
  expect(JSON.stringify(deployment) + stdout + stderr).not.toContain(TOKEN);
  expect((await kube.get('Secret', 'rungs-credentials')).data).toEqual({
    'git-token': btoa(TOKEN),
    'git-username': btoa('deploy'),
  });
  expect((await kube.get('Service', 'rungs')).spec.type).toBe('ClusterIP');
  expect(await captureWrites(() => Promise.all([expectInitSuccess(...first), expectInitSuccess()]))).toEqual([]);

  await kube.delete('Service', 'rungs');
  const writes = await captureWrites(() => expectInitSuccess('--version', '0.2.0', '--schedule', '*/5 * * * *'));
  expect(writes).toEqual(['patch services/rungs', 'patch deployments/rungs']);
  expect(await kube.get('Deployment', 'rungs')).toMatchObject({
    metadata: { uid: deployment.metadata.uid },
    spec: { replicas: 2 },
  });
  expect(await getContainer()).toMatchObject({
    image: 'registry.example.invalid:5000/rungs:0.2.0',
    args: [
      'run',
      '--git-token-file=/etc/rungs/git-token',
      '--path=a$$(HOME)',
      `--repo=${REPO}`,
      '--schedule=*/5 * * * *',
    ],
  });

  const otherRepoArgs = ['--repo', 'https://other.example.invalid/fleet.git'];
  expect(await runInit(...otherRepoArgs)).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('--unset git-token'),
  });
  await expectInitSuccess(...otherRepoArgs, '--unset', 'git-token', '--unset', 'path', '--unset', 'schedule');
  expect((await getContainer()).args).toEqual(['run', `--repo=${otherRepoArgs[1]}`]);
});

test('a user-provided Secret is mounted by its keys, and must contain the known hosts for SSH', async () => {
  const { expectInitSuccess, runInit, kube, getContainer, id, repo } = await createInitEnvironment();
  await kube.create({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: id } });
  await kube.create({
    apiVersion: 'v1',
    kind: 'Secret',
    metadata: { name: 'mine' },
    stringData: { 'ssh-key': 'k', x: 'y' },
  });
  const args = [...REQUIRED_ARGS, '--repo', 'git@git.example.invalid:fleet.git', '--secret', 'mine'];
  expect(await runInit(...args)).toMatchObject({ code: 2, stderr: expect.stringContaining('--known-hosts-file') });
  expect(await kube.get('ServiceAccount', 'rungs')).toBeUndefined();

  await writeFile(join(repo.root, 'hosts'), '\ufeffone\r\ntwo');
  await expectInitSuccess(...args, '--known-hosts-file', 'hosts');
  expect((await kube.get('Secret', 'mine')).data).toEqual({
    'ssh-key': btoa('k'),
    x: btoa('y'),
    'known-hosts': btoa('one\ntwo\n'),
  });
  expect((await getContainer()).args).toEqual(
    expect.arrayContaining(['--ssh-key-file=/etc/rungs/ssh-key', '--known-hosts-file=/etc/rungs/known-hosts']),
  );
});

test('a version that cannot read the stored records is refused, with nothing written', async () => {
  const { expectInitSuccess, runInit, kube, captureWrites } = await createInitEnvironment();
  await expectInitSuccess(...REQUIRED_ARGS);
  await kube.create({
    apiVersion: 'rungs.dev/v1',
    kind: 'Installation',
    metadata: { name: 'web' },
    spec: { format: RECORD_FORMAT },
  });
  await Promise.all([expectInitSuccess('--check'), expectInitSuccess('--version', manifest.version)]);
  const rejected = { code: 1, stderr: expect.stringContaining('cannot read the record of web') };
  const writes = await captureWrites(async () => {
    expect(await runInit('--version', '0.0.9')).toMatchObject(rejected);
    await kube.patch('Installation', 'web', { spec: { format: RECORD_FORMAT + 1 } });
    expect(await Promise.all([runInit('--image', 'rungs:other'), runInit('--check')])).toMatchObject([
      rejected,
      rejected,
    ]);
  });
  expect(writes).toEqual([]);
});

test("--wait fails with the new Pod's reason, while the earlier Pod keeps running", async () => {
  const { expectInitSuccess, runInit, kube } = await createInitEnvironment();
  await expectInitSuccess(...REQUIRED_ARGS, '--wait');
  const annotations = { 'sandbox.rungs.dev/fail': 'ImagePullBackOff' };
  await kube.patch('Deployment', 'rungs', { spec: { template: { metadata: { annotations } } } });
  const { code, stderr } = await runInit('--version', '0.3.0', '--wait');
  expect(code).toBe(1);
  expect(stderr).toMatch(/Pod\/rungs-\S+: ImagePullBackOff.*The previous Pod keeps running/s);
});

test('--wait ignores a stuck Pod of the rollout that it corrects', async () => {
  const { expectInitSuccess, kube } = await createInitEnvironment();
  await expectInitSuccess(...REQUIRED_ARGS, '--wait');
  const [pod] = await kube.list('Pod');
  await kube.patch('Pod', pod.metadata.name, {
    metadata: { annotations: { 'sandbox.rungs.dev/fail': 'ImagePullBackOff' } },
  });
  await expect
    .poll(async () => JSON.stringify((await kube.get('Pod', pod.metadata.name)).status))
    .toContain('ImagePullBackOff');
  await expectInitSuccess('--image', 'other.example.invalid/rungs:0.1.0', '--wait');
});

test('--crd-only needs no repository and installs nothing else', async () => {
  const { expectInitSuccess, kube, id } = await createInitEnvironment();
  expect((await expectInitSuccess('--crd-only')).stdout).toMatch(
    /^CustomResourceDefinition\/installations.rungs.dev \w+\n$/,
  );
  expect(await kube.get('Namespace', id)).toBeUndefined();
});

test('--dry-run needs no cluster, prints no secret, and gives a Pod that the restricted standard admits', async () => {
  const { expectInitSuccess, processEnv, kube, id } = await createInitEnvironment();
  processEnv.KUBECONFIG = 'missing';
  const { stdout, stderr } = await expectInitSuccess(...REQUIRED_ARGS, '--git-token', TOKEN, '--dry-run', '-o', 'yaml');
  expect(stdout + stderr).not.toMatch(new RegExp(`${TOKEN}|${btoa(TOKEN)}`));
  expect(stderr).toContain('git-token');
  const [, namespace, ...objects] = parseAllDocuments(stdout).map((document) => document.toJS());
  namespace.metadata.labels = { 'pod-security.kubernetes.io/enforce': 'restricted' };
  for (const object of [namespace, ...objects]) await kube.create(object);
  expect(namespace.metadata.name).toBe(id);
  await expect.poll(() => kube.list('Pod')).toHaveLength(1);
});

test('--shards is passed on, with at least as many replicas', async () => {
  const { expectInitSuccess } = await createInitEnvironment();
  const { stdout } = await expectInitSuccess(...REQUIRED_ARGS, '--shards', '3', '--dry-run', '-o', 'json');
  const { spec } = JSON.parse(stdout).items.find(({ kind }) => kind === 'Deployment');
  expect(spec.replicas).toBe(3);
  expect(spec.template.spec.containers[0].args).toContain('--shards=3');
});

test('invalid flags are reported before any write', async () => {
  const { runInit, captureWrites } = await createInitEnvironment();
  const invalidInputs = [
    [['--repo', REPO, '--image', 'https://rungs'], 'not a valid image name'],
    [[...REQUIRED_ARGS, '--repo', './fleet'], 'local path'],
    [[...REQUIRED_ARGS, '--interval', 'soon'], 'not a duration'],
    [[...REQUIRED_ARGS, '--shards', '2.5'], 'whole number from 1 to 32'],
    [[...REQUIRED_ARGS, '--secret', 'absent'], 'does not exist'],
  ];
  const expectRejected = async ([args, text]) =>
    expect(await runInit(...args)).toMatchObject({ code: 2, stderr: expect.stringContaining(text) });
  expect(await captureWrites(() => Promise.all(invalidInputs.map(expectRejected)))).toEqual([]);
});
