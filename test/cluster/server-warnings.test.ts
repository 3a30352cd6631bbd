import { expect, test } from 'vitest';
import { createTestEnvironment } from '../support/environment.ts';
import { buildDeployment, buildNamespace, patchContainer, serializeManifests } from '../support/manifests.ts';
import { requireProgram } from '../support/programs.ts';

function buildManifest(name, capability) {
  const securityContext = { capabilities: { add: [capability] } };
  return serializeManifests(patchContainer(buildDeployment(name, 'web:1.0.0'), { securityContext }));
}

test('PodSecurity warnings reach the plan and the log, unless they quote a secret', async () => {
  const env = await createTestEnvironment();
  env.processEnv.RUNGS_HELM = await requireProgram('helm');
  await env.kube.create(buildNamespace(env.id, { labels: { 'pod-security.kubernetes.io/warn': 'baseline' } }));
  await env.repo.commit({
    ...env.buildAppFile('web', '1.0.0'),
    'packages/web/1.0.0/all.yaml': buildManifest('web', 'NET_ADMIN'),
    ...env.buildAppFile('db', '1.0.0', 'parameters: {value: planted-value}'),
    'packages/db/package.yaml': 'declare: [{name: value, secret: true}]',
    'packages/db/1.0.0/Chart.yaml': 'apiVersion: v2\nname: db\nversion: 1.0.0\n',
    'packages/db/1.0.0/templates/all.yaml': buildManifest('db', '{{ .Values.value | upper }}'),
  });
  const plan = await env.runCli('plan', env.repo.dir, '--live');
  const sync = await env.sync();
  expect(sync.apps, sync.stderr).toMatchObject({ web: { phase: 'Synced' }, db: { phase: 'Synced' } });
  for (const output of [plan.stdout, sync.stderr]) {
    expect(output.match(/warns about Deployment\/web: would violate PodSecurity.*NET_ADMIN/g), output).toHaveLength(1);
    expect(output).toContain('warns about Deployment/db: the text is withheld');
    expect(output).not.toMatch(/planted/i);
  }
});
