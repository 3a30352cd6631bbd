import { expect, test } from 'vitest';
import { parseConfigFile } from '../../src/api/files/config-node.ts';
import { toApp } from '../../src/config/app-file.ts';
import { listLeaderClusters } from '../../src/config/leaders.ts';
import { findNextFreezeStart, findScheduleBlock } from '../../src/upgrade/index.ts';

function parseApp(yaml: string, file = 'apps/web.yaml') {
  return toApp(file, parseConfigFile(`version: 1.0.0\n${yaml}\n`, file, []), () => ({ file }), []);
}

function describeBlock(yaml: string, now: string): string | undefined {
  const block = findScheduleBlock(parseApp(yaml), Date.parse(now));
  return block && `${block.kind} ${block.until && new Date(block.until).toISOString().slice(0, 16)}`;
}

const DATES = '{from: 2027-11-20, until: 2027-12-01}';
const SATURDAYS = 'window: {cron: "0 2 * * 6", duration: 4h}';

test.each([
  [`freeze: [${DATES}]`, '2027-11-19T23:59:59.999Z', undefined],
  [`freeze: [${DATES}]`, '2027-11-20T00:00Z', 'freeze 2027-12-02T00:00'],
  [`freeze: ${DATES}`, '2027-12-01T23:59:59.999Z', 'freeze 2027-12-02T00:00'],
  [`freeze: [${DATES}]`, '2027-12-02T00:00Z', undefined],
  ['freeze: []', '2027-12-02T00:00Z', undefined],
  // This day has 25 hours.
  [
    'freeze: {from: 2027-10-31, until: 2027-10-31, timezone: Europe/Berlin}',
    '2027-10-30T22:00Z',
    'freeze 2027-10-31T23:00',
  ],
  [`freeze: [{from: 2027-11-30, until: 2027-12-05}, ${DATES}]`, '2027-11-21T00:00Z', 'freeze 2027-12-06T00:00'],
  [`freeze: [${DATES}]\n${SATURDAYS}`, '2027-11-21T00:00Z', 'freeze 2027-12-04T02:00'],
  [`freeze: [${DATES}]\n${SATURDAYS}`, '2027-11-18T00:00Z', 'window 2027-12-04T02:00'],
  [`freeze: {until: 2027-11-20 03:00}\n${SATURDAYS}`, '2027-11-18T00:00Z', 'freeze 2027-11-20T03:00'],
  ['freeze: {cron: "0 18 * * 5", duration: 60h}', '2027-11-20T00:00Z', 'freeze 2027-11-22T06:00'],
  ['freeze: {cron: "0 18 * * 5", duration: 60h}', '2027-11-22T06:00Z', undefined],
  ['freeze: {cron: "0 0 * 12 *", duration: 1d}', '2027-12-02T00:00Z', 'freeze 2028-01-01T00:00'],
  // An end that moved with the clock would cause a status commit at each reconcile.
  ['freeze: {cron: "* * * * *", duration: 1h}', '2027-11-20T00:00Z', 'freeze undefined'],
  [`freeze: {cron: "0 0 * * 6", duration: 1d}\n${SATURDAYS}`, '2027-11-18T00:00Z', 'window undefined'],
])('%j at %s gives %s', (yaml, now, expected) => {
  expect(describeBlock(yaml, now)).toBe(expected);
});

test.each([
  ['2027-12-01T08:30:00Z', '08:30'],
  ['"2027-12-01t08:30:00.000z"', '08:30'],
  ['2027-12-01 08:30 UTC', '08:30'],
  ['2027-12-1 8:30', '07:30'],
  ['2027-12-01T08:30:00+05:30', '03:00'],
  ['2027-12-01 08:30:00 -5', '13:30'],
])('until: %s ends at %s UTC, with Berlin as the time zone', (until, expected) => {
  const yaml = `freeze:\n- timezone: Europe/Berlin\n  until: ${until}`;
  expect(describeBlock(yaml, '2027-01-01T00:00Z')).toBe(`freeze 2027-12-01T${expected}`);
});

test('the next freeze is the earliest that has not begun', () => {
  const { freeze } = parseApp(`freeze: [${DATES}, {cron: "0 0 24 12 *", duration: 1d}]`);
  expect(findNextFreezeStart(freeze, Date.parse('2027-11-01'))).toBe(Date.parse('2027-11-20'));
  expect(findNextFreezeStart(freeze, Date.parse('2027-12-05'))).toBe(Date.parse('2027-12-24'));
});

test.each([
  ['freeze:\n- from: 2027-02-30\n  until: 2027-12-01', 3, 'freeze[0].from "2027-02-30" is not a date'],
  ['freeze:\n- from: 2027-02-03\n  until: 01.12.2027', 4, 'is not a date'],
  ['freeze:\n- from: 2027-12-03\n  until: 2027-12-01', 4, 'is not later than from'],
  ['freeze:\n  from: 2027-12-03\n  until: 2027-12-01', 4, 'is not later than from'],
  ['freeze:\n- from: 2027-12-03', 3, 'has neither until nor cron'],
  ['freeze:\n- until: 2027-12-03\n  form: 2027-12-01', 4, 'Unknown key form'],
  ['freeze:\n- cron: "0 0 * * 5"', 3, 'has a cron and no duration'],
  ['freeze:\n- {cron: "61 * * * *", duration: 1h}', 3, 'is not a cron schedule'],
  ['freeze:\n- {from: 2027-12-03, duration: 1h}', 3, 'mixes dates with a schedule'],
  ['freeze:\n- {until: 2027-12-03, timezone: Berlin}', 3, 'is not a time zone'],
  ['freeze: true', 2, 'is not a list'],
  ['approval: always', 2, 'is not true or false'],
  ['after:\n  cluster: []', 3, 'is empty'],
  ['after:\n  cluster:\n  - staging\n  - a/b', 5, 'is not a valid name'],
])('%j is an error in line %i: %s', (yaml, line, text) => {
  expect(parseApp(yaml).problems).toMatchObject([{ at: { line }, message: expect.stringContaining(text) }]);
});

test.each([
  ['base/web.yaml', 'prod', ['staging', '01']],
  ['base/web.yaml', 'staging', []],
  ['clusters/staging/web.yaml', 'staging', ['01']],
])('with a list in %s, cluster %s follows %j', (file, cluster, expected) => {
  expect(listLeaderClusters(parseApp('after: {cluster: [staging, 01, staging]}', file), cluster)).toEqual(expected);
});
