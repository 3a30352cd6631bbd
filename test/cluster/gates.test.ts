import { expect, test } from 'vitest';
import { buildAppFiles, commitAndExpect } from '../support/apps.ts';
import { createTestEnvironment } from '../support/environment.ts';
import { buildHookJob, FAIL_ANNOTATIONS, HOLD_ANNOTATIONS, releasePod, waitForRunningPod } from '../support/hooks.ts';
import { buildConfigMap, buildJob, buildPackageFiles, buildVersionedPackage } from '../support/manifests.ts';
import { runPlan } from '../support/plan.ts';
import { startReceiver } from '../support/receiver.ts';
import { startShards } from '../support/shards.ts';
import { expectNoOpSync } from '../support/sync.ts';

const APPROVAL = 'approval: true\n';
const FREEZE = 'freeze: [{from: 2020-01-01, until: 2999-12-01}]\n';

/** Its step to 1.1.0 lasts until the Pod `migrate` is released. */
const heldPackage = buildPackageFiles('web', ['1.0.0', '1.1.0', '1.2.0'], (version) => [
  buildConfigMap('web', { version }),
  ...(version === '1.1.0' ? [buildHookJob('migrate', 'pre', 'migrate', { pod: HOLD_ANNOTATIONS })] : []),
]);

test('an approval allows only the step that was pending, and a freeze holds it while drift is corrected', async () => {
  const env = await createTestEnvironment();
  const approvedBy = `system:serviceaccount:${env.systemNamespace}:rungs`;
  const apps = ['web', 'changed', 'frozen'];
  const packages = Object.assign({}, ...apps.map((app) => buildVersionedPackage(app)));
  await commitAndExpect(env, { ...packages, ...buildAppFiles(env, apps, '1.0.0', APPROVAL) }, { web: 'Synced 1.0.0' });
  expect(await env.runCli('approve', 'web')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('No step of web is pending approval. It is Synced'),
  });

  const pending = await commitAndExpect(env, buildAppFiles(env, apps, '1.2.0', APPROVAL), { web: 'Waiting 1.0.0' });
  expect(pending.apps.web).toMatchObject({
    wait: { gate: 'approval', command: 'rungs approve web' },
    approval: { from: '1.0.0', version: '1.1.0' },
  });
  expect((await env.runCli('approve', 'web', '--to', '1.2.0')).code).toBe(2);
  for (const app of apps) expect((await env.runCli('approve', app)).code).toBe(0);
  expect(await env.runCli('approve', 'web')).toMatchObject({ code: 0, stdout: expect.stringContaining('already') });
  expect((await env.runCli('status', 'web')).stdout).toContain(`1.0.0 → 1.1.0, by ${approvedBy}`);

  await env.kube.patch('ConfigMap', 'frozen', { data: { version: 'drifted' } });
  const { apps: statuses } = await commitAndExpect(
    env,
    { ...env.buildAppFile('changed', '1.1.0', APPROVAL), ...env.buildAppFile('frozen', '1.2.0', APPROVAL + FREEZE) },
    { web: 'Waiting 1.1.0', changed: 'Waiting 1.0.0', frozen: 'Waiting 1.0.0' },
  );
  expect(statuses.web.steps.map((step) => step.approvedBy)).toEqual([undefined, approvedBy]);
  expect(statuses.web.approval).toEqual({ id: expect.any(String), from: '1.1.0', version: '1.2.0' });
  expect(statuses.frozen).toMatchObject({
    wait: { gate: 'freeze', until: '2999-12-02T00:00:00.000Z' },
    approval: { approvedBy },
  });
  expect((await env.kube.get('ConfigMap', 'frozen')).data.version).toBe('1.0.0');
  await expectNoOpSync(env);
  const [{ apps: plans }] = (await runPlan(env, '--live')).clusters;
  expect(plans).toMatchObject([
    { app: 'changed', approvals: ['1.1.0'], wait: { gate: 'approval' } },
    { app: 'frozen', approvals: ['1.2.0'], waits: [expect.any(String), expect.stringContaining('through 2999-12-01')] },
    { app: 'web', approvals: ['1.2.0'], waits: [expect.stringContaining('`rungs approve web`')] },
  ]);

  // The inputs that were approved return, and the approval does not.
  await commitAndExpect(env, buildAppFiles(env, apps, '1.2.0', APPROVAL), {
    web: 'Waiting 1.1.0',
    changed: 'Waiting 1.0.0',
    frozen: 'Waiting 1.1.0',
  });
});

