import { readFile, writeFile } from 'node:fs/promises';
import { delimiter, join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { createApiClient } from '../../src/kube/index.ts';
import { createTestEnvironment } from '../support/environment.ts';
import { createCertificate, serveTls } from '../support/loopback-tls.ts';

const SELF_SUBJECT_REVIEW = {
  method: 'POST',
  path: '/apis/authentication.k8s.io/v1/selfsubjectreviews',
  body: { apiVersion: 'authentication.k8s.io/v1', kind: 'SelfSubjectReview' },
};

async function createKubeconfigFixture() {
  const env = await createTestEnvironment();
  const config = JSON.parse(await readFile(env.kubeconfig, 'utf8'));
  const writeFixture = async (name, content) => {
    const file = join(env.repo.root, name);
    await writeFile(file, typeof content === 'string' ? content : JSON.stringify(content), { mode: 0o700 });
    return file;
  };
  const openClient = async (options) => {
    const client = await createApiClient({ env: process.env, ...options });
    onTestFinished(() => client.close());
    return client;
  };
  const [{ name, user }] = config.users;
  const connectAs = async (other, cluster = config.clusters[0].cluster) => {
    const changed = { ...config, users: [{ name, user: other }], clusters: [{ name, cluster }] };
    return openClient({ kubeconfig: await writeFixture('changed', changed) });
  };
  const account = `system:serviceaccount:${env.systemNamespace}:rungs`;
  return { env, config, token: user.token, account, writeFixture, openClient, connectAs };
}

const getUserInfo = async (client) => (await client.request(SELF_SUBJECT_REVIEW)).status.userInfo;

test('tokenFile is resolved relative to the kubeconfig, and read again when its token is rejected', async () => {
  const { token, account, writeFixture, connectAs } = await createKubeconfigFixture();
  await writeFixture('token', 'expired\n');
  const client = await connectAs({ tokenFile: 'token' });
  await writeFixture('token', `${token}\n`);
  expect((await getUserInfo(client)).username).toBe(account);
});

test('an exec plugin is resolved relative to the kubeconfig, and receives KUBERNETES_EXEC_INFO', async () => {
  const { token, account, writeFixture, connectAs } = await createKubeconfigFixture();
  const script = `case "$KUBERNETES_EXEC_INFO" in *k8s.io/v1*) echo "{\\"status\\":{\\"token\\":\\"$TOKEN\\"}}";; *) exit 1;; esac`;
  await writeFixture('plugin', `#!/bin/sh\n${script}\n`);
  const env = [{ name: 'TOKEN', value: token }];
  const client = await connectAs({ exec: { apiVersion: 'client.authentication.k8s.io/v1', command: './plugin', env } });
  expect((await getUserInfo(client)).username).toBe(account);
});

test.each([
  ['echo "log in first" >&2; exit 1', /credentials cannot be loaded: log in first$/],
  ['echo hunter2', /its exec plugin did not print JSON$/],
])('an exec plugin that runs `%s` is reported', async (script, message) => {
  const { connectAs } = await createKubeconfigFixture();
  await expect(connectAs({ exec: { command: 'sh', args: ['-c', script] } })).rejects.toThrow(message);
});

test("as and as-groups are honoured, and an app's service account does not inherit the groups", async () => {
  const { token, connectAs } = await createKubeconfigFixture();
  const client = await connectAs({ token, as: 'deployer', 'as-groups': ['red', 'blue'] });
  expect(await getUserInfo(client)).toMatchObject({
    username: 'deployer',
    groups: expect.arrayContaining(['red', 'blue']),
  });
  expect((await getUserInfo(client.withOptions({ impersonate: 'system:serviceaccount:a:b' }))).groups).not.toContain(
    'red',
  );
});

test('several files merge as in kubectl: the first definition wins, and missing or empty files are skipped', async () => {
  const { config, account, writeFixture, openClient } = await createKubeconfigFixture();
  const { users, ...rest } = config;
  const files = [
    await writeFixture('empty', ''),
    await writeFixture('first', { users, 'current-context': 'elsewhere' }),
    'no-such-file',
    await writeFixture('second', { ...rest, users: [{ name: users[0].name, user: { token: 'shadowed' } }] }),
  ];
  const kubeconfig = files.join(delimiter);
  await expect(openClient({ kubeconfig })).rejects.toThrow(/context "elsewhere".*--context: rungs-sandbox/);
  expect((await getUserInfo(await openClient({ kubeconfig, context: 'rungs-sandbox' }))).username).toBe(account);
});

// The sandbox has no client CA and does not throttle, so the next two tests use a plain TLS server.
test('a client certificate is presented, from files or inline', async () => {
  const { env, connectAs } = await createKubeconfigFixture();
  const [server, user] = [
    await createCertificate(env.repo.root, 'server'),
    await createCertificate(env.repo.root, 'user'),
  ];
  const url = await serveTls({ ...server, ca: user.cert, requestCert: true }, (request, response) =>
    response.end(JSON.stringify(request.socket.getPeerCertificate().subject.CN)),
  );
  for (const form of [
    { 'client-certificate': 'user.crt', 'client-key': 'user.key' },
    { 'client-certificate-data': btoa(user.cert), 'client-key-data': btoa(user.key) },
  ]) {
    const client = await connectAs(form, { server: url, 'certificate-authority': 'server.crt' });
    expect(await client.request({ method: 'GET', path: '/version' })).toBe('user');
  }
});

test('a write that gets 429 with Retry-After is retried with its body', async () => {
  const { env, connectAs } = await createKubeconfigFixture();
  let requestCount = 0;
  const url = await serveTls(await createCertificate(env.repo.root, 'server'), (request, response) =>
    requestCount++ === 0 ? response.writeHead(429, { 'retry-after': '1' }).end() : request.pipe(response),
  );
  const client = await connectAs({ token: 'any' }, { server: url, 'certificate-authority': 'server.crt' });
  expect(await client.request({ method: 'PUT', path: '/thing', body: { a: 1 } })).toEqual({ a: 1 });
  expect(requestCount).toBe(2);
});
