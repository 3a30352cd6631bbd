// The app file's `window` and `freeze`.
import { Cron } from 'croner';
import * as z from 'zod';
import type { Freeze } from '../api/app.ts';
import { positiveDuration } from '../api/files/fields.ts';

const MAX_FREEZES = 100;

/** A date, or a timestamp in the forms that YAML defines, with optional seconds. */
const TIMESTAMP =
  /^(?<year>\d{4})-(?<month>\d\d?)-(?<day>\d\d?)(?:(?:T| +)(?<hour>\d\d?):(?<minute>\d\d)(?::(?<second>\d\d(?:\.\d{1,9})?))? *(?:(?<utc>Z|UTC)|(?<sign>[+-])(?<offsetHour>\d\d?)(?::?(?<offsetMinute>\d\d))?)?)?$/i;

function toPredicate(check: (value: string) => unknown): (value: string) => boolean {
  return (value) => {
    try {
      return Boolean(check(value));
    } catch {
      return false;
    }
  };
}

/** `timezone` applies unless `text` has an offset. Throws RangeError for a date that does not exist. */
function parseTimestamp(text: string, timezone: string): { time: Temporal.ZonedDateTime; isDate: boolean } {
  const parts = TIMESTAMP.exec(text)?.groups ?? {};
  const pad = (name: string): string => (parts[name] ?? '0').padStart(2, '0');
  const local = `${parts.year}-${pad('month')}-${pad('day')}T${pad('hour')}:${pad('minute')}:${pad('second')}`;
  const hasOffset = parts.utc !== undefined || parts.sign !== undefined;
  const zone = hasOffset ? `${parts.sign ?? '+'}${pad('offsetHour')}:${pad('offsetMinute')}` : timezone;
  return { time: Temporal.PlainDateTime.from(local).toZonedDateTime(zone), isDate: parts.hour === undefined };
}

const cron = z.string().refine(
  // Croner parses a string with a colon as a single date, not as a schedule.
  toPredicate((pattern) => !pattern.includes(':') && new Cron(pattern).nextRun()),
  'is not a cron schedule with a future occurrence\nWrite minute, hour, day, month and weekday, such as "0 2 * * 6".',
);

const timezone = z.string().refine(
  toPredicate((timeZone) => new Intl.DateTimeFormat('en', { timeZone })),
  'is not a time zone\nUse an IANA name, such as Europe/Berlin or UTC.',
);

const timestamp = z.string().refine(
  toPredicate((text) => parseTimestamp(text, 'UTC')),
  'is not a date or a timestamp\nWrite 2027-11-20, 2027-11-20 18:00 or 2027-11-20T18:00:00+01:00.',
);

export const windowKey = z
  .strictObject({ cron, duration: positiveDuration, timezone: timezone.default('UTC') })
  .optional()
  .describe('When steps may start.');

const freezeEntry = z
  .strictObject({
    from: timestamp.optional().describe('The first day or instant of the freeze. Default: it has begun.'),
    until: timestamp.optional().describe('A date is the last frozen day. A timestamp is the instant at which it ends.'),
    cron: cron.optional().describe('When a recurring freeze begins.'),
    duration: positiveDuration.optional().describe('How long a recurring freeze lasts.'),
    timezone: timezone.default('UTC').describe('For `cron`, dates, and timestamps without an offset.'),
  })
  .transform((entry, context): Freeze => {
    const reject = (message: string, ...path: string[]): never => {
      context.issues.push({ code: 'custom', input: entry, message, path, continue: true });
      return z.NEVER;
    };
    const fix = 'Write {from: 2027-11-20, until: 2027-12-01}, or {cron: "0 18 * * 5", duration: 60h}.';
    if (entry.cron !== undefined || entry.duration !== undefined) {
      if ((entry.from ?? entry.until) !== undefined) return reject(`mixes dates with a schedule\n${fix}`);
      if (entry.cron === undefined) return reject(`has a duration and no cron\n${fix}`);
      if (entry.duration === undefined) return reject(`has a cron and no duration\n${fix}`);
      return { cron: entry.cron, durationMs: entry.duration, timezone: entry.timezone };
    }
    if (entry.until === undefined) return reject(`has neither until nor cron\n${fix}`);
    const from = entry.from === undefined ? 0 : parseTimestamp(entry.from, entry.timezone).time.epochMilliseconds;
    const { time, isDate } = parseTimestamp(entry.until, entry.timezone);
    const until = (isDate ? time.add({ days: 1 }).startOfDay() : time).epochMilliseconds;
    if (until <= from) return reject('is not later than from\nSwap or correct the two.', 'until');
    return { from, until, lastDay: isDate ? time.toPlainDate().toString() : undefined };
  });

export const freezeKey = z
  .union([
    z.array(freezeEntry).max(MAX_FREEZES, `has more than ${MAX_FREEZES} entries\nRemove those that have ended.`),
    freezeEntry,
  ])
  .transform((freezes) => [freezes].flat())
  .optional()
  .describe('When no step may start: {from, until} or {cron, duration}, or a list of them.');
