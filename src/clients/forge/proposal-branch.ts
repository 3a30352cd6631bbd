import { mkdtempDisposable } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { FatalError } from '../../api/problem.ts';
import { quoteShellArgument } from '../../lib/shell.ts';
import type { LocalGit } from '../git/index.ts';
import {
  AUTHOR,
  parseAddress,
  quoteSshPath,
  type RepositoryOptions,
  resolveAuthorization,
  signCommit,
} from '../git/index.ts';
import type { VersionEdit } from './types.ts';

/** Passes the token through the environment, which process lists do not show, as a header scoped to `url`. */
function buildGitEnvironment(access: RepositoryOptions, authorization: string | undefined): NodeJS.ProcessEnv {
  const { url, caFile, sshKeyFile, knownHostsFile } = access;
  const settings: [string, string][] = caFile ? [['http.sslCAInfo', resolve(caFile)]] : [];
  const address = parseAddress(url);
  if (authorization && address.kind === 'http') {
    const header = `Authorization: ${authorization}`;
    // An empty value resets any header that a CI checkout configured.
    const key = `http.${address.url}.extraHeader`;
    settings.push([key, ''], [key, header], ['http.followRedirects', 'false']);
  }
  const existingCount = Number(access.env.GIT_CONFIG_COUNT ?? 0);
  const entries = settings.flatMap(([key, value], index) => [
    [`GIT_CONFIG_KEY_${existingCount + index}`, key],
    [`GIT_CONFIG_VALUE_${existingCount + index}`, value],
  ]);
  const ssh = [
    ...(sshKeyFile ? ['IdentitiesOnly=yes', `IdentityFile=${quoteSshPath(sshKeyFile)}`] : []),
    ...(knownHostsFile ? [`UserKnownHostsFile=${quoteSshPath(knownHostsFile)}`] : []),
  ];
  if (ssh.length > 0) entries.push(['GIT_SSH_COMMAND', ['ssh', ...ssh.map(quoteShellArgument)].join(' -o ')]);
  return { ...Object.fromEntries(entries), GIT_CONFIG_COUNT: String(existingCount + settings.length) };
}

/** Creates and pushes commits without changing the checkout's files, index or branches. Only objects are added. */
export class ProposalBranches {
  readonly #git: LocalGit;
  readonly #access: RepositoryOptions;
  readonly #author: NonNullable<RepositoryOptions['author']>;
  #tips?: Promise<string>;

  /** Without `access.token` or `access.tokenSource`, git uses its own credential configuration. */
  constructor(git: LocalGit, access: RepositoryOptions) {
    this.#git = git;
    this.#access = access;
    this.#author = access.author ?? AUTHOR;
  }

  /** Fetches the pull request's base branch: `requestedBranch`, or the remote's default. */
  async fetchBase(requestedBranch: string | undefined): Promise<{ branch: string; commit: string }> {
    const branch = requestedBranch ?? /^ref: refs\/heads\/(\S+)\tHEAD$/m.exec(await this.#listRemoteRefs())?.[1];
    const commit = branch && (await this.fetch(branch));
    if (branch && commit) return { branch, commit };
    throw new FatalError(
      `The remote has no ${requestedBranch ? `branch ${requestedBranch}` : 'default branch'}. Give one as --branch.`,
    );
  }

  /** Returns the branch's tip, fetching its objects if needed. Undefined if the remote has no such branch. */
  async fetch(branch: string): Promise<string | undefined> {
    const line = (await this.#listRemoteRefs())
      .split('\n')
      .find((one) => one.endsWith(`\trefs/heads/${branch}`) && !one.startsWith('ref:'));
    const commit = line?.split('\t')[0];
    if (commit && !(await this.#git.resolveCommit(commit))) {
      await this.#runOnRemote(['fetch', '--quiet', '--no-tags', '--no-write-fetch-head'], `refs/heads/${branch}`);
    }
    return commit;
  }

  async commit(parent: string, bumps: readonly VersionEdit[], message: string): Promise<string> {
    await using directory = await mkdtempDisposable(join(tmpdir(), 'rungs-index-'));
    const identity = {
      GIT_AUTHOR_NAME: this.#author.name,
      GIT_AUTHOR_EMAIL: this.#author.email,
      GIT_COMMITTER_NAME: this.#author.name,
      GIT_COMMITTER_EMAIL: this.#author.email,
    };
    const env = { ...identity, GIT_INDEX_FILE: join(directory.path, 'index'), GIT_LITERAL_PATHSPECS: '1' };
    const run = (args: string[], input?: string): Promise<string> => this.#git.run(args, { env, input });
    await run(['read-tree', parent]);
    for (const { file, text } of bumps) {
      const [mode] = (await run(['ls-tree', parent, '--', file])).split(' ');
      if (!mode?.startsWith('100'))
        throw new FatalError(`${file} is not a regular file on the remote. Pull, and run again.`);
      await run(['update-index', '--cacheinfo', mode, await run(['hash-object', '-w', '--stdin'], text), file]);
    }
    const commit = await run(['commit-tree', '-p', parent, await run(['write-tree'])], message);
    if (!this.#access.signingKey) return commit;
    const signed = await signCommit(await this.#git.readObject(commit), this.#access);
    return await this.#git.run(['hash-object', '-t', 'commit', '-w', '--stdin'], { input: signed });
  }

  /** True if Rungs committed `tip` or it is merged into `base`, so that a force-push loses no one's work. */
  async isReplaceable(tip: string, base: string): Promise<boolean> {
    const email = await this.#git.run(['log', '-1', '--no-show-signature', '--format=%ce', tip]);
    // The default identity covers branches that were pushed before an author was configured.
    if (email === this.#author.email || email === AUTHOR.email) return true;
    return (await this.#git.run(['rev-list', '--count', tip, `^${base}`])) === '0';
  }

  /** Fails if the branch is no longer at `expected`. */
  async push(branch: string, commit: string, expected: string | undefined): Promise<void> {
    const ref = `refs/heads/${branch}`;
    await this.#runOnRemote(['push', '--quiet', `--force-with-lease=${ref}:${expected ?? ''}`], `${commit}:${ref}`);
  }

  #listRemoteRefs(): Promise<string> {
    this.#tips ??= this.#runOnRemote(['ls-remote', '--symref'], 'HEAD', 'refs/heads/*');
    return this.#tips;
  }

  async #runOnRemote(command: readonly string[], ...refs: readonly string[]): Promise<string> {
    const access = this.#access;
    const address = parseAddress(access.url);
    const hasToken = address.kind === 'http' && (access.tokenSource || (access.token && address.password === ''));
    const authorize = async (): ReturnType<typeof resolveAuthorization> =>
      hasToken ? resolveAuthorization(address, access) : {};
    const runGit = (header: string | undefined): Promise<string> =>
      this.#git.run([...command, '--', access.url, ...refs], { env: buildGitEnvironment(access, header) });
    const { header, invalidate } = await authorize();
    try {
      return await runGit(header);
    } catch (error) {
      if (!invalidate) throw error;
      // git's exit code does not identify a 401. Every command is safe to repeat, since a push has a lease.
      invalidate();
      return runGit((await authorize()).header);
    }
  }
}
