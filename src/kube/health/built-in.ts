import type { KubeObject } from '../../api/object.ts';
import { getNestedField, getNestedMap, isJsonEqual, isMap } from '../../lib/json.ts';
import { CRD } from '../discovery.ts';
import { failed, HEALTHY, type Health, progressing, STALE } from './result.ts';
import { findCondition, findTrueCondition, formatDetail, isOlderGeneration } from './status.ts';

function getStatusCount(object: KubeObject, field: string): number {
  return Number(getNestedField(object, 'status', field) ?? 0);
}

function getDesiredReplicas(object: KubeObject): number {
  return Number(getNestedField(object, 'spec', 'replicas') ?? 1);
}

/** Built-in workload controllers always write `observedGeneration`, so a missing one is stale too. */
function isWorkloadStale(object: KubeObject): boolean {
  return isOlderGeneration(object, getStatusCount(object, 'observedGeneration'));
}

function checkCount(object: KubeObject, field: string, desired: number, description: string): Health | undefined {
  const actual = getStatusCount(object, field);
  return actual < desired ? progressing(`has ${actual} of ${desired} ${description}`) : undefined;
}

function checkAvailableReplicas(object: KubeObject): Health | undefined {
  return checkCount(object, 'availableReplicas', getDesiredReplicas(object), 'replicas ready');
}

function checkReplicaFailure(object: KubeObject): Health | undefined {
  const failure = findTrueCondition(object, 'ReplicaFailure');
  return failure && progressing(`cannot create its Pods${formatDetail(failure)}`);
}

function evaluateDeployment(object: KubeObject): Health {
  if (isWorkloadStale(object)) return STALE;
  const oldCount = getStatusCount(object, 'replicas') - getStatusCount(object, 'updatedReplicas');
  const health =
    checkAvailableReplicas(object) ??
    checkCount(object, 'updatedReplicas', getDesiredReplicas(object), 'replicas updated') ??
    (oldCount > 0 ? progressing(`still runs ${oldCount} old ${oldCount === 1 ? 'replica' : 'replicas'}`) : HEALTHY);
  if (health.state === 'Healthy') return health;
  if (getNestedField(object, 'spec', 'paused') === true) return progressing(`${health.reason}, and is paused`);
  if (findCondition(object, 'Progressing')?.reason === 'ProgressDeadlineExceeded') {
    return failed(`${health.reason}, past its progress deadline`);
  }
  return checkReplicaFailure(object) ?? health;
}

function evaluateStatefulSet(object: KubeObject): Health {
  if (isWorkloadStale(object)) return STALE;
  const desired = getDesiredReplicas(object);
  const strategy = getNestedField(object, 'spec', 'updateStrategy');
  const partition = Number(getNestedField(strategy, 'rollingUpdate', 'partition') ?? 0);
  const desiredUpdated = getNestedField(strategy, 'type') === 'OnDelete' ? 0 : desired - partition;
  return (
    checkAvailableReplicas(object) ??
    checkCount(object, 'updatedReplicas', desiredUpdated, 'replicas updated') ??
    (getStatusCount(object, 'replicas') > desired ? progressing('is scaling down') : HEALTHY)
  );
}

function evaluateDaemonSet(object: KubeObject): Health {
  if (isWorkloadStale(object)) return STALE;
  const nodeCount = getStatusCount(object, 'desiredNumberScheduled');
  const desiredUpdated = getNestedField(object, 'spec', 'updateStrategy', 'type') === 'OnDelete' ? 0 : nodeCount;
  return (
    checkCount(object, 'numberAvailable', nodeCount, 'Pods ready') ??
    checkCount(object, 'updatedNumberScheduled', desiredUpdated, 'Pods updated') ??
    HEALTHY
  );
}

function evaluateReplicaSet(object: KubeObject): Health {
  if (isWorkloadStale(object)) return STALE;
  const health = checkAvailableReplicas(object);
  return health ? (checkReplicaFailure(object) ?? health) : HEALTHY;
}

function evaluateJob(object: KubeObject): Health {
  if (findTrueCondition(object, 'Complete')) return HEALTHY;
  const failure = findTrueCondition(object, 'Failed');
  if (failure) return failed(`failed${formatDetail(failure)}`);
  return getNestedField(object, 'spec', 'suspend') === true ? HEALTHY : progressing('has not finished');
}

function evaluatePod(object: KubeObject): Health {
  const phase = getNestedField(object, 'status', 'phase');
  if (phase === 'Failed') return failed('failed');
  return phase === 'Succeeded' || findTrueCondition(object, 'Ready') ? HEALTHY : progressing('is not ready');
}

export const UNBOUND = progressing('is not bound to a volume');

/** A PVC with no provisioner assigned waits for its first Pod, whose workload then reports any failure. */
function evaluatePersistentVolumeClaim(object: KubeObject): Health {
  const phase = getNestedField(object, 'status', 'phase');
  if (phase === 'Lost') return failed('has lost its volume');
  const { annotations = {} } = object.metadata;
  // The volume controller writes this annotation with `volumeName`, and the phase in a second request.
  if (phase === 'Bound' || annotations['pv.kubernetes.io/bind-completed']) return HEALTHY;
  const isBindingRequested =
    annotations['volume.kubernetes.io/storage-provisioner'] ?? getNestedField(object, 'spec', 'volumeName');
  return isBindingRequested ? UNBOUND : HEALTHY;
}

function evaluatePersistentVolume(object: KubeObject): Health {
  if (getNestedField(object, 'status', 'phase') !== 'Failed') return HEALTHY;
  return failed(`failed: ${getNestedField(object, 'status', 'message')}`);
}

/** Undefined if the status lists no accepted names. */
function hasAcceptedNames(crd: KubeObject): boolean | undefined {
  const accepted = getNestedField(crd, 'status', 'acceptedNames');
  const requested = Object.entries(getNestedMap(crd, 'spec', 'names'));
  return isMap(accepted) ? requested.every(([field, value]) => isJsonEqual(value, accepted[field])) : undefined;
}

/** `NamesAccepted` names no generation, and stays false after a return to the accepted names, so the names decide. */
function evaluateCrd(object: KubeObject): Health {
  const isAccepted = hasAcceptedNames(object);
  const condition = findCondition(object, 'NamesAccepted');
  if (!isAccepted && condition?.status === false) return failed(`has names that are taken${formatDetail(condition)}`);
  if (!findTrueCondition(object, 'Established')) return progressing('is not established');
  return isAccepted === false ? STALE : HEALTHY;
}

function evaluateApiService(object: KubeObject): Health {
  const available = findCondition(object, 'Available');
  return available?.status ? HEALTHY : progressing(`is not available${formatDetail(available)}`);
}

/** By `Kind.group`. Any other built-in kind is healthy once it exists. */
export const BUILT_IN_RULES: ReadonlyMap<string, (object: KubeObject) => Health> = new Map([
  ['Deployment.apps', evaluateDeployment],
  ['StatefulSet.apps', evaluateStatefulSet],
  ['DaemonSet.apps', evaluateDaemonSet],
  ['ReplicaSet.apps', evaluateReplicaSet],
  ['ReplicationController', evaluateReplicaSet],
  ['Job.batch', evaluateJob],
  ['Pod', evaluatePod],
  ['PersistentVolumeClaim', evaluatePersistentVolumeClaim],
  ['PersistentVolume', evaluatePersistentVolume],
  [CRD, evaluateCrd],
  ['APIService.apiregistration.k8s.io', evaluateApiService],
]);
