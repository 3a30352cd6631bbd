import { countWhile, detectTokenFormat, tokenize } from './align.ts';
import { MIN_TRACKED_LENGTH, type Pattern } from './pattern.ts';

/** A placeholder's newly generated value and the literals on either side of it. */
interface PlaceholderContext {
  readonly before: string;
  readonly fresh: string;
  readonly after: string;
}

interface Span {
  readonly start: number;
  readonly text: string;
}

/** A substring of the previous text that may be a placeholder's value. */
interface Candidate extends Span {
  /** The number of adjacent characters that match the literals. */
  readonly prefixMatchLength: number;
  readonly suffixMatchLength: number;
  /** Whether it has the token format or the length of the newly generated value. */
  readonly sameFormat: boolean;
  /** The number of characters that it takes from each adjacent literal. */
  readonly widened: readonly [before: number, after: number];
}

/**
 * Two random strings can share one or two leading or trailing punctuation characters, which are then misread as
 * literals.
 */
const WIDENINGS = [0, 1, 2].flatMap((left) => [0, 1, 2].map((right) => [left, right] as const));

/**
 * Extracts the placeholders' values from `previousText`, whose literals may differ, and stores them as `preserved`.
 * Returns `pattern` with its placeholder boundaries corrected to match.
 */
export function recoverValues(previousText: string, pattern: Pattern): Pattern {
  const { placeholders } = pattern;
  const literals = [...pattern.literals];
  // Best matches first, so that a new placeholder cannot take the value of an adjacent one.
  const ranked = placeholders
    .flatMap((placeholder, index) =>
      findCandidates(previousText, pattern, index).map((candidate) => ({ ...candidate, placeholder, index })),
    )
    .sort(
      (left, right) =>
        right.prefixMatchLength - left.prefixMatchLength ||
        Number(right.sameFormat) - Number(left.sameFormat) ||
        left.widened[1] - right.widened[1] ||
        right.suffixMatchLength - left.suffixMatchLength,
    );
  const chosen: { index: number; start: number }[] = [];
  for (const { placeholder, index, start, text, widened } of ranked) {
    if (chosen.some((other) => other.index === index || other.start === start)) continue;
    chosen.push({ index, start });
    if (placeholder.value.preserved !== undefined || !placeholder.encoding.decode) continue;
    placeholder.value.preserved = placeholder.encoding.decode(text);
    const [before = '', after = ''] = literals.slice(index);
    literals.splice(index, 2, before.slice(0, before.length - widened[0]), after.slice(widened[1]));
  }
  return { literals, placeholders };
}

function findCandidates(previousText: string, { literals, placeholders }: Pattern, index: number): Candidate[] {
  const [before = '', after = ''] = literals.slice(index);
  const context = { before, fresh: placeholders[index]?.encoding.encode(placeholders[index].value.first) ?? '', after };
  if (placeholders.length === 1 && `${before}${after}`.trim() === '')
    return [scoreCandidate(previousText, context, getWholeSpan(previousText, context))];
  const isLiteralText = (text: string): boolean =>
    text.length >= MIN_TRACKED_LENGTH && literals.some((literal) => literal.includes(text));
  const tokens = findSimilarTokens(previousText, context.fresh)
    .map((span) => ({ ...scoreCandidate(previousText, context, span), sameFormat: true }))
    .filter(
      ({ prefixMatchLength, suffixMatchLength, text }) =>
        prefixMatchLength + suffixMatchLength > 0 && !isLiteralText(text),
    );
  const delimited = findDelimitedSpans(previousText, context).map((span) =>
    scoreCandidate(previousText, context, span),
  );
  const { first = '', second = '' } = placeholders[index]?.value ?? {};
  const punctuated = [first, second].some((text) => tokenize(text).length > 1)
    ? findSameLengthCandidates(previousText, context)
    : [];
  return [...tokens, ...punctuated, ...delimited];
}

function scoreCandidate(previousText: string, { before, after }: PlaceholderContext, { start, text }: Span): Candidate {
  const prefixMatchLength = countWhile(
    before.length,
    (back) => before.at(-1 - back) === previousText[start - 1 - back],
  );
  const suffixMatchLength = countWhile(
    after.length,
    (ahead) => after[ahead] === previousText[start + text.length + ahead],
  );
  return { start, text, prefixMatchLength, suffixMatchLength, sameFormat: false, widened: [0, 0] };
}

function getWholeSpan(previousText: string, { before, after }: PlaceholderContext): Span {
  const start = previousText.startsWith(before) ? before.length : 0;
  return {
    start,
    text: previousText.slice(start, previousText.length - (previousText.endsWith(after) ? after.length : 0)),
  };
}

/** The tokens with the same format or length as `fresh`. */
function findSimilarTokens(previousText: string, fresh: string): Span[] {
  const format = detectTokenFormat(fresh);
  let end = 0;
  return tokenize(previousText).flatMap((text) => {
    end += text.length;
    const isSimilar = format ? detectTokenFormat(text) === format : text.length === fresh.length;
    return isSimilar ? [{ start: end - text.length, text }] : [];
  });
}

/** The substrings that are delimited by the same literals on their line. */
function findDelimitedSpans(previousText: string, { before, fresh, after }: PlaceholderContext): Span[] {
  const isOneLine = !fresh.includes('\n');
  const closing = isOneLine ? after.split('\n', 1)[0] || '\n' : after;
  return findOffsetsAfter(previousText, before).flatMap((start) => {
    const end = closing ? `${previousText}\n`.indexOf(closing, start + 1) : previousText.length;
    const text = previousText.slice(start, end);
    return end < 0 || (isOneLine && text.includes('\n')) ? [] : [{ start, text }];
  });
}

/** A value with punctuation spans several tokens and may contain its own delimiter, so it is matched by length. */
function findSameLengthCandidates(previousText: string, context: PlaceholderContext): Candidate[] {
  return WIDENINGS.flatMap((widened) => {
    const [left, right] = widened;
    const { before, fresh, after } = context;
    const narrower = { before: before.slice(0, before.length - left), fresh, after: after.slice(right) };
    if (left > before.length - 1 - before.lastIndexOf('\n') || right > `${after}\n`.indexOf('\n')) return [];
    const length = fresh.length + left + right;
    return findOffsetsAfter(previousText, narrower.before)
      .filter((start) => start + length <= previousText.length && previousText[start + length] === narrower.after[0])
      .map((start) => ({
        ...scoreCandidate(previousText, narrower, { start, text: previousText.slice(start, start + length) }),
        sameFormat: true,
        widened,
      }));
  });
}

/** The offsets in `text` that directly follow an occurrence of the last line of `before`. */
function findOffsetsAfter(text: string, before: string): number[] {
  const opening = before.slice(before.lastIndexOf('\n') + 1) || before;
  if (!opening) return [0];
  const found: number[] = [];
  for (let index = text.indexOf(opening); index >= 0; index = text.indexOf(opening, index + 1)) {
    found.push(index + opening.length);
  }
  return found;
}
