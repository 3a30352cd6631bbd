import { formatObjectKey, getObjectRef, type KubeObject } from '../../../api/object.ts';
import type { ClusterView, RenderRequest } from '../../common/types.ts';
import { collectLeaves, type Leaf, type LeafPath } from '../../objects/leaves.ts';

/** The state of an app's objects before this step: the previous step's render, falling back to the live objects. */
export class PreviousObjects {
  readonly #cluster: ClusterView;
  readonly #previous: ReadonlyMap<string, KubeObject>;
  readonly #live = new Map<string, Promise<KubeObject | undefined> | undefined>();

  constructor({ cluster, previous }: RenderRequest) {
    const manifests = [...(previous?.hooks ?? []), ...(previous?.objects ?? [])];
    this.#cluster = cluster;
    this.#previous = new Map(manifests.map(({ object }) => [formatObjectKey(getObjectRef(object)), object]));
  }

  async getObject(object: KubeObject): Promise<KubeObject | undefined> {
    return this.#previous.get(formatObjectKey(getObjectRef(object))) ?? this.getLiveObject(object);
  }

  /** Returns undefined for an empty field, which has no value to preserve. */
  async getLeaf(object: KubeObject, path: LeafPath): Promise<Leaf | undefined> {
    const planned = collectLeaves(this.#previous.get(formatObjectKey(getObjectRef(object)))).get(path);
    const leaf =
      planned === undefined || planned === '' ? collectLeaves(await this.getLiveObject(object)).get(path) : planned;
    return leaf === '' ? undefined : leaf;
  }

  async getLiveObject(object: KubeObject): Promise<KubeObject | undefined> {
    const ref = getObjectRef(object);
    if (!object.metadata.name) return undefined;
    if (!this.#live.has(formatObjectKey(ref)))
      this.#live.set(formatObjectKey(ref), this.#cluster.read?.(object.apiVersion, ref));
    return this.#live.get(formatObjectKey(ref));
  }
}
