import { expect, test } from 'vitest';
import { buildAppFiles, commitAndExpect, extractSuggestion, mapAppsTo, summarizeApps } from '../support/apps.ts';
import { createTestEnvironment } from '../support/environment.ts';
import { FAIL_ANNOTATIONS, getImage } from '../support/hooks.ts';
import {
  buildDeployment,
  buildJob,
  buildPackageFiles,
  buildStatefulSet,
  buildWidget,
  buildWidgetCrd,
  serializeManifests,
} from '../support/manifests.ts';

const VERSIONS = ['1.0.0', '1.1.0', '1.2.0'];
/** A step waits half of its timeout for a status update. */
const SHORT_TIMEOUT = 'timeout: 4s\n';

function buildReadyStatus(message, fields = {}) {
  return { conditions: [{ type: 'Ready', status: 'True', message }], ...fields };
}

/** Installs one app for each of `statuses`: a Widget of the same name, whose `spec.version` is the app's version. */
async function installWidgets(statuses, files = {}) {
  const env = await createTestEnvironment();
  const group = `${env.id}.example.com`;
  const kind = `Widget@${group}/v1`;
  const names = Object.keys(statuses);
  await env.kube.create(buildWidgetCrd(group));
  const packages = names.map((name) =>
    buildPackageFiles(name, VERSIONS, (version) => [buildWidget(`${group}/v1`, name, { version })]),
  );
  await commitAndExpect(
    env,
    Object.assign(buildAppFiles(env, names, '1.0.0'), ...packages, files),
    mapAppsTo(names, 'Synced 1.0.0'),
  );
  const setStatus = (name, status) => env.kube.patch(kind, name, { status }, { subresource: 'status' });
  for (const name of names) if (statuses[name]) await setStatus(name, statuses[name]);
  const getSpecVersion = async (name) => (await env.kube.get(kind, name)).spec.version;
  return { env, names, setStatus, getSpecVersion };
}

test('an upgrade waits for operators that lag, and stops at one that fails', async () => {
  const { env, names, setStatus, getSpecVersion } = await installWidgets({
    generation: buildReadyStatus('1.0.0', { observedGeneration: 1 }),
    conditions: buildReadyStatus('1.0.0'),
    failing: { phase: 'Running' },
    'no-operator': undefined,
  });
  await env.repo.commit(buildAppFiles(env, names, '1.2.0'));
  const syncing = env.sync();
  const expectSpecVersions = (apps, version) =>
    expect.poll(() => Promise.all(apps.map(getSpecVersion))).toEqual(apps.map(() => version));
  await expectSpecVersions(['no-operator'], '1.2.0');
  await expectSpecVersions(['generation', 'conditions', 'failing'], '1.1.0');
  await setStatus('failing', { phase: 'UpdateFailed' });
  for (const [index, version] of VERSIONS.slice(1).entries()) {
    await expectSpecVersions(['generation', 'conditions'], version);
    await setStatus('generation', { observedGeneration: index + 2 });
    await setStatus('conditions', buildReadyStatus(version));
  }
  const result = await syncing;
  expect(summarizeApps(result)).toEqual({ ...mapAppsTo(names, 'Synced 1.2.0'), failing: 'Failed 1.0.0' });
  expect(await getSpecVersion('failing')).toBe('1.1.0');
  expect(names.filter((name) => result.apps[name].unverified?.length)).toEqual(['no-operator']);
});

test('without a status update the next step waits, in the same or a later commit, unless a soak has completed', async () => {
  const waiting = ['same-commit', 'later-commit', 'fails-late'];
  const { env, names, setStatus, getSpecVersion } = await installWidgets(
    mapAppsTo([...waiting, 'soaked'], buildReadyStatus('1.0.0')),
    { 'packages/soaked/package.yaml': 'upgrade: {soak: 1s}' },
  );
  const first = await commitAndExpect(
    env,
    {
      ...buildAppFiles(env, names, '1.1.0', SHORT_TIMEOUT),
      ...buildAppFiles(env, ['same-commit', 'soaked'], '1.2.0', SHORT_TIMEOUT),
    },
    { 'same-commit': 'Waiting 1.1.0', 'later-commit': 'Synced 1.1.0', soaked: 'Synced 1.2.0' },
  );
  expect(first.apps['later-commit'].unverified).toEqual([expect.stringContaining('Widget/later-commit')]);

  await setStatus('fails-late', { conditions: [{ type: 'Ready', status: 'False', reason: 'UpgradeFailed' }] });
  const { apps } = await commitAndExpect(env, buildAppFiles(env, names, '1.2.0', SHORT_TIMEOUT), {
    ...mapAppsTo(waiting, 'Waiting 1.1.0'),
    'fails-late': 'Degraded 1.1.0',
  });
  for (const name of waiting)
    expect([apps[name].message, await getSpecVersion(name)]).toEqual([
      expect.stringContaining(`Widget/${name}`),
      '1.1.0',
    ]);

  for (const name of waiting) await setStatus(name, buildReadyStatus('1.1.0'));
  await commitAndExpect(env, {}, mapAppsTo(names, 'Synced 1.2.0'));
});

