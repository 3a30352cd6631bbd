import type { ASTNode } from '@marcbachmann/cel-js';

export function getChildren(node: ASTNode): ASTNode[] {
  if (node.op === 'value' || node.op === 'id') return [];
  return ([node.args] as unknown[]).flat(3).filter((part): part is ASTNode => typeof part === 'object');
}

export function isSelection(node: ASTNode): node is ASTNode & { op: '.' | '.?' | '[]' | '[?]' } {
  return node.op === '.' || node.op === '.?' || node.op === '[]' || node.op === '[?]';
}

/**
 * Counts the items and characters in `value`. Stops after `maxSize`, since shared subtrees can make the count
 * exponential.
 */
function measureSize(value: unknown, maxSize: number): number {
  if (typeof value === 'string' || value instanceof Uint8Array) return 1 + value.length;
  if (typeof value !== 'object' || value === null) return 1;
  const optional = value as { hasValue?: unknown; orValue(other: null): unknown };
  if (typeof optional.hasValue === 'function') return measureSize(optional.orValue(null), maxSize);
  let size = 1;
  for (const item of value instanceof Map || Array.isArray(value) ? value : Object.entries(value)) {
    size += measureSize(item, maxSize - size);
    if (size > maxSize) break;
  }
  return size;
}

type Evaluate = (...args: unknown[]) => unknown;

/**
 * Charges each operation of a parsed expression for the size of its result, and stops it once the budget is spent. The
 * library has no cost limit and no hook for one, so each node's `evaluate` is wrapped. A node replaces that method on
 * its first run, which is why the wrapper is a property with a setter.
 */
export class CostMeter {
  #remainingBudget = 0;
  #lastSize = 1;
  readonly #exhaustedError = new Error('cost limit');

  constructor(root: ASTNode) {
    this.#instrument(root, (size) => size);
  }

  start(budget: number): void {
    this.#remainingBudget = budget;
  }

  get remainingBudget(): number {
    return this.#remainingBudget;
  }

  get exhausted(): boolean {
    return this.#remainingBudget < 0;
  }

  #instrument(node: ASTNode, getCost: ((size: number) => number) | undefined): void {
    let evaluate = (node as unknown as { evaluate: Evaluate }).evaluate;
    const metered: Evaluate = (...args) => {
      if (this.#remainingBudget < 0) throw this.#exhaustedError;
      try {
        return this.#charge(evaluate.apply(node, args), getCost);
      } catch (error) {
        // `exists` and `||` swallow errors, and constructing one costs as much as many operations.
        this.#remainingBudget -= 100;
        throw error;
      }
    };
    let replaced = false;
    const set = (replacement: Evaluate): void => {
      evaluate = replacement;
      replaced = true;
    };
    // The node calls the replacement immediately, inside an evaluation that is already metered.
    const get = (): Evaluate => {
      const current = replaced ? evaluate : metered;
      replaced = false;
      return current;
    };
    Object.defineProperty(node, 'evaluate', { get, set });

    for (const [index, child] of getChildren(node).entries()) {
      // Field access has constant cost. `join` copies its separator once per item.
      if (index === 0 && isSelection(node)) this.#instrument(child, undefined);
      else if (index === 1 && node.op === 'rcall' && node.args[0] === 'join')
        this.#instrument(child, (n) => n * this.#lastSize);
      else this.#instrument(child, (size) => size);
    }
  }

  #charge(result: unknown, getCost: ((size: number) => number) | undefined): unknown {
    this.#remainingBudget -= getCost ? getCost(measureSize(result, this.#remainingBudget)) : 1;
    if (Array.isArray(result)) this.#lastSize = result.length;
    if (this.#remainingBudget < 0) throw this.#exhaustedError;
    return result;
  }
}
