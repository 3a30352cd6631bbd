import { expect, test } from 'vitest';
import { decodeInstallation } from '../../src/installation/codec.ts';
import { CRASH_SEEDS, syncWithCrashes } from '../support/crashes.ts';
import { createTestEnvironment } from '../support/environment.ts';
import { buildHookJob, getImage, listCreatedImages } from '../support/hooks.ts';
import {
  buildConfigMap,
  buildDeployment,
  buildJob,
  buildPackageFiles,
  buildPvc,
  buildWidget,
  buildWidgetCrd,
} from '../support/manifests.ts';

const VERSIONS = ['1.0.0', '1.1.0', '1.2.0'];
const PASSWORD = 'pinned-at-install';
const ZERO_TTL = { spec: { ttlSecondsAfterFinished: 0 } };

const CRD_VERSIONS = { '1.0.0': ['v1'], '1.1.0': ['v1', 'v2'], '1.2.0': ['v2'] };
const SNAPSHOT = 'VolumeSnapshot@snapshot.storage.k8s.io/v1';

const buildWebPackage = (group) => ({
  ...buildPackageFiles('web', VERSIONS, (version) => [
    buildDeployment('web', `web:${version}`),
    buildConfigMap(`only-in-${version}`),
    buildPvc('data'),
    buildWidgetCrd(group, CRD_VERSIONS[version]),
    buildHookJob('dump', 'backup', `dump:${version}`, ZERO_TTL),
    buildHookJob('prepare', 'pre-upgrade', `prepare:${version}`, ZERO_TTL),
    buildHookJob('migrate', 'post-upgrade', `migrate:${version}`, { policy: 'hook-succeeded' }),
    ...(version === '1.0.0' ? [] : [buildJob({ name: 'seed' }, 'seed:once', ZERO_TTL)]),
  ]),
  ...Object.fromEntries(
    VERSIONS.map((version) => [
      `packages/web/${version}/params.yaml`,
      `parameters: [{name: password, secret: true, immutable: true, default: default-of-${version}}]`,
    ]),
  ),
  'packages/web/templates/secret.yaml': `apiVersion: v1\nkind: Secret\nmetadata: {name: web}\nstringData:\n  password: \${{ params.password }}\n`,
});

test.each(CRASH_SEEDS)(
  'with SIGKILL at each write in turn, an upgrade skips no version or stored object, repeats no hook or backup, and orphans nothing (seed %s)',
  { timeout: 900_000 },
  async (seed) => {
    const env = await createTestEnvironment();
    const group = `${env.id}.example.com`;
    await env.repo.commit({
      ...buildWebPackage(group),
      ...env.buildAppFile('web', '1.0.0', `parameters: {password: ${PASSWORD}}`),
    });
    expect((await env.sync()).code).toBe(0);
    for (const name of ['one', 'two']) await env.kube.create(buildWidget(`${group}/v1`, name));
    await env.repo.commit(env.buildAppFile('web', '1.2.0', 'backup: {volumeSnapshotClass: standard, keep: 1}'));

    const { result, proxy, usedCrashPoints } = await syncWithCrashes(env, seed);
    expect(result, result.stderr).toMatchObject({ code: 0 });
    for (const write of [
      'PATCH secrets/app-web',
      'PATCH jobs/prepare ttl',
      'DELETE jobs/migrate',
      'PATCH jobs/dump-',
      'PATCH volumesnapshots/data-1-0-0-',
      'DELETE volumesnapshots/data-1-0-0-',
      'PATCH widgets/two',
      `PATCH widgets.${group}/status`,
      'DELETE configmaps/only-in-1.1.0',
    ])
      expect([...usedCrashPoints].join('\n')).toContain(write);

    const rollouts = proxy.writes.filter(({ path, status }) => path.endsWith('/deployments/web') && status < 300);
    expect([...new Set(rollouts.map(({ body }) => getImage(JSON.parse(body))))]).toEqual(['web:1.1.0', 'web:1.2.0']);
    expect(listCreatedImages(proxy.writes, 'jobs')).toEqual([
      'dump:1.1.0',
      'prepare:1.1.0',
      'seed:once',
      'migrate:1.1.0',
      'dump:1.2.0',
      'prepare:1.2.0',
      'migrate:1.2.0',
    ]);
    const status = await env.readStatusFile('web');
    expect(status).toMatchObject({ phase: 'Synced', installed: '1.2.0' });
    expect(status.steps.map(({ version }) => version)).toEqual(VERSIONS);
    const snapshotNames = proxy.writes
      .filter(({ path, status }) => path.includes('/volumesnapshots/') && status === 201)
      .map(({ body }) => JSON.parse(body).metadata.name);
    expect(snapshotNames).toEqual([expect.stringMatching(/^data-1-0-0-/), expect.stringMatching(/^data-1-1-0-/)]);
    expect(await env.kube.list(SNAPSHOT)).toMatchObject([{ metadata: { name: snapshotNames[1] } }]);
    expect(status.steps.slice(1)).toMatchObject([
      { backups: [{ kind: 'Job' }] },
      { backups: [{ kind: 'Job' }, { name: snapshotNames[1] }], migrations: [{ from: ['v1'], to: 'v2', objects: 2 }] },
    ]);
    // The CRD has only v2, so this list would fail for an object that etcd holds as v1.
    expect(await env.kube.list(`Widget@${group}/v2`)).toHaveLength(2);
    expect(atob((await env.kube.get('Secret', 'web')).data.password)).toBe(PASSWORD);

    await expect.poll(() => env.kube.list('Job')).toEqual([]);
    const live = (await Promise.all(['ConfigMap', 'Deployment', 'Secret'].map((kind) => env.kube.list(kind))))
      .flat()
      .filter(({ metadata }) => metadata.name !== 'kube-root-ca.crt');
    const { inventory } = decodeInstallation(await env.getInstallation('web'));
    expect(inventory.filter(({ role }) => role !== 'applied' && role !== 'finished' && role !== 'hook')).toEqual([]);
    const recorded = inventory.filter(({ kind }) => ['ConfigMap', 'Deployment', 'Secret'].includes(kind));
    expect(live.map(({ metadata }) => metadata.name)).toEqual(['only-in-1.2.0', 'web', 'web']);
    expect(recorded.map(({ uid }) => uid).sort()).toEqual(live.map(({ metadata }) => metadata.uid).sort());
    expect(await env.captureWrites(() => env.sync())).toEqual([]);
    console.info(`Seed ${seed}: killed ${usedCrashPoints.size} times.`);
  },
);
