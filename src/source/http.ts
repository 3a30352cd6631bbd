import type { IncomingHttpHeaders } from 'node:http';
import { type Dispatcher, request } from 'undici';
import { LIMITS } from '../api/limits.ts';
import { ValidationError } from '../api/problem.ts';
import { readLimitedBody } from '../clients/http/body.ts';
import { explainNetworkError } from '../clients/http/dispatcher.ts';
import { parseRetryAfterMs } from '../lib/http-headers.ts';
import { formatUrl } from './address.ts';
import { gunzip } from './archive.ts';
import { createSizeLimitError, createUnreachableError } from './errors.ts';

const REDIRECT_STATUSES = [301, 302, 303, 307, 308];
const MAX_REDIRECTS = 10;
const MAX_RETRY_AFTER_MS = 3_600_000;
/** The total timeout of a download, as a multiple of the idle timeout. */
const TOTAL_TIMEOUT_FACTOR = 10;
/** Error codes of a keep-alive connection that the server closed while it was being reused. */
const CONNECTION_RESET_CODES = ['ECONNRESET', 'UND_ERR_SOCKET', 'EPIPE'];

export interface HttpRequestOptions {
  /** Defaults to GET. */
  readonly method?: 'HEAD';
  readonly headers?: Readonly<Record<string, string | undefined>>;
  /** Called for each redirect, so that credentials are never forwarded to another host. */
  authorization(url: URL): Promise<string | undefined>;
}

export interface HttpResponse {
  /** The final URL, after redirects. */
  readonly url: URL;
  readonly status: number;
  readonly headers: IncomingHttpHeaders;
  /** Empty unless the status is 200. */
  readonly body: Buffer;
}

/** Sends GET and HEAD requests with time and size limits. */
export class HttpClient {
  readonly #dispatcher: Dispatcher;
  readonly #timeoutMs: number;
  /** By origin, the epoch milliseconds until which a 429 response has asked for no request. */
  readonly #retryAt = new Map<string, number>();

  constructor(dispatcher: Dispatcher, timeoutMs: number) {
    this.#dispatcher = dispatcher;
    this.#timeoutMs = timeoutMs;
  }

  /** A network failure rejects with a ValidationError whose `cause` is the original error. */
  async get(url: URL, options: HttpRequestOptions): Promise<HttpResponse> {
    const signal = AbortSignal.timeout(this.#timeoutMs * TOTAL_TIMEOUT_FACTOR);
    try {
      return await this.#followRedirects(url, options, signal).catch((error: unknown) => {
        if (!CONNECTION_RESET_CODES.includes(getErrorCode(error))) throw error;
        return this.#followRedirects(url, options, signal);
      });
    } catch (error) {
      if (error instanceof ValidationError) throw error;
      const reason = signal.aborted ? 'the download took too long.' : explainNetworkError(error);
      throw Object.assign(createUnreachableError(`Cannot reach ${formatUrl(url)}: ${reason}`), { cause: error });
    }
  }

  /** Also aborts in-flight requests. */
  close(): Promise<void> {
    return this.#dispatcher.destroy();
  }

  async #followRedirects(start: URL, options: HttpRequestOptions, signal: AbortSignal): Promise<HttpResponse> {
    let url = start;
    for (let hop = 0; hop <= MAX_REDIRECTS; hop++) {
      if (Date.now() < (this.#retryAt.get(url.origin) ?? 0))
        return { url, status: 429, headers: {}, body: Buffer.alloc(0) };
      const { statusCode, headers, body } = await request(`${url.origin}${url.pathname}${url.search}`, {
        dispatcher: this.#dispatcher,
        method: options.method ?? 'GET',
        headers: { 'user-agent': 'rungs', ...options.headers, authorization: await options.authorization(url) },
        headersTimeout: this.#timeoutMs,
        bodyTimeout: this.#timeoutMs,
        signal,
      });
      if (statusCode === 200) {
        const bytes = await readBody(body, Number(headers['content-length']), start);
        // Some servers label every .tgz as gzip-encoded, while its digest covers the bytes as sent.
        const encoded = options.headers?.['accept-encoding'] && headers['content-encoding'] === 'gzip';
        return { url, status: 200, headers, body: encoded ? await gunzip(bytes, formatUrl(start)) : bytes };
      }
      await body.dump();
      const retryAfterMs = statusCode === 429 && parseRetryAfterMs(headers['retry-after']);
      if (retryAfterMs) this.#retryAt.set(url.origin, Date.now() + Math.min(retryAfterMs, MAX_RETRY_AFTER_MS));
      if (!REDIRECT_STATUSES.includes(statusCode)) return { url, status: statusCode, headers, body: Buffer.alloc(0) };
      url = resolveLocation(url, headers.location);
    }
    throw createUnreachableError(`${formatUrl(start)} redirects more than ${MAX_REDIRECTS} times.`);
  }
}

export function getErrorCode(error: unknown): string {
  return error instanceof Error && 'code' in error ? String(error.code) : '';
}

/** Resolves a Location or Link header against `from`, and rejects a downgrade from HTTPS. */
export function resolveLocation(from: URL, location: string | string[] | undefined): URL {
  const next = typeof location === 'string' ? URL.parse(location, from.href) : null;
  if (next?.protocol === 'https:' || next?.protocol === from.protocol) return next;
  const target = next?.protocol === 'http:' ? `plain HTTP, at ${formatUrl(next)}` : 'an address that is not HTTP';
  throw createUnreachableError(`${formatUrl(from)} redirects to ${target}.`, 'Use an address that stays on HTTPS.');
}

export function assertOk(response: HttpResponse, requestedUrl: URL): HttpResponse {
  if (response.status === 200) return response;
  const { status, url } = response;
  const where =
    url.origin === requestedUrl.origin
      ? formatUrl(requestedUrl)
      : `${formatUrl(requestedUrl)} redirects to ${url.host}, which`;
  const message = `${where} responded with status ${status}.`;
  if (status === 401 || status === 403) {
    throw createUnreachableError(message, `Add or correct the entry for ${url.host} in the credentials file.`);
  }
  if (status === 404)
    throw createUnreachableError(message, 'Check the address and the version. A private one needs credentials.');
  throw createUnreachableError(message);
}

async function readBody(body: Dispatcher.ResponseData['body'], contentLength: number, url: URL): Promise<Buffer> {
  const createError = (): ValidationError =>
    createSizeLimitError(`The download of ${formatUrl(url)}`, LIMITS.downloadBytes);
  if (contentLength > LIMITS.downloadBytes) {
    await body.dump({ limit: 1 });
    throw createError();
  }
  return readLimitedBody(body, LIMITS.downloadBytes, createError);
}
