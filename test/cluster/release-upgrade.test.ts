import { beforeAll, describe, expect, test } from 'vitest';
import { type Sandbox, startSandbox } from '../../src/sandbox/index.ts';
import { createNamespace, getSecretValue, getUid, listNames, waitForStatus } from '../support/cluster-objects.ts';
import { createTestEnvironment } from '../support/environment.ts';
import {
  buildHookJob,
  FAIL_ANNOTATIONS,
  getImage,
  HOLD_ANNOTATIONS,
  releasePod,
  waitForRunningPod,
} from '../support/hooks.ts';
import { listLogEvents } from '../support/logs.ts';
import {
  buildConfigMap,
  buildDeployment,
  buildPackage,
  buildPvc,
  buildSecret,
  patchContainer,
  serializeManifests,
} from '../support/manifests.ts';
import { requireProgram } from '../support/programs.ts';
import { buildReleasedCli, hasCommit } from '../support/released-cli.ts';
import { getSharedSandbox } from '../support/sandbox.ts';
import { commitAndSync, expectNoOpSync, getPhases, listStepVersions } from '../support/sync.ts';
import { APPS, buildPackages, listHookNames, PARAMETERS } from './release-upgrade-packages.ts';

/** Release 0.1.0, the oldest whose stored state the current build must accept. */
const RELEASED_COMMIT = '11bd5d9f961a069db7feb643325d57b84d4fad77';

let sandbox: Sandbox;
let releasedCli: string;

/** `env` runs the current build and `released` the old one, with the same ServiceAccount, repository and cache. */
async function createEnvironments() {
  const env = await createTestEnvironment({ ...sandbox, cli: getSharedSandbox().cli });
  Object.assign(env.processEnv, {
    RUNGS_HELM: await requireProgram('helm'),
    RUNGS_KUSTOMIZE: await requireProgram('kustomize'),
  });
  await createNamespace(env);
  await env.kube.create(buildSecret('issued', { token: 'planted-token' }));
  return { env, released: { ...env, ...env.bindCli(releasedCli) } };
}

function buildAppFiles(env, version, extraYaml = '') {
  return Object.assign({}, ...APPS.map((app) => env.buildAppFile(app, version, PARAMETERS[app] + extraYaml)));
}

function expectInstalled({ apps, stderr }, version) {
  for (const app of APPS)
    expect(apps[app], `${app}: ${apps[app]?.message ?? stderr}`).toMatchObject({ phase: 'Synced', installed: version });
}

/** Maps `Kind/name` to the identity of each workload whose image has the tag `version`. */
async function snapshotWorkloads(env, version) {
  const snapshot = {};
  for (const kind of ['Deployment', 'Job', 'Pod']) {
    for (const object of await env.kube.list(kind)) {
      if (!getImage(object).endsWith(`:${version}`)) continue;
      const { name, uid, generation, deletionTimestamp } = object.metadata;
      // A Job's generation rises when it gets its TTL, which restarts nothing.
      snapshot[`${kind}/${name}`] = { uid, deletionTimestamp, ...(kind === 'Deployment' && { generation }) };
    }
  }
  return snapshot;
}

/** The hooks whose Jobs were created while `action` ran, as sorted `APP-HOOK` names with one entry for each run. */
async function captureHookRuns(env, action) {
  const offset = (await env.listRequests()).length;
  await action();
  return (await env.listRequests())
    .slice(offset)
    .filter(({ write, status, objectRef }) => write && status === 201 && objectRef.resource === 'jobs')
    .map(({ objectRef }) => objectRef.name.split('-', 2).join('-'))
    .sort();
}

/** The hooks of `app` that come after `lastStarted`, or all of them. */
function listRemainingHooks(app, lastStarted = undefined) {
  const names = listHookNames(app);
  return names.slice(names.indexOf(lastStarted) + 1).map((name) => `${app}-${name}`);
}

/** Runs `rungs sync`. `appWrites` are its write requests, except those to Rungs' own CRD and system namespace. */
async function syncAndCaptureAppWrites(env) {
  const offset = (await env.listRequests()).length;
  const result = await env.sync();
  const requests = (await env.listRequests()).slice(offset).filter(({ write }) => write);
  expect(requests.map(({ objectRef }) => objectRef.resource)).toContain('leases');
  const appWrites = requests
    .filter(
      ({ objectRef: { namespace, name } }) => namespace !== env.systemNamespace && name !== 'installations.rungs.dev',
    )
    .map(({ verb, objectRef }) => `${verb} ${objectRef.resource}/${objectRef.name}`);
  return { ...result, appWrites };
}

