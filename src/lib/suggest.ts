import { closest, distance } from 'fastest-levenshtein';

/** The name in `known` of which `typed` is probably a misspelling. */
export function findClosestName(typed: string, known: readonly string[]): string | undefined {
  if (known.length === 0) return undefined;
  const lowercaseNames = known.map((name) => name.toLowerCase());
  const best = closest(typed.toLowerCase(), lowercaseNames);
  const isClose = distance(typed.toLowerCase(), best) <= Math.max(2, typed.length / 2);
  return isClose ? known[lowercaseNames.indexOf(best)] : undefined;
}

/** "Did you mean …?" if a name in `known` is close to `typed`, else `fallback`. */
export function formatSuggestion(typed: string, known: readonly string[], fallback: string): string {
  const closestName = findClosestName(typed, known);
  return closestName ? `Did you mean ${closestName}?` : fallback;
}
