import type { Logger } from 'pino';
import { createGithubAppTokenSource, locateForge } from '../clients/forge/index.ts';
import { getDefaultCacheDirectory } from '../lib/cache-directory.ts';
import type { GitSettings, ServiceSettings, Settings } from '../manager/index.ts';
import { createEventLogger, createLogger } from '../reporting/index.ts';
import { parseAllowedKeys } from '../secrets/sops/keys.ts';
import { buildClusterSettings } from './cluster-settings.ts';
import { normalizeAppsPath, parseAuthorFlag, parseDurationFlag } from './flag-values.ts';
import type { GitFlags, RenderFlags, WriteFlags } from './flags.ts';
import { buildGithubAppOptions } from './github-app.ts';
import { createStopSignal, redactor } from './output.ts';
import { buildPrometheusOptions } from './prometheus.ts';
import { readSecret } from './read-secret.ts';
import { parseTenants } from './tenants.ts';

/** `remote` is the URL of the repository that the app files are fetched from, if any. */
export function buildRenderSettings(flags: RenderFlags, remote?: string): ServiceSettings {
  // Files from a remote repository are untrusted, and must not use local repositories as sources.
  const allowLocal = remote === undefined || remote.startsWith('file://') || !remote.split('/')[0]?.includes(':');
  const { caFile, sshKeyFile, knownHostsFile, credentialsFile, helm, kustomize } = flags;
  const refreshMs = parseDurationFlag('source-interval', flags.sourceInterval ?? '5m');
  const cacheDirectory = flags.cacheDir ?? getDefaultCacheDirectory(process.env);
  parseAllowedKeys(flags.sopsKeys);
  const sources = {
    env: process.env,
    cacheDirectory,
    refreshMs,
    credentialsFile,
    caFile,
    sshKeyFile,
    knownHostsFile,
    allowLocal,
  };
  return {
    clusterName: flags.cluster ?? 'default',
    redactor,
    // SOPS keys are configured by variables, so flags and the config file are passed as theirs.
    env: { ...process.env, RUNGS_SOPS_KEYS: flags.sopsKeys, RUNGS_SOPS_PGP_KEY_FILE: flags.sopsPgpKeyFile },
    sources,
    helm,
    kustomize,
    systemNamespace: flags.systemNamespace,
    tenants: parseTenants(flags),
    prometheus: buildPrometheusOptions(flags),
  };
}

export async function buildWriteSettings(
  flags: RenderFlags & Partial<WriteFlags & GitFlags>,
): Promise<Settings & { readonly logger: Logger }> {
  const { takeOver, requireServiceAccount, repo } = flags;
  const logger = await createLogger({ level: flags.logLevel, format: flags.logFormat });
  return {
    ...buildRenderSettings(flags, repo),
    ...buildClusterSettings(flags),
    takeOver,
    requireServiceAccount,
    lockTimeoutMs: parseDurationFlag('lock-timeout', flags.lockTimeout ?? '30s'),
    logger,
    emit: createEventLogger(logger),
    signal: createStopSignal(),
  };
}

/** The API's address is derived from the remote's, so that a token is sent only to the host that issued it. */
function buildGitTokenSource(flags: GitFlags): GitSettings['tokenSource'] {
  const app = buildGithubAppOptions(flags);
  if (!app || !/^https?:\/\//i.test(flags.repo.trim())) return undefined;
  return createGithubAppTokenSource(locateForge({ remote: flags.repo, kind: 'github', env: {} }), app);
}

function buildSigningKey(flags: GitFlags): GitSettings['signingKey'] {
  const { gitSigningKeyFile: file, gitSigningPassphrase, gitSigningPassphraseFile } = flags;
  if (!file) return undefined;
  return {
    file,
    getPassphrase: () => readSecret('git-signing-passphrase', gitSigningPassphrase, gitSigningPassphraseFile),
  };
}

export function buildGitSettings(flags: GitFlags): GitSettings {
  const { branch, statusBranch, caFile, sshKeyFile, knownHostsFile, allowedSignersFile } = flags;
  return {
    url: flags.repo,
    branch,
    statusBranch,
    path: normalizeAppsPath(flags.path ?? 'apps'),
    env: process.env,
    cacheDirectory: flags.cacheDir ?? getDefaultCacheDirectory(process.env),
    get token() {
      return readSecret('git-token', flags.gitToken, flags.gitTokenFile);
    },
    tokenSource: buildGitTokenSource(flags),
    signingKey: buildSigningKey(flags),
    username: flags.gitUsername,
    authScheme: flags.gitAuthScheme,
    author: flags.gitAuthor ? parseAuthorFlag(flags.gitAuthor) : undefined,
    caFile,
    sshKeyFile,
    knownHostsFile,
    allowedSignersFile,
  };
}
