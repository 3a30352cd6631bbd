import { expect, test } from 'vitest';
import { confirmElapsedSoaks } from '../../src/controller/confirm-soaks.ts';
import { buildAppStatus, createInstallation, recordHealth } from '../../src/installation/index.ts';

const HOUR_MS = 3_600_000;
const START = Date.parse('2027-01-01T00:00:00Z');
const AWAITED = [1, 4].map((hours) => ({ cluster: 'staging', version: '1.2.0', soakMs: hours * HOUR_MS }));
const formatHour = (hour: number): string => new Date(START + hour * HOUR_MS).toISOString();

function createLeader() {
  const installed = { version: '1.2.0', healthySince: formatHour(0), parameters: { values: {}, pinned: [] } };
  const writer = {
    record: { ...createInstallation('web', 'web.yaml', { repository: '', path: '' }), installed },
    update(transition, ...args) {
      writer.record = transition(writer.record, ...args);
    },
  };
  function reconcileAt(hour: number, { continuous = true, cache = {}, phase = 'Synced', awaited = AWAITED } = {}) {
    const result = { report: { phase, message: '' } };
    const { requeueAt } = confirmElapsedSoaks({ writer, cache, continuous }, result, awaited, START + hour * HOUR_MS);
    return [buildAppStatus(writer.record).soakConfirmedAt, requeueAt && new Date(requeueAt).toISOString()];
  }
  return { writer, reconcileAt };
}

test('each soak is confirmed once, in the first reconcile after it', () => {
  const { reconcileAt } = createLeader();
  expect([0.5, 2, 3, 4, 9].map((hour) => reconcileAt(hour))).toEqual([
    [undefined, formatHour(1)],
    [formatHour(2), formatHour(4)],
    [formatHour(2), formatHour(4)],
    [formatHour(4), undefined],
    [formatHour(4), undefined],
  ]);
});

test('a single sync is not requeued for a soak', () => {
  expect(createLeader().reconcileAt(0.5, { continuous: false })).toEqual([undefined, undefined]);
});

test.each([
  { phase: 'Failed' },
  { phase: 'Degraded' },
  { phase: 'Suspended' },
  { cache: { unhealthySince: START } },
  { awaited: [{ ...AWAITED[0], version: '1.3.0' }] },
])('nothing is confirmed with %j', (options) => {
  expect(createLeader().reconcileAt(5, options)).toEqual([undefined, undefined]);
});

test('a confirmation is void after the app was unhealthy', () => {
  const { writer, reconcileAt } = createLeader();
  reconcileAt(5);
  writer.update(recordHealth, false, formatHour(6));
  expect(reconcileAt(6)).toEqual([undefined, undefined]);
  writer.update(recordHealth, true, formatHour(7));
  expect(reconcileAt(7)).toEqual([undefined, formatHour(8)]);
});
