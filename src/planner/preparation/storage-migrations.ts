import pMap from 'p-map';
import type { KubeObject } from '../../api/object.ts';
import { formatKindName, formatObjectName, getObjectRef } from '../../api/object.ts';
import type { Problem } from '../../api/problem.ts';
import type { StorageMigration } from '../../api/storage-migration.ts';
import type { Installation } from '../../installation/index.ts';
import { getEntryKey, isDesired } from '../../installation/index.ts';
import type { ApiClient, LiveObject, ResourceClient } from '../../kube/index.ts';
import {
  ApiError,
  CRD,
  captureApiError,
  getGroupKind,
  getStorageVersion,
  hasConversionWebhook,
  hasStatus,
  ignoreStatusCodes,
  listCustomResourcePage,
  listDefinedVersions,
  listResourcesStorageFirst,
  listStoredVersions,
  rewriteObject,
  setStoredVersions,
} from '../../kube/index.ts';
import { getNestedField, getNestedList } from '../../lib/json.ts';
import { OBJECT_CONCURRENCY } from '../desired/apply-stages.ts';
import { getHookEvents, selectHooks } from '../desired/hook-runs.ts';
import type { DesiredObject, Step } from '../desired/step.ts';
import { isAdmissionDenial } from '../validation/admission.ts';

/** Whole objects are listed, so a page is smaller than one of metadata. */
const FIELD_CHECK_PAGE_SIZE = 100;

export interface PlannedMigration extends StorageMigration {
  /** The version of the step that needs it. */
  readonly version: string;
  /** The step's CRD. */
  readonly desired: DesiredObject;
  /** The CRD before the step. */
  readonly previous: KubeObject;
  /** The CRD in the cluster now. */
  readonly live?: LiveObject;
  /** The step drops the storage version itself, so the CRD has to be switched to `to` first. */
  readonly switchesStorage: boolean;
}

interface CrdState {
  readonly crd: KubeObject;
  readonly storedVersions: readonly string[];
  readonly live?: LiveObject;
}

export interface MigrationRequest {
  /** Undefined without a cluster. */
  readonly objects?: ResourceClient;
  readonly record: Installation;
  /** The installed version as rendered, for when there is no cluster. */
  readonly applied?: Step;
}

/** Without a cluster, any version that the installed CRD defines may be stored. */
async function readCrdState(
  { objects, applied }: MigrationRequest,
  { key, object, ref }: DesiredObject,
): Promise<CrdState | undefined> {
  // An account that may not read the CRD is reported by its dry run.
  const live = objects && (await ignoreStatusCodes(objects.read(object.apiVersion, ref), 403));
  if (live) return { crd: live, storedVersions: listStoredVersions(live), live };
  const crd = objects ? undefined : applied?.objects.find((desired) => desired.key === key)?.object;
  return crd && { crd, storedVersions: listDefinedVersions(crd) };
}

/** The migration that applying `desired` over `state` needs, and the state afterwards. */
function simulateCrdUpdate(
  state: CrdState | undefined,
  desired: DesiredObject,
  version: string,
): [migration: PlannedMigration | undefined, next: CrdState | undefined] {
  const { object: crd, ref } = desired;
  const [defined, nextStorage] = [listDefinedVersions(crd), getStorageVersion(crd)];
  if (nextStorage === undefined) return [undefined, state];
  const { storedVersions = [], live } = state ?? {};
  const from = storedVersions.filter((stored) => !defined.includes(stored));
  if (state === undefined || from.length === 0)
    return [undefined, { crd, live, storedVersions: [...new Set([...storedVersions, nextStorage])] }];
  const storage = getStorageVersion(state.crd);
  const to = storage !== undefined && defined.includes(storage) ? storage : nextStorage;
  return [
    { crd: ref.name, from, to, version, desired, previous: state.crd, live, switchesStorage: to !== storage },
    { crd, live, storedVersions: [...new Set([to, nextStorage])] },
  ];
}

/** The client of a migration. It lists and writes as the app's account, so it reveals nothing that the app cannot read. */
export function getMigrationClient(objects: ResourceClient): ApiClient {
  return objects.withImpersonatedReads().client;
}

