import { expect, onTestFinished, test, vi } from 'vitest';
import { encodeBasicAuth, parseRetryAfterMs } from '../../src/lib/http-headers.ts';

test('Basic credentials are encoded as in the UTF-8 example of RFC 7617', () => {
  expect(encodeBasicAuth('test', '123£')).toBe('Basic dGVzdDoxMjPCow==');
});

test.each([
  ['120', 120_000],
  ['0', 0],
  ['0.5', 500],
  ['Thu, 01 Jan 2026 00:00:30 GMT', 30_000],
  ['Wed, 31 Dec 2025 00:00:00 GMT', 0],
  ['-1', undefined],
  ['soon', undefined],
  [undefined, undefined],
])('Retry-After %j is a delay of %j ms', (header, expected) => {
  vi.setSystemTime('2026-01-01T00:00:00Z');
  onTestFinished(() => void vi.useRealTimers());
  expect(parseRetryAfterMs(header)).toBe(expected);
});
