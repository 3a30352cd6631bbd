import { setTimeout as sleep } from 'node:timers/promises';
import { formatKindName, formatObjectKey, getObjectRef } from '../../api/object.ts';
import type { HealthRule } from '../../api/package.ts';
import type { LiveObject } from '../../kube/index.ts';
import { formatDuration } from '../../lib/duration.ts';
import type { UnhealthyObject } from '../../planner/index.ts';
import { EarlierStatuses, explainUnhealthy, HealthChecker, summarizeLines } from '../../planner/index.ts';
import type { ExecutionContext } from './context.ts';
import { StepError } from './context.ts';
import { Inventory } from './inventory.ts';

/** A shorter wait is written neither to the record nor to git. */
const FIRST_PERSIST_DELAY_MS = 4000;
const PERSIST_INTERVAL_MS = 5000;
const EMIT_INTERVAL_MS = 500;
const POLL_INTERVAL_MS = 100;

/** Work on one app against one deadline: a step, a drift correction or an uninstall. */
export class Operation {
  readonly context: ExecutionContext;
  readonly inventory: Inventory;
  readonly startedAt = Date.now();
  readonly earlierStatuses = new EarlierStatuses();
  /** A retry keeps the previous failure in the record until it has a new result. */
  readonly #keepsReport: boolean;
  #deadline: number;
  #persistAt = this.startedAt + FIRST_PERSIST_DELAY_MS;
  #emitAt = this.startedAt + EMIT_INTERVAL_MS;
  #lastProgress = '';
  #lastSummary = '';
  #hasEarlierStatuses = false;

  constructor(context: ExecutionContext, timeoutMs: number, { keepsReport = false } = {}) {
    this.context = context;
    this.inventory = new Inventory(context);
    this.#deadline = this.startedAt + timeoutMs;
    this.#keepsReport = keepsReport;
  }

  get deadline(): number {
    return this.#deadline;
  }

  extendDeadline(durationMs: number): void {
    this.#deadline += durationMs;
  }

  /** Call before applying objects, which may also fix those that are not written. Only the first call records. */
  async recordEarlierStatuses(rules: readonly HealthRule[]): Promise<void> {
    if (this.#hasEarlierStatuses) return;
    this.#hasEarlierStatuses = true;
    const existing = this.inventory.list().filter(({ uid }) => uid !== undefined);
    const { unhealthy } = await new HealthChecker(this.context.objects, existing, rules).check({ watch: true });
    for (const { object } of unhealthy) if (object) this.earlierStatuses.record(object);
  }

  /** Records the API server's response to an apply. */
  confirmApply(key: string, applied: LiveObject): void {
    this.inventory.confirm(key, applied);
    this.earlierStatuses.record(applied);
  }

  async save(): Promise<void> {
    this.inventory.flush();
    await this.context.writer.save();
  }

  emitProgress(message: string): void {
    const { emit, name, planContext } = this.context;
    if (message !== this.#lastProgress)
      emit({ type: 'progress', app: name, message: planContext.redactor.redact(message) });
    this.#lastProgress = message;
  }

  emitWarning(message: string): void {
    const { emit, name, planContext } = this.context;
    emit({ type: 'warning', app: name, message: planContext.redactor.redact(message) });
  }

  /** Shows what the operation is waiting for: often to listeners, and less often in the record. */
  async reportWaiting(
    lines: readonly string[],
    getDetails: () => Promise<readonly string[]> = async () => lines,
    quotesCluster = true,
  ): Promise<void> {
    const { writer, loadSecrets } = this.context;
    if (Date.now() >= this.#emitAt) {
      this.#emitAt = Date.now() + EMIT_INTERVAL_MS;
      if (summarizeLines(lines) !== this.#lastSummary)
        this.emitProgress((await loadSecrets({ quotesCluster })) ?? summarizeLines(lines));
      this.#lastSummary = summarizeLines(lines);
    }
    if (this.#keepsReport || Date.now() < this.#persistAt) return;
    this.#persistAt = Date.now() + PERSIST_INTERVAL_MS;
    const details = await getDetails();
    const withheld = await loadSecrets({ quotesCluster });
    const unhealthy = withheld ? [withheld] : details;
    this.emitProgress(summarizeLines(unhealthy));
    writer.report({ ...writer.record.report, phase: 'Progressing', message: summarizeLines(unhealthy), unhealthy });
    await this.save();
  }

  /** Calls `check` after each change to a topic until it returns no object. Throws at a failed one, or at the deadline. */
  async waitUntilHealthy(topics: readonly string[], check: () => Promise<readonly UnhealthyObject[]>): Promise<void> {
    const { objects, signal } = this.context;
    let unhealthy: readonly UnhealthyObject[] = [];
    const isDecided = async (): Promise<true | undefined> => {
      unhealthy = await check();
      if (unhealthy.length === 0 || unhealthy.some(({ failed }) => failed)) return true;
      await this.reportWaiting(
        unhealthy.map(({ text }) => text),
        () => explainUnhealthy(objects, unhealthy),
        !unhealthy.every(({ isStale }) => isStale),
      );
      return undefined;
    };
    const decided = await objects.informers.waitUntil(topics, isDecided, { deadline: this.deadline, signal });
    if (unhealthy.length === 0) return;
    const lines = await explainUnhealthy(objects, unhealthy);
    const prefix = decided ? '' : `Not healthy after ${formatDuration(this.deadline - this.startedAt)}: `;
    const keys = unhealthy.flatMap(({ object }) => (object ? formatObjectKey(getObjectRef(object)) : []));
    throw new StepError(`${prefix}${summarizeLines(lines)}`, lines, keys);
  }

  /** For conditions that no informer covers. `describeWait` returns undefined once the condition holds. */
  async pollUntil(describeWait: () => Promise<string | undefined>, intervalMs = POLL_INTERVAL_MS): Promise<void> {
    for (let message = await describeWait(); message !== undefined; message = await describeWait()) {
      if (Date.now() >= this.deadline) throw new StepError(message, [message]);
      await this.reportWaiting([message]);
      await sleep(intervalMs, undefined, { signal: this.context.signal });
    }
  }

  async deleteAndWait(object: LiveObject, policy: 'Background' | 'Foreground' | 'Orphan'): Promise<void> {
    const { objects } = this.context;
    const ref = getObjectRef(object);
    if (!object.metadata.deletionTimestamp) await objects.delete(object, policy);
    await this.pollUntil(async () => {
      const live = await objects.read(object.apiVersion, ref);
      return live?.metadata.uid === object.metadata.uid ? `${formatKindName(ref)} is still being deleted` : undefined;
    });
  }
}
