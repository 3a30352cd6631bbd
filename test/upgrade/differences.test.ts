import { expect, it } from 'vitest';
import type { Json } from '../../src/lib/json.ts';
import { findDifferences, isSameQuantity } from '../../src/upgrade/index.ts';

it.each<[Json, Json, boolean]>([
  ['2000m', 2, true],
  ['1Gi', '1024Mi', true],
  ['1.5Gi', '1536Mi', true],
  [0.1, '100m', true],
  ['1e3', '1k', true],
  ['1E', '1000P', true],
  ['1G', '1Gi', false],
  ['9007199254740993', '9007199254740992', false],
  ['large', 'large', false],
  ['', '0', false],
])('%o and %o are the same quantity: %s', (left, right, same) => {
  expect(isSameQuantity(left, right)).toBe(same);
});

// biome-ignore format: a table
it.each<[string, Json, Json, string[]]>([
  ['a default is none', { a: 1 }, { a: 1, b: 2 }, []],
  ['nothing against absent is none', { a: {}, b: [], c: null, hostNetwork: false, value: '' }, {}, []],
  ['a placeholder that the server fills is none', { clusterIP: '', ports: [{ port: 80, nodePort: 0 }] }, { clusterIP: '10.0.0.1', ports: [{ port: 80, nodePort: 30_000 }] }, []],
  ['an injected item is none', { env: [{ name: 'A' }], volumes: [] }, { env: [{ name: 'B' }, { name: 'A' }], volumes: [{ name: 'v' }] }, []],
  ['a respelled quantity is none', { limits: { cpu: '2000m' } }, { limits: { cpu: '2' } }, []],
  ['status is none', { apiVersion: 'v1', status: { phase: 'a' } }, { apiVersion: 'v1', status: { phase: 'b' } }, []],
  ['text that looks like a quantity counts', { data: { a: '1000m' } }, { data: { a: '1' } }, ['data.a']],
  ['a named item counts', { env: [{ name: 'A', value: '' }, { name: 'B' }] }, { env: [{ name: 'A', value: 'x' }] }, ['env[A].value', 'env[B]']],
  ['a longer plain list counts', { args: ['a'] }, { args: ['a', 'b'] }, ['args']],
  ['an added subject counts', { subjects: [{ name: 'a' }] }, { subjects: [{ name: 'a' }, { name: 'b' }] }, ['subjects']],
  ['an added selector key counts', { selector: { a: '1' } }, { selector: { a: '1', b: '2' } }, ['selector.b']],
  ['a removed false that means something counts', { allowPrivilegeEscalation: false }, {}, ['allowPrivilegeEscalation']],
  ['a removed empty label counts', { labels: { 'a.io/b': '' } }, {}, ['labels["a.io/b"]']],
  ['a removed false in a custom resource counts', { apiVersion: 'a.io/v1', on: false }, { apiVersion: 'a.io/v1' }, ['on']],
])('as a difference, %s', (_, desired, live, paths) => {
  expect(findDifferences(desired, live).map(({ path }) => path)).toEqual(paths);
});

it('compares a Secret as it is stored, and returns none of its values', () => {
  const secret = { apiVersion: 'v1', kind: 'Secret' };
  const live = { ...secret, data: { same: 'b25l', changed: 'b25l' } };
  expect(findDifferences({ ...secret, stringData: { same: 'one', changed: 'two' } }, live)).toEqual([
    { path: 'data.changed', desired: '[redacted]', live: '[redacted]' },
  ]);
});
