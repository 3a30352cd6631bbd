import type { ObjectRef } from '../api/object.ts';
import { formatKindName, formatObjectKey } from '../api/object.ts';
import type { Problem } from '../api/problem.ts';
import type { Tenant } from '../api/tenant.ts';
import { formatVersionedName } from '../api/version.ts';
import type { InventoryEntry } from '../installation/index.ts';
import { getEntryKey, isDesired } from '../installation/index.ts';
import { CRD, getCrdGroupKind, getGroupKind } from '../kube/index.ts';
import type { DesiredObject, ObjectOwner, OwnershipReader, Step } from '../planner/index.ts';

const MAX_LISTED_CONFLICTS = 10;

/** One app's desire for one object, over its whole upgrade path. */
interface Desire {
  readonly app: string;
  /** Every content that the path gives the object. */
  readonly digests: Set<string>;
  /** The object at the target. Undefined if it has left the app by then. */
  final?: { readonly digest: string; readonly apiVersion: string };
}

/** Whether an app's files name an object. */
export type MentionCheck = (ref: ObjectRef) => Promise<boolean>;

function removeApp<T extends { app: string }>(index: Map<string, T[]>, key: string, app: string): void {
  const rest = index.get(key)?.filter((item) => item.app !== app) ?? [];
  if (rest.length > 0) index.set(key, rest);
  else index.delete(key);
}

/** By object, the apps that have it and the apps that will desire it. An app without a plan desires its inventory. */
export class OwnershipIndex implements OwnershipReader {
  readonly #owners = new Map<string, ObjectOwner[]>();
  readonly #inventories = new Map<string, readonly InventoryEntry[]>();
  /** By object key, and by the `Kind.group` that a desired CRD defines. */
  readonly #desires = new Map<string, Desire[]>();
  readonly #desiredKeys = new Map<string, readonly string[]>();
  readonly #unrendered = new Map<string, MentionCheck>();
  readonly #tenants = new Map<string, Tenant>();

  setTenant(app: string, tenant: Tenant | undefined): void {
    if (tenant) this.#tenants.set(app, tenant);
    else this.#tenants.delete(app);
  }

