import { expect, it } from 'vitest';
import { intersectRanges, resolveVersionRules, satisfies } from '../../src/upgrade/index.ts';
import { createPackage, declared, splitWords } from './fixtures.ts';

it.each([
  ['v1.30.2-eks-abc', '>=1.30', true],
  ['v1.30.2-gke.100', '<1.30.2', false],
  ['v1.29.9+k3s1', '>=1.30', false],
  ['1.30+', '1.30', true],
  ['1.2.0-rc.1', '>=1.2', true],
  ['1.2.0-rc.1', '1.2.0-rc.1', true],
  ['1.2.0-rc.2', '1.2.0-rc.1', false],
  ['1.10.0', '1.1', false],
  ['sha-3f2a9c1', '*', true],
  ['sha-3f2a9c1', '>=1', false],
  ['25.08.0', '25.08', true],
  ['0.40.1.1', '0.40', true],
  ['0.40.1.1', '0.40.1', false],
  ['0.40.1.1', '0.40.1.1', true],
])('%s satisfies %s: %s', (version, range, expected) => {
  expect(satisfies(version, range)).toBe(expected);
});

it.each([
  ['>=1.2', '<1.4', '1.2.0 1.3.0'],
  ['1.1 || 1.3', '>=1.2 || 1.0', '1.3.0'],
  ['1.1 - 1.3', '>=1.3', '1.3.0'],
])('%s and %s leave %s', (left, right, expected) => {
  const range = intersectRanges(left, right);
  expect(splitWords('1.0.0 1.1.0 1.2.0 1.3.0 1.4.0').filter((version) => satisfies(version, range))).toEqual(
    splitWords(expected),
  );
});

it('gathers every matching entry, and lets later declarations win', () => {
  const pkg = createPackage({}, [
    { range: '>=1', from: '>=0.9', requires: { kubernetes: '>=1.28', apps: { istio: '>=1.24' } }, replace: ['Job/a'] },
    { range: '2', requires: { apps: { istio: '<1.26' } }, declare: [declared('size', { default: 2 })] },
    { range: '3', from: '2.5', patches: [{ target: 'Job/a', remove: true }] },
  ]);
  expect(
    resolveVersionRules({ ...pkg, declare: [declared('size', { default: 1 }), declared('mode')] }, '2.0.0-rc.1'),
  ).toEqual({
    requires: { apps: { istio: '>=1.24 <1.26' } },
    declare: [declared('size', { default: 2 }), declared('mode')],
    patches: [],
    replace: ['Job/a'],
  });
});
