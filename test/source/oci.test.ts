import { createHash } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { createRedirectHandler, type FileServer, formatBasicAuth } from '../support/file-server.ts';
import { hasRegistry, REGISTRY_LOGIN, type Registry, startRegistry } from '../support/registry.ts';
import {
  buildIndex,
  CHART,
  catchProblem,
  createChartSource,
  createTemporaryDirectory,
  openPackageSource,
  readText,
  startServer,
  startSources,
} from './fixtures.ts';

describe.skipIf(!hasRegistry)('docker-registry with charts from helm push', () => {
  let registry: Registry;
  beforeAll(async () => {
    registry = await startRegistry({ private: true });
    for (const version of ['1.0.0', '1.1.0+up2', 'v1.2.0']) await registry.publish('web', version);
  });
  afterAll(() => registry.remove());

  function startAuthenticatedSources(): ReturnType<typeof startSources> {
    const credentialsFile = join(createTemporaryDirectory(), 'credentials.yaml');
    writeFileSync(credentialsFile, JSON.stringify({ [registry.host]: REGISTRY_LOGIN }));
    return startSources({ credentialsFile });
  }

  it('gives each version', async () => {
    const packageSource = openPackageSource(createChartSource(registry.url), startAuthenticatedSources());
    expect(await packageSource.listVersions()).toEqual(['1.0.0', '1.1.0+up2', '1.2.0']);
    for (const version of ['1.0.0', '1.1.0+up2', '1.2.0']) {
      expect(await readText(await packageSource.loadRelease(version), 'Chart.yaml')).toContain(version);
    }
  });

  it('gives a new id when a tag is pushed again', async () => {
    const packageSource = openPackageSource(createChartSource(registry.url), startAuthenticatedSources());
    const { id } = await packageSource.loadRelease('1.0.0');
    await registry.publish('web', '1.0.0', { 'values.yaml': 'changed: true' });
    expect((await packageSource.loadRelease('1.0.0')).id).not.toBe(id);
  });

  it('is followed from an index that points into it', async () => {
    const server = await startServer({ '/index.yaml': buildIndex(`${registry.url}/web:1.0.0`) });
    const release = await openPackageSource(createChartSource(server.url), startAuthenticatedSources()).loadRelease(
      '1.0.0',
    );
    expect(await readText(release, 'Chart.yaml')).toContain('name: web');
  });

  it('asks for credentials by host', async () => {
    expect(await catchProblem(openPackageSource(createChartSource(registry.url)).listVersions())).toMatchObject({
      code: 'SourceUnreachable',
      fix: expect.stringContaining(`entry for ${registry.host}`),
    });
  });
});

// docker-registry has no token service or blob store of its own, so file servers simulate them.
describe('a registry with a token service and a blob store', () => {
  const digest = `sha256:${createHash('sha256').update(CHART).digest('hex')}`;
  const buildManifest = (mediaType: string) => JSON.stringify({ layers: [{ mediaType, digest }] });

  async function start(): Promise<Record<'registry' | 'tokens' | 'store', FileServer> & { repo: string }> {
    const tokens = await startServer(
      { '/token': '{"token":"pass"}' },
      { authorization: formatBasicAuth('me', 'my-password') },
    );
    const store = await startServer({ '/blob': CHART });
    const registry = await startServer();
    const guarded = (path: string, answer: ReturnType<typeof createRedirectHandler>) =>
      registry.files.set(`/v2/web/${path}`, (request, response) => {
        if (request.headers.authorization === 'Bearer pass') return answer(request, response);
        response.writeHead(401, { 'www-authenticate': `Bearer realm="${tokens.url}/token",service="test"` }).end();
      });
    guarded('tags/list', (request, response) => {
      if (request.url?.includes('last=')) return response.end('{"tags":["1.1.0","20240101","latest"]}');
      response.writeHead(200, { link: '</v2/web/tags/list?last=1.0.0>; rel="next"' }).end('{"tags":["1.0","1.0.0"]}');
    });
    const chart = buildManifest('application/vnd.cncf.helm.chart.content.v1.tar+gzip');
    guarded('manifests/1.0.0', (_request, response) => response.end(chart));
    guarded('manifests/1.1.0', (_request, response) => response.end(buildManifest('application/octet-stream')));
    guarded(`blobs/${digest}`, createRedirectHandler(`${store.url}/blob`));
    return { registry, tokens, store, repo: `oci://me:my-password@${registry.host}` };
  }

  it('is read page by page with one token, which the store never sees', async () => {
    const { tokens, store, repo } = await start();
    const packageSource = openPackageSource(createChartSource(repo));
    expect(await packageSource.listVersions()).toEqual(['1.0.0', '1.1.0']);
    expect(await readText(await packageSource.loadRelease('1.0.0'), 'Chart.yaml')).toBe('name: web');
    expect(tokens.requests.map(({ path }) => path)).toEqual(['/token?service=test&scope=repository%3Aweb%3Apull']);
    expect(store.requests.map(({ headers }) => headers.authorization)).toEqual([undefined]);
  });

  it('has a blob with the wrong digest refused', async () => {
    const { store, repo } = await start();
    store.files.set('/blob', 'something else');
    expect((await catchProblem(openPackageSource(createChartSource(repo)).loadRelease('1.0.0')))?.message).toContain(
      `lists ${digest}`,
    );
  });

  it('has an image that is not a chart refused', async () => {
    const { repo } = await start();
    expect((await catchProblem(openPackageSource(createChartSource(repo)).loadRelease('1.1.0')))?.message).toContain(
      'is not a Helm chart',
    );
  });

  it('does not answer a challenge from the store', async () => {
    const { store, repo } = await start();
    store.files.set('/blob', (_request, response) =>
      response.writeHead(401, { 'www-authenticate': `Bearer realm="${store.url}/token"` }).end(),
    );
    expect((await catchProblem(openPackageSource(createChartSource(repo)).loadRelease('1.0.0')))?.code).toBe(
      'SourceUnreachable',
    );
    expect(store.requests.map(({ path }) => path)).toEqual(['/blob']);
  });
});
