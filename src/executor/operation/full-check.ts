import type { InventoryEntry } from '../../installation/index.ts';
import { getEntryKey } from '../../installation/index.ts';
import type { LiveObject } from '../../kube/index.ts';
import { hasForeignReplicasManager } from '../../kube/index.ts';
import type { DesiredObject } from '../../planner/index.ts';
import { findApparentChanges } from '../../planner/index.ts';
import type { ExecutionContext } from './context.ts';

// The periodic comparison of whole objects, for the drift that managed fields do not show.

/** Apps are spread over the interval in this many groups: one group floods the API server, and one timer each costs CPU. */
const GROUP_COUNT = 60;
/** A verification expires after between half of this and all of it. */
const VERIFICATION_TTL_MS = 24 * 60 * 60_000;

type FullCheckContext = Pick<ExecutionContext, 'cache' | 'fullCheckMs' | 'objects'>;

/** Records that this resource version matches `digest`, so that no full check has to read it. */
export function markVerified(
  { cache, fullCheckMs }: FullCheckContext,
  key: string,
  digest: string | undefined,
  live: LiveObject,
): void {
  // A replica count is correct only while its autoscaler exists, and that can be deleted with no change to the object.
  if (fullCheckMs === undefined || hasForeignReplicasManager(live)) return;
  cache.verified ??= { expiresAt: Date.now() + (VERIFICATION_TTL_MS / 2) * (1 + Math.random()), objects: new Map() };
  cache.verified.objects.set(key, { digest, version: Number(live.metadata.resourceVersion) });
}

/** Verifies the objects that controllers have annotated since their apply, where the informer has the whole object. */
export function verifyCachedObjects(context: FullCheckContext, applied: readonly DesiredObject[]): void {
  for (const { key, digest, object } of context.fullCheckMs === undefined ? [] : applied) {
    const live = context.objects.informers.get(key)?.object;
    if (live && findApparentChanges(object, live).length === 0) markVerified(context, key, digest, live);
  }
}

/** The entries whose objects were edited since they last matched. Their kinds must be loaded. */
export function listUnverifiedEntries(
  { cache, objects }: FullCheckContext,
  entries: readonly InventoryEntry[],
): InventoryEntry[] {
  if (cache.verified && Date.now() >= cache.verified.expiresAt) cache.verified = undefined;
  return entries.filter((entry) => {
    const key = getEntryKey(entry);
    const [verified, cached] = [cache.verified?.objects.get(key), objects.informers.get(key)];
    return !verified || !cached || verified.digest !== entry.digest || verified.version < cached.contentVersion;
  });
}

/** Returns whether a full check is due now, and schedules the next one. */
export function advanceFullCheck({ cache, fullCheckMs }: FullCheckContext): boolean {
  if (fullCheckMs === undefined) return false;
  const [now, groupMs] = [Date.now(), Math.max(fullCheckMs / GROUP_COUNT, 1)];
  const alignToGroup = (delayMs: number): number => Math.floor((now + delayMs) / groupMs) * groupMs;
  cache.fullCheckAt ??= alignToGroup(fullCheckMs * Math.random());
  if (now < cache.fullCheckAt) return false;
  cache.fullCheckAt = alignToGroup(fullCheckMs);
  return true;
}
