// Finds the installed revision's objects as they were applied: in the cluster before a step, and otherwise in git.
import pMap from 'p-map';
import type { App } from '../../api/app.ts';
import type { KubeObject } from '../../api/object.ts';
import { formatObjectKey, getObjectRef } from '../../api/object.ts';
import type { Tree } from '../../api/tree.ts';
import type { Installation, InventoryEntry, RollbackSnapshot } from '../../installation/index.ts';
import { getEntryKey, getEntryRef, hasUninstallStarted, isDesired } from '../../installation/index.ts';
import type { ResourceClient } from '../../kube/index.ts';
import { extractAppliedObject, hashManagedFields, ignoreStatusCodes } from '../../kube/index.ts';
import { isJsonEqual } from '../../lib/json.ts';
import type { ChangeSet } from '../change-set.ts';
import type { PlanContext } from '../context/plan-context.ts';
import { isJob, OBJECT_CONCURRENCY } from '../desired/apply-stages.ts';
import { renderAppliedRevision } from '../desired/render-applied.ts';
import type { DesiredObject } from '../desired/step.ts';
import { buildInventoryEntry } from '../desired/step.ts';
import type { ResolvedTarget } from '../desired/target.ts';

export interface SnapshotSource {
  readonly context: PlanContext;
  readonly record: Installation;
  readonly tree: Tree;
  readonly app?: App;
}

/** The stored snapshot, if it is of the installed revision. */
export async function loadRollbackSnapshot(
  { cluster }: PlanContext,
  { name, installed }: Installation,
): Promise<RollbackSnapshot | undefined> {
  const snapshot = await cluster?.secrets.readSnapshot(name);
  return snapshot?.revisionId === installed?.id ? snapshot : undefined;
}

/** The snapshot's objects by key, each with the digest of the manifest that it stands for. */
export function indexSnapshotObjects(snapshot: RollbackSnapshot, file: string): Map<string, DesiredObject> {
  const entries = new Map(snapshot.inventory.map((entry) => [getEntryKey(entry), entry]));
  return new Map(
    snapshot.objects.map((object) => {
      const ref = getObjectRef(object);
      const key = formatObjectKey(ref);
      const { digest = '', generated } = entries.get(key) ?? {};
      return [key, { object, ref, key, digest, generated, at: { file } }];
    }),
  );
}

function indexDigests(entries: readonly InventoryEntry[]): Map<string, InventoryEntry['digest']> {
  return new Map(entries.map((entry) => [getEntryKey(entry), entry.digest]));
}

/** Renders the latest revision. Only an object with its entry's digest counts, so some may be missing. */
async function renderEntries(
  { context, record, ...current }: SnapshotSource,
  digests: ReadonlyMap<string, InventoryEntry['digest']>,
): Promise<Map<string, DesiredObject>> {
  const rendered = new Map<string, DesiredObject>();
  for await (const step of renderAppliedRevision(context, current, record)) {
    for (const desired of step.objects)
      if (digests.get(desired.key) === desired.digest) rendered.set(desired.key, desired);
    if (rendered.size === digests.size) break;
  }
  return rendered;
}

/** As `renderEntries`, for the installed revision. */
export async function renderInstalledObjects(
  source: SnapshotSource,
  entries: readonly InventoryEntry[],
): Promise<DesiredObject[]> {
  if (entries.length === 0) return [];
  const record = { ...source.record, attempt: undefined };
  return [...(await renderEntries({ ...source, record }, indexDigests(entries))).values()];
}

/** The objects of `entries` as they were last applied, by key. Drift correction can restore only these. */
export async function renderAppliedEntries(
  source: SnapshotSource,
  entries: readonly InventoryEntry[],
): Promise<Map<string, DesiredObject>> {
  const { context, record } = source;
  const digests = indexDigests(entries);
  const rendered = await renderEntries(source, digests);
  // After a rollback, git may no longer have the files that the installed revision was rendered from.
  const isRolledBack = record.rollback !== undefined || record.history.at(-1)?.rollback;
  const restored = isRolledBack && rendered.size < digests.size && (await loadRollbackSnapshot(context, record));
  for (const [key, desired] of restored ? indexSnapshotObjects(restored, record.file) : [])
    if (digests.get(key) === desired.digest) rendered.getOrInsert(key, desired);
  return rendered;
}

