import { promisify } from 'node:util';
import { gunzip as gunzipWithCallback } from 'node:zlib';
import { type EntryData, type ParseEvent, Parser } from 'tar';
import { LIMITS } from '../api/limits.ts';
import { getErrorMessage, type ValidationError } from '../api/problem.ts';
import { createInvalidSourceError, createSizeLimitError } from './errors.ts';

export type Files = Map<string, Uint8Array>;

interface TarEntry {
  readonly entry: EntryData;
  readonly chunks: Uint8Array[];
}

interface Link {
  readonly path: readonly string[];
  /** Relative to the archive root. `..` segments are kept, because they may follow another link. */
  readonly target: readonly string[];
}
type Directory = Map<string, Item>;
type Item = Directory | Uint8Array | Link;

const MAX_LINKS_PER_PATH = 40;
const MAX_PATH_LENGTH = 4096;
const FILE_TYPES = ['File', 'OldFile', 'ContiguousFile'];
const ABSOLUTE = /^([/\\]|[a-z]:[/\\])/i;
/** macOS metadata files. Their names end in .yaml, but they are not YAML. */
const APPLE_DOUBLE = /(^|\/)\._[^/]*$/;

export function isGzip(bytes: Buffer): boolean {
  return bytes[0] === 0x1f && bytes[1] === 0x8b;
}

export function isTar(bytes: Buffer): boolean {
  return !isGzip(bytes) && ['ustar\0', 'ustar '].includes(bytes.toString('latin1', 257, 263)) && bytes.includes(0);
}

export async function gunzip(bytes: Buffer, name: string): Promise<Buffer> {
  try {
    return await promisify(gunzipWithCallback)(bytes, { maxOutputLength: LIMITS.unpackedBytes, chunkSize: 256 * 1024 });
  } catch (error) {
    if (error instanceof RangeError) throw createSizeLimitError(`${name}, unpacked,`, LIMITS.unpackedBytes);
    throw createArchiveError(name, `it is not intact gzip (${getErrorMessage(error)})`);
  }
}

/** Extracts a tar archive in memory, replacing each link with the content of its target. */
export function untar(bytes: Buffer, name: string): Files {
  if (!isTar(bytes)) throw createArchiveError(name, 'it is not a tar archive');
  const root: Directory = new Map();
  for (const { entry, chunks } of readEntries(bytes, name)) {
    if (APPLE_DOUBLE.test(entry.path)) continue;
    const path = splitPath(entry.path);
    if (ABSOLUTE.test(entry.path) || path.includes('..') || entry.path.includes('\0')) {
      throw createArchiveError(name, `the path ${JSON.stringify(entry.path)} leads outside it`);
    }
    if (entry.path.length > MAX_PATH_LENGTH || path.length > LIMITS.nesting)
      throw createArchiveError(name, 'a path is too long');
    if (entry.type !== 'Directory') insertItem(root, path, createItem(entry, chunks, name), name);
  }
  return flatten(root, name);
}

/** Uses `Parser`, because `entriesSync` would skip an entry of an unknown type without reporting it. */
function readEntries(bytes: Buffer, name: string): TarEntry[] {
  const entries: TarEntry[] = [];
  const parser = new Parser({ strict: true });
  parser.push(bytes);
  parser.end();
  const readEvent = (): ParseEvent | undefined => {
    try {
      return parser.next();
    } catch (error) {
      throw createArchiveError(name, `it is damaged (${getErrorMessage(error)})`);
    }
  };
  for (let event = readEvent(); event; event = readEvent()) {
    if (event.type === 'entry') entries.push({ entry: event.entry, chunks: [] });
    if (event.type === 'body') entries.at(-1)?.chunks.push(event.data);
    if (entries.length > LIMITS.archiveEntries) throw createSizeLimitError(name, LIMITS.archiveEntries, 'entries');
  }
  return entries;
}

