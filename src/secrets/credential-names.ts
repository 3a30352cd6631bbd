import type { Json } from '../lib/json.ts';

const CREDENTIAL_KEY =
  /(pass(word|wd|phrase)?|secret|token|credentials?|(api|access|secret|private|license|encryption)[-_]?key)s?$/i;
const OTHER_CREDENTIAL_KEY =
  /(pwd|salt|(signing|master|session|hmac|auth|account|app|admin|client|shared|unseal|erlang)[-_]?(key|cookie)|key[-_]?base|(password|passwd)[-_]?hash)s?$|(^|[-_.])pw$/i;
/** Keys whose value is the name of a Secret or of a key in one. */
const REFERENCE_KEY = /existing|(pull|tls|registry|cert)[-_]?secrets?$|bypass$/i;
const CREDENTIAL_TEXT = /PRIVATE KEY-----|:\/\/[^\s/:@]{0,200}:[^\s/@]{1,500}@/;
/** `maxTokens: 4096` is a quantity and `password: 4096` is not. */
const NUMERIC_CREDENTIAL_KEY = /(pass(word|wd|phrase)?|pwd)$/i;

/**
 * Whether a chart value is a credential. The result decides which object digests are keyed, so a change to it reruns the
 * hooks of installed apps. Add new patterns to `looksLikeCredential` instead.
 */
export function isChartCredential(key: string, text: string): boolean {
  return (CREDENTIAL_KEY.test(key) && !REFERENCE_KEY.test(key)) || CREDENTIAL_TEXT.test(text);
}

/** Whether a scalar must not be published, judged by its `key` and format alone. It affects no digest. */
export function looksLikeCredential(key: string, value: Json | undefined): boolean {
  if (typeof value === 'number' || typeof value === 'bigint') return NUMERIC_CREDENTIAL_KEY.test(key);
  if (typeof value !== 'string' || value === '') return false;
  // A count that a package declares as a string, such as Cassandra's NUM_TOKENS.
  if (/tokens$/i.test(key) && /^\d{1,6}$/.test(value)) return false;
  return isChartCredential(key, value) || (OTHER_CREDENTIAL_KEY.test(key) && !REFERENCE_KEY.test(key));
}

/** The scalars in `value` that look like credentials. In `{name, value}`, as in `env`, the name is the key. */
export function listCredentials(value: Json | undefined, key = ''): string[] {
  if (typeof value !== 'object' || value === null) return looksLikeCredential(key, value) ? [String(value)] : [];
  if (Array.isArray(value)) return value.flatMap((item) => listCredentials(item, key));
  const { name = key } = value as { readonly name?: Json };
  return Object.entries(value).flatMap(([child, item]) =>
    listCredentials(item, child === 'value' ? String(name) : child),
  );
}

/** Whether `text` has the form of a generated key: a long word whose letters and digits alternate often. */
export function looksRandom(text: string): boolean {
  return /^[\w+/=.-]{16,}$/.test(text) && (text.match(/[a-z]\d|\d[a-z]/gi)?.length ?? 0) >= 3;
}
