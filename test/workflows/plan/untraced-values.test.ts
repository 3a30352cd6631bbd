import { expect, test } from 'vitest';
import { formatObjectKey, getObjectRef } from '../../../src/api/object.ts';
import { Redactor } from '../../../src/secrets/redactor.ts';
import { Mask } from '../../../src/workflows/masking/mask.ts';

const buildConfigMap = (value) => ({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'db' }, data: { value } });

test('an untraced old value is masked whole even if it also holds a known secret', () => {
  const redactor = new Redactor();
  redactor.add(['unchanged-secret', 'current-secret']);
  const before = buildConfigMap('unchanged-secret rotated-secret');
  const after = buildConfigMap('unchanged-secret current-secret');
  const mask = new Mask(redactor, { untracedKeys: new Set([formatObjectKey(getObjectRef(after))]) });
  expect(mask.maskPair(before, after).map(({ data }) => data.value)).toEqual([
    '[redacted]',
    '[redacted, changed] [redacted]',
  ]);
});

test("a secret in an untraced name is masked whole, although it starts with a parameter's value", () => {
  const redactor = new Redactor();
  redactor.add('hunter2-and-more');
  const mask = new Mask(redactor, { parameterValues: ['hunter2'] });
  expect(mask.maskUntracedName('db-hunter2-and-more')).toBe('db-[redacted]');
});
