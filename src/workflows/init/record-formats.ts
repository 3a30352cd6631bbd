import semver from 'semver';
import manifest from '../../../package.json' with { type: 'json' };
import { ValidationError } from '../../api/problem.ts';
import type { ClusterContext } from '../../installation/index.ts';
import { RECORD_FORMAT } from '../../installation/index.ts';

/** Element N - 1 is the first release that reads record format N. Append one whenever RECORD_FORMAT is incremented. */
const FIRST_RELEASE_BY_FORMAT = ['0.1.0'];

/** Returns undefined if `version` is newer than this release. */
function getMaxRecordFormat(version: string): number | undefined {
  const release = semver.coerce(version) ?? version;
  if (semver.gt(release, manifest.version)) return undefined;
  return FIRST_RELEASE_BY_FORMAT.filter((first) => semver.gte(release, first)).length;
}

/** Image tags are arbitrary, so `tag` counts as a version only within the range of known releases. */
export function parseVersionTag(tag: string | undefined): string | undefined {
  const version = semver.valid(tag);
  return version && getMaxRecordFormat(version) ? version : undefined;
}

/**
 * Throws unless this release and `version`, if known, can read every stored record. Returns the record count. Each Pod
 * repeats the check with its own image before it starts, which covers unknown versions.
 */
export async function checkRecords({ records }: ClusterContext, version?: string): Promise<number> {
  await records.load();
  const readers: [name: string, format: number | undefined, fix: string][] = [
    [`This Rungs, ${manifest.version},`, RECORD_FORMAT, 'Use the release that wrote it, or a newer one.'],
    [`Rungs ${version}`, version ? getMaxRecordFormat(version) : undefined, 'Choose a newer version.'],
  ];
  for (const [name, format = Number.POSITIVE_INFINITY, fix] of readers) {
    const unreadable = records.list().find(({ stored }) => (stored?.format ?? 0) > format);
    if (unreadable === undefined) continue;
    const reads = format === 0 ? 'is older than any release that reads records' : `reads up to format ${format}`;
    const message = `${name} cannot read the record of ${unreadable.name}, which has format ${unreadable.stored?.format}: it ${reads}.`;
    throw new ValidationError({ code: 'Downgrade', message, fix });
  }
  return records.list().length;
}