test('an upgrade through an unreadable status is Blocked until a soak or a health rule covers it', async () => {
  const { env, names, setStatus, getSpecVersion } = await installWidgets(
    mapAppsTo(['same-commit', 'later-commit', 'ruled'], { running: '1.0.0' }),
  );
  await commitAndExpect(
    env,
    {
      ...buildAppFiles(env, names, '1.2.0', SHORT_TIMEOUT),
      ...buildAppFiles(env, ['later-commit', 'ruled'], '1.1.0', SHORT_TIMEOUT),
    },
    { 'same-commit': 'Blocked 1.0.0', 'later-commit': 'Synced 1.1.0' },
  );
  const { apps } = await commitAndExpect(env, buildAppFiles(env, names, '1.2.0', SHORT_TIMEOUT), {
    'later-commit': 'Blocked 1.1.0',
    ruled: 'Blocked 1.1.0',
  });
  expect(await Promise.all(names.map(getSpecVersion))).toEqual(['1.0.0', '1.1.0', '1.1.0']);

  const getSoak = (app) => extractSuggestion(apps[app].message, 'upgrade').replace('5m', '1s');
  await setStatus('ruled', { running: '1.1.0' });
  const fixes = {
    'packages/same-commit/package.yaml': getSoak('same-commit'),
    'packages/later-commit/package.yaml': getSoak('later-commit'),
    'packages/ruled/package.yaml': 'health: [{kind: Widget, ready: has(status.running)}]',
  };
  await commitAndExpect(env, fixes, mapAppsTo(names, 'Synced 1.2.0'));
});

test('no version step starts while OnDelete or a partition leaves Pods on an older template', async () => {
  const env = await createTestEnvironment();
  const onDelete = { updateStrategy: { type: 'OnDelete' } };
  const buildDaemonSet = (name, image) => {
    const {
      spec: { replicas: _, ...spec },
      ...object
    } = buildDeployment(name, image);
    return { ...object, kind: 'DaemonSet', spec: { ...spec, ...onDelete } };
  };
  const workloads = {
    'same-commit': (name, image) => buildStatefulSet(name, image, { spec: onDelete }),
    'later-commit': (name, image) => buildStatefulSet(name, image, { spec: onDelete }),
    'after-failure': (name, image) => buildStatefulSet(name, image, { spec: onDelete }),
    partition: (name, image) =>
      buildStatefulSet(name, image, { replicas: 2, spec: { updateStrategy: { rollingUpdate: { partition: 1 } } } }),
    daemon: buildDaemonSet,
  };
  const names = Object.keys(workloads);
  const packages = names.map((name) =>
    buildPackageFiles(name, VERSIONS, (version) => [workloads[name](name, version)]),
  );
  await commitAndExpect(
    env,
    Object.assign(buildAppFiles(env, names, '1.0.0'), ...packages),
    mapAppsTo(names, 'Synced 1.0.0'),
  );

  const singleStep = ['later-commit', 'after-failure'];
  const first = await commitAndExpect(
    env,
    { ...buildAppFiles(env, names, '1.2.0'), ...buildAppFiles(env, singleStep, '1.1.0') },
    { ...mapAppsTo(names, 'Waiting 1.1.0'), ...mapAppsTo(singleStep, 'Synced 1.1.0') },
  );
  expect(first.apps['later-commit'].unverified).toEqual([expect.stringContaining('later-commit-0')]);
  expect(first.apps.partition.message).toMatch(/partition-0.*partition/s);

  const failingJob = buildJob({ name: 'check' }, 'check', { pod: FAIL_ANNOTATIONS });
  await commitAndExpect(
    env,
    { 'packages/after-failure/1.1.0/job.yaml': serializeManifests(failingJob) },
    { 'after-failure': 'Failed 1.1.0' },
  );
  const { apps } = await commitAndExpect(
    env,
    { ...buildAppFiles(env, names, '1.2.0'), 'packages/after-failure/1.1.0/job.yaml': null },
    mapAppsTo(names, 'Waiting 1.1.0'),
  );

  const outdatedPods = (await env.kube.list('Pod')).filter((pod) => getImage(pod) === '1.0.0');
  for (const { metadata } of outdatedPods) {
    expect(apps[metadata.labels.app].message).toContain(metadata.name);
    if (metadata.labels.app !== 'partition') await env.kube.delete('Pod', metadata.name);
  }
  const listImages = async () =>
    (await env.kube.list('Pod'))
      .filter(({ status }) => status.phase === 'Running')
      .map(getImage)
      .sort();
  await expect.poll(listImages).toEqual(['1.0.0', ...Array(5).fill('1.1.0')]);
  const noPartition =
    'patches: [{target: StatefulSet/partition, merge: {spec: {updateStrategy: {rollingUpdate: {partition: 0}}}}}]';
  await commitAndExpect(env, env.buildAppFile('partition', '1.1.0', noPartition), {
    ...mapAppsTo(names, 'Synced 1.2.0'),
    partition: 'Synced 1.1.0',
  });
  await commitAndExpect(env, env.buildAppFile('partition', '1.2.0', noPartition), { partition: 'Synced 1.2.0' });
});
