import { getNestedField, getNestedList, getNestedMap, type Json, type JsonMap, setNestedField } from '../lib/json.ts';
import { type FieldRule, omitFields } from './fields.ts';

/** The server adds these to a Job's template. */
const JOB_LABELS = ['controller-uid', 'job-name', 'batch.kubernetes.io/controller-uid', 'batch.kubernetes.io/job-name'];

/** The mutable template fields of a suspended Job that has never started. */
const SCHEDULING_FIELDS = [
  'metadata',
  'spec.affinity.nodeAffinity',
  'spec.nodeSelector',
  'spec.schedulingGates',
  'spec.tolerations',
];

/** Pod fields that are mutable in at least one direction, or that the scheduler or admission sets. */
const MUTABLE_POD_FIELDS = [
  'activeDeadlineSeconds',
  'nodeName',
  'preemptionPolicy',
  'priority',
  'schedulingGates',
  'tolerations',
];

/** The API server keeps `serviceAccountName` and the deprecated `serviceAccount` in sync. */
function normalizePodSpec(spec: JsonMap): JsonMap {
  return { ...spec, serviceAccount: undefined, serviceAccountName: spec.serviceAccountName || spec.serviceAccount };
}

function normalizeJobTemplate(job: JsonMap, before: JsonMap): Json {
  const template = getNestedMap(job, 'spec', 'template');
  const labels = Object.entries(getNestedMap(template, 'metadata', 'labels')).filter(
    ([key]) => !JOB_LABELS.includes(key),
  );
  const metadata = { ...getNestedMap(template, 'metadata'), labels: Object.fromEntries(labels) };
  const unstarted =
    getNestedField(before, 'spec', 'suspend') === true && getNestedField(before, 'status', 'startTime') === undefined;
  return omitFields(
    { metadata, spec: normalizePodSpec(getNestedMap(template, 'spec')) },
    unstarted ? SCHEDULING_FIELDS : [],
  );
}

function getImmutablePodSpec(pod: JsonMap, before: JsonMap): Json {
  const spec = normalizePodSpec(getNestedMap(pod, 'spec'));
  const gated =
    getNestedList(before, 'spec', 'schedulingGates').length > 0 ? ['affinity.nodeAffinity', 'nodeSelector'] : [];
  return {
    ...omitFields(spec, [...MUTABLE_POD_FIELDS, ...gated]),
    containers: getNestedList(spec, 'containers').map(getImmutableContainerSpec),
    initContainers: getNestedList(spec, 'initContainers').map(getImmutableContainerSpec),
    enableServiceLinks: spec.enableServiceLinks ?? true,
    restartPolicy: spec.restartPolicy || 'Always',
    serviceAccountName: spec.serviceAccountName || 'default',
  };
}

/** `image` is mutable, and the default `imagePullPolicy` depends on it. A Pod's requests default to its limits. */
function getImmutableContainerSpec(container: Json): Json {
  const requests = {
    ...getNestedMap(container, 'resources', 'limits'),
    ...getNestedMap(container, 'resources', 'requests'),
  };
  return setNestedField(
    omitFields(getNestedMap(container), ['image', 'imagePullPolicy']),
    ['resources', 'requests'],
    requests,
  );
}

function normalizePvcTemplates(set: JsonMap): Json {
  return getNestedList(set, 'spec', 'volumeClaimTemplates').map((pvc) =>
    omitFields(getNestedMap(pvc), ['apiVersion', 'kind', 'status']),
  );
}

function getCompletions(job: JsonMap): Json | undefined {
  const { completions, parallelism } = getNestedMap(job, 'spec');
  return completions ?? ((parallelism ?? null) === null ? 1 : undefined);
}

/** A stored default of `completions: 1` persists, although a new Job with `parallelism` would not get it. */
function keepsDefaultCompletions(before: JsonMap, after: JsonMap): boolean {
  return getCompletions(before) === 1 && getNestedField(after, 'spec', 'completions') === undefined;
}

/** An Indexed Job can be resized if `completions` equals `parallelism`. */
function isElastic(job: JsonMap): boolean {
  const { completionMode, completions, parallelism = 1 } = getNestedMap(job, 'spec');
  return completionMode === 'Indexed' && completions === parallelism;
}

const SELECTOR: FieldRule = { field: 'spec.selector' };

export const WORKLOAD_FIELDS: Readonly<Record<string, readonly FieldRule[]>> = {
  'ControllerRevision.apps': [{ field: 'data', narrow: true }],
  'DaemonSet.apps': [SELECTOR],
  'Deployment.apps': [SELECTOR],
  'ReplicaSet.apps': [SELECTOR],
  'StatefulSet.apps': [
    SELECTOR,
    { field: 'spec.serviceName', default: '' },
    { field: 'spec.podManagementPolicy', default: 'OrderedReady' },
    { field: 'spec.volumeClaimTemplates', read: normalizePvcTemplates, narrow: true },
  ],
  'Job.batch': [
    { field: 'spec.selector', unset: 'assigned' },
    { field: 'spec.template', read: normalizeJobTemplate, narrow: true },
    {
      field: 'spec.completions',
      read: getCompletions,
      when: (before, after) => !isElastic(after) && !keepsDefaultCompletions(before, after),
    },
    { field: 'spec.completionMode', default: 'NonIndexed' },
    { field: 'spec.backoffLimitPerIndex' },
    { field: 'spec.managedBy' },
    { field: 'spec.podFailurePolicy' },
    { field: 'spec.successPolicy' },
  ],
  Pod: [{ field: 'spec', read: getImmutablePodSpec, narrow: true }],
};
