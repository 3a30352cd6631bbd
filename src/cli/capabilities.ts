import type { Capabilities } from '../api/capabilities.ts';
import { FatalError } from '../api/problem.ts';
import { LocalGit } from '../clients/git/index.ts';
import type { ServiceSettings } from '../manager/index.ts';
import { openHistory } from '../workflows/plan/index.ts';
import { parseKubeVersionFlag } from './flag-values.ts';
import type { GitFlags } from './flags.ts';
import { resolveRemoteUrl } from './plan-settings.ts';
import { buildGitSettings } from './settings.ts';

/** Short, because `lint` also runs as a pre-commit hook on a machine that is offline. */
const REMOTE_TIMEOUT_MS = 5000;

export type CapabilityFlags = Omit<GitFlags, 'repo' | 'path'> & {
  readonly repo?: string;
  readonly kubeVersion?: string;
};

async function readRecordedCapabilities(
  flags: CapabilityFlags,
  dir: string,
  cluster: string,
): Promise<Capabilities | undefined> {
  const url = await resolveRemoteUrl(flags, dir);
  if (url === undefined) return undefined;
  const local = new LocalGit(dir, process.env);
  const remote = { ...buildGitSettings({ ...flags, repo: url }), timeoutMs: REMOTE_TIMEOUT_MS };
  try {
    const history = await openHistory(local, remote);
    return await Promise.resolve(history.status?.readCapabilities(cluster)).finally(history.close);
  } catch (error) {
    // These commands also work with no status branch, so an unusable remote is not an error.
    if (error instanceof FatalError) return undefined;
    throw error;
  } finally {
    await local.close();
  }
}

/** For `lint` and `render`. The status branch of the checkout at `dir` is read only once something is rendered. */
export function buildCapabilitySettings(
  flags: CapabilityFlags,
  dir: string,
): Pick<ServiceSettings, 'kubeVersion' | 'readCapabilities'> {
  const byCluster = new Map<string, Promise<Capabilities | undefined>>();
  return {
    kubeVersion: parseKubeVersionFlag(flags.kubeVersion),
    readCapabilities: (cluster) =>
      byCluster.getOrInsertComputed(cluster, () => readRecordedCapabilities(flags, dir, cluster)),
  };
}
