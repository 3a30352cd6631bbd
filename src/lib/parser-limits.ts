/** Limits on YAML and CEL input. They are part of LIMITS in api/limits.ts. */
export const PARSER_LIMITS = {
  /** One manifest file, or the output of helm or kustomize. */
  manifestFileBytes: 32 * 2 ** 20,
  /** Maps and lists inside one another. */
  nesting: 200,
  /** Documents in one manifest file, empty ones included. */
  documentsPerFile: 100_000,
  /** Values written in one file. One document may have half as many. */
  valuesPerFile: 2_000_000,
  /** Values that aliases add to one file. */
  aliasedValues: 200_000,
  /** Characters in one CEL expression. */
  expressionLength: 10_000,
  /** Work in one evaluation of a CEL expression: one for each operation, and for each item or character it makes. */
  expressionCost: 5_000_000,
  /** One evaluation of a CEL expression that calls `matches`. */
  matchSeconds: 1,
} as const;
