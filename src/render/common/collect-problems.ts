import { type Problem, ValidationError } from '../../api/problem.ts';

/** `items.flatMap(callback)` that continues after a ValidationError and throws all problems together. */
export function flatMapCollectingProblems<Item, Result>(
  items: readonly Item[],
  callback: (item: Item) => readonly Result[],
): Result[] {
  const problems: Problem[] = [];
  const results = items.flatMap((item) => {
    try {
      return callback(item);
    } catch (error) {
      if (!(error instanceof ValidationError)) throw error;
      problems.push(...error.problems);
      return [];
    }
  });
  if (problems.length > 0) throw new ValidationError(...problems);
  return results;
}
