import type { KubeObject } from '../../api/object.ts';
import { formatGroupKind, formatObjectKey, getObjectRef, matchesTarget } from '../../api/object.ts';
import { satisfies } from '../../api/version.ts';
import { matchesRule } from '../../api/version-rules.ts';
import type { InventoryEntry } from '../../installation/index.ts';
import { getEntryKey, getEntryRef, isDesired } from '../../installation/index.ts';
import type { LiveObject, ResourceClient } from '../../kube/index.ts';
import { CRD, getCrdGroupKind, getGroupKind, hashManagedFields } from '../../kube/index.ts';
import { isJobOrPod } from '../desired/apply-stages.ts';
import type { OwnershipReader } from '../desired/coordinator.ts';
import type { ResolvedApp } from '../desired/target.ts';
import { DependentFinder } from './dependents.ts';
import { findReferencingPod, POD_REFERENCED_KINDS } from './pod-references.ts';
import type { Protection } from './protection.ts';
import { findOwnProtection, mayBeStateful } from './protection.ts';

// The Deletion invariant. Every delete of an app's object, and every plan of one, asks `DeletionPolicy`.

/** Dependents that their controller recreates, that are numerous, and that are never protected. */
const DERIVED_KINDS = ['Pod', 'ReplicaSet.apps', 'ControllerRevision.apps', 'EndpointSlice.discovery.k8s.io'];

export interface DeletionScope {
  readonly app: string;
  /** Undefined without a cluster. Only the rendered object is evaluated then. */
  readonly objects?: ResourceClient;
  readonly ownership: OwnershipReader;
  /** The app's desired objects once the prune is done. */
  readonly desired: readonly InventoryEntry[];
  /** The `prune` targets that apply. */
  readonly consent?: readonly string[];
  readonly isUninstall?: boolean;
  /** The step has not run, so today's Pods say nothing about what will be referenced after it. */
  readonly isForecast?: boolean;
}

export type PruneDecision =
  | { readonly action: 'delete' }
  /** The live object is not this app's to delete, so only its entry is removed. */
  | { readonly action: 'release' }
  | { readonly action: 'defer'; readonly nextOwner: string }
  | { readonly action: 'keep'; readonly protection: Protection };

/** The `prune` targets of the app file and the package for a step to `version`. */
export function getPruneConsent({ app, pkg }: Pick<ResolvedApp, 'app' | 'pkg'>, version: string): string[] {
  return [
    ...app.versions.filter(({ range }) => satisfies(version, range)),
    ...pkg.versions.filter(({ range }) => matchesRule(pkg, version, range)),
  ].flatMap(({ prune = [] }) => prune);
}

export function hasPruneConsent(consent: readonly string[], object: KubeObject): boolean {
  return (
    object.metadata.annotations?.['rungs.dev/prune'] === 'allow' ||
    consent.some((target) => matchesTarget(target, getObjectRef(object)))
  );
}

/** One instance serves one prune, and reads each namespace once. */
export class DeletionPolicy {
  readonly #scope: DeletionScope;
  readonly #dependents?: DependentFinder;
  readonly #pods = new Map<string, Promise<LiveObject[]>>();

  constructor(scope: DeletionScope) {
    this.#scope = scope;
    this.#dependents = scope.objects && new DependentFinder(scope.objects);
  }

