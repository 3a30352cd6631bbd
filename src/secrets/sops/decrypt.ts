import { mkdtempDisposable, writeFile } from 'node:fs/promises';
import { devNull, tmpdir } from 'node:os';
import { join } from 'node:path';
import { createFileError } from '../../api/files/text.ts';
import { LIMITS } from '../../api/limits.ts';
import { ValidationError } from '../../api/problem.ts';
import { CommandNotFoundError, ExecError, ExitError, execCommand } from '../../lib/exec.ts';
import { isMap } from '../../lib/json.ts';
import { parseDocuments } from '../../lib/yaml/documents.ts';
import { prepareEnvironment } from './environment.ts';
import { formatKey, type KeyEntry, parseAllowedKeys, selectKeyEntries } from './keys.ts';
import { joinMetadata } from './metadata.ts';
import { isJson, type SopsFile } from './parse.ts';

/** No available key decrypts the file. Commands that apply nothing can continue with placeholders. */
export class MissingKeyError extends ValidationError {
  constructor(file: string, message: string, fix: string) {
    super({ code: 'MissingSecret', at: { file }, message, fix });
  }
}

export interface DecryptedFile {
  /** The file as it was interpreted, which may be the `alternative` of a binary file. */
  readonly source: SopsFile;
  readonly plaintext: Buffer;
}

const TIMEOUT_MS = 30_000;
/** Each group may cost a request to every allowed key service. */
const MAX_KEY_GROUPS = 16;
const NO_KEY_EXIT_CODE = 128;
const INTEGRITY_EXIT_CODES: readonly unknown[] = [24, 25, 51, 52];

/**
 * Decrypts `source` to its own format and verifies its MAC. `env` provides the keys: SOPS_AGE_KEY, SOPS_AGE_KEY_FILE,
 * RUNGS_SOPS_PGP_KEY_FILE, and RUNGS_SOPS_KEYS with the credentials of those key services.
 */
export async function decryptSopsFile(source: SopsFile, env: NodeJS.ProcessEnv): Promise<DecryptedFile> {
  const plaintext = await runSops(source, env);
  const alternative = source.format === 'binary' ? source.alternative : undefined;
  // A YAML or JSON document under `data` means that the whole file was encrypted with `--input-type binary`.
  if (!alternative || isDocument(plaintext.toString(), alternative)) return { source, plaintext };
  return decryptSopsFile(alternative, env);
}

export function createIntegrityError(file: string): ValidationError {
  const message = 'The encrypted file fails its integrity check (MAC): it was changed without sops.';
  return createFileError({ file }, message, 'Restore it from git, and change it with: sops edit FILE');
}

function isDocument(text: string, { format, file }: SopsFile): boolean {
  return format === 'json' ? isJson(text) : isMap(parseDocuments(text, file, 'kubectl', [])[0]?.value);
}

/** Names the setting that would allow a key of `group`. */
function createNoKeyError(file: string, group: readonly KeyEntry[]): ValidationError {
  if (group.some(({ kind }) => kind === 'age'))
    return new MissingKeyError(
      file,
      'The file is encrypted, and no age key is set.',
      'Set SOPS_AGE_KEY or SOPS_AGE_KEY_FILE.',
    );
  const key = group.map(formatKey).find(Boolean);
  if (key)
    return new MissingKeyError(
      file,
      `The file is encrypted to ${key}, which --sops-keys does not list.`,
      'If you trust that key and its address, add it to --sops-keys.',
    );
  if (group.some(({ kind }) => kind === 'pgp'))
    return new MissingKeyError(file, 'The file is encrypted, and no OpenPGP key is set.', 'Set --sops-pgp-key-file.');
  const fix = 'Add one with: sops rotate --in-place --add-age RECIPIENT FILE';
  return createFileError({ file }, 'The file is encrypted to no age, OpenPGP, KMS or Vault key.', fix);
}

