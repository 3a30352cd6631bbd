import type { Dispatcher } from 'undici';
import { sleepUnlessAborted } from '../../lib/abort.ts';
import { computeBackoffMs } from '../../lib/backoff.ts';
import { encodeBasicAuth, parseRetryAfterMs } from '../../lib/http-headers.ts';
import type { Batch, Notification, PayloadFormat } from './formats.ts';

const MAX_QUEUE_LENGTH = 1000;
/** With exponential backoff from one second, this tolerates a receiver outage of about 15 minutes. */
const MAX_ATTEMPTS = 11;
const MAX_RETRY_DELAY_MS = 300_000;
const TIMEOUT_MS = 10_000;
const RETRYABLE_STATUS_CODES = [408, 425, 429];

export interface Receiver {
  /** Identifies the receiver in logs, since `url` is a secret. */
  readonly name: string;
  readonly url: URL;
  readonly format: PayloadFormat;
}

export interface DeliveryOptions {
  readonly dispatcher: Dispatcher;
  readonly signal: AbortSignal;
  readonly initialDelayMs: number;
  onResult(result: 'sent' | 'lost', count: number): void;
  onError(message: string): void;
}

interface Failure {
  readonly cause: string;
  readonly permanent?: boolean;
  readonly retryAfterMs?: number;
}

/** Delivers notifications to one receiver in order, with retries. */
export class DeliveryQueue {
  readonly #receiver: Receiver;
  readonly #options: DeliveryOptions;
  readonly #queue: Notification[] = [];
  #inFlightCount = 0;
  #draining = false;
  #overflowed = false;

  constructor(receiver: Receiver, options: DeliveryOptions) {
    this.#receiver = receiver;
    this.#options = options;
  }

  get pending(): number {
    return this.#queue.length + this.#inFlightCount;
  }

  add(notification: Notification): void {
    if (this.#queue.push(notification) > MAX_QUEUE_LENGTH) this.#evictOne();
    if (this.#draining) return;
    this.#draining = true;
    setImmediate(() => void this.#drain());
  }

  /** Evicts the oldest `started` or `finished` notification, or the oldest of any type if there is none. */
  #evictOne(): void {
    const routine = this.#queue.findIndex(({ type }) => type === 'started' || type === 'finished');
    this.#queue.splice(Math.max(0, routine), 1);
    this.#options.onResult('lost', 1);
    if (!this.#overflowed)
      this.#reportError(`has ${MAX_QUEUE_LENGTH} queued notifications, so the oldest are dropped.`);
    this.#overflowed = true;
  }

  async #drain(): Promise<void> {
    while (!this.#options.signal.aborted) {
      const [first, ...rest] = this.#queue.splice(0, this.#receiver.format.batchSize);
      if (first === undefined) break;
      this.#inFlightCount = 1 + rest.length;
      this.#options.onResult(await this.#deliver([first, ...rest]), this.#inFlightCount);
      this.#inFlightCount = 0;
    }
    this.#draining = false;
    this.#overflowed = false;
  }

  async #deliver(batch: Batch): Promise<'sent' | 'lost'> {
    const { signal, initialDelayMs } = this.#options;
    for (let attempt = 1; ; attempt++) {
      const failure = await this.#post(batch);
      if (failure === undefined) return 'sent';
      if (signal.aborted) return 'lost';
      if (failure.permanent || attempt === MAX_ATTEMPTS) {
        this.#reportError(`${failure.cause}. Dropped the notification for ${batch[0].app}: check the receiver's URL.`);
        return 'lost';
      }
      if (attempt === 1) this.#reportError(`${failure.cause}. Retrying.`);
      const backoffMs = computeBackoffMs(attempt - 1, { initialMs: initialDelayMs });
      await sleepUnlessAborted(Math.min(Math.max(backoffMs, failure.retryAfterMs || 0), MAX_RETRY_DELAY_MS), signal);
    }
  }

  /** Redirects are not followed. The response body and error message are never logged: either may contain the URL. */
  async #post(batch: Batch): Promise<Failure | undefined> {
    const { url, format } = this.#receiver;
    const { dispatcher, signal } = this.#options;
    const { body, headers } = format.buildRequest(batch);
    try {
      const [username, password] = [decodeURIComponent(url.username), decodeURIComponent(url.password)];
      const authHeaders = username || password ? { authorization: encodeBasicAuth(username, password) } : {};
      const response = await dispatcher.request({
        origin: url.origin,
        path: url.pathname + url.search,
        method: 'POST',
        headers: { 'content-type': 'application/json', 'user-agent': 'rungs', ...authHeaders, ...headers },
        body,
        signal,
        headersTimeout: TIMEOUT_MS,
      });
      // Only the status code matters. The body is drained, within limits, so that the connection can be reused.
      await response.body.dump({ limit: 64 * 1024, signal: AbortSignal.timeout(TIMEOUT_MS) }).catch(() => undefined);
      const status = response.statusCode;
      if (status < 300) return undefined;
      return {
        cause: `returned HTTP ${status}${status < 400 ? ', and redirects are not followed' : ''}`,
        permanent: status < 500 && !RETRYABLE_STATUS_CODES.includes(status),
        retryAfterMs: parseRetryAfterMs(response.headers['retry-after']),
      };
    } catch (error) {
      return { cause: `cannot be reached (${(error as NodeJS.ErrnoException).code ?? 'no response'})` };
    }
  }

  #reportError(message: string): void {
    this.#options.onError(`${this.#receiver.name} ${message}`);
  }
}
