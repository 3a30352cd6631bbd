import type { InventoryEntry } from '../../installation/index.ts';
import { getEntryKey, setInventory } from '../../installation/index.ts';
import type { LiveObject } from '../../kube/index.ts';
import { hashManagedFields } from '../../kube/index.ts';
import type { ExecutionContext } from './context.ts';
import { markVerified } from './full-check.ts';
/** A record's inventory by key, while an operation changes it. `flush` passes the changes to the writer. */
export class Inventory {
  readonly #context: ExecutionContext;
  readonly #entries: Map<string, InventoryEntry>;
  #isDirty = false;

  constructor(context: ExecutionContext) {
    this.#context = context;
    this.#entries = new Map(context.writer.record.inventory.map((entry) => [getEntryKey(entry), entry]));
  }

  get(key: string): InventoryEntry | undefined {
    return this.#entries.get(key);
  }

  list(): InventoryEntry[] {
    return [...this.#entries.values()];
  }

  set(entry: InventoryEntry): void {
    this.#entries.set(getEntryKey(entry), entry);
    this.#isDirty = true;
  }

  delete(key: string): void {
    this.#isDirty = this.#entries.delete(key) || this.#isDirty;
  }

  /** Records the API server's response to an apply. */
  confirm(key: string, live: LiveObject): void {
    const entry = this.get(key);
    if (entry) this.set({ ...entry, uid: live.metadata.uid, fields: hashManagedFields(live) });
    markVerified(this.#context, key, entry?.digest, live);
  }

  /** Marks the entries that satisfy `isStale` for pruning. */
  markStale(isStale: (entry: InventoryEntry, key: string) => boolean): void {
    for (const [key, entry] of this.#entries) {
      if (isStale(entry, key))
        this.set({
          ...entry,
          role: 'stale',
          digest: undefined,
          fields: undefined,
          note: undefined,
          takeoverPending: undefined,
        });
    }
  }

  flush(): void {
    if (this.#isDirty) this.#context.writer.update(setInventory, this.list());
    this.#isDirty = false;
  }
}
