import { setTimeout as sleep } from 'node:timers/promises';
import pMap from 'p-map';
import { formatObjectName, getApiGroup, getObjectRef } from '../../api/object.ts';
import { ValidationError } from '../../api/problem.ts';
import { formatStorageMigration } from '../../api/storage-migration.ts';
import { recordMigration, setMigrationCheckpoint } from '../../installation/index.ts';
import type { LiveObject, Resource } from '../../kube/index.ts';
import {
  ApiError,
  captureApiError,
  getStorageVersion,
  isStorageVersionActive,
  listCustomResourcePage,
  listDefinedVersions,
  listResourcesStorageFirst,
  mergeStorageVersion,
  rewriteObject,
  setStoredVersions,
} from '../../kube/index.ts';
import { computeBackoffMs } from '../../lib/backoff.ts';
import { collectGarbage } from '../../lib/collect-garbage.ts';
import type { PlannedMigration } from '../../planner/index.ts';
import { buildMigrationProblem, getMigrationClient, isRetryableError } from '../../planner/index.ts';
import type { Operation } from '../operation/operation.ts';

/** One page of metadata is all that is held in memory, and all that a restart repeats. */
const PAGE_SIZE = 250;
const PAGES_PER_COLLECTION = 2;
const MAX_WRITES_PER_SECOND = 200;
/** Well below the client's request limit, so that other apps keep their share. */
const WRITE_CONCURRENCY = 4;
/** A page is abandoned after this many errors, which are the objects that the message names. */
const MAX_FAILURES = 5;
/** How long retryable errors, such as a webhook that is restarting, may prevent all progress. */
const RETRY_TIMEOUT_MS = 30_000;
const RETRY_BACKOFF = { initialMs: 100, maxMs: 2000 };
/** The time that Kubernetes itself allows for every API server of a cluster to see a change to a CRD. */
const CRD_PROPAGATION_MS = 5000;
/** A pass starts again if the CRD's spec changes during it. */
const MAX_PASSES = 5;

interface MigrationRun {
  readonly operation: Operation;
  readonly migration: PlannedMigration;
  readonly retryTimeoutMs: number;
  readonly dryRun: boolean;
}

interface RewriteFailure {
  readonly object: LiveObject;
  readonly error: ApiError;
}

function createMigrationError({ migration }: MigrationRun, cause: string, fix: string): ValidationError {
  return new ValidationError(buildMigrationProblem(migration, cause, fix));
}

async function readCrd(run: MigrationRun): Promise<LiveObject> {
  const { object, ref } = run.migration.desired;
  const live = await run.operation.context.objects.read(object.apiVersion, ref);
  if (live) return live;
  throw createMigrationError(run, 'found the CRD deleted', 'The next retry creates it.');
}

async function retryRequest<T>({ operation, retryTimeoutMs }: MigrationRun, request: () => Promise<T>): Promise<T> {
  const deadline = Date.now() + retryTimeoutMs;
  for (let retryCount = 0; ; retryCount++) {
    try {
      return await request();
    } catch (error) {
      if (!(error instanceof ApiError) || !isRetryableError(error) || Date.now() >= deadline) throw error;
    }
    await sleep(computeBackoffMs(retryCount, RETRY_BACKOFF), undefined, { signal: operation.context.signal });
  }
}

/** Until an API server has seen the change of storage version, it still writes the previous one. */
async function waitForStorageVersion(run: MigrationRun, crd: LiveObject): Promise<void> {
  const { objects, signal } = run.operation.context;
  const changeTimes = (crd.metadata.managedFields ?? []).flatMap(({ subresource, time }) =>
    subresource || time === undefined ? [] : Date.parse(time),
  );
  const delayMs = Math.min(Math.max(...changeTimes) + CRD_PROPAGATION_MS - Date.now(), CRD_PROPAGATION_MS);
  if (delayMs > 0) await sleep(delayMs, undefined, { signal });
  await retryRequest(run, async () => {
    if (await isStorageVersionActive(objects.client, crd)) return;
    throw new ApiError(503, JSON.stringify({ message: `the API server does not store ${run.migration.to} yet` }));
  });
}

