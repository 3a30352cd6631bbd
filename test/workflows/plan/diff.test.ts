import { expect, test } from 'vitest';
import { Redactor } from '../../../src/secrets/redactor.ts';
import { Mask } from '../../../src/workflows/masking/mask.ts';
import { formatDiff } from '../../../src/workflows/plan/diff.ts';
import { buildConfigMap } from '../../support/manifests.ts';

function diff(before, after, secrets = []) {
  const redactor = new Redactor();
  redactor.add(secrets);
  return formatDiff(new Mask(redactor, { anywhere: secrets }), [before, after]);
}

test.each([
  ['the earlier value of a secret', { url: 'db://u/older-one' }, { url: 'db://u/hunter-two' }, /older|hunter/],
  ['a short secret within a text', {}, { dsn: 'pin=4711;' }, /4711/],
  ['a secret as a number', {}, { pin: 4711 }, /4711/],
  ['a secret as a key', {}, { 'hunter-two': 'admin' }, /hunter/],
  ['a digest cut short', { checksum: '1a2b3c4d' }, { checksum: '5e6f7a8b' }, /1a2b|5e6f/],
  ['a password hash', {}, { users: 'admin:$2a$10$abcdefghijklmnopqrstuv' }, /abcdef/],
  ["a URL's credentials", {}, { url: 'https://user:unknown@example.com' }, /unknown/],
])('a diff hides %s', (_, before, after, leak) => {
  const text = diff(buildConfigMap('a', before), buildConfigMap('a', after), ['hunter-two', '4711']);
  expect(text).toMatch(/^\+/m);
  expect(text).not.toMatch(leak);
});

test("a Secret shows which keys change, and an image's digest stays readable", () => {
  const secret = (data) => ({ ...buildConfigMap('a', data), kind: 'Secret' });
  const text = diff(secret({ same: 'YQ==', gone: 'Yg==', moved: 'Yw==' }), secret({ same: 'YQ==', moved: 'ZA==' }));
  expect(text.match(/^[-+].*/gm).sort()).toEqual([
    '+  moved: "[redacted, changed]"',
    '-  gone: "[redacted]"',
    '-  moved: "[redacted]"',
  ]);
  const image = `web@sha256:${'ab12'.repeat(16)}`;
  expect(diff(undefined, buildConfigMap('a', { image }), ['hunter-two'])).toContain(image);
});

test('the order of keys is no change, and an object rewritten from end to end is still shown', () => {
  expect(diff(buildConfigMap('a', { x: '1', y: '2' }), buildConfigMap('a', { y: '2', x: '1' }))).toBeUndefined();
  const lines = (word) =>
    buildConfigMap('a', { text: Array.from({ length: 2000 }, (_, index) => `${word}${index}\n`).join('') });
  expect(diff(lines('old'), lines('new')).split('\n')).toHaveLength(4001);
});

test("a Secret's data stays hidden when its kind is in the wrong case", () => {
  expect(diff(undefined, { ...buildConfigMap('a', { pin: 'YWJjZA==' }), kind: 'secret' })).not.toContain('YWJj');
});

test("a generated Secret's digest is hidden in its name and in problems", () => {
  const name = 'db-7g2c9hk5bd';
  const mask = new Mask(new Redactor(), { refs: [{ kind: 'Secret', name }] });
  const { message, fix } = mask.maskProblem({ message: `Secret/${name} differs.`, fix: `Remove Secret/${name}.` });
  expect([mask.maskName(name), message, fix]).toEqual([
    'db-[redacted]',
    'Secret/db-[redacted] differs.',
    'Remove Secret/db-[redacted].',
  ]);
});
