import pMap from 'p-map';
import { OBJECT_STATES, type ObjectList, type ObjectView } from '../api/dashboard.ts';
import { formatKindName } from '../api/object.ts';
import type { ClusterContext, Installation, InventoryEntry } from '../installation/index.ts';
import { formatEntryName, getEntryRef } from '../installation/index.ts';
import type { LiveObject, ResourceClient } from '../kube/index.ts';
import { ApiError, evaluateHealth, getGroupKind, isBuiltIn, isHealthChecked } from '../kube/index.ts';
import { getAppClient, registerStoredSecrets, selectAccount } from '../planner/index.ts';
import { Redactor } from '../secrets/redactor.ts';
import { withRecords } from './requests.ts';
import type { Settings } from './settings.ts';

/** Each object that has a health costs one request. */
const MAX_OBJECTS = 300;
const READ_CONCURRENCY = 4;
const ROLE_STATES: Readonly<Partial<Record<InventoryEntry['role'], ObjectView['state']>>> = {
  finished: 'Completed',
  kept: 'Kept',
  stale: 'To be deleted',
  orphan: 'To be deleted',
};

interface Observation {
  readonly entry: InventoryEntry;
  readonly state: ObjectView['state'];
  readonly object?: LiveObject;
}

function needsRead(entry: InventoryEntry): boolean {
  return entry.role === 'applied' && isHealthChecked(getGroupKind(entry));
}

/** A package's `health` rules are in git, so for a custom resource the last reconcile's result takes precedence. */
function getLiveState(entry: InventoryEntry, object: LiveObject, { report }: Installation): ObjectView['state'] {
  const { state } = evaluateHealth(object);
  const isListed = (lines: readonly string[] = []): boolean =>
    lines.some((line) => line.startsWith(`${formatKindName(entry)} `));
  if (!isBuiltIn(getGroupKind(entry))) {
    if (isListed(report.unhealthy)) return state === 'Failed' ? state : 'Not ready';
    if (report.phase === 'Synced' && report.unverified === undefined) return 'Healthy';
  }
  return state === 'Progressing' ? 'Not ready' : state;
}

async function observeEntry(
  objects: ResourceClient,
  record: Installation,
  entry: InventoryEntry,
): Promise<Observation> {
  if (!needsRead(entry)) return { entry, state: ROLE_STATES[entry.role] ?? (entry.uid ? 'Applied' : 'Missing') };
  try {
    const object = await objects.read(entry.apiVersion, getEntryRef(entry));
    return { entry, object, state: object ? getLiveState(entry, object, record) : 'Missing' };
  } catch (error) {
    if (error instanceof ApiError) return { entry, state: 'Unreadable' };
    throw error;
  }
}

async function listObjects(settings: Settings, cluster: ClusterContext, record: Installation): Promise<ObjectList> {
  const reader = cluster.createReader();
  const objects = getAppClient(reader, selectAccount(settings, record));
  const entries = record.inventory
    .filter(({ role }) => role !== 'hook')
    .sort((left, right) => Number(needsRead(right)) - Number(needsRead(left)));
  const observations = await pMap(entries.slice(0, MAX_OBJECTS), (entry) => observeEntry(objects, record, entry), {
    concurrency: READ_CONCURRENCY,
  });
  // A child, so that the secrets that are loaded here change nothing that the reconciler publishes.
  const redactor = new Redactor(settings.redactor.getAppRedactor(record.name));
  await registerStoredSecrets(
    { cluster: reader, redactor },
    record,
    observations.flatMap(({ object }) => object ?? []),
  );
  const views = observations.map(({ entry, state }) => ({
    name: redactor.redact(formatEntryName(record, entry)),
    namespace: redactor.redact(entry.namespace),
    state,
  }));
  views.sort((left, right) => OBJECT_STATES.indexOf(left.state) - OBJECT_STATES.indexOf(right.state));
  return { objects: views, omittedCount: entries.length - views.length };
}

/**
 * Reads the health of an app's objects, without the Lease. It returns no text from an object's status: a process that
 * has not rendered the app does not know every secret that such text may quote.
 */
export function readAppObjects(settings: Settings, app: string): Promise<ObjectList> {
  const buildEmptyList = (error?: string): ObjectList => ({ objects: [], omittedCount: 0, error });
  return withRecords(settings, async (cluster) => {
    try {
      const record = await cluster.records.read(app);
      return record ? await listObjects(settings, cluster, record) : buildEmptyList();
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      return buildEmptyList(
        `The objects are withheld, because the app's record or Secrets cannot be read to redact them (HTTP ${error.status}).`,
      );
    }
  });
}
