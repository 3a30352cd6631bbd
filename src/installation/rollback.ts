// The transitions of a rollback. Like those in transitions.ts, each is pure.

import type { Package } from '../api/package.ts';
import type { IrreversibleReason } from '../api/rollback.ts';
import { isNewer } from '../api/version.ts';
import { appendHistory } from './transitions.ts';
import type { Attempt, Installation, Rollback } from './types.ts';

const MAX_TEXT_LENGTH = 4000;
const FORCE_SUFFIX = ' force';

/** Empty if the attempt is reversible. Missing evidence is a reason. */
export function listIrreversibleReasons({ irreversible }: Attempt): readonly IrreversibleReason[] {
  return irreversible ?? [{ kind: 'unrecorded' }];
}

/**
 * The oldest version that the app may return to without consent: past a reversible attempt and, if every version of
 * the package comes from the same templates, past the reversible steps before it.
 */
export function findReversibleLimit({ installed, attempt, history }: Installation, pkg: Package): string | undefined {
  if (installed === undefined || (attempt && listIrreversibleReasons(attempt).length > 0)) return undefined;
  let limit = installed.version;
  for (const { from, version, reversible, rollback } of pkg.source.kind === 'any' ? history.toReversed() : []) {
    if (from === undefined) break;
    // A rollback, a downgrade and the steps that they have undone do not lead up to `limit`.
    if (rollback || !(isNewer(limit, from) || (from === limit && version === limit))) continue;
    if (!reversible) break;
    limit = from;
  }
  return limit;
}

/** A request names its attempt, so it cannot undo a later step. */
export function formatRollbackRequest({ id }: Attempt, force: boolean): string {
  return force ? `${id}${FORCE_SUFFIX}` : id;
}

export function parseRollbackRequest(request: string): { readonly attemptId: string; readonly force: boolean } {
  const force = request.endsWith(FORCE_SUFFIX);
  return { attemptId: force ? request.slice(0, -FORCE_SUFFIX.length) : request, force };
}

export function clearRollbackRequest(record: Installation): Installation {
  return { ...record, requests: { ...record.requests, rollback: undefined } };
}

/** The attempt stays until the rollback is complete, because its objects may still be running. `cause` is redacted. */
export function beginRollback(
  record: Installation,
  trigger: Rollback['trigger'],
  cause: string,
  now: string,
): Installation {
  const { attempt, installed } = record;
  if (attempt === undefined || installed === undefined) return record;
  const rollback: Rollback = {
    state: 'started',
    from: attempt.revertingFrom ?? attempt.version,
    to: installed.version,
    inputs: attempt.inputs,
    // The rollback of a rotation must not release the step that was rolled back before it.
    stepInputs: (record.rollback ?? attempt).stepInputs,
    trigger,
    cause: cause.slice(0, MAX_TEXT_LENGTH),
    started: now,
  };
  return { ...record, rollback };
}

/** `error` is redacted. */
export function failRollback(record: Installation, error: string, now: string): Installation {
  const { rollback } = record;
  return {
    ...record,
    rollback: rollback && { ...rollback, state: 'failed', error: error.slice(0, MAX_TEXT_LENGTH), finished: now },
  };
}

/** The history entry has the attempt's id, so that the Jobs of its hooks are retained with their logs. */
export function completeRollback(record: Installation, now: string): Installation {
  const { attempt, installed, rollback } = record;
  if (attempt === undefined || installed === undefined || rollback === undefined)
    return { ...record, rollback: undefined };
  const { from, to: version, started } = rollback;
  const { backups, migrations } = record.preparation ?? {};
  const entry = { id: attempt.id, from, version, commit: installed.commit, started, finished: now, ranHooks: false };
  return {
    ...appendHistory(record, { ...entry, backups, migrations, rollback: true }),
    // Rungs has now applied every object of a revision that it had only adopted.
    installed: { ...installed, healthySince: now, adopted: undefined },
    attempt: undefined,
    preparation: undefined,
    rollback: { ...rollback, state: 'done', finished: now },
  };
}
