import { formatGroupKind, getObjectRef, isSecret, type KubeObject, type ObjectRef } from '../api/object.ts';
import { extractAppliedFields } from '../kube/index.ts';
import { getNestedField, isJsonEqual, isList, isMap, type Json, type JsonMap } from '../lib/json.ts';
import { type FieldRule, formatChildPath, maskValue, mergeStringData } from './fields.ts';
import { IMMUTABLE_FIELDS } from './immutable-table.ts';
import { normalizeQuantities, stripDefaults } from './normal-form.ts';

export interface ImmutableChange {
  readonly field: string;
  readonly before: Json | undefined;
  readonly after: Json | undefined;
}

/** Recreating these loses no data. A recreated Job runs again, which is the intent of changing it. */
const STATELESS_KINDS = [
  'Job.batch',
  'RoleBinding.rbac.authorization.k8s.io',
  'ClusterRoleBinding.rbac.authorization.k8s.io',
];

/** Deleting these deletes data or cascades to other objects. */
const STATEFUL_KINDS = [
  'CustomResourceDefinition.apiextensions.k8s.io',
  'Namespace',
  'Node',
  'PersistentVolume',
  'PersistentVolumeClaim',
];

/**
 * Lists the changes that the API server would reject. Set `live` if `before` was read from the cluster, and keep its
 * `managedFields`: they distinguish a field that the manifest dropped from one that admission added.
 */
export function findImmutableChanges(
  before: KubeObject,
  after: KubeObject,
  { live = false }: { readonly live?: boolean } = {},
): ImmutableChange[] {
  const kind = formatGroupKind(getObjectRef(after));
  if (before === after || !Object.hasOwn(IMMUTABLE_FIELDS, kind)) return [];
  const [stored, desired] = [mergeStringData(before), mergeStringData(after)];
  const owned = live ? extractAppliedFields(stored, desired) : stored;
  const rules = IMMUTABLE_FIELDS[kind]?.filter(({ when }) => when?.(stored, desired) ?? true) ?? [];
  const changes = rules.flatMap((rule) => {
    const [old, now] = [owned ?? stored, desired].map((object) => readField(rule, object, stored));
    if (rule.unset && (old === undefined || (now === undefined && (!owned || rule.unset === 'assigned')))) return [];
    const key = rule.field.split('.').at(-1) ?? '';
    if (isJsonEqual(normalizeQuantities(old, '', key), normalizeQuantities(now, '', key))) return [];
    return rule.narrow ? narrow(rule.field, old, now, '', key) : [{ field: rule.field, before: old, after: now }];
  });
  if (!isSecret(after)) return changes;
  return changes.map((change) =>
    change.field.startsWith('data')
      ? { ...change, before: maskValue(change.before), after: maskValue(change.after) }
      : change,
  );
}

function readField(rule: FieldRule, object: JsonMap, before: JsonMap): Json | undefined {
  const keys = rule.field.split('.');
  const value = stripDefaults(rule.read ? rule.read(object, before) : getNestedField(object, ...keys), keys.at(-1));
  return (value === '' ? rule.default : undefined) ?? value ?? rule.default;
}

function narrow(
  field: string,
  before: Json | undefined,
  after: Json | undefined,
  parent: string,
  key: string,
): ImmutableChange[] {
  if (isList(before) && isList(after) && before.length === after.length && before.every(isMap)) {
    return before.flatMap((item, index) => narrow(`${field}[${index}]`, item, after[index], parent, key));
  }
  const [old = {}, now = {}] = [before, after];
  if (isMap(old) && isMap(now)) {
    const children = [...new Set([...Object.keys(old), ...Object.keys(now)])];
    return children.flatMap((child) =>
      narrow(formatChildPath(field, child), getNestedField(old, child), getNestedField(now, child), key, child),
    );
  }
  return isJsonEqual(normalizeQuantities(before, parent, key), normalizeQuantities(after, parent, key))
    ? []
    : [{ field, before, after }];
}

/** Whether the object may be deleted and recreated to apply `changes`. Returns 'never' if `changes` is empty. */
export function getReplacementPolicy(
  ref: Pick<ObjectRef, 'group' | 'kind'>,
  changes: readonly ImmutableChange[],
): 'automatic' | 'consent' | 'never' {
  if (changes.length === 0 || STATEFUL_KINDS.includes(formatGroupKind(ref))) return 'never';
  return STATELESS_KINDS.includes(formatGroupKind(ref)) ? 'automatic' : 'consent';
}
