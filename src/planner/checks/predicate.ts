import { formatObjectName, getObjectRef, type KubeObject } from '../../api/object.ts';
import { ExpressionError } from '../../lib/cel/environment.ts';
import { compileExpression, type Expression } from '../../lib/cel/expression.ts';
import { chargeInlineBudget } from '../../lib/isolation/inline-budget.ts';
import type { JsonMap } from '../../lib/json.ts';

/** Reading a list costs its size, so the cost limit grows with the input. The worker's limits still bound it. */
const COST_PER_INPUT_CHARACTER = 10;
const MAX_NAMED_OBJECTS = 3;

/** `objects` are JSON texts, which are cheaper to hold and to send to a worker than parsed objects. */
export type PredicateRequest = { readonly expression: string } & (
  | { readonly objects: readonly string[] }
  | { readonly value: number }
);

export interface PredicateResult {
  /** A string is the reason why the expression has no boolean result. It quotes no value. */
  readonly outcome: boolean | string;
  /** The first objects for which the expression has that outcome on its own. */
  readonly objectNames?: readonly string[];
  readonly hasMoreObjects?: boolean;
}

function evaluateOutcome(expression: Expression, variables: JsonMap, inputLength: number): boolean | string {
  try {
    const options = { extraCost: inputLength * COST_PER_INPUT_CHARACTER, doubles: ['value'] };
    const result = expression.evaluate(variables, options);
    return typeof result === 'boolean' ? result : 'The result is not true or false.';
  } catch (error) {
    if (error instanceof ExpressionError) return error.message;
    throw error;
  }
}

export function evaluatePredicate(request: PredicateRequest): PredicateResult {
  const expression = compileExpression(request.expression);
  if ('value' in request) return { outcome: evaluateOutcome(expression, { value: request.value }, 0) };
  const inputLength = request.objects.reduce((sum, text) => sum + text.length, 0);
  chargeInlineBudget(inputLength);
  const objects = request.objects.map((text): KubeObject => JSON.parse(text));
  const outcome = evaluateOutcome(expression, { objects }, inputLength);
  // A condition that needs some object to exist, such as a minimum count, is not the fault of any one of them.
  if (outcome === true || evaluateOutcome(expression, { objects: [] }, 0) !== true) return { outcome };
  const names = objects
    .values()
    .filter((object) => evaluateOutcome(expression, { objects: [object] }, inputLength) === outcome)
    .take(MAX_NAMED_OBJECTS + 1)
    .map((object) => formatObjectName(getObjectRef(object)))
    .toArray();
  return { outcome, objectNames: names.slice(0, MAX_NAMED_OBJECTS), hasMoreObjects: names.length > MAX_NAMED_OBJECTS };
}
