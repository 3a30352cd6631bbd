// A controller keeps reporting a failure for some time after the write that fixes it. Such a status says nothing about
// that write, so it must not fail a step, start a rollback or end one.

import type { HealthRule } from '../../api/package.ts';
import type { LiveObject } from '../../kube/index.ts';
import {
  evaluateObjectHealth,
  getGroupKind,
  getObservedGeneration,
  hasReportedStatus,
  omitCrdSchemas,
} from '../../kube/index.ts';
import { getNestedField, getNestedList, isJsonEqual, type Json, setNestedField } from '../../lib/json.ts';

/** Long enough for a restarted operator to acquire its Lease. */
const RECOVERY_TIMEOUT_MS = 30_000;

function isDeployment(object: LiveObject): boolean {
  return getGroupKind(object) === 'Deployment.apps';
}

/** A Deployment's conditions outlast the generation that they describe, so its status is never read as stale. */
function rewindGeneration(object: LiveObject): LiveObject {
  return isDeployment(object)
    ? setNestedField(object, ['metadata', 'generation'], getObservedGeneration(object))
    : object;
}

function findExceededDeadline(object: LiveObject): Json | undefined {
  const conditions = isDeployment(object) ? getNestedList(object, 'status', 'conditions') : [];
  return conditions.find((condition) => getNestedField(condition, 'reason') === 'ProgressDeadlineExceeded');
}

/** What the controllers had reported before an operation's writes could take effect. */
export class EarlierStatuses {
  /** By UID, so that a replaced object inherits nothing. */
  readonly #records = new Map<string | undefined, { readonly object: LiveObject; readonly recordedAt: number }>();

  /** `object` is from before the operation's first write, or is the response to its own write. */
  record(object: LiveObject): void {
    if (hasReportedStatus(object))
      this.#records.set(object.metadata.uid, {
        object: rewindGeneration(omitCrdSchemas(object)),
        recordedAt: Date.now(),
      });
  }

  /**
   * Whether the failure of `object`, by `rule` if it has one, may predate the operation and still has time to clear.
   * `progressingAt` is when an object, which may be the operator that clears it, was last seen Progressing.
   */
  async mayRecover(object: LiveObject, rule: HealthRule | undefined, progressingAt: number): Promise<boolean> {
    const earlier = this.#records.get(object.metadata.uid);
    if (earlier === undefined) return false;
    const condition = findExceededDeadline(object);
    if (condition) {
      // The condition outlasts its rollout, and the rollout's timer runs on until the next one makes progress.
      const since = isJsonEqual(condition, findExceededDeadline(earlier.object)) ? progressingAt : earlier.recordedAt;
      return Date.now() < since + Number(getNestedField(object, 'spec', 'progressDeadlineSeconds')) * 1000;
    }
    // A status that names an older generation than the write's is Progressing, so a failure of the new one counts at once.
    const { state } = await evaluateObjectHealth(earlier.object, rule);
    return state === 'Failed' && Date.now() < progressingAt + RECOVERY_TIMEOUT_MS;
  }
}
