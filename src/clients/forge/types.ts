import { FatalError } from '../../api/problem.ts';
import type { TokenSource } from '../http/token-source.ts';

export const FORGE_KINDS = ['github', 'gitlab', 'gitea'] as const;

export type ForgeKind = (typeof FORGE_KINDS)[number];

/** A repository on a forge, with its API endpoint. */
export interface ForgeLocation {
  readonly kind: ForgeKind;
  /** The API's root, with no trailing slash. */
  readonly api: string;
  /** `owner/name`, with GitLab's subgroups in between. */
  readonly project: string;
}

export interface ProviderRepository extends ForgeLocation {
  /** Evaluated for each request, so that a rotated token is used. */
  readonly token: (() => string) | TokenSource;
}

export interface PullRequest {
  readonly number: number;
  readonly url: string;
  readonly title: string;
  readonly body: string;
  readonly merged: boolean;
}

interface Proposal {
  readonly title: string;
  readonly body: string;
}

/** A change of the version in one file. `text` is the file's new content. */
export interface VersionEdit {
  readonly file: string;
  readonly from: string;
  readonly to: string;
  readonly text: string;
}

interface Comment {
  readonly id: number;
  readonly body: string;
}

export interface CommitStatus {
  readonly state: 'pending' | 'success' | 'failure';
  readonly context: string;
  readonly description: string;
  /** The branch that the commit was read from. Without it, GitLab picks the commit's newest pipeline of any ref. */
  readonly branch?: string;
}

/** The forge operations that Rungs uses. Every failure is a ForgeError. */
export interface Forge {
  /** The maximum size of a comment or description, in bytes. */
  readonly textLimit: number;
  /**
   * The newest pull request from `branch` of this repository. Forks with the same branch name are ignored. With `base`,
   * pull requests into other branches may be ignored too.
   */
  findPullRequest(branch: string, state: 'open' | 'closed', base?: string): Promise<PullRequest | undefined>;
  openPullRequest(branch: string, base: string, proposal: Proposal): Promise<PullRequest>;
  editPullRequest(number: number, proposal: Proposal): Promise<void>;
  /** The comments written by the token's account, oldest first. */
  ownComments(number: number): Promise<Comment[]>;
  addComment(number: number, body: string): Promise<void>;
  editComment(number: number, id: number, body: string): Promise<void>;
  setStatus(commit: string, status: CommitStatus): Promise<void>;
}

export class ForgeError extends FatalError {
  /** The HTTP status. Absent on a network error. */
  readonly status?: number;

  constructor(message: string, status?: number) {
    super(message);
    this.status = status;
  }
}
