import { expect, test } from 'vitest';
import { createTestEnvironment } from '../support/environment.ts';
import { serveWebhook } from '../support/loopback-tls.ts';
import {
  buildConfigMap,
  buildDeployment,
  buildNamespace,
  buildPackage,
  buildWidget,
  buildWidgetCrd,
} from '../support/manifests.ts';
import { commitAndSync } from '../support/sync.ts';

test('a custom resource is applied after its CRD, and retried until its webhook is serving', async () => {
  const env = await createTestEnvironment();
  const group = `${env.id}.example.com`;
  const webhook = await serveWebhook(env);
  webhook.serving = false;
  await env.kube.create(webhook.buildConfiguration(group, 'widgets'));
  const web = buildPackage('web', { '1.0.0': [buildWidget(`${group}/v1`, 'one'), buildWidgetCrd(group)] });

  await env.repo.commit({ ...web, ...env.buildAppFile('web', '1.0.0', 'timeout: 2s') });
  // On a busy machine, the first timeout can pass before the CRD is established.
  await expect
    .poll(async () => (await env.sync()).apps.web)
    .toMatchObject({ phase: 'Failed', message: expect.stringMatching(/Widget\/one.*calling webhook/) });

  await env.repo.commit(env.buildAppFile('web', '1.0.0'));
  webhook.droppedCount = 0;
  const syncing = env.sync();
  await expect.poll(() => webhook.droppedCount).toBeGreaterThan(3);
  webhook.serving = true;
  expect((await syncing).apps.web.phase).toBe('Synced');
});

test("the old version of an app's own webhook cannot block the step that upgrades it", async () => {
  const env = await createTestEnvironment();
  const webhook = await serveWebhook(env);
  const getLiveImage = async () => (await env.kube.get('Deployment', 'web')).spec.template.spec.containers[0].image;
  webhook.getDenialReason = async ({ data }) =>
    data?.fresh && (await getLiveImage()) === 'web:1' ? 'unknown key fresh' : undefined;
  const registration = webhook.buildConfiguration('', 'configmaps');
  const web = buildPackage('web', {
    '1.0.0': [registration, buildDeployment('web', 'web:1'), buildConfigMap('web', { old: 'a' })],
    '1.1.0': [registration, buildDeployment('web', 'web:2'), buildConfigMap('web', { fresh: 'a' })],
  });
  await commitAndSync(env, { ...web, ...env.buildAppFile('web', '1.0.0') });

  const patch = 'patches: [{target: ConfigMap/web, merge: {data: {fresh: a}}}]';
  const { apps } = await commitAndSync(env, env.buildAppFile('web', '1.0.0', patch), 1);
  expect(apps.web).toMatchObject({ phase: 'Blocked', message: expect.stringContaining('unknown key fresh') });

  await commitAndSync(env, env.buildAppFile('web', '1.1.0'));
  expect((await env.kube.get('ConfigMap', 'web')).data).toEqual({ fresh: 'a' });
});

test('a webhook that covers Pods is registered after the Pods that will serve it', async () => {
  const env = await createTestEnvironment();
  const clientConfig = { service: { namespace: env.id, name: 'web' } };
  const registration = (await serveWebhook(env)).buildConfiguration('', 'pods', { clientConfig });
  const web = buildDeployment('web', 'web', { pod: { 'sandbox.rungs.dev/delay': '1' } });
  await commitAndSync(env, {
    ...buildPackage('web', { '1.0.0': [registration, web] }),
    ...env.buildAppFile('web', '1.0.0', 'timeout: 1m'),
  });
  const registered = await env.kube.get('ValidatingWebhookConfiguration@admissionregistration.k8s.io/v1', env.id);
  const [pod] = await env.kube.list('Pod');
  expect(Number(registered.metadata.resourceVersion)).toBeGreaterThan(Number(pod.metadata.resourceVersion));
});

test('a broken conversion webhook does not block the step that fixes it', async () => {
  const env = await createTestEnvironment();
  const group = `${env.id}.example.com`;
  const webhook = await serveWebhook(env);
  const conversion = {
    strategy: 'Webhook',
    webhook: { clientConfig: webhook.clientConfig, conversionReviewVersions: ['v1'] },
  };
  const one = buildWidget(`${group}/v1`, 'one');
  const web = buildPackage('web', {
    '1.0.0': [buildWidgetCrd(group, ['v1', 'v2'], { spec: { conversion } }), one],
    '1.0.1': [buildWidgetCrd(group, ['v1', 'v2'], { spec: { conversion: { strategy: 'None' } } }), one],
  });
  await commitAndSync(env, { ...web, ...env.buildAppFile('web', '1.0.0') });
  webhook.serving = false;
  // A change to the CRD's spec makes the server forget the objects that it has already converted.
  await env.kube.patch('CustomResourceDefinition', `widgets.${group}`, {
    spec: { names: { categories: [env.id] } },
  });
  expect((await commitAndSync(env, env.buildAppFile('web', '1.0.1'))).apps.web.installed).toBe('1.0.1');
});

test('an API server error that quotes an invalid Secret is redacted, in plain text and base64', async () => {
  const env = await createTestEnvironment();
  const webhook = await serveWebhook(env);
  webhook.getDenialReason = async ({ data }) => `${data.key} (${atob(data.key)}) is too weak`;
  await env.kube.create(buildNamespace(env.id));
  await env.kube.create(webhook.buildConfiguration('', 'secrets'));
  const secret = { apiVersion: 'v1', kind: 'Secret', metadata: { name: 'db' }, stringData: { key: 'open-sesame' } };
  await expect
    .poll(() => env.kube.create({ ...secret, metadata: { generateName: 'a' } }).catch(String))
    .toMatch(/weak/);
  const invalidBase64Secret = { ...secret, stringData: undefined, data: { key: 'not base64: open-barley' } };
  const files = {
    ...buildPackage('weak', { '1.0.0': [secret] }),
    ...buildPackage('raw', { '1.0.0': [{ ...invalidBase64Secret, metadata: { name: 'raw' } }] }),
  };

  const result = await commitAndSync(
    env,
    { ...files, ...env.buildAppFile('weak', '1.0.0'), ...env.buildAppFile('raw', '1.0.0') },
    1,
  );
  expect(result.apps.weak.message).toMatch(/Secret\/db.*\[redacted\].*too weak/);
  expect(result.apps.raw).toMatchObject({ phase: 'Blocked', message: expect.stringMatching(/Secret\/raw.*base64/) });
  const output = JSON.stringify([
    result,
    await env.getInstallation('weak'),
    await env.getInstallation('raw'),
    await env.readStatusFile('weak'),
  ]);
  expect(output).not.toMatch(new RegExp(`sesame|barley|${btoa('open-sesa')}`));
});
