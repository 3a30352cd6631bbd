import type { Listener } from '../api/event.ts';
import { getErrorMessage } from '../api/problem.ts';
import {
  connectForge,
  createGithubAppTokenSource,
  createStatusPublisher,
  type ForgeKind,
  locateForge,
  locateProviderRepository,
  type ProviderRepository,
} from '../clients/forge/index.ts';
import type { GitFlags } from './flags.ts';
import { buildGithubAppOptions } from './github-app.ts';
import { redactor } from './output.ts';
import { readSecret } from './read-secret.ts';
import { buildGitSettings } from './settings.ts';

export interface ForgeFlags extends Omit<GitFlags, 'repo'> {
  readonly repo?: string;
  readonly forge?: ForgeKind;
  readonly forgeUrl?: string;
  readonly forgeToken?: string;
  readonly forgeTokenFile?: string;
}

export function resolveForgeRepository(flags: ForgeFlags, remote: string | undefined): ProviderRepository {
  const app = buildGithubAppOptions(flags);
  if (app && !flags.forgeToken && !flags.forgeTokenFile && (flags.forge ?? 'github') === 'github') {
    const location = locateForge({ remote, kind: 'github', url: flags.forgeUrl, env: process.env });
    return { ...location, token: createGithubAppTokenSource(location, app) };
  }
  const provider = locateProviderRepository({
    remote,
    kind: flags.forge,
    url: flags.forgeUrl,
    token: () => readSecret('forge-token', flags.forgeToken, flags.forgeTokenFile),
    gitToken: () => buildGitSettings({ ...flags, repo: remote ?? '' }).token,
    env: process.env,
  });
  const token = (): string => {
    const current = provider.token();
    redactor.add(current);
    return current;
  };
  return { ...provider, token };
}

/** Implements `--commit-status`. Its own failures are reported through `emit`. */
export async function createCommitStatusListener(
  flags: ForgeFlags & { readonly commitStatus?: boolean },
  emit: Listener,
): Promise<Listener> {
  if (!flags.commitStatus) return () => undefined;
  const onError = (error: unknown): void =>
    emit({
      type: 'error',
      source: 'status',
      message: redactor.redact(`A commit status was not set: ${getErrorMessage(error)}`),
    });
  const forge = await connectForge(resolveForgeRepository(flags, flags.repo), {
    caFile: flags.caFile,
    env: process.env,
  });
  return createStatusPublisher(forge, { cluster: flags.cluster ?? 'default', onError });
}
