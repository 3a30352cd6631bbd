import { expect, test, vi } from 'vitest';
import { InformerCache } from '../../src/kube/informer-cache.ts';
import { useFakeTimers } from '../support/fake-timers.ts';

useFakeTimers();

test.each(['healthy', undefined])(
  'a check that spans the deadline is followed by one more, which returns %s',
  async (result) => {
    const deadline = Date.now() + 1000;
    const check = vi.fn(async () => result).mockImplementationOnce(async () => void vi.setSystemTime(deadline + 1));
    const { signal } = new AbortController();
    const waiting = new InformerCache(undefined, undefined).waitUntil([], check, { deadline, signal });
    await vi.runAllTimersAsync();
    expect(await waiting).toBe(result);
    expect(check).toHaveBeenCalledTimes(2);
  },
);
