/**
 * The work that one task may do on the event loop, about 20 ms. A unit is one character parsed, one value copied or
 * one CEL operation.
 */
const INLINE_BUDGET = 256 * 1024;

const EXHAUSTED_ERROR = new Error('The inline budget is exhausted.');

/** Infinite outside `tryInline`. Tasks are synchronous, so no two of them share it. */
let remainingUnits = Number.POSITIVE_INFINITY;

export function getInlineBudget(): number {
  return remainingUnits;
}

/** Call it before the work is done. Throws if the running `tryInline` has fewer than `units` left. */
export function chargeInlineBudget(units: number): void {
  remainingUnits -= units;
  if (remainingUnits < 0) throw EXHAUSTED_ERROR;
}

/** Ends the running `tryInline`, if any. For work whose cost cannot be bounded in advance. */
export function exhaustInlineBudget(): void {
  if (Number.isFinite(remainingUnits)) chargeInlineBudget(remainingUnits + 1);
}

/**
 * Runs `task`, which must be safe to repeat. Undefined if it needs more than INLINE_BUDGET, even if it caught the error
 * of `chargeInlineBudget`.
 */
export function tryInline<Result>(task: () => Result): { readonly result: Result } | undefined {
  remainingUnits = INLINE_BUDGET;
  try {
    const result = task();
    return remainingUnits < 0 ? undefined : { result };
  } catch (error) {
    if (remainingUnits < 0) return undefined;
    throw error;
  } finally {
    remainingUnits = Number.POSITIVE_INFINITY;
  }
}
