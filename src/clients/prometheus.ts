import type { Dispatcher } from 'undici';
import * as z from 'zod';
import { LIMITS } from '../api/limits.ts';
import { FatalError } from '../api/problem.ts';
import { parseJson } from '../lib/json.ts';
import { readLimitedBody } from './http/body.ts';
import { createDispatcher, type DispatcherOptions, explainNetworkError } from './http/dispatcher.ts';

const MAX_ERROR_LENGTH = 200;

export interface PrometheusOptions extends DispatcherOptions {
  /** The base URL, without credentials. */
  readonly url: string;
  /** The Authorization header. Called for each query, so that a token file can rotate. */
  getAuthorization(): string | undefined;
}

/** A query that gave no number. The message is a clause that quotes no sample, label or credential. */
export class PrometheusError extends Error {
  /** The query itself is wrong, so repeating it cannot succeed. */
  readonly isPermanent: boolean;

  constructor(message: string, isPermanent = false) {
    super(message);
    this.isPermanent = isPermanent;
  }
}

const sample = z.tuple([z.number(), z.string()]);
const successSchema = z.object({
  status: z.literal('success'),
  data: z.discriminatedUnion('resultType', [
    z.object({ resultType: z.literal('scalar'), result: sample }),
    z.object({ resultType: z.literal('vector'), result: z.array(z.object({ value: sample.optional() })) }),
    z.object({ resultType: z.enum(['matrix', 'string']) }),
  ]),
});
/** Other error types quote the labels of series, which are neither stable nor the app's to publish. */
const badQuerySchema = z.object({ errorType: z.literal('bad_data'), error: z.string() });

function parseSampleValue(text: string): number {
  const value = text.trim() === '' ? Number.NaN : Number(text);
  if (Number.isFinite(value)) return value;
  throw new PrometheusError(`the query returned ${/^[+-]Inf$/.test(text) ? text : 'NaN'}`);
}

function parseResponse(status: number, body: unknown): number {
  const badQuery = badQuerySchema.safeParse(body).data;
  if (badQuery)
    throw new PrometheusError(`Prometheus rejected the query: ${badQuery.error.slice(0, MAX_ERROR_LENGTH)}`, true);
  if (status === 401 || status === 403)
    throw new PrometheusError(`Prometheus responded with status ${status}; check --prometheus-token-file`);
  if (status === 422) throw new PrometheusError('Prometheus could not execute the query (status 422)');
  if (status !== 200) throw new PrometheusError(`Prometheus responded with status ${status}`);
  const data = successSchema.safeParse(body).data?.data;
  if (data === undefined) throw new PrometheusError('the response is not a query result; check --prometheus-url');
  if (data.resultType === 'scalar') return parseSampleValue(data.result[1]);
  if (data.resultType !== 'vector')
    throw new PrometheusError(`the query returned a ${data.resultType}, not one number`, true);
  const [series, ...others] = data.result;
  if (series === undefined) throw new PrometheusError('the query returned no data');
  if (others.length > 0) throw new PrometheusError('the query returned several series; aggregate them, as with max()');
  if (series.value === undefined) throw new PrometheusError('the query returned a histogram, not one number', true);
  return parseSampleValue(series.value[1]);
}

/** Runs instant queries. It keeps no connection open between them, so it needs no closing. */
export class PrometheusClient {
  readonly #options: PrometheusOptions;
  #dispatcher?: Promise<Dispatcher>;

  constructor(options: PrometheusOptions) {
    this.#options = options;
  }

  /** The one finite number that `query` returns. Throws a PrometheusError, or the reason of `signal`. */
  async queryValue(query: string, signal?: AbortSignal): Promise<number> {
    const { timeoutMs = LIMITS.checkQuerySeconds * 1000 } = this.#options;
    const url = new URL(this.#options.url);
    url.pathname = `${url.pathname.replace(/\/+$/, '')}/api/v1/query`;
    url.searchParams.set('query', query);
    url.searchParams.set('timeout', `${timeoutMs}ms`);
    this.#dispatcher ??= createDispatcher({ ...this.#options, timeoutMs: undefined });
    const timeout = AbortSignal.timeout(timeoutMs);
    try {
      const { request } = (await import('undici')).default;
      const { statusCode, body } = await request(url, {
        dispatcher: await this.#dispatcher,
        headers: { 'user-agent': 'rungs', authorization: this.#options.getAuthorization() },
        signal: signal ? AbortSignal.any([signal, timeout]) : timeout,
        reset: true,
      });
      const createError = (): Error => new PrometheusError('the response is too large; aggregate the series');
      return parseResponse(statusCode, parseJson(await readLimitedBody(body, LIMITS.checkResponseBytes, createError)));
    } catch (error) {
      signal?.throwIfAborted();
      if (error instanceof PrometheusError) throw error;
      if (timeout.aborted) throw new PrometheusError(`the query timed out after ${timeoutMs / 1000} s`);
      // An unreadable token file or CA file stops only the apps that have a metric check.
      const cause = error instanceof FatalError ? error.message : explainNetworkError(error);
      throw new PrometheusError(`Prometheus cannot be reached: ${cause.replace(/\.$/, '')}`);
    }
  }
}
