// The Ownership invariant: an object that exists and is not this app's is never overwritten without consent.

import pMap from 'p-map';
import type { App } from '../../api/app.ts';
import { formatKindName } from '../../api/object.ts';
import type { Problem } from '../../api/problem.ts';
import { describeVersion } from '../../api/version.ts';
import type { ClusterReader, Installation, InventoryEntry } from '../../installation/index.ts';
import { getEntryKey, getLatestRevision, isDesired } from '../../installation/index.ts';
import { findForeignManager, hashManagedFields } from '../../kube/index.ts';
import { summarizeNames } from '../../lib/summarize-names.ts';
import { getAppClient } from '../context/app-access.ts';
import type { PlanContext } from '../context/plan-context.ts';
import { isJobOrPod, OBJECT_CONCURRENCY } from '../desired/apply-stages.ts';
import type { OwnershipReader } from '../desired/coordinator.ts';
import { getRunToken } from '../desired/hook-runs.ts';
import type { DesiredHook, DesiredObject } from '../desired/step.ts';
import type { ResolvedTarget } from '../desired/target.ts';
import type { LiveMatch } from '../live/existing-objects.ts';
import { findExisting, isNamespaceDefault } from '../live/existing-objects.ts';
import { findLiveChanges } from '../live/live-changes.ts';
import { hasAdoptConsent, isEvidence } from './existing-resources.ts';

const MAX_LISTED_CHANGES = 3;
const HOOK_ANNOTATIONS = ['rungs.dev/hook', 'helm.sh/hook'];

export interface OwnershipRequest {
  readonly context: PlanContext;
  readonly cluster: ClusterReader;
  readonly ownership: OwnershipReader;
  readonly resolved: ResolvedTarget;
  readonly record: Installation;
}

export interface OwnershipResult {
  readonly problems: readonly Problem[];
  /** The keys of the existing objects that join the inventory as adopted. */
  readonly adoptedKeys: ReadonlySet<string>;
  /** The keys of the candidates that were found to exist. */
  readonly existingKeys: ReadonlySet<string>;
}

/** Flux, Argo CD or another Rungs. Consent overrides only a tool that has left no tracking label or annotation. */
export async function checkForeignManagers(
  cluster: ClusterReader,
  app: App,
  matches: readonly LiveMatch[],
): Promise<Problem[]> {
  const hasOwnFields = matches.some(({ live }) => hashManagedFields(live) !== undefined);
  const otherInstances = hasOwnFields ? await cluster.records.listOtherInstances() : [];
  return matches.flatMap(({ desired: { ref, key, at }, live }): Problem[] => {
    const name = formatKindName(ref);
    if (hashManagedFields(live) !== undefined) {
      const isListed = (entry: InventoryEntry): boolean =>
        isDesired(entry) && entry.uid === live.metadata.uid && getEntryKey(entry) === key;
      const other = otherInstances.find(({ record }) => record.inventory.some(isListed));
      if (other === undefined) return [];
      const message = `${name} is managed by another Rungs, as the app ${other.record.name} in the system namespace ${other.namespace}.`;
      const fix = `Pass --system-namespace ${other.namespace}, or release the app with \`kubectl -n ${other.namespace} delete installation ${other.record.name}\`.`;
      return [{ code: 'Adoption', at, message, fix }];
    }
    const { tool, trackingKey } = findForeignManager(live) ?? {};
    if (tool === undefined || (trackingKey === undefined && (app.adopt?.version || hasAdoptConsent(app, ref))))
      return [];
    const release = trackingKey ? `remove ${trackingKey} from the objects and set` : 'set';
    const message = `${name} is managed by ${tool}${trackingKey ? ` (${trackingKey})` : ''}, and two reconcilers would undo each other.`;
    return [
      {
        code: 'Adoption',
        at,
        message,
        fix: `Take the app out of ${tool} with pruning off, then ${release} \`adopt.version\`.`,
      },
    ];
  });
}

function isHook(desired: DesiredObject): desired is DesiredHook {
  return 'events' in desired;
}

/** Whether the live object is this app's, or is shared with or moving from another app. */
function isManagedHere({ ownership, record }: OwnershipRequest, { desired, live }: LiveMatch): boolean {
  return ownership.listOwners(desired.key).some(({ app, entry }) => {
    if (app !== record.name) return entry.role !== 'kept' && (entry.role !== 'hook' || isHook(desired));
    return entry.uid === undefined
      ? entry.adopted === true || hashManagedFields(live) !== undefined
      : entry.uid === live.metadata.uid;
  });
}

