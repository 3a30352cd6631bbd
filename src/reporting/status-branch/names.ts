import { createHash } from 'node:crypto';
import { FatalError } from '../../api/problem.ts';

export const README = 'README.md';
const MAX_NAME_LENGTH = 200;

/** The names that `git check-ref-format` rejects. */
const INVALID_BRANCH = /^$|^[-/]|^refs\/|^HEAD$|^@$|[\p{Cc} ~^:?*[\\]|\.\.|@\{|\/\/|(^|\/)\.|\.lock(\/|$)|[/.]$/u;

/** On the source branch, status commits would mix with the user's and each would trigger another reconcile. */
export function checkStatusBranch(statusBranch: string, sourceBranch: string | undefined): void {
  if (statusBranch === sourceBranch?.replace(/^refs\/heads\//, '')) {
    throw new FatalError(
      `The status branch cannot be the source branch, ${statusBranch}. Give another --status-branch.`,
    );
  }
  if (INVALID_BRANCH.test(statusBranch)) {
    throw new FatalError(
      `${JSON.stringify(statusBranch)} is not a branch name. Give a --status-branch like rungs-status.`,
    );
  }
}

export function checkClusterName(cluster: string): void {
  if (/^[a-z\d][\w.-]{0,199}$/i.test(cluster)) return;
  throw new FatalError(
    `${JSON.stringify(cluster)} is not a valid cluster name. Give a --cluster of letters, digits, ".", "_" and "-".`,
  );
}

/** Percent-encodes `app`: an invalid app file also has a status, and its name can be any string. */
export function getStatusFileName(app: string): string {
  const escaped = app.replace(/[^\w.-]/gu, (character) =>
    Buffer.from(character).toString('hex').toUpperCase().replace(/../g, '%$&'),
  );
  if (escaped.length <= MAX_NAME_LENGTH) return `${escaped}.yaml`;
  return `${escaped.slice(0, MAX_NAME_LENGTH)}~${createHash('sha256').update(app).digest('hex').slice(0, 16)}.yaml`;
}
