import { setImmediate } from 'node:timers/promises';
import pLimit from 'p-limit';
import { collectProblems, selectErrors } from '../api/problem.ts';
import type { Phase } from '../api/status.ts';
import type { Installation } from '../installation/index.ts';
import { createInstallation, hasUninstallStarted, isDesired } from '../installation/index.ts';
import { CRD, getGroupKind } from '../kube/index.ts';
import { runInNewScope } from '../lib/isolation/scope.ts';
import type {
  AppAction,
  Coordinator,
  DesiredObject,
  OwnershipReader,
  Services,
  SourceSnapshot,
  Step,
} from '../planner/index.ts';
import { isSameAction, planApp, scopeToApp } from '../planner/index.ts';
import { PLAN_TIMEOUTS } from './app-registry.ts';
import type { PlannedVersion } from './dependency-graph.ts';
import { PlanBatch, waitUntilDeadline } from './plan-barrier.ts';
import type { ReconcilerDependencies } from './reconcile-app.ts';

const PLAN_CONCURRENCY = 8;
const RETRY_DELAY_MS = 1000;

/** The part of a remote app's `Decision` that stays valid while its shard executes it. */
interface RemotePlan {
  /** What `Installation.observed` holds once the app's shard has seen the same inputs. */
  readonly inputs: string;
  readonly target?: string;
  readonly isValid: boolean;
  readonly steps: readonly PlannedVersion[];
  readonly isVolatile: boolean;
  /** The record's state when the plan was made. */
  readonly position: string;
}

/** An app of another shard. Each new action gets a new object. */
interface RemoteApp {
  readonly name: string;
  readonly action: AppAction;
  readonly snapshot: SourceSnapshot;
  /** It has a dependency edge, so its plan is kept current. Any other app is planned only on demand. */
  readonly isLinked: boolean;
  plan?: RemotePlan;
}

/** The apps that another app depends on or requires, and those that require one. */
export async function listLinkedApps(
  { reader }: Services,
  { tree }: SourceSnapshot,
  actions: ReadonlyMap<string, AppAction>,
): Promise<Set<string>> {
  const linked = new Set<string>();
  const requiredByPackage = new Map<string, string[]>();
  for (const action of actions.values()) {
    if (action.kind !== 'valid') continue;
    const { name, package: packageName, dependsOn } = action.app;
    if (!requiredByPackage.has(packageName)) {
      const pkg = await collectProblems([], () => reader.readPackage(tree, packageName));
      requiredByPackage.set(packageName, pkg?.versions.flatMap(({ requires }) => Object.keys(requires.apps)) ?? []);
    }
    const required = requiredByPackage.get(packageName) ?? [];
    for (const other of [...required, ...dependsOn.map(({ app }) => app)]) linked.add(other);
    if (required.length > 0) linked.add(name);
  }
  return linked;
}

function formatPosition(record: Installation | undefined): string {
  return [record?.observed?.inputs, record?.installed?.version, record?.installed?.id].join();
}

function isAtTarget(
  record: Installation | undefined,
  { inputs, target, isValid, steps, position }: RemotePlan,
): boolean {
  if (isValid && steps.length === 0 && position === formatPosition(record)) return !record?.attempt;
  return record?.installed?.inputs === inputs && record.installed.version === target && !record.attempt;
}

/** Plans the apps of other shards, from the same files and records, and publishes the results in this shard's registry. */
export class RemoteAppTracker {
  readonly #dependencies: ReconcilerDependencies;
  readonly #apps = new Map<string, RemoteApp>();
  readonly #outdated = new Set<RemoteApp>();
  readonly #planning = new Map<RemoteApp, { readonly startedAt: number; readonly done: Promise<void> }>();
  readonly #limit = pLimit(PLAN_CONCURRENCY);
  /** The apps in `#planning`, shared by the apps that wait until another is added. */
  #batch?: PlanBatch<RemoteApp>;
  #isStopped = false;

  constructor(dependencies: ReconcilerDependencies) {
    this.#dependencies = dependencies;
  }

  has(name: string): boolean {
    return this.#apps.has(name);
  }

