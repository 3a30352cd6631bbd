import { isQuantityField, parseQuantity } from '../api/quantity.ts';
import { getNestedField, isList, isMap, type Json, type JsonMap } from '../lib/json.ts';
import { isEmpty, isFreeForm } from './fields.ts';

/** API server defaults by field name, at any depth of a Pod or PVC. */
const DEFAULTS: JsonMap = {
  allocationMode: 'ExactCount',
  count: 1,
  defaultMode: 0o644,
  dnsPolicy: 'ClusterFirst',
  expirationSeconds: 3600,
  failureThreshold: 3,
  hostIPC: false,
  hostNetwork: false,
  hostPID: false,
  hostPort: 0,
  initialDelaySeconds: 0,
  periodSeconds: 10,
  protocol: 'TCP',
  readOnly: false,
  schedulerName: 'default-scheduler',
  scheme: 'HTTP',
  stdin: false,
  stdinOnce: false,
  successThreshold: 1,
  terminationGracePeriodSeconds: 30,
  terminationMessagePath: '/dev/termination-log',
  terminationMessagePolicy: 'File',
  timeoutSeconds: 1,
  tty: false,
  volumeMode: 'Filesystem',
};

/** Defaults that apply only under one parent key. */
const DEFAULTS_BY_PARENT: JsonMap = {
  fieldRef: { apiVersion: 'v1' },
  httpGet: { path: '/' },
  onPodConditions: { status: 'True' },
  resourceFieldRef: { divisor: '0' },
};

/** Removes defaulted and empty fields, so that equivalent specs compare equal. */
export function stripDefaults(value: Json | undefined, key = ''): Json | undefined {
  if (isEmpty(value)) return undefined;
  if (isList(value)) return value.map((item) => stripDefaults(item, key) ?? {});
  if (!isMap(value)) return value;
  const kept = Object.entries(value)
    .map(([child, inner]) => [child, stripDefaults(inner, child)] as const)
    .filter(([child, inner]) => inner !== undefined && (isFreeForm(key) || !isDefault(value, key, child)));
  return kept.length > 0 ? Object.fromEntries(kept) : undefined;
}

function isDefault(map: JsonMap, parent: string, key: string): boolean {
  const value = map[key];
  if (value === '') return key !== 'storageClassName';
  if (key === 'imagePullPolicy') return value === getDefaultPullPolicy(String(map.image ?? map.reference));
  return value === (getNestedField(DEFAULTS_BY_PARENT, parent, key) ?? getNestedField(DEFAULTS, key));
}

function getDefaultPullPolicy(image: string): string {
  const [name = '', digest] = image.split('@');
  const tag = /:([^:/]+)$/.exec(name)?.[1] ?? (digest ? '' : 'latest');
  return tag === 'latest' ? 'Always' : 'IfNotPresent';
}

/** Replaces each quantity with a bigint. The result is only for comparison. */
export function normalizeQuantities(value: Json | undefined, parent = '', key = ''): Json | undefined {
  if (isList(value)) return value.map((item) => normalizeQuantities(item, parent, key) ?? null);
  if (!isMap(value)) return isQuantityField(parent, key) ? (parseQuantity(value) ?? value) : value;
  return Object.fromEntries(
    Object.entries(value).map(([child, inner]) => [child, normalizeQuantities(inner, key, child)]),
  );
}
