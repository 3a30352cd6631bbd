// Separates a SOPS file's content from its metadata. The content is never reserialized: the MAC covers the values
// exactly as sops parses them.
import { LIMITS } from '../../api/limits.ts';
import { getNestedField, isMap, type Json, type JsonMap } from '../../lib/json.ts';
import { parseDocuments } from '../../lib/yaml/documents.ts';
import { allowsCiphertext, CIPHERTEXT_PREFIX, getCiphertextType } from './ciphertext.ts';
import { readFlatMetadata, readMetadata, type SopsMetadata } from './metadata.ts';

export type SopsFile = {
  /** The path as shown in messages. */
  readonly file: string;
  /** The original content, as `joinMetadata` takes it. */
  readonly input: Buffer;
  readonly metadata: SopsMetadata;
} & (
  | { readonly format: 'yaml' | 'json'; readonly documents: readonly Json[] }
  | { readonly format: 'dotenv' | 'ini'; readonly content: string }
  | {
      readonly format: 'binary';
      /** sops stores binary content under `data`, so a YAML or JSON file with only that key looks the same. */
      readonly alternative?: SopsFile;
    }
);

const JSON_TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"|[{}[\],]/g;

/** A check that needs no parsing, and that every SOPS file passes. */
export function mayBeSopsFile({ buffer, byteOffset, byteLength }: Uint8Array): boolean {
  return (
    byteLength <= LIMITS.manifestFileBytes && Buffer.from(buffer, byteOffset, byteLength).includes(CIPHERTEXT_PREFIX)
  );
}

/**
 * Detects the format from the content, since file extensions are unreliable. Returns undefined if `bytes` is not a SOPS
 * file, or is a manifest that must stay encrypted.
 */
export function parseSopsFile(bytes: Uint8Array, file: string): SopsFile | undefined {
  if (!mayBeSopsFile(bytes)) return undefined;
  const buffer = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.byteLength);
  // latin1 round-trips arbitrary bytes.
  const raw = buffer.toString('latin1').replace(/^\xef\xbb\xbf/, '');
  return parseDotenv(raw, file) ?? parseIni(raw, file) ?? parseStructured(buffer, file);
}

function parseDotenv(raw: string, file: string): SopsFile | undefined {
  const mac = /^sops_mac=ENC\[[^\n]*/m.exec(raw)?.[0];
  if (!mac) return undefined;
  // sops writes LF, so a CR on its own line means that git or an editor converted the whole file.
  const lines = raw.split(mac.endsWith('\r') ? /\r?\n/ : '\n');
  const { metadata = [], content = [] } = Object.groupBy(lines, (line) =>
    line.startsWith('sops_') ? 'metadata' : 'content',
  );
  const entries = metadata.map((line) => {
    const [, key = '', value = ''] = /^sops_([\w.-]+)=(.*)$/s.exec(line) ?? [];
    return [key, value.replaceAll('\\n', '\n')] as const;
  });
  return buildFlatFile(file, 'dotenv', content.join('\n'), entries);
}

function parseIni(raw: string, file: string): SopsFile | undefined {
  const text = raw.includes('[sops]\r\n') ? raw.replaceAll('\r\n', '\n') : raw;
  const [before = '', rest, ...repeated] = text.split(/\[sops\]/i);
  if (rest === undefined || repeated.length > 0 || !/(^|\n)$/.test(before)) return undefined;
  const [metadata = '', ...sections] = rest.split(/^(?=\[)/m);
  if (!/^mac *= *ENC\[/m.test(metadata)) return undefined;
  const entries = metadata
    .matchAll(/^([\w.-]+) *= *(?:"""([^"]*)"""|(.*))$/gm)
    .map(([, key = '', multiline, value = '']) => [key, multiline ?? value.replaceAll('\\n', '\n')] as const);
  return buildFlatFile(file, 'ini', before + sections.join(''), [...entries]);
}

function buildFlatFile(
  file: string,
  format: 'dotenv' | 'ini',
  content: string,
  entries: readonly (readonly [key: string, value: string])[],
): SopsFile {
  const input = Buffer.from(content, 'latin1');
  return { file, format, content: input.toString(), input, metadata: readFlatMetadata(entries) };
}

function parseStructured(bytes: Uint8Array, file: string): SopsFile | undefined {
  // CRLF equals LF in YAML and JSON values, but makes sops attach comments to other nodes.
  const text = new TextDecoder().decode(bytes).replaceAll('\r\n', '\n');
  const parsed = parseDocuments(text, file, 'kubectl', []).map(({ value }) => value);
  const original = getNestedField(parsed[0], 'sops');
  if (!isMap(original) || !(original.mac ?? original.lastmodified) || parsed.every(allowsCiphertext)) return undefined;
  const metadata = readMetadata(original);
  const documents = parsed.map((document) => (isMap(document) ? omitMetadata(document) : document));
  const format = isJson(text) ? 'json' : 'yaml';
  const input =
    format === 'json'
      ? [...listJsonContentMembers(text)].join(',')
      : `${/^(#.*\n|\n)*---\s/.test(text) ? '' : '---\n'}${text}`;
  const structured = { file, format, documents, metadata, input: Buffer.from(input) } as const;

  const { data, ...otherKeys } = documents.length === 1 && isMap(documents[0]) ? documents[0] : ({} as JsonMap);
  if (Object.keys(otherKeys).length > 0 || (data !== '' && getCiphertextType(data) !== 'str')) return structured;
  const hasMatchingExtension = (format === 'json' ? /\.json$/i : /\.ya?ml$/i).test(file);
  return {
    file,
    format: 'binary',
    metadata,
    input: Buffer.from(`"data":${JSON.stringify(data)}`),
    ...(hasMatchingExtension && { alternative: structured }),
  };
}

function omitMetadata({ sops: _metadata, ...content }: JsonMap): JsonMap {
  return content;
}

export function isJson(text: string): boolean {
  try {
    return isMap(JSON.parse(text));
  } catch {
    return false;
  }
}

/** The source text of the top-level members of a valid JSON object, except `sops`, which Go matches in any case. */
function* listJsonContentMembers(text: string): Generator<string> {
  let depth = 0;
  let key: { name: string; index: number } | undefined;
  for (const { 0: token, index } of text.matchAll(JSON_TOKEN)) {
    if (token.startsWith('"')) key ??= { name: JSON.parse(token), index };
    else if (token === '{' || token === '[') depth++;
    else if ((token === ',' ? depth : depth--) === 1) {
      if (key && !/^sops$/iu.test(key.name)) yield text.slice(key.index, index);
      key = undefined;
    }
  }
}