test('an approved step survives a kill, a freeze stops the next, and each approval is notified once', async () => {
  const env = await createTestEnvironment();
  const receiver = await startReceiver();
  const waitForWebStatus = (expected) => expect.poll(() => env.readStatusFile('web')).toMatchObject(expected);
  const listApprovalTexts = () =>
    receiver.requests.filter(({ json }) => json.type === 'approval').map(({ json }) => json.text);
  await commitAndExpect(env, { ...heldPackage, ...env.buildAppFile('web', '1.0.0') }, { web: 'Synced 1.0.0' });
  Object.assign(env.processEnv, { RUNGS_NOTIFY_WEBHOOK: receiver.url, RUNGS_NOTIFY_SECRET: 'signing-secret' });
  await env.repo.commit(env.buildAppFile('web', '1.2.0', APPROVAL));
  const killed = env.startController();
  await expect.poll(listApprovalTexts).toHaveLength(1);
  expect((await env.runCli('retry', 'web')).code).toBe(0);
  expect((await env.runCli('approve', 'web')).code).toBe(0);
  await waitForRunningPod(env, 'migrate');
  expect((await env.runCli('approve', 'web')).stdout).toContain('already approved');
  killed.child.kill('SIGKILL');
  await killed.done;

  await env.repo.commit(env.buildAppFile('web', '1.2.0', APPROVAL + FREEZE));
  await startShards(env, 2);
  await releasePod(env, 'migrate');
  await waitForWebStatus({ installed: '1.1.0', wait: { gate: 'approval' } });
  expect((await env.runCli('approve', 'web')).code).toBe(0);
  await waitForWebStatus({ installed: '1.1.0', wait: { gate: 'freeze' } });

  const until = new Date(Date.now() + 3000).toISOString();
  await env.repo.commit(env.buildAppFile('web', '1.2.0', `${APPROVAL}freeze: {until: ${until}}`));
  await waitForWebStatus({ phase: 'Synced', installed: '1.2.0' });
  const { steps } = await env.readStatusFile('web');
  expect(steps.map(({ approvedBy }) => approvedBy !== undefined)).toEqual([false, true, true]);
  expect(Date.parse(steps[2].started)).toBeGreaterThanOrEqual(Date.parse(until));
  await expect
    .poll(listApprovalTexts)
    .toEqual([expect.stringContaining('from 1.0.0 to 1.1.0'), expect.stringContaining('from 1.1.0 to 1.2.0')]);
});

test('the retry after a rollback needs no second approval', async () => {
  const env = await createTestEnvironment();
  const files = buildPackageFiles('web', ['1.0.0', '1.1.0'], (version) => [
    buildConfigMap('web', { version }),
    ...(version === '1.1.0' ? [buildJob({ name: 'broken' }, 'broken', { pod: FAIL_ANNOTATIONS })] : []),
  ]);
  await commitAndExpect(env, { ...files, ...env.buildAppFile('web', '1.0.0') }, { web: 'Synced 1.0.0' });
  await commitAndExpect(env, env.buildAppFile('web', '1.1.0', `${APPROVAL}onFailure: rollback`), {
    web: 'Waiting 1.0.0',
  });
  const expected = { phase: 'Failed', installed: '1.0.0', rollback: { state: 'done' } };
  for (const command of ['approve', 'retry']) {
    expect((await env.runCli(command, 'web')).code).toBe(0);
    const writes = await env.captureWrites(async () => expect((await env.sync()).apps.web).toMatchObject(expected));
    expect(writes).toContain('patch jobs/broken');
  }
});
