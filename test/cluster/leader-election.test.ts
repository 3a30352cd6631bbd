import { once } from 'node:events';
import { createServer } from 'node:net';
import { expect, onTestFinished, test } from 'vitest';
import { startApiProxy } from '../support/api-proxy.ts';
import { waitForStatus } from '../support/cluster-objects.ts';
import { createTestEnvironment } from '../support/environment.ts';
import { serveGit } from '../support/git-server.ts';
import { buildHookJob, HOLD_ANNOTATIONS, releasePod, waitForRunningPod } from '../support/hooks.ts';
import { listLogEvents } from '../support/logs.ts';
import { buildConfigMap, buildPackageFiles } from '../support/manifests.ts';

const web = buildPackageFiles('web', ['1.0.0', '1.1.0'], (version) => [
  buildConfigMap('web', { version }),
  buildHookJob('migrate', 'pre-upgrade', `migrate:${version}`, { pod: HOLD_ANNOTATIONS }),
]);

async function getLeaseHolder(env) {
  return (await env.kube.get('Lease', 'rungs', env.systemNamespace))?.spec.holderIdentity;
}

function waitForLeadership(env, { child }) {
  return expect.poll(() => getLeaseHolder(env)).toContain(`_${child.pid}_`);
}

/** A second replica with its own ServiceAccount, so that the audit log distinguishes its requests. */
async function startStandby(env) {
  const account = await createTestEnvironment();
  return { ...account, process: env.startController('--kubeconfig', account.kubeconfig) };
}

async function listWrites({ listRequests }) {
  return (await listRequests()).filter(({ write, objectRef }) => write && objectRef.resource !== 'leases');
}

async function stopGracefully({ child, done }) {
  child.kill('SIGTERM');
  const { code, stderr } = await done;
  expect(code, stderr).toBe(0);
}

test('a standby writes nothing, and finishes the step of a leader that is stopped mid-hook', async () => {
  const env = await createTestEnvironment();
  await env.repo.commit({ ...web, ...env.buildAppFile('web', '1.0.0') });
  const leader = env.startController();
  await waitForStatus(env, 'web', { phase: 'Synced' });
  const standby = await startStandby(env);
  await expect.poll(() => standby.process.stderr).toContain('Standing by');
  expect(listLogEvents(standby.process, 'lease')).toMatchObject([{ state: 'waiting' }]);
  expect(await env.sync('--lock-timeout', '0s')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('Another Rungs'),
  });

  await env.repo.commit(env.buildAppFile('web', '1.1.0'));
  await waitForRunningPod(env, 'migrate:1.1.0');
  const { uid } = (await env.kube.get('Job', 'migrate')).metadata;
  expect(await listWrites(standby)).toEqual([]);
  await stopGracefully(leader);
  await waitForLeadership(env, standby.process);
  await releasePod(env, 'migrate:1.1.0');
  await waitForStatus(env, 'web', { phase: 'Synced', installed: '1.1.0' });
  expect((await env.kube.get('Job', 'migrate')).metadata.uid).toBe(uid);

  await stopGracefully(standby.process);
  expect(await getLeaseHolder(env)).toBeUndefined();
  expect(await env.readStatusFile('web')).toMatchObject({ phase: 'Synced', installed: '1.1.0' });
});

test("a leader paused past its Lease's expiry writes nothing after SIGCONT, and becomes a standby", async () => {
  const env = await createTestEnvironment();
  await env.repo.commit({ ...web, ...env.buildAppFile('web', '1.0.0') });
  const leader = env.startController();
  await waitForStatus(env, 'web', { phase: 'Synced' });
  await env.repo.commit(env.buildAppFile('web', '1.1.0'));
  await waitForRunningPod(env, 'migrate:1.1.0');
  leader.child.kill('SIGSTOP');
  await releasePod(env, 'migrate:1.1.0');

  const standby = await startStandby(env);
  await expect.poll(() => env.readStatusFile('web')).toMatchObject({ phase: 'Synced', installed: '1.1.0' });
  const commits = await env.repo.log('rungs-status');
  leader.child.kill('SIGCONT');
  await expect.poll(() => leader.stderr).toMatch(/Lost the Lease.*Standing by/s);
  const [first] = await listWrites(standby);
  expect((await listWrites(env)).filter(({ receivedAt }) => receivedAt >= first.receivedAt)).toEqual([]);
  expect(await env.repo.log('rungs-status')).toEqual(commits);

  standby.process.child.kill('SIGKILL');
  await waitForLeadership(env, leader);
});

test('SIGTERM releases the Lease while the git server hangs', async () => {
  const env = await createTestEnvironment();
  await env.repo.commit({ ...web, ...env.buildAppFile('web', '1.0.0') });
  const git = await serveGit(env.repo.root);
  const running = env.startControllerFrom(`${git.url}/remote.git`);
  await waitForStatus(env, 'web', { phase: 'Synced' });
  await git.stop();
  const hangingServer = createServer((socket) => socket.on('error', () => undefined).resume()).listen(
    git.port,
    '127.0.0.1',
  );
  onTestFinished(() => void hangingServer.close());
  await once(hangingServer, 'connection');

  running.child.kill('SIGTERM');
  // Well before the request to the git server would time out.
  await expect.poll(() => running.child.exitCode, { timeout: 30_000 }).toBe(0);
  expect(await getLeaseHolder(env)).toBeUndefined();
});

test('a leader whose writes hang loses leadership, and reacquires the Lease once they succeed', async () => {
  const env = await createTestEnvironment();
  const proxy = await startApiProxy(env.kubeconfig);
  await env.repo.commit({ ...web, ...env.buildAppFile('web', '1.0.0') });
  const running = env.startController('--kubeconfig', proxy.kubeconfig);
  await waitForStatus(env, 'web', { phase: 'Synced' });

  const { onWrite } = proxy;
  proxy.onWrite = () => new Promise(() => undefined);
  await env.kube.delete('ConfigMap', 'web');
  await expect.poll(() => running.stderr).toContain('Lost the Lease');
  proxy.onWrite = onWrite;
  await expect.poll(() => env.kube.get('ConfigMap', 'web')).toBeDefined();
  const states = listLogEvents(running, 'lease').map(({ state }) => state);
  expect(states).toContain('lost');
  expect(states).not.toContain('waiting');
});
