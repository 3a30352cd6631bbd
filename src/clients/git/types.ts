import { FatalError } from '../../api/problem.ts';
import type { Tree } from '../../api/tree.ts';
import type { TokenSource } from '../http/token-source.ts';

export interface RepositoryOptions {
  /** HTTP(S), SSH, `file://` or a local path. */
  readonly url: string;
  readonly cacheDirectory: string;
  /** The environment of git and ssh, and the proxy variables. */
  readonly env: NodeJS.ProcessEnv;
  readonly token?: string;
  /** Takes precedence over `token` and over credentials in `url`. */
  readonly tokenSource?: TokenSource;
  readonly username?: string;
  /** How the token is sent over HTTP(S). Default: basic. */
  readonly authScheme?: 'basic' | 'bearer';
  /** The author and committer of new commits. Default: AUTHOR. */
  readonly author?: CommitAuthor;
  /** Signs new commits. */
  readonly signingKey?: SigningKey;
  readonly caFile?: string;
  readonly sshKeyFile?: string;
  readonly knownHostsFile?: string;
  readonly allowedSignersFile?: string;
  /** Never selected as the default branch. */
  readonly statusBranch?: string;
  /** The idle timeout of a request. */
  readonly timeoutMs?: number;
}

export interface Refs {
  /** The default branch. */
  readonly head?: string;
  /** Commits by branch name. */
  readonly branches: Map<string, string>;
  /** Commits by tag name, annotated tags peeled. */
  readonly tags: Map<string, string>;
  /** The unpeeled oid of each tag, which is the only `want` for its commit that every server accepts. */
  readonly tagObjects?: Map<string, string>;
}

export interface Snapshot {
  readonly branch: string;
  readonly commit: string;
  readonly tree: Tree;
}

/** New content by path; undefined deletes the file. */
export type Changes = ReadonlyMap<string, Uint8Array | undefined>;

/** A remote repository. Every failure is a FatalError. Passing `refs` saves listing them again. */
export interface Repository {
  readonly identity: string;
  listRefs(): Promise<Refs>;
  /** The tip of a branch, or of the default branch, with its signature checked if signers are configured. */
  fetchSnapshot(branch: string | undefined, refs?: Refs): Promise<Snapshot>;
  /** Undefined when the remote no longer has the commit. Signatures are checked as for `snapshot`. */
  fetchTree(commit: string): Promise<Tree | undefined>;
  fetchTag(tag: string, refs?: Refs): Promise<{ commit: string; tree: Tree }>;
  /** True also when both are the same commit. */
  descendsFrom(commit: string, ancestor: string): Promise<boolean>;
  /**
   * The tip of a branch that is never applied, so its signature is not verified. Undefined if the branch does not
   * exist.
   */
  readBranch(branch: string, refs?: Refs): Promise<Snapshot | undefined>;
  /** Commits on top of `parent`, or creates the branch. Rejects with PushRejectedError if the branch has moved. */
  push(branch: string, parent: string | undefined, changes: Changes, message: string): Promise<string>;
  close(): Promise<void>;
}

/** The remote responded but did not update the branch: a concurrent push, a protection rule or a hook. */
export class PushRejectedError extends FatalError {}

interface CommitAuthor {
  readonly name: string;
  readonly email: string;
}

export interface SigningKey {
  /** An armored OpenPGP private key or an SSH private key. Read for each commit, so that a rotated key is used. */
  readonly file: string;
  getPassphrase(): string | undefined;
}

export type CommitOptions = Pick<RepositoryOptions, 'author' | 'signingKey' | 'env'>;
