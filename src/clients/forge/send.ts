import { setTimeout as sleep } from 'node:timers/promises';
import type { Dispatcher } from 'undici';
import { FatalError } from '../../api/problem.ts';
import { computeBackoffMs } from '../../lib/backoff.ts';
import { parseRetryAfterMs } from '../../lib/http-headers.ts';
import { getNestedField } from '../../lib/json.ts';
import { explainNetworkError } from '../http/dispatcher.ts';
import { ForgeError, type ProviderRepository } from './types.ts';

const MAX_ATTEMPTS = 4;
const MAX_REDIRECTS = 3;
const BACKOFF = { initialMs: 500 };
/** GitHub documents a one-minute delay for a secondary rate limit without Retry-After. */
const DEFAULT_RATE_LIMIT_DELAY_MS = 60_000;
const MAX_DELAY_MS = 5 * 60_000;
const MAX_MESSAGE_LENGTH = 500;

interface ForgeRequest {
  readonly method?: string;
  readonly headers?: Record<string, string>;
  readonly body?: unknown;
}

/** Resolves only with a 2xx response. */
export type SendRequest = (url: string, request: ForgeRequest) => Promise<Response>;

interface ForgeResponse {
  readonly status: number;
  readonly headers: Headers;
  readonly text: string;
}

const ADVICE: Readonly<Record<number, string>> = {
  401: 'Check that the token is valid and has not expired.',
  403: 'Give the token write access to pull requests and commit statuses. A job for a fork gets a token that can only read.',
  404: 'Check --forge, --forge-url and the number, and that the token can see the repository.',
};

function extractErrorMessage({ text }: ForgeResponse): string {
  try {
    const body: unknown = JSON.parse(text);
    const parts = ['message', 'error', 'error_description', 'errors'].flatMap((key) => getNestedField(body, key) ?? []);
    return parts
      .map((part) => (typeof part === 'string' ? part : JSON.stringify(part)))
      .join('; ')
      .slice(0, MAX_MESSAGE_LENGTH);
  } catch {
    return 'a response that is not JSON';
  }
}

/** Returns undefined if `response` is not a rate limit error. */
function getRateLimitDelayMs(response: ForgeResponse): number | undefined {
  const { status, headers } = response;
  if (status !== 403 && status !== 429) return undefined;
  const retryAfterMs = parseRetryAfterMs(headers.get('retry-after'));
  if (retryAfterMs !== undefined) return retryAfterMs;
  const getHeader = (name: string): string | null => headers.get(`x-${name}`) ?? headers.get(name);
  const reset = getHeader('ratelimit-reset');
  if (getHeader('ratelimit-remaining') === '0' && reset) return Number(reset) * 1000 - Date.now() + 1000;
  // Only the response body distinguishes a secondary rate limit from a missing permission.
  return status === 429 || /secondary rate limit/i.test(response.text) ? DEFAULT_RATE_LIMIT_DELAY_MS : undefined;
}

/** The transport of every forge client: adds the token, stays on the forge's origin, and retries on rate limits. */
export function createSender(
  repository: ProviderRepository,
  dispatcher: Dispatcher,
  adviceByStatus = ADVICE,
): SendRequest {
  const { origin } = new URL(repository.api);

  async function sendOnce(url: URL, request: ForgeRequest, token: string, redirects = 0): Promise<ForgeResponse> {
    const { method = 'GET', headers, body } = request;
    const authorization = `${repository.kind === 'gitea' ? 'token' : 'Bearer'} ${token}`;
    const rawResponse = await dispatcher.request({
      origin,
      path: url.pathname + url.search,
      method,
      headers: { 'user-agent': 'rungs', ...headers, authorization },
      body: body as string | undefined,
    });
    const pairs = Object.entries(rawResponse.headers).map(([name, value]): [string, string] => [name, String(value)]);
    const response = {
      status: rawResponse.statusCode,
      headers: new Headers(pairs),
      text: await rawResponse.body.text(),
    };
    const location = response.status >= 300 && response.status < 400 ? response.headers.get('location') : null;
    if (location === null) return response;
    const next = new URL(location, origin);
    if (next.origin === origin && redirects < MAX_REDIRECTS) return sendOnce(next, request, token, redirects + 1);
    throw new ForgeError(
      `${origin} redirects to ${next.origin}, which is not followed with the token. Give the forge's own address as --forge-url.`,
      response.status,
    );
  }

  /** A token from a TokenSource can be revoked before it expires, so a 401 is retried once with a new one. */
  async function sendAuthorized(url: URL, request: ForgeRequest): Promise<ForgeResponse> {
    const source = repository.token;
    if (typeof source === 'function') return sendOnce(url, request, source());
    const token = await source.getToken();
    const response = await sendOnce(url, request, token);
    if (response.status !== 401) return response;
    source.invalidateToken(token);
    return sendOnce(url, request, await source.getToken());
  }

  // Only the path and query of `address` are used, because a pagination link may name another host.
  return async (address, request) => {
    const [url, method] = [new URL(address), request.method ?? 'GET'];
    for (let attempt = 1; ; attempt++) {
      const response = await sendAuthorized(url, request).catch((error: unknown) => {
        if (error instanceof FatalError) throw error;
        return new ForgeError(`Cannot reach ${origin}: ${explainNetworkError(error)}`);
      });
      const failed = response instanceof ForgeError;
      if (!failed && response.status < 300) {
        if (response.text === '' || /json/.test(response.headers.get('content-type') ?? '')) {
          return new Response(response.text || null, { status: response.status, headers: response.headers });
        }
        throw new ForgeError(
          `${repository.api} did not respond with JSON. Check --forge and --forge-url.`,
          response.status,
        );
      }
      const rateLimitMs = failed ? undefined : getRateLimitDelayMs(response);
      // A failed POST may have taken effect, so a retry could duplicate a comment.
      const isRetryable =
        failed || response.status >= 500
          ? method !== 'POST'
          : repository.kind === 'gitlab' && response.status === 409 && url.pathname.includes('/statuses/');
      const delayMs = rateLimitMs ?? (isRetryable ? computeBackoffMs(attempt - 1, BACKOFF) : undefined);
      if (delayMs !== undefined && delayMs <= MAX_DELAY_MS && attempt < MAX_ATTEMPTS) {
        await sleep(Math.max(delayMs, 0));
        continue;
      }
      if (failed) throw response;
      const advice =
        rateLimitMs === undefined
          ? (adviceByStatus[response.status] ?? '')
          : `Its rate limit lasts until ${new Date(Date.now() + rateLimitMs).toISOString()}: run again then.`;
      throw new ForgeError(
        `${origin} responded to ${method} ${url.pathname} with ${response.status}: ${extractErrorMessage(response)}. ${advice}`.trim(),
        response.status,
      );
    }
  };
}
