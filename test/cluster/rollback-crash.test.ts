import { expect, test } from 'vitest';
import { completeSoak, getSecretValue, listNames } from '../support/cluster-objects.ts';
import { CRASH_SEEDS, syncWithCrashes } from '../support/crashes.ts';
import { createTestEnvironment } from '../support/environment.ts';
import { buildHookJob, getImage, listCreatedImages } from '../support/hooks.ts';
import { buildConfigMap, buildDeployment, buildPackageFiles } from '../support/manifests.ts';
import { commitAndSync } from '../support/sync.ts';

// The check fails the step only after its prune, so the rollback has an object to create, update and delete.
const PACKAGE = {
  ...buildPackageFiles('web', ['1.0.0', '1.1.0'], (version) => [
    buildDeployment('web', `web:${version}`, { selector: { app: 'web', release: version } }),
    buildConfigMap(`only-in-${version}`),
    buildHookJob('warm', 'pre-install,pre-upgrade', `warm:${version}`),
  ]),
  'packages/web/package.yaml':
    'reversibleHooks: [warm]\ndeclare: [{name: password, secret: true}]\nupgrade: {soak: 1h}',
  'packages/web/templates/secret.yaml': `apiVersion: v1\nkind: Secret\nmetadata: {name: web}\nstringData:\n  password: \${{ params.password }}\n`,
};

test.each(CRASH_SEEDS)(
  'with SIGKILL at each write in turn, a rollback restores the installed revision once and runs no hook (seed %s)',
  { timeout: 900_000 },
  async (seed) => {
    const env = await createTestEnvironment();
    await commitAndSync(env, {
      ...PACKAGE,
      ...env.buildAppFile('web', '1.0.0', 'parameters: {password: first-password}'),
    });
    await completeSoak(env, 'web');
    const check = {
      name: 'legacy-config',
      when: 'after',
      objects: { kind: 'ConfigMap', namespace: env.id },
      expression: 'objects.exists(c, c.metadata.name == "only-in-1.0.0")',
    };
    const settings = `onFailure: rollback\nreplace: [Deployment/web]\nparameters: {password: second-password}\nchecks: [${JSON.stringify(check)}]`;
    await env.repo.forcePush(env.buildAppFile('web', '1.1.0', settings));

    const { result, proxy, usedCrashPoints } = await syncWithCrashes(env, seed);
    expect(result, result.stderr).toMatchObject({ code: 1 });
    const crashPoints = [...usedCrashPoints].join('\n');
    expect(crashPoints).toMatch(/PATCH secrets\/app-web\.rollback/);
    for (const write of ['PATCH configmaps/only-in-1.0.0', 'DELETE deployments/web', 'DELETE configmaps/only-in-1.1.0'])
      expect(crashPoints).toContain(`rollback ${write}`);

    const rollouts = proxy.writes
      .filter(({ method, path, status }) => method === 'PATCH' && path.endsWith('/deployments/web') && status < 300)
      .flatMap(({ body }) => (JSON.parse(body).spec?.template ? getImage(JSON.parse(body)) : []));
    expect(rollouts.filter((image, index) => image !== rollouts[index - 1])).toEqual(['web:1.1.0', 'web:1.0.0']);
    expect(listCreatedImages(proxy.writes, 'jobs')).toEqual(['warm:1.1.0']);
    expect(await env.readStatusFile('web')).toMatchObject({
      phase: 'Failed',
      installed: '1.0.0',
      rollback: { state: 'done', cause: expect.stringContaining('legacy-config') },
      steps: [{ version: '1.0.0' }, { from: '1.1.0', rollback: true }],
    });
    expect(await getSecretValue(env, 'web', 'password')).toBe('first-password');
    expect(await listNames(env, 'ConfigMap')).toEqual(['only-in-1.0.0']);
    await expect.poll(async () => (await env.kube.list('Pod')).map(getImage)).not.toContain('web:1.1.0');
    expect(await env.captureWrites(() => env.sync())).toEqual([]);
    console.info(`Seed ${seed}: killed ${usedCrashPoints.size} times.`);
  },
);
