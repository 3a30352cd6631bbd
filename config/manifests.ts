import { readFileSync } from 'node:fs';

/** The build copies these files next to the bundle, so the relative URL resolves both bundled and unbundled. */
export const MANIFEST_FILES = ['crd.yaml', 'install.yaml'] as const;

export function readManifestFile(fileName: (typeof MANIFEST_FILES)[number]): string {
  return readFileSync(new URL(fileName, import.meta.url), 'utf8');
}
