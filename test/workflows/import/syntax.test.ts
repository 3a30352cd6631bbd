import { expect, test } from 'vitest';
import type { KubeObject } from '../../../src/api/object.ts';
import { APPLY_PATCHES } from '../../../src/render/objects/patches.ts';
import { diffObjects } from '../../../src/workflows/import/diff-patch.ts';
import { SecretTokens } from '../../../src/workflows/import/secret-tokens.ts';
import { substituteVariables } from '../../../src/workflows/import/substitute.ts';
import {
  parseImageOverride,
  parseSetValue,
  setValue,
  stripCredentials,
  translateRange,
} from '../../../src/workflows/import/upstream-syntax.ts';

const buildObject = (spec): KubeObject => ({ apiVersion: 'v1', kind: 'Thing', metadata: { name: 'a' }, spec });

test.each([
  ['>= 1.2.0, < 2', '>=1.2.0 <2'],
  ['v1.16.1', '1.16.1'],
  ['1.0.0-v2', '1.0.0-v2'],
  ['', '*'],
  ['>1, != 1.4.0', undefined],
  ['latest', undefined],
])('the constraint %j is the range %j', (constraint, expected) => expect(translateRange(constraint)).toBe(expected));

test.each([
  ['a.b', '1', { a: { b: 1 } }],
  ['a\\.b', '010', { 'a.b': '010' }],
  ['a[1].b', '1.10', { a: [null, { b: '1.10' }] }],
  ['a', '{x,TRUE}', { a: ['x', true] }],
  ['a', 'x,y', { a: 'x,y' }],
  ['a', 'null', { a: null }],
])('--set %s=%s', (path, text, expected) => expect(setValue({}, path, parseSetValue(text))).toEqual(expected));

test.each([
  ['web:2', { name: 'web', newTag: '2' }],
  ['web=host:5000/web', { name: 'web', newName: 'host:5000/web' }],
  ['web=other:2@sha256:ab', { name: 'web', newName: 'other', newTag: '2', digest: 'sha256:ab' }],
])('the image override %s', (argument, expected) => expect(parseImageOverride(argument)).toEqual(expected));

test('a login is removed from a URL, and an SSH user is kept', () => {
  expect(stripCredentials('https://me:hunter2@example.com/a')).toBe('https://example.com/a');
  expect(stripCredentials('ssh://git@example.com/a')).toBe('ssh://git@example.com/a');
});

test.each([
  ['${count}', 3],
  ['${missing:=on-${count}}', 'on-3'],
  ['$${count} $count', '${count} $count'],
  ['${quote}${count}${quote}', '3'],
  ['a: ${count}', 'a: 3'],
  ['${name^^}-${name:1:1}-${name/e/E}-${name%b}', 'WEB-e-wEb-we'],
  ['${missing}', null],
])('postBuild turns %s into %j', (text, expected) => {
  const variables = new Map(Object.entries({ count: '3', name: 'web', quote: '"' }));
  expect(substituteVariables(buildObject(text), variables, new SecretTokens()).spec).toBe(expected);
});

test.each([
  ['merge', { a: 1, b: 2 }, { a: 3 }],
  ['merge', { list: [{ name: 'a' }, { name: 'b', v: 1 }] }, { list: [{ name: 'b', v: 2 }, { name: 'c' }] }],
  ['json', { list: [{ name: 'a' }] }, { list: [{ name: 'b' }, { name: 'a' }] }],
])('a %s patch turns %j into %j', (kind, before, after) => {
  const objects = [buildObject(before)];
  const patches = diffObjects(objects, [buildObject(after)]);
  expect(patches).toEqual([{ target: 'Thing/a', [kind]: expect.anything() }]);
  expect(APPLY_PATCHES.run({ objects, patches, namespace: 'a' }).changes.get(0)).toEqual(buildObject(after));
});
