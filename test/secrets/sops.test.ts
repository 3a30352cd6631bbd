import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { beforeAll, describe, expect, test } from 'vitest';
import { collectScalars } from '../../src/lib/json.ts';
import { type DecryptedFile, decryptSopsFile } from '../../src/secrets/sops/decrypt.ts';
import { parseSopsFile, type SopsFile } from '../../src/secrets/sops/parse.ts';
import { listDecryptedValues, renderPlaceholders } from '../../src/secrets/sops/values.ts';
import { createSopsFixture, type SopsFixture } from './sops-fixture.ts';

let sops: SopsFixture;
let otherSops: SopsFixture;
beforeAll(async () => {
  [sops, otherSops] = await Promise.all([createSopsFixture(), createSopsFixture()]);
});

function parse(name: string, encrypted: string): SopsFile {
  const source = parseSopsFile(Buffer.from(encrypted), name);
  if (!source) throw new Error(`${name} was not detected as a SOPS file.`);
  return source;
}

function decrypt(name: string, encrypted: string, env = sops.env): Promise<DecryptedFile> {
  return decryptSopsFile(parse(name, encrypted), env);
}

const PARTIAL = ['--encrypted-regex', '^(password|data)$'];
const AS_BINARY = ['--input-type', 'binary'];
const SAMPLES = {
  'a.yaml': '# note\npassword: first-value\nuser: admin\n---\nlist:\n  # note\n  - password: "010"\n',
  'a.json': '{"password": "first-value", "2": [{"sops": "},\\""}], "user": "admin"}',
  'a.env': '# note\npassword=first-value\nuser=admin\nempty=\n',
  'a.ini': 'top = 1\n[db]\n; note\npassword = first-value\nuser = admin\n',
  'a.key': 'first-value',
};

