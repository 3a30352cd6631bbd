import { mkdir, readdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { createSopsFixture } from '../secrets/sops-fixture.ts';
import { createNamespace, waitForStatus } from '../support/cluster-objects.ts';
import { createTestEnvironment } from '../support/environment.ts';
import { collectPublishedText } from '../support/leaks.ts';
import { waitForListenAddress } from '../support/listen-address.ts';
import { buildSecret, buildWidgetCrd } from '../support/manifests.ts';
import { requireProgram } from '../support/programs.ts';
import { startReceiver } from '../support/receiver.ts';
import { findSecretExcerpts, generateApps } from './secret-leaks-scenario.ts';

const SEED = Number(process.env.SECRET_LEAKS_SEED ?? 3);

async function readFiles(directory) {
  const entries = await readdir(directory, { recursive: true, withFileTypes: true });
  const files = entries.filter((entry) => entry.isFile());
  return (await Promise.all(files.map(({ parentPath, name }) => readFile(join(parentPath, name), 'utf8')))).join('\n');
}

/** The dashboard's snapshot, and each app's details and objects. */
async function readDashboard(url) {
  const text = await (await fetch(`${url}/api/updates`)).text();
  const details = JSON.parse(text).rows.flatMap(({ key }) =>
    ['app', 'objects'].map(async (path) => (await fetch(`${url}/api/${path}?${new URLSearchParams({ key })}`)).text()),
  );
  return text + (await Promise.all(details)).join('\n');
}

async function plantSecrets(env, sops, apps) {
  const files = {};
  for (const { name, value, stored, appYaml = '', isAppEncrypted, files: packageFiles } of apps) {
    if (stored) await env.kube.create(buildSecret(name, { value, password: value }), stored);
    const [[path, text]] = Object.entries(env.buildAppFile(name, '1.0.0', appYaml));
    files[path] = isAppEncrypted ? sops.encrypt('app.yaml', text, '--encrypted-regex', '^parameters$') : text;
    for (const [file, content] of Object.entries(packageFiles)) files[`packages/${name}/${file}`] = content;
  }
  await env.repo.commit(files);
}

/** Acts as an operator that quotes a failed statement, with the secret plain, escaped and in base64. */
async function failWidget(env, group, { name, value, isOwned }) {
  const kind = `Widget@${group}/v1`;
  const { apiVersion, metadata, spec } = await env.kube.get(kind, name);
  const ownerReferences = [{ apiVersion, kind: 'Widget', name, uid: metadata.uid }];
  if (isOwned) await env.kube.create(buildSecret(name, { password: value }, { metadata: { name, ownerReferences } }));
  const quotes = [spec.quoted ?? '', value, JSON.stringify(value), Buffer.from(value).toString('base64')];
  const conditions = [
    { type: 'Ready', status: 'False', reason: 'Error', message: `ALTER ROLE ${quotes.join(' or ')} failed` },
  ];
  return JSON.stringify(await env.kube.patch(kind, name, { status: { conditions } }, { subresource: 'status' }));
}

test(`no secret reaches any output, also after a restart (SECRET_LEAKS_SEED=${SEED})`, async () => {
  const env = await createTestEnvironment();
  const [sops, receiver] = [await createSopsFixture(), await startReceiver()];
  const [group, otherNamespace] = [`${env.id}.example.com`, `${env.id}-other`];
  const diskDirectory = join(env.repo.root, 'disk');
  await mkdir(diskDirectory);
  Object.assign(env.processEnv, {
    PATH: `${sops.env.PATH}:${env.processEnv.PATH}`,
    SOPS_AGE_KEY: sops.env.SOPS_AGE_KEY,
    RUNGS_HELM: await requireProgram('helm'),
    RUNGS_KUSTOMIZE: await requireProgram('kustomize'),
    RUNGS_CACHE_DIR: join(diskDirectory, 'cache'),
    TMPDIR: diskDirectory,
    RUNGS_NOTIFY_WEBHOOK: receiver.url,
    RUNGS_NOTIFY_SECRET: 'signing-secret',
  });
  await createNamespace(env);
  await createNamespace(env, otherNamespace);
  await env.kube.create(buildWidgetCrd(group));
  const apps = await generateApps(SEED, { sops, group, namespace: env.id, otherNamespace });
  await plantSecrets(env, sops, apps);

  const outputs = {};
  const capture = (name, { stdout, stderr }) => {
    outputs[name] = stdout + stderr;
  };
  capture('comment', await env.runCli('plan', env.repo.dir, '-o', 'markdown'));
  capture('live plan', await env.runCli('plan', env.repo.dir, '--live', '-o', 'json'));
  const first = await env.sync('--log-level', 'debug');
  capture('sync', first);
  for (const { name, phase } of apps.filter((app) => app.phase))
    expect
      .soft(first.apps[name].phase, `${name}: ${first.apps[name].message}`)
      .toBe(phase === 'Degraded' ? 'Synced' : phase);

  const degraded = apps.filter(({ phase }) => phase === 'Degraded');
  // This also shows that the search finds each secret where it is.
  for (const app of degraded) expect(findSecretExcerpts(await failWidget(env, group, app), app)).not.toEqual([]);
  const running = env.startController('--log-level', 'debug', '--notify-on', 'blocked,degraded');
  const url = await waitForListenAddress(running);
  const message = expect.stringMatching(/ALTER ROLE .*\[redacted\].* failed/);
  for (const { name } of degraded) await waitForStatus(env, name, { phase: 'Degraded', message });
  const getNotifications = () => receiver.requests.map(({ body }) => body).join('\n');
  for (const { name } of degraded) await expect.poll(getNotifications).toMatch(new RegExp(`${name}.*ALTER ROLE`));
  outputs.metrics = await (await fetch(`${url}/metrics`)).text();
  outputs.dashboard = await readDashboard(url);
  running.child.kill('SIGTERM');
  capture('run', await running.done);
  capture('status', await env.runCli('status', '-o', 'json'));
  outputs.notifications = getNotifications();
  outputs['records, Events and status branch'] = await collectPublishedText(env);

  for (const [name, text] of Object.entries(outputs)) expect.soft(text, name).toContain('ownedsecret');
  outputs.disk = await readFiles(diskDirectory);
  expect(outputs.disk).not.toBe('');
  const leaks = Object.entries(outputs).flatMap(([output, text]) =>
    apps.flatMap((app) =>
      findSecretExcerpts(text, app)
        .slice(0, 1)
        .map((excerpt) => `${output} shows the ${app.shape} secret of ${app.name}: ${excerpt}`),
    ),
  );
  expect(leaks).toEqual([]);
});
