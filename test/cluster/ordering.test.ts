import { expect, test } from 'vitest';
import { listNames, setPodsFailing, waitForStatus } from '../support/cluster-objects.ts';
import { createTestEnvironment } from '../support/environment.ts';
import { listLogEvents } from '../support/logs.ts';
import { serveWebhook } from '../support/loopback-tls.ts';
import {
  buildConfigMap,
  buildDeployment,
  buildPackageFiles,
  buildVersionedPackage,
  buildWidget,
  buildWidgetCrd,
} from '../support/manifests.ts';
import { getPhases } from '../support/sync.ts';

const VERSIONS = ['1.0.0', '1.1.0', '1.2.0'];

/** A package whose every version is one ConfigMap that names it. */
function buildPackageWithRules(name, rules = undefined) {
  const files = buildVersionedPackage(name, VERSIONS);
  return rules ? { ...files, [`packages/${name}/package.yaml`]: JSON.stringify(rules) } : files;
}

function buildRequiresRules(app, ranges) {
  return {
    versions: Object.fromEntries(
      Object.entries(ranges).map(([own, range]) => [own, { requires: { apps: { [app]: range } } }]),
    ),
  };
}

test('two upgrades interleave to satisfy their version requirements, and a dependent upgrades after both', async () => {
  const env = await createTestEnvironment();
  const buildAppFiles = (version) => ({
    ...env.buildAppFile('mesh', version),
    ...env.buildAppFile('serving', version, 'dependsOn: [mesh]'),
    ...env.buildAppFile('shop', version, `dependsOn: [mesh, {app: serving, version: ">=${version}"}]`),
  });
  const rules = buildRequiresRules('mesh', { '1.0': '1.0 - 1.1', 1.1: '1.1 - 1.2', 1.2: '>=1.2' });
  const captureApplyOrder = async () =>
    (await env.captureWrites(async () => expect((await env.sync()).code).toBe(0)))
      .filter((write) => write.startsWith('patch configmaps/'))
      .map((write) => write.split('/')[1]);
  await env.repo.commit({
    ...buildPackageWithRules('mesh'),
    ...buildPackageWithRules('serving', rules),
    ...buildPackageWithRules('shop'),
    ...buildAppFiles('1.0.0'),
  });
  expect(await captureApplyOrder()).toEqual(['mesh', 'serving', 'shop']);
  await env.repo.commit(buildAppFiles('1.2.0'));
  expect(await captureApplyOrder()).toEqual(['mesh', 'serving', 'mesh', 'serving', 'shop', 'shop']);
});