describe.each(Object.entries(SAMPLES))('%s', (name, content) => {
  test.each([[[]], [PARTIAL]])('decrypts as `sops decrypt` does, with flags %j', async (flags) => {
    const encrypted = sops.encrypt(name, content, ...flags);
    const expected = sops.decrypt(name, encrypted).toString();
    const variants = [
      [name, encrypted],
      [name, `\ufeff${encrypted.replaceAll('\n', '\r\n')}`],
      ['misnamed.txt', encrypted],
      [name === 'a.yaml' ? 'misnamed.env' : 'misnamed.yaml', encrypted],
    ] as const;
    for (const [file, text] of variants) expect((await decrypt(file, text)).plaintext.toString()).toBe(expected);
  });

  test('lists only the encrypted values as secret', async () => {
    const values = collectScalars(listDecryptedValues(await decrypt(name, sops.encrypt(name, content, ...PARTIAL))));
    expect(values).toContain('first-value');
    expect(values).not.toContain('admin');
  });

  test('fails the integrity check after an edit', async () => {
    const edited = sops.encrypt(name, content, ...PARTIAL).replace(/admin|(?<="data": "ENC\[AES256_GCM,data:)/, 'root');
    await expect(decrypt(name, edited)).rejects.toThrow('integrity check');
  });

  test('has neither ciphertext nor metadata in its placeholder form', () => {
    const text = renderPlaceholders(parse(name, sops.encrypt(name, content, ...PARTIAL))).toString();
    expect(text).toMatch(name === 'a.key' ? /^$/ : /secret-value-not-read.*admin/s);
    expect(text).not.toMatch(/ENC\[|lastmodified/);
  });

  test('never makes sops call the Vault in its metadata', async () => {
    let connectionCount = 0;
    await using vault = createServer((_, response) => response.writeHead(403).end());
    await once(vault.on('connection', () => connectionCount++).listen(0, '127.0.0.1'), 'listening');
    const entry = {
      vault_address: `http://127.0.0.1:${(vault.address() as AddressInfo).port}`,
      engine_path: 'a',
      key_name: 'a',
      enc: 'a',
      created_at: '2024-01-01T00:00:00Z',
    };
    const flatten = (prefix: string): string =>
      Object.entries(entry)
        .map(([key, value]) => `${prefix}hc_vault__list_0__map_${key}=${value}\n`)
        .join('');
    const encrypted = sops
      .encrypt(name, content)
      .replace(/^sops:\n/m, `$&    hc_vault: [${JSON.stringify(entry)}]\n`)
      .replace(/^\t"sops": \{/m, `$&"hc_vault": [${JSON.stringify(entry)}],`)
      .replace(/^sops_mac=/m, `${flatten('sops_')}$&`)
      .replace(/^\[sops\]\n/m, `$&${flatten('')}`);
    expect(encrypted).toContain(entry.vault_address);

    expect((await decrypt(name, encrypted)).plaintext.toString()).toContain('first-value');
    await expect(decrypt(name, encrypted, otherSops.env)).rejects.toThrow('No age key');
    await expect(decrypt(name, encrypted.replace(/(?<=[ "_\n])age(?=[:"_])/g, 'other'))).rejects.toThrow(
      'which --sops-keys does not list',
    );
    expect(connectionCount).toBe(0);
  });
});

test.each([
  ['a.yaml', 'U+0085', 'password: a\nplain: "a\\Nb"\n'],
  ['a.yaml', 'a 21-digit number', 'password: a\nplain: 123456789012345678901\n'],
  ['a.yaml', 'octal numbers, dates and block scalars', 'password: a\nmode: 0644\nday: 2024-01-01\nb: |+\n  a\n\n'],
  ['a.json', 'U+0085 and a 20-digit number', '{"password": "a", "b": "a\u0085b", "n": 12345678901234567890}'],
  ['a.env', 'CRLF in the plaintext', 'password=a\r\nplain=b\r\n'],
  ['a.ini', 'a multi-line value', '[a]\npassword = """a\nb"""\nplain = """c\nd"""\n'],
])('%s with %s passes the integrity check', async (name, _, content) => {
  const encrypted = sops.encrypt(name, content, ...PARTIAL);
  expect((await decrypt(name, encrypted)).plaintext).toEqual(sops.decrypt(name, encrypted));
});

test.each(['---\n', '# note\n---\n', '# note\n'])('a YAML file may start with %j', async (prefix) => {
  const { plaintext } = await decrypt('a.yaml', prefix + sops.encrypt('a.yaml', 'password: a\n'));
  expect(plaintext.toString().replace(/^(#.*|---|)\n/gm, '')).toBe('password: a\n');
});

test.each<[string, Buffer, string[]]>([
  ['a.p12', Buffer.from(Array.from({ length: 512 }, (_, index) => index % 256)), []],
  ['a.txt', Buffer.from('a\r\nb\r\n'), []],
  ['empty.txt', Buffer.from('\n'), []],
  ['a.json', Buffer.from('{ "a": 1.0 }'), AS_BINARY],
  ['a.yaml', Buffer.from('a:   010\r\n'), AS_BINARY],
])('binary content in %s is byte-exact', async (name, content, flags) => {
  expect((await decrypt(name, sops.encrypt(name, content, ...flags))).plaintext).toEqual(content);
});

test.each([
  ['a.json', '{\n\t"data": "text"\n}\n'],
  ['a.yaml', 'data: text\n'],
])('%s with only a data key is not treated as binary', async (name, content) => {
  expect((await decrypt(name, sops.encrypt(name, content))).plaintext.toString()).toBe(content);
});

test('quoted, escaped and multi-line values are listed as their consumers read them', async () => {
  const dotenv = await decrypt('a.env', sops.encrypt('a.env', 'A="quoted value"\nB=one\\ntwo\nC=cGFkZGVkIQ==\r\n'));
  expect(listDecryptedValues(dotenv)).toEqual(expect.arrayContaining(['quoted value', 'one\ntwo', 'cGFkZGVkIQ==']));
  const ini = await decrypt('a.ini', sops.encrypt('a.ini', '[a]\nkey = """first-line\ncGFkZGVkIQ==\nlast-line"""\n'));
  expect(listDecryptedValues(ini)).toEqual(expect.arrayContaining(['first-line', 'cGFkZGVkIQ==', 'last-line']));
});

test.each(Object.entries(SAMPLES))('a file that only embeds an encrypted %s is not a SOPS file', (name, content) => {
  const embedded = `sops: {enabled: true}\nfile: |\n${sops.encrypt(name, content).replace(/^/gm, '  ')}`;
  expect(parseSopsFile(Buffer.from(embedded), 'values.yaml')).toBeUndefined();
});
