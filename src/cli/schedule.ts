import { validate } from 'node-cron';
import { FatalError } from '../api/problem.ts';

export interface PollFlags {
  readonly interval?: string;
  readonly schedule?: string;
}

export function checkSchedule({ interval, schedule }: PollFlags): void {
  if (schedule === undefined) return;
  if (interval !== undefined)
    throw new FatalError('--interval and --schedule are mutually exclusive. Give one of them.');
  if (!validate(schedule))
    throw new FatalError(
      `--schedule ${JSON.stringify(schedule)} is not a cron expression. Write one like "*/5 * * * *".`,
    );
}
