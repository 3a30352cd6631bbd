import pMap from 'p-map';
import { ignoreStatusCodes, type LiveObject, type ResourceClient } from '../../kube/index.ts';
import { getNestedField } from '../../lib/json.ts';
import { ARGO_TRACKING_ID, listManagedResources } from '../gitops/argocd-objects.ts';
import { FLUX_GROUPS, listFluxOwnerIds } from '../gitops/flux-objects.ts';
import { isInstanceName } from './argocd.ts';
import type { Owner } from './types.ts';

export const REQUEST_CONCURRENCY = 16;

/** Controllers copy labels and annotations to objects of their own, such as Endpoints and ReplicaSets. */
function isDerived({ kind, metadata }: LiveObject): boolean {
  return kind === 'Endpoints' || (metadata.ownerReferences ?? []).some(({ controller }) => controller);
}

async function listAllKinds(client: ResourceClient, namespace: string, selector?: string): Promise<LiveObject[]> {
  const resources = (await client.discovery.listListableResources()).filter(({ kind }) => kind !== 'Event');
  const lists = await pMap(
    resources,
    ({ apiVersion, kind }) => ignoreStatusCodes(client.list(apiVersion, kind, namespace, selector), 404, 405, 503),
    { concurrency: REQUEST_CONCURRENCY },
  );
  return lists.flatMap((list) => list ?? []).filter((object) => !isDerived(object));
}

/** An object that the status lists belongs to another Application if its tracking annotation says so. */
async function listApplicationObjects(client: ResourceClient, { object: application }: Owner): Promise<LiveObject[]> {
  const refs = listManagedResources(application);
  const namespace = String(getNestedField(application, 'spec', 'destination', 'namespace') ?? 'default');
  const objects =
    refs.length > 0
      ? (await pMap(refs, (ref) => client.read(ref.apiVersion, ref), { concurrency: 4 })).filter(
          (live) => live !== undefined,
        )
      : await listAllKinds(client, namespace);
  const own = objects.filter(({ metadata: { annotations = {}, labels = {} } }) => {
    const instance = annotations[ARGO_TRACKING_ID] ?? labels['argocd.argoproj.io/instance'];
    return instance === undefined ? refs.length > 0 : isInstanceName(instance, application);
  });
  return [...new Map(own.map((object) => [object.metadata.uid, object])).values()];
}

/** The live objects of each owner. Flux's are found by label, which also finds those that have left its inventory. */
export async function listManagedObjects(
  client: ResourceClient,
  owners: readonly Owner[],
): Promise<Map<Owner, LiveObject[]>> {
  const byId = new Map(owners.map((owner) => [owner.id, owner]));
  const managed = new Map(owners.map((owner): [Owner, LiveObject[]] => [owner, []]));
  for (const [kind, group] of Object.entries(FLUX_GROUPS)) {
    if (!owners.some(({ object }) => object.kind === kind)) continue;
    for (const object of await listAllKinds(client, '', `${group}/name`)) {
      const owner = byId.get(listFluxOwnerIds(object).find((id) => id.startsWith(`${kind}/`)) ?? '');
      if (owner) managed.get(owner)?.push(object);
    }
  }
  await pMap(
    owners.filter(({ object }) => object.kind === 'Application'),
    async (owner) => managed.set(owner, await listApplicationObjects(client, owner)),
    { concurrency: REQUEST_CONCURRENCY },
  );
  return managed;
}
