import { isList, isMap, type Json, type JsonMap } from '../json.ts';
import { PARSER_LIMITS } from '../parser-limits.ts';
import { composeDocuments, type TreeBuilder } from './compose.ts';
import { YamlError, YamlLimitError, type YamlLocation } from './error.ts';
import { createLineCounter } from './line-counter.ts';
import { LimitUsage, type ParsedYaml, parseYaml } from './parse.ts';

export type Dialect = 'kubectl' | 'helm' | 'template';

export interface Document {
  readonly value: Json;
  readonly at: YamlLocation;
  /** Where each of a list's `items` starts. */
  readonly itemsAt?: readonly YamlLocation[];
}

interface TextRange {
  readonly start: number;
  readonly end: number;
}

/** Matching the dashes before the lookbehind is faster than testing every line start. */
const SEPARATOR = /---(?<=(?:^|\n)---)(?=[ \t]*(?:#|\n|$))/g;
/** Helm also splits where whitespace trimming in a template has joined `---` to the next line. */
const HELM_SEPARATOR = /---(?<=(?:^|\n)---)[ \t]*/g;

/** Errors repeated across the documents of a large file usually have one cause. */
const MAX_ERRORS = 20;

/**
 * Characters that would end a plain scalar inside `${{ }}`. They are replaced by Unicode noncharacters during parsing.
 */
const YAML_INDICATORS = '{}[],:#';
const FIRST_PLACEHOLDER = 0xfdd0;
const EXPRESSION = /\$\{\{(?:(?!\$\{\{).){0,10000}?\}\}/g;

function escapeExpressions(text: string): string {
  const escapeIndicator = (character: string): string =>
    String.fromCharCode(FIRST_PLACEHOLDER + YAML_INDICATORS.indexOf(character));
  return text.replace(EXPRESSION, (expression) => expression.replace(/[{}[\],:#]/g, escapeIndicator));
}

function unescapeExpressions(text: string): string {
  return text.replace(/[\ufdd0-\ufdd6]/g, (placeholder) =>
    YAML_INDICATORS.charAt(placeholder.charCodeAt(0) - FIRST_PLACEHOLDER),
  );
}

/** Splits a stream of whitespace-separated JSON objects; undefined for any other text. */
function splitJson(text: string): TextRange[] | undefined {
  if (!/^\s*\{\s*"/.test(text)) return undefined;
  const ranges: TextRange[] = [];
  let [start, depth, quoted] = [0, 0, false];
  for (let index = 0; index < text.length && ranges.length <= PARSER_LIMITS.documentsPerFile; index++) {
    const character = text.charAt(index);
    if (quoted) {
      if (character === '\\') index++;
      else quoted = character !== '"';
    } else if (character === '{') {
      if (depth++ === 0) start = index;
    } else if (depth === 0) {
      if (character.trim() !== '') return undefined;
    } else if (character === '"') quoted = true;
    else if (character === '}' && --depth === 0) ranges.push({ start, end: index + 1 });
  }
  return depth === 0 ? ranges : undefined;
}

function* splitYaml(text: string, separator: RegExp): Generator<TextRange> {
  let start = 0;
  for (const match of text.matchAll(separator)) {
    // Directives belong to the document after the separator.
    if (text.startsWith('%', text.lastIndexOf('\n', match.index - 2) + 1)) continue;
    yield { start, end: match.index };
    start = match.index + match[0].length;
  }
  yield { start, end: text.length };
}

/** Plain assignment to `__proto__` would change the prototype. */
function setOwnProperty(map: Record<string, Json | undefined>, key: string, value: Json | undefined): void {
  if (key !== '__proto__') map[key] = value;
  else Object.defineProperty(map, key, { value, enumerable: true, writable: true, configurable: true });
}

function createJsonBuilder(
  parsed: ParsedYaml,
  starts: Map<Json, number>,
  unescapeText: (text: string) => string,
): TreeBuilder<Json> {
  return {
    scalar(value, _text, offset) {
      if (typeof value === 'string') return unescapeText(value);
      if (typeof value !== 'number' || Number.isFinite(value)) return value;
      throw new YamlError(parsed.locate(offset), 'JSON cannot represent infinity or NaN.', 'Quote the value.');
    },
    list: (items) => items,
    // As in kubectl, the last of two equal keys wins, even when it comes from a merge.
    map(entries, offset) {
      const map: Record<string, Json | undefined> = {};
      for (const entry of entries) {
        if (!entry.isMerge) {
          setOwnProperty(map, unescapeText(entry.key), entry.value);
          continue;
        }
        for (const source of isList(entry.value) ? entry.value.toReversed() : [entry.value]) {
          if (!isMap(source))
            throw new YamlError(parsed.locate(entry.offset), '<< can merge only maps.', 'Give it a map.');
          for (const [key, value] of Object.entries(source)) setOwnProperty(map, key, value);
        }
      }
      if (map.kind !== undefined || map.metadata !== undefined) starts.set(map as JsonMap, offset);
      return map;
    },
  };
}

/** Returns the non-empty documents. Parse failures are appended to `errors`. */
export function parseDocuments(source: string, file: string, dialect: Dialect, errors: YamlError[]): Document[] {
  const templated = dialect === 'template' && source.includes('${{');
  const text = templated ? escapeExpressions(source) : source;
  const getLine = createLineCounter(text);
  const usage = new LimitUsage();
  const documents: Document[] = [];
  let count = 0;
  for (const { start, end } of splitJson(text) ?? splitYaml(text, dialect === 'helm' ? HELM_SEPARATOR : SEPARATOR)) {
    try {
      if (++count > PARSER_LIMITS.documentsPerFile) {
        const message = `The file contains too many documents; the limit is ${PARSER_LIMITS.documentsPerFile.toLocaleString('en')}.`;
        throw new YamlLimitError({ file }, message, 'Split it up.');
      }
      const parsed = parseYaml(text.slice(start, end), file, getLine(start), usage);
      const starts = new Map<Json, number>();
      const builder = createJsonBuilder(parsed, starts, templated ? unescapeExpressions : (scalar) => scalar);
      for (const { node: value, offset } of composeDocuments(parsed, builder)) {
        if (value === null) continue;
        const at = parsed.locate(offset);
        const items = isMap(value) && isList(value.items) ? value.items : undefined;
        const itemsAt = items?.map((item) => (starts.has(item) ? parsed.locate(starts.get(item) ?? offset) : at));
        documents.push(itemsAt ? { value, at, itemsAt } : { value, at });
      }
    } catch (error) {
      if (!(error instanceof YamlError)) throw error;
      errors.push(error);
      if (errors.length >= MAX_ERRORS || error instanceof YamlLimitError) break;
    }
  }
  return documents;
}
