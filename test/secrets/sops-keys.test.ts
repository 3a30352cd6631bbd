import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempDisposable, writeFile } from 'node:fs/promises';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { json } from 'node:stream/consumers';
import { promisify } from 'node:util';
import { describe, expect, onTestFinished, test } from 'vitest';
import { buildRenderSettings } from '../../src/cli/settings.ts';
import { decryptSopsFile, MissingKeyError } from '../../src/secrets/sops/decrypt.ts';
import { prepareEnvironment } from '../../src/secrets/sops/environment.ts';
import { parseAllowedKeys, selectKeyEntries } from '../../src/secrets/sops/keys.ts';
import { parseSopsFile } from '../../src/secrets/sops/parse.ts';
import { createPgpKey, GPG } from '../support/gpg.ts';
import { requireProgram } from '../support/programs.ts';

const SOPS = await requireProgram('sops');
const PATH = dirname(SOPS);
const ARN = 'arn:aws:kms:eu-west-1:111122223333:key/1234abcd-12ab-34cd-56ef-1234567890ab';
const CONTENTS = {
  'a.yaml': 'password: first-value\n',
  'a.json': '{"password": "first-value"}',
  'a.env': 'password=first-value\n',
  'a.ini': '[db]\npassword = first-value\n',
  'a.key': 'first-value',
};

/** Runs sops asynchronously, because the mocks that it calls are in this process. */
async function encrypt(name: string, env: NodeJS.ProcessEnv, flags: string[], config = '{}'): Promise<string> {
  await using directory = await mkdtempDisposable(join(tmpdir(), 'rungs-test-'));
  await writeFile(join(directory.path, name), CONTENTS[name]);
  await writeFile(join(directory.path, '.sops.yaml'), config);
  const options = { cwd: directory.path, env: { PATH, HOME: directory.path, ...env } };
  return (await promisify(execFile)(SOPS, ['encrypt', ...flags, name], options)).stdout;
}

async function decrypt(name: string, encrypted: string, env: NodeJS.ProcessEnv): Promise<string> {
  return (await decryptSopsFile(parseSopsFile(Buffer.from(encrypted), name), { PATH, ...env })).plaintext.toString();
}

