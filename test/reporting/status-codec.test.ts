import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import type { AppStatus } from '../../src/api/status.ts';
import { decodeStatus, encodeStatus } from '../../src/reporting/status-branch/codec.ts';

const GOLDEN = readFileSync(new URL('../fixtures/format-1/status.yaml', import.meta.url), 'utf8');
const COMMIT = '7145a4c4dd215231018371dc2842f068aa5136a4';
const MESSAGE =
  'Hook Job/migrate failed (BackoffLimitExceeded: Job has reached the specified backoff limit) (Pod/migrate-zw5vk: Error: job exited with code 1)';

const STATUS: AppStatus = {
  steps: [
    {
      version: '1.0.0',
      commit: 'a8a9f493bed7f9c13762a8683fd0ecc589f04ba4',
      started: '2027-01-04T19:38:06.925Z',
      finished: '2027-01-04T19:38:08.430Z',
    },
    {
      from: '1.0.0',
      version: '1.1.0',
      commit: COMMIT,
      started: '2027-01-04T19:38:09.856Z',
      finished: '2027-01-04T19:38:09.908Z',
    },
  ],
  app: 'web',
  package: 'web',
  namespace: 'shop',
  phase: 'Failed',
  installed: '1.1.0',
  attempted: '1.2.0',
  target: '1.2.0',
  remaining: ['1.2.0'],
  commit: COMMIT,
  message: MESSAGE,
  healthySince: '2027-01-04T19:38:09.908Z',
  content: '306fc8e727f05823d960d79afd25d9aab1a58c2128dcb42385b3899ccaedd5d3',
  pinned: { shards: 4 },
  parameters: { colour: 'blue' },
  unhealthy: [MESSAGE],
  kept: ['ConfigMap/archive: annotated rungs.dev/keep'],
};

const encodeText = (status: AppStatus): string => Buffer.from(encodeStatus(status)).toString();

test('encodes a status to the exact bytes of format 1', () => {
  expect(encodeText(STATUS)).toBe(GOLDEN);
});

test('decodes every field of format 1', () => {
  expect(decodeStatus(Buffer.from(GOLDEN))).toStrictEqual({ kind: 'status', status: STATUS });
});

test('round-trips a key that a later release added within format 1', () => {
  const text = `${GOLDEN}addedLater: 1\n`;
  expect(encodeText(decodeStatus(Buffer.from(text)).status)).toBe(text);
});

test('orders parameter names as format 1 does', () => {
  const text = encodeText({ ...STATUS, parameters: { zone: 1, alpha: 1, version: 1, app: 1 } });
  expect(text).toContain('parameters:\n  app: 1\n  version: 1\n  alpha: 1\n  zone: 1\n');
});

test.each([
  ['format: 2', { kind: 'newer', format: 2 }],
  ['phase: [', { kind: 'invalid' }],
  ['app: web\nphase: Unknown', { kind: 'invalid' }],
])('decodes %j as %j', (text, expected) => {
  expect(decodeStatus(Buffer.from(text))).toEqual(expected);
});