  async decide(entry: InventoryEntry, live: LiveObject): Promise<PruneDecision> {
    const { app, ownership } = this.#scope;
    if (!this.#isOwned(entry, live)) return { action: 'release' };
    const key = getEntryKey(entry);
    const mentioning = entry.role === 'stale' ? await ownership.findMentioningApp(app, getEntryRef(entry)) : undefined;
    const protection =
      (mentioning ?? ownership.findNextOwner(app, key)) ? undefined : await this.findProtection(live, entry);
    // Evaluated last, because another app may have taken the object during the reads above.
    if (!this.#isOwned(entry, live)) return { action: 'release' };
    if (protection) return { action: 'keep', protection };
    const nextOwner = ownership.findNextOwner(app, key) ?? mentioning;
    return nextOwner ? { action: 'defer', nextOwner } : { action: 'delete' };
  }

  async findProtection(
    object: KubeObject,
    entry: Pick<InventoryEntry, 'generated' | 'adopted'>,
  ): Promise<Protection | undefined> {
    const { consent = [], isUninstall = false } = this.#scope;
    if (hasPruneConsent(consent, object)) return this.#findDesiredContents(object) ?? this.#findPodReference(object);
    const own = entry.generated ? { kind: 'generated' as const } : findOwnProtection(object, isUninstall);
    if (own) return own;
    if (entry.adopted) return { kind: 'adopted' };
    return (await this.#findPodReference(object)) ?? this.#findProtectedDependent(object);
  }

  /** The name of a Pod that references `object` now, other than those with `deletedUids`. */
  async findCurrentReference(object: KubeObject, deletedUids: readonly string[] = []): Promise<string | undefined> {
    const { objects } = this.#scope;
    if (objects === undefined || !POD_REFERENCED_KINDS.includes(getGroupKind(object))) return undefined;
    const ref = getObjectRef(object);
    const pods = await this.#pods.getOrInsertComputed(ref.namespace, () => objects.list('v1', 'Pod', ref.namespace));
    const survivors = pods.filter(({ metadata }) => !deletedUids.includes(metadata.uid));
    return findReferencingPod(objects.withOwnReads(), survivors, ref);
  }

  /** An entry whose apply was never confirmed has no UID. Then Rungs' field manager must be on the object. */
  #isOwned(entry: InventoryEntry, live: LiveObject): boolean {
    const { app, ownership } = this.#scope;
    if (entry.role === 'orphan' && live.metadata.ownerReferences?.some(({ controller }) => controller)) return false;
    const isRecorded =
      entry.uid === undefined ? hashManagedFields(live) !== undefined : entry.uid === live.metadata.uid;
    const others = ownership.listOwners(getEntryKey(entry)).filter((owner) => owner.app !== app);
    // Another app's hook of the same name may be this very object, unless it is a Job or Pod with a confirmed UID.
    const mayBeOtherHook = !(isJobOrPod(entry) && entry.uid !== undefined);
    return (
      isRecorded && !others.some((owner) => isDesired(owner.entry) || (owner.entry.role === 'hook' && mayBeOtherHook))
    );
  }

  /** Deleting a Namespace or a CRD deletes its contents. No consent extends to objects that an app still desires. */
  #findDesiredContents(object: KubeObject): Protection | undefined {
    const { app, desired, ownership } = this.#scope;
    const kind = getGroupKind(object);
    if (kind !== 'Namespace' && kind !== CRD) return undefined;
    const isContained = (entry: InventoryEntry): boolean =>
      kind === CRD ? getGroupKind(entry) === getCrdGroupKind(object) : entry.namespace === object.metadata.name;
    const owner = desired.some(isContained) ? app : ownership.listMatchingOwners(app, isContained)[0]?.app;
    return owner === undefined ? undefined : { kind: 'contains', app: owner };
  }

  /** `deletedUids` are deleted with the object, so the references of those Pods do not count. */
  async #findPodReference(object: KubeObject, deletedUids: readonly string[] = []): Promise<Protection | undefined> {
    const pod = this.#scope.isForecast ? undefined : await this.findCurrentReference(object, deletedUids);
    return pod === undefined ? undefined : { kind: 'referenced', pod };
  }

  async #findProtectedDependent(object: KubeObject): Promise<Protection | undefined> {
    const { objects, ownership, isUninstall = false } = this.#scope;
    if (objects === undefined || object.metadata.uid === undefined) return undefined;
    const dependents = (await this.#dependents?.list(object)) ?? [];
    if (dependents[0] && mayBeStateful(object)) return { kind: 'cascade', dependent: dependents[0].ref };
    const dependentUids = dependents.map(({ uid }) => uid);
    for (const { apiVersion, ref } of dependents.filter(({ ref }) => !DERIVED_KINDS.includes(formatGroupKind(ref)))) {
      const live = await objects.withOwnReads().read(apiVersion, ref);
      if (live === undefined || hasPruneConsent([], live)) continue;
      const isRecordedAsProtected = ownership
        .listOwners(formatObjectKey(ref))
        .some(({ entry }) => entry.generated || entry.adopted);
      if (
        isRecordedAsProtected ||
        findOwnProtection(live, isUninstall) ||
        (await this.#findPodReference(live, dependentUids))
      )
        return { kind: 'cascade', dependent: ref };
    }
    return undefined;
  }
}
