import { afterEach, expect, test, vi } from 'vitest';
import { computeBackoffMs } from '../../src/lib/backoff.ts';

afterEach(() => vi.restoreAllMocks());

test('the delay doubles from initialMs up to maxMs', () => {
  const delays = [0, 1, 2, 3, 5000].map((retryCount) => computeBackoffMs(retryCount, { initialMs: 50, maxMs: 300 }));
  expect(delays).toEqual([50, 100, 200, 300, 300]);
});

test('an initial delay of zero stays zero after any number of retries', () => {
  expect(computeBackoffMs(5000, { initialMs: 0 })).toBe(0);
});

test('jitter subtracts a random fraction of the capped delay', () => {
  vi.spyOn(Math, 'random').mockReturnValue(0.5);
  expect(computeBackoffMs(10, { initialMs: 100, maxMs: 1000, jitter: 0.5 })).toBe(750);
});
