import { compareParsed, looksLikeVersion, normalizeVersion, type ParsedVersion, parseVersion } from '../api/version.ts';

export function stripBuildMetadata(version: string): string {
  return version.replace(/\+.*/, '');
}

/** A source's versions, each with the entry needed to fetch its files. */
export class VersionList<T> {
  /** Oldest first. */
  readonly versions: readonly string[];
  /** The names that look like versions and cannot be ordered, such as `1.2.3_hotfix`. */
  readonly unordered: readonly string[];
  readonly #byVersion: ReadonlyMap<string, T>;
  readonly #newestBuild = new Map<string, string>();

  constructor(entries: Iterable<readonly [string, T]>, unordered: readonly string[] = []) {
    this.unordered = unordered;
    this.#byVersion = new Map(entries);
    this.versions = [...this.#byVersion.keys()]
      .map((version) => ({ version, parsed: parseVersion(version) as ParsedVersion }))
      .sort((left, right) => compareParsed(left.parsed, right.parsed))
      .map(({ version }) => version);
    for (const version of this.versions) this.#newestBuild.set(stripBuildMetadata(version), version);
  }

  /** A `version` without build metadata matches its newest build. */
  find(version: string): T | undefined {
    const normalized = normalizeVersion(version) ?? version;
    return this.#byVersion.get(normalized) ?? this.#byVersion.get(this.#newestBuild.get(normalized) ?? '');
  }
}

/**
 * Skips names that are not versions. Of two names for one version, such as `1.2` and `v1.2.0`, the more specific wins.
 */
export function buildVersionList<T>(named: readonly (readonly [name: string, entry: T])[]): VersionList<T> {
  const found = new Map<string, readonly [string, T]>();
  for (const [name, entry] of named) {
    const version = normalizeVersion(name);
    if (version === undefined) continue;
    const existingName = found.get(version)?.[0];
    if (existingName === undefined || name.split('.').length > existingName.split('.').length)
      found.set(version, [name, entry]);
  }
  const unordered = named.flatMap(([name]) => (looksLikeVersion(name) && !parseVersion(name) ? name : []));
  return new VersionList(
    [...found].map(([version, [, entry]]) => [version, entry]),
    unordered,
  );
}
