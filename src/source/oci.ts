import type { KeyObject } from 'node:crypto';
import type { ReleaseMetadata } from '../api/package.ts';
import { looksLikeVersion } from '../api/version.ts';
import { getNestedField } from '../lib/json.ts';
import { formatUrl } from './address.ts';
import { unpackChart } from './chart.ts';
import { verifySignature } from './cosign.ts';
import type { FetchResult } from './download-cache.ts';
import type { ChartManifest, OciRepository } from './oci-client.ts';
import { createDownloadLoader, type SourceClients, type VersionProvider } from './provider.ts';
import { parseReleaseMetadata } from './release-metadata.ts';
import { buildVersionList } from './versions.ts';

/** A chart in an OCI registry. Its entries are tags. */
export function createOciProvider(
  { responses, downloads, getOciClient }: SourceClients,
  repo: URL,
  chart: string,
  publicKey?: KeyObject,
): VersionProvider<string> {
  const address = new URL(repo);
  address.pathname = `${repo.pathname}/${chart}`.replace(/\/+/g, '/');
  const repository = getOciClient(address);
  // A download that was cached without verification, or with another key, is not reused.
  const key = [
    'oci',
    address.href,
    ...(publicKey ? [publicKey.export({ type: 'spki', format: 'der' }).toString('base64')] : []),
  ];
  return {
    key,
    emptyMessage: `${formatUrl(address)} has no tag that is a version.`,
    async list(forceRefresh) {
      const tags = await responses.get({ key, forceRefresh, fetch: () => repository.tags() });
      return responses.derive(tags, 'versions', async () =>
        // OCI tags cannot contain `+`, so Helm replaces it with `_`.
        buildVersionList(tags.filter(looksLikeVersion).map((tag) => [tag.replaceAll('_', '+'), tag])),
      );
    },
    readMetadata: (tag) =>
      responses.get({ key: [...key, tag, 'metadata'], fetch: () => fetchMetadata(repository, tag) }),
    open: createDownloadLoader<string, ChartManifest>(downloads, (tag, last) =>
      pullChart(repository, tag, `${formatUrl(address)}:${tag}`, last, publicKey),
    ),
  };
}

export async function pullChart(
  repository: OciRepository,
  tag: string,
  name: string,
  last?: ChartManifest,
  publicKey?: KeyObject,
): Promise<FetchResult<ChartManifest>> {
  const stamp = await repository.manifest(tag, last);
  if (publicKey && stamp.digest !== last?.digest) await verifySignature(repository, stamp.digest, publicKey, name);
  if (stamp.layer === last?.layer) return { stamp };
  return { stamp, files: await unpackChart(await repository.blob(stamp.layer, name), name) };
}

/** `helm push` annotates the manifest with a date. The appVersion is left to the chart, whose download is cached. */
async function fetchMetadata(repository: OciRepository, tag: string): Promise<ReleaseMetadata> {
  const manifest = await repository.readDocument(`manifests/${encodeURIComponent(tag)}`);
  return parseReleaseMetadata(undefined, getNestedField(manifest, 'annotations', 'org.opencontainers.image.created'));
}
