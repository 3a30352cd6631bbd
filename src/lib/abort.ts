import { setTimeout as sleep } from 'node:timers/promises';

/** Shutdown waits for at most three grace periods, which fits in a Pod's default 30-second termination period. */
const GRACE_PERIOD_MS = 5000;

/** Settles as `promise` does, or rejects with `signal.reason` on abort. For operations that cannot be cancelled. */
export function raceWithSignal<T>(promise: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(signal.reason);
    if (signal.aborted) abort();
    signal.addEventListener('abort', abort);
    void promise.then(resolve, reject).finally(() => signal.removeEventListener('abort', abort));
  });
}

/** Waits for `promise` for at most `timeoutMs`. The timer does not keep the process alive. */
export async function waitForGracePeriod(promise: Promise<unknown>, timeoutMs = GRACE_PERIOD_MS): Promise<void> {
  await Promise.race([promise, sleep(timeoutMs, undefined, { ref: false })]);
}

/** Resolves to true after `delayMs`, or to false as soon as `signal` aborts. Never rejects. */
export function sleepUnlessAborted(delayMs: number, signal: AbortSignal | undefined): Promise<boolean> {
  return sleep(delayMs, true, { signal }).catch(() => false);
}
