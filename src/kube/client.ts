import type { Dispatcher } from 'undici';
import { FatalError, getErrorMessage } from '../api/problem.ts';
import { sleepUnlessAborted } from '../lib/abort.ts';
import { computeBackoffMs } from '../lib/backoff.ts';
import { parseRetryAfterMs } from '../lib/http-headers.ts';
import { trackOperation } from '../lib/isolation/scope.ts';
import { canonicalJson } from '../lib/json.ts';
import { ApiError, ClusterUnreachableError } from './api-error.ts';
import type { ClusterOptions } from './credentials.ts';
import { type AdmissionPriority, RequestQueue } from './request-queue.ts';
import type { Transport } from './transport.ts';

/** Slightly longer than the API server's own request timeout of 60 s. */
const REQUEST_TIMEOUT_MS = 65_000;
/** The delays add up to 15 s, which covers a restart of the API server. */
const RECONNECT_BACKOFF = { initialMs: 60 };
const MAX_RECONNECTS = 8;
const MAX_THROTTLED_RETRIES = 30;
const MAX_RETRY_AFTER_SECONDS = 30;

export type Query = Readonly<Record<string, string | number | boolean | undefined>>;

export interface ApiRequest {
  readonly method: 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';
  readonly path: string;
  readonly query?: Query;
  /** A string is sent verbatim, and any other value as JSON. */
  readonly body?: unknown;
  readonly contentType?: string;
  readonly accept?: string;
  readonly signal?: AbortSignal;
  readonly timeoutMs?: number;
  /** For Lease and discovery requests, which a large apply must not starve. */
  readonly bypassQueue?: boolean;
}

type ResponseBody = Dispatcher.ResponseData['body'];

interface Connection {
  readonly transport: Transport;
  readonly queue: RequestQueue;
  readonly onResponse?: (method: string, status: number) => void;
  /** Connection errors are retried only after the first response, so that a wrong address fails at once. */
  hasConnected: boolean;
}

interface ClientOptions {
  readonly impersonate?: string;
  /** Returns the request to send in place of `request`, or throws to refuse it. */
  readonly admit?: (request: ApiRequest) => ApiRequest;
  /** Throws to cancel a write. Called after queueing, immediately before each attempt. */
  readonly beforeWrite?: () => void;
  /** Receives the text of each `Warning` header of a successful response. It may quote the request's secrets. */
  readonly onWarning?: (text: string) => void;
  /** On abort, the client's requests reject with `signal.reason` and are not retried. */
  readonly signal?: AbortSignal;
}

/** A JSON client for the API server, with bounded concurrency and retries on throttling and connection errors. */
export class ApiClient {
  readonly #connection: Connection;
  readonly #options: ClientOptions;

  constructor(connection: Connection, options: ClientOptions = {}) {
    this.#connection = connection;
    this.#options = options;
  }

  get server(): string {
    return this.#connection.transport.origin;
  }