  setInventory(app: string, inventory: readonly InventoryEntry[] | undefined): void {
    const previous = this.#inventories.get(app);
    if (previous === inventory) return;
    for (const entry of previous ?? []) removeApp(this.#owners, getEntryKey(entry), app);
    if (inventory === undefined) this.#inventories.delete(app);
    else this.#inventories.set(app, inventory);
    for (const entry of inventory ?? []) this.#owners.getOrInsert(getEntryKey(entry), []).push({ app, entry });
  }

  /** See `PublishedPlan.steps`. */
  setPlan(app: string, steps: readonly Step[] | undefined): void {
    for (const key of this.#desiredKeys.get(app) ?? []) removeApp(this.#desires, key, app);
    this.#desiredKeys.delete(app);
    if (steps === undefined) return;
    const desires = new Map<string, Desire>();
    const getDesire = (key: string): Desire => desires.getOrInsertComputed(key, () => ({ app, digests: new Set() }));
    for (const step of steps) {
      for (const { key, digest, object, isChartCrd } of step.objects) {
        if (getGroupKind(object) === CRD) getDesire(getCrdGroupKind(object));
        // A chart yields its CRD to any other owner, so it competes for none that it does not have.
        if (isChartCrd && !this.#isPartOf(app, key)) continue;
        const desire = getDesire(key);
        desire.digests.add(digest);
        if (step === steps.at(-1)) desire.final = { digest, apiVersion: object.apiVersion };
      }
    }
    for (const [key, desire] of desires) this.#desires.getOrInsert(key, []).push(desire);
    this.#desiredKeys.set(app, [...desires.keys()]);
  }

  /** While an app is not rendered, it also desires what its files name. */
  setUnrendered(app: string, mentions: MentionCheck | undefined): void {
    if (mentions) this.#unrendered.set(app, mentions);
    else this.#unrendered.delete(app);
  }

  listOwners(key: string): readonly ObjectOwner[] {
    return this.#owners.get(key) ?? [];
  }

  hasAnyObject(app: string, refs: readonly ObjectRef[]): boolean {
    return refs.some((ref) => this.listOwners(formatObjectKey(ref)).some((owner) => owner.app === app));
  }

  listCoOwners(app: string, key: string): ObjectOwner[] {
    return this.listOwners(key).filter((owner) => owner.app !== app && isDesired(owner.entry));
  }

  findNextOwner(app: string, key: string): string | undefined {
    return this.#desires.get(key)?.find((desire) => this.#mayAffect(desire.app, app))?.app;
  }

  async findMentioningApp(app: string, ref: ObjectRef): Promise<string | undefined> {
    for (const [other, mentions] of this.#unrendered)
      if (this.#mayAffect(other, app) && (await mentions(ref))) return other;
    return undefined;
  }

  listMatchingOwners(app: string, matches: (entry: InventoryEntry) => boolean): ObjectOwner[] {
    return [...this.#inventories].flatMap(([other, entries]) =>
      other === app
        ? []
        : entries.filter((entry) => isDesired(entry) && matches(entry)).map((entry) => ({ app: other, entry })),
    );
  }

  isMovingOff({ app, entry }: ObjectOwner): boolean {
    const final = this.#desires.get(getEntryKey(entry))?.find((desire) => desire.app === app)?.final;
    return this.#desiredKeys.has(app) && !this.#unrendered.has(app) && final?.apiVersion !== entry.apiVersion;
  }

  isAccounted(app: string, key: string, isIgnored?: (other: string) => boolean): boolean {
    return this.listOwners(key).some(
      (owner) => owner.app === app || (owner.entry.role !== 'kept' && !isIgnored?.(owner.app)),
    );
  }

  findConflicts(app: string, steps: readonly Step[]): Problem[] {
    const problems = new Map<string, Problem>();
    for (const step of steps) {
      for (const desired of step.objects) {
        const outsider = this.#findOutsideOwner(app, desired.key);
        if (outsider !== undefined) {
          problems.getOrInsert(desired.key, {
            code: 'Forbidden',
            at: desired.at,
            message: `${formatKindName(desired.ref)} belongs to the app ${outsider}, and a tenant shares objects only among its own apps.`,
            fix: `Take it out of ${app} with the patch \`{target: ${formatKindName(desired.ref)}, remove: true}\`.`,
          });
          continue;
        }
        const other = this.#findConflictingApp(app, desired, step === steps.at(-1));
        if (other === undefined) continue;
        const name = formatKindName(desired.ref);
        const removal = desired.isChartCrd
          ? '`crds: skip` in its package.yaml'
          : `the patch \`{target: ${name}, remove: true}\``;
        problems.getOrInsert(desired.key, {
          code: 'Conflict',
          at: desired.at,
          message: `${name} in ${formatVersionedName(app, step.version)} differs from the one that the app ${other} renders.`,
          fix: `Make the two identical, or take it out of one app with ${removal}.`,
        });
      }
    }
    return [...problems.values()].slice(0, MAX_LISTED_CONFLICTS);
  }

  /** What a tenant's app merely desires, perhaps without the permission to write it, concerns only that tenant. */
  #mayAffect(other: string, app: string): boolean {
    return other !== app && [undefined, this.#tenants.get(app)].includes(this.#tenants.get(other));
  }

  /** As a co-owner, a tenant's app would block each change that the other app makes to the object. */
  #findOutsideOwner(app: string, key: string): string | undefined {
    const tenant = this.#tenants.get(app);
    if (tenant === undefined || this.#isPartOf(app, key)) return undefined;
    const owners = this.listCoOwners(app, key).map((owner) => owner.app);
    return [...owners, this.findNextOwner(app, key)].find((other) => other && this.#tenants.get(other) !== tenant);
  }

  #isPartOf(app: string, key: string): boolean {
    return this.listOwners(key).some((owner) => owner.app === app && isDesired(owner.entry));
  }

  #findConflictingApp(app: string, { key, digest }: DesiredObject, isTarget: boolean): string | undefined {
    const coOwners = this.listCoOwners(app, key);
    const unchanging = coOwners.find((owner) => !this.#desiredKeys.has(owner.app) && owner.entry.digest !== digest);
    if (unchanging) return unchanging.app;
    return this.#desires.get(key)?.find((desire) => {
      const coOwner = coOwners.find((owner) => owner.app === desire.app);
      if (desire.final === undefined || !(coOwner || this.#mayAffect(desire.app, app))) return false;
      // When another app newly desires what this app already has, the other app is the one to be blocked.
      if (coOwner === undefined && this.#isPartOf(app, key)) return false;
      return isTarget
        ? desire.final.digest !== digest
        : !desire.digests.has(digest) && coOwner?.entry.digest !== digest;
    })?.app;
  }
}
