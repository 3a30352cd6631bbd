import { generateKeyPairSync, randomBytes, verify } from 'node:crypto';
import { once } from 'node:events';
import { writeFile } from 'node:fs/promises';
import { createServer, request as sendRequest } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { expect, onTestFinished, test, vi } from 'vitest';
import { resolveForgeRepository } from '../../../src/cli/forge.ts';
import { redactor } from '../../../src/cli/output.ts';
import { buildGitSettings } from '../../../src/cli/settings.ts';
import { connectForge, ProposalBranches } from '../../../src/clients/forge/index.ts';
import { LocalGit } from '../../../src/clients/git/index.ts';
import { createTemporaryRepo, getCacheDirectory, open, serve } from '../git/fixtures.ts';

const [APP_KEY, OTHER_KEY] = [0, 1].map(() => generateKeyPairSync('rsa', { modulusLength: 2048 }));
const STATUS = { state: 'success', context: 'rungs', description: 'Synced' } as const;

/** Applies the rules that GitHub documents for an app's JWT. */
function isValidJwt(jwt: string): boolean {
  const [header = '', payload = '', signature = ''] = jwt.split('.');
  if (!verify('sha256', Buffer.from(`${header}.${payload}`), APP_KEY.publicKey, Buffer.from(signature, 'base64url')))
    return false;
  const [{ alg }, { iss, iat, exp }] = [header, payload].map((part) =>
    JSON.parse(Buffer.from(part, 'base64url').toString()),
  );
  const now = Date.now() / 1000;
  return alg === 'RS256' && String(iss) === '42' && iat <= now && exp > now && exp <= now + 600;
}

