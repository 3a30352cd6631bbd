import { Script } from 'node:vm';
import {
  type ASTNode,
  TypeError as CelTypeError,
  type Environment,
  EvaluationError,
  ParseError,
} from '@marcbachmann/cel-js';
import { chargeInlineBudget, exhaustInlineBudget, getInlineBudget } from '../isolation/inline-budget.ts';
import type { Json, JsonMap } from '../json.ts';
import { PARSER_LIMITS } from '../parser-limits.ts';
import { CostMeter, getChildren, isSelection } from './cost.ts';
import { createEnvironment, ExpressionError, fromCel, toCel } from './environment.ts';

export interface EvaluationOptions {
  /** Added to the cost limit. */
  readonly extraCost?: number;
  /** The variables that are doubles even when their value is whole, so that dividing one does not truncate. */
  readonly doubles?: readonly string[];
}

export interface Expression {
  /** Throws an ExpressionError. */
  evaluate(variables: JsonMap, options?: EvaluationOptions): Json;
  /** The dotted paths read under a variable: `a.b` for `params.a.b`, and '' where the variable is used as a whole. */
  references(root: string): string[];
}

let environment: Environment | undefined;

/** A regular expression can backtrack for hours inside one operation, and only a script's timeout interrupts it. */
const TIMED_CALL = new Script('run()');

/** In units of the inline budget. */
const COMPILE_COST_PER_CHARACTER = 16;

const BINDING_MACROS: readonly string[] = ['all', 'exists', 'exists_one', 'map', 'filter', 'bind'];

/** Error codes whose messages contain only names and types. The others can quote a value, which may be secret. */
const SAFE_CODES =
  /^(no_such_overload|no_matching_overload|unknown_variable|division_by_zero|modulo_by_zero|invalid_(condition_type|logical_operand|comprehension_range|macro_argument))$/;

function* walkNodes(node: ASTNode): Generator<ASTNode> {
  yield node;
  for (const child of getChildren(node)) yield* walkNodes(child);
}

function getSelectedField(node: ASTNode): string | undefined {
  if (!isSelection(node)) return undefined;
  const key = node.args[1];
  if (typeof key === 'string') return key;
  return key.op === 'value' && typeof key.args === 'string' ? key.args : undefined;
}

function* findReferences(node: ASTNode, root: string, path: readonly string[]): Generator<string> {
  if (node.op === 'id' && node.args === root) yield path.join('.');
  const field = getSelectedField(node);
  const children = getChildren(node);
  if (node.op === 'rcall' && BINDING_MACROS.includes(node.args[0]) && node.args[2][0]?.args === root) {
    // The macro's variable shadows `root` in its body.
    const outside = node.args[0] === 'bind' ? node.args[2][1] : node.args[1];
    if (outside) yield* findReferences(outside, root, []);
    return;
  }
  for (const child of children) yield* findReferences(child, root, field === undefined ? [] : [field, ...path]);
}

function toExpressionError(error: unknown, source: string): ExpressionError {
  if (error instanceof ExpressionError) return error;
  if (!(error instanceof ParseError || error instanceof CelTypeError || error instanceof EvaluationError)) {
    return new ExpressionError('The expression received a value of an unsupported type.');
  }
  const part = error.range ? source.slice(error.range.start, error.range.end) : source;
  if (!(error instanceof EvaluationError) || SAFE_CODES.test(error.code)) {
    const position = error instanceof ParseError && error.range ? ` (at character ${error.range.start + 1})` : '';
    return new ExpressionError(
      `${error.summary.charAt(0).toUpperCase()}${error.summary.slice(1).replace(/\.$/, '')}${position}.`,
    );
  }
  if (error.code !== 'no_such_key') return new ExpressionError(`${part} failed: ${error.code.replaceAll('_', ' ')}.`);
  return new ExpressionError(`No such key: ${part}.`, true);
}

function runWithTimeout<T>(run: () => T): T {
  try {
    return TIMED_CALL.runInNewContext({ run }, { timeout: PARSER_LIMITS.matchSeconds * 1000 });
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'ERR_SCRIPT_EXECUTION_TIMEOUT') throw error;
    throw new ExpressionError(`matches() exceeded the limit of ${PARSER_LIMITS.matchSeconds} s.`);
  }
}

/** CEL requires both branches of `?:` to have the same type, but templates use `a ? "b" : null` to omit a key. */
function rewriteNullBranches(source: string, ast: ASTNode): string {
  return [...walkNodes(ast)]
    .flatMap((node) => (node.op === '?:' ? node.args.slice(1) : []))
    .filter((branch) => branch.op === 'value' && branch.args === null)
    .sort((left, right) => right.start - left.start)
    .reduce((text, { start, end }) => `${text.slice(0, start)}dyn(null)${text.slice(end)}`, source);
}

