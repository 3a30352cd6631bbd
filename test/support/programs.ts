import { type CondaPackage, findOnPath, installCondaProgram } from '../../src/sandbox/install.ts';

interface Pinned extends CondaPackage {
  /** The file's name, where it differs from the row's. */
  readonly file?: string;
}

const PROGRAMS = {
  kubectl: { name: 'kubernetes-client', version: '1.34.3' },
  helm: { name: 'kubernetes-helm', version: '4.2.0' },
  helm3: { name: 'kubernetes-helm', version: '3.19.0', file: 'helm' },
  kustomize: { name: 'kustomize', version: '5.8.1' },
  sops: { name: 'go-sops', version: '3.13.1' },
  'age-keygen': { name: 'age', version: '1.3.1' },
  cosign: { name: 'cosign', version: '3.0.4' },
  gitea: { name: 'gitea', version: '1.25.5' },
  actionlint: { name: 'actionlint', version: '1.7.12' },
  argocd: { name: 'argocd-cli', version: '3.4.3' },
  'redis-server': { name: 'redis-server', version: '8.8.0' },
} satisfies Record<string, Pinned>;

/** The absolute path of a program at its pinned version. PATH comes last, as it may hold any version or a wrapper. */
export async function requireProgram(name: keyof typeof PROGRAMS): Promise<string> {
  const pinned: Pinned = PROGRAMS[name];
  const path = (await installCondaProgram(pinned.file ?? name, pinned)) ?? findOnPath(name);
  if (path) return path;
  throw new Error(
    `This test needs ${name} ${pinned.version}. Put it on PATH, or install micromamba so that the tests can fetch it.`,
  );
}

/**
 * Returns the path of the first of `names` that is installed. If none is, returns undefined for `test.skipIf`, or throws
 * under CI=true, where a skipped test would go unnoticed.
 */
export function findOptionalProgram(...names: readonly string[]): string | undefined {
  const path = names.map((name) => findOnPath(name)).find(Boolean);
  if (path || process.env.CI !== 'true') return path;
  throw new Error(`${names.join(' or ')} is not on PATH, and CI=true forbids skipping. Install it in .ci/run.`);
}
