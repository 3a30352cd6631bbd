/** A substring that differs between two renders of the same string. */
export interface Difference {
  readonly first: string;
  readonly second: string;
}

/** Generated values that contain punctuation and must still be a single token. */
const TOKEN_FORMATS = {
  pem: /-----BEGIN [A-Z ]+-----[\s\S]*?-----END [A-Z ]+-----/,
  bcrypt: /\$2[aby]\$\d\d\$[\w./]{53}/,
  time: /\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:\.\d+)?(?: [+-]\d{4} \w+ m=\+[\d.]+)?/,
};
const TOKEN = new RegExp(
  [...Object.values(TOKEN_FORMATS), /[\w+/-]+=*/, /[\s\S]/].map(({ source }) => source).join('|'),
  'g',
);

/** Differing tokens shorter than this are treated as fragments of one random string that contains punctuation. */
const MIN_SEPARATE_TOKEN_LENGTH = 8;

export function tokenize(text: string): string[] {
  return text.match(TOKEN) ?? [];
}

export function detectTokenFormat(token: string): string | undefined {
  return Object.entries(TOKEN_FORMATS).find(([, pattern]) => pattern.exec(token)?.[0] === token)?.[0];
}

/** Splits `first` and `second` into their common and differing substrings, in order. */
export function alignTexts(first: string, second: string): (string | Difference)[] {
  const [left, right] = [tokenize(first), tokenize(second)];
  const [leftLines, rightLines] = [splitLines(left), splitLines(right)];
  if (leftLines.length !== rightLines.length) return alignTokens(left, right);
  return leftLines.flatMap((line, index) => alignTokens(line, rightLines[index] ?? []));
}

function splitLines(tokens: readonly string[]): string[][] {
  const lines: string[][] = [[]];
  for (const token of tokens) {
    lines.at(-1)?.push(token);
    if (token === '\n') lines.push([]);
  }
  return lines;
}

function alignTokens(left: readonly string[], right: readonly string[]): (string | Difference)[] {
  const pairs = left.map((first, index) => (first === right[index] ? first : { first, second: right[index] ?? '' }));
  const isSeparate = (pair: string | Difference): boolean =>
    typeof pair === 'string' || Math.min(pair.first.length, pair.second.length) >= MIN_SEPARATE_TOKEN_LENGTH;
  if (left.length === right.length && pairs.every(isSeparate)) return pairs;
  const minLength = Math.min(left.length, right.length);
  const start = countWhile(minLength, (index) => left[index] === right[index]);
  const end = countWhile(minLength - start, (index) => left.at(-1 - index) === right.at(-1 - index));
  const joinMiddle = (tokens: readonly string[]): string => tokens.slice(start, tokens.length - end).join('');
  return [
    left.slice(0, start).join(''),
    { first: joinMiddle(left), second: joinMiddle(right) },
    left.slice(left.length - end).join(''),
  ];
}

export function countWhile(maxCount: number, predicate: (index: number) => boolean): number {
  let count = 0;
  while (count < maxCount && predicate(count)) count++;
  return count;
}