async function countObjects(objects: ResourceClient, live: LiveObject): Promise<number | undefined> {
  const request = listCustomResourcePage(getMigrationClient(objects), live, { limit: 1, metadataOnly: true });
  const page = await request.catch((error) => (error instanceof ApiError ? undefined : Promise.reject(error)));
  return page && page.items.length + page.remainingCount;
}

/**
 * The migrations of `steps`, in order. Each step is compared with the CRDs that the steps before it leave.
 * `driftedKeys` are objects that the first step applies although their digest is the recorded one.
 */
export async function planStorageMigrations(
  request: MigrationRequest,
  steps: readonly Step[],
  driftedKeys: ReadonlySet<string> = new Set(),
): Promise<PlannedMigration[]> {
  const readLive = (desired: DesiredObject): Promise<CrdState | undefined> => readCrdState(request, desired);
  const readCached = async (desired: DesiredObject): Promise<CrdState | undefined> => {
    const crd = request.objects?.informers.get(desired.key)?.object;
    return crd ? { crd, storedVersions: listStoredVersions(crd) } : readLive(desired);
  };
  // The informer's CRDs have no schemas, so they can only show that no migration is needed.
  const cached = await simulateSteps(request, steps, driftedKeys, readCached);
  return cached.length === 0 ? [] : simulateSteps(request, steps, driftedKeys, readLive);
}

async function simulateSteps(
  { objects, record }: MigrationRequest,
  steps: readonly Step[],
  driftedKeys: ReadonlySet<string>,
  readState: (desired: DesiredObject) => Promise<CrdState | undefined>,
): Promise<PlannedMigration[]> {
  const digests = new Map(
    record.inventory
      .filter((entry) => isDesired(entry) && !driftedKeys.has(getEntryKey(entry)))
      .map((entry) => [getEntryKey(entry), entry.digest]),
  );
  const states = new Map<string, CrdState | undefined>();
  const migrations: PlannedMigration[] = [];
  for (const [index, step] of steps.entries()) {
    const hooks = selectHooks(step.hooks, getHookEvents(steps[index - 1] ?? record.installed, step).flat());
    const crds = [...step.objects, ...hooks].filter(
      ({ object, key, digest }) => getGroupKind(object) === CRD && digests.get(key) !== digest,
    );
    const planCrd = async (desired: DesiredObject): Promise<PlannedMigration[]> => {
      const state = states.has(desired.key) ? states.get(desired.key) : await readState(desired);
      const [migration, next] = simulateCrdUpdate(state, desired, step.version);
      states.set(desired.key, next);
      digests.set(desired.key, desired.digest);
      if (migration === undefined) return [];
      return [{ ...migration, objects: objects && migration.live && (await countObjects(objects, migration.live)) }];
    };
    migrations.push(...(await pMap(crds, planCrd, { concurrency: OBJECT_CONCURRENCY })).flat());
  }
  return migrations;
}

/** `cause` completes a sentence about the migration. */
export function buildMigrationProblem(
  { version, from, desired }: PlannedMigration,
  cause: string,
  fix: string,
): Problem {
  const message = `${version} drops ${from.join(', ')} from ${formatKindName(desired.ref)}, and the storage migration ${cause}.`;
  return { code: 'StoredVersion', at: desired.at, message, fix };
}

/** Without a webhook, a conversion changes only `apiVersion`, and prunes the fields that the new schema lacks. */
async function findPrunedField(
  client: ApiClient,
  live: LiveObject,
  migration: PlannedMigration,
): Promise<string | undefined> {
  const { findSchemaViolations } = await import('../../kube/schema/validate.ts');
  const { desired, previous, to } = migration;
  const apiVersion = `${getNestedField(live, 'spec', 'group')}/${to}`;
  const crds = listDefinedVersions(previous).includes(to) ? [previous, desired.object] : [desired.object];
  // A status subresource is its controller's report, and that controller would write a removed field again.
  const hasStatusSubresource = getNestedList(live, 'spec', 'versions').every(
    (version) => getNestedField(version, 'subresources', 'status') !== undefined,
  );
  const ignoredFields: readonly unknown[] = hasStatusSubresource ? ['metadata', 'status'] : ['metadata'];
  let continueToken: string | undefined;
  do {
    const page = await listCustomResourcePage(client, live, {
      limit: FIELD_CHECK_PAGE_SIZE,
      continueToken,
      metadataOnly: false,
    });
    for (const item of page.items) {
      const violations = crds.flatMap((crd) => findSchemaViolations(crd, { ...item, apiVersion }));
      const lost = violations.find(({ kind, path }) => kind === 'unknown' && !ignoredFields.includes(path[0]));
      if (lost) return `${lost.path.join('.')} of ${formatObjectName(getObjectRef(item))}`;
    }
    continueToken = page.continueToken;
  } while (continueToken !== undefined);
  return undefined;
}

