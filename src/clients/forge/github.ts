import { Octokit } from '@octokit/core';
import { paginateRest } from '@octokit/plugin-paginate-rest';
import type { SendRequest } from './send.ts';
import { type Forge, ForgeError, type ProviderRepository, type PullRequest } from './types.ts';

/** The limit for a commit status description, in characters. */
const MAX_DESCRIPTION_LENGTH = 140;

interface Pull {
  readonly number: number;
  readonly html_url: string;
  readonly title: string;
  readonly body: string | null;
  readonly merged_at: string | null;
  readonly head: { readonly ref: string; readonly repo: { readonly id: number | bigint } | null };
  readonly base: { readonly repo: { readonly id: number | bigint } };
}

function toPullRequest({ number, html_url, title, body, merged_at }: Pull): PullRequest {
  return { number, url: html_url, title, body: body ?? '', merged: Boolean(merged_at) };
}

/** Also serves Gitea, whose API has the same routes and schemas for these operations. */
export function createGithubForge({ kind, api, project }: ProviderRepository, send: SendRequest): Forge {
  const octokit = new (Octokit.plugin(paginateRest))({ baseUrl: api, userAgent: 'rungs', request: { fetch: send } });
  // Octokit wraps the errors that `send` throws.
  octokit.hook.error('request', (error) => {
    throw error.cause ?? error;
  });
  const [owner = '', repo = ''] = project.split('/');
  const at = { owner, repo, headers: { 'x-github-api-version': '2022-11-28' } };
  const pages = kind === 'gitea' ? { limit: 50 } : { per_page: 100 };
  // Gitea cannot filter its list by branch, so each page is fetched once and shared.
  const cachedPages = new Map<string, Promise<{ data: Pull[]; headers: { link?: string } }>>();

  /** Gitea's lookup (since 1.22) returns an arbitrary match in any state, so it only shows whether there is one. */
  async function hasGiteaPullRequest(base: string, head: string): Promise<boolean> {
    try {
      await octokit.request('GET /repos/{owner}/{repo}/pulls/{base}/{head}', { ...at, base, head });
      return true;
    } catch (error) {
      if (error instanceof ForgeError && error.status === 404) return false;
      throw error;
    }
  }

  /**
   * A GitHub App token, as in GitHub Actions, has no user. Its comments have the type Bot, which a user cannot forge.
   */
  async function fetchOwnUserId(): Promise<number | bigint | undefined> {
    try {
      return (await octokit.request('GET /user')).data.id;
    } catch (error) {
      if (kind === 'github' && error instanceof ForgeError && error.status === 403) return undefined;
      throw error;
    }
  }

  return {
    textLimit: 65_536,
    async findPullRequest(branch, state, baseBranch) {
      if (kind === 'gitea' && baseBranch && !(await hasGiteaPullRequest(baseBranch, branch))) return undefined;
      const filter = kind === 'gitea' ? {} : { head: `${owner}:${branch}` };
      // Both forges list the newest first, so the search ends at the first page with a match.
      for (let page = 1; ; page++) {
        const query = { ...at, ...pages, ...filter, state, ...(page > 1 && { page }) };
        const { data, headers } = await cachedPages.getOrInsertComputed(JSON.stringify(query), () =>
          octokit.request('GET /repos/{owner}/{repo}/pulls', query),
        );
        const own = data.filter(({ head, base }) => head.ref === branch && head.repo?.id === base.repo.id);
        const [newest] = own.sort((left, right) => right.number - left.number);
        if (newest || data.length === 0 || !headers.link?.includes('rel="next"'))
          return newest && toPullRequest(newest);
      }
    },
    async openPullRequest(head, base, proposal) {
      return toPullRequest(
        (await octokit.request('POST /repos/{owner}/{repo}/pulls', { ...at, head, base, ...proposal })).data,
      );
    },
    async editPullRequest(pull_number, proposal) {
      await octokit.request('PATCH /repos/{owner}/{repo}/pulls/{pull_number}', { ...at, pull_number, ...proposal });
    },
    async ownComments(issue_number) {
      const own = await fetchOwnUserId();
      const all = await octokit.paginate('GET /repos/{owner}/{repo}/issues/{issue_number}/comments', {
        ...at,
        ...pages,
        issue_number,
      });
      return all
        .filter(({ user }) => (own === undefined ? user?.type === 'Bot' : user?.id === own))
        .map(({ id, body = '' }) => ({ id: Number(id), body }));
    },
    async addComment(issue_number, body) {
      await octokit.request('POST /repos/{owner}/{repo}/issues/{issue_number}/comments', { ...at, issue_number, body });
    },
    async editComment(_number, comment_id, body) {
      await octokit.request('PATCH /repos/{owner}/{repo}/issues/comments/{comment_id}', { ...at, comment_id, body });
    },
    async setStatus(sha, { state, context, description }) {
      // GitHub rejects a description that contains 4-byte UTF-8 characters.
      const short = description.replace(/[\u{10000}-\u{10ffff}]/gu, '').slice(0, MAX_DESCRIPTION_LENGTH);
      await octokit.request('POST /repos/{owner}/{repo}/statuses/{sha}', {
        ...at,
        sha,
        state,
        context,
        description: short,
      });
    },
  };
}
