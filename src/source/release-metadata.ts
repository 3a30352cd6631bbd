import { posix } from 'node:path';
import { getChild, parseConfigFile } from '../api/files/config-node.ts';
import { decodeText } from '../api/files/text.ts';
import { LIMITS } from '../api/limits.ts';
import type { PackageSource, ReleaseMetadata } from '../api/package.ts';
import { normalizeVersion } from '../api/version.ts';

/** Omits a value that is not a version or a date. Helm writes the year 1 for an unknown date. */
export function parseReleaseMetadata(appVersion: unknown, created: unknown): ReleaseMetadata {
  const releasedAtMs = typeof created === 'string' ? Date.parse(created) : Number.NaN;
  return {
    appVersion: typeof appVersion === 'string' ? normalizeVersion(appVersion) : undefined,
    releasedAtMs: releasedAtMs > 0 ? releasedAtMs : undefined,
  };
}

/** From the source's listing, else from Chart.yaml. A release that is not a chart has only its own version. */
export async function readAppVersion(source: PackageSource, version: string): Promise<string | undefined> {
  const listed = (await source.readMetadata(version)).appVersion;
  if (listed !== undefined) return listed;
  const { tree, directory } = await source.loadRelease(version);
  const file = posix.join(directory ?? '', 'Chart.yaml');
  const bytes = directory === undefined ? undefined : await tree.read(file);
  if (bytes === undefined) return version;
  const node = getChild(parseConfigFile(decodeText(bytes, file, LIMITS.settingsFileBytes), file, []), 'appVersion');
  return node?.kind === 'scalar' ? normalizeVersion(node.text) : undefined;
}
