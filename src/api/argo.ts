// Argo CD's annotations, which manifests keep when they move to Rungs.
import type { DeletePolicy, HookEvent } from './hook.ts';
import type { KubeObject } from './object.ts';

export const ARGO_HOOK = 'argocd.argoproj.io/hook';
export const ARGO_HOOK_DELETE_POLICY = 'argocd.argoproj.io/hook-delete-policy';
export const ARGO_SYNC_WAVE = 'argocd.argoproj.io/sync-wave';
export const ARGO_SYNC_OPTIONS = 'argocd.argoproj.io/sync-options';

export const ARGO_EVENTS: ReadonlyMap<string, readonly HookEvent[]> = new Map([
  ['presync', ['pre-install', 'pre-upgrade']],
  ['sync', ['sync']],
  ['postsync', ['post-install', 'post-upgrade']],
  ['predelete', ['pre-delete']],
  ['postdelete', ['post-delete']],
  ['syncfail', []],
  ['skip', []],
]);

export const ARGO_DELETE_POLICIES: ReadonlyMap<string, DeletePolicy> = new Map([
  ['beforehookcreation', 'before-hook-creation'],
  ['hooksucceeded', 'hook-succeeded'],
  ['hookfailed', 'hook-failed'],
]);

/** The items of a comma-separated annotation. */
export function listAnnotationValues({ metadata }: KubeObject, annotation: string): string[] {
  const text = metadata.annotations?.[annotation];
  return text === undefined
    ? []
    : String(text)
        .split(',')
        .map((value) => value.trim());
}

/** Undefined if the annotation is not an integer. */
export function parseSyncWave({ metadata }: KubeObject): number | undefined {
  const wave = String(metadata.annotations?.[ARGO_SYNC_WAVE] ?? 0).trim();
  return /^[+-]?\d+$/.test(wave) ? Number(wave) : undefined;
}

/** As in Argo CD, a wave that is not an integer is 0. */
export function getSyncWave(object: KubeObject): number {
  return parseSyncWave(object) ?? 0;
}
