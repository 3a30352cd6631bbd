// Replaces every value that may be a credential with a `secretRef`, as `rungs add` does.
import type { LiveObject } from '../../kube/index.ts';
import { getNestedMap, type JsonMap } from '../../lib/json.ts';
import { listUserValues } from '../../render/index.ts';
import { importValues } from '../add/index.ts';
import type { SecretTokens } from './secret-tokens.ts';
import type { AppDraft } from './types.ts';

/** Marks a Secret that `--detach` created. */
export const IMPORTED_SECRET_LABEL = 'rungs.dev/imported-values';

/** A shorter value may match a Secret's by coincidence. */
const MIN_MATCH_LENGTH = 8;

/** A Secret that an app file refers to, and that the import has to provide. */
export interface RequiredSecret {
  readonly namespace: string;
  readonly name: string;
  /** A value is undefined if it is encrypted or was not read. Values must not be printed. */
  readonly data: ReadonlyMap<string, string | undefined>;
}

function encodeBase64(text: string): string {
  return Buffer.from(text).toString('base64');
}

/** `secrets` are the live ones in the draft's namespace, if a cluster was read. */
export function extractParameters(
  tokens: SecretTokens,
  name: string,
  { namespace, values }: AppDraft,
  secrets: readonly LiveObject[],
): { parameters: JsonMap; secret?: RequiredSecret } {
  // A repeated import must choose the same references as the one that created these.
  const existing = secrets.filter(({ metadata }) => metadata.labels?.[IMPORTED_SECRET_LABEL] === undefined);
  const stored = new Set(existing.flatMap((secret) => Object.values(getNestedMap(secret, 'data'))));
  const isStored = (text: string): boolean => text.length >= MIN_MATCH_LENGTH && stored.has(encodeBase64(text));
  const secretValues = listUserValues(values)
    .filter(({ text }) => tokens.isContainedIn(text) || isStored(text))
    .map((value) => ({ ...value, shown: false }));
  // A token that stands for a whole key in this namespace resolves to that key.
  const referenced = secretValues.flatMap(({ text }) => {
    const ref = tokens.getOrigin(text)?.ref;
    if (ref?.namespace !== namespace) return [];
    const metadata = { name: ref.name, uid: '', resourceVersion: '' };
    return { apiVersion: 'v1', kind: 'Secret', metadata, data: { [ref.key]: encodeBase64(text) } };
  });
  const { parameters, missing } = importValues({ name, namespace, values }, secretValues, [...referenced, ...existing]);
  const data = new Map(missing?.data.entries().map(([key, text]) => [key, tokens.reveal(text)]));
  return { parameters, secret: missing && { namespace, name: missing.name, data } };
}
