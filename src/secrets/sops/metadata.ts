// Reads the metadata of a SOPS file, and writes it back with the selected keys only.
import { canonicalJson, getNestedList, isList, isMap, type Json, type JsonMap } from '../../lib/json.ts';
import { type KeyEntry, listKeyEntries } from './keys.ts';

export interface SopsMetadata {
  readonly settings: JsonMap;
  /** With several groups, each holds one Shamir share of the data key. */
  readonly keyGroups: readonly (readonly KeyEntry[])[];
}

/** The settings that select the encrypted values and the scope of the MAC. None of them names a key service. */
const SETTING =
  /^(lastmodified|mac|mac_only_encrypted|version|shamir_threshold|(un)?encrypted_(suffix|regex|comment_regex))$/;

/** A key's field in the flattened metadata of dotenv and INI files. */
const FLAT_KEY_FIELD = /^(?:key_groups__list_(\d+)__map_)?([a-z_]+?)__list_(\d+)__map_(context__map_)?([\w.-]+)$/;

/** Has no character that quotes, continues or comments a line, so that it cannot change how sops reads other fields. */
const FLAT_KEY_VALUE = /^[\w+/=:.,@()[\] -]*$/;

/** The alphabet of ASCII armor. Without `_`, no continuation line can be parsed as a key service's field. */
const MULTILINE_VALUE = /^[A-Za-z\d+/=:.,() \n-]*$/;

export function readMetadata(original: JsonMap): SopsMetadata {
  const groups = getNestedList(original, 'key_groups');
  return {
    settings: Object.fromEntries(Object.entries(original).filter(([key]) => SETTING.test(key))),
    keyGroups: (groups.length > 0 ? groups : [original]).map(listKeyEntries),
  };
}

export function readFlatMetadata(entries: readonly (readonly [key: string, value: string])[]): SopsMetadata {
  const settings: Record<string, string> = {};
  const groups = new Map<string, Map<string, { kind: string; fields: Map<string, Json> }>>();
  for (const [key, value] of entries) {
    const isMultiline = value.includes('\n');
    if (isMultiline && !MULTILINE_VALUE.test(value)) continue;
    if (SETTING.test(key)) settings[key] = value;
    const [, groupIndex = '', kind, index, context, name] = FLAT_KEY_FIELD.exec(key) ?? [];
    if (!kind || !name || !(isMultiline || FLAT_KEY_VALUE.test(value))) continue;
    const { fields } = groups
      .getOrInsert(groupIndex, new Map())
      .getOrInsert(`${kind} ${index}`, { kind, fields: new Map() });
    if (context) Object.assign(fields.getOrInsert('context', {}) as JsonMap, { [name]: value });
    else if (name !== 'context') fields.set(name, value);
  }
  const keyGroups = groups
    .values()
    .map((group) =>
      [...group.values()].flatMap(({ kind, fields }) => listKeyEntries({ [kind]: [Object.fromEntries(fields)] })),
    );
  return { settings, keyGroups: [...keyGroups] };
}

/** The keys come first, so that in an INI file no quote in a setting can affect them. */
function toJson({ settings, keyGroups }: SopsMetadata): JsonMap {
  const toGroup = (entries: readonly KeyEntry[]): JsonMap =>
    Object.fromEntries(
      Map.groupBy(entries, ({ kind }) => kind)
        .entries()
        .map(([kind, keys]) => [kind, keys.map(({ fields }) => fields)]),
    );
  return { key_groups: keyGroups.map(toGroup), ...settings };
}

function flatten(key: string, value: Json | undefined): [key: string, value: string][] {
  if (isList(value)) return value.flatMap((item, index) => flatten(`${key}__list_${index}`, item));
  if (isMap(value))
    return Object.entries(value).flatMap(([name, item]) => flatten(key ? `${key}__map_${name}` : name, item));
  return value === undefined ? [] : [[key, String(value)]];
}

/** Returns the input for sops. `body` is the content without metadata, and for JSON without the outer braces. */
export function joinMetadata(format: string, body: Buffer, metadata: SopsMetadata): Buffer {
  const json = toJson(metadata);
  if (format === 'dotenv' || format === 'ini') {
    const lines = flatten('', json).map(([key, value]) =>
      format === 'dotenv'
        ? `sops_${key}=${value.replaceAll('\n', '\\n')}\n`
        : `${key}=${value.includes('\n') ? `"""${value}"""` : value}\n`,
    );
    return Buffer.concat([body, Buffer.from(`\n${format === 'ini' ? '[sops]\n' : ''}${lines.join('')}`, 'latin1')]);
  }
  // sops takes the metadata from the first YAML document and ignores it in the others.
  if (format === 'yaml') return Buffer.concat([Buffer.from(`sops: ${canonicalJson(json)}\n`), body]);
  return Buffer.concat([
    Buffer.from('{'),
    body,
    Buffer.from(`${body.length > 0 ? ',' : ''}"sops":${canonicalJson(json)}}`),
  ]);
}
