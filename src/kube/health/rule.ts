import type { KubeObject } from '../../api/object.ts';
import type { HealthRule } from '../../api/package.ts';
import { ExpressionError } from '../../lib/cel/environment.ts';
import { compileExpression, type Expression } from '../../lib/cel/expression.ts';

/** The CEL sources of a package's rule or of a library rule. */
export type RuleExpressions = Pick<HealthRule, 'ready' | 'failed'>;

/** `error` is why `ready` could not be evaluated, usually a field that the controller has not written. */
export type RuleResult =
  | { readonly outcome: 'ready' | 'failed' | 'notReady' }
  | { readonly outcome: 'error'; readonly error: ExpressionError };

const compiledRules = new WeakMap<RuleExpressions, { readonly ready: Expression; readonly failed?: Expression }>();

function evaluatePredicate(expression: Expression, object: KubeObject): boolean | ExpressionError {
  try {
    return expression.evaluate({ ...object, self: object, object }) === true;
  } catch (error) {
    if (error instanceof ExpressionError) return error;
    throw error;
  }
}

/** Compiles `rule` on first use. `failed` takes precedence over `ready`, and counts as false if it cannot be evaluated. */
export function evaluateRule(rule: RuleExpressions, object: KubeObject): RuleResult {
  const { ready, failed } = compiledRules.getOrInsertComputed(rule, () => ({
    ready: compileExpression(rule.ready),
    failed: rule.failed === undefined ? undefined : compileExpression(rule.failed),
  }));
  if (failed && evaluatePredicate(failed, object) === true) return { outcome: 'failed' };
  const result = evaluatePredicate(ready, object);
  if (result instanceof ExpressionError) return { outcome: 'error', error: result };
  return { outcome: result ? 'ready' : 'notReady' };
}
