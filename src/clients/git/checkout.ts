import * as fs from 'node:fs';
import { join, resolve } from 'node:path';

export interface Checkout {
  /** May contain credentials: print `getRepositoryIdentity(remoteUrl)` instead. */
  readonly remoteUrl?: string;
  readonly branch?: string;
  readonly commit?: string;
}

function readLine(file: string): string | undefined {
  return fs.statSync(file, { throwIfNoEntry: false })?.isFile() ? fs.readFileSync(file, 'utf8').trim() : undefined;
}

/** Undefined unless `dir` is the root of a checkout, which may be a linked work tree or a submodule. */
export async function describeCheckout(dir: string): Promise<Checkout | undefined> {
  if (!fs.existsSync(join(dir, '.git'))) return undefined;
  const gitDirectory = resolve(dir, readLine(join(dir, '.git'))?.replace(/^gitdir: /, '') ?? '.git');
  const head = readLine(join(gitDirectory, 'HEAD'));
  if (head === undefined) return undefined;

  const { getConfig, listRemotes, resolveRef } = (await import('isomorphic-git')).default;
  const shared = { fs, gitdir: resolve(gitDirectory, readLine(join(gitDirectory, 'commondir')) ?? '.') };
  const branch = /^ref: refs\/heads\/(.+)/.exec(head)?.[1];
  const commit = await resolveRef({ ...shared, ref: head.replace(/^ref: /, '') }).catch(() => undefined);
  const tracked: unknown = branch && (await getConfig({ ...shared, path: `branch.${branch}.remote` }));
  const remotes = await listRemotes(shared);
  const findRemoteUrl = (name: unknown): string | undefined => remotes.find(({ remote }) => remote === name)?.url;
  const url = findRemoteUrl(tracked) ?? findRemoteUrl('origin') ?? remotes[0]?.url;
  // A relative remote path is resolved against `dir`, not the working directory.
  const remoteUrl = url === undefined || url.includes(':') ? url : resolve(dir, url);
  return { remoteUrl, branch, commit };
}
