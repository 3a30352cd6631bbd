import { looksLikeCredential, looksRandom } from './credential-names.ts';

/** A longer secret is a file. Messages quote its lines, and not the whole in a rare encoding. */
const MAX_PASSWORD_LENGTH = 1024;
/** A shorter fragment would match unrelated text by chance. */
const MIN_FRAGMENT_LENGTH = 6;

const URL_PASSWORD = /:\/\/[^\s/:@]{0,200}:([^\s/@]{1,500})@/g;
/** `key=value`, `key: value` or `"key": "value"`. */
const ASSIGNMENT =
  /(?<![\w.-])([\w.-]{1,100})["']?[ \t]{0,10}[:=][ \t]{0,10}(?:"([^"\n]{1,500})"|'([^'\n]{1,500})'|([^\s;&,"'{]{1,500}))/g;

/** The credentials inside a connection string or a configuration file, which a message may quote on their own. */
export function listEmbeddedCredentials(text: string): string[] {
  const passwords = [...text.matchAll(URL_PASSWORD)].flatMap(([, password = '']) => [
    password,
    decodePercent(password),
  ]);
  const assigned = [...text.matchAll(ASSIGNMENT)].flatMap(([, key = '', double, single, bare]) => {
    const value = double ?? single ?? bare ?? '';
    return looksLikeCredential(key, value) || looksRandom(value) ? value : [];
  });
  return [...passwords, ...assigned];
}

function decodePercent(text: string): string {
  return new URLSearchParams(`=${text.replaceAll('+', '%2B').replaceAll('&', '%26')}`).get('') ?? text;
}

/** The forms in which servers and tools may quote `text`. */
export function listEncodings(text: string): string[] {
  const bytes = Buffer.from(text);
  const escaped = JSON.stringify(text).slice(1, -1);
  // Go's JSON encoder, which the API server and helm use, also escapes these three.
  const goEscaped = escaped.replace(/[<>&]/g, (character) => `\\u00${character.charCodeAt(0).toString(16)}`);
  const whole = [text, escaped, goEscaped, bytes.toString('base64'), encodeURIComponent(bytes.toString())];
  // A health message is joined into one line.
  const unwrapped = [text, escaped].map((form) => form.replace(/\s+/g, ' ').trim());
  const lines = text.split('\n').flatMap((line) => [line.trim(), line.replace(/\s+/g, ' ').trim()]);
  const fragments = [...lines, ...(text.length > MAX_PASSWORD_LENGTH ? [] : listPasswordEncodings(text, escaped))];
  return [...whole, ...unwrapped, ...fragments.filter(({ length }) => length >= MIN_FRAGMENT_LENGTH)].filter(Boolean);
}

function listPasswordEncodings(text: string, escaped: string): string[] {
  const bytes = Buffer.from(text);
  return [
    JSON.stringify(escaped).slice(1, -1),
    text.replaceAll("'", "''"),
    new URLSearchParams({ '': text }).toString().slice(1),
    bytes.toString('hex'),
    // A word in another case is another word: the user name `Postgres` must not mask `StatefulSet/postgres`.
    ...(/\d/.test(text) ? [text.toLowerCase(), text.toUpperCase()] : []),
    ...listBase64Fragments(text),
  ];
}

/** The forms of the password `text` inside a longer base64 string: at its end, and at each alignment. */
export function listBase64Fragments(text: string): string[] {
  if (text.length < MIN_FRAGMENT_LENGTH || text.length > MAX_PASSWORD_LENGTH) return [];
  const bytes = Buffer.from(text);
  return [bytes.toString('base64'), ...[0, 1, 2].map((offset) => encodeInsideBase64(bytes, offset))];
}

/** The base64 characters that only `bytes` determine when they start at `offset`, as in a Basic `Authorization` header. */
function encodeInsideBase64(bytes: Buffer, offset: number): string {
  const encoded = Buffer.concat([Buffer.alloc(offset), bytes]).toString('base64');
  return encoded.slice(Math.ceil((offset * 4) / 3), Math.floor(((offset + bytes.length) * 4) / 3));
}
