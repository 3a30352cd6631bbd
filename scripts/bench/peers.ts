import { findOnPath, installCondaProgram } from '../../src/sandbox/install.ts';

const PEERS = {
  kubectl: { name: 'kubernetes-client', version: '1.34.3' },
  helm: { name: 'kubernetes-helm', version: '4.2.0' },
  kustomize: { name: 'kustomize', version: '5.8.1' },
  flux: { name: 'flux', version: '2.8.8' },
  helmfile: { name: 'helmfile', version: '1.5.2' },
} as const;

export async function findPeerProgram(file: keyof typeof PEERS): Promise<string> {
  const path = (await installCondaProgram(file, PEERS[file])) ?? findOnPath(file);
  if (path) return path;
  throw new Error(`The benchmark needs ${file}. Put it on PATH, or install micromamba so that it can be fetched.`);
}
