import { expect, test } from 'vitest';
import { buildAppStatus } from '../../src/installation/status.ts';

const SINCE = '2027-01-01T00:00:00.000Z';

test.each([
  [true, undefined],
  [undefined, SINCE],
])('an app is reported as healthy only once Rungs has checked it (adopted: %s)', (adopted, expected) => {
  const parameters = { values: {}, immutable: [], pinned: [], secret: [] };
  const installed = { id: 'a', version: '1.0.0', parameters, adopted, healthySince: SINCE };
  const report = { phase: 'Waiting', message: '' };
  expect(
    buildAppStatus({ name: 'web', installed, report, inventory: [], requests: {}, history: [] }).healthySince,
  ).toBe(expected);
});
