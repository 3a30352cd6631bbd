/** Literal text, or the source of one `${{ expression }}`. */
export type TemplatePart = string | { readonly source: string };

const OPEN = '${{';

/** Matches braces, and CEL string literals so that braces inside them are skipped. */
const CEL_TOKEN = /[rR](?:"""[\s\S]*?"""|'''[\s\S]*?'''|"[^"]*"|'[^']*')|("""|'''|"|')(?:\\[\s\S]|[^\\])*?\1|\w+|[{}]/g;

/** Splits `text` into literals and expressions; undefined if an expression is unclosed. `$${{` is a literal `${{`. */
export function splitPlaceholders(text: string): TemplatePart[] | undefined {
  const parts: TemplatePart[] = [];
  let copied = 0;
  for (let open = text.indexOf(OPEN); open >= 0; open = text.indexOf(OPEN, copied)) {
    const start = open + OPEN.length;
    if (open > copied && text[open - 1] === '$') {
      parts.push(text.slice(copied, open - 1) + OPEN);
      copied = start;
      continue;
    }
    const close = findClosingBraces(text, start);
    if (close === undefined) return undefined;
    parts.push(text.slice(copied, open), { source: text.slice(start, close).trim() });
    copied = close + '}}'.length;
  }
  return [...parts, text.slice(copied)].filter((part) => part !== '');
}

function findClosingBraces(text: string, start: number): number | undefined {
  let depth = 0;
  for (const { 0: token, index } of text.slice(start).matchAll(CEL_TOKEN)) {
    if (token === '{') depth++;
    if (token !== '}') continue;
    if (depth > 0) depth--;
    else if (text[start + index + 1] === '}') return start + index;
  }
  return undefined;
}
