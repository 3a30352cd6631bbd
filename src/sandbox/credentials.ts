import { generateKeyPairSync, randomBytes } from 'node:crypto';
import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { stringify } from 'yaml';

/** Separate users let the audit policy exclude the control plane's own requests. */
export const USERS = {
  admin: 'admin',
  controllers: 'system:kube-controller-manager',
  fakeKubelet: 'system:sandbox-stand-in',
} as const;

type Role = keyof typeof USERS;

export type Tokens = Readonly<Record<Role, string>>;

export const TOKEN_FILE = 'tokens.csv';
export const SIGNING_KEY = 'service-accounts.key';
/** The API server generates these two files on its first start, in this order. */
export const SERVER_CERTIFICATE = 'apiserver.crt';
export const SERVER_KEY = 'apiserver.key';

export async function writeCredentials(directory: string): Promise<Tokens> {
  const token = (): string => randomBytes(24).toString('hex');
  const tokens = { admin: token(), controllers: token(), fakeKubelet: token() };
  const rows = Object.entries(USERS).map(([role, user]) => `${tokens[role as Role]},${user},${user},system:masters\n`);
  await writeFile(join(directory, TOKEN_FILE), rows.join(''));

  const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  await writeFile(join(directory, SIGNING_KEY), privateKey.export({ type: 'sec1', format: 'pem' }));
  return tokens;
}

export async function writeKubeconfig(file: string, directory: string, server: string, token: string): Promise<string> {
  const name = 'rungs-sandbox';
  const authority = await readFile(join(directory, SERVER_CERTIFICATE), 'base64');
  const config = {
    apiVersion: 'v1',
    kind: 'Config',
    clusters: [{ name, cluster: { server, 'certificate-authority-data': authority } }],
    users: [{ name, user: { token } }],
    contexts: [{ name, context: { cluster: name, user: name } }],
    'current-context': name,
  };
  await writeFile(file, stringify(config, { lineWidth: 0 }), { mode: 0o600 });
  return file;
}
