import { hash } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import { MIB } from '../../api/limits.ts';
import type { Problem } from '../../api/problem.ts';
import { ValidationError } from '../../api/problem.ts';
import { buildSopsRefusal, type Tenant } from '../../api/tenant.ts';
import type { Json } from '../../lib/json.ts';
import type { SecretReplacer } from '../../secrets/placeholders.ts';
import { type DecryptedFile, decryptSopsFile, MissingKeyError } from '../../secrets/sops/decrypt.ts';
import { listDecryptedValues, renderPlaceholders, replaceDecryptedValues } from '../../secrets/sops/values.ts';
import { readSopsFile } from './sops-task.ts';

/**
 * Returns the plaintext of a SOPS file, and `bytes` itself for any other file. A `warning` means that no key was
 * available and the content has placeholders.
 */
export type DecryptFile = (bytes: Uint8Array, file: string) => Promise<{ bytes: Uint8Array; warning?: Problem }>;

interface DecryptOptions {
  /** For commands without a cluster, which apply nothing. */
  readonly allowPlaceholders: boolean;
  /** See `RenderRequest.replaceSecret`. */
  readonly replaceSecret?: SecretReplacer;
  /** Receives the values that were encrypted, also if the file is cached. */
  onDecrypt(values: readonly Json[]): void;
}

/** Passes plain files through, and throws a ValidationError for an encrypted one. */
export function createRefusingDecryptor(tenant: Tenant): DecryptFile {
  return async (bytes, file) => {
    if (!(await readSopsFile(bytes, file))) return { bytes };
    throw new ValidationError(buildSopsRefusal(tenant, file));
  };
}

/** Decrypts render inputs. */
export class FileDecryptor {
  readonly #env: NodeJS.ProcessEnv;
  readonly #cache = new LRUCache<string, DecryptedFile>({
    maxSize: 16 * MIB,
    sizeCalculation: ({ source, plaintext }) => source.input.length + plaintext.length,
  });

  constructor(env: NodeJS.ProcessEnv) {
    this.#env = env;
  }

  async decrypt(bytes: Uint8Array, file: string, options: DecryptOptions): ReturnType<DecryptFile> {
    const { allowPlaceholders, replaceSecret, onDecrypt } = options;
    const source = await readSopsFile(bytes, file);
    if (!source) return { bytes };
    try {
      const key = `${hash('sha256', bytes)} ${file}`;
      const decrypted = this.#cache.get(key) ?? (await decryptSopsFile(source, this.#env));
      this.#cache.set(key, decrypted);
      onDecrypt(listDecryptedValues(decrypted));
      return { bytes: replaceSecret ? replaceDecryptedValues(decrypted, replaceSecret) : decrypted.plaintext };
    } catch (error) {
      const [problem] = allowPlaceholders && error instanceof MissingKeyError ? error.problems : [];
      if (!problem) throw error;
      const placeholders = renderPlaceholders(source);
      const effect = placeholders.length > 0 ? 'Placeholders replace its values.' : 'Its content is left out.';
      return { bytes: placeholders, warning: { ...problem, message: `${problem.message} ${effect}`, warning: true } };
    }
  }
}
