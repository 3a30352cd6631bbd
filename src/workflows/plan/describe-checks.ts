import type { Check, PlannedCheck } from '../../api/check.ts';
import type { StepPlan } from '../../api/plan.ts';
import { canonicalJson } from '../../lib/json.ts';
import type { Findings, PlanContext } from '../../planner/index.ts';
import { buildCheckStatus, evaluateCheck, selectChecks } from '../../planner/index.ts';

/** Adds each step's checks. With a cluster, each is evaluated once, against the version that runs now. */
export function describeChecks(
  context: PlanContext,
  { resolved, record }: Findings,
  steps: readonly StepPlan[],
): Promise<StepPlan[]> {
  const results = new Map<string, ReturnType<typeof evaluateCheck>>();
  const describeCheck = async (check: Check, version: string): Promise<PlannedCheck> => {
    if (context.cluster === undefined || resolved === undefined) return check;
    const result = await results.getOrInsertComputed(canonicalJson(check), () =>
      evaluateCheck(context, resolved.app, check),
    );
    const { state, message } = buildCheckStatus(result, version);
    return { ...check, result: { state, message: message && context.redactor.redact(message), value: result.value } };
  };
  return Promise.all(
    steps.map(async (step, index) => {
      const previous = steps[index - 1] ?? record.installed;
      const checks = resolved ? selectChecks(resolved, previous?.version, step.version) : [];
      if (checks.length === 0) return step;
      return { ...step, checks: await Promise.all(checks.map((check) => describeCheck(check, step.version))) };
    }),
  );
}
