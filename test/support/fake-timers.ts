import { afterEach, beforeEach, vi } from 'vitest';

/** Fakes timers and the clock in each test of the calling file. */
export function useFakeTimers(): void {
  beforeEach(() => {
    vi.useFakeTimers();
    // Unlike Node's timers, the fake ones lack Symbol.dispose.
    const setFakeTimeout = setTimeout;
    vi.stubGlobal('setTimeout', (...args) => {
      const timer = setFakeTimeout(...args);
      return Object.assign(timer, { [Symbol.dispose]: () => clearTimeout(timer) });
    });
  });

  afterEach(() => {
    vi.unstubAllGlobals();
    vi.useRealTimers();
  });
}
