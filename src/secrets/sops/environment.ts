// The environment of the sops process: an empty home directory, and the credentials of the selected keys only.

import { mkdir, readFile, symlink, writeFile } from 'node:fs/promises';
import { devNull } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { createFileError, decodeBytes } from '../../api/files/text.ts';
import { getErrorMessage } from '../../api/problem.ts';
import { KEY_SERVICE_KINDS, type KeyEntry, type KeyServiceKind } from './keys.ts';

/** Where each service's SDK finds credentials: variables, and a path below the home directory. */
const CREDENTIAL_SOURCES: Readonly<Record<KeyServiceKind, { variables: RegExp; homePath: string }>> = {
  kms: { variables: /^AWS_/, homePath: '.aws' },
  gcp_kms: { variables: /^(GOOGLE|GCE|CLOUDSDK|SOPS_GCP_KMS)_/, homePath: '.config/gcloud' },
  azure_kv: { variables: /^(AZURE|IDENTITY|MSI)_/, homePath: '.azure' },
  hc_vault: { variables: /^VAULT_/, homePath: '.vault-token' },
};
const NETWORK_VARIABLES = /^((https?|no)_proxy|SSL_CERT_(FILE|DIR))$/i;

/** Returns a binary keyring, which sops reads itself, with no gpg program. `file` is the encrypted file, for errors. */
async function readPgpKeyring(keyFile: string, file: string): Promise<Buffer> {
  const { readPrivateKeys } = await import('openpgp');
  try {
    const blocks = decodeBytes(await readFile(keyFile))
      .split(/(?=-----BEGIN PGP)/)
      .filter((block) => block.includes('BEGIN PGP'));
    const keys = (await Promise.all(blocks.map((armoredKeys) => readPrivateKeys({ armoredKeys })))).flat();
    if (keys.length === 0) throw new Error('it holds no armored key');
    if (!keys.every((key) => key.isDecrypted())) throw new Error('a key has a passphrase');
    return Buffer.concat(keys.map((key) => key.write()));
  } catch (error) {
    const fix = 'Give keys with no passphrase, from: gpg --armor --export-secret-keys';
    throw createFileError({ file }, `--sops-pgp-key-file cannot be used: ${getErrorMessage(error)}.`, fix);
  }
}

/** Fills `home`, a private temporary directory, and returns the variables for decrypting `file` with `entries`. */
export async function prepareEnvironment(
  home: string,
  file: string,
  entries: readonly KeyEntry[],
  env: NodeJS.ProcessEnv,
): Promise<NodeJS.ProcessEnv> {
  const kinds = new Set(entries.map(({ kind }) => kind));
  const sources = KEY_SERVICE_KINDS.filter((kind) => kinds.has(kind)).map((kind) => CREDENTIAL_SOURCES[kind]);
  for (const { homePath } of sources) {
    if (!env.HOME) break;
    await mkdir(dirname(join(home, homePath)), { recursive: true });
    await symlink(resolve(env.HOME, homePath), join(home, homePath));
  }
  if (kinds.has('pgp') && env.RUNGS_SOPS_PGP_KEY_FILE)
    await writeFile(join(home, 'secring.gpg'), await readPgpKeyring(env.RUNGS_SOPS_PGP_KEY_FILE, file), {
      mode: 0o600,
    });
  const isPassed = (name: string): boolean =>
    sources.some(({ variables }) => variables.test(name) || NETWORK_VARIABLES.test(name));
  return {
    ...Object.fromEntries(Object.entries(env).filter(([name]) => isPassed(name))),
    PATH: env.PATH,
    HOME: home,
    GNUPGHOME: home,
    // sops would fall back to gpg, whose agent and keys are the user's.
    SOPS_GPG_EXEC: devNull,
    SOPS_AGE_KEY: env.SOPS_AGE_KEY || undefined,
    SOPS_AGE_KEY_FILE: env.SOPS_AGE_KEY_FILE ? resolve(env.SOPS_AGE_KEY_FILE) : undefined,
  };
}
