import { expect, test } from 'vitest';
import { deepMerge } from '../../src/lib/deep-merge.ts';

test('maps merge recursively, and any other value replaces the base', () => {
  const base = { map: { a: 1, b: 2 }, list: [1, 2], text: 'a', nulled: 1 };
  expect(deepMerge(base, { map: { b: 3 }, list: [3], text: { a: 1 }, nulled: null })).toStrictEqual({
    map: { a: 1, b: 3 },
    list: [3],
    text: { a: 1 },
    nulled: null,
  });
  expect(base.map).toStrictEqual({ a: 1, b: 2 });
});

test('deleteNulls removes keys at any depth, also where the base has no map', () => {
  const override = { a: null, map: { b: null }, added: { c: null, d: 1 } };
  expect(deepMerge({ a: 1, map: { b: 2 } }, override, { deleteNulls: true })).toStrictEqual({
    map: {},
    added: { d: 1 },
  });
});

test('mergeList receives the base value of each list', () => {
  const mergeList = (base, override) => [...(base ?? []), ...override];
  expect(deepMerge({ a: { b: [1] } }, { a: { b: [2], c: [3] } }, { mergeList })).toEqual({ a: { b: [1, 2], c: [3] } });
});

test('a __proto__ key is merged as data', () => {
  const merged = deepMerge({}, JSON.parse('{"__proto__": {"polluted": true}}'));
  expect(JSON.stringify(merged)).toBe('{"__proto__":{"polluted":true}}');
  expect(Object.getPrototypeOf(merged)).toBe(Object.prototype);
});