function parseChecked(source: string): ReturnType<Environment['parse']> {
  if (source.length > PARSER_LIMITS.expressionLength) {
    throw new ExpressionError(
      `The expression is longer than the limit of ${PARSER_LIMITS.expressionLength} characters.`,
    );
  }
  environment ??= createEnvironment(PARSER_LIMITS.expressionCost);
  try {
    const original = environment.parse(source);
    const nullable = rewriteNullBranches(source, original.ast);
    const program = nullable === source ? original : environment.parse(nullable);
    const { error } = program.check();
    if (error) throw error;
    return program;
  } catch (error) {
    throw toExpressionError(error, source);
  }
}

/** Parses and type-checks CEL. Throws an ExpressionError. */
export function compileExpression(source: string): Expression {
  chargeInlineBudget(COMPILE_COST_PER_CHARACTER * source.length);
  const program = parseChecked(source);
  const nodes = [...walkNodes(program.ast)];
  const names = new Set(nodes.flatMap((node) => (node.op === 'id' ? [node.args] : [])));
  const matches = nodes.some((node) => node.op === 'rcall' && node.args[0] === 'matches');
  const meter = new CostMeter(program.ast);
  return {
    evaluate(variables, { extraCost = 0, doubles = [] } = {}) {
      const used = Object.entries(variables).filter(([name, value]) => names.has(name) && value !== undefined);
      const context = Object.fromEntries(
        used.map(([name, value]) => [name, doubles.includes(name) ? value : toCel(value ?? null)]),
      );
      if (matches) exhaustInlineBudget();
      const budget = Math.min(PARSER_LIMITS.expressionCost + extraCost, getInlineBudget());
      meter.start(budget);
      try {
        return fromCel(matches ? runWithTimeout(() => program(context)) : program(context));
      } catch (error) {
        if (!meter.exhausted) throw toExpressionError(error, program.ast.input);
        throw new ExpressionError(
          `The expression costs more than the limit of ${PARSER_LIMITS.expressionCost} operations.`,
        );
      } finally {
        chargeInlineBudget(budget - meter.remainingBudget);
      }
    },
    references: (root) => [...new Set(findReferences(program.ast, root, []))],
  };
}

const strictEnvironments = new Map<string, Environment>();

/** Operators and literals that yield no bool for any operands. The type checker calls them dyn if an operand is. */
const NON_BOOLEAN_OPERATORS: readonly string[] = ['+', '-', '*', '/', '%', '-_', 'list', 'map'];
const PREDICATE_MACROS: readonly string[] = ['all', 'exists', 'exists_one', 'filter'];

/** The operands of `node` that have to be bool. With `isCondition`, its own result has to be. */
function listConditionOperands(node: ASTNode, isCondition: boolean): ASTNode[] {
  if (node.op === '&&' || node.op === '||' || node.op === '!_') return getChildren(node);
  if (node.op === '?:') return isCondition ? [...node.args] : [node.args[0]];
  if (node.op === 'call' && node.args[0] === 'dyn') return isCondition ? node.args[1] : [];
  if (node.op !== 'rcall') return [];
  if (node.args[0] === 'bind') return isCondition ? node.args[2].slice(2) : [];
  return PREDICATE_MACROS.includes(node.args[0]) ? node.args[2].slice(1) : [];
}

/** The first part of `node` that is used as a condition and can never be one. */
function findNonBoolean(node: ASTNode, isCondition: boolean, variables: readonly string[]): ASTNode | undefined {
  const isNonBoolean =
    NON_BOOLEAN_OPERATORS.includes(node.op) ||
    (node.op === 'value' && typeof node.args !== 'boolean' && node.args !== null) ||
    (node.op === 'id' && variables.includes(node.args));
  if (isCondition && isNonBoolean) return node;
  const conditions = listConditionOperands(node, isCondition);
  // A macro may bind one of the names to a bool.
  const bound = node.op === 'rcall' && BINDING_MACROS.includes(node.args[0]) ? node.args[2][0]?.args : undefined;
  const inScope = variables.filter((name) => name !== bound);
  for (const child of getChildren(node)) {
    const found = findNonBoolean(child, conditions.includes(child), inScope);
    if (found) return found;
  }
  return undefined;
}

/**
 * Why `source` is not a condition; undefined if it is one. `variables` maps each name, none of which holds a bool, to its
 * CEL type. Without it, any name is allowed, and so is an optional result.
 */
export function checkPredicate(
  source: string,
  variables?: Readonly<Record<string, string>>,
): ExpressionError | undefined {
  try {
    const { ast } = parseChecked(source);
    const strict = strictEnvironments.getOrInsertComputed(JSON.stringify(variables ?? null), () =>
      createEnvironment(PARSER_LIMITS.expressionCost, variables),
    );
    const { error, type = 'dyn' } = strict.check(ast.input);
    if (error) throw error;
    const isAllowed = type === 'bool' || type === 'dyn' || (variables === undefined && type.startsWith('optional'));
    if (!isAllowed) return new ExpressionError(`The result is ${type}, not bool.`);
    const part = findNonBoolean(ast, true, Object.keys(variables ?? {}));
    return part && new ExpressionError(`The result of \`${ast.input.slice(part.start, part.end)}\` is not bool.`);
  } catch (error) {
    return toExpressionError(error, source);
  }
}
