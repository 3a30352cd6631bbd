import type { KubeObject } from '../../api/object.ts';
import { getNestedField, getNestedList, isList, isMap, type Json } from '../../lib/json.ts';

export interface Condition {
  readonly type: string;
  /** Undefined for "Unknown", and for any value other than true and false. */
  readonly status: boolean | undefined;
  readonly reason: string;
  readonly message: string;
  readonly observedGeneration: number | undefined;
}

/** Condition types that summarize the whole object, by precedence. */
export const SUMMARY_CONDITIONS: readonly string[] = ['Ready', 'Available', 'Programmed', 'Healthy', 'Succeeded'];

/** The `lastTransitionTime` of conditions that the API server fills in from a CRD's default, as for a Gateway. */
const DEFAULTED_TIME = '1970-01-01T00:00:00Z';

/** The string under `keys`, or '' for any other value: nothing validates the status of a schemaless CRD. */
export function getString(value: unknown, ...keys: readonly string[]): string {
  const field = getNestedField(value, ...keys);
  return typeof field === 'string' ? field : '';
}

/** Argo Rollouts writes the generation as a string, and its older releases write a hash there. */
function parseGeneration(value: Json | undefined): number | undefined {
  return typeof value !== 'object' && /^-?\d+$/.test(String(value)) ? Number(value) : undefined;
}

function parseConditionStatus(value: Json | undefined): boolean | undefined {
  if (value === true || value === 'True' || value === 'true') return true;
  return value === false || value === 'False' || value === 'false' ? false : undefined;
}

function parseConditions(parent: Json | undefined): Condition[] {
  return getNestedList(parent, 'conditions')
    .filter(isMap)
    .map((entry) => ({
      type: getString(entry, 'type'),
      status: parseConditionStatus(entry.status),
      reason: getString(entry, 'reason'),
      message: getString(entry, 'message'),
      observedGeneration: parseGeneration(entry.observedGeneration),
    }));
}

export function getConditions(object: KubeObject): Condition[] {
  return parseConditions(object.status);
}

/** Gateway API routes and policies have one list of conditions for each object that they attach to. */
export function getAttachmentConditions(object: KubeObject): Condition[] {
  return ['parents', 'ancestors'].flatMap((key) => getNestedList(object, 'status', key)).flatMap(parseConditions);
}

export function findCondition(object: KubeObject, type: string): Condition | undefined {
  return getConditions(object).find((condition) => condition.type === type);
}

export function findTrueCondition(object: KubeObject, type: string): Condition | undefined {
  const condition = findCondition(object, type);
  return condition?.status ? condition : undefined;
}

export function findSummaryCondition(conditions: readonly Condition[]): Condition | undefined {
  return SUMMARY_CONDITIONS.flatMap((type) => conditions.findLast((condition) => condition.type === type) ?? [])[0];
}

/** " (reason: message)" on one line, or '' when both are empty. */
export function formatDetail({ reason, message }: Partial<Condition> = {}): string {
  const text = [reason, message].filter(Boolean).join(': ').replace(/\s+/g, ' ').trim();
  return text && ` (${text})`;
}

function isEmpty(value: Json | undefined): boolean {
  if (value === undefined || value === null || value === '') return true;
  return typeof value === 'object' && Object.values(value).every(isEmpty);
}

/** Whether a controller has written the status. An empty status and a CRD's default conditions do not count. */
export function hasReportedStatus({ status }: KubeObject): boolean {
  if (!isMap(status)) return !isEmpty(status);
  const { conditions, ...fields } = status;
  const isDefaulted = (entry: Json): boolean => getString(entry, 'lastTransitionTime') === DEFAULTED_TIME;
  return !isEmpty(fields) || !(isList(conditions) ? conditions.every(isDefaulted) : isEmpty(conditions));
}

/**
 * The generation that the status describes: the lower of `status.observedGeneration` and that of the conditions, or
 * undefined if the controller reports neither. Among conditions the summary one decides, else the newest, because many
 * controllers leave a condition untouched until it changes.
 */
export function getObservedGeneration(object: KubeObject): number | undefined {
  const conditions = [...getConditions(object), ...getAttachmentConditions(object)];
  const generations = conditions.flatMap(({ observedGeneration }) => observedGeneration ?? []);
  const reported = [
    parseGeneration(getNestedField(object, 'status', 'observedGeneration')),
    findSummaryCondition(conditions)?.observedGeneration ?? generations.toSorted((left, right) => right - left)[0],
  ].filter((generation) => generation !== undefined);
  return reported.length > 0 ? Math.min(...reported) : undefined;
}

export function isOlderGeneration(object: KubeObject, observedGeneration: number | undefined): boolean {
  return observedGeneration !== undefined && observedGeneration < Number(object.metadata.generation ?? 0);
}

/** Whether the status describes an earlier generation. */
export function isStatusStale(object: KubeObject): boolean {
  return isOlderGeneration(object, getObservedGeneration(object));
}
