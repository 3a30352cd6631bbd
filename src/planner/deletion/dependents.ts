import pMap from 'p-map';
import type { KubeObject, ObjectRef } from '../../api/object.ts';
import { getApiGroup } from '../../api/object.ts';
import type { LiveObject, Resource, ResourceClient } from '../../kube/index.ts';
import { buildResourcePath, getGroupKind, ignoreStatusCodes, listAllPages } from '../../kube/index.ts';
import { getNestedField, getNestedList } from '../../lib/json.ts';
import { OBJECT_CONCURRENCY } from '../desired/apply-stages.ts';

/** Events have no dependents, are never protected, and can be numerous. */
const IGNORED_KINDS = ['Event', 'Event.events.k8s.io'];

export interface Dependent {
  readonly apiVersion: string;
  readonly ref: ObjectRef;
  readonly uid: string;
}

/** By owner UID. */
type DependentIndex = ReadonlyMap<string, readonly Dependent[]>;

/** Searches that are in progress, by cluster and namespace, so that apps which prune together share their requests. */
const pendingSearches = new WeakMap<object, Map<string, Promise<DependentIndex>>>();

async function buildDependentIndex({ client, discovery }: ResourceClient, namespace: string): Promise<DependentIndex> {
  const index = new Map<string, Dependent[]>();
  const addDependents = async (resource: Resource): Promise<void> => {
    const { apiVersion, kind } = resource;
    const request = listAllPages(
      client,
      { path: buildResourcePath(resource, { namespace }), metadataOnly: true },
      ({ metadata }) => {
        const ref = { group: getApiGroup(apiVersion), kind, namespace: metadata.namespace ?? '', name: metadata.name };
        for (const { uid } of metadata.ownerReferences ?? [])
          index.getOrInsert(uid, []).push({ apiVersion, ref, uid: metadata.uid });
      },
    );
    // 503 is an aggregated API that is down. A role that is narrower than cluster-admin must still cover PVCs.
    await ignoreStatusCodes(request, 404, 503, ...(kind === 'PersistentVolumeClaim' ? [] : [403]));
  };
  // A namespaced object can own only objects of its own namespace.
  const resources = (await discovery.listListableResources()).filter(
    (resource) => (resource.namespaced || namespace === '') && !IGNORED_KINDS.includes(getGroupKind(resource)),
  );
  await pMap(resources, addDependents, { concurrency: OBJECT_CONCURRENCY });
  return index;
}

/** Finds what the garbage collector would delete with an object. One instance lists each namespace once. */
export class DependentFinder {
  readonly #objects: ResourceClient;
  readonly #indexes = new Map<string, Promise<DependentIndex>>();

  constructor(objects: ResourceClient) {
    this.#objects = objects;
  }

  /** At any depth. What a Pod owns, such as an ephemeral volume, is deleted at every restart, and is not listed. */
  async list({ metadata: { namespace = '', uid }, kind }: KubeObject): Promise<Dependent[]> {
    if (kind === 'Pod') return [];
    const index = await this.#indexes.getOrInsertComputed(namespace, () => this.#search(namespace));
    const dependents = new Map(index.get(String(uid))?.map((dependent) => [dependent.uid, dependent]));
    for (const owner of dependents.values()) {
      if (owner.ref.kind === 'Pod') continue;
      for (const dependent of index.get(owner.uid) ?? []) dependents.set(dependent.uid, dependent);
    }
    return [...dependents.values()];
  }

  #search(namespace: string): Promise<DependentIndex> {
    const pending = pendingSearches.getOrInsertComputed(this.#objects.informers, () => new Map());
    return pending.getOrInsertComputed(namespace, () =>
      buildDependentIndex(this.#objects, namespace).finally(() => pending.delete(namespace)),
    );
  }
}

/** The PVCs from a StatefulSet's templates. They outlive it, and hold data of the version that wrote them. */
export async function listStatefulSetPvcs(objects: ResourceClient, statefulSet: KubeObject): Promise<LiveObject[]> {
  const templates = getNestedList(statefulSet, 'spec', 'volumeClaimTemplates');
  if (getGroupKind(statefulSet) !== 'StatefulSet.apps' || templates.length === 0) return [];
  const prefixes = templates.map(
    (template) => `${getNestedField(template, 'metadata', 'name')}-${statefulSet.metadata.name}`,
  );
  const pvcs = await objects.list('v1', 'PersistentVolumeClaim', statefulSet.metadata.namespace ?? '');
  return pvcs.filter(({ metadata }) => prefixes.includes(metadata.name.replace(/-\d+$/, '')));
}
