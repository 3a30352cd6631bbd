import { expect, test } from 'vitest';
import { formatDuration } from '../../src/lib/duration.ts';

test.each([
  [0, '0s'],
  [2540, '2.5s'],
  [59_960, '1m'],
  [65_400, '1m5s'],
  [5_400_000, '1h30m'],
  [86_400_000, '24h'],
  [Number.NaN, '-'],
])('%d ms reads %s', (ms, text) => {
  expect(formatDuration(ms)).toBe(text);
});