/** Rewrites `objects` at the limited rate. Returns those that failed, and those that were skipped after MAX_FAILURES. */
async function rewriteObjects(
  { operation, migration, dryRun }: MigrationRun,
  resource: Resource,
  objects: readonly LiveObject[],
): Promise<{ failures: RewriteFailure[]; skipped: LiveObject[] }> {
  const { signal } = operation.context;
  const client = getMigrationClient(operation.context.objects);
  const [failures, skipped]: [RewriteFailure[], LiveObject[]] = [[], []];
  const group = getApiGroup(resource.apiVersion);
  const retainedApiVersions = listDefinedVersions(migration.desired.object).map((version) => `${group}/${version}`);
  let nextWriteAt = 0;
  const rewrite = async (object: LiveObject): Promise<void> => {
    if (failures.length >= MAX_FAILURES) return void skipped.push(object);
    const delayMs = Math.max(0, nextWriteAt - performance.now());
    nextWriteAt = performance.now() + delayMs + 1000 / MAX_WRITES_PER_SECOND;
    await sleep(delayMs, undefined, { signal });
    const error = await captureApiError(rewriteObject(client, resource, object, { dryRun, retainedApiVersions }));
    if (error) failures.push({ object, error });
  };
  await pMap(objects, rewrite, { concurrency: WRITE_CONCURRENCY });
  return {
    failures: failures.sort((left, right) => objects.indexOf(left.object) - objects.indexOf(right.object)),
    skipped,
  };
}

async function rewritePage(run: MigrationRun, crd: LiveObject, objects: readonly LiveObject[]): Promise<void> {
  const [resource] = listResourcesStorageFirst(crd) as [Resource];
  let pending = objects;
  let deadline = Date.now() + run.retryTimeoutMs;
  for (let retryCount = 0; ; retryCount++) {
    const { failures, skipped } = await rewriteObjects(run, resource, pending);
    if (failures.length === 0) return;
    if (failures.length + skipped.length < pending.length) deadline = Date.now() + run.retryTimeoutMs;
    if (failures.some(({ error }) => !isRetryableError(error)) || Date.now() >= deadline) {
      const lines = failures
        .slice(0, MAX_FAILURES)
        .map(
          ({ object, error }) =>
            `${formatObjectName({ ...getObjectRef(object), kind: resource.kind })}: ${error.message}`,
        );
      const fix = 'Correct or delete each such object, or repair what rejects it. Rungs then continues by itself.';
      throw createMigrationError(run, `cannot rewrite ${lines.join('; ')}`, fix);
    }
    pending = [...failures.map(({ object }) => object), ...skipped];
    await sleep(computeBackoffMs(retryCount, RETRY_BACKOFF), undefined, { signal: run.operation.context.signal });
  }
}

/** While this value stays the same, so does the storage version, and so no rewritten object can return to an old one. */
function identifyCrdSpec({ metadata: { uid, generation } }: LiveObject): string {
  return `${uid}/${generation}`;
}

/** Rewrites every object of `crd`, from the recorded checkpoint if there is one. Returns the number of objects. */
async function rewriteAllObjects(run: MigrationRun, crd: LiveObject): Promise<number> {
  const { operation, migration, dryRun } = run;
  const { objects, writer } = operation.context;
  const client = getMigrationClient(objects);
  const crdSpec = identifyCrdSpec(crd);
  const checkpoint = writer.record.preparation?.checkpoint;
  const resumed = !dryRun && checkpoint?.crdSpec === crdSpec ? checkpoint : undefined;
  let { continueToken, objectCount = 0 } = resumed ?? {};
  for (let pageCount = 1; ; pageCount++) {
    const page = await retryRequest(run, () =>
      listCustomResourcePage(client, crd, { limit: PAGE_SIZE, continueToken, metadataOnly: true }),
    );
    await rewritePage(run, crd, page.items);
    objectCount += page.items.length;
    continueToken = page.continueToken;
    if (continueToken === undefined) return objectCount;
    if (pageCount % PAGES_PER_COLLECTION === 0) collectGarbage();
    if (dryRun) continue;
    writer.update(setMigrationCheckpoint, { crdSpec, continueToken, objectCount });
    await operation.save();
    const summary = formatStorageMigration({ ...migration, objects: objectCount + page.remainingCount });
    await operation.reportWaiting([`Migrating ${summary}: ${objectCount} done`], undefined, false);
  }
}

