import type { ObjectRef } from '../api/object.ts';
import { findTenant, type Tenant } from '../api/tenant.ts';
import type { Installation } from '../installation/index.ts';
import type { AppAction, Coordinator, PublishedPlan, SourceSnapshot } from '../planner/index.ts';
import { mayRenderObjects, mentionsObject } from '../planner/index.ts';
import { DependencyGraph } from './dependency-graph.ts';
import { OwnershipIndex } from './ownership-index.ts';
import { PlanBarrier } from './plan-barrier.ts';
/** How long after a commit its apps wait for each other's plans. A late plan can still block the later of two apps. */
export const PLAN_TIMEOUTS = {
  conflicts: { allAppsMs: 500, relatedAppsMs: 2000 },
  prune: { allAppsMs: 1500, relatedAppsMs: 10_000 },
};

/** What all apps have and plan. It is the state that the controller and `rungs plan` build each `Coordinator` from. */
export class AppRegistry {
  readonly ownership = new OwnershipIndex();
  readonly dependencies: DependencyGraph;
  readonly barrier = new PlanBarrier();
  readonly #tenants?: readonly Tenant[];
  /** For each app that the barrier expects: whether its plan may contain one of the given objects. */
  readonly #relationChecks = new Map<string, (refs: readonly ObjectRef[]) => Promise<boolean>>();

  constructor(tenants: readonly Tenant[] | undefined, onAppChange?: (name: string) => void) {
    this.#tenants = tenants;
    this.dependencies = new DependencyGraph(onAppChange);
  }

  setRecord(name: string, record: Installation | undefined): void {
    if (record) this.ownership.setTenant(name, findTenant(this.#tenants, record.file));
    this.ownership.setInventory(name, record?.inventory);
    this.dependencies.setRecord(name, record);
  }

  /** Until it publishes a plan, the app desires its inventory and what its files name. */
  markUnrendered(name: string, { tree }: SourceSnapshot, action: AppAction): void {
    this.#setTenant(name, action);
    this.ownership.setUnrendered(
      name,
      action.kind === 'removed' ? undefined : (ref) => mentionsObject(tree, action.app, ref),
    );
  }

  /** Registers the apps that one snapshot changes. */
  expectPlans(snapshot: SourceSnapshot, actions: ReadonlyMap<string, AppAction>): void {
    this.barrier.expect([...actions.keys()]);
    for (const [name, action] of actions) {
      this.markUnrendered(name, snapshot, action);
      this.dependencies.markPlanPending(name);
      this.#relationChecks.set(name, (refs) => this.isRelated(name, snapshot, action, refs));
    }
  }

  /** Whether an app that has not published its plan yet has one of `refs`, or may render one. */
  async isRelated(
    name: string,
    { tree }: SourceSnapshot,
    action: AppAction,
    refs: readonly ObjectRef[],
  ): Promise<boolean> {
    return (
      action.kind === 'removed' || this.ownership.hasAnyObject(name, refs) || mayRenderObjects(tree, action.app, refs)
    );
  }

  publish(
    name: string,
    snapshot: SourceSnapshot,
    action: AppAction,
    { record, installed, steps, dependsOn, unrendered }: PublishedPlan,
  ): void {
    this.dependencies.setUninstalling(name, action.kind === 'removed' && steps !== undefined);
    if (record) this.dependencies.overrideRequirements(name, installed);
    if (record) this.setRecord(name, record);
    this.#setTenant(name, action);
    this.ownership.setPlan(name, steps);
    if (unrendered) this.markUnrendered(name, snapshot, action);
    else this.ownership.setUnrendered(name, undefined);
    this.dependencies.setPlan(name, dependsOn ? (steps ?? []) : [], dependsOn);
    this.barrier.arrive(name);
    this.#relationChecks.delete(name);
  }

  #setTenant(name: string, action: AppAction): void {
    if (action.kind !== 'removed') this.ownership.setTenant(name, findTenant(this.#tenants, action.app.file));
  }

  delete(name: string): void {
    this.ownership.setPlan(name, undefined);
    this.ownership.setUnrendered(name, undefined);
    this.barrier.delete(name);
    this.#relationChecks.delete(name);
    this.dependencies.delete(name);
  }

  /** A plan that is published after `signal` has aborted is for superseded inputs, and is ignored. */
  createCoordinator(name: string, snapshot: SourceSnapshot, action: AppAction, signal: AbortSignal): Coordinator {
    const { ownership, dependencies, barrier } = this;
    return {
      ownership,
      dependencies,
      publish: (plan) => void (signal.aborted || this.publish(name, snapshot, action, plan)),
      publishProgress: (steps, dependsOn) => void (signal.aborted || dependencies.setPlan(name, steps, dependsOn)),
      waitForPlans: async (purpose, refs) => {
        const isRelated = async (other: string): Promise<boolean> => this.#relationChecks.get(other)?.(refs) ?? true;
        await barrier.wait(name, PLAN_TIMEOUTS[purpose], isRelated, signal);
        return true;
      },
    };
  }
}
