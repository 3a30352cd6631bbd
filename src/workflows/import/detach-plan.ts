// Decides what `--detach` does to each live owner. Reads only.
import type { LiveObject, ResourceClient } from '../../kube/index.ts';
import { getNestedField } from '../../lib/json.ts';
import {
  ARGO_TRACKING_ID,
  applicationSpec,
  isArgoOwner,
  isInClusterDestination,
  listArgoObjects,
} from '../gitops/argocd-objects.ts';
import { isFluxComponent, isFluxOwner, listFluxObjects, listFluxOwnerIds } from '../gitops/flux-objects.ts';
import { linkArgoOwners } from './argocd.ts';
import { linkDependencies, linkFluxOwners } from './flux.ts';
import { listManagedObjects } from './managed-objects.ts';
import { DETACH_ANNOTATION, listAncestors } from './owner.ts';
import type { RequiredSecret } from './parameters.ts';
import type { Owner, Tool } from './types.ts';

export interface DetachStep {
  /** The live owner. */
  readonly owner: Owner;
  /** `suspend` keeps an owner that also manages something which stays. */
  readonly action: 'delete' | 'suspend';
  /** The objects to remove its tracking from. */
  readonly objects: readonly LiveObject[];
}

export interface DetachPlan {
  /** Parents come before their children. */
  readonly steps: readonly DetachStep[];
  readonly secrets: readonly RequiredSecret[];
  /** The owners that stay as they are, by ID, with the reason. */
  readonly skipped: ReadonlyMap<string, string>;
}

/** An imported owner by its ID, with the Secrets that its apps need. */
export type ImportedOwners = ReadonlyMap<
  string,
  { readonly isComplete: boolean; readonly secrets: readonly RequiredSecret[] }
>;

/** The Flux Operator reverts changes to the objects that have one of these labels. */
const OPERATOR_LABELS = ['fluxcd.controlplane.io/name', 'resourceset.fluxcd.controlplane.io/name'];

export function isSyncing(object: Owner['object']): boolean {
  const phase = getNestedField(object, 'status', 'operationState', 'phase');
  return getNestedField(object, 'operation') !== undefined || phase === 'Running' || phase === 'Terminating';
}

/** Why `owner` cannot be suspended or deleted safely. */
function findObstacle({ object, parent }: Owner): string | undefined {
  const { labels = {}, annotations = {}, ownerReferences = [], deletionTimestamp } = (object as LiveObject).metadata;
  if (deletionTimestamp && annotations[DETACH_ANNOTATION] === undefined) return 'it is being deleted';
  if (isSyncing(object)) return 'a sync is running. Wait for it, or terminate it';
  const hasOtherTool = isArgoOwner(object) ? listFluxOwnerIds(object).length > 0 : ARGO_TRACKING_ID in annotations;
  const hasController = ownerReferences.some(
    ({ uid }) => uid !== (parent?.object as LiveObject | undefined)?.metadata.uid,
  );
  if (hasOtherTool || hasController || OPERATOR_LABELS.some((label) => label in labels))
    return 'another controller manages it and would create it again. Release it from that controller first';
  const { data: spec } = applicationSpec.safeParse(object.kind === 'Application' ? object.spec : undefined);
  return spec && !isInClusterDestination(spec) ? 'its destination is another cluster' : undefined;
}

async function findMissingSecret(
  client: ResourceClient,
  secrets: readonly RequiredSecret[],
): Promise<string | undefined> {
  for (const { namespace, name, data } of secrets) {
    const live = await client.read('v1', { group: '', kind: 'Secret', namespace, name });
    const missing = [...data].filter(([key, value]) =>
      live ? getNestedField(live, 'data', key) === undefined : value === undefined,
    );
    if (missing.length > 0)
      return `the Secret ${namespace}/${name} needs the keys ${missing.map(([key]) => key).join(', ')}`;
  }
  return undefined;
}

export async function planDetach(client: ResourceClient, tool: Tool, imported: ImportedOwners): Promise<DetachPlan> {
  const owners =
    tool === 'flux' ? linkFluxOwners(await listFluxObjects(client)) : linkArgoOwners(await listArgoObjects(client));
  const skipped = new Map<string, string>();
  const obstacles = new Map(owners.map((owner) => [owner, findObstacle(owner)]));
  for (const owner of owners) {
    const entry = imported.get(owner.id);
    const blocked = listAncestors(owner).find((ancestor) => obstacles.get(ancestor));
    const reason =
      (entry === undefined ? 'it was not imported' : undefined) ??
      (entry?.isComplete ? undefined : 'it was not fully translated') ??
      obstacles.get(owner) ??
      (blocked && `${blocked.id} manages it, and cannot be suspended: ${obstacles.get(blocked)}`) ??
      (await findMissingSecret(client, entry?.secrets ?? []));
    if (reason) skipped.set(owner.id, reason);
  }
  // An ApplicationSet cannot be suspended, so it and all that it generates go together.
  const children = Map.groupBy(owners, ({ parent }) => parent);
  for (const set of owners.filter(({ object }) => object.kind === 'ApplicationSet')) {
    const cause = [set, ...(children.get(set) ?? [])].find(({ id }) => skipped.has(id));
    const family = cause ? owners.filter((owner) => owner === set || listAncestors(owner).includes(set)) : [];
    for (const { id } of family) skipped.getOrInsert(id, `${set.id} stays, because ${cause?.id} does`);
  }

  const released = new Set(owners.filter(({ id }) => !skipped.has(id)));
  // Flux does not reconcile an object whose dependency is gone.
  linkDependencies(owners);
  for (const { id, dependsOn } of owners.filter((owner) => !released.has(owner))) {
    const ids = dependsOn.filter((dependency) => released.has(dependency)).map((dependency) => dependency.id);
    if (ids.length > 0) skipped.set(id, `${skipped.get(id)}. Remove ${ids.join(', ')} from its dependsOn`);
  }
  const kept = new Set(owners.filter(({ id }) => skipped.has(id)).flatMap((owner) => [owner, ...listAncestors(owner)]));
  const affected = new Set([...released].flatMap((owner) => [owner, ...listAncestors(owner)]));
  const managed = await listManagedObjects(client, [...released]);
  const steps = [...affected]
    .sort((left, right) => listAncestors(left).length - listAncestors(right).length)
    .map((owner): DetachStep => {
      const all = managed.get(owner) ?? [];
      const isKept = (kept.has(owner) && owner.object.kind !== 'ApplicationSet') || all.some(isFluxComponent);
      // Child owners keep their tracking, by which a repeated run finds their parent.
      const objects = all.filter((object) => !isFluxComponent(object) && !isFluxOwner(object) && !isArgoOwner(object));
      return { owner, action: isKept ? 'suspend' : 'delete', objects };
    });
  return { steps, skipped, secrets: [...released].flatMap(({ id }) => imported.get(id)?.secrets ?? []) };
}
