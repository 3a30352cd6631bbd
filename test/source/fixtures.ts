import { mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, posix } from 'node:path';
import { gunzipSync, gzipSync } from 'node:zlib';
import { Header, type HeaderData } from 'tar';
import { onTestFinished } from 'vitest';
import type { Package, PackageSource, Release, Source } from '../../src/api/package.ts';
import { type Problem, ValidationError } from '../../src/api/problem.ts';
import { createMemoryTree } from '../../src/clients/git/index.ts';
import { Redactor } from '../../src/secrets/redactor.ts';
import { Sources, type SourcesOptions } from '../../src/source/index.ts';
import { type FileServer, serveFiles } from '../support/file-server.ts';

export function createTemporaryDirectory(): string {
  const directory = mkdtempSync(join(tmpdir(), 'rungs-sources-'));
  onTestFinished(() => rmSync(directory, { recursive: true, force: true }));
  return directory;
}

/** Simulates one process. By default, responses are not cached (`refreshMs: 0`). */
export function startSources(options: Partial<SourcesOptions> = {}): Sources {
  const cacheDirectory = options.cacheDirectory ?? createTemporaryDirectory();
  const sources = new Sources({ redactor: new Redactor(), env: process.env, refreshMs: 0, ...options, cacheDirectory });
  onTestFinished(() => sources.close());
  return sources;
}

export async function startServer(...args: Parameters<typeof serveFiles>): Promise<FileServer> {
  const server = await serveFiles(...args);
  onTestFinished(() => server.stop());
  return server;
}

export function createPackage(source: Source, path = ''): Package {
  const locate = (key: string | number) => ({ file: 'packages/web/package.yaml', line: key === 'path' ? 2 : 1 });
  return { name: 'web', directory: 'packages/web', source, path, locate } as Package;
}

export function openPackageSource(source: Source, sources = startSources(), path = ''): PackageSource {
  return sources.getPackageSource(createMemoryTree(new Map()), createPackage(source, path));
}

export function createChartSource(repo: string, chart = 'web'): Source {
  return { kind: 'helm', repo, chart };
}

export function createUrlsSource(...urls: string[]): Source {
  return { kind: 'urls', urls, versions: ['1.0.0'] };
}

export async function readText({ tree, directory = '' }: Release, path: string): Promise<string | undefined> {
  const bytes = await tree.read(posix.join(directory, path));
  return bytes && Buffer.from(bytes).toString();
}

export async function listNames({ tree, directory = '' }: Release): Promise<string[] | undefined> {
  return (await tree.list(directory))?.map(({ name }) => name);
}

export async function catchProblem(work: Promise<unknown>): Promise<Problem | undefined> {
  try {
    await work;
    return undefined;
  } catch (error) {
    if (error instanceof ValidationError) return error.problems[0];
    throw error;
  }
}

export function listFiles(directory: string): string[] {
  const entries = readdirSync(directory, { recursive: true, withFileTypes: true });
  return entries.filter((entry) => entry.isFile()).map((entry) => join(entry.parentPath, entry.name));
}

/** Every name and byte in a cache directory, unpacked. */
export function readCacheText(directory: string): string {
  return listFiles(directory)
    .map((path) => ({ path, bytes: readFileSync(path) }))
    .map(({ path, bytes }) => path + (bytes[0] === 0x1f ? gunzipSync(bytes) : bytes).toString('latin1'))
    .join('\n');
}

/** A .tar.gz with exactly these entries, including ones that tar itself would not write. */
export function createArchive(entries: Record<string, string | HeaderData>, mtime = new Date(0)): Buffer {
  const blocks = Object.entries(entries).flatMap(([path, entry]) => {
    const body = Buffer.from(typeof entry === 'string' ? entry : '');
    const fields = typeof entry === 'string' ? {} : entry;
    const header = Buffer.alloc(512);
    new Header({ path, type: 'File', mode: 0o644, size: body.length, mtime, ...fields }).encode(header);
    return [header, body, Buffer.alloc(-body.length & 511)];
  });
  return gzipSync(Buffer.concat([...blocks, Buffer.alloc(1024)]));
}

export const CHART = createArchive({ 'web/Chart.yaml': 'name: web' });

export function buildIndex(url: string, digest = ''): string {
  return `entries:\n  web:\n  - version: 1.0.0\n    digest: ${digest}\n    urls:\n    - ${url}\n`;
}
