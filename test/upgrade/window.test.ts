import { expect, it } from 'vitest';
import { getWindowState } from '../../src/upgrade/index.ts';

const HOUR = 3_600_000;

// In 2025, Berlin's clocks went from 02:00 to 03:00 on 30 March, and from 03:00 back to 02:00 on 26 October.
it.each([
  ['is closed just before it opens', '0 2 * * 6', 4, '2025-01-04T00:59:59.999', false, '2025-01-04T01:00'],
  ['is open as it opens', '0 2 * * 6', 4, '2025-01-04T01:00', true, '2025-01-04T05:00'],
  ['is open just before it closes', '0 2 * * 6', 4, '2025-01-04T04:59:59.999', true, '2025-01-04T05:00'],
  ['is closed as it closes', '0 2 * * 6', 4, '2025-01-04T05:00', false, '2025-01-11T01:00'],
  ['follows summer time', '0 2 * * 6', 4, '2025-03-29T12:00', false, '2025-04-05T00:00'],
  ['lasts its duration when an hour is lost', '0 1 * * 0', 4, '2025-03-30T03:30', true, '2025-03-30T04:00'],
  ['lasts its duration when an hour repeats', '0 1 * * 0', 4, '2025-10-26T02:30', true, '2025-10-26T03:00'],
  ['opens at a time that the clocks skip', '0 2 * * 0', 1, '2025-03-30T01:30', true, '2025-03-30T02:00'],
  ['opens at the first of a repeated time', '0 2 * * 0', 0.5, '2025-10-26T00:10', true, '2025-10-26T00:30'],
  ['does not open again at the second', '0 2 * * 0', 0.5, '2025-10-26T01:10', false, '2025-11-02T01:00'],
  ['is not lengthened by the second', '0 2 * * 0', 4, '2025-10-26T00:10', true, '2025-10-26T04:00'],
  ['stays open through openings that touch', '0 0 * * 6,0', 24, '2025-01-04T10:00', true, '2025-01-05T23:00'],
  ['never opens on a date that does not exist', '0 0 31 2 *', 1, '2025-01-04T10:00', false, '9999-12-31T00:00'],
])('a window %s', (_, cron, hours, now, open, until) => {
  const state = getWindowState({ cron, durationMs: hours * HOUR, timezone: 'Europe/Berlin' }, new Date(`${now}Z`));
  expect(state).toEqual({ open, until: new Date(`${until}Z`) });
});

it('gives a time to evaluate again for a window that never closes', () => {
  const now = new Date('2025-01-04T10:00Z');
  const { open, until } = getWindowState({ cron: '* * * * *', durationMs: HOUR, timezone: 'UTC' }, now);
  expect(open).toBe(true);
  expect(until.getTime()).toBeGreaterThan(now.getTime() + HOUR);
});
