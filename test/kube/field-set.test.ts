import { expect, test } from 'vitest';
import { extractFields, hasField } from '../../src/kube/ssa/field-set.ts';

const HTTP_PORT = 'k:{"port":80,"protocol":"TCP"}';
const FIELD_SET = {
  'f:ports': { [HTTP_PORT]: { '.': {}, 'f:port': {} } },
  'f:selector': {},
  'f:finalizers': { 'v:"a"': {} },
  'f:args': {},
};
const VALUE = {
  ports: [
    { port: 80, protocol: 'TCP', nodePort: 30_080 },
    { name: 'metrics', port: 81, protocol: 'TCP' },
  ],
  selector: { app: 'web' },
  finalizers: ['a', 'b'],
  args: ['--verbose'],
  clusterIP: '10.0.0.1',
};

test('hasField follows map keys and list item keys', () => {
  expect(hasField(FIELD_SET, ['ports', { port: 80, protocol: 'TCP' }, 'port'])).toBe(true);
  expect(hasField(FIELD_SET, ['ports', { port: 81, protocol: 'TCP' }])).toBe(false);
  expect(hasField(undefined, ['ports'])).toBe(false);
});

test('by default, only values that a field set certainly owns are extracted, with the keys of list items', () => {
  expect(extractFields(VALUE, { selected: [FIELD_SET] })).toStrictEqual({
    ports: [{ port: 80, protocol: 'TCP' }],
    selector: {},
    finalizers: [],
    args: ['--verbose'],
  });
});

test('inclusive extracts atomic maps and lists of scalars whole', () => {
  expect(extractFields(VALUE, { selected: [FIELD_SET], inclusive: true })).toStrictEqual({
    ports: [{ port: 80 }],
    selector: { app: 'web' },
    finalizers: ['a', 'b'],
    args: ['--verbose'],
  });
});

test('the fields of desired are extracted with their live values, and other field sets select nothing', () => {
  const desired = { ports: [{ name: 'metrics', port: 9090 }], selector: {} };
  expect(extractFields(VALUE, { selected: [], others: [FIELD_SET], desired, inclusive: true })).toStrictEqual({
    ports: [{ name: 'metrics', port: 81 }],
    selector: { app: 'web' },
  });
});
