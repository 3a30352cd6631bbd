import { LRUCache } from 'lru-cache';
import * as z from 'zod';
import { formatUrl, isLoopback } from './address.ts';
import { type Credentials, formatBasicAuthorization } from './credentials.ts';
import { computeContentDigest, DIGEST, verifyDigest } from './digest.ts';
import { createInvalidSourceError, createSizeLimitError, createUnreachableError } from './errors.ts';
import { assertOk, getErrorCode, type HttpClient, type HttpResponse, resolveLocation } from './http.ts';

const MANIFEST_TYPES = 'application/vnd.oci.image.manifest.v1+json, application/vnd.oci.image.index.v1+json';
const DOCKER_MANIFEST_TYPE = 'application/vnd.docker.distribution.manifest.v2+json';
/** The second media type is from Helm before 3.7. */
const CHART_LAYERS = ['application/vnd.cncf.helm.chart.content.v1.tar+gzip', 'application/tar+gzip'];
const MAX_TAGS = 100_000;
const MAX_PAGES = 2000;
const MAX_INDEX_ENTRIES = 16;
/** Instead of 401, public ECR answers an expired token with 400, and private ECR with 403. */
const EXPIRED_TOKEN_STATUSES = [400, 403];

const tagPage = z.object({ tags: z.array(z.string()).nullish() });
const tokenResponse = z.object({
  token: z.string().optional(),
  access_token: z.string().optional(),
  expires_in: z.number().positive().optional().catch(undefined),
});
const manifest = z.object({
  manifests: z.array(z.object({ digest: z.string().regex(DIGEST) })).default([]),
  layers: z.array(z.object({ mediaType: z.string(), digest: z.string().regex(DIGEST) })).default([]),
});

export interface ChartManifest {
  readonly digest: string;
  /** The digest of the chart's archive. */
  readonly layer: string;
  readonly etag?: string;
}

interface Authorization {
  readonly header: string;
  /** Epoch milliseconds, if the token service sent `expires_in`. */
  readonly expiresAt?: number;
}

/** Returns the client for `oci://host/path/chart`. Clients are cached, so that their bearer tokens are reused. */
export function createOciClientCache(http: HttpClient, credentials: Credentials): (address: URL) => OciRepository {
  const memoMethod = (href: string): OciRepository => new OciRepository(new URL(href), http, credentials);
  const clients = new LRUCache<string, OciRepository>({ max: 1000, memoMethod });
  return (address) => clients.memo(address.href);
}

/** An OCI distribution API client for one chart repository. */
export class OciRepository {
  readonly #http: HttpClient;
  readonly #credentials: Credentials;
  readonly #name: string;
  readonly #path: string;
  /** `/v2/<path>/`, with the userinfo from package.yaml. */
  readonly #base: URL;
  #authorization: Authorization | undefined;

  constructor(address: URL, http: HttpClient, credentials: Credentials) {
    this.#http = http;
    this.#credentials = credentials;
    this.#name = formatUrl(address);
    this.#path = address.pathname.slice(1);
    const host = address.host === 'docker.io' ? 'registry-1.docker.io' : address.host;
    const base = URL.parse(`https://${host}/v2/${this.#path}/`);
    if (!base) throw createInvalidSourceError(`${this.#name} has no valid host.`, 'Correct the address.');
    this.#base = Object.assign(base, { username: address.username, password: address.password });
  }

  async tags(): Promise<string[]> {
    let tags: string[] = [];
    let next: string | undefined = 'tags/list';
    for (let page = 0; next !== undefined; page++) {
      if (tags.length > MAX_TAGS || page > MAX_PAGES)
        throw createSizeLimitError(`The tag list of ${this.#name}`, MAX_TAGS, 'entries');
      const response = this.#assertOk(await this.#get(next));
      tags = tags.concat(parseResponse(response, tagPage).tags ?? []);
      const link = /<([^>]+)>[^,]*\brel="?next\b/.exec(String(response.headers.link))?.[1];
      next = link && resolveLocation(response.url, link).href;
    }
    return tags;
  }

  async manifest(tag: string, last?: ChartManifest): Promise<ChartManifest> {
    const headers = { accept: MANIFEST_TYPES, 'if-none-match': last?.etag };
    const path = `manifests/${encodeURIComponent(tag)}`;
    if (last) {
      // Docker Hub counts a GET against the pull limit, but not a HEAD.
      const head = await this.#get(path, headers, 'HEAD');
      if (head.status === 304) return last;
      if (head.status === 200 && head.headers['docker-content-digest'] === last.digest) return last;
      if (head.status === 429) this.#assertOk(head);
    }
    const response = await this.#get(path, headers);
    if (last && response.status === 304) return last;
    const { body } = this.#assertOk(response);
    const published = response.headers['docker-content-digest'];
    if (typeof published === 'string') verifyDigest(body, published, `The manifest of ${this.#name}:${tag}`);
    const layer = await this.#findChartLayer(response);
    if (!layer)
      throw createInvalidSourceError(`${this.#name}:${tag} is not a Helm chart.`, 'Name what `helm push` published.');
    return { digest: computeContentDigest(body), layer, etag: response.headers.etag };
  }

