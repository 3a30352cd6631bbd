import { expect, test, vi } from 'vitest';
import { PlanBarrier, waitUntilDeadline } from '../../src/controller/plan-barrier.ts';
import { useFakeTimers } from '../support/fake-timers.ts';

const TIMEOUT_MS = 10_000;
const TIMEOUTS = { allAppsMs: 1000, relatedAppsMs: TIMEOUT_MS };
const isRelated = async (name: string) => !name.startsWith('unrelated');
const { signal } = new AbortController();

useFakeTimers();

/** Returns a function that advances the clock and reports whether the wait has ended. */
function startWaiting(barrier: PlanBarrier, name: string): (delayMs?: number) => Promise<boolean> {
  let isReleased = false;
  void barrier.wait(name, TIMEOUTS, isRelated, signal).then(() => {
    isReleased = true;
  });
  return (delayMs = 0) => vi.advanceTimersByTimeAsync(delayMs).then(() => isReleased);
}

function createBarrier(...names: string[]): PlanBarrier {
  const barrier = new PlanBarrier();
  barrier.expect(names);
  return barrier;
}

test('an app waits until each app of its commit has arrived or is deleted', async () => {
  const barrier = createBarrier('a', 'b', 'c');
  barrier.arrive('a');
  const isReleased = startWaiting(barrier, 'a');
  barrier.arrive('b');
  expect(await isReleased()).toBe(false);
  barrier.delete('c');
  expect(await isReleased()).toBe(true);
  expect(vi.getTimerCount()).toBe(0);
});

test('an app does not wait for the apps of another commit', async () => {
  const barrier = createBarrier('a', 'slow');
  expect(await startWaiting(barrier, 'unchanged')()).toBe(true);
  barrier.expect(['a']);
  barrier.arrive('a');
  expect(await startWaiting(barrier, 'a')()).toBe(true);
});

test('one arrival counts for every commit that expects the app', async () => {
  const barrier = createBarrier('a', 'shared');
  barrier.expect(['b', 'shared']);
  const waits = ['a', 'b'].map((name) => startWaiting(barrier, name));
  for (const name of ['a', 'b', 'shared']) barrier.arrive(name);
  for (const isReleased of waits) expect(await isReleased()).toBe(true);
});

test('the timeout is measured from the commit, so a slow app delays another only once', async () => {
  const barrier = createBarrier('a', 'slow');
  barrier.arrive('a');
  await vi.advanceTimersByTimeAsync(TIMEOUT_MS - 1000);
  const isReleased = startWaiting(barrier, 'a');
  expect(await isReleased(999)).toBe(false);
  expect(await isReleased(1)).toBe(true);
  expect(await startWaiting(barrier, 'a')(1)).toBe(true);
});

test('unrelated apps are waited for until allAppsMs, or until few are pending', async () => {
  const names = Array.from({ length: 21 }, (_, index) => `unrelated-${index}`);
  const barrier = createBarrier('a', ...names);
  barrier.arrive('a');
  const isReleased = startWaiting(barrier, 'a');
  expect(await isReleased(2 * TIMEOUTS.allAppsMs)).toBe(false);
  barrier.arrive('unrelated-0');
  expect(await isReleased()).toBe(true);
});

test('an aborted wait rejects with the reason', async () => {
  const controller = new AbortController();
  const waiting = createBarrier('a', 'slow').wait('a', TIMEOUTS, isRelated, controller.signal);
  controller.abort(new Error('stopped'));
  await expect(waiting).rejects.toThrow('stopped');
});

test('waitUntilDeadline reports whether the promise resolved first, and accepts an infinite deadline', async () => {
  const { promise, resolve } = Promise.withResolvers<void>();
  const results = [Date.now() + 1000, Number.POSITIVE_INFINITY].map((deadline) =>
    waitUntilDeadline(promise, deadline, signal),
  );
  await vi.advanceTimersByTimeAsync(TIMEOUT_MS);
  resolve();
  expect(await Promise.all(results)).toEqual([false, true]);
});
