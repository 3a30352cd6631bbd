import { expect, test } from 'vitest';
import { grantPermissions } from '../support/cluster-objects.ts';
import { createTestEnvironment } from '../support/environment.ts';
import { buildHookJob } from '../support/hooks.ts';
import { buildConfigMap, buildDeployment, buildPackageFiles } from '../support/manifests.ts';
import { commitAndSync } from '../support/sync.ts';

const RBAC = 'rbac.authorization.k8s.io';
const KINDS = ['deployments', 'configmaps', 'jobs'];

test.each([
  ['with its own write permissions', false],
  ['where impersonation replaces the write permissions', true],
])(
  'the permissions in docs/design/security.md are enough to install, upgrade and prune, %s',
  async (_, impersonates) => {
    const { id, systemNamespace, kube, repo, buildAppFile, runCli, sync, listRequests } = await createTestEnvironment();
    expect((await runCli('init', '--crd-only')).code).toBe(0);
    await kube.create({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: id } });
    async function grantRole(kind, namespace, resources, verbs): Promise<void> {
      const [apiVersion, metadata] = [`${RBAC}/v1`, { name: id }];
      await kube.create({ apiVersion, kind, metadata, rules: [{ apiGroups: ['*'], resources, verbs }] }, namespace);
      const subjects = [{ kind: 'ServiceAccount', name: 'rungs', namespace: systemNamespace }];
      const roleRef = { apiGroup: RBAC, kind, name: id };
      await kube.create({ apiVersion, kind: `${kind}Binding`, metadata, roleRef, subjects }, namespace);
    }
    await kube.delete(`ClusterRoleBinding@${RBAC}/v1`, systemNamespace);
    await grantRole('Role', systemNamespace, ['installations', 'secrets', 'leases', 'events'], ['*']);
    await grantRole(
      'ClusterRole',
      id,
      [...KINDS, 'namespaces', 'customresourcedefinitions', 'pods', 'persistentvolumeclaims'],
      ['get', 'list', 'watch'],
    );
    const verbs = ['create', 'patch', 'delete'];
    if (impersonates)
      await grantPermissions({ id, kube }, 'deployer', Object.fromEntries(KINDS.map((kind) => [kind, verbs])));
    await grantRole('Role', id, impersonates ? ['serviceaccounts'] : KINDS, impersonates ? ['impersonate'] : verbs);

    const web = buildPackageFiles('web', ['1.0.0', '1.1.0', '1.2.0'], (version) => [
      buildDeployment('web', `web:${version}`),
      buildConfigMap(`only-in-${version}`),
      buildHookJob('migrate', 'pre-upgrade', `migrate:${version}`),
    ]);
    for (const installed of ['1.0.0', '1.2.0']) {
      await repo.commit({ ...web, ...buildAppFile('web', installed, impersonates ? 'serviceAccount: deployer' : '') });
      const { apps, stderr } = await sync();
      expect(apps.web, stderr).toMatchObject({ phase: 'Synced', installed });
    }
    expect(await kube.get('ConfigMap', 'only-in-1.1.0')).toBeUndefined();
    // Before it prunes, Rungs lists every kind for dependents, and skips those that the role does not cover.
    const forbidden = (await listRequests()).filter(({ status, verb }) => status === 403 && verb !== 'list');
    expect(forbidden.map(({ requestURI }) => requestURI)).toEqual([]);
  },
);

function buildAdminBinding(name) {
  return {
    apiVersion: `${RBAC}/v1`,
    kind: 'ClusterRoleBinding',
    metadata: { name },
    roleRef: { apiGroup: RBAC, kind: 'ClusterRole', name: 'cluster-admin' },
    subjects: [{ kind: 'ServiceAccount', name: 'default', namespace: name }],
  };
}

test.each([
  ['an app with no account can grant cluster-admin', false],
  ['a file outside every tenant can name any account', true],
])('%s', async (_, requiresAccount) => {
  const env = await createTestEnvironment();
  env.processEnv.RUNGS_REQUIRE_SERVICE_ACCOUNT = String(requiresAccount);
  await commitAndSync(env, {
    ...buildPackageFiles('admin', ['1.0.0'], () => [buildAdminBinding(env.id)]),
    'apps/admin.yaml': `version: 1.0.0\nnamespace: ${env.systemNamespace}\n${requiresAccount ? 'serviceAccount: rungs' : ''}`,
  });
  expect(await env.kube.get(`ClusterRoleBinding@${RBAC}/v1`, env.id)).toBeDefined();
});
