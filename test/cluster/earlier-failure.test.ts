import { expect, test } from 'vitest';
import { createTestEnvironment } from '../support/environment.ts';
import {
  buildConfigMap,
  buildCrd,
  buildDeployment,
  buildJob,
  buildPackage,
  buildPackageFiles,
  buildWidget,
  buildWidgetCrd,
} from '../support/manifests.ts';
import { commitAndSync } from '../support/sync.ts';

const FAIL = 'sandbox.rungs.dev/fail';
const HOLD = 'sandbox.rungs.dev/hold';

/** Kubernetes keeps a `Recreate` Deployment's `ProgressDeadlineExceeded` until the old Pods are gone. */
function buildWeb(version, pod, spec = {}) {
  const base = buildDeployment('web', `web:${version}`, { pod });
  return { ...base, spec: { ...base.spec, strategy: { type: 'Recreate' }, ...spec } };
}

const buildBrokenWeb = (version) => buildWeb(version, { [FAIL]: 'ErrImagePull' }, { progressDeadlineSeconds: 1 });

async function waitForProgressDeadline({ kube }) {
  const getReasons = async () =>
    (await kube.get('Deployment', 'web')).status.conditions?.map(({ reason }) => reason) ?? [];
  await expect.poll(getReasons).toContain('ProgressDeadlineExceeded');
}

test('a progress deadline that passed before the write fails neither a fix nor a drift correction', async () => {
  const env = await createTestEnvironment();
  const web = buildPackage('web', {
    '1.0.0': [buildBrokenWeb('1.0.0')],
    '1.0.1': [buildBrokenWeb('1.0.1')],
    '1.0.2': [buildWeb('1.0.2', { [FAIL]: '' }, { progressDeadlineSeconds: 600 })],
  });
  await commitAndSync(env, { ...web, ...env.buildAppFile('web', '1.0.0') }, 1);
  const stillBroken = await commitAndSync(env, env.buildAppFile('web', '1.0.1'), 1);
  expect(stillBroken.apps.web.message).toMatch(/^Deployment\/web .* past its progress deadline/);

  await waitForProgressDeadline(env);
  expect((await commitAndSync(env, env.buildAppFile('web', '1.0.2'))).apps.web.installed).toBe('1.0.2');

  await env.kube.patch('Deployment', 'web', { spec: buildBrokenWeb('edited').spec });
  // Kubernetes never times out a `Recreate` rollout that has kept the previous one's `NewReplicaSetAvailable`.
  await env.kube.patch('Deployment', 'web', { status: { conditions: [] } }, { subresource: 'status' });
  await waitForProgressDeadline(env);
  expect((await env.sync()).apps.web.phase).toBe('Synced');
});

function startSync(env) {
  const running = env.startCli(['sync', '--repo', env.repo.url]);
  const listEvents = () => running.stderr.split('\n').filter((line) => line.includes('"event":"progress"'));
  return {
    done: running.done,
    /** Fails if the sync ends without having waited for `text`. */
    async waitForProgress(text) {
      await expect.poll(() => running.child.exitCode !== null || listEvents().join().includes(text)).toBe(true);
      expect(listEvents().join(), running.stderr).toContain(text);
    },
  };
}

test("an earlier rollout's progress deadline that passes just after the write does not fail a revert", async () => {
  const env = await createTestEnvironment();
  const web = buildPackage('web', {
    '1.0.0': [buildWeb('1.0.0', {})],
    '1.1.0': [buildWeb('1.1.0', { [HOLD]: 'true' }, { progressDeadlineSeconds: 86_400 })],
  });
  await commitAndSync(env, { ...web, ...env.buildAppFile('web', '1.0.0') });
  await commitAndSync(env, env.buildAppFile('web', '1.1.0', 'timeout: 1s\n'), 1);
  const getStatus = async () => (await env.kube.get('Deployment', 'web')).status;
  await expect.poll(getStatus).toMatchObject({ observedGeneration: 2, updatedReplicas: 1 });
  // The last progress is backdated, so that only the restored deadline of 600 s has passed.
  const lastUpdateTime = new Date(Date.now() - 601_000).toISOString();
  const conditions = (await getStatus()).conditions.map((condition) => ({ ...condition, lastUpdateTime }));
  await env.kube.patch('Deployment', 'web', { status: { conditions } }, { subresource: 'status' });

  await commitAndSync(env, env.buildAppFile('web', '1.0.0'));
});