/** Returns the groups that have a key which `env` allows, with those keys only. */
function selectKeyGroups({ file, metadata }: SopsFile, env: NodeJS.ProcessEnv): KeyEntry[][] {
  const { keyGroups, settings } = metadata;
  if (keyGroups.length > MAX_KEY_GROUPS)
    throw createFileError({ file }, `The file has more than ${MAX_KEY_GROUPS} key groups.`, 'Encrypt it to fewer.');
  const policy = {
    hasAgeKey: Boolean(env.SOPS_AGE_KEY || env.SOPS_AGE_KEY_FILE),
    hasPgpKey: Boolean(env.RUNGS_SOPS_PGP_KEY_FILE),
    allowedKeys: parseAllowedKeys(env.RUNGS_SOPS_KEYS),
  };
  const selected = keyGroups.map((group) => selectKeyEntries(group, policy));
  const usable = selected.filter((group) => group.length > 0);
  const threshold = keyGroups.length > 1 ? Number(settings.shamir_threshold) || keyGroups.length : 1;
  if (usable.length >= threshold) return usable;
  throw createNoKeyError(file, keyGroups.find((_, index) => selected[index]?.length === 0) ?? []);
}

async function runSops(source: SopsFile, env: NodeJS.ProcessEnv): Promise<Buffer> {
  const { file, format, input, metadata } = source;
  const keyGroups = selectKeyGroups(source, env);
  await using directory = await mkdtempDisposable(join(tmpdir(), 'rungs-sops-'));
  const path = join(directory.path, 'encrypted');
  await writeFile(path, joinMetadata(format, input, { ...metadata, keyGroups }));
  const args = ['--config', devNull, '--decrypt', '--input-type', format, '--output-type', format, path];
  try {
    const { stdout } = await execCommand('sops', args, {
      env: await prepareEnvironment(directory.path, file, keyGroups.flat(), env),
      timeoutMs: TIMEOUT_MS,
      maxOutputBytes: LIMITS.manifestFileBytes,
    });
    // The first YAML document held only the metadata.
    return format === 'yaml' ? Buffer.from(stdout.toString().replace(/^((?:#.*\n|\n)*)\{\}\n---\n/, '$1')) : stdout;
  } catch (error) {
    throw error instanceof ExecError ? toValidationError(error, file, keyGroups.flat(), env) : error;
  }
}

/** Uses only the exit code, since the output of sops can quote the file. */
function toValidationError(
  error: ExecError,
  file: string,
  entries: readonly KeyEntry[],
  env: NodeJS.ProcessEnv,
): ValidationError {
  const exitCode = error instanceof ExitError ? error.exitCode : undefined;
  if (INTEGRITY_EXIT_CODES.includes(exitCode)) return createIntegrityError(file);
  if (exitCode === NO_KEY_EXIT_CODE && entries.some(({ kind }) => kind !== 'age')) {
    const names = new Set(
      entries.map((entry) => formatKey(entry) ?? (entry.kind === 'pgp' ? '--sops-pgp-key-file' : entry.kind)),
    );
    const fix = 'Check the keys, and that Rungs can reach each key service with credentials that may decrypt.';
    return new MissingKeyError(file, `None of these keys decrypts this file: ${[...names].join(', ')}.`, fix);
  }
  if (exitCode === NO_KEY_EXIT_CODE) {
    const variable = env.SOPS_AGE_KEY ? 'SOPS_AGE_KEY' : 'SOPS_AGE_KEY_FILE';
    const fix = `Check that ${variable} provides a readable key for one of the file's recipients.`;
    return new MissingKeyError(file, `No age key in ${variable} decrypts this file.`, fix);
  }
  if (error instanceof CommandNotFoundError) {
    const fix = 'Install sops (conda-forge calls it go-sops) and put it on PATH.';
    return createFileError({ file }, 'The file is encrypted, and the sops program was not found.', fix);
  }
  return createFileError({ file }, `Decryption failed: ${error.message}`, 'For details, run: sops decrypt FILE');
}
