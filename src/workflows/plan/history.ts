import { LRUCache } from 'lru-cache';
import { FatalError } from '../../api/problem.ts';
import type { Tree } from '../../api/tree.ts';
import type { LocalGit, Refs, Repository } from '../../clients/git/index.ts';
import { openRepository } from '../../clients/git/index.ts';
import type { GitSettings } from '../../manager/index.ts';
import { checkStatusBranch, StatusBranch } from '../../reporting/status-branch/index.ts';

export type RemoteSettings = Omit<GitSettings, 'url' | 'path'> & { readonly url?: string };

/** Reads the status branch and the files at earlier commits. */
export interface History {
  /** Absent when there is no status branch. */
  readonly status?: Pick<StatusBranch, 'read' | 'readApp' | 'listClusters' | 'readUpdateTime' | 'readCapabilities'>;
  /** A note for the plan if the status is missing or comes from the local checkout. */
  readonly caveat?: string;
  /** The remote could not be read, and the checkout has no copy of the status branch. */
  readonly failure?: FatalError;
  readCommitTree(commit: string): Promise<Tree | undefined>;
  /** The tree at the head of the branch that clusters sync. */
  readHeadTree(): Promise<Tree | undefined>;
  close(): Promise<void>;
}

function ignoreFatalError(error: unknown): undefined {
  if (error instanceof FatalError) return undefined;
  throw error;
}

/** Pins the status branch to `commit`, so that the whole plan reads one snapshot. */
function pinStatusBranch(repository: Repository, branch: string, commit: string, tree: Tree): StatusBranch {
  const readBranch: Repository['readBranch'] = async () => ({ branch, commit, tree });
  const fixed = Object.create(repository, { readBranch: { value: readBranch } });
  return new StatusBranch(fixed, { branch, cluster: 'default', onError: () => undefined });
}

export async function openHistory(local: LocalGit, settings: RemoteSettings): Promise<History> {
  const { url, statusBranch, branch } = settings;
  checkStatusBranch(statusBranch, branch);
  if (url === undefined) {
    const caveat = 'This directory is not the root of a git checkout, and no --repo names a remote.';
    return {
      caveat,
      readCommitTree: (commit) => local.readCommitTree(commit),
      readHeadTree: async () => undefined,
      close: async () => undefined,
    };
  }
  const repository = await openRepository({ ...settings, url });
  const refs: Refs | FatalError = await repository.listRefs().catch((error) => ignoreFatalError(error) ?? error);
  const reachable = refs instanceof FatalError ? undefined : refs;
  const trees = new LRUCache<string, Promise<Tree | undefined>>({ max: 1000 });
  const find = async (commit: string): Promise<Tree | undefined> =>
    (await local.readCommitTree(commit)) ?? (reachable && repository.fetchTree(commit).catch(ignoreFatalError));
  const readCommitTree = (commit: string): Promise<Tree | undefined> => {
    // `commit` comes from an untrusted status file, and git would also accept `HEAD` or `:/text`.
    if (!/^[\da-f]{7,64}$/.test(commit)) return Promise.resolve(undefined);
    const tree = trees.get(commit) ?? find(commit);
    trees.set(commit, tree);
    return tree;
  };
  let tip: Promise<Tree | undefined> | undefined;
  const findTip = async (): Promise<Tree | undefined> => {
    if (reachable) return (await repository.fetchSnapshot(branch, reachable).catch(ignoreFatalError))?.tree;
    const commit = await local.resolveCommit(`refs/remotes/origin/${branch ?? 'HEAD'}`);
    return commit === undefined ? undefined : readCommitTree(commit);
  };
  const access = { readCommitTree, readHeadTree: () => (tip ??= findTip()), close: () => repository.close() };

  if (!(refs instanceof FatalError)) {
    const found = await repository.readBranch(statusBranch, refs);
    if (found) return { ...access, status: pinStatusBranch(repository, statusBranch, found.commit, found.tree) };
    return { ...access, caveat: `The remote has no branch ${statusBranch}.` };
  }
  const commit = await local.resolveCommit(`refs/remotes/origin/${statusBranch}`);
  const tree = commit && (await local.readCommitTree(commit));
  if (commit && tree) {
    const caveat = `The remote could not be read, so the status is the checkout's copy of ${statusBranch}, as of its last fetch.`;
    return { ...access, caveat, status: pinStatusBranch(repository, statusBranch, commit, tree) };
  }
  const failure = new FatalError(
    `${refs.message}\nWithout the remote, the checkout's own copy of the status will do: git fetch origin ${statusBranch}:refs/remotes/origin/${statusBranch}`,
  );
  return { ...access, failure, caveat: `The status could not be read. ${refs.message}` };
}