/** For an attempt that has no snapshot: the installed revision, rendered from the commit that it was applied from. */
export async function renderRollbackSnapshot(
  { context, record, tree, app }: SnapshotSource,
  defaults: Pick<RollbackSnapshot, 'health' | 'timeoutMs'>,
): Promise<RollbackSnapshot | undefined> {
  const { installed } = record;
  // The current app file counts only for an adopted revision, which was rendered from no other.
  const current = { tree, app: installed?.adopted ? app : undefined };
  const { value: step } = await renderAppliedRevision(context, current, { ...record, attempt: undefined }).next();
  if (installed === undefined || step === undefined) return undefined;
  const entries = new Map(record.inventory.map((entry) => [getEntryKey(entry), entry]));
  // A chart's CRD that is not in the inventory has another owner.
  const objects = step.objects.filter(({ key, isChartCrd }) => !isChartCrd || entries.has(key));
  return {
    ...defaults,
    revisionId: installed.id,
    inventory: objects.map((desired) => ({
      ...buildInventoryEntry(desired),
      role: isJob(desired.object) ? 'finished' : 'applied',
      uid: entries.get(desired.key)?.uid,
    })),
    objects: objects.map(({ object }) => object),
    hasSecrets: step.secretTracer !== undefined,
  };
}

/**
 * The snapshot to store before `changeSet` is executed. Undefined if there is nothing to return to, or nothing to add.
 * A later attempt extends the first one's snapshot, since the cluster no longer has what that one replaced.
 * An installed object that is among `rendered` needs no read.
 */
export async function captureRollbackSnapshot(
  source: SnapshotSource,
  objects: ResourceClient,
  { app, pkg }: ResolvedTarget,
  { step, changed }: ChangeSet,
  rendered: readonly DesiredObject[] = [],
): Promise<RollbackSnapshot | undefined> {
  const { context, record } = source;
  const { installed, attempt } = record;
  if (installed === undefined || hasUninstallStarted(record)) return undefined;
  const stored = attempt && (await loadRollbackSnapshot(context, record));
  if (attempt && stored === undefined) return undefined;
  const inventory = stored?.inventory ?? record.inventory.filter(isDesired);
  const storedKeys = new Set(stored?.objects.map((object) => formatObjectKey(getObjectRef(object))));
  const unchangedKeys = new Set(step.objects.map(({ key }) => key)).difference(new Set(changed.map(({ key }) => key)));
  const current = new Map(record.inventory.map((entry) => [getEntryKey(entry), entry]));
  const affected = inventory.filter((entry) => {
    const key = getEntryKey(entry);
    return (
      entry.role === 'applied' &&
      !storedKeys.has(key) &&
      !unchangedKeys.has(key) &&
      current.get(key)?.digest === entry.digest
    );
  });
  const renderedByDigest = new Map(rendered.map(({ digest, object }) => [digest, object]));
  const extract = async (entry: InventoryEntry): Promise<KubeObject | undefined> => {
    const known = renderedByDigest.get(entry.digest ?? '');
    if (known) return known;
    const { fields, uid } = current.get(getEntryKey(entry)) ?? entry;
    if (fields === undefined) return undefined;
    // The step may be the fix for a conversion webhook that is down.
    const live = await ignoreStatusCodes(objects.read(entry.apiVersion, getEntryRef(entry)), 403, 500, 503);
    return live && live.metadata.uid === uid && hashManagedFields(live) === fields
      ? extractAppliedObject(live)
      : undefined;
  };
  const extracted = await pMap(affected, extract, { concurrency: OBJECT_CONCURRENCY });
  const drifted = affected.filter((_, index) => extracted[index] === undefined);
  const added = [
    ...extracted.filter((object) => object !== undefined),
    ...(await renderInstalledObjects(source, drifted)).map(({ object }) => object),
  ];
  const settings = { health: pkg.health, timeoutMs: app.timeoutMs };
  if (stored && added.length === 0 && isJsonEqual(settings, { health: stored.health, timeoutMs: stored.timeoutMs }))
    return undefined;
  return {
    ...settings,
    revisionId: installed.id,
    inventory,
    objects: [...(stored?.objects ?? []), ...added],
    hasSecrets: !!stored?.hasSecrets || installed.parameters.secret.length > 0 || step.secretTracer !== undefined,
  };
}
