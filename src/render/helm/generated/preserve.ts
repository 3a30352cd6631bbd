import type { Hook } from '../../../api/hook.ts';
import { formatObjectKey, getObjectRef, isSecret, type Manifest } from '../../../api/object.ts';
import { isJsonEqual, setNestedField } from '../../../lib/json.ts';
import { collectLeaves, joinPath, type Leaf, type LeafPath, mapLeaves, splitPath } from '../../objects/leaves.ts';
import { alignTexts, type Difference } from './align.ts';
import { computeStableChecksum, isChecksum } from './checksums.ts';
import { rehashChangedPasswords, renewInvalidCertificates } from './derived.ts';
import { fillPattern, findPattern, fromBase64, type GeneratedValue, isSameValue, toBase64 } from './pattern.ts';
import type { PreviousObjects } from './previous-objects.ts';
import { recoverValues } from './recover.ts';
import type { ResolvedField } from './regenerated.ts';

/** Objects and hooks from two renders with the same inputs. */
export type RenderPair = readonly [first: readonly (Manifest | Hook)[], second: readonly (Manifest | Hook)[]];

/** A field whose value differs between two renders with the same inputs. */
interface GeneratedField {
  /** The key of its object or hook. */
  readonly owner: string;
  readonly manifest: Manifest | Hook;
  readonly path: LeafPath;
  readonly first: Leaf;
  readonly second: Leaf;
}

