import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { WorkQueue } from '../../src/controller/work-queue.ts';

const HOUR_MS = 3_600_000;

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

/** Each run lasts until the test calls its `finish`. */
function createQueue(onComplete = (_key: string): void => undefined) {
  const runs: { key: string; signal: AbortSignal; finish(result?: string): void }[] = [];
  const completions: unknown[] = [];
  const queue = new WorkQueue<string, string>({
    process: (key, signal) => new Promise((finish) => runs.push({ key, signal, finish })),
    complete(key, result, isDirty) {
      completions.push({ key, result, isDirty });
      onComplete(key);
    },
  });
  return { queue, runs, completions, listStartedKeys: () => runs.map(({ key }) => key) };
}

function flush(): Promise<unknown> {
  return vi.advanceTimersByTimeAsync(5);
}

test('different keys run concurrently, and a queued key is not duplicated', async () => {
  const { queue, listStartedKeys } = createQueue();
  for (const key of ['a', 'b', 'a']) queue.add(key);
  await flush();
  expect(listStartedKeys()).toEqual(['a', 'b']);
  expect(['a', 'c'].map((key) => queue.isRunning(key))).toEqual([true, false]);
});

test('a key that is added while running runs once more, after that run', async () => {
  const { queue, runs, completions } = createQueue();
  queue.add('a');
  await flush();
  queue.add('a');
  queue.add('a');
  await flush();
  expect(runs).toHaveLength(1);
  runs[0].finish('first');
  await flush();
  runs[1].finish('second');
  await flush();
  expect(completions).toEqual([
    { key: 'a', result: 'first', isDirty: true },
    { key: 'a', result: 'second', isDirty: false },
  ]);
  expect(queue.isIdle).toBe(true);
});

test('many keys start in order, over several turns of the event loop', async () => {
  vi.useRealTimers();
  const { queue, runs, listStartedKeys } = createQueue();
  const keys = Array.from({ length: 120 }, (_, index) => String(index));
  for (const key of keys) queue.add(key);
  await new Promise(setImmediate);
  expect(runs).toHaveLength(50);
  await expect.poll(listStartedKeys).toEqual(keys);
});

test.each([
  [1000, 5000],
  [5000, 1000],
])('a key scheduled after %i ms and %i ms runs once, at the earlier time', async (...delays) => {
  const { queue, runs } = createQueue();
  for (const delayMs of delays) queue.addAt('a', Date.now() + delayMs);
  await vi.advanceTimersByTimeAsync(999);
  expect(runs).toHaveLength(0);
  await flush();
  runs[0].finish();
  await flush();
  expect(queue.isIdle).toBe(true);
});

test.each([20, 30 * 24])('a key scheduled %i hours ahead runs once, at its time', async (hours) => {
  const { queue, runs } = createQueue();
  queue.addAt('a', Date.now() + hours * HOUR_MS);
  await vi.advanceTimersByTimeAsync(hours * HOUR_MS - 1000);
  expect(runs).toHaveLength(0);
  await vi.advanceTimersByTimeAsync(2000);
  expect(runs).toHaveLength(1);
});

test('adding a key cancels its timer', async () => {
  const { queue, runs } = createQueue();
  queue.addAt('a', Date.now() + HOUR_MS);
  queue.add('a');
  await flush();
  runs[0].finish();
  await flush();
  expect(queue.isIdle).toBe(true);
});

test('a removed key does not run, whether it was queued, scheduled or dirty', async () => {
  const { queue, runs, listStartedKeys } = createQueue();
  queue.add('dirty');
  await flush();
  queue.add('dirty');
  queue.add('queued');
  queue.addAt('scheduled', Date.now() + 1000);
  for (const key of ['dirty', 'queued', 'scheduled']) queue.remove(key);
  runs[0].finish();
  await vi.advanceTimersByTimeAsync(HOUR_MS);
  expect(listStartedKeys()).toEqual(['dirty']);
});

test('aborting a key affects only its current run', async () => {
  const { queue, runs } = createQueue();
  queue.add('a');
  queue.add('b');
  await flush();
  queue.abort('a');
  queue.add('a');
  runs[0].finish();
  await flush();
  expect(runs.map(({ key, signal }) => [key, signal.aborted])).toEqual([
    ['a', true],
    ['b', false],
    ['a', false],
  ]);
});

test('the queue is not idle while a completed run has scheduled a retry', async () => {
  const { queue, runs } = createQueue((key) => void (runs.length === 1 && queue.addAt(key, Date.now() + 1000)));
  const onIdle = vi.fn();
  queue.add('a');
  void queue.waitUntilIdle().then(onIdle);
  await flush();
  runs[0].finish();
  await vi.advanceTimersByTimeAsync(2000);
  expect(onIdle).not.toHaveBeenCalled();
  runs[1].finish();
  await flush();
  expect(onIdle).toHaveBeenCalledOnce();
});

test('stopping aborts the runs, waits for them, and starts no other', async () => {
  const { queue, runs, listStartedKeys } = createQueue();
  queue.add('running');
  await flush();
  queue.add('running');
  queue.add('queued');
  queue.addAt('scheduled', Date.now() + 1000);
  const onStopped = vi.fn();
  void queue.stop().then(onStopped);
  queue.add('late');
  await queue.waitUntilIdle();
  await flush();
  expect(runs[0].signal.aborted).toBe(true);
  expect(onStopped).not.toHaveBeenCalled();
  runs[0].finish();
  await vi.advanceTimersByTimeAsync(HOUR_MS);
  expect(onStopped).toHaveBeenCalledOnce();
  expect(listStartedKeys()).toEqual(['running']);
});
