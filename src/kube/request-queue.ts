import { setImmediate as yieldToEventLoop } from 'node:timers/promises';
import { FairQueue } from '../lib/isolation/fair-queue.ts';
import { getScope } from '../lib/isolation/scope.ts';

const REQUEST_CONCURRENCY = 24;
/** A request that takes longer, as one behind a webhook that hangs does, no longer counts towards the concurrency. */
const STALL_TIMEOUT_MS = 500;
/** One app can have REQUEST_CONCURRENCY stalled writes, so five such apps leave every slot to the others. */
const MAX_REQUESTS_IN_FLIGHT = 6 * REQUEST_CONCURRENCY;
/** One waiter is admitted this often even if the queue stays full, so that large apps cannot starve the others. */
const MAX_ADMISSION_INTERVAL_MS = 250;

export type AdmissionPriority = 'starting' | 'resuming';

/** Shares the request slots between apps, and applies backpressure to callers that are about to add many requests. */
export class RequestQueue {
  readonly #queue = new FairQueue({
    concurrency: REQUEST_CONCURRENCY,
    stallTimeoutMs: STALL_TIMEOUT_MS,
    maxRunning: MAX_REQUESTS_IN_FLIGHT,
    onSlotRelease: () => this.#scheduleAdmission(),
  });
  readonly #waiters = { resuming: new Set<() => void>(), starting: new Set<() => void>() };
  #lastAdmittedAt = 0;
  #isAdmissionScheduled = false;

  /** An app's reads do not queue behind its stalled writes, because other apps may be waiting for the same list. */
  add<T>(access: 'read' | 'write', request: () => Promise<T>): Promise<T> {
    // undici releases a connection one event loop iteration after its response. An earlier request would open another.
    return this.#queue.add(`${access} ${getScope().owner}`, () => request().finally(yieldToEventLoop));
  }

  /**
   * Resolves, in FIFO order, when fewer than REQUEST_CONCURRENCY requests are pending, not counting those of apps that
   * have stalled. Without this, thousands of operations that start together would share the connections and all exceed
   * their timeouts. Callers that are `resuming` come first, so that few apps are partway through an upgrade at a time.
   */
  waitForCapacity(priority: AdmissionPriority = 'starting'): Promise<void> {
    return new Promise((resolve) => {
      this.#waiters[priority].add(resolve);
      this.#scheduleAdmission();
    });
  }

  #scheduleAdmission(): void {
    const { resuming, starting } = this.#waiters;
    if (this.#isAdmissionScheduled || resuming.size + starting.size === 0) return;
    this.#isAdmissionScheduled = true;
    // By the next event loop iteration, the previously admitted caller has queued its requests.
    setImmediate(() => {
      this.#isAdmissionScheduled = false;
      const waiters = resuming.size > 0 ? resuming : starting;
      const [admit] = waiters;
      const isOverdue = performance.now() - this.#lastAdmittedAt > MAX_ADMISSION_INTERVAL_MS;
      if (admit === undefined || (this.#queue.backlogSize >= REQUEST_CONCURRENCY && !isOverdue)) return;
      waiters.delete(admit);
      this.#lastAdmittedAt = performance.now();
      admit();
      this.#scheduleAdmission();
    });
  }
}
