import { type ConfigNode, getChild, type MapNode, parseConfigFile, walkScalars } from '../api/files/config-node.ts';
import { createFileError, decodeText, isBlankFile } from '../api/files/text.ts';
import { LIMITS } from '../api/limits.ts';
import { type Problem, ValidationError } from '../api/problem.ts';
import { CIPHERTEXT_PREFIX, getCiphertextType, getPlaceholder } from '../secrets/sops/ciphertext.ts';
import { createIntegrityError, decryptSopsFile, MissingKeyError } from '../secrets/sops/decrypt.ts';
import { parseSopsFile } from '../secrets/sops/parse.ts';
import { getParameterPath, isPatchContent } from './app-file.ts';

export interface DecryptionOptions {
  /** The source of PATH, SOPS_AGE_KEY and SOPS_AGE_KEY_FILE. */
  readonly env: NodeJS.ProcessEnv;
  /**
   * With 'placeholder', a missing key yields placeholders for encrypted values. Only for commands that apply nothing.
   */
  readonly encrypted?: 'placeholder' | undefined;
}

/** One app file, decrypted, before `extends` is resolved. */
export interface Layer {
  readonly file: string;
  readonly text: string;
  readonly root: MapNode;
  readonly problems: readonly Problem[];
  readonly placeholders: boolean;
  /** The file holds only parameters, which `root` has under the key `parameters`. */
  readonly isValuesFile?: boolean;
}

function getEncryptedType(node: ConfigNode): string | undefined {
  return node.kind === 'scalar' ? getCiphertextType(node.text) : undefined;
}

/**
 * Replaces the ciphertext in `node` with the values in `plaintext`, or with placeholders. Locations stay those of the
 * stored file.
 */
function mergePlaintext(node: ConfigNode, plaintext: ConfigNode | undefined): ConfigNode {
  if (node.kind === 'map') {
    const entries = [...node.entries].map(
      ([key, child]) => [key, mergePlaintext(child, getChild(plaintext, key))] as const,
    );
    return { ...node, entries: new Map(entries) };
  }
  if (node.kind === 'list') {
    // sops stores a comment within a list as one more item.
    const items = node.items.filter((item) => getEncryptedType(item) !== 'comment');
    return { ...node, items: items.map((item, index) => mergePlaintext(item, getChild(plaintext, index))) };
  }
  const type = getEncryptedType(node);
  if (type === undefined) return node;
  if (plaintext?.kind === 'scalar') return { ...node, value: plaintext.value, text: plaintext.text, encrypted: true };
  if (plaintext) throw createFileError(node.at, 'sops gave no single value for this key.', 'Encrypt the file again.');
  const value = getPlaceholder(type);
  return { ...node, value, text: String(value), encrypted: true };
}

/** Placeholders are allowed only in parameters and patches, not in `version` or other keys that control the app. */
function checkPlaceholders(root: ConfigNode): void {
  for (const [path, { encrypted, at }] of walkScalars(root)) {
    if (!encrypted || getParameterPath(path) || isPatchContent(path)) continue;
    throw new ValidationError({
      code: 'MissingSecret',
      at,
      message: `The app is not checked: ${path[0]} is encrypted, and there is no key for it.`,
      fix: "Set SOPS_AGE_KEY, or encrypt only the values, with: sops encrypt --encrypted-regex '^parameters$'",
      warning: true,
    });
  }
}

export function wrapParameters(node: MapNode): MapNode {
  return { ...node, entries: new Map([['parameters', node]]) };
}

/** Undefined for a file with only comments. A blank file may have been truncated, which would reset every value. */
export async function readValuesLayer(
  bytes: Uint8Array,
  file: string,
  decryption: DecryptionOptions,
): Promise<Layer | undefined> {
  if (isBlankFile(bytes))
    throw createFileError({ file }, 'The values file is empty.', 'Restore it, or write `{}` in it.');
  const layer = await decryptLayer(bytes, file, decryption);
  return layer && { ...layer, root: wrapParameters(layer.root), isValuesFile: true };
}

export async function readLayer(bytes: Uint8Array, file: string, decryption: DecryptionOptions): Promise<Layer> {
  const layer = await decryptLayer(bytes, file, decryption);
  if (layer === undefined) {
    throw createFileError({ file }, 'The file is empty.', 'Give it a version, or delete it to uninstall the app.');
  }
  if (layer.placeholders) checkPlaceholders(layer.root);
  return layer;
}

async function decryptLayer(
  bytes: Uint8Array,
  file: string,
  decryption: DecryptionOptions,
): Promise<Layer | undefined> {
  const problems: Problem[] = [];
  const text = decodeText(bytes, file, LIMITS.settingsFileBytes);
  const root = parseConfigFile(text, file, problems);
  if (root === undefined) return undefined;
  if (getChild(root, 'sops')?.kind !== 'map') {
    const orphanCiphertext =
      text.includes(CIPHERTEXT_PREFIX) && [...walkScalars(root)].find(([, scalar]) => getEncryptedType(scalar));
    if (!orphanCiphertext) return { file, text, root, problems, placeholders: false };
    const message = 'This value is encrypted, but the file has no sops section to decrypt it with.';
    throw createFileError(
      orphanCiphertext[1].at,
      message,
      'Restore the file from git, and change it with: sops edit FILE',
    );
  }

  const source = parseSopsFile(bytes, file);
  if (!source) throw createIntegrityError(file);
  let plaintext: ConfigNode | undefined;
  try {
    const decrypted = await decryptSopsFile(source, decryption.env);
    plaintext = parseConfigFile(decodeText(decrypted.plaintext, file, LIMITS.settingsFileBytes), file, []);
  } catch (error) {
    if (!(error instanceof MissingKeyError && decryption.encrypted === 'placeholder')) throw error;
  }
  const entries = new Map([...root.entries].filter(([key]) => key !== 'sops'));
  const merged = mergePlaintext({ ...root, entries }, plaintext) as MapNode;
  return { file, text, root: merged, problems, placeholders: plaintext === undefined };
}
