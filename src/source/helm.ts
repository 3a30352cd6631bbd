import { formatUrl } from './address.ts';
import { unpackChart } from './chart.ts';
import { assertDigest } from './digest.ts';
import type { Download, FetchResult } from './download-cache.ts';
import { createInvalidSourceError, createUnreachableError } from './errors.ts';
import type { CacheValidator } from './file-client.ts';
import { type IndexEntry, isIndex, parseChartVersions, stripUrlCredentials } from './helm-index.ts';
import { pullChart } from './oci.ts';
import { createDownloadLoader, type SourceClients, type VersionProvider } from './provider.ts';

const INDEX = 'index.yaml';

/** A chart in an HTTP Helm repository. All charts of a repository share one download of the index. */
export function createHelmProvider(
  clients: SourceClients,
  repo: URL,
  chart: string,
  pinnedDigests: Readonly<Record<string, string>> = {},
): VersionProvider<IndexEntry> {
  const { responses, downloads, fileClient } = clients;
  const address = new URL(repo);
  address.pathname = repo.pathname.replace(/(\/index\.yaml|\/*)$/, `/${INDEX}`);

  const index: Download<CacheValidator> = {
    key: ['index', address.href],
    async fetch(last) {
      const file = await fileClient.getIfChanged(address, last, { compress: true });
      if (!file.bytes) return file;
      if (isIndex(file.bytes)) return { stamp: file.stamp, files: new Map([[INDEX, stripUrlCredentials(file.bytes)]]) };
      throw createUnreachableError(`${formatUrl(address)} is not the index of a Helm repository.`);
    },
  };

  const download = async (
    { url: listed, digest }: IndexEntry,
    last?: CacheValidator,
  ): Promise<FetchResult<CacheValidator>> => {
    if (last && last.digest === digest) return { stamp: last };
    const url = resolveChartUrl(listed, address);
    if (url.protocol === 'oci:') return pullIndexedChart(clients, url, digest);
    const { bytes, stamp } = await fileClient.getIfChanged(url, digest ? undefined : last, { source: address });
    if (digest) assertDigest(stamp.digest, digest, formatUrl(url), true);
    return { stamp, files: bytes && (await unpackChart(bytes, formatUrl(url))) };
  };

  return {
    key: ['helm', address.href, chart],
    emptyMessage: `${formatUrl(address)} lists no version of ${chart}.`,
    async list(forceRefresh) {
      return responses.derive(await downloads.getRecord({ ...index, forceRefresh }), chart, async () => {
        const { tree } = await downloads.loadContent(index);
        return parseChartVersions((await tree.read(INDEX)) ?? new Uint8Array(), chart, formatUrl(address));
      });
    },
    readMetadata: async ({ metadata = {} }) => metadata,
    open(request) {
      const pinned = pinnedDigests[request.key.at(-1) ?? ''];
      const load = createDownloadLoader<IndexEntry, CacheValidator>(downloads, (entry, last) =>
        download({ ...entry, digest: pinned ?? entry.digest }, last),
      );
      // Another package's pin must not admit an archive that this one would refuse.
      return load(pinned ? { ...request, key: [...request.key, pinned] } : request);
    },
  };
}

function resolveChartUrl(listed: string, index: URL): URL {
  const url = URL.parse(listed, index.href);
  if (!url || !['https:', 'http:', 'oci:'].includes(url.protocol)) {
    throw createInvalidSourceError(
      `${formatUrl(index)} lists this version at an address that is not HTTP or OCI.`,
      "Report this to the repository's maintainer.",
    );
  }
  // As in Helm, a relative URL inherits the repository's query, which may contain an access token.
  if (!URL.canParse(listed) && url.origin === index.origin) url.search ||= index.search;
  return url;
}

/** Pulls a chart that the index lists as `oci://host/path/chart:tag`. */
async function pullIndexedChart(
  { getOciClient }: SourceClients,
  url: URL,
  digest: string | undefined,
): Promise<FetchResult<CacheValidator>> {
  const [path = '', tag = ''] = url.pathname.split(':');
  const repository = getOciClient(new URL(path, url));
  const { files, stamp } = await pullChart(repository, tag.replaceAll('+', '_'), formatUrl(url));
  // The index format does not specify whether `digest` is of the archive or of the manifest.
  if (digest && digest !== stamp.digest) assertDigest(stamp.layer, digest, formatUrl(url));
  return { files, stamp: { digest: digest ?? stamp.layer } };
}