/** A mock of GitHub Enterprise Server's API, with real git behind it. App 42 has installation 7 on acme/fleet. */
async function startGithub(privateKey = APP_KEY.privateKey) {
  const repo = await createTemporaryRepo();
  const commit = await repo.commit({ a: '1' });
  const gitServer = await serve(repo);
  const [expiryByToken, apiRequests, issued] = [new Map<string, number>(), [] as string[], [] as string[]];
  const state = { refusesTokens: false };
  const server = createServer(async (request, response) => {
    const respond = (status: number, body: object) =>
      response
        .writeHead(status, { 'content-type': 'application/json', date: new Date().toUTCString() })
        .end(JSON.stringify(body));
    const [scheme, credential = ''] = request.headers.authorization?.split(' ') ?? [];
    const token = scheme === 'Basic' ? atob(credential).split('x-access-token:')[1] : credential;
    const isAuthorized = !state.refusesTokens && Date.now() < (expiryByToken.get(token) ?? 0);
    if (request.url.startsWith('/acme/fleet.git/')) {
      if (!isAuthorized) return respond(401, {});
      const { method, headers } = request;
      const url = gitServer.repoUrl + request.url.slice('/acme/fleet.git'.length);
      return request.pipe(
        sendRequest(url, { method, headers }, (proxied) =>
          proxied.pipe(response.writeHead(proxied.statusCode, proxied.headers)),
        ),
      );
    }
    const line = `${request.method} ${request.url.replace('/api/v3', '')}`;
    apiRequests.push(line);
    if (line.includes('/statuses/')) return respond(isAuthorized ? 201 : 401, {});
    if (!isValidJwt(credential)) return respond(401, { message: 'A JSON web token could not be decoded' });
    if (line === 'GET /repos/acme/fleet/installation') return respond(200, { id: 7 });
    if (line !== 'POST /app/installations/7/access_tokens') return respond(404, { message: 'Not Found' });
    if ((await text(request)) !== '{"repositories":["fleet"]}') return respond(422, {});
    const [newToken, expiresAt] = [`ghs_${randomBytes(18).toString('hex')}`, Date.now() + 3_600_000];
    expiryByToken.set(newToken, expiresAt);
    issued.push(newToken);
    return respond(201, { token: newToken, expires_at: new Date(expiresAt).toISOString() });
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  const githubAppKeyFile = join(repo.root, 'app.pem');
  await writeFile(githubAppKeyFile, privateKey.export({ type: 'pkcs1', format: 'pem' }));
  const url = `http://127.0.0.1:${server.address().port}/acme/fleet.git`;
  const flags = { repo: url, cacheDir: getCacheDirectory(repo), githubAppId: '42', githubAppKeyFile };
  return { repo, commit, flags, apiRequests, issued, state, revokeTokens: () => expiryByToken.clear() };
}

test('git looks up the installation, and concurrent requests share one token, which is redacted', async () => {
  const { repo, commit, flags, apiRequests, issued } = await startGithub();
  const repository = await open(repo, buildGitSettings({ ...flags, gitToken: 'unused-token' }));
  const [snapshot] = await Promise.all([repository.fetchSnapshot('main'), repository.listRefs()]);
  await repository.push('status', undefined, new Map([['b', Buffer.from('pushed')]]), 'Status');
  expect([snapshot.commit, await repo.show('status', 'b')]).toEqual([commit, 'pushed']);
  expect(apiRequests).toEqual(['GET /repos/acme/fleet/installation', 'POST /app/installations/7/access_tokens']);
  const pem = APP_KEY.privateKey.export({ type: 'pkcs1', format: 'pem' });
  expect(redactor.redact(`${issued[0]} and ${pem.split('\n')[5]}`)).toBe('[redacted] and [redacted]');
});

test('a token is replaced before it expires', async () => {
  const { repo, flags, issued, apiRequests } = await startGithub();
  const repository = await open(repo, buildGitSettings({ ...flags, githubAppInstallationId: '7' }));
  onTestFinished(() => void vi.useRealTimers());
  const start = Date.now();
  for (const [minutes, expectedCount] of [
    [0, 1],
    [54, 1],
    [56, 2],
  ]) {
    vi.setSystemTime(start + minutes * 60_000);
    await repository.listRefs();
    expect(issued).toHaveLength(expectedCount);
  }
  expect(apiRequests.filter((line) => line.startsWith('GET'))).toEqual([]);
});

test.each(['git', 'bump', 'forge'])('%s logs in again once after a 401', async (client) => {
  const { repo, commit, flags, issued, state, revokeTokens } = await startGithub();
  const git = new LocalGit(repo.dir, { ...process.env, GIT_TERMINAL_PROMPT: '0' });
  onTestFinished(() => git.close());
  const repository = await open(repo, buildGitSettings(flags));
  const branches = new ProposalBranches(git, buildGitSettings(flags));
  const forge = await connectForge(resolveForgeRepository(flags, flags.repo));
  const sendOne = {
    git: () => repository.listRefs(),
    bump: () => branches.push(`bump-${issued.length}`, commit, undefined),
    forge: () => forge.setStatus(commit, STATUS),
  }[client];
  await sendOne();
  revokeTokens();
  await sendOne();
  expect(issued).toHaveLength(2);
  state.refusesTokens = true;
  const message = await sendOne().catch(String);
  expect(message).toMatch(/401|could not read Username/);
  expect(message).not.toContain('ghs_');
  expect(issued).toHaveLength(3);
});

test.each([
  ["another app's key", OTHER_KEY, {}, /login failed.*401.*belong to one app/],
  ['a wrong installation', APP_KEY, { githubAppInstallationId: '8' }, /404.*Install GitHub App 42 on acme\/fleet/],
  ['a file that is no key', APP_KEY, { githubAppKeyFile: import.meta.filename }, /is not an RSA private key/],
])('%s is reported without the key or the JWT', async (_name, { privateKey }, overrides, expected) => {
  const { repo, flags } = await startGithub(privateKey);
  const message = await (await open(repo, buildGitSettings({ ...flags, ...overrides }))).listRefs().catch(String);
  expect(message).toMatch(expected);
  expect(message).not.toMatch(/eyJ|MII/);
});

test.each([
  ['git@github.com:acme/fleet.git', undefined, 'https://api.github.com'],
  ['https://acme.ghe.com/acme/fleet', undefined, 'https://api.acme.ghe.com'],
  ['https://git.example.com/acme/fleet', undefined, 'https://git.example.com/api/v3'],
  ['ssh://git@ssh.example.com/acme/fleet', 'https://git.example.com', 'https://git.example.com/api/v3'],
])('the API of %s with --forge-url %s is %s', (remote, forgeUrl, api) => {
  const flags = { githubAppId: '42', githubAppKeyFile: 'app.pem', forgeUrl };
  expect(resolveForgeRepository(flags, remote)).toMatchObject({ kind: 'github', api, project: 'acme/fleet' });
});

test('an app ID without a key file is refused', () => {
  expect(() => buildGitSettings({ repo: '.', githubAppId: '42' })).toThrow('needs both');
});
