import { gzipSync } from 'node:zlib';
import { describe, expect, it } from 'vitest';
import { createRedirectHandler } from '../support/file-server.ts';
import {
  catchProblem,
  createArchive,
  createUrlsSource,
  listNames,
  openPackageSource,
  readText,
  startServer,
  startSources,
} from './fixtures.ts';

describe('release URLs', () => {
  it('have the version filled in', async () => {
    const server = await startServer({
      '/v1.0.0/a.yaml': 'one',
      '/v1.1/a.yaml': createRedirectHandler('/moved'),
      '/moved': 'two',
    });
    const urls = [`${server.url}/v{version}/a.yaml`];
    const packageSource = openPackageSource({ kind: 'urls', urls, versions: ['1.1', 'v1.0.0', '1.2.0'] });
    expect(await packageSource.listVersions()).toEqual(['1.0.0', '1.1.0', '1.2.0']);
    expect(await readText(await packageSource.loadRelease('1.0.0'), 'a.yaml')).toBe('one');
    expect(await readText(await packageSource.loadRelease('1.1.0'), 'a.yaml')).toBe('two');
    expect((await catchProblem(packageSource.loadRelease('1.2.0')))?.message).toContain(
      '/v1.2.0/a.yaml responded with status 404',
    );
  });

  it('keep a typed v, and refuse a range as a version', async () => {
    const server = await startServer({ '/v1.0.0/a.yaml': 'one' });
    const listing = (version: string) =>
      openPackageSource({ kind: 'urls', urls: [`${server.url}/{version}/a.yaml`], versions: [version] });
    expect(await readText(await listing('v1.0.0').loadRelease('1.0.0'), 'a.yaml')).toBe('one');
    expect((await catchProblem(listing('1.x').listVersions()))?.message).toContain(
      '1.x in source.versions is not an exact version',
    );
  });

  it('keep their order and do not collide', async () => {
    const files = {
      '/z/all.yaml': 'first',
      '/a/all.yaml': 'second',
      '/extra.tgz': createArchive({ 'extra-1.0.0/b.yaml': 'third' }),
      '/install': 'fourth',
      '/big.yml.gz': gzipSync('fifth'),
    };
    const server = await startServer(files);
    const release = await openPackageSource(
      createUrlsSource(...Object.keys(files).map((path) => server.url + path)),
    ).loadRelease('1.0.0');
    expect(await listNames(release)).toEqual(['01-all.yaml', '02-all.yaml', '03', '04-install.yaml', '05-big.yml']);
    expect(await readText(release, '02-all.yaml')).toBe('second');
    expect(await readText(release, '03/b.yaml')).toBe('third');
    expect(await readText(release, '05-big.yml')).toBe('fifth');
  });

  it('are all kept when one of them changes', async () => {
    const server = await startServer({ '/a.yaml': 'a', '/b.yaml': 'b' });
    const packageSource = openPackageSource(createUrlsSource(`${server.url}/a.yaml`, `${server.url}/b.yaml`));
    await packageSource.loadRelease('1.0.0');
    server.files.set('/b.yaml', 'changed');
    const release = await packageSource.loadRelease('1.0.0');
    expect([await readText(release, '01-a.yaml'), await readText(release, '02-b.yaml')]).toEqual(['a', 'changed']);
  });

  it.each([
    ['web-1.0.0/deploy/a.yaml', 'deploy'],
    ['./deploy/a.yaml', 'deploy'],
    ['web-1.0.0/a.yaml', ''],
    ['a.yaml', ''],
  ])('find %s in an archive with path %j', async (file, path) => {
    const server = await startServer({ '/a.tar.gz': createArchive({ [file]: 'found', '._a.yaml': 'from macOS' }) });
    const release = await openPackageSource(
      createUrlsSource(`${server.url}/a.tar.gz`),
      startSources(),
      path,
    ).loadRelease('1.0.0');
    expect(await listNames(release)).toEqual(['a.yaml']);
  });

  it("have an id that ignores an archive's timestamps and order", async () => {
    const server = await startServer({ '/a.tgz': createArchive({ a: '1', b: '2' }) });
    const packageSource = openPackageSource(createUrlsSource(`${server.url}/a.tgz`));
    const { id } = await packageSource.loadRelease('1.0.0');
    server.files.set('/a.tgz', createArchive({ b: '2', a: '1' }, new Date()));
    expect((await packageSource.loadRelease('1.0.0')).id).toBe(id);
  });

  it.each([
    ['/a.yaml', '<!DOCTYPE html><html>', 'is a web page'],
    ['/a.zip', 'PK\x03\x04', 'is not a manifest or a .tar.gz archive'],
    ['/a.yaml', createRedirectHandler('/a.yaml'), 'redirects more than 10 times'],
  ])('report the error for %s', async (path, body, message) => {
    const server = await startServer({ [path]: body });
    expect(
      (await catchProblem(openPackageSource(createUrlsSource(server.url + path)).loadRelease('1.0.0')))?.message,
    ).toContain(message);
  });
});
