import { join } from 'node:path';
import { FatalError, getErrorMessage } from '../api/problem.ts';
import { getMinor } from '../api/version.ts';
import {
  type CondaPackage,
  findInCache,
  findOnPath,
  getCondaCacheKey,
  type InstallOptions,
  installCondaProgram,
} from './install.ts';
import { installRelease, type Release } from './releases.ts';

export type ServerProgram = 'etcd' | 'kube-apiserver' | 'kube-controller-manager';

export interface FindOptions extends InstallOptions {
  /** A result of `resolveKubernetesRelease`. With it, Kubernetes programs on PATH are not used. */
  readonly kubernetesRelease?: string;
  readonly platform?: NodeJS.Platform;
  readonly arch?: NodeJS.Architecture;
  /** The base URLs of the upstream releases. */
  readonly releaseSites?: { readonly kubernetes: string; readonly etcd: string };
}

export const KUBERNETES_VERSION = '1.34.3';
/** The newest patch of each minor that conda-forge has built. */
const KUBERNETES_RELEASES = ['1.29.4', '1.30.3', '1.31.4', '1.32.3', '1.33.4', KUBERNETES_VERSION];
const ETCD_RELEASE = '3.6.5';
/** conda-forge has no newer etcd. */
const CONDA_ETCD: CondaPackage = { name: 'etcd', version: '3.4.16' };
const RELEASE_SITES = {
  kubernetes: 'https://dl.k8s.io/release',
  etcd: 'https://github.com/etcd-io/etcd/releases/download',
};
const RELEASED_ARCHITECTURES: Partial<Record<NodeJS.Architecture, string>> = {
  x64: 'amd64',
  arm64: 'arm64',
  ppc64: 'ppc64le',
  s390x: 's390x',
};

/** The installable release of the minor of `version`. Patches of one minor serve the same APIs. */
export function resolveKubernetesRelease(version: string): string {
  const release = KUBERNETES_RELEASES.find((candidate) => getMinor(candidate) === getMinor(version));
  if (release) return release;
  throw new FatalError(
    `The sandbox cannot install Kubernetes ${version}. Set --kube-version to one of ${KUBERNETES_RELEASES.map(getMinor).join(', ')}.`,
  );
}

/** A control plane program: from PATH, the cache, conda-forge or its project's release, in that order. */
export async function findProgram(program: ServerProgram, options: FindOptions = {}): Promise<string> {
  const { platform = process.platform, arch = process.arch, kubernetesRelease } = options;
  if (platform === 'win32') throw new FatalError('The sandbox does not run on Windows itself. Run Rungs in WSL 2.');
  const onPath = (program === 'etcd' || kubernetesRelease === undefined) && findOnPath(program, options);
  if (onPath) return onPath;

  const version = kubernetesRelease ?? KUBERNETES_VERSION;
  const conda = program === 'etcd' ? CONDA_ETCD : { name: 'kubernetes-server', version };
  const releasedArch = platform === 'linux' ? RELEASED_ARCHITECTURES[arch] : undefined;
  const release = releasedArch ? describeRelease(program, releasedArch, options) : undefined;
  const cached = findInCache(getCondaCacheKey(conda), options) ?? (release && findInCache(release.entry, options));
  if (cached) return join(cached, 'bin', program);

  const causes: string[] = [];
  const recordFailure = (error: unknown): undefined => {
    options.signal?.throwIfAborted();
    causes.push(getErrorMessage(error));
  };
  const installed =
    (await installCondaProgram(program, conda, options).catch(recordFailure)) ??
    (release && (await installRelease(release, options).catch(recordFailure)));
  if (installed) return installed;

  const missing = `The sandbox needs ${program}, which is not on PATH and could not be installed for ${platform} ${arch}.`;
  throw new FatalError([missing, ...causes, getInstallAdvice(platform)].join('\n'));
}

function describeRelease(program: ServerProgram, arch: string, options: FindOptions): Release {
  const { releaseSites = RELEASE_SITES, kubernetesRelease = KUBERNETES_VERSION } = options;
  if (program === 'etcd') {
    const name = `etcd-v${ETCD_RELEASE}-linux-${arch}`;
    const base = `${releaseSites.etcd}/v${ETCD_RELEASE}`;
    return {
      program,
      entry: name,
      url: `${base}/${name}.tar.gz`,
      checksumUrl: `${base}/SHA256SUMS`,
      archiveDirectory: name,
    };
  }
  const url = `${releaseSites.kubernetes}/v${kubernetesRelease}/bin/linux/${arch}/${program}`;
  return { program, entry: `${program}-v${kubernetesRelease}-linux-${arch}`, url, checksumUrl: `${url}.sha256` };
}

function getInstallAdvice(platform: NodeJS.Platform): string {
  const general =
    'Put etcd, kube-apiserver and kube-controller-manager on PATH, or install micromamba, mamba or conda so that ' +
    'they can come from conda-forge, where it has builds for this machine.';
  if (platform !== 'darwin') return general;
  return (
    `${general}\nKubernetes publishes no servers for macOS, on Intel or Apple silicon. Get etcd with \`brew install etcd\` ` +
    'and build the other two from the Kubernetes source, or run Rungs in a Linux container or virtual machine.'
  );
}
