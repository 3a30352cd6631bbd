// What a rollback would write. Like a step, it is dry-run before its first write.

import pMap from 'p-map';
import { formatKindName, isSecret } from '../../api/object.ts';
import type { HealthRule } from '../../api/package.ts';
import type { Problem } from '../../api/problem.ts';
import { collectProblems } from '../../api/problem.ts';
import { formatVersionPhrase, UNVERSIONED } from '../../api/version.ts';
import type { Installation, InventoryEntry, RollbackSnapshot } from '../../installation/index.ts';
import { getEntryKey, isDesired } from '../../installation/index.ts';
import type { ResourceClient } from '../../kube/index.ts';
import { CRD, captureApiError, getCrdGroupKind, getGroupKind, hashManagedFields } from '../../kube/index.ts';
import { summarizeNames } from '../../lib/summarize-names.ts';
import { findImmutableChanges, getReplacementPolicy } from '../../upgrade/index.ts';
import { lacksRequiredAccount } from '../context/app-access.ts';
import { deletesPvcsByScaling } from '../deletion/data-loss.ts';
import { hasPruneConsent } from '../deletion/policy.ts';
import { OBJECT_CONCURRENCY, omitJobTtl } from '../desired/apply-stages.ts';
import type { OwnershipReader } from '../desired/coordinator.ts';
import type { DesiredObject } from '../desired/step.ts';
import { isInconclusive, listWebhookNames } from '../validation/admission.ts';
import type { SnapshotSource } from './snapshot.ts';
import {
  indexSnapshotObjects,
  loadRollbackSnapshot,
  renderInstalledObjects,
  renderRollbackSnapshot,
} from './snapshot.ts';

/** A `timeout` that was shortened to detect a failure early must not fail the recovery too. */
const MIN_TIMEOUT_MS = 30_000;
const MAX_LISTED_OBJECTS = 5;

export interface RollbackPlan {
  /** The inventory to return to, without the objects that another app has moved to other content. */
  readonly inventory: readonly InventoryEntry[];
  /** The desired objects that only the failed attempt has. */
  readonly staleKeys: ReadonlySet<string>;
  readonly objects: readonly DesiredObject[];
  /** Those of `objects` that have to be applied. */
  readonly changed: readonly DesiredObject[];
  readonly replacedKeys: readonly string[];
  /** The app's own webhooks, which run the failed version until the rollback has replaced it. */
  readonly outdatedWebhooks: readonly string[];
  readonly health: readonly HealthRule[];
  readonly timeoutMs: number;
}

/** `incomplete`: some objects are in no snapshot, and the available files do not render them. */
export type RollbackOutcome =
  | { readonly kind: 'ready'; readonly plan: RollbackPlan }
  | { readonly kind: 'incomplete' | 'rejected'; readonly problems: readonly Problem[] };

function buildIncompleteOutcome({ installed, file }: Installation, subject: string): RollbackOutcome {
  const { version } = installed ?? {};
  const problem: Problem = {
    code: 'RenderFailed',
    message: `${subject}${formatVersionPhrase('of', version)} cannot be restored as applied: no snapshot has that content, and git no longer renders it.`,
    fix:
      version === UNVERSIONED
        ? 'Revert the commit.'
        : `Commit \`version: ${version}\` and \`acceptDowngrade: ${version}\` to ${file}, with the values that it had.`,
  };
  return { kind: 'incomplete', problems: [problem] };
}

async function loadSnapshot(source: SnapshotSource): Promise<RollbackSnapshot | undefined> {
  const { context, record, tree, app } = source;
  const stored = await loadRollbackSnapshot(context, record);
  if (stored) return stored;
  const pkg = app && (await collectProblems([], () => context.reader.readPackage(tree, app.package)));
  return renderRollbackSnapshot(source, { health: pkg?.health ?? [], timeoutMs: app?.timeoutMs ?? 0 });
}

interface RestoreRequest {
  readonly objects: ResourceClient;
  readonly record: Installation;
  readonly snapshot: RollbackSnapshot;
  readonly outdatedWebhooks: readonly string[];
}

