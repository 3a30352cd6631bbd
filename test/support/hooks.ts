import { expect } from 'vitest';
import type { CompletedWrite } from './api-proxy.ts';
import { buildJob } from './manifests.ts';

/** Pod annotations that keep a sandbox Pod running until `releasePod` removes them. */
export const HOLD_ANNOTATIONS = { 'sandbox.rungs.dev/hold': 'true' };
export const FAIL_ANNOTATIONS = { 'sandbox.rungs.dev/fail': 'Error' };

export function buildHookMetadata(name, events, { weight = undefined, policy = undefined } = {}) {
  const annotations = {
    'rungs.dev/hook': events,
    ...(weight !== undefined && { 'rungs.dev/hook-weight': String(weight) }),
    ...(policy && { 'rungs.dev/hook-delete-policy': policy }),
  };
  return { name, annotations };
}

export function buildHookJob(name, events, image, options = {}) {
  return buildJob(buildHookMetadata(name, events, options), image, options);
}

export function getImage({ spec }) {
  return (spec.template?.spec ?? spec).containers[0].image;
}

/** The image of each created object whose resource matches the pattern `resource`, in creation order. */
export function listCreatedImages(writes: readonly CompletedWrite[], resource: string) {
  return writes
    .filter(({ path, status }) => status === 201 && new RegExp(`/${resource}/`).test(path))
    .map(({ body }) => getImage(JSON.parse(body)));
}

/** Waits for a running Pod of this image. */
export async function waitForRunningPod(env, image) {
  const findPod = async () =>
    (await env.kube.list('Pod')).find((pod) => getImage(pod) === image && pod.status.phase === 'Running');
  await expect.poll(findPod).toBeDefined();
  return findPod();
}

export async function releasePod(env, image) {
  const { metadata } = await waitForRunningPod(env, image);
  await env.kube.patch('Pod', metadata.name, { metadata: { annotations: { 'sandbox.rungs.dev/hold': null } } });
}
