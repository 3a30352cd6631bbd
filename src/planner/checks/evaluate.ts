import type { App } from '../../api/app.ts';
import type { Check, CheckStatus } from '../../api/check.ts';
import { LIMITS } from '../../api/limits.ts';
import { PrometheusError } from '../../clients/prometheus.ts';
import { tryInline } from '../../lib/isolation/inline-budget.ts';
import { getScope } from '../../lib/isolation/scope.ts';
import { ResourceLimitError } from '../../lib/isolation/supervisor.ts';
import { WorkerExitError, WorkerPool } from '../../lib/isolation/worker-pool.ts';
import type { PlanContext } from '../context/plan-context.ts';
import { listCheckedObjects, ObjectQueryError } from './list-objects.ts';
import { evaluatePredicate, type PredicateRequest, type PredicateResult } from './predicate.ts';

/** Added to the limit, so that a cheap expression passes in a cluster of any size. */
const CPU_MS_PER_OBJECT = 2;

const workers = new WorkerPool<PredicateRequest, PredicateResult>('check-worker', import.meta.url);

export interface CheckResult {
  readonly check: Check;
  readonly state: CheckStatus['state'];
  /** Why it does not pass, as a clause. It does not vary with `value`, so repeating a check changes no status. */
  readonly cause?: string;
  /** Evaluating it again cannot give another result. */
  readonly isPermanent?: boolean;
  readonly value?: number;
}

function runPredicate(request: PredicateRequest): PredicateResult | Promise<PredicateResult> {
  const objectCount = 'objects' in request ? request.objects.length : 0;
  const budget = {
    cpuMs: LIMITS.healthRuleCpuSeconds * 1000 + objectCount * CPU_MS_PER_OBJECT,
    runTimeMs: LIMITS.renderSeconds * 1000,
    memoryBytes: LIMITS.processMemoryBytes,
  };
  return tryInline(() => evaluatePredicate(request))?.result ?? workers.run('a check', request, budget);
}

function toCheckResult(check: Check, { outcome, objectNames = [], hasMoreObjects }: PredicateResult): CheckResult {
  if (outcome === true) return { check, state: 'passed' };
  const objects = objectNames.length > 0 ? ` for ${objectNames.join(', ')}${hasMoreObjects ? ' and others' : ''}` : '';
  const expression = `\`${check.expression.trim().replace(/\s*\n\s*/g, ' ')}\``;
  return outcome === false
    ? { check, state: 'failed', cause: `${expression} is false${objects}` }
    : { check, state: 'unknown', cause: `${expression} has no result${objects}: ${outcome.replace(/\.$/, '')}` };
}

/** Evaluates `check` once, as the account of `app`. Only a result of `true` passes. */
export async function evaluateCheck(
  { cluster, prometheus }: PlanContext,
  app: App,
  check: Check,
): Promise<CheckResult> {
  const { expression } = check;
  const { signal } = getScope();
  const createUnknown = (cause: string, isPermanent = false): CheckResult => ({
    check,
    state: 'unknown',
    cause,
    isPermanent,
  });
  try {
    if (check.prometheus) {
      if (prometheus === undefined) return createUnknown('--prometheus-url is not set', true);
      const value = await prometheus.queryValue(check.prometheus.query, signal);
      return { ...toCheckResult(check, await runPredicate({ expression, value })), value };
    }
    if (cluster === undefined) return createUnknown('there is no cluster to read', true);
    const objects = await listCheckedObjects(cluster, app, check.objects, signal);
    return toCheckResult(check, await runPredicate({ expression, objects }));
  } catch (error) {
    if (error instanceof PrometheusError) return createUnknown(error.message, error.isPermanent);
    if (error instanceof ObjectQueryError) return createUnknown(error.message);
    if (error instanceof ResourceLimitError)
      return createUnknown(`its expression exceeded the ${error.resource} limit`);
    if (error instanceof WorkerExitError) return createUnknown('its worker process was stopped');
    throw error;
  }
}

export function evaluateChecks(context: PlanContext, app: App, checks: readonly Check[]): Promise<CheckResult[]> {
  return Promise.all(checks.map((check) => evaluateCheck(context, app, check)));
}

export function buildCheckStatus({ check, state, cause }: CheckResult, version: string): CheckStatus {
  const message = cause && `${cause}.${check.message ? ` ${check.message.trim()}` : ''}`;
  return { name: check.name, when: check.when, version, state, message };
}

/** One line for each check that does not pass. */
export function formatFailedChecks(statuses: readonly CheckStatus[]): string {
  return statuses
    .filter(({ state }) => state !== 'passed')
    .map(
      ({ name, state, message }) =>
        `Check "${name}" ${state === 'failed' ? 'failed' : 'cannot be evaluated'}: ${message}`,
    )
    .join('\n');
}
