import { existsSync } from 'node:fs';
import { cp, mkdir, readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { extract } from 'tar';
import type { CatalogEntry } from '../../src/api/catalog.ts';
import { looksLikeVersion, normalizeVersion } from '../../src/api/version.ts';

/** Paths by version: `CHART-VERSION.tgz` in `directory` or `directory/ENTRY`, and `directory/ENTRY/VERSION/`. */
async function findReleases({ name, pkg }: CatalogEntry, directory: string): Promise<[string, string][]> {
  const chart = pkg.source.kind === 'helm' ? pkg.source.chart : name;
  const archivePattern = new RegExp(`^(?:${RegExp.escape(chart)}|${RegExp.escape(name)})-(v?\\d.*)\\.tgz$`);
  const releases: [string, string][] = [];
  for (const parent of [directory, join(directory, name)].filter((path) => existsSync(path))) {
    for (const fileName of await readdir(parent)) {
      const isVersionDirectory = parent !== directory && looksLikeVersion(fileName) && !fileName.endsWith('.tgz');
      const version = normalizeVersion(isVersionDirectory ? fileName : (archivePattern.exec(fileName)?.[1] ?? ''));
      if (version) releases.push([version, join(parent, fileName)]);
    }
  }
  return releases;
}

/** Copies the entry's releases from `directories` into `packageDirectory`, as version directories, and returns those. */
export async function copyReleases(
  entry: CatalogEntry,
  directories: readonly string[],
  packageDirectory: string,
): Promise<string[]> {
  const releases = new Map((await Promise.all(directories.map((directory) => findReleases(entry, directory)))).flat());
  for (const [version, path] of releases) {
    const cwd = join(packageDirectory, version);
    await mkdir(cwd, { recursive: true });
    if (path.endsWith('.tgz')) await extract({ file: path, cwd, strip: 1 });
    else await cp(path, cwd, { recursive: true, dereference: true });
  }
  return [...releases.keys()].map((version) => join(packageDirectory, version));
}
