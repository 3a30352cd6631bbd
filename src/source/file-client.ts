import { type Credentials, formatAuthorization } from './credentials.ts';
import { computeContentDigest } from './digest.ts';
import { downloadReleaseAsset, isDownloadRefused, parseReleaseAssetUrl } from './github-release.ts';
import { assertOk, type HttpClient, type HttpResponse } from './http.ts';

/** The values for a conditional request, and the digest for servers that do not support one. */
export interface CacheValidator {
  readonly digest: string;
  readonly etag?: string;
  readonly modified?: string;
}

interface DownloadedFile {
  readonly bytes: Buffer;
  readonly stamp: CacheValidator;
}

interface FileRequestOptions {
  /** The URL from package.yaml that referenced this file. Defaults to the file's own URL. */
  readonly source?: URL;
  /** Sends `Accept-Encoding: gzip`. */
  readonly compress?: boolean;
}

/** Downloads files over HTTP, with credentials and conditional requests. */
export class FileClient {
  readonly #http: HttpClient;
  readonly #credentials: Credentials;

  constructor(http: HttpClient, credentials: Credentials) {
    this.#http = http;
    this.#credentials = credentials;
  }

  async get(url: URL): Promise<DownloadedFile> {
    return toDownloadedFile(assertOk(await this.#send(url, {}, undefined), url));
  }

  /** Omits `bytes` if the file still matches `last`. */
  async getIfChanged(
    url: URL,
    last: CacheValidator | undefined,
    options: FileRequestOptions = {},
  ): Promise<{ bytes?: Buffer; stamp: CacheValidator }> {
    const response = await this.#send(url, options, last);
    if (last && response.status === 304) return { stamp: last };
    const file = toDownloadedFile(assertOk(response, url));
    return file.stamp.digest === last?.digest ? { stamp: file.stamp } : file;
  }

  async #send(
    url: URL,
    { source = url, compress }: FileRequestOptions,
    last: CacheValidator | undefined,
  ): Promise<HttpResponse> {
    const headers = {
      'accept-encoding': compress ? 'gzip' : undefined,
      'if-none-match': last?.etag,
      'if-modified-since': last?.etag ? undefined : last?.modified,
    };
    const authorization = async (hop: URL): Promise<string | undefined> => {
      const credential = await this.#credentials.find(hop, source);
      return credential && formatAuthorization(credential);
    };
    const response = await this.#http.get(url, { headers, authorization });
    const asset = isDownloadRefused(response) ? parseReleaseAssetUrl(url) : undefined;
    // The credentials of github.com also apply to api.github.com.
    const apiAuthorization = asset && ((await authorization(asset.releasesUrl)) ?? (await authorization(url)));
    if (!asset || !apiAuthorization) return response;
    const authorizeApi = async (hop: URL): Promise<string | undefined> =>
      hop.origin === asset.releasesUrl.origin ? apiAuthorization : authorization(hop);
    return (await downloadReleaseAsset(this.#http, asset, { headers, authorization: authorizeApi })) ?? response;
  }
}

function toDownloadedFile({ body, headers }: HttpResponse): DownloadedFile {
  const modified = headers['last-modified'];
  // Last-Modified has a resolution of one second, so it is unreliable for a file modified in the second of the
  // response.
  const isReliable = Date.parse(headers.date ?? '') > Date.parse(modified ?? '');
  return {
    bytes: body,
    stamp: { digest: computeContentDigest(body), etag: headers.etag, modified: isReliable ? modified : undefined },
  };
}
