import { execFileSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { Redactor } from '../../src/secrets/redactor.ts';
import { Credentials } from '../../src/source/credentials.ts';
import { createRedirectHandler, formatBasicAuth } from '../support/file-server.ts';
import {
  buildIndex,
  CHART,
  catchProblem,
  createChartSource,
  createTemporaryDirectory,
  createUrlsSource,
  openPackageSource,
  readCacheText,
  startServer,
  startSources,
} from './fixtures.ts';

const SECRET = 'planted-secret';
const REPOSITORY = { '/index.yaml': buildIndex('a.tgz'), '/a.tgz': CHART };

function writeCredentialsFile(text: string): string {
  const file = join(createTemporaryDirectory(), 'credentials');
  writeFileSync(file, text);
  return file;
}

describe('the credentials file', () => {
  it.each([
    [`HOST: ${SECRET}`, `Bearer ${SECRET}`],
    [`\ufeffHOST:\r\n  token: ${SECRET}\r\n`, `Bearer ${SECRET}`],
    [`http://HOST/charts: {username: 007, password: ${SECRET}}`, formatBasicAuth('007', SECRET)],
    [
      JSON.stringify({ auths: { HOST: { auth: btoa(`me:${SECRET}`) }, other: {} }, credsStore: 'x' }),
      formatBasicAuth('me', SECRET),
    ],
  ])('%j authenticates, and its secret is then redacted', async (text, authorization) => {
    const server = await startServer(REPOSITORY, { authorization });
    const redactor = new Redactor();
    const sources = startSources({
      redactor,
      credentialsFile: writeCredentialsFile(text.replace('HOST', server.host)),
    });
    expect(
      await catchProblem(openPackageSource(createChartSource(server.url), sources).loadRelease('1.0.0')),
    ).toBeUndefined();
    expect(redactor.redact(`${SECRET} ${authorization}`)).toMatch(/^\[redacted] \w+ \[redacted]$/);
  });

  it('is read again when it changes', async () => {
    const server = await startServer(REPOSITORY, { authorization: `Bearer ${SECRET}` });
    const credentialsFile = writeCredentialsFile('');
    const packageSource = openPackageSource(createChartSource(server.url), startSources({ credentialsFile }));
    expect((await catchProblem(packageSource.listVersions()))?.message).toContain('status 401');
    writeFileSync(credentialsFile, `${server.host}: ${SECRET}`);
    expect(await packageSource.listVersions()).toEqual(['1.0.0']);
  });

  it.each([`host: {token: "${SECRET}`, `host: {pasword: ${SECRET}}`, SECRET])(
    '%j is refused unquoted',
    async (text) => {
      const server = await startServer(REPOSITORY);
      const sources = startSources({ credentialsFile: writeCredentialsFile(text) });
      const problem = await catchProblem(openPackageSource(createChartSource(server.url), sources).listVersions());
      expect(problem?.message).toContain('The credentials file');
      expect(JSON.stringify(problem)).not.toContain(SECRET);
    },
  );

  it.each([
    ['charts.example.com', 'https://charts.example.com:443/a', true],
    ['charts.example.com', 'http://charts.example.com/a', false],
    ['charts.example.com', 'https://charts.example.com:8443/a', false],
    ['example.com', 'https://charts.example.com/a', false],
    ['http://charts.example.com', 'http://charts.example.com/a', true],
    ['https://index.docker.io/v1/', 'https://registry-1.docker.io/v2/', true],
  ])('entry %s for %s: %s', async (host, address, found) => {
    const credentials = new Credentials(writeCredentialsFile(`${host}: ${SECRET}`), new Redactor());
    expect(await credentials.find(new URL(address), new URL(address))).toEqual(found ? { secret: SECRET } : undefined);
  });
});

describe('a credential', () => {
  it.each(['a redirect', 'a chart URL'])('does not follow %s to another host', async (how) => {
    const elsewhere = await startServer({ '/a.tgz': CHART });
    const target = `${elsewhere.url}/a.tgz`;
    const server = await startServer(
      { '/index.yaml': buildIndex(how === 'a redirect' ? 'a.tgz' : target), '/a.tgz': createRedirectHandler(target) },
      { authorization: formatBasicAuth('me', SECRET) },
    );
    const credentialsFile = writeCredentialsFile(`${server.host}: {username: me, password: ${SECRET}}`);
    await openPackageSource(createChartSource(server.url), startSources({ credentialsFile })).loadRelease('1.0.0');
    await openPackageSource(createChartSource(`http://me:${SECRET}@${server.host}`)).loadRelease('1.0.0');
    expect(elsewhere.requests.map(({ headers }) => headers.authorization)).toEqual([undefined, undefined]);
  });

  it('in a URL reaches no message and no cache file', async () => {
    const server = await startServer({}, { authorization: formatBasicAuth('me', SECRET) });
    const repo = `http://me:${SECRET}@${server.host}`;
    server.files.set('/index.yaml', buildIndex(`${repo}/a.tgz`)).set('/a.tgz', CHART);
    const cacheDirectory = createTemporaryDirectory();
    const sources = startSources({ cacheDirectory });
    await openPackageSource(createChartSource(repo), sources).loadRelease('1.0.0');
    expect(readCacheText(cacheDirectory)).toContain('name: web');
    expect(readCacheText(cacheDirectory)).not.toContain(SECRET);

    for (const url of [
      `${repo}/missing`,
      `${server.url}/missing?token=other-${SECRET}`,
      `http://me:a/${SECRET}@host`,
    ]) {
      const problem = await catchProblem(openPackageSource(createUrlsSource(url)).loadRelease('1.0.0'));
      expect(problem?.message).not.toContain(SECRET);
    }
  });
});

describe('HTTPS', () => {
  function certificate(): { caFile: string; tls: { key: string; cert: string } } {
    const directory = createTemporaryDirectory();
    const [keyFile, caFile] = [join(directory, 'key'), join(directory, 'cert')];
    const request = 'req -x509 -newkey ed25519 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1'.split(' ');
    execFileSync('openssl', [...request, '-keyout', keyFile, '-out', caFile], { stdio: 'ignore' });
    return { caFile, tls: { key: readFileSync(keyFile, 'utf8'), cert: readFileSync(caFile, 'utf8') } };
  }

  it('trusts a private CA only when it is given', async () => {
    const { caFile, tls } = certificate();
    const server = await startServer(REPOSITORY, { tls });
    expect(await openPackageSource(createChartSource(server.url), startSources({ caFile })).listVersions()).toEqual([
      '1.0.0',
    ]);
    for (const repo of [server.url, `oci://${server.host}`]) {
      expect((await catchProblem(openPackageSource(createChartSource(repo)).listVersions()))?.message).toMatch(
        /self.signed/,
      );
    }
  });

  it('is not downgraded to plain HTTP by a redirect', async () => {
    const { caFile, tls } = certificate();
    const plain = await startServer(REPOSITORY);
    const server = await startServer({ '/index.yaml': createRedirectHandler(`${plain.url}/index.yaml`) }, { tls });
    const problem = await catchProblem(
      openPackageSource(createChartSource(server.url), startSources({ caFile })).listVersions(),
    );
    expect(problem?.message).toContain('redirects to plain HTTP');
    expect(plain.requests).toEqual([]);
  });
});