test('unsatisfiable dependencies are Blocked before any write, a failed dependency is awaited, and other apps proceed', async () => {
  const env = await createTestEnvironment();
  const dependsOn = {
    a: '[b]',
    b: '[a]',
    orphan: '[nobody]',
    ahead: '[{app: free, version: ">=2"}]',
    behind: '[failing]',
    hen: '[egg]',
    free: '[]',
  };
  await env.repo.commit({
    ...Object.assign(
      {},
      ...Object.entries(dependsOn).map(([app, list]) => ({
        ...buildPackageWithRules(app),
        ...env.buildAppFile(app, '1.0.0', `dependsOn: ${list}`),
      })),
    ),
    ...buildPackageWithRules('egg', buildRequiresRules('hen', { '*': '>=1' })),
    ...buildPackageWithRules('needy', buildRequiresRules('free', { '*': '>=1.2' })),
    ...buildPackageFiles('failing', ['1.0.0'], () => [
      buildDeployment('failing', 'failing', { pod: { 'sandbox.rungs.dev/fail': 'ErrImagePull' } }),
    ]),
    ...env.buildAppFile('egg', '1.0.0'),
    ...env.buildAppFile('needy', '1.0.0'),
    ...env.buildAppFile('failing', '1.0.0', 'timeout: 1s'),
  });
  const matchBlocked = (pattern) => ({ phase: 'Blocked', message: expect.stringMatching(pattern) });
  expect((await env.sync()).apps).toMatchObject({
    a: matchBlocked(/a → b → a/),
    b: matchBlocked(/a → b → a/),
    orphan: matchBlocked(/apps\/orphan.yaml:3 .*nobody/),
    ahead: matchBlocked(/free's target is 1.0.0/),
    needy: matchBlocked(/requires free >=1.2/),
    hen: matchBlocked(/wait for each other/),
    egg: matchBlocked(/wait for each other/),
    failing: { phase: 'Failed' },
    behind: { phase: 'Waiting', message: 'failing has to be ready first, and is Failed.' },
    free: { phase: 'Synced' },
  });
  expect(await listNames(env, 'ConfigMap')).toEqual(['free']);
});

test.each(['sync', 'run'])(
  '%s: an app waits for the CRD, Secret and webhook that its dependency creates',
  async (command) => {
    const env = await createTestEnvironment();
    const webhook = await serveWebhook(env);
    webhook.serving = false;
    await env.repo.commit({
      ...buildPackageFiles('operator', ['1.0.0'], () => [
        buildWidgetCrd(`${env.id}.example.com`),
        { apiVersion: 'v1', kind: 'Secret', metadata: { name: 'issued' }, stringData: { token: 'issued-token' } },
        buildDeployment('operator', 'operator'),
        webhook.buildConfiguration(`${env.id}.example.com`, 'widgets'),
      ]),
      ...buildPackageFiles('user', ['1.0.0'], () => [buildWidget(`${env.id}.example.com/v1`, 'mine')]),
      ...buildPackageWithRules('reader'),
      'packages/reader/1.0.0/params.yaml': 'parameters: [{name: token}]',
      ...env.buildAppFile('operator', '1.0.0'),
      ...env.buildAppFile('user', '1.0.0', 'dependsOn: [operator]'),
      ...env.buildAppFile(
        'reader',
        '1.0.0',
        'dependsOn: [operator]\nparameters: {token: {secretRef: {name: issued, key: token}}}',
      ),
    });
    const started =
      command === 'run' ? env.startController('--interval', '1h') : env.startCli(['sync', '--repo', env.repo.url]);
    await expect.poll(() => webhook.droppedCount).toBeGreaterThan(1);
    webhook.serving = true;
    for (const app of ['user', 'reader']) await waitForStatus(env, app, { phase: 'Synced' });
    const listPhases = () => listLogEvents(started, 'status').map(({ phase }) => phase);
    await expect.poll(listPhases).toContain('Synced');
    expect(started.stderr).not.toMatch(/Blocked|Failed/);
  },
);

test('a health rule with `all` makes the upgrade wait for an object that the app does not own', async () => {
  const env = await createTestEnvironment();
  const kind = `Widget@${env.id}.example.com/v1`;
  const setState = (state) => env.kube.patch(kind, 'theirs', { status: { state } }, { subresource: 'status' });
  const health = [
    {
      kind: `Widget.${env.id}.example.com`,
      all: true,
      ready: 'status.state == "attached"',
      failed: 'status.state == "faulted"',
    },
  ];
  await env.repo.commit({
    ...buildPackageFiles('storage', VERSIONS, (version) => [
      buildWidgetCrd(`${env.id}.example.com`),
      buildConfigMap('storage', { version }),
    ]),
    'packages/storage/package.yaml': JSON.stringify({ health }),
    ...env.buildAppFile('storage', '1.0.0'),
  });
  await env.sync();
  await env.kube.create(buildWidget(`${env.id}.example.com/v1`, 'theirs'));
  await setState('faulted');
  expect((await env.sync()).apps.storage).toMatchObject({
    phase: 'Degraded',
    message: expect.stringContaining('Widget/theirs has failed'),
  });

  await setState('rebuilding');
  await env.repo.commit(env.buildAppFile('storage', '1.2.0'));
  const syncing = env.sync();
  await waitForStatus(env, 'storage', { attempted: '1.1.0', message: expect.stringContaining('Widget/theirs') });
  await setState('attached');
  expect((await syncing).apps.storage).toMatchObject({ phase: 'Synced', installed: '1.2.0' });
});

test('a soak survives a restart, resets when the app is Degraded, and is awaited by sync', async () => {
  const env = await createTestEnvironment();
  const buildSoakRules = (length) => ({ 'packages/web/package.yaml': `upgrade: {soak: ${length}}` });
  const getSoakDeadline = async () =>
    (await env.getInstallation('web'))?.status.message.match(/^Soaking 1.0.0 until (\S+),/)?.[1];
  await env.repo.commit({
    ...buildPackageFiles('web', VERSIONS, (version) => [buildDeployment('web', `web:${version}`)]),
    ...buildSoakRules('1h'),
    ...env.buildAppFile('web', '1.0.0'),
  });
  await env.sync();
  await env.repo.commit(env.buildAppFile('web', '1.2.0'));
  const killed = env.startCli(['sync', '--repo', env.repo.url]);
  await expect.poll(getSoakDeadline).toBeDefined();
  const first = await getSoakDeadline();
  killed.child.kill('SIGKILL');
  await killed.done;

  const second = env.startCli(['sync', '--repo', env.repo.url]);
  await expect.poll(() => second.stderr).toContain(first);
  await setPodsFailing(env, 'web');
  await waitForStatus(env, 'web', { phase: 'Degraded' });
  await setPodsFailing(env, 'web', false);
  await expect.poll(async () => Date.parse(await getSoakDeadline())).toBeGreaterThan(Date.parse(first));
  second.child.kill('SIGTERM');
  await second.done;

  await env.repo.commit(buildSoakRules('1s'));
  const { phase, steps } = (await env.sync()).apps.web;
  expect([phase, steps.map(({ version }) => version)]).toEqual(['Synced', VERSIONS]);
  expect(Date.parse(steps[2].started) - Date.parse(steps[1].finished)).toBeGreaterThanOrEqual(1000);
});

test('a closed window and `suspend` defer steps, and the window does not defer drift correction', async () => {
  const env = await createTestEnvironment();
  const apps = ['closed', 'open', 'paused'];
  const buildWindow = (hour) => `window: {cron: "0 ${hour % 24} * * *", duration: 3h}`;
  const hour = new Date().getUTCHours();
  await env.repo.commit(
    Object.assign({}, ...apps.map((app) => ({ ...buildPackageWithRules(app), ...env.buildAppFile(app, '1.0.0') }))),
  );
  await env.sync();
  await env.kube.delete('ConfigMap', 'closed');
  await env.repo.commit({
    ...env.buildAppFile('closed', '1.2.0', buildWindow(hour + 12)),
    ...env.buildAppFile('open', '1.2.0', buildWindow(hour)),
    ...env.buildAppFile('paused', '1.2.0', 'suspend: true'),
  });
  const result = await env.sync();
  expect([result.code, getPhases(result)]).toEqual([0, { closed: 'Waiting', open: 'Synced', paused: 'Suspended' }]);
  expect(result.apps.closed).toMatchObject({
    remaining: ['1.1.0', '1.2.0'],
    message: expect.stringContaining('window opens'),
  });
  const versions = await Promise.all(apps.map(async (app) => (await env.kube.get('ConfigMap', app)).data.version));
  expect(versions).toEqual(['1.0.0', '1.2.0', '1.0.0']);
});
