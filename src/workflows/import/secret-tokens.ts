// While objects are translated, a token stands for each secret value, so that no file or message can contain one.
import { randomBytes } from 'node:crypto';
import { canonicalJson } from '../../lib/json.ts';

export interface SecretOrigin {
  /** The variable or key, for naming a parameter. */
  readonly label: string;
  /** The Secret key that holds exactly this value. */
  readonly ref?: { readonly namespace: string; readonly name: string; readonly key: string };
  /** Undefined if it is encrypted or cannot be read. */
  readonly value?: string;
}

export class SecretTokens {
  readonly #prefix = `secret${randomBytes(6).toString('hex')}n`;
  readonly #pattern = new RegExp(`${this.#prefix}\\d+x`, 'g');
  readonly #origins = new Map<string, SecretOrigin>();

  create(origin: SecretOrigin): string {
    const token = `${this.#prefix}${this.#origins.size}x`;
    this.#origins.set(token, origin);
    return token;
  }

  /** Undefined unless `text` is exactly one token. */
  getOrigin(text: string): SecretOrigin | undefined {
    return this.#origins.get(text);
  }

  isContainedIn(value: unknown): boolean {
    return this.#origins.size > 0 && canonicalJson(value).includes(this.#prefix);
  }

  replace(text: string, getReplacement: (origin: SecretOrigin, token: string) => string): string {
    return text.replace(this.#pattern, (token) => getReplacement(this.#origins.get(token) as SecretOrigin, token));
  }

  /** `text` with the real values. Undefined if one is not known. */
  reveal(text: string): string | undefined {
    const revealed = this.replace(text, ({ value }, token) => value ?? token);
    return this.isContainedIn(revealed) ? undefined : revealed;
  }
}
