import type { ReleaseMetadata } from '../api/package.ts';
import type { Credentials } from './credentials.ts';
import type { Content, DownloadCache, FetchResult } from './download-cache.ts';
import type { FileClient } from './file-client.ts';
import type { OciRepository } from './oci-client.ts';
import type { ResponseCache } from './response-cache.ts';
import type { VersionList } from './versions.ts';

/** A request for the files of one version. */
export interface ReleaseRequest<Entry> {
  /** The provider's key, followed by the version. */
  readonly key: readonly string[];
  /** The version's serialized list entry. A change invalidates the cached release. */
  readonly dependency?: string;
  /**
   * Runs `operation` on the version's list entry. If the version is no longer listed, returns `cached` when that is
   * defined.
   */
  withEntry<T>(cached: T | undefined, operation: (entry: Entry) => Promise<T>): Promise<T>;
}

/** One remote source. `Entry` is the metadata that its version list has for each version. */
export interface VersionProvider<Entry> {
  /** The cache key prefix, unique to this source. */
  readonly key: readonly string[];
  /** The error message for an empty version list. */
  readonly emptyMessage: string;
  list(forceRefresh: boolean): Promise<VersionList<Entry>>;
  readMetadata?(entry: Entry): Promise<ReleaseMetadata>;
  open(request: ReleaseRequest<Entry>): Promise<Content>;
}

/** The clients and caches that all providers share. */
export interface SourceClients {
  readonly responses: ResponseCache;
  readonly credentials: Credentials;
  readonly downloads: DownloadCache;
  readonly fileClient: FileClient;
  getOciClient(address: URL): OciRepository;
}

/** Implements `VersionProvider.open` for a source whose releases are downloads. */
export function createDownloadLoader<Entry, CacheValidator>(
  downloads: DownloadCache,
  fetch: (entry: Entry, last: CacheValidator | undefined) => Promise<FetchResult<CacheValidator>>,
): VersionProvider<Entry>['open'] {
  return ({ key, dependency, withEntry }) =>
    downloads.loadContent<CacheValidator>({
      key,
      dependency,
      fetch: (last) => withEntry(last && { stamp: last }, (entry) => fetch(entry, last)),
    });
}
