import type { RequestListener } from 'node:http';
import { Readable } from 'node:stream';
import { gunzipSync, gzipSync } from 'node:zlib';
import type { HeaderData } from 'tar';
import { describe, expect, it } from 'vitest';
import { LIMITS, MIB } from '../../src/api/limits.ts';
import type { Release } from '../../src/api/package.ts';
import {
  catchProblem,
  createArchive,
  createUrlsSource,
  listNames,
  openPackageSource,
  readText,
  startServer,
} from './fixtures.ts';

async function download(body: Buffer | RequestListener): Promise<Release> {
  const server = await startServer({ '/a.tgz': body });
  return openPackageSource(createUrlsSource(`${server.url}/a.tgz`)).loadRelease('1.0.0');
}

const link = (linkpath: string): HeaderData => ({ type: 'SymbolicLink', linkpath });

describe('an archive', () => {
  it.each<[Record<string, string | HeaderData>, string]>([
    [{ '../a.yaml': 'x' }, 'the path "../a.yaml" leads outside it'],
    [{ 'web/../../a.yaml': 'x' }, 'leads outside it'],
    [{ '/outside/a.yaml': 'x' }, 'leads outside it'],
    [{ '..\\a.yaml': 'x' }, 'leads outside it'],
    [{ a: link('/outside') }, 'the link "a" leads outside it'],
    [{ 'web/a': link('../../outside') }, 'the link "web/a" leads outside it'],
    [{ a: { type: 'Link', linkpath: '../outside' } }, 'the link "a" leads outside it'],
    [{ here: link('.'), a: link('here/..') }, 'the link "a" leads outside it'],
    [{ a: link('b'), 'a/c.yaml': 'x' }, 'is both a directory and a file or link'],
    [{ a: link('b'), b: link('a') }, 'loops'],
    [{ a: { type: 'FIFO' } }, 'not a file'],
    [{ a: { type: 'TapeVolumeHeader' } }, 'not a file'],
  ])('with %j is refused', async (entries, message) => {
    expect((await catchProblem(download(createArchive(entries))))?.message).toContain(message);
  });

  it('may link within itself', async () => {
    const release = await download(
      createArchive({
        'base/a.yaml': 'text',
        'base/up': link('..'),
        copy: link('base'),
        dangling: link('nothing'),
        hard: { type: 'Link', linkpath: 'base/a.yaml' },
      }),
    );
    expect(await listNames(release)).toEqual(['base', 'copy', 'hard']);
    expect([await readText(release, 'copy/a.yaml'), await readText(release, 'hard')]).toEqual(['text', 'text']);
  });

  it('that is cut short is refused', async () => {
    const whole = createArchive({ 'a.yaml': 'x'.repeat(5000) });
    expect((await catchProblem(download(whole.subarray(0, -20))))?.message).toContain('not intact gzip');
    expect((await catchProblem(download(gzipSync(gunzipSync(whole).subarray(0, 2048)))))?.message).toContain('damaged');
  });

  it('that unpacks past the limit is refused', async () => {
    const bomb = Buffer.concat(Array(LIMITS.unpackedBytes / MIB + 1).fill(gzipSync(Buffer.alloc(MIB))));
    expect((await catchProblem(download(bomb)))?.message).toContain('unpacked, is over the limit of 256 MiB');
  });

  it('whose links multiply its files is refused', async () => {
    const levels = Array.from({ length: 30 }, (_, level) =>
      ['a', 'b'].map((name) => [`${level}/${name}`, link(`../${level + 1}`)]),
    );
    expect((await catchProblem(download(createArchive(Object.fromEntries(levels.flat())))))?.code).toBe(
      'LimitExceeded',
    );
  });
});

describe('an oversized download is refused', () => {
  function* endless(): Generator<Buffer> {
    for (const chunk = Buffer.alloc(MIB); ;) yield chunk;
  }

  it.each<[string, RequestListener]>([
    ['when announced', (_, response) => response.writeHead(200, { 'content-length': 2 ** 40 }).flushHeaders()],
    ['when it never ends', (_, response) => Readable.from(endless()).pipe(response)],
  ])('%s', async (_name, answer) => {
    expect(await catchProblem(download(answer))).toMatchObject({
      code: 'LimitExceeded',
      message: expect.stringContaining('is over the limit of 128 MiB'),
    });
  });
});
