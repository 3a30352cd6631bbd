import { hash } from 'node:crypto';
import { gzipSync } from 'node:zlib';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { type ChartRepository, startChartRepository } from '../support/chart-repository.ts';
import {
  buildIndex,
  CHART,
  catchProblem,
  createChartSource,
  openPackageSource,
  readText,
  startServer,
  startSources,
} from './fixtures.ts';

describe('a repository made by helm', () => {
  let repository: ChartRepository;
  beforeAll(async () => {
    repository = await startChartRepository();
    await repository.publish('api', '9.0.0');
    for (const version of ['v1.10.0', '1.2.0', '1.3.0+up4']) await repository.publish('web', version);
  });
  afterAll(() => repository.remove());

  it('gives each version with Chart.yaml in its directory', async () => {
    const packageSource = openPackageSource(createChartSource(repository.url));
    expect(await packageSource.listVersions()).toEqual(['1.2.0', '1.3.0+up4', '1.10.0']);
    for (const version of ['1.2.0', '1.3.0+up4', '1.10.0']) {
      expect(await readText(await packageSource.loadRelease(version), 'Chart.yaml')).toContain(version);
    }
  });

  it('gives a new id for changed files, and the same id for the same files packaged again', async () => {
    const packageSource = openPackageSource(createChartSource(repository.url, 'api'));
    const { id } = await packageSource.loadRelease('9.0.0');
    await repository.publish('api', '9.0.0', { 'values.yaml': 'changed: true' });
    expect((await packageSource.loadRelease('9.0.0')).id).not.toBe(id);
    await repository.publish('api', '9.0.0');
    expect((await packageSource.loadRelease('9.0.0')).id).toBe(id);
  });

  it('suggests the closest chart name', async () => {
    expect(
      await catchProblem(openPackageSource(createChartSource(repository.url, 'wbe')).listVersions()),
    ).toMatchObject({
      at: { file: 'packages/web/package.yaml' },
      fix: 'Did you mean web?',
    });
  });
});

describe('an index', () => {
  const plain = 'apiVersion: v1\nentries:\n  web:\n  - urls: [a.tgz]\n    version: 1.10\ngenerated: now\n';
  it.each([
    ['with an unquoted 1.10', plain],
    ['with CRLF and a BOM', `\ufeff${plain.replaceAll('\n', '\r\n')}`],
    ['in JSON', JSON.stringify({ entries: { web: [{ version: '1.10.0', urls: ['a.tgz'] }] } })],
    ['in flow style', 'entries: {web: [{version: 1.10.0, urls: [a.tgz]}]}'],
    [
      'with quoted keys and deep indents',
      '---\nentries:\n\n    "web":\n        -\n          version: 1.10.0\n          urls: [a]',
    ],
    ['with an alias into another chart', 'entries:\n  a:\n  - urls: &u [a]\n  web:\n  - {version: 1.10.0, urls: *u}\n'],
    [
      'whose other charts mention this one',
      'entries:\n  web-ui:\n  - description: |\n      web:\n      - version: 3.0.0\n  web:\n  - version: 1.10.0\n# note\n    urls: [a]\n  x:\n  - {version: 4.0.0, urls: [a]}\n',
    ],
    [
      'with entries that cannot be used',
      'entries:\n  web:\n  - {version: latest, urls: [a]}\n  - {version: 2.0.0}\n  - {version: 3.0.0, urls: [a], removed: true}\n  - {version: 1.10.0, urls: [a]}\n',
    ],
  ])('is read %s', async (_name, index) => {
    const server = await startServer({ '/index.yaml': index });
    expect(await openPackageSource(createChartSource(server.url)).listVersions()).toEqual(['1.10.0']);
  });

  it('may be gzip-encoded', async () => {
    const server = await startServer({
      '/index.yaml': (_request, response) =>
        response.writeHead(200, { 'content-encoding': 'gzip' }).end(gzipSync(plain)),
    });
    expect(await openPackageSource(createChartSource(server.url)).listVersions()).toEqual(['1.10.0']);
  });

  it.each(['/charts', '/charts/', '/charts/index.yaml'])('at %s is the base of its relative URLs', async (path) => {
    const server = await startServer({ '/charts/index.yaml': buildIndex('all/a.tgz'), '/charts/all/a.tgz': CHART });
    expect(
      await readText(await openPackageSource(createChartSource(server.url + path)).loadRelease('1.0.0'), 'Chart.yaml'),
    ).toBe('name: web');
  });

  it('whose digest does not match the chart has that version refused', async () => {
    const server = await startServer({ '/index.yaml': buildIndex('a.tgz', 'ab'.repeat(32)), '/a.tgz': CHART });
    expect(await catchProblem(openPackageSource(createChartSource(server.url)).loadRelease('1.0.0'))).toMatchObject({
      code: 'SourceChanged',
      message: expect.stringContaining(`its source lists sha256:${'ab'.repeat(32)}`),
    });
  });

  it('whose digest is wrong is overruled by a pinned digest, for the package that pins it', async () => {
    const server = await startServer({ '/index.yaml': buildIndex('a.tgz', 'ab'.repeat(32)), '/a.tgz': CHART });
    const sources = startSources({ refreshMs: 60_000 });
    const load = (digests) =>
      openPackageSource({ ...createChartSource(server.url), digests }, sources).loadRelease('1.0.0');
    expect(await readText(await load({ '1.0.0': `sha256:${hash('sha256', CHART)}` }), 'Chart.yaml')).toBe('name: web');
    expect(await catchProblem(load({}))).toMatchObject({
      code: 'SourceChanged',
      fix: expect.stringContaining('digests'),
    });
    expect(await catchProblem(load({ '1.0.0': `sha256:${'cd'.repeat(32)}` }))).toMatchObject({ code: 'SourceChanged' });
  });

  it('cannot point at a file on this machine', async () => {
    const server = await startServer({ '/index.yaml': buildIndex('file:///no-such-directory/a.tgz') });
    expect(
      (await catchProblem(openPackageSource(createChartSource(server.url)).loadRelease('1.0.0')))?.message,
    ).toContain('not HTTP or OCI');
  });
});
