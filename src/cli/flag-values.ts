import { posix } from 'node:path';
import { LIMITS } from '../api/limits.ts';
import { FatalError } from '../api/problem.ts';
import { normalizeVersion } from '../api/version.ts';
import { parseDuration } from '../lib/duration.ts';

export function parseDurationFlag(flag: string, text: string): number {
  const ms = parseDuration(text);
  if (ms === undefined)
    throw new FatalError(
      `--${flag} is ${JSON.stringify(text)}, which is not a duration. Write one like 15s, 10m or 1h30m.`,
    );
  return ms;
}

/** Node's timers overflow at 2^31 ms, just under 25 days. */
const MAX_INTERVAL_MS = 24 * 24 * 60 * 60_000;

/** Parses a polling interval into milliseconds. */
export function parseIntervalFlag(flag: string, text: string): number {
  const ms = parseDurationFlag(flag, text);
  if (ms <= 0 || ms > MAX_INTERVAL_MS)
    throw new FatalError(`--${flag} is ${text}. Give a duration above zero and up to 24d.`);
  return ms;
}

export function parseShardCount(text = '1'): number {
  if (/^[1-9]\d*$/.test(text) && Number(text) <= LIMITS.shards) return Number(text);
  throw new FatalError(`--shards is ${text}. Give a whole number from 1 to ${LIMITS.shards}.`);
}

/** Canonicalizes `--path`, because Installation records store it and compare it as a string. */
export function normalizeAppsPath(path: string, origin = '--path'): string {
  const directory = posix
    .normalize(path.replaceAll('\\', '/'))
    .replace(/^\/+|\/+$/g, '')
    .replace(/^\.$/, '');
  if (directory.split('/').includes('..'))
    throw new FatalError(`${origin} ${path} leaves the repository. Give a directory inside it.`);
  return directory;
}

/** Rejects angle brackets and control characters inside either part, because they would corrupt a commit header. */
export function parseAuthorFlag(value: string): { name: string; email: string } {
  const [, name, email] =
    /^([^<>\s\p{Cc}][^<>\p{Cc}]*?) *<([^<>@\s\p{Cc}]+@[^<>@\s\p{Cc}]+)>$/u.exec(value.trim()) ?? [];
  if (name && email) return { name, email };
  throw new FatalError(`--git-author is ${JSON.stringify(value)}. Use the form "Rungs <rungs@example.com>".`);
}

/** Returns `v1.36.0` for `1.36`, as the API server spells its version. */
export function parseKubeVersionFlag(value: string | undefined): string | undefined {
  if (value === undefined) return undefined;
  const version = /^v?1\.\d/.test(value) ? normalizeVersion(value) : undefined;
  if (version !== undefined) return `v${version}`;
  throw new FatalError(
    `--kube-version ${JSON.stringify(value)} is not a Kubernetes version. Write one like 1.36 or 1.36.2.`,
  );
}
