/** The first `maxCount` names, and the number of the others. */
export function summarizeNames(names: readonly string[], maxCount: number, separator = ', '): string {
  const omittedCount = names.length - maxCount;
  return `${names.slice(0, maxCount).join(separator)}${omittedCount > 0 ? ` and ${omittedCount} more` : ''}`;
}
