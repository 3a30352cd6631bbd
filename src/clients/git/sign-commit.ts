import { mkdtempDisposable, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { FatalError, getErrorMessage } from '../../api/problem.ts';
import { DEFAULT_TIMEOUT_MS } from '../http/dispatcher.ts';
import { readSettingFile } from '../setting-file.ts';
import { toSingleLine } from './pkt-line.ts';
import { runProgram } from './run-program.ts';
import type { RepositoryOptions, SigningKey } from './types.ts';

function createSigningError({ file }: SigningKey, cause: string): FatalError {
  return new FatalError(
    `Cannot sign a commit with ${file}: ${toSingleLine(cause)}. Check --git-signing-key-file and --git-signing-passphrase.`,
  );
}

async function createPgpSignature(payload: Buffer, armoredKey: string, signingKey: SigningKey): Promise<string> {
  const { createMessage, decryptKey, readPrivateKey, sign } = await import('openpgp');
  const passphrase = signingKey.getPassphrase() ?? '';
  try {
    const privateKey = await readPrivateKey({ armoredKey });
    const signingKeys = privateKey.isDecrypted() ? privateKey : await decryptKey({ privateKey, passphrase });
    return await sign({ message: await createMessage({ binary: payload }), signingKeys, detached: true });
  } catch (error) {
    throw createSigningError(signingKey, getErrorMessage(error));
  }
}

/** ssh-keygen gets the passphrase from an askpass script, through the environment, which process lists do not show. */
async function createSshSignature(payload: Buffer, signingKey: SigningKey, env: NodeJS.ProcessEnv): Promise<string> {
  await using directory = await mkdtempDisposable(join(tmpdir(), 'rungs-sign-'));
  const askpass = join(directory.path, 'askpass');
  await writeFile(askpass, '#!/bin/sh\nprintf "%s\\n" "$PASSPHRASE"\n', { mode: 0o700 });
  const args = ['-q', '-Y', 'sign', '-n', 'git', '-f', resolve(signingKey.file)];
  const { succeeded, stdout, stderr } = await runProgram('ssh-keygen', args, {
    input: payload,
    idleTimeoutMs: DEFAULT_TIMEOUT_MS,
    env: { PATH: env.PATH, SSH_ASKPASS: askpass, SSH_ASKPASS_REQUIRE: 'force', PASSPHRASE: signingKey.getPassphrase() },
  });
  if (!succeeded) throw createSigningError(signingKey, stderr.replace(/@{2,}/g, ''));
  return stdout.toString();
}

/** Adds a `gpgsig` header to a commit object. Returns `commit` itself if no signing key is configured. */
export async function signCommit(
  commit: Buffer,
  { signingKey, env }: Pick<RepositoryOptions, 'signingKey' | 'env'>,
): Promise<Buffer> {
  if (!signingKey) return commit;
  const keyText = await readSettingFile('signing key file', signingKey.file);
  if (!/-----BEGIN [A-Z ]*PRIVATE KEY/.test(keyText))
    throw createSigningError(signingKey, 'it holds neither an armored OpenPGP private key nor an SSH private key');
  const signature = keyText.includes('-----BEGIN PGP')
    ? await createPgpSignature(commit, keyText, signingKey)
    : await createSshSignature(commit, signingKey, env);
  const header = Buffer.from(`\ngpgsig ${signature.trimEnd().replaceAll('\n', '\n ')}`);
  const headersEnd = commit.indexOf('\n\n');
  return Buffer.concat([commit.subarray(0, headersEnd), header, commit.subarray(headersEnd)]);
}
