// The gate for `window` and `freeze`. They share one, because each moves the time at which the other lets a step start.

import type { ScheduleBlock } from '../../upgrade/index.ts';
import { findNextFreezeStart, findScheduleBlock, getWindowState } from '../../upgrade/index.ts';
import { isRevision } from '../desired/revision.ts';
import { findRollbackRefusal } from '../rollback/reversibility.ts';
import type { Gate, GateRequest } from './gate.ts';

export function formatScheduleBlock({ kind, until, lastDay }: ScheduleBlock): string {
  if (until === undefined)
    return 'Steps are frozen with no end in range: `freeze` covers every upcoming time at which a step could start.';
  const time = new Date(until).toISOString();
  if (kind === 'window' && lastDay === undefined) return `The maintenance window opens at ${time}.`;
  return `A freeze forbids steps${lastDay ? ` through ${lastDay}` : ''}. The next can start at ${time}.`;
}

/** Whether `next` returns from a reversible attempt to the installed revision, as a rollback does. */
function isRevertToInstalled({ record, next, resolved }: GateRequest): boolean {
  return isRevision(record.installed, next, resolved) && findRollbackRefusal(record) === undefined;
}

export const scheduleGate: Gate = {
  check: async (request) =>
    isRevertToInstalled(request) ? undefined : findScheduleBlock(request.resolved.app, Date.now()),
  forecast(request) {
    const { record, resolved, steps, next } = request;
    const { app } = resolved;
    // Neither a revert nor the retry of a step that has begun is held.
    if (steps.length === 1 && (isRevertToInstalled(request) || isRevision(record.attempt, next, resolved))) return [];
    const now = Date.now();
    const state = app.window && getWindowState(app.window, new Date(now));
    const sentences = state
      ? [`Steps start only in its window, which ${state.open ? 'closes' : 'opens'} at ${state.until.toISOString()}.`]
      : [];
    const block = findScheduleBlock(app, now);
    if (block && (block.kind === 'freeze' || block.until !== state?.until.getTime()))
      return [...sentences, formatScheduleBlock({ ...block, kind: 'freeze' })];
    const start = findNextFreezeStart(app.freeze ?? [], now);
    return start ? [...sentences, `Its next freeze begins at ${new Date(start).toISOString()}.`] : sentences;
  },
};
