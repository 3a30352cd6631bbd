// Reports each generated value that could not be preserved.
import type { Hook } from '../../../api/hook.ts';
import { formatKindName, getObjectRef, isSecret, type Manifest, matchesTarget } from '../../../api/object.ts';
import type { Problem } from '../../../api/problem.ts';
import { getNestedMap, isJsonEqual } from '../../../lib/json.ts';
import { type LeafPath, mapLeaves, splitPath } from '../../objects/leaves.ts';
import { detectTokenFormat } from './align.ts';
import type { Pattern } from './pattern.ts';
import type { PreviousObjects } from './previous-objects.ts';

/** A generated field with its final text, and the text that it had before this step. Both are decoded. */
export interface ResolvedField {
  readonly manifest: Manifest | Hook;
  readonly path: LeafPath;
  readonly pattern: Pattern;
  readonly text: string;
  readonly previousText: string | undefined;
}

const WORD = /[a-z\d]+/gi;
/** Names and keywords are shorter, or have neither digits nor inner capitals. */
const RANDOM_WORD = /^(?=.{8})(.*\d|.+[A-Z])|^.{16}/;

function formatField({ manifest, path }: ResolvedField): string {
  return `${splitPath(path).join('.')} of ${formatKindName(getObjectRef(manifest.object))}`;
}

function listNewValues({ pattern }: ResolvedField): string[] {
  return pattern.placeholders.flatMap(({ value }) => (value.preserved === undefined ? value.first : []));
}

/** Whether the text lost a word that one of `newValues` may replace, as opposed to gaining a value. */
function hasLostValue({ text, previousText = '' }: ResolvedField, newValues: readonly string[]): boolean {
  const words = new Set(text.match(WORD));
  const resembles = (word: string, value: string): boolean => word.length === value.length || /[^a-z\d]/i.test(value);
  return (previousText.match(WORD) ?? []).some(
    (word) => !words.has(word) && (RANDOM_WORD.test(word) || newValues.some((value) => resembles(word, value))),
  );
}

async function checkField(
  field: ResolvedField,
  previous: PreviousObjects,
  replace: readonly string[],
): Promise<Problem | undefined> {
  const { manifest, previousText, text } = field;
  const { object, at } = manifest;
  const ref = getObjectRef(object);
  const newValues = listNewValues(field);
  if (newValues.length === 0 || previousText?.trim() === text.trim()) return undefined;
  const buildWarning = (message: string, fix: string): Problem => ({
    code: 'DataLoss',
    at,
    message,
    fix,
    warning: true,
  });
  const keepHint = "To keep the old value, set it in the app's parameters.";
  if (previousText === undefined) {
    const previousKeys = isSecret(object) ? Object.keys(getNestedMap(await previous.getObject(object), 'data')) : [];
    const dropped = previousKeys.filter((key) => !Object.hasOwn(getNestedMap(object, 'data'), key));
    if (dropped.length === 0) return undefined;
    return buildWarning(
      `${formatField(field)} is newly generated, and the chart no longer renders ${dropped.join(', ')}.`,
      `If the key was renamed, set its old value in the app's parameters.`,
    );
  }
  // Times and hashes are no secrets of their own, and certificates are renewed on purpose.
  const plainValues = newValues.filter((value) => detectTokenFormat(value) === undefined);
  if (plainValues.length > 0 && hasLostValue(field, plainValues)) {
    const message = `${formatField(field)} holds a generated value that cannot be located in its previous text, so it changes.`;
    if (!isSecret(object) || replace.some((target) => matchesTarget(target, ref)))
      return buildWarning(message, keepHint);
    const fix = `Set the old value in the app's parameters, or add \`replace: [${formatKindName(ref)}]\` to the app file to accept a new one.`;
    return { code: 'DataLoss', at, message, fix };
  }
  const isRenewed =
    previousText.includes('-----BEGIN') && newValues.some((value) => detectTokenFormat(value) === 'pem');
  return isRenewed
    ? buildWarning(`${formatField(field)} gets a new certificate or key.`, 'Update the clients that pin the old one.')
    : undefined;
}

/** `replace` lists the objects whose values may be generated again. */
export async function checkRegeneratedValues(
  fields: readonly ResolvedField[],
  previous: PreviousObjects,
  replace: readonly string[],
): Promise<Problem[]> {
  const problems = await Promise.all(fields.map((field) => checkField(field, previous, replace)));
  return problems.filter((problem) => problem !== undefined);
}

/** Only strings and numbers are preserved, so a random key, boolean or object changes between steps. */
export function checkRandomStructure(first: readonly Manifest[], repeats: readonly (readonly Manifest[])[]): Problem[] {
  const getStructure = (manifest: Manifest | undefined): unknown => manifest && mapLeaves(manifest.object, () => '');
  const differs = (manifest: Manifest | undefined, other: Manifest | undefined): boolean =>
    !isJsonEqual(manifest?.object, other?.object) && !isJsonEqual(getStructure(manifest), getStructure(other));
  const [manifest] = repeats.flatMap((repeat) => {
    const [longer, shorter] = repeat.length > first.length ? [repeat, first] : [first, repeat];
    return longer.find((one, index) => differs(one, shorter[index])) ?? [];
  });
  if (manifest === undefined) return [];
  return [
    {
      code: 'DataLoss',
      at: manifest.at,
      message: `The chart chooses the keys, booleans or existence of a ${manifest.object.kind} at random, so they can change at every step.`,
      fix: "Set the choice in the app's parameters, or with a patch.",
      warning: true,
    },
  ];
}
