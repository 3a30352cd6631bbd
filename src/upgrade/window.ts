import { Cron } from 'croner';
import type { Window } from '../api/app.ts';

export interface WindowState {
  readonly open: boolean;
  /** When it closes if it is open, else when it next opens. */
  readonly until: Date;
}

/** Overlapping windows may never close. After this many overlaps, `until` is only the time to evaluate again. */
const MAX_OVERLAPS = 16;

const NEVER = '9999-12-31T00:00:00Z';

/** A window opens at wall-clock time in `timezone`, and stays open for `durationMs` of elapsed time. */
export function getWindowState({ cron, durationMs, timezone }: Window, now: Date): WindowState {
  const schedule = new Cron(cron, { timezone });
  const opening = schedule.nextRun(new Date(now.getTime() - durationMs));
  if (opening === null || opening > now) return { open: false, until: opening ?? new Date(NEVER) };
  let closing = opening.getTime() + durationMs;
  for (let overlaps = 0; overlaps < MAX_OVERLAPS; overlaps++) {
    const [latest = opening] = schedule.previousRuns(1, new Date(closing + 1000));
    if (latest.getTime() + durationMs <= closing) break;
    closing = latest.getTime() + durationMs;
  }
  return { open: true, until: new Date(closing) };
}
