// The API server copies `serviceAccountName` to its deprecated alias `serviceAccount`, and back. So when an apply removes
// the former, the alias restores it, and the Pods keep an account that the manifest no longer names.
import type { KubeObject } from '../../api/object.ts';
import { getNestedField } from '../../lib/json.ts';
import { getGroupKind } from '../discovery.ts';
import type { LiveObject } from '../live-object.ts';
import { hasField } from './field-set.ts';
import { isRungsApplyEntry } from './managed-fields.ts';

const TEMPLATE_SPEC = ['spec', 'template', 'spec'];
/** The kinds whose Pod template can be changed. */
const POD_SPEC_PATHS: ReadonlyMap<string, readonly string[]> = new Map([
  ['Deployment.apps', TEMPLATE_SPEC],
  ['StatefulSet.apps', TEMPLATE_SPEC],
  ['DaemonSet.apps', TEMPLATE_SPEC],
  ['ReplicaSet.apps', TEMPLATE_SPEC],
  ['CronJob.batch', ['spec', 'jobTemplate', ...TEMPLATE_SPEC]],
]);

/** The paths of both fields, if `applied` has them although neither `desired` nor any field manager sets one. */
export function listLeftoverAccountFields(applied: LiveObject, desired: KubeObject): string[][] {
  const podSpec = POD_SPEC_PATHS.get(getGroupKind(desired));
  const { managedFields = [] } = applied.metadata;
  if (podSpec === undefined || managedFields.length === 0) return [];
  const paths = ['serviceAccountName', 'serviceAccount'].map((field) => [...podSpec, field]);
  const isLeftover = (path: readonly string[]): boolean =>
    getNestedField(applied, ...path) !== undefined &&
    !getNestedField(desired, ...path) &&
    !managedFields.some((entry) => hasField(entry.fieldsV1, path) && !isRungsApplyEntry(entry));
  return paths.every(isLeftover) ? paths : [];
}
