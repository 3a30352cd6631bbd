import type { KubeObject } from '../../api/object.ts';
import { parseQuantity } from '../../api/quantity.ts';
import { getNestedField, isList, isMap, type Json, type JsonMap, setNestedField } from '../../lib/json.ts';
import { CRD, getGroupKind } from '../discovery.ts';
import type { LiveObject, ManagedFieldsEntry } from '../live-object.ts';
import { hasField, type PathElement } from './field-set.ts';
import { isRungsApplyEntry } from './managed-fields.ts';

const REPLICAS_PATH = ['spec', 'replicas'];
const PVC_SIZE_PATH = ['spec', 'resources', 'requests', 'storage'];
const WEBHOOK_CA_BUNDLE_PATH = ['clientConfig', 'caBundle'];
const CA_BUNDLE_PATHS = new Map([
  [CRD, ['spec', 'conversion', 'webhook', ...WEBHOOK_CA_BUNDLE_PATH]],
  ['APIService.apiregistration.k8s.io', ['spec', 'caBundle']],
]);
/** Webhook servers update these fields of their own configuration at startup. */
const SELF_REGISTERED_PATHS = [['rules'], ['namespaceSelector'], ['objectSelector'], ['failurePolicy']];

function mapWebhooks(object: KubeObject, transform: (webhook: JsonMap) => JsonMap): KubeObject {
  if (!object.apiVersion.startsWith('admissionregistration.k8s.io/') || !isList(object.webhooks)) return object;
  return { ...object, webhooks: object.webhooks.map((webhook) => (isMap(webhook) ? transform(webhook) : webhook)) };
}

function omitFieldIf<T extends JsonMap>(map: T, path: readonly string[], predicate: (value: Json) => boolean): T {
  const value = getNestedField(map, ...path);
  return value !== undefined && predicate(value) ? setNestedField(map, path, undefined) : map;
}

function isPlaceholderCaBundle(caBundle: Json): boolean {
  return !Buffer.from(String(caBundle), 'base64').includes('-----BEGIN');
}

/** Omits the fields for which a manifest has only a placeholder that a controller replaces. */
export function omitPlaceholderFields(object: KubeObject): KubeObject {
  const groupKind = getGroupKind(object);
  if (groupKind === 'ClusterRole.rbac.authorization.k8s.io' && object.aggregationRule) {
    return setNestedField(object, ['rules'], undefined);
  }
  const caBundlePath = CA_BUNDLE_PATHS.get(groupKind);
  if (caBundlePath) return omitFieldIf(object, caBundlePath, isPlaceholderCaBundle);
  return mapWebhooks(object, (webhook) => {
    const result = omitFieldIf(webhook, WEBHOOK_CA_BUNDLE_PATH, isPlaceholderCaBundle);
    return omitFieldIf(result, ['rules'], (rules) => isList(rules) && rules.length === 0);
  });
}

export interface ConflictContext {
  readonly live: LiveObject;
  /** A HorizontalPodAutoscaler targets the object. */
  readonly autoscaled: boolean;
  /** The apply only corrects drift: the manifest has not changed. */
  readonly repairing: boolean;
}

export function isController({ manager = '' }: ManagedFieldsEntry): boolean {
  return !/^(kubectl|helm$|before-first-apply$)/.test(manager);
}

function listForeignOwners({ metadata }: LiveObject, path: readonly PathElement[]): ManagedFieldsEntry[] {
  return (metadata.managedFields ?? []).filter((entry) => !isRungsApplyEntry(entry) && hasField(entry.fieldsV1, path));
}

export function hasForeignReplicasManager(live: LiveObject): boolean {
  return listForeignOwners(live, REPLICAS_PATH).length > 0;
}

/** Whether an apply without `spec.replicas` resets the count to its default. A scaled count can have no manager at all. */
export function isSoleReplicasManager(live: LiveObject): boolean {
  const managers = (live.metadata.managedFields ?? []).filter(({ fieldsV1 }) => hasField(fieldsV1, REPLICAS_PATH));
  return managers.length > 0 && managers.every(isRungsApplyEntry);
}

/** Omits the fields that a controller is expected to own and does. The caller force-applies the remaining fields. */
export function omitControllerOwnedFields(
  object: KubeObject,
  { live, autoscaled, repairing }: ConflictContext,
): KubeObject {
  const isControllerOwned = (path: readonly PathElement[]): boolean => listForeignOwners(live, path).some(isController);

  let result = omitFieldIf(object, REPLICAS_PATH, () =>
    listForeignOwners(live, REPLICAS_PATH).some(({ manager = '' }) => autoscaled || /scaler|keda|hpa/i.test(manager)),
  );
  // A PVC cannot shrink, so one that a resizer or a person has grown keeps its size.
  if (getGroupKind(object) === 'PersistentVolumeClaim') {
    const liveSize = parseQuantity(getNestedField(live, ...PVC_SIZE_PATH)) ?? 0n;
    const isGrown = (size: Json): boolean =>
      liveSize > (parseQuantity(size) ?? liveSize) && listForeignOwners(live, PVC_SIZE_PATH).length > 0;
    result = omitFieldIf(result, PVC_SIZE_PATH, isGrown);
  }
  const caBundlePath = CA_BUNDLE_PATHS.get(getGroupKind(object));
  if (caBundlePath) result = omitFieldIf(result, caBundlePath, () => isControllerOwned(caBundlePath));
  if (object.apiVersion === 'v1' && isMap(object.data)) {
    for (const key of Object.keys(object.data)) {
      result = omitFieldIf(result, ['data', key], (value) => value === '' && isControllerOwned(['data', key]));
    }
  }
  const webhookPaths = [WEBHOOK_CA_BUNDLE_PATH, ...(repairing ? SELF_REGISTERED_PATHS : [])];
  return mapWebhooks(result, (webhook) =>
    webhookPaths
      .filter((path) => isControllerOwned(['webhooks', { name: webhook.name }, ...path]))
      .reduce((remaining, path) => setNestedField(remaining, path, undefined), webhook),
  );
}
