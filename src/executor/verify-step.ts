// A step's `after` checks and their soak. The step stays an attempt until both have passed, so a failed check is an
// ordinary failed step: the previous version is still the installed one, for dependents, followers and a rollback.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Check, CheckStatus } from '../api/check.ts';
import type { Revision } from '../installation/index.ts';
import { formatDuration } from '../lib/duration.ts';
import type { ResolvedTarget, UnhealthyObject } from '../planner/index.ts';
import {
  buildCheckStatus,
  evaluateChecks,
  explainUnhealthy,
  formatFailedChecks,
  HealthChecker,
  selectChecks,
  summarizeLines,
} from '../planner/index.ts';
import { maintainApp } from './maintain-app.ts';
import { CheckError, StepError } from './operation/context.ts';
import type { Operation } from './operation/operation.ts';

/** How long a check may have no result, as while Prometheus restarts or has yet to scrape the new Pods. */
const DEFAULT_GRACE_PERIOD_MS = 30_000;
const RETRY_INTERVAL_MS = 1000;
const SOAK_INTERVAL_MS = { min: 1000, max: 15_000 };
const MIN_EVALUATIONS_PER_SOAK = 20;
/** A reconcile that is interrupted for longer than this starts the soak again, because nothing was checked meanwhile. */
const MAX_UNCHECKED_MS = 60_000;
/** A retry reports its soak only after this time, so that a metric near its threshold causes no stream of commits. */
const RETRY_REPORT_DELAY_MS = 60_000;

export class StepVerifier {
  readonly #operation: Operation;
  readonly #resolved: ResolvedTarget;
  readonly #version: string;
  readonly #checks: readonly Check[];

  constructor(operation: Operation, resolved: ResolvedTarget, version: string) {
    this.#operation = operation;
    this.#resolved = resolved;
    this.#version = version;
    this.#checks = selectChecks(resolved, operation.context.writer.record.installed?.version, version, 'after');
  }

  /** Resolves once all checks pass together. Throws as soon as one is false, or has had no result for its grace period. */
  async waitForChecks(): Promise<CheckStatus[]> {
    const operation = this.#operation;
    const { planContext, signal } = operation.context;
    const { app } = this.#resolved;
    const startedAt = Date.now();
    for (;;) {
      const results = await evaluateChecks(planContext, app, this.#checks);
      const statuses = results.map((result) => buildCheckStatus(result, this.#version));
      const pending = results.filter(({ state }) => state !== 'passed');
      if (pending.length === 0) return statuses;
      const message = formatFailedChecks(statuses);
      const hasFailed = pending.some(
        ({ check, state, isPermanent }) =>
          state === 'failed' ||
          isPermanent ||
          Date.now() - startedAt >= (check.gracePeriodMs ?? Math.min(DEFAULT_GRACE_PERIOD_MS, app.timeoutMs)),
      );
      for (const { check, value } of hasFailed ? pending : [])
        if (value !== undefined) operation.emitProgress(`The query of check "${check.name}" returned ${value}`);
      if (hasFailed) throw new CheckError(message, statuses);
      operation.emitProgress((await operation.context.loadSecrets()) ?? message);
      await sleep(RETRY_INTERVAL_MS, undefined, { signal });
    }
  }

  /**
   * Evaluates the checks, and corrects drift, until the version has been healthy for the package's soak. Returns since
   * when it has been, or undefined if the step has no checks or no soak.
   */
  async waitForSoak(
    revision: Revision,
    nextVersion: string | undefined,
    isRetry: boolean,
  ): Promise<string | undefined> {
    const { context } = this.#operation;
    const { cache, signal } = context;
    const { soakMs } = this.#resolved.pkg.upgrade;
    if (this.#checks.length === 0 || soakMs === 0) return undefined;
    const intervalMs = Math.min(
      Math.max(soakMs / MIN_EVALUATIONS_PER_SOAK, SOAK_INTERVAL_MS.min),
      SOAK_INTERVAL_MS.max,
    );
    const key = `${revision.id} ${revision.inputs}`;
    const isContinued = cache.soak?.key === key && Date.now() - cache.soak.checkedAt < MAX_UNCHECKED_MS;
    let healthySince = isContinued ? cache.soak?.healthySince : undefined;
    let unhealthySince: number | undefined;
    let reportedUntil: number | undefined;
    this.#operation.inventory.flush();
    try {
      for (;;) {
        const startedAt = Date.now();
        const unhealthy = await this.#checkHealth(unhealthySince ?? startedAt);
        const checks = await this.waitForChecks();
        unhealthySince = unhealthy.length > 0 ? (unhealthySince ?? startedAt) : undefined;
        healthySince = unhealthy.length > 0 ? undefined : (healthySince ?? startedAt);
        cache.soak = { key, healthySince, checkedAt: Date.now() };
        const until = (healthySince ?? Number.POSITIVE_INFINITY) + soakMs;
        if (startedAt >= until) return new Date(until - soakMs).toISOString();
        const isReportDue = !isRetry || startedAt - (healthySince ?? startedAt) >= RETRY_REPORT_DELAY_MS;
        if (until !== reportedUntil && isReportDue) {
          await this.#reportSoak(until, nextVersion, checks, unhealthy);
          reportedUntil = until;
        }
        await context.writer.save();
        await sleep(Math.max(0, Math.min(intervalMs, until - Date.now())), undefined, { signal });
      }
    } catch (error) {
      if (!signal.aborted) cache.soak = undefined;
      throw error;
    }
  }

  /** Throws if an object has failed, or if the app has been unhealthy since `unhealthySince` for its whole timeout. */
  async #checkHealth(unhealthySince: number): Promise<readonly UnhealthyObject[]> {
    const { context } = this.#operation;
    const { app, pkg } = this.#resolved;
    await maintainApp(context, { app, resolved: this.#resolved, isSoaking: true });
    const checker = new HealthChecker(context.objects, context.writer.record.inventory, pkg.health);
    const { unhealthy } = await checker.check({ watch: true });
    const hasFailed = unhealthy.some(({ failed }) => failed);
    if (unhealthy.length === 0 || (!hasFailed && Date.now() - unhealthySince < app.timeoutMs)) return unhealthy;
    const lines = await explainUnhealthy(context.objects, unhealthy);
    const prefix = hasFailed ? '' : `Not healthy after ${formatDuration(app.timeoutMs)}: `;
    throw new StepError(`${prefix}${summarizeLines(lines)}`, lines);
  }

  async #reportSoak(
    until: number,
    nextVersion: string | undefined,
    checks: readonly CheckStatus[],
    unhealthy: readonly UnhealthyObject[],
  ): Promise<void> {
    const { writer, objects, loadSecrets } = this.#operation.context;
    const { target, remaining } = writer.record.report;
    const withheld = unhealthy.length > 0 ? await loadSecrets() : undefined;
    const lines = withheld ? [withheld] : await explainUnhealthy(objects, unhealthy);
    const message =
      lines.length > 0
        ? `${summarizeLines(lines)}\n${this.#version} has to be healthy through its soak.`
        : `Soaking ${this.#version} with its checks until ${new Date(until).toISOString()}${nextVersion ? `, then on to ${nextVersion}` : ''}.`;
    const phase = lines.length > 0 ? 'Progressing' : 'Waiting';
    const wait = lines.length > 0 ? undefined : { gate: 'soak', until: new Date(until).toISOString() };
    writer.report({ phase, wait, message, target, remaining, checks, unhealthy: lines });
  }
}