/** `baseline` is the object's entry before the attempt, and `current` its entry now. */
async function validateRestore(
  { objects, record, snapshot, outdatedWebhooks }: RestoreRequest,
  desired: DesiredObject,
  { baseline, current }: { readonly baseline?: InventoryEntry; readonly current?: InventoryEntry },
): Promise<Problem | 'apply' | 'replace'> {
  const { ref } = desired;
  const object = omitJobTtl(desired.object);
  const subject = `${formatKindName(ref)}${formatVersionPhrase('of', record.installed?.version)}`;
  const fix = `Then run \`rungs rollback ${record.name}\` again, or commit a fix.`;
  const read = objects.read(object.apiVersion, ref);
  const live = (await captureApiError(read)) ? undefined : await read;
  if (live && current === undefined && hashManagedFields(live) === undefined)
    return { code: 'Conflict', message: `${subject} was created again by another tool.`, fix: `Delete it. ${fix}` };
  if (live && !hasPruneConsent([], live) && (await deletesPvcsByScaling(objects, live, desired))) {
    const message = `${subject} has fewer replicas, and \`whenScaled: Delete\` would delete PVCs.`;
    return { code: 'DataLoss', message, fix: `Annotate it \`rungs.dev/prune: allow\` to delete them. ${fix}` };
  }
  const error = await captureApiError(objects.apply(object, { dryRun: true }));
  if (error === undefined || isInconclusive(error, outdatedWebhooks)) return 'apply';
  const changes = error.status === 422 && live ? findImmutableChanges(live, object, { live: true }) : [];
  const policy = changes.length > 0 ? getReplacementPolicy(ref, changes) : 'never';
  // The consent that let the attempt replace the object also covers undoing that.
  if (policy === 'automatic' || (policy === 'consent' && live?.metadata.uid !== baseline?.uid)) return 'replace';
  const reason =
    snapshot.hasSecrets || isSecret(object)
      ? ` (HTTP ${error.status}). The reason is withheld, because it may quote a secret.`
      : `: ${error.message}`;
  return { code: 'Rejected', message: `The cluster rejects ${subject}${reason}`, fix: `Resolve that. ${fix}` };
}

/** Compares the record's inventory with the installed revision's. `context.cluster` must be the app's client. */
export async function planRollback(source: SnapshotSource, ownership: OwnershipReader): Promise<RollbackOutcome> {
  const { context, record } = source;
  if (lacksRequiredAccount(context, record)) {
    const message = `${record.name} has no service account to write as, and --require-service-account is set.`;
    return {
      kind: 'rejected',
      problems: [{ code: 'Rejected', message, fix: `Set \`serviceAccount\` in ${record.file}.` }],
    };
  }
  const snapshot = await loadSnapshot(source);
  if (snapshot === undefined || context.cluster === undefined) return buildIncompleteOutcome(record, 'The objects');
  const entries = new Map(record.inventory.map((entry) => [getEntryKey(entry), entry]));
  const baseline = new Map(snapshot.inventory.map((entry) => [getEntryKey(entry), entry]));
  const inventory = snapshot.inventory.filter((entry) =>
    ownership.listCoOwners(record.name, getEntryKey(entry)).every((owner) => owner.entry.digest === entry.digest),
  );
  const available = indexSnapshotObjects(snapshot, record.file);
  const differing = inventory.filter((entry) => {
    const current = entries.get(getEntryKey(entry));
    const isUnconfirmed = current?.fields === undefined && available.has(getEntryKey(entry));
    return entry.role === 'applied' && (current?.digest !== entry.digest || isUnconfirmed);
  });
  const listMissing = (): InventoryEntry[] => differing.filter((entry) => !available.has(getEntryKey(entry)));
  for (const desired of await renderInstalledObjects(source, listMissing())) available.set(desired.key, desired);
  const missing = listMissing().map(formatKindName);
  if (missing.length > 0) return buildIncompleteOutcome(record, summarizeNames(missing, MAX_LISTED_OBJECTS));

  const objects = [...available.values()];
  const changed = differing.flatMap((entry) => available.get(getEntryKey(entry)) ?? []);
  const outdatedWebhooks = listWebhookNames(objects);
  const request = { objects: context.cluster.objects, record, snapshot, outdatedWebhooks };
  // Until its CRD is restored, a custom resource is validated against the failed version's schema.
  const changingKinds = new Set(
    changed.flatMap(({ object }) => (getGroupKind(object) === CRD ? getCrdGroupKind(object) : [])),
  );
  const results = await pMap(
    changed,
    async (desired) =>
      changingKinds.has(getGroupKind(desired.object))
        ? 'apply'
        : validateRestore(request, desired, { baseline: baseline.get(desired.key), current: entries.get(desired.key) }),
    { concurrency: OBJECT_CONCURRENCY },
  );
  const problems = results.filter((result) => typeof result === 'object');
  if (problems.length > 0) return { kind: 'rejected', problems };
  const plan: RollbackPlan = {
    inventory,
    staleKeys: new Set([...entries].flatMap(([key, entry]) => (isDesired(entry) && !baseline.has(key) ? key : []))),
    objects,
    changed,
    replacedKeys: changed.filter((_, index) => results[index] === 'replace').map(({ key }) => key),
    outdatedWebhooks,
    health: snapshot.health,
    timeoutMs: Math.max(snapshot.timeoutMs, MIN_TIMEOUT_MS),
  };
  return { kind: 'ready', plan };
}
