import { structuredPatch } from 'diff';
import type { KubeObject } from '../../api/object.ts';
import type { ResourceClient } from '../../kube/index.ts';
import { ApiError, MANAGED_LABEL } from '../../kube/index.ts';
import type { Json, JsonMap } from '../../lib/json.ts';
import { getNestedField, isList, isMap, setNestedField } from '../../lib/json.ts';
import { writeYaml } from '../../lib/yaml/write.ts';
import type { DesiredObject } from '../../planner/index.ts';
import { omitJobTtl } from '../../planner/index.ts';
import type { Mask } from '../masking/mask.ts';

/** Myers diff is quadratic in the number of edits. Above this limit, the differing range is shown as one hunk. */
const MAX_EDITS = 3000;
const CONTEXT_LINES = 3;

const IGNORED_FIELDS = [
  ['status'],
  ...['managedFields', 'resourceVersion', 'uid', 'generation', 'creationTimestamp'].map((key) => ['metadata', key]),
  ['metadata', 'labels', MANAGED_LABEL],
  ['metadata', 'annotations', 'kubectl.kubernetes.io/last-applied-configuration'],
];

export type Sides = readonly [before: KubeObject | undefined, after: KubeObject];

/** `before` with its keys in the order of `after`, since key order is not a change. */
function alignKeyOrder(after: Json | undefined, before: Json | undefined): Json | undefined {
  if (isList(before))
    return before.map((item, index) => alignKeyOrder(isList(after) ? after[index] : item, item) ?? null);
  if (!isMap(before) || !isMap(after)) return before;
  const keys = new Set([...Object.keys(after), ...Object.keys(before)]);
  return Object.fromEntries(
    [...keys].map((key) => [key, alignKeyOrder(getNestedField(after, key), getNestedField(before, key))]),
  );
}

function formatSingleHunk(before: string, after: string): string {
  const [oldLines = [], newLines = []] = [before, after].map((text) => text.split('\n').slice(0, -1));
  let [start, end] = [0, 0];
  const shorter = Math.min(oldLines.length, newLines.length);
  while (start < shorter && oldLines[start] === newLines[start]) start++;
  while (start + end < shorter && oldLines.at(-1 - end) === newLines.at(-1 - end)) end++;
  const middle = (lines: string[], sign: string): string[] =>
    lines.slice(start, lines.length - end).map((line) => sign + line);
  const [removed, added] = [middle(oldLines, '-'), middle(newLines, '+')];
  const range = ({ length }: string[]): string => `${length > 0 ? start + 1 : start},${length}`;
  return [`@@ -${range(removed)} +${range(added)} @@`, ...removed, ...added].join('\n');
}

/** A unified diff of the masked objects, or undefined if they are equal. */
export function formatDiff(mask: Mask, [before, after]: Sides): string | undefined {
  const [maskedBefore, maskedAfter] = mask.maskPair(before, after);
  const [oldText, newText] = [
    maskedBefore === undefined ? '' : writeYaml(alignKeyOrder(maskedAfter, maskedBefore)),
    writeYaml(maskedAfter),
  ];
  if (oldText === newText) return undefined;
  const patch =
    oldText && structuredPatch('', '', oldText, newText, '', '', { context: CONTEXT_LINES, maxEditLength: MAX_EDITS });
  if (!patch) return formatSingleHunk(oldText, newText);
  return patch.hunks
    .flatMap(({ oldStart, oldLines, newStart, newLines, lines }) => [
      `@@ -${oldStart},${oldLines} +${newStart},${newLines} @@`,
      ...lines,
    ])
    .join('\n');
}

function omitIgnoredFields(object: KubeObject): KubeObject {
  return IGNORED_FIELDS.reduce((rest, path) => setNestedField(rest, path, undefined), object);
}

/** The fields of `live` that `desired` also has. */
function pickDesiredFields(desired: Json | undefined, live: Json | undefined): Json | undefined {
  if (isList(desired) && isList(live))
    return live.map((item, index) => pickDesiredFields(desired[index], item) ?? null);
  if (!isMap(desired) || !isMap(live)) return live;
  return Object.fromEntries(
    Object.keys(desired).map((key) => [key, pickDesiredFields(desired[key], getNestedField(live, key))]),
  ) as JsonMap;
}

/**
 * The live object and its dry-run result, which is requested unless `dryRun` has it. If the request is rejected,
 * compares only the manifest's fields.
 */
export async function readLiveSides(
  objects: ResourceClient,
  { object, ref }: DesiredObject,
  dryRun?: KubeObject,
): Promise<Sides> {
  const live = await objects.withImpersonatedReads().read(object.apiVersion, ref);
  if (live === undefined) return [undefined, object];
  try {
    return [
      omitIgnoredFields(live),
      omitIgnoredFields(dryRun ?? (await objects.apply(omitJobTtl(object), { dryRun: true }))),
    ];
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    return [pickDesiredFields(object, omitIgnoredFields(live)) as KubeObject, object];
  }
}
