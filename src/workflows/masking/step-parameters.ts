import { setDottedValues } from '../../lib/dotted-path.ts';
import type { ResolvedApp, Step } from '../../planner/index.ts';
import { getDeclaredStep } from '../../planner/index.ts';
import type { StepParameters } from '../../upgrade/index.ts';
import { planParameters } from '../../upgrade/index.ts';

/** Reconstructs the parameters that `step` was rendered with. */
export function getStepParameters(resolved: ResolvedApp, step: Step): StepParameters {
  const planned = planParameters({ ...resolved, steps: [getDeclaredStep(step)], target: step.version })
    .steps[0] as StepParameters;
  const values = { ...step.publicValues.parameters.values, ...step.secretValues, ...step.maskedValues };
  // Pinned values come from the step, not the files. The step stores an integer above 2^53 as a string.
  const kept = Object.entries(values).filter(([name, value]) => {
    const fresh = planned.state.values[name];
    return typeof fresh !== 'bigint' || String(fresh) !== value;
  });
  return { ...planned, params: setDottedValues(planned.params, Object.fromEntries(kept)) };
}
