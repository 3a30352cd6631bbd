// A message that may quote a transformed secret is produced a second time with placeholders for the secrets. What both
// messages have in common does not come from a secret.
import { diffArrays } from 'diff';
import { isList, isMap, type Json } from '../lib/json.ts';
import { MASK } from './redactor.ts';

const TOKEN = /[\p{L}\p{N}]+|./gsu;
/** The punctuation between two differences may be the secret's. */
const ADJACENT_MASKS = /\[redacted\](?:[^\p{L}\p{N}]{0,20}?\[redacted\])+/gu;
const QUANTITY = /^\d{1,3}([KMGT]i|[smh])?$/;
/** The time of a diff grows with the square of its edit count. */
const MAX_EDIT_COUNT = 2000;
/** With a smaller share of the reproduced message's words in the original, the two are different errors. */
const MIN_COMMON_WORD_SHARE = 0.6;

/**
 * Letters and digits that differ from `text` in every position. The length and the character classes stay, so that the
 * placeholder passes most checks that the secret passes, and fails as a number where the secret does.
 */
function createPlaceholder(text: string): string {
  return text.replace(/./gsu, (character) => {
    if (/\d/.test(character)) return character === '7' ? '3' : '7';
    const letter = character.toLowerCase() === 'q' ? 'x' : 'q';
    return /[A-Z]/.test(character) ? letter.toUpperCase() : letter;
  });
}

/** Replaces the secret scalars in a value. */
export type SecretReplacer = (value: Json | undefined) => Json;

/**
 * Gives each string and number a placeholder of its type. A file that is encrypted whole also holds ordinary settings, and
 * the render would fail without them. So quantities stay, and so do `publicWords`, such as the choices of an enum.
 */
export function createSecretReplacer(publicWords: ReadonlySet<string>): SecretReplacer {
  const replace: SecretReplacer = (value = null) => {
    if (isList(value)) return value.map(replace);
    if (isMap(value)) return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, replace(item)]));
    const text = String(value);
    if (value === null || typeof value === 'boolean' || QUANTITY.test(text) || publicWords.has(text)) return value;
    return typeof value === 'string' ? createPlaceholder(text) : Number(text.replace(/\d+/, createPlaceholder));
  };
  return replace;
}

export function listWords(text: string): string[] {
  return text.match(/[\p{L}\p{N}]+/gu) ?? [];
}

/** Splits both texts into tokens, and takes off those that they share at the start and at the end. */
function trimCommonTokens(
  original: string,
  reproduced: string,
): { prefix: string; suffix: string; left: string[]; right: string[] } {
  const [left, right]: [string[], string[]] = [original.match(TOKEN) ?? [], reproduced.match(TOKEN) ?? []];
  const maxCount = Math.min(left.length, right.length);
  let [prefixCount, suffixCount] = [0, 0];
  while (prefixCount < maxCount && left[prefixCount] === right[prefixCount]) prefixCount++;
  while (prefixCount + suffixCount < maxCount && left.at(-1 - suffixCount) === right.at(-1 - suffixCount))
    suffixCount++;
  return {
    prefix: left.slice(0, prefixCount).join(''),
    suffix: left.slice(left.length - suffixCount).join(''),
    left: left.slice(prefixCount, left.length - suffixCount),
    right: right.slice(prefixCount, right.length - suffixCount),
  };
}

/** The text that `original` and `reproduced` have in common, with MASK for each difference. */
export function maskDifferences(original: string, reproduced: string): string {
  const { prefix, suffix, left, right } = trimCommonTokens(original, reproduced);
  const changes = diffArrays(left, right, { maxEditLength: MAX_EDIT_COUNT });
  const middle =
    changes?.map(({ value, added, removed }) => (added || removed ? MASK : value.join(''))).join('') ?? MASK;
  return prefix + middle.replace(ADJACENT_MASKS, MASK) + suffix;
}

/** The masked message, if `reproduced` reports the same error as `original`. */
export function mergeMessages(original: string, reproduced: string): string | undefined {
  const merged = maskDifferences(original, reproduced);
  // A placeholder says nothing about the error, so it counts for neither side.
  const expectedCount = listWords(reproduced).filter((word) => !/^[qx73]+$/i.test(word)).length;
  return listWords(merged.replaceAll(MASK, ' ')).length >= expectedCount * MIN_COMMON_WORD_SHARE ? merged : undefined;
}

/** The part of `original` between the tokens that it shares with `reproduced` at its start and at its end. */
export function extractDifference(original: string, reproduced: string): string {
  return trimCommonTokens(original, reproduced).left.join('');
}
