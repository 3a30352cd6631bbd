import { type Event, parseEvents, YAMLException } from 'js-yaml';
import { chargeInlineBudget } from '../isolation/inline-budget.ts';
import { PARSER_LIMITS } from '../parser-limits.ts';
import { YamlError, YamlLimitError, type YamlLocation } from './error.ts';
import { createLineCounter } from './line-counter.ts';

/** Counters for the per-file limits, shared by all documents of the file. */
export class LimitUsage {
  values = 0;
  aliased = 0;
  reparsed = 0;
  /** The maximum number of characters reparsed after syntax repairs, which are otherwise quadratic in file size. */
  readonly repairBudget: number;

  constructor(repairBudget = 50_000_000) {
    this.repairBudget = repairBudget;
  }
}

/** YAML events, and the text that their offsets point into. */
export interface ParsedYaml {
  readonly text: string;
  readonly events: readonly Event[];
  readonly usage: LimitUsage;
  locate(offset: number): YamlLocation;
}

/** js-yaml has no error codes, only these `reason` strings. */
const UNDER_INDENTED = 'deficient indentation';
const TOO_DEEP = 'nesting exceeded';
const UNCLOSED = /^(unexpected end|missed comma)/;

export function createDepthError(at: YamlLocation): YamlError {
  return new YamlLimitError(at, `Maps and lists are nested more than ${PARSER_LIMITS.nesting} deep.`, 'Flatten them.');
}

export function createValueCountError(at: YamlLocation): YamlError {
  const limit = PARSER_LIMITS.valuesPerFile.toLocaleString('en');
  return new YamlLimitError(at, `The file contains too many values; the limit is ${limit}.`, 'Split it up.');
}

