import type { V1Pod } from '@kubernetes/client-node';
import type { ApiClient } from '../kube/index.ts';
import { type ObjectState, writeStatus } from './controller.ts';
import { buildPodStatus, DELAY, decideOutcome, isFinished, listImages, type PodOutcome } from './pod-status.ts';

export const NODE_NAME = 'sandbox';
/** Keeps the delay below setTimeout's maximum, above which it fires immediately. */
const MAX_REQUEUE_MS = 3_600_000;

/** Simulates the scheduler and the kubelet for one Pod. */
export async function reconcilePod(
  client: ApiClient,
  fail: readonly string[],
  pod: V1Pod,
  objectState: ObjectState,
): Promise<number | undefined> {
  const { name, namespace, uid, annotations, deletionTimestamp, finalizers } = pod.metadata ?? {};
  const path = `/api/v1/namespaces/${namespace}/pods/${name}`;
  // Only a changed outcome is written, which preserves a manually patched status.
  const report = async (outcome: PodOutcome): Promise<void> => {
    const state = JSON.stringify([outcome, listImages(pod)]);
    if (state === objectState.written) return;
    await writeStatus(client, path, pod, buildPodStatus(pod, outcome, new Date().toISOString()));
    objectState.written = state;
  };

  if (deletionTimestamp) {
    // The Job controller removes its finalizer only after the Pod has terminated.
    if (finalizers?.length && !isFinished(pod)) await report({ kind: 'failed', reason: 'Error' });
    if (pod.metadata?.deletionGracePeriodSeconds === 0) return undefined;
    await client.request({ method: 'DELETE', path, body: { gracePeriodSeconds: 0, preconditions: { uid } } });
    return undefined;
  }
  if (isFinished(pod) || pod.spec?.schedulingGates?.length) return undefined;

  const waitMs = objectState.firstSeen + Number(annotations?.[DELAY] ?? 0) * 1000 - Date.now();
  const outcome = decideOutcome(pod, fail, waitMs > 0);
  if (!pod.spec?.nodeName && outcome.kind !== 'unschedulable') {
    const body = { metadata: { name, uid }, target: { kind: 'Node', name: NODE_NAME } };
    await client.request({ method: 'POST', path: `${path}/binding`, body });
    return undefined;
  }
  await report(outcome);
  return waitMs > 0 ? Math.min(waitMs, MAX_REQUEUE_MS) : undefined;
}