  /** Returns the linked apps that are being planned, which this shard's apps should wait for. */
  update(
    snapshot: SourceSnapshot,
    actions: ReadonlyMap<string, AppAction>,
    linkedApps: ReadonlySet<string>,
  ): Map<string, AppAction> {
    const { registry } = this.#dependencies;
    for (const [name, known] of this.#apps) {
      const action = actions.get(name);
      if (action && isSameAction(known.action, action) && known.isLinked === linkedApps.has(name)) continue;
      this.#apps.delete(name);
      this.#outdated.delete(known);
      if (action) continue;
      registry.delete(name);
      this.onRecordChange(name);
    }
    const expected = new Map<string, AppAction>();
    for (const [name, action] of [...actions].filter(([name]) => !this.#apps.has(name))) {
      const app = { name, action, snapshot, isLinked: linkedApps.has(name) };
      this.#apps.set(name, app);
      if (action.kind === 'valid' && app.isLinked) expected.set(name, action);
      else
        registry.publish(name, snapshot, action, action.kind === 'removed' ? { dependsOn: [] } : { unrendered: true });
      if (action.kind === 'valid') this.#invalidate(app);
      this.onRecordChange(name);
    }
    return expected;
  }

  onRecordChange(name: string): void {
    const { cluster, registry } = this.#dependencies;
    const record = cluster.records.get(name);
    const app = this.#apps.get(name);
    registry.setRecord(name, record);
    for (const entry of record?.inventory ?? []) {
      if (getGroupKind(entry) === CRD)
        cluster.objects.discovery.invalidateGroup(entry.name.slice(entry.name.indexOf('.') + 1));
    }
    if (app?.action.kind === 'removed') registry.ownership.setPlan(name, hasUninstallStarted(record) ? [] : undefined);
    if (app) this.#publishProgress(app);
    else if (record) registry.dependencies.setPhase(name, record.report.phase);
    else registry.delete(name);
  }

  /** Plans again the apps whose inputs can change without a commit. */
  poll(): void {
    for (const app of this.#apps.values()) if (app.plan?.isVolatile) this.#invalidate(app);
  }

  stop(): void {
    this.#isStopped = true;
  }

  /** Makes `waitForPlans` also cover the other shards' apps, where their plans can change what the app `name` does. */
  extendCoordinator(name: string, local: Coordinator, signal: AbortSignal): Coordinator {
    const { registry, pollSource } = this.#dependencies;
    let steps: readonly Step[] = [];
    return {
      ...local,
      publish(plan) {
        steps = plan.steps ?? [];
        local.publish(plan);
      },
      waitForPlans: async (purpose, refs) => {
        const timeoutMs = PLAN_TIMEOUTS[purpose].relatedAppsMs;
        // Another shard may have read a later commit, in which one of its apps takes the object.
        if (
          purpose === 'prune' &&
          pollSource &&
          !(await waitUntilDeadline(pollSource(), Date.now() + timeoutMs, signal))
        )
          return false;
        await local.waitForPlans(purpose, refs);
        if (purpose === 'conflicts' && !mayConflict(registry.ownership, name, steps)) return true;
        for (const app of this.#outdated) this.#startPlanning(app);
        const isRelated = (app: RemoteApp): Promise<boolean> =>
          registry.isRelated(app.name, app.snapshot, app.action, refs);
        this.#batch ??= this.#createBatch();
        await this.#batch.wait(PLAN_TIMEOUTS[purpose], isRelated, signal);
        return true;
      },
    };
  }

  #createBatch(): PlanBatch<RemoteApp> {
    const lastStart = this.#planning.values().reduce((latest, { startedAt }) => Math.max(latest, startedAt), 0);
    const batch = new PlanBatch([...this.#planning.keys()], lastStart);
    for (const [app, { done }] of this.#planning) void done.then(() => batch.arrive(app));
    return batch;
  }

  #isTracked(app: RemoteApp): boolean {
    return !this.#isStopped && this.#apps.get(app.name) === app;
  }

  #invalidate(app: RemoteApp): void {
    this.#outdated.add(app);
    if (app.isLinked) this.#startPlanning(app);
  }

  #startPlanning(app: RemoteApp): void {
    if (this.#planning.has(app)) return;
    this.#outdated.delete(app);
    const plan = async (): Promise<void> => {
      // Planning rarely waits for I/O, so without a turn of the event loop it would delay the Lease's renewal.
      await setImmediate();
      const hasFailed = await runInNewScope({ owner: app.name }, () => this.#plan(app)).then(
        () => false,
        () => true,
      );
      this.#planning.delete(app);
      if (!this.#isTracked(app)) return;
      // The desired objects are unknown after an error, so the app stays unrendered until a retry succeeds.
      if (hasFailed) setTimeout(() => this.#isTracked(app) && this.#invalidate(app), RETRY_DELAY_MS).unref();
      else this.#publishProgress(app);
    };
    this.#planning.set(app, { startedAt: Date.now(), done: this.#limit(plan) });
    this.#batch = undefined;
  }

  async #plan(app: RemoteApp): Promise<void> {
    const { planContext, cluster, registry, takeOver } = this.#dependencies;
    const { name, action, snapshot } = app;
    if (action.kind !== 'valid' || !this.#isTracked(app)) return;
    const record = cluster.records.get(name) ?? createInstallation(name, action.app.file, snapshot.origin);
    const coordinator: Coordinator = {
      ...registry.createCoordinator(name, snapshot, action, AbortSignal.abort()),
      publish: (plan) =>
        void (this.#isTracked(app) && registry.publish(name, snapshot, action, { ...plan, record: undefined })),
    };
    const { resolved, steps, problems } = await planApp({
      context: scopeToApp(planContext, name),
      coordinator,
      snapshot,
      action,
      record,
      takeOver,
      validation: 'render',
    });
    const isValid = selectErrors(problems).length === 0;
    app.plan = {
      inputs: resolved?.inputs ?? planContext.digests.digestApp(action.app),
      target: resolved?.path.target,
      isValid,
      steps: steps.map(({ version, rules }) => ({ version, rules })),
      isVolatile: !isValid || resolved?.volatility !== undefined,
      position: formatPosition(record),
    };
  }

  /** Advances the app's plan to its record, or invalidates the plan if the record has left it. */
  #publishProgress(app: RemoteApp): void {
    const { cluster, registry } = this.#dependencies;
    const { name, action, plan } = app;
    const record = cluster.records.get(name);
    const isDone = plan !== undefined && isAtTarget(record, plan);
    const hasSeenInputs = action.kind !== 'valid' || (plan !== undefined && record?.observed?.inputs === plan.inputs);
    if (action.kind === 'valid' && plan) {
      const hasMoved = plan.position !== formatPosition(record);
      const stepIndex =
        hasMoved && !record?.installed?.adopted
          ? plan.steps.findIndex(({ version }) => version === record?.installed?.version)
          : -1;
      const remaining = isDone ? [] : plan.steps.slice(Math.min(stepIndex + 1, plan.steps.length - 1));
      if (plan.isValid) registry.dependencies.setPlan(name, remaining, action.app.dependsOn);
      if (isDone) registry.ownership.setPlan(name, undefined);
      else if (hasMoved && !(hasSeenInputs && plan.isValid && stepIndex >= 0)) this.#invalidate(app);
    }
    // An interrupted reconcile saves the new inputs together with the phase of the old ones.
    const unsettledPhases: readonly Phase[] = isDone ? ['Progressing'] : ['Progressing', 'Synced'];
    const phase = hasSeenInputs ? record?.report.phase : undefined;
    registry.dependencies.setPhase(
      name,
      phase && !unsettledPhases.includes(phase) ? phase : undefined,
      record?.report.blockedBy,
    );
  }
}

/** An app is never blocked by another's new desire for what it already has, so most upgrades need no remote plan. */
function mayConflict(ownership: OwnershipReader, name: string, steps: readonly Step[]): boolean {
  const isUncontested = ({ key, digest, object }: DesiredObject): boolean => {
    const own = ownership.listOwners(key).find(({ app, entry }) => app === name && isDesired(entry));
    if (own === undefined) return false;
    // A changed CRD may stop serving an API that another app is moving off.
    return (
      own.entry.digest === digest || (getGroupKind(object) !== CRD && ownership.listCoOwners(name, key).length === 0)
    );
  };
  return !steps.every(({ objects }) => objects.every(isUncontested)) || ownership.findConflicts(name, steps).length > 0;
}