describe.skipIf(!process.env.CI && !hasCommit(RELEASED_COMMIT))('state of release 0.1.0 (needs git history)', () => {
  // The release installs its own Installation CRD, so it must not share a control plane with other test files.
  beforeAll(async () => {
    releasedCli = await buildReleasedCli(RELEASED_COMMIT);
    sandbox = await startSandbox({ audit: true });
    return sandbox.stop;
  });

  test('installed apps are not rewritten, and can be rendered again, repaired and upgraded', async () => {
    const { env, released } = await createEnvironments();
    await commitAndSync(released, { ...buildPackages(), ...buildAppFiles(env, '1.0.0') });
    const workloads = await snapshotWorkloads(env, '1.0.0');
    const hookNames = APPS.flatMap((app) => listRemainingHooks(app)).sort();
    expect(Object.keys(workloads)).toHaveLength(2 * (APPS.length + hookNames.length));
    const password = await getSecretValue(env, 'chart', 'password');
    expect(password).toHaveLength(20);

    const first = await syncAndCaptureAppWrites(env);
    expectInstalled(first, '1.0.0');
    expect(first.appWrites).toEqual([]);
    await expectNoOpSync(env);

    // Drift correction renders the stored revision, and applies it only if the object digests still match.
    for (const app of APPS) await env.kube.delete('ConfigMap', app);
    expect((await syncAndCaptureAppWrites(env)).appWrites.sort()).toEqual(
      APPS.map((app) => `patch configmaps/${app}`).sort(),
    );

    // A changed input with an unchanged render compares the new build's object digests with the stored ones.
    await env.repo.commit(buildAppFiles(env, '1.0.0', 'timeout: 7m\n'));
    const rerendered = await syncAndCaptureAppWrites(env);
    expectInstalled(rerendered, '1.0.0');
    expect(rerendered.appWrites).toEqual([]);
    expect(await snapshotWorkloads(env, '1.0.0')).toEqual(workloads);

    // The file omits `password`, so its pinned value must come from the Secret that the release stored.
    const templated = env.buildAppFile('templated', '1.1.0', PARAMETERS.templated.replace(/password: \S+ /, ''));
    const hookRuns = await captureHookRuns(env, async () =>
      expectInstalled(await commitAndSync(env, { ...buildAppFiles(env, '1.1.0'), ...templated }), '1.1.0'),
    );
    expect(hookRuns).toEqual(hookNames);
    expect(await getSecretValue(env, 'chart', 'password')).toBe(password);
    expect(await getSecretValue(env, 'templated', 'password')).toBe('planted-password');
  });

  test('an adopted app, kept objects, a held removal and stored delete hooks keep their meaning', async () => {
    const { env, released } = await createEnvironments();
    const deployment = buildDeployment('adopted', 'adopted:1.0.0');
    await env.kube.create(deployment);
    const keep = { annotations: { 'rungs.dev/keep': 'true' } };
    await commitAndSync(released, {
      ...buildPackage('adopted', { '1.0.0': [deployment, buildHookJob('adopted-migrate', 'pre', 'migrate:1.0.0')] }),
      ...buildPackage('pruned', {
        '1.0.0': [buildConfigMap('pruned'), buildConfigMap('archive', {}, keep)],
        '1.1.0': [buildConfigMap('pruned')],
      }),
      ...buildPackage('db', { '1.0.0': [buildPvc('data')], '1.1.0': [buildPvc('data')], '1.2.0': [buildPvc('data')] }),
      ...buildPackage('held', {
        '1.0.0': [
          buildConfigMap('held'),
          buildHookJob('held-drain', 'pre-delete', 'drain'),
          buildHookJob('held-cleanup', 'post-delete', 'cleanup'),
        ],
      }),
      ...env.buildAppFile('adopted', '1.0.0', 'adopt: {version: 1.0.0}'),
      ...Object.assign({}, ...['pruned', 'db', 'held'].map((app) => env.buildAppFile(app, '1.0.0'))),
    });
    // Without the package, only the app's Secret holds the delete hooks.
    const removals = { 'apps/db.yaml': null, 'apps/held.yaml': null, 'packages/held': null };
    const before = await commitAndSync(released, { ...removals, ...env.buildAppFile('pruned', '1.1.0') });
    expect(getPhases(before)).toMatchObject({ adopted: 'Synced', pruned: 'Synced', held: 'Waiting' });
    const workloads = await snapshotWorkloads(env, '1.0.0');
    expect(Object.keys(workloads)).toEqual(['Deployment/adopted', expect.stringMatching(/^Pod\/adopted-/)]);
    const { metadata: pvc } = await env.kube.get('PersistentVolumeClaim', 'data');

    const first = await syncAndCaptureAppWrites(env);
    expect(first.appWrites).toEqual([]);
    expect(getPhases(first)).toEqual(getPhases(before));
    expect(first.apps.pruned.kept).toEqual([expect.stringContaining('ConfigMap/archive')]);
    expect(first.apps.db.kept).toEqual([expect.stringContaining('PersistentVolumeClaim/data')]);
    await expectNoOpSync(env);

    const writes = await env.captureWrites(async () => expect((await env.runCli('remove', 'held')).code).toBe(0));
    const order = ['patch jobs/held-drain', 'delete configmaps/held', 'patch jobs/held-cleanup'];
    expect(writes.filter((write) => order.includes(write))).toEqual(order);
    expect(await listNames(env, 'ConfigMap')).toEqual(['archive', 'pruned']);

    const { apps } = await commitAndSync(env, env.buildAppFile('db', '1.2.0'));
    expect(listStepVersions(apps.db)).toEqual(['1.0.0', '1.1.0', '1.2.0']);
    expect(await getUid(env, 'PersistentVolumeClaim', 'data')).toBe(pvc.uid);
    expect(await snapshotWorkloads(env, '1.0.0')).toEqual(workloads);
  });

  test('an undeclared password leaves the record and the status, with no hook run and no restart', async () => {
    const { env, released } = await createEnvironments();
    const variables = [{ name: 'PASSWORD', value: `\${{ params.password }}` }];
    const template = [buildDeployment('web', 'web:1.0.0'), buildHookJob('web-migrate', 'pre', 'migrate:1.0.0')];
    const buildAppFile = (extraYaml) => env.buildAppFile('web', '1.0.0', extraYaml);
    await commitAndSync(released, {
      'packages/web/package.yaml': 'declare: [{name: password, immutable: true, default: unset}, {name: size}]',
      'packages/web/1.0.0/templates/all.yaml': serializeManifests(
        ...template.map((object) => patchContainer(object, { env: variables })),
      ),
      ...buildAppFile('parameters: {password: planted-undeclared, size: large}'),
    });
    const readPublished = async () =>
      JSON.stringify([await env.getInstallation('web'), await env.readStatusFile('web')]);
    expect(await readPublished()).toContain('planted-undeclared');
    const workloads = await snapshotWorkloads(env, '1.0.0');
    expect(Object.keys(workloads)).toEqual(expect.arrayContaining(['Deployment/web', 'Job/web-migrate']));

    expect((await syncAndCaptureAppWrites(env)).appWrites).toEqual([]);
    expect(await readPublished()).not.toContain('planted');
    expect((await env.readStatusFile('web')).parameters).toEqual({ size: 'large' });
    await expectNoOpSync(env);

    // Each change renders the app again. Without `password`, its pinned value must come from the app's Secret.
    for (const parameters of ['{password: planted-undeclared, size: large}', '{size: large}']) {
      await env.repo.commit(buildAppFile(`timeout: 7m\nparameters: ${parameters}`));
      expect(await syncAndCaptureAppWrites(env)).toMatchObject({ code: 0, appWrites: [] });
    }
    expect(await snapshotWorkloads(env, '1.0.0')).toEqual(workloads);
    expect(await readPublished()).not.toContain('planted');
    await env.repo.commit(buildAppFile('parameters: {password: planted-changed}'));
    const { apps, stdout, stderr } = await env.sync();
    expect(apps.web).toMatchObject({ phase: 'Blocked', message: expect.stringContaining('immutable') });
    expect(stdout + stderr).not.toContain('planted');
  });

  test('a promotion is cleared by a leader status that the release wrote', async () => {
    const [{ released: leader }, { env: follower }] = [await createEnvironments(), await createEnvironments()];
    const followerFiles = APPS.map((app) => {
      const match = PARAMETERS[app] ? '[size]' : '[]';
      const extraYaml = `${PARAMETERS[app]}after: {cluster: staging, match: ${match}}\n`;
      return [`prod/${app}.yaml`, `version: 1.0.0\nnamespace: ${follower.id}\n${extraYaml}`];
    });
    const syncFollower = () => follower.sync('--repo', leader.repo.url, '--path', 'prod', '--cluster', 'prod');
    await leader.repo.commit({
      ...buildPackages(),
      ...buildAppFiles(leader, '1.0.0'),
      ...Object.fromEntries(followerFiles),
    });
    expect(Object.values(getPhases(await syncFollower()))).toEqual(APPS.map(() => 'Waiting'));

    expectInstalled(await leader.sync('--cluster', 'staging'), '1.0.0');
    expectInstalled(await syncFollower(), '1.0.0');
  });

  test('after SIGKILL during a hook, the running Job is awaited and no hook runs twice', async () => {
    const { env, released } = await createEnvironments();
    const heldHooks = Object.entries({ plain: 'seed', templated: 'migrate', kustomized: 'verify', chart: 'verify' });
    const heldImages = heldHooks.map(([app, hook]) => `${app}-${hook}:1.1.0`);
    const packages = buildPackages(
      Object.fromEntries(heldHooks.map(([app, hook]) => [app, { [hook]: HOLD_ANNOTATIONS }])),
    );
    await commitAndSync(released, { ...packages, ...buildAppFiles(env, '1.0.0') });
    await env.repo.commit(buildAppFiles(env, '1.1.0'));
    const killed = released.startController();
    for (const image of heldImages) await waitForRunningPod(env, image);
    killed.child.kill('SIGKILL');
    expect((await killed.done).signal).toBe('SIGKILL');
    const workloads = await snapshotWorkloads(env, '1.1.0');
    expect(Object.keys(workloads)).toEqual(expect.arrayContaining(['Job/templated-prepare', 'Deployment/chart']));

    const hookRuns = await captureHookRuns(env, async () => {
      const running = env.startCli(['sync', '--repo', env.repo.url]);
      // The Pods are released only after the new build has resumed each step.
      await expect.poll(() => new Set(listLogEvents(running, 'progress').map(({ app }) => app))).toEqual(new Set(APPS));
      for (const image of heldImages) await releasePod(env, image);
      const { code, stderr } = await running.done;
      expect(code, stderr).toBe(0);
    });
    expect(hookRuns).toEqual(heldHooks.flatMap(([app, hook]) => listRemainingHooks(app, hook)).sort());
    expect(await snapshotWorkloads(env, '1.1.0')).toMatchObject(workloads);
    for (const app of APPS) expect(listStepVersions(await env.readStatusFile(app))).toEqual(['1.0.0', '1.1.0']);
    await expectNoOpSync(env);
  });

  test('after SIGKILL following a failed step, only the failed hook is retried', async () => {
    const { env, released } = await createEnvironments();
    const failedHooks = Object.entries({ templated: 'migrate', kustomized: 'verify', chart: 'verify' });
    const failedNames = failedHooks.map(([app, hook]) => `${app}-${hook}`);
    const packages = buildPackages({
      plain: { server: HOLD_ANNOTATIONS },
      ...Object.fromEntries(failedHooks.map(([app, hook]) => [app, { [hook]: FAIL_ANNOTATIONS }])),
    });
    await commitAndSync(released, { ...packages, ...buildAppFiles(env, '1.0.0') });
    await env.repo.commit(buildAppFiles(env, '1.1.0'));
    const killed = released.startController();
    const failed = { phase: 'Failed', installed: '1.0.0', attempted: '1.1.0' };
    await Promise.all(APPS.map((app) => waitForStatus(env, app, failed)));
    killed.child.kill('SIGKILL');
    expect((await killed.done).signal).toBe('SIGKILL');
    const workloads = Object.fromEntries(
      Object.entries(await snapshotWorkloads(env, '1.1.0')).filter(
        ([key]) => !failedNames.some((name) => key.includes(`/${name}`)),
      ),
    );
    expect(Object.keys(workloads)).toEqual(expect.arrayContaining(['Job/templated-prepare', 'Deployment/plain']));

    const retries = await captureHookRuns(env, async () => {
      const { apps } = await env.sync();
      for (const app of APPS) expect(apps[app]).toMatchObject(failed);
    });
    // The release may have been killed just after it began a retry, which the new build then awaits.
    expect(failedNames).toEqual(expect.arrayContaining(retries));

    await releasePod(env, 'plain-server:1.1.0');
    await expect
      .poll(async () => (await env.kube.get('Deployment', 'plain')).status.conditions)
      .toContainEqual(expect.objectContaining({ reason: 'NewReplicaSetAvailable' }));
    const hookRuns = await captureHookRuns(env, async () => {
      for (const [app] of failedHooks) expect((await env.runCli('retry', app, '--skip-hook')).code).toBe(0);
      expectInstalled(await env.sync(), '1.1.0');
    });
    const lastStarted = [['plain', 'migrate'], ...failedHooks];
    expect(hookRuns).toEqual(lastStarted.flatMap(([app, hook]) => listRemainingHooks(app, hook)).sort());
    expect(await snapshotWorkloads(env, '1.1.0')).toMatchObject(workloads);
    await expectNoOpSync(env);
  });
});