test("a Deployment's failure by a package rule fails its step at once, and does not fail the revert", async () => {
  const env = await createTestEnvironment();
  const rule = {
    kind: 'Deployment',
    ready: 'status.?readyReplicas.orValue(0) == spec.replicas',
    failed: 'status.conditions.exists(c, c.type == "ReplicaFailure")',
  };
  await commitAndSync(env, {
    ...buildPackage('web', { '1.0.0': [buildWeb('1.0.0', {})], '1.0.1': [buildWeb('1.0.0', {}, { replicas: 2 })] }),
    'packages/web/package.yaml': JSON.stringify({ health: [rule] }),
    ...env.buildAppFile('web', '1.0.0'),
  });
  await env.kube.patch('Namespace', env.id, {
    metadata: { labels: { 'pod-security.kubernetes.io/enforce': 'restricted' } },
  });
  const pod = { metadata: { name: 'probe' }, spec: buildWeb('1.0.0', {}).spec.template.spec };
  const request = { method: 'POST', path: `/api/v1/namespaces/${env.id}/pods`, query: { dryRun: 'All' }, body: pod };
  await expect.poll(() => env.kube.client.request(request).then(() => '', String)).toContain('violates PodSecurity');

  const { apps } = await commitAndSync(env, env.buildAppFile('web', '1.0.1', 'timeout: 2m\n'), 1);
  expect(apps.web.message).toMatch(/^Deployment\/web has failed by the rule/);
  await commitAndSync(env, env.buildAppFile('web', '1.0.0'));
});

test('a conflict of CRD names fails the step that causes it, and neither its fix nor its revert', async () => {
  const env = await createTestEnvironment();
  const group = `${env.id}.example.com`;
  const buildObjects = (shortName) => [
    buildWidgetCrd(group, ['v1'], { spec: { names: { kind: 'Widget', plural: 'widgets', shortNames: [shortName] } } }),
  ];
  await env.kube.create(buildCrd('Gadget', group));
  const shortNames = { '1.0.0': 'a', '1.0.1': 'gadgets', '1.0.2': 'b', '1.0.3': 'gadgets', '1.0.4': 'b' };
  const web = buildPackageFiles('web', Object.keys(shortNames), (version) => buildObjects(shortNames[version]));
  await commitAndSync(env, { ...web, ...env.buildAppFile('web', '1.0.0') });
  for (const [installed, broken, fixed] of [
    ['1.0.0', '1.0.1', '1.0.2'],
    ['1.0.2', '1.0.3', '1.0.4'],
  ]) {
    await env.repo.commit(env.buildAppFile('web', broken));
    expect((await env.sync()).apps.web).toMatchObject({ phase: 'Failed', installed });
    expect((await commitAndSync(env, env.buildAppFile('web', fixed))).apps.web.installed).toBe(fixed);
  }
});

async function installWidget(env, buildVersions) {
  const group = `${env.id}.example.com`;
  const buildObjects = (size, ...others) => [
    buildWidgetCrd(group),
    buildWidget(`${group}/v1`, 'one', { size }),
    ...others,
  ];
  await commitAndSync(env, {
    ...buildPackage('web', buildVersions(buildObjects)),
    ...env.buildAppFile('web', '1.0.0'),
  });
  const kind = `Widget@${group}/v1`;
  return {
    setStatus: (status) => env.kube.patch(kind, 'one', { status }, { subresource: 'status' }),
    waitForSize: (size) => expect.poll(async () => (await env.kube.get(kind, 'one')).spec.size).toBe(size),
  };
}

