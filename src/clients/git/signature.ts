import { mkdtempDisposable, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { LRUCache } from 'lru-cache';
import { FatalError, getErrorMessage } from '../../api/problem.ts';
import { DEFAULT_TIMEOUT_MS } from '../http/dispatcher.ts';
import { readSettingFile } from '../setting-file.ts';
import { toSingleLine } from './pkt-line.ts';
import type { LoadedCommit } from './ref-tracker.ts';
import { runProgram } from './run-program.ts';

const PGP_KEYS = /-----BEGIN PGP PUBLIC KEY BLOCK-----.*?-----END PGP PUBLIC KEY BLOCK-----/gs;

interface Signed {
  readonly signature: string;
  readonly payload: Buffer;
}

/** Uses the raw bytes, because isomorphic-git's payload has normalized line endings and encoding. */
function splitSignature(commit: Buffer): Signed | undefined {
  const text = commit.toString('latin1');
  const header = /\ngpgsig ([^\n]*(?:\n [^\n]*)*)/.exec(text.slice(0, text.indexOf('\n\n')));
  if (header === null) return undefined;
  const payload = Buffer.concat([commit.subarray(0, header.index), commit.subarray(header.index + header[0].length)]);
  return { signature: `${header[1]?.replaceAll('\n ', '\n')}\n`, payload };
}

async function checkSshSignature({ signature, payload }: Signed, signers: string): Promise<string | undefined> {
  await using directory = await mkdtempDisposable(join(tmpdir(), 'rungs-signature-'));
  const [signersFile, signatureFile] = [join(directory.path, 'signers'), join(directory.path, 'signature')];
  const runSshKeygen = (...args: string[]): ReturnType<typeof runProgram> =>
    runProgram('ssh-keygen', ['-Y', ...args, '-f', signersFile, '-s', signatureFile], {
      input: payload,
      idleTimeoutMs: DEFAULT_TIMEOUT_MS,
    });
  await writeFile(signersFile, signers.replace(PGP_KEYS, '').replace(/^\uFEFF|\r/g, ''));
  await writeFile(signatureFile, signature);
  const found = await runSshKeygen('find-principals');
  let failure = 'is signed by an SSH key that is not allowed';
  for (const principal of found.succeeded ? found.stdout.toString().trim().split('\n') : []) {
    const { succeeded, stderr } = await runSshKeygen('verify', '-n', 'git', '-I', principal);
    if (succeeded) return undefined;
    failure = `has a bad SSH signature (${toSingleLine(stderr)})`;
  }
  return failure;
}

async function checkPgpSignature(
  { signature: armoredSignature, payload }: Signed,
  signers: string,
): Promise<string | undefined> {
  const { createMessage, readKeys, readSignature, verify } = await import('openpgp');
  const blocks = signers.match(PGP_KEYS) ?? [];
  const keys = await Promise.all(blocks.map((armoredKeys) => readKeys({ armoredKeys }))).catch((error: unknown) => {
    throw new FatalError(
      `An OpenPGP key in the allowed signers file is damaged: ${getErrorMessage(error)}. Export it again.`,
    );
  });
  try {
    const signature = await readSignature({ armoredSignature });
    const [id] = signature.getSigningKeyIDs();
    const key = id && keys.flat().find((candidate) => candidate.getKeys(id).length > 0);
    if (!key) return `is signed by OpenPGP key ${id?.toHex().toUpperCase()}, which is not allowed`;
    // The signer chooses the signature's date, so the key must also be valid now.
    await key.getSigningKey(id);
    await verify({
      message: await createMessage({ binary: payload }),
      signature,
      verificationKeys: key,
      expectSigned: true,
    });
    return undefined;
  } catch (error) {
    return `has a bad OpenPGP signature (${toSingleLine(getErrorMessage(error))})`;
  }
}

async function checkSignature(commit: Buffer, signers: string): Promise<string | undefined> {
  const signed = splitSignature(commit);
  if (signed === undefined) return 'is not signed';
  if (signed.signature.startsWith('-----BEGIN SSH SIGNATURE-----')) return checkSshSignature(signed, signers);
  if (signed.signature.startsWith('-----BEGIN PGP SIGNATURE-----')) return checkPgpSignature(signed, signers);
  return 'has a signature that is neither SSH nor OpenPGP';
}

/** Verifies commits against a file of OpenSSH allowed-signers lines, armored OpenPGP public keys, or both. */
export class SignatureVerifier {
  readonly #file: string;
  /**
   * Maps a verified commit to the signers file's content at the time, so that removing a key takes effect immediately.
   */
  readonly #verified = new LRUCache<string, string>({ max: 16 });

  constructor(file: string) {
    this.#file = file;
  }

  async verify({ store, commit }: LoadedCommit): Promise<void> {
    const signers = await readSettingFile('allowed signers file', this.#file);
    if (this.#verified.get(commit) === signers) return;
    const failure = await checkSignature(await store.readObject(commit), signers);
    if (failure !== undefined) {
      throw new FatalError(
        `Commit ${commit} ${failure}, so it is not applied. Push a commit signed by a key in ${this.#file}.`,
      );
    }
    this.#verified.set(commit, signers);
  }
}
