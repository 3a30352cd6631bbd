import type { ReconcileResult } from './result.ts';
/** The reverse index of what idle apps wait for: another app's progress, or any object of a kind. */
export class WatchIndex {
  readonly #appsByAwaitedApp = new Map<string, Set<string>>();
  readonly #appsByKind = new Map<string, Set<string>>();
  readonly #changeSequences = new Map<string, number>();
  #sequence = 0;

  /** A logical time, to pass to `register` when the reconcile that starts now has ended. */
  get sequence(): number {
    return this.#sequence;
  }

  /** Returns whether an awaited app has already changed since `startSequence`. */
  register(name: string, { blockedBy = [], watchedKinds = [] }: ReconcileResult, startSequence: number): boolean {
    for (const app of blockedBy) this.#appsByAwaitedApp.getOrInsert(app, new Set()).add(name);
    for (const kind of watchedKinds) this.#appsByKind.getOrInsert(kind, new Set()).add(name);
    return blockedBy.some((app) => (this.#changeSequences.get(app) ?? 0) > startSequence);
  }

  /** Records a change to `name`, and returns the apps that have waited for it since its previous change. */
  takeWaitingApps(name: string): Iterable<string> {
    this.#changeSequences.set(name, ++this.#sequence);
    const waiting = this.#appsByAwaitedApp.get(name);
    this.#appsByAwaitedApp.delete(name);
    return waiting ?? [];
  }

  listWatchingApps(kind: string): Iterable<string> {
    return this.#appsByKind.get(kind) ?? [];
  }

  delete(name: string): void {
    this.#changeSequences.delete(name);
    for (const names of this.#appsByKind.values()) names.delete(name);
  }
}
