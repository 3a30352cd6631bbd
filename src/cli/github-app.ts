import { FatalError } from '../api/problem.ts';
import type { GithubAppOptions } from '../clients/forge/index.ts';
import type { GitFlags } from './flags.ts';
import { redactor } from './output.ts';

export type GithubAppFlags = Pick<GitFlags, 'githubAppId' | 'githubAppInstallationId' | 'githubAppKeyFile' | 'caFile'>;

export function checkGithubAppIds({ githubAppId, githubAppInstallationId }: GithubAppFlags): void {
  // The messages omit the values, which may be a secret given to the wrong flag.
  if (githubAppId !== undefined && !/^[\w.]{1,32}$/.test(githubAppId))
    throw new FatalError("--github-app-id is invalid. Give the App ID or the client ID from the app's settings.");
  if (githubAppInstallationId !== undefined && !/^\d{1,15}$/.test(githubAppInstallationId))
    throw new FatalError('--github-app-installation-id is not a number. Omit it to have it looked up.');
}

/** Undefined if no GitHub App is configured. */
export function buildGithubAppOptions(flags: GithubAppFlags): GithubAppOptions | undefined {
  const { githubAppId: appId, githubAppInstallationId: installationId, githubAppKeyFile: keyFile, caFile } = flags;
  if (!appId && !installationId && !keyFile) return undefined;
  if (!appId || !keyFile) throw new FatalError('A GitHub App needs both --github-app-id and --github-app-key-file.');
  checkGithubAppIds(flags);
  return { appId, installationId, keyFile, caFile, env: process.env, onSecret: (secret) => redactor.add(secret) };
}
