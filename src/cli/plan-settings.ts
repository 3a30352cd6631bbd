import { resolve } from 'node:path';
import type { ProviderRepository } from '../clients/forge/index.ts';
import { describeCheckout } from '../clients/git/index.ts';
import type { PlanSettings } from '../workflows/plan/index.ts';
import { normalizeAppsPath, parseKubeVersionFlag } from './flag-values.ts';
import type { ForgeFlags } from './forge.ts';
import { buildGitSettings, buildRenderSettings } from './settings.ts';

/** A checkout without a remote may itself be the repository that a cluster syncs from, with the status branch. */
export async function resolveRemoteUrl(flags: Pick<ForgeFlags, 'repo'>, dir: string): Promise<string | undefined> {
  const checkout = await describeCheckout(dir);
  return flags.repo ?? (checkout && (checkout.remoteUrl ?? resolve(dir)));
}

/** The forge token also authenticates git over HTTP, but only if `url` is on the forge's host. */
function getForgeGitToken(provider: ProviderRepository | undefined, url: string | undefined): string | undefined {
  if (typeof provider?.token !== 'function' || !url || !/^https?:/i.test(url)) return undefined;
  const { origin, protocol, host } = new URL(url);
  const api = new URL(provider.api).origin;
  return api === origin || (provider.kind === 'github' && api === `${protocol}//api.${host}`)
    ? provider.token()
    : undefined;
}

export function buildPlanSettings(
  flags: ForgeFlags & { readonly kubeVersion?: string },
  url: string | undefined,
  provider?: ProviderRepository,
): PlanSettings {
  const git = buildGitSettings({ ...flags, repo: url ?? '' });
  return {
    cluster: flags.cluster,
    path: flags.path === undefined ? undefined : normalizeAppsPath(flags.path),
    services: { ...buildRenderSettings(flags, url), kubeVersion: parseKubeVersionFlag(flags.kubeVersion) },
    remote: { ...git, url, token: git.token ?? getForgeGitToken(provider, url) },
  };
}
