import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { describe, expect, onTestFinished, test } from 'vitest';
import { startSandbox } from '../../src/sandbox/index.ts';
import { createTestEnvironment } from '../support/environment.ts';
import { getSharedSandbox } from '../support/sandbox.ts';
import { runTool } from '../support/tools.ts';

const RELEASES = fileURLToPath(new URL('../../../shared/corpus/knative-serving', import.meta.url));
const NAMESPACE = 'knative-serving';

function readReleaseFiles(version) {
  return readdirSync(join(RELEASES, version)).map((name) => [
    name,
    readFileSync(join(RELEASES, version, name), 'utf8'),
  ]);
}

async function createKnativeEnvironment(versions) {
  const sandbox = await startSandbox({ env: process.env, audit: true });
  onTestFinished(() => sandbox.stop());
  const env = await createTestEnvironment({ ...sandbox, cli: getSharedSandbox().cli });
  const files = versions.flatMap((version) =>
    readReleaseFiles(version).map(([name, text]) => [`packages/knative-serving/${version}/${name}`, text]),
  );
  await env.repo.commit(Object.fromEntries(files));
  const runKubectl = (args, text) => runTool(env, 'kubectl', [...args, '--validate=false', '-f', '-'], text);
  const waitForCrds = () => runTool(env, 'kubectl', ['wait', '--for=condition=Established', 'crd', '--all']);
  return { env, runKubectl, waitForCrds, texts: readReleaseFiles('1.19.0').map(([, text]) => text) };
}

describe.skipIf(!existsSync(RELEASES))('Knative Serving 1.19, installed by kubectl', () => {
  test('is adopted and upgraded after a client-side apply that omitted its autoscaler and Jobs', async () => {
    const { env, runKubectl, waitForCrds, texts } = await createKnativeEnvironment([
      '1.19.0',
      '1.20.0',
      '1.21.0',
      '1.21.3',
    ]);
    await runKubectl(['apply'], texts[0]);
    await waitForCrds();
    await runKubectl(['apply'], texts[1]);
    await env.repo.commit({ 'apps/knative-serving.yaml': 'version: 1.21.3' });
    expect((await env.sync()).apps[NAMESPACE]).toMatchObject({
      message: expect.stringMatching(/^1.21.3 is healthy/),
      steps: [{ from: '1.19.0', version: '1.20.0' }, { version: '1.21.3' }],
    });
    const { metadata } = await env.kube.get('Deployment', 'controller', NAMESPACE);
    expect(metadata.managedFields.map(({ manager }) => manager).sort()).toEqual(['kube-controller-manager', 'rungs']);
    expect(await env.kube.get('Deployment', 'autoscaler-hpa', NAMESPACE)).toBeDefined();

    // The sandbox runs no webhook server, so the update of the one object that the webhook covers is deferred.
    const getCertificate = () =>
      env.kube.get('Certificate@networking.internal.knative.dev/v1alpha1', 'routing-serving-certs', NAMESPACE);
    expect((await getCertificate()).metadata.labels).not.toHaveProperty(['rungs.dev/managed']);
    expect(await env.captureWrites(() => env.sync())).toEqual([]);
    const ignoreFailuresPatch = [{ op: 'replace', path: '/webhooks/0/failurePolicy', value: 'Ignore' }];
    for (const [kind, name] of [
      ['Mutating', 'webhook'],
      ['Validating', 'validation.webhook'],
    ]) {
      await env.kube.patch(
        `${kind}WebhookConfiguration@admissionregistration.k8s.io/v1`,
        `${name}.serving.knative.dev`,
        ignoreFailuresPatch,
        { manager: 'webhook' },
      );
    }
    expect((await env.sync()).code).toBe(0);
    expect((await getCertificate()).metadata.labels).toHaveProperty(['rungs.dev/managed']);
    expect((await getCertificate()).metadata.managedFields.map(({ manager }) => manager)).toEqual(['rungs']);
  });

  test('is Blocked until adopt.version is set, when applied server-side in full and labelled devel', async () => {
    const { env, runKubectl, waitForCrds, texts } = await createKnativeEnvironment(['1.19.0', '1.20.0']);
    const [crds, core, hpa, jobs] = texts.map((text) =>
      text.replaceAll('app.kubernetes.io/version: "1.19.0"', 'app.kubernetes.io/version: devel'),
    );
    await runKubectl(['apply', '--server-side'], crds);
    await waitForCrds();
    await runKubectl(['apply', '--server-side'], `${core}\n---\n${hpa}`);
    await runKubectl(['create'], jobs);
    await env.repo.commit({ 'apps/knative-serving.yaml': 'version: 1.20.0' });
    expect((await env.sync()).apps[NAMESPACE]).toMatchObject({
      phase: 'Blocked',
      message: expect.stringMatching(/devel[\s\S]*adopt/),
    });

    await env.repo.commit({ 'apps/knative-serving.yaml': 'version: 1.20.0\nadopt: {version: 1.19.0}' });
    expect((await env.sync()).apps[NAMESPACE]).toMatchObject({
      message: expect.stringMatching(/^1.20.0 is healthy/),
      steps: [{ from: '1.19.0', version: '1.20.0' }],
    });
  });
});
