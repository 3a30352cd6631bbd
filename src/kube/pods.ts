import type { KubeObject } from '../api/object.ts';
import { getNestedField, getNestedList, getNestedMap, isMap, type Json, type JsonMap } from '../lib/json.ts';
import { ignoreStatusCodes } from './api-error.ts';
import type { ApiClient } from './client.ts';
import { evaluateHealth, isStatusStale } from './health/index.ts';
import { listAllPages } from './list-watch.ts';
import type { LiveObject } from './live-object.ts';

const WORKLOAD_KINDS = ['Deployment', 'StatefulSet', 'DaemonSet', 'ReplicaSet', 'ReplicationController', 'Job'];

/** A workload's `spec.selector` as a `labelSelector` query parameter. */
export function formatLabelSelector(workload: KubeObject): string {
  const selector = getNestedMap(workload, 'spec', 'selector');
  const labels = workload.kind === 'ReplicationController' ? selector : getNestedMap(selector, 'matchLabels');
  const expressions = getNestedList(selector, 'matchExpressions').map((expression) => {
    const { key, operator } = getNestedMap(expression);
    if (operator === 'Exists') return `${key}`;
    if (operator === 'DoesNotExist') return `!${key}`;
    return `${key} ${String(operator).toLowerCase()} (${getNestedList(expression, 'values').join(',')})`;
  });
  return [...Object.entries(labels).map((pair) => pair.join('=')), ...expressions].join(',');
}

export async function listWorkloadPods(client: ApiClient, workload: KubeObject): Promise<readonly KubeObject[]> {
  if (workload.apiVersion === 'v1' && workload.kind === 'Pod') return [workload];
  const labelSelector = WORKLOAD_KINDS.includes(workload.kind) ? formatLabelSelector(workload) : '';
  if (labelSelector === '') return [];
  const path = `/api/v1/namespaces/${workload.metadata.namespace}/pods`;
  const result = await ignoreStatusCodes(listAllPages(client, { path, query: { labelSelector } }), 400, 403);
  return (result?.items ?? []).map((pod) => ({ ...pod, apiVersion: 'v1', kind: 'Pod' }));
}

/** Init containers come first. */
function listContainerStatuses(pod: KubeObject): JsonMap[] {
  return ['initContainerStatuses', 'containerStatuses']
    .flatMap((key) => getNestedList(pod, 'status', key))
    .filter(isMap);
}

export function hasRunningContainer(pod: KubeObject): boolean {
  return listContainerStatuses(pod).some(({ state }) => getNestedField(state, 'running') !== undefined);
}

/** Whether a container or an init container has exited with code 0. */
export function hasCompletedContainer(pod: KubeObject): boolean {
  return listContainerStatuses(pod).some(({ state }) => getNestedField(state, 'terminated', 'exitCode') === 0);
}

function formatReason(reason: Json | undefined, message: Json | undefined): string {
  return [reason, message].filter(Boolean).join(': ');
}

/** Omits termination messages, which are the container's own output and may contain secrets. */
function getUnreadyReason(pod: KubeObject): string | undefined {
  for (const container of listContainerStatuses(pod)) {
    const { waiting, terminated } = getNestedMap(container, 'state');
    if (isMap(waiting) && waiting.reason !== 'PodInitializing') {
      // The backoff delay grows with each restart, which must not change the reason.
      const message = String(waiting.message ?? '').replace(/^back-off \S+ restarting/, 'restarting');
      return formatReason(waiting.reason, message);
    }
    if (isMap(terminated) && terminated.exitCode !== 0) {
      return formatReason(terminated.reason, `${container.name} exited with code ${terminated.exitCode}`);
    }
  }
  const podStatus = getNestedMap(pod, 'status');
  const conditions = getNestedList(podStatus, 'conditions').filter(isMap);
  const unmet = conditions.filter(({ status }) => status === 'False');
  const condition = unmet.find(({ type }) => type === 'PodScheduled') ?? unmet.find(({ reason }) => reason);
  const cause = podStatus.reason ? podStatus : condition;
  return formatReason(cause?.reason, cause?.message) || undefined;
}

/**
 * The Pods that block a StatefulSet's rollout permanently. Its controller replaces a Pod only when every Pod is ready,
 * even if the outdated template is the reason why one is not.
 */
export async function listStuckPods(client: ApiClient, statefulSet: KubeObject): Promise<LiveObject[]> {
  const { apiVersion, kind, metadata } = statefulSet;
  if (kind !== 'StatefulSet' || apiVersion !== 'apps/v1' || isStatusStale(statefulSet)) return [];
  const { type, rollingUpdate } = getNestedMap(statefulSet, 'spec', 'updateStrategy');
  if (type === 'OnDelete' || Number(getNestedField(rollingUpdate, 'partition') ?? 0) > 0) return [];
  const { currentRevision, updateRevision } = getNestedMap(statefulSet, 'status');
  return ((await listWorkloadPods(client, statefulSet)) as readonly LiveObject[]).filter((pod) => {
    const { labels, ownerReferences, deletionTimestamp } = pod.metadata;
    const revision = labels?.['controller-revision-hash'];
    if (deletionTimestamp || !ownerReferences?.some(({ uid }) => uid === metadata.uid)) return false;
    const isOutdated = updateRevision !== undefined && revision !== updateRevision;
    // A running Pod of the last healthy revision may only be slow to start.
    const mayRecover = revision === currentRevision && hasRunningContainer(pod);
    return isOutdated && !mayRecover && evaluateHealth(pod).state !== 'Healthy';
  });
}

/** Why a workload's newest unready Pod is not ready, such as `Pod/web-5d9: ImagePullBackOff: …`. */
export async function getPodFailureReason(client: ApiClient, workload: KubeObject): Promise<string | undefined> {
  const getSortKey = ({ metadata }: KubeObject): string => `${metadata.creationTimestamp}${metadata.name}`;
  const unreadyPods = (await listWorkloadPods(client, workload))
    .filter((pod) => !pod.metadata.deletionTimestamp && evaluateHealth(pod).state !== 'Healthy')
    .sort((left, right) => getSortKey(right).localeCompare(getSortKey(left)));
  const pod = unreadyPods.find(getUnreadyReason) ?? unreadyPods[0];
  // Each attempt of a Job has a new Pod name, and an identical failure must give an identical reason.
  const name = workload.kind === 'Job' ? 'its Pod' : `Pod/${pod?.metadata.name}`;
  return pod && `${name}: ${getUnreadyReason(pod) ?? getNestedField(pod, 'status', 'phase')}`;
}
