import { createHash } from 'node:crypto';
import { createReadStream, createWriteStream } from 'node:fs';
import { mkdir, rm } from 'node:fs/promises';
import { basename, join } from 'node:path';
import type { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { FatalError, getErrorMessage } from '../api/problem.ts';
import { createDispatcher } from '../clients/http/dispatcher.ts';
import { type InstallOptions, installOnce } from './install.ts';

/** An upstream release binary. */
export interface Release {
  readonly program: string;
  readonly entry: string;
  readonly url: string;
  /** A bare SHA-256, or the output of `sha256sum` for several files. */
  readonly checksumUrl: string;
  /** The directory that contains the program, if the download is a tar archive. */
  readonly archiveDirectory?: string;
}

/** Downloads `release` into the cache, and returns the program's path. */
export async function installRelease(release: Release, options: InstallOptions): Promise<string> {
  const { program, entry, url, archiveDirectory } = release;
  const installed = await installOnce(entry, options, async (directory) => {
    options.onProgress?.(`Downloading ${url}`);
    const bin = join(directory, 'bin');
    const file = archiveDirectory ? join(directory, 'archive.tar.gz') : join(bin, program);
    await mkdir(bin, { recursive: true });
    await downloadVerified(release, file, options);
    if (!archiveDirectory) return;
    const { extract } = await import('tar');
    await extract({ file, cwd: bin, strip: 1, preserveOwner: false, strict: true }, [`${archiveDirectory}/${program}`]);
    await rm(file);
  });
  return join(installed, 'bin', program);
}

async function downloadVerified({ url, checksumUrl }: Release, file: string, options: InstallOptions): Promise<void> {
  const expected = findChecksum(basename(url), await download(checksumUrl, options, text));
  if (!expected) throw new FatalError(`${checksumUrl} has no checksum for ${basename(url)}.`);
  await download(url, options, (body) => pipeline(body, createWriteStream(file, { mode: 0o755 })));

  const hash = createHash('sha256');
  await pipeline(createReadStream(file), hash);
  const actual = hash.digest('hex');
  if (actual !== expected) {
    throw new FatalError(`Refused ${url}: its SHA-256 checksum is ${actual}, but ${expected} was published.`);
  }
}

function findChecksum(file: string, published: string): string | undefined {
  const lines = [...published.matchAll(/^([0-9a-f]{64})(?: [ *](\S+))?\s*$/gm)];
  return lines.find(([, , name = file]) => name === file)?.[1];
}

async function download<T>(
  url: string,
  { signal, env }: InstallOptions,
  consume: (body: Readable) => Promise<T>,
): Promise<T> {
  const { interceptors, request } = (await import('undici')).default;
  const agent = await createDispatcher({ env });
  try {
    const dispatcher = agent.compose(interceptors.redirect({ maxRedirections: 5 }));
    const { statusCode, body } = await request(url, { dispatcher, signal });
    if (statusCode === 200) return await consume(body);
    await body.dump();
    throw new Error(`the server responded with status ${statusCode}`);
  } catch (error) {
    throw new FatalError(`Could not download ${url}: ${getErrorMessage(error)}.`);
  } finally {
    await agent.destroy();
  }
}
