import { meetsRequirement, parseRequirements, type Requirement, toLabels } from '../../api/label-selector.ts';
import { formatGroupKind, type KubeObject, type Labels, type ObjectRef } from '../../api/object.ts';
import type { Location } from '../../api/problem.ts';
import { getNestedField, getNestedList } from '../../lib/json.ts';
import type { Step } from '../../planner/index.ts';

/** A selector or PVC template, whose labels must be stable across versions. */
export interface LabelSet {
  /** Stable across versions. */
  readonly id: string;
  /** `mutableSelector`: the API allows a change, but the selector may then stop matching running Pods. */
  readonly role: 'workload' | 'pvcTemplate' | 'mutableSelector';
  readonly ref: ObjectRef;
  readonly at: Location;
  /** The field path of the label map. */
  readonly path: readonly (string | number)[];
  readonly requirements: readonly Requirement[];
}

export interface Pods {
  /** The object key of the workload. */
  readonly owner: string;
  readonly ref: ObjectRef;
  readonly labels: Labels;
}

/** The selectors and Pod labels of one render. */
export interface Selection {
  readonly labelSets: readonly LabelSet[];
  readonly pods: readonly Pods[];
}

const WORKLOAD = /^((Deployment|StatefulSet|DaemonSet|ReplicaSet)\.(apps|extensions)|ReplicationController)$/;
const MUTABLE_SELECTOR_KINDS = ['Service', 'PodDisruptionBudget.policy'];

/** Returns the field path of the Pod labels, or undefined if `ref` creates no Pods. */
export function getPodLabelsPath(ref: ObjectRef): string[] | undefined {
  const kind = formatGroupKind(ref);
  if (kind === 'Pod') return ['metadata', 'labels'];
  if (kind === 'CronJob.batch') return ['spec', 'jobTemplate', 'spec', 'template', 'metadata', 'labels'];
  return WORKLOAD.test(kind) || kind === 'Job.batch' ? ['spec', 'template', 'metadata', 'labels'] : undefined;
}

function extractLabelSets(id: string, ref: ObjectRef, at: Location, { spec }: KubeObject): LabelSet[] {
  const kind = formatGroupKind(ref);
  const role = WORKLOAD.test(kind) ? 'workload' : 'mutableSelector';
  if (role === 'mutableSelector' && !MUTABLE_SELECTOR_KINDS.includes(kind)) return [];
  const keys = ref.group === '' ? ['selector'] : ['selector', 'matchLabels'];
  const requirements = parseRequirements(
    getNestedField(spec, ...keys),
    getNestedField(spec, 'selector', 'matchExpressions'),
  );
  const pvcTemplates = getNestedList(spec, 'volumeClaimTemplates').map(
    (pvcTemplate, index): LabelSet => ({
      id: `${id} ${getNestedField(pvcTemplate, 'metadata', 'name')}`,
      role: 'pvcTemplate',
      ref,
      at,
      path: ['spec', 'volumeClaimTemplates', index, 'metadata', 'labels'],
      requirements: parseRequirements(getNestedField(pvcTemplate, 'metadata', 'labels')),
    }),
  );
  return [{ id, role, ref, at, path: ['spec', ...keys], requirements }, ...pvcTemplates];
}

/** Hooks are excluded, because they are recreated on each run. */
export function extractSelection({ objects }: Step): Selection {
  return {
    labelSets: objects.flatMap(({ key, ref, at, object }) => extractLabelSets(key, ref, at, object)),
    pods: objects.flatMap(({ key, ref, object }) => {
      const path = getPodLabelsPath(ref);
      return path ? { owner: key, ref, labels: toLabels(getNestedField(object, ...path)) } : [];
    }),
  };
}

export function matchesPods({ ref, requirements }: LabelSet, pods: Pods): boolean {
  return (
    ref.namespace === pods.ref.namespace &&
    requirements.length > 0 &&
    requirements.every((requirement) => meetsRequirement(pods.labels, requirement))
  );
}
