import type { AppSpec, Freeze } from '../api/app.ts';
import { getWindowState } from './window.ts';

/** Freezes may cover every window, so the search for an opening ends after this many consecutive closed periods. */
const MAX_CLOSED_PERIODS = 64;

export interface ScheduleBlock {
  /** `freeze` if both apply. */
  readonly kind: 'freeze' | 'window';
  /** The first time that is in the window and in no freeze. Undefined if the search found none. */
  readonly until?: number;
  /** When to evaluate the schedule again. */
  readonly requeueAt: number;
  /** The `until` date of the freeze that ends at `until`. */
  readonly lastDay?: string;
}

type Schedule = Pick<AppSpec, 'window' | 'freeze'>;

/** Undefined unless `freeze` applies at `time`. */
function findFreezeEnd(freeze: Freeze, time: number): number | undefined {
  if (!('cron' in freeze)) return freeze.from <= time && time < freeze.until ? freeze.until : undefined;
  const { open, until } = getWindowState(freeze, new Date(time));
  return open ? until.getTime() : undefined;
}

function findClosedPeriod({ window, freeze = [] }: Schedule, time: number): Omit<ScheduleBlock, 'until'> | undefined {
  for (const entry of freeze) {
    const end = findFreezeEnd(entry, time);
    if (end !== undefined)
      return { kind: 'freeze', requeueAt: end, lastDay: 'cron' in entry ? undefined : entry.lastDay };
  }
  const state = window && getWindowState(window, new Date(time));
  return state && !state.open ? { kind: 'window', requeueAt: state.until.getTime() } : undefined;
}

/** Undefined if a step may start at `now`, in milliseconds since the epoch. */
export function findScheduleBlock(schedule: Schedule, now: number): ScheduleBlock | undefined {
  let period = findClosedPeriod(schedule, now);
  if (period === undefined) return undefined;
  const { kind } = period;
  for (let periodCount = 1; periodCount < MAX_CLOSED_PERIODS; periodCount++) {
    const next = findClosedPeriod(schedule, period.requeueAt);
    if (next === undefined) return { ...period, kind, until: period.requeueAt };
    period = next;
  }
  return { kind, requeueAt: period.requeueAt };
}

/** When the next freeze begins, if one does after `now`. */
export function findNextFreezeStart(freezes: readonly Freeze[], now: number): number | undefined {
  const starts = freezes.flatMap((freeze) => {
    if (!('cron' in freeze)) return freeze.from > now ? freeze.from : [];
    const { open, until } = getWindowState(freeze, new Date(now));
    return open ? [] : until.getTime();
  });
  return starts.length > 0 ? Math.min(...starts) : undefined;
}
