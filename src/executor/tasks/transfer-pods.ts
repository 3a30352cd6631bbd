import { setTimeout as sleep } from 'node:timers/promises';
import pMap from 'p-map';
import type { KubeObject, Labels } from '../../api/object.ts';
import { formatKindName, getObjectRef } from '../../api/object.ts';
import type { LiveObject } from '../../kube/index.ts';
import { evaluateHealth, getPodFailureReason, ignoreStatusCodes, isStatusStale } from '../../kube/index.ts';
import type { Json } from '../../lib/json.ts';
import { getNestedField, getNestedList, getNestedMap } from '../../lib/json.ts';
import { OBJECT_CONCURRENCY } from '../../planner/index.ts';
import type { Operation } from '../operation/operation.ts';

/** The EndpointSlice controller watches Pods and Services separately, and must observe their changes in order. */
const ORDERING_DELAY_MS = 1000;
const POLL_INTERVAL_MS = 200;

/**
 * Controllers copy these annotations from a workload to its dependents, where they would prevent pruning the old Pods.
 */
const COPIED_PROTECTION = { 'rungs.dev/keep': null, 'helm.sh/resource-policy': null };

export function getPodLabels(workload: KubeObject): Labels {
  return getNestedMap(workload, 'spec', 'template', 'metadata', 'labels') as Labels;
}

function compareByName(left: LiveObject, right: LiveObject): number {
  return left.metadata.name.localeCompare(right.metadata.name, 'en', { numeric: true });
}

function isReady(pod: LiveObject | undefined): boolean {
  return pod !== undefined && evaluateHealth(pod).state === 'Healthy';
}

/** With `labels` null, removes every label. */
export async function setLabels({ context }: Operation, orphans: readonly LiveObject[], labels: Json): Promise<void> {
  const patch = (orphan: LiveObject): Promise<unknown> => {
    const annotations = orphan.kind === 'Pod' ? undefined : COPIED_PROTECTION;
    return ignoreStatusCodes(context.objects.patch(orphan, { metadata: { labels, annotations } }), 404);
  };
  await pMap(orphans, patch, { concurrency: OBJECT_CONCURRENCY });
}

/**
 * Relabels Pods that cannot run twice, so that the new workload adopts them and rolls them one at a time. While the
 * Services switch, half of the ready Pods match the old selector and half the new.
 */
export async function transferPods(
  operation: Operation,
  workload: KubeObject,
  pods: readonly LiveObject[],
  switchServices: (() => Promise<void>) | undefined,
): Promise<void> {
  // A new DaemonSet restarts its template generation at 1, and would treat a Pod with the same number as up to date.
  const labels = { ...getPodLabels(workload), 'pod-template-generation': null };
  if (switchServices === undefined) return setLabels(operation, pods, labels);
  const ready = pods.filter(isReady).sort(compareByName);
  const first = ready.slice(0, Math.ceil(ready.length / 2));
  const rest = pods.filter((pod) => !first.includes(pod));
  const delay = (): Promise<void> =>
    sleep(ready.length > 1 ? ORDERING_DELAY_MS : 0, undefined, { signal: operation.context.signal });
  await setLabels(operation, first, labels);
  await delay();
  await switchServices();
  await delay();
  await setLabels(operation, rest, labels);
}

/**
 * Restarts, one at a time, the adopted Pods that a StatefulSet would never restart. Its controller stalls on the lowest
 * ordinal that lacks one of its PVCs, and does not roll when `serviceName` changes.
 */
export async function restartOutdatedPods(
  operation: Operation,
  set: LiveObject,
  oldPods: readonly string[],
): Promise<void> {
  if (getNestedField(set, 'spec', 'updateStrategy', 'type') === 'OnDelete') return;
  const { objects } = operation.context;
  const ref = getObjectRef(set);
  const readPods = (): Promise<(LiveObject | undefined)[]> =>
    pMap(oldPods, (name) => objects.read('v1', { ...ref, group: '', kind: 'Pod', name }), {
      concurrency: OBJECT_CONCURRENCY,
    });
  const hasOldSubdomain = (pod: LiveObject): boolean =>
    (getNestedField(pod, 'spec', 'subdomain') ?? '') !== (getNestedField(set, 'spec', 'serviceName') ?? '');
  const pods = (await readPods()).flatMap((pod) => (pod && isInOrdinalRange(set, pod) ? pod : [])).sort(compareByName);
  if (!pods.some((pod) => lacksPvc(set, pod) || hasOldSubdomain(pod))) return;

  let revision: Json | undefined;
  await waitForCondition(operation, set, 'has not been seen by its controller', async () => {
    const live = await objects.read(set.apiVersion, ref);
    revision = live && !isStatusStale(live) ? getNestedField(live, 'status', 'updateRevision') : undefined;
    return revision !== undefined;
  });
  const needsRestart = (pod: LiveObject): boolean =>
    lacksPvc(set, pod) || (hasOldSubdomain(pod) && pod.metadata.labels?.['controller-revision-hash'] === revision);
  if (!pods.some(needsRestart)) return;
  for (const pod of pods) {
    if (needsRestart(pod)) await operation.deleteAndWait(pod, 'Background');
    await waitForCondition(operation, set, `is waiting for ${formatKindName(getObjectRef(pod))}`, async () =>
      isReady(await objects.read('v1', getObjectRef(pod))),
    );
  }
}

/** A Pod whose ordinal is outside the new range is deleted and not recreated. */
function isInOrdinalRange(set: LiveObject, pod: LiveObject): boolean {
  const index =
    Number(pod.metadata.name.split('-').at(-1)) - Number(getNestedField(set, 'spec', 'ordinals', 'start') ?? 0);
  return index >= 0 && index < Number(getNestedField(set, 'spec', 'replicas'));
}

function lacksPvc(set: LiveObject, pod: LiveObject): boolean {
  const mounted = getNestedList(pod, 'spec', 'volumes').map((volume) =>
    getNestedField(volume, 'persistentVolumeClaim', 'claimName'),
  );
  return getNestedList(set, 'spec', 'volumeClaimTemplates').some(
    (template) => !mounted.includes(`${getNestedField(template, 'metadata', 'name')}-${pod.metadata.name}`),
  );
}

/** At the deadline, adds the reason why the Pods of `set` are failing to the error message. */
function waitForCondition(
  operation: Operation,
  set: LiveObject,
  state: string,
  isMet: () => Promise<boolean>,
): Promise<void> {
  const message = `${formatKindName(getObjectRef(set))} ${state}`;
  return operation.pollUntil(async () => {
    if (await isMet()) return undefined;
    const reason =
      Date.now() >= operation.deadline && (await getPodFailureReason(operation.context.objects.readClient, set));
    return reason ? `${message} (${reason})` : message;
  }, POLL_INTERVAL_MS);
}
