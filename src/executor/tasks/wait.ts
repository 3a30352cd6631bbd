import pMap from 'p-map';
import { formatKindName, getObjectRef } from '../../api/object.ts';
import type { HealthRule, Package } from '../../api/package.ts';
import { getEntryKey, setStatusBaseline } from '../../installation/index.ts';
import type { LiveObject } from '../../kube/index.ts';
import { getGroupKind, ignoreStatusCodes, isBuiltIn, listStuckPods } from '../../kube/index.ts';
import type { DesiredObject, UnhealthyObject } from '../../planner/index.ts';
import {
  computeStatusDigest,
  findMissingEvidence,
  formatMissingEvidence,
  HealthChecker,
  needsStatusBaseline,
  OBJECT_CONCURRENCY,
} from '../../planner/index.ts';
import type { ExecutionContext } from '../operation/context.ts';
import type { Operation } from '../operation/operation.ts';

/** How long a step waits for the status update of a controller that reports no generation. */
const STATUS_UPDATE_TIMEOUT_MS = { beforeNextStep: 30_000, atTarget: 10_000 };

/** Records, before they are written, the state of the custom resources whose status will not say which write it describes. */
export async function recordStatusBaselines(
  { objects, writer }: ExecutionContext,
  changed: readonly DesiredObject[],
  rules: readonly HealthRule[],
): Promise<void> {
  const existingKeys = new Set(writer.record.inventory.filter(({ uid, adopted }) => uid || adopted).map(getEntryKey));
  const record = async ({ key, object, ref }: DesiredObject): Promise<void> => {
    const cached = objects.informers.get(key)?.object;
    // The informers lack an adopted object until its first apply has labelled it.
    const isCandidate = cached
      ? needsStatusBaseline(cached, rules)
      : existingKeys.has(key) && !isBuiltIn(getGroupKind(object));
    if (!isCandidate || writer.record.statusBaselines?.[key]) return;
    // An uncached kind may be unreadable until this step has restored its conversion webhook.
    const live = await ignoreStatusCodes(objects.read(object.apiVersion, ref), ...(cached ? [] : [500, 503]));
    if (live && needsStatusBaseline(live, rules))
      writer.update(setStatusBaseline, key, {
        generation: Number(live.metadata.generation),
        status: computeStatusDigest(live),
      });
  };
  await pMap(changed, record, { concurrency: OBJECT_CONCURRENCY });
}

/** A status update between the baseline and the write is no evidence, so the response to the write replaces it. */
export async function applyWithBaseline(
  { objects, writer }: ExecutionContext,
  { key, object, ref }: DesiredObject,
  apply: () => Promise<LiveObject>,
): Promise<LiveObject> {
  const baseline = writer.record.statusBaselines?.[key];
  const before = baseline && (await objects.read(object.apiVersion, ref));
  const applied = await apply();
  if (baseline && before && before.metadata.generation !== applied.metadata.generation) {
    writer.update(setStatusBaseline, key, { ...baseline, status: computeStatusDigest(applied) });
  } else if (baseline && applied.metadata.generation === baseline.generation)
    writer.update(setStatusBaseline, key, undefined);
  return applied;
}

export interface WaitOptions {
  readonly pkg: Pick<Package, 'health'> & { readonly upgrade: Pick<Package['upgrade'], 'soakMs'> };
  readonly hasNextStep: boolean;
  /** The previous template may be broken, so Pods that are stuck on it are deleted. */
  readonly isRecovery: boolean;
}

/** Waits until the app's objects are healthy, and for a bounded time until their controllers have seen the writes. */
export async function waitForHealth(
  operation: Operation,
  { pkg, hasNextStep, isRecovery }: WaitOptions,
): Promise<void> {
  const {
    context: { objects, writer },
    inventory,
    startedAt,
    earlierStatuses,
  } = operation;
  const timeoutMs = operation.deadline - Date.now();
  const checker = new HealthChecker(objects, inventory.list(), pkg.health, {
    step: { startedAt, timeoutMs },
    earlierStatuses,
  });
  const statusDeadline =
    Date.now() + Math.min(timeoutMs / 2, STATUS_UPDATE_TIMEOUT_MS[hasNextStep ? 'beforeNextStep' : 'atTarget']);
  await operation.waitUntilHealthy(checker.topics, async () => {
    const { unhealthy } = await checker.check({ watch: true });
    if (isRecovery) await deleteStuckPods(operation, unhealthy);
    if (unhealthy.length > 0 || writer.record.statusBaselines === undefined) return unhealthy;
    const { missing } = await findMissingEvidence(objects, writer.record, pkg.health, false);
    const awaitsUpdate = pkg.upgrade.soakMs === 0 && Date.now() < statusDeadline;
    return missing
      .filter(({ kind }) => kind === 'unhealthy' || (kind === 'staleStatus' && awaitsUpdate))
      .map((evidence) => ({ text: formatMissingEvidence(evidence), failed: false }));
  });
}

async function deleteStuckPods(operation: Operation, unhealthy: readonly UnhealthyObject[]): Promise<void> {
  const { objects } = operation.context;
  for (const { object } of unhealthy) {
    for (const pod of object ? await listStuckPods(objects.client, object) : []) {
      operation.emitProgress(`Deleting ${formatKindName(getObjectRef(pod))}, which is stuck on an earlier template`);
      await ignoreStatusCodes(objects.delete(pod, 'Background'), 403);
    }
  }
}
