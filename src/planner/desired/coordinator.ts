import type { App, Dependency } from '../../api/app.ts';
import type { ObjectRef } from '../../api/object.ts';
import type { Problem } from '../../api/problem.ts';
import type { Phase } from '../../api/status.ts';
import type { Installation, InventoryEntry } from '../../installation/index.ts';
import type { AppUpgrade, BlockReason } from '../../upgrade/index.ts';
import type { Step } from './step.ts';
export interface ObjectOwner {
  readonly app: string;
  readonly entry: InventoryEntry;
}

/** Which apps have an object in their inventory, and which will desire it. */
export interface OwnershipReader {
  /** Every app whose inventory lists `key`, in any role. */
  listOwners(key: string): readonly ObjectOwner[];
  /** The apps other than `app` that have the object as a part of them. */
  listCoOwners(app: string, key: string): ObjectOwner[];
  /** Another app whose published plan desires the object, or the CRD of a `Kind.group`. */
  findNextOwner(app: string, key: string): string | undefined;
  /** Another app that has not been rendered, and whose files in the repository name the object. */
  findMentioningApp(app: string, ref: ObjectRef): Promise<string | undefined>;
  /** The desired entries of other apps that satisfy `matches`. Reads every inventory. */
  listMatchingOwners(app: string, matches: (entry: InventoryEntry) => boolean): ObjectOwner[];
  /** Whether the owner's published plan ends without the object in the entry's API version. */
  isMovingOff(owner: ObjectOwner): boolean;
  /** False for an object that no app has, or that a removed app left behind. Apps that `isIgnored` do not count. */
  isAccounted(app: string, key: string, isIgnored?: (other: string) => boolean): boolean;
  findConflicts(app: string, steps: readonly Step[]): Problem[];
}

/** An app that has to change before another can take its next step. */
export type DependencyBlock =
  | { readonly kind: 'notReady'; readonly app: string; readonly range?: string; readonly phase?: Phase }
  | ({ readonly kind: 'requirement' } & BlockReason);

export interface DependencyReader {
  findBlock(app: App): DependencyBlock | undefined;
  /** The first of `dependsOn` that is not ready. */
  findUnready(app: Pick<App, 'name' | 'dependsOn'>): DependencyBlock | undefined;
  /** Dependencies that can never be met: a missing app, an unreachable version, a deadlock. */
  findUnsatisfiable(app: App): Problem[];
  /** The apps whose progress can change the result of `findUnsatisfiable`. */
  listAdjacentApps(app: App): string[];
  /** Whether the app's reconcile is still running, so that what it plans may yet appear. */
  isReconciling(name: string): boolean;
}

export interface PublishedPlan {
  /** The record that was planned from, which an adoption may have given an inventory. */
  readonly record?: Installation;
  /** The steps to take: empty for an uninstall, and undefined for an app that keeps its inventory. */
  readonly steps?: readonly Step[];
  /** What the installed version requires under the current package, which may differ from its record. */
  readonly installed?: AppUpgrade['installed'];
  /** Set when the plan has no errors, so that `steps` is all that the app will do. */
  readonly dependsOn?: readonly Dependency[];
  /** The target could not be rendered, so the app's files stand for what it desires. */
  readonly unrendered?: boolean;
}

/** One app's view of all other apps. */
export interface Coordinator {
  readonly ownership: OwnershipReader;
  readonly dependencies: DependencyReader;
  publish(plan: PublishedPlan): void;
  /** Narrows the published plan to the steps that remain. */
  publishProgress(steps: readonly Step[], dependsOn: readonly Dependency[]): void;
  /**
   * Waits, for a bounded time, for the apps that the same commit changed to publish, and longer for those that may
   * render one of `refs`. False if deleting is unsafe.
   */
  waitForPlans(purpose: 'conflicts' | 'prune', refs: readonly ObjectRef[]): Promise<boolean>;
}
