import { expect, test } from 'vitest';
import { Redactor } from '../../src/secrets/redactor.ts';

test.each([
  ['token-of-a1 token-of-a2 token-of-a3', '[redacted] [redacted] token-of-a3'],
  ['token-of-a1-admin.', '[redacted].'],
  ['ends in token-of-a1', 'ends in [redacted]'],
  ['token-of-a2-tail!', '[redacted]!'],
])('secrets that share a prefix or overlap are each fully masked: %s', (text, masked) => {
  const redactor = new Redactor();
  redactor.add(['token-of-a1', 'token-of-a2', 'token-of-a1-admin', 'a2-tail']);
  expect(redactor.redact(text)).toBe(masked);
});

test("a secret that is another's base64 is still registered in its own encodings", () => {
  const redactor = new Redactor();
  redactor.add(['hunter-two', btoa('hunter-two')]);
  expect(redactor.redact(btoa(btoa('hunter-two')))).toBe('[redacted]');
});

test.each([
  ['Zq_7!', 'value: Zq_7!', 'value: [redacted]'],
  ['a1b2', 'db://me:a1b2 and a1b2c', 'db://me:[redacted] and a1b2c'],
  ['admin', "ClusterRole/admin has 'admin'", "ClusterRole/admin has '[redacted]'"],
  ['1', '1 of 3 is "1"', '1 of 3 is "[redacted]"'],
])('the short secret %s is masked unless it is a common word outside quotes', (secret, text, masked) => {
  const redactor = new Redactor();
  redactor.add(secret);
  expect(redactor.redact(text)).toBe(masked);
});

test("an app's redactor masks the process's credentials and its own secrets, and no other app's", () => {
  const redactor = new Redactor();
  redactor.getAppRedactor('web').add('web-secret');
  redactor.add('git-token');
  const text = 'web-secret git-token';
  expect(redactor.getAppRedactor('web').redact(text)).toBe('[redacted] [redacted]');
  expect(redactor.getAppRedactor('web').getAppRedactor('db').redact(text)).toBe('web-secret [redacted]');
  expect(redactor.redact(text)).toBe('web-secret [redacted]');
});

test.each([
  ['joined into one line', 'two \t words', 'got two words.', 'got [redacted].'],
  ['in an SQL literal', "it's-secret", "PASSWORD 'it''s-secret'", "PASSWORD '[redacted]'"],
  ['in upper case', 'hunter-22', 'HUNTER-22', '[redacted]'],
  ['truncated', 'k3j4h5g6f7d8s9a0q1w2', 'key k3j4h5g6f7d8…', 'key [redacted]…'],
  ['in a Basic header', 'hunter-22', `Basic ${btoa('admin:hunter-22')}`, 'Basic [redacted]'],
  ['inside a URL', 'postgres://app:p%40ssw0rd@db', 'wrong password p@ssw0rd', 'wrong password [redacted]'],
  ['inside a file', 'host = db\npassword = kitty\n', 'kitty was refused by db', '[redacted] was refused by db'],
])('a secret is masked when it is %s', (_, secret, text, masked) => {
  const redactor = new Redactor();
  redactor.add(secret);
  expect(redactor.redact(text)).toBe(masked);
});

test('a short credential is masked as a whole word, even a common one', () => {
  const redactor = new Redactor();
  redactor.addCredential(['kitty', 'a:b.c', '1']);
  expect(redactor.redact('kitty, kittycat, a:b.c, 1 of 3')).toBe('[redacted], kittycat, [redacted], 1 of 3');
});

test.each(['u:', 'me:', 'user:'])('a base64 word that encodes %s and then a secret is masked whole', (prefix) => {
  const redactor = new Redactor();
  redactor.add('first-password');
  for (const suffix of ['', '@', '@db'])
    expect(redactor.redact(`auth=${btoa(`${prefix}first-password${suffix}`)} failed`)).toBe('auth=[redacted] failed');
});
