import { collectScalars, type Json } from '../lib/json.ts';
import { looksRandom } from './credential-names.ts';
import { listBase64Fragments, listEmbeddedCredentials, listEncodings } from './encodings.ts';

export const MASK = '[redacted]';

/** Masking every "1" or "true" would garble messages, so shorter secrets are masked only as whole words. */
const MIN_SUBSTRING_LENGTH = 6;
/** A generated key that another program has truncated is masked if at least this much of its start is left. */
const MIN_TRUNCATED_LENGTH = 10;
/** Shorter credentials, and numbers of up to this many digits, are masked only inside quotes. */
const MIN_WORD_LENGTH = 3;

const QUOTED = /(?<=["'`])[^"'`\n]{1,5}(?=["'`])/g;
const WORD = /[^\s"'`=:;,.@/()[\]{}\\]+/g;
/** Words that occur in any message by chance. Unless they are credentials, these are masked only inside quotes. */
const COMMON_WORD = /^(.{1,2}|[A-Z]?[a-z]+|[A-Z]+|v?\d+[a-z]?)$/;

const BASE64_CHARACTER = /[A-Za-z\d+/]/;

const URL_CREDENTIALS = /\b([a-z][a-z0-9+.-]{0,20}:\/\/)(?!git@)[^\s/]{1,2000}@/gi;

/**
 * Masks registered secrets. The cost of `add` and `redact` is independent of their number, even with a common prefix.
 * The process has one for its own credentials, and each app has a child of it: see `getAppRedactor`.
 */
export class Redactor {
  readonly #parent?: Redactor;
  readonly #appRedactors = new Map<string, Redactor>();
  /** Skips repeated work, since every render adds its secrets again. */
  readonly #added = new Set<string>();
  /** The added secrets whose encodings are not indexed yet. Most redactors of `lint` never get a text to redact. */
  readonly #unindexed: string[] = [];
  readonly #long = new Set<string>();
  /** The long secrets that are part of a base64 string. */
  readonly #base64Fragments = new Set<string>();
  /** The lengths of the long secrets, in descending order, by prefix. */
  readonly #lengths = new Map<string, readonly number[]>();
  /** The generated keys by their first MIN_TRUNCATED_LENGTH characters. */
  readonly #keysByPrefix = new Map<string, string>();
  readonly #short = new Set<string>();
  readonly #shortCredentials = new Set<string>();

  /** A redactor also masks the secrets of `parent`, and adds none to it. */
  constructor(parent?: Redactor) {
    this.#parent = parent;
  }

  /** The redactor of `app`. It knows the process's credentials and that app's secrets, and no other app's. */
  getAppRedactor(app: string): Redactor {
    return this.#parent?.getAppRedactor(app) ?? this.#appRedactors.getOrInsertComputed(app, () => new Redactor(this));
  }

  deleteAppRedactor(app: string): void {
    this.#appRedactors.delete(app);
  }

  /** Registers every scalar in `value`, in each encoding in which servers and tools may quote it. */
  add(value: Json | undefined): void {
    for (const text of collectScalars(value)) {
      if (this.#added.has(text)) continue;
      this.#added.add(text);
      this.#unindexed.push(text);
    }
  }

  /** As `add`, for a password rather than any value of a Secret: it is masked even if it is a short, common word. */
  addCredential(value: Json | undefined): void {
    this.add(value);
    for (const text of collectScalars(value)) {
      const isShort = text.length >= MIN_WORD_LENGTH && text.length < MIN_SUBSTRING_LENGTH;
      if (isShort && !/^(\d{3}|true|false)$/.test(text)) this.#shortCredentials.add(text);
    }
  }

  redact(text: string): string {
    for (const redactor of this.#listLineage()) redactor.#indexSecrets();
    const rest = this.#maskShort(this.#maskShortCredentials(this.#maskLong(text)), QUOTED, () => true);
    return this.#maskShort(rest, WORD, (word) => !COMMON_WORD.test(word)).replace(URL_CREDENTIALS, '$1');
  }

  /**
   * Also masks unquoted short secrets. For messages produced by a chart or an expression, which can embed one anywhere.
   */
  redactFreeText(text: string): string {
    return this.#maskShort(this.redact(text), WORD, (word) => word.length >= MIN_WORD_LENGTH);
  }

  /** An embedded credential is appended to `#unindexed`, and so is indexed by the same loop. */
  #indexSecrets(): void {
    for (const text of this.#unindexed) {
      for (const encoded of listEncodings(text)) this.#addSecret(encoded);
      for (const fragment of listBase64Fragments(text)) this.#base64Fragments.add(fragment);
      if (looksRandom(text)) this.#keysByPrefix.set(text.slice(0, MIN_TRUNCATED_LENGTH), text);
      this.addCredential(listEmbeddedCredentials(text));
    }
    this.#unindexed.length = 0;
  }

  #listLineage(): Redactor[] {
    return this.#parent ? [this, ...this.#parent.#listLineage()] : [this];
  }

  /** One pass for the whole lineage, so that overlapping secrets of a parent and its child are both masked whole. */
  #maskLong(text: string): string {
    const lineage = this.#listLineage().filter((redactor) => redactor.#long.size > 0);
    let masked = '';
    let copied = 0;
    for (let index = 0; lineage.length > 0 && index <= text.length - MIN_SUBSTRING_LENGTH; index++) {
      let length = 0;
      for (const redactor of lineage) length = Math.max(length, redactor.#getMatchLength(text, index));
      if (length === 0) continue;
      let [start, end] = [index, Math.max(copied, index + length)];
      // The characters on each side of a fragment encode up to four bits of the secret, so the whole word is masked.
      if (lineage.some((redactor) => redactor.#base64Fragments.has(text.slice(index, index + length)))) {
        while (start > copied && BASE64_CHARACTER.test(text.charAt(start - 1))) start--;
        while (BASE64_CHARACTER.test(text.charAt(end))) end++;
        while (text[end] === '=') end++;
      }
      if (index >= copied) masked += text.slice(copied, start) + MASK;
      copied = end;
    }
    return masked + text.slice(copied);
  }

  /** The length of the longest secret that starts at `index`, or 0. */
  #getMatchLength(text: string, index: number): number {
    const lengths = this.#lengths.get(text.slice(index, index + MIN_SUBSTRING_LENGTH));
    if (lengths === undefined) return 0;
    const whole = lengths.find(
      (length) => index + length <= text.length && this.#long.has(text.slice(index, index + length)),
    );
    const key = this.#keysByPrefix.get(text.slice(index, index + MIN_TRUNCATED_LENGTH)) ?? '';
    let prefixLength = 0;
    while (prefixLength < key.length && key[prefixLength] === text[index + prefixLength]) prefixLength++;
    return Math.max(whole ?? 0, prefixLength);
  }

  #maskShortCredentials(text: string): string {
    const credentials = this.#listLineage().flatMap((redactor) => [...redactor.#shortCredentials]);
    if (credentials.length === 0) return text;
    const alternatives = credentials.sort((left, right) => right.length - left.length).map(RegExp.escape);
    return text.replace(new RegExp(`(?<![a-zA-Z\\d])(?:${alternatives.join('|')})(?![a-zA-Z\\d])`, 'g'), MASK);
  }

  #maskShort(text: string, candidates: RegExp, predicate: (word: string) => boolean): string {
    const lineage = this.#listLineage().filter((redactor) => redactor.#short.size > 0);
    if (lineage.length === 0) return text;
    const isSecret = (word: string): boolean => lineage.some((redactor) => redactor.#short.has(word));
    return text.replace(candidates, (word) => (isSecret(word) && predicate(word) ? MASK : word));
  }

  #addSecret(secret: string): void {
    if (secret.length < MIN_SUBSTRING_LENGTH) {
      this.#short.add(secret);
      return;
    }
    this.#long.add(secret);
    const start = secret.slice(0, MIN_SUBSTRING_LENGTH);
    const lengths = this.#lengths.get(start) ?? [];
    if (lengths.includes(secret.length)) return;
    this.#lengths.set(
      start,
      [...lengths, secret.length].sort((left, right) => right - left),
    );
  }
}
