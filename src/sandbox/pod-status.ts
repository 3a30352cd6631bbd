import type { KubernetesObject, V1Container, V1Pod } from '@kubernetes/client-node';
import type { JsonMap } from '../lib/json.ts';

export const FAIL = 'sandbox.rungs.dev/fail';
export const DELAY = 'sandbox.rungs.dev/delay';
const HOLD = 'sandbox.rungs.dev/hold';

/** The simulated state of a Pod's containers. */
export type PodOutcome =
  | { readonly kind: 'ready' | 'unready' | 'succeeded' | 'unschedulable' }
  | { readonly kind: 'waiting' | 'failed'; readonly reason: string };

/** Reasons that a kubelet reports only for a container that has already run. */
const AFTER_START = ['CrashLoopBackOff', 'RunContainerError'];

/**
 * A Pod fails if its name or an image contains a string in `fail`. `delayed` is true until its delay annotation
 * elapses.
 */
export function decideOutcome(pod: V1Pod, fail: readonly string[], delayed: boolean): PodOutcome {
  const { name = '', annotations = {} } = pod.metadata ?? {};
  const reason = annotations[FAIL];
  if (reason === 'Unschedulable' && !pod.spec?.nodeName) return { kind: 'unschedulable' };
  if (delayed || isHeld(pod)) return { kind: 'unready' };

  const texts = [name, ...listImages(pod)];
  const fails = Boolean(reason) || fail.some((part) => texts.some((text) => text.includes(part)));
  if (pod.spec?.restartPolicy === 'Always') {
    return fails ? { kind: 'waiting', reason: reason || 'CrashLoopBackOff' } : { kind: 'ready' };
  }
  return fails ? { kind: 'failed', reason: reason || 'Error' } : { kind: 'succeeded' };
}

export function isHeld({ metadata }: KubernetesObject): boolean {
  return metadata?.annotations?.[HOLD] === 'true';
}

export function listImages({ spec }: V1Pod): string[] {
  return [...(spec?.initContainers ?? []), ...(spec?.containers ?? [])].map(({ image = '' }) => image);
}

export function isFinished({ status }: V1Pod): boolean {
  return status?.phase === 'Succeeded' || status?.phase === 'Failed';
}

/** The status that a kubelet would report. It has no Pod IP, so that the API server has no address to call. */
export function buildPodStatus(pod: V1Pod, outcome: PodOutcome, now: string): JsonMap {
  const buildCondition = (type: string, isTrue: boolean, reason?: string, message?: string): JsonMap => {
    const status = isTrue ? 'True' : 'False';
    const before = pod.status?.conditions?.find((known) => known.type === type && known.status === status);
    const lastTransitionTime = String(before?.lastTransitionTime ?? now);
    // Explicit nulls clear the fields, because the patch is merged into the existing condition.
    return { type, status, lastTransitionTime, reason: reason ?? null, message: message ?? null };
  };
  if (outcome.kind === 'unschedulable') {
    const message = '0/1 nodes are available: the sandbox was told not to schedule this Pod.';
    return { conditions: [buildCondition('PodScheduled', false, 'Unschedulable', message)] };
  }

  const { containers = [], initContainers = [] } = pod.spec ?? {};
  const phase = getPhase(pod, outcome);
  const finished = phase === 'Succeeded' || phase === 'Failed';
  const buildReadinessCondition = (type: string): JsonMap => {
    if (outcome.kind === 'ready') return buildCondition(type, true);
    if (finished) return buildCondition(type, false, phase === 'Failed' ? 'PodFailed' : 'PodCompleted');
    const names = containers.map(({ name }) => name).join(' ');
    return buildCondition(type, false, 'ContainersNotReady', `containers with unready status: [${names}]`);
  };
  const getInitOutcome = ({ restartPolicy }: V1Container): PodOutcome => ({
    kind: restartPolicy === 'Always' && !finished ? 'ready' : 'succeeded',
  });
  return {
    phase,
    startTime: String(pod.status?.startTime ?? now),
    conditions: [
      buildCondition('PodReadyToStartContainers', !finished),
      buildCondition('Initialized', true),
      buildReadinessCondition('ContainersReady'),
      buildReadinessCondition('Ready'),
    ],
    initContainerStatuses: initContainers.map((init) => ({
      ...buildContainerStatus(init, getInitOutcome(init), now),
      ready: true,
    })),
    containerStatuses: containers.map((container) => buildContainerStatus(container, outcome, now)),
  };
}

function getPhase(pod: V1Pod, outcome: PodOutcome): string {
  if (outcome.kind === 'succeeded') return 'Succeeded';
  if (outcome.kind === 'failed') return 'Failed';
  const neverStarted = outcome.kind === 'waiting' && !AFTER_START.includes(outcome.reason);
  return neverStarted && pod.status?.phase !== 'Running' ? 'Pending' : 'Running';
}

function buildContainerStatus({ name, image }: V1Container, outcome: PodOutcome, now: string): JsonMap {
  const base = { name, image, imageID: '', ready: outcome.kind === 'ready', started: false, restartCount: 0 };
  const message = `The sandbox was told to fail container ${name} (image ${image}).`;
  const buildTerminatedState = (exitCode: number, reason: string): JsonMap => ({
    terminated: { exitCode, reason, startedAt: now, finishedAt: now, ...(exitCode !== 0 && { message }) },
  });
  switch (outcome.kind) {
    case 'succeeded':
      return { ...base, state: buildTerminatedState(0, 'Completed') };
    case 'failed':
      return { ...base, state: buildTerminatedState(1, outcome.reason) };
    case 'waiting':
      return {
        ...base,
        state: { waiting: { reason: outcome.reason, message } },
        ...(AFTER_START.includes(outcome.reason) && { restartCount: 3, lastState: buildTerminatedState(1, 'Error') }),
      };
    default:
      return { ...base, started: true, state: { running: { startedAt: now } } };
  }
}