function createItem({ type, path, linkpath = '' }: EntryData, chunks: readonly Uint8Array[], name: string): Item {
  if (FILE_TYPES.includes(type)) return Buffer.concat(chunks);
  if (type !== 'SymbolicLink' && type !== 'Link') {
    throw createArchiveError(name, `${JSON.stringify(path)} is a ${type}, not a file`);
  }
  if (ABSOLUTE.test(linkpath) || linkpath.length > MAX_PATH_LENGTH)
    throw createEscapingLinkError(name, splitPath(path));
  const base = type === 'SymbolicLink' ? splitPath(path).slice(0, -1) : [];
  return { path: splitPath(path), target: [...base, ...splitPath(linkpath)] };
}

/** Helm, like tar on Windows, treats a backslash as a separator. */
function splitPath(path: string): string[] {
  return path.split(/[/\\]/).filter((segment) => segment !== '' && segment !== '.');
}

function insertItem(root: Directory, path: readonly string[], item: Item, name: string): void {
  let directory = root;
  for (const [index, segment] of path.entries()) {
    const last = index === path.length - 1;
    const existing = directory.get(segment);
    if (existing && existing instanceof Map === last) {
      throw createArchiveError(
        name,
        `${JSON.stringify(path.slice(0, index + 1).join('/'))} is both a directory and a file or link`,
      );
    }
    const next = last ? item : (existing ?? new Map());
    directory.set(segment, next);
    if (next instanceof Map) directory = next;
  }
}

/** Linked content counts toward the limits once per link, so links cannot expand a small archive past them. */
function flatten(root: Directory, name: string): Files {
  const files: Files = new Map();
  const ancestors = new Set<Directory>();
  let entries = 0;
  let bytes = 0;
  const visit = (item: Item, path: string): void => {
    if (++entries > LIMITS.archiveEntries) throw createSizeLimitError(name, LIMITS.archiveEntries, 'entries');
    if (path.length > MAX_PATH_LENGTH) throw createArchiveError(name, 'a path is too long');
    const found = item instanceof Map || item instanceof Uint8Array ? item : resolveLink(root, item, name);
    if (found instanceof Uint8Array) {
      bytes += found.length;
      if (bytes > LIMITS.unpackedBytes) throw createSizeLimitError(`${name}, unpacked,`, LIMITS.unpackedBytes);
      files.set(path, found);
    } else if (found && !ancestors.has(found)) {
      ancestors.add(found);
      for (const [segment, child] of found) visit(child, path ? `${path}/${segment}` : segment);
      ancestors.delete(found);
    }
  };
  visit(root, '');
  return files;
}

/** Returns undefined for a dangling link. */
function resolveLink(root: Directory, link: Link, name: string): Directory | Uint8Array | undefined {
  let stack: (Directory | Uint8Array | undefined)[] = [root];
  let hops = 0;
  const pendingSegments = link.target.toReversed();
  for (let segment = pendingSegments.pop(); segment !== undefined; segment = pendingSegments.pop()) {
    if (segment === '..') {
      stack.pop();
      if (stack.length === 0) throw createEscapingLinkError(name, link.path);
      continue;
    }
    const current = stack.at(-1);
    const next = current instanceof Map ? current.get(segment) : undefined;
    if (next === undefined || next instanceof Map || next instanceof Uint8Array) {
      stack.push(next);
      continue;
    }
    if (++hops > MAX_LINKS_PER_PATH)
      throw createArchiveError(name, `the link ${JSON.stringify(link.path.join('/'))} loops`);
    stack = [root];
    pendingSegments.push(...next.target.toReversed());
  }
  return stack.at(-1);
}

function createEscapingLinkError(name: string, path: readonly string[]): ValidationError {
  return createArchiveError(name, `the link ${JSON.stringify(path.join('/'))} leads outside it`);
}

function createArchiveError(name: string, reason: string): ValidationError {
  return createInvalidSourceError(
    `The archive ${name} is invalid: ${reason}.`,
    'Ask the publisher for a valid archive, or list this version under upgrade.skip.',
  );
}
