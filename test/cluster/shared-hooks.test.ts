import { expect, test } from 'vitest';
import { startApiProxy } from '../support/api-proxy.ts';
import { buildAppFiles, buildPackages, commitAndExpect, mapAppsTo, summarizeApps } from '../support/apps.ts';
import { createTestEnvironment } from '../support/environment.ts';
import {
  buildHookJob,
  buildHookMetadata,
  FAIL_ANNOTATIONS,
  getImage,
  HOLD_ANNOTATIONS,
  releasePod,
  waitForRunningPod,
} from '../support/hooks.ts';
import { buildConfigMap } from '../support/manifests.ts';

/** 1.1.0 has the hooks ConfigMap/script and Job/migrate. Both hold the app's name. */
function buildMigratingVersions(app, jobOptions = {}) {
  const script = buildConfigMap('script', { app }, buildHookMetadata('script', 'pre-upgrade', { weight: -1 }));
  return {
    '1.0.0': [buildConfigMap(app)],
    '1.1.0': [buildConfigMap(app), script, buildHookJob('migrate', 'pre-upgrade', app, jobOptions)],
  };
}

async function installApps(packages) {
  const env = await createTestEnvironment();
  const names = Object.keys(packages);
  await commitAndExpect(
    env,
    { ...buildPackages(packages), ...buildAppFiles(env, names, '1.0.0') },
    mapAppsTo(names, 'Synced 1.0.0'),
  );
  const proxy = await startApiProxy(env.kubeconfig);
  env.processEnv.KUBECONFIG = proxy.kubeconfig;
  return { env, proxy };
}

/** For each Job that was created, `its app/the app whose ConfigMap it found`. */
function listRuns(writes) {
  let script = '';
  return writes.flatMap(({ path, method, status, body }) => {
    if (path.endsWith('/configmaps/script') && method === 'PATCH' && status < 300) script = JSON.parse(body).data.app;
    return path.endsWith('/jobs/migrate') && status === 201 ? `${getImage(JSON.parse(body))}/${script}` : [];
  });
}

test("apps whose hooks share names take turns in one commit, and one app's success does not hide another's failure", async () => {
  const { env, proxy } = await installApps({
    a: buildMigratingVersions('a'),
    b: buildMigratingVersions('b', { policy: 'hook-succeeded' }),
    failing: buildMigratingVersions('failing', { pod: FAIL_ANNOTATIONS }),
  });
  await commitAndExpect(env, buildAppFiles(env, ['a', 'b', 'failing'], '1.1.0'), {
    a: 'Synced 1.1.0',
    b: 'Synced 1.1.0',
    failing: 'Failed 1.0.0',
  });
  expect(listRuns(proxy.writes).sort()).toEqual(['a/a', 'b/b', 'failing/failing']);
});

test.each(['running', 'finished'])(
  'after a SIGKILL, a hook that is %s is recorded by its own app before another replaces it',
  async (state) => {
    const { env, proxy } = await installApps({
      a: buildMigratingVersions('a'),
      held: buildMigratingVersions('held', { pod: HOLD_ANNOTATIONS }),
    });
    await env.repo.commit(env.buildAppFile('held', '1.1.0'));
    const controller = env.startController();
    await waitForRunningPod(env, 'held');
    controller.child.kill('SIGKILL');
    await controller.done;
    if (state === 'finished') {
      await releasePod(env, 'held');
      await expect.poll(async () => (await env.kube.get('Job', 'migrate')).status.succeeded).toBe(1);
    }

    await env.repo.commit(env.buildAppFile('a', '1.1.0'));
    const syncing = env.sync();
    if (state === 'running') {
      await expect.poll(async () => (await env.getInstallation('a')).spec.attempt?.version).toBe('1.1.0');
      await releasePod(env, 'held');
    }
    expect(summarizeApps(await syncing)).toEqual({ a: 'Synced 1.1.0', held: 'Synced 1.1.0' });
    expect(listRuns(proxy.writes)).toEqual(['held/held', 'a/a']);
  },
);

test("a hook is refused if it has the name of another app's object", async () => {
  const { env } = await installApps({
    a: buildMigratingVersions('a'),
    owner: { '1.0.0': [buildConfigMap('script', { app: 'owner' })] },
  });
  const { apps } = await commitAndExpect(env, env.buildAppFile('a', '1.1.0'), { a: 'Blocked 1.0.0' });
  expect(apps.a.message).toMatch(/ConfigMap\/script.*app owner.*Rename the hook with a patch/s);

  const patch = 'patches: [{target: ConfigMap/script, merge: {metadata: {name: a-script}}}]';
  await commitAndExpect(env, env.buildAppFile('a', '1.1.0', patch), { a: 'Synced 1.1.0' });
  expect((await env.kube.get('ConfigMap', 'script')).data).toEqual({ app: 'owner' });
});
