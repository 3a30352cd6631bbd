import { raceWithSignal } from '../lib/abort.ts';

/** With more apps pending, they are queued and not stuck, and comparing each pair would take longer than waiting. */
const MAX_COMPARED_APPS = 20;

/** Both durations are measured from the commit, so a slow app delays the others once, and never in a later commit. */
export interface BarrierTimeouts {
  /** How long to wait for every app of the commit. */
  readonly allAppsMs: number;
  /** How long to wait for those that may be related. */
  readonly relatedAppsMs: number;
}

/** Apps that are being planned. Any number of other apps can wait for it, each at a constant cost. */
export class PlanBatch<App> {
  readonly #startedAt: number;
  readonly #pending: Map<App, PromiseWithResolvers<void>>;
  /** Resolved when at most MAX_COMPARED_APPS are pending. */
  readonly #fewPending = Promise.withResolvers<void>();
  readonly #allArrived = Promise.withResolvers<void>();

  constructor(apps: readonly App[], startedAt: number) {
    this.#startedAt = startedAt;
    this.#pending = new Map(apps.map((app) => [app, Promise.withResolvers()]));
    if (apps.length <= MAX_COMPARED_APPS) this.#fewPending.resolve();
  }

  get isComplete(): boolean {
    return this.#pending.size === 0;
  }

  arrive(app: App): void {
    this.#pending.get(app)?.resolve();
    this.#pending.delete(app);
    if (this.#pending.size <= MAX_COMPARED_APPS) this.#fewPending.resolve();
    if (this.isComplete) this.#allArrived.resolve();
  }

  async wait(
    { allAppsMs, relatedAppsMs }: BarrierTimeouts,
    isRelated: (other: App) => Promise<boolean>,
    signal: AbortSignal,
  ): Promise<void> {
    const deadline = this.#startedAt + relatedAppsMs;
    if (this.isComplete || Date.now() >= deadline) return;
    if (await waitUntilDeadline(this.#allArrived.promise, this.#startedAt + allAppsMs, signal)) return;
    if (!(await waitUntilDeadline(this.#fewPending.promise, deadline, signal))) return;
    const arrivals = [...this.#pending].map(async ([other, { promise }]) => (await isRelated(other)) && promise);
    await waitUntilDeadline(Promise.all(arrivals), deadline, signal);
  }
}

/** Lets an app wait for the plans of the apps that the same commit changed, since only those can be taking its objects. */
export class PlanBarrier {
  readonly #latestBatches = new Map<string, PlanBatch<string>>();
  readonly #openBatches = new Set<PlanBatch<string>>();

  expect(names: readonly string[]): void {
    if (names.length === 0) return;
    const batch = new PlanBatch(names, Date.now());
    this.#openBatches.add(batch);
    for (const name of names) this.#latestBatches.set(name, batch);
  }

  arrive(name: string): void {
    for (const batch of this.#openBatches) {
      batch.arrive(name);
      if (batch.isComplete) this.#openBatches.delete(batch);
    }
  }

  delete(name: string): void {
    this.arrive(name);
    this.#latestBatches.delete(name);
  }

  async wait(
    name: string,
    timeouts: BarrierTimeouts,
    isRelated: (other: string) => Promise<boolean>,
    signal: AbortSignal,
  ): Promise<void> {
    await this.#latestBatches.get(name)?.wait(timeouts, isRelated, signal);
  }
}

/** Resolves to whether `promise` resolved before `deadline`. Rejects when `signal` aborts. */
export async function waitUntilDeadline(
  promise: Promise<unknown>,
  deadline: number,
  signal: AbortSignal,
): Promise<boolean> {
  const timeout = Promise.withResolvers<boolean>();
  using _timer = Number.isFinite(deadline)
    ? setTimeout(timeout.resolve, Math.max(deadline - Date.now(), 0), false)
    : undefined;
  return await raceWithSignal(Promise.race([promise.then(() => true), timeout.promise]), signal);
}
