// The API server derives a NetworkPolicy's `policyTypes` from its rules only while the field is empty. So after an apply
// that adds the first egress rule, that rule is not enforced, and after one that removes the last, all egress is denied.
import { getNestedField, getNestedList, isJsonEqual } from '../../lib/json.ts';
import { getGroupKind } from '../discovery.ts';
import type { LiveObject } from '../live-object.ts';
import { hasField } from './field-set.ts';

const POLICY_TYPES_PATH = ['spec', 'policyTypes'];

/** The path of `policyTypes`, if no field manager sets it and the server would now derive another value. */
export function listStalePolicyTypes(applied: LiveObject): string[][] {
  const { managedFields = [] } = applied.metadata;
  if (getGroupKind(applied) !== 'NetworkPolicy.networking.k8s.io' || managedFields.length === 0) return [];
  if (managedFields.some(({ fieldsV1 }) => hasField(fieldsV1, POLICY_TYPES_PATH))) return [];
  const derived = getNestedList(applied, 'spec', 'egress').length > 0 ? ['Ingress', 'Egress'] : ['Ingress'];
  return isJsonEqual(getNestedField(applied, ...POLICY_TYPES_PATH), derived) ? [] : [POLICY_TYPES_PATH];
}
