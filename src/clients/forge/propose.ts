import type { Tree } from '../../api/tree.ts';
import type { LocalGit } from '../git/index.ts';
import { isSameText } from './comment.ts';
import type { ProposalBranches } from './proposal-branch.ts';
import type { Forge, VersionEdit } from './types.ts';

const MAX_TITLE_LENGTH = 200;

interface ProposalContext {
  readonly forge: Forge;
  readonly git: LocalGit;
  readonly branches: ProposalBranches;
  readonly base: { readonly branch: string; readonly commit: string };
  /** The requested cluster or path, which gets its own branches. */
  readonly scope?: string;
  /** Formats the plan for `tree` in at most `limit` bytes. */
  describe(tree: Tree, limit: number): Promise<string>;
}

export interface ProposalResult {
  readonly app: string;
  readonly branch: string;
  /**
   * `declined`: the pull request for this same edit was closed unmerged. `edited`: the branch has commits by someone
   * else.
   */
  readonly result: 'opened' | 'updated' | 'unchanged' | 'declined' | 'edited';
  readonly number?: number;
  readonly url?: string;
}

async function containsEdits(tree: Tree | undefined, bumps: readonly VersionEdit[]): Promise<boolean> {
  for (const { file, text } of bumps) if (Buffer.from((await tree?.read(file)) ?? []).toString() !== text) return false;
  return true;
}

/** Opens or updates the single pull request for `app`. */
export async function proposeBump(
  context: ProposalContext,
  app: string,
  bumps: readonly VersionEdit[],
): Promise<ProposalResult> {
  const { forge, git, branches, base, scope } = context;
  const branch = `rungs/bump${scope ? `-${scope.replace(/[^\w-]+/g, '-')}` : ''}/${app}`;
  const versions = [...new Set(bumps.map(({ to }) => to))].join(', ');
  const title = `Bump ${app} to ${versions}${scope ? ` in ${scope}` : ''}`.slice(0, MAX_TITLE_LENGTH);
  const [tip, open] = [await branches.fetch(branch), await forge.findPullRequest(branch, 'open')];
  const buildResult = (result: ProposalResult['result'], request = open): ProposalResult => ({
    app,
    branch,
    result,
    number: request?.number,
    url: request?.url,
  });
  if (tip && !(await branches.isReplaceable(tip, base.commit))) return buildResult('edited');
  const closed = open ? undefined : await forge.findPullRequest(branch, 'closed', base.branch);
  if (closed && !closed.merged && closed.title === title) return buildResult('declined', closed);

  const message = `${title}\n\n${bumps.map(({ file, from, to }) => `${file}: ${from} -> ${to}\n`).join('')}`;
  const commit = await branches.commit(base.commit, bumps, message);
  const body = await context.describe((await git.readCommitTree(commit)) as Tree, forge.textLimit);
  // Pushing the same edit again would only restart CI and dismiss approvals.
  const current =
    open?.title === title && tip !== undefined && (await containsEdits(await git.readCommitTree(tip), bumps));
  if (!current) await branches.push(branch, commit, tip);
  if (open === undefined)
    return buildResult('opened', await forge.openPullRequest(branch, base.branch, { title, body }));
  if (current && isSameText(open.body, body)) return buildResult('unchanged');
  await forge.editPullRequest(open.number, { title, body });
  return buildResult('updated');
}
