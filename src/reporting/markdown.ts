import { stripControlCharacters } from './text.ts';

/** Strips control characters, Unicode line separators and bidirectional overrides. */
export function sanitize(text: string): string {
  return stripControlCharacters(text).replace(/[\u2028\u2029\u202a-\u202e\u2066-\u2069]/g, '');
}

/** Escapes untrusted inline text, disabling markup, mentions, references and links. */
export function escapeInline(text: string): string {
  return sanitize(text)
    .replace(/\s+/g, ' ')
    .replace(/[\\`*_[\]|~$]/g, '\\$&')
    .replace(/[&<>]/g, (character) => `&#${character.charCodeAt(0)};`)
    .replace(/@|(?<!&)#|[!%](?=\d)|:(?=[\w/+])(?<!\d:)|www(?=\.)/gi, '$&&#8203;');
}
