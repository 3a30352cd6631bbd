import { setTimeout as sleep } from 'node:timers/promises';
import pMap from 'p-map';
import { formatKindName } from '../../api/object.ts';
import type { LiveObject, ResourceClient } from '../../kube/index.ts';
import { ApiError, CRD, captureApiError, getGroupKind, ignoreStatusCodes, listCrdResources } from '../../kube/index.ts';
import { computeBackoffMs } from '../../lib/backoff.ts';
import { getNestedField, setNestedField } from '../../lib/json.ts';
import type { DesiredObject } from '../../planner/index.ts';
import {
  APPLY_STAGES,
  getApplyStage,
  HealthChecker,
  isDeniedBy,
  isJob,
  isRetryableError,
  JOB_TTL_PATH,
  namespaceExists,
  OBJECT_CONCURRENCY,
  summarizeLines,
} from '../../planner/index.ts';
import { StepError } from '../operation/context.ts';
import type { Operation } from '../operation/operation.ts';

/** After this, later stages proceed, because one of them may fix the webhook that this stage is waiting for. */
const STAGE_TIMEOUT_MS = 10_000;
const RETRY_BACKOFF = { initialMs: 50, maxMs: 2000 };

export type ApplyFunction = (desired: DesiredObject) => Promise<void>;

interface ApplyFailure {
  readonly desired: DesiredObject;
  readonly error: ApiError;
}

/** Applies the groups in order, and each one's objects in parallel. Retryable errors are retried until the deadline. */
export async function applyInOrder(
  operation: Operation,
  groups: readonly (readonly DesiredObject[])[],
  apply: ApplyFunction,
  outdatedWebhooks: readonly string[] = [],
): Promise<void> {
  const { signal } = operation.context;
  const stages = groups.filter((group) => group.length > 0);
  let pending: readonly DesiredObject[] = [];
  for (const stage of stages) {
    pending = [...pending, ...stage];
    const isLast = stage === stages.at(-1);
    const stageDeadline = Math.min(operation.deadline, Date.now() + STAGE_TIMEOUT_MS);
    for (let retryCount = 0; ; retryCount++) {
      const failures = await applyEach(pending, apply, signal);
      pending = failures.map(({ desired }) => desired);
      if (failures.length === 0) break;
      const permanent = failures.filter(({ error }) => !isRetryableError(error, outdatedWebhooks));
      const lines = (permanent.length > 0 ? permanent : failures).map(
        ({ desired, error }) => `${formatKindName(desired.ref)} was rejected: ${error.message}`,
      );
      if (permanent.length > 0 || (isLast && Date.now() >= operation.deadline))
        throw new StepError(summarizeLines(lines), lines);
      // Only a later stage can roll out the webhook's new version.
      if (
        !isLast &&
        (Date.now() >= stageDeadline || failures.every(({ error }) => isDeniedBy(error, outdatedWebhooks)))
      )
        break;
      await operation.reportWaiting(lines);
      await sleep(computeBackoffMs(retryCount, RETRY_BACKOFF), undefined, { signal });
      await recreateAppNamespace(operation, failures);
    }
  }
}

/** Every request that was sent has been answered by the time this returns or throws. */
async function applyEach(
  objects: readonly DesiredObject[],
  apply: ApplyFunction,
  signal: AbortSignal,
): Promise<ApplyFailure[]> {
  const otherErrors: unknown[] = [];
  const tryApply = async (desired: DesiredObject): Promise<ApplyFailure[]> => {
    try {
      if (otherErrors.length === 0 && !signal.aborted) await apply(desired);
    } catch (error) {
      if (error instanceof ApiError) return [{ desired, error }];
      otherErrors.push(error);
    }
    return [];
  };
  const failures = await pMap(objects, tryApply, { concurrency: OBJECT_CONCURRENCY });
  if (otherErrors.length > 0) throw otherErrors[0];
  signal.throwIfAborted();
  return failures.flat();
}

/**
 * Applies the Namespaces and CRDs among `candidates`, and waits until they can be used. The app's own namespace is
 * created if one of `dependents` is in it, and is never pruned.
 */
export async function applyClusterDefinitions(
  operation: Operation,
  candidates: readonly DesiredObject[],
  dependents: readonly DesiredObject[],
  apply: ApplyFunction,
): Promise<void> {
  const { objects, writer } = operation.context;
  const definitions = candidates.filter(({ object }) => getApplyStage(object) === 'definitions');
  await applyInOrder(operation, [definitions], apply);
  const { namespace } = writer.record;
  const needsNamespace = namespace && dependents.some(({ ref }) => ref.namespace === namespace);
  if (needsNamespace && !(await namespaceExists(objects, namespace))) await createAppNamespace(objects, namespace);
  const { inventory, earlierStatuses } = operation;
  const entries = definitions.flatMap(({ key }) => inventory.get(key) ?? []);
  await waitForEntries(operation, new HealthChecker(objects, entries, [], { earlierStatuses }));
  const resources = definitions.flatMap(({ object }) => (getGroupKind(object) === CRD ? listCrdResources(object) : []));
  await objects.discovery.waitUntilListed(resources, operation.context.signal);
}

async function createAppNamespace(objects: ResourceClient, namespace: string): Promise<void> {
  const error = await captureApiError(objects.createNamespace(namespace));
  if (error) throw new StepError(`Namespace/${namespace} cannot be created: ${error.message}`);
}

/** The namespace may have been terminating when the step started. The informer cache may still list it. */
async function recreateAppNamespace(operation: Operation, failures: readonly ApplyFailure[]): Promise<void> {
  const { objects, writer } = operation.context;
  const { namespace: name } = writer.record;
  if (!name || !failures.some(({ desired, error }) => error.status === 404 && desired.ref.namespace === name)) return;
  const live = await objects.withOwnReads().read('v1', { group: '', kind: 'Namespace', namespace: '', name });
  if (live === undefined) await createAppNamespace(objects, name);
}

export function waitForEntries(operation: Operation, checker: HealthChecker): Promise<void> {
  return operation.waitUntilHealthy(checker.topics, async () => (await checker.check({ watch: true })).unhealthy);
}

/** Waits only for one stage timeout, because some workloads become ready only once their webhooks are registered. */
export async function waitBrieflyForWorkloads({
  context: { objects, signal },
  inventory,
  deadline,
}: Operation): Promise<void> {
  const checker = new HealthChecker(
    objects,
    inventory.list().filter(({ apiVersion, uid }) => apiVersion === 'apps/v1' && uid),
  );
  const isReady = async (): Promise<true | undefined> =>
    (await checker.check({ watch: true })).unhealthy.length === 0 || undefined;
  await objects.informers.waitUntil(checker.topics, isReady, {
    deadline: Math.min(deadline, Date.now() + STAGE_TIMEOUT_MS),
    signal,
  });
}

/** The stages after the cluster definitions. */
export function groupByApplyStage(objects: readonly DesiredObject[]): DesiredObject[][] {
  return APPLY_STAGES.slice(1).map((stage) => objects.filter(({ object }) => getApplyStage(object) === stage));
}

/** Sets the TTL that `omitJobTtl` left out. */
export async function setJobTtl(
  objects: ResourceClient,
  { object }: DesiredObject,
  live: LiveObject | undefined,
): Promise<void> {
  const ttl = getNestedField(object, ...JOB_TTL_PATH);
  if (live === undefined || !isJob(object) || ttl === undefined || getNestedField(live, ...JOB_TTL_PATH) === ttl)
    return;
  await ignoreStatusCodes(objects.patch(live, setNestedField({}, JOB_TTL_PATH, ttl)), 404);
}