  /** A client that shares this one's connections and request queue. */
  withOptions(options: ClientOptions): ApiClient {
    return new ApiClient(this.#connection, { ...this.#options, ...options });
  }

  request<T>(request: ApiRequest): Promise<T> {
    const { method, path, bypassQueue } = request;
    const send = async (): Promise<T> => {
      using _operation = trackOperation(`the API server (${method} ${path})`);
      return JSON.parse((await this.#sendWithRetry(request, (body) => body.text())) || 'null');
    };
    return bypassQueue ? send() : this.#connection.queue.add(method === 'GET' ? 'read' : 'write', send);
  }

  /** The response as it is, in whichever format `request.accept` negotiated. */
  requestBytes(request: ApiRequest): Promise<{ readonly contentType: string; readonly bytes: Uint8Array }> {
    return this.#connection.queue.add('read', () =>
      this.#sendWithRetry(request, async (body, contentType) => ({ contentType, bytes: await body.bytes() })),
    );
  }

  waitForCapacity(priority: AdmissionPriority): Promise<void> {
    return this.#connection.queue.waitForCapacity(priority);
  }

  /** For long responses, such as watches. Bypasses the request queue. */
  stream(request: ApiRequest): Promise<ResponseBody> {
    return this.#sendWithRetry(request, async (body) => body);
  }

  close(): Promise<void> {
    this.#connection.hasConnected = false;
    return this.#connection.transport.close();
  }

  async #sendWithRetry<T>(
    original: ApiRequest,
    readBody: (body: ResponseBody, contentType: string) => Promise<T>,
  ): Promise<T> {
    const request = this.#options.admit?.(original) ?? original;
    const connection = this.#connection;
    const { signal = this.#options.signal } = request;
    const retryCounts = { disconnected: 0, throttled: 0, unauthorized: 0 };
    for (;;) {
      this.#options.signal?.throwIfAborted();
      let delayMs = 0;
      try {
        const { statusCode, headers, body } = await this.#send({ ...request, signal });
        connection.hasConnected = true;
        connection.onResponse?.(request.method, statusCode);
        if (statusCode < 300) {
          for (const text of parseWarnings(headers.warning)) this.#options.onWarning?.(text);
          return await readBody(body, String(headers['content-type']));
        }
        const error = new ApiError(statusCode, await body.text());
        const isThrottled = statusCode === 429 || (statusCode >= 500 && headers['retry-after']);
        if (statusCode === 401) {
          if (retryCounts.unauthorized++ > 0) throw createUnauthorizedError(this.server);
        } else if (isThrottled && retryCounts.throttled++ < MAX_THROTTLED_RETRIES) {
          const retryAfterMs = Math.min(
            parseRetryAfterMs(headers['retry-after']) || 1000,
            MAX_RETRY_AFTER_SECONDS * 1000,
          );
          delayMs = retryAfterMs * (1 + Math.random() / 4);
        } else throw error;
      } catch (error) {
        if (error instanceof ApiError || error instanceof FatalError || signal?.aborted) throw error;
        if (!connection.hasConnected || retryCounts.disconnected === MAX_RECONNECTS) {
          throw createConnectionError(this.server, error);
        }
        delayMs = computeBackoffMs(retryCounts.disconnected++, RECONNECT_BACKOFF);
      }
      if (!(await sleepUnlessAborted(delayMs, signal))) signal?.throwIfAborted();
    }
  }

  async #send(request: ApiRequest): Promise<Dispatcher.ResponseData> {
    const { method, path, query = {}, body, signal, timeoutMs = REQUEST_TIMEOUT_MS } = request;
    const { transport } = this.#connection;
    const session = await transport.getSession();
    if (method !== 'GET' && query.dryRun === undefined) this.#options.beforeWrite?.();
    const headers: Record<string, string | string[]> = {
      ...session.credentials.headers,
      'user-agent': 'rungs',
      accept: request.accept ?? 'application/json',
    };
    if (body !== undefined) headers['content-type'] = request.contentType ?? 'application/json';
    if (this.#options.impersonate) {
      headers['impersonate-user'] = this.#options.impersonate;
      // The impersonated user must not gain the permissions of the kubeconfig's `as-groups`.
      delete headers['impersonate-group'];
    }
    const search = new URLSearchParams();
    for (const [name, value] of Object.entries(query)) if (value !== undefined) search.set(name, String(value));
    return transport.send(session, {
      path: search.size > 0 ? `${path}?${search}` : path,
      method,
      headers,
      body: body === undefined || typeof body === 'string' ? body : canonicalJson(body),
      signal,
      headersTimeout: timeoutMs,
      bodyTimeout: timeoutMs,
    });
  }
}

/** The API server sends `299 - "text"`, with quotes and backslashes escaped. A proxy may join several with commas. */
function parseWarnings(header: string | string[] = []): string[] {
  const matches = String(header).matchAll(/299 \S+ "((?:[^"\\]|\\.)*)"/g);
  return Array.from(matches, ([, text = '']) => text.replace(/\\(.)/g, '$1'));
}

function createUnauthorizedError(server: string): FatalError {
  return new ClusterUnreachableError(
    `The cluster at ${server} rejected the credentials (401 Unauthorized). Check the kubeconfig's user, or log in again.`,
  );
}

function createConnectionError(server: string, error: unknown): FatalError {
  const cause = getErrorMessage(error instanceof AggregateError ? error.errors[0] : error);
  return new ClusterUnreachableError(
    `Cannot reach the cluster at ${server}: ${cause}. Check that the API server is running, and the kubeconfig's server and certificate.`,
  );
}

export interface ConnectOptions extends ClusterOptions, Pick<Connection, 'onResponse'> {}

export async function createApiClient(options: ConnectOptions): Promise<ApiClient> {
  // Imported lazily, so that offline commands do not load the HTTP and kubeconfig libraries.
  const [{ Transport }, { loadEndpoint }] = await Promise.all([import('./transport.ts'), import('./credentials.ts')]);
  const transport = new Transport(loadEndpoint(options), options.env);
  await transport.getSession();
  return new ApiClient({ transport, queue: new RequestQueue(), onResponse: options.onResponse, hasConnected: false });
}
