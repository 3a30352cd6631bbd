import { type AppStatus, isSettled } from '../api/status.ts';

export function getExitCode(statuses: readonly AppStatus[]): number {
  return statuses.every(({ phase }) => isSettled(phase)) ? 0 : 1;
}
