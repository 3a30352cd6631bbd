export interface BackoffPolicy {
  /** The delay before the first retry. It doubles with each further retry. */
  readonly initialMs: number;
  /** The upper bound of the delay. Unbounded by default. */
  readonly maxMs?: number;
  /** The fraction of the delay, from 0 (the default) to 1, that may be subtracted at random to spread out retries. */
  readonly jitter?: number;
}

/** The exponential backoff delay in milliseconds. `retryCount` is the number of retries so far: 0 gives `initialMs`. */
export function computeBackoffMs(retryCount: number, policy: BackoffPolicy): number {
  const { initialMs, maxMs = Number.POSITIVE_INFINITY, jitter = 0 } = policy;
  // The exponent is capped because 0 * Infinity is NaN.
  return Math.min(maxMs, initialMs * 2 ** Math.min(retryCount, 64)) * (1 - jitter * Math.random());
}
