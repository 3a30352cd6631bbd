// GitHub serves the assets of a private repository's release only through its API: the download URL ignores tokens.
import { unescape as percentDecode } from 'node:querystring';
import { getApiUrl } from '../clients/forge/index.ts';
import { getNestedField, getNestedList, type Json } from '../lib/json.ts';
import { formatUrl } from './address.ts';
import { createUnreachableError } from './errors.ts';
import type { HttpClient, HttpRequestOptions, HttpResponse } from './http.ts';

const DOWNLOAD_PATH = /^\/([^/]+\/[^/]+)\/releases\/download\/(.+)\/([^/]+)$/;

export interface ReleaseAsset {
  readonly downloadUrl: URL;
  /** The API URL of the repository's releases. */
  readonly releasesUrl: URL;
  /** Percent-encoded. */
  readonly tag: string;
  readonly name: string;
}

/** Undefined unless `downloadUrl` has the form `/OWNER/REPOSITORY/releases/download/TAG/NAME`. */
export function parseReleaseAssetUrl(downloadUrl: URL): ReleaseAsset | undefined {
  const [, project, tag, name] = DOWNLOAD_PATH.exec(downloadUrl.pathname) ?? [];
  if (!project || !tag || !name) return undefined;
  const releasesUrl = new URL(`${getApiUrl('github', new URL(downloadUrl.origin))}/repos/${project}/releases`);
  return { downloadUrl, releasesUrl, tag: encodeURIComponent(percentDecode(tag)), name: percentDecode(name) };
}

/** GitHub Enterprise Server in private mode redirects to its sign-in page, where github.com responds with 404. */
export function isDownloadRefused({ status, url }: HttpResponse): boolean {
  return [401, 403, 404].includes(status) || url.pathname === '/login';
}

function parseRelease({ body }: HttpResponse): Json | undefined {
  try {
    return JSON.parse(body.toString());
  } catch {
    return undefined;
  }
}

/** Undefined if the API has no such release, as on a server that is not GitHub. */
export async function downloadReleaseAsset(
  http: HttpClient,
  { downloadUrl, releasesUrl, tag, name }: ReleaseAsset,
  { headers, authorization }: HttpRequestOptions,
): Promise<HttpResponse | undefined> {
  const response = await http.get(new URL(`${releasesUrl}/tags/${tag}`), {
    headers: { accept: 'application/vnd.github+json' },
    authorization,
  });
  if (response.status === 404) return undefined;
  if (response.status !== 200) return response;
  const release = parseRelease(response);
  if (release === undefined) return undefined;
  const asset = getNestedList(release, 'assets').find((candidate) => getNestedField(candidate, 'name') === name);
  if (!asset)
    throw createUnreachableError(`The release of ${formatUrl(downloadUrl)} has no asset ${name}.`, 'Check its name.');
  // The URL is built from the ID, so that the response cannot direct the credentials to another host.
  return http.get(new URL(`${releasesUrl}/assets/${Number(getNestedField(asset, 'id'))}`), {
    headers: { ...headers, accept: 'application/octet-stream' },
    authorization,
  });
}
