import { canonicalJson, getNestedField, isList, isMap, type Json, type JsonMap } from '../../lib/json.ts';
import { parseDocuments } from '../../lib/yaml/documents.ts';
import { writeYaml } from '../../lib/yaml/write.ts';
import type { SecretReplacer } from '../placeholders.ts';
import { CIPHERTEXT, getCiphertextType, getPlaceholder } from './ciphertext.ts';
import type { DecryptedFile } from './decrypt.ts';
import type { SopsFile } from './parse.ts';

/** sops encrypts these manifest fields by default too, but messages need them to identify the object. */
const IDENTITY_FIELDS = ['apiVersion', 'kind', 'metadata', 'type'];

/** The values in `plaintext` that were encrypted in `source`. One from a map is wrapped as `{key: value}`. */
export function listDecryptedValues({ source, plaintext }: DecryptedFile): Json[] {
  const text = plaintext.toString();
  if ('documents' in source) {
    return parseDocuments(text, source.file, 'kubectl', []).flatMap(({ value }, index) =>
      diffValues(isManifest(value) ? omitIdentity(value) : value, source.documents[index]),
    );
  }
  if (source.format === 'binary') return [text, plaintext.toString('base64')];
  return [...listFlatValues(text).difference(listFlatValues(source.content))];
}

/** The plaintext, with `replaceSecret` applied to each value that was encrypted. */
export function replaceDecryptedValues({ source, plaintext }: DecryptedFile, replaceSecret: SecretReplacer): Buffer {
  const text = plaintext.toString();
  if (source.format === 'binary') return Buffer.from(String(replaceSecret(text)));
  if ('content' in source) {
    const unencrypted = new Set(source.content.split('\n'));
    const replaceLine = (line: string): string =>
      unencrypted.has(line)
        ? line
        : line.replace(/(?<=^[^=]*= ?)[^ ].*|^[^=]+$/, (value) => String(replaceSecret(value)));
    return Buffer.from(text.split('\n').map(replaceLine).join('\n'));
  }
  const replace = (plain: Json | undefined, encrypted: Json | undefined): Json => {
    if (isList(plain)) return plain.map((item, index) => replace(item, omitComments(encrypted)[index]));
    if (!isMap(plain)) return plain === encrypted ? (plain ?? null) : replaceSecret(plain);
    const entries = Object.entries(isManifest(plain) ? omitIdentity(plain) : plain);
    return {
      ...plain,
      ...Object.fromEntries(entries.map(([key, item]) => [key, replace(item, getNestedField(encrypted, key))])),
    };
  };
  const documents = parseDocuments(text, source.file, 'kubectl', []).map(({ value }, index) =>
    replace(value, source.documents[index]),
  );
  return Buffer.from(documents.map(source.format === 'json' ? canonicalJson : writeYaml).join('---\n'));
}

/** The content of `source` with placeholders for its encrypted values. Manifests and binary content become empty. */
export function renderPlaceholders(source: SopsFile): Buffer {
  if (source.format === 'binary') return Buffer.alloc(0);
  if ('content' in source) {
    return Buffer.from(source.content.replace(new RegExp(CIPHERTEXT, 'g'), (_, type) => String(getPlaceholder(type))));
  }
  const documents = source.documents.filter((document) => !isManifest(document)).map(replaceCiphertext);
  return Buffer.from(documents.map(source.format === 'json' ? canonicalJson : writeYaml).join('---\n'));
}

function isManifest(document: Json): document is JsonMap {
  return ['apiVersion', 'kind', 'metadata'].every((key) => getNestedField(document, key) !== undefined);
}

function omitIdentity(manifest: JsonMap): JsonMap {
  return Object.fromEntries(Object.entries(manifest).filter(([key]) => !IDENTITY_FIELDS.includes(key)));
}

/** sops stores a comment inside a list as an extra item. */
function omitComments(list: Json | undefined): Json[] {
  return isList(list) ? list.filter((item) => getCiphertextType(item) !== 'comment') : [];
}

function diffValues(plain: Json | undefined, encrypted: Json | undefined): Json[] {
  if (isList(plain)) {
    const items = omitComments(encrypted);
    return plain.flatMap((item, index) => diffValues(item, items[index]));
  }
  if (!isMap(plain)) return plain === undefined || plain === encrypted ? [] : [plain];
  return Object.entries(plain).flatMap(([key, item]) =>
    diffValues(item, getNestedField(encrypted, key)).map((value) => (isMap(value) ? value : { [key]: value })),
  );
}

/** The values of a dotenv or INI file: as written, and with quotes and `\n` escapes resolved. */
function listFlatValues(text: string): Set<string> {
  const lines = text.split('\n').filter((line) => !/^([#;]|\[.*\]$)/.test(line));
  // A line with no value after `=` may continue a multi-line INI value, such as padded base64, so it is kept whole.
  const values = lines.map((line) => line.replace(/^[^=]*=(?!=*$)/, '').trim());
  const resolved = values.map((value) => value.replace(/^["'`]+|["'`]+$/g, '').replaceAll('\\n', '\n'));
  return new Set([...values, ...resolved].filter(Boolean));
}

function replaceCiphertext(value: Json | undefined): Json {
  if (isList(value)) return omitComments(value).map(replaceCiphertext);
  if (isMap(value))
    return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, replaceCiphertext(item)]));
  const type = getCiphertextType(value);
  return type ? getPlaceholder(type) : (value ?? null);
}