/** Mocks Vault's transit engine and AWS KMS. `env` directs all of sops' requests to it, also those for other hosts. */
async function startKeyService() {
  const requests: string[] = [];
  const stored = new Map<string, { plaintext: string; context: string }>();
  const server = createServer(async (request, response) => {
    const body = await json(request).catch(() => ({}));
    const operation = request.headers['x-amz-target'] ?? request.url;
    requests.push(operation);
    const isAuthorized =
      request.headers['x-vault-token'] === 'vault-token' || request.headers.authorization?.includes('=AKIDTEST/');
    const context = JSON.stringify([body.KeyId, Object.entries(body.EncryptionContext ?? {}).sort()]);
    const id = body.ciphertext ?? body.CiphertextBlob ?? btoa(`key-${stored.size}`);
    if (/encrypt/i.test(operation)) stored.set(id, { plaintext: body.plaintext ?? body.Plaintext, context });
    const { plaintext, context: expectedContext } = stored.get(id) ?? {};
    if (!isAuthorized || context !== expectedContext) return response.writeHead(403).end('{}');
    response.end(JSON.stringify({ data: { ciphertext: id, plaintext }, CiphertextBlob: id, Plaintext: plaintext }));
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  const url = `http://127.0.0.1:${server.address().port}`;
  const env = {
    VAULT_TOKEN: 'vault-token',
    AWS_ACCESS_KEY_ID: 'AKIDTEST',
    AWS_SECRET_ACCESS_KEY: 'test',
    AWS_ENDPOINT_URL: url,
    AWS_EC2_METADATA_DISABLED: 'true',
    HTTPS_PROXY: url,
    HTTP_PROXY: url,
  };
  return { env, requests, url, vaultKey: `${url}/v1/team/transit/keys/fleet` };
}

describe.each(Object.keys(CONTENTS))('%s', (name) => {
  test('decrypts with a listed Vault key, and sends no request for another address or key', async () => {
    const [vault, other] = [await startKeyService(), await startKeyService()];
    const keys = [other.vaultKey, `${vault.vaultKey}-2`, vault.vaultKey];
    const encrypted = await encrypt(name, vault.env, ['--hc-vault-transit', keys.join(',')]);
    vault.requests.length = other.requests.length = 0;
    const refusal = await decrypt(name, encrypted, vault.env).catch((error) => error);
    expect(refusal).toBeInstanceOf(MissingKeyError);
    expect(refusal.message).toContain(`${other.vaultKey}, which --sops-keys does not list`);
    expect(await decrypt(name, encrypted, { ...vault.env, RUNGS_SOPS_KEYS: vault.vaultKey })).toContain('first-value');
    expect([vault.requests, other.requests]).toEqual([['/v1/team/transit/decrypt/fleet'], []]);
  });

  test("decrypts with a listed AWS key and the file's context, and ignores the file's role and profile", async () => {
    const { env, requests } = await startKeyService();
    const encrypted = await encrypt(name, env, ['--kms', ARN, '--encryption-context', 'app:web,team-name:shop']);
    const role = 'arn:aws:iam::111122223333:role/admin';
    const edited = encrypted
      // In dotenv and INI files, sops 3.13.1 writes the context's memory addresses instead of its values.
      .replace(/(_app *= *)0x\w+/, '$1web')
      .replace(/(_team-name *= *)0x\w+/, '$1shop')
      .replace(/^( +)aws_profile: ""/m, `$1aws_profile: admin\n$1role: ${role}`)
      .replace('"aws_profile": ""', `"aws_profile": "admin", "role": "${role}"`)
      .replace(/^(\w+_map_)aws_profile *=.*/m, `$1aws_profile=admin\n$1role=${role}`);
    expect(edited).toContain(role);
    requests.length = 0;
    await expect(decrypt(name, edited, { ...env, RUNGS_SOPS_KEYS: `${ARN}0` })).rejects.toThrow('does not list');
    expect(await decrypt(name, edited, { ...env, RUNGS_SOPS_KEYS: ARN })).toContain('first-value');
    expect(requests).toEqual(['TrentService.Decrypt']);
  });

  test.skipIf(!GPG)('decrypts with --sops-pgp-key-file, without gpg', async () => {
    const { fingerprint, gpgProgram, keyFile } = createPgpKey();
    const encrypted = await encrypt(name, { SOPS_GPG_EXEC: gpgProgram }, ['--pgp', fingerprint]);
    const { env } = buildRenderSettings({ sopsPgpKeyFile: keyFile });
    expect(await decrypt(name, encrypted, { ...env, PATH })).toContain('first-value');
    await expect(decrypt(name, encrypted, { SOPS_GPG_EXEC: gpgProgram })).rejects.toThrow('no OpenPGP key is set');
  });
});

test.skipIf(!GPG)('an OpenPGP key that is wrong or has a passphrase is reported', async () => {
  const { fingerprint, gpgProgram } = createPgpKey();
  const encrypted = await encrypt('a.yaml', { SOPS_GPG_EXEC: gpgProgram }, ['--pgp', fingerprint]);
  const decryptWith = (passphrase: string) =>
    decrypt('a.yaml', encrypted, { RUNGS_SOPS_PGP_KEY_FILE: createPgpKey(passphrase).keyFile });
  await expect(decryptWith('')).rejects.toThrow('None of these keys decrypts this file: --sops-pgp-key-file');
  await expect(decryptWith('the-passphrase')).rejects.toThrow('a key has a passphrase');
});

test.each(['a.yaml', 'a.env'])('%s with Shamir groups needs as many listed keys as its threshold', async (name) => {
  const { env, vaultKey } = await startKeyService();
  const keys = [1, 2, 3].map((index) => `${vaultKey}-${index}`);
  const rule = { shamir_threshold: 2, key_groups: keys.map((key) => ({ hc_vault: [key] })) };
  const encrypted = await encrypt(name, env, [], JSON.stringify({ creation_rules: [rule] }));
  expect(await decrypt(name, encrypted, { ...env, RUNGS_SOPS_KEYS: `${keys[0]},${keys[2]}` })).toContain('first-value');
  await expect(decrypt(name, encrypted, { ...env, RUNGS_SOPS_KEYS: keys[0] })).rejects.toThrow(`${keys[1]}, which`);
});

test('a Vault token is read from the home directory, and a refused one is reported without its value', async () => {
  const { env, vaultKey } = await startKeyService();
  const encrypted = await encrypt('a.yaml', env, ['--hc-vault-transit', vaultKey]);
  await using home = await mkdtempDisposable(join(tmpdir(), 'rungs-test-'));
  const decryptWith = async (token: string): Promise<string> => {
    await writeFile(join(home.path, '.vault-token'), token);
    return decrypt('a.yaml', encrypted, { HOME: home.path, RUNGS_SOPS_KEYS: vaultKey });
  };
  const message = await decryptWith('expired-token').catch(String);
  expect(message).toContain(`None of these keys decrypts this file: ${vaultKey}`);
  expect(message).not.toContain('expired-token');
  expect(await decryptWith('vault-token')).toContain('first-value');
});

describe('key selection', () => {
  const GCP_KEY = 'projects/acme/locations/global/keyRings/fleet/cryptoKeys/sops';
  const AZURE = { vault_url: 'https://acme.vault.azure.net', name: 'sops', version: 'abc123' };
  const ROLE = 'arn:aws:iam::111122223333:role/rungs';
  const allowedKeys = parseAllowedKeys(`${GCP_KEY}, ${AZURE.vault_url}/keys/sops,${ARN}+${ROLE}`);

  test.each([
    ['gcp_kms', { resource_id: GCP_KEY }, { resource_id: GCP_KEY }],
    ['gcp_kms', { resource_id: `${GCP_KEY}2` }, undefined],
    ['azure_kv', AZURE, AZURE],
    ['azure_kv', { ...AZURE, vault_url: `${AZURE.vault_url}.example.com` }, undefined],
    ['azure_kv', { ...AZURE, name: 'other' }, undefined],
    ['azure_kv', { ...AZURE, version: '../other' }, undefined],
    ['kms', { arn: ARN, role: `${ROLE}-admin`, aws_profile: 'admin' }, { arn: ARN, role: ROLE }],
  ])('%s %j becomes %j', (kind, fields, expected) => {
    const entry = { kind, fields: { ...fields, enc: 'data-key' } };
    expect(selectKeyEntries([entry, entry], { allowedKeys })).toEqual(
      expected ? [{ kind, fields: { ...expected, enc: 'data-key', created_at: expect.any(String) } }] : [],
    );
  });

  test('sops gets the credentials of the selected kinds only', async () => {
    const env = {
      AWS_SECRET_ACCESS_KEY: 'a',
      VAULT_TOKEN: 'b',
      AZURE_CLIENT_SECRET: 'c',
      GOOGLE_CREDENTIALS: 'd',
      RUNGS_GIT_TOKEN: 'e',
    };
    const listPassed = async (kind: string): Promise<string[]> =>
      Object.keys(await prepareEnvironment('unused', 'a.yaml', [{ kind }], env)).filter((name) => name in env);
    expect(await Promise.all(['age', 'azure_kv', 'gcp_kms'].map(listPassed))).toEqual([
      [],
      ['AZURE_CLIENT_SECRET'],
      ['GOOGLE_CREDENTIALS'],
    ]);
  });

  test('an invalid --sops-keys is refused at startup', () => {
    expect(() => buildRenderSettings({ sopsKeys: `${ARN},*` })).toThrow('Entry 2 of --sops-keys is not a key');
  });
});
