import type { Listener } from '../api/event.ts';
import { getErrorMessage, ValidationError } from '../api/problem.ts';
import type { AwaitedSoaks } from '../api/status.ts';
import { LeaseLostError, parseGroupKind } from '../kube/index.ts';
import { waitForGracePeriod } from '../lib/abort.ts';
import { runInNewScope } from '../lib/isolation/scope.ts';
import { isJsonEqual } from '../lib/json.ts';
import type { AppAction, HistoryCheck, SourceSnapshot } from '../planner/index.ts';
import { classifyApps, hasNewApis, isSameAction, resolveAppTarget, scopeToApp } from '../planner/index.ts';
import { AppRegistry } from './app-registry.ts';
import { AppWorkState } from './app-state.ts';
import { identifyVolatileInputs } from './execute-decision.ts';
import type { ReconcilerDependencies } from './reconcile-app.ts';
import { reconcileApp } from './reconcile-app.ts';
import { listLinkedApps, RemoteAppTracker } from './remote-apps.ts';
import type { ReconcileResult } from './result.ts';
import { WatchIndex } from './watch-index.ts';
import { WorkQueue } from './work-queue.ts';

/** A result that asks for a time which had passed before its reconcile began must not cause a busy loop. */
const OVERDUE_DELAY_MS = 2000;

export interface ControllerOptions extends Omit<ReconcilerDependencies, 'registry' | 'lockedHookKeys'> {
  /** Limits the work to some actions, as `apply` and `remove` do. */
  readonly accepts?: (name: string, action: AppAction) => boolean;
  /** Limits the work to one shard's apps. Other processes reconcile the rest. */
  readonly isInShard?: (name: string) => boolean;
}

interface Completion {
  /** Undefined when the reconcile was interrupted, or threw `error`. */
  readonly result?: ReconcileResult;
  readonly error?: unknown;
  readonly startSequence: number;
  readonly startedAt: number;
}

