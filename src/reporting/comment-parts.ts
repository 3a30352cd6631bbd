// Fits Markdown fragments into the size limit of a comment.
import { sanitize } from './markdown.ts';
import { pluralize } from './text.ts';

/** A code block is omitted if less space than this is available for it. */
const MIN_BLOCK_BYTES = 200;
/** Many parts are cut to this size, and the rest omitted, rather than all cut to a few lines. */
const MIN_SHARE_BYTES = 600;
const SEPARATOR = '\n\n';

export interface Part {
  /** Space is allocated in ascending order of priority. */
  readonly priority: number;
  readonly text: string;
  /** Returns `text` truncated to `maxBytes`. Undefined for a part that is shown whole or not at all. */
  truncate?(maxBytes: number): string | undefined;
}

function countBytes(text: string): number {
  return Buffer.byteLength(text);
}

export function measureParts(parts: readonly Part[]): number {
  return parts.reduce((sum, { text }) => sum + countBytes(text) + SEPARATOR.length, 0);
}

/** The fence is longer than any run of backticks in `content`. */
function formatCodeBlock(language: string, content: string): string {
  const longest = (content.match(/`{3,}/g) ?? []).reduce((max, run) => Math.max(max, run.length), 2);
  const fence = '`'.repeat(longest + 1);
  // GitLab executes lines that start with a slash as quick actions, and does not detect code blocks as Markdown does.
  return `${fence}${language}\n${content.replace(/^(?=\/)/gm, ' ')}\n${fence}`;
}

/** A code block that is truncated at a line boundary and keeps its closing fence. */
export function createCodePart(
  priority: number,
  language: string,
  raw: string,
  wrap = (code: string): string => code,
): Part {
  const content = sanitize(raw);
  const truncate = (maxBytes: number): string | undefined => {
    if (maxBytes < MIN_BLOCK_BYTES) return undefined;
    const lines = content.split('\n');
    const buildBlock = (count: number): string => {
      const notice = `… ${pluralize(lines.length - count, 'more line')}`;
      return wrap(formatCodeBlock(language, [...lines.slice(0, count), notice].join('\n')));
    };
    let [low, high] = [0, Math.min(lines.length, maxBytes)];
    while (high - low > 1) {
      const count = (low + high) >> 1;
      if (countBytes(buildBlock(count)) <= maxBytes) low = count;
      else high = count;
    }
    return low > 0 ? buildBlock(low) : undefined;
  };
  return { priority, text: wrap(formatCodeBlock(language, content)), truncate };
}

/** Parts of one priority get equal shares of the remaining bytes. An unused share goes to the larger parts. */
export function fitParts(parts: readonly Part[], limit: number): string {
  const shown = new Map<Part, string>();
  let remainingBytes = limit;
  const groups = Map.groupBy(
    parts.toSorted((left, right) => left.priority - right.priority || left.text.length - right.text.length),
    ({ priority }) => priority,
  );
  for (const group of groups.values()) {
    const isWhole = measureParts(group) <= remainingBytes;
    for (const [index, part] of group.entries()) {
      const fairShare = isWhole ? remainingBytes : Math.max(remainingBytes / (group.length - index), MIN_SHARE_BYTES);
      const share = Math.floor(Math.min(remainingBytes, fairShare)) - SEPARATOR.length;
      const text = countBytes(part.text) <= share ? part.text : part.truncate?.(share);
      if (text === undefined) continue;
      shown.set(part, text);
      remainingBytes -= countBytes(text) + SEPARATOR.length;
    }
  }
  return parts.flatMap((part) => shown.get(part) ?? []).join(SEPARATOR);
}
