import { LRUCache } from 'lru-cache';
import { isBlankFile } from '../api/files/text.ts';
import { type Directory, isManifestPath } from './common/directory.ts';
import type { PackageVersion, RenderBase } from './common/types.ts';
import { isPlainManifestPath } from './plain-manifests.ts';

/** By content id, because many apps share a package and its manifests can be large. */
const blankness = new LRUCache<string, boolean>({ max: 20_000 });

async function listManifestFiles(base: RenderBase): Promise<readonly Directory[]> {
  if (base.kind === 'kustomize') return base.kustomization.manifestFiles;
  const directory = base.kind === 'chart' ? base.chart.directory : base.directory;
  if (directory === undefined) return [];
  const isChartManifest = (path: string): boolean => /^(templates|crds)\//.test(path) && isManifestPath(path);
  const paths = await directory.listFiles(base.kind === 'chart' ? isChartManifest : isPlainManifestPath);
  return paths.map((path) => directory.getChild(path));
}

async function isBlank(file: Directory): Promise<boolean> {
  const id = (await file.getId()) ?? '';
  let result = blankness.get(id);
  if (result === undefined) {
    const bytes = await file.tree.read(file.path);
    result = bytes !== undefined && isBlankFile(bytes);
    blankness.set(id, result);
  }
  return result;
}

/** The manifests and templates with no content. One that has comments, or that renders nothing, is not among them. */
export async function listBlankFiles({ base, templates }: PackageVersion): Promise<string[]> {
  const files = templates.filter(({ bytes }) => isBlankFile(bytes)).map(({ file }) => file);
  for (const file of await listManifestFiles(base)) {
    if (await isBlank(file)) files.push(file.locate().file);
  }
  return files;
}
