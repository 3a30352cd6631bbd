import { expect, test, vi } from 'vitest';
import { FairQueue, type FairQueueOptions } from '../../../src/lib/isolation/fair-queue.ts';
import { useFakeTimers } from '../../support/fake-timers.ts';

const STALL_TIMEOUT_MS = 500;

useFakeTimers();

/** A task's owner is the first letter of its name. It runs until `finishTask`. */
function createQueue(options: Partial<FairQueueOptions> = {}) {
  const queue = new FairQueue({ concurrency: 1, stallTimeoutMs: STALL_TIMEOUT_MS, maxRunning: 10, ...options });
  const started = new Map<string, () => void>();
  const addTask = (name: string, signal?: AbortSignal) =>
    queue.add(name.charAt(0), () => new Promise<void>((resolve) => started.set(name, resolve)), signal);
  return {
    queue,
    addTask,
    listStarted: () => [...started.keys()],
    async addTasks(...names: string[]) {
      for (const name of names) void addTask(name);
      await vi.advanceTimersByTimeAsync(0);
    },
    async finishTask(name: string) {
      started.get(name)?.();
      await vi.advanceTimersByTimeAsync(0);
    },
  };
}

test('owners take turns, and each keeps its own order', async () => {
  const { addTasks, finishTask, listStarted } = createQueue();
  await addTasks('a1', 'a2', 'a3', 'a4', 'b1', 'b2');
  expect(listStarted()).toEqual(['a1']);
  for (let count = 0; count < 5; count++) await finishTask(listStarted().at(-1) ?? '');
  expect(listStarted()).toEqual(['a1', 'a2', 'b1', 'a3', 'b2', 'a4']);
});

test('a stalled task releases its slot to other owners only', async () => {
  const { queue, addTasks, finishTask, listStarted } = createQueue();
  await addTasks('a1', 'a2', 'a3', 'b1', 'b2');
  expect(queue.backlogSize).toBe(4);
  await vi.advanceTimersByTimeAsync(STALL_TIMEOUT_MS);
  expect(listStarted()).toEqual(['a1', 'b1']);
  expect(queue.backlogSize).toBe(1);
  await finishTask('b1');
  await finishTask('b2');
  expect(listStarted()).toEqual(['a1', 'b1', 'b2']);
  await finishTask('a1');
  expect(listStarted()).toEqual(['a1', 'b1', 'b2', 'a2']);
});

test('an owner with a stalled task may use the slots that nobody needs', async () => {
  const { addTasks, listStarted } = createQueue({ concurrency: 2 });
  await addTasks('a1');
  await vi.advanceTimersByTimeAsync(STALL_TIMEOUT_MS);
  await addTasks('a2', 'a3');
  expect(listStarted()).toEqual(['a1', 'a2']);
});

test('stalled tasks are limited by maxRunning and canOvercommit', async () => {
  let canOvercommit = false;
  const { queue, addTasks, listStarted } = createQueue({ maxRunning: 3, canOvercommit: () => canOvercommit });
  await addTasks('a', 'b', 'c', 'd');
  await vi.advanceTimersByTimeAsync(10 * STALL_TIMEOUT_MS);
  expect(listStarted()).toEqual(['a']);
  canOvercommit = true;
  queue.dispatch();
  await vi.advanceTimersByTimeAsync(10 * STALL_TIMEOUT_MS);
  expect(listStarted()).toEqual(['a', 'b', 'c']);
});

test('a task that is aborted while queued never starts, and one that fails releases its slot', async () => {
  const { queue, addTask, addTasks, listStarted } = createQueue();
  const failure = Promise.withResolvers<void>();
  const failing = queue.add('a', () => failure.promise);
  const controller = new AbortController();
  const aborted = addTask('b', controller.signal);
  await addTasks('c');
  controller.abort();
  await expect(aborted).rejects.toBe(controller.signal.reason);
  failure.reject(new Error('failed'));
  await expect(failing).rejects.toThrow('failed');
  await vi.advanceTimersByTimeAsync(0);
  expect(listStarted()).toEqual(['c']);
});