/** The patch has a resource version, so it cannot undo a concurrent change to the CRD. */
async function switchStorageVersion(run: MigrationRun): Promise<LiveObject> {
  const { operation, migration } = run;
  const live = await readCrd(run);
  if (getStorageVersion(live) === migration.to) return live;
  return operation.context.objects.patch(live, {
    metadata: { resourceVersion: live.metadata.resourceVersion },
    spec: { versions: mergeStorageVersion(live, migration.desired.object) },
  });
}

async function migrateCrd(run: MigrationRun): Promise<void> {
  const { operation, migration } = run;
  const { objects, writer } = operation.context;
  const { crd: name, from, to, switchesStorage } = migration;
  operation.emitProgress(`Migrating ${formatStorageMigration(migration)}`);
  for (let passCount = 0; passCount < MAX_PASSES; passCount++) {
    const crd = await (switchesStorage ? retryRequest(run, () => switchStorageVersion(run)) : readCrd(run));
    if (getStorageVersion(crd) !== to) break;
    await waitForStorageVersion(run, crd);
    const objectCount = await rewriteAllObjects(run, crd);
    const isComplete = await retryRequest(run, async () => {
      const current = await readCrd(run);
      if (identifyCrdSpec(current) !== identifyCrdSpec(crd)) return false;
      // Saved first: once `storedVersions` has changed, no later plan includes this migration.
      writer.update(recordMigration, { crd: name, from, to, objects: objectCount });
      await operation.save();
      await setStoredVersions(getMigrationClient(objects), current, [to]);
      return true;
    });
    if (isComplete) return;
  }
  throw createMigrationError(run, 'was interrupted by a change to the CRD', 'Stop whatever else writes the CRD.');
}

async function runMigrations(
  operation: Operation,
  migrations: readonly PlannedMigration[],
  timeoutMs: number,
  dryRun: boolean,
): Promise<void> {
  const startedAt = Date.now();
  for (const migration of migrations) {
    const run = { operation, migration, dryRun, retryTimeoutMs: Math.min(timeoutMs, RETRY_TIMEOUT_MS) };
    try {
      await (dryRun ? rewriteAllObjects(run, await readCrd(run)) : migrateCrd(run));
    } catch (error) {
      if (!(error instanceof ApiError) || error.status === 409) throw error;
      throw createMigrationError(run, `failed: ${error.message}`, `Make \`kubectl get ${migration.crd} -A\` work.`);
    }
  }
  // The duration depends on the number of objects, which `timeout` knows nothing of.
  operation.extendDeadline(Date.now() - startedAt);
}

/**
 * Rewrites all objects of each CRD in its storage version, and then removes the other versions from `storedVersions`.
 * Throws a ValidationError that names the objects which cannot be rewritten.
 */
export function migrateStorage(
  operation: Operation,
  migrations: readonly PlannedMigration[],
  timeoutMs: number,
): Promise<void> {
  return runMigrations(operation, migrations, timeoutMs, false);
}

/** Finds the objects that cannot be rewritten, for a migration that has to change its CRD first. */
export function dryRunMigrations(
  operation: Operation,
  migrations: readonly PlannedMigration[],
  timeoutMs: number,
): Promise<void> {
  return runMigrations(operation, migrations, timeoutMs, true);
}