/** Turns commits, record changes and object changes into reconciles of the apps that they affect. */
export class Controller {
  readonly #options: ControllerOptions;
  readonly #dependencies: ReconcilerDependencies;
  readonly #registry: AppRegistry;
  readonly #remoteApps?: RemoteAppTracker;
  readonly #apps = new Map<string, AppWorkState>();
  readonly #watches = new WatchIndex();
  readonly #queue = new WorkQueue<string, Completion>({
    process: (name, signal) => this.#process(name, signal),
    complete: (name, completion, isDirty) => this.#complete(name, completion, isDirty),
  });
  #source?: { readonly snapshot: SourceSnapshot; readonly isHistoryRewritten?: HistoryCheck };
  #classifying: Promise<void> = Promise.resolve();
  /** The apps have to be classified again: that is queued, or it failed and waits for the next poll. */
  #reclassification?: 'queued' | 'failed';
  #completedStepCount = 0;
  #awaitedSoaks: AwaitedSoaks = new Map();
  #stopped?: Promise<void>;
  #fatalError?: unknown;

  constructor(options: ControllerOptions) {
    this.#registry = new AppRegistry(options.planContext.tenants, (name) => this.#onAppChange(name));
    this.#options = options;
    const emit: Listener = (event) => {
      if (event.type === 'step-finished') this.#completedStepCount++;
      options.emit(event);
    };
    this.#dependencies = { ...options, emit, registry: this.#registry, lockedHookKeys: new Set() };
    this.#remoteApps = options.isInShard && new RemoteAppTracker(this.#dependencies);
    for (const { name } of options.cluster.records.list()) this.#loadRecord(name);
    options.cluster.objects.informers.subscribe([''], (key) => this.#onObjectChange(key));
  }

  /** Enqueues each app whose action the snapshot changes, and interrupts its running reconcile. */
  update(snapshot: SourceSnapshot, isHistoryRewritten?: HistoryCheck): Promise<void> {
    const classified = this.#classifying.then(() => this.#classify(snapshot, isHistoryRewritten));
    this.#classifying = classified.catch(() => undefined);
    return classified;
  }

  /** Checks the inputs that change without a commit: new releases, Secrets, another cluster's status. */
  poll(): void {
    // An app file that could not be decrypted is read again, because its key service may have recovered.
    const isUndecrypted = ({ action }: AppWorkState): boolean =>
      action.kind === 'invalid' && action.app.problems.some(({ code }) => code === 'MissingSecret');
    if (this.#reclassification === 'failed' || this.#apps.values().some(isUndecrypted)) this.#reclassify();
    this.#remoteApps?.poll();
    this.#requeueForNewApis().catch((error) => this.#handleError(error));
    for (const [name, state] of this.#apps) {
      if (state.result?.retry === 'poll') this.#queue.add(name);
      else if (state.cache.volatileInputs !== undefined)
        void runInNewScope({ owner: name }, () => this.#compareInputs(name, state));
    }
  }

  /** Enqueues each app for which other clusters now await different soaks. A failed step keeps to its backoff. */
  setAwaitedSoaks(soaks: AwaitedSoaks): void {
    const previous = this.#awaitedSoaks;
    this.#awaitedSoaks = soaks;
    for (const [name, awaited] of soaks) {
      const state = this.#apps.get(name);
      if (state && state.result?.retry !== 'failure' && !isJsonEqual(awaited, previous.get(name)))
        this.#queue.add(name);
    }
  }

  /** Another writer has changed a record, or put a request on it. */
  onRecordChange(name: string): void {
    if (!this.#queue.isRunning(name)) this.#loadRecord(name);
    if (this.#apps.has(name)) this.#interrupt(name);
    // Another shard has uninstalled an app, so one fewer counts towards a mass removal.
    else if (this.#remoteApps?.has(name) && !this.#options.cluster.records.get(name)) this.#reclassify();
  }

  /** Waits until no app can make progress without a commit, a window or a person. */
  async waitUntilIdle(): Promise<void> {
    for (;;) {
      const classifying = this.#classifying;
      await classifying;
      await this.#queue.waitUntilIdle();
      if (this.#fatalError) throw this.#fatalError;
      if (this.#stopped) return;
      if (classifying !== this.#classifying || !this.#queue.isIdle) continue;
      // What blocked an app may be something that another app has since installed or released.
      const retries = [...this.#apps].filter(
        ([, state]) => state.result?.retry === 'external' && state.completedStepsAtStart < this.#completedStepCount,
      );
      for (const [name] of retries) this.#queue.add(name);
      await this.#requeueForNewApis((state) => state.completedStepsAtStart < this.#completedStepCount);
      if (this.#queue.isIdle && classifying === this.#classifying) return;
    }
  }

  /** A chart that tested for an API renders differently once another app, or a person, has installed its CRD. */
  async #requeueForNewApis(isCandidate: (state: AppWorkState) => boolean = () => true): Promise<void> {
    const { planContext, cluster } = this.#options;
    const candidates = cluster.records.list().filter(({ installed }) => installed?.missingApis);
    for (const record of candidates) {
      const state = this.#apps.get(record.name);
      if (state?.result?.report.phase !== 'Synced' || !isCandidate(state)) continue;
      if ((await hasNewApis(planContext, record)) && !this.#queue.isRunning(record.name)) this.#queue.add(record.name);
    }
  }

  /** A reconcile that outlasts the grace period, as in a download, can write nothing once the Lease is released. */
  stop(): Promise<void> {
    this.#remoteApps?.stop();
    this.#stopped ??= waitForGracePeriod(this.#queue.stop());
    return this.#stopped;
  }

  async #classify(snapshot: SourceSnapshot, isHistoryRewritten: HistoryCheck | undefined): Promise<void> {
    const { planContext, cluster, statuses, isInShard = () => true, accepts = () => true } = this.#options;
    const records = cluster.records.list();
    const actions = await classifyApps(planContext, snapshot, records, isHistoryRewritten);
    const linkedApps = this.#remoteApps && (await listLinkedApps(planContext, snapshot, actions));
    if (this.#stopped) return;
    this.#source = { snapshot, isHistoryRewritten };
    const remoteActions = new Map([...actions].filter(([name]) => !isInShard(name)));
    const changed =
      (linkedApps && this.#remoteApps?.update(snapshot, remoteActions, linkedApps)) ?? new Map<string, AppAction>();
    for (const name of remoteActions.keys()) actions.delete(name);

    for (const name of [...this.#apps.keys(), ...statuses.listUnreported()]) {
      const state = this.#apps.get(name);
      if (actions.has(name) || (state === undefined && cluster.records.get(name))) continue;
      // A running reconcile may yet write a first record, which then has to be uninstalled properly.
      if (state && this.#queue.isRunning(name)) state.isUnassigned = true;
      else if (cluster.records.get(name) && !records.some((record) => record.name === name)) this.#reclassify();
      else this.#deleteApp(name);
      this.#queue.abort(name);
    }
    for (const [name, action] of actions) {
      const known = this.#apps.get(name);
      if (!accepts(name, action) || (known && !known.isUnassigned && isSameAction(known.action, action))) continue;
      this.#apps.set(name, Object.assign(known ?? new AppWorkState(action), { action, isUnassigned: false }));
      changed.set(name, action);
      this.#interrupt(name);
    }
    this.#registry.expectPlans(snapshot, changed);
  }

  #reclassify(): void {
    if (this.#reclassification === 'queued') return;
    this.#reclassification = 'queued';
    const classifyAgain = async (): Promise<void> => {
      this.#reclassification = undefined;
      if (this.#source) await this.#classify(this.#source.snapshot, this.#source.isHistoryRewritten);
    };
    this.#classifying = this.#classifying.then(classifyAgain).catch((error) => {
      this.#reclassification ??= 'failed';
      this.#handleError(error);
    });
  }

  #deleteApp(name: string): void {
    this.#queue.remove(name);
    this.#apps.delete(name);
    this.#options.statuses.delete(name);
    this.#registry.delete(name);
    this.#options.planContext.redactor.deleteAppRedactor(name);
    this.#loadRecord(name);
    this.#watches.delete(name);
  }

  /** Copies the stored record into the registry, for an app that is not being reconciled. */
  #loadRecord(name: string): void {
    if (this.#options.isInShard?.(name) === false) {
      this.#remoteApps?.onRecordChange(name);
      return;
    }
    const record = this.#options.cluster.records.get(name);
    if (record || this.#apps.has(name)) this.#registry.setRecord(name, record);
    else this.#registry.ownership.setInventory(name, undefined);
    if (record && !this.#apps.has(name)) this.#registry.dependencies.setPhase(name, record.report.phase);
  }

  async #compareInputs(name: string, state: AppWorkState): Promise<void> {
    const { planContext, cluster } = this.#options;
    const { action, cache } = state;
    if (action.kind !== 'valid' || this.#source === undefined || state.isComparingInputs) return;
    const { tree, commit } = this.#source.snapshot;
    if (cache.comparedAtCommit !== undefined && cache.comparedAtCommit === commit) return;
    state.isComparingInputs = true;
    const inputs = await resolveAppTarget(
      scopeToApp(planContext, name),
      tree,
      action.app,
      cluster.records.get(name),
    ).then(identifyVolatileInputs, (error) => (error instanceof ValidationError ? '' : undefined));
    state.isComparingInputs = false;
    if (inputs === undefined || cache.volatileInputs === undefined) return;
    if (inputs !== cache.volatileInputs) this.#interrupt(name);
    else cache.comparedAtCommit &&= commit;
  }

  #onAppChange(name: string): void {
    for (const waiting of this.#watches.takeWaitingApps(name)) {
      if (this.#apps.get(waiting)?.result?.blockedBy?.includes(name) && !this.#queue.isRunning(waiting))
        this.#queue.add(waiting);
    }
  }

  #onObjectChange(key: string): void {
    const { cluster, continuous } = this.#options;
    const owners = this.#registry.ownership.listOwners(key).map(({ app }) => app);
    for (const name of [...owners, ...this.#watches.listWatchingApps(parseGroupKind(key))]) {
      const state = this.#apps.get(name);
      if (state && this.#queue.isRunning(name)) state.hasObjectChanged = true;
      else if (
        state?.result &&
        (continuous || state.result.isSoaking) &&
        state.shouldRequeueOnChange(key, cluster.objects.informers.get(key)?.object)
      ) {
        this.#queue.addAt(name, state.getDebouncedTime());
      }
    }
  }

  #interrupt(name: string): void {
    this.#apps.get(name)?.resetBackoff();
    this.#queue.abort(name);
    if (this.#apps.has(name)) this.#queue.add(name);
  }

  async #process(name: string, signal: AbortSignal): Promise<Completion> {
    const start = { startSequence: this.#watches.sequence, startedAt: Date.now() };
    const state = this.#apps.get(name);
    if (state === undefined || this.#source === undefined) return start;
    const { snapshot } = this.#source;
    const { action, cache } = state;
    state.hasObjectChanged = false;
    state.completedStepsAtStart = this.#completedStepCount;
    const local = this.#registry.createCoordinator(name, snapshot, action, signal);
    const coordinator = this.#remoteApps?.extendCoordinator(name, local, signal) ?? local;
    const awaitedSoaks = this.#awaitedSoaks.get(name) ?? [];
    const failureDelayMs = this.#options.continuous ? state.getFailureDelayMs() : undefined;
    const request = { awaitedSoaks, failureDelayMs, name, action, snapshot, coordinator, cache, signal };
    return runInNewScope({ owner: name, signal }, () => reconcileApp(this.#dependencies, request)).then(
      (result) => ({ ...start, result }),
      (error) => ({ ...start, error }),
    );
  }

  #complete(name: string, completion: Completion, isDirty: boolean): void {
    const { result, error } = completion;
    const state = this.#apps.get(name);
    if (error !== undefined) this.#handleError(error);
    if (state === undefined) return;
    this.#loadRecord(name);
    if (result?.removed && !isDirty) {
      this.#completedStepCount++;
      this.#deleteApp(name);
      this.#reclassify();
    } else if (state.isUnassigned) this.#reclassify();
    else if (isDirty) return;
    else if (error !== undefined) this.#queue.addAt(name, state.advanceBackoff('external'));
    else if (result === undefined) this.#queue.add(name);
    else this.#scheduleNext(name, state, result, completion);
  }

  #scheduleNext(
    name: string,
    state: AppWorkState,
    result: ReconcileResult,
    { startSequence, startedAt }: Completion,
  ): void {
    const { continuous } = this.#options;
    const isOverdue = result.requeueAt !== undefined && result.requeueAt <= startedAt;
    state.result = isOverdue ? { ...result, requeueAt: Date.now() + OVERDUE_DELAY_MS } : result;
    if (result.repaired) state.recordRepair();
    this.#registry.barrier.arrive(name);
    this.#registry.dependencies.setPhase(name, result.report.phase, result.report.blockedBy);
    if (this.#watches.register(name, result, startSequence)) this.#queue.add(name);
    else if (continuous || result.isSoaking) this.#queue.addAt(name, state.getRequeueTime(state.result, continuous));
  }

  #handleError(error: unknown): void {
    const { continuous, emit, planContext } = this.#options;
    if (this.#stopped) return;
    if (continuous && !(error instanceof LeaseLostError)) {
      emit({ type: 'error', source: 'cluster', message: planContext.redactor.redact(getErrorMessage(error)) });
      return;
    }
    this.#fatalError ??= error;
    void this.stop();
  }
}
