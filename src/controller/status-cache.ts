import type { Listener } from '../api/event.ts';
import type { AppStatus } from '../api/status.ts';
import { isJsonEqual } from '../lib/json.ts';
/** The latest status of every app. Emits one event for each change. */
export class StatusCache {
  readonly #statuses = new Map<string, AppStatus>();
  readonly #published: Map<string, AppStatus>;
  readonly #emit: Listener;

  /** `published` is what the status branch held before this process wrote to it. */
  constructor(published: ReadonlyMap<string, AppStatus>, emit: Listener) {
    this.#published = new Map(published);
    this.#emit = emit;
  }

  list(): AppStatus[] {
    return [...this.#statuses.values()].sort((left, right) => (left.app < right.app ? -1 : 1));
  }

  get(app: string): AppStatus | undefined {
    return this.#statuses.get(app) ?? this.#published.get(app);
  }

  /** The apps on the status branch for which this process has set no status. */
  listUnreported(): string[] {
    return [...this.#published.keys()];
  }

  set(status: AppStatus): void {
    const { app } = status;
    if (isJsonEqual(this.#statuses.get(app), status)) return;
    const before = this.get(app);
    this.#statuses.set(app, status);
    this.#published.delete(app);
    this.#emit({ type: 'status', app, status, before });
  }

  delete(app: string): void {
    if ([this.#statuses.delete(app), this.#published.delete(app)].includes(true)) this.#emit({ type: 'removed', app });
  }
}