/** The parser buffers all events of a document, so their count is estimated first: at most two per indicator. */
function hasTooManyValues(text: string): boolean {
  if (text.length < PARSER_LIMITS.valuesPerFile / 2) return false;
  const indicators = /[,:[{]|[-?]\s/g;
  let count = 0;
  while (count <= PARSER_LIMITS.valuesPerFile / 2 && indicators.test(text)) count++;
  return count > PARSER_LIMITS.valuesPerFile / 2;
}

function tryParse(text: string): Event[] | YAMLException {
  chargeInlineBudget(text.length);
  try {
    return parseEvents(text, { maxDepth: PARSER_LIMITS.nesting + 2 });
  } catch (error) {
    if (error instanceof YAMLException) return error;
    throw error;
  }
}

/**
 * Indents the continuation lines of a flow collection or quoted scalar, which preserves its value and all line numbers.
 * To find its end, every line from `first` is indented; the parser then fails at the first line after the value.
 */
function indentValue(text: string, first: number): string {
  const lines = text.split('\n');
  const depth = lines.slice(0, first).reduce((maxIndent, line) => Math.max(maxIndent, line.search(/[^-?: ]|$/)), 0);
  const margin = ' '.repeat(depth + 1);
  if (margin.length * lines.length > PARSER_LIMITS.manifestFileBytes) return text;
  const indented = (end: number): string =>
    lines.map((line, index) => (index >= first && index < end ? margin + line : line)).join('\n');
  const probe = tryParse(indented(lines.length));
  return indented(probe instanceof YAMLException ? Math.max(probe.mark?.line ?? 0, first + 1) : lines.length);
}

/**
 * Rewrites syntax that kubectl accepts and the YAML specification does not. Returns `text` unchanged for other errors.
 */
function repairSyntax(text: string, { reason, mark }: YAMLException, repairedLine: number | undefined): string {
  const { position = 0, line = 0, column = 0 } = mark ?? {};
  const splice = (start: number, end: number, piece: string): string => text.slice(0, start) + piece + text.slice(end);
  const [before, here] = [text.charAt(position - 1), text.slice(position, position + 2)];
  if (before === '\\' && here.startsWith("'")) return splice(position - 1, position, '');
  if (/["'\]},|>]/.test(before) && here.startsWith('#')) return splice(position, position, ' ');
  if (/[[,\s]/.test(before) && /^-[,\]}]/.test(here)) return splice(position, position + 1, '"-"');

  // Each line is reindented at most once.
  if (line === repairedLine) return text;
  if (reason === UNDER_INDENTED) return indentValue(text, line);
  const start = position - column;
  const rest = text.slice(start);
  if (/^ *[|>][-+]?\n/.test(rest)) return splice(start, start, ' ');
  const aliasKey = /^[- ]*\*[\w-]+(?=:\s)/.exec(rest)?.[0].length;
  return aliasKey === undefined ? text : splice(start + aliasKey, start + aliasKey, ' ');
}

/** Fixes for common syntax errors, matched against the failing line and the two before it. */
const SYNTAX_HINTS: readonly (readonly [RegExp, string])[] = [
  [/^ *\t/m, 'Indent with spaces, not tabs.'],
  [/\u00a0/, 'Replace the no-break spaces, which come with text copied from a web page, by plain ones.'],
  [/^```/m, 'Remove the Markdown fence.'],
  [/^\s*\/[/*]/m, 'Start comments with #.'],
  [/\$\{\{/, 'Quote the value. Expressions work only under templates/.'],
];

export function findSyntaxHint(lines: string): string | undefined {
  return SYNTAX_HINTS.find(([pattern]) => pattern.test(lines))?.[1];
}

function createSyntaxError(text: string, { reason, mark }: YAMLException, at: YamlLocation): YamlError {
  if (reason.startsWith(TOO_DEEP)) return createDepthError(at);
  const lines = text.split('\n', (mark?.line ?? 0) + 1).slice(-3);
  const general = UNCLOSED.test(reason)
    ? 'Look for a missing quote, bracket or comma here or above.'
    : 'Check the indentation, and quote values that contain ": " or start with a symbol.';
  // Reasons that quote the file do so after a colon or in double quotes; that part may be secret.
  const message = `This is not valid YAML or JSON: ${reason.replace(/(: | ").*/s, '')}.`;
  return new YamlError(at, message, findSyntaxHint(lines.join('\n')) ?? general);
}

/** Parses `source`, which starts at `firstLine` of its file. */
export function parseYaml(source: string, file: string, firstLine = 1, usage = new LimitUsage()): ParsedYaml {
  const conflict = source.includes('<<<<<<<') ? source.search(/^<{7}( |$)/m) : -1;
  if (conflict >= 0) {
    const at = { file, line: createLineCounter(source, firstLine)(conflict) };
    throw new YamlError(at, 'The file contains merge conflict markers.', 'Resolve the conflict.');
  }
  if (hasTooManyValues(source)) throw createValueCountError({ file, line: firstLine });

  // kubectl appends a final newline, and drops a BOM that file concatenation leaves after a separator.
  let text = (source.endsWith('\n') ? source : `${source}\n`).replace(/^\n\ufeff/, '\n');
  let repairedLine: number | undefined;
  for (; ; usage.reparsed += text.length) {
    const result = tryParse(text);
    if (!(result instanceof YAMLException)) {
      const getLine = createLineCounter(text, firstLine);
      return { text, events: result, usage, locate: (offset) => ({ file, line: getLine(offset) }) };
    }
    const line = result.mark?.line ?? 0;
    const repaired = usage.reparsed < usage.repairBudget ? repairSyntax(text, result, repairedLine) : text;
    if (repaired === text) {
      // An unclosed quote or bracket fails only at the end of input; the last repaired line is closer to the cause.
      const reportedLine = UNCLOSED.test(result.reason) ? (repairedLine ?? line) : line;
      const lastLine = source.trimEnd().split('\n').length - 1;
      throw createSyntaxError(text, result, { file, line: firstLine + Math.min(reportedLine, lastLine) });
    }
    text = repaired;
    repairedLine = line;
  }
}
