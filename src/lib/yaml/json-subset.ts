import { canonicalJson } from '../json.ts';

/** JSON does not escape these characters, and a YAML parser rejects them or reads them as line breaks. */
const UNSAFE_IN_YAML = /[\u007f-\u009f\u2028\u2029\ufeff\ufffe\uffff]/g;

/** JSON that a YAML parser reads as the same value. */
export function serializeAsYamlJson(value: unknown): string {
  const escapeCharacter = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
  return canonicalJson(value).replace(UNSAFE_IN_YAML, escapeCharacter);
}