/** At least 16 characters, since shorter random strings are often valid base64 by chance. */
const BASE64 = /^(?:[A-Za-z0-9+/]{4}){4,}(?:[A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?$/;
const PRINTABLE = /^[\t\n\r -~]+$/;

/**
 * Replaces the values that a chart generates on each render with their `previous` values. `installPair` is two offline
 * first-install renders, which reveal what the chart generates only on install or later reads back with `lookup`.
 */
export async function preserveGeneratedValues(
  pair: RenderPair,
  installPair: RenderPair,
  previous: PreviousObjects,
  passwords: readonly string[],
): Promise<{ manifests: (Manifest | Hook)[]; generated: Set<string>; fields: ResolvedField[] }> {
  const current = new Map(pair[0].map((manifest, index) => [getOwnerKey(manifest, pair[0], index), manifest]));
  const [differing, onInstall] = [findDifferingFields(pair), findDifferingFields(installPair)];
  const random = new Map([...onInstall, ...differing].map((field) => [field.owner + field.path, field]));
  const isHash = ({ manifest, path, first }: GeneratedField): boolean => isChecksum(manifest.object, path, first);

  const restored = await restoreInstallOnlyFields(
    current,
    onInstall.filter((field) => !isHash(field)),
    previous,
  );
  const fields = [...differing.filter((field) => !isHash(field)), ...restored];
  const resolved = await resolveFieldValues(fields, previous, passwords);
  for (const field of resolved) setLeaf(current, field, field.leaf);

  const objects = [...current.values()].filter((manifest) => !('events' in manifest)).map(({ object }) => object);
  for (const field of [...random.values()].filter(isHash)) {
    const owner = current.get(field.owner)?.object;
    if (owner)
      setLeaf(
        current,
        field,
        await computeStableChecksum(owner, field.path, String(field.first).length, objects, previous),
      );
  }
  const secrets = [...random.values()].filter((field) => current.has(field.owner) && isSecretData(field));
  return {
    manifests: sortInInstallOrder(current, installPair[0]),
    fields: resolved.map((field) => ({ ...field, manifest: current.get(field.owner) ?? field.manifest })),
    generated: new Set(secrets.map(({ manifest }) => formatObjectKey(getObjectRef(manifest.object)))),
  };
}

/** Gives restored objects their original index, so that an upgrade with no changes equals the install. */
function sortInInstallOrder(
  current: ReadonlyMap<string, Manifest | Hook>,
  install: readonly Manifest[],
): (Manifest | Hook)[] {
  const keys = new Set([...install.map((manifest, index) => getOwnerKey(manifest, install, index)), ...current.keys()]);
  return [...keys].flatMap((key) => current.get(key) ?? []);
}

function getOwnerKey(manifest: Manifest | Hook, all: readonly Manifest[], index: number): string {
  const unnamed = manifest.object.metadata.name ? '' : index - all.length;
  return `${formatObjectKey(getObjectRef(manifest.object))} ${'events' in manifest ? manifest.events : ''} ${unnamed}`;
}

function findDifferingFields([firsts, seconds]: RenderPair): GeneratedField[] {
  const others = new Map(seconds.map((manifest, index) => [getOwnerKey(manifest, seconds, index), manifest.object]));
  return firsts.flatMap((manifest, index) => {
    const owner = getOwnerKey(manifest, firsts, index);
    if (isJsonEqual(manifest.object, others.get(owner))) return [];
    const other = collectLeaves(others.get(owner));
    return [...collectLeaves(manifest.object)].flatMap(([path, first]) => {
      const second = other.get(path) ?? first;
      return second === first ? [] : [{ owner, manifest, path, first, second }];
    });
  });
}

function setLeaf(current: Map<string, Manifest | Hook>, { owner, path }: GeneratedField, value: Leaf): void {
  const manifest = current.get(owner);
  if (!manifest) return;
  current.set(owner, { ...manifest, object: mapLeaves(manifest.object, (leaf, at) => (at === path ? value : leaf)) });
}

/** Restores the objects and fields that a chart generates on install and omits, or leaves blank, on upgrade. */
async function restoreInstallOnlyFields(
  current: Map<string, Manifest | Hook>,
  installFields: readonly GeneratedField[],
  previous: PreviousObjects,
): Promise<GeneratedField[]> {
  const restored: GeneratedField[] = [];
  const present = new Set(current.keys());
  for (const field of installFields) {
    const { owner, manifest, path } = field;
    const currentLeaf = present.has(owner) ? collectLeaves(current.get(owner)?.object).get(path) : undefined;
    if (!isBlank(currentLeaf, field) || (await previous.getLeaf(manifest.object, path)) === undefined) continue;
    if (!present.has(owner) && 'events' in manifest) continue;
    const base = current.get(owner) ?? manifest;
    const keys = splitPath(path);
    const isMissing = currentLeaf === undefined && !keys.some((key) => key.startsWith('['));
    current.set(owner, isMissing ? { ...base, object: setNestedField(base.object, keys, field.first) } : base);
    restored.push(field);
  }
  return restored;
}

/** Whether `currentLeaf` is absent or lacks only its generated part, such as a URL with an empty password. */
function isBlank(currentLeaf: Leaf | undefined, field: GeneratedField): boolean {
  if (currentLeaf === undefined || currentLeaf === '') return true;
  const { first, second, decode } = decodeField(field);
  return (
    decode(currentLeaf) ===
    alignTexts(first, second)
      .filter((part) => typeof part === 'string')
      .join('')
  );
}

function isSecretData({ manifest, path }: GeneratedField): boolean {
  return isSecret(manifest.object) && path.startsWith(joinPath('data', ''));
}

/** Strips all base64 layers from both values of `field`, and returns the matching `decode` and `encode` functions. */
function decodeField(field: GeneratedField): Difference & { decode(leaf: Leaf): string; encode(text: string): Leaf } {
  const applyRepeatedly = (count: number, step: (text: string) => string, text: string): string =>
    count === 0 ? text : applyRepeatedly(count - 1, step, step(text));
  let layers = isSecretData(field) ? 1 : 0;
  const decode = (leaf: Leaf): string => applyRepeatedly(layers, fromBase64, String(leaf));
  const isEncoded = (text: string): boolean => BASE64.test(text) && PRINTABLE.test(fromBase64(text));
  while (isEncoded(decode(field.first)) && isEncoded(decode(field.second))) layers++;
  const encode = (text: string): Leaf =>
    typeof field.first === 'number' ? Number(text) : applyRepeatedly(layers, toBase64, text);
  return { first: decode(field.first), second: decode(field.second), decode, encode };
}

/** Computes each field's final value. A generated value gets the same replacement in every field that contains it. */
async function resolveFieldValues(
  fields: readonly GeneratedField[],
  previous: PreviousObjects,
  passwords: readonly string[],
): Promise<(GeneratedField & ResolvedField & { readonly leaf: Leaf })[]> {
  const values: GeneratedValue[] = [];
  const before = await Promise.all(fields.map(({ manifest, path }) => previous.getLeaf(manifest.object, path)));
  // Shortest first, so that a password is identified on its own before it is found inside a URL.
  const texts = fields
    .map((field, index) => ({ field, before: before[index], ...decodeField(field) }))
    .sort((left, right) => left.first.length - right.first.length)
    .map((text) => ({ ...text, pattern: findPattern(text, values) }));
  // Previous copies can disagree after an interrupted step. The Secret is applied first, so its value wins.
  texts.sort((left, right) => Number(isSecretData(right.field)) - Number(isSecretData(left.field)));
  for (const text of texts) {
    if (text.before !== undefined) text.pattern = recoverValues(text.decode(text.before), text.pattern);
  }
  // A short value is tracked per field, so in a new field it follows an equal one elsewhere.
  for (const { value } of texts.flatMap(({ before, pattern }) => (before === undefined ? pattern.placeholders : [])))
    value.preserved ??= values.find((other) => other.preserved !== undefined && isSameValue(other, value))?.preserved;
  renewInvalidCertificates(values);
  await rehashChangedPasswords(values, passwords);
  return texts.map(({ field, before, decode, encode, pattern }) => {
    const text = fillPattern(pattern);
    const previousText = before === undefined ? undefined : decode(before);
    const leaf = before !== undefined && previousText?.trim() === text.trim() ? before : encode(text);
    return { ...field, pattern, text, previousText, leaf };
  });
}
