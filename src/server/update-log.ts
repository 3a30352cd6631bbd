import { randomUUID } from 'node:crypto';
import type { FleetUpdate } from '../api/dashboard.ts';
import type { Fleet } from '../reporting/index.ts';
import { buildAppRow } from './dashboard-views.ts';

const BATCH_MS = 50;
/** A client that is further behind gets a full snapshot. */
const MAX_BATCHES = 1000;

/**
 * Answers polls with the rows that changed since a cursor. Clients poll instead of holding a stream open, because a
 * browser allows only six HTTP/1.1 connections to a host, and because a frozen server then shows as a timeout.
 */
export class UpdateLog {
  readonly #fleet: Fleet;
  /** Distinguishes this process's cursors from those of another replica, or from before a restart. */
  readonly #epoch = randomUUID();
  /** The changed keys of the latest batches, oldest first. */
  readonly #batches: (readonly string[])[] = [];
  #batchCount = 0;

  constructor(fleet: Fleet) {
    this.#fleet = fleet;
    fleet.watch(BATCH_MS, (keys) => {
      this.#batchCount++;
      if (this.#batches.push(keys) > MAX_BATCHES) this.#batches.shift();
    });
  }

  readUpdate(cursor: string): FleetUpdate {
    const keys = this.#listChangedKeys(cursor);
    const entries = keys ? keys.flatMap((key) => this.#fleet.get(key) ?? []) : this.#fleet.list();
    const { source, errors: troubles, reportTimes } = this.#fleet.state;
    return {
      cursor: `${this.#epoch}.${this.#batchCount}`,
      whole: keys === undefined,
      rows: entries.map(buildAppRow),
      removed: keys?.filter((key) => !this.#fleet.get(key)) ?? [],
      source,
      troubles,
      reportTimes,
      localCluster: this.#fleet.localCluster,
    };
  }

  /** Undefined if the changes since `cursor` are not known. */
  #listChangedKeys(cursor: string): string[] | undefined {
    const [epoch, seenCount] = cursor.split('.');
    const missedCount = this.#batchCount - Number(seenCount);
    if (epoch !== this.#epoch || !(missedCount >= 0 && missedCount <= this.#batches.length)) return undefined;
    return [...new Set(this.#batches.slice(this.#batches.length - missedCount).flat())];
  }
}
