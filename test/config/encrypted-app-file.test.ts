import { mkdtempDisposableSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { ConfigReader } from '../../src/config/index.ts';
import { createSopsFixture, type SopsFixture } from '../secrets/sops-fixture.ts';
import { readApps, readProblems, readSingleApp } from './files.ts';

let sops: SopsFixture;
let key: string;
let otherKey: string;

beforeAll(async () => {
  sops = await createSopsFixture();
  key = sops.env.SOPS_AGE_KEY;
  otherKey = (await createSopsFixture()).env.SOPS_AGE_KEY;
});

function encrypt(text: string, flags: string[] = [], name = 'a.yaml'): string {
  return sops.encrypt(name, text, ...flags);
}

function createReader(env: NodeJS.ProcessEnv = { SOPS_AGE_KEY: key }, encrypted?: 'placeholder'): ConfigReader {
  return new ConfigReader({ env: { PATH: sops.env.PATH, ...env }, encrypted });
}

const PLAINTEXT = `version: "1.10"
parameters:
  # a note
  password: hunter2
  "2": "010"
  port: 5432
  hosts:
    # another
    - a
  answer: "no"
  pem: |
    a
    b
`;
const PARAMETERS = { password: 'hunter2', 2: '010', port: 5432, hosts: ['a'], answer: 'no', pem: 'a\nb\n' };
const PARTIAL_FLAGS = ['--encrypted-regex', '^(password|port)$'];

test('a wholly encrypted file is read, with the lines of the file as stored', async () => {
  const app = await readSingleApp({ 'apps/web.yaml': encrypt(PLAINTEXT).replaceAll('\n', '\r\n') }, createReader());
  expect(app).toMatchObject({ version: '1.10', parameters: PARAMETERS });
  expect(app.encrypted).toEqual([['password'], ['2'], ['port'], ['hosts'], ['answer'], ['pem']]);
  expect(app.locate('parameters', 'port').line).toBe(6);
});

test('a partly encrypted base is read with a key file, and only its encrypted values are secret', async () => {
  using directory = mkdtempDisposableSync(join(tmpdir(), 'rungs-test-'));
  writeFileSync(join(directory.path, 'key.txt'), key);
  const files = {
    'base.yaml': encrypt(PLAINTEXT, PARTIAL_FLAGS),
    'apps/web.yaml': 'extends: ../base.yaml\nparameters: {port: 1}',
  };
  const app = await readSingleApp(files, createReader({ SOPS_AGE_KEY_FILE: join(directory.path, 'key.txt') }));
  expect(app).toMatchObject({ parameters: { ...PARAMETERS, port: 1 }, encrypted: [['password']] });
});

test('JSON is read, and encrypted values in patches are listed', async () => {
  const plaintext = {
    version: '1.0.0',
    parameters: { b: 1.5, a: 'yes', c: '<\u0085\u2028\u007f😀' },
    patches: [{ target: 'A/a', merge: { password: 'hunter2' } }],
  };
  const app = await readSingleApp(
    { 'apps/web.json': encrypt(JSON.stringify(plaintext), PARTIAL_FLAGS, 'a.json') },
    createReader(),
  );
  expect(app).toMatchObject({ ...plaintext, patchSecrets: ['hunter2'] });
});

test.each([
  ['a changed plain value', (text: string) => text.replace('"1.10"', '"1.11"')],
  ['a removed value', (text: string) => text.replace(/ +port: .*\n/, '')],
  [
    'a moved value',
    (text: string) => text.replace('password: ENC', 'port: ENC').replace(/port(: ENC.*int)/, 'password$1'),
  ],
  ['a removed MAC', (text: string) => text.replace(/ +mac: .*\n/, '')],
])('%s is refused', async (_, tamper) => {
  expect(await readProblems({ 'apps/web.yaml': tamper(encrypt(PLAINTEXT, PARTIAL_FLAGS)) }, createReader())).toContain(
    'integrity check',
  );
});

test('a missing key, a wrong key, a missing program and stripped metadata each give their cause', async () => {
  const text = encrypt(PLAINTEXT);
  const files = { 'apps/web.yaml': text };
  expect(await readProblems(files, createReader({}))).toContain('no age key is set');
  expect(await readProblems(files, createReader({ SOPS_AGE_KEY: otherKey }))).toContain(
    'No age key in SOPS_AGE_KEY decrypts',
  );
  expect(await readProblems(files, createReader({ SOPS_AGE_KEY: key, PATH: import.meta.dirname }))).toContain(
    'sops program was not found',
  );
  expect(await readProblems({ 'apps/web.yaml': text.replace(/^sops:.*/ms, '') }, createReader())).toContain(
    'no sops section',
  );
});

test('no problem shows a decrypted value', async () => {
  const text = encrypt('version: 1.10\ntimeout: hunter2\nname: hunter2!\nsuspend: hunter2\nparameters: hunter2');
  const problems = await readProblems({ 'apps/web.yaml': text }, createReader());
  expect(problems).toMatch(
    /version was encrypted as a number.*timeout is not.*name is not.*suspend is not.*parameters is not/s,
  );
  expect(problems).not.toContain('hunter2');
});

test('without a key, placeholders replace parameters but not the version', async () => {
  const keyless = createReader({}, 'placeholder');
  expect(await readSingleApp({ 'apps/web.yaml': encrypt(PLAINTEXT, PARTIAL_FLAGS) }, keyless)).toMatchObject({
    parameters: { ...PARAMETERS, password: 'secret-value-not-read', port: 1 },
    encrypted: [['password'], ['port']],
    placeholders: true,
  });
  expect((await readApps({ 'apps/web.yaml': encrypt(PLAINTEXT) }, keyless)).broken).toMatchObject([
    { problems: [{ warning: true }] },
  ]);
});
