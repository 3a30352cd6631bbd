import type { Manifest } from './object.ts';

/**
 * Helm's events, and three more. `post-version` follows a step that installs or changes the version, but not one that
 * only changes inputs. `sync` is Argo CD's: it runs among the objects, in its wave. `backup` precedes the other
 * writes of a version step.
 */
export type HookEvent =
  | 'backup'
  | 'pre-install'
  | 'post-install'
  | 'pre-upgrade'
  | 'post-upgrade'
  | 'pre-delete'
  | 'post-delete'
  | 'post-version'
  | 'sync';

export type DeletePolicy = 'before-hook-creation' | 'hook-succeeded' | 'hook-failed';

/** An object that is created at an event, and is not part of the app's inventory. */
export interface Hook extends Manifest {
  readonly events: readonly HookEvent[];
  readonly weight: number;
  /** Never empty: as in Helm, a hook that names no policy has `before-hook-creation`. */
  readonly deletePolicies: readonly DeletePolicy[];
}

/** The name of each backup ends with a token too. A token is derived from a random id, so it may be published. */
export const HOOK_TOKEN_LENGTH = 10;
/** Leaves room for a hyphen and a token within the 63 characters of a Job's name. */
const MAX_RUN_PREFIX_LENGTH = 63 - 1 - HOOK_TOKEN_LENGTH;

export function truncateName(name: string, maxLength: number): string {
  return name.slice(0, maxLength).replace(/[.-]+$/, '');
}

/** What precedes the token in the name of a run, for a hook with `generateName`. */
export function getHookNamePrefix({ object }: Manifest): string | undefined {
  return object.metadata.generateName?.slice(0, MAX_RUN_PREFIX_LENGTH + 1);
}

/** What precedes the hyphen and the token in the name of a run, for the `backup` hook `name`. */
export function getBackupNamePrefix(name: string): string {
  return truncateName(name, MAX_RUN_PREFIX_LENGTH);
}
