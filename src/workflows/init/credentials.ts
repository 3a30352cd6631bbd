import { FatalError } from '../../api/problem.ts';
import { parseAddress } from '../../clients/git/index.ts';

/** Maps each Secret key that `rungs run` reads as a file to its flag. */
const FILE_FLAGS = {
  'git-token': 'git-token-file',
  'github-app-key': 'github-app-key-file',
  'git-signing-key': 'git-signing-key-file',
  'git-signing-passphrase': 'git-signing-passphrase-file',
  'forge-token': 'forge-token-file',
  'sops-pgp-key': 'sops-pgp-key-file',
  'ssh-key': 'ssh-key-file',
  'known-hosts': 'known-hosts-file',
  ca: 'ca-file',
  'allowed-signers': 'allowed-signers-file',
  credentials: 'credentials-file',
  'prometheus-token': 'prometheus-token-file',
} as const;
/** Secret keys that the Deployment passes as environment variables. */
const VARIABLE_KEYS = [
  'git-username',
  'webhook-secret',
  'age-key',
  'notify-slack',
  'notify-discord',
  'notify-google-chat',
  'notify-teams',
  'notify-webhook',
  'notify-secret',
] as const;

export type CredentialKey = keyof typeof FILE_FLAGS | (typeof VARIABLE_KEYS)[number];
export type Credentials = { readonly [Key in CredentialKey]?: string };

export const CREDENTIAL_KEYS = [...Object.keys(FILE_FLAGS), ...VARIABLE_KEYS] as readonly CredentialKey[];
export const SSH_KEYS = ['ssh-key', 'known-hosts'];
export const SECRET_MOUNT_PATH = '/etc/rungs/';

export interface Remote {
  /** Without credentials. */
  readonly url: string;
  readonly host: string;
  readonly ssh: boolean;
  readonly username: string;
  readonly password: string;
}

export function parseRemote(text: string): Remote {
  const address = parseAddress(text);
  if (address.kind === 'local') {
    throw new FatalError(
      '--repo is a local path, which a Pod cannot reach. Give the HTTPS or SSH URL of the repository.',
    );
  }
  if (address.kind === 'http') return { ...address, host: new URL(address.url).hostname, ssh: false };
  // ssh ignores a password in the URL, but it must not be stored.
  const url = text.trim().replace(/^([^/]+\/\/[^/:]*):[^/]*@/, '$1@');
  return { url, host: address.host, ssh: true, username: '', password: '' };
}

/** A username without a password, as in https://NAME@host, is the token unless `hasToken` is set. */
export function getUrlCredentials({ username, password }: Remote, hasToken: boolean): Credentials {
  if (username && !password && !hasToken) return { 'git-token': username };
  return { ...(username && { 'git-username': username }), ...(password && { 'git-token': password }) };
}

/** Returns the `rungs run` flags that point to the mounted files among `keys`. */
export function buildFileSettings(keys: readonly string[]): Record<string, string> {
  const present = Object.entries(FILE_FLAGS).filter(([key]) => keys.includes(key));
  return Object.fromEntries(present.map(([key, flag]) => [flag, `${SECRET_MOUNT_PATH}${key}`]));
}
