import { EventEmitter, once, setMaxListeners } from 'node:events';

/** Starting more in one turn of the event loop would delay the Lease's renewal. */
const MAX_STARTS_PER_TURN = 50;
/** Node's timers overflow after 24 days, and drift from the clock while a machine sleeps. */
const MAX_TIMER_MS = 60 * 60_000;

export interface WorkHandler<Key, Result> {
  /** Must not reject. */
  process(key: Key, signal: AbortSignal): Promise<Result>;
  /** Called once `key` is no longer running. `isDirty`: it was added again meanwhile, and has been requeued. */
  complete(key: Key, result: Result, isDirty: boolean): void;
}

/** Processes different keys concurrently, and each key one run at a time. Adding a key again does not duplicate it. */
export class WorkQueue<Key, Result> {
  readonly #handler: WorkHandler<Key, Result>;
  readonly #queued = new Set<Key>();
  readonly #running = new Map<Key, { readonly abort: AbortController; readonly done: Promise<void> }>();
  readonly #dirty = new Set<Key>();
  readonly #timers = new Map<Key, { readonly dueAt: number; readonly timer: NodeJS.Timeout }>();
  readonly #events = new EventEmitter();
  #isStopped = false;

  constructor(handler: WorkHandler<Key, Result>) {
    this.#handler = handler;
  }

  isRunning(key: Key): boolean {
    return this.#running.has(key);
  }

  add(key: Key): void {
    this.#clearTimer(key);
    if (this.#isStopped) return;
    if (this.#running.has(key)) return void this.#dirty.add(key);
    if (this.#queued.size === 0) setImmediate(() => this.#startQueued());
    this.#queued.add(key);
  }

  /** Adds `key` at `dueAt`, in milliseconds since the epoch, unless it is due sooner. */
  addAt(key: Key, dueAt: number): void {
    if (this.#isStopped || dueAt >= (this.#timers.get(key)?.dueAt ?? Number.POSITIVE_INFINITY)) return;
    this.#clearTimer(key);
    const delayMs = Math.max(dueAt - Date.now(), 0) + 1;
    const fire = (): void => {
      this.#clearTimer(key);
      if (delayMs > MAX_TIMER_MS) this.addAt(key, dueAt);
      else this.add(key);
    };
    this.#timers.set(key, { dueAt, timer: setTimeout(fire, Math.min(delayMs, MAX_TIMER_MS)) });
  }

  /** Aborts the signal of the run that is in progress, if any. */
  abort(key: Key): void {
    this.#running.get(key)?.abort.abort();
  }

  remove(key: Key): void {
    this.#clearTimer(key);
    this.#queued.delete(key);
    this.#dirty.delete(key);
    this.#events.emit('change');
  }

  get isIdle(): boolean {
    return this.#running.size + this.#queued.size + this.#timers.size === 0;
  }

  /** Resolves when no key is running, queued or scheduled, or when the queue stops. */
  async waitUntilIdle(): Promise<void> {
    while (!this.isIdle && !this.#isStopped) await once(this.#events, 'change');
  }

  /** Aborts every run, and resolves when they have ended. */
  async stop(): Promise<void> {
    this.#isStopped = true;
    this.#queued.clear();
    for (const key of this.#timers.keys()) this.#clearTimer(key);
    for (const key of this.#running.keys()) this.abort(key);
    this.#events.emit('change');
    await Promise.all(this.#running.values().map(({ done }) => done));
  }

  #clearTimer(key: Key): void {
    clearTimeout(this.#timers.get(key)?.timer);
    this.#timers.delete(key);
  }

  #startQueued(): void {
    for (const key of this.#queued.values().take(MAX_STARTS_PER_TURN).toArray()) {
      if (!this.#queued.delete(key)) continue;
      const abort = new AbortController();
      // A run may wait for any number of things at once.
      setMaxListeners(0, abort.signal);
      this.#running.set(key, { abort, done: this.#run(key, abort.signal) });
    }
    if (this.#queued.size > 0) setImmediate(() => this.#startQueued());
  }

  async #run(key: Key, signal: AbortSignal): Promise<void> {
    // `process` must see its key as running.
    await Promise.resolve();
    const result = await this.#handler.process(key, signal);
    this.#running.delete(key);
    const isDirty = this.#dirty.delete(key);
    if (isDirty) this.add(key);
    this.#handler.complete(key, result, isDirty);
    this.#events.emit('change');
  }
}
