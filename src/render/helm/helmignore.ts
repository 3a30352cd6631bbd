import { posix } from 'node:path';
import type { Location } from '../../api/problem.ts';
import { createChartError } from './dependencies.ts';

export const HELMIGNORE = '.helmignore';

/** A directory's path ends with a slash. */
type PathPredicate = (path: string) => boolean;

/** Helm adds it to the rules of every chart directory. */
const DEFAULT_RULE = 'templates/.?*';
const MAX_RULE_LENGTH = 4096;
/** An escaped character, a character class or any other character, as Go's `filepath.Match` reads them. */
const GLOB_TOKEN = /\\(.)|\[(\^|(?!\^))((?:(?:\\.|[^\\\]-])(?:-(?:\\.|[^\\\]-]))?)+)\]|./gsu;
const CLASS_RANGE = /\\?(.)(?:-\\?(.))?/gsu;

/** A reversed range matches nothing. */
function compileRange([, low = '', high = low]: RegExpExecArray): string {
  return Buffer.compare(Buffer.from(low), Buffer.from(high)) > 0 ? '' : `${RegExp.escape(low)}-${RegExp.escape(high)}`;
}

/** The regular expressions of the parts of `glob` between its `*`, up to its first invalid token. */
function parseGlob(glob: string): { chunks: string[]; invalidToken?: string } {
  const chunks = [''];
  for (const [token, escaped, negation, ranges] of glob.matchAll(GLOB_TOKEN)) {
    if (token === '[' || token === '\\') return { chunks, invalidToken: token };
    const characterClass = ranges && `[${negation}${Array.from(ranges.matchAll(CLASS_RANGE), compileRange).join('')}]`;
    if (token === '*') chunks.push('');
    else chunks[chunks.length - 1] += characterClass ?? (token === '?' ? '[^/]' : RegExp.escape(escaped ?? token));
  }
  return { chunks };
}

/** As in Go, the first match of each chunk after a `*` is final. A lookahead does not backtrack, so the time is bounded. */
function compileChunks([first = '', ...rest]: readonly string[]): RegExp {
  return new RegExp(`^${first}${rest.map((chunk, index) => `(?=([^/]*?${chunk}))\\${index + 1}`).join('')}`, 'u');
}

/** An invalid glob matches nothing. */
function compileGlob(glob: string): RegExp {
  const { chunks, invalidToken } = parseGlob(glob);
  return compileChunks(invalidToken ? ['[]'] : chunks.with(-1, `${chunks.at(-1)}$`));
}

/** Helm validates a rule by matching it with `abc`, and so accepts an invalid chunk that this match does not reach. */
function checkSyntax(rule: string, at: Location): void {
  const { chunks, invalidToken: token } = parseGlob(rule);
  if (token && compileChunks(chunks.slice(0, -1)).test('abc'))
    throw createChartError(at, `${rule} is not a valid pattern.`, `Complete the ${token}, or write it as \\${token}.`);
}

function compileRule(rule: string, at: Location): PathPredicate {
  if (rule.length > MAX_RULE_LENGTH)
    throw createChartError(at, `The pattern is longer than ${MAX_RULE_LENGTH} characters.`, 'Shorten it.');
  if (rule.includes('**'))
    throw createChartError(at, 'Helm does not support `**`.', 'Name the directory, or use a pattern with no slash.');
  checkSyntax(rule, at);
  const glob = rule.replace(/^!|\/$/g, '');
  const pattern = compileGlob(glob.replace(/^\//, ''));
  const isMatch: PathPredicate = (path) =>
    (path.endsWith('/') || !rule.endsWith('/')) &&
    pattern.test(glob.includes('/') ? path.replace(/\/$/, '') : posix.basename(path));
  // Unlike in .gitignore, `!` re-includes nothing: it excludes every path that does not match.
  const isIgnored: PathPredicate = (path) => isMatch(path) !== rule.startsWith('!');
  if (!isIgnored('Chart.yaml')) return isIgnored;
  const reason = rule.startsWith('!') ? ': in Helm, a `!` pattern excludes every path that it does not match' : '';
  throw createChartError(
    at,
    `${rule} excludes Chart.yaml${reason}.`,
    'Remove this line, and list only what to exclude.',
  );
}

/** Whether Helm omits a path of a chart directory. `at` is the location of its .helmignore, which `bytes` are from. */
export function compileHelmignore(bytes: Uint8Array | undefined, at: Location): PathPredicate {
  const lines = [...new TextDecoder().decode(bytes).split('\n'), DEFAULT_RULE].map((line) => line.trim());
  const predicates = lines.flatMap((rule, index) =>
    rule === '' || rule.startsWith('#') ? [] : compileRule(rule, { ...at, line: index + 1 }),
  );
  return (path) => predicates.some((isIgnored) => isIgnored(path));
}
