import { createHash, randomBytes } from 'node:crypto';
import { statSync, writeFileSync } from 'node:fs';
import type { ServerResponse } from 'node:http';
import { join } from 'node:path';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import type { FileServer } from '../support/file-server.ts';
import {
  catchProblem,
  createArchive,
  createChartSource,
  createTemporaryDirectory,
  createUrlsSource,
  listFiles,
  openPackageSource,
  readText,
  startServer,
  startSources,
} from './fixtures.ts';

const MINUTE = 60_000;

/** Replaces the server's index. Each chart's Chart.yaml is the text given for its version. */
function publish(server: FileServer, charts: Record<string, string>): void {
  const web = Object.entries(charts).map(([version, text]) => {
    const archive = createArchive({ 'web/Chart.yaml': text });
    server.files.set(`/${version}.tgz`, archive);
    return { version, urls: [`${version}.tgz`], digest: createHash('sha256').update(archive).digest('hex') };
  });
  server.files.set('/index.yaml', JSON.stringify({ entries: { web, api: web } }));
}

async function startRepository(): Promise<FileServer> {
  const server = await startServer();
  publish(server, { '1.0.0': 'one', '1.1.0': 'two' });
  return server;
}

function takeLog(server: FileServer): string[] {
  return server.requests.splice(0).map(({ path, status }) => `${status} ${path}`);
}

function stopClock(): void {
  vi.useFakeTimers({ toFake: ['performance'] });
  onTestFinished(() => void vi.useRealTimers());
}

describe('a reachable source', () => {
  it('gets one request for all concurrent callers and charts, then a conditional one per interval', async () => {
    stopClock();
    const server = await startRepository();
    const sources = startSources({ refreshMs: MINUTE });
    const ask = () => openPackageSource(createChartSource(server.url), sources).loadRelease('1.0.0');
    await Promise.all([
      ...Array.from({ length: 50 }, ask),
      openPackageSource(createChartSource(server.url, 'api'), sources).listVersions(),
    ]);
    await ask();
    expect(takeLog(server)).toEqual(['200 /index.yaml', '200 /1.0.0.tgz']);
    vi.advanceTimersByTime(MINUTE);
    await ask();
    expect(takeLog(server)).toEqual(['304 /index.yaml']);
  });

  it('is refreshed early for an unlisted version, with a rate limit', async () => {
    stopClock();
    const server = await startRepository();
    const packageSource = openPackageSource(createChartSource(server.url), startSources({ refreshMs: MINUTE }));
    await packageSource.listVersions();
    publish(server, { '1.2.0': 'three' });
    expect(await packageSource.listVersions({ requiredVersion: '1.1.0' })).toEqual(['1.0.0', '1.1.0']);
    expect(await packageSource.listVersions({ requiredVersion: '1.2.0' })).toEqual(['1.2.0']);
    takeLog(server);
    await packageSource.listVersions({ requiredVersion: '9.0.0' });
    expect(takeLog(server)).toEqual([]);
    vi.advanceTimersByTime(10_000);
    await packageSource.listVersions({ requiredVersion: '9.0.0' });
    expect(takeLog(server)).toEqual(['304 /index.yaml']);
  });

  it('shows changed content as soon as its list is refreshed', async () => {
    stopClock();
    const server = await startRepository();
    const packageSource = openPackageSource(createChartSource(server.url), startSources({ refreshMs: MINUTE }));
    await packageSource.listVersions();
    vi.advanceTimersByTime(MINUTE - 1);
    await packageSource.loadRelease('1.0.0');
    publish(server, { '1.0.0': 'changed' });
    vi.advanceTimersByTime(1);
    expect(await readText(await packageSource.loadRelease('1.0.0'), 'Chart.yaml')).toBe('changed');
  });

  it('costs a new process one conditional request, which also reveals a change', async () => {
    const server = await startServer({ '/a.yaml': 'one' });
    const options = { cacheDirectory: createTemporaryDirectory(), refreshMs: MINUTE };
    const ask = () =>
      openPackageSource(createUrlsSource(`${server.url}/a.yaml`), startSources(options)).loadRelease('1.0.0');
    const { id } = await ask();
    expect((await ask()).id).toBe(id);
    expect(takeLog(server)).toEqual(['200 /a.yaml', '304 /a.yaml']);
    server.files.set('/a.yaml', 'changed');
    expect((await ask()).id).not.toBe(id);
  });

  it('may drop a version that is cached', async () => {
    const server = await startRepository();
    const packageSource = openPackageSource(createChartSource(server.url));
    const { id } = await packageSource.loadRelease('1.0.0');
    publish(server, { '1.2.0': 'three' });
    expect((await packageSource.loadRelease('1.0.0')).id).toBe(id);
    expect((await catchProblem(packageSource.loadRelease('1.1.0')))?.code).toBe('UnknownVersion');
  });
});