/** A leftover of a hook, whether Rungs or Helm ran it. Hooks keep their names, so each run replaces the previous one. */
function isHookLeftover({ desired, live }: LiveMatch): boolean {
  return (
    isHook(desired) &&
    (getRunToken(live) !== undefined || HOOK_ANNOTATIONS.some((key) => live.metadata.annotations?.[key]))
  );
}

/** The fields that applying would change, without their values: they are another owner's, and may be secret. */
async function listChangedFields(
  { cluster, resolved }: OwnershipRequest,
  { desired, live }: LiveMatch,
): Promise<string[]> {
  if (isHook(desired) && isJobOrPod(desired.object)) return ['a hook replaces it'];
  const changes = await findLiveChanges(getAppClient(cluster, resolved.app), desired.object, live);
  // These are expected to exist before the app does, so adding a label or a key to them overwrites nothing.
  const mayGrow = isNamespaceDefault(desired.ref) || resolved.secretSources.some(({ key }) => key === desired.key);
  return changes.filter((change) => !mayGrow || change.live !== undefined).map(({ path }) => path);
}

/** A hook may share its name with another app's hook, but not with an object that another app consists of. */
async function checkHookCollision(request: OwnershipRequest, match: LiveMatch): Promise<Problem[]> {
  const { key, ref, at } = match.desired;
  const [owner] = isHook(match.desired) ? request.ownership.listCoOwners(request.record.name, key) : [];
  if (owner === undefined || (await listChangedFields(request, match)).length === 0) return [];
  const message = `The hook ${formatKindName(ref)} has the name of an object of the app ${owner.app}.`;
  return [{ code: 'Conflict', at, message, fix: `Rename the hook with a patch in ${request.resolved.app.file}.` }];
}

/** Checks the objects and hooks of `version` that the inventory does not list as applied. */
export async function checkOwnership(
  request: OwnershipRequest,
  version: string,
  candidates: readonly DesiredObject[],
): Promise<OwnershipResult> {
  const { cluster, ownership, resolved, record } = request;
  const { app } = resolved;
  const isConfirmed = ({ key }: DesiredObject): boolean =>
    ownership
      .listOwners(key)
      .some(({ app: owner, entry }) => owner === app.name && isDesired(entry) && entry.uid !== undefined);
  // A generated name is unique. At a first install, adoption has just searched for every object that is evidence.
  const isKnownAbsent = (desired: DesiredObject): boolean =>
    isHook(desired)
      ? desired.object.metadata.generateName !== undefined
      : getLatestRevision(record) === undefined && isEvidence(resolved, desired);
  const existing = await findExisting(
    cluster.objects,
    candidates.filter((desired) => !isConfirmed(desired) && !isKnownAbsent(desired)),
  );
  const collisions = await pMap(existing, (match) => checkHookCollision(request, match));
  const foreign = existing.filter((match) => !isManagedHere(request, match) && !isHookLeftover(match));
  const problems = [...collisions.flat(), ...(await checkForeignManagers(cluster, app, foreign))];
  const checkChanges = async (match: LiveMatch): Promise<void> => {
    const { ref, at } = match.desired;
    const fields = hasAdoptConsent(app, ref) ? [] : await listChangedFields(request, match);
    if (fields.length === 0) return;
    problems.push({
      code: 'Adoption',
      at,
      message: `${formatKindName(ref)} already exists and does not belong to ${app.name}, and ${describeVersion(version, 'the step')} would change it: ${summarizeNames(fields, MAX_LISTED_CHANGES)}.`,
      fix: `Rename or remove it with a patch, or add \`adopt: {objects: [${formatKindName(ref)}]}\` to ${app.file} to overwrite it.`,
    });
  };
  if (problems.length === 0) await pMap(foreign, checkChanges, { concurrency: OBJECT_CONCURRENCY });
  const wasAdopted = ({ desired }: LiveMatch): boolean =>
    ownership.listOwners(desired.key).some(({ entry }) => entry.adopted);
  const adopted = existing.filter(
    (match) => (foreign.includes(match) && !isNamespaceDefault(match.desired.ref)) || wasAdopted(match),
  );
  return {
    problems: problems.toSorted((left, right) => left.message.localeCompare(right.message)),
    existingKeys: new Set(existing.map(({ desired }) => desired.key)),
    adoptedKeys: new Set(adopted.map(({ desired }) => desired.key)),
  };
}
