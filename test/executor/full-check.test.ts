import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { listUnverifiedEntries, markVerified } from '../../src/executor/operation/full-check.ts';
import { getEntryKey } from '../../src/installation/index.ts';

const HOUR_MS = 3_600_000;

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

// The informer cache is a fake, because the test has to advance the clock by a day.
test('a verified object is read again after an edit, a new desired digest, or a day', () => {
  const live = { contentVersion: 5 };
  const context = { cache: {}, fullCheckMs: HOUR_MS, objects: { informers: { get: () => live } } };
  const entry = { apiVersion: 'v1', kind: 'ConfigMap', namespace: 'shop', name: 'web', digest: 'a' };
  const verify = (resourceVersion) => markVerified(context, getEntryKey(entry), 'a', { metadata: { resourceVersion } });

  verify('7');
  expect(listUnverifiedEntries(context, [entry])).toEqual([]);
  expect(listUnverifiedEntries(context, [{ ...entry, digest: 'b' }])).toHaveLength(1);
  live.contentVersion = 10;
  expect(listUnverifiedEntries(context, [entry])).toEqual([entry]);

  verify('10');
  vi.advanceTimersByTime(11 * HOUR_MS);
  expect(listUnverifiedEntries(context, [entry])).toEqual([]);
  vi.advanceTimersByTime(13 * HOUR_MS);
  expect(listUnverifiedEntries(context, [entry])).toEqual([entry]);
});