test("a custom resource's new failure starts a rollback, which waits for the operator to withdraw it", async () => {
  const env = await createTestEnvironment();
  // With no status, the Widget leaves the step reversible. The Deployment keeps the step waiting.
  const widget = await installWidget(env, (build) => ({
    '1.0.0': build(1),
    '1.1.0': build(2, buildWeb('1.1.0', { [HOLD]: 'true' })),
  }));

  await env.repo.commit(env.buildAppFile('web', '1.1.0', 'onFailure: rollback\n'));
  const running = env.startCli(['sync', '--repo', env.repo.url]);
  await widget.waitForSize(2);
  await widget.setStatus({ phase: 'Failed' });
  await widget.waitForSize(1);
  await expect.poll(() => running.stderr).toMatch(/"event":"progress".*Widget\/one has phase \\"Failed/);
  await widget.setStatus({ phase: 'Ready' });
  await running.done;
  expect((await env.readStatusFile('web')).rollback).toMatchObject({ state: 'done' });
});

test('a step that does not write a failed custom resource may still fix it', async () => {
  const env = await createTestEnvironment();
  const widget = await installWidget(env, (build) => ({
    '1.0.0': build(1, buildConfigMap('operator', { fixed: 'false' })),
    '1.0.1': build(1, buildConfigMap('operator', { fixed: 'true' })),
  }));
  await widget.setStatus({ phase: 'Failed' });

  await env.repo.commit(env.buildAppFile('web', '1.0.1'));
  const running = env.startCli(['sync', '--repo', env.repo.url]);
  await expect.poll(() => running.stderr).toMatch(/"event":"progress".*Widget\/one has phase \\"Failed/);
  await widget.setStatus({ phase: 'Ready' });
  expect((await running.done).code).toBe(0);
});

test('a failure that is reported again while its operator is being fixed does not fail the fix', async () => {
  const env = await createTestEnvironment();
  const widget = await installWidget(env, (build) => ({
    '1.0.0': build(1, buildConfigMap('operator', { fixed: 'false' })),
    '1.0.1': build(1, buildConfigMap('operator', { fixed: 'true' })),
  }));
  await widget.setStatus({ phase: 'Failed', retryCount: 1 });

  await env.repo.commit(env.buildAppFile('web', '1.0.1'));
  const sync = startSync(env);
  await sync.waitForProgress('Widget/one has phase');
  await widget.setStatus({ phase: 'Error', retryCount: 2 });
  await sync.waitForProgress('Error');
  await widget.setStatus({ phase: 'Ready' });
  expect((await sync.done).code).toBe(0);
});

test('a failure that names the generation of the fix fails it at once', async () => {
  const env = await createTestEnvironment();
  const widget = await installWidget(env, (build) => ({ '1.0.0': build(1), '1.0.1': build(2) }));
  await widget.setStatus({ phase: 'Failed', observedGeneration: 1 });

  await env.repo.commit(env.buildAppFile('web', '1.0.1', 'timeout: 29s\n'));
  const running = env.sync();
  await widget.waitForSize(2);
  await widget.setStatus({ observedGeneration: 2 });
  expect((await running).apps.web.message).toMatch(/^Widget\/one has phase "Failed"/);
});

test('a retry that makes the first write of a fix waits for the failure to clear', async () => {
  const env = await createTestEnvironment();
  const hook = buildJob({ name: 'migrate', annotations: { 'helm.sh/hook': 'pre-upgrade' } }, 'migrate', {
    pod: { [HOLD]: 'true' },
  });
  const widget = await installWidget(env, (build) => ({
    '1.0.0': build(1, buildConfigMap('operator', { fixed: 'false' })),
    '1.0.1': build(1, buildConfigMap('operator', { fixed: 'true' }), hook),
  }));
  const annotateHookPod = async (annotations) => {
    const findPod = async () => (await env.kube.list('Pod')).find(({ status }) => status.phase === 'Running');
    await expect.poll(findPod).toBeDefined();
    await env.kube.patch('Pod', (await findPod()).metadata.name, { metadata: { annotations } });
  };
  await widget.setStatus({ phase: 'Failed' });
  await Promise.all([
    commitAndSync(env, env.buildAppFile('web', '1.0.1'), 1),
    annotateHookPod({ [HOLD]: null, [FAIL]: 'Error' }),
  ]);

  const sync = startSync(env);
  await annotateHookPod({ [HOLD]: null });
  await sync.waitForProgress('Widget/one has phase');
  await widget.setStatus({ phase: 'Ready' });
  expect((await sync.done).code).toBe(0);
});

test("another owner's object under `all: true` starts a rollback, and gets time to recover from it", async () => {
  const env = await createTestEnvironment();
  const group = `${env.id}.example.com`;
  await env.kube.create(buildWidgetCrd(group));
  const rule = `{kind: Widget.${group}, all: true, ready: 'status.phase == "Ready"', failed: 'status.phase == "Failed"'}`;
  await commitAndSync(env, {
    ...buildPackage('web', { '1.0.0': [buildWeb('1.0.0', {})], '1.1.0': [buildWeb('1.1.0', { [HOLD]: 'true' })] }),
    'packages/web/package.yaml': `health: [${rule}]\n`,
    ...env.buildAppFile('web', '1.0.0'),
  });
  await env.kube.create(buildWidget(`${group}/v1`, 'one'));
  const setPhase = (phase) =>
    env.kube.patch(`Widget@${group}/v1`, 'one', { status: { phase } }, { subresource: 'status' });
  await setPhase('Ready');

  await env.repo.commit(env.buildAppFile('web', '1.1.0', 'onFailure: rollback\n'));
  const sync = startSync(env);
  await sync.waitForProgress('Deployment/web');
  await setPhase('Failed');
  await sync.waitForProgress('Widget/one has failed');
  await setPhase('Ready');
  await sync.done;
  expect((await env.readStatusFile('web')).rollback).toMatchObject({ state: 'done' });
});
