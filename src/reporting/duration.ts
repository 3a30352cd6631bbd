import type { CompletedStep } from '../api/status.ts';

/** The time from the step's first attempt until it became healthy. */
export function getStepDurationMs({ started, finished }: CompletedStep): number {
  return Math.max(0, Date.parse(finished) - Date.parse(started));
}
