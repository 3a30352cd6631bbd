import { formatVersionPhrase } from './version.ts';

/** Why a step cannot be undone by applying the previous objects. The field names are part of the stored format. */
export type IrreversibleReason =
  /** `object` is `Kind/name`. */
  | { readonly kind: 'hook' | 'crd' | 'workload' | 'customResource'; readonly object: string }
  /** `unrecorded`: the release that began the step did not record its reversibility. */
  | { readonly kind: 'firstInstall' | 'downgradeNever' | 'unrecorded' }
  /** A plan without a cluster knows only this of the failed attempt. It is never stored. */
  | { readonly kind: 'earlierAttempt' };

/** The return to the installed revision after a failed step. Times are RFC 3339. */
export interface RollbackStatus {
  readonly state: 'started' | 'done' | 'failed';
  /** The version whose step failed. */
  readonly from: string;
  /** The installed version. */
  readonly to: string;
  /** `force` is `rungs rollback --force` over a step that is not reversible. */
  readonly trigger: 'onFailure' | 'command' | 'force';
  /** Why the step failed. */
  readonly cause: string;
  /** Why the rollback failed. */
  readonly error?: string;
  readonly started: string;
  readonly finished?: string;
}

/** A clause whose subject is the step. */
export function formatIrreversibleReason(reason: IrreversibleReason): string {
  switch (reason.kind) {
    case 'hook':
      return `it runs the hook ${reason.object}`;
    case 'crd':
      return `it changes ${reason.object}`;
    case 'workload':
      return `${reason.object} holds data`;
    case 'customResource':
      return `${reason.object} is a custom resource that may hold state`;
    case 'firstInstall':
      return 'it is a first install';
    case 'downgradeNever':
      return 'the package has `downgrade: never`';
    case 'earlierAttempt':
      return 'it follows a failed step that is not reversible';
    case 'unrecorded':
      return 'the Rungs release that began it did not record what it changes';
  }
}

export function describeRevert(installed: string | undefined, from: string | undefined): string {
  return from === installed ? 'revert the change' : `commit \`version: ${installed}\``;
}

export function formatRollback({ state, from, to, cause, error }: RollbackStatus): string {
  const subject = from === to ? `the change${formatVersionPhrase('to', to)}` : `${from} to ${to}`;
  const outcome = {
    started: `Rolling back ${subject}.`,
    done: `Rolled back ${subject}.`,
    failed: `The rollback of ${subject} failed: ${error}\n`,
  }[state];
  return `${outcome}${state === 'failed' ? '' : ' '}Cause: ${cause}`;
}
