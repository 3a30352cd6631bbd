import { getEventListeners } from 'node:events';
import { setImmediate } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { raceWithSignal, sleepUnlessAborted, waitForGracePeriod } from '../../src/lib/abort.ts';

const pending = new Promise<never>(() => undefined);

test('raceWithSignal settles as the promise does and removes its listener', async () => {
  const { signal } = new AbortController();
  await expect(raceWithSignal(Promise.resolve(1), signal)).resolves.toBe(1);
  await expect(raceWithSignal(Promise.reject(new Error('failed')), signal)).rejects.toThrow('failed');
  await setImmediate();
  expect(getEventListeners(signal, 'abort')).toEqual([]);
});

test('raceWithSignal rejects with the reason of a signal aborted before or after the call', async () => {
  await expect(raceWithSignal(pending, AbortSignal.abort('before'))).rejects.toBe('before');
  const controller = new AbortController();
  const result = raceWithSignal(pending, controller.signal);
  controller.abort('after');
  await expect(result).rejects.toBe('after');
});

test('waitForGracePeriod returns although the promise is pending', async () => {
  await expect(waitForGracePeriod(pending, 1)).resolves.toBeUndefined();
});

test('sleepUnlessAborted reports whether the delay elapsed', async () => {
  const controller = new AbortController();
  expect(await sleepUnlessAborted(1, controller.signal)).toBe(true);
  const result = sleepUnlessAborted(3_600_000, controller.signal);
  controller.abort();
  expect(await result).toBe(false);
});
