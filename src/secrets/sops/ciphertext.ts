import { getNestedField, type Json } from '../../lib/json.ts';

export const CIPHERTEXT_PREFIX = 'ENC[AES256_GCM,';

export const ALLOW_CIPHERTEXT_ANNOTATION = 'rungs.dev/allow-ciphertext';

/** Matches one complete encrypted value, and captures its type. */
export const CIPHERTEXT = /ENC\[AES256_GCM,data:[\w+/=]*,iv:[\w+/=]+,tag:[\w+/=]+,type:(\w+)\]/;

/** The kinds that isindir/sops-secrets-operator, craftypath/sops-operator and peak-scale/sops-operator decrypt. */
export const OPERATOR_KINDS: readonly string[] = ['SopsSecret', 'GlobalSopsSecret'];

const PLACEHOLDERS: Readonly<Record<string, number | boolean>> = { int: 1, float: 1, bool: false };

/** The SOPS type (`str`, `int`, `comment`, ...) if `value` is an encrypted value. */
export function getCiphertextType(value: Json | undefined): string | undefined {
  if (typeof value !== 'string' || !value.startsWith(CIPHERTEXT_PREFIX)) return undefined;
  return /,type:(\w+)\]$/.exec(value)?.[1];
}

/** The value that replaces an encrypted value of `type` when no key is available. */
export function getPlaceholder(type: string): string | number | boolean {
  return PLACEHOLDERS[type] ?? 'secret-value-not-read';
}

/** Whether `object` is meant to reach the cluster encrypted, because the key is there. */
export function allowsCiphertext(object: Json): boolean {
  return (
    OPERATOR_KINDS.some((kind) => kind === getNestedField(object, 'kind')) ||
    getNestedField(object, 'metadata', 'annotations', ALLOW_CIPHERTEXT_ANNOTATION) === 'true'
  );
}