async function checkStorageSwitch(
  client: ApiClient,
  live: LiveObject,
  migration: PlannedMigration,
  isNext: boolean,
): Promise<Problem[]> {
  const { desired, previous, from, to, objects } = migration;
  const stop = `a version whose CRD has both ${from.join(', ')} and ${to}, and a conversion webhook`;
  if (objects === 0) return [];
  if (hasConversionWebhook(previous) && listDefinedVersions(previous).includes(to)) return [];
  if (hasConversionWebhook(previous) || hasConversionWebhook(desired.object))
    return [
      buildMigrationProblem(migration, `has no running webhook that converts to ${to}`, `Upgrade first to ${stop}.`),
    ];
  const field = await findPrunedField(client, live, migration);
  if (field === undefined) return [];
  const cause = `would delete ${field}, which the schema of ${to} lacks`;
  // The steps in between may still remove the field.
  return [
    {
      ...buildMigrationProblem(migration, cause, `Remove the field, or upgrade first to ${stop}.`),
      warning: !isNext || undefined,
    },
  ];
}

/** One object stands for the permissions that all need. */
async function dryRunFirstRewrite(client: ApiClient, live: LiveObject): Promise<void> {
  const [object] = (await listCustomResourcePage(client, live, { limit: 1, metadataOnly: true })).items;
  const [resource] = listResourcesStorageFirst(live);
  if (object && resource) await rewriteObject(client, resource, object, { dryRun: true, retainedApiVersions: [] });
}

async function checkStorageMigration(
  objects: ResourceClient,
  migration: PlannedMigration,
  isNext: boolean,
): Promise<Problem[]> {
  const { live, crd, switchesStorage } = migration;
  if (live === undefined) return [];
  const client = getMigrationClient(objects);
  const errors = await Promise.all([
    captureApiError(dryRunFirstRewrite(client, live)),
    captureApiError(setStoredVersions(client, live, listStoredVersions(live), true)),
  ]);
  const forbidden = errors.find((error) => hasStatus(error, 403) && !isAdmissionDenial(error));
  if (forbidden) {
    const fix = `Let the app's account list and patch ${crd} in all namespaces, and patch customresourcedefinitions/status.`;
    return [buildMigrationProblem(migration, `is forbidden: ${forbidden.message}`, fix)];
  }
  if (!switchesStorage) return [];
  return checkStorageSwitch(client, live, migration, isNext).catch((error) => {
    if (!(error instanceof ApiError)) throw error;
    const problem = buildMigrationProblem(
      migration,
      `cannot list the objects: ${error.message}`,
      `Make \`kubectl get ${crd} -A\` work.`,
    );
    return [{ ...problem, warning: !isNext || undefined }];
  });
}

/** What is known to fail before any object is rewritten. `isNext` is whether `migrations` belong to the next step. */
export async function checkStorageMigrations(
  objects: ResourceClient,
  migrations: readonly PlannedMigration[],
  isNext: boolean,
): Promise<Problem[]> {
  const check = (migration: PlannedMigration): Promise<Problem[]> => checkStorageMigration(objects, migration, isNext);
  return (await pMap(migrations, check, { concurrency: OBJECT_CONCURRENCY })).flat();
}

/** `steps` starts with the next step, which is checked with its change set. */
export async function checkLaterMigrations(
  objects: ResourceClient,
  record: Installation,
  steps: readonly Step[],
): Promise<Problem[]> {
  const migrations = await planStorageMigrations({ objects, record }, steps);
  return checkStorageMigrations(
    objects,
    migrations.filter(({ version }) => version !== steps[0]?.version),
    false,
  );
}
