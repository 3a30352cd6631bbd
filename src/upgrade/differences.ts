import { getApiGroup, isSecret } from '../api/object.ts';
import { isQuantityField, isSameQuantity } from '../api/quantity.ts';
import { getNestedField, isList, isMap, type Json, type JsonMap } from '../lib/json.ts';
import { formatChildPath, isEmpty, isFreeForm, maskValue, mergeStringData } from './fields.ts';

export interface Difference {
  /** Such as `spec.template.spec.containers[web].image`. */
  readonly path: string;
  readonly desired: Json | undefined;
  readonly live: Json | undefined;
}

/** Built-in kinds omit `false`, `0` and `""` when stored, except in pointer fields such as these. */
const KEEPS_ZERO = new Set([
  'allowPrivilegeEscalation',
  'automountServiceAccountToken',
  'enableServiceLinks',
  'fsGroup',
  'hostUsers',
  'maxUnavailable',
  'minAvailable',
  'privileged',
  'readOnlyRootFilesystem',
  'runAsGroup',
  'runAsNonRoot',
  'runAsUser',
  'storageClassName',
  'tolerationSeconds',
  'ttlSecondsAfterFinished',
]);

/** Fields that the API server defaults when they are `0` or `""`. */
const SERVER_DEFAULTED = new Set([
  'apiGroup',
  'caBundle',
  'clusterIP',
  'dnsPolicy',
  'externalTrafficPolicy',
  'failureThreshold',
  'healthCheckNodePort',
  'imagePullPolicy',
  'nodePort',
  'periodSeconds',
  'protocol',
  'restartPolicy',
  'schedulerName',
  'sessionAffinity',
  'successThreshold',
  'targetPort',
  'timeoutSeconds',
  'type',
  'volumeName',
]);

/** Server-side apply replaces these atomically, so entries that only the live object has would be removed. */
const ATOMIC_LISTS = new Set(['additionalPrinterColumns', 'httpHeaders', 'options', 'subjects', 'sysctls', 'versions']);
const ATOMIC_MAPS = new Set(['matchLabels', 'nodeSelector', 'selector']);

/** Server-side apply merges these, so an empty list does not remove another manager's items. */
const MERGED_LISTS = new Set(['env', 'imagePullSecrets', 'initContainers', 'secrets', 'volumeMounts', 'volumes']);

/**
 * Candidate keys for list items, by priority. `mountPath` precedes `name` because one volume can have several mounts.
 */
const MERGE_KEYS = ['mountPath', 'name', 'containerPort', 'port', 'uid', 'ip'];

interface FieldContext {
  readonly path: string;
  readonly parent: string;
  readonly key: string;
  /** Custom resources are stored without normalization. */
  readonly custom: boolean;
}

/**
 * Lists what applying `desired` would change in `live`. Fields that only `live` has belong to the server or another
 * manager.
 */
export function findDifferences(desired: Json, live: Json): Difference[] {
  const apiVersion = getNestedField(desired, 'apiVersion');
  const group = typeof apiVersion === 'string' ? getApiGroup(apiVersion) : '';
  const custom = group.includes('.') && !group.endsWith('.k8s.io');
  // Applying an object never writes its status.
  const applied =
    isMap(desired) && apiVersion !== undefined ? { ...mergeStringData(desired), status: undefined } : desired;
  const found = compare(applied, mergeStringData(live), { path: '', parent: '', key: '', custom });
  if (!isSecret(desired)) return found;
  const publicPaths = /^(type|immutable|metadata\.labels)\b/;
  return found.map((one) =>
    publicPaths.test(one.path) ? one : { ...one, desired: maskValue(one.desired), live: maskValue(one.live) },
  );
}

function compare(desired: Json | undefined, live: Json | undefined, context: FieldContext): Difference[] {
  if (desired === live || desired === undefined || desired === null) return [];
  if (isMap(desired) && (isMap(live) || isEmpty(live))) return compareMaps(desired, isMap(live) ? live : {}, context);
  if (isList(desired) && (isList(live) || isEmpty(live)))
    return compareLists(desired, isList(live) ? live : [], context);
  return isSameScalar(desired, live, context) ? [] : [{ path: context.path, desired, live }];
}

function isSameScalar(desired: Json, live: Json | undefined, { parent, key, custom }: FieldContext): boolean {
  if (typeof desired === 'bigint' || typeof live === 'bigint') return String(desired) === String(live);
  if (isQuantityField(parent, key)) return isSameQuantity(desired, live);
  const zero = desired === '' || desired === 0 || desired === false;
  if (!zero || custom || isFreeForm(parent)) return false;
  return SERVER_DEFAULTED.has(key) || ((live ?? null) === null && !KEEPS_ZERO.has(key));
}

function compareMaps(desired: JsonMap, live: JsonMap, context: FieldContext): Difference[] {
  const found = Object.entries(desired).flatMap(([key, value]) =>
    compare(value, getNestedField(live, key), {
      ...context,
      path: formatChildPath(context.path, key),
      parent: context.key,
      key,
    }),
  );
  if (context.custom || !ATOMIC_MAPS.has(context.key)) return found;
  const extra = Object.keys(live).filter((key) => getNestedField(desired, key) === undefined && !isEmpty(live[key]));
  return [
    ...found,
    ...extra.map((key) => ({ path: formatChildPath(context.path, key), desired: undefined, live: live[key] })),
  ];
}

function compareLists(desired: readonly Json[], live: readonly Json[], context: FieldContext): Difference[] {
  const getItemContext = (item: Json | undefined): FieldContext => ({ ...context, path: `${context.path}[${item}]` });
  const key = ATOMIC_LISTS.has(context.key) ? undefined : MERGE_KEYS.find((name) => isUniqueKey(desired, name));
  if (key !== undefined) {
    const byKey = new Map(live.toReversed().map((item) => [getNestedField(item, key), item]));
    return desired.flatMap((item) => {
      const [match, itemContext] = [byKey.get(getNestedField(item, key)), getItemContext(getNestedField(item, key))];
      return match === undefined
        ? [{ path: itemContext.path, desired: item, live: undefined }]
        : compare(item, match, itemContext);
    });
  }
  if (context.key === 'finalizers' && desired.every((item) => live.includes(item))) return [];
  if (desired.length === 0 && MERGED_LISTS.has(context.key)) return [];
  if (desired.length !== live.length) return [{ path: context.path, desired, live }];
  return desired.flatMap((item, index) => compare(item, live[index], getItemContext(index)));
}

function isUniqueKey(items: readonly Json[], key: string): boolean {
  const names = new Set(items.map((item) => getNestedField(item, key)));
  return (
    items.length > 0 && names.size === items.length && [...names].every((name) => /string|number/.test(typeof name))
  );
}
