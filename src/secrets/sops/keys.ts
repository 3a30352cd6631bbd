// sops sends its credentials to any KMS or Vault address in a file's metadata. So it gets only the keys that
// --sops-keys lists, and every field that selects an address or an identity is taken from that list.
import { FatalError } from '../../api/problem.ts';
import { getNestedField, getNestedList, isMap, type Json, type JsonMap } from '../../lib/json.ts';

export const KEY_SERVICE_KINDS = ['kms', 'gcp_kms', 'azure_kv', 'hc_vault'] as const;

export type KeyServiceKind = (typeof KEY_SERVICE_KINDS)[number];

/** A key of `--sops-keys`. */
interface AllowedKey {
  readonly kind: KeyServiceKind;
  /** The fields of a file's entry that must be equal. */
  readonly identity: Readonly<Record<string, string>>;
  /** The AWS role to assume. A file's own `role` and `aws_profile` are ignored. */
  readonly role?: string;
}

export interface KeyPolicy {
  readonly hasAgeKey: boolean;
  readonly hasPgpKey: boolean;
  readonly allowedKeys: readonly AllowedKey[];
}

/** An entry of a file's metadata: the data key, encrypted to one master key. */
export interface KeyEntry {
  readonly kind: 'age' | 'pgp' | KeyServiceKind;
  readonly fields: JsonMap;
}

/** The named groups are the fields of the metadata. The formats are those of `sops encrypt`. */
const KEY_PATTERNS: Readonly<Record<KeyServiceKind, RegExp>> = {
  kms: /^(?<arn>arn:aws[\w-]*:kms:[a-z\d-]+:\d+:(?:key|alias)\/[\w/-]+)(?:\+(?<role>arn:aws[\w-]*:iam::\d+:role\/[\w+=.@/-]+))?$/,
  gcp_kms: /^(?<resource_id>projects\/[\w.:-]+\/locations\/[\w-]+\/keyRings\/[\w-]+\/cryptoKeys\/[\w-]+)$/,
  azure_kv: /^(?<vault_url>https:\/\/[\w.:-]+)\/keys\/(?<name>[\w-]+)(?:\/(?<version>\w+))?\/?$/,
  hc_vault: /^(?<vault_address>https?:\/\/[\w.:[\]-]+)\/v1\/(?<engine_path>[\w./-]+)\/keys\/(?<key_name>[\w.-]+)$/,
};

/** sops requires the field and does not use it to decrypt. */
const CREATED_AT = '2000-01-01T00:00:00Z';

/** Parses `--sops-keys`, a list separated by commas or whitespace. */
export function parseAllowedKeys(list = ''): AllowedKey[] {
  return (list.match(/[^\s,]+/g) ?? []).map((text, index) => {
    for (const kind of KEY_SERVICE_KINDS) {
      const groups = KEY_PATTERNS[kind].exec(text)?.groups;
      if (!groups) continue;
      const { role, ...identity } = Object.fromEntries(Object.entries(groups).filter(([, value]) => value));
      return { kind, identity, role };
    }
    throw new FatalError(
      `Entry ${index + 1} of --sops-keys is not a key. Give an AWS KMS ARN, a GCP KMS resource ID, https://VAULT/keys/NAME for Azure, or https://HOST/v1/ENGINE/keys/NAME for Vault.`,
    );
  });
}

export function listKeyEntries(group: Json): KeyEntry[] {
  return (['age', 'pgp', ...KEY_SERVICE_KINDS] as const).flatMap((kind) =>
    getNestedList(group, kind).flatMap((fields) => (isMap(fields) ? [{ kind, fields }] : [])),
  );
}

/** Formats a key service's key as `--sops-keys` takes it. Undefined for age, OpenPGP and malformed entries. */
export function formatKey({ kind, fields }: KeyEntry): string | undefined {
  if (kind === 'age' || kind === 'pgp') return undefined;
  const text = {
    kms: `${fields.arn}`,
    gcp_kms: `${fields.resource_id}`,
    azure_kv: `${fields.vault_url}/keys/${fields.name}`,
    hc_vault: `${fields.vault_address}/v1/${fields.engine_path}/keys/${fields.key_name}`,
  }[kind];
  return text.length <= 300 && KEY_PATTERNS[kind].test(text) ? text : undefined;
}

function matchesKey({ kind, fields }: KeyEntry, allowed: AllowedKey): boolean {
  const isEqual = ([name, value]: [string, string]): boolean => fields[name] === value || fields[name] === `${value}/`;
  // An Azure key that is allowed without a version takes the file's, which becomes a segment of the URL.
  const hasValidVersion = kind !== 'azure_kv' || /^\w*$/.test(String(fields.version ?? ''));
  return kind === allowed.kind && Object.entries(allowed.identity).every(isEqual) && hasValidVersion;
}

/** Returns the entries of `group` that `policy` allows, rebuilt from known fields. Each allowed key is used once. */
export function selectKeyEntries(group: readonly KeyEntry[], policy: KeyPolicy): KeyEntry[] {
  const local = group.flatMap(({ kind, fields: { recipient, fp, enc } }): KeyEntry[] => {
    if (kind === 'age' && policy.hasAgeKey) return [{ kind, fields: { recipient, enc } }];
    return kind === 'pgp' && policy.hasPgpKey ? [{ kind, fields: { fp, enc, created_at: CREATED_AT } }] : [];
  });
  const remote = policy.allowedKeys.flatMap((allowed): KeyEntry[] => {
    const { kind, identity, role } = allowed;
    const fields = group.find((entry) => matchesKey(entry, allowed))?.fields;
    if (!fields) return [];
    const context = getNestedField(fields, 'context');
    const parameters = {
      ...(kind === 'kms' && isMap(context) && { context }),
      ...(kind === 'azure_kv' && { version: String(fields.version ?? '') }),
      ...(role && { role }),
    };
    return [{ kind, fields: { ...parameters, ...identity, enc: fields.enc, created_at: CREATED_AT } }];
  });
  return [...local, ...remote];
}