describe('an unreachable source', () => {
  it.each<[string, (server: FileServer) => unknown]>([
    ['is down', (server) => server.stop()],
    ['has lost its files', (server) => server.files.clear()],
    ['sends an error page', (server) => server.files.set('/index.yaml', '<html>entries:</html>').delete('/1.1.0.tgz')],
  ])('that %s stops only what is not cached, also in a new process', async (_name, fail) => {
    const server = await startRepository();
    const cacheDirectory = createTemporaryDirectory();
    const running = openPackageSource(createChartSource(server.url), startSources({ cacheDirectory }));
    await running.loadRelease('1.0.0');
    await fail(server);
    for (const packageSource of [
      running,
      openPackageSource(createChartSource(server.url), startSources({ cacheDirectory })),
    ]) {
      expect(await packageSource.listVersions()).toEqual(['1.0.0', '1.1.0']);
      expect(await readText(await packageSource.loadRelease('1.0.0'), 'Chart.yaml')).toBe('one');
      expect((await catchProblem(packageSource.loadRelease('1.1.0')))?.code).toBe('SourceUnreachable');
      expect((await catchProblem(packageSource.listVersions({ requiredVersion: '1.2.0' })))?.code).toBe(
        'SourceUnreachable',
      );
    }
  });

  it('is used again once it is back', async () => {
    const server = await startRepository();
    const packageSource = openPackageSource(createChartSource(server.url));
    await server.stop();
    expect((await catchProblem(packageSource.listVersions()))?.message).toContain('ECONNREFUSED');
    await server.start();
    expect(await packageSource.listVersions()).toEqual(['1.0.0', '1.1.0']);
  });

  it('that is slow to refresh has its cached list used meanwhile', async () => {
    const server = await startRepository();
    const packageSource = openPackageSource(createChartSource(server.url), startSources({ timeoutMs: 8000 }));
    await packageSource.listVersions();
    const held = new Promise<ServerResponse>((resolve) =>
      server.files.set('/index.yaml', (_, response) => resolve(response)),
    );
    expect(await packageSource.listVersions()).toEqual(['1.0.0', '1.1.0']);
    expect((await held).closed).toBe(false);
  });

  it('that hangs times out, and delays no other source on its host', async () => {
    const server = await startRepository();
    server.files.set('/slow/index.yaml', () => undefined);
    const sources = startSources({ timeoutMs: 8000 });
    const slow = catchProblem(openPackageSource(createChartSource(`${server.url}/slow`), sources).listVersions());
    expect(
      await Promise.race([slow, openPackageSource(createChartSource(server.url), sources).listVersions()]),
    ).toEqual(['1.0.0', '1.1.0']);
    expect((await slow)?.message).toContain('timed out');
  });
});

describe('the cache on disk', () => {
  it('refetches corrupt entries', async () => {
    const server = await startRepository();
    const cacheDirectory = createTemporaryDirectory();
    const ask = () =>
      openPackageSource(createChartSource(server.url), startSources({ cacheDirectory })).loadRelease('1.0.0');
    await ask();
    expect(listFiles(cacheDirectory)).not.toEqual([]);
    for (const file of listFiles(cacheDirectory)) {
      writeFileSync(file, 'damaged');
      expect(await readText(await ask(), 'Chart.yaml')).toBe('one');
    }
  });

  it('stays near its size limit', async () => {
    const server = await startServer();
    const cacheDirectory = createTemporaryDirectory();
    const packageSource = openPackageSource(
      createUrlsSource(`${server.url}/a.yaml`),
      startSources({ cacheDirectory, cacheBytes: 100_000 }),
    );
    for (let round = 0; round < 10; round++) {
      server.files.set('/a.yaml', randomBytes(30_000).toString('hex'));
      await packageSource.loadRelease('1.0.0');
    }
    expect(listFiles(cacheDirectory).reduce((sum, file) => sum + statSync(file).size, 0)).toBeLessThan(110_000);
  });

  it('is bypassed when it is not writable', async () => {
    const server = await startRepository();
    const cacheDirectory = join(createTemporaryDirectory(), 'a-file');
    writeFileSync(cacheDirectory, '');
    const release = await openPackageSource(
      createChartSource(server.url),
      startSources({ cacheDirectory }),
    ).loadRelease('1.0.0');
    expect(await readText(release, 'Chart.yaml')).toBe('one');
  });
});
