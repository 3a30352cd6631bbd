// In Windows PowerShell, `command > file` writes UTF-16.
import { generateKeyPairSync } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { readSecret } from '../../src/cli/read-secret.ts';
import { readSettingFile } from '../../src/clients/setting-file.ts';
import { Redactor } from '../../src/secrets/redactor.ts';
import { parsePublicKey } from '../../src/source/cosign.ts';
import { Credentials } from '../../src/source/credentials.ts';
import { createTemporaryDirectory } from '../source/fixtures.ts';

function encodeUtf16(text: string): Buffer {
  return Buffer.from(`\ufeff${text.replaceAll('\n', '\r\n')}`, 'utf16le');
}

function writeUtf16File(text: string): string {
  const file = join(createTemporaryDirectory(), 'setting');
  writeFileSync(file, encodeUtf16(text));
  return file;
}

test('a token file and a key file are decoded', async () => {
  expect(readSecret('git-token', undefined, writeUtf16File('planted-token\n'))).toBe('planted-token');
  expect(await readSettingFile('key file', writeUtf16File('key'))).toBe('key');
});

test('the credentials file is decoded', async () => {
  const credentials = new Credentials(writeUtf16File('charts.example.com: planted-token\n'), new Redactor(), {});
  const url = new URL('https://charts.example.com');
  expect(await credentials.find(url, url)).toMatchObject({ secret: 'planted-token' });
});

test("cosign's public key is decoded", () => {
  const { publicKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  const pem = String(publicKey.export({ type: 'spki', format: 'pem' }));
  expect(parsePublicKey(encodeUtf16(pem), 'cosign.pub').equals(publicKey)).toBe(true);
});
