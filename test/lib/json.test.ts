import { expect, test } from 'vitest';
import { collectScalars, setNestedField } from '../../src/lib/json.ts';

const value = { text: 'a', empty: '', none: null, zero: 0, on: true, deep: [{ large: 2n ** 60n }, [false, 1.5]] };

test('collectScalars returns strings and numbers at any depth', () => {
  expect(collectScalars(value)).toEqual(['a', '0', '1152921504606846976', '1.5']);
  expect(collectScalars(value, { booleans: true })).toEqual(['a', '0', 'true', '1152921504606846976', 'false', '1.5']);
});

test('setNestedField returns a copy, or the same map if there is nothing to remove', () => {
  const map = { a: { b: 1, c: 2 }, d: 'text' };
  expect(setNestedField(map, ['a', 'b'], undefined)).toStrictEqual({ a: { c: 2 }, d: 'text' });
  expect(setNestedField(map, ['d', 'e'], 3)).toStrictEqual({ a: { b: 1, c: 2 }, d: { e: 3 } });
  for (const keys of [['x'], ['a', 'x'], ['d', 'x'], ['x', 'y']])
    expect(setNestedField(map, keys, undefined)).toBe(map);
  expect(map).toStrictEqual({ a: { b: 1, c: 2 }, d: 'text' });
});