  /** The manifest or index at `path`, such as `manifests/TAG`. Undefined if it does not exist. */
  async readDocument(path: string): Promise<unknown> {
    const response = await this.#get(path, { accept: `${MANIFEST_TYPES}, ${DOCKER_MANIFEST_TYPE}` });
    return response.status === 404 ? undefined : parseResponse(this.#assertOk(response), z.unknown());
  }

  async blob(digest: string, subject: string): Promise<Buffer> {
    const { body } = this.#assertOk(await this.#get(`blobs/${digest}`));
    verifyDigest(body, digest, subject);
    return body;
  }

  /** Returns the digest of the chart layer in a manifest, or in the first entry of an image index that has one. */
  async #findChartLayer(response: HttpResponse): Promise<string | undefined> {
    const { manifests } = parseResponse(response, manifest);
    if (manifests.length === 0) return getChartLayer(response);
    for (const { digest } of manifests.slice(0, MAX_INDEX_ENTRIES)) {
      const entry = this.#assertOk(await this.#get(`manifests/${digest}`, { accept: MANIFEST_TYPES }));
      verifyDigest(entry.body, digest, `The manifest ${this.#name}@${digest}`);
      const layer = getChartLayer(entry);
      if (layer) return layer;
    }
    return undefined;
  }

  #assertOk(response: HttpResponse): HttpResponse {
    return assertOk(response, response.url.origin === this.#base.origin ? response.url : this.#base);
  }

  async #get(path: string, headers: Record<string, string | undefined> = {}, method?: 'HEAD'): Promise<HttpResponse> {
    if (Date.now() >= (this.#authorization?.expiresAt ?? Infinity)) this.#authorization = undefined;
    const cached = this.#authorization;
    const send = (): Promise<HttpResponse> =>
      this.#http.get(new URL(path, this.#base), {
        method,
        headers,
        authorization: async ({ origin }) => (origin === this.#base.origin ? this.#authorization?.header : undefined),
      });
    let response = await send().catch((error: unknown) => {
      // ERR_SSL_* means that the server does not speak TLS. Certificate errors have other codes and never fall back to
      // HTTP.
      const isPlainHttp = error instanceof Error && getErrorCode(error.cause).startsWith('ERR_SSL_');
      if (!isPlainHttp || !isLoopback(this.#base)) throw error;
      this.#base.protocol = 'http:';
      return send();
    });
    if (cached && EXPIRED_TOKEN_STATUSES.includes(response.status) && response.url.origin === this.#base.origin) {
      // These responses have no challenge; an anonymous request gets one. A concurrent request may have a new token.
      if (this.#authorization === cached) this.#authorization = undefined;
      response = await send();
    }
    // Only the registry's own challenge is answered, never that of a redirect target.
    if (response.status !== 401 || response.url.origin !== this.#base.origin) return response;
    this.#authorization = await this.#authenticate(String(response.headers['www-authenticate']));
    return this.#authorization ? send() : response;
  }

  async #authenticate(challenge: string): Promise<Authorization | undefined> {
    const credential = await this.#credentials.findForRegistry(this.#base);
    const basic = credential && formatBasicAuthorization(credential);
    if (!/\bbearer\s/i.test(challenge)) return basic ? { header: basic } : undefined;

    const getParameter = (name: string): string | undefined =>
      new RegExp(`\\b${name}="([^"]*)"`, 'i').exec(challenge.replace(/^.*?\bbearer\s/i, ''))?.[1];
    const realm = resolveLocation(this.#base, getParameter('realm'));
    if (realm.protocol === 'http:' && !isLoopback(realm)) {
      throw createUnreachableError(
        `${this.#name} requests authentication over plain HTTP, at ${formatUrl(realm)}.`,
        'Serve the token endpoint over HTTPS.',
      );
    }
    const service = getParameter('service');
    if (service) realm.searchParams.set('service', service);
    realm.searchParams.set('scope', getParameter('scope') ?? `repository:${this.#path}:pull`);
    const response = await this.#http.get(realm, {
      authorization: async ({ origin }) => (origin === realm.origin ? basic : undefined),
    });
    // The caller then reports the 401 for the registry host, which is the key in the credentials file.
    if (response.status === 401 || response.status === 403) return undefined;
    const { token, access_token, expires_in } = parseResponse(assertOk(response, realm), tokenResponse);
    return { header: `Bearer ${token ?? access_token}`, expiresAt: expires_in && Date.now() + expires_in * 1000 };
  }
}

function getChartLayer(response: HttpResponse): string | undefined {
  return parseResponse(response, manifest).layers.find(({ mediaType }) => CHART_LAYERS.includes(mediaType))?.digest;
}

function parseResponse<T>({ body, url }: HttpResponse, schema: z.ZodType<T>): T {
  try {
    return schema.parse(JSON.parse(body.toString()));
  } catch {
    throw createUnreachableError(`${formatUrl(url)} did not return a valid OCI distribution API response.`);
  }
}
