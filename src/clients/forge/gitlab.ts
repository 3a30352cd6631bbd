import { Commits, MergeRequestNotes, MergeRequests, Users } from '@gitbeaker/core';
import { createRequesterFn, type RequestOptions } from '@gitbeaker/requester-utils';
import type { SendRequest } from './send.ts';
import { type Forge, ForgeError, type ProviderRepository, type PullRequest } from './types.ts';

const MAX_DESCRIPTION_LENGTH = 255;
const STATES = { pending: 'running', success: 'success', failure: 'failed' } as const;

interface MergeRequest {
  readonly iid: number;
  readonly web_url: string;
  readonly title: string;
  readonly description: string | null;
  readonly state: string;
}

function toPullRequest({ iid, web_url, title, description, state }: MergeRequest): PullRequest {
  return { number: iid, url: web_url, title, body: description ?? '', merged: state === 'merged' };
}

export function createGitlabForge({ api, project }: ProviderRepository, send: SendRequest): Forge {
  const requesterFn = createRequesterFn(
    async (_resource, options) => options,
    async (endpoint, options) => {
      const { prefixUrl = '', searchParams, method, headers, body } = options as RequestOptions;
      const url = `${prefixUrl.replace(/\/$/, '')}/${endpoint}${searchParams ? `?${searchParams}` : ''}`;
      const response = await send(url, { method, headers, body });
      const text = await response.text();
      return {
        status: response.status,
        headers: Object.fromEntries(response.headers),
        body: text ? JSON.parse(text) : null,
      };
    },
  );
  const options = { host: api.replace(/\/api\/v4$/, ''), requesterFn, camelize: false as const };
  const [requests, notes] = [new MergeRequests(options), new MergeRequestNotes(options)];
  return {
    textLimit: 1_000_000,
    async findPullRequest(sourceBranch, state) {
      const filter = state === 'open' ? { state: 'opened' as const } : {};
      const all = await requests.all({ projectId: project, sourceBranch, perPage: 100, ...filter });
      const own = all.filter(
        (one) => one.source_project_id === one.target_project_id && (one.state === 'opened') === (state === 'open'),
      );
      const [newest] = own.sort((left, right) => right.iid - left.iid);
      return newest && toPullRequest(newest);
    },
    async openPullRequest(branch, base, { title, body }) {
      return toPullRequest(
        await requests.create(project, branch, base, title, { description: body, removeSourceBranch: true }),
      );
    },
    async editPullRequest(number, { title, body }) {
      await requests.edit(project, number, { title, description: body });
    },
    async ownComments(number) {
      const { id: own } = await new Users(options).showCurrentUser();
      const all = await notes.all(project, number, { perPage: 100, sort: 'asc', orderBy: 'created_at' });
      return all.filter(({ author, system }) => author.id === own && !system).map(({ id, body }) => ({ id, body }));
    },
    async addComment(number, body) {
      await notes.create(project, number, body);
    },
    async editComment(number, id, body) {
      await notes.edit(project, number, id, { body });
    },
    async setStatus(commit, { state, context, description, branch }) {
      const details = {
        name: context,
        ref: branch,
        description: [...description].slice(0, MAX_DESCRIPTION_LENGTH).join(''),
      };
      await new Commits(options).editStatus(project, commit, STATES[state], details).catch((error: unknown) => {
        // GitLab rejects running → running with a generic 400, so only its message identifies this case.
        if (!(error instanceof ForgeError && error.status === 400 && /Cannot transition/.test(error.message)))
          throw error;
      });
    },
  };
}
