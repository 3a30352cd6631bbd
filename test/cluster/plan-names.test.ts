import { expect, test } from 'vitest';
import { createTestEnvironment } from '../support/environment.ts';
import { buildHookJob } from '../support/hooks.ts';
import {
  buildConfigMap,
  buildNamespace,
  buildPackageFiles,
  buildSecret,
  buildVersionedPackage,
  deleteAppFiles,
  serializeManifests,
} from '../support/manifests.ts';
import { listChanges, runPlan } from '../support/plan.ts';
import { requireProgram } from '../support/programs.ts';
import { commitAndSync } from '../support/sync.ts';

const SECRET = 'hunter2xyz';

test("a secret parameter's value is masked in each name and namespace that a plan prints", async () => {
  const env = await createTestEnvironment();
  const namespace = `${env.id}-${SECRET}`;
  const buildApp = (version) =>
    env.buildAppFile('web', version, `parameters: {declared: ${SECRET}, password: opensesame7, user: web}`);
  await env.repo.commit({
    ...buildPackageFiles('web', ['1.0.0', '1.1.0'], (version) => [
      buildNamespace(namespace),
      buildConfigMap(`${version}-${SECRET}`),
      buildConfigMap('web-opensesame7', { version }, { namespace }),
      buildSecret('postgres', { username: 'postgres', version }),
      buildHookJob(`hook-${SECRET}`, 'pre-install,pre-upgrade,pre-delete', 'hook'),
    ]),
    'packages/web/package.yaml':
      'declare: [{name: declared, secret: true}, {name: password}, {name: user, secret: true}]',
    'packages/web/templates/derived.yaml': serializeManifests(buildConfigMap(`derived-\${{ params.declared }}`)),
    ...buildApp('1.0.0'),
    ...buildVersionedPackage('other'),
    ...env.buildAppFile('other', '1.0.0'),
  });
  const planMasked = async (...flags) => {
    const { code, stdout, stderr, apps } = await runPlan(env, ...flags);
    expect(code, stdout + stderr).toBe(0);
    expect(stdout + stderr).not.toMatch(/hunter2|opensesame/);
    return apps.web;
  };
  const hooks = [{ ref: { name: 'hook-[redacted]' } }];
  const [install] = (await planMasked()).steps;
  expect(install.hooks).toMatchObject(hooks);
  // The app's name, and a Secret's data that is no parameter, stay readable.
  expect(listChanges(install)).toEqual([
    'create ConfigMap/1.0.0-[redacted]',
    'create ConfigMap/derived-[redacted]',
    'create ConfigMap/web-[redacted]',
    `create Namespace/${env.id}-[redacted]`,
    'create Secret/postgres',
  ]);

  await commitAndSync(env, {});
  await env.kube.delete('ConfigMap', `derived-${SECRET}`);
  expect((await planMasked('--live')).notes).toEqual(['Drift is corrected in ConfigMap/derived-[redacted].']);

  await env.repo.commit(buildApp('1.1.0'));
  for (const flags of [[], ['--live']])
    expect(listChanges((await planMasked(...flags)).steps[0])).toContain('prune ConfigMap/1.0.0-[redacted]');

  await env.repo.commit(deleteAppFiles('web'));
  for (const flags of [[], ['--live']]) expect((await planMasked(...flags)).removal.hooks).toMatchObject(hooks);
});

test("a password that is part of an app's or a chart's name is masked only if a name is derived from it", async () => {
  const env = await createTestEnvironment();
  env.processEnv.RUNGS_HELM = await requireProgram('helm');
  const secret = buildSecret('{{ .Release.Name }}-postgresql', { password: '{{ .Values.password }}' });
  secret.metadata.labels = { 'helm.sh/chart': '{{ .Chart.Name }}-{{ .Chart.Version }}' };
  const derived = JSON.stringify(buildConfigMap('{{ .Release.Name }}-user-{{ .Values.password }}'));
  const buildApp = (name, parameters) => ({
    [`apps/${name}.yaml`]: JSON.stringify({ package: 'db', version: '1.0.0', namespace: 'data', parameters }),
  });
  await env.repo.commit({
    'packages/db/1.0.0/Chart.yaml': JSON.stringify({ apiVersion: 'v2', name: 'postgresql', version: '1.0.0' }),
    'packages/db/1.0.0/templates/secret.yaml': JSON.stringify(secret),
    // As a word of the chart, `postgres` gets no placeholder.
    'packages/db/1.0.0/templates/user.yaml': `{{/* postgres */}}{{ if .Values.isDerived }}${derived}{{ end }}`,
    ...buildApp('main', { password: 'postgres' }),
    ...buildApp('orders-db', { password: 'orders' }),
    ...buildApp('derived', { password: 'postgres', isDerived: true }),
    ...buildApp('postgres', { password: 'postgres', isDerived: true }),
  });
  const { apps } = await runPlan(env);
  expect(Object.values(apps).flatMap(({ steps }) => listChanges(steps[0]))).toEqual([
    'create ConfigMap/derived-user-[redacted]',
    'create Secret/derived-[redacted]ql',
    'create Secret/main-postgresql',
    'create Secret/orders-db-postgresql',
    'create ConfigMap/[redacted]-user-[redacted]',
    'create Secret/[redacted]-[redacted]ql',
  ]);
});
